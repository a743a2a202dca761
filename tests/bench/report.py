"""Lays results out as a Markdown table."""
import statistics
from typing import Iterable

from . import judge
from .measure import Mark, Result, Row
from .names import LYCHGATE

HEADINGS = ["row", "work", "lychgate", "peers", "ratio", "target", "met"]


def number(value: float) -> str:
    """About three digits."""
    size = abs(value)
    return f"{value:,.{0 if size >= 100 else 1 if size >= 10 else 2 if size >= 0.3 else 3}f}"


def _with_range(values: list[float], suffix: str) -> str:
    return f"{number(statistics.median(values))}{suffix} ({number(min(values))}–{number(max(values))})"


def _bound(mark: Mark, unit: str) -> str:
    if not mark.peers:
        return f"{mark.bound:g} {unit}"
    factor = f"1/{1 / mark.bound:g} of" if mark.bound < 0.1 else f"{mark.bound:.3g}x"
    return f"{factor} {'the best of ' if mark.peers[1:] else ''}{', '.join(mark.peers)}"


def _target(row: Row) -> str:
    target = " and ".join(f"≤ {_bound(mark, row.unit)}" for mark in row.marks) or "none"
    return target + (f"; or ≤ {_bound(row.floor, row.unit)}" if row.floor else "")


def _verdict(row: Row, result: Result) -> str:
    verdict = {True: "yes", False: "**no**", None: "–"}[judge.is_met(row, result)]
    named = {peer for mark in (*row.marks, row.floor) if mark for peer in mark.peers}
    absent = [peer for peer in judge.missing_sides(row, result) if peer in named]
    return verdict + (f", without {', '.join(absent)}" if absent else "")


def _cells(row: Row, result: Result) -> list[str]:
    start = [f"`{row.name}`", row.work]
    if LYCHGATE not in result.figures:
        return [*start, f"not measured: {result.excuse}" if result.excuse else "**failed**", "", "", _target(row), "–"]
    peers = [f"{peer} {number(statistics.median(result.figures[peer]))}" if peer in result.figures else
             f"{peer} **failed**" for peer in row.peers if peer in result.figures or peer in result.failures]
    rivals = filter(None, (judge.best_peer(mark, result) for mark in (*row.marks, row.floor) if mark))
    return [*start, _with_range(result.figures[LYCHGATE], f" {row.unit}"), ", ".join(peers),
            ", ".join(_with_range(judge.ratios(result, peer), f"x {peer}") for peer in rivals), _target(row),
            _verdict(row, result)]


def markdown(headings: list[str], rows: list[list[str]], results: Iterable[Result]) -> str:
    lines, machines = [headings, ["---"] * len(headings), *rows], dict.fromkeys(result.machine for result in results)
    return "".join(f"| {' | '.join(line)} |\n" for line in lines) + "".join(f"\n{machine}\n" for machine in machines)


def report(results: dict[Row, Result]) -> str:
    return markdown(HEADINGS, [_cells(row, result) for row, result in results.items()], results.values())
