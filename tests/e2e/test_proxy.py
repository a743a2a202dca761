"""What is particular to the door of `lychgate proxy`: its token, its three forms, and clients that are strangers."""
import base64
import contextlib
import socket
import ssl
import urllib.parse
from pathlib import Path

import pytest

from clients import slow
from keyed import API, KEY, bearer, keys_seen, with_key
from lab import Request, Response, nginx, python, wait_until
from lab.network import HOST_ADDRESS
from upgrades import FRAME, SWITCHED, UPGRADE

OTHER = "other.example.com"
WRONG = "0" * 32


def basic(pair):
    return {"Proxy-Authorization": "Basic " + base64.b64encode(pair.encode()).decode()}


def is_cut(peer):
    with contextlib.suppress(ConnectionError):
        return peer.read_to_end() == b""
    return True


def test_nothing_is_served_or_recorded_without_the_token(lab):
    api, plain = lab.https(API), lab.http(API)
    gateway = lab.gateway("proxy", "--allow", API, "--allow", f"http://{API}", policy={"stop-on": ["malformed"]})
    token = gateway.token
    logins = [{}, basic(f"lychgate:{WRONG}"), basic(f"lychgate:{token[:-1]}"), basic(f"lychgate:{token}0"),
              basic("lychgate:"), basic(f"{token}:"), {"Proxy-Authorization": token}, bearer(token)]
    attempts = [(method, target, login) for login in logins
                for method, target in (("CONNECT", f"{API}:443"), ("GET", f"http://{API}/"))]
    attempts += [("GET", target, {}) for target in ("/", "/t/", f"/t//{API}/", f"/t/{token}0/{API}/")]
    attempts += [("GET", f"/t/{WRONG}/{API}/", gateway.login)]
    for attempt in attempts:
        response = gateway.request(*attempt)
        assert (response.status, response.headers.get("Proxy-Authenticate")) == (407, 'Basic realm="lychgate"'), attempt
        assert "token" in response.text
    for junk in b"\x16\x03\x01\x00\x05hello", b"GET / HTTP/1.1\r\nno colon\r\n\r\n", b"\r\n" * 40000:
        (peer := gateway.connect()).send(junk)
        assert peer.read_response().reason == "malformed"
    assert [record["event"] for record in gateway.end().check().records] == ["task.start", "task.end"]
    assert api.connections == plain.connections == 0


def test_a_connect_gets_one_more_try_on_its_connection(lab):
    gateway = lab.gateway("proxy")
    for login, status in (gateway.login, 200), (basic(f"lychgate:{WRONG}"), 407):
        peer = gateway.connect()
        assert gateway.request("CONNECT", f"{API}:443", {}, peer).status == 407
        peer.send_request(Request("CONNECT", f"{API}:443", login))
        head = peer.read_response_head()
        assert (head.status, head.headers.get("Connection")) == (status, "close" if status == 407 else None)


def test_each_request_on_a_connection_needs_the_token(lab):
    api = lab.http(API)
    gateway = lab.gateway("proxy", "--allow", f"http://{API}")
    peer = gateway.connect()
    logins = [gateway.login, {}, {"Proxy-Authorization": f"Bearer {gateway.token}"}]
    assert [gateway.request("GET", f"http://{API}/{number}", login, peer).status
            for number, login in enumerate(logins)] == [200, 407, 200]
    assert [request.target for request in api.requests] == ["/0", "/2"]


def test_the_token_is_neither_forwarded_nor_recorded(lab):
    api = lab.https(API)
    gateway = lab.gateway("proxy", "--allow", API)
    token, base = gateway.token, gateway.env["LYCHGATE_URL"]
    careless = gateway.login | {"Referer": f"{base}/{API}/", "Host": API}
    assert gateway.request("GET", f"/t/{token}/{API}/a/{token}?back={base}", careless).status == 200
    assert gateway.request("GET", f"/{token}", careless, gateway.tunnel(f"{API}:443", API)).status == 200
    for method, target in (("GET", f"/t/{token}"), ("GET", f"/t/{token}/{token}.example.com/"),
                           ("GET", f"/t/{token}/{API}/#"), ("CONNECT", f"{token}.example.com:443")):
        response = gateway.request(method, target, gateway.login)
        assert response.reason == "malformed" and token not in response.text
    assert len(api.requests) == 2 and token not in repr(api.requests)
    assert [request.headers.get("Proxy-Authorization") for request in api.requests] == [None, None]
    gateway.end()
    assert [record.get("path") for record in gateway.events(verdict="deny") if record["host"] == API] == ["/#"]
    assert len(gateway.denials) == 4
    assert token not in gateway.log.read_text() + gateway.stderr + gateway.result_file.read_text()


def test_the_token_is_masked_in_methods_names_and_trailers_too(lab):
    api = lab.https(API)
    gateway = lab.gateway("proxy", "--allow", API)
    token, peer = gateway.token, gateway.connect()
    assert gateway.request(token, f"/t/{token}/{API}/").reason == "malformed"
    peer.send(f"POST /t/{token}/{API}/ HTTP/1.1\r\nHost: door\r\n{token}: a\r\nTransfer-Encoding: chunked\r\n\r\n"
              f"0\r\nCame-From: {token}\r\n\r\n")
    assert peer.read_response().status == 200
    assert api.requests[0].trailers and token not in repr(api.requests) + gateway.end().log.read_text()


def test_the_names_of_a_tunnel_must_agree(lab):
    api, other = lab.https(API), lab.https(OTHER)
    gateway = lab.gateway("proxy", "--allow", API, "--allow", OTHER, "--allow", f"http://{API}")
    for sni, host in (OTHER, API), (API, OTHER), (OTHER, OTHER), (API, f"{API}:8443"):
        assert gateway.request("GET", "/", {"Host": host}, gateway.tunnel(f"{API}:443", sni)).reason == "name-mismatch"
    for method, target in ("CONNECT", f"{API}:443"), ("GET", f"http://{API}/"):
        assert gateway.request(method, target, gateway.login | {"Host": OTHER}).reason == "name-mismatch"
    assert gateway.end().denials == [("name-mismatch", API)] * 6
    assert api.connections == other.connections == 0


def test_a_connect_that_opens_no_tunnel_says_why(lab):
    lab.http(API)
    gateway = lab.gateway("proxy", "--allow", f"http://{API}")
    assert "HOST:PORT" in gateway.request("CONNECT", API, gateway.login).text
    peer = gateway.connect()
    assert gateway.request("GET", f"http://{API}/", gateway.login, peer).status == 200
    assert "first request" in gateway.request("CONNECT", f"{API}:80", gateway.login, peer).text


def test_bytes_are_relayed_where_a_rule_says_so(lab):
    lab.raw("db.example.com", lambda peer: (peer.send("hello"), peer.send(peer.read_to_end())), 5432, tls=False)
    pinned, other, _ = lab.https("pinned.example.com"), lab.https(OTHER), lab.https(API)
    gateway = lab.gateway("proxy", "--allow", "tcp://db.example.com:5432", "--allow",
                          "passthrough://pinned.example.com", "--allow", API)
    peer = gateway.connect()
    peer.send(f"CONNECT db.example.com:5432 HTTP/1.0\r\nProxy-Authorization: Bearer {gateway.token}\r\n\r\nearly")
    assert peer.read_response_head().status == 200 and peer.read(5) == b"hello"
    peer.socket.shutdown(socket.SHUT_WR)
    assert peer.read_to_end() == b"early"

    both = f"import requests; [print(requests.get(f'https://{{h}}').text) for h in ('pinned.example.com', '{API}')]"
    assert lab.shell(["/usr/bin/python3", "-c", both], env=gateway.env).check().stdout == "ok\nok\n"
    with pytest.raises(OSError):
        gateway.tunnel("pinned.example.com:443", OTHER)
    assert is_cut(gateway.tunnel("db.example.com:22"))
    assert gateway.end().denials == [("name-mismatch", "pinned.example.com"), ("not-allowed", "db.example.com")]
    assert [record["host"] for record in gateway.events("request")] == [API]
    assert (pinned.connections, other.connections) == (1, 0)


def test_the_hosts_loopback_takes_a_rule(lab):
    opened, closed = lab.http("localhost", port=8001), lab.http("localhost", port=8002)
    gateway = lab.gateway("proxy", "--allow", "http://localhost:8001")
    script = "for port in 8001 8002; do curl -so /dev/null -w '%{http_code} ' http://127.0.0.1:$port/; done"
    assert lab.shell(script, env=gateway.env).stdout == "200 403 "
    assert (len(opened.requests), closed.connections) == (1, 0)


def test_a_clients_loopback_is_its_own_unless_the_policy_names_it(lab):
    lab.http("localhost", port=8001)
    gateway = lab.gateway("proxy")
    assert lab.shell("curl -sS http://localhost:8001/", env=gateway.env).stdout == "ok"
    assert gateway.end().denials == []


def test_a_base_url_names_a_scheme_a_port_and_a_path(lab):
    servers = {443: lab.https(API), 8443: lab.https(API, port=8443), 80: lab.http(API)}
    gateway = lab.gateway("proxy", "--allow", API, "--allow", f"{API}:8443", "--allow", f"http://{API}")
    peer = gateway.connect()
    for rest, port, host, target in [
            (API, 443, API, "/"), (f"{API}?a=/b", 443, API, "/?a=/b"), (f"/{API}//a%2fb", 443, API, "//a%2fb"),
            (f"https://{API}/a", 443, API, "/a"), (f"{API}:8443/a", 8443, f"{API}:8443", "/a"),
            (f"http://{API}/a", 80, API, "/a"), (f"http:/{API}/b", 80, API, "/b")]:
        assert gateway.request("GET", f"/t/{gateway.token}/{rest}", peer=peer).status == 200, rest
        request = servers[port].requests.pop()
        assert (request.headers.get("Host"), request.target) == (host, target)
    assert "$LYCHGATE_URL/HOST/PATH" in gateway.request("GET", f"/t/{gateway.token}/me@{API}/").text


@pytest.mark.parametrize("is_secure", [False, True])
def test_a_base_url_may_come_through_the_proxy_variables(lab, is_secure):
    lab.https(API)
    flags = ["--tls-cert", lab.authority.issue("127.0.0.1")] if is_secure else []
    gateway = lab.gateway("proxy", "--allow", API, *flags)
    script = f"for how in --no-proxytunnel --proxytunnel; do curl -sS --noproxy '' $how $LYCHGATE_URL/{API}/; done"
    assert lab.shell(script, env=gateway.env).check().stdout == "okok"
    assert gateway.end().denials == []


def test_redirects_stay_under_the_base_url_and_leave_the_key_at_its_host(lab):
    hops = {"/a": "/b", "/b": f"https://{API}:443/c/", "/c/": "d?x=1", "/c/d": f"//{OTHER}/e", "/e": "/f",
            "/f": f"http://{OTHER}:8080?g#part"}

    def hop(request):
        return Response(302, "", {"Location": hops[request.path], "Set-Cookie": f"at={request.path}; Path=/"})

    api, other, last = lab.https(API, hop), lab.https(OTHER, hop), lab.http(OTHER, port=8080)
    gateway = lab.gateway("proxy", **with_key(allow=[OTHER, f"http://{OTHER}:8080"]))
    client = lab.shell(f'curl -sSL -b "" -H "Authorization: Bearer $KEY" $LYCHGATE_URL/{API}/a', env=gateway.env)
    assert client.check().stdout == "ok"
    assert keys_seen(api) == [f"Bearer {KEY}"] * 4 and keys_seen(other) + keys_seen(last) == [None] * 3
    assert [record["path"] for record in gateway.end().events("request", verdict="allow")] == [*hops, "/"]


def test_no_redirect_climbs_out_of_its_site(lab):
    rows = [("/a", f"../{OTHER}/", f"/{OTHER}/"), ("/a/b", f"/../{OTHER}/", f"/{OTHER}/"), ("", OTHER, f"/{OTHER}"),
            ("/a", f"https://{API}/b/../../{OTHER}?c=/../d", f"/{OTHER}?c=/../d"),
            ("/a", f"/%2e%2E/{OTHER}", f"/{OTHER}"), ("/a", f"..\\{OTHER}", f"/..%5C{OTHER}"),
            ("/a", f".\t./{OTHER}", f"/.%09./{OTHER}"), ("/a", f"http:../{OTHER}", f"/{OTHER}"),
            ("/a/b?c/d", "e", "/a/e"), ("/a/b?c", "?d", "/a/b?d"), ("/a/b", "c%2Fd/e:f", "/a/c%2Fd/e:f"),
            ("/a", f"https://{OTHER}/../../{OTHER}/", None), ("/a", f"//../{OTHER}/", None)]

    def hop(request):
        number, is_first = divmod(len(api.requests) + len(other.requests), 2)
        return Response(302, "", {"Location": rows[number][1]}) if is_first else Response()

    api, other = lab.https(API, hop), lab.https(OTHER)
    gateway = lab.gateway("proxy", "--allow", API, "--allow", OTHER)
    fetch_each = """(async () => { for (const start of process.argv.slice(1))
        await fetch(process.env.LYCHGATE_URL + start, {headers: {Authorization: "own"}}) })()"""
    lab.shell(["node", "-e", fetch_each, *(f"/{API}{start}" for start, *_ in rows)], env=gateway.env).check()
    assert keys_seen(other) == [None, None]
    assert [request.target for request in api.requests[1:-2:2]] == [end for *_, end in rows if end]


def test_a_secret_that_is_a_url_is_scrubbed_from_a_redirect(lab):
    secret = f"https://{OTHER}/hook/{KEY}"
    lab.https(API, lambda _: Response(302, "", {"Location": secret}))
    gateway = lab.gateway("proxy", **with_key(secret=secret))
    location = gateway.request("GET", f"/t/{gateway.token}/{API}/").headers.get("Location")
    assert location.endswith(f"/{API}/" + "*" * len(secret))


@pytest.mark.parametrize("client", [
    ["curl", "-sS", "-b", ""],
    python("import requests, sys; session = requests.Session(); [session.get(url) for url in sys.argv[1:]]")],
    ids=["curl", "requests"])
def test_a_cookie_under_the_base_url_goes_back_to_its_own_server_alone(lab, client):
    cookies = ["wide=1; Path=/", "narrow=2; path = /b; HttpOnly", f"usual=3; Domain={API}; Secure"]
    api = lab.https(API, lambda _: Response(200, "", [("Set-Cookie", cookie) for cookie in cookies]))
    other = lab.https(OTHER)
    gateway = lab.gateway("proxy", "--allow", API, "--allow", OTHER)
    urls = [f"{gateway.env['LYCHGATE_URL']}/{rest}" for rest in (API, f"{OTHER}/b", f"{API}/a", f"{API}/b/c")]
    lab.shell([*client, *urls]).check()
    assert [sorted((request.headers.get("Cookie") or "").replace(";", "").split())
            for request in other.requests + api.requests] == [
        [], [], ["usual=3", "wide=1"], ["narrow=2", "usual=3", "wide=1"]]


@pytest.mark.parametrize("form", ["tunnel", "absolute", "base"])
def test_a_websocket_passes(lab, form):
    api = lab.raw(API, lambda peer: (peer.read_request(), peer.send(SWITCHED), peer.send(peer.read(len(FRAME)))))
    gateway = lab.gateway("proxy", **with_key())
    peer = gateway.tunnel(f"{API}:443", API) if form == "tunnel" else gateway.connect()
    target = {"tunnel": "/live", "absolute": f"https://{API}/live", "base": f"/t/{gateway.token}/{API}/live"}[form]
    assert gateway.request("GET", target, UPGRADE | gateway.login | bearer(gateway.env["KEY"]), peer).status == 101
    peer.send(FRAME)
    assert peer.read(len(FRAME)) == FRAME
    assert keys_seen(api) == [f"Bearer {KEY}"]


@pytest.mark.parametrize("is_secure", [False, True])
def test_http2_and_large_bodies_pass(lab, is_secure):
    nginx(lab, API, "dav_methods PUT; add_header Spoke $server_protocol;")
    lab.write("large", bytes(range(251)) * 20000)
    gateway = lab.gateway("proxy", "--allow", API, *(["--tls-cert", lab.authority.issue("127.0.0.1")] * is_secure))
    base = "--http2-prior-knowledge" * (not is_secure)
    client = lab.shell(f"""set -e; curl -sSf -T large https://{API}/large
        get() {{ curl -sS -o copy -w '%{{http_version}} %{{http_code}} %header{{spoke}}\\n' "$@"; }}
        get https://{API}/large; cmp large copy; get {base} $LYCHGATE_URL/{API}/large; cmp large copy
        get {base} ${{LYCHGATE_URL}}0/{API}/large""", env=gateway.env).check()
    version = "1.1" if is_secure else "2"
    assert client.stdout.splitlines() == ["2 200 HTTP/2.0", f"{version} 200 HTTP/2.0", f"{version} 407 "]


def test_one_tasks_token_placeholder_ca_and_connections_are_useless_to_another(lab):
    api = lab.https(API)
    mine, theirs = lab.gateway("proxy", **with_key()), lab.gateway("proxy", **with_key(secret="theirs-" + KEY[::-1]))

    def ask(gateway, token, placeholder):
        return gateway.request("GET", f"/t/{token}/{API}/", bearer(placeholder))

    assert ask(theirs, mine.token, theirs.env["KEY"]).status == 407
    assert ask(theirs, theirs.token, mine.env["KEY"]).reason == "foreign-credential"
    with pytest.raises(ssl.SSLCertVerificationError):
        ssl.create_default_context(cafile=mine.env["SSL_CERT_FILE"]).wrap_socket(
            theirs.tunnel(f"{API}:443").socket, server_hostname=API)
    assert api.connections == 0
    for gateway in mine, theirs, mine, theirs:
        assert ask(gateway, gateway.token, gateway.env["KEY"]).status == 200
    assert keys_seen(api) == [f"Bearer {KEY}", f"Bearer theirs-{KEY[::-1]}"] * 2
    assert [api.peers.index(request.peer) for request in api.requests] == [0, 1, 0, 1]


def test_strangers_cannot_use_up_the_descriptors(lab):
    lab.https(API)
    gateway = lab.gateway("proxy", "--allow", API, under=["prlimit", "--nofile=128"])
    strangers = [gateway.connect() for _ in range(200)]
    assert gateway.request("GET", f"/t/{gateway.token}/{API}/").status == 200
    strangers[-1].send_request(Request("GET", "/", {"Host": "late"}))
    assert strangers[-1].read_response().status == 407
    with pytest.raises((EOFError, ConnectionError)):
        gateway.request("GET", "/", peer=strangers[-40])


@slow
def test_a_stranger_is_cut_off_however_it_trickles(lab):
    gateway = lab.gateway("proxy")
    unfinished, refused, known = gateway.connect(), gateway.connect(), gateway.connect()
    unfinished.send("GET /")
    assert gateway.request("GET", "/", peer=refused).status == 407
    assert gateway.request("GET", f"http://{API}/", gateway.login, known).status == 403

    def is_gone(peer):
        with contextlib.suppress(ConnectionError):
            peer.send("a")
            return False
        return True

    wait_until(lambda: all([is_gone(unfinished), is_gone(refused)]), "both to be cut off")
    assert gateway.request("GET", f"http://{API}/", gateway.login, known).status == 403


def test_a_remote_client_reaches_a_listener_with_tls(lab):
    lab.https(API)
    lab.dns.names["gateway.example.com"] = [HOST_ADDRESS]
    identity = lab.other_authority.issue("gateway.example.com")
    chain = lab.write(lab.home / "chain.pem", identity.read_text() + lab.other_authority.file.read_text())
    gateway = lab.gateway("proxy", "--allow", API, "--listen", "0.0.0.0:0", "--advertise", "gateway.example.com",
                          "--tls-cert", chain, "--tls-key", identity)
    assert urllib.parse.urlsplit(gateway.env["LYCHGATE_URL"])[:2] == ("https", gateway.events()[0]["listen"])
    script = f"curl -sS --proxy-cacert $SSL_CERT_FILE $LYCHGATE_URL/{API}/ https://{API}/"
    assert lab.shell(script, env=gateway.env, side="internet").check().stdout == "okok"
    assert "PRIVATE KEY" not in Path(gateway.env["SSL_CERT_FILE"]).read_text()
    (peer := gateway.connect()).send_request(Request("GET", f"/t/{gateway.token}/{API}/", {"Host": "plain"}))
    with contextlib.suppress(ConnectionError):
        assert not peer.read_to_end().startswith(b"HTTP")
    assert len(gateway.end().events("request")) == 2 and "in the clear" not in gateway.stderr
