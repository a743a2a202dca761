"""Whichever step of the set-up fails, the workload never starts. strace makes each system call fail in turn."""
import collections
import re

import pytest

from lab.network import ORDINARY_USER
from repositories import IDENTITY, NEW, each_fails

pytestmark = pytest.mark.release

STEPS = {
    "processes": "clone clone3 vfork unshare setns setsid socketpair pipe2 close_range sethostname",
    "mounts": "mount umount2 fsopen fsconfig fsmount open_tree move_mount mount_setattr pivot_root chdir fchdir",
    "network": "socket bind listen setsockopt sendto sendmsg",
    "privileges": "setgroups setresgid setresuid capset prctl seccomp "
                  "landlock_create_ruleset landlock_add_rule landlock_restrict_self",
}
# A failed question about the kernel leads to a second way. That must not work either, so such a call keeps failing.
QUESTION = re.compile(r"LANDLOCK_CREATE_RULESET_VERSION|SECCOMP_GET_|SECCOMP_SET_MODE_FILTER, [\w|]+, NULL")
# lychgate's processes closing descriptors of their own, for which the C library has a second way.
TIDYING = re.compile(r"close_range\(\d+, \d+, 0")


def run_traced(lab, user, calls, *options):
    """Returns the task, and the (pid, call, rest of the line) of each call that was made before the workload began."""
    trace = lab.home / "trace"
    strace = ["strace", "--follow-forks", "--output", trace, "--trace", ",?".join(["execve", *calls])]
    task = lab.run(["/bin/echo", "ran"], "--write", "--allow", "localhost:8080", user=user, under=strace + [*options])
    # strace gives up, with a status of its own, if a process is killed just as it takes hold of it.
    if task.stdout == "" and "strace: ptrace(PTRACE_LISTEN" in task.stderr:
        return run_traced(lab, user, calls, *options)
    set_up = trace.read_text().partition('execve("/bin/echo"')[0]
    return task, [made for made in re.findall(r"^(\d+) +(\w+)(\(.*)", set_up, re.MULTILINE) if made[1] in calls]


@pytest.mark.parametrize("step", STEPS)
def test_the_workload_never_starts_after_a_failed_step(lab, user, step):
    task, made = run_traced(lab, user, STEPS[step].split())
    assert task.check().stdout == "ran\n" and made

    # strace counts each process's calls apart.
    counts, turns = collections.Counter(), {}
    for pid, call, arguments in made:
        counts[pid, call] += 1
        if not TIDYING.match(call + arguments):
            turns.setdefault((call, counts[pid, call]), arguments)

    faults = []
    for (call, turn), arguments in turns.items():
        when = f"{turn}+" if QUESTION.search(arguments) else turn
        task, _ = run_traced(lab, user, [call], "--seccomp-bpf", f"--inject={call}:error=EIO:when={when}")
        if (task.status, task.stdout) != (125, "") or "lychgate: " not in task.stderr:
            faults.append(f"{call} {turn} {arguments}: status {task.status}, {task.stdout!r}, {task.stderr!r}")
    assert not faults, "\n".join(faults)


def test_a_file_that_cannot_be_opened_for_now_is_not_left_unguarded(lab):
    """Fails each of the keeper's listings and readings of the mount, as when the machine has no descriptors left."""
    lab.shell(NEW + "new .; git config core.hooksPath hooks; mkdir hooks; touch check; ln -s ../check hooks/pre-commit",
              env={"GIT_CONFIG_GLOBAL": lab.write(lab.home / "config", IDENTITY)}).check()
    lab.write(".env.local", "hunter2")
    trace = lab.home / "trace"

    def run(*options):
        strace = ["strace", "--output", trace, "--trace=openat,openat2", *options]
        return lab.run(each_fails("grep -q hunter2 .env.local", "touch hooks/new", "touch check"), "--write",
                       under=strace)

    assert run().check().stdout == ""
    openings = trace.read_text().partition("O_APPEND")[0]
    for call, kind in ("openat", "O_NONBLOCK|O_CLOEXEC|O_DIRECTORY"), ("openat2", ""):
        made = re.findall(rf"^{call}\(.*", openings, re.MULTILINE)
        turns = [turn for turn, line in enumerate(made, 1) if kind in line]
        assert turns
        for turn in turns:
            task = run(f"--inject={call}:error=ENFILE:when={turn}")
            assert task.stdout == "" and (task.status == 0 or "Too many open files" in task.stderr), (call, turn)


def test_renames_cannot_keep_the_shim_looking_for_a_program(lab):
    """During renames, the kernel answers EAGAIN for a path with "..". A shim that retried would watch no limit."""
    _, made = run_traced(lab, ORDINARY_USER, ["openat2"])
    turn = max(collections.Counter(pid for pid, _, _ in made).values())
    fault = f"--inject=openat2:error=EAGAIN:when={turn + 1}+"
    task, _ = run_traced(lab, ORDINARY_USER, ["openat2"], "--seccomp-bpf", fault)
    assert task.check().stdout == "ran\n" and task.events("exec", path="/bin/echo")
    assert (lab.home / "trace").read_text().count("INJECTED") == 1
