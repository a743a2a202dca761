"""Checks that each row of docs/bounds.md has its constant's figure, and names tests that exist."""
import re
import sys
from fractions import Fraction
from pathlib import Path
from typing import Iterator

PAGE = Path("docs/bounds.md")
SOURCES = [path for folder in ("base", "rules", "certs", "gateway", "sandbox-shim")
           for path in Path(folder).rglob("*.[ch]")]
DEFINITION = re.compile(r"(?:#define ([A-Z][A-Z0-9_]+) |\b([A-Z][A-Z0-9_]+) = )([^,;}\n]+)")
CONSTANTS = [(path.name, macro or member, value)
             for path in SOURCES for macro, member, value in DEFINITION.findall(path.read_text())]
TESTS = "".join(path.read_text() for path in Path("tests").rglob("test_*") if path.suffix in (".c", ".py"))

# Sizes are in bytes and times in seconds.
UNITS = {"": 1, "bytes": 1, "KiB": 1 << 10, "MiB": 1 << 20, "GiB": 1 << 30, "TiB": 1 << 40,
         "ms": Fraction(1, 1000), "s": 1, "min": 60, "h": 3600, "days": 86400}
PER_SECOND = {"MS": 1000, "US": 1000_000}


def evaluate(constant: str) -> int:
    """`constant` is "NAME", or "FILE NAME" where several files have one of that name."""
    file, _, name = constant.rpartition(" ")
    values = [value for where, what, value in CONSTANTS if what == name and file in ("", where)]
    if len(values) != 1:
        raise ValueError(f"{len(values)} constants are called {constant}")
    expression = re.sub(r"/\*.*|UINT64_C", "", values[0]).replace("/", "//")
    return eval(re.sub(r"\b[A-Z]\w+", lambda other: str(evaluate(other[0])), expression))


def check_row(limit: str, constant: str, tests: list[str]) -> None:
    if not constant and not tests:
        raise ValueError("the row has neither a constant nor a test")
    for test in tests:
        if not re.search(rf'"{test}"|(def|void) {test}\(', TESTS):
            raise ValueError(f"there is no test {test}")
    if constant:
        number, _, unit = limit.replace(",", "").partition(" ")
        value = evaluate(constant)
        if Fraction(number) * UNITS[unit] * PER_SECOND.get(constant.rpartition("_")[2], 1) != value:
            raise ValueError(f"{constant} is {value}, and not {limit}")


def faults() -> Iterator[str]:
    for number, line in enumerate(PAGE.read_text().splitlines(), 1):
        if line.startswith("|") and not line.startswith(("| what |", "| --- |")):
            try:
                _, limit, _, constant, tests = (cell.strip() for cell in line[1:-1].split("|"))
                check_row(limit, constant.strip("`"), re.findall(r"`(\w+)`", tests))
            except ValueError as fault:
                yield f"{PAGE}:{number}: {fault}"


if __name__ == "__main__":
    sys.exit("\n".join(faults()) or None)
