"""Tasks that have a runtime folder, and the commands that steer them."""
import json
import signal

from lab import wait_until

API = "api.example.com"


class Steering:
    def __init__(self, lab, user):
        self.lab, self.user = lab, user
        self.folder = lab.home / "runtime"
        self.folder.mkdir(mode=0o700)
        self.env = {"XDG_RUNTIME_DIR": self.folder}

    @property
    def sockets(self):
        return sorted((self.folder / "lychgate").iterdir())

    def options(self, options):
        return {"user": self.user, **options, "env": self.env | options.get("env", {})}

    def sandbox(self, *flags, name="job", **options):
        return self.lab.sandbox("--name", name, *flags, **self.options(options))

    def start(self, command, *flags, name="job", **options):
        return self.lab.start(command, "--name", name, *flags, **self.options(options))

    def __call__(self, *arguments, **options):
        return self.lab.lychgate(*arguments, **self.options(options))

    def tasks(self):
        return json.loads(self("ps", "--json").check().stdout)["tasks"]


def actions(task):
    return [record["action"] for record in task.events("policy")]


def await_action(task, action, count=1):
    wait_until(lambda: actions(task).count(action) >= count, f"a policy record of {action}")


def reload(lab, task, policy, action="reload"):
    """Replaces the file of a task that was given `policy=`, and waits for the record of `action`."""
    count = actions(task).count(action)
    lab.write(lab.home / "task.yaml", policy if isinstance(policy, str) else json.dumps(policy))
    task.signal(signal.SIGHUP)
    await_action(task, action, count + 1)
