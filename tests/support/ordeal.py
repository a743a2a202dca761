"""One short task, through any door, and what must hold however it ends."""
import contextlib
import itertools
import json
import os
import re
import signal
import time
import uuid

from alerted import Webhook, to_webhook
from keyed import API, KEY, from_source, with_key
from lab import Namespace, Response, Server, wait_until
from lab.network import ORDINARY_USER
from lab.process import is_running, read_proc
from lab.task import read_log

REQUESTS = f"""
    for path in a b denied; do
        set -- "$@" -s -H "Authorization: Bearer $KEY" https://{API}/$path --next
    done
    curl "$@" -s --http1.1 https://{API}/last"""

# What becomes of a request that is on its way when the task is killed.
CUT_SHORT = "the task has ended", "the client left before the request could be judged"


def _role_of(pid):
    program, verb, *_ = read_proc(pid, "cmdline").split("\0") + [""]
    if program.endswith("lychgate-shim"):
        # Until its exec, the workload has the shim's name too.
        return "workload" if re.search(r"^NSpid:.*\t2$", read_proc(pid, "status"), re.M) else "shim"
    return program.endswith("lychgate") and {"internal-proxy": "proxy", "serve": "server"}.get(verb, "keeper")


class Ordeal:
    """The door is "run", "proxy", "attach", or "serve" with `run` as its client. The upstream echoes the key.

    With a `helper`, the task also has a "courier" for its alerts, or a "worker" for each renewal of its key.
    """

    def __init__(self, lab, door, env=None, helper=None):
        self.lab, self.door, self.server, self._numbers = lab, door, None, itertools.count()
        self.api = lab.https(API, lambda request: Response(200, request.headers.get("Authorization") or "the end"))
        options = with_key()
        self._policy = options["policy"] | {"deny": [f"{API}/denied"]}
        if helper == "courier":
            Webhook(lab)
            self._policy |= to_webhook()
        elif helper == "worker":
            self._policy |= from_source({"command": ["sh", "-c", "sleep 0.02; printenv REAL_KEY"], "ttl": "0.001s"})
        self._env = options["env"] | (env or {})
        self.reasons, self._usual_reasons = set(), {"deny-rule", "credential-error" if helper == "worker" else None}
        self._namespace = Namespace(lab) if door == "attach" else None
        self.logs = lab.files / "logs"
        self.logs.mkdir()
        self.logs.chmod(0o777)
        lab.write(".env.local", KEY)

    @property
    def told(self):
        return (self.server.process.stderr if self.server else "") + self.keeper.stderr

    def processes(self, role):
        if role == "helper":
            return (self.server.process if self.server else self.keeper).forks()
        family = self.keeper.family() + (self.server.process.family() if self.server else [])
        return [pid for pid in family if _role_of(pid) == role]

    def prepare(self):
        """Starts the shared gateway, or another in place of one that has died."""
        if self.door == "serve" and not (self.server and is_running(self.server.process.pid)):
            self.server = Server(self.lab, {"task": self._policy}, {"audit": self.logs}, env=self._env)
        elif self.server and "credential-error" in self.reasons:
            # For so long it gives the same answer after a renewal has failed.
            time.sleep(1)
        self.reasons = set()

    def play(self, meanwhile=contextlib.nullcontext, label="none", launcher=None):
        """Says whether the task did all its work. `meanwhile` is entered once its command has been started."""
        self.prepare()
        self.api.requests.clear()
        try:
            (self._play_sandbox if self.door in ("run", "serve") else self._play_gateway)(meanwhile, label, launcher)
            return self._check()
        finally:
            for log in self.logs.glob("*.jsonl"):
                log.unlink()

    def _play_sandbox(self, meanwhile, label, launcher):
        options = {"server": self.server} if self.server else {"policy": self._policy, "log": self.logs / "task.jsonl"}
        marker = f"straggler-{uuid.uuid4()}"
        script = f"cat .env.local; (sleep 60; : {marker}) >/dev/null 2>&1 &" + REQUESTS
        self.keeper = self.client = self.lab.start(script, "--label", f"label={label}", env=self._env,
                                                   launcher=launcher, **options)
        with meanwhile():
            self.keeper.wait()
        wait_until(lambda: not any(marker in read_proc(pid, "cmdline") for pid in os.listdir("/proc") if pid.isdigit()),
                   "the workload to end")
        if self.server:
            wait_until(lambda: not self.processes("proxy"), "the proxy to end")
            # An answer comes from between two turns of its loop, so the log is then at rest.
            with contextlib.suppress(OSError, EOFError):
                wait_until(lambda: not self.server.ids("admin"), "the gateway to end the task")
                return
            self.server.process.wait()

    def _play_gateway(self, meanwhile, label, launcher):
        env_file = self.lab.home / f"{next(self._numbers)}.env"
        flags = ["--policy", self.lab.write(self.lab.home / "task.yaml", json.dumps(self._policy)),
                 "--env-file", env_file, "--audit", self.logs / "task.jsonl", "--label", f"label={label}"]
        flags += ["--pid", self._namespace.pid] if self._namespace else []
        user = self._namespace.user if self._namespace else ORDINARY_USER
        self.keeper = self.client = self.lab.spawn(["lychgate", self.door, *flags], env=self._env, launcher=launcher,
                                                   user=user)
        with meanwhile():
            wait_until(lambda: env_file.exists() or self.keeper.status is not None, "the env file")
            with contextlib.suppress(FileNotFoundError):
                env = dict(line.split("=", 1) for line in env_file.read_text().splitlines())
                self.client = (self._namespace or self.lab).shell(REQUESTS, env=env)
            self.keeper.signal(signal.SIGTERM)
            self.keeper.wait()

    def _check(self):
        log = next(self.logs.glob("*.jsonl"), self.logs / "none")
        self.records, text = read_log(log), log.read_text() if log.exists() else ""
        assert KEY not in self.told + self.client.stdout + self.client.stderr + text, "the key shows"
        requests = [record for record in self.records if record["event"] == "request"]
        allowed = {record["path"] for record in requests if record["verdict"] == "allow"}
        assert {request.path for request in self.api.requests} <= allowed <= {"/a", "/b", "/last"}, requests
        self.reasons = {record["reason"] for record in self.records
                        if record.get("verdict") == "deny" and record.get("detail") not in CUT_SHORT}
        assert self.reasons <= self._usual_reasons, self.reasons
        if self.records:
            faults = json.loads(self.lab.lychgate("audit", "verify", "--json", log).stdout)["faults"]
            self.has_end = self.records[-1]["event"] == "task.end"
            assert [fault["kind"] for fault in faults] == ["no-end"] * (not self.has_end), faults
        output = self.client.stdout
        return self.keeper.status == 0 and output.count("Bearer " + "*" * len(KEY)) == 2 and output.endswith("the end")
