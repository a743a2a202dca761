"""The memory of a task and of a connection that have been used, and are now idle. Each run starts new gateways."""
import time

from lab import Lab, Server

from .. import gateways, origin, sandboxes, usage
from ..load import Load
from ..measure import Mark, Row, Side
from ..names import HAPROXY, LYCHGATE, NGINX

TASKS, SERVED_TASKS, CONNECTIONS = 20, 500, 1000
ALONE = "alone"
# How long every side is left alone before it counts as idle.
QUIET_S = 1.5


def _idle_megabytes(pids: list[int], field: str = "Pss") -> float:
    time.sleep(QUIET_S)
    return usage.megabytes(pids, field)


def _task_side(lab: Lab, name: str, _: float) -> Side:
    """PSS divides the pages of programs and libraries among those that share them, so one task alone has more."""
    def run() -> float:
        tasks = [gateways.lychgate(lab) for _ in range(TASKS if name == LYCHGATE else 1)]
        for task in tasks:
            Load().run(task, 0)
        total = _idle_megabytes([pid for task in tasks for pid in task.pids])
        for task in tasks:
            task.shell.wait().check()
        return total / len(tasks)
    return run


def _served_side(lab: Lab, _name: str, _: float) -> Side:
    """The server's own memory is shared out among its tasks."""
    def run() -> float:
        server = Server(lab, {"bench": sandboxes.POLICY}, env={"KEY": origin.KEY})
        for _ in range(SERVED_TASKS):
            task = server.book("bench")
            response = task.request("GET", f"https://{origin.HOST}/small",
                                    {"Authorization": f"Bearer {task.env['KEY']}"})
            assert (response.status, len(response.body)) == (200, origin.SMALL_BYTES)
        total = _idle_megabytes(server.process.family())
        assert len(server.proxies()) == SERVED_TASKS
        server.end()
        return total / SERVED_TASKS
    return run


def _connection_side(lab: Lab, name: str, _: float) -> Side:
    """Only anonymous pages count, since the share of a library's pages shifts as clients come and go."""
    def run() -> float:
        gateway = gateways.start(lab, name)
        Load().run(gateway, 0)
        before = _idle_megabytes(gateway.pids, "Pss_Anon")
        with Load(connections=CONNECTIONS).held(gateway):
            return _idle_megabytes(gateway.pids, "Pss_Anon") - before
    return run


ROWS = [
    Row("idle-task", f"memory (PSS) per idle task, of {TASKS}", "MB", (ALONE,), (Mark(3),), origin.start, _task_side,
        max_rounds=3, warms_up=False),
    Row("served-tasks", f"memory (PSS) per task of `serve`, of {SERVED_TASKS}", "MB", (), (Mark(3),), origin.start,
        _served_side, max_rounds=2, warms_up=False),
    Row("idle-connections", f"memory for {CONNECTIONS:,} idle connections", "MB", (HAPROXY, NGINX),
        (Mark(1, (HAPROXY,)),), origin.start, _connection_side, max_rounds=2, warms_up=False),
]
