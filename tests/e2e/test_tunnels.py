"""Connections that are relayed unopened: tcp://, passthrough://, the host's own ports and published ones."""
import contextlib
import socket
import ssl

import pytest

from lab import Peer, Response, python, wait_until

DB = "db.example.com"
PINNED = "pinned.example.com"


def greet_and_shout(peer):
    peer.send("hello\n")
    peer.send(peer.read_to_end().upper())


def converse(client):
    assert client.read_line() == "hello"
    client.send("quiet" * 100_000)
    client.socket.shutdown(socket.SHUT_WR)
    assert client.read_to_end() == b"QUIET" * 100_000


def is_reset(sandbox, host, port):
    with pytest.raises(ConnectionError):
        sandbox.connect(host, port, tls=False).read_line()
    return True


def test_tcp_lets_the_server_speak_first_and_each_side_end_alone(lab):
    db = lab.raw(DB, greet_and_shout, 5432, tls=False)
    sandbox = lab.sandbox("--allow", f"tcp://{DB}:5432")
    converse(sandbox.connect(DB, 5432, tls=False))
    [opened] = sandbox.wait().events("connect", verdict="allow", host=DB, port=5432, rule=f"tcp://{DB}:5432")
    [closed] = sandbox.events("close", of=opened["seq"], sent=500_000, received=500_006)
    assert closed["address"] in db.addresses and "error" not in closed


def test_tcp_opens_one_port_of_one_name(lab):
    servers = [lab.raw(DB, greet_and_shout, port, tls=False) for port in (5432, 22)]
    sandbox = lab.sandbox("--allow", f"tcp://{DB}:5432")
    assert is_reset(sandbox, DB, 22) and is_reset(sandbox, servers[0].address, 5432)
    assert sandbox.wait().denials == [("not-allowed", DB), ("not-allowed", servers[0].address)]
    assert f"--allow tcp://{DB}:22" in sandbox.stderr
    assert [server.connections for server in servers] == [0, 0]


@pytest.mark.parametrize("index, rule", [(0, "{}"), (0, "29.1.0.0/24"), (1, "[{}]"), (1, "[2a0f:1ab:1::/64]")])
def test_an_address_is_reached_by_a_rule_that_spells_it(lab, index, rule):
    address = lab.raw(DB, greet_and_shout, 5432, tls=False).addresses[index]
    converse(lab.sandbox("--allow", f"tcp://{rule.format(address)}:5432").connect(address, 5432, tls=False))


def test_a_tunnel_to_a_private_address_is_refused(lab):
    lab.addresses(DB, private=True)
    db = lab.raw(DB, greet_and_shout, 5432, tls=False)
    sandbox = lab.sandbox("--allow", f"tcp://{DB}:5432")
    assert is_reset(sandbox, DB, 5432)
    assert (sandbox.wait().denials, db.connections) == ([("private-address", DB)], 0)


def test_what_a_workload_sends_as_it_exits_still_arrives(lab):
    received = []
    lab.raw(DB, lambda peer: received.append(len(peer.read_to_end())), 5432, tls=False)
    lab.run(python(f"import socket; socket.create_connection(('{DB}', 5432)).sendall(bytes(3_000_000))"),
            "--allow", f"tcp://{DB}:5432").check()
    assert wait_until(lambda: received) == [3_000_000]


def test_one_client_reaches_an_opened_and_a_relayed_host(lab):
    lab.https("api.example.com")
    lab.https(PINNED)
    task = lab.run(f"curl -sS https://api.example.com/ https://{PINNED}/",
                   "--allow", "api.example.com", "--allow", f"passthrough://{PINNED}").check()
    assert task.stdout == "okok"
    assert [record["host"] for record in task.events("request")] == ["api.example.com"]


@pytest.mark.parametrize("server_name", ["other.example.com", None])
def test_passthrough_needs_the_name_in_the_hello(lab, server_name):
    pinned = lab.https(PINNED)
    sandbox = lab.sandbox("--allow", f"passthrough://{PINNED}")
    with pytest.raises(OSError):
        sandbox.tls_context(verify=False).wrap_socket(sandbox.connect(PINNED, tls=False).socket,
                                                      server_hostname=server_name)
    assert (sandbox.wait().denials, pinned.connections) == ([("name-mismatch", PINNED)], 0)


def test_passthrough_relays_only_tls(lab):
    pinned = lab.http(PINNED, port=443)
    assert lab.sandbox("--allow", f"passthrough://{PINNED}").request("GET", f"http://{PINNED}:443/").status == 403
    assert pinned.connections == 0


def test_a_client_with_roots_of_its_own_is_pointed_to_passthrough(lab):
    lab.https(PINNED)
    sandbox = lab.sandbox("--allow", PINNED)
    with pytest.raises(ssl.SSLCertVerificationError):
        sandbox.connect(PINNED, tls=ssl.create_default_context(cafile=lab.authority.file))
    assert "unknown ca" in sandbox.wait().events("close")[0]["error"]
    assert f"passthrough://{PINNED}" in sandbox.stderr


@pytest.mark.parametrize("last_words", [b"", b"\x15\3\3\0\2\1\0", b"\x17\3\3\0\x20" + bytes(32)],
                         ids=["none", "close-notify", "a-bad-record"])
def test_a_client_that_only_abandons_its_handshake_is_not_pointed_to_passthrough(lab, last_words):
    hello = ssl.MemoryBIO()
    with pytest.raises(ssl.SSLWantReadError):
        ssl.create_default_context().wrap_bio(ssl.MemoryBIO(), hello, server_hostname=PINNED).do_handshake()
    sandbox = lab.sandbox("--allow", PINNED)
    with sandbox.socket() as client:
        client.connect((sandbox.resolve(PINNED), 443))
        client.sendall(hello.read())
        assert client.recv(1) == b"\x16"
        client.sendall(last_words)
        with contextlib.suppress(OSError):  # a bad record may have drawn a reset already
            client.shutdown(socket.SHUT_WR)
        wait_until(lambda: sandbox.events("close"))
    [close] = sandbox.wait().events("close")
    assert close["error"] and "suggest" not in close
    assert "passthrough" not in sandbox.stderr


@pytest.mark.parametrize("spelling", ["localhost", "127.0.0.1"])
def test_a_named_local_port_is_the_hosts_and_the_others_are_not(lab, spelling):
    servers = [lab.raw("localhost", greet_and_shout, port, tls=False) for port in (5432, 5433)]
    sandbox = lab.sandbox("--allow", f"tcp://{spelling}:5432")
    converse(sandbox.connect("127.0.0.1", 5432, tls=False))
    converse(sandbox.connect("::1", 5432, tls=False))
    assert is_reset(sandbox, "localhost", 5433) and servers[1].connections == 0


def test_requests_to_a_local_port_are_judged(lab):
    server = lab.http("localhost", lambda request: Response(200, "ok"), 8080)
    sandbox = lab.sandbox("--allow", "GET http://localhost:8080")
    assert sandbox.request("GET", "http://127.0.0.1:8080/").text == "ok"
    assert sandbox.request("PUT", "http://localhost:8080/").reason == "not-allowed"
    assert [request.method for request in server.requests] == ["GET"]


@pytest.mark.parametrize("family, address", [(socket.AF_INET, "127.0.0.1"), (socket.AF_INET, "0.0.0.0"),
                                             (socket.AF_INET6, "::1")])
def test_a_published_port_leads_to_a_server_inside(lab, family, address):
    sandbox = lab.sandbox("--publish", "8000:3000")
    with socket.create_connection(("127.0.0.1", 8000), timeout=10) as too_early:
        assert too_early.recv(1) == b""
    listener = sandbox.socket(family)
    listener.bind((address, 3000))
    listener.listen()
    with socket.create_connection(("127.0.0.1", 8000)) as outside, listener.accept()[0] as inside:
        inside.sendall(b"hello\n")
        assert Peer(outside).read_line() == "hello"
        outside.sendall(b"back\n")
        assert Peer(inside).read_line() == "back"
    assert sandbox.wait().events("connect", verdict="allow", port=3000, rule="publish")
