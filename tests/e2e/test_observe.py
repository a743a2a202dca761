"""`--observe` lets through what merely lacks a rule, and nothing else."""
import time

import pytest

from lab import Response

HOST = "api.example.com"
KEYED = {"credentials": {"key": {"secret": {"env": "KEY"}, "scope": [f"GET {HOST}/v1"]}}}


@pytest.mark.parametrize("flags, policy", [(["--observe"], None), ([], "mode: Observe")])
def test_a_request_with_no_rule_passes_and_is_marked(lab, flags, policy):
    lab.https(HOST)
    task = lab.run(f"curl -s https://{HOST}/known https://{HOST}/new", "--allow", f"{HOST}/known", *flags,
                   policy=policy)
    assert task.stdout == "okok" and task.result["denials"] == []
    assert [(record["verdict"], record.get("observed")) for record in task.events("request")] == [
        ("allow", None), ("allow", True)]
    assert task.records[0]["policy"]["mode"] == "observe"
    assert f"let through 1 request that no rule allows\n  for a policy that does: lychgate learn {task.log}" \
        in task.stderr


def test_a_slow_answer_over_plain_http_is_waited_for(lab):
    lab.http(HOST, lambda _: time.sleep(0.4) or Response(200, "late"))
    task = lab.run(f"curl -s http://{HOST}/", "--observe")
    assert task.stdout == "late" and task.events(verdict="deny") == []


@pytest.mark.parametrize("policy, arguments, reason", [
    ({"deny": [f"{HOST}/x"]}, "", "deny-rule"),
    ({}, "-X TRACE", "not-allowed"),
    ({}, "-H 'Host: other.example.com'", "name-mismatch"),
    (KEYED, '-H "Authorization: Bearer $KEY"', "out-of-scope"),
    (KEYED, "-H 'Authorization: Bearer another'", "foreign-credential"),
    ({"allow": [{"rule": f"{HOST}/x", "query": {"q": ["a"]}}]}, "", "not-allowed"),
    ({"guards": [{"rule": f"POST {HOST}/x", "json": {"url": "absent"}}]}, "--json '{\"url\": 1}'", "not-allowed"),
])
def test_all_else_is_still_enforced(lab, policy, arguments, reason):
    server = lab.https(HOST)
    task = lab.run(f"curl -s {arguments} https://{HOST}/x", "--observe", policy=policy, env={"KEY": "made-up-secret"})
    assert task.denials == [(reason, HOST)] and server.connections == 0
    assert not task.events("request", observed=True)


def test_private_addresses_stay_closed_by_name_and_by_number(lab):
    address, = lab.addresses(HOST, private=True)
    server = lab.http(HOST)
    task = lab.run(f"curl -s http://{HOST}/ http://{address}/", "--observe")
    assert task.denials == [("private-address", HOST), ("not-allowed", address)] and server.connections == 0


def test_what_is_not_http_stays_closed(lab):
    server = lab.raw(HOST, lambda peer: None, port=5432, tls=False)
    task = lab.run(["bash", "-c", f"exec 3<>/dev/tcp/{HOST}/5432; printf '\\0\\0' >&3; cat <&3"], "--observe")
    assert task.denials == [("not-allowed", HOST)] and server.connections == 0
