"""The Debian package, installed by dpkg over a throw-away layer of this machine's files; and a build from a clone."""
import shutil
from pathlib import Path

from lab import kernel
from lab.installed import check_main_job
from lab.network import CHECKOUT

[PACKAGE] = CHECKOUT.glob("build/deb/lychgate_*.deb")
PROFILE = "etc/apparmor.d/lychgate"
BUILD_TIMEOUT_S = 1800


class Machine:
    """Its /usr, /etc and /var keep their changes to themselves. The package's scripts see no systemd or AppArmor."""

    def __init__(self, lab):
        assert kernel.is_real_root(), "installing the package takes root: sudo make test-install"
        self.lab, self.root = lab, lab.files
        lab.shell(["cp", "--archive", "/etc", self.root], user="root").check()
        shutil.rmtree(self.root / "etc/apparmor.d", ignore_errors=True)
        (self.root / "etc/apparmor.d/abi").mkdir(parents=True)
        script = f"mount --bind {self.root}/etc /etc; mount -t tmpfs none /run; mount -t tmpfs none /sys/module; "
        for name in ("usr", "var"):
            upper, work = self.root / name, self.root / f"{name}.work"
            upper.mkdir()
            work.mkdir()
            script += f"mount -t overlay -o lowerdir=/{name},upperdir={upper},workdir={work} none /{name}; "
        self.launcher = ["unshare", "--mount", "sh", "-ec", script + 'exec "$@"', "sh"]

    def dpkg(self, *arguments):
        command = ["dpkg", "--no-triggers", *arguments]
        self.lab.spawn(command, user="root", launcher=self.launcher).wait(BUILD_TIMEOUT_S).check()


def test_lintian_has_nothing_to_say(lab):
    shutil.copy(PACKAGE, lab.work)
    lintian = lab.spawn(["lintian", "--fail-on", "error,warning", PACKAGE.name]).wait(BUILD_TIMEOUT_S)
    assert lintian.check().stdout == ""


def test_the_package_does_the_main_job_and_can_be_purged(lab):
    machine = Machine(lab)
    machine.dpkg("--install", PACKAGE)
    check_main_job(lab, "/usr/bin", launcher=machine.launcher)
    assert not (machine.root / PROFILE).is_symlink()
    machine.dpkg("--purge", "lychgate")
    assert [path for path in (machine.root / "usr").rglob("*") if path.is_file()] == []


def test_the_profile_is_put_in_place_where_apparmor_understands_it(lab):
    machine = Machine(lab)
    (machine.root / "etc/apparmor.d/abi/4.0").touch()
    machine.dpkg("--install", PACKAGE)
    shown = lab.shell(["cat", Path("/", PROFILE)], launcher=machine.launcher).check().stdout
    assert shown == (CHECKOUT / "deploy/apparmor/lychgate").read_text()
    machine.dpkg("--remove", "lychgate")
    assert not (machine.root / PROFILE).is_symlink()


def test_a_clone_builds_installs_and_works_once_it_is_gone(lab):
    """It is of the last commit, so it also shows that no needed file is ignored or uncommitted."""
    lab.write(lab.home / ".gitconfig", "[safe]\ndirectory = *\n")
    script = f"""git clone --quiet 'file://{CHECKOUT}' clone
                 make -C clone -j2 CFLAGS=-O0 install PREFIX={lab.files}/local
                 rm -rf clone"""
    lab.spawn(["sh", "-ec", script], user="root").wait(BUILD_TIMEOUT_S).check()
    check_main_job(lab, lab.files / "local/bin")
