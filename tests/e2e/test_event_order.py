"""A task ends in the same way, in whichever order its processes hear from each other."""
import os
import re
import signal

import pytest

from keyed import KEY, from_source, with_key
from lab import wait_until
from lab.namespace import Namespace
from lab.network import ORDINARY_USER
from lab.process import is_running, read_proc
from steering import actions


class Hold:
    """Stops each process of a lychgate that runs `under` it, after that process's call number `when` of `call`."""

    def __init__(self, lab, call, when=1):
        self.trace = lab.write(lab.home / "trace", "")
        self.under = ["strace", "-f", "-o", self.trace, f"--trace={call}", f"--inject={call}:signal=STOP:when={when}"]

    def wait(self, word):
        """Gives the id of a process with that word in its command line, once it has stopped."""
        return wait_until(lambda: [int(pid) for pid in re.findall(r"(\d+) +--- stopped by", self.trace.read_text())
                                   if word in read_proc(pid, "cmdline")], f"{word} to stop")[0]


def test_attach_is_stopped_by_its_gateway_though_the_shim_notices_first(lab, serve):
    container = Namespace(lab)
    server = serve({"task": {}})
    client = container.attach(server=server)
    [shim] = [pid for pid in client.family() if "lychgate-shim" in read_proc(pid, "cmdline")]
    client.signal(signal.SIGSTOP)
    lab.defer(client.signal, signal.SIGCONT)
    server.process.signal(signal.SIGINT)
    wait_until(lambda: not is_running(shim), "the shim's end")
    client.signal(signal.SIGCONT)
    assert (client.wait().status, client.result["ended_by"], client.records[-1]["ended_by"]) == (137, "stop", "stop")
    server.process.wait().check()


@pytest.mark.release
def test_attach_is_not_ready_if_the_proxy_has_gone_before_the_shim_answers(lab):
    container, hold = Namespace(lab), Hold(lab, "landlock_restrict_self")
    task = lab.start(None, "--env-file", "env", "--pid", container.pid, verb="attach", user=container.user,
                     under=hold.under)
    proxy = hold.wait("internal-proxy")
    os.kill(proxy, signal.SIGCONT)
    shim, keeper = hold.wait("lychgate-shim"), task.family()[1]
    os.kill(keeper, signal.SIGSTOP)
    hold.wait("--env-file")
    for pid, number in (proxy, signal.SIGKILL), (shim, signal.SIGCONT):
        os.kill(pid, number)
        wait_until(lambda: not is_running(pid), "the process's end")
    os.kill(keeper, signal.SIGCONT)
    assert task.wait().status == 2 and "proxy was killed" in task.stderr and "is the network of" not in task.stderr


def test_a_stop_is_on_record_though_the_proxy_ends_before_it_hears_of_it(lab, serve, steer):
    server = serve({"task": {}})
    client = lab.gateway("proxy", "--name", "job", server=server, env=steer.env)
    [proxy] = server.proxies()
    server.process.signal(signal.SIGSTOP)
    lab.defer(server.process.signal, signal.SIGCONT)
    stop = lab.spawn(["lychgate", "stop", "job"], env=steer.env)
    wait_until(lambda: not is_running(proxy), "the proxy's end")
    server.process.signal(signal.SIGCONT)
    stop.wait().check()
    assert (client.wait().result["ended_by"], actions(client)) == ("stop", ["stop"])


@pytest.mark.release
def test_a_client_that_loses_its_policy_as_it_starts_is_stopped(lab, serve):
    container = Namespace(lab)
    server = serve({"task": {}, "other": {}}, {"clients": [{"user": ORDINARY_USER, "policies": ["task"]}]})
    # Two messages get the gateway's terms, and the third goes to the shim.
    hold = Hold(lab, "sendmsg", when=3)
    task = lab.start(None, "--env-file", "env", "--pid", container.pid, verb="attach", user=container.user,
                     server=server, under=hold.under)
    keeper = hold.wait("--gateway")
    assert server.proxies() and not task.records
    server.change_client(ORDINARY_USER, {"policies": ["other"]})
    os.kill(keeper, signal.SIGCONT)
    assert (task.wait().status, task.result["ended_by"]) == (137, "stop"), task


def test_a_signal_while_the_proxy_finishes_ends_a_task_whose_reader_is_stuck(lab):
    reader, writer = os.pipe()
    lab.defer(os.close, reader)
    task = lab.start("head -c 100000 /dev/zero; echo written >&2; read -r _", stdout=writer)
    os.close(writer)
    wait_until(lambda: task.stderr)
    pids = task.pids()
    os.kill(pids["proxy"], signal.SIGSTOP)
    task.send("\n")
    wait_until(lambda: not is_running(pids["shim"]), "the shim's end")
    task.signal(signal.SIGTERM)
    wait_until(lambda: int(read_proc(task.pid, "status").partition("ShdPnd:")[2].split()[0], 16) == 0, "the signal")
    os.kill(pids["proxy"], signal.SIGCONT)
    assert (task.wait().status, task.result["ended_by"]) == (143, "signal")


@pytest.mark.release
def test_a_client_keeps_the_policy_that_it_was_shown_before_a_reload(lab, serve):
    keyed = with_key()
    server, hold = serve({"task": {}}, env=keyed["env"]), Hold(lab, "epoll_create1")
    task = lab.start("echo ran $KEY", server=server, under=hold.under)
    keeper = hold.wait("--gateway")
    server.write_policy("task", keyed["policy"])
    assert server.reload()
    os.kill(keeper, signal.SIGCONT)
    assert task.wait().check().stdout == "ran\n"


@pytest.mark.release
def test_and_its_mounts_are_checked_against_that_policys_files(lab, serve):
    command = lab.write(lab.home / "vault/command", f"echo {KEY}")
    server, hold = serve({"task": from_source({"command": ["sh", command]})}), Hold(lab, "epoll_create1")
    task = lab.start("echo ran", "--mount", f"{command.parent}:rw", server=server, under=hold.under)
    keeper = hold.wait("--gateway")
    server.write_policy("task", {})
    assert server.reload()
    os.kill(keeper, signal.SIGCONT)
    assert (task.wait().status, task.stdout) == (125, "") and str(command) in task.stderr


@pytest.mark.release
def test_a_second_signal_in_the_gateways_last_moment_does_not_kill_it(lab, serve):
    trace = lab.files / "trace"
    strace = ["strace", "-o", trace, "--trace=rt_sigaction"]
    first = serve({"task": {}}, launcher=strace).process
    at_start = trace.read_text().count("rt_sigaction(")
    os.kill(first.family()[1], signal.SIGTERM)
    first.wait().check()
    second = serve({"task": {}}, launcher=[*strace, f"--inject=rt_sigaction:signal=TERM:when={at_start + 1}+"]).process
    os.kill(second.family()[1], signal.SIGTERM)
    second.wait().check()
