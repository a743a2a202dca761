"""Good and failing traffic, round after round, leaves the proxy as it was. No leak checker can run inside it."""
import contextlib
import gzip
import os
import re
import socket
import struct

import pytest

from http2_ends import http2_client, http2_server
from keyed import API, KEY, bearer, with_key
from lab import Request, wait_until
from lab.http2 import Http2Peer
from lab.process import read_proc

API2, TUNNEL, PRIVATE, DEAD, FORGED = (f"{name}.example.com" for name in ("two", "tunnel", "private", "dead", "forged"))
ECHO = gzip.compress(KEY.encode() * 100)
ANSWERS = {
    "/good": b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok",
    "/echo": b"HTTP/1.1 200 OK\r\nContent-Encoding: gzip\r\nContent-Length: %d\r\n\r\n%s" % (len(ECHO), ECHO),
    "/unreadable": b"HTTP/1.1 200 OK\r\nContent-Encoding: br\r\nContent-Length: 2\r\n\r\nok",
    "/garbled": b"HTTP/1.1 two hundred\r\n\r\n",
    "/cut": b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n9\r\nhalf",
    "/hang-up": b"",
}


def answer_in_http1(peer):
    while (path := peer.read_request().path) not in ("/cut", "/hang-up"):
        peer.send(ANSWERS.get(path, b""))
    peer.send(ANSWERS[path])


def answer_in_http2(peer):
    server = Http2Peer(peer, is_client=False)
    while (path := (stream := server.accept()).headers.get(":path")) != "/hang-up":
        if path == "/silent" or server.finish(stream).reset is not None:
            continue
        coding = {"/echo": "gzip", "/unreadable": "br"}.get(path, "identity")
        server.session.send_headers(stream.id, [(":status", "99" if path == "/garbled" else "200"),
                                                ("content-encoding", coding)])
        server.session.send_data(stream.id, ECHO, end_stream=path != "/cut")
        if path == "/cut":
            server.session.reset_stream(stream.id)


def reset(peer):
    peer.socket.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    peer.close()


def play_round(sandbox):
    key = bearer(sandbox.env["KEY"])
    for host in API, API2:
        client = http2_client(sandbox, host)
        for path in [*ANSWERS, "/denied"]:
            stream = client.open("POST", host, path, key, is_last=False)
            client.send_data(stream, "body", is_last=True)
            client.finish(stream)
            with contextlib.suppress(OSError, EOFError):
                sandbox.request("POST", f"https://{host}{path}", key, "body")
        client.finish(client.open("GET", host, "/", {"x y": "z"}))
        client.session.reset_stream(client.open("GET", host, "/silent").id)
        client.send_data(client.open("PUT", host, "/silent", key, is_last=False), bytes(30_000))
        reset(client.peer)

        leaver = sandbox.connect(host)
        leaver.send_request(Request("PUT", "/silent", {"Host": host, "Content-Length": "9"}, "half"))
        leaver.close()
    for host, headers, reason in [(API, bearer("theirs"), "foreign-credential"), (API, {"Host": API2}, "name-mismatch"),
                                  (API, {"x y": "z"}, "malformed"), (PRIVATE, {}, "private-address"),
                                  (DEAD, {}, "upstream-error"), (FORGED, {}, "upstream-error"),
                                  ("unlisted.example.org", {}, "not-allowed")]:
        assert sandbox.request("GET", f"https://{host}/", headers).reason == reason
    for host, port, greeting in (TUNNEL, 7, "hello"), (API, 443, "SSH-2.0\r\n"), (API, 443, "\x16\x03\x01"):
        client = sandbox.connect(host, port, tls=False)
        client.send(greeting)
        reset(client)


def start(lab):
    lab.raw(API, answer_in_http1)
    http2_server(lab, API2, answer_in_http2)
    lab.raw(TUNNEL, lambda peer: peer.read_to_end(), 7, tls=False)
    lab.https(FORGED, tls=lab.other_authority.issue(FORGED))
    lab.addresses(PRIVATE, private=True)
    lab.addresses(DEAD)
    options = with_key([API, API2], [PRIVATE, DEAD, FORGED, f"tcp://{TUNNEL}:7"], rate="100000/s")
    options["policy"]["deny"] = ["*/denied"]
    return lab.sandbox(**options)


def play(sandbox, rounds):
    """Gives the proxy's memory in kB, once it has closed all that the rounds opened."""
    proxy = sandbox.pids()["proxy"]
    descriptors = len(os.listdir(f"/proc/{proxy}/fd"))
    for _ in range(rounds):
        play_round(sandbox)
    sandbox.request("POST", f"https://{API2}/hang-up")
    wait_until(lambda: len(os.listdir(f"/proc/{proxy}/fd")) <= descriptors, "the proxy to close every connection")
    return int(re.search(r"RssAnon:\s*(\d+)", read_proc(proxy, "status"))[1])


def test_mixed_traffic_leaves_no_descriptor(lab):
    play(start(lab), 2)


@pytest.mark.release
def test_mixed_traffic_leaves_memory_flat(lab):
    sandbox = start(lab)
    warm_kb = play(sandbox, 2)
    assert play(sandbox, 6) - warm_kb < 128
