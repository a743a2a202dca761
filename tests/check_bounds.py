"""Checks that each row of docs/bounds.md has a test and its constant's figure, and that each limit has a row."""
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
# What a constant counts for each of those, by the end of its name.
SCALES = {"MS": 1000, "US": 1000_000, "MEBIBYTES": Fraction(1, 1 << 20)}
SYSTEM = {"PATH_MAX": 4096}

LIKE_A_LIMIT = re.compile(r"(^|_)(MAX|LONGEST|PATIENCE|GRACE|(LIMIT|TIMEOUT)_(S|MS|US))(_|$)")
# Constants that are named like limits and need no row, by the reason.
NO_BOUNDS = {
    "a buffer, batch or cache, past which work goes on in another piece": [
        "MAX_BLOCK_BYTES", "HEAP_BLOCK_MAX_BYTES", "AUTHORITY_MAX_CACHED_LEAVES", "MAX_STRIDE", "MAX_RECORDS",
        "LENT_MAX_BYTES", "MAX_SERVERS", "resolver.c MAX_NAMES", "MAX_RECORDS_PER_LOOK"],
    "pacing: what goes past it waits, and is not refused": [
        "MAX_WIDE_WINDOWS", "MAX_PARALLEL_DIALS", "MAX_BLOCKED_FOR_LARGE_READS", "approval.c MAX_BODY_BYTES",
        "HELD_MAX_BYTES", "WAITING_MAX_BYTES", "EXEC_LOG_MAX_WAITING", "api_task.c LONGEST_WAIT_MS",
        "amendments.c LONGEST_WAIT_MS", "LONGEST_PAUSE_MS", "streams.c PATIENCE_MS", "wary.c PATIENCE_NS"],
    "how much of a text a message quotes": [
        "github.c MAX_QUOTED_BYTES", "graphql.c MAX_QUOTED_BYTES", "refusal.c MAX_QUOTED_BYTES", "SUBJECT_MAX_BYTES"],
    "room for what lychgate's own processes tell each other": [
        "PROXY_MAX_PARCEL_BYTES", "SANDBOX_EVENT_MAX_BYTES", "SANDBOX_ORDER_MAX_BYTES", "SANDBOX_ANSWER_MAX_BYTES",
        "SENDER_PARCEL_MAX_BYTES", "STEERING_ANSWER_MAX_BYTES", "GATEWAY_PARCEL_MAX_BYTES", "MAX_UNSENT_BYTES",
        "worker.c ANSWER_MAX_BYTES", "survey.c ANSWER_MAX_BYTES", "remote.c ANSWER_MAX_BYTES", "NOTE_MAX_BYTES"],
    "room for what lychgate or the kernel writes, in a form of known size": [
        "MAX_ADDED_FIELDS", "MAX_WORDS", "MESSAGE_MAX_BYTES", "FILE_MAX_BYTES", "STATUS_MAX_BYTES",
        "shebang.c LINE_MAX_BYTES", "LONGEST_ESCAPE_BYTES", "LONGEST_SHORT"],
    "where a sum stops, so that it cannot wrap around": ["MAX_COUNT", "MAX_NUMBER", "NUMBER_MAX"],
    "another row's figure, or one that follows from it": [
        "LIMIT_MAX_CPUS", "PARCEL_MAX_FDS", "SANDBOX_MAX_LISTENERS", "TREE_MAX_LABEL_BYTES", "KEY_MAX_BYTES",
        "MAX_SLIPS", "dns_message.c LABEL_MAX_BYTES"],
    "the default of a setting": ["UNATTENDED_TIMEOUT_MS"],
}


def evaluate(constant: str) -> int:
    """`constant` is "NAME", or "FILE NAME" where several files have one of that name."""
    file, _, name = constant.rpartition(" ")
    values = [value for where, what, value in CONSTANTS if what == name and file in ("", where)]
    if len(values) != 1:
        raise ValueError(f"{len(values)} constants are called {constant}")
    expression = re.sub(r"/\*.*|UINT64_C", "", values[0]).replace("/", "//")
    return eval(re.sub(r"\b[A-Z]\w+", lambda other: str(SYSTEM.get(other[0]) or evaluate(other[0])), expression))


def check_row(limit: str, constant: str, tests: list[str]) -> None:
    if not tests:
        raise ValueError("the row has no test")
    for test in tests:
        if not re.search(rf'"{test}"|(def|void) {test}\(', TESTS):
            raise ValueError(f"there is no test {test}")
    if constant:
        number, _, unit = limit.replace(",", "").partition(" ")
        value = evaluate(constant)
        if Fraction(number) * UNITS[unit] * SCALES.get(constant.rpartition("_")[2], 1) != value:
            raise ValueError(f"{constant} is {value}, and not {limit}")


def faults() -> Iterator[str]:
    known = {constant for constants in NO_BOUNDS.values() for constant in constants}
    for constant in sorted(known - {form for file, name, _ in CONSTANTS for form in (name, f"{file} {name}")}):
        yield f"tests/check_bounds.py: there is no constant {constant}"
    for number, line in enumerate(PAGE.read_text().splitlines(), 1):
        if line.startswith("|") and not line.startswith(("| what |", "| --- |")):
            try:
                _, limit, _, constant, tests = (cell.strip() for cell in line[1:-1].split("|"))
                known.add(constant.strip("`"))
                check_row(limit, constant.strip("`"), re.findall(r"`(\w+)`", tests))
            except ValueError as fault:
                yield f"{PAGE}:{number}: {fault}"
    for file, name, _ in CONSTANTS:
        if LIKE_A_LIMIT.search(name) and not known & {name, f"{file} {name}"}:
            yield f"{file}: {name} needs a row in {PAGE}, or a place among NO_BOUNDS in tests/check_bounds.py"


if __name__ == "__main__":
    sys.exit("\n".join(faults()) or None)
