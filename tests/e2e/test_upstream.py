"""How servers are reached: addresses, caches, stale connections and a corporate proxy."""
import base64
import os
import signal
import socket
import threading

import pytest

from http2_ends import server_speaking
from keyed import API, KEY, bearer, keys_seen, with_key
from lab import Request, Response, wait_until
from lab.process import read_proc

URL = f"https://{API}/"
PROXY = "proxy.example.com"


def once_per_connection(request):
    return Response(200, "ok", {"Connection": "close"})


def address_used(sandbox):
    assert sandbox.request("GET", URL).status == 200
    return sandbox.wait().events("response")[0]["address"]


def test_ipv6_is_tried_first(lab):
    api = lab.https(API)
    assert address_used(lab.sandbox("--allow", API)) == api.addresses[1]


@pytest.mark.parametrize("is_silent", [False, True], ids=["refusing", "silent"])
def test_a_dead_address_gives_way_to_the_next(lab, is_silent):
    api = lab.https(API)
    dead = lab.addresses("dead.example.com")[1]
    lab.dns.names[API] = [dead, api.address]
    if is_silent:
        # A listener whose queue is full drops connection attempts.
        with lab.inside("internet"):
            lab.defer(socket.create_server((dead, 443), family=socket.AF_INET6, backlog=0).close)
            lab.defer(socket.create_connection((dead, 443)).close)
    assert address_used(lab.sandbox("--allow", API)) == api.address


def block_route(lab, kind, address):
    """As a VPN's kill switch does, to all of IPv6."""
    lab.shell(f"ip route add {kind} {address}", user="root").check()
    lab.defer(lambda: lab.shell(f"ip route delete {kind} {address}", user="root").check())


@pytest.mark.parametrize("kind, delay_s", [("unreachable", 0), ("blackhole", 0), ("prohibit", 0), ("prohibit", 0.2)])
def test_an_address_that_the_host_does_not_route_gives_way_to_the_next(lab, kind, delay_s):
    api = lab.https(API)
    lab.dns.delays_s["A"] = delay_s
    block_route(lab, kind, api.addresses[1])
    assert address_used(lab.sandbox("--allow", API)) == api.address


def test_a_name_with_no_address_that_can_be_checked_is_an_error(lab):
    api = lab.https(API)
    for address in api.addresses:
        block_route(lab, "prohibit", address)
    response = lab.sandbox("--allow", API).request("GET", URL)
    assert (response.status, api.connections) == (502, 0) and "Permission denied" in response.text


@pytest.mark.parametrize("ttl, lookups", [(60, 1), (0, 3)])
def test_an_answer_is_kept_for_its_ttl(lab, ttl, lookups):
    api = lab.https(API, once_per_connection)
    lab.dns.ttl = ttl
    sandbox = lab.sandbox("--allow", API)
    assert [sandbox.request("GET", URL).status for _ in range(3)] == [200] * 3
    assert (api.connections, lab.dns.queries.count((API, "A"))) == (3, lookups)


@pytest.mark.parametrize("late, dead", [("A", 1), ("AAAA", 0)])
def test_the_family_whose_answer_is_late_is_still_tried(lab, late, dead):
    api = lab.https(API)
    lab.dns.names[API] = [lab.addresses("dead.example.com")[dead], api.addresses[1 - dead]]
    lab.dns.delays_s[late] = 0.2
    assert address_used(lab.sandbox("--allow", API)) == api.addresses[1 - dead]


def test_half_an_answer_is_not_kept(lab):
    api = lab.https(API)
    lab.dns.names[API] = [lab.addresses("dead.example.com")[1], api.address]
    lab.dns.failing.add("A")
    sandbox = lab.sandbox("--allow", API)
    assert sandbox.request("GET", URL).status == 502
    lab.dns.failing.clear()
    assert sandbox.request("GET", URL).status == 200


def test_a_name_that_turns_private_is_checked_again(lab):
    lab.https(API, once_per_connection)
    lab.dns.ttl = 0
    sandbox = lab.sandbox("--allow", API)
    assert sandbox.request("GET", URL).status == 200
    lab.dns.names[API] = lab.addresses("inner.example.com", private=True)
    inner = lab.https(API)
    assert (sandbox.request("GET", URL).reason, inner.connections) == ("private-address", 0)
    # A second lookup for one request could give the dial another address than the check.
    assert lab.dns.queries.count((API, "A")) == 2


def test_the_hosts_file_counts_unless_the_policy_names_a_server(lab):
    api = lab.https(API)
    del lab.dns.names[API]
    with (lab.etc / "hosts").open("a") as hosts:
        hosts.write(f"{api.address} {API}\n")
    assert address_used(lab.sandbox("--allow", API)) == api.address
    sandbox = lab.sandbox(policy={"allow": [API], "upstream": {"dns": [f"{lab.dns.address}:53"]}})
    assert sandbox.request("GET", URL).status == 502


def test_a_tls_session_is_resumed(lab):
    lab.https(API, lambda request: Response(200, str(request.peer.socket.session_reused), {"Connection": "close"}))
    sandbox = lab.sandbox("--allow", API)
    assert [sandbox.request("GET", URL).text for _ in range(3)] == ["False", "True", "True"]


@pytest.mark.parametrize("method, status, times_sent", [("GET", 200, 2), ("PUT", 200, 2), ("POST", 502, 1)])
def test_a_stale_connection_is_retried_only_where_that_is_safe(lab, method, status, times_sent):
    def answer_one_and_hang_up_on_the_next(peer):
        peer.read_request()
        peer.send_response(Response(200))
        peer.read_request()

    api = lab.raw(API, answer_one_and_hang_up_on_the_next)
    client = lab.sandbox("--allow", API).connect(API)
    client.send_request(Request("GET", "/first", {"Host": API}))
    client.read_response()
    client.send_request(Request(method, "/second", {"Host": API}, "body"))
    assert client.read_response().status == status
    assert [request.body for request in api.requests[1:]] == [b"body"] * times_sent


@pytest.mark.parametrize("version", [1, 2])
def test_a_connection_that_closes_as_a_request_arrives_is_not_given_it(lab, version):
    api = server_speaking(lab, version, API)
    sandbox = lab.sandbox("--allow", API)
    client, proxy = sandbox.connect(API), sandbox.pids()["proxy"]
    request = Request("POST", "/", {"Host": API}, "body")
    client.send_request(request)
    client.read_response()
    wait_until(lambda: "S (sleeping)" in read_proc(proxy, "status"))
    os.kill(proxy, signal.SIGSTOP)
    wait_until(lambda: "T (stopped)" in read_proc(proxy, "status"))
    client.send_request(request)
    socket.socket.shutdown(api.peers[0].socket, socket.SHUT_WR)
    os.kill(proxy, signal.SIGCONT)
    assert client.read_response().status == 200
    assert api.connections == 2


def test_a_server_that_hangs_up_on_everyone_is_tried_once(lab):
    api = lab.raw(API, lambda peer: None, 80, tls=False)
    assert lab.sandbox("--allow", f"http://{API}").request("GET", f"http://{API}/").reason == "upstream-error"
    assert api.connections == 1


def test_the_record_says_what_left_and_for_where(lab):
    api = lab.raw(API, lambda peer: peer.read_request())
    lab.addresses("inner.example.com", private=True)
    sandbox = lab.sandbox("--allow", "*.example.com")
    for host in API, "inner.example.com":
        sandbox.request("POST", f"https://{host}/", body="body")
    records = sandbox.wait().events("response")
    assert [(record["sent"], record.get("address")) for record in records] == [(4, api.addresses[1]), (0, None)]


def corporate_proxy(lab, destination):
    """Tunnels every CONNECT that has the right login to `destination`, whatever it names."""
    def script(peer):
        request = peer.read_request_head()
        if request.headers.get("Proxy-Authorization") != "Basic " + base64.b64encode(b"me:p@ss").decode():
            return peer.send_response(Response(407))
        if request.method != "CONNECT":
            return peer.send_response(Response(200, "forwarded"))
        with lab.inside("internet"), socket.create_connection((destination.address, destination.port)) as server:
            peer.send("HTTP/1.1 200 OK\r\n\r\n")
            threading.Thread(target=copy, args=(server, peer.socket), daemon=True).start()
            copy(peer.socket, server)

    def copy(source, target):
        try:
            while data := source.recv(1 << 16):
                target.sendall(data)
        except OSError:
            pass

    lab.addresses(PROXY, private=True)
    return lab.raw(PROXY, script, 3128, tls=False)


def behind_proxy(lab, *flags, login="me:p%40ss", **env):
    return lab.sandbox(*flags, env={"HTTPS_PROXY": f"http://{login}@{PROXY}:3128", **env})


def test_the_key_goes_through_the_corporate_proxy_and_its_login_goes_no_further(lab):
    api = lab.https(API)
    proxy = corporate_proxy(lab, api)
    options = with_key()
    options["policy"]["upstream"] = {"proxy": f"http://me:p%40ss@{PROXY}:3128"}
    sandbox = lab.sandbox(**options)
    assert sandbox.request("GET", URL, bearer(sandbox.env["KEY"])).text == "ok"
    assert [(request.method, request.target) for request in proxy.requests] == [("CONNECT", f"{API}:443")]
    assert keys_seen(api) == [f"Bearer {KEY}"] and api.requests[0].headers.get("Proxy-Authorization") is None
    assert "p%40ss" not in sandbox.wait().log.read_text()


def test_plain_http_is_handed_to_the_corporate_proxy_whole(lab):
    proxy = corporate_proxy(lab, lab.http(API))
    assert behind_proxy(lab, "--allow", f"http://{API}").request("GET", f"http://{API}/a?b").text == "forwarded"
    assert proxy.requests[0].target == f"http://{API}/a?b"


@pytest.mark.parametrize("scheme", ["https", "http"])
def test_a_wrong_login_gives_502_and_says_so(lab, scheme):
    api = lab.https(API)
    corporate_proxy(lab, api)
    response = behind_proxy(lab, "--allow", f"{scheme}://{API}", login="me:wrong").request("GET", f"{scheme}://{API}/")
    assert (response.status, api.connections) == (502, 0) and "password" in response.text


def test_nothing_goes_direct_while_the_corporate_proxy_is_down(lab):
    api = lab.https(API)
    lab.addresses(PROXY)
    assert (behind_proxy(lab, "--allow", API).request("GET", URL).status, api.connections) == (502, 0)


@pytest.mark.parametrize("kind, status, connections", [("blackhole", 200, 1), ("prohibit", 502, 0)])
def test_the_corporate_proxy_is_given_a_name_only_if_all_its_addresses_are_checked(lab, kind, status, connections):
    api = lab.https(API)
    proxy = corporate_proxy(lab, api)
    block_route(lab, kind, api.addresses[1])
    lab.dns.delays_s["A"] = 0.02
    assert (behind_proxy(lab, "--allow", API).request("GET", URL).status, proxy.connections) == (status, connections)


def test_no_proxy_names_what_goes_direct(lab):
    proxy = corporate_proxy(lab, lab.https(API))
    assert behind_proxy(lab, "--allow", API, NO_PROXY=".example.com").request("GET", URL).text == "ok"
    assert proxy.connections == 0


def test_the_address_is_checked_behind_a_corporate_proxy_too(lab):
    lab.addresses(API, private=True)
    proxy = corporate_proxy(lab, lab.https(API))
    assert behind_proxy(lab, "--allow", API).request("GET", URL).reason == "private-address"
    assert proxy.connections == 0


@pytest.mark.parametrize("rule, status, connections", [(API, 200, 1), ("*.example.com", 502, 0)])
def test_a_name_that_only_the_corporate_proxy_knows_must_be_spelled_out(lab, rule, status, connections):
    proxy = corporate_proxy(lab, lab.https(API))
    del lab.dns.names[API]
    assert (behind_proxy(lab, "--allow", rule).request("GET", URL).status, proxy.connections) == (status, connections)
