"""An `ask` rule holds a request until a person decides."""
import json

import pytest

from lab import Request
from steering import API, actions, await_action, reload

POLICY = {"allow": [API], "ask": [f"POST {API}/deploy"], "deny": [f"{API}/never"]}


def hold(task, path="/deploy", body="payload"):
    count = actions(task).count("hold")
    peer = task.connect(API)
    peer.send_request(Request("POST", path, {"Host": API}, body))
    await_action(task, "hold", count + 1)
    return peer


def test_each_held_request_waits_for_its_own_decision(lab, steer):
    api = lab.https(API)
    task = steer.sandbox(policy=POLICY)
    first, second = hold(task, body="first"), hold(task, "/Deploy/", "second")
    assert api.connections == 0
    assert f"held 1: POST https://{API}/deploy" in steer("ps").stdout
    assert "holds 2 requests" in steer("approve", "job").stderr
    assert steer("refuse", "job", "2").check().stdout == f"refused POST https://{API}/Deploy/\n"
    assert second.read_response().reason == "not-approved"
    steer("approve", "job").check()
    assert first.read_response().status == 200
    assert [request.text for request in api.requests] == ["first"]
    assert steer("approve", "job", "1").status == steer("approve", "job").status == 2
    assert actions(task.wait().check()) == ["hold", "hold", "refuse", "approve"]


@pytest.mark.parametrize("protocol", ["--http1.1", "--http2"])
def test_an_ask_rule_needs_no_allow_rule_and_holds_a_large_body(lab, steer, protocol):
    api = lab.https(API)
    lab.write("body", "x" * 3_000_000)
    task = steer.start(f"curl -sS {protocol} --data-binary @body https://{API}/deploy", "--ask", API)
    await_action(task, "hold")
    steer("approve", "job").check()
    assert task.wait().check().stdout == "ok" and task.events(verdict="deny") == []
    assert [len(request.body) for request in api.requests] == [3_000_000]


def test_what_else_refuses_it_is_not_put_before_a_person(lab, steer):
    api = lab.https(API)
    task = steer.sandbox(policy={"ask": [API, "db.example.com"], "deny": [f"{API}/never"],
                                 "allow": ["tcp://db.example.com:5432"]})
    assert task.request("GET", f"https://{API}/never").reason == "deny-rule"
    assert task.request("TRACE", f"https://{API}/").reason == "not-allowed"
    assert task.request("GET", f"https://{API}/a/../b").reason == "not-allowed"
    with pytest.raises(ConnectionResetError):
        task.connect("db.example.com", 5432, tls=False).read(1)
    assert task.wait().denials[-1] == ("not-approved", "db.example.com")
    assert actions(task) == [] and api.connections == 0


def test_observing_lifts_no_ask_rule(lab, steer):
    api = lab.https(API)
    task = steer.sandbox("--observe", "--ask", f"{API}/deploy")
    hold(task, "/a/../deploy")
    assert api.connections == 0


def test_a_quiet_ask_rule_keeps_its_refusals_out_of_the_summary(steer):
    task = steer.sandbox(policy={"ask": [{"rule": API, "quiet": True}]})
    peer = hold(task)
    steer("refuse", "job").check()
    assert peer.read_response().reason == "not-approved" and task.wait().stderr == ""


def test_revoking_ends_a_held_request(lab, steer):
    api = lab.https(API)
    task = steer.sandbox(policy=POLICY)
    peer = hold(task)
    steer("grant", "job", "example.org").check()
    assert len(steer.tasks()[0]["approvals"]) == 1
    steer("revoke", "job", API).check()
    assert peer.read_response().reason == "deny-rule"
    assert steer.tasks()[0]["approvals"] == [] and api.connections == 0


def test_json_shows_a_held_path_with_its_controls_escaped(steer):
    task = steer.sandbox("--ask", API)
    task.connect(API).send(f"GET /\x9b2J\u202e HTTP/1.1\r\nHost: {API}\r\n\r\n".encode())
    await_action(task, "hold")
    for command in (["ps"], ["refuse", "job"]):
        assert "/\\u009b2j\\u202e" in steer(*command, "--json").check().stdout.lower()


def test_only_so_many_are_held(lab, steer):
    task = steer.sandbox(policy=POLICY)
    for _ in range(32):
        task.connect(API).send_request(Request("POST", "/deploy", {"Host": API}))
    await_action(task, "hold", 32)
    assert "too many" in task.request("POST", f"https://{API}/deploy").text
    task.wait().check()


def test_explain_names_the_ask_rule(steer):
    answer = steer("explain", "--ask", API, "POST", f"https://{API}/deploy")
    assert answer.status == 1 and "not-approved" in answer.stdout


@pytest.mark.clients
def test_a_request_that_nobody_approves_is_refused_after_two_minutes(lab, steer):
    api = lab.https(API)
    task = steer.start(f"curl -sS -d x https://{API}/deploy", policy=POLICY).wait(150)
    assert "within two minutes" in task.stdout and task.denials == [("not-approved", API)]
    assert actions(task) == ["hold", "lapse"] and api.connections == 0


def test_a_held_request_is_charged_to_a_limit_that_a_reload_adds(lab, steer):
    api = lab.https(API)
    task = steer.sandbox(policy=POLICY)
    first, second = hold(task), hold(task)
    reload(lab, task, POLICY | {"allow": [{"rule": API, "budget": {"requests": 1}}]})
    for number in "12":
        steer("approve", "job", number).check()
    assert [first.read_response().reason, second.read_response().reason] == [None, "budget"]
    assert len(api.requests) == 1


def test_a_held_request_must_meet_a_condition_that_a_reload_adds(lab, steer):
    api = lab.https(API)
    task = steer.sandbox(policy=POLICY)
    peers = [hold(task, body=json.dumps({"stage": stage})) for stage in ("test", "live")]
    reload(lab, task, POLICY | {"allow": [{"rule": API, "json": {"stage": ["test"]}}]})
    for number in "12":
        steer("approve", "job", number).check()
    assert [peer.read_response().reason for peer in peers] == [None, "not-allowed"]
    assert [request.text for request in api.requests] == ['{"stage": "test"}']
