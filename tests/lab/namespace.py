"""A network namespace for `lychgate attach`."""
from typing import Any

from .door import Gateway
from .lab import Command, Lab, to_argv
from .network import ORDINARY_USER, USERS
from .process import Process

# In a lab that an ordinary user starts, only the processes of its root share a user namespace.
ROOTLESS = ORDINARY_USER if "root" in USERS else "root"


class Namespace:
    """A process that waits in a network of its own, whose name server is `name_server`."""

    def __init__(self, lab: Lab, user: str = ROOTLESS, name_server: str = "127.0.0.1") -> None:
        self.lab, self.user = lab, user
        own_users = [] if user == "root" else ["--map-root-user"]
        self.holder = lab.spawn(["unshare", *own_users, "--net", "--mount", "sh", "-ec", f"""
            mount -t tmpfs etc /etc
            echo nameserver {name_server} >/etc/resolv.conf
            echo ready
            exec cat"""], user=user)
        assert self.holder.read_line() == "ready"
        self.pid, self.path = self.holder.pid, f"/proc/{self.holder.pid}/ns/net"
        self._enter = ["nsenter", "--target", self.pid, "--net", "--mount"]
        self._enter += [] if user == "root" else ["--user", "--preserve-credentials"]

    def attach(self, *flags: Any, **options: Any) -> Gateway:
        return self.lab.gateway("attach", "--pid", self.pid, *flags, user=self.user, **options)

    def spawn(self, command: Command, **options: Any) -> Process:
        return self.lab.spawn(self._enter + to_argv(command), user=self.user, **options)

    def shell(self, command: Command, **options: Any) -> Process:
        return self.spawn(command, **options).wait()
