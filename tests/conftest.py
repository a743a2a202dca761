"""Lets an ordinary user make labs. This has to happen here, before pytest starts its workers and their threads."""
from lab import kernel


def pytest_configure():
    kernel.become_root()
