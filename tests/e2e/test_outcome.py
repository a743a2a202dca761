"""What a task leaves behind: its exit status, the summary, --result, and the first and last record."""
import hashlib
import json
import shlex
import stat

import pytest

from lab.task import read_log

API = "api.example.com"


@pytest.mark.parametrize("command, status, ended_by", [
    ("exit 0", 0, "exit"), ("exit 42", 42, "exit"), ("kill -TERM $$", 143, "signal"),
    (["absent"], 127, "exit"), (["/etc/passwd"], 126, "exit"),
])
def test_the_status_is_the_workloads(lab, command, status, ended_by):
    task = lab.run(command)
    assert (task.status, task.result["exit"], task.result["ended_by"]) == (status, status, ended_by)


def test_the_last_record_holds_the_result(lab):
    lab.https(API)
    task = lab.run(f"curl -s https://{API}/ https://other.example.com/", "--allow", API)
    assert {"task", "ended_by", "exit", "limit", "denials", "usage", "error", "audit"} == task.result.keys()
    assert task.result.items() <= task.records[-1].items()
    assert (task.result["usage"]["requests"], task.result["audit"]) == (1, str(task.log))


def test_the_first_record_says_what_was_run_and_how(lab):
    policy = f"allow: [{API}]\n"
    task = lab.run(["true", "a\nb"], "--name", "nightly", "--label", "team=a=b", "--write", "--deny", "x.example.com",
                   policy=policy, env={"HTTPS_PROXY": "http://me:hunter2@proxy.example.com:3128"}).check()
    first = task.records[0]
    assert (first["task"], first["argv"], first["labels"]) == ("nightly", ["true", "a\nb"], {"team": "a=b"})
    assert first["policy"] == {"name": str(lab.home / "task.yaml"), "hash": hashlib.sha256(policy.encode()).hexdigest(),
                               "mode": "enforce", "allow": [API], "deny": ["x.example.com"], "credentials": []}
    assert first["mounts"] == [{"source": str(lab.work), "target": str(lab.work), "mode": "rw"}]
    assert "hunter2" not in task.log.read_text()


def test_the_summary_gives_a_flag_that_works(lab):
    api = lab.https(API)
    command = f"curl -s -d x https://{API}/v1/a; curl -s -d x https://{API}/v1/a"
    task = lab.run(command)
    [denial] = task.result["denials"]
    assert (denial["host"], denial["reason"], denial["count"]) == (API, "not-allowed", 2)
    assert task.stderr == (f"lychgate: denied POST https://{API}/v1/a (not-allowed, 2 times)\n"
                           f"  to allow it: {denial['flag']}\n")
    assert (lab.run(command, *shlex.split(denial["flag"])).stderr, len(api.requests)) == ("", 2)


def test_a_quiet_denial_of_one_path_takes_its_lookup_out_of_the_summary(lab):
    task = lab.run(f"curl -s https://{API}/news", policy={"deny": [{"rule": f"{API}/news", "quiet": True}]})
    assert (task.denials, task.stderr, task.result["denials"]) == ([("deny-rule", API)], "", [])


def test_json_takes_the_place_of_the_summary(lab):
    task = lab.run(f"curl -s -o /dev/null https://{API}/; echo out", "--json")
    assert (task.stdout, json.loads(task.stderr)) == ("out\n", task.result)
    assert task.result["denials"][0]["host"] == API


def test_quiet_silences_all_but_a_failure(lab):
    task = lab.run(f"curl -s https://{API}/", "--quiet", cwd=lab.home)
    assert task.stderr == "" and task.result["denials"]
    assert "absent" in lab.run("true", "--quiet", "--mount", "absent").stderr


@pytest.mark.parametrize("arguments, mention", [
    (["--bogus", "value", "--result", "r.json", "--", "true"], "--bogus"),
    (["--result", "r.json", "--allow", "--", "true"], "--allow RULE"),
    (["--result", "r.json", "--policy", "absent.yaml", "true"], "absent.yaml"),
    (["--result", "r.json", "--name", "../x", "true"], "--name"),
    (["--result", "r.json", "--label", "bare", "true"], "KEY=VALUE"),
    (["--result=r.json"], "no command"),
])
def test_the_result_is_written_after_a_mistake(lab, arguments, mention):
    run = lab.lychgate("run", *arguments)
    result = json.loads((lab.work / "r.json").read_text())
    assert (run.status, result["exit"], result["ended_by"]) == (125, 125, "error")
    assert mention in run.stderr and result["error"] in run.stderr


def test_json_reports_a_mistake_in_the_flags_too(lab):
    run = lab.lychgate("run", "--json", "--alow", API, "--", "true")
    assert "--alow" in json.loads(run.stderr.splitlines()[-1])["error"]


@pytest.mark.parametrize("arguments", [
    "run --audit kept.yaml --result kept.yaml true", "run --policy kept.yaml --result ./kept.yaml true",
    "run --policy link.yaml --result kept.yaml true", "run --policy kept.yaml --result kept.yaml --bogus",
    "run --policy kept.yaml --audit kept.yaml true",
    "proxy --policy kept.yaml --env-file kept.yaml", "proxy --audit kept.yaml --env-file kept.yaml",
    "proxy --env-file kept.yaml --result kept.yaml", "proxy --env-file env --tls-key kept.yaml --result kept.yaml",
])
def test_an_output_never_replaces_a_file_that_another_flag_names(lab, arguments):
    kept = lab.write("kept.yaml", "allow: []\n")
    (lab.work / "link.yaml").symlink_to(kept)
    process = lab.lychgate(*arguments.split())
    assert process.status in (2, 125) and ("the same file" in process.stderr or "--bogus" in process.stderr)
    assert kept.read_text() == "allow: []\n"


def test_a_policys_name_is_no_file(lab):
    lab.write(lab.home / ".config/lychgate/job.yaml", "allow: []\n")
    lab.lychgate("run", "--policy", "job", "--result", "job", "true").check()


@pytest.mark.parametrize("rest", [[], ["true"], ["--bogus"], ["--policy", "./absent", "true"]])
def test_the_result_replaces_only_an_earlier_result(lab, rest):
    script = lab.write("build.sh", "make\n")
    assert "build.sh.old" in lab.lychgate("run", "--result", "build.sh", *rest).stderr
    assert "build.sh.old" not in lab.lychgate("run", "--result", "build.sh", *rest).stderr
    assert {path.name: path.read_text() for path in lab.work.glob("build.sh.*")} == {"build.sh.old": "make\n"}
    assert "exit" in json.loads(script.read_text())


@pytest.mark.parametrize("trick", [
    "ln -s {outside}/r.json out/r.json", "rmdir out; ln -s {outside} out", "mkdir -p out/r.json/full", "rmdir out",
    "mkfifo out/r.json", "echo forged >out/r.json; chmod 0 out/r.json",
])
def test_the_workload_cannot_steer_the_result(lab, user, trick):
    outside = lab.write(lab.home / "outside/r.json", "untouched")
    (lab.work / "out").mkdir()
    script = trick.format(outside=outside.parent) + " && exit 3"
    assert lab.lychgate("run", "--write", "--result", "out/r.json", "sh", "-c", script, user=user).status == 3
    assert json.loads((lab.work / "out/r.json").read_text())["exit"] == 3
    assert outside.read_text() == "untouched"


@pytest.mark.parametrize("flag, path", [("--result", "link/file"), ("--audit", "link/file"), ("--mount", "link"),
                                        ("--policy", "link/file")])
def test_a_link_that_an_earlier_task_could_have_left_is_refused(lab, flag, path):
    outside = lab.write(lab.home / "outside/file", "# untouched")
    (lab.work / "link").symlink_to(outside.parent)
    run = lab.lychgate("run", "--write", flag, path, "echo", "ran")
    assert (run.status, run.stdout, outside.read_text()) == (125, "", "# untouched")
    assert "symbolic link in an rw mount" in run.stderr


@pytest.mark.release
def test_a_signal_in_the_last_moment_does_not_cost_the_result(lab):
    signalled = ["strace", "-o", lab.home / "trace", "--trace=/^rename", "--inject=/^rename:signal=TERM"]
    task = lab.run("exit 7", under=signalled)
    assert (task.status, task.result["exit"]) == (7, 7)
    assert "rename" in (lab.home / "trace").read_text()


def test_the_result_can_go_to_a_stream(lab):
    assert json.loads(lab.lychgate("run", "--result", "/dev/stderr", "true").check().stderr)["exit"] == 0
    lab.shell(f"lychgate run --result /dev/stderr curl -s https://{API}/ 2>errors").check()
    result, summary, _ = (lab.work / "errors").read_text().splitlines()
    assert json.loads(result)["exit"] == 0 and summary.startswith("lychgate: denied")


def test_by_default_each_task_has_a_private_log(lab):
    for _ in range(2):
        lab.lychgate("run", "--name", "same", "true").check()
    folder = lab.home / ".local/state/lychgate"
    assert [stat.S_IMODE(path.stat().st_mode) for path in (folder, *folder.iterdir())] == [0o700, 0o600, 0o600]


def test_parallel_tasks_can_share_a_log(lab):
    log = lab.home / "shared.jsonl"
    tasks = [lab.start(f"curl -s 'https://{number}.example.com/[1-30]'", log=log) for number in range(6)]
    for number, task in enumerate(tasks):
        assert {denial["host"] for denial in task.wait().result["denials"]} == {f"{number}.example.com"}
    assert sum(record["event"] == "task.end" for record in read_log(log)) == 6


def test_a_torn_last_line_does_not_spoil_the_next_record(lab):
    log = lab.write(lab.home / "torn.jsonl", '{"v":1,"task":"cut sho')
    lab.lychgate("run", "--audit", log, "true").check()
    torn, first, *_ = log.read_text().splitlines()
    assert torn == '{"v":1,"task":"cut sho' and json.loads(first)["event"] == "task.start"
