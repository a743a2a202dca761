"""What a policy of 10,000 rules costs over one of 10, for each request and at the start."""
from typing import Any

from lab import Lab

from .. import gateways, origin, sandboxes
from ..load import SMALL
from ..measure import Mark, Row, Side
from ..names import LYCHGATE
from ..origin import HOST

FEW, MANY = 10, 10_000
FEW_RULES = f"{FEW}-rules"
# Two in five are about the very host that is called, so an index of hosts alone does not do.
SHAPES = [("allow", "service{}.example.org"), ("allow", "GET,HEAD *.team{}.example.net/docs/**"),
          ("allow", f"POST {HOST}/v1/projects/{{}}/*/runs"), ("deny", "tracker{}.example.com"),
          ("deny", f"{HOST}/admin/{{}}/**")]


def _policy(count: int) -> dict[str, Any]:
    rules: dict[str, list[str]] = {"allow": [], "deny": []}
    for number in range(count):
        key, shape = SHAPES[number % len(SHAPES)]
        rules[key].append(shape.format(number))
    return sandboxes.POLICY | rules


def _requesting_side(lab: Lab, name: str, seconds: float) -> Side:
    def run() -> float:
        figures = SMALL.run(gateway, seconds)
        return 1e6 * figures.cpu_seconds / figures.requests

    gateway = gateways.lychgate(lab, _policy(MANY if name == LYCHGATE else FEW))
    return run


def _loading_side(lab: Lab, _: str, seconds: float) -> Side:
    few, many = ([*sandboxes.lychgate(lab, _policy(count), f"rules-{count}"), "true"] for count in (FEW, MANY))
    return lambda: sandboxes.median_ms(lab, many, seconds / 2) - sandboxes.median_ms(lab, few, seconds / 2)


ROWS = [
    Row("rules", f"CPU per request with {MANY:,} rules", "µs", (FEW_RULES,), (Mark(1.1, (FEW_RULES,)),), origin.start,
        _requesting_side),
    Row("rules-load", f"time that {MANY:,} rules add to `run -- true`", "ms", (), (Mark(50),), lambda lab: None,
        _loading_side),
]
