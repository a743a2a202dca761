"""Keeps requests going through a gateway for a while. Each must get a whole 200, which takes the real key."""
import contextlib
import dataclasses
import json
import re
import shlex
from typing import Iterator

from . import places, usage
from .gateways import Gateway
from .origin import CIPHER, HTTP2, LARGE_BYTES, SMALL_BYTES

LEAST_BULK_GB_PER_S = 0.01
TRIAL_REQUESTS = 500


@dataclasses.dataclass(frozen=True)
class Figures:
    """`cpu_seconds` is the gateway's. `tickets` counts the TLS session tickets that the client was sent."""
    requests: int
    seconds: float
    cpu_seconds: float
    tickets: int = 0
    latencies_s: list[float] = dataclasses.field(default_factory=list)


@dataclasses.dataclass(frozen=True)
class Load:
    """HTTP/1.1, from tools/client.c, which explains `manner`. Opening the connections is not part of the work."""
    path: str = "/small"
    response_bytes: int = SMALL_BYTES
    upload_bytes: int = 0
    connections: int = 1
    manner: str = "busy"
    pace: int = 0
    host: str | None = None

    @property
    def gigabytes(self) -> float:
        """Of one request."""
        return (self.response_bytes + self.upload_bytes) / 1e9

    def _command(self, gateway: Gateway, seconds: float) -> str:
        return shlex.join(map(str, [
            places.tool(gateway.lab, "client"), self.host or gateway.host, gateway.port, self.path, self.response_bytes,
            self.upload_bytes, self.connections, seconds, self.manner, self.pace]))

    @contextlib.contextmanager
    def held(self, gateway: Gateway, seconds: float = 0) -> Iterator[Figures]:
        """Does the work, and keeps the connections open and idle within the block."""
        gateway.begin(self._command(gateway, seconds))
        gateway.expect("ready")
        before = gateway.cpu_seconds()
        gateway.shell.send("\n")
        printed = json.loads(gateway.expect("{"))
        yield Figures(cpu_seconds=gateway.cpu_seconds() - before, **printed)
        gateway.shell.send("\n")
        gateway.finish()

    def run(self, gateway: Gateway, seconds: float) -> Figures:
        with self.held(gateway, seconds) as figures:
            return figures

    @contextlib.contextmanager
    def beside(self, gateway: Gateway) -> Iterator[None]:
        """Goes on all through the block. Its client gives way to any other that shares the core."""
        gateway.shell.send(f"setsid {self._command(gateway, 3600)} </dev/null 2>&1 &\n")
        gateway.expect("ready")
        usage.give_way(gateway.shell.family()[-1])
        yield
        gateway.begin("kill $! && wait $!")
        printed = json.loads(gateway.finish())
        assert printed["requests"] * self.gigabytes / printed["seconds"] > LEAST_BULK_GB_PER_S, "the bulk hardly flowed"


# h2load's summary lumps all 2xx together, so the statuses are counted from its log.
H2LOAD_SCRIPT = """
set -e
log=$(mktemp)
h2load --log-file="$log" --header="Authorization: Bearer $KEY" "$@"
echo "$(cut -f2 "$log" | grep -cx 200) times 200"
rm "$log"
"""


@dataclasses.dataclass(frozen=True)
class Http2Load:
    """Small requests from h2load. `streams` is how many each connection has under way."""
    connections: int
    streams: int

    def _make(self, gateway: Gateway, requests: int) -> Figures:
        before = gateway.cpu_seconds()
        output = gateway.run(
            "sh", "-c", H2LOAD_SCRIPT, "load", f"--requests={requests}", f"--clients={self.connections}",
            f"--max-concurrent-streams={self.streams}", f"--npn-list={HTTP2.alpn}", f"--tls13-ciphers={CIPHER}",
            "--groups=X25519", f"{gateway.url}/small")
        for expected in (f"Application protocol: {HTTP2.alpn}", f"\n{requests} times 200",
                         f"({requests * SMALL_BYTES}) data"):
            assert expected in output, f"expected {expected!r} in:\n{output}"
        rate = float(re.search(r"([\d.]+) req/s", output)[1])
        return Figures(requests, requests / rate, gateway.cpu_seconds() - before)

    def run(self, gateway: Gateway, seconds: float) -> Figures:
        """A short trial tells how many requests fill the time. A slow peer keeps the trial's figures."""
        trial = self._make(gateway, TRIAL_REQUESTS)
        return trial if trial.seconds > seconds else self._make(gateway, int(TRIAL_REQUESTS * seconds / trial.seconds))


SMALL = Load(connections=16)
TEXT_DOWNLOAD = Load("/text", LARGE_BYTES)
BINARY_DOWNLOAD = Load("/binary", LARGE_BYTES)
UPLOAD = Load("/upload", len("ok"), LARGE_BYTES)
