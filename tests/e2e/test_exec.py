"""`lychgate exec` runs a second command under all that holds for the workload."""
import select
import signal
import socket

from lab import python, wait_until
from steering import API

STANDING = """grep -E '^(Uid|Gid|Cap|NoNewPrivs|Seccomp)' /proc/self/status; ls /proc/self/fd; pwd; ulimit -a
readlink /proc/self/ns/net /proc/self/ns/mnt /proc/self/ns/pid /proc/self/ns/user; env | sort"""


def test_it_has_the_workloads_confinement_files_and_variables(steer, user):
    steer.user = user
    task = steer.start(f"({STANDING}) >/tmp/standing; echo ready; read -r _; true")
    task.read_line()
    same = steer("exec", "job", "--", "sh", "-c", f"({STANDING}) >/tmp/mine; diff /tmp/standing /tmp/mine")
    assert (same.stdout, same.stderr, same.status) == ("", "", 0)
    assert steer("exec", "job", "touch", "here").status == 1
    task.wait().check()


def test_it_has_its_own_streams_and_status_and_is_on_record(steer):
    task = steer.sandbox()
    guest = steer("exec", "job", "sh", "-c", "tr a-z A-Z; echo oops >&2; exit 7", stdin="hello")
    assert (guest.stdout, guest.stderr, guest.status) == ("HELLO", "oops\n", 7)
    assert task.events("exec", argv=["tr", "a-z", "A-Z"]) and task.events("policy", action="exec")
    assert steer("exec", "job", "no-such-program").status == 127
    assert steer("exec", "job", stdin="echo $((6 * 7))").stdout == "42\n"
    assert task.wait().check().stdout == "ready\n"


def test_it_is_held_to_the_policy(lab, steer):
    api = lab.https(API)
    steer.sandbox("--allow", f"{API}/a")
    guest = steer("exec", "job", "curl", "-sS", f"https://{API}/a", f"https://{API}/b")
    assert "not-allowed" in guest.stdout and [request.target for request in api.requests] == ["/a"]


def test_it_counts_toward_the_limits(steer, user):
    steer.user = user
    task = steer.start("echo ready; sleep 60", "--memory", "64M")
    task.read_line()
    assert steer("exec", "job", *python("import time; held = b'x' * (200 << 20); time.sleep(60)")).status != 0
    assert task.wait().result["limit"] == "memory"


def test_places_are_used_again(lab, steer):
    steer.sandbox()
    lab.shell("for i in $(seq 40); do lychgate exec job true || exit; done", env=steer.env).check()


def test_signals_reach_it_and_it_ends_with_its_client_or_the_task(lab, steer):
    task = steer.sandbox()

    def start():
        guest = lab.spawn(["lychgate", "exec", "job", "sh", "-c", "echo up; exec sleep 60"], env=steer.env)
        guest.read_line()
        return guest

    signalled, lost = start(), start()
    signalled.signal(signal.SIGTERM)
    assert signalled.wait().status == 128 + signal.SIGTERM
    lost.signal(signal.SIGKILL)
    wait_until(lambda: "sleep" not in steer("exec", "job", "sh", "-c", "cat /proc/*/comm").stdout)
    last = start()
    task.wait().check()
    assert last.wait().status == 128 + signal.SIGKILL


def test_the_workload_cannot_point_it_at_a_socket_of_the_host(lab, steer):
    server = socket.socket(socket.AF_UNIX)
    lab.defer(server.close)
    server.bind(str(lab.write("shown/file", "").with_name("socket")))
    server.listen()
    swap = "mv /tmp/a /tmp/moved && mkdir /tmp/a && ln -s /tmp/moved/b/socket /tmp/a/b && echo ready && read -r _"
    assert steer.start(swap, "--mount", "shown:/tmp/a/b").read_line() == "ready"
    client = "import socket; print(socket.socket(socket.AF_UNIX).connect_ex('/tmp/moved/b/socket') == 0)"
    assert steer("exec", "job", *python(client)).check().stdout == "False\n"
    assert not select.select([server], [], [], 0)[0]
