"""A denial names the process that made the attempt."""
import os

import pytest
from lab import python

PYTHON = os.path.realpath("/usr/bin/python3")


def senders(task):
    return {(record.get("pid"), record.get("program")) for record in task.events(verdict="deny")}


@pytest.mark.parametrize("arguments", [
    "https://evil.example.com/", "http://192.0.2.9/", "-g http://[2001:db8::9]/", "https://inner.example.com/",
    "telnet://inner.example.com:5432",
])
def test_curl_is_named_with_the_pid_of_its_exec(lab, user, arguments):
    lab.addresses("inner.example.com", private=True)
    task = lab.run(f"curl -s {arguments}; true", user=user,
                   policy={"allow": ["inner.example.com", "tcp://inner.example.com:5432"]})
    [started] = task.events("exec", path="/usr/bin/curl")
    assert senders(task) == {(started["pid"], "/usr/bin/curl")}


@pytest.mark.parametrize("kind, port", [("SOCK_STREAM", 22), ("SOCK_DGRAM", 443), ("SOCK_DGRAM", 53)])
def test_the_sender_is_told_from_others_with_like_sockets(lab, kind, port):
    task = lab.run(python(f"""
        import contextlib, os, socket, time
        if os.fork() == 0:
            other = socket.socket(type=socket.{kind})
            other.bind(("", 0))
            time.sleep(5)
        client = socket.socket(type=socket.{kind})
        client.connect(("192.0.2.9", {port}))
        with contextlib.suppress(OSError):
            client.send(bytes(12))
            client.recv(1)
        print(os.getpid())
    """)).check()
    assert senders(task) == {(int(task.stdout), PYTHON)}


def test_ping_is_named(lab):
    task = lab.run("ping -c1 -W5 192.0.2.9")
    assert [os.path.basename(program) for _, program in senders(task)] == ["ping"]


def test_an_allowed_request_names_nobody_and_nor_does_a_socket_that_no_process_inside_holds(lab):
    lab.https("api.example.com")
    sandbox = lab.sandbox("--allow", "api.example.com")
    assert [sandbox.request("GET", f"https://{host}.example.com/").status for host in ("api", "evil")] == [200, 403]
    assert not [record for record in sandbox.wait().records if "verdict" in record and "pid" in record]
