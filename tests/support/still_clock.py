"""The steady clock of programs that load still_clock.c."""
import ctypes
import mmap
import time

from lab import wait_until
from lab.network import PATH
from lab.process import read_proc

SECOND_NS = 10 ** 9
MARGIN_S = 0.002


class Clock(ctypes.Structure):
    """`env` makes `lychgate` the copy that goes by it."""
    _fields_ = [("held_ns", ctypes.c_int64), ("ahead_ns", ctypes.c_int64)]

    @classmethod
    def open(cls, lab, folder):
        with lab.write(lab.files / "dial", bytes(ctypes.sizeof(cls))).open("r+b") as file:
            clock = cls.from_buffer(mmap.mmap(file.fileno(), 0))
        clock.env = {"PATH": f"{folder}:{PATH}"}
        return clock

    def now_s(self):
        return (self.held_ns or time.monotonic_ns() + self.ahead_ns) / SECOND_NS

    def hold(self):
        """A little ahead, so that it does not run backwards for whoever has just read it."""
        self.held_ns = time.monotonic_ns() + self.ahead_ns + SECOND_NS // 2

    def release(self):
        if self.held_ns:
            self.ahead_ns = self.held_ns - time.monotonic_ns()
            self.held_ns = 0

    def skip(self, seconds):
        """Moves a clock that is running."""
        self.ahead_ns += round(seconds * SECOND_NS)

    def advance(self, process, seconds):
        """Lets the process and its descendants finish what they are doing, both before and after."""
        settle(process)
        self.held_ns += round(seconds * SECOND_NS)
        settle(process)

    def check_limit(self, process, limit_s, has_happened):
        """Counts from where the clock is held, and releases it once the thing has happened."""
        self.advance(process, limit_s - MARGIN_S)
        assert not has_happened()
        self.advance(process, 2 * MARGIN_S)
        wait_until(has_happened, f"the end of {limit_s} s")
        self.release()


def settle(process):
    """One that sleeps after its longest wait has run out has seen the time. It may have woken another."""
    family = process.family()
    for _ in range(3):
        time.sleep(0.006)
        for pid in family:
            wait_until(lambda: read_proc(pid, "stat").rpartition(") ")[2][:1] not in ("R", "D"), "a process to rest")
