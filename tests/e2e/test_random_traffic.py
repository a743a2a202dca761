"""Seeded random requests from several clients at once: what a server saw is on record, and within every limit."""
import concurrent.futures
import contextlib
import random

import pytest

from http2_ends import http2_client, http2_server
from lab import Request, Response
from lab.http2 import speak_http2

ONE, TWO, PLAIN, DENIED = HOSTS = [f"{name}.example.com" for name in ["one", "two", "plain", "denied"]]
CLIENTS, REQUESTS_EACH, ANSWER = 6, 20, b"x" * 100
ALLOW = ["GET,POST,PUT *.example.com", f"GET,POST,PUT http://{PLAIN}"]
DENY = [DENIED, "PUT *.example.com/b/**"]


def send_one(sandbox, chance, name, hosts):
    """Gives the bytes of the server's answer that arrived. Some clients leave in the middle of their upload."""
    host, method = chance.choice(hosts), chance.choice(["GET", "POST", "POST", "PUT", "DELETE"])
    target = f"{chance.choice(['/a', '/b', '/a/../b', '/%61', '//a;x'])}/{name}{chance.choice(['', '?q=1'])}"
    pieces = [] if method == "GET" else [b"y" * chance.randrange(1, 400) for _ in range(chance.randrange(1, 4))]
    style = chance.choice(["sized", "chunked", "http2", "http2", "left"])
    if style == "http2":
        client = http2_client(sandbox, host, tls=host != PLAIN)
        with contextlib.closing(client.peer):
            stream = client.open(method, host, target, is_last=not pieces, scheme="http" if host == PLAIN else "https")
            if pieces:
                client.send_data(stream, b"".join(pieces), is_last=True)
            return b"" if client.finish(stream).reason else stream.body
    with contextlib.closing(sandbox.connect(host, 80 if host == PLAIN else 443, tls=host != PLAIN)) as peer:
        if style == "left":
            peer.send(f"{method} {target} HTTP/1.1\r\nHost: {host}\r\nContent-Length: 300\r\n\r\ny")
            return b""
        peer.send_request(Request(method, target, {"Host": host}, pieces if pieces and style == "chunked"
                                  else b"".join(pieces)))
        response = peer.read_response()
        return b"" if response.reason else response.body


def send_traffic(sandbox, seed, hosts):
    def client(number):
        chance, received = random.Random(f"{seed} {number}"), 0
        for index in range(REQUESTS_EACH):
            with contextlib.suppress(OSError, EOFError):
                received += len(send_one(sandbox, chance, f"{number}-{index}", hosts))
        return received
    with concurrent.futures.ThreadPoolExecutor(CLIENTS) as pool:
        return sum(pool.map(client, range(CLIENTS)))


def test_whatever_a_server_saw_was_already_on_record(lab):
    def answer(request):
        assert f'"path":"{request.path}"' in sandbox.log.read_text()
        return Response(200, ANSWER)
    servers = {ONE: lab.https(ONE, answer), TWO: http2_server(lab, TWO, speak_http2(answer)),
               PLAIN: lab.http(PLAIN, answer), DENIED: lab.https(DENIED)}
    sandbox = lab.sandbox(policy={"allow": ALLOW, "deny": DENY})
    send_traffic(sandbox, "record", HOSTS)
    allowed = sandbox.wait().events("request", verdict="allow")
    seen = {(host, request.method, request.path) for host, server in servers.items() for request in server.requests}
    assert len(seen) > 30 and len(sandbox.denials) > 30
    assert seen <= {(record["host"], record["method"], record["path"]) for record in allowed}
    assert {record["seq"] for record in allowed} == {record["of"] for record in sandbox.events("response")}
    assert not [request for request in seen
                if request[0] == DENIED or request[1] == "DELETE" or (request[1] == "PUT" and "/b/" in request[2])]


@pytest.mark.parametrize("terms, measure, most", [
    ({"budget": {"requests": 25}}, "requests", 25),
    ({"rate": "25/day"}, "requests", 25),
    ({"budget": {"upload": 9000}}, "upload", 9000),
    ({"budget": {"download": 2050}}, "download", 2050),
])
def test_no_limit_is_exceeded(lab, terms, measure, most):
    server = lab.http(PLAIN, lambda request: Response(200, [ANSWER] if len(request.body) % 2 else ANSWER))
    sandbox = lab.sandbox(policy={"allow": [{"rule": f"http://{PLAIN}", **terms}]})
    download = send_traffic(sandbox, measure, [PLAIN])
    requests = {request.path: request for request in server.requests}.values()
    upload = sum(len(request.target) + len(request.body) for request in requests)
    assert 0 < {"requests": len(requests), "upload": upload, "download": download}[measure] <= most
    assert {"budget", "rate"} & {reason for reason, _ in sandbox.wait().denials}
