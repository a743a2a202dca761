"""One end of an HTTP/2 connection, client or server, that sends whatever it is told to."""
import dataclasses
from typing import Any, Callable

import h2.config
import h2.connection
import h2.events

from .upstream import Handler, Script
from .wire import Fields, Headers, Peer, Request, to_bytes


@dataclasses.dataclass
class Stream:
    """What has arrived on one stream. `reset` is the error code, if it was reset."""
    id: int
    headers: Headers = dataclasses.field(default_factory=Headers)
    interim: list[Headers] = dataclasses.field(default_factory=list)
    body: bytes = b""
    trailers: Headers = dataclasses.field(default_factory=Headers)
    has_ended: bool = False
    reset: int | None = None

    @property
    def status(self) -> int:
        return int(self.headers.get(":status") or 0)

    @property
    def reason(self) -> str | None:
        return self.headers.get("lychgate-reason")


class Http2Peer:
    """`session` is the h2 connection. Streams whose ids are in `stalled` get no more room to send."""

    def __init__(self, peer: Peer, is_client: bool) -> None:
        self.peer = peer
        self.session = h2.connection.H2Connection(h2.config.H2Configuration(
            client_side=is_client, header_encoding="latin-1", validate_outbound_headers=False,
            normalize_outbound_headers=False, normalize_inbound_headers=False))
        self.streams: dict[int, Stream] = {}
        self.stalled: set[int] = set()
        self.goaway: int | None = None
        self._accepted = 0
        self.session.initiate_connection()
        self.session.increment_flow_control_window(1 << 30)
        self.flush()

    def flush(self) -> None:
        self.peer.send(self.session.data_to_send())

    def wait_for(self, condition: Callable[[], Any]) -> Any:
        while not (result := condition()):
            self.flush()
            data = self.peer.socket.recv(1 << 16)
            if not data:
                raise EOFError("the connection ended")
            for event in self.session.receive_data(data):
                self._note(event)
        return result

    def finish(self, stream: Stream) -> Stream:
        self.wait_for(lambda: stream.has_ended or stream.reset is not None)
        return stream

    def open(self, method: str, authority: str, path: str = "/", headers: Fields = (), is_last: bool = True,
             scheme: str = "https") -> Stream:
        stream = Stream(self.session.get_next_available_stream_id())
        self.streams[stream.id] = stream
        self.send_fields(stream, [(":method", method), (":scheme", scheme), (":authority", authority), (":path", path),
                                  *Headers(headers)], is_last)
        return stream

    def accept(self) -> Stream:
        """The oldest request that has not been accepted."""
        stream = self.wait_for(lambda: next((s for s in self.streams.values() if s.id > self._accepted), None))
        self._accepted = stream.id
        return stream

    def send_fields(self, stream: Stream, fields: Fields, is_last: bool = False) -> None:
        self.session.send_headers(stream.id, [(name.lower(), value) for name, value in Headers(fields)], is_last)
        self.flush()

    def send_data(self, stream: Stream, data: bytes | str, is_last: bool = False) -> None:
        rest = memoryview(to_bytes(data))
        while rest:
            size = min(self.wait_for(lambda: self.session.local_flow_control_window(stream.id)), 1 << 14)
            self.session.send_data(stream.id, bytes(rest[:size]))
            rest = rest[size:]
        if is_last:
            self.session.end_stream(stream.id)
        self.flush()

    def _note(self, event: Any) -> None:
        if isinstance(event, h2.events.ConnectionTerminated):
            self.goaway = event.error_code
        if not getattr(event, "stream_id", 0):
            return
        stream = self.streams.setdefault(event.stream_id, Stream(event.stream_id))
        if isinstance(event, (h2.events.RequestReceived, h2.events.ResponseReceived)):
            stream.headers = Headers(event.headers)
        elif isinstance(event, h2.events.InformationalResponseReceived):
            stream.interim.append(Headers(event.headers))
        elif isinstance(event, h2.events.TrailersReceived):
            stream.trailers = Headers(event.headers)
        elif isinstance(event, h2.events.DataReceived):
            stream.body += event.data
            if stream.id not in self.stalled:
                self.session.acknowledge_received_data(event.flow_controlled_length, stream.id)
        elif isinstance(event, h2.events.StreamEnded):
            stream.has_ended = True
        elif isinstance(event, h2.events.StreamReset):
            stream.reset = event.error_code


def speak_http2(handler: Handler) -> Script:
    """Serves whole requests, one after another."""
    def script(peer: Peer) -> None:
        server = Http2Peer(peer, is_client=False)
        while True:
            stream = server.accept()
            request = Request(stream.headers.get(":method"), stream.headers.get(":path"), stream.headers, peer=peer)
            peer.requests.append(request)
            if server.finish(stream).reset is not None:
                continue
            request.body, request.trailers = stream.body, stream.trailers
            response = handler(request)
            server.send_fields(stream, [(":status", str(response.status)), *response.headers])
            for piece in [response.body] if isinstance(response.body, (bytes, str)) else response.body:
                server.send_data(stream, piece)
            if response.trailers:
                server.send_fields(stream, response.trailers, is_last=True)
            else:
                server.send_data(stream, b"", is_last=True)
    return script
