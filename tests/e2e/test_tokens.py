"""The keeper trades long-lived secrets for tokens, and the workload keeps one placeholder."""
import base64
import datetime
import functools
import json
import time
import urllib.parse
from concurrent.futures import ThreadPoolExecutor

import jwt
import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from issuer import CLIENT_SECRET, LOGIN, Issuer, with_kind, with_oauth2
from keyed import API, bearer, call, keys_seen
from lab import Request, Response, wait_until
from lab.process import is_running, memory_of


def test_a_token_is_fetched_when_first_needed_and_then_reused(lab):
    issuer = Issuer(lab)
    sandbox = lab.sandbox(**with_oauth2(scopes=["read", "write"]))
    assert sandbox.request("GET", f"https://{API}/").status == 401 and not issuer.forms
    assert [call(sandbox).text for _ in range(3)] == ["*" * len("access-token-0-60355e0c")] * 3
    assert issuer.forms == [{"grant_type": "client_credentials", "scope": "read write"}]
    login = base64.b64decode(issuer.login.requests[0].headers.get("Authorization").removeprefix("Basic ")).decode()
    assert [urllib.parse.unquote_plus(half) for half in login.split(":")] == ["agent", CLIENT_SECRET]
    assert sandbox.request("GET", f"https://{LOGIN}/token").reason == "not-allowed"


def test_one_fetch_serves_all_who_wait_with_their_bodies(lab):
    issuer = Issuer(lab)
    issuer.gate.clear()
    sandbox = lab.sandbox(**with_oauth2())
    peers = [sandbox.connect(API) for _ in range(100)]
    headers = {"Host": API, **bearer(sandbox.env["KEY"])}
    for number, peer in enumerate(peers[1:]):
        peer.send_request(Request("POST", "/", headers, b"%d" % number))
    with ThreadPoolExecutor() as pool:
        pool.submit(peers[0].send_request, Request("POST", "/", headers, b"x" * (20 << 20)))
        wait_until(lambda: len(sandbox.events("request")) == 100, "all to wait")
        peers.pop().close()
        issuer.gate.set()
    assert [peer.read_response("POST").status for peer in peers] == [200] * 99
    assert {request.body for request in issuer.api.requests} >= {b"x" * (20 << 20), *(b"%d" % n for n in range(98))}
    assert len(issuer.forms) == 1


def start_with_a_held_clock(lab, clock, options):
    sandbox = lab.sandbox(**options | {"env": options["env"] | clock.env})
    clock.hold()
    return sandbox


def test_two_second_tokens_never_give_a_401_under_100_parallel_requests(lab, clock):
    issuer = Issuer(lab, lifetime_s=2, now_s=clock.now_s)
    sandbox = start_with_a_held_clock(lab, clock, with_oauth2())
    peers = [sandbox.connect(API) for _ in range(100)]
    # The waves find no token, a young one, one that is nearly over, and one that is over.
    for wait_s, token_count in (0, 1), (0.5, 1), (1.4, 2), (2.1, 3):
        clock.advance(sandbox, wait_s)
        for peer in peers:
            peer.send_request(Request("GET", "/", {"Host": API, **bearer(sandbox.env["KEY"])}))
        assert [peer.read_response().status for peer in peers] == [200] * 100
        assert len(issuer.forms) == len(set(keys_seen(issuer.api))) == token_count
    assert "access-token-0" not in call(sandbox).text


def test_a_good_token_is_used_while_its_renewal_hangs(lab, clock):
    issuer = Issuer(lab, lifetime_s=18, now_s=clock.now_s)
    sandbox = start_with_a_held_clock(lab, clock, with_oauth2())
    assert call(sandbox).status == 200
    issuer.gate.clear()
    clock.advance(sandbox, 10)
    wait_until(lambda: call(sandbox).status == 200 and len(issuer.forms) == 2, "the renewal to start")
    family = sandbox.family()
    clock.release()
    assert sandbox.wait().status == 0 and len(issuer.ends) == 1
    wait_until(lambda: not [pid for pid in family if is_running(pid)], "the renewal to end with the task")
    issuer.gate.set()


@pytest.mark.parametrize("failure, said", [
    (Response(401, json.dumps({"error": "invalid_client", "error_description": CLIENT_SECRET})), "invalid_client"),
    (Response(307, "", {"Location": f"https://{API}/"}), "status 307"),
    (Response(200, "x" * 100_000), "more than 65536 bytes")])
def test_a_failure_is_a_502_on_record_and_passes(lab, failure, said):
    issuer = Issuer(lab)
    issuer.failure = failure
    options = with_oauth2()
    options["policy"]["credentials"]["example"]["budget"] = {"requests": 1}  # which a failure must give back
    sandbox = lab.sandbox(**options)
    answer = call(sandbox)
    assert (answer.status, answer.reason) == (502, "credential-error") and said in answer.text
    assert issuer.api.connections == 0
    issuer.failure = None
    wait_until(lambda: call(sandbox).status == 200, "a later try")
    assert len(issuer.forms) == 2
    assert sandbox.wait().events("request", reason="credential-error", credential="example")
    assert "4f9c2e7a1b8d" not in answer.text + sandbox.log.read_text() + sandbox.stderr


def test_the_token_server_is_checked_like_any_upstream(lab):
    untrusted = lab.https(LOGIN, tls=lab.other_authority.issue(LOGIN))
    lab.https(API)
    assert call(lab.sandbox(**with_oauth2())).reason == "credential-error" and not untrusted.requests

    lab.addresses("inner.example.com", private=True)
    inner = lab.https("inner.example.com", lambda _: Response(200, '{"access_token": "inner-token"}'),
                      tls=lab.other_authority.issue("inner.example.com"))
    options = with_oauth2(**{"token-url": "https://inner.example.com/token"})
    assert "not public" in call(lab.sandbox(**options)).text and inner.connections == 0
    options["policy"]["upstream"] = {"ca": [lab.other_authority.file], "hosts": {"inner.example.com": inner.address}}
    assert call(lab.sandbox(**options)).status == 200


@pytest.mark.parametrize("source, spell", [({}, str), ({"json": "/a/token"}, lambda t: {"a": {"token": t}, "b": 1})])
def test_tasks_take_turns_with_a_rotating_refresh_token(lab, source, spell):
    Issuer(lab)
    first = spell("refresh-token-0")
    file = lab.write(lab.home / "login/token", json.dumps(first) if source else first, 0o640)
    (lab.home / "link").symlink_to(file)
    sandboxes = [lab.sandbox(**with_oauth2(**{"refresh-token": {"file": "link", **source}})) for _ in range(3)]
    with ThreadPoolExecutor() as pool:
        assert [answer.status for answer in pool.map(call, sandboxes)] == [200] * 3
    assert (json.loads if source else str.strip)(file.read_text()) == spell("refresh-token-3")
    assert file.stat().st_mode & 0o777 == 0o640 and list(file.parent.iterdir()) == [file]


def test_the_rest_of_a_refresh_tokens_file_stays_as_it_was(lab):
    Issuer(lab)
    text = '{"at": 1798912345.123, "id": 18446744073709551616,\r\n\t"a/b": [0.1, "refresh-token-%d"]}'
    file = lab.write(lab.home / "token", text % 0)
    assert call(lab.sandbox(**with_oauth2(**{"refresh-token": {"file": file, "json": "/a~1b/1"}}))).status == 200
    assert file.read_bytes().decode() == text % 1


def test_a_refresh_token_that_comes_as_the_task_ends_is_saved(lab):
    issuer = Issuer(lab)
    issuer.gate.clear()
    file = lab.write(lab.home / "token", "refresh-token-0")
    sandbox = lab.sandbox(**with_oauth2(**{"refresh-token": {"file": file}}))
    proxy = sandbox.pids()["proxy"]
    sandbox.connect(API).send_request(Request("GET", "/", {"Host": API, **bearer(sandbox.env["KEY"])}))
    wait_until(lambda: issuer.forms, "the renewal to start")
    sandbox.send("\n")
    wait_until(lambda: not is_running(proxy), "the proxy to end")
    issuer.gate.set()
    assert sandbox.wait().status == 0 and file.read_text() == "refresh-token-1\n"


def test_a_refresh_token_that_cannot_be_saved_serves_the_task_with_a_warning(lab):
    Issuer(lab, lifetime_s=0.001)
    lab.https("other.example.com")
    options = with_oauth2(**{"refresh-token": {"env": "REFRESH"}})
    options["env"]["REFRESH"] = "refresh-token-0"
    options["policy"]["credentials"]["example"] |= {"scope": ["other.example.com"], "always": "Bearer {secret}"}
    task = lab.run("for i in 1 2 3; do curl -sS https://other.example.com; done", **options).check()
    assert task.stdout == "okokok" and task.stderr.count("will be lost with this task") == 1


def test_a_new_refresh_token_outlasts_the_ttl_of_a_command_that_gives_the_old_one(lab, clock):
    issuer = Issuer(lab, lifetime_s=0.001)
    login = lab.write(lab.home / "login", json.dumps({"secret": CLIENT_SECRET, "token": "refresh-token-0"}))
    source = {"command": ["cat", str(login)], "ttl": "1s"}
    sandbox = start_with_a_held_clock(lab, clock, with_oauth2(**{"client-secret": source | {"json": "/secret"},
                                                                 "refresh-token": source | {"json": "/token"}}))
    call(sandbox)
    clock.advance(sandbox, 1)
    call(sandbox)
    assert [form["refresh_token"] for form in issuer.forms] == ["refresh-token-0", "refresh-token-1"]


@pytest.mark.parametrize("end, status, kept", [(None, 200, "refresh-token-1"), (-3, 502, "refresh-token-0")])
def test_a_grant_that_ends_with_its_connection_counts_if_it_is_whole(lab, end, status, kept):
    grant = json.dumps({"access_token": "access-token-60355e0c", "refresh_token": "refresh-token-1"})
    lab.raw(LOGIN, lambda peer: (peer.read_request(), peer.send("HTTP/1.0 200 OK\r\n\r\n" + grant[:end])))
    lab.https(API)
    file = lab.write(lab.home / "token", "refresh-token-0")
    assert call(lab.sandbox(**with_oauth2(**{"refresh-token": {"file": file}}))).status == status
    assert file.read_text().strip() == kept


@functools.cache
def rsa_key():
    return rsa.generate_private_key(65537, 2048)


def pem(form):
    return rsa_key().private_bytes(serialization.Encoding.PEM, form, serialization.NoEncryption()).decode()


def with_github_app(key):
    return with_kind("github-app", {"app-id": 12, "installation-id": 34, "private-key": key, "repositories": ["app"],
                                    "permissions": {"contents": "write"}})


def service_account():
    return json.dumps({"type": "service_account", "client_email": "agent@example.com", "private_key_id": "k1",
                       "private_key": pem(serialization.PrivateFormat.PKCS8),
                       "token_uri": "https://oauth2.googleapis.com/token"}, indent=2)


def test_a_github_app_gets_a_narrowed_installation_token(lab):
    def grant(request):
        claims = jwt.decode(request.headers.get("Authorization").removeprefix("Bearer "), rsa_key().public_key(),
                            ["RS256"], issuer="12", options={"require": ["iat", "exp"]})
        assert claims["exp"] <= time.time() + 600 and request.headers.get("User-Agent")
        assert request.target == "/app/installations/34/access_tokens"
        assert request.json() == {"repositories": ["app"], "permissions": {"contents": "write"}}
        end = datetime.datetime.now(datetime.timezone.utc) + datetime.timedelta(hours=1)
        return Response(201, json.dumps({"token": issuer.issue(), "expires_at": end.strftime("%Y-%m-%dT%H:%M:%SZ")}))

    issuer = Issuer(lab)
    lab.https("api.github.com", grant)
    key = lab.write(lab.home / "app.pem", pem(serialization.PrivateFormat.TraditionalOpenSSL).replace("\n", "\r\n"))
    sandbox = lab.sandbox(**with_github_app({"file": key}))
    assert sandbox.env["KEY"].startswith("ghs_")
    assert [call(sandbox).status, call(sandbox).status, len(issuer.ends)] == [200, 200, 1]


def test_a_google_service_account_gets_a_token_by_assertion(lab):
    issuer = Issuer(lab)
    lab.https("oauth2.googleapis.com", issuer.grant)
    key = lab.write(lab.home / "key.json", service_account())
    assert call(lab.sandbox(**with_kind("google", {"key": {"file": key}, "subject": "ann@example.com"}))).status == 200
    form, = issuer.forms
    assert form["grant_type"] == "urn:ietf:params:oauth:grant-type:jwt-bearer"
    assert jwt.get_unverified_header(form["assertion"])["kid"] == "k1"
    claims = jwt.decode(form["assertion"], rsa_key().public_key(), ["RS256"], issuer="agent@example.com",
                        audience="https://oauth2.googleapis.com/token")
    assert (claims["scope"], claims["sub"]) == ("https://www.googleapis.com/auth/cloud-platform", "ann@example.com")


@pytest.mark.release
def test_the_proxy_never_holds_the_long_lived_secrets(lab):
    Issuer(lab)
    sandbox = lab.sandbox(**with_oauth2(**{"refresh-token": {"file": lab.write(lab.home / "t", "refresh-token-0")}}))
    assert call(sandbox).status == 200
    found = memory_of(sandbox.pids()["proxy"])
    assert b"access-token-0" in found and b"refresh-token-0" not in found and b"refresh-token-1" not in found
    assert CLIENT_SECRET.encode() not in found


def test_no_task_starts_where_a_long_lived_secret_could_get_in(lab):
    key = pem(serialization.PrivateFormat.PKCS8)
    google = with_kind("google", {"key": {"file": lab.write(lab.home / "key.json", service_account())}})
    for flags, options, said in [
            (["--env", "CLIENT_SECRET"], with_oauth2(), "in the variable CLIENT_SECRET"),
            ([], with_oauth2(**{"refresh-token": {"file": lab.write("token", "r")}}), "lies under the mount"),
            ([], with_github_app({"file": "/usr/local/etc/app.pem"}), "lies under /usr"),
            (["--write"], with_github_app({"command": [lab.write("key.sh", "", 0o755)]}), "rw mount"),
            (["--env", "COPY"], google | {"env": {"COPY": key}}, "in the variable COPY"),
            ([], with_github_app({"env": "HOME"}), "not an RSA key"),
            ([], with_kind("google", {"key": {"env": "HOME"}}), "not valid JSON at line 1")]:
        task = lab.run("echo started", *flags, **options)
        assert (task.status, task.stdout) == (125, "") and said in task.stderr
