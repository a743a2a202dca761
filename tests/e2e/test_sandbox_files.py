"""What the workload sees of the host's files, and what it can change."""
import os
import socket
from pathlib import Path

import pytest

from lab import kernel, python
from lab.network import owner
from obstacles import failing

WITHOUT_LANDLOCK = failing("ENOSYS", "landlock_create_ruleset")
WITHOUT_TMPFS_ATTRIBUTES = failing("EOPNOTSUPP", "fsetxattr")


def succeeding(lab, commands, *flags, **options):
    """Those of the commands that succeed, in one task."""
    script = "".join(f"if ({command}) >&2; then echo {index}; fi\n" for index, command in enumerate(commands))
    return [commands[int(index)] for index in lab.run(script, *flags, **options).check().stdout.split()]


def test_the_root_holds_the_programs_and_little_else(lab, user):
    lab.write(lab.home / "private", "x")
    script = 'echo $(ls /); echo $(ls /etc); echo $(ls /dev); find ~ /tmp /var/tmp -type f ! -path "*/.pki/*"'
    task = lab.run(script, "--no-workdir", user=user)
    root, etc, dev, *files = (set(line.split()) for line in task.check().stdout.splitlines())
    assert root <= set("bin dev etc lib lib32 lib64 libx32 proc run sbin srv tmp usr var".split())
    assert etc >= {"passwd", "group", "hosts", "resolv.conf", "nsswitch.conf", "ld.so.cache"}
    assert not etc & {"shadow", "machine-id", "gitconfig", "npmrc", "pip.conf", "ssh", "apt"}
    assert dev == set("fd full null ptmx pts random shm stderr stdin stdout tty urandom zero".split())
    assert not files


def test_only_the_home_and_the_temporary_folders_are_writable(lab, user):
    writable = [f"touch {folder}/x" for folder in ("$HOME", "/tmp", "/var/tmp", "/dev/shm")]
    others = [f"touch {path}" for path in ("/x", "/usr/x", "/etc/x", "/etc/hosts", "/dev/x", "x", "$SSL_CERT_FILE")]
    assert succeeding(lab, writable + others + ["chmod 666 /dev/null"], user=user) == writable


def test_a_second_task_sees_nothing_of_the_first(lab, user):
    first = lab.start("touch ~/mark /tmp/mark /dev/shm/mark; ipcmk -Q >&2; echo ready; read -r _", user=user)
    assert first.read_line() == "ready"
    second = lab.run("find ~ /tmp /dev/shm -name mark; tail -n +2 /proc/sysvipc/msg; echo /proc/[0-9]*", user=user)
    assert second.check().stdout == "/proc/1 /proc/2\n"


@pytest.mark.parametrize("kind", ["file", "folder"])
@pytest.mark.parametrize("mode, inside, outside",
                         [("ro", "old", "old"), ("rw", "new", "new"), ("scratch", "new", "old")])
def test_a_mount_keeps_writes_as_its_mode_says(lab, user, kind, mode, inside, outside):
    file = lab.write("with space/a file", "old")
    spec = f"{file}:/in side/a file" if kind == "file" else f"{file.parent}:/in side"
    task = lab.run("f='/in side/a file'; cat \"$f\"; printf new >\"$f\"; cat \"$f\"", "--mount", f"{spec}:{mode}",
                   user=user)
    assert (task.check().stdout, file.read_text()) == ("old" + inside, outside)


@pytest.mark.parametrize("under", [None, pytest.param(WITHOUT_TMPFS_ATTRIBUTES, marks=pytest.mark.release)],
                         ids=["this kernel", "before 6.6"])
def test_a_scratch_folder_can_be_reshaped(lab, user, under):
    lab.write("a/b/file", "old")
    task = lab.run("mv a c && cat c/b/file && rm -r c && mkdir a && ls -A a", "--mount", ".:scratch", user=user,
                   under=under)
    assert task.check().stdout == "old" and (lab.work / "a/b/file").exists()


@pytest.mark.release
def test_a_copied_scratch_folder_shows_what_an_overlay_would(lab, user):
    folder = lab.files / "project"
    os.utime(lab.write(folder / "bin/tool", "x", 0o750), (1000, 1000))
    lab.write(folder / ".env", "hidden")
    (folder / "link").symlink_to(lab.write(lab.files / "outside", "x"))
    for path in (folder, *folder.rglob("*")):
        os.lchown(path, owner(user), owner(user))
    if kernel.is_real_root():
        os.chown(lab.write(folder / "private", "theirs", 0o600), 60400, 60400)
    task = lab.run("cd /p; stat -fc %T .; stat -c '%a %Y %U' bin/tool; readlink link; cat link .env private; true",
                   "--mount", f"{folder}:/p:scratch", user=user, under=WITHOUT_TMPFS_ATTRIBUTES)
    assert task.check().stdout.splitlines() == ["tmpfs", f"750 1000 {user}", str(lab.files / "outside")]


@pytest.mark.release
def test_a_scratch_folder_that_would_crowd_the_disk_is_never_copied(lab):
    lab.write("large", bytes(2 << 20))
    task = lab.run("stat -fc %T .", "--mount", ".:scratch", "--disk", "4M", under=WITHOUT_TMPFS_ATTRIBUTES)
    assert task.check().stdout == "overlayfs\n"


def test_written_files_belong_to_the_caller(lab, user):
    lab.write("private", "x", 0o600)
    task = lab.run("mkdir a && cp private a/b && stat -c %u a/b && id -un", "--write", user=user)
    made = (lab.work / "a/b").stat()
    assert (made.st_uid, made.st_gid) == (owner(user), owner(user))
    assert task.check().stdout.split()[1] == user


def test_a_folder_of_another_user_is_used_as_its_owner_by_root_alone(lab, user):
    folder = lab.files / "theirs"
    folder.mkdir(0o755)
    stranger = 60400 if kernel.is_real_root() else 0
    os.chown(folder, stranger, stranger)
    lab.run(f"touch {folder}/x; true", "--mount", f"{folder}:rw", user=user).check()
    assert [file.stat().st_uid for file in folder.iterdir()] == [stranger] * (owner(user) == 0)


def test_mounts_nest_in_any_order(lab, user):
    lab.write("out/old", "")
    flags = ["--mount", "out:/p/out:rw", "--mount", ".:/p"]
    assert succeeding(lab, ["touch /p/out/x", "touch /p/x"], *flags, user=user) == ["touch /p/out/x"]


def test_no_mount_point_is_left_in_a_folder_of_the_host(lab, user):
    task = lab.run("true", "--write", "--mount", f"{lab.files}:{lab.work}/absent", user=user)
    assert task.status == 125 and "must exist there already" in task.stderr
    assert not list(lab.work.iterdir())


def test_a_mount_within_a_read_only_one_is_read_only(lab, user):
    inner = lab.work / "inner"
    inner.mkdir()
    kernel.mount("inner", inner, "tmpfs")
    lab.defer(kernel.unmount, inner)
    lab.write(inner / "file", "x")
    assert succeeding(lab, ["cat inner/file", "touch inner/x"], user=user) == ["cat inner/file"]


@pytest.mark.parametrize("mode", ["ro", "scratch"])
def test_a_mount_within_a_writable_one_cannot_be_moved_out_of_the_way(lab, user, mode):
    lab.write("a/b/c/file", "x")
    commands = ["mv a z", "mv a/b a/z", "mv a/b/c a/b/z", "touch a/b/new"]
    assert succeeding(lab, commands, "--write", "--mount", f"a/b/c:{mode}", user=user) == ["touch a/b/new"]


@pytest.mark.parametrize("source", ["data", "data/file"])
def test_a_link_in_the_current_folder_can_be_mounted(lab, user, source):
    file = lab.write(lab.home / "real/file", "x")
    (lab.work / "data").symlink_to(file.parent)
    lab.run("echo y >>data/file", "--mount", f"{source}:rw", user=user).check()
    assert file.read_text() == "xy\n"


@pytest.mark.parametrize("flags", [["--mount", "data"], ["--mount", "data:/data"], ["--no-workdir", "--mount", "data"]])
def test_a_link_that_a_task_left_does_not_bring_the_users_keys_to_the_next(lab, user, flags):
    lab.write(lab.home / ".ssh/key", "x")
    lab.run("ln -s ~/.ssh data", "--write", user=user).check()
    task = lab.run("true", *flags, user=user)
    assert task.status == 125 and f"if {lab.home}/.ssh is what you mean" in task.stderr


@pytest.mark.parametrize("end, flags", [
    (".env", ["--mount", "data:/input"]),
    ("../other/.env", ["--mount", "data:/input"]),
    ("keys/a.pem", ["--mount", "data:/input"]),
    ("lefthook.yml", ["--mount", "data:rw"]),
    (".git/hooks", ["--mount", "data:rw"]),
])
def test_nor_what_is_hidden_or_protected(lab, end, flags):
    for name in (".env", "../other/.env", "keys/a.pem", "lefthook.yml", ".git/hooks/pre-push"):
        lab.write(name, "x")
    policy = {"sandbox": {"hide": ["keys/*.pem"]}}
    lab.run(["ln", "-s", end, "data"], "--write", policy=policy).check()
    task = lab.run("true", *flags, policy=policy)
    assert task.status == 125 and f"if {(lab.work / end).resolve()} is what you mean" in task.stderr


def test_nor_does_it_lead_the_next_ones_log_into_a_shells_settings(lab):
    lab.run("ln -s ~/.bash_aliases log", "--write").check()
    assert lab.run("true", log=lab.work / "log").status == 125 and not (lab.home / ".bash_aliases").exists()


def test_a_link_in_the_place_of_a_target_cannot_lead_the_guards_astray(lab):
    lab.write(lab.home / "other/.env", "hunter2")
    lab.write(lab.home / "other/src/a", "")
    lab.run("mkdir -p d/x/y; ln -s x/y d/src; ln -s d/src/../.. place; touch .env", "--write").check()
    task = lab.run("cat d/.env", "--mount", f"~/other:{lab.work}/place")
    assert (task.status, task.stdout) == (125, "") and "symbolic link" in task.stderr


def test_a_link_never_brings_in_what_lies_outside(lab, user):
    outside = lab.write(lab.files / "outside", "x")
    lab.write("real/file", "x")
    for name, target in {".bashrc": outside, ".dangling": "/absent", "link": "real"}.items():
        (lab.work / name).symlink_to(target)
    commands = ["cat /linked/file", "cat .bashrc", "cat .dangling"]
    assert succeeding(lab, commands, "--mount", "link:/linked", user=user) == ["cat /linked/file"]


@pytest.mark.parametrize("nested", ["false", "true"])
def test_the_policy_and_the_log_are_out_of_reach_in_a_writable_mount(lab, user, nested):
    text = f"sandbox: {{nested: {nested}}}\n"
    policy, log = lab.write("a/b/task.yaml", text), lab.write("c/d/log", "", 0o600)
    attempts = [f"{verb} {path}" for path in ("a/b/task.yaml", "c/d/log") for verb in ("echo >>", "rm", "chmod 666")]
    attempts += [f"mv {path} {path}.old" for path in ("a/b/task.yaml", "a/b", "a", "c/d/log", "c/d", "c")]
    attempts += ["touch a/b/new && mv a/b/new a/b/task.yaml", "ln a/b/task.yaml a/b/alias", "grep . c/d/log",
                 "unshare -Urm umount c/d/log"]
    works = ["grep nested a/b/task.yaml", "touch a/b/other c/other"]
    assert succeeding(lab, attempts + works, "--write", "--policy", policy, log=log, user=user) == works
    assert policy.read_text() == text


@pytest.mark.parametrize("wall", ["default", "nested", pytest.param("no Landlock", marks=pytest.mark.release)])
def test_a_socket_of_the_host_answers_only_if_a_mount_names_it(lab, user, wall):
    for folder in ("ro", "rw", "scratch"):
        (lab.work / folder).mkdir()
    paths = [str(lab.work / name) for name in ("ro/s", "rw/s", "scratch/s", "named")]
    for address in paths + ["\0lab"]:
        server = socket.socket(socket.AF_UNIX)
        lab.defer(server.close)
        server.bind(address)
        server.listen()
    client = python("""
        import socket, sys
        own = socket.socket(socket.AF_UNIX)
        own.bind("rw/own")
        own.listen()
        for address in sys.argv[1:] + ["\\0lab", "rw/own"]:
            if socket.socket(socket.AF_UNIX).connect_ex(address) == 0:
                print(address)
        """, *paths)
    policy = {"sandbox": {"nested": wall == "nested", "mounts": ["rw:rw", "scratch:scratch", "named"]}}
    task = lab.run(client, policy=policy, user=user, under=WITHOUT_LANDLOCK if wall == "no Landlock" else None)
    assert task.check().stdout.split() == [paths[-1], "rw/own"]
    assert task.records[0]["host_sockets"] in ["covered-at-start"] + ["landlock"] * (wall == "default")


@pytest.mark.parametrize("mode", [0o100, 0o300])
def test_a_closed_folder_does_not_keep_a_socket_from_being_covered(lab, mode):
    folder = lab.write("closed/file", "").parent
    server = socket.socket(socket.AF_UNIX)
    lab.defer(server.close)
    server.bind(str(folder / "s"))
    server.listen()
    (folder / "s").chmod(0o777)
    folder.chmod(mode)
    client = python("import socket; print(socket.socket(socket.AF_UNIX).connect_ex('closed/s') == 0)")
    assert lab.run(client, policy={"sandbox": {"nested": True}}).check().stdout == "False\n"


@pytest.mark.parametrize("nested", [False, True])
def test_a_named_pipe_in_a_read_only_mount_takes_no_writes(lab, user, nested):
    lab.shell("mkfifo pipe", user=user).check()
    assert not succeeding(lab, ["echo x 1<>pipe"], policy={"sandbox": {"nested": nested}}, user=user)


def test_programs_run_where_usr_is_not_merged(lab, user):
    """The host's root is a stand-in, in which /bin and /lib are folders of their own."""
    root = lab.files / "root"
    root.mkdir()
    names = [path.name for path in Path("/").iterdir() if path.name.startswith(("bin", "sbin", "lib"))]
    script = f"""
        set -e; mount -t tmpfs root {root}; cd {root}; mkdir old tmp
        for name in {" ".join(names)} usr etc dev proc; do mkdir $name; mount --rbind /$name/ $name; done
        mkdir -p srv/lab; mount --bind /srv/lab srv/lab
        pivot_root . old; cd {lab.work}; exec "$@"
    """
    task = lab.run("test -d /bin && test ! -L /bin && test ! -L /lib && /bin/echo ran", user=user,
                   launcher=["unshare", "--mount", "sh", "-c", script, "sh"])
    assert task.check().stdout == "ran\n"
