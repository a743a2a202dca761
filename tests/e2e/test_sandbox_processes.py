"""How the workload starts and ends, and the record of the programs that it runs."""
import os
import signal
from pathlib import Path

import pytest

from lab import python, wait_until
from lab.process import is_running, read_proc

# It needs no C library, so it can be built for 32 bits anywhere. The system calls are execve and exit.
EXEC_32 = r"""
    void _start(void)
    {
        static const char *argv[] = {"true", "from 32 bits", 0};
        __asm__ volatile("int $0x80; mov $1, %%eax; mov $1, %%ebx; int $0x80"
                         : : "a"(11), "b"("/bin/true"), "c"(argv), "d"(0));
    }
"""


@pytest.mark.parametrize("command, status, message", [
    ("exit 7", 7, ""),
    ("kill -USR1 $$", 128 + signal.SIGUSR1, ""),
    (["absent"], 127, "absent: command not found"),
    (["./data"], 126, "./data: Permission denied"),
    (["./orphan"], 127, "./orphan: interpreter not found"),
    (["./bare"], 3, ""),
])
def test_the_exit_status_is_a_shells(lab, user, command, status, message):
    lab.write("data", "")
    lab.write("orphan", "#!/absent\n", 0o755)
    lab.write("bare", "exit 3\n", 0o755)
    task = lab.run(command, user=user)
    assert task.status == status and message in task.stderr


def test_orphans_are_reaped(lab, user):
    script = 'pid=$(true & echo $!); while [ -e "/proc/$pid" ]; do sleep 0.01; done'
    lab.run(script, user=user).check()


def test_the_streams_can_be_opened_by_name(lab, user):
    task = lab.run("cat /dev/stdin >/dev/stdout; echo b >/dev/stderr", stdin="a", user=user)
    assert (task.check().stdout, task.stderr) == ("a", "b\n")


def test_no_descriptor_or_ignored_signal_is_inherited(lab, user):
    under = ["sh", "-c", 'trap "" HUP PIPE USR1; exec "$@" 7</dev/null', "sh"]
    task = lab.run("ls /proc/$$/fd; grep -E '^Sig(Ign|Blk)' /proc/self/status | cut -f2", under=under, user=user)
    assert task.check().stdout.split() == ["0", "1", "2", "0" * 16, "0" * 16]


def test_the_workload_cannot_end_or_stop_pid_1(lab, user):
    assert lab.run("kill -KILL 1; kill -STOP 1; kill -TERM 1; /bin/echo alive", user=user).check().stdout == "alive\n"


@pytest.mark.parametrize("end", ["exit", "keeper", "outer shim"])
def test_nothing_is_left_behind(lab, user, end):
    mounts = Path("/proc/thread-self/mountinfo").read_text()
    task = lab.start("touch x; setsid sleep 60 & echo ready; read -r _", "--mount", ".:scratch", user=user)
    assert task.read_line() == "ready"
    family = task.family()
    if end != "exit":
        outer = next(pid for pid in family if read_proc(pid, "comm") == "lychgate-shim\n")
        os.kill(task.pid if end == "keeper" else outer, signal.SIGKILL)
        wait_until(lambda: task.status is not None, "lychgate to end")
    task.wait()
    wait_until(lambda: not any(map(is_running, family)), "every process of the task to end")
    assert Path("/proc/thread-self/mountinfo").read_text() == mounts
    assert not [path for folder in (lab.work, lab.home) for path in folder.rglob("*") if not path.is_dir()]


def test_each_program_is_recorded_once_with_its_arguments(lab, user):
    script = "cd /tmp; env true 'a b' '' é; exit"
    shell, env, true = lab.run(script, user=user).check().events("exec")
    assert (shell["argv"], shell["cwd"], shell["ppid"]) == (["sh", "-c", script], str(lab.work), 1)
    assert (true["argv"], true["cwd"], true["path"]) == (["true", "a b", "", "é"], "/tmp", "/usr/bin/true")
    assert (true["pid"], true["ppid"]) == (env["pid"], shell["pid"])


def test_a_program_waits_until_it_is_on_record(lab):
    task = lab.start("echo ready; read -r _; exec /bin/echo ran")
    assert task.read_line() == "ready"
    pids = task.pids()
    os.kill(pids["proxy"], signal.SIGSTOP)
    task.send("\n")
    wait_until(lambda: "seccomp" in read_proc(pids["workload"], "wchan"), "the exec to wait")
    os.kill(pids["proxy"], signal.SIGKILL)
    assert task.wait().stdout == "ready\n"


def test_a_static_32_bit_program_is_recorded_and_so_is_what_it_runs(lab, user):
    lab.write("exec32.c", EXEC_32)
    lab.shell("gcc -m32 -static -nostdlib -fno-pic -o exec32 exec32.c").check()
    task = lab.run(["./exec32"], user=user).check()
    assert [record["argv"] for record in task.events("exec")] == [["./exec32"], ["true", "from 32 bits"]]


@pytest.mark.parametrize("call, path", [
    ("os.execve(os.open('/usr/bin/true', os.O_RDONLY), argv, {})", "/usr/bin/true"),
    ("os.execv('/proc/self/fd/%d' % os.open('/usr/bin/true', os.O_RDONLY), argv)", "/proc/self/fd/3"),
    ("f = os.memfd_create('m'); os.write(f, open('/bin/true', 'rb').read()); os.execve(f, argv, {})",
     "/memfd:m (deleted)"),
    ("threading.Thread(target=os.execv, args=('/bin/true', argv)).start()", "/bin/true"),
    ("ctypes.CDLL(None).prctl(4, 0); os.execv('/bin/true', argv)", "/bin/true"),
], ids=["by descriptor", "through proc", "from memory", "from a thread", "while not dumpable"])
def test_an_unusual_exec_is_recorded(lab, user, call, path):
    task = lab.run(python(f"import ctypes, os, threading; argv = ['x', 'y']; {call}"), user=user)
    first, second = task.check().events("exec")
    assert (second["path"], second["argv"], second["pid"]) == (path, ["x", "y"], first["pid"])


def test_long_arguments_are_cut_and_marked(lab):
    record = lab.run("/bin/true $(seq 100000)").check().events("exec")[-1]
    assert record["partial"] and record["argv"][:3] == ["/bin/true", "1", "2"] and len(record["argv"]) < 10000


def test_many_programs_at_once_are_all_recorded(lab):
    task = lab.run("for i in $(seq 200); do /bin/true $i & done; wait").check()
    assert sorted(int(record["argv"][1]) for record in task.events("exec", path="/bin/true")) == list(range(1, 201))
