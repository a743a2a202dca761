"""HTTP/2 clients and servers in the lab."""
from lab.http2 import Http2Peer, speak_http2
from lab.wire import Response


def http2_server(lab, name, script):
    upstream = lab.raw(name, script)
    upstream.tls.set_alpn_protocols(["h2"])
    return upstream


def server_speaking(lab, version, name, handler=lambda _: Response(200, "ok")):
    """Like lab.https, in that version of HTTP."""
    return http2_server(lab, name, speak_http2(handler)) if version == 2 else lab.https(name, handler)


def http2_client(sandbox, name, tls=True):
    context = sandbox.tls_context()
    context.set_alpn_protocols(["h2"])
    return Http2Peer(sandbox.connect(name, 443 if tls else 80, tls and context), is_client=True)
