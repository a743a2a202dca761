"""How long a server-sent event takes from the server to the client. Each event holds the time when it was sent."""
import statistics
import time
from typing import Iterator

from lab import Lab, Request, Response, python

from .. import gateways
from ..measure import Mark, Row, Side
from ..names import DIRECT
from ..origin import HOST, KEY

EVENTS, GAP_S = 100, 0.003

CLIENT = """
    import os, sys, time, urllib.request
    request = urllib.request.Request(sys.argv[1], headers={"Authorization": "Bearer " + os.environ["KEY"]})
    response = urllib.request.urlopen(request)
    assert response.status == 200
    print(*[time.monotonic_ns() - int(line[5:]) for line in response if line.startswith(b"data:")])
"""


def _events() -> Iterator[bytes]:
    for _ in range(EVENTS):
        time.sleep(GAP_S)
        yield b"data: %d\n\n" % time.monotonic_ns()


def _serve(request: Request) -> Response:
    assert request.headers.get("Authorization") == f"Bearer {KEY}"
    return Response(200, _events(), {"Content-Type": "text/event-stream"})


def _median_ms(gateway: gateways.Gateway) -> float:
    delays_ns = [int(word) for word in gateway.run(*python(CLIENT, gateway.url)).split()]
    assert len(delays_ns) == EVENTS
    return statistics.median(delays_ns) / 1e6


def _side(lab: Lab, name: str, _: float) -> Side:
    gateway = gateways.start(lab, name)
    return lambda: _median_ms(gateway)


ROWS = [Row("event", "delay of a server-sent event", "ms", (DIRECT,), (Mark(1),), lambda lab: lab.https(HOST, _serve),
            _side)]
