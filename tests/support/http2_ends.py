"""HTTP/2 clients and servers in the lab."""
from lab.http2 import Http2Peer


def http2_server(lab, name, script):
    upstream = lab.raw(name, script)
    upstream.tls.set_alpn_protocols(["h2"])
    return upstream


def http2_client(sandbox, name, tls=True):
    context = sandbox.tls_context()
    context.set_alpn_protocols(["h2"])
    return Http2Peer(sandbox.connect(name, 443 if tls else 80, tls and context), is_client=True)
