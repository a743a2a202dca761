"""Rates and budgets on credentials and rules."""
import gzip
import json
import threading

import pytest

from http2_ends import http2_client
from keyed import API, bearer, with_key
from lab import Request, Response, wait_until
from upgrades import UPGRADE

URL = f"https://{API}/v1"
STREAM = {"Content-Type": "text/event-stream"}


def ruled(rule=API, **terms):
    return {"policy": {"allow": [{"rule": rule, **terms}]}}


def events(*values):
    return [f"data: {json.dumps(value)}\n\n".encode() for value in values]


@pytest.mark.parametrize("options", [
    pytest.param(with_key(budget={"requests": 10}), id="credential"),
    pytest.param(with_key([{"rule": API, "budget": {"requests": 10}}]), id="scope"),
    pytest.param(with_key(allow=[{"rule": f"{API}/V1/", "budget": {"requests": 10}}]), id="another_rule"),
])
def test_100_requests_at_once_against_a_budget_of_10(lab, options):
    api = lab.https(API)
    task = lab.run("curl -s --http2 -Z --parallel-max 100 -H \"Authorization: Bearer $KEY\" -o /dev/null "
                   f"-w '%{{http_code}}\\n' '{URL}?[1-100]'", **options)
    assert sorted(task.stdout.split()) == ["200"] * 10 + ["403"] * 90
    assert len(api.requests) == 10 and task.denials == [("budget", API)] * 90


def test_a_rule_has_a_rate_and_a_refusal_charges_no_other_limit(lab):
    api = lab.https(API)
    sandbox = lab.sandbox(policy={"allow": [{"rule": f"{API}/v1", "rate": "1/h"},
                                            {"rule": API, "budget": {"requests": 2}}]})
    answers = [sandbox.request("GET", URL + path) for path in ["", "", "/other", ""]]
    assert [answer.reason for answer in answers] == [None, "rate", None, "budget"]
    assert answers[1].status == 429 and 3500 < int(answers[1].headers.get("Retry-After")) <= 3600
    assert [request.path for request in api.requests] == ["/v1", "/v1/other"]


def test_a_refused_address_refunds_the_budget(lab):
    lab.addresses("inner.example.com", private=True)
    lab.https(API)
    sandbox = lab.sandbox(**ruled("*.example.com", budget={"requests": 1, "upload": 100}))
    hosts = ["inner.example.com"] * 3 + [API] * 2
    assert [sandbox.request("GET", f"https://{host}/").reason for host in hosts] == (
        ["private-address"] * 3 + [None, "budget"])


@pytest.mark.parametrize("leak", [
    pytest.param({"url": f"{URL}/{'x' * 600}"}, id="path"),
    pytest.param({"url": f"{URL}?{'x' * 600}"}, id="query"),
    pytest.param({"url": URL, "headers": {"Note": "x" * 600}}, id="header"),
    pytest.param({"url": URL, "body": "x" * 600}, id="body"),
])
def test_upload_counts_all_that_could_leak(lab, leak):
    api = lab.https(API)
    sandbox = lab.sandbox(**ruled(budget={"upload": "1K"}))
    assert [sandbox.request("GET", **leak).reason for _ in range(2)] == [None, "budget"]
    assert len(api.requests) == 1


@pytest.mark.parametrize("chunks, trailers", [([b"x" * 600] * 2, {}), ([b"x"], {"Note": "x" * 1200})])
def test_an_upload_of_no_stated_length_is_cut_at_the_budget(lab, chunks, trailers):
    api = lab.https(API)
    sandbox = lab.sandbox(**ruled(budget={"upload": "1K"}))
    peer = sandbox.connect(API)
    peer.send_request(Request("POST", "/", {"Host": API}, chunks, trailers))
    assert peer.read_response().reason == "budget"
    assert sandbox.wait().events("response")[0]["sent"] < 1024
    assert not any(request.body for request in api.requests)


@pytest.mark.parametrize("frame", [bytes, lambda body: [body]], ids=["sized", "chunked"])
def test_upload_counts_a_body_that_was_held_for_a_condition(lab, frame):
    api = lab.https(API)
    sandbox = lab.sandbox(**ruled(json={"tools": "absent"}, budget={"upload": "1K"}))
    body = frame(json.dumps({"text": "x" * 600}).encode())
    assert [sandbox.request("POST", URL, {}, body).reason for _ in range(2)] == [None, "budget"]
    assert len(api.requests) == 1


def test_an_upload_that_the_server_turns_down_unsent_is_given_back(lab):
    def script(peer):
        peer.read_request_head()
        peer.send_response(Response(401, "", {"Connection": "close"}))
    lab.raw(API, script)
    sandbox = lab.sandbox(**ruled(budget={"upload": "1K"}))
    for _ in range(2):
        peer = sandbox.connect(API)
        peer.send_request(Request("PUT", "/", {"Host": API, "Content-Length": "600", "Expect": "100-continue"}))
        assert peer.read_response().status == 401


def test_a_download_whose_stated_length_does_not_fit_is_refused_with_its_reason(lab):
    api = lab.https(API, lambda request: Response(200, bytes(600)))
    sandbox = lab.sandbox(**ruled(budget={"download": 1000}))
    answers = [sandbox.request(method, URL) for method in ["GET", "HEAD", "GET", "GET"]]
    assert [answer.reason for answer in answers] == [None, None, "budget", "budget"]
    assert "400 left of its download budget" in answers[2].text
    assert len(api.requests) == 3 and sandbox.wait().denials == [("budget", API)] * 2


def test_a_download_of_no_stated_length_is_cut_at_the_budget(lab):
    api = lab.https(API, lambda request: Response(200, [bytes(700_000)]))
    task = lab.run(f"for i in 1 2 3; do curl -s -o /dev/null -w '%{{http_code}}:%{{errormsg}}\\n' {URL}; done",
                   **ruled(budget={"download": "1M"}))
    whole, cut, refused = task.stdout.splitlines()
    assert (whole, refused) == ("200:", "403:") and cut != "200:"
    assert sum(record["received"] for record in task.events("response")) <= 1 << 20
    assert len(api.requests) == 2 and task.denials == [("budget", API)] * 2


def test_concurrent_requests_are_told_to_come_back(lab):
    released = threading.Event()

    def slow_body():
        released.wait()
        yield b"done"
    api = lab.https(API, lambda request: Response(200, slow_body()))
    sandbox = lab.sandbox(**ruled(budget={"concurrent": 1}))
    first = sandbox.connect(API)
    first.send_request(Request("GET", "/", {"Host": API}))
    head = first.read_response_head()
    second = sandbox.request("GET", URL)
    released.set()
    assert (second.status, second.headers.get("Retry-After")) == (429, "1")
    assert list(first.read_body(head)) and sandbox.request("GET", URL).status == 200
    assert len(api.requests) == 2


@pytest.mark.parametrize("answer", [
    pytest.param(Response(200, events({"message": {"usage": {"input_tokens": 40, "output_tokens": 1}}},
                                      {"usage": {"output_tokens": 20}}), STREAM), id="anthropic_streamed"),
    pytest.param(Response(200, gzip.compress(b'{"usage": {"total_tokens": 60}}'), {"Content-Encoding": "gzip"}),
                 id="openai_compressed"),
    pytest.param(Response(200, '{"usageMetadata": {"totalTokenCount": 60}}'), id="gemini"),
])
@pytest.mark.parametrize("on_rule", [False, True], ids=["credential", "rule"])
def test_tokens_are_charged_as_the_response_reports(lab, answer, on_rule):
    api = lab.https(API, lambda request: answer)
    sandbox = lab.sandbox(**(ruled if on_rule else with_key)(budget={"tokens": 100}))
    headers = {"Accept-Encoding": "br, gzip"} | ({} if on_rule else bearer(sandbox.env["KEY"]))
    assert [sandbox.request("POST", URL, headers, "{}").reason for _ in range(3)] == [None, None, "budget"]
    assert [request.headers.get("Accept-Encoding") for request in api.requests] == ["gzip"] * 2
    assert sandbox.wait().result["usage"]["tokens"] == 120
    assert [record["tokens"] for record in sandbox.events("response")] == [60, 60]


def test_a_client_that_hangs_up_is_charged_an_estimate(lab):
    def script(peer):
        peer.read_request()
        peer.send("HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\n\r\n:" + "x" * 399)
        peer.read_to_end()
    lab.raw(API, script, 443)
    sandbox = lab.sandbox(**ruled(budget={"tokens": 1000}))
    client = http2_client(sandbox, API)
    stream = client.open("POST", API, "/v1", is_last=False)
    client.send_data(stream, bytes(4000), is_last=True)
    client.wait_for(lambda: len(stream.body) == 400)
    client.peer.close()
    wait_until(lambda: sandbox.events("response"))
    assert "tokens budget of 1000" in sandbox.request("GET", URL).text
    assert sandbox.wait().result["usage"]["tokens"] == 1100


def test_a_request_that_is_left_open_is_charged_once_its_response_has_ended(lab):
    api = lab.https(API, lambda request: Response(200, '{"usage": {"total_tokens": 100}}'))
    sandbox = lab.sandbox(**ruled(budget={"tokens": 100}))
    client = http2_client(sandbox, API)
    stream = client.open("POST", API, "/v1", {"content-length": "2"}, is_last=False)
    client.send_data(stream, "{}")
    assert client.finish(stream).status == 200
    assert sandbox.request("POST", URL, {}, "{}").reason == "budget"
    assert len(api.requests) == 1 and sandbox.wait().result["usage"]["tokens"] == 100


def test_a_stream_that_ends_with_its_connection_is_charged_as_it_reports(lab):
    body = b"".join(events({"text": "x" * 4000, "usageMetadata": {"totalTokenCount": 60}}))
    head = b"HTTP/1.0 200 OK\r\nContent-Type: text/event-stream\r\n\r\n"
    lab.raw(API, lambda peer: (peer.read_request(), peer.send(head + body)))
    task = lab.run(f"curl -s --http1.1 -d '{{}}' {URL}", **ruled(budget={"tokens": 100}))
    assert task.output == body and task.result["usage"]["tokens"] == 60


def test_a_websocket_cannot_spend_tokens_uncounted(lab):
    api = lab.https(API)
    sandbox = lab.sandbox(**with_key(budget={"tokens": 100}))
    assert sandbox.request("GET", URL, UPGRADE | bearer(sandbox.env["KEY"])).reason == "not-allowed"
    assert api.connections == 0


def test_a_relayed_connection_has_budgets_too(lab):
    database = lab.raw("db.example.com", lambda peer: [peer.send(peer.read(600)) for _ in range(2)], 5432, tls=False)
    sandbox = lab.sandbox(**ruled("tcp://db.example.com:5432", budget={"upload": "1K"}))
    peer = sandbox.connect("db.example.com", 5432, tls=False)
    peer.send(bytes(600))
    assert peer.read(600)
    peer.send(bytes(600))
    with pytest.raises(ConnectionResetError):
        peer.read(1)
    with pytest.raises(ConnectionResetError):
        sandbox.connect("db.example.com", 5432, tls=False).read(1)
    assert database.connections == 1 and sandbox.wait().denials == [("budget", "db.example.com")] * 2
