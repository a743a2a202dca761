"""HTTP/1.1 messages keep their framing, and no byte is taken for part of another message."""
import contextlib
import itertools
import threading

import pytest

from lab import Request, Response

API = "api.example.com"
HOST = {"Host": API}
SMUGGLED = f"GET /smuggled HTTP/1.1\r\nHost: {API}\r\n\r\n"


def echo_target(request):
    return Response(200, request.target)


def connect(lab):
    return lab.sandbox("--allow", API).connect(API)


def exchange(client, request):
    client.send_request(request)
    return client.read_response(request.method)


@pytest.mark.parametrize("method, status, length", [("HEAD", 200, "1234"), ("GET", 204, None), ("GET", 304, "1234")])
def test_a_response_without_a_body_is_followed_at_once_by_the_next(lab, method, status, length):
    empty = Response(status, headers={"Content-Length": length} if length else {})
    api = lab.https(API, lambda request: empty if request.target == "/first" else Response(200, "second"))
    client = connect(lab)
    first = exchange(client, Request(method, "/first", HOST))
    assert (first.status, first.headers.get("Content-Length")) == (status, length)
    assert exchange(client, Request("GET", "/second", HOST)).text == "second"
    assert api.connections == 1


def test_clients_that_follow_each_other_share_an_upstream_connection(lab):
    api = lab.https(API, echo_target)
    sandbox = lab.sandbox("--allow", API)
    assert [sandbox.request("GET", f"https://{API}/{number}").text for number in range(3)] == ["/0", "/1", "/2"]
    assert api.connections == 1


def test_pipelined_requests_are_each_judged_and_answered_in_order(lab):
    api = lab.https(API, echo_target)
    client = lab.sandbox("--allow", API, "--deny", f"{API}/c").connect(API)
    client.send("".join(f"GET /{name} HTTP/1.1\r\nHost: {API}\r\n\r\n" for name in "abc"))
    assert [client.read_response().text for _ in "ab"] == ["/a", "/b"]
    assert client.read_response().reason == "deny-rule"
    assert [request.target for request in api.requests] == ["/a", "/b"]


def test_100_continue_is_relayed_and_is_not_the_answer(lab):
    lab.https(API, lambda request: Response(201, request.body))
    client = connect(lab)
    client.send(f"PUT / HTTP/1.1\r\nHost: {API}\r\nExpect: 100-continue\r\nContent-Length: 5\r\n\r\n")
    assert client.read_response().status == 100
    client.send("hello")
    response = client.read_response()
    assert (response.status, response.text) == (201, "hello")


def test_the_answer_after_a_103_never_goes_to_the_next_client(lab):
    may_answer = threading.Event()

    def handler(request):
        if request.target == "/first":
            request.peer.send_response(Response(103, headers={"Link": "</style.css>"}))
            may_answer.wait(30)
        may_answer.set()
        return echo_target(request)

    lab.https(API, handler)
    sandbox = lab.sandbox("--allow", API)
    first = sandbox.connect(API)
    hints = exchange(first, Request("GET", "/first", HOST))
    assert (hints.status, hints.headers.get("Link")) == (103, "</style.css>")
    assert sandbox.request("GET", f"https://{API}/second").text == "/second"
    assert first.read_response().text == "/first"


def test_interim_responses_are_bounded_in_number(lab):
    def handler(request):
        request.peer.send("HTTP/1.1 103 Early Hints\r\n\r\n" * 1000)
        return Response(200)

    lab.https(API, handler)
    client = connect(lab)
    client.send_request(Request("GET", "/", HOST))
    statuses = (client.read_response().status for _ in itertools.count())
    assert next(status for status in statuses if status != 103) == 502


def test_a_connection_with_unread_bytes_is_not_used_again(lab):
    def script(peer):
        while target := peer.read_request().target:
            peer.send("".join(f"HTTP/1.1 200 OK\r\nContent-Length: {len(text)}\r\n\r\n{text}"
                              for text in (target, "leftover")))

    api = lab.raw(API, script)
    sandbox = lab.sandbox("--allow", API)
    assert [sandbox.request("GET", f"https://{API}/{name}").text for name in "ab"] == ["/a", "/b"]
    assert api.connections == 2


def test_a_connection_whose_server_answered_before_the_body_is_not_used_again(lab):
    def ignore_bodies(peer):
        while True:
            peer.send_response(echo_target(peer.read_request_head()))

    lab.raw(API, ignore_bodies)
    sandbox = lab.sandbox("--allow", API)
    client, body = sandbox.connect(API), "DELETE /smuggled HTTP/1.1\r\nX: "
    client.send(f"POST /first HTTP/1.1\r\nHost: {API}\r\nContent-Length: {len(body)}\r\n\r\n")
    client.read_response()
    client.send(body)
    client.read_to_end()
    assert sandbox.request("GET", f"https://{API}/second").text == "/second"


@pytest.mark.parametrize("body, framing", [
    pytest.param(b"hello", {"Content-Length": "5"}, id="length"),
    pytest.param([b"hel", b"lo"], {"Transfer-Encoding": "chunked"}, id="chunked"),
])
def test_framing_is_kept_both_ways(lab, body, framing):
    api = lab.https(API, lambda request: Response(200, body))
    response = exchange(connect(lab), Request("POST", "/", HOST, body))
    for message in (api.requests[0], response):
        assert message.body == b"hello"
        assert {name: value for name, value in message.headers if name != "Host"} == framing


def test_an_empty_upload_keeps_its_length(lab):
    api = lab.https(API)
    assert exchange(connect(lab), Request("POST", "/", HOST | {"Content-Length": "0"})).status == 200
    assert api.requests[0].headers.get("Content-Length") == "0"


def test_a_body_that_ends_with_its_connection_arrives_whole(lab):
    def script(peer):
        peer.read_request()
        peer.send("HTTP/1.0 200 OK\r\n\r\nall of it")

    lab.raw(API, script, 80, tls=False)
    assert lab.run(f"curl -sS http://{API}/", "--allow", f"http://{API}").check().stdout == "all of it"


def test_an_error_keeps_its_body_and_headers(lab):
    lab.https(API, lambda request: Response(401, "log in first", {"WWW-Authenticate": 'Basic realm="api"'}))
    response = exchange(connect(lab), Request("POST", "/", HOST, "hello"))
    assert (response.status, response.text, response.reason) == (401, "log in first", None)
    assert response.headers.get("WWW-Authenticate") == 'Basic realm="api"'


@pytest.mark.parametrize("closes", [False, True], ids=["and_stops_reading", "and_closes"])
@pytest.mark.parametrize("status", [401, 413])
def test_an_early_answer_reaches_a_client_that_is_still_uploading(lab, status, closes):
    done = threading.Event()
    lab.defer(done.set)

    def script(peer):
        peer.read_request_head()
        peer.read(100_000)
        peer.send_response(Response(status, "no more", {"Connection": "close"}))
        done.wait(0 if closes else 30)

    lab.raw(API, script)
    task = lab.run(f"curl -sS --http1.1 -T - -H Expect: -w ' %{{http_code}}' https://{API}/ </dev/zero", "--allow", API)
    assert task.stdout == f"no more {status}", task


def test_the_verdict_comes_before_the_body(lab):
    api = lab.https(API)
    client = lab.sandbox("--allow", f"GET {API}").connect(API)
    client.send(f"PUT / HTTP/1.1\r\nHost: {API}\r\nContent-Length: 1000000000\r\n\r\n")
    assert client.read_response().reason == "not-allowed"
    assert api.connections == 0


def test_the_body_of_a_refused_request_is_not_taken_for_a_request(lab):
    api = lab.https(API)
    sandbox = lab.sandbox("--allow", f"GET {API}")
    client = sandbox.connect(API)
    assert exchange(client, Request("POST", "/", HOST, SMUGGLED)).reason == "not-allowed"
    with contextlib.suppress(OSError, EOFError):
        exchange(client, Request("GET", "/next", HOST))
    sandbox.wait()
    assert "/smuggled" not in [request.target for request in api.requests]


def test_headers_keep_their_case_and_order_but_for_those_of_the_hop(lab):
    api = lab.https(API)
    kept = [("Host", API), ("x-lower", "1"), ("X-UPPER", "2"), ("x-lower", "3")]
    dropped = [("Connection", "X-Hop"), ("X-Hop", "1"), ("Keep-Alive", "timeout=5"), ("Proxy-Authorization", "a"),
               ("Forwarded", "host=b"), ("X-Forwarded-Host", "b"), ("X-Original-URL", "/b"), ("X-Rewrite-URL", "/b")]
    assert exchange(connect(lab), Request("GET", "/", kept[:2] + dropped + kept[2:])).status == 200
    assert api.requests[0].headers == kept


@pytest.mark.parametrize("fields", [
    pytest.param("Content-Length: 5\r\nContent-Length: 60", id="two_lengths"),
    pytest.param("Content-Length: 5, 60", id="a_list_of_lengths"),
    pytest.param("Content-Length: +5", id="a_signed_length"),
    pytest.param("Content-Length: 18446744073709551621", id="an_overflowing_length"),
    pytest.param("Content-Length: 60\r\nTransfer-Encoding: chunked", id="a_length_and_chunks"),
    pytest.param("Transfer-Encoding: chunked, identity", id="chunks_not_last"),
    pytest.param("Transfer-Encoding : chunked", id="a_space_before_the_colon"),
    pytest.param("Note: a\r\n Transfer-Encoding: chunked", id="a_folded_line"),
    pytest.param("Note: a\rTransfer-Encoding: chunked", id="a_bare_carriage_return"),
    pytest.param("Host: other.example.com", id="two_hosts"),
])
def test_an_ambiguous_request_is_refused_with_all_that_follows_it(lab, fields):
    api = lab.https(API)
    sandbox = lab.sandbox("--allow", API)
    client = sandbox.connect(API)
    client.send(f"POST / HTTP/1.1\r\nHost: {API}\r\n{fields}\r\n\r\n0\r\n\r\n{SMUGGLED}")
    response = client.read_response()
    assert (response.status, response.reason, client.read_to_end()) == (400, "malformed", b"")
    assert sandbox.wait().denials == [("malformed", API)]
    assert api.connections == 0


def test_an_ambiguous_response_gives_502(lab):
    def script(peer):
        peer.read_request()
        peer.send("HTTP/1.1 200 OK\r\nContent-Length: 2\r\nContent-Length: 4\r\n\r\nabcd")

    lab.raw(API, script)
    response = exchange(connect(lab), Request("GET", "/", HOST))
    assert (response.status, response.reason) == (502, "upstream-error")
