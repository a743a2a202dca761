"""The CPU time that the gateway's processes spend on a request and on a gigabyte."""
import functools

from lab import Lab

from .. import gateways, origin
from ..load import BINARY_DOWNLOAD, BULK_GB, TEXT_DOWNLOAD, UPLOAD, Load
from ..measure import Mark, Row, Side

REQUESTS = 10_000
MARK = Mark(1.25)


def _set_up(load: Load, scale: float, lab: Lab) -> tuple[Side, Side]:
    def cpu(gateway: gateways.Gateway) -> float:
        before = gateway.cpu_seconds()
        load.run(gateway)
        return (gateway.cpu_seconds() - before) * scale

    origin.start(lab, load.protocol)
    ours, theirs = gateways.lychgate(lab), gateways.haproxy(lab, load.protocol)
    return lambda: cpu(ours), lambda: cpu(theirs)


def _per_request(name: str, protocol: origin.Protocol, connections: int, streams: int) -> Row:
    load = Load("/small", REQUESTS, origin.SMALL_BYTES, protocol, connections, streams)
    return Row(name, f"CPU per 1 KiB request, {protocol.version.removesuffix('.0')}, {connections * streams} at a time",
               "µs", "HAProxy", MARK, functools.partial(_set_up, load, 1e6 / REQUESTS))


def _per_gigabyte(name: str, work: str, load: Load) -> Row:
    return Row(name, f"CPU per GB {work}", "ms", "HAProxy", MARK, functools.partial(_set_up, load, 1e3 / BULK_GB))


ROWS = [
    _per_request("http1", origin.HTTP1, connections=16, streams=1),
    _per_request("http2", origin.HTTP2, connections=2, streams=8),
    _per_gigabyte("down", "down, binary", BINARY_DOWNLOAD),
    _per_gigabyte("down-text", "down, JSON", TEXT_DOWNLOAD),
    _per_gigabyte("up", "up", UPLOAD),
]
