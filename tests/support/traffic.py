"""A round of every kind of traffic, good and failing, and the servers for it."""
import contextlib
import gzip
import socket
import struct

from alerted import to_webhook
from http2_ends import http2_client, http2_server
from keyed import API, KEY, bearer, with_key
from lab import Request
from lab.http2 import Http2Peer
from upgrades import SWITCHED, UPGRADE

API2, TUNNEL, PINNED, PRIVATE, DEAD, FORGED = (
    f"{name}.example.com" for name in ("two", "tunnel", "pinned", "private", "dead", "forged"))
# A workload that runs each line of its input.
OBEDIENT = 'echo ready; while read -r line; do eval "$line"; done'
FRAME = b"\x81%c%s" % (len(KEY), KEY.encode())
ECHO = gzip.compress(KEY.encode() * 100)
ANSWERS = {
    "/good": b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok",
    "/echo": b"HTTP/1.1 200 OK\r\nContent-Encoding: gzip\r\nContent-Length: %d\r\n\r\n%s" % (len(ECHO), ECHO),
    "/unreadable": b"HTTP/1.1 200 OK\r\nContent-Encoding: br\r\nContent-Length: 2\r\n\r\nok",
    "/garbled": b"HTTP/1.1 two hundred\r\n\r\n",
    "/cut": b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n9\r\nhalf",
    "/hang-up": b"",
}
OTHER_ANSWERS = {
    "/large": b"HTTP/1.1 200 OK\r\nContent-Length: 1000000\r\n\r\n" + bytes(1_000_000),
    "/socket": SWITCHED + FRAME * 20,
}


def answer_in_http1(peer):
    while (path := peer.read_request().path) not in ("/cut", "/hang-up"):
        peer.send((ANSWERS | OTHER_ANSWERS).get(path, b""))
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


def start_servers(lab):
    """Gives the options for a task that may reach them. Its alerts need a Webhook."""
    lab.raw(API, answer_in_http1)
    http2_server(lab, API2, answer_in_http2)
    lab.raw(TUNNEL, lambda peer: peer.read_to_end(), 7, tls=False)
    lab.https(PINNED)
    lab.https(FORGED, tls=lab.other_authority.issue(FORGED))
    lab.addresses(PRIVATE, private=True)
    lab.addresses(DEAD)
    options = with_key([API, API2], [PRIVATE, DEAD, FORGED, f"tcp://{TUNNEL}:7", f"passthrough://{PINNED}"],
                       rate="100000/s")
    options["policy"] |= {"deny": [f"{API}/denied", f"{API2}/denied"], **to_webhook()}
    return options


def _play_exchanges(sandbox, key):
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


def _play_streams(sandbox, key):
    for path, headers, start in ("/large", {}, bytes(100)), ("/socket", UPGRADE, FRAME[:2] + b"*" * len(KEY)):
        client = sandbox.connect(API)
        client.send_request(Request("GET", path, {"Host": API, **key, **headers}))
        client.read_response_head()
        assert client.read(len(start)) == start
        reset(client)
    sandbox.connect(PINNED, tls=sandbox.tls_context(verify=False)).close()
    for host, port, greeting in (TUNNEL, 7, "hello"), (API, 443, "SSH-2.0\r\n"), (API, 443, "\x16\x03\x01"):
        client = sandbox.connect(host, port, tls=False)
        client.send(greeting)
        reset(client)


def _play_refusals(sandbox):
    for host, headers, reason in [(API, bearer("theirs"), "foreign-credential"), (API, {"Host": API2}, "name-mismatch"),
                                  (API, {"x y": "z"}, "malformed"), (PRIVATE, {}, "private-address"),
                                  (DEAD, {}, "upstream-error"), (FORGED, {}, "upstream-error"),
                                  ("unlisted.example.org", {}, "not-allowed")]:
        assert sandbox.request("GET", f"https://{host}/", headers).reason == reason
    for kind in "AAAA", "TXT", "MX":
        sandbox.query("unlisted.example.org", kind)
    with sandbox.socket(kind=socket.SOCK_DGRAM) as client:
        client.sendto(b"ping", (sandbox.resolve(TUNNEL), 7))


def _play_programs(sandbox):
    sandbox.send(f"""for _ in $(seq 20); do /bin/true; done; \
        curl -s -H "Authorization: Bearer $KEY" 'https://{API}/good?[1-50]' | wc -c\n""")
    assert sandbox.read_line() == "100"


def play_round(sandbox):
    """The workload must be OBEDIENT. No connection to a server is left in the pool."""
    key = bearer(sandbox.env["KEY"])
    _play_programs(sandbox)
    _play_streams(sandbox, key)
    _play_refusals(sandbox)
    _play_exchanges(sandbox, key)
    sandbox.request("POST", f"https://{API2}/hang-up")
