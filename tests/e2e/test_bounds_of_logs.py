"""The limits in docs/bounds.md on what `audit`, `check` and `learn` show: all of it at the figure, and not past it."""
import json

import pytest

from alerted import Webhook, to_webhook
from keyed import API
from logs import chain, request, write_log


def answer(lab, lines, *words):
    return json.loads(lab.lychgate(*words, write_log(lab, lines), "--json").stdout)


def report(lab, records):
    return answer(lab, chain(records), "audit", "report")


def denial(path="/", host=API, reason="not-allowed", **fields):
    return request("GET", host, path, reason=reason, **fields)


def program(pid, parent=0):
    return {"event": "exec", "pid": pid, "ppid": parent, "path": "/bin/sh", "argv": ["sh"], "cwd": "/"}


# Each gives a part of the report, and the record that makes its row of a number.
ROWS = {
    "report_reasons": (32, "denials", lambda number: denial(reason=f"r{number}")),
    "report_denials": (200, "denials", lambda number: denial(f"/p{number}")),
    "report_hosts": (1000, "hosts", lambda number: request("GET", f"h{number}.test", "/")),
    "report_denied_hosts": (500, "hosts", lambda number: denial(host=f"h{number}.test")),
    "report_credentials": (1000, "credentials", lambda number: request("GET", API, "/", credential=f"c{number}")),
    "report_processes": (1000, "processes", lambda number: program(number + 1)),
}


@pytest.mark.parametrize("name", ROWS)
def test_rows_of_a_report(lab, name):
    limit, part, record = ROWS[name]
    whole, cut = (report(lab, map(record, range(count))) for count in (limit, limit + 1))
    assert len(whole[part]) == len(cut[part]) == limit
    assert (whole["unlisted"].get(part, 0), cut["unlisted"].get(part, 0)) == (0, 1)


def tasks(count):
    return [line for number in range(count) for line in chain([], f"t{number}")]


def tree(lab, depth):
    log = write_log(lab, chain(program(number + 1, number) for number in range(depth)))
    return lab.lychgate("audit", "report", log).check().stdout.partition(">Processes<")[2]


def faults(lab, count):
    first, last = chain([])
    return answer(lab, [first, *["damaged\n"] * count, last], "audit", "verify")["faults"]


def changes(lab, count):
    lines = chain(request("GET", API, f"/p{number}") for number in range(count))
    return answer(lab, lines, "check", "--allow", "other.test", "--against")["against"]["now-denied"]


def shadows(lab, count):
    rules = [f"h{number}.test" for number in range(count - 1)] + ["h0.test/shadowed"]
    return lab.lychgate("check", lab.write(lab.home / "task.yaml", json.dumps({"allow": rules})), "--json").stdout


def learned(lab, records):
    return lab.lychgate("learn", write_log(lab, chain(records))).check().stdout


def is_learned_as_it_is(lab, *paths):
    text = learned(lab, [request("GET", API, path) for path in paths])
    return all(f"GET {API}{path}\n" in text for path in paths)


def mirrors(count, path="/dists/stable/Release"):
    return [request("GET", f"m{number}.test", path) for number in range(count)]


def is_weighed(lab, count):
    """The presets themselves come first. The last mirror would meet the most requests, and so be chosen first."""
    records = mirrors(count - len(json.loads(lab.lychgate("presets", "--json").stdout)["presets"]))
    lines = learned(lab, [*records, records[-1] | {"path": "/dists/old/Release"}]).splitlines()
    return records[-1]["host"] in lines[lines.index("use:") + 1]


LIMITS = {
    "report_tasks": (50, lambda lab, count: len(answer(lab, tasks(count), "audit", "report")["tasks"]) == count),
    "report_timeline": (500, lambda lab, count: "timeline" not in report(lab, [denial()] * count)["unlisted"]),
    "report_text": (1024, lambda lab, size: "a…" not in str(report(lab, [denial(detail="a" * size)]))),
    "report_tree": (24, lambda lab, depth: tree(lab, depth).count("<ul>") == depth),
    "listed_faults": (100, lambda lab, count: len(faults(lab, count)) == count),
    "listed_changes": (1000, lambda lab, count: len(changes(lab, count)) == count),
    "compared_rules": (1000, lambda lab, count: "allows all of it already" in shadows(lab, count)),
    "learned_segment": (100, lambda lab, size: is_learned_as_it_is(lab, "/" + "x" * size)),
    "learned_depth": (16, lambda lab, depth: is_learned_as_it_is(lab, "/x" * depth)),
    "learned_siblings": (8, lambda lab, count: is_learned_as_it_is(lab, *(f"/p{number}" for number in range(count)))),
    "learned_presets": (16, lambda lab, count: learned(lab, mirrors(count)).count("apt=") == count),
    "weighed_presets": (64, is_weighed),
    "weighed_path": (2048, lambda lab, size: "apt=" in learned(lab, mirrors(1, f"/dists/{'x' * (size - 15)}/Release"))),
    "left_out_requests": (100, lambda lab, count: count == learned(lab, [
        denial(f"/p{number}", reason="malformed") for number in range(count)]).count("(malformed)")),
}


@pytest.mark.parametrize("name", LIMITS)
def test_all_is_shown_up_to_a_limit(lab, name):
    limit, shows_all = LIMITS[name]
    assert shows_all(lab, limit)
    assert not shows_all(lab, limit + 1)


def test_a_learned_policy_keeps_every_deny_and_ask_rule(lab):
    records = [record for number in range(101) for record in (
        denial(host=f"d{number}.test", reason="deny-rule", rule=f"d{number}.test"),
        {"event": "policy", "action": "hold", "rule": f"a{number}.test"})]
    text = learned(lab, records)
    assert "- d100.test" in text and "- a100.test" in text


def test_groups_of_alerts(lab):
    """A log that is sent again is there all at once, and so makes one round."""
    hook, policy = Webhook(lab), lab.write(lab.home / "task.yaml", json.dumps(to_webhook()))
    log = write_log(lab, chain(denial(f"/p{number}") for number in range(102)))
    lab.lychgate("audit", "resend", "--policy", policy, log).check()
    assert [alert.get("grouped") for alert in hook.alerts] == [None] * 100 + ["host"]
