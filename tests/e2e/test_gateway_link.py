"""A shared gateway withstands a client that forges messages, oversteps their limits or passes it sockets."""
import contextlib
import fcntl
import json
import os
import signal
import socket
import struct
import termios

import pytest

from keyed import API
from lab import USERS, wait_until
from lab.process import read_proc
from obstacles import refusing

OPEN = {"task": {"allow": [API]}}
ASK, OPEN_TASK, START, READY, FAILED, FILE, ORDER, ANSWER = 200, 201, 202, 2, 3, 8, 10, 11


class HandMadeClient:
    """Speaks to the gateway as no lychgate would."""
    wanted_descriptors = 0

    def __init__(self, server):
        self.connection = socket.socket(socket.AF_UNIX)
        self.connection.settimeout(10)
        self.connection.connect(str(server.socket))

    def send(self, kind, *fields):
        body = b"".join(struct.pack(">Q", field) if isinstance(field, int) else
                        struct.pack(">I", len(field)) + field + b"\0" for field in fields)
        self.connection.sendall(struct.pack(">II", kind, len(body)) + body)

    def call(self, kind, *fields):
        self.send(kind, *fields)
        return self.receive()

    def receive(self):
        head, self.descriptors, *_ = socket.recv_fds(self.connection, 8, self.wanted_descriptors, socket.MSG_WAITALL)
        kind, length = struct.unpack(">II", head)
        return kind, self.connection.recv(length, socket.MSG_WAITALL)


@pytest.fixture
def hand_made(serve):
    server = serve({"task": {"alerts": [{"command": ["true", "hunter2"]}]}},
                   {"clients": [{"user": USERS[-1], "policies": ["task"]}]})
    client = HandMadeClient(server)
    # Before the gateway ends, which would wait for it.
    with client.connection:
        yield server, client


def test_a_client_cannot_forge_the_gateways_words(hand_made):
    server, client = hand_made
    kind, policy = client.call(ASK, 1, b"task")
    assert kind == ASK and b"hunter2" not in policy
    assert client.call(OPEN_TASK, b"run", b"", 0, 0, 0, 0, b"")[0] == OPEN_TASK
    forged = {"user": "somebody", "verdict": "deny", "cwd": 5, "limits": {"disk": {"v": 1, "task": "x"}}}
    assert client.call(START, json.dumps(forged).encode())[0] == START
    [log] = server.folder.glob("audit/*.jsonl")
    line = log.read_text().splitlines()[0]
    assert json.loads(line)["user"] == USERS[-1] and not {"verdict", "cwd", "limits"} & set(json.loads(line))


@pytest.mark.parametrize("steps", [[(START, b"{}")], [(ASK, 2, b"task")], [(ASK, 1, b"task"), (ASK, 1, b"task")],
                                   [(ASK, 1, b"task"), (OPEN_TASK, b"other", b"", 0, 0, 0, 0, b"")],
                                   [(ASK, 1, b"task"), (OPEN_TASK, b"run", b"", 1 << 40)],
                                   [(ASK, 1, b"task"), (OPEN_TASK, b"run", b"", 1, b"no value", 0, 0, 0, b"")],
                                   [(ASK, 1, b"task"), (OPEN_TASK, b"run", b"", 0, 0, 0, 1, b"x" * (3 << 20), b"")],
                                   [(ASK, 1, b"task"), (OPEN_TASK, b"run", b"", 0, 0, 0, 0, b"x" * 999)]])
def test_a_message_out_of_form_or_turn_starts_nothing(hand_made, steps):
    server, client = hand_made
    assert [client.call(*step)[0] for step in steps][-1] == FAILED
    assert client.connection.recv(1) == b"" and server.proxies() == []


ASKING, OPENING = (ASK, 1, b"task"), (OPEN_TASK, b"run", b"", 0, 0, 0, 0, b"")
STARTING, LISTING_GRANTS = (START, b"{}"), (ORDER, 3, b"", 0)
# Each gives the steps before, and the messages of that size. The last is answered, unless the client is cut off.
MESSAGES = {
    "client_seed": (256, [ASKING], lambda size: [(*OPENING[:-1], b"x" * size)]),
    "client_message": (4 << 20, [ASKING, OPENING, STARTING], lambda size: [(ORDER, 3, b"x" * (size - 21), 0)]),
    "client_description": (1 << 20, [ASKING, OPENING], lambda size: [(START, b"{}".ljust(size))]),
    "client_file_names": (16 << 10, [ASKING, OPENING, STARTING],
                          lambda size: [(FILE, b"/" * (size - 18), b""), LISTING_GRANTS]),
}


def begin(client, steps):
    for step in steps:
        client.call(*step)
    assert STARTING not in steps or client.receive()[0] == READY


@pytest.mark.parametrize("more", [0, 1])
@pytest.mark.parametrize("name", MESSAGES)
def test_a_clients_message_is_taken_up_to_a_limit(hand_made, name, more):
    (_, client), (limit, steps, describe) = hand_made, MESSAGES[name]
    begin(client, steps)
    kind = None
    with contextlib.suppress(ConnectionError, struct.error):
        for message in describe(limit + more):
            client.send(*message)
        kind, _ = client.receive()
    assert (kind in (OPEN_TASK, START, ANSWER)) == (not more)


@pytest.mark.parametrize("count", [64, 65])
def test_a_clients_open_orders(hand_made, count):
    server, client = hand_made
    begin(client, [ASKING, OPENING, STARTING])
    [proxy] = server.proxies()
    os.kill(proxy, signal.SIGSTOP)
    for _ in range(count):
        client.send(*LISTING_GRANTS)
    wait_until(lambda: fcntl.ioctl(client.connection, termios.TIOCOUTQ, bytes(4)) == bytes(4), "the orders to be read")
    os.kill(proxy, signal.SIGCONT)
    if count == 64:
        assert [client.receive()[0] for _ in range(count)] == [ANSWER] * count
    else:
        wait_until(lambda: "cannot read what its client sent" in server.process.stderr, "the task's end")


@contextlib.contextmanager
def lingering_socket():
    """Its last close takes a minute, as long as the context lasts."""
    with socket.create_server(("127.0.0.1", 0)) as deaf, socket.create_connection(deaf.getsockname()) as slow:
        slow.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 60))
        slow.setblocking(False)
        with contextlib.suppress(BlockingIOError):
            while slow.send(bytes(1 << 20)):
                continue
        yield slow


def leave_lingering_sockets(server, carrier, data, *others):
    """Sends two, one of them in another socket's queue, so that the gateway has the last copies. It must stay well."""
    with lingering_socket() as slow, lingering_socket() as wrapped:
        inlet, wrapper = socket.socketpair()
        socket.send_fds(inlet, [b"x"], [wrapped.fileno()])
        server.process.signal(signal.SIGSTOP)
        wait_until(lambda: "T (stopped)" in read_proc(server.process.pid, "status"), "the gateway to stop")
        socket.send_fds(carrier, [data], [slow.fileno(), wrapper.fileno()])
        for each in slow, wrapped, inlet, wrapper, carrier, *others:
            each.close()
        server.process.signal(signal.SIGCONT)
        assert [server.call("GET", "/healthz", by=None).status for _ in range(3)] == [200] * 3


def test_a_socket_that_lingers_in_a_tasks_link_holds_up_nobody(hand_made):
    server, client = hand_made
    client.call(ASK, 1, b"task")
    client.wanted_descriptors = 1
    client.call(OPEN_TASK, b"run", b"", 0, 0, 0, 0, b"")
    leave_lingering_sockets(server, socket.socket(fileno=client.descriptors[0]), b"G", client.connection)


@pytest.mark.parametrize("user, data", [(USERS[-1], b"G"), (USERS[-1], b"\0"), ("54321", b"\0")],
                         ids=["read as HTTP", "read as a parcel", "left unread"])
def test_a_socket_that_lingers_holds_up_nobody_before_linux_6_16(serve, user, data):
    without_passrights = refusing("ENOPROTOOPT", ("setsockopt", 2, 83))
    server = serve(OPEN, {"clients": [{"user": user, "policies": ["task"]}]}, launcher=without_passrights)
    leave_lingering_sockets(server, HandMadeClient(server).connection, data)
