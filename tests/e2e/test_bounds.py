"""The limits in docs/bounds.md that take a running lychgate to meet: each at its figure, and one past it."""
import base64
import contextlib
import json
import re
import resource
import socket
import time

import pytest
from h2.errors import ErrorCodes

from alerted import Webhook, to_webhook
from clients import SLOW_S, slow
from http2_ends import http2_client, http2_server
from github import TOKEN
from keyed import API, KEY, bearer, with_key
from lab import Request, Response, python, wait_until
from lab.http2 import Http2Peer
from lab.server import api_request
from logs import chain, request, write_log
from steering import actions, await_action

KIB, MIB = 1 << 10, 1 << 20
URL = f"https://{API}/"


def from_source(source):
    return {"policy": {"credentials": {"example": {"secret": source, "env": "KEY", "scope": [API]}}}}


def padded(lab, text, size):
    return str(lab.write(lab.files / "padded", text.ljust(size, "\n").encode()))


def certificate(lab):
    return lab.authority.file.read_text()


def allow_many_descriptors():
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))


# Each gives the flags and options of a task that is as large as it is told.
STARTS = {
    "localhost_ports": (62, "at most 62 ports", lambda lab, count: (
        [f"--allow=tcp://localhost:{2000 + number}" for number in range(count)], {})),
    "published_ports": (126, "at most 126 ports", lambda lab, count: (
        [f"--publish={2000 + number}" for number in range(count)], {})),
    "secret_file_size": (64 * KIB, "larger than 65536 bytes", lambda lab, size: (
        [], from_source({"file": padded(lab, KEY, size)}))),
    "secret_output_size": (64 * KIB, "more than 65536 bytes", lambda lab, size: (
        [], from_source({"command": ["cat", padded(lab, KEY, size)]}))),
    "roots_size": (4 * MIB, "larger than 4194304 bytes", lambda lab, size: (
        [], {"policy": {"upstream": {"ca": padded(lab, certificate(lab), size)}}})),
}


@pytest.mark.parametrize("name", STARTS)
def test_a_task_starts_up_to_a_limit(lab, name):
    def run(size):
        flags, options = describe(lab, size)
        return lab.run("true", *flags, **options)

    limit, complaint, describe = STARTS[name]
    run(limit).check()
    refused = run(limit + 1)
    assert refused.status == 125 and complaint in refused.stderr


def test_a_listeners_certificate(lab):
    def flags(size):
        file = padded(lab, lab.authority.issue("localhost", "127.0.0.1").read_text(), size)
        return "--tls-cert", file, "--tls-key", file

    lab.gateway("proxy", *flags(64 * KIB))
    refused = lab.lychgate("proxy", "--env-file", "env", *flags(64 * KIB + 1))
    assert refused.status != 0 and "larger than 65536 bytes" in refused.stderr


def test_a_refused_hello_or_name_has_the_limit_on_record(lab):
    task = lab.sandbox("--allow", API)
    with task.socket(kind=socket.SOCK_DGRAM) as client:
        client.sendto(b"\0\1\0\0\0\1" + bytes(6) + (b"\x3f" + b"a" * 63) * 4 + b"\0\0\1\0\1", (task.name_server, 53))
        client.recv(512)
    record = b"\x16\3\1\x40\0" + b"\1\1\0\0".ljust(16 * KIB, b"\0")
    task.connect(API, tls=False).send(record * 2)
    wait_until(lambda: task.denials)
    assert [record["detail"] for record in task.events(reason="malformed")] == [
        "the name is longer than 253 bytes", "the TLS hello is larger than 32 KiB"]


def test_interim_responses(lab):
    def handler(request):
        request.peer.send("HTTP/1.1 103 Early Hints\r\n\r\n" * int(request.path[1:]))
        return Response(200)

    def last_response(count):
        peer = task.connect(API)
        peer.send_request(Request("GET", f"/{count}", {"Host": API}))
        return next(response for response in iter(peer.read_response, None) if response.status != 103)

    lab.https(API, handler)
    task = lab.sandbox("--allow", API)
    assert last_response(16).status == 200
    assert "more than 16 interim" in last_response(17).text


def test_what_is_sent_again(lab):
    """The server closes a connection on its second request, as one does whose own wait has just run out."""
    def answer_once(peer):
        peer.read_request()
        peer.send_response(Response(200))
        peer.read_request()

    lab.raw(API, answer_once)
    task = lab.sandbox("--allow", API)
    statuses = [task.request("PUT", URL, body=bytes(size)).status for size in (1, 64 * KIB, 64 * KIB + 1)]
    assert statuses == [200, 200, 502]


def test_http2_streams_and_heads(lab):
    task = lab.sandbox(policy={"allow": [{"rule": f"POST {API}", "json": {"a": "absent"}}]})
    client = http2_client(task, API)
    pseudo_bytes = len(f":methodGET:schemehttps:authority{API}:path/") + 4 * len(": \r\n")
    for size, status in (64 * KIB, 403), (64 * KIB + 1, 400):
        stream = client.open("GET", API, "/", {"x": "a" * (size - pseudo_bytes - len("x: \r\n"))})
        assert client.finish(stream).status == status

    # It has not yet heard of the limit, so it does not keep to it.
    client = http2_client(task, API)
    streams = [client.open("POST", API, is_last=False) for _ in range(257)]
    assert client.finish(streams[256]).reset is not None
    client.send_data(streams[255], '{"a":1}', is_last=True)
    assert client.finish(streams[255]).status == 403


@slow
def test_http2_resets(lab):
    def cancel(count):
        for _ in range(count):
            client.session.reset_stream(client.open("POST", API, is_last=False).id)

    client = http2_client(lab.sandbox(policy={"allow": [{"rule": API, "json": {"a": "absent"}}]}), API)
    cancel(1000)
    client.send_data(answered := client.open("POST", API, is_last=False), '{"a":1}', is_last=True)
    assert client.finish(answered).status == 403
    time.sleep(1.1)  # nghttp2 has a limit of its own, on resets in one second
    cancel(2)
    client.wait_for(lambda: client.goaway)
    assert client.goaway == ErrorCodes.ENHANCE_YOUR_CALM


@pytest.mark.parametrize("refusals, status", [(10, 200), (11, 502)])
def test_retries(lab, refusals, status):
    def script(peer):
        server = Http2Peer(peer, is_client=False)
        for _ in range(refusals):
            server.session.reset_stream(server.accept().id, ErrorCodes.REFUSED_STREAM)
        server.send_fields(server.accept(), {":status": "200"}, is_last=True)
        peer.read_to_end()

    http2_server(lab, API, script)
    client = http2_client(lab.sandbox("--allow", API), API)
    assert client.finish(client.open("GET", API)).status == status


@pytest.mark.parametrize("sizes, failures", [([1024 * KIB], 0), ([1024 * KIB + 1], 1),
                                             ([1024 * KIB] * 32, 0), ([1024 * KIB] * 33, 1)])
def test_what_is_sent_again_over_http2(lab, sizes, failures):
    def script(peer):
        server = Http2Peer(peer, is_client=False)
        for stream in [server.finish(server.accept()) for _ in sizes]:
            server.session.reset_stream(stream.id, ErrorCodes.REFUSED_STREAM)
        for _ in range(len(sizes) - failures):
            stream = server.finish(server.accept())
            server.send_fields(stream, {":status": "200" if stream.body == bytes(sizes[0]) else "400"}, is_last=True)
        server.flush()
        peer.read_to_end()

    http2_server(lab, API, script)
    sandbox = lab.sandbox("--allow", API)
    peers = [sandbox.connect(API) for _ in sizes]
    for peer, size in zip(peers, sizes):
        peer.send_request(Request("POST", "/", {"Host": API}, bytes(size)))
    assert sorted(peer.read_response().status for peer in peers) == [200] * (len(sizes) - failures) + [502] * failures


def test_an_answer_about_ids(lab):
    sizes = [256 * KIB + 1, 256 * KIB]
    nodes = json.dumps({"data": {"nodes": [{"nameWithOwner": "acme/app"}]}})
    lab.https("api.github.com", lambda asked: Response(200, nodes.ljust(sizes.pop() if "Ids" in asked.text else 0)))
    task = lab.sandbox("--use", "github=acme/app", env={"GH_TOKEN": TOKEN})
    headers = {"Content-Type": "application/json", **bearer(task.env["GITHUB_TOKEN"])}
    query = json.dumps({"query": '{ node(id: "R1") { id } }'})
    statuses = [task.request("POST", "https://api.github.com/graphql", headers, query).status for _ in range(2)]
    assert statuses == [200, 403]


def test_a_filler_password(lab):
    lab.https(API)
    task = lab.sandbox(**with_key())
    logins = [base64.b64encode(f"{task.env['KEY']}:{'x' * size}".encode()).decode() for size in (16, 17)]
    reasons = [task.request("GET", URL, {"Authorization": f"Basic {login}"}).reason for login in logins]
    assert reasons == [None, "foreign-credential"]


@pytest.mark.parametrize("size, reason", [(64 * KIB, None), (64 * KIB + 1, "credential-error")])
def test_a_token_servers_answer(lab, size, reason):
    lab.https(API)
    lab.https("login.example.com", lambda _: Response(200, json.dumps({"access_token": KEY}).ljust(size)))
    oauth2 = {"token-url": "https://login.example.com/", "client-id": "agent", "client-secret": {"env": "SECRET"}}
    task = lab.sandbox(policy={"credentials": {"example": {"oauth2": oauth2, "env": "KEY", "scope": [API]}}},
                       env={"SECRET": "client-secret-5f1c0a7e"})
    assert task.request("GET", URL, bearer(task.env["KEY"])).reason == reason


def test_a_held_path(steer):
    task = steer.sandbox(policy={"ask": [API]})
    task.connect(API).send_request(Request("GET", "/".ljust(8 * KIB - len("GET"), "a"), {"Host": API}))
    await_action(task, "hold")
    assert "over 8 KiB" in task.request("GET", URL + "a" * (8 * KIB - len("GET"))).text
    assert actions(task).count("hold") == 1


@slow
def test_grants(serve):
    server = serve({"build": {}})
    path = server.book("build").path + "/grants"
    answers = [server.call("POST", path, {"rule": f"h{number}.test"}, by="admin") for number in range(513)]
    assert {answer.status for answer in answers[:512]} <= {200, 201} and "at most 512 rules" in answers[512].text


@slow
def test_commands_of_exec(lab, steer):
    steer.sandbox()
    guests = [lab.spawn(["lychgate", "exec", "job", "--", "sh", "-c", "echo in; exec cat"], env=steer.env)
              for _ in range(32)]
    assert {guest.read_line() for guest in guests} == {"in"}
    assert "at most 32 commands" in steer("exec", "job", "true").stderr


@pytest.mark.parametrize("size, shown", [(4 * MIB, 4 * MIB), (4 * MIB + 1, 0)])
def test_a_git_config(lab, size, shown):
    lab.shell("git init -q").check()
    lab.write(".git/config", b"#" * (size - 1) + b"\n")
    assert lab.run("cat .git/config | wc -c").check().stdout == f"{shown}\n"


def test_recorded_arguments(lab):
    """Each counts with the NUL that ends it."""
    sizes = [32 * KIB - len("/bin/true\0\0") + more for more in (0, 1)]
    task = lab.run("; ".join(f"/bin/true $(printf %0{size}d 0)" for size in sizes)).check()
    assert [record.get("partial") for record in task.events("exec", path="/bin/true")] == [None, True]


@pytest.mark.parametrize("count, unlisted", [(1000, 0), (1001, 1)])
def test_listed_denials(lab, count, unlisted):
    task = lab.sandbox()
    for number in range(count):
        task.query(f"h{number}.test")
    assert len(task.wait().result["denials"]) == 1000 and task.result.get("unlisted_denials", 0) == unlisted


@pytest.mark.parametrize("count", [100, 101])
def test_the_summary(lab, count):
    task = lab.sandbox()
    for number in range(count):
        task.request("GET", f"http://h{number}.test/")
    assert len(set(re.findall(r"h\d+\.test", task.wait().stderr))) == 100
    assert ("denied 1 more" in task.stderr) == (count == 101)


@slow
@pytest.mark.parametrize("size", [64 * MIB, 64 * MIB + 1])
def test_a_line_of_a_log(lab, size):
    log = write_log(lab, chain([request("GET", API, "/")]))
    with log.open("ab") as file:
        file.write(b"x" * size + b"\n")
    assert ("over 64 MiB" in lab.lychgate("audit", "verify", log).stderr) == (size > 64 * MIB)


def test_a_text_in_an_alert(lab):
    hook = Webhook(lab)
    task = lab.sandbox(policy=to_webhook())
    whole, long = "/".ljust(KIB, "a"), "/".ljust(KIB + 1, "b")
    task.request("GET", f"http://whole.test{whole}")
    task.request("GET", f"http://long.test{long}")
    paths = {alert["host"]: alert.get("path") for alert in task.wait() and hook.alerts if alert["event"] == "request"}
    assert paths["whole.test"] == whole and paths["long.test"].count("b") == KIB - 1


@slow
@pytest.mark.parametrize("count, status", [(100_000, 0), (100_001, 2)])
def test_requests_to_learn_from(lab, count, status):
    log = write_log(lab, chain(request("GET", API, f"/p{number}") for number in range(count)))
    learned = lab.spawn(["lychgate", "learn", log]).wait(SLOW_S)
    assert learned.status == status and ("more than 100000" in learned.stderr) == bool(status)


@slow
def test_strangers_at_the_proxy_port(lab):
    allow_many_descriptors()
    gateway = lab.gateway("proxy")
    peers = [gateway.connect() for _ in range(2049)]
    assert [gateway.request("GET", "/", peer=peer).status for peer in (peers[-1], peers[1])] == [407, 407]
    with pytest.raises(ConnectionError):
        gateway.request("GET", "/", peer=peers[0])


def rules_of(size):
    return [f"h.test/{number}".ljust(512, "a") for number in range(63)] + ["h.test/".ljust(size - 63 * 512, "a")]


BOOKINGS = {
    "api_body_size": (64 * KIB, "64 KiB", lambda size: '{"policy":"build"}'.ljust(size)),
    "deny_count": (256, "256 deny rules", lambda count: {"deny": [f"h{number}.test" for number in range(count)]}),
    "deny_size": (32 * KIB, "32 KiB", lambda size: {"deny": rules_of(size)}),
    "label_count": (64, "64 labels", lambda count: {"labels": {f"k{number}": "v" for number in range(count)}}),
    "labels_size": (8 * KIB, "8 KiB", lambda size: {"labels": {"k": "v" * (size - len("k="))}}),
    "longest_ttl": (86400, "at most 86400s", lambda seconds: {"ttl": f"{seconds}s"}),
}


def test_a_task_is_booked_up_to_each_limit(serve):
    def book(body):
        return server.call("POST", "/v1/tasks", body if isinstance(body, str) else {"policy": "build", **body})

    server = serve({"build": {}})
    for name, (limit, complaint, describe) in BOOKINGS.items():
        taken, refused = book(describe(limit)), book(describe(limit + 1))
        assert taken.status == 201 and refused.status in (400, 413) and complaint in refused.text, name


@pytest.mark.parametrize("limit, command", [
    (32 * KIB, "['a'] * (size - 1)"), (MIB, "['a' * 65536] * 15 + ['a' * (size - 15 * 65536 - len('true'))]")],
    ids=["argument_count", "arguments_size"])
def test_a_gateways_command_line(lab, serve, limit, command):
    server = serve({"build": {}})
    start = f"""
        import os, sys
        size = int(sys.argv[1])
        flags = ["--gateway", sys.argv[2], "--policy", "build"]
        os.execvp("lychgate", ["lychgate", "run", *flags, "--", "true", *{command}])
    """
    lab.shell(python(start, limit, server.socket)).check()
    refused = lab.shell(python(start, limit + 1, server.socket))
    assert refused.status == 125 and "32768 arguments, of 1024 KiB" in refused.stderr


def open_calls(opened, server, path, count):
    """The head of each one's answer. The connections stay open."""
    for _ in range(count):
        peer = opened.enter_context(contextlib.closing(server.connect()))
        peer.send_request(api_request("GET", path))
        yield peer.read_response_head().status


@pytest.mark.parametrize("path, limit", [("/v1/events", 64), pytest.param("/v1/tasks", 1024, marks=slow)],
                         ids=["event_streams", "client_connections"])
def test_open_calls(serve, path, limit):
    allow_many_descriptors()
    server = serve({"build": {}})
    with contextlib.ExitStack() as opened:
        assert list(open_calls(opened, server, path, limit + 1)) == [200] * limit + [429]


def test_strangers_at_a_gateway(serve):
    server = serve({"build": {}}, {"clients": [{"name": "ann", "token": {"file": "ann.token"}}]})
    with contextlib.ExitStack() as opened:
        peers = [opened.enter_context(contextlib.closing(server.connect())) for _ in range(257)]
        assert peers[0].read_to_end() == b""
        peers[1].send_request(api_request("GET", "/v1/tasks"))
        assert peers[1].read_response().status == 200
