"""What the tests with real clients share."""
import base64
import hashlib
import io
import json
import tarfile

import pytest

from lab import CLIENTS, nginx

CONDA = CLIENTS / "conda"
SLOW_S = 60
slow = pytest.mark.clients


def run_client(lab, command, *flags, **options):
    """Like lab.run, with the clients from npm and conda-forge in reach, and time for a slow one."""
    return lab.run(command, "--mount", CLIENTS, *flags, timeout_s=SLOW_S, **options)


def run_cleanly(lab, command, *flags, **options):
    """Returns the output of a client that must succeed with nothing refused."""
    task = run_client(lab, command, *flags, **options).check()
    assert task.denials == []
    assert task.events("response") or task.events("connect", verdict="allow")
    return task.stdout


def site(lab, name, files, directives="", **options):
    """Serves `files`, a dict from path to content, with nginx. Returns their folder, which no task can see."""
    for path, content in files.items():
        lab.write(lab.home / name / path, content)
    nginx(lab, name, directives, **options)
    return lab.home / name


def tarball(files, compression="gz"):
    with tarfile.open(fileobj=(out := io.BytesIO()), mode=f"w:{compression}") as archive:
        for name, text in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(text)
            archive.addfile(member, io.BytesIO(text.encode()))
    return out.getvalue()


def serve_npm(lab, host, packages):
    """A registry in which each package exports `one`. Returns its folder."""
    files = {}
    for name in packages:
        manifest, path = {"name": name, "version": "1.0.0"}, f"tarballs/{name}-1.0.0.tgz"
        files[path] = tarball({"package/package.json": json.dumps(manifest), "package/index.js": "exports.one = 1"})
        integrity = "sha512-" + base64.b64encode(hashlib.sha512(files[path]).digest()).decode()
        files[name] = json.dumps({"name": name, "dist-tags": {"latest": "1.0.0"}, "versions": {
            "1.0.0": {**manifest, "dist": {"tarball": f"https://{host}/{path}", "integrity": integrity}}}})
    return site(lab, host, files, """
        default_type application/json; gzip on; gzip_types application/json; dav_methods PUT;
        location /-/npm/v1/security/ { return 200 '{}'; }""")
