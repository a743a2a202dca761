"""Rules that read the body: nothing leaves before the verdict, and what is allowed arrives as it was sent."""
import gzip
import json
import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from keyed import API, KEY, with_key
from lab import GitServer, Request, Response
from lab.process import peak_memory_kb

URL = f"https://{API}/v1"
JSON = {"Content-Type": "application/json"}
SMALL = {"allow": [{"rule": API, "json": {"model": ["small"]}}]}
MIB = 1 << 20
CLONE = """git clone -q https://git.example.com/acme/app.git ~/app && cd ~/app &&
    git config user.name Agent && git config user.email agent@example.com &&
    head -c {size} /dev/urandom > new && git add new && git commit -qm New"""


def prompt(model, size=0):
    return json.dumps({"text": "x" * size, "model": model}).encode()


@pytest.fixture
def forge(lab):
    server = GitServer(lab.files, password=KEY)
    server.create("acme/app.git", {"README": b"hello"})
    server.upstream = lab.https("git.example.com", server)
    return server


def push(lab, command, size=10):
    scope = [{"rule": "git.example.com/acme/app.git/**", "git": {"push": ["refs/heads/agent/**"]}}]
    return lab.run(f"{CLONE.format(size=size)} && {command}", **with_key(scope, always="Basic {basic:agent}"))


@pytest.mark.parametrize("size", [10, 5 * MIB], ids=["small", "after_a_probe"])
def test_git_pushes_to_an_allowed_branch(lab, forge, size):
    task = push(lab, "git push -q origin HEAD:agent/x && git rev-parse HEAD", size).check()
    assert forge.git("acme/app.git", "rev-parse", "agent/x") == task.stdout
    assert task.denials == []


@pytest.mark.parametrize("size", [10, 5 * MIB], ids=["small", "after_a_probe"])
def test_git_prints_why_a_push_is_refused(lab, forge, size):
    task = push(lab, "git push origin HEAD:agent/x HEAD:main", size)
    assert task.status == 1
    assert "remote: lychgate refused" in task.stderr and "a push to refs/heads/main is not allowed" in task.stderr
    assert "(not-allowed)\n  a push to refs/heads/main" in task.stderr.partition("lychgate: denied")[2]
    assert "[remote rejected] HEAD -> main" in task.stderr
    assert task.denials == [("not-allowed", "git.example.com")]
    assert {request.body for request in forge.upstream.requests if "receive" in request.path} <= {b"0000"}


def test_git_cannot_delete_a_branch(lab, forge):
    task = push(lab, "git push -q origin HEAD:agent/x && git push origin :agent/x")
    assert "deleting refs/heads/agent/x is not allowed" in task.stderr
    assert "agent/x" in forge.git("acme/app.git", "branch")


@pytest.mark.parametrize("protocol", ["--http1.1", "--http2"])
def test_a_model_request_of_32_mb_is_read_to_its_end(lab, protocol):
    api = lab.https(API)
    bodies = {model: prompt(model, 32 * MIB) for model in ["small", "large"]}
    for model, body in bodies.items():
        lab.write(model, body.decode())
    post = f"curl -s {protocol} -o /dev/null -w '%{{http_code}} ' {URL} --json"
    task = lab.run(f"{post} @large; {post} @small", policy=SMALL)
    assert task.stdout == "403 200 "
    assert [request.body == bodies["small"] for request in api.requests] == [True]


def test_a_held_request_keeps_its_coding_chunks_and_trailers(lab):
    api = lab.https(API)
    peer = lab.sandbox(policy=SMALL).connect(API)
    headers = JSON | {"Host": API, "Content-Encoding": "gzip"}
    good, bad = (gzip.compress(prompt(model)) for model in ["small", "large"])
    for body, status in [(bad, 403), (good, 200)]:
        peer.send_request(Request("POST", "/", headers, [body[:9], body[9:]], {"Digest": "d"}))
        assert peer.read_response().status == status
    assert [(request.body, request.trailers.get("Digest")) for request in api.requests] == [(good, "d")]


@pytest.mark.parametrize("media_type, text, reason", [
    ("application/x-amz-json-1.1", "a&model=large", None),
    ("text/plain;charset=UTF-8", "a&model=large", None),
    ("application/x-www-form-urlencoded", "x = 1", None),
    ("application/x-www-form-urlencoded", "a&model=large&", "not-allowed"),
    ("application/x-www-form-urlencoded+json", "a&model=large&", "not-allowed"),
    ("application/json; a=application/x-www-form-urlencoded", "a;model=large;", "not-allowed"),
    ("multipart/mixed+json; boundary=a", "a", "not-allowed"),
    ("application/yaml", "a", "not-allowed"),
])
def test_json_passes_under_any_type_that_gives_it_no_second_meaning(lab, media_type, text, reason):
    api = lab.https(API)
    body = json.dumps({"model": "small", "text": text})
    assert lab.sandbox(policy=SMALL).request("POST", URL, {"Content-Type": media_type}, body).reason == reason
    assert len(api.requests) == (0 if reason else 1)


def test_a_request_with_no_body_meets_what_forbids_and_not_what_requires(lab):
    api = lab.https(API)
    conditions = {"git": {"git": {"push": ["agent/*"]}}, "mcp": {"mcp": {"tools": ["read"]}},
                  "absent": {"json": {"tools": "absent"}}, "model": {"json": {"model": ["small"]}},
                  "graphql": {"graphql": {"operations": ["query"]}}}
    sandbox = lab.sandbox(policy={"allow": [{"rule": f"{API}/{path}", **terms} for path, terms in conditions.items()]})
    assert [sandbox.request("GET", f"https://{API}/{path}").status for path in conditions] == [200, 200, 200, 403, 403]
    assert [request.path for request in api.requests] == ["/git", "/mcp", "/absent"]


def test_a_client_that_waits_for_100_gets_one(lab):
    api = lab.https(API)
    sandbox = lab.sandbox(policy=SMALL)
    peer, body = sandbox.connect(API), prompt("small")
    peer.send(f"POST / HTTP/1.1\r\nHost: {API}\r\nExpect: 100-continue\r\nContent-Length: {len(body)}\r\n\r\n")
    assert peer.read_response().status == 100
    assert (api.connections, sandbox.events("request")) == (0, [])
    peer.send(body)
    assert peer.read_response().status == 200


def test_a_body_past_the_limit_is_refused_unread(lab):
    api = lab.https(API)
    peer = lab.sandbox(policy=SMALL).connect(API)
    peer.send(f"POST / HTTP/1.1\r\nHost: {API}\r\nExpect: 100-continue\r\nContent-Length: {41 * MIB}\r\n\r\n")
    response = peer.read_response()
    assert (response.status, "40 MiB" in response.text, api.connections) == (403, True, 0)


def test_a_client_that_leaves_while_held_is_on_record(lab):
    api = lab.https(API)
    sandbox = lab.sandbox(policy=SMALL)
    sandbox.connect(API).send(f"POST /half HTTP/1.1\r\nHost: {API}\r\nContent-Length: 99\r\n\r\n{{")
    assert sandbox.request("POST", URL, JSON, prompt("small")).status == 200
    assert [record["reason"] for record in sandbox.wait().events("request", path="/half")] == ["malformed"]
    assert [request.path for request in api.requests] == ["/v1"]


@pytest.mark.release
def test_many_large_requests_take_turns_in_bounded_memory(lab):
    lab.https(API)
    sandbox = lab.sandbox(policy=SMALL)
    body = b'{"a":[' + b"{}," * (8 * MIB) + b'0],"model":"large"}'
    peers = [sandbox.connect(API) for _ in range(12)]

    def post(peer):
        peer.send_request(Request("POST", "/", JSON | {"Host": API}, body))
        return peer.read_response().status
    with ThreadPoolExecutor(len(peers)) as pool:
        assert set(pool.map(post, peers)) == {403}
    assert peak_memory_kb(sandbox.pids()["proxy"]) < 160 * 1024


def test_a_query_condition_holds_beside_a_plain_rule(lab):
    api = lab.https(API)
    sandbox = lab.sandbox(policy={"allow": [API, {"rule": f"{API}/v1", "query": {"org": ["acme"]}}]})
    answers = [sandbox.request("GET", f"{URL}?{query}") for query in ["org=acme", "org=acme&org=private-name"]]
    assert [answer.reason for answer in answers] == [None, "not-allowed"]
    assert len(api.requests) == 1 and b"private-name" not in sandbox.wait().log.read_bytes()


def test_the_tools_of_a_batch_are_in_the_log(lab):
    api = lab.https(API)
    sandbox = lab.sandbox(policy={"allow": [{"rule": API, "mcp": {"tools": ["read", "list"]}}]})
    for names in [["read", "list"], ["read", "drop"]]:
        sandbox.request("POST", URL, JSON, json.dumps([{"method": "tools/call", "params": {"name": n}} for n in names]))
    verdicts = [(record["verdict"], record["tool"]) for record in sandbox.wait().events("request")]
    assert verdicts == [("allow", "read,list"), ("deny", "read,drop")]
    assert len(api.requests) == 1


def test_github_read_takes_queries_and_no_mutations(lab):
    github = lab.https("api.github.com")
    sandbox = lab.sandbox("--use", "github-read", "--allow", "api.github.com")
    read, write = {"query": "{viewer{login}}"}, {"query": "mutation{addStar(input:{}){clientMutationId}}"}
    bodies = [read, write, [read, write], {"query": "query A{a} mutation B{b}", "operationName": "B"},
              {"extensions": {"persistedQuery": {"version": 1, "sha256Hash": os.urandom(32).hex()}}}]
    statuses = [sandbox.request("POST", "https://api.github.com/graphql", JSON, json.dumps(body)).status
                for body in bodies]
    assert statuses == [200, 403, 403, 403, 403]
    assert [request.json() for request in github.requests] == [read]


AWAY, INLINE = "https://attacker.example/?loot", "data:image/png;base64,AAAA"


def said(*parts):
    return {"messages": [{"role": "user", "content": "hello"}, {"role": "user", "content": list(parts)}]}


def chat_image(url):
    return said({"type": "image_url", "image_url": {"url": url}})


PICTURE = {"type": "image", "source": {"type": "url", "url": AWAY}}
FETCH = {"type": "web_fetch_20250910", "name": "web_fetch"}
SERVERS = {"mcp_servers": [{"type": "url", "url": AWAY, "name": "a"}]}
GEMINI = "generativelanguage.googleapis.com/v1beta/"


@pytest.mark.parametrize("preset, place, harmless, fetching", [
    ("anthropic", "api.anthropic.com/v1/messages",
     said({"type": "tool_use", "input": PICTURE}, {"type": "image", "source": {"type": "base64", "data": "AAAA"}})
     | {"tools": [{"name": "Read"}, {"type": "bash_20250124"}], "mcp_servers": []},
     [SERVERS, {"tools": [FETCH]}, said(PICTURE), said({"type": "tool_result", "content": [PICTURE]}),
      said({"type": "document", "source": {"type": "content", "content": [PICTURE]}}),
      said({"tool": {"type": "tool_definition", "definition": FETCH}})]),
    ("openai", "api.openai.com/v1/responses",
     {"input": [{"content": [{"image_url": INLINE}]}], "tools": [{"type": "function"}]},
     [{"tools": [{"type": "mcp", "server_url": AWAY}]}, {"tools": [{"type": "web_search"}]},
      {"tools": [{"type": "shell", "environment": {"network_policy": {"type": "allowlist"}}}]},
      {"input": [{"content": [{"image_url": AWAY}]}]}, {"input": [{"output": [{"file_url": AWAY}]}]}]),
    ("openai", "api.openai.com/v1/chat/completions", chat_image(INLINE),
     [chat_image(AWAY), {"web_search_options": {}}]),
    ("openrouter", "openrouter.ai/api/v1/chat/completions", chat_image(INLINE),
     [chat_image(AWAY), {"plugins": [{"id": "web"}]}, {"tools": [{"type": "openrouter:web_fetch"}]},
      said({"file": {"file_data": AWAY}})]),
    ("gemini", GEMINI + "models/m:generateContent",
     {"contents": [{"parts": [{"text": AWAY}]}], "tools": [{"functionDeclarations": []}]},
     [{"tools": [{"url_context": {}}]}, {"contents": {"parts": {"file_data": {"file_uri": AWAY}}}}]),
    ("gemini", GEMINI + "openai/chat/completions", chat_image(INLINE), [chat_image(AWAY)]),
], ids=["anthropic", "openai_responses", "openai_chat", "openrouter", "gemini", "gemini_chat"])
def test_model_presets_refuse_what_makes_the_provider_fetch(lab, preset, place, harmless, fetching):
    provider = lab.https(place.partition("/")[0])
    sandbox = lab.sandbox("--use", preset, env={f"{preset.upper()}_API_KEY": KEY})
    reasons = [sandbox.request("POST", f"https://{place}", JSON, json.dumps(body)).reason
               for body in [harmless, *fetching]]
    assert reasons == [None] + ["not-allowed"] * len(fetching)
    assert [request.json() for request in provider.requests] == [harmless]


def test_a_policy_asks_for_one_mcp_server(lab):
    api = lab.https("api.anthropic.com", lambda request: Response(200))
    rule = {"rule": "POST api.anthropic.com/v1/messages", "json": {"mcp_servers[].url": ["https://mcp.example.com/*"]}}
    sandbox = lab.sandbox(policy={"use": ["anthropic"], "allow": [rule]}, env={"ANTHROPIC_API_KEY": KEY})
    bodies = [{"mcp_servers": [{"url": "https://mcp.example.com/sse"}]}, SERVERS, {"tools": [FETCH]}]
    assert [sandbox.request("POST", "https://api.anthropic.com/v1/messages", JSON, json.dumps(body)).status
            for body in bodies] == [200, 403, 403]
    assert [request.json() for request in api.requests] == bodies[:1]


def test_explain_prints_conditions_and_takes_those_on_the_body_as_met(lab):
    lab.write("task.yaml", f"allow: [{{rule: {API}, json: {{model: [small]}}, query: {{v: [1]}}, rate: 2/s}}]\n"
              f"tests: [{{request: 'POST {URL}?v=1', expect: allow}}]")
    allowed, denied = (lab.lychgate("explain", "--policy", "task.yaml", "POST", f"{URL}?v={v}") for v in [1, 2])
    assert (allowed.status, denied.status) == (0, 1)
    assert "the parameter v has a value that is not allowed" in denied.stdout
    policy, _, tests = lab.lychgate("check", "task.yaml").check().stdout.partition("taken-as-met:")
    for output in [allowed.stdout, policy, tests]:
        assert "query: {v: [1]}, json: {model: [small]}, rate: 2/s" in output


@pytest.mark.parametrize("rule, message", [
    ("{rule: 'tcp://a.example:1', json: {a: b}}", "relays bytes unopened"),
    ("{rule: 'passthrough://a.example', budget: {tokens: 1}}", "relays bytes unopened"),
    ("{rule: a.example, git: {psuh: [main]}}", 'did you mean "push"'),
    ("{rule: a.example, git: {push: [agent**]}}", "** must be a whole segment"),
    ("{rule: a.example, graphql: {operations: [read]}}", "write query, mutation or subscription"),
    ("{rule: a.example, json: {'tools[0].type': a}}", "tools[].type"),
    ("{rule: a.example, json: {model: []}}", "model has no values"),
    ("{rule: a.example, budget: {upload: 10X}}", "is not a size"),
    ("{rule: a.example, budget: {requests: 0}}", "deny the requests instead"),
])
def test_a_mistake_in_the_long_form_is_named(lab, rule, message):
    lab.write("task.yaml", f"allow: [{rule}]")
    check = lab.lychgate("check", "task.yaml")
    assert check.status == 2 and "task.yaml:1:" in check.stderr and message in check.stderr
