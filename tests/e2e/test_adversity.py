"""A resolver, a server, a client, the clock or a disk other than the log's fails. That costs only what needs it."""
import datetime

import pytest

from issuer import Issuer, with_oauth2
from keyed import API, KEY, bearer, call, keys_seen, with_key
from lab import Request, Response, kernel, wait_until
from lab.process import descriptor_count
from traffic import reset

OTHER, DAY_S = "other.example.com", 86400
HEAD = "HTTP/1.1 200 OK\r\nContent-Length: 100\r\n\r\n"


@pytest.mark.parametrize("state", ["away", "failing", pytest.param("silent", marks=pytest.mark.clients)])
def test_a_dead_resolver_gives_502_until_it_is_back(lab, state):
    api = lab.https(API)
    if state == "away":
        (lab.etc / "resolv.conf").write_text(f"nameserver {lab.addresses(OTHER)[0]}\n")
    lab.dns.failing = {"A", "AAAA"} if state == "failing" else set()
    lab.dns.delays_s = dict.fromkeys(["A", "AAAA"], 10) if state == "silent" else {}
    sandbox = lab.sandbox("--allow", API)
    response = sandbox.request("GET", f"https://{API}/")
    assert (response.status, response.reason, api.connections) == (502, "upstream-error", 0)
    assert f"cannot resolve {API}" in response.text
    if state == "away":
        (lab.etc / "hosts").write_text(f"{api.address} {API}\n")
    lab.dns.failing, lab.dns.delays_s = set(), {}
    assert sandbox.request("GET", f"https://{API}/").status == 200
    assert f"cannot resolve {API}" in sandbox.wait().events("response")[0]["error"]


def test_stalled_servers_hold_up_neither_other_requests_nor_the_end(lab):
    def stall(peer):
        peer.send({"/nothing": "", "/head": HEAD[:20], "/body": HEAD + KEY[:10]}[peer.read_request().path])
        peer.read_to_end()

    api, mute = lab.raw(API, stall), lab.raw("mute.example.com", lambda peer: peer.read_to_end(), tls=False)
    lab.https(OTHER)
    sandbox = lab.sandbox(**with_key(allow=[OTHER, "mute.example.com"]))
    for host, path in ("mute.example.com", "/handshake"), (API, "/nothing"), (API, "/head"), (API, "/body"):
        sandbox.connect(host).send_request(Request("GET", path, {"Host": host}))
    wait_until(lambda: mute.connections and len(api.requests) == 3)
    assert sandbox.request("GET", f"https://{OTHER}/").status == 200
    assert sorted("error" in record for record in sandbox.wait().check().events("response")) == [False] + [True] * 4


def test_a_response_that_is_reset_at_any_byte_never_passes_for_a_whole_one(lab):
    answer = f"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n{len(KEY):x}\r\n{KEY}\r\n0\r\n\r\n"

    def cut(peer):
        peer.send(answer[:int(peer.read_request().path[1:])])
        reset(peer)

    lab.raw(API, cut)
    sandbox, cuts = lab.sandbox(**with_key()), range(0, len(answer), 3)
    for size in cuts:
        try:
            assert sandbox.request("POST", f"https://{API}/{size}", bearer(sandbox.env["KEY"])).status == 502
        except (OSError, EOFError):
            assert size >= answer.index("\r\n\r\n")
    assert ["error" in record for record in sandbox.wait().events("response")] == [True] * len(cuts)


def test_slow_clients_hold_up_nobody_and_nothing_leaves_before_a_head_is_whole(lab):
    api = lab.http(API)
    sandbox = lab.sandbox("--allow", f"http://{API}")
    head = f"GET /slow HTTP/1.1\r\nHost: {API}\r\n\r\n"
    clients = [sandbox.connect(API, 80, tls=False) for _ in range(50)]
    for letter in head[:-1]:
        for client in clients:
            client.send(letter)
    assert sandbox.request("GET", f"http://{API}/quick").status == 200
    assert [request.path for request in api.requests] == ["/quick"]
    clients[0].send(head[-1])
    assert clients[0].read_response().status == 200


@pytest.mark.release
def test_a_proxy_without_descriptors_answers_502_and_recovers(lab):
    api = lab.https(API, lambda _: Response(200, headers={"Connection": "close"}))
    sandbox = lab.sandbox("--allow", API, launcher=["prlimit", "--nofile=100"])
    proxy, first = sandbox.pids()["proxy"], sandbox.connect(API)
    # The name is then known, so the next request gets as far as checking its address.
    assert sandbox.request("GET", f"https://{API}/").status == 200
    wait_until(lambda: sandbox.events("close"))
    crowd = [sandbox.connect(API, tls=False) for _ in range(100)]
    wait_until(lambda: descriptor_count(proxy) == 100)
    first.send_request(Request("GET", "/", {"Host": API}))
    response = first.read_response()
    assert (response.reason, api.connections) == ("upstream-error", 1) and "Too many open files" in response.text
    for client in crowd:
        reset(client)
    wait_until(lambda: descriptor_count(proxy) < 50)
    assert sandbox.request("GET", f"https://{API}/").status == 200
    assert sandbox.wait().stderr.count("new connections have to wait: Too many open files") == 1


@pytest.mark.release
@pytest.mark.parametrize("jump_s", [-DAY_S // 48, DAY_S // 2], ids=["back", "ahead"])
def test_a_jump_of_the_clock_moves_the_records_times_and_no_limit(lab, orders, jump_s):
    api, options = lab.https(API), with_key(rate="2/h")
    sandbox = lab.sandbox("--timeout", "10m", policy=options["policy"], env=options["env"] | orders.env)
    assert call(sandbox).status == 200
    orders.clock_s = jump_s
    assert [call(sandbox).status, call(sandbox).status] == [200, 429] and keys_seen(api) == [f"Bearer {KEY}"] * 2
    start, end = sandbox.wait().check().records[0], sandbox.records[-1]
    passed = datetime.datetime.fromisoformat(end["time"]) - datetime.datetime.fromisoformat(start["time"])
    assert abs(passed.total_seconds() - jump_s) < 300 and end["ended_by"] == "exit"
    assert all(record["ms"] < 300_000 for record in sandbox.events("response"))
    lab.lychgate("audit", "verify", sandbox.log).check()


@pytest.mark.release
@pytest.mark.parametrize("jump_s, complaint", [(-3650 * DAY_S, "not yet valid"), (3650 * DAY_S, "expired")])
def test_a_clock_that_is_years_off_sends_no_key_and_does_no_lasting_harm(lab, orders, jump_s, complaint):
    api, options = lab.https(API), with_key()
    sandbox = lab.sandbox(policy=options["policy"], env=options["env"] | orders.env)
    orders.clock_s = jump_s
    client = sandbox.connect(API, tls=sandbox.tls_context(verify=False))
    client.send_request(Request("GET", "/", {"Host": API, **bearer(sandbox.env["KEY"])}))
    response = client.read_response()
    assert (response.status, api.requests) == (502, []) and complaint in response.text
    orders.clock_s = 0
    assert call(sandbox).status == 200


@pytest.mark.release
def test_a_jump_of_the_clock_ends_no_task_or_grant_of_a_gateway(lab, orders, serve):
    lab.https(API)
    server = serve({"build": {}}, env=orders.env)
    task = server.book("build", ttl="10m")
    server.json("POST", f"{task.path}/grants", {"rule": API, "for": "10m"}, by="admin")
    for orders.clock_s in (DAY_S // 48, -DAY_S // 48):
        assert server.ids() == [task.id] and task.request("GET", f"https://{API}/").status == 200


@pytest.fixture
def fill_disk(lab):
    """Gives `lab.files` a disk of its own, and fills that when it is called."""
    kernel.mount("small", lab.files, "tmpfs", options="size=16k,mode=777")
    lab.defer(kernel.unmount, lab.files)

    def fill():
        with pytest.raises(OSError, match="No space left"):
            lab.write(lab.files / "filler", bytes(1 << 15))
    return fill


def test_a_shared_budget_that_cannot_be_written_lets_nothing_through(lab, fill_disk):
    api, options = lab.https(API), with_key(**{"shared-budget": {"requests": 10}, "shared-name": "team"})
    sandbox = lab.sandbox(policy=options["policy"], env=options["env"] | {"XDG_STATE_HOME": lab.files})
    fill_disk()
    response = call(sandbox)
    assert (response.status, response.reason, api.requests) == (503, "store-unavailable", [])
    assert "No space left" in response.text
    (lab.files / "filler").unlink()
    assert call(sandbox).status == 200


@pytest.mark.parametrize("line, status", [("run --result {} true", 125), ("proxy --env-file {}", 2), ("init {}", 2)])
def test_a_file_that_does_not_fit_is_an_error_and_is_not_left_cut(lab, fill_disk, line, status):
    fill_disk()
    answer = lab.lychgate(*line.format(lab.files / "output").split())
    assert answer.status == status and "No space left" in answer.stderr
    assert [path.name for path in lab.files.iterdir()] == ["filler"]


def test_a_refresh_token_that_does_not_fit_leaves_the_old_file_whole(lab, fill_disk):
    issuer = Issuer(lab)
    token = lab.write(lab.files / "token", issuer.refresh_token, 0o666)
    fill_disk()
    sandbox = lab.sandbox(**with_oauth2(**{"refresh-token": {"file": token}}))
    assert call(sandbox).status == 200
    assert "No space left" in sandbox.wait().check().stderr and token.read_text() == "refresh-token-0"
