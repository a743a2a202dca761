"""The upstream: nginx, which gives a 200 only to a request that came with the key and in the expected protocol."""
import dataclasses
import functools
import json
import random

from lab import Lab, nginx
from lab.process import read_proc

from . import usage

HOST = "api.example.com"
KEY = "sk-bench-4f9c2e7a1b8d60355e0c7d1a9b3f6e2c8a4d5b7e"
CIPHER = "TLS_AES_128_GCM_SHA256"
SMALL_BYTES, LARGE_BYTES = 1024, 16 << 20


@dataclasses.dataclass(frozen=True)
class Protocol:
    alpn: str
    version: str


HTTP1, HTTP2 = Protocol("http/1.1", "HTTP/1.1"), Protocol("h2", "HTTP/2.0")

DIRECTIVES = """
    keepalive_requests 100000000;
    open_file_cache max=8;
    output_buffers 2 256k;
    client_body_buffer_size {large};
    ssl_conf_command Ciphersuites {cipher};
    if ($server_protocol != "{version}") {{ return 505; }}
    if ($ssl_cipher != "{cipher}") {{ return 500; }}
    if ($http_authorization != "Bearer {key}") {{ return 401; }}
    location = /upload {{
        if ($http_content_length != {upload}) {{ return 400; }}
        echo_read_request_body;
        echo_exec /uploaded;
    }}
    location = /uploaded {{ internal; return 200 "ok"; }}
"""


def _text(size: int) -> bytes:
    """JSON Lines with some escapes in them, as an API sends."""
    chance = random.Random(1)
    words = ["".join(chance.choices("etaoinshrdlucmfwyp", k=chance.randint(2, 9))) for _ in range(4000)]
    lines = "".join(json.dumps({
        "id": chance.randbytes(12).hex(), "url": f"https://example.com/{chance.choice(words)}?page={number}",
        "text": "\n".join(" ".join(chance.choices(words, k=12)) for _ in range(3))}) + "\n" for number in range(3000))
    return (lines * (size // len(lines) + 1)).encode()[:size]


@functools.cache
def files() -> dict[str, bytes]:
    return {"small": _text(SMALL_BYTES), "text": _text(LARGE_BYTES), "binary": random.Random(1).randbytes(LARGE_BYTES)}


def start(lab: Lab, protocol: Protocol = HTTP1, host: str = HOST) -> list[int]:
    """It serves /small, /text and /binary, and reads what is posted to /upload. Returns its pids."""
    for name, content in files().items():
        lab.write(lab.home / host / name, content)
    # IPv4 alone, so that every gateway takes the same way.
    lab.dns.names[host] = lab.addresses(host)[:1]
    directives = DIRECTIVES.format(version=protocol.version, cipher=CIPHER, key=KEY, upload=LARGE_BYTES,
                                   large=2 * LARGE_BYTES)
    pids = nginx(lab, host, directives, http2=protocol is HTTP2, modules=("echo",)).family()
    usage.pin_load(pids)
    return pids


def connections(lab: Lab) -> int:
    """How many all the servers of the internet have accepted."""
    with lab.inside("internet"):
        names, values = (line.split() for line in read_proc("thread-self", "net/snmp").splitlines()
                         if line.startswith("Tcp:"))
    return int(values[names.index("PassiveOpens")])


def curl(url: str) -> str:
    """A line of shell that fetches /small, and fails unless it gets a whole 200."""
    return (f'[ "$(curl -sS --curves X25519 --tls13-ciphers {CIPHER} -H "Authorization: Bearer $KEY" -o /dev/null '
            f'-w "%{{http_code}} %{{size_download}}" {url}/small)" = "200 {SMALL_BYTES}" ]')
