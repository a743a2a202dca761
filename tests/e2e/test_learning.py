"""`lychgate learn`, and the round of observing, learning and running again."""
import json

import pytest

from clients import run_cleanly, run_client, slow
from lab import GitServer
from logs import chain, request, write_log
from npm_project import NPM, set_up_npm_project

API = "api.example.com"


def learn(lab, *logs):
    """Gives the policy's file, which `check` has accepted with no warning."""
    policy = lab.write(lab.home / "learned.yaml", lab.lychgate("learn", *logs).check().stdout)
    assert json.loads(lab.lychgate("check", "--json", policy).check().stdout)["warnings"] == []
    return policy


def learned_lines(lab, *records):
    return learn(lab, write_log(lab, chain(records))).read_text().splitlines()[2:]


def observe_learn_and_run(lab, command, *flags):
    policy = learn(lab, run_client(lab, command, "--observe", *flags).check().log)
    return policy, run_cleanly(lab, command, "--policy", policy, *flags)


def test_git_clones_under_what_was_learned_and_cannot_push(lab):
    server = GitServer(lab.files)
    server.create("acme/app.git", {"README": b"hello"})
    lab.https("git.example.com", server)
    clone = "git clone -q https://git.example.com/acme/app.git ~/app && cd ~/app && cat README"
    policy, output = observe_learn_and_run(lab, clone)
    assert output == "hello"
    push = lab.run(clone + "&& git push origin HEAD:new", "--policy", policy)
    assert push.denials == [("not-allowed", "git.example.com")]


@slow
@pytest.mark.parametrize("flags, learned", [("", f"npm={NPM}  #"), ("--no-audit", f"GET {NPM}/tarballs/*  #")])
def test_npm_installs_under_what_was_learned(lab, flags, learned):
    set_up_npm_project(lab)
    install = f"cp package.json ~ && cd && npm install {flags} --registry https://{NPM} >&2 && ls node_modules | wc -l"
    policy, output = observe_learn_and_run(lab, install)
    assert int(output) == 101 and learned in policy.read_text() and len(policy.read_text().splitlines()) < 10


@pytest.mark.parametrize("path, folded", [
    ("/v1/users/42/posts", "/v1/users/*/posts"),
    ("/jobs/123e4567-e89b-12d3-a456-426614174000", "/jobs/*"),
    ("/blobs/9f2c0a1b.json", "/blobs/*.json"),
    ("/v1/threads/thread_4fTq9ZkP2mXw7LbN0aRs", "/v1/threads/*"),
    ("/3.12/library/base64", "/3.12/library/base64"),
    ("/a%2Fb/7", "/a%2Fb/*"),
    ("/**", "/*"),
    ("/", "/"),
])
def test_ids_are_folded(lab, path, folded):
    assert learned_lines(lab, request("GET", API, path)) == ["allow:", f"  - GET {API}{folded}"]


def test_a_path_is_never_learned_as_a_range_of_addresses(lab):
    assert learned_lines(lab, request("GET", "192.0.2.0", "/24:443")) == [
        "# Not covered, for review (1 in all):", "#   GET https://192.0.2.0/24:443 (no narrow rule covers it)"]


def test_many_reads_fold_and_writes_do_not(lab):
    records = [request(method, API, f"/{method.lower()}/{name}") for name in "abcdefghi" for method in ("GET", "PUT")]
    lines = learned_lines(lab, *records, request("DELETE", API, "/put/a"))
    assert lines[1:4] == [f"  - GET {API}/get/*", f"  - PUT,DELETE {API}/put/a", f"  - PUT {API}/put/b"]


@pytest.mark.parametrize("record, use", [
    (request("GET", "pypi.org", "/simple/six/"), "pypi"),
    (request("GET", "mirror.example.com", "/npm/@acme/a/-/a-1.0.0.tgz"), "npm=mirror.example.com/npm"),
    (request("GET", "mirror.example.com", "/debian/dists/stable/InRelease"), "apt=mirror.example.com/debian"),
    (request("GET", "mirror.example.com", "/main/noarch/repodata.json"), "conda=mirror.example.com/main"),
    (request("POST", "api.anthropic.com", "/v1/messages", credential="anthropic"), "anthropic"),
    (request("POST", "github.com", "/a/b.git/git-receive-pack", credential="github-git"), "github=a/b.git"),
])
def test_a_preset_is_preferred(lab, record, use):
    assert learned_lines(lab, record) == ["use:", f"  - {use}"]


@pytest.mark.parametrize("use", ["github=a/b", "github-read"])
def test_a_token_keeps_the_scope_that_it_had(lab, use):
    lab.https("api.github.com")
    task = lab.run('curl -sf -H "Authorization: token $GITHUB_TOKEN" https://api.github.com/repos/a/b/issues',
                   "--use", use, env={"GH_TOKEN": "ghp_" + "x1" * 18}).check()
    assert learn(lab, task.log).read_text().splitlines()[2:] == ["use:", f"  - {use}"]


def test_no_preset_brings_a_secret_that_the_task_did_not_have(lab):
    assert learned_lines(lab, request("GET", "github.com", "/a/b/info/refs")) == [
        "allow:", "  - GET github.com/a/b/info/refs"]


def test_denials_are_marked_and_those_that_no_rule_lifts_stay_out(lab):
    lab.https(API)
    task = lab.run(f"curl -s https://{API}/ok https://{API}/new https://{API}/admin; "
                   f"curl -s -H 'Host: other.example.com' https://{API}/front; "
                   "bash -c 'exec 3<>/dev/tcp/db.example.com/5432; printf \"\\0\" >&3; cat <&3'",
                   "--allow", f"{API}/ok", "--deny", f"{API}/admin")
    assert learn(lab, task.log).read_text().splitlines()[2:] == [
        "allow:", f"  - GET {API}/ok", f"  - GET {API}/new  # review: this was denied",
        "  - tcp://db.example.com:5432  # review: this was denied", "deny:", f"  - {API}/admin",
        "# Not covered, for review (1 in all):", f"#   GET https://{API}/front (name-mismatch)"]


def test_a_websocket_and_a_relayed_port_keep_their_kind(lab):
    relayed = {"event": "connect", "verdict": "allow", "protocol": "tcp", "host": "pinned.example.com", "port": 443,
               "rule": "passthrough://*.example.com"}
    silent = {**relayed, "verdict": "deny", "reason": "not-allowed", "host": API, "suggest": f"tcp://{API}:443"}
    assert learned_lines(lab, request("GET", API, "/live", websocket=True), relayed, silent)[:3] == [
        "allow:", f"  - WS {API}/live", "  - passthrough://pinned.example.com"]


@pytest.mark.parametrize("path", [
    "/a\nallow: ['*']", "/a: b #c", "/a:", "/\u2028- *", "/../**", "/%2a%2a", "*", "/'\"[{"])
def test_a_workloads_path_cannot_write_the_policy(lab, path):
    policy = learn(lab, write_log(lab, chain([request("GET", API, path), request("GET", API, path, reason="rate")])))
    for url in f"{API}/other/place", "other.example.com":
        assert lab.lychgate("explain", "--policy", policy, url).status == 1


def test_a_masked_path_gets_no_rule_that_would_unmask_it(lab):
    assert learned_lines(lab, request("POST", API, "/bot*/**", masked=True)) == [
        "allow: []", "# Not covered, for review (1 in all):",
        f"#   POST https://{API}/bot*/** (its path is masked: copy the rule that has mask-path)"]


def test_a_file_that_is_no_log_is_refused(lab):
    answer = lab.lychgate("learn", lab.write("task.yaml", "allow: []\n"))
    assert answer.status == 2 and "holds no record" in answer.stderr
