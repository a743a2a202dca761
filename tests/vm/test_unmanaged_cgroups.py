"""Cgroups v2 where systemd cannot be asked for a scope."""
import signal
from pathlib import Path

from lab import python, wait_until
from lab.process import is_running, read_proc

NO_BUS = {f"DBUS_{bus}_BUS_ADDRESS": "unix:path=/absent" for bus in ("SYSTEM", "SESSION")}


def cgroup_of(pid):
    return Path("/sys/fs/cgroup", read_proc(pid, "cgroup").strip().removeprefix("0::/"))


def test_a_hog_is_stopped_all_the_same(lab, user):
    task = lab.run(python("import time; held = b'x' * (128 << 20); time.sleep(20)"), "--memory", "48M", env=NO_BUS,
                   user=user)
    assert task.status == 137 and task.events("limit", by="cgroup-v2" if user == "root" else "watch")


def test_roots_task_is_beside_its_caller_until_the_run_after_a_kill(lab):
    task = lab.start("echo ready; read -r _", env=NO_BUS, user="root")
    assert task.read_line() == "ready"
    folder, family = cgroup_of(task.pids()["workload"]), task.family()
    assert folder.parent == cgroup_of("self").parent and folder.match("lychgate-task-*")
    task.signal(signal.SIGKILL)
    wait_until(lambda: not any(map(is_running, family)), "the task's end")
    lab.run("true", env=NO_BUS, user="root").check()
    assert not list(folder.parent.glob("lychgate-task-*"))
