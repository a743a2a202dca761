"""What the kernel refuses the workload, and what keeps working all the same."""
import json
import os
import textwrap

import pytest

from lab import python
from lab.process import read_proc

NESTED = {"sandbox": {"nested": True}}

PROBE = """
    import ctypes, errno, fcntl, json, os, socket, sys, termios
    from socket import AF_NETLINK, SOCK_DGRAM, SOCK_RAW
    libc, seccomp = ctypes.CDLL(None, use_errno=True), ctypes.CDLL("libseccomp.so.2")
    terminal = os.openpty()[1]
    open("/tmp/file", "w").close()

    def call(name, *arguments):
        number = seccomp.seccomp_syscall_resolve_name(name.encode()) if isinstance(name, str) else name
        words = [ctypes.c_long(word) if isinstance(word, int) else word for word in [number, *arguments, 0, 0, 0, 0]]
        if libc.syscall(*words) < 0:
            raise OSError(ctypes.get_errno(), name)

    def outcome(code):
        try:
            eval(code)
            return "ok"
        except OSError as error:
            return errno.errorcode[error.errno]

    print(json.dumps({code: outcome(code) for code in sys.argv[1:]}))
"""

OUTCOMES = {
    **{f"call('{name}')": "ENOSYS" for name in
       ("io_uring_setup", "keyctl", "add_key", "request_key", "bpf", "perf_event_open", "userfaultfd", "syslog")},
    **{f"socket.socket({family}, SOCK_DGRAM)": "EAFNOSUPPORT" for family in
       ("socket.AF_VSOCK", "socket.AF_PACKET", "socket.AF_ALG", "socket.AF_KEY")},
    "call('socket', 1 << 32 | socket.AF_VSOCK, socket.SOCK_STREAM)": "EAFNOSUPPORT",
    "socket.socket(AF_NETLINK, SOCK_RAW, 12)": "EAFNOSUPPORT",
    "socket.socket(socket.AF_INET, SOCK_RAW, 1)": "EPERM",
    "socket.socket(AF_NETLINK, SOCK_RAW, socket.NETLINK_ROUTE)": "ok",
    "socket.socketpair()": "ok",
    # On what is no terminal these would give ENOTTY, so the answer is the filter's own.
    "fcntl.ioctl(0, termios.TIOCSTI, b'x')": "EPERM",
    "fcntl.ioctl(0, termios.TIOCLINUX, b'x')": "EPERM",
    "call('ioctl', 0, 1 << 32 | termios.TIOCSTI, b'x')": "EPERM",
    "termios.tcgetattr(terminal)": "ok",
    "os.chmod('/tmp/file', 0o4755)": "EPERM",
    "os.fchmod(os.open('/tmp/file', os.O_RDONLY), 0o2755)": "EPERM",
    "os.open('/tmp/new', os.O_CREAT, 0o4755)": "EPERM",
    "os.open('/tmp', os.O_TMPFILE | os.O_WRONLY, 0o4755)": "EPERM",
    "os.mknod('/tmp/node', 0o4755)": "EPERM",
    "call(452, -100, b'/tmp/file', 0o4755)": "ENOSYS",
    "os.chmod('/tmp/file', 0o1777)": "ok",
    "call('mount', b'x', b'/tmp', b'tmpfs')": "EPERM",
    "open('/proc/1/environ')": "EACCES",
    "open('/proc/1/mem')": "EACCES",
    "os.readlink('/proc/1/fd/3')": "EACCES",
}


def probe(lab, codes, *flags, **options):
    return json.loads(lab.run(python(PROBE, *codes), *flags, **options).check().stdout)


@pytest.mark.parametrize("policy", [None, NESTED], ids=["plain", "nested"])
def test_dangerous_calls_are_refused(lab, user, policy):
    assert probe(lab, OUTCOMES, policy=policy, user=user) == OUTCOMES


def test_the_workload_has_its_own_namespaces_no_capability_and_is_not_the_hosts_root(lab, user):
    pids = lab.sandbox(user=user).pids()
    for kind in ("user", "net", "mnt", "pid", "ipc", "uts", "cgroup"):
        assert os.readlink(f"/proc/{pids['workload']}/ns/{kind}") != os.readlink(f"/proc/{pids['keeper']}/ns/{kind}")
    workload, shim = ({line.split(":")[0]: line.split()[1:] for line in read_proc(pids[name], "status").splitlines()}
                      for name in ("workload", "shim"))
    assert {int(workload[name][0], 16) for name in ("CapInh", "CapPrm", "CapEff", "CapBnd", "CapAmb")} == {0}
    assert (workload["NoNewPrivs"], workload["Seccomp"]) == (["1"], ["2"])
    assert int(shim["CapPrm"][0], 16).bit_count() == 2
    assert user != "root" or "0" not in workload["Uid"] + workload["Gid"] + workload["Groups"] + shim["Uid"]


def test_of_the_roots_of_a_user_namespace_only_the_machines_own_is_refused(lab, user):
    task = lab.run("echo ran", user=user, under=["unshare", "--map-root-user"])
    assert (task.status, task.stdout) == ((125, "") if user == "root" else (0, "ran\n"))
    assert ("start lychgate outside this user namespace" in task.stderr) == (user == "root")


def test_user_namespaces_are_off_unless_the_policy_asks(lab, user):
    assert "No space left" in lab.run("unshare --user true", user=user).stderr
    lab.run("unshare --user true", policy=NESTED, user=user).check()


def test_bubblewrap_works_inside_and_is_on_record(lab, user):
    task = lab.run("bwrap --unshare-all --ro-bind / / --dev /dev --proc /proc --tmpfs /tmp echo ran", policy=NESTED,
                   user=user)
    assert task.check().stdout == "ran\n" and task.events("exec", argv=["echo", "ran"])


def test_nesting_gives_no_way_to_leave_a_privileged_file_of_roots(lab, user):
    codes = ["call('openat2')", "os.setxattr('/tmp/file', 'user.a', b'b')"]
    outcomes = probe(lab, codes, "--write", policy=NESTED, user=user)
    assert (list(outcomes.values()) == ["ENOSYS", "ENOTSUP"]) == (user == "root")


@pytest.mark.parametrize("script", [
    "echo 'int main(void) {}' >a.c && gcc -g a.c && gdb -batch -ex 'b main' -ex run -ex c a.out | grep normally",
    "strace -f -o trace sh -c /bin/true && grep -q 'execve(\"/bin/true' trace",
    "node -e 'let n = 0; for (let i = 0; i < 1e7; i++) n += i; require(\"child_process\").execSync(\"true\")'",
    "ssh -G example.com | grep -q '^hostname example.com'",
    "git init -q r && cd r && git -c user.name=a -c user.email=a@example.com commit -q --allow-empty -m m",
    "script -qec 'tty | grep -q /dev/pts/0' /dev/null",
    textwrap.dedent("""
        /usr/bin/python3 -c '
        import asyncio, multiprocessing
        async def main():
            assert await (await asyncio.create_subprocess_exec("true")).wait() == 0
        asyncio.run(main())
        assert multiprocessing.Pool(2).map(abs, [-1, -2]) == [1, 2]'
    """).strip(),
], ids=["gcc and gdb", "strace", "node", "ssh", "git", "a pty", "asyncio and multiprocessing"])
def test_everyday_programs_keep_working(lab, user, script):
    lab.run(f"cd && {script}", user=user).check()
