"""Measures rows and keeps their figures, or makes the table and the chart from the figures that were kept."""
import argparse
import dataclasses
import json
import re
import resource
import sys
import time
from pathlib import Path
from typing import Callable, TypeVar

from lab import Lab

from . import judge, machine
from .chart import chart
from .measure import Result, Row, measure
from .places import DOCS, OUTPUT
from .report import report
from .rows import ROWS
from .wide import commands, table, traffic
from .wide.doors import DOORS

FEATURES = traffic.FEATURES + commands.FEATURES
AnyRow = TypeVar("AnyRow", Row, table.Feature)


def _file(row: AnyRow) -> Path:
    return OUTPUT / f"{'' if isinstance(row, Row) else 'wide-'}{row.name}.json"


def _kept(rows: list[AnyRow]) -> dict[AnyRow, Result]:
    return {row: Result(**json.loads(_file(row).read_text())) for row in rows if _file(row).exists()}


def _measure_all(rows: list[AnyRow], measure_one: Callable[[Lab, AnyRow, Result], None],
                 lay_out: Callable[[dict[AnyRow, Result]], str]) -> None:
    # Some rows hold thousands of sockets and pipes.
    resource.setrlimit(resource.RLIMIT_NOFILE, resource.getrlimit(resource.RLIMIT_NOFILE)[1:] * 2)
    OUTPUT.mkdir(exist_ok=True)
    lab, results = Lab(), {}
    description = machine.describe()
    for row in rows:
        start_s, results[row] = time.monotonic(), Result(description)
        measure_one(lab, row, results[row])
        _file(row).write_text(json.dumps(dataclasses.asdict(results[row]), indent=2) + "\n")
        print(f"{row.name} took {time.monotonic() - start_s:.0f} s", file=sys.stderr)
    print(lay_out(results))
    if failed := [row.name for row, result in results.items() if result.failures]:
        sys.exit(f"Something failed in: {' '.join(failed)}")


def _measure(arguments: argparse.Namespace) -> None:
    def measure_one(lab: Lab, row: Row, result: Result) -> None:
        peers = [peer for peer in row.peers if not arguments.peers or peer in arguments.peers]
        measure(lab, row, peers, arguments.rounds, arguments.seconds, result)

    _measure_all(arguments.rows or ROWS, measure_one, report)


def _measure_wide(arguments: argparse.Namespace) -> None:
    def measure_one(lab: Lab, feature: table.Feature, result: Result) -> None:
        table.measure(lab, feature, arguments.doors or list(DOORS), arguments.rounds, result)

    _measure_all(arguments.rows or FEATURES, measure_one, table.report)


def _table(_: argparse.Namespace) -> None:
    if not (results := _kept(ROWS)):
        sys.exit("There are no figures yet. Run `make bench` first.")
    (OUTPUT / "chart.svg").write_text(chart(results))
    print(f"{report(results)}\nThe chart is {OUTPUT}/chart.svg.")


def _all_kept(rows: list[AnyRow], is_whole: Callable[[AnyRow, Result], bool], target: str) -> dict[AnyRow, Result]:
    results = _kept(rows)
    if lacking := [row.name for row in rows if row not in results or not is_whole(row, results[row])]:
        sys.exit(f"Some rows lack figures. Run `make {target} ROWS='{' '.join(lacking)}'` first.")
    return results


def _fill_in(part: str, text: str) -> None:
    page = DOCS / "performance.md"
    before, after = re.split(f"(?<=<!-- {part} -->\n).*(?=<!-- end of {part} -->)", page.read_text(), flags=re.DOTALL)
    page.write_text(before + text + after)


def _publish(_: argparse.Namespace) -> None:
    results = _all_kept(ROWS, lambda row, result: not judge.missing_sides(row, result), "bench")
    _fill_in("figures", f"![The figures of the table below, as bars](performance.svg)\n\n{report(results)}")
    (DOCS / "performance.svg").write_text(chart(results))


def _publish_wide(_: argparse.Namespace) -> None:
    _fill_in("wide figures", table.report(_all_kept(FEATURES, table.Feature.is_whole, "bench-wide")))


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
    verbs = parser.add_subparsers(required=True)
    verbs.add_parser("table").set_defaults(run=_table)
    verbs.add_parser("publish").set_defaults(run=_publish)
    measuring = verbs.add_parser("measure")
    measuring.set_defaults(run=_measure)
    measuring.add_argument("--rounds", type=int, default=5, choices=range(1, 52), metavar="1..51")
    measuring.add_argument("--seconds", type=_seconds, default=0.5, help="the length of a run")
    measuring.add_argument("--peer", dest="peers", action="append",
                           type=_one_of({peer.lower(): peer for row in ROWS for peer in row.peers} | {"none": ""}))
    measuring.add_argument("rows", nargs="*", metavar="ROW", type=_one_of({row.name: row for row in ROWS}))
    verbs.add_parser("publish-wide").set_defaults(run=_publish_wide)
    wide = verbs.add_parser("wide")
    wide.set_defaults(run=_measure_wide)
    wide.add_argument("--rounds", type=int, default=1, choices=range(1, 52), metavar="1..51")
    wide.add_argument("--door", dest="doors", action="append", choices=DOORS)
    wide.add_argument("rows", nargs="*", metavar="ROW", type=_one_of({row.name: row for row in FEATURES}))
    arguments = parser.parse_args()
    arguments.run(arguments)


if __name__ == "__main__":
    main()
