"""A shared gateway reloads and drains, and nothing that one client or task does holds up another."""
import contextlib
import os
import re
import signal
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest

from alerted import Webhook, to_webhook
from issuer import Issuer, with_oauth2
from keyed import API, KEY, bearer, call, from_source, keys_seen, with_key
from lab import Request, wait_until
from lab.network import PATH
from lab.process import read_proc
from lab.server import api_request, token_of

OPEN = {"build": {"allow": [API]}}
URL, OTHER = f"https://{API}/", "other.example.com"


def counted(lab, name, text):
    """A source whose command notes each run in `NAME.runs`, waits while `NAME.wait` is there, and prints `NAME`."""
    path = lab.write(lab.home / name, text)
    return {"command": ["sh", "-c", f"echo >>{path}.runs; while [ -e {path}.wait ]; do sleep .02; done; cat {path}"]}


def runs(lab, name):
    return len((lab.home / f"{name}.runs").read_text())


def test_a_secret_is_fetched_once_for_all_tasks_and_policies(lab, serve):
    api, hook = lab.https(API), Webhook(lab)
    policy = from_source(counted(lab, "key", KEY)) | to_webhook(token=counted(lab, "hook", "hook-token-1"))
    server = serve({"build": policy, "deploy": policy})
    tasks = [server.book("build"), server.book("build", by="bob", deny=[OTHER]), server.book("deploy")]
    for task in tasks:
        call(task)
        task.request("GET", f"https://{OTHER}/")
    wait_until(lambda: len(hook.alerts) == 3)
    assert keys_seen(api) == [f"Bearer {KEY}"] * 3 and set(keys_seen(hook.server)) == {"Bearer hook-token-1"}
    assert (runs(lab, "key"), runs(lab, "hook")) == (1, 1)
    assert {(alert["task"], alert["user"]) for alert in hook.alerts} == {
        (task.id, task.answer["user"]) for task in tasks}


def test_a_token_is_fetched_once_for_all_tasks_and_outlasts_a_reload(lab, serve):
    issuer, keyed = Issuer(lab), with_oauth2()
    server = serve({"build": keyed["policy"]}, env=keyed["env"])
    tasks = [server.book("build") for _ in range(3)]
    with ThreadPoolExecutor() as pool:
        assert [response.status for response in pool.map(call, tasks)] == [200] * 3
    assert server.reload()
    assert call(server.book("build")).status == call(tasks[0]).status == 200 and len(issuer.forms) == 1


def test_a_refresh_token_that_is_in_memory_alone_outlasts_a_reload(lab, serve):
    issuer, keyed = Issuer(lab, lifetime_s=1), with_oauth2(**{"refresh-token": {"env": "REFRESH"}})
    server = serve({"build": keyed["policy"]}, env=keyed["env"] | {"REFRESH": issuer.refresh_token})
    task = server.book("build")
    assert call(task).status == 200 and server.reload()
    task.await_event("policy", action="reload")
    wait_until(lambda: call(task) and len(issuer.forms) > 1)
    assert issuer.forms[1]["refresh_token"] == "refresh-token-1"


def test_policies_with_one_credential_share_its_token(lab, serve):
    issuer, keyed = Issuer(lab), with_oauth2()
    other_scopes = with_oauth2(scopes=["write"])["policy"]
    server = serve({"build": keyed["policy"], "test": keyed["policy"], "deploy": other_scopes}, env=keyed["env"])
    with ThreadPoolExecutor() as pool:
        responses = pool.map(call, [server.book(name) for name in ("build", "test", "deploy")])
        assert [response.status for response in responses] == [200] * 3
    assert sorted(form.get("scope", "") for form in issuer.forms) == ["", "write"]


def test_a_refresh_token_that_works_once_serves_every_policy_and_edition(lab, serve):
    def policy(scope, **more):
        return with_oauth2(**{"refresh-token": {"env": "REFRESH"}, "scopes": [scope]})["policy"] | more
    issuer = Issuer(lab)
    server = serve({"build": policy("read"), "deploy": policy("write")},
                   env=with_oauth2()["env"] | {"REFRESH": issuer.refresh_token})
    issuer.gate.clear()
    with ThreadPoolExecutor() as pool:
        responses = pool.map(call, [server.book("build"), server.book("deploy")])
        wait_until(lambda: issuer.forms, "a renewal")
        assert server.reload()
        issuer.gate.set()
        assert [response.status for response in responses] == [200] * 2
    server.write_policy("build", policy("admin", sandbox={"pids": 99}))
    assert server.reload() and call(server.book("build")).status == call(server.book("deploy")).status == 200
    assert [form["refresh_token"] for form in issuer.forms] == [f"refresh-token-{count}" for count in range(3)]


def test_a_reload_keeps_each_tasks_ca_and_placeholders_and_brings_new_rules_and_secrets(lab, serve):
    api, other = lab.https(API), lab.https(OTHER)
    source = counted(lab, "key", KEY)
    server = serve({"build": from_source(source)})
    plain, narrowed = server.book("build"), server.book("build", deny=[f"POST {OTHER}"])
    assert call(plain).status == 200 and plain.request("GET", f"https://{OTHER}/").reason == "not-allowed"
    lab.write(lab.home / "key", "rotated-0123456789")
    server.write_policy("build", from_source(source) | {"allow": [OTHER]})
    assert server.reload()
    wait_until(lambda: server.metrics()["outdated_tasks"] == 0)
    # Each request verifies against the CA, and sends the placeholder, that the task was given at its start.
    assert [call(task).status for task in (plain, narrowed, server.book("build"))] == [200] * 3
    assert keys_seen(api)[1:] == ["Bearer rotated-0123456789"] * 3 and runs(lab, "key") == 2
    assert [task.request("POST", f"https://{OTHER}/").status for task in (narrowed, plain)] == [403, 200]
    assert len(other.requests) == 1 and plain.events("policy", action="reload")


def test_a_reload_with_any_fault_changes_nothing(lab, serve):
    lab.https(API)
    server = serve(OPEN | {"deploy": "allow: []"})
    task = server.book("build")
    server.write_policy("build", "allow: []")
    for broken, words in [("alow: []", "deploy.yaml:1:1"), ("", "is empty"),
                          (from_source({"command": ["false"]}), "exited with status 1")]:
        server.write_policy("deploy", broken)
        assert not server.reload()
        wait_until(lambda: words in server.process.stderr)
    server.write_policy("deploy", "allow: []")
    server.config["listen"] = "moved.sock"
    server.write_config()
    assert not server.reload() and server.metrics()["last_reload_successful"] == 0
    assert task.request("GET", URL).status == server.book("build").request("GET", URL).status == 200


def test_a_task_that_cannot_take_a_change_keeps_its_policy_and_its_secret(lab, serve):
    api, keyed = lab.https(API), with_key()
    server = serve({"build": keyed["policy"]}, env=keyed["env"] | {"NEXT": "next-0123456789"})
    old = server.book("build")
    server.write_policy("build", from_source({"env": "NEXT"}))
    assert server.reload()
    wait_until(lambda: f"task {old.id} keeps its old policy" in server.process.stderr)
    assert call(old).status == call(server.book("build")).status == 200 and server.metrics()["outdated_tasks"] == 1
    assert keys_seen(api) == [f"Bearer {KEY}", "Bearer next-0123456789"]


def test_a_task_that_cannot_take_a_change_is_stopped_if_that_takes_anything_away(lab, serve):
    keyed = with_key(allow=[OTHER], scope=[API])
    first, credential = keyed["policy"], keyed["policy"]["credentials"]["example"]
    fixed = {"sandbox": {"pids": 99}}
    changes = {"denied": fixed | {"deny": [API]}, "unallowed": fixed | {"allow": []}, "keyless": {"credentials": {}},
               "limited": fixed | {"credentials": {"example": credential | {"shared-rate": "1/s"}}},
               "condition": fixed | {"allow": [OTHER, {"rule": f"{OTHER}/a", "rate": "1/s"}]},
               "stricter": {"stop-on": ["not-allowed"]}, "wider": fixed | {"allow": ["a.example.com", OTHER]}}
    server = serve(dict.fromkeys(changes, first), env=keyed["env"])
    tasks = {name: server.book(name) for name in changes}
    for name, change in changes.items():
        server.write_policy(name, first | change)
    assert server.reload()
    wait_until(lambda: all(task.id in server.process.stderr for task in tasks.values()), "a word on each task")
    wait_until(lambda: server.ids() == [tasks["wider"].id], "the others' end")
    assert tasks["keyless"].await_event("task.end")["ended_by"] == "stop"


def test_a_rotated_token_keeps_its_tasks_and_a_removed_client_loses_them(lab, serve):
    server = serve(OPEN)
    anns, bobs = server.book("build"), server.book("build", by="bob")
    with contextlib.closing(server.connect()) as reader:
        reader.send_request(api_request("GET", "/v1/events", by="bob"))
        head = reader.read_response_head()
        lab.write(server.folder / "ann.token", "token-of-anna-5f1c0a7e")
        del server.config["clients"][2]
        server.write_config()
        assert server.reload()
        assert b"task.end" not in b"".join(reader.read_body(head))
    assert bobs.await_event("task.end")["ended_by"] == "stop" and server.ids("anna") == [anns.id]
    assert [server.call("GET", "/v1/tasks", by=by).status for by in ("ann", "bob")] == [401, 401]


def test_a_slow_secret_command_holds_up_nothing_but_the_reload(lab, serve):
    lab.https(API)
    server = serve({"build": from_source(counted(lab, "key", KEY))})
    brake = lab.write(lab.home / "key.wait", "")
    server.process.signal(signal.SIGHUP)
    wait_until(lambda: runs(lab, "key") == 2)
    assert call(server.book("build")).status == 200 and "reloaded" not in server.process.stderr
    brake.unlink()
    wait_until(lambda: "reloaded" in server.process.stderr)


def test_sigterm_drains_and_systemd_is_told_of_each_state(lab, serve):
    lab.https(API)
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind(str(lab.home / "notify"))
        manager.settimeout(20)
        server = serve(OPEN, env={"NOTIFY_SOCKET": lab.home / "notify"})
        task = server.book("build")
        assert server.reload()
        server.process.signal(signal.SIGTERM)
        states = [manager.recv(512).decode().split("\n")[0] for _ in range(4)]
    assert states == ["READY=1", "RELOADING=1", "READY=1", "STOPPING=1"]
    assert server.call("POST", "/v1/tasks", {"policy": "build"}).status == server.call("GET", "/healthz").status == 503
    assert task.request("GET", URL).status == 200
    server.json("DELETE", task.path)
    assert server.process.wait().status == 0 and not server.socket.exists()


def test_the_tasks_that_outlast_the_drain_are_stopped(serve):
    server = serve(OPEN, {"drain": "0.05s"})
    task = server.book("build")
    server.process.signal(signal.SIGTERM)
    assert server.process.wait().status == 0 and task.events("task.end", ended_by="stop")


def test_no_task_outlives_a_gateway_that_is_killed(serve):
    server = serve(OPEN)
    server.book("build")
    [proxy] = server.proxies()
    server.process.signal(signal.SIGKILL)
    wait_until(lambda: not read_proc(proxy, "cmdline"))
    server.process.wait()


def test_tasks_still_start_after_an_upgrade_has_replaced_the_program(lab, serve):
    program = lab.write(lab.files / "lychgate", (lab.bin / "lychgate").read_bytes(), 0o755)
    server = serve(OPEN, env={"PATH": f"{lab.files}:{PATH}"})
    lab.write(lab.files / "next", "#!/bin/false", 0o755).rename(program)
    assert server.book("build").request("GET", f"https://{OTHER}/").reason == "not-allowed"


def test_a_proxy_that_hangs_or_is_killed_costs_one_task(lab, serve):
    lab.https(API)
    # Larger than the channel to a proxy can hold.
    server = serve({"build": f"allow: [{API}]\n" + "# padding\n" * 60_000})
    doomed = server.book("build")
    [proxy] = server.proxies()
    os.kill(proxy, signal.SIGSTOP)
    bystander = server.book("build", by="bob")
    assert server.reload()
    bystander.await_event("policy", action="reload")
    assert server.json("GET", "/v1/approvals", by="admin")["silent"] == [doomed.id]
    os.kill(proxy, signal.SIGKILL)
    assert "proxy was killed by SIGKILL" in doomed.await_event("task.end", ended_by="error")["error"]
    assert bystander.request("GET", URL).status == 200 and server.ids("admin") == [bystander.id]


def test_clients_that_stop_waiting_for_a_tasks_end_leave_nothing_behind(serve):
    server = serve(OPEN, env={"ASAN_OPTIONS": "quarantine_size_mb=0:detect_stack_use_after_return=0"})
    task = server.book("build")
    [proxy] = server.proxies()
    os.kill(proxy, signal.SIGSTOP)
    fields = {"Host": "lychgate", "Expect": "100-continue", **bearer(token_of("ann"))}
    request = Request("DELETE", f"{task.path}?{'x' * 8000}", fields)

    def memory_kib_after(count):
        for _ in range(count):
            with contextlib.closing(server.connect()) as peer:
                peer.send_request(request)
                # To hang up with that answer unread is a reset.
                assert peer.socket.recv(12, socket.MSG_PEEK) == b"HTTP/1.1 100"
        return int(re.search(r"RssAnon:\s*(\d+)", read_proc(server.process.pid, "status"))[1])
    before, after = memory_kib_after(100), memory_kib_after(500)
    os.kill(proxy, signal.SIGCONT)
    assert after - before < 2000 and task.await_event("task.end", ended_by="stop")


def test_a_dead_webhook_holds_up_nothing_at_a_tasks_end(lab, serve):
    hook = Webhook(lab, 503)
    server = serve({"build": to_webhook()})
    task = server.book("build")
    task.request("GET", URL)
    server.json("DELETE", task.path)
    # The gateway answers while the alert is still owed, and it is delivered once the receiver is back.
    server.book("build", by="bob")
    hook.statuses = [200]
    hook.wait_for(task=task.id, reason="not-allowed")
    assert server.metrics()["undelivered_total"] == 0


def test_a_task_whose_alerts_have_stopped_ends_alone(lab, serve):
    hook = Webhook(lab)
    server = serve({"build": to_webhook()})
    first = server.book("build")
    [courier] = set(server.process.family()[1:]) - set(server.proxies())
    second = server.book("build")
    os.kill(courier, signal.SIGKILL)
    wait_until(lambda: server.ids("admin") == [second.id], f"the end of {first.id}")
    second.request("GET", URL)
    hook.wait_for(task=second.id, reason="not-allowed")


def test_idle_and_stalled_connections_crowd_nobody_out(lab, serve):
    server = serve(OPEN, {"clients": [{"name": "ann", "token": {"file": "ann.token"}, "policies": ["build"]}]})
    with contextlib.ExitStack() as opened:
        known = opened.enter_context(contextlib.closing(server.connect()))
        known.send_request(api_request("GET", "/v1/tasks"))
        known.read_response()
        stalled = [opened.enter_context(contextlib.closing(server.connect())) for _ in range(200)]
        for peer in stalled[::2]:
            peer.send(b"POST /v1/tasks HTTP/1.1\r\nHost: x\r\nContent-Length: 9\r\n\r\n{")
        for _ in range(200):
            opened.enter_context(contextlib.closing(server.connect()))
        server.book("build")
        assert stalled[0].read_to_end() == stalled[1].read_to_end() == b""
        known.send_request(api_request("GET", "/v1/tasks"))
        assert known.read_response().status == 200


def test_a_large_body_is_refused_before_it_is_sent(serve):
    server = serve(OPEN)
    for framing in ("Content-Length: 9999999999\r\n\r\n", "Transfer-Encoding: chunked\r\n\r\nfffff\r\n" + "x" * 70_000):
        with contextlib.closing(server.connect()) as peer:
            peer.send(f"POST /v1/tasks HTTP/1.1\r\nHost: x\r\n{framing}".encode())
            assert peer.read_response().status == 413


def test_a_gateway_that_runs_out_of_descriptors_refuses_and_recovers(lab, serve):
    lab.https(API)
    server = serve(OPEN, launcher=["prlimit", "--nofile=32:64"])
    first = server.book("build")
    while (answer := server.call("POST", "/v1/tasks", {"policy": "build"})).status == 201:
        continue
    assert answer.status == 503 and len(server.ids()) > 32 // 4 and first.request("GET", URL).status == 200
    server.json("DELETE", first.path)
    server.book("build")


@pytest.mark.clients
@pytest.mark.release
def test_500_tasks_run_at_once_in_3_mb_each(lab, serve):
    lab.https(API)
    keyed = with_key()
    server = serve({"build": keyed["policy"]}, env=keyed["env"], launcher=["prlimit", "--nofile=1024:"])
    with ThreadPoolExecutor(8) as pool:
        tasks = list(pool.map(lambda _: server.book("build"), range(500)))
        assert {response.status for response in pool.map(call, tasks)} == {200}
    family = server.process.family()
    total_kb = sum(int(re.search(r"Pss: +(\d+)", read_proc(pid, "smaps_rollup"))[1]) for pid in family)
    print(f"{total_kb / 500:.0f} KiB for each task")
    assert len(family) == 501 and total_kb * 1024 / 500 <= 3e6
