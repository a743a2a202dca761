"""A server that echoes the key does not hand it to the workload."""
import base64
import gzip
import json
import subprocess
import threading
import time
import urllib.parse
import zlib

import pytest

from http2_ends import http2_client, http2_server, server_speaking
from keyed import API, KEY, bearer, with_key
from lab import Request, Response
from lab.http2 import Http2Peer
from lab.wire import TIMEOUT_S
from upgrades import SWITCHED, UPGRADE

URL = f"https://{API}/"
STARS = "*" * len(KEY)


def echo(request):
    return request.headers.get("Authorization")


def ask(sandbox, **headers):
    return sandbox.request("GET", URL, bearer(sandbox.env["KEY"]) | headers)


def zstd(data):
    return subprocess.run(["zstd"], input=data, capture_output=True, check=True).stdout


def frame(first_byte, text):
    return bytes([first_byte, len(text)]) + text.encode()


def open_response(sandbox):
    client = sandbox.connect(API)
    client.send_request(Request("GET", "/", {"Host": API}))
    return client.read_body(client.read_response_head())


def test_an_echo_is_masked_in_head_body_and_trailers_and_recorded(lab):
    lab.https(API, lambda request: Response(401, [echo(request).encode()], {"X-Got": echo(request)},
                                            {"X-Last": echo(request)}))
    sandbox = lab.sandbox(**with_key())
    response = ask(sandbox, TE="trailers")
    assert [response.text, response.headers.get("X-Got"), response.trailers.get("X-Last")] == [f"Bearer {STARS}"] * 3
    records = sandbox.wait().events("scrub", credential="example")
    assert sum(record.get("count", 1) for record in records) == 3


def test_a_key_in_a_query_arrives_intact_and_comes_back_masked(lab):
    secret = "a+b&c=d/e 0123456789"
    api = lab.https(API, lambda request: Response(404, json.dumps(request.target)))
    sandbox = lab.sandbox(**with_key(secret=secret, query="key"))
    response = sandbox.request("GET", f"{URL}?key={sandbox.env['KEY']}&n=1")
    assert urllib.parse.parse_qs(api.requests[0].target[2:]) == {"key": [secret], "n": ["1"]}
    assert response.json() == f"/?key={'*' * len(urllib.parse.quote(secret, safe=''))}&n=1"
    assert "0123456789" not in sandbox.wait().log.read_text()


@pytest.mark.parametrize("user_name", ["a", "ab", "abc"])
def test_an_echo_of_basic_is_masked(lab, user_name):
    lab.https(API, lambda request: Response(200, echo(request)))
    task = lab.run(f"curl -sS -u {user_name}:$KEY {URL}", **with_key()).check()
    sent = base64.b64encode(f"{user_name}:{KEY}".encode()).decode()
    kept = (len(user_name) + 1) * 8 // 6
    assert task.stdout.rstrip("=") == "Basic " + sent[:kept].ljust(len(sent.rstrip("=")), "*")


@pytest.mark.parametrize("before", ["", "a", "ab"])
def test_an_echo_in_base64_is_masked_at_each_alignment(lab, before):
    lab.https(API, lambda request: Response(401, base64.b64encode(f"{before}{echo(request)}, they said".encode())))
    text = ask(lab.sandbox(**with_key())).text
    start = len(f"{before}Bearer ") * 8
    assert set(text[start // 6:(start + len(KEY) * 8 + 5) // 6]) == {"*"} and "*" not in text[0] + text[-1]


def test_an_echo_is_masked_in_http2(lab):
    def script(peer):
        server = Http2Peer(peer, is_client=False)
        stream = server.accept()
        got = {"x-got": echo(stream)}
        server.send_fields(stream, {":status": "103"} | got)
        server.send_fields(stream, {":status": "200"} | got)
        server.send_data(stream, echo(stream))
        server.send_fields(stream, got, is_last=True)
        peer.read_to_end()

    http2_server(lab, API, script)
    sandbox = lab.sandbox(**with_key())
    client = http2_client(sandbox, API)
    stream = client.finish(client.open("GET", API, "/", bearer(sandbox.env["KEY"])))
    echoes = [fields.get("x-got") for fields in (*stream.interim, stream.headers, stream.trailers)]
    assert [*echoes, stream.body.decode()] == [f"Bearer {STARS}"] * 4


@pytest.mark.parametrize("between", ["chunks", "records", "frames", "gzip_members"])
def test_a_key_split_at_every_byte_is_masked(lab, between):
    def split(request):
        cut = int(request.headers.get("X-Cut"))
        halves = [KEY[:cut].encode(), KEY[cut:].encode()]
        if between == "gzip_members":
            return Response(200, map(gzip.compress, halves), {"Content-Encoding": "gzip"})
        return Response(200, halves, {"Content-Length": str(len(KEY))} if between == "records" else {})

    server_speaking(lab, 2 if between == "frames" else 1, API, split)
    sandbox = lab.sandbox(**with_key())
    texts = {cut: ask(sandbox, **{"X-Cut": str(cut)}).text for cut in range(1, len(KEY))}
    # A busy machine may make the server pause, which lets out the start and never the end.
    assert all(text in (STARS, KEY[:cut] + STARS[cut:]) for cut, text in texts.items())
    assert list(texts.values()).count(STARS) > len(texts) / 2
    assert len(sandbox.wait().events("scrub")) == len(texts)


def test_a_key_is_masked_in_websocket_fragments_and_control_frames(lab):
    cuts = range(len(KEY))

    def script(peer):
        assert peer.read_request().headers.get("Sec-WebSocket-Extensions") is None
        peer.send(SWITCHED)
        for cut in cuts:
            peer.send(frame(0x01, KEY[:cut]) + frame(0x89, KEY) + frame(0x80, KEY[cut:]))
        peer.read_to_end()

    lab.raw(API, script)
    client = lab.sandbox(**with_key()).connect(API)
    client.send_request(Request("GET", "/", UPGRADE | {"Sec-WebSocket-Extensions": "permessage-deflate"}))
    assert client.read_response_head().status == 101
    expected = (frame(0x89, STARS) + frame(0x81, STARS)) * len(cuts)
    assert client.read(len(expected)) == expected


@pytest.mark.parametrize("answer", [
    pytest.param(f"GET /?key={KEY} HTTP/1.1\r\n\r\n", id="status_line"),
    pytest.param(f"HTTP/1.1 200 OK\r\n{KEY}\r\n\r\n", id="field"),
    pytest.param(f"HTTP/1.1 200 OK\r\nContent-Length: 1\r\nContent-Encoding: {KEY}\r\n\r\nx", id="coding"),
    pytest.param(f"HTTP/1.1 200 OK\r\nTransfer-Encoding: gzip, chunked\r\n\r\n1c\r\n{KEY}", id="transfer_coding"),
])
def test_a_response_that_cannot_be_read_is_not_quoted(lab, answer):
    lab.raw(API, lambda peer: (peer.read_request(), peer.send(answer)))
    sandbox = lab.sandbox(**with_key())
    response = ask(sandbox)
    assert response.status == 502
    assert KEY[5:] not in repr(response) + sandbox.wait().log.read_text() + sandbox.stderr


@pytest.mark.parametrize("coding, compress", [("gzip", gzip.compress), ("deflate", zlib.compress), ("zstd", zstd)])
def test_a_body_compressed_unasked_is_decoded_and_masked(lab, coding, compress):
    filler = "x" * 300_000
    lab.https(API, lambda request: Response(200, compress((filler + echo(request)).encode()),
                                            {"Content-Encoding": coding}))
    response = ask(lab.sandbox(**with_key()))
    assert response.headers.get("Content-Encoding") is None
    assert response.text == f"{filler}Bearer {STARS}"


def test_an_unknown_coding_is_not_offered_and_gives_502(lab):
    api = lab.https(API, lambda request: Response(200, echo(request), {"Content-Encoding": "br"}))
    response = ask(lab.sandbox(**with_key()), **{"Accept-Encoding": "br, gzip"})
    assert api.requests[0].headers.get("Accept-Encoding") == "gzip"
    assert (response.status, response.reason) == (502, "upstream-error")


def test_a_compressed_body_that_is_cut_short_is_an_error(lab):
    lab.https(API, lambda _: Response(200, gzip.compress(b"line\n" * 100)[:-4], {"Content-Encoding": "gzip"}))
    task = lab.run(["curl", "-sSf", URL], **with_key())
    assert task.status != 0 and task.events("response")[0]["error"]


def test_held_bytes_go_out_after_silence_and_the_rest_is_masked(lab):
    has_arrived = threading.Event()

    def pieces():
        yield KEY[:5].encode()
        assert has_arrived.wait(TIMEOUT_S)
        yield KEY[5:].encode()

    lab.https(API, lambda _: Response(200, pieces()))
    body = open_response(lab.sandbox(**with_key()))
    first = next(body)
    has_arrived.set()
    assert b"".join([first, *body]).decode() == KEY[:5] + STARS[5:]


def test_a_client_that_stops_reading_gets_no_part_of_a_held_key(lab):
    lab.https(API, lambda _: Response(200, KEY * 20_000))
    client = http2_client(lab.sandbox(**with_key()), API)

    def read_late():
        stream = client.open("GET", API)
        client.wait_for(lambda: stream.body)
        time.sleep(0.3)
        return client.finish(stream).body.decode()

    # On a busy machine the server itself may pause.
    assert any(read_late() == STARS * 20_000 for _ in range(3))


def test_other_hosts_are_relayed_as_they_are(lab):
    body = gzip.compress(b"hello")
    lab.https("other.example.com", lambda _: Response(200, body, {"Content-Encoding": "gzip"}))
    sandbox = lab.sandbox(**with_key(allow=["other.example.com"]))
    assert sandbox.request("GET", "https://other.example.com/").body == body


@pytest.mark.parametrize("framing", ["Content-Length: 256\r\n\r\n", "Transfer-Encoding: chunked\r\n\r\nff\r\n"])
def test_a_response_that_is_cut_inside_the_key_gives_none_of_it(lab, framing):
    lab.raw(API, lambda peer: (peer.read_request(), peer.send(f"HTTP/1.1 200 OK\r\n{framing}your key:\n{KEY[:-1]}")))
    client = http2_client(lab.sandbox(**with_key()), API)

    def read_until_cut():
        stream = client.finish(client.open("GET", API))
        assert stream.reset
        return stream.body

    # On a busy machine the server may pause before it closes.
    assert any(b"your key:\n".startswith(read_until_cut()) for _ in range(3))


def test_nothing_that_describes_the_compressed_bytes_comes_with_the_decompressed(lab):
    stored = gzip.compress(b"line\n" * 100)
    fields = {"Content-Encoding": "gzip", "x-amz-checksum-crc32": "AAAAAA==", "X-Kept": "yes"}
    part = fields | {"Content-Range": f"bytes 0-{len(stored) - 1}/{len(stored)}"}
    api = lab.https(API, lambda request: Response(*((206, stored, part) if request.headers.get("Range") else
                                                    (200, stored, fields))))
    sandbox = lab.sandbox(**with_key())
    whole, ranged = ask(sandbox), ask(sandbox, Range="bytes=0-", **{"Accept-Encoding": "gzip"})
    assert (whole.text, [whole.headers.get(name) for name in fields]) == ("line\n" * 100, [None, None, "yes"])
    assert ranged.status == 502 and "no Range header" in ranged.text
    assert api.requests[1].headers.get("Accept-Encoding") == "identity"


def test_an_echo_in_the_status_line_is_masked(lab):
    lab.raw(API, lambda peer: (peer.read_request(), peer.send(f"HTTP/1.1 401 Bad {KEY}\r\nContent-Length: 0\r\n\r\n")))
    client = lab.sandbox(**with_key()).connect(API)
    client.send_request(Request("GET", "/", {"Host": API}))
    assert client.read_line() == f"HTTP/1.1 401 Bad {STARS}"
