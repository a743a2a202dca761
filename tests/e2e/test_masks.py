"""A rule can keep a token that is part of a path out of the log."""
import pytest
from alerted import Webhook, to_webhook
from lab import wait_until

BOTS = "bots.example.com"
TOKEN = "123456:AAHdqTcvCH1vGWJxfSeofSAs0K5PALDsaw"
POLICY = {"allow": [{"rule": f"POST {BOTS}/bot*/**", "mask-path": True}, f"{BOTS}/docs/**"]}


def test_the_server_gets_the_path_and_the_log_gets_the_rules(lab):
    bots = lab.https(BOTS)
    sandbox = lab.sandbox(policy=POLICY)
    for path in (f"/bot{TOKEN}/send", "/docs/a"):
        assert sandbox.request("POST", f"https://{BOTS}{path}").status == 200
    assert bots.requests[0].target == f"/bot{TOKEN}/send"
    assert [(record["path"], record.get("masked")) for record in sandbox.wait().events("request")] == [
        ("/bot*/**", True), ("/docs/a", None)]


@pytest.mark.parametrize("method, url, headers", [
    ("GET", f"https://{BOTS}/bot{TOKEN}/send", {}),
    ("POST", f"http://{BOTS}:8080/bot{TOKEN}/send", {}),
    ("POST", f"https://{BOTS}//BOT{TOKEN}/send", {}),
    ("POST", f"https://{BOTS}/docs/../%62ot{TOKEN}/send", {}),
    ("POST", f"https://{BOTS}/bot{TOKEN}/send#part", {}),
    ("POST", f"https://{BOTS}/bot{TOKEN}/send", {"Host": "other.example.com"}),
    ("POST", f"https://{BOTS}/bot{TOKEN}/send", {"Bad Name": "x"}),
])
def test_a_refused_request_is_masked_everywhere(lab, method, url, headers):
    hook = Webhook(lab)
    sandbox = lab.sandbox(policy=POLICY | to_webhook())
    assert sandbox.request(method, url, headers).reason
    assert sandbox.wait().denials and hook.alerts
    assert TOKEN[7:] not in f"{sandbox.log.read_text()} {sandbox.stderr} {sandbox.result} {hook.records}"


def test_a_request_that_waits_for_a_person_is_masked_too(lab):
    task = lab.start(f"curl -s -d x https://{BOTS}/bot{TOKEN}/send", "--ask", BOTS, policy=POLICY)
    [held] = wait_until(lambda: task.events("policy", action="hold"))
    assert held["path"] == "/bot*/**"
