"""Moves this process onto the lab's host: private mounts, its own /etc files, and one cable, to the lab's internet."""
import os
import re
import subprocess
from pathlib import Path

from . import kernel

CHECKOUT = Path(__file__).resolve().parents[2]
ROOT = Path("/srv/lab")
HOME = ROOT / "home"
CLIENTS = ROOT / "clients"
PATH = f"{ROOT}/bin:/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin"

ORDINARY_USER = "alice"
USER_IDS = {ORDINARY_USER: 60321, "root": 0}
# Whom a task can be run as. lychgate's root maps the workload to another user, so it takes a real root.
USERS = list(USER_IDS) if kernel.is_real_root() else [ORDINARY_USER]

# lychgate refuses the ranges that are set aside for documentation and tests, so these are of the public class.
# They exist only in the lab's two namespaces, from which no interface leads anywhere else.
HOST_ADDRESS, ROUTER = "29.0.0.2", "29.0.0.1"
HOST_ADDRESS6, ROUTER6 = "2a0f:1ab::2", "2a0f:1ab::1"
PUBLIC, PUBLIC6, PRIVATE = "29.1.0.", "2a0f:1ab:1::", "10.9.0."

HOST_WIRING = """
link set lo up
link add eth0 index 2 type veth peer name eth0 index 3 netns {internet}
address add {HOST_ADDRESS}/24 dev eth0
address add {HOST_ADDRESS6}/64 dev eth0 nodad
link set eth0 up
route add {PUBLIC}0/24 via {ROUTER}
route add {PRIVATE}0/24 via {ROUTER}
route add {PUBLIC6}/64 via {ROUTER6}
"""
INTERNET_WIRING = f"""
link set lo up
address add {ROUTER}/24 dev eth0
address add {ROUTER6}/64 dev eth0 nodad
link set eth0 up
route add local {PUBLIC}0/24 dev lo
route add local {PRIVATE}0/24 dev lo
route add local {PUBLIC6}/64 dev lo
"""


def _new_network() -> int:
    kernel.unshare(kernel.CLONE_NEWNET)
    for name, value in (("ipv6/conf/default/accept_dad", "0"), ("ipv4/ip_unprivileged_port_start", "0")):
        Path("/proc/sys/net", name).write_text(value)
    return kernel.open_network()


def _wire(script: str, *descriptors: int) -> None:
    subprocess.run(["ip", "-batch", "-"], input=script.strip() + "\n", text=True, check=True, env={"PATH": PATH},
                   pass_fds=descriptors)


def enter_networks() -> dict[str, int]:
    """Makes the namespaces "host" and "internet", and leaves the calling thread in the first."""
    internet = _new_network()
    Path("/proc/sys/net/ipv6/ip_nonlocal_bind").write_text("1")
    host = _new_network()
    _wire(HOST_WIRING.format(internet=f"/proc/self/fd/{internet}", **globals()), internet)
    with kernel.in_network(internet):
        _wire(INTERNET_WIRING)
    return {"host": host, "internet": internet}


def _can_map_ids_on_tmpfs() -> bool:
    return [int(part) for part in re.findall(r"\d+", os.uname().release)[:2]] >= [6, 3]


def _mount_ext4_in_memory(folder: Path) -> None:
    """The kernel frees the image and its loop device along with the mount."""
    image = folder.with_suffix(".ext4")
    folder.mkdir()
    for command in (["mkfs.ext4", "-q", "-O", "^has_journal", "-m", "0", image, "8G"],
                    ["mount", "--no-mtab", "-o", "loop,noinit_itable", image, folder]):
        subprocess.run(command, check=True, env={"PATH": PATH}, stdout=subprocess.DEVNULL)
    image.unlink()


def enter_mounts() -> None:
    """Gives the calling thread private mounts with ROOT in memory, so that labs neither meet nor leave files."""
    kernel.unshare(kernel.CLONE_NEWNS)
    kernel.mount("", "/", flags=kernel.MS_REC | kernel.MS_PRIVATE)
    checkout = os.open(CHECKOUT, os.O_PATH)
    kernel.mount("lab", ROOT.parent, "tmpfs", options="mode=755")
    if not CHECKOUT.exists():
        CHECKOUT.mkdir(parents=True)
        kernel.bind(f"/proc/self/fd/{checkout}", CHECKOUT)
    os.close(checkout)
    # A task that root starts can write only to a file system with idmapped mounts.
    if kernel.is_real_root() and not _can_map_ids_on_tmpfs():
        _mount_ext4_in_memory(ROOT)
    for folder in (ROOT / "bin", ROOT / "etc", CLIENTS):
        folder.mkdir(parents=True)
    if (CHECKOUT / "build/clients").exists():
        kernel.bind(CHECKOUT / "build/clients", CLIENTS)
    # Servers that are killed leave their shared memory behind.
    kernel.mount("lab", "/dev/shm", "tmpfs")
    # Where `attach` names the namespaces of interfaces.
    if kernel.is_real_root():
        Path("/run/netns").mkdir(exist_ok=True)
        kernel.mount("lab", "/run/netns", "tmpfs")
    # A name service cache would answer from outside the lab.
    if Path("/run/nscd").exists():
        kernel.mount("lab", "/run/nscd", "tmpfs")


def _accounts(name: str, line: str) -> str:
    """The machine's accounts, which servers need, with the lab's two in place of any of the same name."""
    others = [old for old in Path("/etc", name).read_text().splitlines() if old.split(":")[0] not in USER_IDS]
    return "\n".join([line.format(name=user, id=number) for user, number in USER_IDS.items()] + others) + "\n"


def etc_files() -> dict[str, str]:
    return {
        "resolv.conf": f"nameserver {ROUTER}\n",
        "hosts": "127.0.0.1 localhost\n::1 localhost\n",
        "nsswitch.conf": "passwd: files\ngroup: files\nshadow: files\nhosts: files dns\n",
        "passwd": _accounts("passwd", f"{{name}}:*:{{id}}:{{id}}::{HOME}:/bin/sh"),
        "group": _accounts("group", "{name}:x:{id}:"),
    }


def as_user(user: str) -> list[str]:
    """The start of a command line that runs the rest as `user`, in the same process, for as long as we live."""
    number = USER_IDS[user]
    tied = ["setpriv", "--pdeathsig=KILL"]
    if number == 0:
        return tied
    if kernel.is_real_root():
        return tied + [f"--reuid={number}", f"--regid={number}", "--clear-groups"]
    return ["unshare", f"--map-user={number}", f"--map-group={number}"] + tied


def session(user: str) -> dict[str, str]:
    """The variable that leads to the user's systemd, which the machine of `make test-vm` runs for the ordinary one."""
    bus = Path(f"/run/user/{USER_IDS[user]}/bus")
    return {"DBUS_SESSION_BUS_ADDRESS": f"unix:path={bus}"} if os.access(bus, os.W_OK) else {}


def owner(user: str) -> int:
    """The id to give a file so that it belongs to `user`."""
    return USER_IDS[user] if kernel.is_real_root() else 0
