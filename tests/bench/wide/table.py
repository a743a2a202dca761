"""What a row of the wide table is, how it is measured, and how it is laid out."""
import dataclasses
import functools
import statistics
from typing import Callable

from lab import Lab

from ..measure import Result, attempt, take_turns
from ..report import markdown, number
from .doors import DOORS

# Does the work at one size, checks that it was done, and returns the seconds of CPU time for one unit.
Trial = Callable[[Lab, int], float]


@dataclasses.dataclass(frozen=True, eq=False)
class Feature:
    """`scale` says what the two `sizes` count, with {} in their place. `trials` has one for each door that applies."""
    name: str
    unit: str
    scale: str
    sizes: tuple[int, int]
    trials: dict[str, Trial]
    prepare: Callable[[Lab], object] = lambda lab: None

    def sides(self, door: str) -> dict[str, int]:
        return {f"{door} at {size}": size for size in self.sizes if door in self.trials}

    def is_whole(self, result: Result) -> bool:
        return all(name in result.figures for door in DOORS for name in self.sides(door))


def measure(lab: Lab, feature: Feature, doors: list[str], rounds: int, result: Result) -> None:
    sides = {name: functools.partial(feature.trials[door], lab, size)
             for door in doors for name, size in feature.sides(door).items()}
    for _ in range(rounds if sides else 0):
        with attempt(result, "the lab"):
            try:
                feature.prepare(lab)
                take_turns(sides, range(1, 2), result)
            finally:
                lab.reset()


def _cells(feature: Feature, result: Result) -> list[str]:
    cells, growths = [], []
    for sides in map(feature.sides, DOORS):
        if sides and all(name in result.figures for name in sides):
            small, large = (1e6 * statistics.median(result.figures[name]) for name in sides)
            cells.append(f"{number(small)} → {number(large)}")
            growths.append(large / small)
        else:
            cells.append("**failed**" if sides.keys() & result.failures else "")
    scale = feature.scale.format(" → ".join(f"{size:,}" for size in feature.sizes))
    return [f"`{feature.name}`", feature.unit, scale, *cells, f"{max(growths):.2f}x" if growths else ""]


def report(results: dict[Feature, Result]) -> str:
    return markdown(["row", "µs of CPU for", "sizes", *(f"`{door}`" for door in DOORS), "growth"],
                    [_cells(*item) for item in results.items()], results.values())
