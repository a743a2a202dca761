"""One `curl` after another to a distant upstream, as an agent's shell makes them."""
from lab import Lab

from .. import distance, gateways, origin
from ..measure import Mark, Row, Side
from ..names import DIRECT

CALLS, ROUND_TRIP_MS = 50, 20


def _prepare(lab: Lab) -> None:
    origin.start(lab)
    distance.move_away(lab, lab.addresses(origin.HOST)[0], ROUND_TRIP_MS / 1e3)


def _side(lab: Lab, name: str, _: float) -> Side:
    def run() -> float:
        calls = f"for _ in $(seq {CALLS}); do {origin.curl(gateway.url)} || exit; done"
        start_ns, end_ns = map(int, gateway.run("sh", "-c", f"date +%s%N; {calls}; date +%s%N").split())
        total_ms = (end_ns - start_ns) / 1e6
        assert total_ms > CALLS * ROUND_TRIP_MS, "the upstream is nearer than it should be"
        return total_ms

    gateway = gateways.start(lab, name)
    return run


ROWS = [Row("curls", f"time of {CALLS} `curl` calls to a server {ROUND_TRIP_MS} ms away", "ms", (DIRECT,),
            (Mark(0.5, (DIRECT,)),), _prepare, _side, max_rounds=3)]
