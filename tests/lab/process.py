"""A running program that can be talked to, waited for and ended by its id."""
import contextlib
import os
import re
import signal
import subprocess
import threading
import time
from pathlib import Path
from typing import Any, Callable, TypeVar

from . import kernel
from .wire import TIMEOUT_S, to_bytes

SANITIZER_REPORT = re.compile(r"(Address|Leak|UndefinedBehavior)Sanitizer|:\d+:\d+: runtime error: ")
Value = TypeVar("Value")


def wait_until(condition: Callable[[], Value], what: str = "a condition", timeout_s: float = TIMEOUT_S) -> Value:
    """Returns the condition's first true value."""
    deadline, pause_s = time.monotonic() + timeout_s, 0.001
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"gave up waiting for {what}")
        time.sleep(pause_s)
        pause_s = min(pause_s * 2, 0.05)
    return value


def read_proc(pid: int | str, name: str) -> str:
    """Empty once the process has gone."""
    try:
        return Path(f"/proc/{pid}/{name}").read_text(errors="replace")
    except (FileNotFoundError, ProcessLookupError):
        return ""


def descriptor_count(pid: int) -> int:
    """Unlike `fd`, this folder is open to an ordinary user's lab when the process is not dumpable."""
    return len(os.listdir(f"/proc/{pid}/fdinfo"))


def peak_memory_kb(pid: int) -> int:
    return int(read_proc(pid, "status").partition("VmHWM:")[2].split()[0])


def memory_of(pid: int) -> bytes:
    """All that the process can write to."""
    mappings = re.findall(r"^(\w+)-(\w+) rw", read_proc(pid, "maps"), re.MULTILINE)
    assert mappings
    return b"".join(kernel.read_memory(pid, int(start, 16), int(end, 16)) for start, end in mappings)


def _status_fields(pid: int | str) -> list[str]:
    return read_proc(pid, "stat").rpartition(")")[2].split()


def is_running(pid: int) -> bool:
    return _status_fields(pid)[:1] not in ([], ["Z"], ["X"])


def _parents() -> dict[int, int]:
    return {int(pid): int(fields[1]) for pid in os.listdir("/proc")
            if pid.isdigit() and (fields := _status_fields(pid))}


class _Output:
    """Collects what comes out of a pipe, so that the writer never blocks."""

    def __init__(self, descriptor: int) -> None:
        self.data = bytearray()
        self.thread = threading.Thread(target=self._drain, args=(descriptor,), daemon=True)
        self.thread.start()

    def _drain(self, descriptor: int) -> None:
        while piece := os.read(descriptor, 1 << 16):
            self.data += piece
        os.close(descriptor)


class Process:
    """Its streams are pipes that belong to `owner`, unless `options` (those of subprocess.Popen) say otherwise."""

    def __init__(self, argv: list[str], owner: int, **options: Any) -> None:
        pipes = (stdin, writer), (out_reader, stdout), (err_reader, stderr) = os.pipe(), os.pipe(), os.pipe()
        for pipe in pipes:
            os.fchown(pipe[0], owner, owner)
        self._popen = subprocess.Popen(
            argv, **{"stdin": stdin, "stdout": stdout, "stderr": stderr, "start_new_session": True, **options})
        for descriptor in (stdin, stdout, stderr):
            os.close(descriptor)
        self.argv, self.pid = argv, self._popen.pid
        self._input = open(writer, "wb")
        self._stdout, self._stderr = _Output(out_reader), _Output(err_reader)
        self._line_start = 0

    def __repr__(self) -> str:
        return f"{self.argv}\nstatus: {self.status}\nstdout: {self.stdout[-2000:]}\nstderr: {self.stderr[-6000:]}"

    @property
    def status(self) -> int | None:
        """None while it runs, and -N once signal N has killed it."""
        return self._popen.poll()

    @property
    def output(self) -> bytes:
        return bytes(self._stdout.data)

    @property
    def stdout(self) -> str:
        return self._stdout.data.decode(errors="replace")

    @property
    def stderr(self) -> str:
        return self._stderr.data.decode(errors="replace")

    def send(self, data: bytes | str) -> None:
        self._input.write(to_bytes(data))
        self._input.flush()

    def read_line(self, timeout_s: float = TIMEOUT_S) -> str:
        """Waits for the next line of standard output."""
        data, start = self._stdout.data, self._line_start
        wait_until(lambda: not self._stdout.thread.is_alive() or data.find(b"\n", start) >= 0, "a line", timeout_s)
        end = data.find(b"\n", start)
        if end < 0:
            self.wait()
            raise EOFError(f"no more lines from {self}")
        self._line_start = end + 1
        return data[start:end].decode()

    def signal(self, number: int) -> None:
        self._popen.send_signal(number)

    def forks(self) -> list[int]:
        """Those of its descendants that run no other program: for lychgate, its couriers and workers."""
        command = read_proc(self.pid, "cmdline")
        return [pid for pid in self.family()[1:] if command and read_proc(pid, "cmdline") == command]

    def family(self) -> list[int]:
        """Its id and those of its descendants, parents first."""
        parents, members = _parents(), [self.pid]
        for member in members:
            members += sorted(pid for pid, parent in parents.items() if parent == member)
        return members

    def wait(self, timeout_s: float = TIMEOUT_S) -> "Process":
        """Closes its input, and waits until it has ended and nobody holds its output. Fails on a sanitizer's report."""
        with contextlib.suppress(BrokenPipeError):
            self._input.close()
        deadline = time.monotonic() + timeout_s
        for output in (self._stdout, self._stderr):
            output.thread.join(max(0, deadline - time.monotonic()))
            if output.thread.is_alive():
                raise TimeoutError(f"still running: {self}")
        self._popen.wait(timeout_s)
        assert not SANITIZER_REPORT.search(self.stderr), self.stderr
        return self

    def check(self) -> "Process":
        """Fails unless it has exited with 0."""
        assert self.status == 0, repr(self)
        return self

    def stop(self) -> None:
        """Kills it and its descendants."""
        for pid in self.family() if self.status is None else []:
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        Process.wait(self)
