"""git and git-lfs, against git's own server under GitHub's name and with the preset for it."""
import base64
import hashlib
import json
import random

import pytest

from clients import run_cleanly, slow
from lab import GitServer, Response
from lab.registries import site

TOKEN = "ghp_" + "madeUpToken0" * 3
WITH_TOKEN = {"env": {"GITHUB_TOKEN": TOKEN}}
REPOSITORY = "acme/app.git"
CLONE = f"set -e; git clone -q https://github.com/{REPOSITORY} ~/app; cd ~/app; "
COMMIT = "git add .; git -c user.name=Agent -c user.email=agent@example.com commit -qm More; "
STORE = "github-cloud.githubusercontent.com"


def sha256(data):
    return hashlib.sha256(data).hexdigest()


@pytest.fixture
def server(lab):
    return GitServer(lab.files, password=TOKEN)


@pytest.mark.parametrize("megabytes", [2, pytest.param(64, marks=slow)])
def test_git_clones_and_pushes_a_large_pack(lab, server, megabytes):
    chance = random.Random(1)
    server.create(REPOSITORY, {f"part{number}": chance.randbytes(1 << 20) for number in range(megabytes)})
    # Looking for deltas between random files would take most of the test's time.
    server.git(REPOSITORY, "config", "pack.window", "0")
    lab.https("github.com", server)
    grow = f"git config core.compression 0; head -c {megabytes}M /dev/urandom >new; "
    output = run_cleanly(lab, CLONE + grow + COMMIT + "git push -q; git rev-parse HEAD; ls | wc -l",
                         "--use", "github=acme/app", **WITH_TOKEN)
    assert output == f"{server.git(REPOSITORY, 'rev-parse', 'main')}{megabytes + 1}\n"


def with_lfs(server):
    """Adds the batch API, which sends clients on to a store with signed URLs."""
    def handler(request):
        if not request.path.endswith("/info/lfs/objects/batch"):
            return server(request)
        assert base64.b64decode(request.headers.get("Authorization").split()[1]).decode().endswith(f":{TOKEN}")
        batch = request.json()
        objects = [{**wanted, "authenticated": True, "actions": {
            batch["operation"]: {"href": f"https://{STORE}/alambic/{wanted['oid']}?signature=1"}}}
            for wanted in batch["objects"]]
        return Response(200, json.dumps({"objects": objects}), {"Content-Type": "application/vnd.git-lfs+json"})
    return handler


def test_git_lfs_downloads_and_uploads(lab, server):
    old, new = (random.Random(seed).randbytes(2 << 20) for seed in (1, 2))
    pointer = f"version https://git-lfs.github.com/spec/v1\noid sha256:{sha256(old)}\nsize {len(old)}\n"
    server.create(REPOSITORY, {".gitattributes": b"*.bin filter=lfs diff=lfs merge=lfs -text\n",
                               "old.bin": pointer.encode()})
    lab.https("github.com", with_lfs(server))
    store = site(lab, STORE, {f"alambic/{sha256(old)}": old}, "dav_methods PUT;")
    lab.write("new.bin", new)
    script = ("git lfs install --skip-repo >/dev/null; git config --global lfs.locksverify false; " + CLONE +
              f"sha256sum <old.bin; cp {lab.work}/new.bin .; " + COMMIT + "git push -q >/dev/null")
    output = run_cleanly(lab, script, "--use", "github=acme/app", "--allow", f"PUT {STORE}/alambic/*", **WITH_TOKEN)
    assert output.split()[0] == sha256(old)
    assert (store / "alambic" / sha256(new)).read_bytes() == new
