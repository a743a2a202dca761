"""`check`'s warnings, `check --against`, and the policy's JSON Schema."""
import json

import fastjsonschema
import pytest
import yaml

from lab.network import CHECKOUT
from steering import API, await_action


def check(lab, policy, *flags):
    return json.loads(lab.lychgate("check", "--json", lab.write("p.yaml", json.dumps(policy)), *flags).check().stdout)


def scoped(rule):
    return {"credentials": {"key": {"secret": {"env": "KEY"}, "scope": [rule]}}}


@pytest.mark.parametrize("policy, says", [
    ({"allow": ["GET *"]}, "reaches every host"),
    ({"allow": ["tcp://0.0.0.0/0:22"]}, "reaches every host"),
    ({"allow": ["*.github.io"]}, "shared hosting"),
    ({"allow": ["*.windows.net"]}, "shared hosting"),
    ({"allow": ["*.s3.eu-west-1.amazonaws.com"]}, "shared hosting"),
    ({"allow": ["*.com"]}, "shared hosting"),
    ({"allow": ["github.com"]}, "allows writes"),
    (scoped("GET api.github.com"), "lets the credential act"),
    ({"deny": [f"https://{API}/"]}, "nothing below it"),
    ({"ask": [f"POST {API}/admin/"]}, "nothing below it"),
    ({"allow": ["db.example.com:5432"]}, "write tcp://"),
    ({"mode": "observe"}, "every public name"),
    ({"allow": [f"GET {API}/a/b"], "deny": ["*.example.com/a/**"]}, "denies all of it"),
    ({**scoped(f"{API}/a"), "deny": [API]}, "denies all of it"),
    ({"deny": [API], "ask": [API]}, "denies all of it"),
    ({"deny": [API, f"POST {API}"]}, "denies all of it"),
    ({"allow": [f"{API}/a/*", f"GET {API}/a/b"]}, "allows all of it"),
    ({"allow": [API, API.upper()]}, "allows all of it"),
    ({"use": ["pypi"], "allow": ["GET pypi.org/simple/six/"]}, "preset pypi"),
])
def test_a_likely_mistake_gets_one_warning(lab, policy, says):
    warning, = check(lab, policy)["warnings"]
    assert says in warning


@pytest.mark.parametrize("policy", [
    {"allow": ["acme.github.io", "*.example.com", "example.com", "GET github.com", "github.com/acme/**"]},
    {"allow": [API], "deny": [f"DELETE {API}", f"{API}/admin/**"]},
    {"allow": [f"{API}/a/*", f"{API}/a/b/c", f"{API}/a/b%2fc", f"http://{API}/a/b", f"{API}:8443/a/b", f"{API}/a"]},
    {"allow": [API, {"rule": f"{API}/a", "rate": "1/s"}], "deny": [{"rule": API, "query": {"a": ["b"]}}]},
    {"deny": [API, {"rule": f"{API}/telemetry", "quiet": True}]},
    {**scoped("api.github.com/repos/acme/app/**"), "allow": ["GET api.github.com"]},
    {"allow": [f"{API}/", "tcp://db.example.com:5432"], "deny": [f"{API}:22"]},
    {"use": ["github-read", "huggingface", "go"]},
])
def test_a_sound_policy_gets_none(lab, policy):
    assert check(lab, policy)["warnings"] == []


def test_a_log_shows_what_a_new_policy_would_change(lab):
    lab.https(API)
    urls = [f"https://{API}/{path}" for path in ("same?q=1", "lost", "lost", "won", "no")]
    task = lab.run(["curl", "-s", *urls], "--allow", f"{API}/same", "--allow", f"{API}/lost")
    policy = {"allow": [{"rule": f"{API}/same", "query": {"q": ["1"]}}, f"{API}/won"]}
    assert check(lab, policy, "--against", task.log)["against"] == {
        "unchanged": 2, "changed": 3, "now-held": [],
        "now-denied": [{"request": f"GET https://{API}/lost", "reason": "not-allowed", "rule": None, "count": 2}],
        "now-allowed": [{"request": f"GET https://{API}/won", "reason": None, "rule": f"{API}/won", "count": 1}]}


def test_an_approved_request_is_held_anew_only_by_another_rule(lab, steer):
    lab.https(API)
    task = steer.start(f"curl -s https://{API}/deploy", "--ask", API)
    await_action(task, "hold")
    steer("approve", "job").check()
    assert task.wait().stdout == "ok"
    assert check(lab, {"ask": [API]}, "--against", task.log)["against"]["changed"] == 0
    assert len(check(lab, {"ask": [f"GET {API}"]}, "--against", task.log)["against"]["now-held"]) == 1
    assert f"ask:\n  - {API}\n" in lab.lychgate("learn", task.log).stdout


@pytest.fixture
def validate(lab):
    return fastjsonschema.compile(json.loads(lab.lychgate("schema").check().stdout))


def test_the_schema_accepts_every_preset(validate):
    presets = sorted(CHECKOUT.glob("rules/presets/*.yaml"))
    assert presets
    for preset in presets:
        validate(yaml.safe_load(preset.read_text()))


@pytest.mark.parametrize("policy", [
    {"alow": []}, {"allow": [{"rule": API, "quiet": True}]}, {"allow": [[API]]}, {"sandbox": {"nested": "perhaps"}},
    {"credentials": {"key": {"secret": "in the file"}}},
    {"credentials": {"key": {"aws": {"access-key-id": {"nev": "A"}}}}},
])
def test_the_schema_refuses_what_the_parser_does(lab, validate, policy):
    assert lab.lychgate("check", lab.write("p.yaml", json.dumps(policy))).status == 2
    with pytest.raises(fastjsonschema.JsonSchemaException):
        validate(policy)
