"""The limits on what a task may use. Each hog stops by itself, so it is harmless if its limit fails."""
import json
import os
import signal

import pytest

from lab import python, wait_until
from lab.process import is_running
from lab.wire import TIMEOUT_S

MEBIBYTE, DEFAULT_TIMEOUT_S = 1 << 20, 3600

# `take(16 MiB)` is called eight times, against a limit of 48M. Unless it is stopped, the hog then waits to be.
HOG = """
    import ctypes, mmap, os, sys, threading, time
    libc, held, page = ctypes.CDLL(None), [], b"x" * 4096
    libc.shmat.restype = ctypes.c_void_p

    def fill(target, size):
        for _ in range(size // len(page)):
            target.write(page)
        return target

    def heap(size):
        held.append(b"x" * size)

    def shared_mapping(size):
        held.append(fill(mmap.mmap(-1, size), size))

    def memfd(size):
        held.append(fill(open(os.memfd_create("hog"), "wb"), size))

    def memfd_while_not_dumpable(size):
        libc.prctl(4, 0, 0, 0, 0)
        memfd(size)

    def mapping_of_a_closed_memfd(size):
        with open(os.memfd_create("hog"), "wb") as file:
            file.truncate(size)
            libc.mmap.restype = ctypes.c_void_p
            ctypes.memset(libc.mmap(None, size, 3, mmap.MAP_SHARED, file.fileno(), 0), 1, size)

    def system_v(size):
        address = libc.shmat(libc.shmget(0, size, 0o600), None, 0)
        ctypes.memset(address, 1, size)
        libc.shmdt(ctypes.c_void_p(address))

    def tmpfs(size):
        with open("/dev/shm/hog", "ab") as file:
            fill(file, size)

    def children(size):
        if os.fork() == 0:
            heap(size)
            time.sleep(20)
            os._exit(0)

    def hog(take):
        for _ in range(8):
            take(16 << 20)
        time.sleep(8)
        print("survived")
        os._exit(0)

    if sys.argv[1] == "heap_after_the_first_thread":
        threading.Timer(0.05, hog, [heap]).start()
        libc.pthread_exit(None)
    hog(globals()[sys.argv[1]])
"""

FORK_BOMB = """
    import os, time
    for count in range(64):
        try:
            if os.fork() == 0:
                time.sleep(20)
                os._exit(0)
        except BlockingIOError:
            break
    print(count)
"""


def limits_of(task):
    return task.events("task.start")[0]["limits"]


def assert_hit(task, limit, flag, ended_by, status):
    assert (task.status, task.result["ended_by"], task.result["limit"]) == (status, ended_by, limit), task
    assert [{key: record[key] for key in ("limit", "max", "by")} for record in task.events("limit")] == [
        {"limit": limit, **limits_of(task)[limit]}]
    assert f"its {limit} limit of " in task.stderr and f"raise it with {flag}\n" in task.stderr


def test_the_defaults_are_on_record_with_what_enforces_each(lab, user):
    task = lab.run("true", user=user).check()
    limits = limits_of(task)
    half = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") // 2
    assert limits.pop("memory") in [{"max": half - half % MEBIBYTE, "by": by}
                                    for by in ("cgroup-v2", "cgroup-v1", "watch")]
    pids = limits.pop("pids")
    # In v2 the task takes along its caller's limit, which may be lower.
    assert pids in [{"max": 4096, "by": "cgroup-v1"}, {"max": 4096, "by": "rlimit"},
                    {"max": min(pids["max"], 4096), "by": "cgroup-v2"}]
    assert limits == {"cpus": None, "disk": {"max": 4 << 30, "by": "tmpfs"}, "timeout": {"max": 3600, "by": "timer"},
                      "audit": {"max": 1 << 30, "by": "proxy"}}
    assert (task.result["limit"], task.stderr) == (None, "")


def test_a_task_with_a_terminal_has_no_timeout(lab):
    master, terminal = os.openpty()
    lab.defer(os.close, master)
    lab.defer(os.close, terminal)
    assert limits_of(lab.run("true", stdout=terminal).check())["timeout"] is None


def test_check_shows_the_limits_that_a_policy_changes(lab):
    answer = lab.lychgate("check", "--json", lab.write("task.yaml", "sandbox: {cpus: .5, timeout: 1.5h, disk: none}"))
    assert json.loads(answer.check().stdout)["sandbox"]["limits"] == {"cpus": "0.5", "disk": "none", "timeout": "90m"}


def test_a_flag_overrides_its_key(lab, user):
    policy = {"sandbox": {"memory": "1G", "cpus": 1, "pids": 100, "disk": "1.5 GiB", "timeout": "2h"},
              "audit": {"max-size": "1M"}}
    task = lab.run("true", "--memory", "none", "--timeout", "90.5", policy=policy, user=user).check()
    assert {name: limit and limit["max"] for name, limit in limits_of(task).items()} == {
        "memory": None, "cpus": 1, "pids": 100, "disk": 1536 * MEBIBYTE, "timeout": 90.5, "audit": MEBIBYTE}


@pytest.mark.parametrize("flag, value, message", [
    ("--memory", "512", "at least 4M"),
    ("--memory", "lots", "is not a size"),
    ("--cpus", "0", "at least 0.01"),
    ("--cpus", "-1", "is not a number"),
    ("--pids", "5M", "at most 4194304"),
    ("--timeout", "0", '"none" for no limit'),
    ("--timeout", "soon", "is not a duration"),
])
def test_a_bad_limit_is_refused(lab, flag, value, message):
    task = lab.run("echo ran", flag, value)
    assert (task.status, task.stdout) == (125, "") and flag in task.stderr and message in task.stderr


@pytest.mark.parametrize("kind", ["heap", "shared_mapping", "memfd", "memfd_while_not_dumpable", "system_v", "tmpfs",
                                  "mapping_of_a_closed_memfd", "children", "heap_after_the_first_thread"])
def test_a_memory_hog_ends_the_task(lab, user, kind):
    task = lab.run(["sh", "-c", '"$@"; sleep 8; echo survived', "-", *python(HOG, kind)], "--memory", "48M", user=user)
    assert_hit(task, "memory", "--memory", "limit", 137)
    assert task.stdout == "" and "Traceback" not in task.stderr


def test_the_workload_cannot_take_away_what_the_shim_needs_to_watch(lab, user):
    task = lab.run("prlimit --pid 1 --nofile=0", user=user)
    assert task.status == 1 and "Operation not permitted" in task.stderr


def test_shared_pages_count_once(lab, user):
    """Five kinds of 24M each, seen by three processes. Counting any kind twice would pass the limit."""
    task = lab.run(python("""
        import ctypes, mmap, os, time
        size, libc = 24 << 20, ctypes.CDLL(None)
        libc.shmat.restype = ctypes.c_void_p
        files = [os.memfd_create("shared"), os.open("/tmp/shared", os.O_RDWR | os.O_CREAT)]
        for file in files:
            os.ftruncate(file, size)
        shared = [mmap.mmap(file, size) for file in (-1, *files)]
        shared.append((ctypes.c_char * size).from_address(libc.shmat(libc.shmget(0, size, 0o600), None, 0)))
        heap = b"x" * size
        os.fork() and os.fork()
        for area in shared:
            for offset in range(0, size, 4096):
                area[offset:offset + 1] = b"x"
        time.sleep(0.4)
    """), "--memory", "140M", user=user)
    assert task.check().events("limit") == []


def test_files_that_are_only_read_and_pages_that_are_only_reserved_are_free(lab, user):
    lab.write("large", bytes(64 * MEBIBYTE))
    task = lab.run(python("""
        import mmap, time
        reserved = [mmap.mmap(-1, 1 << 28), mmap.mmap(-1, 1 << 28, mmap.MAP_PRIVATE)]
        with open("large") as file:
            print(mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ).find(b"x"), time.sleep(0.1))
    """), "--memory", "32M", user=user)
    assert task.check().stdout == "-1 None\n"


def test_a_fork_bomb_gets_errors_and_the_task_goes_on(lab, user):
    task = lab.run(python(FORK_BOMB), "--pids", 8, user=user)
    assert task.stdout == "7\n"
    assert_hit(task, "pids", "--pids", "exit", 0)


def test_threads_count_as_pids(lab, user):
    task = lab.run(python("""
        import threading, time
        try:
            for count in range(64):
                threading.Thread(target=time.sleep, args=[20], daemon=True).start()
        except RuntimeError:
            print(count)
    """), "--pids", 8, user=user)
    assert task.check().stdout == "7\n"


def test_a_hit_is_on_record_while_the_task_runs_and_spares_other_tasks(lab, user):
    task = lab.start(python(FORK_BOMB + "    input()"), "--pids", 8, user=user)
    wait_until(lambda: task.events("limit", limit="pids"), "the record")
    assert lab.run(python(FORK_BOMB), "--pids", 8, user=user).stdout == "7\n"
    task.send("\n")
    task.wait().check()


def test_the_workload_cannot_raise_its_pids(lab, user):
    raising = "    import resource\n    resource.setrlimit(6, [resource.getrlimit(6)[1]] * 2)"
    assert lab.run(python(raising + FORK_BOMB), "--pids", 8, user=user).stdout == "7\n"


def test_one_disk_limit_covers_all_that_is_thrown_away(lab, user):
    lab.write("cache/old", "")
    task = lab.run("""
        for folder in /tmp /var/tmp /dev/shm ~ cache; do head -c 1M /dev/zero > $folder/part || exit 9; done
        head -c 8M /dev/zero > kept && ! head -c 2M /dev/zero > /tmp/more && echo full
    """, "--disk", "6M", "--write", "--mount", "cache:scratch", user=user)
    assert task.stdout == "full\n" and "No space left on device" in task.stderr
    assert_hit(task, "disk", "--disk", "exit", 0)
    assert (lab.work / "kept").stat().st_size == 8 * MEBIBYTE


def test_empty_files_fill_the_disk_too(lab, user):
    task = lab.run("cd /tmp; seq 3000 | xargs touch 2>/dev/null || echo full", "--disk", "1M", user=user)
    assert task.stdout == "full\n"
    assert_hit(task, "disk", "--disk", "exit", 0)


def test_a_full_disk_is_on_record_though_the_next_command_clears_it(lab, user):
    task = lab.run("sleep 0.05; head -c 2M /dev/zero >/tmp/x; rm /tmp/x", "--disk", "1M", user=user)
    assert_hit(task, "disk", "--disk", "exit", 0)


def test_busy_loops_get_no_more_than_their_cpus(lab, user):
    task = lab.run(python("""
        import os, time
        try:
            os.sched_setaffinity(0, range(os.cpu_count()))
        except PermissionError:
            pass
        start, before = time.monotonic(), sum(os.times()[:4])
        child = os.fork()
        while time.monotonic() < start + 0.4:
            pass
        if child:
            os.wait()
            print((sum(os.times()[:4]) - before) / (time.monotonic() - start), len(os.sched_getaffinity(0)))
    """), "--cpus", "0.25", user=user).check()
    share, cpu_count = map(float, task.stdout.split())
    if limits_of(task)["cpus"]["by"] == "affinity":
        assert (cpu_count, limits_of(task)["cpus"]["max"]) == (1, 1) and "--cpus was rounded up to 1" in task.stderr
    else:
        assert share < 0.5 and limits_of(task)["cpus"]["max"] == 0.25


def test_the_timeout_ends_a_busy_loop(lab, user):
    task = lab.run("exec timeout --foreground 8 sh -c 'while :; do :; done'", "--timeout", "0.2s", user=user)
    assert_hit(task, "timeout", "--timeout", "limit", 124)


def test_every_process_may_tidy_up_after_the_timeouts_sigterm(lab, clock, user):
    child = "trap 'sleep 0.1; echo tidied; exit' TERM; kill -STOP $$"
    parent = 'setsid sh -c "$0" & until grep -q stopped /proc/$!/status; do sleep 0.01; done; echo ready; wait'
    task = lab.start(["sh", "-c", parent, child], env=clock.env, user=user)
    assert task.read_line() == "ready"
    clock.skip(DEFAULT_TIMEOUT_S)
    assert (task.wait().status, task.stdout) == (124, "ready\ntidied\n")


def test_the_timeout_holds_while_lychgate_is_stopped(lab, clock):
    task = lab.sandbox(env=clock.env)
    workload = task.pids()["workload"]
    task.signal(signal.SIGSTOP)
    clock.skip(DEFAULT_TIMEOUT_S)
    wait_until(lambda: not is_running(workload), "the workload's end")
    task.signal(signal.SIGCONT)
    assert task.wait().status == 124


def test_a_full_log_ends_the_task(lab, user):
    task = lab.run("for _ in $(seq 500); do /bin/true; done; echo survived", "--audit-max-size", "8K", user=user)
    assert_hit(task, "audit", "--audit-max-size", "limit", 137)
    assert task.stdout == "" and 8192 < task.log.stat().st_size < 12288


def test_quiet_leaves_the_line_out(lab):
    task = lab.run("sleep 8", "--timeout", "50ms", "--quiet")
    assert (task.status, task.stderr) == (124, "")


@pytest.mark.parametrize("command", [
    "node -e 'console.log(6 * 7)'",
    "gcc -o /tmp/answer answer.c && /tmp/answer",
    pytest.param("java Answer.java", marks=pytest.mark.clients),
])
def test_runtimes_that_reserve_much_run_in_a_gigabyte(lab, user, command):
    lab.write("answer.c", '#include <stdio.h>\nint main(void) { puts("42"); }\n')
    lab.write("Answer.java", "class Answer { public static void main(String[] none) { System.out.println(42); } }")
    assert lab.run(command, "--memory", "1G", "--cpus", 1, user=user, timeout_s=3 * TIMEOUT_S).check().stdout == "42\n"


@pytest.mark.release
def test_a_limit_is_seen_though_the_workload_ends_while_an_orphan_is_reaped(lab):
    slowed = ["strace", "-f", "--seccomp-bpf", "-o", "/dev/null", "--trace=wait4",
              "--inject=wait4:delay_enter=300000:when=1"]
    task = lab.run(python("""
        import os, time
        if not os.fork():
            os.fork()
            os._exit(0)
        time.sleep(0.05)
        os.write(os.open("/tmp/full", os.O_WRONLY | os.O_CREAT), bytes(2 << 20))
        """), "--disk", "1M", under=slowed)
    assert task.check().events("limit", limit="disk")
