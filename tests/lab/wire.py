"""One end of a connection, client or server, with HTTP/1.1 messages that keep what was on the wire."""
import dataclasses
import http
import json
import os
import socket
from typing import Any, Iterable, Iterator, Mapping

TIMEOUT_S = int(os.environ.get("LAB_TIMEOUT_S", 30))
Fields = Mapping[str, str] | Iterable[tuple[str, str]]


def to_bytes(data: bytes | str) -> bytes:
    return data.encode() if isinstance(data, str) else data


class Headers(list[tuple[str, str]]):
    """(name, value) pairs in their order and case."""

    def __init__(self, fields: Fields = ()) -> None:
        super().__init__(fields.items() if isinstance(fields, Mapping) else fields)

    def all(self, name: str) -> list[str]:
        return [value for key, value in self if key.lower() == name.lower()]

    def get(self, name: str) -> str | None:
        """Repeated values are joined, so that a second one cannot go unnoticed."""
        values = self.all(name)
        return ", ".join(values) if values else None


class Message:
    """To be sent, `body` is bytes or text, which get a length, or an iterable of bytes, which goes out in chunks."""
    headers: Headers
    body: Any
    trailers: Headers

    def __post_init__(self) -> None:
        self.headers, self.trailers = Headers(self.headers), Headers(self.trailers)

    @property
    def text(self) -> str:
        return self.body.decode()

    def json(self) -> Any:
        return json.loads(self.body)


@dataclasses.dataclass
class Request(Message):
    method: str
    target: str
    headers: Any = ()
    body: Any = b""
    trailers: Any = ()
    peer: "Peer | None" = None

    @property
    def path(self) -> str:
        return self.target.partition("?")[0]


@dataclasses.dataclass
class Response(Message):
    status: int = 200
    body: Any = b""
    headers: Any = ()
    trailers: Any = ()

    @property
    def reason(self) -> str | None:
        """Why lychgate refused, if it did."""
        return self.headers.get("Lychgate-Reason")


def _encode_fields(fields: Iterable[tuple[str, str]]) -> bytes:
    return "".join(f"{name}: {value}\r\n" for name, value in fields).encode("latin-1") + b"\r\n"


def _has_body(method: str, status: int) -> bool:
    return method != "HEAD" and status >= 200 and status not in (204, 304)


class Peer:
    """Reads raise EOFError where the other end closes too early. A server's `sni` is the name that it was asked for."""

    def __init__(self, connection: socket.socket) -> None:
        connection.settimeout(TIMEOUT_S)
        if connection.family != socket.AF_UNIX:
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.socket = connection
        self.sni: str | None = getattr(connection, "sni", None)
        self.requests: list[Request] = []
        self._reader = connection.makefile("rb")

    def close(self) -> None:
        self._reader.close()
        self.socket.close()

    def send(self, data: bytes | str) -> None:
        self.socket.sendall(to_bytes(data))

    def read(self, count: int) -> bytes:
        data = self._reader.read(count)
        if len(data) < count:
            raise EOFError(f"the connection ended after {len(data)} of {count} bytes")
        return data

    def read_to_end(self) -> bytes:
        return self._reader.read()

    def read_line(self) -> str:
        line = self._reader.readline()
        if not line.endswith(b"\n"):
            raise EOFError(f"the connection ended after {line!r}")
        return line.decode("latin-1").rstrip("\r\n")

    def read_request_head(self) -> Request:
        method, target, _ = self.read_line().split(" ")
        request = Request(method, target, self._read_fields(), peer=self)
        self.requests.append(request)
        return request

    def read_request(self) -> Request:
        request = self.read_request_head()
        request.body = b"".join(self.read_body(request))
        return request

    def read_response_head(self) -> Response:
        return Response(int(self.read_line().split(" ")[1]), headers=self._read_fields())

    def read_response(self, method: str = "GET") -> Response:
        """The next response, be it an interim one."""
        response = self.read_response_head()
        if _has_body(method, response.status):
            response.body = b"".join(self.read_body(response))
        return response

    def read_body(self, message: Message) -> Iterator[bytes]:
        """The body that follows a head, piece by piece."""
        length = message.headers.get("Content-Length")
        if message.headers.get("Transfer-Encoding") == "chunked":
            while size := int(self.read_line().partition(";")[0], 16):
                yield from self._read_pieces(size)
                self.read_line()
            message.trailers = self._read_fields()
        elif length is not None:
            yield from self._read_pieces(int(length))
        elif isinstance(message, Response):
            yield self.read_to_end()

    def send_request(self, request: Request) -> None:
        self._send(f"{request.method} {request.target} HTTP/1.1", request, request.body != b"")

    def send_response(self, response: Response, method: str = "GET") -> None:
        line = f"HTTP/1.1 {response.status} {http.HTTPStatus(response.status).phrase}"
        self._send(line, response, _has_body(method, response.status))

    def _send(self, line: str, message: Message, has_body: bool) -> None:
        headers, is_whole = Headers(message.headers), isinstance(message.body, (bytes, str))
        is_chunked = not is_whole and headers.get("Content-Length") is None
        if is_chunked:
            headers.append(("Transfer-Encoding", "chunked"))
        elif (has_body or message.body) and headers.get("Content-Length") is None:
            headers.append(("Content-Length", str(len(to_bytes(message.body)))))
        head = f"{line}\r\n".encode("latin-1") + _encode_fields(headers)
        self.send(head + to_bytes(message.body) if has_body and is_whole else head)
        if has_body and not is_whole:
            for piece in message.body:
                self.send(b"%x\r\n%s\r\n" % (len(piece), piece) if is_chunked else piece)
            if is_chunked:
                self.send(b"0\r\n" + _encode_fields(message.trailers))

    def _read_fields(self) -> Headers:
        pairs = (line.partition(":") for line in iter(self.read_line, ""))
        return Headers((name, value.strip()) for name, _, value in pairs)

    def _read_pieces(self, size: int) -> Iterator[bytes]:
        for start in range(0, size, 1 << 20):
            yield self.read(min(size - start, 1 << 20))
