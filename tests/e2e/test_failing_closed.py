"""When a part of lychgate dies or cannot do its job, the workload ends and nothing gets out."""
import contextlib
import os
import signal

import pytest

from lab import Response, kernel, wait_until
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


def test_a_request_is_in_the_log_before_the_upstream_sees_it(lab):
    lab.https(API, lambda request: Response(200 if sandbox.events("request", path=request.path) else 500))
    sandbox = lab.sandbox("--allow", API)
    assert {sandbox.request("GET", f"https://{API}/{number}").status for number in range(20)} == {200}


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
