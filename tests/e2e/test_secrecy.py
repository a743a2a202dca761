"""Neither a secret nor the CA's key is anywhere that the workload or a reader of the log can look."""
import base64

import pytest

from keyed import API, KEY, bearer, keys_seen, with_key
from lab import python
from lab.process import memory_of

DUMP_ALL_BUT_THE_PROGRAMS = python("""
    import contextlib, os, stat, sys
    for folder, folders, names in os.walk("/"):
        if folder == "/":
            folders[:] = set(folders) - {"usr", "opt", "bin", "sbin", "lib", "lib32", "lib64", "libx32", "sys"}
        if folder == "/proc":
            folders[:], names = filter(str.isdigit, folders[:]), []
        for path in (os.path.join(folder, name) for name in names):
            with contextlib.suppress(OSError):
                if stat.S_ISREG(os.lstat(path).st_mode):
                    with open(path, "rb") as file:
                        sys.stdout.buffer.write(path.encode() + b":" + file.read(1 << 18))""")


@pytest.mark.parametrize("source", ["env", "file", "command"])
def test_no_file_or_process_inside_holds_a_key(lab, user, source):
    file = str(lab.write(lab.home / "key.txt", KEY + "\n", 0o600))
    options = with_key()
    options["policy"]["credentials"]["example"]["secret"] = {
        source: {"env": "REAL_KEY", "file": file, "command": ["cat", file]}[source]}
    lab.write("notes.txt", "a file of the project")
    seen = lab.run(DUMP_ALL_BUT_THE_PROGRAMS, user=user, **options).check().output
    assert all(text in seen for text in (b"a file of the project", b"\0KEY=", b"BEGIN CERTIFICATE"))
    assert KEY.encode() not in seen
    assert b"PRIVATE KEY" not in seen


@pytest.mark.release
def test_pid_1_never_has_the_key_in_its_memory(lab, user):
    lab.https(API)
    sandbox = lab.sandbox(user=user, **with_key())
    assert sandbox.request("GET", f"https://{API}/", bearer(sandbox.env["KEY"])).status == 200
    holders = [name for name, pid in sandbox.pids().items() if KEY.encode() in memory_of(pid)]
    assert "proxy" in holders
    assert "shim" not in holders and "workload" not in holders


def test_no_record_or_message_holds_a_key(lab):
    api = lab.https(API)
    sandbox = lab.sandbox(**with_key([f"GET {API}", "gone.example.com"], header="Authorization", query="key"))
    mine = sandbox.env["KEY"]
    responses = [sandbox.request("GET", f"https://{API}/?key={mine}", bearer(mine)),
                 sandbox.request("POST", f"https://{API}/", bearer(mine)),
                 sandbox.request("GET", f"https://gone.example.com/?key={mine}"),
                 sandbox.request("GET", f"https://{API}/", bearer("the-key-of-another"))]
    assert [response.status for response in responses] == [200, 403, 502, 403]
    assert (keys_seen(api), api.requests[0].target) == ([f"Bearer {KEY}"], f"/?key={KEY}")
    sandbox.wait()
    written = sandbox.log.read_text() + sandbox.result_file.read_text() + sandbox.stderr + repr(responses)
    for secret in (KEY, base64.b64encode(KEY.encode()).decode(), "the-key-of-another"):
        assert secret not in written
