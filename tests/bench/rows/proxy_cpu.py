"""The CPU time that the gateway's processes spend on a request, a gigabyte and a connection."""
import functools
import itertools

from lab import Lab

from .. import gateways, origin
from ..load import BINARY_DOWNLOAD, SMALL, TEXT_DOWNLOAD, UPLOAD, Http2Load, Load
from ..measure import Mark, Row, Side
from ..names import HAPROXY, INTERCEPTORS, MITMPROXY, NGINX, RELAY

SERVERS = (HAPROXY, NGINX)
ALL = (*SERVERS, *INTERCEPTORS, RELAY)
FRESH = Load(manner="fresh")
# In one run, which has at most 16 requests under way.
MAX_DIALS = 32


def _side(load: Load | Http2Load, protocol: origin.Protocol, scale: float, lab: Lab, name: str, seconds: float) -> Side:
    def run() -> float:
        before = origin.connections(lab)
        figures = load.run(gateway, seconds)
        dials = origin.connections(lab) - before
        # The first run is the warm-up, in which a pool fills.
        assert next(runs) == 0 or dials <= MAX_DIALS, f"it does not keep its connections: {dials} were made"
        assert not (load == FRESH and figures.tickets), "it pays for session tickets, which the others do not"
        return scale * figures.cpu_seconds / figures.requests

    runs = itertools.count()
    gateway = gateways.start(lab, name, protocol, is_bulk=load in (BINARY_DOWNLOAD, TEXT_DOWNLOAD, UPLOAD))
    return run


def _per_request(name: str, load: Load | Http2Load, protocol: origin.Protocol, peers: tuple[str, ...]) -> Row:
    marks = Mark(0.8, (HAPROXY,)), Mark(0.5, tuple(peer for peer in peers if peer in INTERCEPTORS))
    return Row(name, f"CPU per 1 KiB keep-alive request, {protocol.version.removesuffix('.0')}", "µs", peers, marks,
               functools.partial(origin.start, protocol=protocol), functools.partial(_side, load, protocol, 1e6),
               floor=Mark(1.1, (RELAY,)))


def _per_gigabyte(name: str, work: str, load: Load, peers: tuple[str, ...]) -> Row:
    return Row(name, f"CPU per GB {work}", "ms", peers, (Mark(1, SERVERS),), origin.start,
               functools.partial(_side, load, origin.HTTP1, 1e3 / load.gigabytes))


ROWS = [
    _per_request("http1", SMALL, origin.HTTP1, ALL),
    _per_request("http2", Http2Load(connections=2, streams=8), origin.HTTP2, (HAPROXY, MITMPROXY, RELAY)),
    _per_gigabyte("down", "down, binary", BINARY_DOWNLOAD, ALL),
    _per_gigabyte("down-text", "down, JSON", TEXT_DOWNLOAD, SERVERS),
    _per_gigabyte("up", "up", UPLOAD, ALL),
    Row("connect", "CPU per new connection with one request", "µs", SERVERS, (Mark(0.7, SERVERS),), origin.start,
        functools.partial(_side, FRESH, origin.HTTP1, 1e6)),
]
