"""`lychgate audit verify` names the first line that is not as it was written."""
import hashlib
import json

import pytest

from logs import chain, request, write_log

LINES = chain(request("GET", "a.test", f"/{number}") for number in range(4))


def edited(index, old, new):
    assert old in LINES[index]
    return [*LINES[:index], LINES[index].replace(old, new), *LINES[index + 1:]]


def faults(lab, lines, *flags):
    answer = lab.lychgate("audit", "verify", "--json", write_log(lab, lines), *flags)
    found = [(fault["line"], fault["kind"]) for fault in json.loads(answer.stdout)["faults"]]
    assert answer.status == (1 if found else 0)
    return found


@pytest.mark.parametrize("lines, first", [
    pytest.param(edited(2, "a.test", "b.test"), (3, "altered"), id="altered field"),
    pytest.param(edited(0, "true", "false"), (1, "altered"), id="altered start"),
    pytest.param(edited(2, json.loads(LINES[2])["prev"], "f" * 64), (3, "altered"), id="altered prev"),
    pytest.param(edited(2, '"seq":2', '"seq":9'), (3, "altered"), id="altered seq"),
    pytest.param(edited(2, '"made"', '"other"'), (3, "missing"), id="altered task"),
    pytest.param(edited(2, '"host"', '"verdict":"deny","host"'), (3, "damaged"), id="a key twice"),
    pytest.param(LINES[:2] + LINES[3:], (3, "missing"), id="removed"),
    pytest.param(LINES[1:], (1, "missing"), id="removed start"),
    pytest.param([*LINES[:2], LINES[3], LINES[2], *LINES[4:]], (3, "reordered"), id="swapped"),
    pytest.param(LINES[:3] + LINES[2:], (4, "reordered"), id="repeated"),
    pytest.param(LINES + LINES[2:3], (7, "reordered"), id="after the end"),
    pytest.param(LINES[:-1], (5, "no-end"), id="cut"),
    pytest.param([*LINES[:-1], LINES[-1][:30]], (5, "no-end"), id="cut within a line"),
    pytest.param([*LINES[:2], "hello\n", *LINES[2:]], (3, "damaged"), id="inserted"),
    pytest.param([], (1, "missing"), id="empty"),
])
def test_the_first_bad_line_is_named(lab, lines, first):
    assert faults(lab, lines)[0] == first


@pytest.mark.parametrize("name", ["made", "other"])
def test_tasks_that_share_a_log_have_chains_of_their_own(lab, name):
    other = chain([{"event": "task.start", "argv": ["other"]}, *[request("GET", "b.test", "/")] * 4,
                   {"event": "task.end"}], name)
    mixed = [line for pair in zip(LINES, other) for line in pair]
    assert faults(lab, mixed + LINES) == []
    assert faults(lab, mixed[:-1]) == [(10, "no-end")]


def test_a_torn_last_line_is_a_missing_end_unless_every_task_has_ended(lab):
    assert faults(lab, [*LINES[:-1], LINES[-1][:30]]) == [(5, "no-end")]
    assert faults(lab, [*LINES, LINES[0][:30]]) == [(7, "damaged")]


def test_a_record_behind_a_torn_line_keeps_its_chain(lab):
    assert faults(lab, [*LINES[:2], '{"v":1,"task":"torn","se', *LINES[2:]]) == [(3, "damaged")]


def test_a_known_hash_catches_a_log_that_was_written_anew(lab):
    last_hash = hashlib.sha256(LINES[-1][:-1].encode()).hexdigest()
    assert last_hash in lab.lychgate("audit", "verify", write_log(lab, LINES)).stdout
    assert faults(lab, LINES, "--hash", last_hash) == []
    assert faults(lab, chain([]), "--hash", last_hash) == [(2, "rewritten")]


def test_a_task_is_found_by_its_name_and_the_latest_by_none(lab):
    for name in ("first", "first.more", "second"):
        assert lab.lychgate("run", "--name", name, "--", "true").status == 0
    lab.write(lab.work / "first", "left by a workload")
    for words, name in ([], "second"), (["first"], "first"):
        answer = lab.lychgate("audit", "verify", *words)
        assert answer.status == 0 and f"task {name}: " in answer.stdout


@pytest.mark.parametrize("words, says", [
    (["verify", "nobody"], "neither a file nor a task"),
    (["verify"], "no task has left a log"),
    (["verify", "/"], "cannot read /"),
    (["verify", "--hash", "abc", "/dev/null"], "not a hash"),
    (["prove"], "`lychgate audit --help` lists"),
])
def test_bad_input_is_explained(lab, words, says):
    answer = lab.lychgate("audit", *words)
    assert answer.status == 2 and says in answer.stderr
