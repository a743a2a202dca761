"""Times a whole command under lychgate and under bubblewrap."""
import functools
import json
import shlex
from pathlib import Path

from lab import Lab

from .measure import Side


def _bubblewrap(lab: Lab) -> list[str]:
    """The same namespaces and much the same view of the files, with no network and no record."""
    words = ["bwrap", "--unshare-all", "--die-with-parent", "--new-session", "--proc", "/proc", "--dev", "/dev",
             "--tmpfs", "/tmp", "--tmpfs", str(lab.home)]
    for path in map(Path, ("/usr", "/etc", "/bin", "/sbin", "/lib", "/lib64", lab.work)):
        if path.exists():
            words += ["--symlink", str(path.readlink())] if path.is_symlink() else ["--ro-bind", str(path)]
            words.append(str(path))
    return words


def _median_ms(lab: Lab, argv: list[str], repeats: int) -> float:
    times = lab.home / "times.json"
    lab.shell(["hyperfine", "--shell=none", f"--runs={repeats}", f"--export-json={times}", shlex.join(argv)]).check()
    return json.loads(times.read_text())["results"][0]["median"] * 1e3


def sides(lab: Lab, command: list[str], repeats: int) -> tuple[Side, Side]:
    """Each gives the median of `repeats` times, in milliseconds. The command must exit with 0."""
    return (functools.partial(_median_ms, lab, ["lychgate", "run", "--", *command], repeats),
            functools.partial(_median_ms, lab, [*_bubblewrap(lab), "--", *command], repeats))
