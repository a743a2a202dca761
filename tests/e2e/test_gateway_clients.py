"""`--gateway`: the client keeps the workload, and the gateway the secrets, the rules and the log."""
import os
import signal
import socket

import pytest

from keyed import API, KEY, from_source, keys_seen, with_key
from lab import USERS, wait_until
from lab.namespace import Namespace
from lab.network import ORDINARY_USER
from lab.process import is_running
from repositories import each_fails
from steering import actions, await_action

OPEN = {"task": {"allow": [API]}}
URL = f"https://{API}/"


def test_a_user_who_cannot_read_the_secret_uses_it(lab, serve):
    api = lab.https(API)
    secret = lab.write(lab.files / "vault/key", KEY, mode=0o600)
    server = serve({"task": from_source({"file": secret})}, name=lab.files / "gateway", user=USERS[-1])
    if len(USERS) > 1:
        assert "denied" in lab.shell(["cat", secret]).stderr
    task = lab.run(f'curl -sS {URL} -H "Authorization: Bearer $KEY"; curl -s https://other.example.com; env; exit 3',
                   "--label", "team=a", server=server)
    assert task.status == 3 and keys_seen(api) == [f"Bearer {KEY}"] and KEY not in task.stdout
    assert "gateway's operator" in task.stderr and "other.example.com" in task.stderr
    first, last = task.records[0], task.records[-1]
    assert (first["user"], first["door"], first["labels"]) == ("alice", "run", {"team": "a"})
    assert first["cwd"] == str(lab.work) and first["mounts"] and first["limits"]["memory"]
    assert (last["exit"], last["usage"]["requests"]) == (3, task.result["usage"]["requests"])
    assert task.result["denials"] == last["denials"] and task.result["audit"] == str(task.log)
    marked = {record["event"] for record in task.records if record.get("reported_by") == "client"}
    assert marked == {"task.start", "exec", "task.end"}
    lab.lychgate("audit", "verify", task.log, user=USERS[-1]).check()


@pytest.mark.parametrize("mode", ["ro", "scratch", "rw"])
def test_a_mount_may_hold_a_secret_that_is_closed_to_the_client(lab, serve, mode):
    """It is closed only where root starts the tests, and so can run the gateway as another user than the client."""
    is_closed = len(USERS) > 1
    api, folder = lab.https(API), (lab.files if is_closed else lab.home) / "gateway"
    secret = lab.write(folder / "key", KEY, mode=0o600)
    server = serve({"task": from_source({"file": secret})}, name=folder, user=USERS[-1])
    script = f'grep -r . {folder}; curl -sS {URL} -H "Authorization: Bearer $KEY"'
    task = lab.run(script, "--mount", f"{folder}:{mode}", server=server)
    is_harmless = is_closed and mode != "rw"
    assert keys_seen(api) == [f"Bearer {KEY}"] * is_harmless and KEY not in task.stdout, task.stderr
    assert ("lies under the mount" in task.stderr) != is_harmless


def test_the_policys_sandbox_and_the_flags_both_apply(lab, serve):
    keyed = with_key()
    keyed["policy"]["sandbox"] = {"env": ["A=1"], "files": [{"path": "~/.key", "text": "{placeholder:example}"}]}
    server = serve({"task": keyed["policy"]}, env=keyed["env"])
    script = 'test "$(cat ~/.key)" = "$KEY" && echo $A $B $KEY && touch made'
    outputs = [lab.run(script, "--env", "B=2", "--write", "--home", "kept", server=server).check().stdout for _ in "ab"]
    assert outputs[0].startswith("1 2 ") and outputs[0] == outputs[1] and (lab.work / "made").exists()


def test_a_client_can_only_narrow(lab, serve):
    api, server = lab.https(API), serve(OPEN)
    assert lab.run(["curl", "-s", URL], "--deny", API, server=server).denials == [("deny-rule", API)]
    for flags in (["--allow", "*"], ["--use", "npm"], ["--observe"], ["--ask", "*"], ["--audit", "log"]):
        task = lab.run(["curl", "-s", URL], *flags, server=server)
        assert task.status == 125 and f"{flags[0]} cannot go with --gateway" in task.stderr
    assert api.connections == 0


def test_the_summary_disowns_allow_only_where_it_suggests_it(lab, serve):
    server = serve({"task": {"deny": [API]}})
    denied = lab.run(["curl", "-s", URL], server=server)
    assert "by the deny rule" in denied.stderr and "--allow" not in denied.stderr
    unlisted = lab.run(["curl", "-s", "https://other.example.com"], server=server)
    assert "to allow it: --allow" in unlisted.stderr and "--allow cannot go with --gateway" in unlisted.stderr


def test_the_log_has_the_size_that_the_gateways_policy_gives_it(lab, serve):
    server = serve({"task": {"audit": {"max-size": "5M"}}})
    assert lab.run("true", server=server).records[0]["limits"]["audit"]["max"] == 5 << 20
    task = lab.run("true", "--audit-max-size", "9M", server=server)
    assert task.status == 125 and "--audit-max-size cannot go with --gateway" in task.stderr


@pytest.mark.parametrize("door", ["run", "proxy", "attach"])
def test_a_full_log_is_for_the_gateways_operator_to_enlarge(lab, serve, door):
    lab.https(API)
    _, client, play = start_client(lab, serve, door, {"allow": [API], "audit": {"max-size": "64K"}})
    play(f"curl -sk --fail-early '{URL}{'a' * 2000}[1-40]'")
    wait_until(lambda: client.status is not None, "the client's end")
    assert "audit limit of 64K; the gateway's operator can raise the policy's audit.max-size" in client.wait().stderr
    assert "--audit-max-size" not in client.stderr


def test_a_client_that_shows_a_secret_is_refused_and_the_operator_is_told(serve):
    keyed = with_key()
    server = serve({"task": keyed["policy"]}, env=keyed["env"])
    assert server.call("POST", "/v1/tasks", {"policy": "task", "labels": {"guess": KEY}}).status == 400
    wait_until(lambda: "ann" in server.process.stderr and "its secret" in server.process.stderr, "the complaint")
    assert KEY not in server.process.stderr and not list(server.folder.glob("audit/*"))


@pytest.mark.parametrize("flags, words", [([], "--policy NAME"), (["--policy", "other"], "other"),
                                          (["--policy", "../gateway"], "gateway")])
def test_only_a_policy_that_the_client_was_given_can_be_named(lab, serve, flags, words):
    server = serve(OPEN | {"other": {}}, {"clients": [{"user": "alice", "policies": ["task"]}]})
    client = lab.lychgate("run", "--gateway", server.socket, *flags, "--", "echo", "ran")
    assert (client.status, client.stdout) == (125, "") and words in client.stderr


def test_a_missing_gateway_and_a_stranger_are_told_why(lab, serve):
    server = serve(OPEN, {"clients": [{"user": "nobody", "policies": ["task"]}]})
    for path, words in ("none.sock", "cannot reach the gateway"), (server.socket, "client"):
        client = lab.lychgate("run", "--gateway", path, "--policy", "task", "--", "echo", "ran")
        assert (client.status, client.stdout) == (125, "") and words in client.stderr


def test_the_gateways_own_user_cannot_hand_a_workload_its_files(lab, serve):
    secret = lab.write(lab.home / "vault/key", KEY)
    server = serve({"task": from_source({"file": secret})})
    for flags in (["--mount", secret.parent], ["--env", f"COPY={KEY}"]):
        task = lab.run("echo ran", *flags, server=server)
        assert (task.status, task.stdout) == (125, "") and "secret" in task.stderr


def test_nor_the_files_of_other_clients(lab, serve):
    places = {name: lab.write(lab.home / name / "file", f"echo {KEY}-{name}") for name in ("token", "key", "command")}
    clients = [{"user": ORDINARY_USER, "policies": ["task"]},
               {"token": {"file": places["token"]}, "policies": ["keyed", "commanded"]}]
    server = serve({"task": {}, "keyed": from_source({"file": places["key"]}),
                    "commanded": from_source({"command": ["sh", places["command"]]})}, {"clients": clients})
    for name, mode in ("token", "ro"), ("key", "ro"), ("command", "rw"):
        task = lab.run("echo ran", "--mount", f"{places[name].parent}:{mode}", server=server)
        assert (task.status, task.stdout) == (125, "") and str(places[name]) in task.stderr
    lab.run("true", server=server).check()
    changes = [f"echo >>{file}" for file in ("gateway.yaml", "policies/task.yaml", "policies/new.yaml")]
    attempts = each_fails(*changes, "grep . audit/*", "test -S gateway.sock", "touch other")
    task = lab.run(f"cd {server.folder}; touch state/planted; {attempts}", "--mount", f"{server.folder}:rw",
                   server=server)
    assert task.check().stdout == "touch other\n"
    assert not (server.folder / "state/planted").exists()


@pytest.mark.parametrize("end", ["delete", "stop-on", "proxy", "gateway"])
def test_the_workload_ends_with_its_task(lab, serve, end):
    server = serve({"task": {"stop-on": ["not-allowed"]}})
    task = lab.start(f"echo ready; read -r _; curl -s {URL}; sleep 60", server=server)
    assert task.read_line() == "ready"
    family = task.family()
    {"delete": lambda: server.json("DELETE", f"/v1/tasks/{server.ids('admin')[0]}", by="admin"),
     "stop-on": lambda: task.send("\n"),
     "proxy": lambda: os.kill(server.proxies()[0], signal.SIGKILL),
     "gateway": lambda: server.process.stop()}[end]()
    wait_until(lambda: task.status is not None, "the client's end")
    assert (task.status, task.result["ended_by"]) == ((137, "stop") if end in ("delete", "stop-on") else (125, "error"))
    assert end not in ("proxy", "gateway") or end in task.result["error"]
    wait_until(lambda: not any(map(is_running, family)), "the workload's end")


def start_client(lab, serve, door, policy):
    """Gives the gateway, its client once that is ready, and a function that runs a script as the workload."""
    server = serve({"task": policy, "other": {}})
    if door == "attach":
        container = Namespace(lab)
        return server, container.attach(server=server), container.shell
    if door == "proxy":
        client = lab.gateway("proxy", server=server)
        return server, client, lambda script: lab.shell(script, env=client.env)
    client = lab.start('echo ready; read -r script; sh -c "$script"; read -r _', server=server)
    assert client.read_line() == "ready"
    return server, client, lambda script: client.send(script + "\n")


def ending(record):
    return record["ended_by"], record["exit"]


STOPS = {
    "stop": "the gateway stopped the task, since one of its clients told it to",
    "stop-on": "the task was stopped, since stop-on names not-allowed",
    "shutdown": "the gateway stopped the task, since it is shutting down",
    "narrower": "the gateway stopped the task, since its policy has become narrower",
    "withdrawn": "the gateway stopped the task, since you may no longer use its policy",
}


@pytest.mark.parametrize("cause", STOPS)
@pytest.mark.parametrize("door", ["run", "proxy", "attach"])
def test_a_client_says_why_the_gateway_stopped_its_task(lab, serve, door, cause):
    server, client, play = start_client(lab, serve, door, {"stop-on": ["not-allowed"]})
    if cause == "narrower":
        server.write_policy("task", {"stop-on": ["not-allowed", "rate"]})
    {"stop": lambda: server.json("DELETE", f"/v1/tasks/{server.ids('admin')[0]}", by="admin"),
     "stop-on": lambda: play(f"curl -sk {URL}"),
     "shutdown": lambda: server.process.signal(signal.SIGINT),
     "narrower": server.reload,
     "withdrawn": lambda: server.change_client(ORDINARY_USER, {"policies": ["other"]})}[cause]()
    wait_until(lambda: client.status is not None, "the client's end")
    assert client.wait().status == 137 and ending(client.result) == ending(client.records[-1]) == ("stop", 137)
    assert [line for line in client.stderr.splitlines() if "stopped" in line] == [f"lychgate: {STOPS[cause]}"]
    assert client.records[-1]["denials"] == client.result["denials"]
    assert ("not-allowed" in [denial["reason"] for denial in client.result["denials"]]) == (cause == "stop-on")


@pytest.mark.parametrize("door", ["proxy", "attach"])
def test_the_log_agrees_that_a_signal_ended_the_client(lab, serve, door):
    _, client, _ = start_client(lab, serve, door, {})
    client.signal(signal.SIGTERM)
    assert ending(client.wait().check().result) == ending(client.records[-1]) == ("signal", 0)


def test_the_log_agrees_on_the_status_of_a_client_that_never_got_ready(lab, serve):
    name = "e" * 250  # leaves no room for the CA's suffix
    client = lab.start(None, "--listen", "127.0.0.1:0", "--env-file", name, verb="proxy", server=serve(OPEN)).wait()
    assert client.status == 2 and ending(client.result) == ending(client.records[-1]) == ("error", 2)


def test_the_task_ends_with_its_client(lab, serve):
    server = serve(OPEN)
    task = lab.start("echo ready; sleep 60", server=server)
    assert task.read_line() == "ready"
    task.signal(signal.SIGKILL)
    assert "client has gone" in wait_until(lambda: task.events("task.end"), "the last record")[0]["error"]
    assert server.ids("admin") == server.proxies() == []


def test_a_client_that_does_not_obey_is_cut_off(lab, serve):
    api, server = lab.https(API), serve(OPEN)
    client = lab.gateway("proxy", server=server)
    client.signal(signal.SIGSTOP)
    lab.defer(client.signal, signal.SIGCONT)
    assert lab.shell(["curl", "-s", URL], env=client.env).stdout == "ok"
    server.process.signal(signal.SIGINT)
    wait_until(lambda: not server.proxies(), "the proxy's end")
    assert lab.shell(["curl", "-s", URL], env=client.env).status and len(api.requests) == 1
    client.signal(signal.SIGCONT)
    assert client.wait().result["ended_by"] == "stop"


def test_steering_from_the_client_can_only_narrow(lab, serve, steer):
    other, server = lab.https("other.example.com"), serve(OPEN)
    task = steer.start("echo ready; cat", server=server)
    assert task.read_line() == "ready"
    grant = steer("grant", "job", "other.example.com")
    assert grant.status and "narrow" in grant.stderr
    steer("revoke", "job", API).check()
    guest = steer("exec", "job", "--", "curl", "-s", URL, "https://other.example.com")
    assert guest.stdout.count("lychgate refused") == 2
    steer("stop", "job").check()
    assert task.wait().result["ended_by"] == task.records[-1]["ended_by"] == "stop"
    assert actions(task) == ["order-refused", "revoke", "exec", "stop"] and other.connections == 0


@pytest.mark.parametrize("is_admin", [False, True])
def test_the_clients_own_socket_decides_held_requests_with_the_clients_rights(lab, serve, steer, is_admin):
    api = lab.https(API)
    client = {"user": steer.user, "policies": ["task"], "admin": is_admin}
    server = serve({"task": {"ask": [API]}}, {"clients": [client]})
    task = steer.start(f"curl -s {URL}first; curl -s {URL}second", server=server)
    await_action(task, "hold")
    steer("refuse", "job").check()
    await_action(task, "hold", 2)
    assert "no request with the id" in steer("refuse", "job", "7").stderr
    approval = steer("approve", "job")
    if not is_admin:
        assert approval.status and "only an admin may grant or approve" in approval.stderr
        steer("refuse", "job").check()
    task.wait().check()
    assert actions(task) == ["hold", "refuse", "hold", *(["approve"] if is_admin else ["order-refused", "refuse"])]
    assert [request.target for request in api.requests] == ["/second"] * is_admin and api.connections == is_admin


def test_limits_and_protected_names_reach_the_gateways_log(lab, serve):
    task = lab.run("echo {} >.mcp.json; sleep 60", "--write", "--timeout", "300ms", server=serve(OPEN))
    assert (task.status, task.records[-1]["limit"]) == (124, "timeout")
    assert [record["reported_by"] for record in task.events("file") + task.events("limit")] == ["client"] * 2
    assert task.records[-1]["files"] == task.result["files"]


def test_a_published_port_is_the_clients_word(lab, serve):
    sandbox = lab.sandbox("--publish", "8000:3000", server=serve(OPEN))
    with sandbox.socket(socket.AF_INET) as listener:
        listener.bind(("127.0.0.1", 3000))
        listener.listen()
        with socket.create_connection(("127.0.0.1", 8000)), listener.accept()[0]:
            assert wait_until(lambda: sandbox.events("connect"), "the record")[0].get("reported_by") == "client"


def test_a_client_that_ends_in_good_order_is_not_taken_for_stopped(lab, serve):
    """The proxy sees its link close, and ends, before the gateway has read the client's last word."""
    server = serve(OPEN)
    client = lab.gateway("proxy", server=server)
    [proxy] = server.proxies()
    server.process.signal(signal.SIGSTOP)
    client.signal(signal.SIGTERM)
    wait_until(lambda: not is_running(proxy), "the proxy's end")
    server.process.signal(signal.SIGCONT)
    assert client.wait().check().result["ended_by"] == "signal"
