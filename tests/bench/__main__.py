"""Measures the rows that are named, or all, and prints one table."""
import argparse
import sys

from lab import Lab

from .measure import measure
from .report import report
from .rows import ROWS


def main() -> None:
    rows = {row.name: row for row in ROWS}
    parser = argparse.ArgumentParser(prog="bench", description=__doc__)
    parser.add_argument("--runs", type=int, default=5, choices=range(1, 52), metavar="1..51", help="runs of each side")
    parser.add_argument("rows", nargs="*", metavar="ROW", help=", ".join(rows))
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.rows if name not in rows]:
        parser.error(f"there is no row {unknown[0]}; choose from {', '.join(rows)}")

    lab, results = Lab(), []
    for name in arguments.rows or rows:
        print(f"Measuring {name}", file=sys.stderr)
        results.append(measure(lab, rows[name], arguments.runs))
    print(report(results))


if __name__ == "__main__":
    main()
