"""Sums gcovr's figures for each file into a Markdown table of folders."""
import csv
import sys
from collections import Counter
from pathlib import Path


def folder_of(file: str) -> str:
    parts = Path(file).parts
    return "`" + "/".join(parts[:2 if parts[0] == "gateway" else 1]) + "/`"


def print_table(report: Path) -> None:
    total: Counter[str] = Counter()
    covered: Counter[str] = Counter()
    for row in csv.DictReader(report.read_text().splitlines()):
        for name in (folder_of(row["filename"]), "all"):
            total[name] += int(row["line_total"])
            covered[name] += int(row["line_covered"])
    print("| folder | lines | run |\n| --- | ---: | ---: |")
    for name in sorted(total):
        print(f"| {name} | {total[name]:,} | {covered[name] / total[name]:.1%} |")


if __name__ == "__main__":
    print_table(Path(sys.argv[1]))
