"""Starts a task through a door, and counts the CPU time that its processes spend on some work."""
import contextlib
import dataclasses
import itertools
import os
import signal
from typing import Any, Callable

from lab import Lab, Namespace, Server, Task
from lab.process import read_proc

from .. import usage
from ..gateways import Gateway
from ..origin import KEY

Policy = dict[str, Any]
SECRETS = {"KEY": KEY, "KEY_ID": "AKIAQ7BENCH3MZX5T2LW"}


@dataclasses.dataclass(kw_only=True)
class Entrance(Gateway):
    """`env` is the workload's. `lasting` are those of `pids` that have work left once the task is told to end."""
    task: Task
    lasting: list[int]
    env: dict[str, str]
    scheme: str = "https:/"

    def cost_s(self, work: Callable[["Entrance"], object]) -> float:
        """Ends the task too, since a keeper reads the log late."""
        before = self.cpu_seconds()
        work(self)
        spent = usage.cpu_seconds([pid for pid in self.pids if pid not in self.lasting])
        if self.shell is self.task:
            self.shell.send("exit\n")
        else:
            self.task.signal(signal.SIGTERM)
        # Its clock can be read until it is reaped.
        assert os.waitid(os.P_PID, self.task.pid, os.WEXITED | os.WNOWAIT).si_status == 0, self.task.stderr
        return spent + usage.cpu_seconds(self.lasting) - before


def _entrance(lab: Lab, task: Task, shell: Any, server: Server | None = None) -> Entrance:
    env = dict(line.split("=", 1) for line in Gateway(lab, shell, []).run("env").splitlines())
    served = server.process.family() if server else []
    pids = [pid for pid in task.family() if read_proc(pid, "comm") != "sh\n"] + served
    return Entrance(lab, shell, pids, task=task, lasting=[task.pid, *served[:1]], env=env)


def run(lab: Lab, policy: Policy) -> Entrance:
    task = lab.start(["sh"], policy=policy, env=SECRETS)
    return _entrance(lab, task, task)


def proxy(lab: Lab, policy: Policy, *flags: Any) -> Entrance:
    task = lab.gateway("proxy", *flags, policy=policy, env=SECRETS)
    return _entrance(lab, task, lab.spawn(["sh"], env=task.env))


def proxy_over_tls(lab: Lab, policy: Policy) -> Entrance:
    return proxy(lab, policy, "--tls-cert", lab.authority.issue("localhost", "127.0.0.1"))


def base_url(lab: Lab, policy: Policy) -> Entrance:
    entrance = proxy(lab, policy)
    return dataclasses.replace(entrance, scheme=entrance.env["LYCHGATE_URL"])


def attach(lab: Lab, policy: Policy) -> Entrance:
    namespace = Namespace(lab)
    task = namespace.attach(policy=policy, env=SECRETS)
    return _entrance(lab, task, namespace.spawn(["sh"], env=task.env))


def new_server(lab: Lab, policy: Policy, config: Policy | None = None) -> Server:
    for number in itertools.count():
        with contextlib.suppress(FileExistsError):
            (lab.home / f"g{number}").mkdir()
            return Server(lab, {"task": policy}, config, name=f"g{number}", env=SECRETS)


def serve(lab: Lab, policy: Policy, config: Policy | None = None) -> Entrance:
    """`run --gateway`. Both ends count."""
    server = new_server(lab, policy, config)
    task = lab.start(["sh"], server=server)
    return _entrance(lab, task, task, server)


Door = Callable[[Lab, Policy], Entrance]
DOORS: dict[str, Door] = {"run": run, "proxy": proxy, "attach": attach, "serve": serve}
