"""What recording each program adds to a build that starts many. lychgate's start-up is counted with it."""
from lab import Lab

from .. import sandboxes
from ..measure import Mark, Row, Side

FILES = 100


def _set_up(lab: Lab) -> tuple[Side, Side]:
    for number in range(FILES):
        lab.write(f"part{number}.c", f"int part{number}(int value) {{ return value * {number}; }}\n")
    objects = [f"part{number}.o" for number in range(FILES)]
    return sandboxes.sides(lab, ["make", "--directory=/tmp", f"VPATH={lab.work}", *objects], repeats=1)


ROWS = [Row("exec-log", f"time of `make` for {FILES} small C files", "ms", "bubblewrap", Mark(1.1), _set_up)]
