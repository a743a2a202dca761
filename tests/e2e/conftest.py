"""Fixtures that several files of tests share."""
import contextlib
import json
from pathlib import Path

import fastjsonschema
import pytest

from lab import Server
from lab.network import ORDINARY_USER
from lab.task import read_log
from logs import SCHEMA
from mishaps import Orders, programs_with
from openapi import check_exchange
from repositories import IDENTITY, NEW
from steering import Steering
from still_clock import Clock
from terminals import Terminal


@pytest.fixture(scope="session")
def validate_record():
    return fastjsonschema.compile(SCHEMA)


@pytest.fixture(autouse=True)
def logs_fit_the_schema(lab, validate_record):
    """Checks the whole lines of each log that the lab named for a task; of a flood, those at both ends."""
    yield
    for log in lab.logs():
        lines = log.read_bytes().split(b"\n")[:-1]
        for line in lines[:500] + lines[500:][-500:]:
            validate_record(json.loads(line))


@pytest.fixture
def host(lab, user):
    """Runs a script unconfined, as a user who has set git up, for its output. `new FOLDER` makes a repository."""
    lab.write(lab.home / ".gitconfig", IDENTITY)
    return lambda script: lab.shell(NEW + script, user=user).check().stdout


@pytest.fixture(scope="session")
def mishap_prone_programs(workers_lab):
    with programs_with(workers_lab, Path(__file__).parents[1] / "support/mishaps.c") as folder:
        yield folder


@pytest.fixture
def orders(lab, mishap_prone_programs):
    """For a lychgate that is started with `orders.env`. The test must be marked `release`."""
    return Orders.open(lab, mishap_prone_programs)


@pytest.fixture(scope="session")
def clocked_programs(workers_lab):
    with programs_with(workers_lab, Path(__file__).parents[1] / "support/still_clock.c") as folder:
        yield folder


@pytest.fixture
def clock(lab, serve, clocked_programs):
    """For a lychgate that is started with `clock.env`. It runs again before a gateway is ended."""
    clock = Clock.open(lab, clocked_programs)
    yield clock
    clock.release()


@pytest.fixture
def steer(lab):
    """Starts tasks called "job" that can be steered; called, it runs a lychgate command."""
    return Steering(lab, ORDINARY_USER)


@pytest.fixture
def terminal(lab):
    with contextlib.closing(Terminal(lab)) as made:
        yield made


@pytest.fixture
def serve(lab, validate_record):
    """Starts a `Server`, whose answers must fit docs/openapi.yaml, and whose logs must be sound."""
    servers = []

    def start(policies, config=None, **options):
        servers.append(Server(lab, policies, config, check_exchange, **options))
        return servers[-1]

    yield start
    for server in servers:
        server.end()
        for log in server.folder.glob("audit/*.jsonl"):
            for record in read_log(log)[:500]:
                validate_record(record)
