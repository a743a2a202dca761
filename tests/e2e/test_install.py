"""`make install` and `make uninstall`. The slower ways to install are tested in tests/install."""
import os
import re

import pytest

from lab.installed import check_main_job
from lab.network import CHECKOUT

pytestmark = pytest.mark.release


def make(lab, *arguments):
    """With the strictest umask, which must not reach what is installed."""
    build = os.environ.get("BUILD", "build")
    return lab.shell(["make", "-C", CHECKOUT, "--old-file=all", f"BUILD={build}", *arguments], user="root", umask=0o77)


def files_in(folder):
    return {str(path.relative_to(folder)) for path in folder.rglob("*") if not path.is_dir()}


def test_what_is_installed_works_is_documented_and_can_be_removed(lab):
    settings, prefix = (f"DESTDIR={lab.files}", "PREFIX=/opt/gate"), lab.files / "opt/gate"
    neighbours = {str(lab.write(prefix / name, "").relative_to(prefix)) for name in ("bin/ls", "share/man/man1/ls.1")}
    make(lab, "install", *settings).check()
    check_main_job(lab, prefix / "bin")
    assert all(path.stat().st_mode & 0o044 == 0o044 for path in prefix.rglob("*"))

    version = lab.lychgate("--version").check().stdout.split()[1]
    assert re.search(r"^## (\S+)", (prefix / "share/doc/lychgate/CHANGELOG.md").read_text(), re.M)[1] == version
    commands = re.findall(r"^  (\w+) ", lab.lychgate("--help").stdout.partition("Example")[0], re.M)
    assert "run" in commands
    for command in commands:
        page = (prefix / f"share/man/man1/lychgate-{command}.1").read_text().replace("\\-", "-")
        flags = re.findall(r"^  (--[\w-]+)", lab.lychgate(command, "--help").stdout, re.M)
        assert re.findall(r"^\.TP\n\\fB(--[\w-]+)", page, re.M) == flags and f"lychgate {version}" in page

    make(lab, "uninstall", *settings).check()
    assert files_in(prefix) == neighbours


@pytest.mark.parametrize("prefix", ["local", "/opt/my gate"])
def test_a_prefix_that_a_unit_file_could_not_name_is_refused(lab, prefix):
    assert "absolute path with no spaces" in make(lab, "install", f"DESTDIR={lab.files}/", f"PREFIX={prefix}").stderr
    assert not files_in(lab.files)
