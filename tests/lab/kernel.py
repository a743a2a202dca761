"""The system calls that Python 3.11 lacks."""
import contextlib
import ctypes
import os
from pathlib import Path
from typing import Iterator

CLONE_NEWNS, CLONE_NEWUSER, CLONE_NEWNET = 0x20000, 0x10000000, 0x40000000
MS_BIND, MS_REC, MS_PRIVATE = 0x1000, 0x4000, 0x40000

_libc = ctypes.CDLL(None, use_errno=True)


def _call(name: str, *arguments: object) -> None:
    if getattr(_libc, name)(*arguments) < 0:
        number = ctypes.get_errno()
        raise OSError(number, f"{name}{arguments}: {os.strerror(number)}")


def unshare(flags: int) -> None:
    _call("unshare", flags)


def mount(source: str | Path, target: str | Path, kind: str = "", flags: int = 0, options: str = "") -> None:
    _call("mount", os.fsencode(source), os.fsencode(target), kind.encode(), ctypes.c_ulong(flags), options.encode())


def bind(source: str | Path, target: str | Path) -> None:
    mount(source, target, flags=MS_BIND | MS_REC)


def unmount(target: str | Path) -> None:
    _call("umount2", os.fsencode(target), 2)  # MNT_DETACH


def open_network(pid: int | str = "thread-self") -> int:
    return os.open(f"/proc/{pid}/ns/net", os.O_RDONLY)


@contextlib.contextmanager
def in_network(namespace: int) -> Iterator[None]:
    """Sockets and processes that this thread makes within the block belong to `namespace`."""
    before = open_network()
    try:
        _call("setns", namespace, CLONE_NEWNET)
        yield
    finally:
        _call("setns", before, CLONE_NEWNET)
        os.close(before)


def read_memory(pid: int, start: int, end: int) -> bytes:
    """Unlike /proc/PID/mem, this is open to an ordinary user's lab when the process is not dumpable."""
    data, vector, one = ctypes.create_string_buffer(end - start), ctypes.c_size_t * 2, ctypes.c_ulong(1)
    _call("process_vm_readv", pid, vector(ctypes.addressof(data), len(data)), one, vector(start, len(data)), one,
          ctypes.c_ulong(0))
    return data.raw


def is_real_root() -> bool:
    """Whether this process can become another user, which the root of a one-user namespace cannot."""
    return os.geteuid() == 0 and Path("/proc/self/uid_map").read_text().split()[2:] != ["1"]


def become_root() -> None:
    """Makes an ordinary user the root of a new user namespace. Call it before the first thread starts."""
    user, group = os.geteuid(), os.getegid()
    if user == 0:
        return
    try:
        unshare(CLONE_NEWUSER)
        Path("/proc/self/setgroups").write_text("deny")
        Path("/proc/self/uid_map").write_text(f"0 {user} 1")
        Path("/proc/self/gid_map").write_text(f"0 {group} 1")
    except OSError as error:
        raise SystemExit(f"The lab cannot make a user namespace ({error}). On Ubuntu 24.04, put\n"
                         "tests/lab/permit before this command. Elsewhere, `lychgate doctor` gives the fix.") from error
