"""Whole commands that fetch code with a key, with empty caches, into the current folder. Start-up is counted."""
import base64
import dataclasses
import json
import shutil
from typing import Callable

from lab import GitServer, Lab
from lab.registries import serve_npm, site, wheel

from .. import origin, sandboxes
from ..measure import Mark, Row, Side
from ..names import DIRECT, LYCHGATE
from ..origin import HOST, KEY

FILE_BYTES, FILES_PER_PACKAGE = 8192, 10
GIT_FILES, NPM_PACKAGES, PIP_PACKAGES = 2000, 50, 20


def _sources(count: int) -> dict[str, str]:
    text = origin.files()["text"][:FILE_BYTES * count].decode()
    return {f"src/{number // 100}/file{number}.jsonl": text[number * FILE_BYTES:(number + 1) * FILE_BYTES]
            for number in range(count)}


def _demanding(authorization: str) -> str:
    return f'if ($http_authorization != "{authorization}") {{ return 401; }}'


def _serve_git(lab: Lab) -> None:
    server = GitServer(lab.files, password=KEY)
    server.create("app.git", {name: text.encode() for name, text in _sources(GIT_FILES).items()})
    server.git("app.git", "repack", "-a", "-d", "--window=0", "--write-bitmap-index")
    lab.https(HOST, server)


def _serve_npm(lab: Lab) -> None:
    names = [f"part{number}" for number in range(NPM_PACKAGES)]
    serve_npm(lab, HOST, names, _sources(FILES_PER_PACKAGE), _demanding(f"Bearer {KEY}"))
    lab.write("package.json", json.dumps({"dependencies": dict.fromkeys(names, "1")}))


def _serve_pip(lab: Lab) -> None:
    names, files = [f"part{number}" for number in range(PIP_PACKAGES)], {}
    for name in names:
        file, content = wheel(name, {f"{name}/{path}": text for path, text in _sources(FILES_PER_PACKAGE).items()})
        files |= {file: content, f"simple/{name}/index.html": f'<!doctype html><a href="/{file}">{file}</a>'}
    site(lab, HOST, files, _demanding("Basic " + base64.b64encode(f"bench:{KEY}".encode()).decode()))
    lab.write("requirements.txt", "\n".join(names))


@dataclasses.dataclass(frozen=True)
class Install:
    """`script` must leave `files` of the sources in the folder `out`, which is empty at first."""
    name: str
    work: str
    serve: Callable[[Lab], None]
    script: str
    files: int

    def side(self, lab: Lab, name: str, _: float) -> Side:
        def run() -> float:
            out.mkdir()
            try:
                time_ms = sandboxes.median_ms(lab, [*prefix, "sh", "-c", self.script])
                assert [file.stat().st_size for file in out.rglob("file*.jsonl")] == [FILE_BYTES] * self.files
                return time_ms
            finally:
                shutil.rmtree(out)

        out = lab.work / "out"
        policy = sandboxes.POLICY | {"sandbox": {"mounts": [".:rw"]}}
        prefix = sandboxes.lychgate(lab, policy) if name == LYCHGATE else []
        return run


INSTALLS = [
    Install("git", f"`git clone` of {GIT_FILES:,} files", _serve_git,
            f"git clone --quiet https://bench:$KEY@{HOST}/app.git out", GIT_FILES),
    Install("npm", f"`npm install` of {NPM_PACKAGES} packages", _serve_npm,
            f"cp package.json out && cd out && npm install --cache cache --no-update-notifier --no-fund "
            f"--registry https://{HOST} --//{HOST}/:_authToken=$KEY", NPM_PACKAGES * FILES_PER_PACKAGE),
    Install("pip", f"`pip install` of {PIP_PACKAGES} packages", _serve_pip,
            f"/usr/bin/python3 -m pip install --quiet --no-cache-dir --disable-pip-version-check --target out "
            f"--index-url https://bench:$KEY@{HOST}/simple --requirement requirements.txt",
            PIP_PACKAGES * FILES_PER_PACKAGE),
]

ROWS = [Row(install.name, f"time of {install.work}", "ms", (DIRECT,), (Mark(1.1, (DIRECT,)),), install.serve,
            install.side) for install in INSTALLS]
