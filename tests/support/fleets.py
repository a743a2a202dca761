"""Groups of tasks that share limits. A task belongs to a `member`, which for gateways is one of several."""
import hashlib
import json
import os
import signal

from keyed import KEY
from lab import Server

PASSWORD = "store-9d41c7e2"


class Store:
    """Redis on the host's loopback. The gateways' user may do no more than the manual asks for."""
    port = 6379

    def __init__(self, lab, program="redis-server", socket=""):
        self.lab, self.program, self.socket = lab, program, socket
        self.start()

    def start(self):
        rights = "~lychgate:counters +eval +time +select +hget +hset +hgetall +hdel".split()
        self.server = self.lab.serve([self.program, "--bind", "127.0.0.1", "--requirepass", PASSWORD, "--save", "",
                                      *(["--unixsocket", self.socket] if self.socket else []),
                                      "--user", "gateway", "on", f">{PASSWORD}", *rights],
                                     ("127.0.0.1", self.port), side="host")

    def signal(self, number):
        os.kill(self.server.family()[-1], number)

    def stop(self):
        self.signal(signal.SIGKILL)
        self.server.wait()

    def command(self, *words, password=PASSWORD):
        return self.lab.shell(["redis-cli", "-e", *words], env={"REDISCLI_AUTH": password}).check()


class FileFleet:
    """Tasks of one user, with no gateway."""
    env = {"REAL_KEY": KEY}

    def __init__(self, lab):
        self.lab, self.folder = lab, lab.home / ".local/state/lychgate/counters"

    def join(self, policy, member):
        """Gives the options of a task."""
        return {"env": self.env, "policy": policy}

    def sandbox(self, policy, member=0):
        return self.lab.sandbox(**self.join(policy, member))

    def start(self, command, policy, member=0):
        task = self.lab.start(f"echo ready; {command}", **self.join(policy, member))
        assert task.read_line() == "ready"
        return task

    def reload(self, task, policy):
        self.lab.write(self.lab.home / "task.yaml", json.dumps(policy))
        task.signal(signal.SIGHUP)

    def budgets(self, *words):
        return self.lab.lychgate("budgets", *words)

    def counters(self):
        return json.loads(self.budgets("--json").check().stdout)["counters"]

    def write_counter(self, name, page):
        line = hashlib.sha256(page.encode()).hexdigest()[:16] + page
        self.lab.shell(f"mkdir -p {self.folder} && cat >{self.folder}/{name}.counter", line.ljust(255) + "\n").check()


class GatewayFleet(FileFleet):
    env = {"REAL_KEY": KEY, "STORE_PASSWORD": PASSWORD}

    def __init__(self, lab, **config):
        super().__init__(lab)
        self.servers, self.config = {}, config

    def join(self, policy, member):
        if member not in self.servers:
            self.servers[member] = Server(self.lab, {"task": policy}, self.config, name=f"g{member}", env=self.env)
        return {"server": self.servers[member]}

    def stop(self, member, number=signal.SIGINT):
        process = self.servers.pop(member).process
        process.signal(number)
        return process.wait()

    def reload(self, task, policy):
        self.servers[0].write_policy("task", policy)
        assert self.servers[0].reload()

    def budgets(self, *words):
        return self.lab.lychgate("budgets", "--config", self.servers[0].config_file, *words, env=self.env)


class RedisFleet(GatewayFleet):
    def __init__(self, lab, store, url=None):
        super().__init__(lab, limits=url or {"url": "redis://gateway@127.0.0.1", "password": {"env": "STORE_PASSWORD"}})
        self.store = store

    def write_counter(self, name, page):
        self.store.command("HSET", "lychgate:counters", name, page)
