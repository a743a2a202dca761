"""`lychgate doctor`, and what `run` says, on a machine with an obstacle. Each is made in the test's own namespaces."""
import json
import re
import shutil
from pathlib import Path

import pytest

from lab.network import CHECKOUT
from obstacles import failing, refusing

REQUIRED = ["namespaces", "mounts", "network", "seccomp", "task"]
RESTRICT = "/proc/sys/kernel/apparmor_restrict_unprivileged_userns"


def after(script):
    return ["unshare", "--map-root-user", "--mount", "sh", "-c", f'{script} && exec "$@"', "sh"]


def with_setting(path, value):
    """A stand-in for a setting that only some kernels have."""
    return after(f"mount -t tmpfs settings /proc/sys/kernel && echo {value} >{path}")


# One /proc that is wholly in sight, as in a chroot on this machine, would be enough for the kernel.
MASKED_PROC = after("findmnt -nt proc -o TARGET | while read -r proc; do mount --bind /dev/null $proc/uptime; done; :")
LIKE_UBUNTU = with_setting(RESTRICT, 1) + failing("EPERM", "sethostname,setdomainname")


def doctor(lab, under=(), **options):
    """Returns the checks by name."""
    process = lab.shell([*under, "lychgate", "doctor", "--json"], **options)
    answer = json.loads(process.stdout)
    checks = {check["name"]: check for check in answer["checks"]}
    is_ready = all(checks[name]["status"] == "ok" for name in REQUIRED)
    assert (answer["ready"], process.status, process.stderr) == (is_ready, 0 if is_ready else 1, "")
    return checks


def having(status, checks):
    return [name for name, check in checks.items() if check["status"] == status]


def traced(*values, id):
    return pytest.param(*values, id=id, marks=pytest.mark.release)


def test_a_sound_machine_is_ready_and_left_as_it_was(lab, user):
    own_folder = ["unshare", "--mount", "sh", "-c", f'mount --bind {lab.work} /var/tmp && exec "$@"', "sh"]
    checks = doctor(lab, user=user, launcher=own_folder)
    assert having("ok", checks)[:8] == ["kernel", *REQUIRED, "rw mounts", "scratch mounts"]
    assert not [*lab.work.iterdir(), *lab.home.iterdir()]


@pytest.mark.parametrize("under, name, fix", [
    pytest.param(after("echo 0 >/proc/sys/user/max_user_namespaces"), "namespaces", "sysctl user.max_user_namespaces=",
                 id="user namespaces off"),
    pytest.param(after("echo 0 >/proc/sys/user/max_net_namespaces"), "namespaces", "raise those in /proc/sys/user",
                 id="namespaces used up"),
    pytest.param(refusing("EPERM", ("clone", 0, 0x10000000)), "namespaces", "seccomp=unconfined",
                 id="a container's filter"),
    pytest.param(MASKED_PROC, "mounts", "systempaths=unconfined", id="masked /proc"),
    pytest.param(refusing("EPROTONOSUPPORT", ("socket", 2, 12)), "network", "modprobe -a nf_tables", id="no netfilter"),
    pytest.param(refusing("EINVAL", ("seccomp", 1, 1 << 5)), "seccomp", "Linux 5.19", id="the seccomp of Linux 5.18"),
    traced(failing("ENOSYS", "mount_setattr"), "mounts", "Linux 5.19", id="the mounts of Linux 5.11"),
    traced(with_setting("/proc/sys/kernel/unprivileged_userns_clone", 0) + failing("EPERM", "clone"), "namespaces",
           "sysctl kernel.unprivileged_userns_clone=1", id="for root only"),
    traced(LIKE_UBUNTU, "namespaces", '"/srv/lab/bin/lychgate-shim" flags=(unconfined) { userns, }', id="AppArmor"),
])
def test_an_obstacle_is_named_with_its_fix_by_doctor_and_by_run(lab, under, name, fix):
    checks = doctor(lab, under)
    assert having("failed", checks) == [name] and fix in checks[name]["fix"] and "task" in having("skipped", checks)
    task = lab.run("echo ran", under=under)
    assert (task.status, task.stdout) == (125, "") and fix in task.stderr and "`lychgate doctor`" in task.stderr


def test_all_obstacles_are_listed_at_once(lab):
    under = MASKED_PROC + refusing("EPROTONOSUPPORT", ("socket", 2, 12))
    process = lab.shell([*under, "lychgate", "doctor"])
    assert re.findall(r"^failed +(\w+) +cannot .*\n +fix: ", process.stdout, re.MULTILINE) == ["mounts", "network"]
    assert process.status == 1 and process.stdout.endswith("This machine cannot yet run tasks.\n")


@pytest.mark.parametrize("under, name, fix", [
    pytest.param(["setarch", "--uname-2.6"], "kernel", "Linux 5.19", id="an old kernel with new features"),
    pytest.param(after("mount -t tmpfs none /sys/fs/cgroup"), "limits", "unified_cgroup_hierarchy", id="no cgroups"),
    pytest.param(refusing("ENOSYS", "landlock_create_ruleset"), "landlock", "lsm=", id="no Landlock"),
])
def test_what_tasks_can_do_without_is_a_warning(lab, under, name, fix):
    checks = doctor(lab, under)
    assert name in having("warning", checks) and fix in checks[name]["fix"] and not having("failed", checks)


def test_a_missing_shim_is_named(lab):
    shutil.copy(lab.bin / "lychgate", lab.files)
    assert "together" in doctor(lab, env={"PATH": f"{lab.files}:/usr/bin"})["namespaces"]["fix"]


def test_a_mistake_of_the_users_does_not_point_to_doctor(lab):
    task = lab.run("true", "--mount", "absent")
    assert task.status == 125 and "doctor" not in task.stderr


def profile_names(lab, text):
    """Compiles a profile without loading it. AppArmor 3 knows neither the rule nor its ABI, and checks the rest."""
    assert "abi <abi/4.0>," in text and "userns," in text
    if not Path("/etc/apparmor.d/abi/4.0").exists():
        text = text.replace("abi/4.0", "abi/3.0").replace("userns,", "")
    parser = ["apparmor_parser", "--skip-kernel-load", "--skip-cache", lab.write("profile", text)]
    lab.shell(parser).check()
    return lab.shell([*parser, "--names"]).check().stdout.split()


def test_the_shipped_profile_compiles(lab):
    assert profile_names(lab, (CHECKOUT / "deploy/apparmor/lychgate").read_text()) == ["lychgate"]


@pytest.mark.release
def test_the_profile_that_doctor_offers_compiles(lab):
    offer = re.search(r"`(echo .*?) \| sudo", doctor(lab, LIKE_UBUNTU)["namespaces"]["fix"])[1]
    assert profile_names(lab, lab.shell(offer).check().stdout) == ["lychgate-local"]


@pytest.mark.parametrize("is_restricted", [False, True])
def test_the_lab_loads_a_profile_only_where_it_must_and_says_so_first(lab, is_restricted):
    permit = lab.write("tests/lab/permit", (CHECKOUT / "tests/lab/permit").read_text(), 0o755)
    lab.write("mocks/sudo", '#!/bin/sh\necho "ran sudo $*" >&2\n', 0o755)
    lab.write("mocks/unshare", "#!/bin/sh\nexit 1\n", 0o755)
    under = with_setting(RESTRICT, int(is_restricted)) + ["unshare", "--map-user=1000", "--map-group=1000"]
    process = lab.shell([*under, "env", f"PATH={lab.work}/mocks:/usr/bin", permit, "echo", "ran"]).check()
    assert process.stdout == "ran\n" and bool(process.stderr) == is_restricted
    if is_restricted:
        profile = lab.work / "build/permitted/profile"
        assert re.fullmatch(rf"AppArmor restricts .*\nran sudo apparmor_parser [^\n]*{profile}\n", process.stderr, re.S)
        assert profile_names(lab, profile.read_text())[0].startswith("lychgate-lab-")
