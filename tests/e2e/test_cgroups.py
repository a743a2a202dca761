"""Where a task's cgroups lie, that it stays under its caller's limits, and that they go with it."""
import os
import signal
from pathlib import Path

from lab import python, wait_until
from lab.process import is_running, read_proc

CGROUPS = Path("/sys/fs/cgroup")
HAS_V2 = (CGROUPS / "cgroup.controllers").exists()


def cgroup_folders(pid):
    """The process's cgroups, by controller."""
    lines = [line.split(":", 2) for line in read_proc(pid, "cgroup").splitlines()]
    return {name: CGROUPS / name / path.lstrip("/") for _, names, path in lines for name in names.split(",")
            if bool(name) != HAS_V2}


def own_cgroups(task):
    """Fails unless there are some just where `task.start` says so."""
    folders = [folder for folder in cgroup_folders(task.pids()["workload"]).values() if "lychgate-task-" in str(folder)]
    assert bool(folders) == task.records[0]["limits"]["memory"]["by"].startswith("cgroup")
    return folders


def test_the_shim_is_under_none_of_the_tasks_limits_and_cgroups_go_with_the_task(lab, user):
    task = lab.sandbox("--cpus", 1, user=user)
    folders, shim = own_cgroups(task), task.pids()["shim"]
    assert "lychgate-task-" not in read_proc(shim, "cgroup")
    assert os.sched_getaffinity(shim) == os.sched_getaffinity(0)
    task.wait().check()
    assert not any(folder.exists() for folder in folders)


def test_the_next_run_clears_the_cgroups_of_a_killed_one_and_no_others(lab, user):
    killed, living = lab.sandbox(user=user), lab.sandbox(user=user)
    stale, in_use, family = own_cgroups(killed), own_cgroups(living), killed.family()
    killed.signal(signal.SIGKILL)
    wait_until(lambda: not any(map(is_running, family)), "the task's end")
    lab.run("true", user=user).check()
    wait_until(lambda: not any(folder.exists() for folder in stale), "the cgroups to go")
    assert all(folder.exists() for folder in in_use)


def test_a_task_stays_under_its_callers_rlimit_and_affinity(lab, user):
    cpu = min(os.sched_getaffinity(0))
    task = lab.run(python("import os, resource; print(*os.sched_getaffinity(0), resource.getrlimit(6)[1])"),
                   "--cpus", 2, under=["taskset", "-c", cpu, "prlimit", "--nproc=3000"], user=user)
    assert task.check().stdout == f"{cpu} 3000\n"


def test_a_task_stays_under_its_callers_memory_limit(lab, user):
    """The caller gets a cgroup with a limit where the lab can make one. Elsewhere the task must not move at all."""
    own = cgroup_folders("self")["" if HAS_V2 else "memory"]
    parent = CGROUPS if HAS_V2 else own
    launcher, bound = [], own
    if os.access(parent, os.W_OK):
        if HAS_V2:
            (parent / "cgroup.subtree_control").write_text("+memory")
        bound = parent / f"lab-{os.getpid()}"
        bound.mkdir()
        lab.defer(wait_until, lambda: not (bound / "cgroup.procs").read_text() and not bound.rmdir(), "its removal")
        (bound / ("memory.max" if HAS_V2 else "memory.limit_in_bytes")).write_text("1G")
        launcher = ["sh", "-c", 'echo 0 > "$0" && exec "$@"', bound / "cgroup.procs"]
    task = lab.sandbox("--memory", "2G", launcher=launcher, user=user)
    folder = cgroup_folders(task.pids()["workload"])["" if HAS_V2 else "memory"]
    task.wait().check()
    assert folder.is_relative_to(bound)


def test_a_nesting_workload_is_below_the_cgroup_that_holds_its_limits(lab, user):
    task = lab.sandbox(policy={"sandbox": {"nested": True}}, user=user)
    folders = own_cgroups(task)
    assert all(folder.parent.name.startswith("lychgate-task-") for folder in folders)
    task.wait().check()
    assert not any(folder.parent.exists() for folder in folders)
