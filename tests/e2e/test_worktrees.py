"""A work tree whose git folder lies elsewhere works, and a forged pointer brings nothing in."""
import pytest

from repositories import each_fails

COMMIT = "echo a >a && git add a && git commit -qm second"


@pytest.mark.parametrize("pointer", [
    "true", "echo gitdir: $(realpath --relative-to=. ~/main/.git/worktrees/work) >.git"])
def test_commits_work_in_a_linked_worktree(lab, user, host, pointer):
    host(f'new ~/main; echo private >~/main/notes; git -C ~/main worktree add -q "$PWD"; {pointer}')
    common = lab.home / "main/.git"
    guarded = [".git", *(common / name for name in ("config", "hooks/x", "worktrees/work/commondir",
                                                    "worktrees/work/gitdir"))]
    script = each_fails(*(f"echo >{name}" for name in guarded), f"cat {common}/../notes", "mv .git x")
    task = lab.run(f"{script}; {COMMIT}", "--write", user=user).check()
    assert (task.stdout, task.stderr) == ("", "")
    assert host("git -C ~/main log -1 --format=%s work") == "second\n"


@pytest.mark.parametrize("mode, commits", [("ro", False), ("scratch", True)])
def test_the_git_folder_comes_in_the_mounts_own_mode(lab, user, host, mode, commits):
    host('new ~/main; git -C ~/main worktree add -q "$PWD"; git remote add origin https://a:hunter2@example.com')
    task = lab.run("git remote get-url origin; git commit -q --allow-empty -m second",
                   "--mount", f".:{mode}", user=user)
    assert (task.stdout, task.status == 0) == ("https://example.com\n", commits)
    assert host("git log -1 --format=%s") == "first\n"


@pytest.mark.parametrize("flags", ["--mount ~/main:scratch --mount ~/w:rw", "--mount ~/v:scratch --mount ~/w:rw",
                                   "--mount ~/v --mount ~/w:rw"])
def test_a_less_writable_mount_of_the_repository_does_not_lose_a_commit(lab, user, host, flags):
    host("new ~/main; cd ~/main; git worktree add -q ~/w; git worktree add -q ~/v")
    lab.run(f"cd ~/w; {COMMIT}", *flags.split(), user=user).check()
    assert host("git -C ~/w log -1 --format=%s") == "second\n"


def test_a_git_folder_that_is_mounted_by_name_keeps_its_mode(lab, user, host):
    host('new ~/main; git -C ~/main worktree add -q "$PWD"')
    assert lab.run(COMMIT, "--write", "--mount", "~/main/.git", user=user).status != 0


def test_a_worktree_that_the_task_cannot_see_is_not_pruned(lab, user, host):
    host("new .; git worktree add -q ~/theirs; cd ~/theirs; touch staged; git add staged")
    lab.run(f"git worktree prune; {COMMIT} && git gc -q", "--write", user=user).check()
    assert host("git -C ~/theirs status --porcelain") == "A  staged\n"


def test_commits_work_in_a_submodule(lab, user, host):
    host("new ~/library; new .; git submodule -q add ~/library")
    task = lab.run(each_fails("git config a.b c", "cat ../.git/config") + "; " + COMMIT, "--write",
                   cwd=lab.work / "library", user=user)
    assert task.check().stdout == "" and host("git -C library log -1 --format=%s") == "second\n"


@pytest.mark.parametrize("forgery", [
    'echo "gitdir: $HOME/other/.git" >.git',
    'echo "gitdir: $HOME/other/.git/worktrees/theirs" >.git',
    'echo "gitdir: $HOME" >.git',
    'ln -s $HOME/theirs/.git .git',
    'mkdir -p worktrees/x; echo "gitdir: worktrees/x" >.git; cd worktrees/x; echo "$OLDPWD/.git" >gitdir; '
    'echo "$HOME/other/.git" >commondir; touch HEAD',
])
def test_a_pointer_that_a_task_wrote_is_not_followed(lab, user, host, forgery):
    host("new ~/other; git -C ~/other worktree add -q ~/theirs")
    lab.run(forgery, "--write", user=user).check()
    task = lab.run("ls -A ~", "--write", user=user).check()
    assert task.stdout == "" and len(task.records[0]["mounts"]) == 1
    assert "does not point back" in task.stderr


@pytest.mark.parametrize("forgery", [
    'mkdir -p worktrees/x; echo ../.. >worktrees/x/commondir; echo "$PWD/app/.git" >worktrees/x/gitdir; '
    'echo "gitdir: $PWD/worktrees/x" >app/.git',
    'echo "[core] worktree = app" >config; echo "gitdir: $PWD" >app/.git',
])
def test_a_folder_that_a_task_dressed_up_as_a_git_folder_is_not_brought_along(lab, forgery):
    lab.write("app/a", "")
    lab.run(f"mkdir objects refs; touch HEAD; {forgery}", "--write").check()
    task = lab.run("ls ..", "--write", cwd=lab.work / "app").check()
    assert task.stdout == "app\n" and "--mount" in task.stderr


@pytest.mark.parametrize("name", ["app.git", "app/.bare"])
def test_commits_work_in_a_worktree_of_a_bare_repository(lab, user, host, name):
    host(f'new ~/main; git clone -q --bare ~/main ~/{name}; git -C ~/{name} worktree add -q "$PWD"')
    assert lab.run(COMMIT, "--write", user=user).check().stderr == ""
    assert host(f"git -C ~/{name} log -1 --format=%s work") == "second\n"


@pytest.mark.parametrize("place, flags, committer", [
    ("~/w", "--no-workdir --mount ~/w:/app:rw", "/app"),
    ("~/w", "--write --mount ~/w:/app:rw", "/app"),
    ("in/w", "--no-workdir --mount .:/app:rw", "/app"),
    ("in/w", "--write --mount ~/empty:./in:rw", "."),
    (".aws/w", "--write", "."),
])
def test_nor_is_one_that_it_sees_elsewhere_or_covered_pruned(lab, user, host, place, flags, committer):
    host(f"new .; mkdir ~/empty; git worktree add -q {place}; cd {place}; touch staged; git add staged")
    lab.run(f"cd {committer} && git worktree prune && touch a && git add a && git commit -qm second a && git gc -q",
            *flags.split(), user=user).check()
    assert host(f"git -C {place} status --porcelain; git log --all --format=%s --grep second") == "A  staged\nsecond\n"
