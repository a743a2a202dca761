"""The limits in docs/bounds.md on what a task's processes hold, dial and tell: each at its figure, and one past it."""
import contextlib
import json
import os
import re
import resource
import select
import shutil
import signal
from pathlib import Path

import dnslib
import pytest
from h2.errors import ErrorCodes

from clients import slow
from http2_ends import http2_client
from keyed import API, with_key
from lab import Request, wait_until
from lab.network import PATH
from lab.process import descriptor_count, is_running
from mishaps import programs_with
from obstacles import failing
from still_clock import settle

KIB, MIB = 1 << 10, 1 << 20
URL = f"https://{API}/"


@pytest.mark.parametrize("hard_limit, limit", [(256, 256), pytest.param(17000, 16384, marks=slow)])
@pytest.mark.release
def test_the_proxys_descriptors(lab, hard_limit, limit):
    """A connection for lookups takes one."""
    def ask():
        peer = task.connect(task.name_server, 53, tls=False)
        peer.send(len(question).to_bytes(2, "big") + question)
        return peer

    resource.setrlimit(resource.RLIMIT_NOFILE, [resource.getrlimit(resource.RLIMIT_NOFILE)[1]] * 2)
    task = lab.sandbox("--allow", API, launcher=["prlimit", f"--nofile=64:{hard_limit}"])
    proxy, question = task.pids()["proxy"], dnslib.DNSRecord.question(API).pack()
    (first := ask()).read(2)
    for _ in range(limit - descriptor_count(proxy)):
        ask().read(2)
    assert descriptor_count(proxy) == limit
    waiting = ask()
    assert task.query(API).rr
    poller = select.poll()
    poller.register(waiting.socket, select.POLLIN)
    assert not poller.poll(100)
    first.close()
    assert waiting.read(2)


@pytest.mark.release
def test_the_fewest_descriptors(lab):
    lab.gateway("proxy", launcher=["prlimit", "--nofile=32"])
    refused = lab.lychgate("proxy", "--env-file", "env", launcher=["prlimit", "--nofile=31"])
    assert refused.status != 0 and "at least 32 open files" in refused.stderr


@pytest.mark.release
def test_the_proxys_memory(lab):
    with programs_with(lab, Path(__file__).parents[1] / "support/glutton.c") as folder:
        task = lab.sandbox(env={"PATH": f"{folder}:{PATH}"})
        proxy = task.pids()["proxy"]
        peer = task.connect(API, 80, tls=False)
        wait_until(lambda: "full" in task.stderr)
        assert re.search(r"VmData:\s+(\d+) kB", Path(f"/proc/{proxy}/status").read_text())[1] == str(MIB)
        peer.send("GET /".ljust(60_000, "a"))
        wait_until(lambda: task.status)
        assert task.wait().status == 125 and "out of memory" in task.stderr


def test_a_log_that_is_full(lab):
    """The shim is stopped, and so cannot end the task. The proxy does not count the log's first line."""
    task = lab.sandbox("--audit-max-size", "4K", "--allow", f"http://{API}/open")
    pids, peer = task.pids(), task.connect(API, 80, tls=False)
    limit = len(task.log.read_bytes().splitlines(keepends=True)[0]) + 4 * KIB + 8 * MIB
    os.kill(pids["shim"], signal.SIGSTOP)
    with contextlib.suppress(ConnectionError, EOFError):
        while (room := limit - task.log.stat().st_size) >= 0:
            assert is_running(pids["proxy"])
            peer.send_request(Request("GET", "/" + "a" * min(room // 2, 60_000), {"Host": API}))
            peer.read_response()
    wait_until(lambda: not is_running(pids["proxy"]), "the proxy's end")
    with contextlib.suppress(ProcessLookupError):
        os.kill(pids["shim"], signal.SIGCONT)
    assert task.wait().status == 125 and "the task did not stop" in task.stderr
    *_, last_allowed, overrun, _ = [0, *(match.end() for match in re.finditer(b"\n", task.log.read_bytes()))]
    assert last_allowed <= limit < overrun


@pytest.mark.parametrize("size, goaway", [(256 * KIB, None), (256 * KIB + 1, ErrorCodes.ENHANCE_YOUR_CALM)])
def test_a_refused_http2_head(lab, size, goaway):
    client = http2_client(lab.sandbox(), API)
    size -= len(f":methodGET:schemehttps:authority{API}:path/") + 4 * len(": \r\n")
    fields = [("x", "y" * (min(left, 4000) - len("x: \r\n"))) for left in range(size, 0, -4000)]
    stream = client.open("GET", API, "/", fields)
    client.wait_for(lambda: stream.has_ended or client.goaway)
    assert client.goaway == goaway


@pytest.mark.parametrize("count, is_ended", [(4096, False), (4097, True)])
def test_http2_frames_that_wait_to_be_sent(lab, count, is_ended):
    """The proxy reads all these streams at once, and owes each a refusal, since the client has too many open."""
    def frame(kind, flags, stream, payload):
        return len(payload).to_bytes(3, "big") + bytes([kind, flags]) + stream.to_bytes(4, "big") + payload

    task = lab.sandbox(policy={"allow": [{"rule": f"http://{API}", "json": {"a": "absent"}}]})
    client, proxy = http2_client(task, API, tls=False), task.pids()["proxy"]
    for _ in range(256):
        client.open("POST", API, is_last=False, scheme="http")
    settle(task)
    os.kill(proxy, signal.SIGSTOP)
    client.peer.send(b"".join(frame(1, 5, 513 + 2 * number, b"\x82") for number in range(count)))
    os.kill(proxy, signal.SIGCONT)
    refusal = frame(3, 0, 511 + 2 * count, ErrorCodes.REFUSED_STREAM.to_bytes(4, "big"))
    heard = b""
    while refusal not in heard and (piece := client.peer.socket.recv(MIB)):
        heard += piece
    assert heard.endswith(ErrorCodes.ENHANCE_YOUR_CALM.to_bytes(4, "big")) == is_ended


@pytest.mark.parametrize("count, status", [(8, 200), (9, 502)])
def test_addresses_from_a_name_server(lab, count, status):
    lab.https(API)
    lab.dns.names[API] = lab.addresses("closed.example.com")[:1] * (count - 1) + lab.addresses(API)[:1]
    assert lab.sandbox("--allow", API).request("GET", URL).status == status


@pytest.mark.parametrize("count, status", [(16, 200), (17, 502)])
def test_pinned_addresses(lab, count, status):
    lab.https(API)
    addresses = lab.addresses("closed.example.com")[:1] * (count - 1) + lab.addresses(API)[:1]
    task = lab.sandbox(policy={"allow": [API], "upstream": {"hosts": {API: addresses}}})
    assert task.request("GET", URL).status == status


def test_a_scheme_word(lab):
    lab.https(API)
    task = lab.sandbox(**with_key())
    values = [f"{'x' * size} {task.env['KEY']}" for size in (24, 25)]
    reasons = [task.request("GET", URL, {"Authorization": value}).reason for value in values]
    assert reasons == [None, "foreign-credential"]


def test_the_systems_roots(lab):
    bundle = Path("/etc/ssl/certs/ca-certificates.crt")
    roots = bundle.read_bytes()
    assert roots == lab.authority.file.read_bytes()
    lab.defer(bundle.write_bytes, roots)
    for size, status in (4 * MIB, 0), (4 * MIB + 1, 125):
        bundle.write_bytes(roots.ljust(size, b"\n"))
        task = lab.run("true", "--allow", f"passthrough://{API}")
        assert task.status == status and ("larger than 4194304 bytes" in task.stderr) == bool(status)


def test_the_prefix_of_an_interface(lab):
    def is_taken(bits):
        flags = "--interface", "absent0", "--address", f"10.0.0.1/{bits}", "--env-file", "env"
        return "from /8 to /31" not in lab.lychgate("attach", *flags).stderr

    assert [is_taken(bits) for bits in (7, 8, 31, 32)] == [False, True, True, False]


@pytest.mark.release
@pytest.mark.parametrize("size, kind", [(256 * MIB, "tmpfs"), (256 * MIB + 1, "overlayfs")])
def test_a_copied_scratch_folder(lab, size, kind):
    os.truncate(lab.write("large", ""), size - 4 * KIB)
    task = lab.run("stat -fc %T .", "--mount", ".:scratch", under=failing("EOPNOTSUPP", "fsetxattr"))
    assert task.check().stdout == f"{kind}\n"


@slow
@pytest.mark.parametrize("size, shown", [(512 * MIB, "tracked\n"), (512 * MIB + 1, "")])
def test_a_git_index(lab, host, size, shown):
    host("new .; echo tracked >.env; git add .env; git commit -qm env")
    os.truncate(lab.work / ".git/index", size)
    assert lab.run("cat .env").check().stdout == shown


def test_includes_of_a_git_config(lab):
    """git itself gives up at the same depth."""
    lab.shell("git init -q && git config include.path 1").check()
    for depth in range(1, 12):
        lab.write(f".git/{depth}", f"[include]\npath = {depth + 1}\n[http]\nextraheader = hunter2\n")
    assert lab.run("grep -l hunter2 .git/[0-9]*").stdout == ".git/11\n"


@pytest.mark.parametrize("count", [8, 9])
def test_hidden_files_that_are_named(lab, count):
    for number in range(count):
        lab.write(f".env.k{number}", "hunter2")
    told = lab.run("true").check().stderr
    assert told.count(".env.k") == 8 and ("and 1 more" in told) == (count == 9)


@pytest.mark.parametrize("count", [10, 11])
def test_hints_at_missing_programs(lab, count):
    names = [f"tool{number}" for number in range(count)]
    for name in names:
        lab.write(lab.home / "bin" / name, "#!/bin/sh\n", 0o755)
    assert lab.run("; ".join(names), env={"PATH": f"{lab.home}/bin:{PATH}"}).stderr.count("--tool") == 10


def test_the_path_of_a_sender(lab):
    folder = lab.work / ("a" * (255 - len(f"{lab.work}//b")))
    folder.mkdir()
    for name in "b", "cd":
        shutil.copy("/bin/bash", folder / name)
    task = lab.run("; ".join(f"{folder}/{name} -c 'exec 3<>/dev/tcp/192.0.2.{number}/80; read <&3'"
                             for number, name in enumerate(["b", "cd"], 1)))
    assert [record["program"] for record in task.events("connect")] == [f"{folder}/b", f"{folder}/c"]


@pytest.mark.parametrize("size", [80, 81])
def test_a_command_in_a_list_of_tasks(steer, size):
    command = ["sh", "-c", "echo ready; read -r _"]
    command.append("x" * (size - len("sh -c 'echo ready; read -r _' ")))
    steer.sandbox(command=command)
    assert steer("ps").stdout.endswith("x\n" if size == 80 else "x…\n")


@pytest.mark.parametrize("more", [0, 1])
def test_a_command_in_the_api(steer, more):
    """What stands before an argument counts as it does in JSON."""
    command = ["sh", "-c", "echo ready; read -r _"]
    room = 16 * KIB - len(json.dumps(command, separators=(",", ":"))[1:-1])
    steer.sandbox(command=[*command, "x" * (room + more)])
    assert steer.tasks()[0]["argv"] == [*command, "x" * room]
