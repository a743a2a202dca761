"""How long a small request takes. What a gateway adds is its figure less that of `direct`."""
import dataclasses
import functools
import statistics

from lab import Lab

from .. import gateways, origin, sandboxes, usage
from ..load import BINARY_DOWNLOAD, Load
from ..measure import Mark, Row, Side
from ..names import DIRECT, HAPROXY, LYCHGATE

BULK = dataclasses.replace(BINARY_DOWNLOAD, host="files.example.com")
# The tail needs more samples than the middle.
TAIL_STRETCH = 3


def _percentile_ms(gateway: gateways.Gateway, percentile: int, pace: int, seconds: float) -> float:
    figures = Load(manner="paced", pace=pace).run(gateway, seconds * (TAIL_STRETCH if percentile > 50 else 1))
    return 1e3 * statistics.quantiles(figures.latencies_s, n=100, method="inclusive")[percentile - 1]


def _steady_side(percentile: int, lab: Lab, name: str, seconds: float) -> Side:
    return functools.partial(_percentile_ms, gateways.start(lab, name), percentile, 1000, seconds)


def _two_origins(lab: Lab) -> None:
    """The download has a server of its own, which gives way, so that only the gateway can hold a request up."""
    origin.start(lab)
    usage.give_way(origin.start(lab, host=BULK.host)[-1])


def _crowded_side(lab: Lab, name: str, seconds: float) -> Side:
    def run() -> float:
        with BULK.beside(gateway):
            return _percentile_ms(gateway, 99, 200, seconds)

    gateway = (gateways.lychgate(lab, sandboxes.keyed_policy(origin.HOST, BULK.host)) if name == LYCHGATE else
               gateways.start(lab, name))
    return run


ROWS = [
    *(Row(name, f"latency at 1,000 requests a second, {part}", "ms", (HAPROXY, DIRECT), (Mark(1, (HAPROXY,)),),
          origin.start, functools.partial(_steady_side, percentile))
      for name, part, percentile in (("latency", "median", 50), ("latency-p99", "99th percentile", 99))),
    Row("beside-bulk", "latency beside a bulk download, 99th percentile", "ms", (DIRECT,), (Mark(5),), _two_origins,
        _crowded_side),
]
