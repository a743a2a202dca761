"""A closed network with a host, an internet and servers, in which tests, benchmarks and the demo run lychgate.

docs/testing.md is the guide.
"""
from .door import Gateway
from .git import GitServer
from .lab import Lab, python
from .namespace import Namespace
from .network import CLIENTS, USERS
from .nginx import nginx
from .process import Process, wait_until
from .server import Booking, Server
from .task import Sandbox, Task
from .upstream import Upstream
from .wire import Peer, Request, Response

__all__ = ["Booking", "CLIENTS", "Gateway", "GitServer", "Lab", "Namespace", "Peer", "Process", "Request", "Response",
           "Sandbox", "Server", "Task", "USERS", "Upstream", "nginx", "python", "wait_until"]
