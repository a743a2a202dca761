"""A server that runs a script on each connection, and records what reaches it."""
import contextlib
import socket
import ssl
import threading
from pathlib import Path
from typing import Callable

from .wire import TIMEOUT_S, Peer, Request, Response

Script = Callable[[Peer], None]
Handler = Callable[[Request], Response]


def speak_http(handler: Handler) -> Script:
    def script(peer: Peer) -> None:
        while True:
            request = peer.read_request_head()
            if request.method == "PRI":
                # This is HTTP/2's preface and no request. Real servers of HTTP/1.1 alone refuse it and close.
                peer.requests.remove(request)
                return peer.send_response(Response(505))
            if request.headers.get("Expect") == "100-continue":
                peer.send_response(Response(100))
            request.body = b"".join(peer.read_body(request))
            peer.send_response(handler(request), request.method)
    return script


def server_context(certificate: Path) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate)
    context.sni_callback = lambda connection, name, _: setattr(connection, "sni", name)
    return context


class Upstream:
    """Listens in the namespace that it is made in. `tls` is its SSLContext, or None.

    `connections` counts every TCP connection, `peers` lists those that got past the handshake, and `requests` has
    each request whose head a script has read. A script's exceptions, other than a lost connection, fail `close`.
    """

    def __init__(self, addresses: list[str], port: int, tls: ssl.SSLContext | None, script: Script) -> None:
        self.addresses, self.address, self.port, self.tls = addresses, addresses[0], port, tls
        self.connections = 0
        self.peers: list[Peer] = []
        self.requests: list[Request] = []
        self._script = script
        self._errors: list[BaseException] = []
        self._lock = threading.Lock()
        self._listeners = [
            socket.create_server((address, port), family=socket.AF_INET6 if ":" in address else socket.AF_INET,
                                 backlog=4096) for address in addresses]
        for listener in self._listeners:
            threading.Thread(target=self._accept, args=(listener,), daemon=True).start()

    def close(self) -> None:
        for connection in self._listeners + [peer.socket for peer in self.peers]:
            # Unlike close, this wakes the thread that is waiting on the socket.
            with contextlib.suppress(OSError):
                socket.socket.shutdown(connection, socket.SHUT_RDWR)
        if self._errors:
            raise self._errors.pop(0)

    def _accept(self, listener: socket.socket) -> None:
        with listener, contextlib.suppress(OSError):
            while True:
                connection, _ = listener.accept()
                with self._lock:
                    self.connections += 1
                threading.Thread(target=self._serve, args=(connection,), daemon=True).start()

    def _serve(self, connection: socket.socket) -> None:
        try:
            connection.settimeout(TIMEOUT_S)
            with connection, contextlib.closing(
                    Peer(self.tls.wrap_socket(connection, server_side=True) if self.tls else connection)) as peer:
                peer.requests = self.requests
                self.peers.append(peer)
                self._script(peer)
        except (OSError, EOFError):
            pass
        except BaseException as error:
            self._errors.append(error)
