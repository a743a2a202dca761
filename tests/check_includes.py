"""Checks that each folder's C files include only the folders that it may depend on."""
import re
import sys
from pathlib import Path
from typing import Iterator

PARTS = ["rules", "certs", "gateway/http", "gateway/net", "gateway/credentials", "gateway/inspect", "gateway/audit"]
# Besides these, every folder may include itself and base.
MAY_INCLUDE = {
    "base": [],
    "rules": [],
    "certs": [],
    "gateway/http": [],
    "gateway/net": ["certs", "gateway/http"],
    "gateway/credentials": ["rules", "gateway/http"],
    "gateway/inspect": ["rules", "gateway/http"],
    "gateway/audit": [],
    "gateway/proxy": PARTS,
    "gateway/keeper": PARTS,
    "gateway/cli": PARTS + ["gateway/proxy", "gateway/keeper"],
    "sandbox-shim": [],
    "packaging": ["rules", "gateway/cli"],
}
# The shim is built from these, and links no TLS library.
WITHOUT_OPENSSL = ["base", "sandbox-shim"]


def folder_of(path: str) -> str | None:
    return next((folder for folder in MAY_INCLUDE if path.startswith(folder + "/")), None)


def faults(path: str) -> Iterator[str]:
    folder = folder_of(path)
    if folder is None:
        yield f"{path}: its folder has no row in {__file__}"
        return
    for number, line in enumerate(Path(path).read_text().splitlines(), 1):
        own = re.match(r'#\s*include "(.*)"', line)
        if own and folder_of(own[1]) not in ["base", folder, *MAY_INCLUDE[folder]]:
            yield f"{path}:{number}: {folder}/ may not include {own[1]}"
        if folder in WITHOUT_OPENSSL and re.match(r"#\s*include <openssl/", line):
            yield f"{path}:{number}: {folder}/ may not use OpenSSL"


if __name__ == "__main__":
    sys.exit("\n".join(fault for path in sys.argv[1:] for fault in faults(path)) or None)
