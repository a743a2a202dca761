"""What the tests with real clients share."""
import pytest

from lab import CLIENTS

CONDA = CLIENTS / "conda"
SLOW_S = 60
slow = pytest.mark.clients


def run_client(lab, command, *flags, **options):
    """Like lab.run, with the clients from npm and conda-forge in reach, and time for a slow one."""
    return lab.run(command, "--mount", CLIENTS, *flags, timeout_s=SLOW_S, **options)


def loud_denials(task):
    """As `task.denials`, without those of quiet rules."""
    return [(record["reason"], record["host"]) for record in task.events(verdict="deny")
            if record["event"] != "dns" and not record.get("quiet")]


def run_cleanly(lab, command, *flags, **options):
    """Returns the output of a client that must succeed with nothing refused but its telemetry."""
    task = run_client(lab, command, *flags, **options).check()
    assert loud_denials(task) == [], task.denials
    assert task.events("response") or task.events("connect", verdict="allow")
    return task.stdout
