"""A fixed number of requests from h2load, each of which must get a whole 200."""
import dataclasses
import re

from .gateways import Gateway
from .origin import CIPHER, HTTP1, LARGE_BYTES, Protocol

# h2load's summary lumps all 2xx together, so the statuses are counted from its log.
SCRIPT = """
set -e
log=$(mktemp)
h2load --log-file="$log" --header="Authorization: Bearer $KEY" "$@"
echo "$(cut -f2 "$log" | grep -cx 200) times 200"
rm "$log"
"""


@dataclasses.dataclass(frozen=True)
class Load:
    """`streams` is how many requests each connection has under way. `upload` names a file to post."""
    path: str
    requests: int
    response_bytes: int
    protocol: Protocol = HTTP1
    connections: int = 1
    streams: int = 1
    upload: str | None = None

    def run(self, gateway: Gateway) -> float:
        """Returns the seconds that it took."""
        output = gateway.run(
            "sh", "-c", SCRIPT, "load", f"--requests={self.requests}", f"--clients={self.connections}",
            f"--max-concurrent-streams={self.streams}", f"--npn-list={self.protocol.alpn}", f"--tls13-ciphers={CIPHER}",
            *([f"--data={self.upload}"] if self.upload else []), gateway.url + self.path)
        for expected in (f"Cipher: {CIPHER}", f"Application protocol: {self.protocol.alpn}",
                         f"\n{self.requests} times 200", f"({self.requests * self.response_bytes}) data"):
            assert expected in output, f"expected {expected!r} in:\n{output}"
        return self.requests / float(re.search(r"([\d.]+) req/s", output)[1])


BULK_REQUESTS = 32
BULK_GB = BULK_REQUESTS * LARGE_BYTES / 1e9
TEXT_DOWNLOAD = Load("/text", BULK_REQUESTS, LARGE_BYTES)
BINARY_DOWNLOAD = Load("/binary", BULK_REQUESTS, LARGE_BYTES)
UPLOAD = Load("/upload", BULK_REQUESTS, 0, upload="binary")
