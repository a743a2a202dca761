"""Gives each test an empty lab."""
import pytest

from lab import USERS, Lab, kernel


def pytest_configure():
    """Lets an ordinary user make labs. This has to happen before pytest starts its workers and their threads."""
    kernel.become_root()


@pytest.fixture(scope="session")
def workers_lab():
    return Lab()


@pytest.fixture
def lab(workers_lab):
    yield workers_lab
    workers_lab.reset()


@pytest.fixture(params=USERS)
def user(request):
    """Runs the test once for each user who can start a task."""
    return request.param
