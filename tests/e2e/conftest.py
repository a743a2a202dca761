"""Fixtures that several files of tests share."""
import pytest

from repositories import IDENTITY, NEW


@pytest.fixture
def host(lab, user):
    """Runs a script unconfined, as a user who has set git up, for its output. `new FOLDER` makes a repository."""
    lab.write(lab.home / ".gitconfig", IDENTITY)
    return lambda script: lab.shell(NEW + script, user=user).check().stdout
