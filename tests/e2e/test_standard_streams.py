"""The workload's standard streams are its own, and behave as the caller's would."""
import os
import signal

import pytest

from lab import python, wait_until

RUN = "lychgate run --"


def test_bytes_pass_unchanged_both_ways(lab, user):
    data = os.urandom(5 << 20)
    assert lab.run(["cat"], stdin=data, user=user).check().output == data


def test_output_and_errors_stay_apart(lab):
    task = lab.run("echo out; echo err >&2").check()
    assert (task.stdout, task.stderr) == ("out\n", "err\n")


def test_output_and_errors_in_one_file_stay_in_order(lab):
    lab.shell(f"{RUN} sh -c 'for n in $(seq 500); do echo $n; echo -$n >&2; done' >both 2>&1").check()
    assert (lab.work / "both").read_text().split() == [f"{sign}{n}" for n in range(1, 501) for sign in ("", "-")]


def test_the_streams_can_be_opened_by_name(lab, user):
    assert lab.run("cat /dev/stdin >/dev/stderr", stdin="named", user=user).check().stderr == "named"


def test_the_callers_files_cannot_be_reopened(lab, user):
    kept, log = lab.write(lab.home / "input", "kept\n"), lab.write(lab.home / "log", "earlier\n")
    lab.shell(f"{RUN} sh -c 'echo spoilt >/proc/self/fd/0; echo new >/proc/self/fd/1' <{kept} >>{log}", user=user)
    assert (kept.read_text(), log.read_text()) == ("kept\n", "earlier\nnew\n")


def test_the_workload_cannot_feed_the_next_reader_of_its_input(lab):
    shell = lab.shell(f"echo script | {{ {RUN} sh -c 'cat >/dev/null; echo planted >/proc/self/fd/0'; cat; }}")
    assert shell.check().stdout == ""


def test_no_other_descriptor_gets_in(lab):
    assert lab.shell(f"{RUN} sh -c 'ls /proc/$$/fd' 3</dev/null 7>/dev/null").check().stdout.split() == ["0", "1", "2"]


@pytest.mark.parametrize("feed", ["{} <numbers", "cat numbers | {}"], ids=["file", "pipe"])
def test_input_that_was_not_read_is_left_for_the_next_reader(lab, feed):
    numbers = "".join(f"{number}\n" for number in range(100000))
    lab.write("numbers", numbers)
    steps = f"""{{ {RUN} true; {RUN} sh -c 'read -r line; echo "$line"'; {RUN} head -c 9999; cat; }}"""
    assert lab.shell(feed.format(steps)).check().stdout == numbers


def test_input_survives_a_workload_that_enlarges_its_pipe(lab):
    data = os.urandom(300000)
    copy = python("""
        import fcntl, sys
        first = sys.stdin.buffer.raw.read(1)
        fcntl.fcntl(0, fcntl.F_SETPIPE_SZ, 1 << 17)
        sys.stdout.buffer.write(first + sys.stdin.buffer.read())
    """)
    assert lab.run(copy, stdin=data).check().output == data


def test_a_reader_that_has_seen_enough_ends_the_workload(lab):
    shell = lab.shell(["bash", "-c", f"{RUN} yes | head -n 1; echo ${{PIPESTATUS[0]}}"])
    assert (shell.stdout, shell.stderr) == ("y\n141\n", "")


def test_a_slow_reader_gets_everything(lab):
    assert lab.shell(f"{RUN} head -c 120000 /dev/zero | {{ sleep 0.7; wc -c; }}").stdout == "120000\n"


def test_output_that_cannot_be_written_is_a_failure(lab):
    shell = lab.shell(f"{RUN} echo lost >/dev/full")
    assert shell.status == 125 and "No space left" in shell.stderr


def test_closed_streams_do_no_harm(lab):
    lab.shell("lychgate run --audit log -- sh -c 'cat; echo out; echo err >&2' <&- >&- 2>&-").check()
    assert all(line.startswith('{"v":1,') for line in (lab.work / "log").read_text().splitlines())


@pytest.mark.parametrize("name", ["HUP", "INT", "QUIT", "TERM", "USR1", "USR2"])
def test_a_signal_is_passed_on(lab, name):
    task = lab.start(f"trap 'exit 9' {name}; echo ready; sleep 60 & wait")
    assert task.read_line() == "ready"
    task.signal(getattr(signal, f"SIG{name}"))
    assert (task.wait().status, task.result["ended_by"]) == (9, "exit")


def test_a_signal_ends_a_task_whose_reader_is_stuck(lab):
    reader, writer = os.pipe()
    lab.defer(os.close, reader)
    task = lab.start("head -c 100000 /dev/zero; echo written >&2; exec sleep 60", stdout=writer)
    os.close(writer)
    wait_until(lambda: task.stderr)
    task.signal(signal.SIGTERM)
    assert (task.wait().status, task.result["ended_by"]) == (143, "signal")
