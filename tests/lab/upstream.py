"""A server that runs a script on each connection, and records what reaches it."""
import contextlib
import select
import socket
import ssl
import threading
from pathlib import Path
from typing import Callable

from .process import wait_until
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


def _poll(listeners: list[socket.socket], timeout_ms: int | None) -> bool:
    poller = select.poll()
    for listener in listeners:
        poller.register(listener, select.POLLIN)
    return bool(poller.poll(timeout_ms))


class Upstream:
    """Listens in the namespace that it is made in. `tls` is its SSLContext, or None.

    `peers` lists the connections that got past the handshake, and `requests` has each request whose head a script has
    read. A script's exceptions, other than a lost connection, fail `close`.
    """

    def __init__(self, addresses: list[str], port: int, tls: ssl.SSLContext | None, script: Script) -> None:
        self.addresses, self.address, self.port, self.tls = addresses, addresses[0], port, tls
        self.peers: list[Peer] = []
        self.requests: list[Request] = []
        self._script, self._accepted, self._is_closed = script, 0, False
        self._errors: list[BaseException] = []
        self._lock = threading.Lock()
        self._listeners = [
            socket.create_server((address, port), family=socket.AF_INET6 if ":" in address else socket.AF_INET,
                                 backlog=4096) for address in addresses]
        for listener in self._listeners:
            threading.Thread(target=self._accept, args=(listener,), daemon=True).start()

    @property
    def connections(self) -> int:
        """Counts every TCP connection. It waits for those that are still queued, so that 0 means that none came."""
        wait_until(lambda: self._is_closed or not _poll(self._listeners, 0), "connections to be accepted")
        with self._lock:
            return self._accepted

    def close(self) -> None:
        self._is_closed = True
        for connection in self._listeners + [peer.socket for peer in self.peers]:
            # Unlike close, this wakes the thread that is waiting on the socket.
            with contextlib.suppress(OSError):
                socket.socket.shutdown(connection, socket.SHUT_RDWR)
        if self._errors:
            raise self._errors.pop(0)

    def _accept(self, listener: socket.socket) -> None:
        with listener, contextlib.suppress(OSError):
            while _poll([listener], None):
                with self._lock:
                    connection, _ = listener.accept()
                    self._accepted += 1
                threading.Thread(target=self._serve, args=(connection,), daemon=True).start()

    def _serve(self, connection: socket.socket) -> None:
        with contextlib.suppress(OSError):
            connection.settimeout(TIMEOUT_S)
            with connection, contextlib.closing(
                    Peer(self.tls.wrap_socket(connection, server_side=True) if self.tls else connection)) as peer:
                peer.requests = self.requests
                self.peers.append(peer)
                self._run_script(peer)

    def _run_script(self, peer: Peer) -> None:
        """An error is noted before the connection closes, and so before the client can end the test."""
        try:
            self._script(peer)
        except (OSError, EOFError):
            pass
        except BaseException as error:
            self._errors.append(error)
