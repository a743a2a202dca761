"""The start of a WebSocket, as it is on the wire."""
from keyed import API

UPGRADE = {"Host": API, "Connection": "Upgrade", "Upgrade": "websocket", "Sec-WebSocket-Version": "13"}
SWITCHED = b"HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n"
FRAME = b"\x81\x05hello"
