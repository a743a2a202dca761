"""With a terminal, the workload gets a private one that acts like the real one, which is left as it was."""
import os
import select
import signal

import pytest

from lab import python, wait_until
from lab.process import is_running, read_proc
from tmux import Tmux

RUN = "lychgate run --"
# Each says when it is ready in a way that the echo of its command line does not.
READER = """sh -c 'echo re""ady; read -r line; echo "got <$line>"'"""


def test_the_workload_has_a_terminal_of_its_own(terminal, user):
    task = terminal.start("tty && stty size && stat -L -c 'device %r' /dev/stdin && echo hi >/dev/tty", user=user)
    assert int(terminal.expect(r"/dev/\S+\r\n24 80\r\ndevice (\d+)\r\nhi\r\n")[1]) != os.fstat(terminal.slave).st_rdev
    task.wait().check()


def test_a_line_is_edited_and_echoed_once(terminal):
    task = terminal.start("echo ready; cat >/tmp/typed; echo \"<$(cat /tmp/typed)>\"")
    terminal.expect("ready\r\n")
    terminal.type("abx\x7fc\r\x04")
    assert terminal.expect(r"(?s)(.*)<abc>")[1] == "abx\b \bc\r\n"
    task.wait().check()


def test_what_was_typed_ahead_arrives_with_its_end(terminal):
    terminal.type("early\n\x04")
    task = terminal.start("tr a-z A-Z")
    terminal.expect("EARLY")
    task.wait().check()


def test_a_resize_reaches_the_workload(terminal):
    task = terminal.start("trap 'stty size; exit' WINCH; echo ready; sleep 60 & wait")
    terminal.expect("ready")
    terminal.resize(50, 132)
    terminal.expect("50 132")
    task.wait()


def test_ctrl_c_ends_the_workload(terminal):
    task = terminal.start(python("import signal; signal.signal(2, signal.SIG_DFL); print('ready'); signal.pause()"))
    terminal.expect("ready")
    terminal.type("\x03")
    assert (task.wait().status, task.result["ended_by"]) == (130, "signal")


@pytest.mark.parametrize("redirection", ["", "</dev/null", "| (trap '' INT; cat)"])
def test_the_network_survives_a_trapped_ctrl_c(lab, terminal, redirection):
    api = lab.https("api.example.com")
    lab.write("agent.sh", "trap 'curl -s https://api.example.com/; echo; exit' INT; echo ready; sleep 60 & wait")
    terminal.shell(f"lychgate run --allow api.example.com -- sh agent.sh {redirection}")
    terminal.expect("ready")
    terminal.type("\x03")
    terminal.expect("ok\r\n")
    assert len(api.requests) == 1


@pytest.mark.parametrize("line", [
    pytest.param(f"{RUN} {READER}", id="alone"),
    pytest.param(f"{RUN} {READER} | cat", id="in_a_pipeline"),
    pytest.param(f"""sh -c '"$@"; :' - {RUN} {READER}""", id="under_a_script"),
])
def test_ctrl_z_returns_to_the_shell_and_fg_resumes(terminal, line):
    shell = terminal.shell(line)
    terminal.expect("ready")
    terminal.type("\x1a")
    terminal.expect(r"(?s)Stopped.*% ")
    workload = shell.family()[-1]
    wait_until(lambda: "\nState:\tT" in read_proc(workload, "status"), "the workload to stop")
    terminal.type("fg\n")
    wait_until(lambda: "\nState:\tT" not in read_proc(workload, "status"), "the workload to go on")
    terminal.type("more\n")
    terminal.expect(r"(?s)got <more>.*% ")
    assert terminal.settings == terminal.settings_at_start


def test_ctrl_z_with_no_shell_to_return_to_does_nothing(terminal):
    task = terminal.start("trap 'echo continued; exit 0' CONT; echo ready; sleep 60 & wait")
    terminal.expect("ready")
    terminal.type("\x1a")
    terminal.expect("continued")
    task.wait().check()


def test_a_job_in_the_background_leaves_the_keys_to_the_shell(terminal):
    terminal.shell(f"{RUN} {READER} &")
    terminal.expect("ready")
    terminal.type("echo $((6 * 7))\n")
    terminal.expect("42")
    terminal.type("fg\n")
    wait_until(lambda: terminal.settings != terminal.settings_at_start, "the task to take the terminal")
    terminal.type("later\r")
    terminal.expect("got <later>")


def test_a_shell_inside_has_job_control(terminal, user):
    task = terminal.start(["env", "PS1=in> ", "bash", "--norc", "-i"], user=user)
    terminal.expect("in> ")
    terminal.type(READER + "\r")
    terminal.expect("ready")
    terminal.type("\x1a")
    terminal.expect(r"(?s)Stopped.*in> ")
    terminal.type("fg; exit 7\r")
    terminal.expect("read -r line")
    terminal.type("more\r")
    terminal.expect("got <more>")
    assert task.wait().status == 7


@pytest.mark.parametrize("victim", ["workload", "shim", "proxy", "keeper", "relay"])
def test_the_terminal_is_restored_whoever_is_killed(lab, terminal, victim):
    script = f"""{RUN} sh -c 'stty raw; printf ready; exec sleep 60'; echo "status $?"; sleep 60"""
    shell = lab.spawn(script, **terminal.streams)
    terminal.expect("ready")
    assert terminal.settings != terminal.settings_at_start
    family = shell.family()[1:]
    commands = {pid: read_proc(pid, "cmdline") for pid in family}
    keeper, relay = (pid for pid in family if commands[pid].startswith("lychgate\0run"))
    pids = {"keeper": keeper, "relay": relay, "workload": family[-1], "shim": family[-2],
            "proxy": next(pid for pid in family if "internal-proxy" in commands[pid])}
    os.kill(pids[victim], signal.SIGKILL)
    terminal.expect(f"status {137 if victim in ('workload', 'keeper') else 125}")
    wait_until(lambda: not any(map(is_running, family)), "every process of the task to end")
    assert terminal.settings == terminal.settings_at_start


def test_the_screen_is_put_back_after_a_killed_program(terminal):
    terminal.start(r"printf '\033[?1049h\033[?25l\033[?2004h\033[?2004ldrawn'; kill -9 $$").wait()
    assert terminal.expect(r"drawn(.*\[m)")[1] == "\033[?1049l\033[?25h\033[m"


def test_the_workload_cannot_type_into_the_outer_terminal(terminal, user):
    task = terminal.start(python("""
        import fcntl, termios
        for byte in b"id\\n":
            try:
                fcntl.ioctl(open("/dev/tty"), termios.TIOCSTI, bytes([byte]))
            except OSError as error:
                print(error.strerror)
    """), user=user)
    terminal.expect("not permitted")
    task.wait().check()
    assert not select.select([terminal.slave], [], [], 0)[0]


def test_a_closed_terminal_hangs_up_on_the_workload(terminal):
    task = terminal.start("echo ready; exec sleep 60")
    terminal.expect("ready")
    terminal.close()
    assert (task.wait().status, task.records[-1]["event"]) == (129, "task.end")


def test_no_output_is_lost_at_the_end(terminal):
    task = terminal.start("seq 20000")
    assert terminal.expect(r"(?s)\A.*\n20000\r\n")[0].split() == [str(number) for number in range(1, 20001)]
    task.wait().check()


def test_output_to_a_pipe_stays_plain_while_input_is_a_terminal(lab, terminal):
    streams = {name: value for name, value in terminal.streams.items() if name != "stdout"}
    task = lab.start("test -t 0 && ! test -t 1 && echo ready && cat", **streams)
    assert task.read_line() == "ready"
    assert terminal.settings == terminal.settings_at_start
    terminal.type("one\ntwx\x7fo\n\x04")
    assert task.wait().check().output == b"ready\none\ntwo\n"
    assert terminal.expect(r"(?s)\A.*o\r\n")[0] == "one\r\ntwx\b \bo\r\n"


def test_input_from_a_pipe_leaves_the_keys_alone(terminal):
    terminal.shell(f"echo piped | {RUN} sh -c 'test -t 1 && ! test -t 0 && tr a-z A-Z'\necho $((6 * 7))")
    terminal.expect(r"(?s)PIPED\r\n.*42")


def test_a_password_prompt_works_in_a_pipeline(lab, terminal):
    lab.write("ask.py", "import getpass; print(getpass.getpass('word? ').upper())")
    terminal.shell(f"echo | {RUN} /usr/bin/python3 ask.py | cat")
    terminal.expect(r"word\? ")
    terminal.type("sesame\n")
    terminal.expect(r"(?s)SESAME.*% ")
    assert "sesame" not in terminal.shown and terminal.settings == terminal.settings_at_start


def test_a_pager_further_down_keeps_the_keys(lab, terminal):
    lab.write("pager.py", """
        import os, select, sys, time, tty
        keys = os.open("/dev/tty", os.O_RDONLY)
        sys.stdin.readline()
        tty.setcbreak(keys)
        print("paging", flush=True)
        select.select([keys], [], [])
        time.sleep(0.1)
        print("key", os.read(keys, 1), flush=True)
    """)
    terminal.shell(f"{RUN} sh -c 'echo line; sleep 60' | /usr/bin/python3 pager.py")
    terminal.expect("paging")
    terminal.type("q")
    terminal.expect("key b'q'")


def test_vim_and_bash_work_under_tmux(lab):
    tmux = Tmux(lab, 90, 30)

    def type_and_expect(keys, text):
        tmux.type(*keys)
        tmux.expect(text)

    type_and_expect(["lychgate run --write -- env PS1=in''side: bash --norc", "Enter"], "inside:")
    type_and_expect(["vim.tiny -u NONE -N notes.txt", "Enter"], "~\n~")
    type_and_expect(["ihello", "Escape", ":w", "Enter"], "written")
    type_and_expect(["C-z"], "Stopped")
    type_and_expect(["fg", "Enter"], "hello")
    tmux("resize-window", "-x", "71", "-y", "20")
    wait_until(lambda: tmux("send-keys", ":set columns?", "Enter") or "columns=71" in tmux("capture-pane", "-p"))
    type_and_expect([":q", "Enter"], "Stopped")
    type_and_expect(["clear; exit", "Enter"], "outer>")
    assert (lab.work / "notes.txt").read_text() == "hello\n"


def test_exec_gives_a_shell_with_job_control_on_a_terminal_of_its_own(lab, terminal, steer):
    steer.sandbox()
    shell = lab.spawn(["lychgate", "exec", "job"], **steer.options(terminal.streams))
    terminal.type('stty size; echo "<$TERM>"; sh -c \'echo re""ady; exec sleep 60\'\r')
    terminal.expect(r"(?s)24 80.*<xterm>.*ready")
    terminal.type("\x1a")
    terminal.expect("Stopped")
    terminal.type("kill -9 %1; disown -a; exit 3\r")
    assert shell.wait().status == 3
    assert terminal.settings == terminal.settings_at_start


def test_a_terminal_that_closes_ends_a_task_that_sighup_would_reload(terminal):
    task = terminal.start("trap 'exit 9' HUP; echo ready; while :; do sleep 0.05; done", policy="allow: []")
    terminal.expect("ready")
    task.signal(signal.SIGHUP)
    wait_until(lambda: task.events("policy", action="reload"))
    terminal.close()
    assert task.wait().status == 9 and len(task.events("policy")) == 1
