"""A running task can be listed and stopped by its own user, and by no workload."""
import json
import signal
import stat

from lab import USERS, python, wait_until
from lab.process import is_running

ASK = """
    import socket, sys
    client = socket.socket(socket.AF_UNIX)
    client.connect(sys.argv[1])
    try:
        client.sendall(b"GET /v1/tasks HTTP/1.0\\r\\nHost: lychgate\\r\\n\\r\\n")
        print(client.recv(12).decode(), end="")
    except ConnectionError:
        pass
"""


def curl(socket, path="/v1/tasks", *flags):
    return ["curl", "-sS", "--unix-socket", socket, *flags, f"http://lychgate{path}"]


def test_ps_lists_a_task_until_it_ends(steer):
    assert steer("ps").check().stdout == "No task is running.\n"
    task = steer.start(["sh", "-c", "echo ready; read -r _; true", "\x1b[2J"], "--label", "team=a")
    task.read_line()
    [listed] = steer.tasks()
    assert (listed["id"], listed["pid"], listed["labels"]) == ("job", task.pid, {"team": "a"})
    assert listed["audit"] == str(task.log)
    shown = steer("ps").check().stdout
    assert "job" in shown and "echo ready" in shown and "\x1b" not in shown
    task.wait().check()
    assert steer.sockets == []


def test_stop_returns_once_the_record_is_complete(steer, user):
    steer.user = user
    task = steer.start("trap '' TERM; echo ready; sleep 60")
    task.read_line()
    steer("stop", "job").check()
    assert task.events("task.end", ended_by="stop") and task.events("policy", action="stop")
    assert task.wait().status == 137


def test_tasks_of_one_name_are_told_apart(steer):
    first, second = steer.sandbox(), steer.sandbox()
    refused = steer("stop", "job")
    assert refused.status == 2 and "more than one" in refused.stderr
    steer("stop", next(task["task"] for task in steer.tasks() if task["pid"] == second.pid)).check()
    assert [(task["task"], task["pid"]) for task in steer.tasks()] == [("job", first.pid)]
    assert "no running task" in steer("stop", "jo").stderr


def test_the_next_run_clears_a_dead_tasks_socket(steer):
    dead, alive = steer.sandbox(name="dead"), steer.sandbox(name="alive")
    dead.signal(signal.SIGKILL)
    wait_until(lambda: not is_running(dead.pid))
    assert len(steer.sockets) == 2
    steer.start("true").wait().check()
    assert [path.name.partition("@")[0] for path in steer.sockets] == ["alive"]
    alive.wait().check()


def test_a_task_runs_without_a_usable_runtime_folder(lab, steer):
    missing = {"XDG_RUNTIME_DIR": lab.home / "missing"}
    assert lab.run("echo ran", env=missing).check().stdout == "ran\n"
    assert "XDG_RUNTIME_DIR" in lab.lychgate("ps", env=missing).stderr
    (steer.folder / "lychgate").mkdir()
    (steer.folder / "lychgate").chmod(0o777)
    steer.sandbox()
    assert steer.sockets == [] and "not yours alone" in steer("ps").stderr


def test_the_socket_speaks_http_and_json(lab, steer):
    task = steer.sandbox()
    [socket] = steer.sockets
    assert stat.S_IMODE(socket.stat().st_mode) == 0o600

    def call(path, *flags):
        return json.loads(lab.shell(curl(socket, path, *flags)).check().stdout)

    assert call("/v1/tasks")["tasks"][0]["id"] == call("/v1/tasks/job")["id"] == "job"
    assert call("/v1/tasks/other")["error"]["type"] == "not-found"
    assert call("/v1/tasks/job/grants", "-d", "nonsense")["error"]["type"] == "bad-request"
    assert call("/v1/tasks/job/grants", "-d", '{"rule":"example.com","for":"1h"}')["seconds"] == 3600
    assert [grant["rule"] for grant in call("/v1/tasks/job/grants")["grants"]] == ["example.com"]
    task.wait().check()


def test_a_mount_does_not_show_the_runtime_folder(steer):
    steer.sandbox(name="other")
    task = steer.start(f"ls -A {steer.folder}/lychgate", "--mount", f"{steer.folder}:rw").wait()
    assert task.check().stdout == ""


def test_a_workload_that_is_handed_the_socket_gets_no_answer(lab, steer):
    steer.sandbox()
    [socket] = steer.sockets
    ask = python(ASK, socket)
    assert lab.shell(ask).check().stdout == "HTTP/1.1 200"
    # This task has another runtime folder, so nothing covers the socket.
    assert lab.run(ask, "--mount", socket).check().stdout == ""


if "root" in USERS:
    def test_another_user_gets_no_answer_even_if_no_file_mode_stops_it(lab, steer):
        steer.sandbox()
        ask = python(ASK, *steer.sockets)
        assert lab.shell(ask).check().stdout == "HTTP/1.1 200"
        assert lab.shell(ask, user="root").check().stdout == ""
