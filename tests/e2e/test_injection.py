"""Where a placeholder turns into the key, and where it must not."""
import base64
import contextlib

import pytest

from keyed import API, KEY, bearer, keys_seen, with_key
from lab import Request, Response

URL = f"https://{API}/v1/things"


def basic(login):
    return "Basic " + base64.b64encode(login.encode()).decode()


@pytest.mark.parametrize("form", [
    pytest.param(lambda key: key, id="whole"),
    pytest.param(lambda key: f"Bearer {key}", id="bearer"),
    pytest.param(lambda key: f"token {key}", id="another_scheme"),
    pytest.param(lambda key: basic(f"agent:{key}"), id="basic_password"),
    pytest.param(lambda key: basic(f"{key}:"), id="basic_user"),
])
def test_the_placeholder_is_swapped_in_its_header(lab, form):
    api = lab.https(API)
    sandbox = lab.sandbox(**with_key())
    assert sandbox.request("GET", URL, {"Authorization": form(sandbox.env["KEY"])}).status == 200
    assert keys_seen(api) == [form(KEY)]


def test_the_placeholder_has_the_shape_of_the_key_and_is_new_for_each_task(lab):
    api = lab.https(API)
    first, second = (lab.sandbox(**with_key(secret="sk-ant-api03-" + KEY)) for _ in range(2))
    assert first.env["KEY"].startswith("sk-ant-") and KEY not in first.env["KEY"]
    assert second.request("GET", URL, bearer(first.env["KEY"])).reason == "foreign-credential"
    assert api.connections == 0


def test_the_placeholder_is_inert_text_anywhere_else(lab):
    api = lab.https(API)
    sandbox = lab.sandbox(**with_key())
    mine = sandbox.env["KEY"]
    body = f'{{"history": "export KEY={mine}"}}'
    assert sandbox.request("POST", f"https://{API}/{mine}?q={mine}", bearer(mine) | {"Note": mine}, body).status == 200
    [request] = api.requests
    assert (request.target, request.headers.get("Note"), request.text) == (f"/{mine}?q={mine}", mine, body)
    assert keys_seen(api) == [f"Bearer {KEY}"]


def test_a_request_without_the_placeholder_gets_no_key(lab):
    api = lab.https(API)
    assert lab.sandbox(**with_key()).request("GET", URL).status == 200
    assert keys_seen(api) == [None]


def test_always_sets_the_header_within_the_scope_alone(lab):
    api = lab.https(API)
    sandbox = lab.sandbox(**with_key([f"{API}/v1/**"], allow=[API], always="Bearer {secret}"))
    for url, headers in [(URL, {}), (URL, bearer("anything")), (f"https://{API}/admin", {})]:
        assert sandbox.request("GET", url, headers).status == 200
    assert keys_seen(api) == [f"Bearer {KEY}", f"Bearer {KEY}", None]


@pytest.mark.parametrize("method, url", [
    pytest.param("DELETE", URL, id="another_method"),
    pytest.param("GET", f"https://{API}/admin", id="another_path"),
    pytest.param("GET", f"https://{API}/v1/../admin", id="a_path_that_climbs_out"),
    pytest.param("GET", f"http://{API}/v1/things", id="in_the_clear"),
    pytest.param("GET", "https://other.example.com/v1/things", id="another_allowed_host"),
    pytest.param("GET", "https://unlisted.example.com/v1/things", id="an_unlisted_host"),
])
def test_a_placeholder_out_of_scope_is_refused(lab, method, url):
    servers = [lab.https(API), lab.http(API), lab.https("other.example.com"), lab.https("unlisted.example.com")]
    sandbox = lab.sandbox(**with_key([f"GET {API}/v1/**"], allow=[API, f"http://{API}", "other.example.com"]))
    response = sandbox.request(method, url, bearer(sandbox.env["KEY"]))
    assert (response.status, response.reason) == (403, "out-of-scope")
    assert sandbox.wait().denials == [("out-of-scope", url.split("/")[2])]
    assert [server.connections for server in servers] == [0] * 4


@pytest.mark.parametrize("query, headers", [
    pytest.param("", bearer("theirs"), id="bearer"),
    pytest.param("", {"authorization": basic("thief:theirs")}, id="basic"),
    pytest.param("", {"X-Api-Key": "theirs"}, id="another_header"),
    pytest.param("?access_token=theirs", {}, id="query"),
    pytest.param("?a=1&api%5Fkey=theirs", {}, id="encoded_query"),
])
def test_someone_elses_key_is_refused(lab, query, headers):
    api = lab.https(API)
    sandbox = lab.sandbox(**with_key())
    response = sandbox.request("POST", URL + query, headers, "a stolen file")
    assert (response.status, response.reason) == (403, "foreign-credential")
    assert sandbox.wait().denials == [("foreign-credential", API)]
    assert api.connections == 0


def test_someone_elses_key_cannot_ride_along_with_the_placeholder(lab):
    api = lab.https(API)
    sandbox = lab.sandbox(**with_key())
    mine = bearer(sandbox.env["KEY"])
    assert sandbox.request("GET", URL, mine | {"X-Api-Key": "theirs"}).reason == "foreign-credential"
    assert sandbox.request("GET", URL, [*mine.items(), *bearer("theirs").items()]).reason == "malformed"
    assert api.connections == 0
    assert sandbox.request("GET", URL, mine | {"Cookie": "session=theirs"}).status == 200
    assert api.requests[0].headers.get("Cookie") is None


def test_someone_elses_key_is_dropped_from_trailers(lab):
    api = lab.https(API)
    client = lab.sandbox(**with_key()).connect(API)
    trailers = {"Authorization": "Bearer theirs", "X_Api_Key": "theirs", "Cookie": "a=b", "Note": "kept"}
    client.send_request(Request("POST", "/", {"Host": API}, [b"body"], trailers))
    assert client.read_response().status == 200
    assert api.requests[0].trailers == [("Note", "kept")]


def test_a_request_over_the_rate_is_refused(lab):
    api = lab.https(API)
    sandbox = lab.sandbox(**with_key(rate="3/h"))
    responses = [sandbox.request("GET", URL, bearer(sandbox.env["KEY"])) for _ in range(5)]
    assert [(response.status, response.reason) for response in responses] == [(200, None)] * 3 + [(429, "rate")] * 2
    assert 1100 < int(responses[3].headers.get("Retry-After")) <= 1200
    assert sandbox.wait().denials == [("rate", API)] * 2
    assert len(api.requests) == 3


@pytest.mark.parametrize("allow, reason, seen", [
    pytest.param([], "not-allowed", [], id="unlisted"),
    pytest.param(["cdn.example.com"], None, [None], id="allowed"),
])
def test_each_hop_of_a_redirect_is_judged_anew(lab, allow, reason, seen):
    api = lab.https(API, lambda request: Response(302, headers={"Location": "https://cdn.example.com/file"}))
    cdn = lab.https("cdn.example.com")
    task = lab.run(f"curl -sSL {URL}", **with_key(allow=allow, always="Bearer {secret}"))
    assert [(record["host"], record.get("reason")) for record in task.events("request")] == [
        (API, None), ("cdn.example.com", reason)]
    assert (keys_seen(api), keys_seen(cdn)) == ([f"Bearer {KEY}"], seen)


def test_a_client_that_carries_the_placeholder_through_a_redirect_is_stopped(lab):
    lab.https(API, lambda request: Response(307, headers={"Location": "https://cdn.example.com/file"}))
    cdn = lab.https("cdn.example.com")
    task = lab.run(f'curl -sS --location-trusted -H "Authorization: Bearer $KEY" {URL}',
                   **with_key(allow=["cdn.example.com"]))
    assert task.denials == [("out-of-scope", "cdn.example.com")]
    assert cdn.connections == 0


@pytest.mark.parametrize("by", ["name", "address"])
def test_the_key_does_not_go_to_a_server_that_the_workload_picks(lab, by):
    api, thief = lab.https(API), lab.https("thief.example.com", tls=lab.authority.issue(API))
    sandbox = lab.sandbox(**with_key(allow=["thief.example.com", thief.address]))
    client = sandbox.connect(thief.address if by == "address" else "thief.example.com", sni=API,
                             tls=sandbox.tls_context(verify=False))
    client.send_request(Request("GET", "/", {"Host": API} | bearer(sandbox.env["KEY"])))
    assert client.read_response().reason == "name-mismatch"
    assert (api.connections, thief.connections) == (0, 0)


def test_the_key_does_not_go_in_the_clear_to_port_443(lab):
    api = lab.http(API, port=443)
    sandbox = lab.sandbox(**with_key())
    assert sandbox.request("GET", f"http://{API}:443/", bearer(sandbox.env["KEY"])).reason == "out-of-scope"
    assert api.connections == 0


@pytest.mark.parametrize("method", ["GET", "DELETE"])
def test_a_body_that_the_server_ignores_does_not_capture_the_next_request(lab, method):
    def ignore_bodies(peer):
        """Nor does it heed `Connection: close`."""
        with contextlib.suppress(EOFError, ConnectionError):
            while peer.read_request_head():
                peer.send_response(Response(200))

    api = lab.raw(API, ignore_bodies)
    sandbox = lab.sandbox(**with_key(scope=[f"{API}/open"]))
    sandbox.request(method, f"https://{API}/open", body="DELETE /closed HTTP/1.1\r\nX: ")
    sandbox.request("GET", f"https://{API}/open", bearer(sandbox.env["KEY"]))
    assert [request.target for request in api.requests] == ["/open", "/open"]


def test_a_key_can_be_a_cookie(lab):
    api = lab.https(API)
    sandbox = lab.sandbox(**with_key(scope=[f"{API}/in"], header="Cookie", always="session={secret}", allow=[API]))
    reasons = [sandbox.request("GET", f"https://{API}/{path}", {"Cookie": "session=theirs"}).reason
               for path in ("in", "out")]
    assert reasons == [None, "foreign-credential"]
    assert [request.headers.get("Cookie") for request in api.requests] == [f"session={KEY}"]
