"""`lychgate proxy` or `attach`: a task whose clients are started by the test."""
import base64
import contextlib
import signal
import socket
import ssl
import urllib.parse
from pathlib import Path

from .process import Process, wait_until
from .task import Task
from .wire import TIMEOUT_S, Fields, Headers, Peer, Request, Response


class Gateway(Task):
    """`env` holds the variables of its `env_file`, once `enter` has returned."""

    def enter(self, env_file: Path) -> None:
        wait_until(lambda: env_file.exists() or self.status is not None, "the env file")
        assert self.status is None, repr(Process.wait(self))
        self.env_file = env_file
        self.env = dict(line.split("=", 1) for line in env_file.read_text().splitlines())
        self._opened = contextlib.ExitStack()

    def end(self, number: int = signal.SIGTERM, timeout_s: float = TIMEOUT_S) -> "Gateway":
        """Ends it in good order, if it is still running."""
        self.signal(number)
        self.wait(timeout_s)
        if hasattr(self, "_opened"):
            self._opened.close()
        return self

    # The rest is for `proxy` alone.

    @property
    def url(self) -> urllib.parse.SplitResult:
        return urllib.parse.urlsplit(self.env["HTTPS_PROXY"])

    @property
    def token(self) -> str:
        return self.url.password or ""

    @property
    def login(self) -> dict[str, str]:
        """The header that shows the token."""
        return {"Proxy-Authorization": "Basic " + base64.b64encode(f"anyone:{self.token}".encode()).decode()}

    def connect(self) -> Peer:
        """A connection to its port, on which nothing has been said."""
        return self._keep(socket.create_connection((self.url.hostname, self.url.port)))

    def request(self, method: str, target: str, headers: Fields = (), peer: Peer | None = None) -> Response:
        """One exchange, with no token but what is given. `Host` follows the target unless it is given too."""
        headers, peer = Headers(headers), peer or self.connect()
        if headers.get("Host") is None:
            authority = target if method == "CONNECT" else urllib.parse.urlsplit(target).netloc
            headers.insert(0, ("Host", authority or self.url.netloc.partition("@")[2]))
        peer.send_request(Request(method, target, headers))
        response = peer.read_response_head()
        if method != "HEAD" and response.status != 101 and (method, response.status) != ("CONNECT", 200):
            response.body = b"".join(peer.read_body(response))
        return response

    def tunnel(self, authority: str, sni: str | None = None) -> Peer:
        """Opens a tunnel. With `sni` it speaks TLS inside, and trusts the task's CA file."""
        peer = self.connect()
        assert self.request("CONNECT", authority, self.login, peer).status == 200
        if not sni:
            return peer
        context = ssl.create_default_context(cafile=self.env["SSL_CERT_FILE"])
        return self._keep(context.wrap_socket(peer.socket, server_hostname=sni))

    def _keep(self, connection: socket.socket) -> Peer:
        return self._opened.enter_context(contextlib.closing(Peer(connection)))
