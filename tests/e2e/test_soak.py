"""Good and failing traffic, round after round, leaves every process as it was. No leak checker can run in the proxy.

With SOAK_MINUTES, which `make soak` sets, the test of memory lasts that long and prints its figures.
"""
import os
import re
import time

import pytest

from alerted import Webhook
from keyed import API, bearer
from lab import Server, wait_until
from lab.process import descriptor_count, read_proc
from traffic import OBEDIENT, play_round, start_servers

MINUTES = float(os.environ.get("SOAK_MINUTES", 0))
STAGES, SHARE_OF_A_CORE, ALLOWANCE_KB = 10, 0.2, 128


def memory_kb(pid):
    return sum(map(int, re.findall(r"(?:RssAnon|VmSwap):\s*(\d+)", read_proc(pid, "status"))))


def cpu_s(pid):
    """With that of the children that it has reaped."""
    return sum(map(int, read_proc(pid, "stat").rpartition(")")[2].split()[11:15])) / os.sysconf("SC_CLK_TCK")


def await_none(excess, what):
    try:
        wait_until(lambda: not excess())
    except TimeoutError:
        pytest.fail(f"{excess()} is too much: {what}")


class Soak:
    """A task of `run`, and a `serve` with one task that stays and others that come and go."""

    def __init__(self, lab):
        self.lab, options, webhook = lab, start_servers(lab), Webhook(lab)
        lab.dns.ttl = 1
        self.server = Server(lab, {"task": options["policy"]}, env=options["env"])
        self.alone = lab.sandbox(command=OBEDIENT, **options)
        self.remote = lab.sandbox(command=OBEDIENT, server=self.server)
        # A courier opens what it needs for its first alert.
        for sandbox in self.alone, self.remote:
            sandbox.query("first.example.org")
            webhook.wait_for(task=sandbox.records[0]["task"])
        self.rounds = 0
        self.processes = {
            **self._name("run", self.alone.family(), self.alone.pids()),
            **self._name("run --gateway", self.remote.family(), self.remote.pids()),
            **self._name("serve", self.server.process.family(),
                         {"keeper": self.server.process.pid, "proxy": self.server.proxies()[0]})}
        self.descriptors = self.measure(descriptor_count)

    @staticmethod
    def _name(command, family, pids):
        roles = {pid: role for role, pid in pids.items()}
        helpers = {pid: "outer shim" if "lychgate-shim" in read_proc(pid, "cmdline") else "courier" for pid in family}
        return {f"{command}: {role}": pid for pid, role in (helpers | roles).items() if pid and role != "workload"}

    def measure(self, gauge):
        return {name: gauge(pid) for name, pid in self.processes.items()}

    def play(self):
        self.rounds += 1
        play_round(self.alone)
        play_round(self.remote)
        booking = self.server.book("task")
        assert booking.request("GET", f"https://{API}/good", bearer(booking.env["KEY"])).text == "ok"
        assert booking.request("GET", f"https://{API}/denied").reason == "deny-rule"
        self.server.json("DELETE", booking.path)
        self.lab.run(["/bin/true"], server=self.server).check()
        self.server.metrics()

    def settle(self):
        """Fails unless all that the rounds opened is closed."""
        def excess():
            counts = self.measure(descriptor_count)
            return {name: count for name, count in counts.items() if count > self.descriptors[name]}

        await_none(excess, f"descriptors, from {self.descriptors}")

    def weigh(self):
        """Each process's memory, once the proxies have been quiet for long enough to give back what is free."""
        self.settle()
        time.sleep(1.2)
        return self.measure(memory_kb)

    def cpu_s(self):
        """Of the test and all that it has started."""
        return cpu_s(os.getpid()) + sum(self.measure(cpu_s).values())

    def play_for(self, seconds):
        start_s, start_cpu_s = time.monotonic(), self.cpu_s()
        while time.monotonic() < start_s + seconds:
            self.play()
            time.sleep(max(0, start_s + (self.cpu_s() - start_cpu_s) / SHARE_OF_A_CORE - time.monotonic()))


def play_briefly(soak):
    for rounds in 2, 3:
        for _ in range(rounds):
            soak.play()
        yield soak.weigh()


def play_long(soak):
    start_s, start_cpu_s, stages = time.monotonic(), soak.cpu_s(), []
    for stage in range(1, STAGES + 1):
        soak.play_for(start_s + MINUTES * 60 * stage / STAGES - time.monotonic())
        stages.append(soak.weigh())
    seconds = time.monotonic() - start_s
    print(f"\n{soak.rounds} rounds in {seconds:.0f} s, on {(soak.cpu_s() - start_cpu_s) / seconds:.2f} of a core; "
          f"{len(soak.alone.records)} records in the log of `run`")
    print(f"{'process':26}{'descriptors':>12}  kB of memory after each tenth")
    for name, count in soak.measure(descriptor_count).items():
        print(f"{name:26}{soak.descriptors[name]:>7} → {count:<2}", *(f"{stage[name]:6}" for stage in stages))
    return stages


def test_mixed_traffic_leaves_no_descriptor(lab):
    soak = Soak(lab)
    soak.play()
    soak.settle()


@pytest.mark.release
def test_mixed_traffic_leaves_memory_flat(lab):
    soak = Soak(lab)
    stages = list((play_long if MINUTES else play_briefly)(soak))
    warm_kb = stages[len(stages) // 2 - 1]

    def gains():
        return {name: kb for name, kb in soak.measure(memory_kb).items() if kb - warm_kb[name] >= ALLOWANCE_KB}

    await_none(gains, f"memory, from {warm_kb}")
