"""The ways from a client to the upstream: through lychgate, through a peer, or direct."""
import dataclasses
import shlex
import socket
from typing import Any

from lab import Lab, Process
from lab.process import read_proc

from . import sandboxes, usage
from .names import DIRECT, LYCHGATE, SANDBOX_RUNTIME
from .origin import HOST, HTTP1, KEY, Protocol
from .proxies import PROXIES

LIMIT_S = 30


@dataclasses.dataclass
class Gateway:
    """`shell` stands where a client would, and reaches the upstream at `host`. Its $KEY is what a client would send.

    `pids` are the processes whose cost counts.
    """
    lab: Lab
    shell: Process
    pids: list[int]
    host: str = HOST
    port: int = 443

    @property
    def url(self) -> str:
        return f"https://{self.host}" + (f":{self.port}" if self.port != 443 else "")

    def begin(self, script: str) -> None:
        """Starts a line of shell. `expect` and `finish` read what it prints."""
        self.shell.send(f"{{ {script}; }} 2>&1; echo \"ended $?\"\n")

    def expect(self, start: str) -> str:
        line = self.shell.read_line(LIMIT_S)
        assert line.startswith(start), f"expected {start!r}, and got:\n{self.shell.stdout[-1500:]}"
        return line

    def finish(self) -> str:
        """Waits for the line of shell, which must succeed, and returns the rest of its output."""
        lines = []
        while not (line := self.shell.read_line(LIMIT_S)).startswith("ended "):
            lines.append(line)
        output = "\n".join(lines)
        assert line == "ended 0", f"{line}:\n{output}"
        return output

    def run(self, *argv: Any) -> str:
        self.begin(f"{shlex.join(map(str, argv))} </dev/null")
        return self.finish()

    def cpu_seconds(self) -> float:
        return usage.cpu_seconds(self.pids)


def _ready(gateway: Gateway) -> Gateway:
    gateway.run("true")
    usage.pin_load(gateway.shell.family())
    usage.pin_gateway(gateway.pids)
    return gateway


def lychgate(lab: Lab, policy: dict[str, Any] | None = None) -> Gateway:
    """`lychgate run` with default settings. All its processes count, and the shell's do not."""
    gateway = Gateway(lab, lab.start(["sh"], policy=policy or sandboxes.POLICY, env={"KEY": KEY}), [])
    gateway.run("true")
    gateway.pids = [pid for pid in gateway.shell.family() if read_proc(pid, "comm") != "sh\n"]
    return _ready(gateway)


def _sandbox_runtime(lab: Lab) -> Gateway:
    """Only its proxy counts. The two socat processes that carry each connection there are left out, in its favour."""
    shell = lab.spawn([*sandboxes.sandbox_runtime(lab, has_key=True), "sh"], env=sandboxes.environment(lab))
    return _ready(Gateway(lab, shell, [shell.pid]))


def _free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def _proxy(lab: Lab, name: str, protocol: Protocol, is_bulk: bool) -> Gateway:
    proxy, port = PROXIES[name], _free_port()
    _launcher, *pids = proxy.start(lab, protocol, is_bulk, port).family()
    env = {"KEY": "x" * len(KEY) if proxy.sets_key else KEY}
    if proxy.needs_connect:
        return _ready(Gateway(lab, lab.spawn(["sh"], env=env | {"HTTPS_PROXY": f"http://127.0.0.1:{port}"}), pids))
    return _ready(Gateway(lab, lab.spawn(["sh"], env=env), pids, "localhost", port))


def start(lab: Lab, name: str, protocol: Protocol = HTTP1, is_bulk: bool = False) -> Gateway:
    """A peer is tuned for large bodies if the work `is_bulk`, and otherwise for small ones."""
    if name == DIRECT:
        return _ready(Gateway(lab, lab.spawn(["sh"], env={"KEY": KEY}), []))
    if name == SANDBOX_RUNTIME:
        return _sandbox_runtime(lab)
    return lychgate(lab) if name == LYCHGATE else _proxy(lab, name, protocol, is_bulk)
