"""Each receiver gets alerts in the form that its own interface takes."""
import datetime
import json

import pytest
from alerted import DENIED, FLOOD, Webhook, to_webhook, total
from lab import python, wait_until

HOSTILE = "curl -sg 'http://192.0.2.9/<!channel>&x'"


def seconds_of(record):
    return datetime.datetime.fromisoformat(record["time"]).timestamp()


def test_slack_gets_text_with_no_mention_and_no_link(lab):
    hook = Webhook(lab)
    lab.run(HOSTILE, "--label", "team=red\nhigh: forged", policy=to_webhook(format="slack"))
    [message] = [json.loads(request.body) for request in hook.accepted]
    assert "medium: denied GET http[:]//192[.]0[.]2[.]9/&lt;!channel&gt;&amp;x (not-allowed)" in message["text"]
    assert "team=red\\x0ahigh: forged" in message["text"]
    assert (message["mrkdwn"], message["unfurl_links"]) == (False, False)


def test_slack_gets_a_flood_in_short_messages(lab):
    hook = Webhook(lab)
    lab.run(python(FLOOD, "1000", "flood-{}"), policy=to_webhook(format="slack")).check()
    texts = [json.loads(request.body)["text"] for request in hook.accepted]
    assert max(map(len, texts)) < 4000 and any("more, which the audit log lists" in text for text in texts)


def test_splunk_gets_one_event_after_another(lab):
    hook = Webhook(lab)
    task = lab.run(DENIED, policy=to_webhook(format="splunk", token={"env": "HEC"}), env={"HEC": "0a1b-2c3d"})
    denial, end = [json.loads(line) for request in hook.accepted for line in request.body.splitlines()]
    assert set(denial) == {"time", "host", "source", "sourcetype", "event"}
    assert denial["time"] == pytest.approx(seconds_of(task.events("request")[0]), abs=0.002)
    assert (denial["event"]["path"], end["event"]["event"]) == ("/secret", "task.end")
    assert hook.accepted[0].headers.get("Authorization") == "Splunk 0a1b-2c3d"


def test_ocsf_gets_detection_findings(lab):
    hook = Webhook(lab)
    task = lab.run(DENIED, policy=to_webhook(format="ocsf"))
    finding, end = hook.records
    required = {"category_uid": 2, "class_uid": 2004, "activity_id": 1, "type_uid": 200401, "severity_id": 3}
    assert required.items() <= finding.items()
    assert finding["time"] == pytest.approx(seconds_of(task.events("request")[0]) * 1000, abs=2)
    assert finding["metadata"]["version"] and finding["metadata"]["product"]["vendor_name"]
    assert finding["finding_info"]["uid"] and "192.0.2.9/secret" in finding["finding_info"]["title"]
    assert (end["class_uid"], end["type_uid"], end["severity_id"], "finding_info" in end) == (0, 99, 1, False)


@pytest.mark.clients
@pytest.mark.parametrize("transport", ["udp", "tcp", "local"])
def test_rsyslog_reads_every_field(lab, transport):
    heard, socket = lab.home / "heard", lab.home / "log.sock"
    address = lab.addresses("logs.example.com", private=True)[0]
    config = lab.write(lab.home / "rsyslog.conf", f"""
        module(load="imuxsock" SysSock.Use="off")
        module(load="imudp")
        module(load="imtcp")
        input(type="imuxsock" Socket="{socket}" UseSpecialParser="off" ParseHostname="on")
        input(type="imudp" port="5514")
        input(type="imtcp" port="5514")
        template(name="all" type="string" string="%protocol-version% %pri-text% %app-name% %procid% %msgid% %msg%\\n")
        if $app-name == "lychgate" then action(type="omfile" file="{heard}" template="all")
    """)
    lab.serve(["/usr/sbin/rsyslogd", "-n", "-i", "NONE", "-f", config], (address, 5514))
    target = socket if transport == "local" else f"{transport}://logs.example.com:5514"
    task = lab.run(HOSTILE, "--name", "nightly", policy={"alerts": [{"syslog": target}]})
    assert "not delivered" not in task.stderr
    wait_until(lambda: heard.exists() and heard.read_text().count("\n") == 2)
    denial, end = [line.split(" ", 5) for line in heard.read_text().splitlines()]
    assert denial[:5] == ["1", "authpriv.warning", "lychgate", "nightly", "request"]
    assert end[:5] == ["1", "authpriv.info", "lychgate", "nightly", "task.end"]
    assert task.events("request")[0].items() <= json.loads(denial[5]).items()


def test_a_syslog_server_that_is_not_there_is_told_of(lab):
    lab.addresses("logs.example.com")
    targets = ["udp://logs.example.com", "tcp://logs.example.com", "tcp://nameless.example.com", lab.home / "none"]
    task = lab.run(DENIED, policy={"alerts": [{"syslog": target} for target in targets]})
    assert task.stderr.count("1 alert and the last hash") == len(targets)


@pytest.mark.clients
def test_alertmanager_accounts_for_every_denial(lab):
    address = lab.addresses("alertmanager.example.com", private=True)[0]
    config = lab.write(lab.home / "alertmanager.yml", "{route: {receiver: nobody}, receivers: [name: nobody]}")
    lab.serve(["prometheus-alertmanager", f"--config.file={config}", f"--storage.path={lab.home}/data",
               f"--web.listen-address={address}:9093", "--cluster.listen-address="], (address, 9093))
    url = "http://alertmanager.example.com:9093/api/v2/alerts"
    task = lab.run(python(FLOOD, "100000", "flood-{}"), "--label", "ci.job=7", timeout_s=120,
                   policy={"alerts": [{"webhook": url, "format": "alertmanager"}]}).check()
    assert "not delivered" not in task.stderr
    alerts = json.loads(lab.shell(["curl", "-sS", url]).check().stdout)
    assert total(alert["annotations"] for alert in alerts) == total(task.events(verdict="deny")) == 100_000
    wanted = {"alertname": "lychgate", "severity": "medium", "reason": "not-allowed", "label_ci_job": "7"}
    assert all(wanted.items() <= alert["labels"].items() for alert in alerts)
