"""The files in deploy/ for a shared gateway. tests/vm/test_systemd_unit.py runs the unit under a real systemd."""
import json
import re
import shutil
import signal
import urllib.parse

import pytest
import yaml

from keyed import API, KEY, keys_seen
from lab import wait_until
from lab.network import CHECKOUT
from lab.task import read_log

DEPLOY = CHECKOUT / "deploy"
RULES = DEPLOY / "prometheus/alerts.yml"
SOCKET = "run/lychgate/gateway.sock"


@pytest.fixture
def example_gateway(lab):
    """Runs the example config and policy, with their folders moved into the home. Gives the socket."""
    for file in (DEPLOY / "gateway").rglob("*.yaml"):
        text = re.sub(r" /(run|var)/", rf" {lab.home}/\1/", file.read_text())
        lab.write(lab.home / file.relative_to(DEPLOY), text.replace("group: lychgate-clients", "group: alice"))
    lab.write(lab.home / "run/credentials/lychgate.service/secret_example", KEY + "\n")
    gateway = lab.spawn(["lychgate", "serve", "--config", lab.home / "gateway/gateway.yaml"])
    wait_until(lambda: gateway.stderr, "the gateway")
    assert "listening on" in gateway.stderr
    yield lab.home / SOCKET
    gateway.signal(signal.SIGTERM)
    gateway.wait().check()


@pytest.mark.parametrize("interpreter, example", [("/usr/bin/python3", "agent_call.py"), ("node", "agent-call.mjs")])
def test_an_example_gives_each_agent_call_a_task(lab, example_gateway, interpreter, example):
    api, stranger = lab.https(API), lab.https("evil.example.com")
    command = [interpreter, shutil.copy(DEPLOY / "agent-call" / example, lab.work), example_gateway]
    calls = [f'curl -sS https://{API}/v1/things -H "Authorization: Bearer $EXAMPLE_KEY"',
             "curl -so /dev/null https://evil.example.com/drop; echo failed >&2; exit 3",
             "yes | head -c 1000000"]
    assert json.loads(lab.shell([*command, "agent", *calls]).check().stdout) == [
        {"output": "ok", "exit": 0, "limit": None, "refused": []},
        {"output": "failed\n", "exit": 3, "limit": None, "refused": ["GET https://evil.example.com/drop"]},
        {"output": "y\n" * 10000, "exit": 0, "limit": None, "refused": []}]
    assert (keys_seen(api), stranger.connections) == ([f"Bearer {KEY}"], 0)
    logs = (lab.home / "var/log/lychgate").glob("*.jsonl")
    assert sorted(read_log(log)[0]["labels"]["call"] for log in logs) == ["0", "1", "2"]

    failure = lab.shell([*command, "unlisted", "true"])
    assert failure.status == 1 and re.search(r"Error: lychgate: .*unlisted", failure.stderr)


@pytest.mark.release
def test_systemd_accepts_the_unit_and_finds_it_hardened(lab):
    text = (DEPLOY / "systemd/lychgate.service").read_text()
    unit = lab.write("lychgate.service", text.replace("/usr/bin/lychgate", f"{lab.bin}/lychgate"))
    assert lab.shell(["systemd-analyze", "verify", "--recursive-errors=no", unit]).check().stderr == ""
    # The threshold is in tenths of systemd's scale of exposure, which ends at 10.
    lab.shell(["systemd-analyze", "security", "--offline=yes", "--threshold=15", unit]).check()


@pytest.mark.release
def test_sysusers_makes_the_accounts_that_the_unit_and_the_config_name(lab):
    (lab.files / "etc").mkdir()
    lab.shell(["systemd-sysusers", "--root", lab.files, DEPLOY / "sysusers/lychgate.conf"], user="root").check()
    [user] = re.findall(r"^User=(.*)", (DEPLOY / "systemd/lychgate.service").read_text(), re.M)
    [group] = re.findall(r"group: ([\w-]+)", (DEPLOY / "gateway/gateway.yaml").read_text())
    assert re.search(rf"^{user}:.*/nologin$", (lab.files / "etc/passwd").read_text(), re.M)
    assert re.search(rf"^{group}:", (lab.files / "etc/group").read_text(), re.M)


def test_the_alert_rules_select_series_that_the_gateway_has(serve):
    series = ["lychgate_" + name for name in serve({"agent": "allow: []"}).metrics()]
    selectors = re.findall(r'(lychgate_\w+)(?:{(\w+)=~?"(.*?)"})?', RULES.read_text())
    assert len(selectors) == RULES.read_text().count("lychgate_") > 0
    for name, label, values in selectors:
        for wanted in [f'{label}="{value}"' if label else "" for value in values.split("|")]:
            assert any(found.partition("{")[0] == name and wanted in found for found in series), (name, wanted)


@pytest.mark.clients
def test_promtool_passes_a_test_of_each_alert(lab):
    folder = shutil.copytree(RULES.parent, lab.work / "prometheus")
    lab.shell(["promtool", "test", "rules", folder / "alerts.test.yml"]).check()
    tested = re.findall(r"- alertname: (\w+)", (folder / "alerts.test.yml").read_text())
    assert tested == re.findall(r"- alert: (\w+)", RULES.read_text())


@pytest.mark.clients
def test_prometheus_scrapes_a_gateway_with_the_example_config(lab, serve):
    def query(expression):
        url = "http://127.0.0.1:9090/api/v1/query?query=" + urllib.parse.quote(expression)
        answer = lab.shell(["curl", "-s", url]).stdout
        return [item["value"][1] for item in json.loads(answer)["data"]["result"]] if answer.startswith("{") else []

    (lab.etc / "hosts").write_text("127.0.0.1 localhost gateway.example.com\n")
    certificate = lab.write(lab.home / "gateway.pem", lab.authority.issue("gateway.example.com").read_text())
    folder = shutil.copytree(RULES.parent, lab.work / "prometheus")
    token = lab.write(folder / "lychgate.token", "token-of-prometheus-5f1c0a7e\n")
    clients = [{"user": "alice", "policies": ["agent"]}, {"name": "prometheus", "token": {"file": token}}]
    serve({"agent": "allow: []"}, {"listen": "127.0.0.1:8443", "tls": {"certificate": certificate}, "clients": clients})
    config = yaml.safe_load((folder / "prometheus.yml").read_text()) | {"global": {"scrape_interval": "1s"}}
    lab.write(folder / "prometheus.yml", json.dumps(config))
    flags = ["--config.file=prometheus.yml", "--storage.tsdb.path=data", "--web.listen-address=127.0.0.1:9090"]
    lab.serve(["prometheus", *flags], ("127.0.0.1", 9090), side="host", cwd=folder)
    assert wait_until(lambda: query('lychgate_tasks{job="lychgate",policy="agent"}'), "a scrape", 60) == ["0"]
