"""The time from starting a task to its end, when the workload does nothing."""
from .. import sandboxes
from ..measure import Mark, Row

ROWS = [Row("start", "time of `run -- true`", "ms", "bubblewrap", Mark(3),
            lambda lab: sandboxes.sides(lab, ["true"], repeats=20))]
