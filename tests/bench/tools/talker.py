"""A workload for what curl cannot do. It fails unless each answer is the right one.

    talker.py dns FILE                      looks up each name of a JSON list
    talker.py tcp|websocket HOST FILE COUNT has the file echoed COUNT times
"""
import base64
import json
import os
import socket
import ssl
import sys
import urllib.parse
from pathlib import Path


def ask(link: socket.socket, head: str, status: bytes) -> None:
    link.sendall(f"{head}\r\n\r\n".encode())
    assert link.recv(4096).split()[1] == status


def connect(host: str, port: int) -> socket.socket:
    if "HTTPS_PROXY" not in os.environ:
        return socket.create_connection((host, port))
    proxy = urllib.parse.urlsplit(os.environ["HTTPS_PROXY"])
    link = socket.create_connection((proxy.hostname, proxy.port))
    ask(link, f"CONNECT {host}:{port} HTTP/1.1\r\nHost: {host}:{port}\r\nProxy-Authorization: Bearer {proxy.password}",
        b"200")
    return link


def echo(link: socket.socket, message: bytes, answer: bytes, count: str) -> None:
    link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    reader = link.makefile("rb")
    for _ in range(int(count)):
        link.sendall(message)
        assert reader.read(len(answer)) == answer


def dns(file: str) -> None:
    names = set(json.loads(Path(file).read_text()))
    assert len({socket.gethostbyname(name) for name in names}) == len(names)


def tcp(host: str, file: str, count: str) -> None:
    message = Path(file).read_bytes()
    echo(connect(host, 7), message, message, count)


def websocket(host: str, file: str, count: str) -> None:
    link = ssl.create_default_context().wrap_socket(connect(host, 443), server_hostname=host)
    text = Path(file).read_bytes()
    ask(link, f"GET / HTTP/1.1\r\nHost: {host}\r\nAuthorization: Bearer {os.environ['KEY']}\r\nConnection: Upgrade\r\n"
              f"Upgrade: websocket\r\nSec-WebSocket-Version: 13\r\n"
              f"Sec-WebSocket-Key: {base64.b64encode(os.urandom(16)).decode()}", b"101")
    form, size = (126, len(text).to_bytes(2)) if len(text) < 1 << 16 else (127, len(text).to_bytes(8))
    echo(link, bytes([0x81, 0x80 | form]) + size + bytes(4) + text, bytes([0x81, form]) + size + text, count)


{"dns": dns, "tcp": tcp, "websocket": websocket}[sys.argv[1]](*sys.argv[2:])
