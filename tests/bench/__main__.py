"""Measures rows and keeps their figures, or makes the table and the chart from the figures that were kept."""
import argparse
import dataclasses
import json
import re
import resource
import sys
import time

from lab import Lab

from . import judge, machine
from .chart import chart
from .measure import Result, Row, measure
from .places import DOCS, OUTPUT
from .report import report
from .rows import ROWS

FIGURES = re.compile(r"(?<=<!-- figures -->\n).*(?=<!-- end of figures -->)", re.DOTALL)


def _kept() -> dict[Row, Result]:
    return {row: Result(**json.loads(file.read_text())) for row in ROWS
            if (file := OUTPUT / f"{row.name}.json").exists()}


def _measure(arguments: argparse.Namespace) -> None:
    # Some rows hold thousands of sockets and pipes.
    resource.setrlimit(resource.RLIMIT_NOFILE, resource.getrlimit(resource.RLIMIT_NOFILE)[1:] * 2)
    lab, results = Lab(), {}
    description = machine.describe()
    for row in arguments.rows or ROWS:
        start_s, results[row] = time.monotonic(), Result(description)
        peers = [peer for peer in row.peers if not arguments.peers or peer in arguments.peers]
        measure(lab, row, peers, arguments.rounds, arguments.seconds, results[row])
        (OUTPUT / f"{row.name}.json").write_text(json.dumps(dataclasses.asdict(results[row]), indent=2) + "\n")
        print(f"{row.name} took {time.monotonic() - start_s:.0f} s", file=sys.stderr)
    print(report(results))
    if failed := [row.name for row, result in results.items() if result.failures]:
        sys.exit(f"Something failed in: {' '.join(failed)}")


def _table(_: argparse.Namespace) -> None:
    if not (results := _kept()):
        sys.exit("There are no figures yet. Run `make bench` first.")
    (OUTPUT / "chart.svg").write_text(chart(results))
    print(f"{report(results)}\nThe chart is {OUTPUT}/chart.svg.")


def _publish(_: argparse.Namespace) -> None:
    results = _kept()
    if lacking := [row.name for row in ROWS if row not in results or judge.missing_sides(row, results[row])]:
        sys.exit(f"Some rows lack figures or peers. Run `make bench ROWS='{' '.join(lacking)}'` first.")
    page = DOCS / "performance.md"
    before, after = FIGURES.split(page.read_text())
    page.write_text(f"{before}![The figures of the table below, as bars](performance.svg)\n\n{report(results)}{after}")
    (DOCS / "performance.svg").write_text(chart(results))


def _one_of(choices: dict[str, object]) -> object:
    def choose(name: str) -> object:
        if name.lower() not in choices:
            raise argparse.ArgumentTypeError(f"there is no {name}; choose from {' '.join(choices)}")
        return choices[name.lower()]
    return choose


def _seconds(text: str) -> float:
    if not 0.01 <= float(text) <= 5:
        raise argparse.ArgumentTypeError("a run lasts from 0.01 to 5 seconds")
    return float(text)


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench", description=__doc__)
    commands = parser.add_subparsers(required=True)
    commands.add_parser("table").set_defaults(run=_table)
    commands.add_parser("publish").set_defaults(run=_publish)
    measuring = commands.add_parser("measure")
    measuring.set_defaults(run=_measure)
    measuring.add_argument("--rounds", type=int, default=5, choices=range(1, 52), metavar="1..51")
    measuring.add_argument("--seconds", type=_seconds, default=0.5, help="the length of a run")
    measuring.add_argument("--peer", dest="peers", action="append",
                           type=_one_of({peer.lower(): peer for row in ROWS for peer in row.peers} | {"none": ""}))
    measuring.add_argument("rows", nargs="*", metavar="ROW", type=_one_of({row.name: row for row in ROWS}))
    arguments = parser.parse_args()
    arguments.run(arguments)


if __name__ == "__main__":
    main()
