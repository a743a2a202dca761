"""Lays results out as a Markdown table, with the machine that they were taken on."""
import os
import platform
import re
import statistics
from pathlib import Path

from .measure import Result

HEADINGS = ["row", "work", "lychgate", "peer", "against the peer", "spread", "mark"]


def _figure(values: list[float], unit: str) -> str:
    median = statistics.median(values)
    return f"{median:.{0 if median >= 100 else 1 if median >= 10 else 2}f} {unit}"


def _cells(result: Result) -> list[str]:
    row, mark, comparisons = result.row, result.row.mark, result.comparisons
    form = f"{{:+.2f}} {row.unit}" if mark.is_difference else "{:.2f}x"
    return [row.name, row.work, _figure(result.ours, row.unit), f"{_figure(result.theirs, row.unit)}, {row.peer}",
            form.format(statistics.median(comparisons)), f"{min(comparisons):.2f} to {max(comparisons):.2f}",
            f"{'≥' if mark.is_floor else '≤'} {form.format(mark.bound)}, {'met' if result.is_met else 'MISSED'}"]


def _machine() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    processor = model[1] if model else platform.machine()
    return f"{len(os.sched_getaffinity(0))} cores of {processor}, Linux {platform.release()}"


def report(results: list[Result]) -> str:
    lines = [HEADINGS, ["---"] * len(HEADINGS), *map(_cells, results)]
    widths = [max(map(len, column)) for column in zip(*lines)]
    table = "\n".join(f"| {' | '.join(map(str.ljust, line, widths))} |" for line in lines)
    return (f"\n{table}\n\nMedians of {len(results[0].ours)} pairs of runs; the spread is from the lowest pair to the "
            f"highest.\n{_machine()}.")
