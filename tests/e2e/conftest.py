"""Gives each test an empty lab."""
import pytest

from lab import USERS, Lab
from repositories import IDENTITY, NEW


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


@pytest.fixture
def host(lab, user):
    """Runs a script unconfined, as a user who has set git up, for its output. `new FOLDER` makes a repository."""
    lab.write(lab.home / ".gitconfig", IDENTITY)
    return lambda script: lab.shell(NEW + script, user=user).check().stdout
