"""Gives the gateway a core of its own, and reads what processes have used."""
import contextlib
import ctypes
import os
import re
import time
from pathlib import Path

from lab.process import read_proc

NICENESS = 10
_CORES = sorted(os.sched_getaffinity(0))


def _pin(pids: list[int], cores: list[int]) -> None:
    for pid in pids:
        for thread in os.listdir(f"/proc/{pid}/task"):
            with contextlib.suppress(ProcessLookupError):
                os.sched_setaffinity(int(thread), cores)


def pin_gateway(pids: list[int]) -> None:
    _pin(pids, _CORES[-1:])


def pin_load(pids: list[int]) -> None:
    _pin(pids, _CORES[:-1] or _CORES)


def give_way(pid: int) -> None:
    """Lets all else on its core go first. Most kernels share a core out by session, so it must have its own."""
    os.setpriority(os.PRIO_PROCESS, pid, NICENESS)
    if (group := Path(f"/proc/{pid}/autogroup")).exists():
        # An ordinary user may write there only ten times a second.
        time.sleep(0.1)
        group.write_text(str(NICENESS))


def _cpu_clock(pid: int) -> int:
    clock = ctypes.c_int()
    if number := ctypes.CDLL(None).clock_getcpuclockid(pid, ctypes.byref(clock)):
        raise OSError(number, os.strerror(number))
    return clock.value


def cpu_seconds(pids: list[int]) -> float:
    """User and system time of all their threads, to the nanosecond."""
    return sum(time.clock_gettime(_cpu_clock(pid)) for pid in pids)


def reaped_cpu_seconds(pid: int) -> float:
    """That of the children which it has waited for, to a tick of the clock."""
    return sum(map(int, read_proc(pid, "stat").rpartition(")")[2].split()[13:15])) / os.sysconf("SC_CLK_TCK")


def megabytes(pids: list[int], field: str = "Pss") -> float:
    """The sum of a field of smaps_rollup, in millions of bytes."""
    return sum(int(re.search(rf"^{field}: *(\d+) kB", read_proc(pid, "smaps_rollup"), re.MULTILINE)[1])
               for pid in pids) * 1024 / 1e6
