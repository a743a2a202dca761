"""`lychgate proxy` or `attach`: a task whose clients are started by the test."""
import signal
from pathlib import Path

from .process import Process, wait_until
from .task import Task
from .wire import TIMEOUT_S


class Gateway(Task):
    """`env` holds the variables of its `env_file`, once `enter` has returned."""

    def enter(self, env_file: Path) -> None:
        wait_until(lambda: env_file.exists() or self.status is not None, "the env file")
        assert self.status is None, repr(Process.wait(self))
        self.env_file = env_file
        self.env = dict(line.split("=", 1) for line in env_file.read_text().splitlines())

    def end(self, number: int = signal.SIGTERM, timeout_s: float = TIMEOUT_S) -> "Gateway":
        """Ends it in good order, if it is still running."""
        self.signal(number)
        self.wait(timeout_s)
        return self
