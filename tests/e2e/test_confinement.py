"""What a taken-over proxy could not do, and how the processes that hold secrets are kept from giving them away."""
import contextlib
import os
import re
import signal
import socket
from pathlib import Path

import pytest

from alerted import Webhook, to_webhook
from keyed import API, KEY, call, from_source, keys_seen, with_key
from lab import python, wait_until
from lab.network import CHECKOUT, owner
from lab.process import read_proc
from mishaps import programs_with
from obstacles import refusing

pytestmark = pytest.mark.release

TESTS = Path(__file__).parent
PROBE = TESTS.parent / "support/proxy_probe.c"
ATTEMPTS = re.findall(r"PROBE\((\w+)\),", PROBE.read_text())
DUMPING = ["prlimit", "--core=unlimited"]


@pytest.fixture(scope="module")
def probed(workers_lab):
    """A folder with the programs as they were built, but that they also load the probe."""
    with programs_with(workers_lab, PROBE) as folder:
        yield folder


def set_targets(lab, user):
    """Makes a file, two sockets and a process, all of them open to the user."""
    os.chown(lab.write(lab.files / "notes", "the user's own", 0o666), owner(user), owner(user))
    for address in (str(lab.files / "control.sock"), "\0control".ljust(108, "\0")):
        lab.defer(socket.create_server(address, family=socket.AF_UNIX).close)
    (lab.files / "control.sock").chmod(0o666)
    # Yama lets only ancestors trace a process, unless it says otherwise: PR_SET_PTRACER, PR_SET_PTRACER_ANY.
    target = lab.spawn(python("""
        import ctypes, sys
        ctypes.CDLL(None).prctl(0x59616d61, ctypes.c_long(-1))
        print(hex(id(sys)))
        sys.stdin.read()"""), user=user)
    lab.write(lab.files / "target", f"{target.pid} {target.read_line()}")
    return target


@pytest.mark.parametrize("launcher", [[], refusing("ENOSYS", "landlock_create_ruleset")], ids=["", "no Landlock"])
def test_the_proxy_reaches_no_file_socket_program_or_process(lab, user, probed, launcher):
    api, target = lab.https(API), set_targets(lab, user)
    screen, terminal = os.openpty()
    os.fchown(terminal, owner(user), owner(user))
    # An ordinary user's lab gives each program a user namespace, and none may trace across those.
    beside = [] if owner("alice") else ["nsenter", f"--target={target.pid}", "--user", "--preserve-credentials"]
    options = with_key()
    options["env"]["PATH"] = f"{probed}:/usr/bin:/bin"
    sandbox = lab.sandbox(user="root" if beside else user, under=beside + launcher, stderr=terminal, **options)
    assert call(sandbox).status == 200
    assert keys_seen(api) == [f"Bearer {KEY}"]
    sandbox.wait().check()

    os.write(terminal, b"end\n")
    with open(screen) as shown, open(terminal):
        outcomes = {(stage, name): outcome for stage, name, outcome in map(str.split, iter(shown.readline, "end\n"))}
    assert {name: outcomes["unconfined", name] for name in ATTEMPTS} == dict.fromkeys(ATTEMPTS, "done")
    confined = {name: outcomes["confined", name] for name in ATTEMPTS}
    assert set(confined.values()) <= {"EPERM", "EACCES", "EBADF"}, confined
    assert len(outcomes) == 2 * len(ATTEMPTS) > 0


def dumps_core(lab, *arguments):
    """Crashes a command while it reads a pipe, whose name stands for {}, with no limit on the size of a core."""
    def open_pipe():
        assert process.status is None, repr(process.wait())
        with contextlib.suppress(OSError):
            return os.open(pipe, os.O_WRONLY | os.O_NONBLOCK)

    pipe = lab.files / "pipe"
    os.mkfifo(pipe)
    process = lab.spawn([word.format(pipe) for word in arguments])
    lab.defer(os.close, wait_until(open_pipe, "the pipe to be read"))
    lab.shell([*DUMPING, "--pid", process.pid]).check()
    os.kill(process.pid, signal.SIGSEGV)
    ending = os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)
    assert ending.si_status == signal.SIGSEGV
    return ending.si_code == os.CLD_DUMPED


def test_an_ordinary_program_would_dump_core(lab):
    assert dumps_core(lab, "cat", "{}")


@pytest.mark.parametrize("command", [
    "run --policy {} true", "check {}", "audit resend --policy {}", "serve --config {}",
    "proxy --policy {} --listen 127.0.0.1:0 --env-file env", "attach --policy {} --netns none --env-file env",
])
def test_no_command_dumps_core(lab, command):
    assert not dumps_core(lab, "lychgate", *command.split())


def is_dumpable(pid):
    """The kernel gives the files of a process that is not to root."""
    return os.stat(f"/proc/{pid}/environ").st_uid == owner("alice")


def test_nor_does_the_proxy_a_courier_a_worker_or_a_secrets_command(lab):
    def with_command(*words):
        return [pid for pid in sandbox.family() if read_proc(pid, "cmdline").split("\0")[:2] == list(words)]

    Webhook(lab)
    lab.https(API)
    source = {"command": ["sh", "-c", f"mkdir ~/ran && echo {KEY} || exec sleep 60"], "ttl": "1s"}
    sandbox = lab.sandbox(policy=to_webhook() | from_source(source), under=DUMPING)
    asked = f"GET / HTTP/1.1\r\nHost: {API}\r\nAuthorization: Bearer {sandbox.env['KEY']}\r\n\r\n"
    [command] = wait_until(lambda: sandbox.connect(API).send(asked) or with_command("sleep", "60"), "a renewal")
    keeper, courier, worker = with_command("lychgate", "run")
    assert not any(map(is_dumpable, (keeper, courier, worker, sandbox.pids()["proxy"])))
    assert is_dumpable(command) and re.search(r"Max core file size +0 ", read_proc(command, "limits"))
    os.kill(command, signal.SIGKILL)


@pytest.mark.parametrize("program", ["lychgate", "lychgate-shim"])
def test_the_programs_are_hardened(lab, program):
    elf = lab.shell(["readelf", "--wide", "--segments", "--dynamic", "--dyn-syms", lab.bin / program]).check().stdout
    marks = {"PIE": r"FLAGS_1.* PIE", "RELRO": "GNU_RELRO", "immediate binding": "BIND_NOW",
             "no executable stack": r"GNU_STACK.* RW  ", "stack protection": "__stack_chk_fail",
             "_FORTIFY_SOURCE": r"__v?snprintf_chk"}
    assert [name for name, pattern in marks.items() if not re.search(pattern, elf)] == []


def test_every_test_that_the_threat_model_names_exists():
    page = (CHECKOUT / "docs/threat-model.md").read_text()
    named = re.findall(r"`(test_\w+\.py)::(\w+)`", page)
    assert len(named) == page.count("`test_") > 0
    assert [(file, test) for file, test in named if f"def {test}(" not in (TESTS / file).read_text()] == []
