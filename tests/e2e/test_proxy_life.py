"""How a `lychgate proxy` starts, is steered and ends, and that no door serves anything after its task."""
import contextlib
import fcntl
import json
import os
import queue
import signal
import socket
import threading
from pathlib import Path

import pytest

from keyed import API, KEY, bearer, keys_seen, with_key
from lab import Namespace, Response, wait_until
from lab.network import HOST_ADDRESS
from lab.process import is_running
from lab.wire import TIMEOUT_S
from steering import reload

OTHER = "other.example.com"


def get(gateway, host=API, headers=(), peer=None):
    return gateway.request("GET", f"/t/{gateway.token}/{host}/", headers, peer)


def test_the_env_file_has_what_clients_need_and_no_secret(lab, user):
    gateway = lab.gateway("proxy", "--listen", "127.0.0.1:8123", user=user, **with_key())
    env, ca = gateway.env, Path(f"{gateway.env_file}.ca.pem")
    proxy = f"http://lychgate:{gateway.token}@127.0.0.1:8123"
    assert [env[name] for name in ("HTTPS_PROXY", "HTTP_PROXY", "https_proxy", "http_proxy")] == [proxy] * 4
    assert env["LYCHGATE_URL"] == f"http://127.0.0.1:8123/t/{gateway.token}"
    assert env["SSL_CERT_FILE"] == env["NODE_EXTRA_CA_CERTS"] == env["REQUESTS_CA_BUNDLE"] == str(ca)
    assert ca.read_text().count("BEGIN") == 1
    assert gateway.env_file.stat().st_mode & 0o777 == 0o600
    assert env["KEY"] and KEY not in gateway.env_file.read_text()
    sourced = lab.shell(f"set -a; . {gateway.env_file}; env", user=user).check().stdout
    assert set(gateway.env_file.read_text().splitlines()) <= set(sourced.splitlines())


@pytest.mark.parametrize("listen, host, is_open", [(None, "127.0.0.1", False), ("0", "127.0.0.1", False),
                                                   (":0", "127.0.0.1", False), ("localhost:0", "localhost", False),
                                                   ("[::1]:0", "::1", False), ("0.0.0.0:0", "127.0.0.1", True)])
def test_it_listens_on_the_loopback_unless_told_otherwise(lab, listen, host, is_open):
    gateway = lab.gateway("proxy", *(["--listen", listen] if listen else []))
    assert gateway.url.hostname == host and get(gateway).reason == "not-allowed"
    with socket.socket() as probe:
        assert (probe.connect_ex((HOST_ADDRESS, gateway.url.port)) == 0) == is_open
    assert ("in the clear" in gateway.end().stderr) == is_open


@pytest.mark.parametrize("flags, complaint", [
    ("", "--env-file FILE"),
    ("--env-file missing/env", "cannot write missing/env"),
    ("--env-file .", "not a regular file"),
    ("--env-file env --listen example.com:80", 'cannot listen on "example.com:80"'),
    ("--env-file env --listen 127.0.0.1:65536", "cannot listen on"),
    ("--env-file env --listen 8001", "127.0.0.1:8001: Address already in use"),
    ("--env-file env --advertise a/b", "cannot advertise"),
    ("--env-file env --tls-key junk", "--tls-cert"),
    ("--env-file env --tls-cert junk", "junk: there is no certificate"),
    ("--env-file env --tls-cert named.pem", "--advertise: clients are sent to 127.0.0.1"),
    ("--env-file env --tls-cert named.pem --advertise b.example.com", "clients are sent to b.example.com"),
    ("--env-file env --allow ftp://example.com", "ftp"),
    ("--env-file env --use openai", "OPENAI_API_KEY"),
    ("--env-file env --mount .", "unknown flag --mount"),
])
def test_bad_input_exits_2_and_leaves_no_env_file(lab, flags, complaint):
    lab.http("localhost", port=8001)
    lab.write("junk", "no PEM")
    lab.write("named.pem", lab.authority.issue("a.example.com").read_text())
    failed = lab.lychgate("proxy", "--result", "result", *flags.split())
    assert failed.status == 2 and complaint in failed.stderr
    assert json.loads((lab.work / "result").read_text())["exit"] == 2
    assert sorted(os.listdir(lab.work)) == ["junk", "named.pem", "result"]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_it_in_good_order(lab, number):
    gateway = lab.gateway("proxy")
    get(gateway)
    assert f"--allow 'GET {API}" in gateway.end(number).check().stderr
    assert [gateway.records[-1][key] for key in ("event", "ended_by", "exit")] == ["task.end", "signal", 0]
    assert gateway.records[0]["door"] == "proxy" and gateway.result["denials"][0]["host"] == API
    assert not list(gateway.env_file.parent.glob("*.env*"))


def test_a_successors_env_file_is_left_alone(lab):
    first = lab.gateway("proxy")
    second = lab.spawn(["lychgate", "proxy", "--env-file", first.env_file])
    wait_until(lambda: "listens" in second.stderr, "the second to be ready")
    first.end()
    assert first.token not in first.env_file.read_text() and Path(first.env["SSL_CERT_FILE"]).exists()


def test_a_file_that_the_user_took_for_an_input_is_not_lost(lab):
    own, spare = lab.write(".env", "MINE=1\n"), lab.work / ".env.old"
    gateway = lab.spawn(["lychgate", "proxy", "--env-file", ".env"])
    wait_until(lambda: "listens on" in gateway.stderr)
    assert "HTTPS_PROXY=" in own.read_text() and str(spare) in gateway.stderr
    gateway.signal(signal.SIGTERM)
    gateway.wait().check()
    lab.write(own, "MINE=2\n")
    assert lab.lychgate("proxy", "--env-file", ".env", "--use", "openai").status == 2
    assert (spare.read_text(), (lab.work / ".env.old2").read_text()) == ("MINE=1\n", "MINE=2\n")


def test_a_start_that_fails_removes_a_killed_tasks_env_file_but_not_a_running_ones(lab):
    first = lab.gateway("proxy")
    again = ["proxy", "--env-file", first.env_file, "--use", "openai"]
    assert lab.lychgate(*again).status == 2 and first.token in first.env_file.read_text()
    first.signal(signal.SIGKILL)
    first.wait()
    assert lab.lychgate(*again).status == 2 and not first.env_file.exists()
    assert not Path(f"{first.env_file}.old").exists()


def test_it_is_steered_like_any_task_and_a_reload_keeps_its_ca_and_placeholders(lab, steer):
    api, _ = lab.https(API), lab.https(OTHER)
    options = with_key()
    gateway = lab.gateway("proxy", "--name", "job", **steer.options(options))
    assert [task["id"] for task in steer.tasks()] == ["job"]
    assert get(gateway, OTHER).status == 403
    steer("grant", "job", OTHER).check()
    assert get(gateway, OTHER).status == 200
    assert "sandbox" in steer("exec", "job", "--", "true").stderr

    reload(lab, gateway, options["policy"] | {"deny": [f"{API}/closed"]})
    headers = {"Host": API} | bearer(gateway.env["KEY"])
    assert gateway.request("GET", "/", headers, gateway.tunnel(f"{API}:443", API)).status == 200
    assert gateway.request("GET", f"https://{API}/closed", gateway.login).reason == "deny-rule"
    assert keys_seen(api) == [f"Bearer {KEY}"]
    steer("stop", "job").check()
    assert gateway.wait().result["ended_by"] == "stop"


def test_stop_on_ends_it(lab):
    gateway = lab.gateway("proxy", policy={"stop-on": ["not-allowed"]})
    with pytest.raises((EOFError, ConnectionError)):
        get(gateway)
    assert (gateway.wait().status, gateway.result["ended_by"]) == (137, "stop")
    assert not gateway.env_file.exists()


def test_a_full_log_ends_it(lab):
    gateway = lab.gateway("proxy", "--audit-max-size", "4K")
    with pytest.raises((EOFError, ConnectionError)):
        wait_until(lambda: get(gateway).status != 403)
    assert (gateway.wait().result["ended_by"], gateway.result["limit"]) == ("limit", "audit")
    assert gateway.events("limit", limit="audit")


@pytest.mark.parametrize("victim", ["keeper", "proxy"])
def test_the_port_closes_when_a_process_is_killed(lab, victim):
    gateway = lab.gateway("proxy")
    keeper, proxy = gateway.family()
    os.kill(keeper if victim == "keeper" else proxy, signal.SIGKILL)
    assert gateway.wait().status == (-signal.SIGKILL if victim == "keeper" else 125)
    wait_until(lambda: not is_running(proxy), "the proxy to go")
    with pytest.raises(ConnectionRefusedError):
        gateway.connect()


@pytest.fixture
def sink(lab):
    """A server that reads nothing until the event is set."""
    may_read = threading.Event()
    lab.raw("sink.example.com", lambda peer: (may_read.wait(), peer.read_to_end()), 9000, tls=False)
    yield may_read
    may_read.set()


def clog(peer):
    peer.socket.settimeout(0.1)
    with contextlib.suppress(TimeoutError):
        while True:
            peer.send(bytes(1 << 20))


def test_what_is_under_way_is_cut_at_the_end(lab, sink):
    gateway = lab.gateway("proxy", "--allow", "tcp://sink.example.com:9000")
    clog(gateway.tunnel("sink.example.com:9000"))
    gateway.signal(signal.SIGTERM)
    wait_until(lambda: gateway.events("close"), "the tunnel's end", timeout_s=8)
    assert gateway.wait().events("close")[0]["error"] == "the task ended"


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
@pytest.mark.parametrize("door", ["proxy", "attach"])
def test_neither_end_takes_a_transfer_that_was_cut_for_a_whole_one(lab, door, number):
    endings = queue.Queue()

    def take_part(peer):
        peer.send(peer.read(5))
        try:
            endings.put(peer.read_to_end())
        except ConnectionResetError:
            endings.put("reset")

    lab.raw("sink.example.com", take_part, 9000, tls=False)
    container = Namespace(lab) if door == "attach" else lab
    flags = ["--allow", "tcp://sink.example.com:9000"]
    gateway = container.attach(*flags) if door == "attach" else lab.gateway(door, *flags)
    client = container.spawn(["curl", "-sSNp", "--http0.9", "-X", "part\n", "http://sink.example.com:9000"],
                             env=gateway.env)
    assert client.read_line() == "part"
    gateway.signal(number)
    assert (endings.get(timeout=TIMEOUT_S), "reset by peer" in client.wait().stderr) == ("reset", True)


def test_a_client_that_outlives_a_sandbox_begins_nothing_while_its_last_bytes_drain(lab, sink):
    api = lab.https(API, lambda _: Response(200, "ok"))
    sandbox = lab.sandbox("--allow", API, "--allow", "tcp://sink.example.com:9000")
    address, kept = sandbox.resolve(API), sandbox.connect(API)
    clog(sandbox.connect("sink.example.com", 9000, tls=False))
    sandbox.send("\n")

    def is_turned_away():
        with contextlib.suppress(OSError):
            probe = sandbox.socket()
            probe.connect((address, 443))
            sandbox.tls_context().wrap_socket(probe, server_hostname=API).close()
            return False
        return True

    wait_until(is_turned_away, "the link to close")
    kept.send(f"GET / HTTP/1.1\r\nHost: {API}\r\n\r\n")
    assert "the task has ended" in kept.read_response().text
    assert api.connections == 0
    sink.set()


def test_a_signal_that_comes_after_the_end_costs_no_result(lab):
    """Its standard error is full, so it waits between the task's end and the result."""
    reader, writer = os.pipe()
    with open(reader, "rb") as errors:
        with open(writer, "wb") as full:
            full.write(b" " * fcntl.fcntl(writer, fcntl.F_GETPIPE_SZ))
            full.flush()
            gateway = lab.gateway("proxy", "--json", stderr=writer)
        gateway.signal(signal.SIGTERM)
        wait_until(lambda: not gateway.env_file.exists(), "the task's end")
        for number in signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGQUIT, signal.SIGUSR1:
            gateway.signal(number)
        told = errors.read()
    assert gateway.wait().check().result == json.loads(told)
