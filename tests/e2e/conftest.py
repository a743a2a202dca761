"""Fixtures that several files of tests share."""
import pytest

from lab.network import ORDINARY_USER
from repositories import IDENTITY, NEW
from steering import Steering


@pytest.fixture
def host(lab, user):
    """Runs a script unconfined, as a user who has set git up, for its output. `new FOLDER` makes a repository."""
    lab.write(lab.home / ".gitconfig", IDENTITY)
    return lambda script: lab.shell(NEW + script, user=user).check().stdout


@pytest.fixture
def steer(lab):
    """Starts tasks called "job" that can be steered; called, it runs a lychgate command."""
    return Steering(lab, ORDINARY_USER)
