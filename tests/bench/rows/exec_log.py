"""What recording each program adds to a build that starts many. lychgate's start-up is counted with it."""
from lab import Lab

from .. import sandboxes
from ..measure import Mark, Row, Side
from ..names import BUBBLEWRAP

FILES = 100


def _prepare(lab: Lab) -> None:
    for number in range(FILES):
        lab.write(f"part{number}.c", f"int part{number}(int value) {{ return value * {number}; }}\n")


def _side(lab: Lab, name: str, _: float) -> Side:
    objects = [f"part{number}.o" for number in range(FILES)]
    argv = [*sandboxes.prefix(lab, name), "make", "--silent", "--directory=/tmp", f"VPATH={lab.work}", *objects]
    return lambda: sandboxes.median_ms(lab, argv)


ROWS = [Row("exec-log", f"time of `make` for {FILES} small C files", "ms", (BUBBLEWRAP,), (Mark(1.1, (BUBBLEWRAP,)),),
            _prepare, _side)]
