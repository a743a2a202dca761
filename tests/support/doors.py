"""The ways by which a workload reaches the gateway. Each runs a shell script as the workload of a new task."""
import os

import pytest

from lab import Server


class Door:
    """The script has `sh`, `curl` and the task's variables. It writes its URLs as "$HTTPS/host/path" and "$HTTP/…"."""

    PREFIXES = "HTTPS=https:/ HTTP=http:/\n"
    marks: list[pytest.MarkDecorator] = []
    is_emulated = "LAB_TIMEOUT_S" in os.environ  # as under `make test-vm`

    def __init__(self, lab):
        self.lab = lab

    def run(self, script, **options):
        """Gives the script's output, and the Task once that has ended. `options` are those of lab.run."""
        raise NotImplementedError


class Run(Door):
    def run(self, script, **options):
        task = self.lab.run(self.PREFIXES + script, **options).check()
        return task.stdout, task


class Proxy(Door):
    def flags(self):
        return []

    def run(self, script, **options):
        gateway = self.lab.gateway("proxy", *self.flags(), **options)
        client = self.lab.shell(self.PREFIXES + script, env=gateway.env).check()
        return client.stdout, gateway.end().check()


class ProxyOverTls(Proxy):
    def flags(self):
        return ["--tls-cert", self.lab.authority.issue("localhost", "127.0.0.1")]


class BaseUrl(Proxy):
    PREFIXES = "unset HTTPS_PROXY HTTP_PROXY https_proxy http_proxy; HTTPS=$LYCHGATE_URL HTTP=$LYCHGATE_URL/http:/\n"


class Served:
    """Goes before a door, whose policy and secrets then are those of a `lychgate serve`."""

    def run(self, script, policy, env):
        return super().run(script, server=Server(self.lab, {"task": policy}, env=env))


class ServedRun(Served, Run):
    pass


class ServedProxy(Served, Proxy):
    pass


DOORS = [Run, Proxy, ProxyOverTls, BaseUrl, ServedRun, ServedProxy]
