"""What a row of the table is, and how its two sides are run in turn."""
import dataclasses
import statistics
from typing import Callable

from lab import Lab

# Does a bounded piece of work once, checks that it was done, and returns the figure.
Side = Callable[[], float]


@dataclasses.dataclass(frozen=True)
class Mark:
    """A bound on lychgate's figure over the peer's or, where `is_difference`, less the peer's."""
    bound: float
    is_floor: bool = False
    is_difference: bool = False

    def compare(self, ours: float, theirs: float) -> float:
        return ours - theirs if self.is_difference else ours / theirs

    def is_met(self, comparison: float) -> bool:
        return comparison >= self.bound if self.is_floor else comparison <= self.bound


@dataclasses.dataclass(frozen=True)
class Row:
    """`set_up` starts what the work needs in an empty lab, and returns lychgate's side and the peer's."""
    name: str
    work: str
    unit: str
    peer: str
    mark: Mark
    set_up: Callable[[Lab], tuple[Side, Side]]


@dataclasses.dataclass(frozen=True)
class Result:
    row: Row
    ours: list[float]
    theirs: list[float]

    @property
    def comparisons(self) -> list[float]:
        """Each run is set against its neighbour in time, which met the same machine."""
        return list(map(self.row.mark.compare, self.ours, self.theirs))

    @property
    def is_met(self) -> bool:
        return self.row.mark.is_met(statistics.median(self.comparisons))


def measure(lab: Lab, row: Row, runs: int) -> Result:
    """The sides take turns at going first. The first pair of runs only fills pools and caches."""
    try:
        sides = row.set_up(lab)
        figures: tuple[list[float], list[float]] = [], []
        for run in range(1 + runs):
            for side in (run % 2, 1 - run % 2):
                figures[side].append(sides[side]())
        return Result(row, figures[0][1:], figures[1][1:])
    finally:
        lab.reset()
