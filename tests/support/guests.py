"""Namespaces, containers and machines for `lychgate attach`, all made of this machine's own files."""
import json
import os
import shutil

import pytest

from doors import Door, Served
from lab import USERS, Namespace, Task, kernel, wait_until
from lab.namespace import ROOTLESS
from lab.network import CHECKOUT, ORDINARY_USER
from lab.wire import TIMEOUT_S

GATEWAY, GUEST, PREFIX, CABLE = "10.77.0.1", "10.77.0.2", "/24", "guests0"
FETCH = """
mkdir -p /etc/lychgate
curl -fsS -o /etc/lychgate/ca.pem http://lychgate.internal/ca.pem
set -a; eval "$(curl -fsS http://lychgate.internal/env)"; set +a
"""
BOOT_S = 6 * TIMEOUT_S
# In a pid namespace of its own, nothing that a program starts can outlive it.
ALONE = ["setpriv", "--pdeathsig=KILL", "unshare", "--pid", "--kill-child", "--mount-proc"]
SLOW = [pytest.mark.clients]
ON_DEBIANS_KERNEL = [pytest.mark.clients, pytest.mark.vm]


def plug_in(lab):
    """A guest with static settings, at the far end of the veth CABLE."""
    guest = Namespace(lab, "root", GATEWAY)
    lab.shell(["ip", "link", "add", CABLE, "type", "veth", "peer", "name", "eth0", "netns", guest.pid],
              user="root").check()
    lab.defer(lambda: lab.shell(f"ip link delete {CABLE}; ip -all netns delete", user="root"))
    guest.shell(f"""set -e; ip link set lo up; ip link set eth0 up
        ip address add {GUEST}{PREFIX} dev eth0; ip route add default via {GATEWAY}""").check()
    return guest


def attach_cable(lab, *flags, **options):
    return lab.gateway("attach", "--interface", CABLE, "--address", GATEWAY + PREFIX, *flags, user="root", **options)


def make_root(lab):
    """A root file system that has only to be given /usr."""
    root = lab.files / "root"
    for folder in "usr", "etc", "tmp", "proc", "dev", "sys":
        (root / folder).mkdir(parents=True, exist_ok=True)
    for name in "bin", "sbin", "lib", "lib64":
        if not (root / name).is_symlink():
            (root / name).symlink_to(f"usr/{name}")
    return root


def make_bundle(lab, script, network):
    """For an OCI runtime. `network` is the path of a namespace, or None for a new one."""
    config = {
        "ociVersion": "1.0.2",
        "root": {"path": str(make_root(lab))},
        "process": {"args": ["sh", "-c", script], "cwd": "/", "user": {"uid": 0, "gid": 0}, "env": ["PATH=/usr/bin"]},
        "mounts": [{"destination": "/proc", "type": "proc", "source": "proc"},
                   {"destination": "/dev", "type": "tmpfs", "source": "dev"},
                   {"destination": "/usr", "type": "bind", "source": "/usr", "options": ["rbind", "ro"]}],
        "linux": {"namespaces": [{"type": "pid"}, {"type": "mount"},
                                 {"type": "network"} | ({"path": network} if network else {})]},
    }
    return lab.write(lab.files / "config.json", json.dumps(config)).parent


def run_gvisor(lab, bundle, network):
    runsc = ["runsc", "--root", lab.files / "state", "--ignore-cgroups", f"--network={network}"]
    return lab.spawn([*runsc, "run", "--bundle", bundle, "guest"], user="root").wait(BOOT_S).check().stdout


class Podman:
    """podman with the hook, keeping all its state in the lab. With the script, whatever it left running ends."""

    def __init__(self, lab, user):
        self.lab, self.user, self.log = lab, user, lab.home / "container.jsonl"
        self.result_file, self.runtime = lab.home / "container.json", lab.home / "run"
        shutil.copy(CHECKOUT / "deploy/oci/oci-hook", lab.files)
        hook = json.loads((CHECKOUT / "deploy/oci/lychgate.json").read_text())
        hook["hook"]["path"] = str(lab.files / "oci-hook")
        hook["hook"]["args"] += ["--audit", str(self.log), "--result", str(self.result_file)]
        lab.write(lab.files / "hooks/lychgate.json", json.dumps(hook))
        self.runtime.mkdir(0o700)
        self.cgroup = f"podman-lab-{os.getpid()}"
        lab.defer(lambda: lab.shell(f"rmdir /sys/fs/cgroup/*/{self.cgroup}/*/ /sys/fs/cgroup/*/{self.cgroup} "
                                    f"/sys/fs/cgroup/{self.cgroup}/*/ /sys/fs/cgroup/{self.cgroup}", user="root"))
        for name in "subuid", "subgid":
            kernel.bind(lab.write(lab.files / name, f"{ORDINARY_USER}:3000000:65536\n"), f"/etc/{name}")
            lab.defer(kernel.unmount, f"/etc/{name}")
        shutil.copytree(make_root(lab), lab.home / "root", symlinks=True)

    def run(self, script, *flags, policy=None, env=None):
        lab, home = self.lab, self.lab.home
        if policy is not None:
            lab.write(home / ".config/lychgate/containers/agent.yaml", json.dumps(policy))
        cgroups = ["--cgroups=no-conmon", f"--cgroup-parent=/{self.cgroup}"] if self.user == "root" else []
        command = ["podman", "--root", home / "storage", "--runroot", self.runtime / "storage", "--storage-driver=vfs",
                   "--tmpdir", self.runtime / "podman", "--network-config-dir", home / "networks", "--runtime=runc",
                   "--runtime-flag", f"root={self.runtime}/runc", "--cgroup-manager=cgroupfs", "--events-backend=none",
                   "--hooks-dir", lab.files / "hooks", "run", "--rm", *cgroups,
                   "--volume=/usr:/usr:ro", *flags, "--rootfs", home / "root", "sh", "-c", script]
        outlast = '"$@"; s=$?; while ls "$XDG_RUNTIME_DIR" | grep -q lychgate-container; do sleep 0.05; done; exit $s'
        return lab.shell(["sh", "-c", outlast, "sh", *command], user=self.user, launcher=ALONE,
                         env={"XDG_RUNTIME_DIR": self.runtime, **(env or {})})


def ended_task(lab, log, result_file):
    """A Task for the record of a gateway that another program ran."""
    task = Task(["true"], os.geteuid(), log, result_file)
    return task.wait()


class Attached(Door):
    user = "root"


class Netns(Attached):
    def flags(self, namespace):
        return ["--netns", namespace.path]

    def run(self, script, **options):
        namespace = Namespace(self.lab, self.user)
        gateway = self.lab.gateway("attach", *self.flags(namespace), user=self.user, **options)
        client = namespace.shell(self.PREFIXES + script, env=gateway.env).check()
        return client.stdout, gateway.end().check()


class RootlessPid(Netns):
    user = ROOTLESS

    def flags(self, namespace):
        return ["--pid", namespace.pid]


class ServedPid(Served, RootlessPid):
    pass


class Veth(Attached):
    def run(self, script, **options):
        guest = plug_in(self.lab)
        gateway = attach_cable(self.lab, **options)
        return guest.shell(FETCH + self.PREFIXES + script).check().stdout, gateway.end().check()


class Runc(Attached):
    """The container is running before it is attached to, and its end ends the gateway."""
    marks = SLOW
    runtime = ["runc"]

    def run(self, script, **options):
        lab, pid_file = self.lab, self.lab.files / "pid"
        bundle = make_bundle(lab, "read -r _" + FETCH + self.PREFIXES + script, None)
        container = lab.spawn([*self.runtime, "--root", lab.files / "state", "run", "--bundle", bundle, "--pid-file",
                               pid_file, f"lychgate-test-{os.getpid()}"], user="root")
        wait_until(lambda: pid_file.exists() or container.status is not None and container.wait().check(), "its pid")
        gateway = lab.gateway("attach", "--pid", pid_file.read_text(), user="root", **options)
        return container.wait().check().stdout, gateway.wait().check()


class Crun(Runc):
    """crun does not run where cgroups are hybrid."""
    marks = ON_DEBIANS_KERNEL
    runtime = ["crun"]


class PodmanHook(Attached):
    marks = SLOW

    def run(self, script, **options):
        podman = Podman(self.lab, self.user)
        flags = ["--network=none", "--annotation=lychgate.policy=agent"]
        container = podman.run(self.PREFIXES + script, *flags, **options)
        return container.check().stdout, ended_task(self.lab, podman.log, podman.result_file)


class RootlessPodmanHook(PodmanHook):
    user = ORDINARY_USER


class Gvisor(Attached):
    """runsc takes the guest's end of the veth over, and speaks TCP/IP itself.

    Debian 12's does so only on kernels as old as its own: on recent ones it takes any namespace for the host's.
    """
    marks = ON_DEBIANS_KERNEL

    def run(self, script, **options):
        lab, guest = self.lab, plug_in(self.lab)
        gateway = attach_cable(lab, **options)
        bundle = make_bundle(lab, f"echo nameserver {GATEWAY} >/etc/resolv.conf" + FETCH + self.PREFIXES + script,
                             guest.path)
        return run_gvisor(lab, bundle, "sandbox"), gateway.end().check()


class GvisorOnNetns(Attached):
    """runsc passes the guest's sockets on to the kernel, in a namespace with no network."""
    marks, is_emulated = SLOW, True

    def run(self, script, **options):
        namespace = Namespace(self.lab, "root")
        gateway = self.lab.gateway("attach", "--netns", namespace.path, user="root", **options)
        bundle = make_bundle(self.lab, FETCH + self.PREFIXES + script, namespace.path)
        return run_gvisor(self.lab, bundle, "host"), gateway.end().check()


class Qemu(Attached):
    """deploy/microvm, on Debian's kernel."""
    marks, is_emulated = SLOW, True

    def run(self, script, policy, env=None):
        lab, example, debian = self.lab, CHECKOUT / "deploy/microvm", CHECKOUT / "build/vm/root"
        [release] = os.listdir(debian / "lib/modules")
        log, result_file, initrd = lab.files / "vm.jsonl", lab.files / "vm.json", lab.files / "initrd"
        lab.shell([example / "pack", release, initrd, debian], user="root").check()
        machine = lab.spawn([example / "run", debian / f"boot/vmlinuz-{release}", initrd, "--audit", log, "--result",
                             result_file, "--policy", lab.write("task.yaml", json.dumps(policy)), "--", "sh", "-c",
                             self.PREFIXES + script], user="root", launcher=ALONE,
                            env={"ACCELERATOR": "tcg", **(env or {})})
        machine.wait(BOOT_S).check()
        assert not os.listdir("/run/netns")
        return machine.stdout, ended_task(lab, log, result_file)


# All but the first two take a real root, if only to set them up.
ATTACHED = [RootlessPid, ServedPid]
if "root" in USERS:
    ATTACHED += [Netns, Veth, Runc, Crun, PodmanHook, RootlessPodmanHook, Gvisor, GvisorOnNetns, Qemu]
