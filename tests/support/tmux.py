"""A tmux server with one shell, whose prompt is "outer>", to type into and read from."""
import contextlib

from lab import wait_until


class Tmux:
    def __init__(self, lab, columns, rows, env=None):
        self.lab, self.socket = lab, lab.home / "tmux"
        lab.spawn(["tmux", "-S", self.socket, "-f", "/dev/null", "-D"], env={"SHELL": "/bin/sh", **(env or {})})
        wait_until(self.socket.exists, "tmux to listen")
        self("new-session", "-d", "-x", columns, "-y", rows, "env PS1='outer> ' sh", env=env)

    def __call__(self, *arguments, env=None):
        return self.lab.shell(["tmux", "-S", self.socket, *arguments], env=env).check().stdout

    def type(self, *keys):
        self("send-keys", *keys)

    def shows(self, text, within_s):
        with contextlib.suppress(TimeoutError):
            return wait_until(lambda: text in self("capture-pane", "-p"), timeout_s=within_s)
        return False

    def expect(self, text):
        assert self.shows(text, within_s=30), f"no {text!r} in:\n{self('capture-pane', '-p')}"

    def press_until(self, key, text):
        """For programs that ignore a key that comes right after a new screen, or take it for part of a paste."""
        for _ in range(10):
            self.type(key)
            if self.shows(text, within_s=2):
                return
        self.expect(text)
