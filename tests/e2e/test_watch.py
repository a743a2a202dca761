"""`lychgate watch` follows every running task, and one key answers its questions."""
import contextlib
import json
import signal

import pytest

from lab import Request, wait_until
from steering import API, actions, await_action


def press_until(screen, key, task, action):
    """Keys count only once the question has stood for a moment."""
    wait_until(lambda: action in actions(task) or screen.type(key))


def test_it_prints_the_denials_and_ends_of_all_tasks(lab, steer):
    early = steer.sandbox("--deny", "b.example.com", name="early")
    early.request("GET", "https://a.example.com/%1b")
    watch = lab.spawn(["lychgate", "watch"], env=steer.env)
    assert watch.read_line() == "following early"
    assert watch.read_line().endswith(" early  denied GET https://a.example.com/%1b (not-allowed)")
    late = steer.sandbox(name="late")
    assert watch.read_line() == "following late"
    late.wait()
    assert watch.read_line().endswith(" late  ended by exit, status 0")
    watch.signal(signal.SIGINT)
    watch.wait().check()


def test_with_json_it_prints_the_records(lab, steer):
    task = steer.sandbox()
    task.request("GET", f"https://{API}/")
    watch = lab.spawn(["lychgate", "watch", "--json"], env=steer.env)
    assert [json.loads(watch.read_line())] == task.events("request")


def test_one_key_approves_refuses_or_grants(lab, steer, terminal):
    api = lab.https(API)
    task = steer.sandbox("--ask", f"POST {API}")
    watch = lab.spawn(["lychgate", "watch"], **steer.options(terminal.streams))
    assert task.request("GET", f"https://{API}/a").reason == "not-allowed"
    terminal.expect(rf"job: grant GET {API}\S*\? \[y/n\]")
    press_until(terminal, "y", task, "grant")
    assert task.request("GET", f"https://{API}/a").status == 200

    for path, key, action, reason in (("/yes", "y", "approve", None), ("/no", "n", "refuse", "not-approved")):
        peer = task.connect(API)
        peer.send_request(Request("POST", path, {"Host": API}))
        terminal.expect(rf"job: approve POST https://{API}{path}\? \[y/n\]")
        press_until(terminal, key, task, action)
        assert peer.read_response().reason == reason
    assert [request.target for request in api.requests] == ["/a", "/yes"]
    terminal.type("q")
    watch.wait().check()
    assert terminal.settings == terminal.settings_at_start


def test_keys_typed_ahead_answer_nothing(lab, steer, terminal):
    task = steer.sandbox("--ask", API)
    watch = lab.spawn(["lychgate", "watch"], **steer.options(terminal.streams))
    terminal.expect("following job")
    watch.signal(signal.SIGSTOP)
    task.connect(API).send_request(Request("POST", "/", {"Host": API}))
    await_action(task, "hold")
    terminal.type("yyyyq")
    watch.signal(signal.SIGCONT)
    terminal.expect("approve POST")
    watch.wait().check()
    assert actions(task) == ["hold"]


@pytest.mark.parametrize("rules, shown", [([], "/deploy"), ([{"rule": f"{API}/d*", "mask-path": True}], "/d*")])
def test_a_pipe_gets_what_a_gateways_task_held_before(lab, serve, rules, shown):
    server = serve({"build": {"ask": [API], "allow": rules}})
    server.change_client("alice", {"admin": True})
    task = server.book("build")
    with contextlib.closing(task.connect(API)) as peer:
        peer.send_request(Request("POST", "/deploy", {"Host": API}))
        hold = task.await_event("policy", action="hold")
        lines = lab.spawn(["lychgate", "watch", "--gateway", server.socket])
        assert lines.read_line() == f"following {server.socket}"
        assert lines.read_line() == f"--:--:-- {task.id}  hold {hold['id']}: POST https://{API}{shown}"
        listed = json.loads(lab.spawn(["lychgate", "watch", "--gateway", server.socket, "--json"]).read_line())
        assert listed.items() <= hold.items() and {"task", "event", "action", "id", "path"} <= set(listed)


def test_an_id_decides_nothing_of_another_task(lab, serve):
    api, server = lab.https(API), serve({"build": {"ask": [API]}})
    server.change_client("alice", {"admin": True})
    task, other = server.book("build"), server.book("build")
    with contextlib.closing(task.connect(API)) as peer:
        peer.send_request(Request("POST", "/deploy", {"Host": API}))
        held = task.await_event("policy", action="hold")["id"]
        mistake = lab.lychgate("approve", "--gateway", server.socket, other.id, held)
        assert mistake.status == 2 and "no request with the id" in mistake.stderr and not api.connections
        lab.lychgate("approve", "--gateway", server.socket, task.id, held).check()
        assert peer.read_response().status == 200


def test_one_key_approves_what_a_gateways_task_held_before(lab, serve, terminal):
    lab.https(API)
    server = serve({"build": {"ask": [API]}})
    server.change_client("alice", {"admin": True})
    task = server.book("build")
    with contextlib.closing(task.connect(API)) as peer:
        peer.send_request(Request("POST", "/deploy", {"Host": API}))
        task.await_event("policy", action="hold")
        watch = lab.spawn(["lychgate", "watch", "--gateway", server.socket], **terminal.streams)
        terminal.expect(rf"{task.id}: approve POST https://{API}/deploy\? \[y/n\]")
        press_until(terminal, "y", task, "approve")
        assert peer.read_response().status == 200
    terminal.type("q")
    watch.wait().check()
