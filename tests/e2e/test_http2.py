"""HTTP/2, on either side and on both."""
import contextlib
import random
import socket
import threading
import time

import pytest
from h2.config import H2Configuration
from h2.connection import H2Connection
from h2.errors import ErrorCodes
from h2.settings import SettingCodes

from http2_ends import http2_client, http2_server, server_speaking
from keyed import API, KEY, bearer, keys_seen, with_key
from lab import Request, Response, wait_until
from lab.http2 import Http2Peer, speak_http2


@pytest.mark.parametrize("server_version", [1, 2])
@pytest.mark.parametrize("client_version", [1, 2])
def test_each_pairing_carries_the_key_the_bodies_and_the_trailers(lab, client_version, server_version):
    data = random.Random(2).randbytes(1_000_000)
    api = server_speaking(lab, server_version, API,
                          lambda request: Response(201, [request.body], trailers={"x-sum": "down"}))
    sandbox = lab.sandbox(**with_key())
    key = bearer(sandbox.env["KEY"])
    if client_version == 2:
        client = http2_client(sandbox, API)
        response = client.open("POST", API, "/a?b", key, is_last=False)
        client.send_data(response, data)
        client.send_fields(response, {"x-sum": "up"}, is_last=True)
        client.finish(response)
    else:
        client = sandbox.connect(API)
        client.send_request(Request("POST", "/a?b", {"Host": API, **key}, [data], {"x-sum": "up"}))
        response = client.read_response()
    [request] = api.requests
    assert (request.target, request.body == data, request.trailers) == ("/a?b", True, [("x-sum", "up")])
    assert (response.status, response.body == data, response.trailers) == (201, True, [("x-sum", "down")])
    assert keys_seen(api) == [f"Bearer {KEY}"]


def test_each_stream_is_judged_on_its_own(lab):
    api = server_speaking(lab, 2, API)
    other = lab.https("other.example.com")
    sandbox = lab.sandbox("--allow", f"GET {API}/open/**", "--allow", "other.example.com")
    client = http2_client(sandbox, API)
    streams = [client.open("GET", API, "/open/1"), client.open("GET", API, "/closed"),
               client.open("GET", "other.example.com", "/open/2"),
               client.open("GET", API, "/open/3", {"host": "other.example.com"}), client.open("GET", API, "/open/4")]
    assert [client.finish(stream).reason for stream in streams] == [
        None, "not-allowed", "name-mismatch", "name-mismatch", None]
    assert [request.target for request in api.requests] == ["/open/1", "/open/4"]
    assert (api.connections, other.connections) == (1, 0)


def is_refused(client, stream):
    """Some releases of nghttp2 end the whole connection for a malformed stream, as RFC 9113, 5.4.1 allows."""
    client.wait_for(lambda: stream.has_ended or stream.reset is not None or client.goaway is not None)
    return stream.status == 400 or ErrorCodes.PROTOCOL_ERROR in (stream.reset, client.goaway)


@pytest.mark.parametrize("method, path, headers", [
    ("GET", "/a HTTP/1.1\r\nX: y", {}),
    ("GET /b HTTP/1.1\r\nX:", "/", {}),
    ("GET", "/a#b", {}),
    ("GET", "/", {"x": "a\r\nContent-Length: 5"}),
    ("GET", "/", {"x y": "z"}),
    ("POST", "/", {"transfer-encoding": "chunked"}),
    ("POST", "/", [("content-length", "0"), ("content-length", "1")]),
])
def test_a_stream_that_would_read_as_something_else_in_http1_is_refused(lab, method, path, headers):
    api = server_speaking(lab, 1, API)
    sandbox = lab.sandbox("--allow", API)
    client = http2_client(sandbox, API)
    assert is_refused(client, client.open(method, API, path, headers))
    client = client if client.goaway is None else http2_client(sandbox, API)
    assert client.finish(client.open("GET", API, "/next")).status == 200
    assert [request.target for request in api.requests] == ["/next"]
    assert sandbox.wait().denials == [("malformed", API)]


def test_a_body_longer_than_its_length_smuggles_nothing(lab):
    api = server_speaking(lab, 1, API)
    sandbox = lab.sandbox("--allow", f"{API}/open")
    client = http2_client(sandbox, API)
    stream = client.open("POST", API, "/open", {"content-length": "1"}, is_last=False)
    wait_until(lambda: api.requests)
    client.send_data(stream, f"xGET /closed HTTP/1.1\r\nHost: {API}\r\n\r\n", is_last=True)
    assert is_refused(client, stream)
    assert sandbox.wait().events("response")[0]["sent"] == 0
    assert [request.target for request in api.requests] == ["/open"]


def test_split_cookies_are_joined(lab):
    api = server_speaking(lab, 1, API)
    client = http2_client(lab.sandbox("--allow", API), API)
    client.finish(client.open("GET", API, "/", [("cookie", "a=1"), ("cookie", "b=2")]))
    assert api.requests[0].headers == [("Host", API), ("cookie", "a=1; b=2")]


@pytest.mark.parametrize("server_version", [1, 2])
def test_cleartext_http2_is_judged_and_reaches_either_kind_of_server(lab, server_version):
    def speak_only_http1(peer):
        while peer.socket.recv(3, socket.MSG_PEEK) != b"PRI":
            peer.send_response(Response(200, peer.read_request().target))

    script = speak_http2(lambda request: Response(200, request.target)) if server_version == 2 else speak_only_http1
    api = lab.raw(API, script, 80, tls=False)
    client = http2_client(lab.sandbox("--allow", f"http://{API}/open"), API, tls=False)
    assert client.finish(client.open("GET", API, "/closed", scheme="http")).reason == "not-allowed"
    assert client.finish(client.open("GET", API, "/open", scheme="http")).body == b"/open"
    assert [request.target for request in api.requests] == ["/open"]


def test_a_server_that_was_not_ready_is_asked_again_for_http2(lab):
    def script(peer):
        if is_ready.is_set():
            speak_http2(lambda request: Response(200))(peer)

    is_ready = threading.Event()
    lab.raw(API, script, 80, tls=False)
    client = http2_client(lab.sandbox("--allow", f"http://{API}"), API, tls=False)
    assert client.finish(client.open("GET", API, scheme="http")).status == 502
    is_ready.set()
    assert client.finish(client.open("GET", API, scheme="http")).status == 200


def test_a_server_that_takes_no_stream_is_not_dialled_for_ever(lab):
    def greet_and_say_goodbye(peer):
        session = H2Connection(H2Configuration(client_side=False))
        session.initiate_connection()
        session.close_connection()
        peer.send(session.data_to_send())
        peer.read_to_end()

    api = lab.raw(API, greet_and_say_goodbye, 80, tls=False)
    client = http2_client(lab.sandbox("--allow", f"http://{API}"), API, tls=False)
    assert client.finish(client.open("GET", API, scheme="http")).status == 502
    assert api.connections <= 11


def test_an_h2c_upgrade_is_dropped(lab):
    api = lab.http(API)
    task = lab.run(f"curl -sS --http2 -w ' %{{http_version}}' http://{API}/", "--allow", f"http://{API}").check()
    assert task.stdout == "ok 1.1"
    assert [api.requests[0].headers.get(name) for name in ("Upgrade", "HTTP2-Settings", "Connection")] == [None] * 3


def test_a_stalled_stream_holds_back_its_server_and_no_other_stream(lab):
    sent = [0]

    def flood():
        while sent[0] < 200 << 20:
            sent[0] += 1 << 16
            yield bytes(1 << 16)

    server_speaking(lab, 1, API, lambda request: Response(200, flood() if request.path == "/flood" else "ok"))
    client = http2_client(lab.sandbox("--allow", API), API)
    stalled = client.open("GET", API, "/flood")
    client.stalled.add(stalled.id)
    client.wait_for(lambda: len(stalled.body) == 65535)
    for _ in range(100):
        assert client.finish(client.open("GET", API)).body == b"ok"
    assert sent[0] < 30 << 20


def test_a_client_that_talks_while_it_reads_nothing_gets_the_rest_later(lab):
    api = lab.raw(API, lambda peer: (peer.read_request(), peer.read_to_end()))
    sandbox = lab.sandbox("--allow", API)
    client, other = http2_client(sandbox, API), sandbox.connect("denied.example.com")
    client.session.update_settings({SettingCodes.INITIAL_WINDOW_SIZE: 1 << 30})
    stream = client.open("GET", API)
    server = wait_until(lambda: api.requests)[0].peer
    piece, count = bytes(10_000), 450
    server.send(f"HTTP/1.1 200 OK\r\nContent-Length: {len(piece) * count}\r\n\r\n")
    server.socket.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 1 << 22)
    # From here on it has nothing to acknowledge, which would wake the proxy.
    client.wait_for(lambda: stream.headers)
    for _ in range(count):
        server.send(piece)
        client.session.increment_flow_control_window(1)
        client.flush()
        other.send_request(Request("GET", "/", {"Host": "denied.example.com"}))
        other.read_response()
    client.stalled.add(stream.id)
    assert len(client.finish(stream).body) == len(piece) * count


def test_a_server_that_reads_nothing_holds_back_the_client(lab):
    def script(peer):
        server = Http2Peer(peer, is_client=False)
        server.stalled.add(server.accept().id)
        while True:
            server.send_fields(server.accept(), {":status": "204"}, is_last=True)

    http2_server(lab, API, script)
    client = http2_client(lab.sandbox("--allow", API), API)
    upload, sent = client.open("PUT", API, is_last=False), 0
    for _ in range(50):
        room = client.session.local_flow_control_window(upload.id)
        client.send_data(upload, bytes(room))
        sent += room
        assert client.finish(client.open("GET", API)).status == 204
    assert client.session.local_flow_control_window(upload.id) == 0 and sent < 5 << 20


@pytest.mark.parametrize("client_version", ["--http1.1", "--http2"])
def test_a_response_that_the_server_resets_is_an_error(lab, client_version):
    def script(peer):
        server = Http2Peer(peer, is_client=False)
        stream = server.accept()
        server.send_fields(stream, {":status": "200"})
        server.send_data(stream, "half")
        server.session.reset_stream(stream.id, ErrorCodes.NO_ERROR)
        server.accept()

    http2_server(lab, API, script)
    task = lab.run(f"curl -sS {client_version} https://{API}/", "--allow", API)
    assert task.status != 0 and task.events("response", status=200)[0]["error"]


def test_an_early_error_keeps_its_body_for_a_client_that_stops_uploading_at_its_head(lab):
    def script(peer):
        peer.read_request_head()
        peer.send("HTTP/1.1 401 Unauthorized\r\nContent-Length: 6\r\n\r\n")
        time.sleep(0.2)
        peer.send("log in")
        peer.read_to_end()

    lab.raw(API, script)
    task = lab.run(f"head -c 50M /dev/zero | curl -sS --http2 --data-binary @- https://{API}/", "--allow", API)
    assert task.check().stdout == "log in"


def test_a_cancelled_stream_is_cancelled_upstream(lab):
    arrived, resets = threading.Event(), []

    def script(peer):
        server = Http2Peer(peer, is_client=False)
        stream = server.accept()
        arrived.set()
        server.wait_for(lambda: stream.reset)
        resets.append(stream.reset)

    http2_server(lab, API, script)
    client = http2_client(lab.sandbox("--allow", API), API)
    stream = client.open("GET", API)
    assert arrived.wait(10)
    client.session.reset_stream(stream.id)
    client.flush()
    assert wait_until(lambda: resets) == [ErrorCodes.CANCEL]


def test_a_request_that_the_server_turns_away_unread_is_sent_again(lab):
    def script(peer):
        if len(api.peers) > 1:
            return speak_http2(lambda request: Response(200, request.body))(peer)
        server = Http2Peer(peer, is_client=False)
        server.accept()
        server.session.close_connection(last_stream_id=0)
        server.flush()
        peer.read_to_end()

    api = http2_server(lab, API, script)
    assert lab.sandbox("--allow", API).request("POST", f"https://{API}/", body="once").text == "once"
    assert (api.connections, len(api.requests)) == (2, 1)


def test_a_flood_of_resets_ends_the_connection(lab):
    server_speaking(lab, 2, API)
    sandbox = lab.sandbox("--allow", API)
    client = http2_client(sandbox, API)
    with contextlib.suppress(OSError):
        for _ in range(3000):
            client.session.reset_stream(client.open("GET", API).id)
    assert wait_until(lambda: sandbox.events("close"))
    assert len(sandbox.events("request")) < 1500


@pytest.mark.parametrize("count, is_answered", [(20, True), (2000, False)])
def test_a_flood_of_headers_is_refused(lab, count, is_answered):
    api = server_speaking(lab, 1, API)
    client = http2_client(lab.sandbox("--allow", API), API)
    # After its first use, each of these takes one byte on the wire.
    stream = client.open("GET", API, "/", [("x", "y" * 4000)] * count)
    client.wait_for(lambda: stream.has_ended or client.goaway)
    assert (stream.status, client.goaway) == ((400, None) if is_answered else (0, ErrorCodes.ENHANCE_YOUR_CALM))
    assert api.connections == 0


def test_a_head_that_is_never_finished_still_leaves_a_denial(lab):
    sandbox = lab.sandbox()
    client = http2_client(sandbox, API)
    client.session.send_headers(1, [(":method", "GET"), (":scheme", "https"), (":authority", API), (":path", "/")])
    client.peer.send(client.session.data_to_send()[:-1])
    client.peer.socket.shutdown(socket.SHUT_WR)
    assert sandbox.wait().denials == [("malformed", API)]


@pytest.mark.parametrize("answer, status", [
    ("100 Continue\r\nContent-Length: 0\r\n\r\nHTTP/1.1 200 OK\r\nContent-Length: 0", "200"),
    ("204 No Content\r\nContent-Length: 5", "204")])
def test_a_length_that_only_http1_overlooks_does_not_reach_an_http2_client(lab, answer, status):
    lab.raw(API, lambda peer: (peer.read_request(), peer.send(f"HTTP/1.1 {answer}\r\n\r\n"), peer.read_to_end()))
    task = lab.run(["curl", "-sS", "--http2", "-w", "%{http_version} %{http_code}", f"https://{API}/"], "--allow", API)
    assert task.check().stdout == f"2 {status}"
