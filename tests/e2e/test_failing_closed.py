"""When a part of lychgate dies or cannot do its job, the workload ends and nothing gets out."""
import contextlib
import os
import signal

import pytest

from http2_ends import http2_client, http2_server
from lab import Request, Response, kernel, wait_until
from lab.http2 import Http2Peer
from lab.process import is_running

API = "api.example.com"


@pytest.mark.parametrize("victim", ["keeper", "proxy", "shim"])
def test_killing_any_process_leaves_no_workload_running(lab, user, victim):
    task = lab.start("trap '' TERM HUP PIPE; setsid sleep 60 & echo ready; sleep 60", user=user)
    assert task.read_line() == "ready"
    family = task.family()
    os.kill(task.pids()[victim], signal.SIGKILL)
    wait_until(lambda: not any(map(is_running, family)), "every process of the task to end")
    task.wait()
    if victim != "keeper":
        assert (task.status, task.result["ended_by"], task.records[-1]["event"]) == (125, "error", "task.end")


def test_nothing_gets_out_while_the_proxy_is_stopped(lab):
    api = lab.http(API)
    sandbox = lab.sandbox("--allow", f"http://{API}", "--allow", f"http://{api.address}")
    addresses, proxy = [sandbox.resolve(API), api.address], sandbox.pids()["proxy"]
    os.kill(proxy, signal.SIGSTOP)
    clients = [sandbox.connect(address, 80, tls=False) for address in addresses]
    for client in clients:
        client.send(f"GET / HTTP/1.1\r\nHost: {API}\r\n\r\n")
    os.kill(proxy, signal.SIGKILL)
    for client in clients:
        with contextlib.suppress(ConnectionResetError):
            assert client.read_to_end() == b""
    assert api.connections == 0


def send_with_no_room_in_the_log(lab, sandbox, upstream, send):
    """The proxy ends at its next write to the log, so whatever the upstream gets from `send` left before its record."""
    lab.shell(["prlimit", "--fsize=0", "--pid", sandbox.pids()["proxy"]]).check()
    send()
    wait_until(lambda: sandbox.status is not None, "the task to end")
    assert sandbox.wait().status == 125 and "File too large" in sandbox.stderr
    wait_until(lambda: all(peer.socket.fileno() < 0 for peer in upstream.peers), "the upstream to read all")


@pytest.mark.parametrize("step", ["lookup", "connection", "request"])
def test_no_step_of_a_request_comes_before_its_record(lab, step):
    api = lab.https(API, lambda _: Response(200, "", {"Connection": "close"} if step == "connection" else {}))
    sandbox = lab.sandbox("--allow", API)
    client, request = sandbox.connect(API), Request("GET", "/", {"Host": API})
    if step != "lookup":
        client.send_request(request)
        assert client.read_response().status == 200
        wait_until(lambda: sandbox.events("response"))
    before = len(lab.dns.queries), api.connections, len(api.requests)
    send_with_no_room_in_the_log(lab, sandbox, api, lambda: client.send_request(request))
    assert (len(lab.dns.queries), api.connections, len(api.requests)) == before


def test_no_request_rides_on_anothers_bytes_ahead_of_its_record(lab):
    def take_heads(peer):
        server = Http2Peer(peer, is_client=False)
        # It only listens: a write to a gateway that has gone would end this before it has read all.
        server.flush = lambda: None
        while True:
            paths.append(server.accept().headers.get(":path"))

    def send_both_at_once():
        client.session.send_data(upload.id, b"more")
        client.open("GET", API, "/unrecorded")

    paths, api = [], http2_server(lab, API, take_heads)
    sandbox = lab.sandbox("--allow", API)
    client = http2_client(sandbox, API)
    upload = client.open("PUT", API, "/upload", is_last=False)
    wait_until(lambda: paths)
    send_with_no_room_in_the_log(lab, sandbox, api, send_both_at_once)
    assert paths == ["/upload"]


def test_no_tunnel_is_opened_before_its_record(lab):
    api = lab.http(API)
    sandbox = lab.sandbox("--allow", f"tcp://{api.address}:80")
    send_with_no_room_in_the_log(lab, sandbox, api, lambda: sandbox.socket().connect_ex((api.address, 80)))
    assert api.connections == 0


@pytest.mark.parametrize("place", ["closed_folder", "full_device"])
def test_a_task_does_not_start_without_its_log(lab, place):
    lab.files.chmod(0o555)
    task = lab.run("echo ran", log={"closed_folder": lab.files / "log", "full_device": "/dev/full"}[place])
    assert (task.status, task.stdout) == (125, "")
    assert str(task.log) in task.stderr


def test_a_disk_that_fills_up_lets_nothing_out_unrecorded(lab):
    api = lab.https(API)
    kernel.mount("small", lab.files, "tmpfs", options="size=16k,mode=777")
    lab.defer(kernel.unmount, lab.files)
    task = lab.run(f"curl -s 'https://{API}/[1-500]'; sleep 60", "--allow", API, log=lab.files / "log")
    assert task.status == 125 and "No space left" in task.stderr
    assert 0 < len(api.requests) < 500
    assert {request.path for request in api.requests} <= {record["path"] for record in task.events("request")}


def test_a_task_does_not_start_without_the_shim(lab):
    alone = lab.write(lab.files / "lychgate", (lab.bin / "lychgate").read_bytes(), 0o755)
    task = lab.shell([alone, "run", "--", "echo", "ran"])
    assert (task.status, task.stdout) == (125, "")
    assert "lychgate-shim" in task.stderr


def outrun_proxy(lab, script):
    """The ended task of a bash script, which has run while the proxy stood still."""
    task = lab.start(["bash", "-c", f"echo ready; read; {script}"])
    assert task.read_line() == "ready"
    pids = task.pids()
    os.kill(pids["proxy"], signal.SIGSTOP)
    task.send("\n")
    wait_until(lambda: not is_running(pids["shim"]), "the sandbox to end")
    os.kill(pids["proxy"], signal.SIGCONT)
    return task.wait().check()


def test_connections_that_are_still_queued_when_the_workload_ends_go_on_record(lab):
    task = outrun_proxy(lab, f"for port in {{1000..1099}}; do echo hi >/dev/tcp/{lab.http(API).address}/$port; done")
    assert sorted(record["port"] for record in task.events("connect")) == list(range(1000, 1100))


def test_lookups_that_are_still_queued_when_the_workload_ends_go_on_record(lab):
    query = r"\0\1\1\0\0\1\0\0\0\0\0\0\4n%s\4test\0\0\1\0\1"
    task = outrun_proxy(lab, f"for n in {{100..299}}; do printf '{query}' $n >/dev/udp/28.0.0.1/53; done")
    assert sorted(record["host"] for record in task.events("dns")) == [f"n{n}.test" for n in range(100, 300)]
