"""gRPC and WebSocket clients, against the servers of the same libraries."""
import pytest

from clients import run_cleanly, run_client, slow
from keyed import API, KEY, with_key
from lab import python

GRPC_SERVER = """
    import concurrent.futures, sys, grpc
    address, certificate, key = sys.argv[1], open(sys.argv[2], "rb").read(), sys.argv[3]

    def shout(request, context):
        context.set_trailing_metadata([("cost", "7"), ("detail-bin", b"\\0\\xff")])
        return request.upper()

    def fail(request, context):
        context.abort(grpc.StatusCode.NOT_FOUND, "no such thing: é")

    class Service(grpc.GenericRpcHandler):
        def service(self, call):
            print(call.method)
            return ("authorization", f"Bearer {key}") in call.invocation_metadata and {
                "Shout": grpc.unary_unary_rpc_method_handler(shout),
                "Fail": grpc.unary_unary_rpc_method_handler(fail),
                "Repeat": grpc.unary_stream_rpc_method_handler(lambda request, _: iter([request] * 100)),
                "Count": grpc.stream_unary_rpc_method_handler(lambda requests, _: b"%d" % sum(map(len, requests))),
                "Talk": grpc.stream_stream_rpc_method_handler(lambda requests, _: map(bytes.upper, requests)),
            }[call.method.removeprefix("/lab.Words/")] or None

    server = grpc.server(concurrent.futures.ThreadPoolExecutor(), [Service()])
    server.add_secure_port(f"{address}:443", grpc.ssl_server_credentials([(certificate, certificate)]))
    server.start()
    server.wait_for_termination()
"""
GRPC_CLIENT = f"""
    import os, queue, grpc
    channel = grpc.secure_channel("{API}", grpc.composite_channel_credentials(
        grpc.ssl_channel_credentials(), grpc.access_token_call_credentials(os.environ["KEY"])))
"""
GRPC_CALLS = {
    "unary_with_trailers": ("""
    answer, call = channel.unary_unary("/lab.Words/Shout").with_call(b"hello")
    print(answer, dict(call.trailing_metadata()))""", r"b'HELLO' {'cost': '7', 'detail-bin': b'\x00\xff'}"),
    "compressed": ("""
    print(channel.unary_unary("/lab.Words/Shout")(b"a" * 9999, compression=grpc.Compression.Gzip).count(b"A"))""",
                   "9999"),
    "server_streams": ("""
    print(sum(map(len, channel.unary_stream("/lab.Words/Repeat")(b"x" * 100000))))""", "10000000"),
    "client_streams": ("""
    print(channel.stream_unary("/lab.Words/Count")(iter([b"x" * 100000] * 100)).decode())""", "10000000"),
    "both_stream_in_turn": ("""
    words = queue.Queue()
    answers = channel.stream_stream("/lab.Words/Talk")(iter(words.get, None))
    print([words.put(word) or next(answers) for word in (b"one", b"two")], words.put(None) or list(answers))""",
                            "[b'ONE', b'TWO'] []"),
    "the_servers_error": ("""
    error = channel.unary_unary("/lab.Words/Fail").future(b"").exception()
    print(error.code().name, error.details())""", "NOT_FOUND no such thing: é"),
    "a_cancelled_call_spares_the_next": ("""
    answers = channel.unary_stream("/lab.Words/Repeat")(b"x" * 1000000)
    print(len(next(answers)), answers.cancel(), channel.unary_unary("/lab.Words/Shout")(b"next"))""",
                                         "1000000 True b'NEXT'"),
}


def serve_python(lab, code):
    """The code gets its address, its certificate and the key that it is to ask for. It listens on port 443."""
    address = lab.addresses(API)[0]
    return lab.serve(python(code, address, lab.authority.issue(API), KEY), (address, 443))


@slow
@pytest.mark.parametrize("call, expected", GRPC_CALLS.values(), ids=GRPC_CALLS)
def test_a_grpc_call(lab, call, expected):
    serve_python(lab, GRPC_SERVER)
    assert run_cleanly(lab, python(GRPC_CLIENT + call), **with_key([f"POST {API}/lab.Words/*"])).strip() == expected


@slow
def test_a_refused_grpc_method_is_a_status_and_the_channel_lives_on(lab):
    server = serve_python(lab, GRPC_SERVER)
    calls = """
    error = channel.unary_stream("/lab.Words/Repeat")(b"").exception()
    print(error.code().name, error.details())
    print(channel.unary_unary("/lab.Words/Shout")(b"next"))"""
    task = run_client(lab, python(GRPC_CLIENT + calls), **with_key([f"POST {API}/lab.Words/Shout"])).check()
    refusal, answer = task.stdout.splitlines()
    assert refusal.startswith(f"PERMISSION_DENIED lychgate refused POST https://{API}/lab.Words/Repeat (out-of-scope)")
    assert answer == "b'NEXT'"
    assert server.read_line() == "/lab.Words/Shout"


WEBSOCKET_SERVER = """
    import asyncio, ssl, sys, websockets
    address, certificate, key = sys.argv[1:]

    async def echo(socket):
        headers = socket.request.headers if hasattr(socket, "request") else socket.request_headers
        await socket.send("welcome" if headers["Authorization"] == f"Bearer {key}" else "who?")
        while (message := await socket.recv()) != "bye":
            await socket.send(message)
        await socket.close(4001, "see you")

    async def main():
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(certificate)
        async with websockets.serve(echo, address, 443, ssl=context, subprotocols=["chat"], max_size=None):
            await asyncio.Future()

    asyncio.run(main())
"""
WEBSOCKET_CLIENT = f"""
    import asyncio, os, websockets

    async def main():
        option = "extra_headers" if "legacy" in websockets.connect.__module__ else "additional_headers"
        async with websockets.connect("wss://{API}/live", subprotocols=["chat"], max_size=None,
                                      **{{option: {{"Authorization": "Bearer " + os.environ["KEY"]}}}}) as socket:
            print(await socket.recv(), socket.subprotocol, len(getattr(socket, "protocol", socket).extensions))
            for pieces in (["héllo"], [""], [os.urandom(3 << 20)], ["in ", "three ", "fragments"]):
                await socket.send(pieces if len(pieces) > 1 else pieces[0])
                assert await socket.recv() == pieces[0][:0].join(pieces)
            await (await socket.ping())
            await socket.send("bye")
            await socket.wait_closed()
            print(socket.close_code, socket.close_reason)

    asyncio.run(main())
"""


def test_websockets_talks_with_a_key(lab):
    serve_python(lab, WEBSOCKET_SERVER)
    output = run_cleanly(lab, python(WEBSOCKET_CLIENT), **with_key([f"WS {API}/live"]))
    assert output == "welcome chat 0\n4001 see you\n"


def test_websockets_keeps_its_compression_where_nothing_is_scrubbed(lab):
    serve_python(lab, WEBSOCKET_SERVER)
    output = run_cleanly(lab, python(WEBSOCKET_CLIENT), "--allow", API, "--env", "KEY=none")
    assert output == "who? chat 1\n4001 see you\n"
