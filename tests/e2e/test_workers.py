"""A worker, its secret's command or its keeper is killed in the middle of a job."""
import os
import signal

import pytest

from issuer import Issuer, with_oauth2
from keyed import API, KEY, bearer, call, from_source, keys_seen
from lab import Request, wait_until
from lab.process import is_running, read_proc


class SlowSource:
    """A secret's command that hangs while it is held."""

    def __init__(self, lab, **settings):
        self.gate = lab.files / "held"
        script = f"test -e {self.gate} && exec sleep 60; echo {KEY}"
        self.policy = from_source({"command": ["sh", "-c", script], **settings})

    def await_job(self, keeper):
        """Gives the worker and its command."""
        [command] = wait_until(lambda: [pid for pid in keeper.family() if read_proc(pid, "comm") == "sleep\n"])
        [worker] = keeper.forks()
        return {"worker": worker, "command": command}


def ask(sandbox):
    client = sandbox.connect(API)
    client.send_request(Request("GET", "/", {"Host": API, **bearer(sandbox.env["KEY"])}))
    return client


def start_renewal(lab):
    source = SlowSource(lab, ttl="0.001s")
    sandbox = lab.sandbox(policy=source.policy)
    source.gate.touch()
    client = ask(sandbox)
    return source, sandbox, client, source.await_job(sandbox)


@pytest.mark.parametrize("victim", ["worker", "command"])
def test_a_killed_renewal_costs_only_the_requests_that_wait_for_it(lab, victim):
    api = lab.https(API)
    source, sandbox, client, job = start_renewal(lab)
    os.kill(job[victim], signal.SIGKILL)
    response = client.read_response()
    assert (response.status, response.reason, api.requests) == (502, "credential-error", [])
    assert "was killed" in response.text
    wait_until(lambda: not any(map(is_running, job.values())), "the worker and its command to end")
    source.gate.unlink()
    wait_until(lambda: call(sandbox).status == 200, "the next renewal")
    assert keys_seen(api) == [f"Bearer {KEY}"]
    sandbox.wait().check()


def test_a_worker_and_its_command_die_with_the_keeper(lab):
    lab.https(API)
    _, sandbox, _, job = start_renewal(lab)
    sandbox.signal(signal.SIGKILL)
    wait_until(lambda: not any(map(is_running, job.values())), "the worker and its command to end")


def test_a_worker_outlives_its_keeper_to_save_a_refresh_token(lab):
    issuer = Issuer(lab)
    token = lab.write(lab.home / "token", issuer.refresh_token)
    issuer.gate.clear()
    sandbox = lab.sandbox(**with_oauth2(**{"refresh-token": {"file": token}}))
    with ask(sandbox).socket:
        wait_until(lambda: issuer.forms, "the token request")
    [worker] = sandbox.forks()
    sandbox.signal(signal.SIGKILL)
    wait_until(lambda: not is_running(sandbox.pid))
    issuer.gate.set()
    wait_until(lambda: not is_running(worker))
    assert token.read_text().strip() == issuer.refresh_token == "refresh-token-1"


def test_a_killed_command_does_not_pass_for_an_absent_secret(lab):
    task = lab.run("echo ran", policy=from_source({"command": ["sh", "-c", "kill -9 $$"]}, optional=True))
    assert (task.status, task.stdout) == (125, "") and "was killed by SIGKILL" in task.stderr


def test_a_killed_reload_changes_nothing(lab, serve):
    lab.https(API)
    source = SlowSource(lab)
    server = serve({"build": source.policy})
    server.write_policy("build", source.policy | {"deny": [API]})
    source.gate.touch()
    server.process.signal(signal.SIGHUP)
    job = source.await_job(server.process)
    os.kill(job["worker"], signal.SIGKILL)
    wait_until(lambda: "stay in force: reading them took too long, or was killed" in server.process.stderr)
    wait_until(lambda: not is_running(job["command"]))
    assert server.book("build").request("GET", f"https://{API}/").status == 200
    source.gate.unlink()
    assert server.reload()
