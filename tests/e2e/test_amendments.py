"""`grant`, `revoke` and SIGHUP replace a running task's rules, and nothing else."""
import contextlib
import signal
import threading

import pytest

from http2_ends import http2_client
from keyed import KEY, bearer, keys_seen, with_key
from lab import Request, Response
from steering import API, actions, await_action, reload
from upgrades import SWITCHED, UPGRADE

URL = f"https://{API}/"


def get(peer, path="/"):
    peer.send_request(Request("GET", path, {"Host": API}))
    return peer.read_response()


def echo(peer):
    while data := peer.socket.recv(100):
        peer.send(data)


def two_pieces(released):
    yield b"first"
    released.wait(10)
    yield b"last"


def test_a_grant_holds_until_it_is_revoked_on_the_same_connection(lab, steer):
    api = lab.https(API)
    task = steer.sandbox()
    peer = task.connect(API)
    assert get(peer).reason == "not-allowed"
    assert steer("grant", "job", API).check().stdout == f"granted {API}\n"
    assert get(peer, "/granted").status == 200
    assert f"granted {API}" in steer("ps").stdout
    assert "took back" in steer("revoke", "job", f"https://{API.upper()}:443").check().stdout
    assert get(peer).reason == "not-allowed"
    assert [request.target for request in api.requests] == ["/granted"]
    assert actions(task.wait().check()) == ["grant", "revoke"]


def test_a_timed_grant_ends_and_what_was_revoked_is_so_again(lab, steer):
    api = lab.https(API)
    task = steer.sandbox("--allow", "*.example.com")
    assert "now denied" in steer("revoke", "job", API).check().stdout
    assert task.request("GET", URL).reason == "deny-rule"
    steer("grant", "job", API, "--for", "1h").check()
    assert task.request("GET", URL).status == 200
    steer("grant", "job", API, "--for", "0.1s").check()
    await_action(task, "expire")
    assert task.request("GET", URL).reason == "deny-rule"
    assert len(api.requests) == 1


def test_revoking_cuts_the_tunnels_and_responses_that_it_covers_and_no_others(lab, steer):
    released = threading.Event()
    lab.defer(released.set)
    lab.https(API, lambda request: Response(200, two_pieces(released)))
    for name in ("cut.example.com", "kept.example.com"):
        lab.raw(name, echo, 5432, tls=False)
    task = steer.sandbox("--allow", API, "--allow", "tcp://*.example.com:5432")
    cut, kept = (task.connect(f"{name}.example.com", 5432, tls=False) for name in ("cut", "kept"))
    for tunnel in (cut, kept):
        tunnel.send("a")
        assert tunnel.read(1) == b"a"
    bodies = {}
    for path in ("/cut", "/kept"):
        peer = task.connect(API)
        peer.send_request(Request("GET", path, {"Host": API}))
        bodies[path] = peer.read_body(peer.read_response_head())
        assert next(bodies[path]) == b"first"

    steer("revoke", "job", "tcp://cut.example.com:5432").check()
    steer("revoke", "job", f"{API}/cut").check()
    released.set()
    with pytest.raises(ConnectionResetError):
        cut.read(1)
    with pytest.raises((OSError, EOFError)):
        list(bodies["/cut"])
    kept.send("b")
    assert kept.read(1) == b"b" and list(bodies["/kept"]) == [b"last"]
    assert len(task.events(error="the policy has changed, and no longer allows it")) == 2
    task.wait().check()


def test_revoking_cuts_one_http2_stream_and_spares_its_connection(lab, steer):
    released = threading.Event()
    lab.defer(released.set)
    api = lab.https(API, lambda request: Response(200, two_pieces(released)))
    task = steer.sandbox("--allow", API)
    client = http2_client(task, API)
    cut, kept = (client.open("GET", API, path) for path in ("/cut", "/kept"))
    client.wait_for(lambda: cut.body and kept.body)
    steer("revoke", "job", f"{API}/cut").check()
    released.set()
    assert client.finish(cut).reset and (cut.body, cut.has_ended) == (b"first", False)
    assert client.finish(kept).body == b"firstlast" and kept.has_ended
    assert client.finish(client.open("GET", API, "/cut")).reason == "deny-rule"
    assert len(api.requests) == 2
    task.wait().check()


def test_revoking_cuts_a_websocket(lab, steer):
    def switch(peer):
        peer.read_request_head()
        peer.send(SWITCHED)
        with contextlib.suppress(OSError):
            echo(peer)

    lab.raw(API, switch)
    task = steer.sandbox("--allow", API)
    peer = task.connect(API)
    peer.send_request(Request("GET", "/", UPGRADE))
    assert peer.read_response_head().status == 101
    steer("grant", "job", "example.org").check()
    peer.send(b"\x89\x80mask")
    assert peer.read(6) == b"\x89\x80mask"
    steer("revoke", "job", API).check()
    with pytest.raises((OSError, EOFError)):
        peer.read(1)
    assert task.events("response", error="the policy has changed, and no longer allows it")


def test_a_request_whose_body_is_awaited_is_judged_by_the_new_policy(lab, steer):
    api = lab.https(API)
    task = steer.sandbox(policy={"allow": [{"rule": API, "json": {"model": ["a", "b"]}}]})
    peer, body = task.connect(API), '{"model":"a"}'
    peer.send(f"POST / HTTP/1.1\r\nHost: {API}\r\nContent-Type: application/json\r\nContent-Length: {len(body)}\r\n"
              "Expect: 100-continue\r\n\r\n")
    assert peer.read_response_head().status == 100
    reload(lab, task, {"allow": [{"rule": API, "json": {"model": ["b"]}}]})
    peer.send(body)
    assert peer.read_response().reason == "not-allowed" and api.requests == []


def test_a_held_request_loses_its_exemption_for_a_foreign_key(lab, steer):
    api = lab.https(API)
    task = steer.sandbox("--ask", API, **with_key(foreign=[API]))
    foreign, own = task.connect(API), task.connect(API)
    for peer, key in ((foreign, "someone-elses"), (own, task.env["KEY"])):
        peer.send_request(Request("GET", "/", {"Host": API, **bearer(key)}))
    await_action(task, "hold", 2)
    reload(lab, task, with_key()["policy"])
    steer("approve", "job").check()
    assert (foreign.read_response().reason, own.read_response().status) == ("foreign-credential", 200)
    assert keys_seen(api) == [f"Bearer {KEY}"]


@pytest.mark.parametrize("arguments, complaint", [
    (["exa mple.com/["], "exa"),
    (["example.org", "--for", "soon"], "soon"),
    (["GET denied.example.com"], "beats a grant"),
    ([f"POST {API}/admin/users"], "beats a grant"),
    (["http://localhost:8080"], "sandbox's own"),
    ([f"tcp://{API}:443"], "relayed unopened"),
    ([], "the rule is missing"),
])
def test_a_grant_that_cannot_work_is_refused(steer, arguments, complaint):
    task = steer.sandbox("--allow", API, "--deny", "denied.example.com", "--deny", f"{API}/admin/**")
    refused = steer("grant", "job", *arguments)
    assert refused.status == 2 and complaint in refused.stderr
    assert actions(task) == [] and steer.tasks()[0]["grants"] == []


def test_a_reload_keeps_the_ca_placeholders_counters_grants_and_connections(lab, steer):
    api, _ = lab.https(API), lab.https("granted.example.com")
    limited = {"rule": "limited.example.com", "rate": "1/h"}
    lab.https(limited["rule"])
    options = with_key(allow=["old.example.com", limited], budget={"requests": 2})
    task = steer.sandbox(**options)
    key, peer = bearer(task.env["KEY"]), task.connect(API)
    assert task.request("GET", URL, key).status == task.request("GET", "https://limited.example.com/").status == 200
    steer("grant", "job", "granted.example.com").check()

    reload(lab, task, options["policy"] | {"allow": [{"rule": "new.example.com", "rate": "9/s"}, limited]})
    assert task.request("GET", "https://old.example.com/").reason == "not-allowed"
    assert task.request("GET", "https://granted.example.com/").status == 200
    assert task.request("GET", "https://limited.example.com/").reason == "rate"
    assert [task.request("GET", URL, key).reason for _ in range(2)] == [None, "budget"]
    assert keys_seen(api) == [f"Bearer {KEY}"] * 2
    assert get(peer).status == 200
    task.wait().check()


@pytest.mark.parametrize("text, complaint", [
    ("", "is empty"),
    ("# allow: ['*']\n", "is empty"),
    ("allow: ['*'", "task.yaml:"),
    ("alow: ['*']", "alow"),
    ("allow: ['*']\nsandbox: {memory: 1G}", "sandbox"),
])
def test_a_broken_or_empty_file_changes_nothing(lab, steer, text, complaint):
    _, other = lab.https(API), lab.https("other.example.com")
    task = steer.sandbox(policy={"allow": [API]})
    reload(lab, task, text, "reload-failed")
    assert task.request("GET", URL).status == 200
    assert task.request("GET", "https://other.example.com/").reason == "not-allowed"
    steer("grant", "job", "third.example.com").check()
    assert task.request("GET", "https://other.example.com/").reason == "not-allowed"
    assert "the old policy stays in force" in task.wait().check().stderr and complaint in task.stderr
    assert other.connections == 0


def test_the_scope_of_a_new_secret_does_not_get_the_old_one(lab, steer):
    other = lab.https("other.example.com")
    task = steer.sandbox(**with_key())
    changed = with_key(scope=["other.example.com"])["policy"]
    changed["credentials"]["example"]["secret"] = {"env": "OTHER_KEY"}
    reload(lab, task, changed, "reload-failed")
    assert task.request("GET", "https://other.example.com/", bearer(task.env["KEY"])).reason == "out-of-scope"
    assert other.connections == 0


def test_a_policy_in_an_rw_mount_is_not_read_again(lab, steer):
    api = lab.https(API)
    task = steer.sandbox("--write", "--policy", lab.write("policy.yaml", "allow: []"))
    lab.write("policy.yaml", f"allow: [{API}]")
    task.signal(signal.SIGHUP)
    await_action(task, "reload-failed")
    assert task.request("GET", URL).reason == "not-allowed" and api.connections == 0
    assert "rw mount" in task.wait().stderr


def test_with_no_policy_file_sighup_goes_to_the_workload(steer):
    task = steer.start("echo ready; exec sleep 60")
    task.read_line()
    task.signal(signal.SIGHUP)
    assert task.wait().status == 128 + signal.SIGHUP
