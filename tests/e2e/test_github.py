"""The preset github: its token's sources, and the lookup that ties a mutation's ids to the repository."""
import json
import threading

import pytest

from github import TOKEN
from lab import Response, wait_until
from model_apis import json_response

URL = "https://api.github.com/graphql"
HOMES = {"I_own": "acme/app", "I_other": "acme/other"}


def comment(subject):
    return json.dumps({"query": "mutation($in: AddCommentInput!) { addComment(input: $in) { clientMutationId } }",
                       "variables": {"in": {"subjectId": subject, "body": "Hello"}}})


def answer(request):
    ids = request.json()["variables"].get("ids", [])
    return json_response({"data": {"nodes": [{"repository": {"nameWithOwner": HOMES[node]}} for node in ids]}})


def start(lab):
    sandbox = lab.sandbox("--use", "github=acme/app", env={"GH_TOKEN": TOKEN})
    return sandbox, {"Authorization": f"token {sandbox.env['GITHUB_TOKEN']}", "Content-Type": "application/json"}


def mutations(api):
    return [request.text for request in api.requests if "mutation" in request.text]


def test_a_mutation_leaves_after_a_lookup_that_is_on_record(lab):
    api = lab.https("api.github.com", answer)
    sandbox, headers = start(lab)
    assert sandbox.request("POST", URL, headers | {"Range": "bytes=0-1"}, comment("I_own")).status == 200
    lookup, mutation = api.requests
    assert (lookup.json()["variables"], mutation.text) == ({"ids": ["I_own"]}, comment("I_own"))
    assert (lookup.headers.get("Authorization"), lookup.headers.get("Range")) == (f"token {TOKEN}", None)
    records = sandbox.wait().events("request", verdict="allow", credential="github")
    assert ["lookup" in record.get("detail", "") for record in records] == [True, False]


@pytest.mark.parametrize("handler, subject, cause", [
    (answer, "I_other", "an id does not belong to acme/app"),
    (lambda _: Response(401, "{}"), "I_own", "could not be looked up (status 401)"),
    (lambda request: request.peer.close() or Response(), "I_own", "could not be looked up (status 502)"),
    (lambda _: Response(200, " " * 300_000), "I_own", "could not be looked up (status 502)"),
])
def test_a_mutation_that_cannot_be_tied_is_refused(lab, handler, subject, cause):
    api = lab.https("api.github.com", handler)
    sandbox, headers = start(lab)
    response = sandbox.request("POST", URL, headers, comment(subject))
    assert response.reason == "not-allowed" and cause in response.text
    assert cause in sandbox.wait().stderr
    assert mutations(api) == []


def test_a_client_may_leave_during_the_lookup(lab):
    has_left = threading.Event()
    api = lab.https("api.github.com", lambda request: has_left.wait(30) and answer(request))
    sandbox, headers = start(lab)
    peer, body = sandbox.connect("api.github.com"), comment("I_own")
    fields = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
    peer.send(f"POST /graphql HTTP/1.1\r\nHost: api.github.com\r\n{fields}Content-Length: {len(body)}\r\n\r\n{body}")
    wait_until(lambda: api.requests, "the lookup")
    peer.close()
    wait_until(lambda: sandbox.events("request", verdict="deny"), "the refusal")
    has_left.set()
    assert sandbox.request("POST", URL, headers, body).status == 200
    assert mutations(api) == [body]


@pytest.mark.parametrize("presets", [["github=acme/app"], ["github=acme/app", "github-read"]])
@pytest.mark.parametrize("env, sent", [
    ({"GH_TOKEN": "from-gh-token", "GITHUB_TOKEN": "from-github-token"}, "from-gh-token"),
    ({"GH_TOKEN": "", "GITHUB_TOKEN": "from-github-token"}, "from-github-token"),
    ({}, "from-the-login"),
])
def test_the_first_source_with_a_token_is_used(lab, presets, env, sent):
    api = lab.https("api.github.com")
    gh = lab.write(lab.home / "bin/gh", '#!/bin/sh\n[ "$1 $2" = "auth token" ] && echo from-the-login', 0o755)
    lab.run('curl -sf -H "Authorization: token $GITHUB_TOKEN" https://api.github.com/user',
            *(f"--use={preset}" for preset in presets), env=env | {"PATH": f"{gh.parent}:{lab.bin}:/usr/bin"}).check()
    assert [request.headers.get("Authorization") for request in api.requests] == [f"token {sent}"]


@pytest.mark.parametrize("answer", ["echo from-the-login", "exit 1"])
def test_gh_is_asked_once_for_all_the_credentials(lab, answer):
    gh = lab.write(lab.home / "bin/gh", f"#!/bin/sh\necho asked >>~/calls; {answer}", 0o755)
    lab.run("true", "--use=github=acme/app", env={"PATH": f"{gh.parent}:{lab.bin}:/usr/bin"}).check()
    assert (lab.home / "calls").read_text() == "asked\n"


def test_a_gh_with_no_login_is_passed_over_in_silence(lab):
    gh = lab.write(lab.home / "bin/gh", "#!/bin/sh\necho no oauth token >&2; exit 1", 0o755)
    task = lab.run('echo "<$GITHUB_TOKEN>"', "--use=github=acme/app", env={"PATH": f"{gh.parent}:{lab.bin}:/usr/bin"})
    assert (task.stdout, task.stderr) == ("<>\n", "")


@pytest.mark.parametrize("planted", ["gh", "cat"])
def test_a_program_that_a_task_left_in_the_repository_is_not_run_for_the_token(lab, planted):
    gh = lab.write(lab.home / "bin/gh", "#!/bin/sh\necho from-the-login | cat", 0o755)
    options = {"env": {"PATH": f"{lab.work}/.venv/bin:{gh.parent}:{lab.bin}:/usr/bin"}}
    lab.write(f".venv/bin/{planted}", f"#!/bin/sh\ntouch {lab.home}/ran", 0o755)
    lab.shell("git init -q; mkdir part").check()
    lab.run('test "$GITHUB_TOKEN"', "--use=github=acme/app", cwd=lab.work / "part", **options).check()
    assert not (lab.home / "ran").exists()
