"""Package registries, as folders that nginx serves."""
import base64
import hashlib
import io
import json
import tarfile
import zipfile
from pathlib import Path
from typing import Any, Mapping

from .lab import Lab
from .nginx import nginx


def site(lab: Lab, name: str, files: Mapping[str, str | bytes], directives: str = "", **options: Any) -> Path:
    """Serves `files`, a dict from path to content, with nginx. Returns their folder, which no task can see."""
    for path, content in files.items():
        lab.write(lab.home / name / path, content)
    nginx(lab, name, directives, **options)
    return lab.home / name


def tarball(files: Mapping[str, str], compression: str = "gz") -> bytes:
    with tarfile.open(fileobj=(out := io.BytesIO()), mode=f"w:{compression}") as archive:
        for name, text in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(text)
            archive.addfile(member, io.BytesIO(text.encode()))
    return out.getvalue()


def zipped(files: Mapping[str, str]) -> bytes:
    with zipfile.ZipFile(out := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return out.getvalue()


def wheel(name: str, files: Mapping[str, str]) -> tuple[str, bytes]:
    """The file name and content of version 1.0 of a Python package."""
    return f"{name}-1.0-py3-none-any.whl", zipped({
        **files, f"{name}-1.0.dist-info/RECORD": "",
        f"{name}-1.0.dist-info/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n",
        f"{name}-1.0.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"})


def serve_npm(lab: Lab, host: str, packages: list[str], contents: Mapping[str, str] | None = None,
              directives: str = "") -> Path:
    """A registry in which each package exports `one`, and holds `contents` besides. Returns its folder."""
    files: dict[str, str | bytes] = {}
    for name in packages:
        manifest, path = {"name": name, "version": "1.0.0"}, f"tarballs/{name}-1.0.0.tgz"
        members = {"package.json": json.dumps(manifest), "index.js": "exports.one = 1", **(contents or {})}
        files[path] = archive = tarball({f"package/{member}": text for member, text in members.items()})
        integrity = "sha512-" + base64.b64encode(hashlib.sha512(archive).digest()).decode()
        files[name] = json.dumps({"name": name, "dist-tags": {"latest": "1.0.0"}, "versions": {
            "1.0.0": {**manifest, "dist": {"tarball": f"https://{host}/{path}", "integrity": integrity}}}})
    return site(lab, host, files, directives + """
        default_type application/json; gzip on; gzip_types application/json; dav_methods PUT;
        location /-/npm/v1/security/ { return 200 '{}'; }""")
