"""What a row of the table is, and how its sides are run in turn."""
import contextlib
import dataclasses
import sys
import traceback
from typing import Callable, Iterator

from lab import Lab

from .names import LYCHGATE

# Does a bounded piece of work once, checks that it was done, and returns the figure. Less is better.
Side = Callable[[], float]


class Unavailable(Exception):
    """This machine lacks what the row measures."""


@dataclasses.dataclass(frozen=True)
class Mark:
    """lychgate's figure is at most `bound` times that of the best of `peers` or, with no peers, at most `bound`."""
    bound: float
    peers: tuple[str, ...] = ()


@dataclasses.dataclass(frozen=True)
class Row:
    """`prepare` starts the servers in an empty lab. `side` then sets up lychgate or one of `peers`, by its name.

    It is also told how many seconds a run should last, where that is free. The target is met by meeting all `marks`, or
    else `floor`. A row whose runs are slow and steady sets `max_rounds`, and one that starts afresh for each run needs
    no warm-up.
    """
    name: str
    work: str
    unit: str
    peers: tuple[str, ...]
    marks: tuple[Mark, ...]
    prepare: Callable[[Lab], object]
    side: Callable[[Lab, str, float], Side]
    floor: Mark | None = None
    max_rounds: int | None = None
    warms_up: bool = True


@dataclasses.dataclass
class Result:
    """Each side has a figure for each round, or else a failure. A row that cannot be measured here has an `excuse`."""
    machine: str
    figures: dict[str, list[float]] = dataclasses.field(default_factory=dict)
    failures: dict[str, str] = dataclasses.field(default_factory=dict)
    excuse: str = ""


@contextlib.contextmanager
def attempt(result: Result, name: str) -> Iterator[None]:
    """A side that fails loses its own figures, and nobody else's."""
    try:
        yield
    except Unavailable as excuse:
        result.excuse = str(excuse)
    except Exception:
        result.figures.pop(name, None)
        result.failures[name] = traceback.format_exc()
        print(f"{name} failed:\n{result.failures[name]}", file=sys.stderr)


def take_turns(sides: dict[str, Side], rounds: range, result: Result) -> None:
    """The order is reversed in every other round, so that a drift favours nobody. Round 0 is not counted."""
    for number in rounds:
        for name in list(sides)[::-1 if number % 2 else 1]:
            if name not in result.failures:
                with attempt(result, name):
                    figure = sides[name]()
                    if number > 0:
                        result.figures.setdefault(name, []).append(figure)


def measure(lab: Lab, row: Row, peers: list[str], rounds: int, seconds: float, result: Result) -> None:
    with attempt(result, LYCHGATE), contextlib.ExitStack() as stack:
        stack.callback(lab.reset)
        row.prepare(lab)
        sides = {LYCHGATE: row.side(lab, LYCHGATE, seconds)}
        for name in peers:
            with attempt(result, name):
                sides[name] = row.side(lab, name, seconds)
        take_turns(sides, range(0 if row.warms_up else 1, 1 + min(rounds, row.max_rounds or rounds)), result)
