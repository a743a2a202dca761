"""The ways from a client to the upstream: through lychgate, through HAProxy, or direct."""
import dataclasses
import shlex
from typing import Any

from lab import Lab, Process

from . import cores
from .origin import CIPHER, HOST, KEY, Protocol

LIMIT_S = 20

# Of the buffer sizes from 16 KiB to 1 MiB, HAProxy spends the least CPU with 64 KiB.
HAPROXY_CONFIG = """
global
    nbthread 1
    maxconn 1000
    log stdout format raw local0
    tune.bufsize 65536
    ssl-default-bind-ciphersuites {cipher}
    ssl-default-server-ciphersuites {cipher}
defaults
    mode http
    timeout connect 5s
    timeout client 1m
    timeout server 1m
listen gateway
    bind 127.0.0.1:443 ssl crt {certificate} alpn {alpn}
    log global
    option httplog
    http-request set-header Authorization "Bearer {key}"
    http-reuse always
    server origin {address}:443 ssl verify required ca-file {root} verifyhost {host} alpn {alpn}
"""


@dataclasses.dataclass
class Gateway:
    """`shell` stands where a client would, and reaches the upstream at `url`. Its $KEY is what a client would send."""
    shell: Process
    url: str
    pids: list[int]

    def run(self, *argv: Any) -> str:
        """Runs a client, which must succeed in time, and returns what it prints."""
        self.shell.send(f"timeout {LIMIT_S} {shlex.join(map(str, argv))} 2>&1 </dev/null; echo \"ended $?\"\n")
        lines = []
        while not (line := self.shell.read_line()).startswith("ended "):
            lines.append(line)
        output = "\n".join(lines)
        assert line == "ended 0", f"{argv} {line}:\n{output}"
        return output

    def cpu_seconds(self) -> float:
        return sum(map(cores.cpu_seconds, self.pids))


def _ready(shell: Process, url: str, others: list[int]) -> Gateway:
    """The gateway is `others` and all processes around the shell. Clients, which the shell starts, are not."""
    gateway = Gateway(shell, url, others)
    gateway.run("true")
    *around, own = shell.family()
    gateway.pids += around
    cores.pin_gateway(gateway.pids)
    cores.pin_load([own])
    return gateway


def lychgate(lab: Lab, has_credential: bool = True) -> Gateway:
    """Default settings. Without a credential the client holds the key itself, and nothing is scrubbed."""
    policy = ({"credentials": {"bench": {"secret": {"env": "KEY"}, "scope": [HOST]}}} if has_credential else
              {"allow": [HOST], "sandbox": {"env": ["KEY"]}})
    return _ready(lab.start(["sh"], policy=policy, env={"KEY": KEY}), f"https://{HOST}", [])


def haproxy(lab: Lab, protocol: Protocol) -> Gateway:
    """Its log is a file in memory, as lychgate's is here."""
    config = lab.write("haproxy.cfg", HAPROXY_CONFIG.format(
        cipher=CIPHER, certificate=lab.authority.issue("localhost"), alpn=protocol.alpn, key=KEY,
        address=lab.addresses(HOST)[0], root=lab.authority.file, host=HOST))
    with (lab.files / "haproxy.log").open("ab") as log:
        server = lab.serve(["haproxy", "-db", "-f", config], ("127.0.0.1", 443), side="host", stdout=log)
    return _ready(lab.spawn(["sh"], env={"KEY": "x" * len(KEY)}), "https://localhost", server.family())


def direct(lab: Lab) -> Gateway:
    return _ready(lab.spawn(["sh"], env={"KEY": KEY}), f"https://{HOST}", [])
