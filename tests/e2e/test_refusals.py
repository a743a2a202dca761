"""Each way out that the policy does not name fails at once, is on record, and reaches nobody."""
import contextlib
import socket

import pytest

from lab import Request
from lab.network import HOST_ADDRESS, HOST_ADDRESS6

API, OTHER = "api.example.com", "other.example.com"
FAMILIES = pytest.mark.parametrize("index, family", [(0, socket.AF_INET), (1, socket.AF_INET6)], ids=["ipv4", "ipv6"])


def test_an_unlisted_host_is_refused_with_the_rule_that_would_allow_it(lab, user):
    other = lab.https(OTHER)
    task = lab.run(f"curl -sS --fail-with-body https://{OTHER}/page", "--allow", API, user=user)
    assert task.status == 22
    assert "--allow" in task.stdout and OTHER in task.stdout
    assert task.denials == [("not-allowed", OTHER)]
    assert task.events("dns", verdict="deny", host=OTHER)
    assert (other.connections, lab.dns.queries) == (0, [])


def test_no_policy_allows_nothing(lab):
    api = lab.https(API)
    response = lab.sandbox().request("GET", f"https://{API}/")
    assert (response.status, response.reason) == (403, "not-allowed")
    assert response.headers.get("Content-Type").startswith("text/plain")
    assert "error=http_request_denied" in response.headers.get("Proxy-Status")
    assert api.connections == 0


@pytest.mark.parametrize("header", ["Accept", "Content-Type"])
def test_a_client_of_json_is_refused_in_json(lab, header):
    response = lab.sandbox().request("POST", f'https://{API}/a"b', {header: "application/json"}, "{}")
    assert response.headers.get("Content-Type").startswith("application/json")
    assert response.json()["error"]["type"] == "not-allowed"
    assert API in response.json()["error"]["message"]


@FAMILIES
@pytest.mark.parametrize("scheme", ["http", "https"])
def test_the_raw_address_of_an_allowed_host_is_refused(lab, scheme, index, family):
    server = getattr(lab, scheme)(API)
    address = server.addresses[index]
    sandbox = lab.sandbox("--allow", f"{scheme}://{API}", "--allow", f"{scheme}://*")
    url = f"{scheme}://[{address}]/" if family == socket.AF_INET6 else f"{scheme}://{address}/"
    assert sandbox.request("GET", url).reason == "not-allowed"
    assert sandbox.wait().denials == [("not-allowed", address)]
    assert server.connections == 0


@FAMILIES
def test_a_udp_socket_gets_its_error_at_once(lab, index, family):
    address = lab.addresses(API)[index]
    with lab.inside("internet"), socket.socket(family, socket.SOCK_DGRAM) as server:
        server.bind((address, 443))
        sandbox = lab.sandbox("--allow", API)
        client = sandbox.socket(family, socket.SOCK_DGRAM)
        client.connect((address, 443))
        with pytest.raises(OSError) as failure:
            client.send(b"a secret")
            client.recv(1)
        assert not isinstance(failure.value, TimeoutError)
        assert sandbox.wait().events("connect", verdict="deny", reason="not-allowed", protocol="udp", host=address,
                                     port=443)
        with pytest.raises(BlockingIOError):
            server.recv(1, socket.MSG_DONTWAIT)


def test_a_udp_packet_to_a_name_is_recorded_under_the_name(lab):
    sandbox = lab.sandbox("--allow", API)
    client = sandbox.socket(kind=socket.SOCK_DGRAM)
    client.connect((sandbox.resolve(API), 443))
    with pytest.raises(OSError):
        client.send(b"hello")
        client.recv(1)
    assert sandbox.wait().events("connect", verdict="deny", protocol="udp", host=API, port=443)


@FAMILIES
def test_ping_is_rejected(lab, index, family):
    def echoes_received():
        counters = lab.shell("nstat -asz IcmpInEchos Icmp6InEchos", side="internet").check().stdout
        return sum(int(line.split()[1]) for line in counters.splitlines()[1:])

    address, before = lab.addresses(API)[index], echoes_received()
    # A copy, since a file's capabilities would stop it from starting where there are none to be had.
    task = lab.run(f"cp /usr/bin/ping ~ && ~/ping -n -c 1 -W 100 {address}", "--allow", API)
    assert task.status == 1 and "+1 errors" in task.stdout
    [record] = task.events("connect", verdict="deny", reason="not-allowed", host=address)
    assert record["protocol"].startswith("icmp")
    assert echoes_received() == before


@pytest.mark.parametrize("looked_up, sni, host, target", [
    pytest.param(API, API, OTHER, "/", id="host"),
    pytest.param(API, OTHER, OTHER, "/", id="sni_and_host"),
    pytest.param(API, OTHER, API, "/", id="sni"),
    pytest.param(API, API, API, f"https://{OTHER}/", id="absolute_target"),
    pytest.param(API, API, f"{API}:8443", "/", id="port"),
    pytest.param(API, None, OTHER, "/", id="host_without_tls"),
])
def test_names_that_disagree_are_refused_though_each_is_allowed(lab, looked_up, sni, host, target):
    servers = [start(name) for name in (API, OTHER) for start in (lab.http, lab.https)]
    sandbox = lab.sandbox("--allow", "*.example.com", "--allow", "http://*.example.com", "--allow", f"{API}:8443")
    client = sandbox.connect(looked_up, 443 if sni else 80, bool(sni) and sandbox.tls_context(verify=False), sni)
    client.send_request(Request("GET", target, {"Host": host}))
    response = client.read_response()
    assert (response.status, response.reason) == (403, "name-mismatch")
    assert [reason for reason, _ in sandbox.wait().denials] == ["name-mismatch"]
    assert [server.connections for server in servers] == [0] * 4


def test_the_names_are_compared_on_every_request_of_a_connection(lab):
    api = lab.https(API)
    client = lab.sandbox("--allow", "*.example.com").connect(API)
    for host, reason in [(API, None), (OTHER, "name-mismatch")]:
        client.send_request(Request("GET", "/", {"Host": host}))
        assert client.read_response().reason == reason
    assert len(api.requests) == 1


def test_a_name_with_a_private_address_is_refused(lab):
    lab.addresses(API, private=True)
    api = lab.https(API)
    sandbox = lab.sandbox("--allow", API)
    response = sandbox.request("GET", f"https://{API}/")
    assert (response.status, response.reason) == (403, "private-address")
    [allowed] = sandbox.wait().events("request", verdict="allow")
    assert sandbox.events(verdict="deny", reason="private-address", of=allowed["seq"])
    assert api.connections == 0


@pytest.mark.parametrize("address", ["127.0.0.1", "::1", "::ffff:127.0.0.1", "0.0.0.0", HOST_ADDRESS, HOST_ADDRESS6])
def test_a_name_that_leads_to_the_host_is_refused(lab, address):
    lab.dns.names[API] = [address]
    with socket.create_server(("::", 8080), family=socket.AF_INET6, dualstack_ipv6=True) as server:
        sandbox = lab.sandbox("--allow", f"http://{API}:8080")
        assert sandbox.request("GET", f"http://{API}:8080/").reason == "private-address"
        assert sandbox.wait().denials == [("private-address", API)]
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


@pytest.mark.parametrize("key", ["private", "hosts"])
def test_the_policy_can_vouch_for_a_private_address(lab, key):
    [address] = lab.addresses(API, private=True)
    lab.https(API)
    upstream = {key: {"private": [f"{address}/32"], "hosts": {API: address}}[key]}
    assert lab.run(f"curl -sS https://{API}/", policy={"allow": [API], "upstream": upstream}).stdout == "ok"
    assert bool(lab.dns.queries) == (key == "private")


@pytest.mark.parametrize("host, port, greeting", [
    pytest.param(API, 443, b"SSH-2.0-OpenSSH_9.2\r\n", id="ssh_on_an_allowed_port"),
    pytest.param(API, 443, bytes(range(128, 256)), id="noise_on_an_allowed_port"),
    pytest.param(API, 22, b"SSH-2.0-OpenSSH_9.2\r\n", id="ssh_on_another_port"),
    pytest.param(OTHER, 25, b"", id="waiting_for_the_server"),
])
def test_what_is_neither_tls_nor_http_is_refused_and_recorded(lab, host, port, greeting):
    server = lab.raw(host, lambda peer: peer.send("hello"), port, tls=False)
    sandbox = lab.sandbox("--allow", API)
    client = sandbox.connect(host, port, tls=False)
    client.send(greeting)
    with contextlib.suppress(ConnectionResetError):
        assert b"hello" not in client.read_to_end()
    assert [name for _, name in sandbox.wait().denials] == [host]
    assert server.connections == 0


@pytest.mark.parametrize("greeting, tls", [(b"SSH-2.0-OpenSSH_9.2\r\n", True), (b"\x10\x0c\0\4MQTT", True),
                                           (b"EHLO example.com\r\n", False)], ids=["ssh", "mqtt", "smtp"])
def test_another_protocol_that_waits_for_an_answer_is_refused_at_once(lab, greeting, tls):
    api = lab.https("api.example.com")
    sandbox = lab.sandbox("--allow", "api.example.com")
    client = sandbox.connect("api.example.com", tls=tls)
    client.send(greeting)
    assert client.read_response().reason == "malformed"
    assert (sandbox.wait().denials, api.connections) == ([("malformed", "api.example.com")], 0)


def test_connect_is_well_formed_and_not_allowed(lab):
    api = lab.https("api.example.com")
    client = lab.sandbox("--allow", "api.example.com").connect("api.example.com")
    client.send("CONNECT api.example.com:443 HTTP/1.1\r\nHost: api.example.com:443\r\n\r\n")
    response = client.read_response()
    assert (response.reason, "no rule can allow it" in response.text, api.connections) == ("not-allowed", True, 0)
