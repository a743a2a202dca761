"""Traffic that lasts: WebSocket, event streams, half-closed and numerous connections."""
import gzip
import socket
import threading

import pytest

from http2_ends import http2_client, server_speaking
from keyed import API, KEY, bearer, keys_seen, with_key
from lab import Request, Response, python, wait_until
from lab.process import descriptor_count, peak_memory_kb
from upgrades import FRAME, SWITCHED, UPGRADE

JSON = b'{"ok": true}'


def test_a_websocket_gets_the_key_and_the_frame_that_came_with_the_101(lab):
    def script(peer):
        assert peer.read_request().headers.get("Upgrade") == "websocket"
        peer.send(SWITCHED + FRAME)
        peer.send(peer.read(len(FRAME)))
        peer.read_to_end()

    api = lab.raw(API, script)
    sandbox = lab.sandbox(**with_key())
    client = sandbox.connect(API)
    client.send_request(Request("GET", "/", UPGRADE | bearer(sandbox.env["KEY"])))
    assert client.read_response_head().status == 101
    assert client.read(len(FRAME)) == FRAME
    client.send(FRAME)
    assert client.read(len(FRAME)) == FRAME
    assert keys_seen(api) == [f"Bearer {KEY}"]
    assert sandbox.wait().events("response", status=101, sent=len(FRAME), received=2 * len(FRAME))


def test_what_follows_a_declined_upgrade_is_judged_as_a_request(lab):
    api = lab.https(API)
    client = lab.sandbox("--allow", f"{API}/open").connect(API)
    client.send_request(Request("GET", "/open", UPGRADE))
    client.send_request(Request("GET", "/closed", {"Host": API}))
    assert [client.read_response().status for _ in range(2)] == [200, 403]
    assert [request.target for request in api.requests] == ["/open"]


def test_a_websocket_needs_more_than_a_get_rule(lab):
    api = lab.https(API)
    response = lab.sandbox("--allow", f"GET {API}").request("GET", f"https://{API}/", UPGRADE)
    assert response.reason == "not-allowed" and f"WS {API}" in response.text
    assert api.connections == 0


def test_a_101_that_nobody_asked_for_opens_no_tunnel(lab):
    lab.raw(API, lambda peer: (peer.read_request(), peer.send(SWITCHED), peer.read_to_end()))
    assert lab.sandbox("--allow", API).request("GET", f"https://{API}/").status == 502


@pytest.mark.parametrize("server_version", [1, 2])
@pytest.mark.parametrize("client_version", ["--http1.1", "--http2"])
def test_an_event_arrives_before_the_next_is_sent(lab, client_version, server_version):
    has_arrived = threading.Event()

    def events():
        yield b"data: 1\n\n"
        assert has_arrived.wait(20)
        yield b"data: 2\n\n"

    server_speaking(lab, server_version, API, lambda _: Response(200, events(), {"Content-Type": "text/event-stream"}))
    task = lab.start(f"curl -sSN {client_version} https://{API}/", **with_key())
    assert task.read_line() == "data: 1"
    has_arrived.set()
    assert task.wait().check().stdout.endswith("data: 2\n\n")


@pytest.mark.parametrize("framing", ["Transfer-Encoding: chunked\r\n\r\n2\r\na\n\r\n", "Content-Length: 9\r\n\r\na\n",
                                     "\r\na\n"], ids=["chunked", "length", "none"])
def test_a_cut_stream_gives_what_came_and_then_a_reset(lab, framing):
    lab.raw(API, lambda peer: (peer.read_request(), peer.send(f"HTTP/1.1 200 OK\r\n{framing}")))
    client = http2_client(lab.sandbox("--allow", API), API)
    stream = client.finish(client.open("GET", API))
    assert (stream.status, stream.body, stream.has_ended) == (200, b"a\n", False)


@pytest.mark.parametrize("tls", [False, True])
def test_a_cut_response_is_a_reset_for_a_client_that_reads_to_the_end(lab, tls):
    def script(peer):
        peer.read_request()
        peer.send("HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n4\r\nhalf\r\n")

    url = f"{'https' if tls else 'http'}://{API}"
    lab.raw(API, script, 443 if tls else 80, tls=tls)
    task = lab.run(f"curl -sS --http1.0 {url}/", "--allow", url)
    assert (task.status, "reset" in task.stderr) == (56, True)


@pytest.mark.parametrize("coding, body, is_whole", [
    pytest.param("identity", JSON, True, id="plain"),
    pytest.param("gzip", gzip.compress(JSON), True, id="gzip"),
    pytest.param("gzip", gzip.compress(JSON)[:-12], False, id="half a gzip"),
])
def test_a_scrubbed_body_that_ends_without_close_notify_keeps_its_last_bytes(lab, coding, body, is_whole):
    def script(peer):
        peer.read_request()
        peer.send(f"HTTP/1.0 200 OK\r\nContent-Encoding: {coding}\r\n\r\n".encode() + body)

    lab.raw(API, script)
    task = lab.run(python(f"""
        import ssl, urllib.request
        context = ssl.create_default_context()
        context.options |= ssl.OP_IGNORE_UNEXPECTED_EOF
        print(urllib.request.urlopen("https://{API}/", context=context).read().decode())
        """), **with_key())
    assert (task.status, task.output.strip()) == ((0, JSON) if is_whole else (1, b""))


def test_a_client_may_end_its_side_and_still_get_its_answer(lab):
    lab.http(API)
    client = lab.sandbox("--allow", f"http://{API}").connect(API, 80, tls=False)
    client.send_request(Request("GET", "/", {"Host": API}))
    client.socket.shutdown(socket.SHUT_WR)
    assert (client.read_response().text, client.read_to_end()) == ("ok", b"")


@pytest.mark.parametrize("rule", [f"http://{API}", f"tcp://{API}:80"])
def test_a_client_that_leaves_a_silent_server_leaks_nothing(lab, rule):
    is_over = threading.Event()
    lab.defer(is_over.set)
    api = lab.raw(API, lambda peer: (peer.read_request(), is_over.wait(30)), 80, tls=False)
    sandbox = lab.sandbox("--allow", rule)
    before = descriptor_count(sandbox.pids()["proxy"])
    client = sandbox.connect(API, 80, tls=False)
    client.send_request(Request("GET", "/", {"Host": API}))
    wait_until(lambda: api.requests)
    client.close()
    proxy = sandbox.pids()["proxy"]
    wait_until(lambda: descriptor_count(proxy) == before, "the proxy to close both sides")


def test_a_client_that_leaves_with_a_request_waiting_ends_the_endless_answer(lab):
    def script(peer):
        peer.read_request()
        peer.send("HTTP/1.1 200 OK\r\n\r\n")
        while not is_over.wait(0.05):
            peer.send("data: 1\n\n")

    is_over = threading.Event()
    lab.defer(is_over.set)
    lab.raw(API, script)
    sandbox = lab.sandbox("--allow", API)
    client = sandbox.connect(API)
    client.send(f"GET / HTTP/1.1\r\nHost: {API}\r\n\r\n" * 2)
    client.read_response_head()
    client.close()
    assert "the client left" in wait_until(lambda: sandbox.events("response"))[0]["error"]


@pytest.mark.release
def test_2000_parallel_connections_succeed_and_leave_no_descriptor(lab):
    count = 2000
    address = lab.addresses(API)[0]
    lab.dns.names[API] = [address]
    lab.serve(python(f"""
        import asyncio, resource, ssl
        resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)

        async def main():
            async def answer(reader, writer):
                await reader.readuntil(b"\\r\\n\\r\\n")
                await all_have_arrived.wait()
                writer.write(b"HTTP/1.1 200 OK\\r\\nConnection: close\\r\\nContent-Length: 2\\r\\n\\r\\nok")
                writer.close()

            all_have_arrived = asyncio.Barrier({count})
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.set_ecdh_curve("prime256v1")
            context.load_cert_chain("{lab.authority.issue(API)}")
            await (await asyncio.start_server(answer, "{address}", 443, ssl=context)).serve_forever()

        asyncio.run(main())
        """), (address, 443))
    task = lab.start(python(f"""
        import asyncio, resource, ssl
        resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)

        async def fetch(context):
            reader, writer = await asyncio.open_connection("{API}", 443, ssl=context)
            writer.write(b"GET / HTTP/1.1\\r\\nHost: {API}\\r\\n\\r\\n")
            head = await reader.readuntil(b"ok")
            writer.close()
            return head.split()[1] == b"200"

        async def main():
            context = ssl.create_default_context()
            context.set_ecdh_curve("prime256v1")
            print(sum(await asyncio.gather(*(fetch(context) for _ in range({count})))))

        print("ready"), input(), asyncio.run(main()), input()
        """), "--allow", API)
    assert task.read_line() == "ready"
    proxy = task.pids()["proxy"]
    before = descriptor_count(proxy)
    task.send("\n")
    assert task.read_line(timeout_s=120) == str(count)
    wait_until(lambda: descriptor_count(proxy) == before, "the proxy to close them all")


@pytest.mark.release
@pytest.mark.parametrize("rule", [API, f"passthrough://{API}"])
def test_a_slow_reader_holds_the_proxys_memory_flat(lab, rule):
    lab.https(API, lambda request: Response(200, [bytes(1 << 20)] * 200))
    sandbox = lab.sandbox("--allow", rule)
    proxy = sandbox.pids()["proxy"]
    client = sandbox.connect(API)
    client.send_request(Request("GET", "/", {"Host": API}))
    client.read_response_head()
    peaks_kb = []
    for _ in range(2):
        for _ in range(20_000):
            client.read(1000)
        peaks_kb.append(peak_memory_kb(proxy))
    assert peaks_kb[1] - peaks_kb[0] < 2000 and peaks_kb[1] < 20_000
