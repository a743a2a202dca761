"""What only Debian's kernel under systemd can show. `make test-vm` runs these first, in this order."""
import json
import os
from pathlib import Path

from lab import python, wait_until
from lab.network import PUBLIC, owner
from lab.process import read_proc

CGROUPS = Path("/sys/fs/cgroup")
NO_SESSION = {"DBUS_SESSION_BUS_ADDRESS": "unix:path=/absent"}


def loaded_modules():
    return {line.split()[0] for line in Path("/proc/modules").read_text().splitlines()}


def remove_when_empty(cgroup):
    wait_until(lambda: "populated 0" in (cgroup / "cgroup.events").read_text(), f"{cgroup} to empty")
    cgroup.rmdir()


def test_an_ordinary_users_first_task_loads_the_native_queue(lab):
    assert not loaded_modules() & {"nfnetlink", "nf_tables"}
    task = lab.run(python(f"""
        import socket
        sender = socket.socket(type=socket.SOCK_DGRAM)
        sender.connect(("{PUBLIC}1", 9))
        sender.send(b"x")
        sender.recv(1)
        """))
    assert "ConnectionRefusedError" in task.stderr and task.events("connect", protocol="udp", verdict="deny")
    assert loaded_modules() & {"nft_queue", "nft_compat", "xt_NFQUEUE"} == {"nft_queue"}


def test_systemd_gives_each_task_a_cgroup_v2_and_takes_it_back(lab, user):
    task = lab.start("echo ready; read -r _ || true", "--memory", "64M", "--cpus", "0.5", "--pids", 20, user=user)
    assert task.read_line() == "ready"
    folder = CGROUPS / read_proc(task.pids()["workload"], "cgroup").strip().removeprefix("0::/")
    assert [(folder / name).read_text().split()[0] for name in ("memory.max", "cpu.max", "pids.max")] == [
        str(64 << 20), "50000", "20"]
    assert folder.parent.match("system.slice/lychgate-*.scope" if user == "root" else "user@*/*/lychgate-*.scope")
    limits = task.wait().check().records[0]["limits"]
    assert {limits[name]["by"] for name in ("memory", "cpus", "pids")} == {"cgroup-v2"}
    wait_until(lambda: not folder.parent.exists(), "the scope to go")


def test_doctor_finds_nothing_missing(lab, user):
    """On a stock machine /var/tmp is on a disk."""
    on_disk = ["unshare", "--mount", "sh", "-c", f'mount --bind {lab.work} /var/tmp && exec "$@"', "sh"]
    checks = json.loads(lab.lychgate("doctor", "--json", user=user, launcher=on_disk).check().stdout)["checks"]
    assert [check for check in checks if check["status"] != "ok"] == []


def test_a_user_with_no_session_has_limits_all_the_same_and_is_told_how_to_get_cgroups(lab):
    report = lab.lychgate("doctor", env=NO_SESSION).check().stdout
    assert "memory by watch, cpus by affinity, pids by rlimit" in report and "loginctl enable-linger" in report


def test_a_task_that_a_desktops_terminal_starts_gets_a_cgroup(lab):
    """A terminal lives below the user's systemd, while a login or a service lives beside it."""
    task = lab.run("true", under=["systemd-run", "--user", "--scope", "--quiet"])
    assert task.check().records[0]["limits"]["memory"]["by"] == "cgroup-v2"


def test_without_systemd_a_delegated_cgroup_is_used(lab, user):
    delegated = CGROUPS / "delegated"
    (CGROUPS / "cgroup.subtree_control").write_text("+memory +pids")
    for folder in (delegated, delegated / "shell"):
        folder.mkdir()
        lab.defer(remove_when_empty, folder)
        for path in (folder, folder / "cgroup.procs", folder / "cgroup.subtree_control"):
            os.chown(path, owner(user), owner(user))
    script = f'echo 0 >{delegated}/shell/cgroup.procs && mount -t tmpfs none /run/systemd && exec "$@"'
    task = lab.run(python("b'x' * (128 << 20)"), "--memory", "48M", user=user,
                   launcher=["unshare", "--mount", "sh", "-c", script, "sh"])
    assert (task.status, task.events("limit", limit="memory")[0]["by"]) == (137, "cgroup-v2")
