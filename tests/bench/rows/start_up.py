"""The time from starting a task to its end, when the workload does nothing or makes one request."""
import os

from lab import Lab, kernel, network

from .. import origin, sandboxes
from ..measure import Mark, Row, Side, Unavailable
from ..names import BUBBLEWRAP, LYCHGATE, SANDBOX_RUNTIME

PEERS = (BUBBLEWRAP, SANDBOX_RUNTIME)
AHEAD_OF_SANDBOX_RUNTIME = Mark(1 / 15, (SANDBOX_RUNTIME,))
BUS = "DBUS_SESSION_BUS_ADDRESS"


def _idle_side(lab: Lab, name: str, seconds: float) -> Side:
    argv = [*sandboxes.prefix(lab, name), "true"]
    return lambda: sandboxes.median_ms(lab, argv, seconds)


def _calling_side(lab: Lab, name: str, seconds: float) -> Side:
    argv = [*sandboxes.prefix(lab, name, has_key=True), "sh", "-c", origin.curl(f"https://{origin.HOST}")]
    return lambda: sandboxes.median_ms(lab, argv, seconds)


def _scope_side(lab: Lab, _: str, seconds: float) -> Side:
    """Started by an ordinary user, the lab's user is that one under another number, and can ask the same systemd."""
    bus = (network.session(network.ORDINARY_USER) if kernel.is_real_root() else os.environ).get(BUS)
    if not bus or lab.run(["true"], env={BUS: bus}).check().records[0]["limits"]["memory"]["by"] != "cgroup-v2":
        raise Unavailable("no systemd user manager gives a cgroup here")
    argv = [*sandboxes.prefix(lab, LYCHGATE), "true"]
    return lambda: sandboxes.median_ms(lab, argv, seconds, bus) - sandboxes.median_ms(lab, argv, seconds)


ROWS = [
    Row("start", "time of `run -- true`", "ms", PEERS, (Mark(2, (BUBBLEWRAP,)), AHEAD_OF_SANDBOX_RUNTIME),
        lambda lab: None, _idle_side),
    Row("start-cgroup", "time that a cgroup from systemd adds", "ms", (), (), lambda lab: None, _scope_side),
    Row("first-response", "time of `run -- curl`, for one HTTPS response", "ms", PEERS, (AHEAD_OF_SANDBOX_RUNTIME,),
        origin.start, _calling_side),
]
