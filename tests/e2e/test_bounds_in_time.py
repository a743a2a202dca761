"""Each wait in docs/bounds.md goes on until just before its limit, and has ended just after. The clock is held."""
import contextlib
import fcntl
import hashlib
import json
import os
import resource
import select
import signal
import socket
import threading
from types import SimpleNamespace

import pytest

from alerted import HOOKS, Webhook, to_webhook
from http2_ends import http2_client
from keyed import API, KEY, bearer, call, with_key
from lab import USERS, Request, wait_until
from lab.process import descriptor_count, is_running, read_proc
from lab.server import api_request
from logs import request
from steering import actions, await_action

GET = Request("GET", "/", {"Host": API})


def news_on(peer):
    return lambda: select.select([peer.socket], [], [], 0)[0]


def stall(peer):
    peer.read_to_end()


def send(task, port=80):
    peer = task.connect(API, port, tls=False)
    peer.send_request(GET)
    return peer


def keyed(clock, **settings):
    options = with_key(**settings)
    return options | {"env": options["env"] | clock.env}


def test_reaching_a_server(lab, clock):
    api = lab.raw(API, stall, tls=False)
    task = lab.sandbox("--allow", API, env=clock.env)
    peer = task.connect(API)
    clock.hold()
    peer.send_request(GET)
    wait_until(lambda: api.peers)
    clock.check_limit(task, 30, lambda: task.events("response"))
    assert peer.read_response().status == 504


def test_a_silent_connection(lab, clock):
    api = lab.raw(API, stall, 80, tls=False)
    task = lab.sandbox("--allow", f"tcp://{API}:80", "--timeout", "none", env=clock.env)
    clock.hold()
    peer = task.connect(API, 80, tls=False)
    wait_until(lambda: api.peers)
    clock.check_limit(task, 3600, news_on(peer))


def test_a_pooled_connection(lab, clock):
    api = lab.http(API)
    task = lab.sandbox("--allow", f"http://{API}", env=clock.env)
    clock.hold()
    assert send(task).read_response().status == 200
    clock.check_limit(task, 60, lambda: api.peers[0].socket.fileno() < 0)


def test_a_server_that_may_speak_http2(lab, clock):
    api = lab.raw(API, stall, 80, tls=False)
    task = lab.sandbox("--allow", f"http://{API}", env=clock.env)
    clock.hold()
    http2_client(task, API, tls=False).open("GET", API, scheme="http")
    wait_until(lambda: api.peers)
    clock.check_limit(task, 5, lambda: api.peers[0].socket.fileno() < 0)


def test_a_silent_name_server(lab, clock):
    with lab.inside("internet"), socket.socket(type=socket.SOCK_DGRAM) as server:
        server.bind((lab.addresses("dns.example.com")[0], 5353))
        server.setblocking(False)
        policy = {"allow": [f"http://{API}"], "upstream": {"dns": ["%s:%d" % server.getsockname()]}}
        task = lab.sandbox(policy=policy, env=clock.env)
        clock.hold()
        peer = send(task)
        clock.advance(task, 0)
        assert server.recv(512) and server.recv(512)
        clock.check_limit(task, 2, lambda: select.select([server], [], [], 0)[0])
        clock.hold()
        clock.advance(task, 4)
        assert "cannot resolve" in peer.read_response().text


def test_a_silent_denied_connection(lab, clock):
    task = lab.sandbox(env=clock.env)
    clock.hold()
    clock.check_limit(task, 0.25, news_on(task.connect(API, 80, tls=False)))


def test_a_stranger_at_the_proxy_port(lab, clock):
    gateway = lab.gateway("proxy", env=clock.env)
    clock.hold()
    clock.check_limit(gateway, 5, news_on(gateway.connect()))


def test_an_approval(steer, clock):
    task = steer.sandbox(policy={"ask": [f"http://{API}"]}, env=clock.env)
    clock.hold()
    peer = send(task)
    await_action(task, "hold")
    clock.check_limit(task, 120, news_on(peer))
    assert "within two minutes" in peer.read_response().text and actions(task) == ["hold", "lapse"]


def test_what_may_be_the_start_of_a_secret(lab, clock):
    def answer(peer):
        peer.read_request()
        peer.send(f"HTTP/1.1 200 OK\r\nContent-Length: 99\r\n\r\n{KEY[:6]}")
        stall(peer)

    lab.raw(API, answer)
    task = lab.sandbox(**keyed(clock))
    peer = task.connect(API)
    clock.hold()
    peer.send_request(GET)
    peer.read_response_head()
    clock.check_limit(task, 0.1, news_on(peer))
    assert len(peer.read(6)) == 6


def test_a_silent_secret_command(lab, clock):
    clock.hold()
    credential = {"secret": {"command": ["sh", "-c", "echo begun >&2; exec sleep 99"]}, "env": "KEY", "scope": [API]}
    task = lab.start("true", policy={"credentials": {"example": credential}}, env=clock.env)
    wait_until(lambda: "begun" in task.stderr)
    clock.check_limit(task, 60, lambda: "printed nothing for 60 seconds" in task.stderr)
    assert task.wait().status == 125


def test_a_silent_token_server(lab, clock):
    login = lab.raw("login.example.com", stall)
    oauth2 = {"token-url": "https://login.example.com/", "client-id": "agent", "client-secret": {"env": "SECRET"}}
    task = lab.sandbox(policy={"credentials": {"example": {"oauth2": oauth2, "env": "KEY", "scope": [API]}}},
                       env=clock.env | {"SECRET": KEY})
    peer = task.connect(API)
    clock.hold()
    peer.send_request(Request("GET", "/", {"Host": API, **bearer(task.env["KEY"])}))
    wait_until(lambda: login.peers)
    clock.check_limit(task, 20, lambda: task.events(reason="credential-error"))
    assert peer.read_response().reason == "credential-error"


def test_a_silent_receiver_of_alerts(lab, clock):
    hook = lab.raw(HOOKS, stall)
    task = lab.sandbox(policy=to_webhook(), env=clock.env)
    clock.hold()
    assert task.request("GET", f"http://{API}/").status == 403
    wait_until(lambda: clock.advance(task, 0) or hook.peers or clock.advance(task, 0.5))
    clock.check_limit(task, 10, lambda: hook.peers[0].socket.fileno() < 0)
    hook.close()


def test_alerts_that_are_owed_at_the_end(lab, clock):
    lab.raw(HOOKS, stall)
    task = lab.start("echo ready; read -r _", policy=to_webhook(), env=clock.env)
    task.read_line()
    clock.hold()
    task.send("\n")
    wait_until(lambda: task.events("task.end"))
    clock.advance(task, 2.9)
    assert "not delivered" not in task.stderr
    clock.advance(task, 0.2)
    assert "not delivered" in task.wait().stderr


def test_a_denial_that_is_written_just_after_the_keeper_was_killed(lab, clock):
    """The test writes it, in the place of a slow proxy, once the courier has seen the keeper go."""
    hook = Webhook(lab)
    gateway = lab.gateway("proxy", policy=to_webhook(), env=clock.env)
    family = gateway.family()
    [proxy] = [pid for pid in family if "internal-proxy" in read_proc(pid, "cmdline")]
    clock.hold()
    gateway.signal(signal.SIGKILL)
    wait_until(lambda: not is_running(proxy), "the proxy's end")
    clock.advance(SimpleNamespace(family=lambda: family), 0.3)
    last = gateway.log.read_bytes().splitlines()[-1]
    record = {key: json.loads(last)[key] for key in ("v", "task", "seq", "time")}
    record |= {"seq": record["seq"] + 1, **request("GET", API, "/", reason="not-allowed")}
    with gateway.log.open("a") as log:
        print(json.dumps(record | {"prev": hashlib.sha256(last).hexdigest()}, separators=(",", ":")), file=log)
    clock.release()
    wait_until(lambda: not any(map(is_running, family)), "the courier's end")
    assert [alert["host"] for alert in hook.alerts] == [API]


def test_alerts_that_a_gateway_owes(lab, serve, clock):
    lab.raw(HOOKS, stall)
    server = serve({"build": to_webhook()}, env=clock.env)
    task = server.book("build")
    clock.hold()
    server.json("DELETE", task.path)
    clock.advance(server.process, 24.9)
    assert "not delivered" not in server.process.stderr
    clock.advance(server.process, 0.2)
    wait_until(lambda: "not delivered" in server.process.stderr)


def test_a_locked_store(lab, clock):
    lab.https(API)
    task = lab.sandbox(**keyed(clock, **{"shared-budget": {"requests": 9}}))
    assert task.request("GET", f"https://{API}/", bearer(task.env["KEY"])).status == 200
    folder, peer = os.open(lab.home / ".local/state/lychgate/counters", os.O_RDONLY), task.connect(API)
    lab.defer(os.close, folder)
    fcntl.flock(folder, fcntl.LOCK_EX)
    clock.hold()
    peer.send_request(Request("GET", "/", {"Host": API, **bearer(task.env["KEY"])}))
    clock.check_limit(task, 1, lambda: task.events(reason="store-unavailable"))


def test_the_grace_after_the_timeout(lab, clock):
    task = lab.start("trap 'echo term' TERM; echo ready; while :; do read -r _; done", env=clock.env)
    task.read_line()
    clock.hold()
    clock.advance(task, 3600)
    assert task.read_line() == "term"
    workload = task.pids()["workload"]
    clock.check_limit(task, 5, lambda: not os.path.exists(f"/proc/{workload}"))
    assert task.wait().status == 124


def test_an_idle_client_of_a_gateway(serve, clock):
    server = serve({"build": {}}, env=clock.env)
    clock.hold()
    with contextlib.closing(server.connect()) as peer:
        peer.send_request(api_request("GET", "/v1/tasks"))
        peer.read_response()
        clock.check_limit(server.process, 120, news_on(peer))


def test_a_client_that_never_starts_its_task(serve, clock):
    server = serve({"build": {}}, {"clients": [{"user": USERS[-1], "policies": ["build"]}]}, env=clock.env)
    clock.hold()
    with contextlib.closing(server.connect()) as peer:
        peer.send(b"\0")
        clock.check_limit(server.process, 60, news_on(peer))


@pytest.mark.clients
def test_requests_that_wait_for_a_store(lab, clock):
    resource.setrlimit(resource.RLIMIT_NOFILE, [resource.getrlimit(resource.RLIMIT_NOFILE)[1]] * 2)
    api = lab.http("localhost", port=8080)
    options = with_key(["http://localhost:8080"], **{"shared-budget": {"requests": 1}})
    task = lab.sandbox(policy=options["policy"], env=options["env"] | clock.env)
    keyed_get = Request("GET", "/", {"Host": "localhost:8080", **bearer(task.env["KEY"])})
    assert task.request("GET", "http://localhost:8080/", keyed_get.headers).status == 200
    folder = os.open(lab.home / ".local/state/lychgate/counters", os.O_RDONLY)
    lab.defer(os.close, folder)
    fcntl.flock(folder, fcntl.LOCK_EX)
    clock.hold()
    for _ in range(8192):
        task.connect("localhost", 8080, tls=False).send_request(keyed_get)
    wait_until(lambda: len(task.events("connect")) == 1 + 8192)
    clock.advance(task, 0)
    assert not task.denials and not task.events(reason="store-unavailable")
    answer = task.request("GET", "http://localhost:8080/", keyed_get.headers)
    assert answer.reason == "store-unavailable" and len(api.requests) == 1


def test_a_stopped_gateway(lab, serve, clock):
    server = serve({"task": {}})
    server.process.signal(signal.SIGSTOP)
    clock.hold()
    task = lab.start("true", server=server, env=clock.env)
    clock.check_limit(task, 60, lambda: "does not answer" in task.stderr)
    server.process.signal(signal.SIGCONT)


def test_the_usual_ttl(serve, clock):
    server = serve({"build": {}}, env=clock.env)
    clock.hold()
    task = server.book("build")
    clock.advance(server.process, 3599)
    clock.check_limit(server.process, 1, lambda: task.events("limit", limit="timeout"))


@pytest.mark.parametrize("method, path, body, limit_s, status", [
    ("POST", "{}/grants", '{"rule":"example.com"}', 10, 504), ("GET", "/v1/approvals", "", 1.5, 200)])
def test_a_stopped_proxy(serve, clock, method, path, body, limit_s, status):
    server = serve({"build": {}}, env=clock.env)
    task, [proxy] = server.book("build"), server.proxies()
    os.kill(proxy, signal.SIGSTOP)
    clock.hold()
    with contextlib.closing(server.connect()) as peer:
        peer.send_request(api_request(method, path.format(task.path), body, by="admin"))
        clock.check_limit(server.process, limit_s, news_on(peer))
        os.kill(proxy, signal.SIGCONT)
        assert peer.read_response().status == status


def test_orders_that_wait_for_a_proxy(serve, clock):
    def order():
        peer = opened.enter_context(contextlib.closing(server.connect()))
        peer.send_request(api_request("GET", f"{task.path}/grants"))
        return peer

    server = serve({"build": {}}, env=clock.env)
    task, [proxy] = server.book("build"), server.proxies()
    os.kill(proxy, signal.SIGSTOP)
    clock.hold()
    with contextlib.ExitStack() as opened:
        waiting = [order() for _ in range(128)]
        clock.advance(server.process, 0)
        assert order().read_response().status == 503
        os.kill(proxy, signal.SIGCONT)
        assert {peer.read_response().status for peer in waiting} == {200}


@pytest.mark.parametrize("words, limit_s", [(["grant", "job", API], 5), (["stop", "job"], 60)])
def test_a_command_for_a_stopped_task(lab, steer, clock, words, limit_s):
    task = steer.sandbox()
    task.signal(signal.SIGSTOP)
    clock.hold()
    command = lab.spawn(["lychgate", *words], env=steer.env | clock.env)
    clock.check_limit(command, limit_s, lambda: "does not answer" in command.stderr)
    task.signal(signal.SIGCONT)


@pytest.mark.parametrize("verb", ["ps", "watch"])
def test_a_command_for_a_stopped_gateway(lab, serve, clock, verb):
    server = serve({"task": {}})
    server.process.signal(signal.SIGSTOP)
    clock.hold()
    command = lab.spawn(["lychgate", verb, "--gateway", server.socket], env=clock.env)
    clock.check_limit(command, 15, lambda: "does not answer" in command.stderr)
    server.process.signal(signal.SIGCONT)


def test_the_search_for_a_sender(lab, clock):
    task = lab.sandbox(env=clock.env)
    os.kill(shim := task.pids()["shim"], signal.SIGSTOP)
    clock.hold()
    task.connect("192.0.2.9", 80, tls=False).send_request(GET)
    clock.check_limit(task, 0.25, lambda: task.denials)
    os.kill(shim, signal.SIGCONT)


def test_a_name_that_was_looked_up(lab, clock):
    def lookups():
        task.connect(API, 80, tls=False).read_to_end()
        return lab.dns.queries.count((API, "A"))

    lab.raw(API, lambda peer: None, 80, tls=False)
    lab.dns.ttl = 86400
    task = lab.sandbox("--allow", f"tcp://{API}:80", "--timeout", "none", env=clock.env)
    clock.hold()
    assert lookups() == 1
    clock.check_limit(task, 3600, lambda: lookups() > 1)


def test_a_client_that_does_not_hang_up(lab, clock):
    task = lab.sandbox(env=clock.env)
    clock.hold()
    proxy, peer = task.pids()["proxy"], task.connect(API, 80, tls=False)
    peer.send_request(Request("GET", "/", {"Host": API, "Connection": "close"}))
    assert b" 403 " in peer.read_to_end()
    count = descriptor_count(proxy)
    clock.check_limit(task, 5, lambda: descriptor_count(proxy) < count)


@pytest.mark.clients
def test_what_a_workload_sent_last(lab, clock):
    """The server reads nothing. The proxy looks four times a second whether anything has moved."""
    is_over = threading.Event()
    lab.raw(API, lambda peer: is_over.wait(), 80, tls=False)
    lab.defer(is_over.set)
    task = lab.sandbox("--allow", f"tcp://{API}:80", env=clock.env)
    proxy, peer = task.pids()["proxy"], task.connect(API, 80, tls=False)
    peer.socket.settimeout(0.2)
    with contextlib.suppress(TimeoutError):
        while peer.socket.send(bytes(1 << 20)):
            continue
    clock.hold()
    task.send("\n")
    for _ in range(39):
        clock.advance(task, 0.25)
    clock.check_limit(task, 0.25, lambda: not is_running(proxy))


def test_a_secrets_file_that_is_away(lab, clock):
    lab.https(API)
    file = lab.write(lab.home / "key", KEY)
    credential = {"secret": {"file": file}, "env": "KEY", "scope": [API]}
    task = lab.sandbox(policy={"credentials": {"example": credential}}, env=clock.env)
    clock.hold()
    file.unlink()
    for seconds, reason in (1, None), (1.89, None), (0.11, "credential-error"):
        clock.advance(task, seconds)
        assert call(task).reason == reason


def test_a_renewal_that_goes_on_and_on(lab, clock):
    """Its command prints what the test writes to a pipe, and so is never silent for too long."""
    lab.https(API)
    os.mkfifo(pipe := lab.home / "pipe", 0o644)
    lab.write(lab.home / "key", KEY)
    source = {"command": ["sh", "-c", f"cd {lab.home}; test -e key && exec cat key; exec cat pipe"], "ttl": "1s"}
    task = lab.sandbox(policy={"credentials": {"example": {"secret": source, "env": "KEY", "scope": [API]}}},
                       env=clock.env)
    peer = task.connect(API)
    (lab.home / "key").unlink()
    clock.hold()
    clock.advance(task, 2)
    peer.send_request(Request("GET", "/", {"Host": API, **bearer(task.env["KEY"])}))
    with pipe.open("wb", buffering=0) as output:
        for _ in range(2):
            clock.advance(task, 40)
            output.write(b"x")
        clock.check_limit(task, 40, lambda: task.events(reason="credential-error"))
    assert "took too long" in peer.read_response().text
