"""The rows that count a whole command, or the tasks of a whole gateway."""
import functools
import json
import resource
import time
from typing import Any

from lab import Lab, Process

from .. import usage
from .doors import Policy, new_server
from .inputs import Maker
from .table import Feature

STARTS, IDLE_S = 10, 2
ALERTING = {"alerts": [{"command": ["true"]}]}


def _whole(lab: Lab, *argv: Any) -> tuple[Process, float]:
    """Gives its CPU time too, with that of its descendants."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    process = lab.spawn(list(argv)).wait(60).check()
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return process, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def _rules(count: int) -> Policy:
    make = Maker(count)
    return {"allow": [make.choice(["", "GET ", "POST,PUT "]) + make.host() + make.choice(["", f"{make.path()}/**"])
                      for _ in range(count)]}


def _starts(lab: Lab, *flags: Any) -> float:
    script = f'for _ in $(seq {STARTS}); do lychgate run "$@" -- true || exit; done'
    return _whole(lab, "sh", "-c", script, "sh", *flags)[1]


def _start(lab: Lab, rules: int) -> float:
    return _starts(lab, "--policy", lab.write(lab.home / "task.yaml", json.dumps(_rules(rules)))) / STARTS


def _served_start(lab: Lab, rules: int) -> float:
    def spent_s() -> float:
        return usage.cpu_seconds([server.process.pid]) + usage.reaped_cpu_seconds(server.process.pid)

    server = new_server(lab, _rules(rules))
    before = spent_s()
    return (_starts(lab, "--gateway", server.socket, "--policy", "task") + spent_s() - before) / STARTS


def _booked(policy: Policy, is_idle: bool, lab: Lab, count: int) -> float:
    server = new_server(lab, policy)
    before = usage.cpu_seconds([server.process.pid])
    for _ in range(count):
        server.book("task")
    assert len(server.proxies()) == count
    pids, seconds = server.process.family(), 1.0
    if is_idle:
        time.sleep(1.5)
        before, start_s = usage.cpu_seconds(pids), time.monotonic()
        time.sleep(IDLE_S)
        seconds = time.monotonic() - start_s
    spent = usage.cpu_seconds(pids) - before
    server.end()
    return spent / count / seconds


def _scratch(lab: Lab, count: int) -> float:
    make, tree = Maker(count), lab.files / f"tree{count}"
    folders = [tree / make.path()[1:] for _ in range(count // 20)]
    for number in range(0 if tree.exists() else count):
        lab.write(make.choice(folders) / f"file{number}", make.word().encode())
    task, spent = _whole(lab, "lychgate", "run", "--mount", f"{tree}:/tree:scratch", "--", "sh", "-c",
                         "find /tree -type f -print -delete | wc -l")
    assert int(task.stdout) == count == len(list(tree.rglob("file[0-9]*")))
    return spent / count


def _reading(words: str, expected: str, lab: Lab, count: int) -> float:
    if not (log := lab.files / f"{count}.jsonl").exists():
        log.write_text(_log(count))
    process, spent = _whole(lab, "lychgate", *words.split(), log)
    assert expected in process.stdout, process
    return spent / count


@functools.cache
def _log(count: int) -> str:
    return Maker(count).log(count)


LOGS, TASKS = (5000, 100_000), (20, 200)
FEATURES = [Feature(*row) for row in [
    ("start", "`run -- true`, whole", "{} rules", (10, 1000), {"run": _start, "serve": _served_start}),
    ("book", "starting a task by the API", "{} tasks", TASKS, {"serve": functools.partial(_booked, {}, False)}),
    ("idle", "an idle second of a task with alerts", "{} tasks", TASKS,
     {"serve": functools.partial(_booked, ALERTING, True)}),
    ("scratch", "a file that is deleted in a `scratch` mount, whole", "{} files", (1000, 20_000), {"run": _scratch}),
    ("learn", "a record for `learn`, whole", "{} records", LOGS,
     {"run": functools.partial(_reading, "learn", "allow:")}),
    ("verify", "the same for `audit verify`", "{} records", LOGS,
     {"run": functools.partial(_reading, "audit verify", "intact")}),
    ("report", "the same for `audit report`", "{} records", LOGS,
     {"run": functools.partial(_reading, "audit report", "</html>")}),
]]
