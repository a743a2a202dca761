"""The speed of a download from a credential's host, against the same download where no credential is set."""
import functools

from lab import Lab

from .. import gateways, origin
from ..load import BINARY_DOWNLOAD, BULK_GB, TEXT_DOWNLOAD, Load
from ..measure import Mark, Row, Side


def _set_up(load: Load, lab: Lab) -> tuple[Side, Side]:
    origin.start(lab, load.protocol)
    scrubbed, plain = gateways.lychgate(lab), gateways.lychgate(lab, has_credential=False)
    return lambda: BULK_GB / load.run(scrubbed), lambda: BULK_GB / load.run(plain)


ROWS = [Row(name, f"speed of a scrubbed download, {kind}", "GB/s", "unscrubbed", Mark(0.85, is_floor=True),
            functools.partial(_set_up, load))
        for name, kind, load in (("scrub", "binary", BINARY_DOWNLOAD), ("scrub-text", "JSON", TEXT_DOWNLOAD))]
