"""The time of a download from a credential's host, against the same download where no credential is set."""
import functools

from lab import Lab

from .. import gateways, origin
from ..load import BINARY_DOWNLOAD, TEXT_DOWNLOAD, Load
from ..measure import Mark, Row, Side
from ..names import LYCHGATE

UNSCRUBBED = "unscrubbed"
CLIENT_HOLDS_THE_KEY = {"allow": [origin.HOST], "sandbox": {"env": ["KEY"]}}
LEAST_SHARE_OF_SPEED = 0.85


def _side(load: Load, lab: Lab, name: str, seconds: float) -> Side:
    def run() -> float:
        figures = load.run(gateway, seconds)
        return 1e3 * figures.seconds / (figures.requests * load.gigabytes)

    gateway = gateways.lychgate(lab, None if name == LYCHGATE else CLIENT_HOLDS_THE_KEY)
    return run


ROWS = [Row(name, f"time per GB of a scrubbed download, {kind}", "ms", (UNSCRUBBED,),
            (Mark(1 / LEAST_SHARE_OF_SPEED, (UNSCRUBBED,)),), origin.start, functools.partial(_side, load))
        for name, kind, load in (("scrub", "binary", BINARY_DOWNLOAD), ("scrub-text", "JSON", TEXT_DOWNLOAD))]
