"""Sets a row's figures against its target, each round by itself, since the runs of one round met the same machine."""
import statistics

from .measure import Mark, Result, Row
from .names import LYCHGATE


def best_peer(mark: Mark, result: Result) -> str | None:
    """Of those that the mark names and that were measured."""
    return min((peer for peer in mark.peers if peer in result.figures),
               key=lambda peer: statistics.median(result.figures[peer]), default=None)


def ratios(result: Result, peer: str) -> list[float]:
    return [ours / theirs for ours, theirs in zip(result.figures[LYCHGATE], result.figures[peer])]


def _allowed_by(mark: Mark, result: Result) -> list[float] | None:
    if not mark.peers:
        return [mark.bound] * len(result.figures[LYCHGATE])
    peer = best_peer(mark, result)
    return [mark.bound * figure for figure in result.figures[peer]] if peer else None


def allowed(row: Row, result: Result) -> list[float]:
    """The highest figure that meets the target in each round, as far as the peers that were measured tell."""
    bounds = list(map(min, zip(*filter(None, (_allowed_by(mark, result) for mark in row.marks)))))
    floor = row.floor and _allowed_by(row.floor, result)
    return list(map(max, bounds, floor)) if floor else bounds


def is_met(row: Row, result: Result) -> bool | None:
    """None if there is nothing to judge by."""
    shares = [ours / bound for ours, bound in zip(result.figures[LYCHGATE], allowed(row, result))]
    return statistics.median(shares) <= 1 if shares else None


def missing_sides(row: Row, result: Result) -> list[str]:
    return [] if result.excuse else [name for name in (LYCHGATE, *row.peers) if name not in result.figures]
