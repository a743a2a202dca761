"""Gives the gateway a core of its own, and reads how much of it has been used."""
import ctypes
import os
import time

_CORES = sorted(os.sched_getaffinity(0))


def pin_gateway(pids: list[int]) -> None:
    for pid in pids:
        os.sched_setaffinity(pid, _CORES[-1:])


def pin_load(pids: list[int]) -> None:
    for pid in pids:
        os.sched_setaffinity(pid, _CORES[:-1] or _CORES)


def cpu_seconds(pid: int) -> float:
    """User and system time of all its threads, to the nanosecond."""
    clock = ctypes.c_int()
    if number := ctypes.CDLL(None).clock_getcpuclockid(pid, ctypes.byref(clock)):
        raise OSError(number, os.strerror(number))
    return time.clock_gettime(clock.value)
