"""The lab is closed, and sees what the other tests rely on it to see."""
import json

import pytest

from lab import GitServer, Response, wait_until
from lab.process import is_running
from lab.task import read_log


@pytest.mark.parametrize("side", ["host", "internet"])
def test_no_interface_or_route_leads_out(lab, side):
    links = json.loads(lab.shell("ip -json link show up", side=side).stdout)
    assert [link["ifname"] for link in links] == ["lo", "eth0"]
    assert lab.shell("ip -4 route show default; ip -6 route show default", side=side).check().stdout == ""


@pytest.mark.parametrize("family", ["-4", "-6"])
def test_an_unconfined_client_reaches_an_upstream_and_is_seen(lab, family):
    api = lab.https("api.example.com", lambda request: Response(201, request.body.upper()))
    assert lab.shell(f"curl -sS {family} -d hello https://api.example.com/a?b").check().stdout == "HELLO"
    [request] = api.requests
    assert (request.method, request.target, request.peer.sni) == ("POST", "/a?b", "api.example.com")
    assert api.connections == 1
    assert "api.example.com" in dict(lab.dns.queries)


def test_the_root_is_in_the_hashed_folder(lab):
    lab.shell(["openssl", "verify", "-x509_strict", "-no-CAfile", "-no-CAstore",
               lab.authority.issue("example.com")]).check()


def test_programs_run_as_the_user_who_owns_the_folders(lab, user):
    lab.write("file", "")
    assert lab.shell("id -un; stat -c %U file ~", user=user).stdout.split() == [user] * 3


def test_the_git_server_wants_its_password(lab):
    server = GitServer(lab.files, password="open")
    server.create("app.git", {"README": b"hello"})
    lab.https("git.example.com", server)
    assert lab.shell("git clone https://x:wrong@git.example.com/app.git").status != 0
    assert lab.shell("git clone -q https://x:open@git.example.com/app.git && cat app/README").stdout == "hello"


def test_a_real_server_ends_with_all_its_processes(lab):
    address = lab.addresses("www.example.com")[0]
    lab.write("index.html", "hello")
    server = lab.serve("setsid sleep 60 & python3 -m http.server 80", (address, 80))
    assert lab.shell("curl -sS http://www.example.com/").stdout == "hello"
    family = server.family()
    server.stop()
    assert len(family) > 2
    wait_until(lambda: not any(map(is_running, family)), "the server's processes to end")


def test_a_failed_script_fails_the_test(lab):
    def script(peer):
        raise AssertionError("unexpected")

    lab.raw("api.example.com", script, 80, tls=False)
    lab.shell("curl http://api.example.com/")
    with pytest.raises(AssertionError, match="unexpected"):
        lab.reset()


def test_a_sanitizer_report_fails_the_test(lab):
    with pytest.raises(AssertionError, match="heap-use-after-free"):
        lab.shell("echo ==1==ERROR: AddressSanitizer: heap-use-after-free >&2")
    with pytest.raises(AssertionError, match="heap-use-after-free"):
        lab.reset()


def test_a_broken_chain_fails_the_test(lab):
    lines = [json.dumps({"task": "a", "seq": seq, "prev": "0" * 64}) + "\n" for seq in (0, 1)]
    with pytest.raises(AssertionError, match="broken chain"):
        read_log(lab.write("log", "".join(lines)))
