"""A pty to run programs on."""
import contextlib
import fcntl
import os
import re
import select
import struct
import termios

from lab import wait_until


class Terminal:
    """The emulator's side of a pty: it types, and collects what is shown."""

    def __init__(self, lab):
        self.lab, self.shown, self._seen = lab, "", 0
        self.master, self.slave = os.openpty()
        self.resize(24, 80)
        self.settings_at_start = self.settings

    @property
    def settings(self):
        return termios.tcgetattr(self.slave)

    @property
    def streams(self):
        return {"stdin": self.slave, "stdout": self.slave, "stderr": self.slave, "env": {"TERM": "xterm", "PS1": "% "},
                "preexec_fn": lambda: fcntl.ioctl(self.slave, termios.TIOCSCTTY, 0)}

    def start(self, command, **options):
        return self.lab.start(command, **self.streams | options)

    def shell(self, line):
        """Starts a shell with job control, and types a line."""
        shell = self.lab.spawn(["bash", "--norc", "--noediting", "-i"], **self.streams)
        self.expect("% ")
        self.type(line + "\n")
        return shell

    def resize(self, rows, columns):
        fcntl.ioctl(self.master, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))

    def type(self, text):
        os.write(self.master, text.encode())

    def expect(self, pattern):
        """Waits for a match in what has been shown since the last one."""
        def search():
            while select.select([self.master], [], [], 0)[0]:
                self.shown += os.read(self.master, 1 << 16).decode(errors="replace")
            return re.compile(pattern).search(self.shown, self._seen)

        with contextlib.suppress(TimeoutError):
            wait_until(search)
        match = search()
        assert match, f"no {pattern!r} in {self.shown[self._seen:]!r}"
        self._seen = match.end()
        return match

    def close(self):
        for descriptor in (self.master, self.slave):
            with contextlib.suppress(OSError):
                os.close(descriptor)
        self.master = self.slave = -1
