"""Whenever a process runs out of memory, descriptors or disk, or is killed, the task fails closed and says why.

Each test tries a seeded moment. MOMENTS=200 makes that a wide search, and SEED picks others.
"""
import contextlib
import os
import random
import signal
import threading
import time

import pytest

from lab import kernel, wait_until
from ordeal import Ordeal

pytestmark = pytest.mark.release

MOMENTS, SEED = int(os.environ.get("MOMENTS", 1)), os.environ.get("SEED", "")
each_door = pytest.mark.parametrize("door", ["run", "proxy", "attach", "serve"])
each_victim = pytest.mark.parametrize("door, victim", [
    ("run", "keeper"), ("run", "proxy"), ("run", "shim"), ("proxy", "keeper"), ("proxy", "proxy"),
    ("attach", "keeper"), ("attach", "proxy"), ("attach", "shim"),
    ("serve", "server"), ("serve", "keeper"), ("serve", "proxy"), ("serve", "shim")])
each_helper = pytest.mark.parametrize("door, helper", [
    ("run", "courier"), ("run", "worker"), ("serve", "courier"), ("serve", "worker")])


@pytest.fixture
def try_some(request):
    """Calls `play` with some of the moments, and lists those at which it failed."""
    def run(ordeal, moments, play):
        faults = []
        for moment in random.Random(request.node.name + SEED).sample(moments, min(MOMENTS, len(moments))):
            try:
                play(moment)
            except (AssertionError, TimeoutError) as fault:
                faults.append(f"at {moment}: {str(fault)[:200]!r}\n"
                              f"  status {ordeal.keeper.status}, {ordeal.told[-300:]!r}")
                ordeal.keeper.stop()
        if faults:
            pytest.fail("\n".join(faults), pytrace=False)
    return run


def has_failed(ordeal):
    """`proxy` and `attach` exit 2 for whatever keeps them from starting."""
    return ordeal.keeper.status == 125 or (ordeal.keeper.status == 2 and ordeal.door in ("proxy", "attach"))


@each_victim
def test_a_failed_allocation_ends_the_task(lab, orders, try_some, door, victim):
    def play(turn):
        ordeal.prepare()
        with orders.aimed(victim, turn):
            is_done = ordeal.play()
        if 0 < turn <= orders.allocations:
            assert has_failed(ordeal) or (victim == "server" and is_done)
            assert "lychgate: out of memory" in ordeal.told
        else:
            assert is_done

    ordeal = Ordeal(lab, door, orders.env)
    play(0)
    try_some(ordeal, range(1, orders.allocations + 1), play)


@each_helper
def test_a_failed_allocation_in_a_courier_or_a_worker_is_named(lab, orders, try_some, door, helper):
    def play(turn):
        ordeal.prepare()
        told_before = len(ordeal.server.process.stderr) if ordeal.server else 0
        with orders.aimed("helper", turn):
            is_done = ordeal.play()
            wait_until(lambda: not ordeal.processes("helper"), "the last alert")
        if 0 < turn <= orders.allocations:
            wait_until(lambda: "out of memory" in ordeal.told[told_before:], "the cause")
            assert is_done or (has_failed(ordeal) if helper == "courier" else "credential-error" in ordeal.reasons)
        else:
            assert is_done
        assert ordeal.has_end

    ordeal = Ordeal(lab, door, orders.env, helper)
    play(0)
    assert orders.allocations
    try_some(ordeal, range(1, orders.allocations + 1), play)


@each_door
def test_too_few_descriptors_are_named_as_the_cause(lab, try_some, door):
    def play(limit):
        is_done = ordeal.play(launcher=["prlimit", f"--nofile={limit}"])
        assert is_done or " open files" in ordeal.told + ordeal.client.stdout

    ordeal = Ordeal(lab, door)
    try_some(ordeal, range(4, 64), play)


def killer_of(ordeal, victim):
    """Times the task. The result plays it with a kill after some thousandths of it, and gives (is_done, is_killed)."""
    def kill(share, is_over, killed):
        is_over.wait(share * duration_s)
        while not is_over.is_set() and not (candidates := ordeal.processes(victim)):
            is_over.wait(0.001)
        with contextlib.suppress(ProcessLookupError):
            if not is_over.is_set():
                os.kill(candidates[int(share * 1000) % len(candidates)], signal.SIGKILL)
                killed.set()

    def play(thousandths):
        @contextlib.contextmanager
        def killing():
            is_over = threading.Event()
            killer = threading.Thread(target=kill, args=(thousandths / 1000, is_over, killed))
            killer.start()
            try:
                yield
            finally:
                is_over.set()
                killer.join()

        killed = threading.Event()
        return ordeal.play(killing), killed.is_set()

    ordeal.prepare()
    start_s = time.monotonic()
    assert ordeal.play()
    duration_s = (time.monotonic() - start_s) / 2
    return play


@each_victim
def test_a_process_may_be_killed_at_any_moment(lab, try_some, door, victim):
    def play(thousandths):
        is_done, is_killed = play_and_kill(thousandths)
        if is_killed and victim == "server":
            ordeal.server.process.wait()
        assert is_done or (is_killed and (ordeal.keeper.status == -signal.SIGKILL or has_failed(ordeal)))
        assert not has_failed(ordeal) or "fix: " in ordeal.keeper.stderr
        assert not ordeal.records or ordeal.has_end or victim == ("server" if door == "serve" else "keeper")

    ordeal = Ordeal(lab, door)
    play_and_kill = killer_of(ordeal, victim)
    try_some(ordeal, range(1000), play)


@each_helper
def test_so_may_a_courier_or_a_worker(lab, try_some, door, helper):
    """A courier takes its task with it, and a worker only the requests that wait for it."""
    def play(thousandths):
        is_done, is_killed = play_and_kill(thousandths)
        is_explained = "fix: " in ordeal.keeper.stderr if has_failed(ordeal) else "killed" in ordeal.client.stdout
        assert is_done or (is_killed and is_explained)
        assert not ordeal.records or ordeal.has_end

    ordeal = Ordeal(lab, door, helper=helper)
    play_and_kill = killer_of(ordeal, "helper")
    try_some(ordeal, range(1000), play)


@each_door
def test_the_disk_may_fill_up_at_any_record(lab, try_some, door):
    """A disk fills a page at a time, so the test shifts the records along the pages."""
    def play(padding):
        assert not ordeal.play(label="x" * padding)
        assert has_failed(ordeal) and "No space left" in ordeal.told

    ordeal = Ordeal(lab, door)
    kernel.mount("small", ordeal.logs, "tmpfs", options="size=4k,mode=777")
    lab.defer(kernel.unmount, ordeal.logs)
    try_some(ordeal, range(1000, 3600), play)
