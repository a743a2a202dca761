"""A task cannot leave in an rw mount what the host would later run unasked."""
import os
import signal
from pathlib import Path

import pytest

from lab import python
from lab.process import wait_until
from repositories import each_fails


def moved(task):
    return [os.path.relpath(record["path"], task.records[0]["cwd"])
            for record in task.events("file", action="moved-aside")]


def waiting(lab, script, user):
    """A task that runs `script` once it is sent a line, and then waits for its input to end."""
    task = lab.start(["sh", "-c", 'echo ready; read -r _; eval "$0"; echo done; cat', script], "--write", user=user)
    assert task.read_line() == "ready"
    return task


def test_commits_work_under_the_users_name(lab, user, host):
    host("new .")
    task = lab.run("echo a >a && git add -A && git checkout -qb topic && git commit -qm second && git gc -q",
                   "--write", user=user).check()
    assert host("git log -1 --format='%s %an %ae'") == "second Ada A Lovelace ada@example.com\n"
    assert task.stderr == "" and not task.events("file")


def test_protected_paths_cannot_be_written_replaced_or_moved(lab, user, host):
    names = [".vscode/tasks.json", ".claude/settings.json", ".mcp.json", ".idea/workspace.xml"]
    for name in names:
        lab.write(name, "{}")
    host("new ~/library; new .; git submodule -q add ~/library deps/library; new vendor/nested")
    host("git init -q --bare b.git")
    names += ["deps/library/.git"]
    for folder in (".git", ".git/modules/deps/library", "vendor/nested/.git", "b.git"):
        names += [f"{folder}/config", f"{folder}/hooks/pre-commit"]
    parents = [".git", ".git/hooks", ".git/modules", ".vscode", "deps", "deps/library", "vendor", "vendor/nested/.git"]
    script = each_fails(*(f"echo >>{name}" for name in names), *(f"touch x; mv x {name}" for name in names),
                        *(f"mv {name} away" for name in names + parents), "git config a.b c", "touch .vscode/notes")
    assert lab.run(script, "--write", user=user).check().stdout == "touch .vscode/notes\n"


def test_what_the_config_names_is_protected(lab, user, host):
    for name in ("tools/hooks/pre-push", "shared hooks/pre-push", "team.gitconfig", "more/deeper", "scripts/lint"):
        lab.write(name, "")
    lab.write("team.gitconfig", '[includeIf "onbranch:x"]\r\n  PATH = "more/deeper" ; why\r\n')
    lab.write("dotfiles/gitconfig", "[core] hooksPath = shared hooks")
    host("""new .; git config core.hooksPath tools/hooks; git config include.path ../team.gitconfig
            git config --global include.path "$PWD/dotfiles/gitconfig"
            ln -s ../../scripts/lint .git/hooks/pre-commit""")
    script = each_fails("touch tools/hooks/new", "mv tools x", "echo >team.gitconfig", "echo >more/deeper",
                        'touch "shared hooks/new"', "echo >dotfiles/gitconfig", "echo >scripts/lint", "touch scripts/x")
    assert lab.run(script, "--write", user=user).check().stdout == "touch scripts/x\n"


def test_hooks_are_protected_from_below_the_top_of_their_repository(lab, user, host):
    host("new .; mkdir -p web/hooks; git config core.hooksPath web/hooks")
    task = lab.run(each_fails("touch hooks/x", "touch x"), "--write", cwd=lab.work / "web", user=user)
    assert task.stdout == "touch x\n"


def test_names_are_protected_in_a_mount_of_their_own_folder(lab, user):
    settings = lab.write(lab.home / ".claude/settings.json", "{}")
    script = "cd ~/.claude; echo x >settings.json; mkdir hooks; touch notes"
    lab.run(script, "--mount", "~/.claude:rw", user=user).check()
    assert settings.read_text() == "{}" and not (settings.parent / "hooks").exists()


def test_a_link_is_protected_with_what_it_leads_to(lab, user, host):
    host("new .; mkdir hooks; rm -r .git/hooks; ln -s ../hooks .git/hooks; ln -s later.json .mcp.json")
    task = lab.run(each_fails("rm .git/hooks", "ln -sfn /tmp .git/hooks", "touch hooks/x", "rm .mcp.json") +
                   "; ls .git/hooks/ && echo x >.mcp.json", "--write", user=user).check()
    assert task.stdout == "" and moved(task) == ["later.json"] and not (lab.work / ".mcp.json").exists()


def test_a_repository_in_a_closed_folder_is_protected(lab, user, host):
    host("new closed/app; chmod 0 closed")
    task = lab.run(each_fails("chmod 700 closed && touch closed/app/.git/hooks/x"), "--write", user=user)
    assert task.check().stdout == ""


def test_a_task_cannot_take_a_repository_out_of_the_next_ones_search(lab, user, host):
    host("new .; new logs/app; git init -q --bare mirror")
    lab.run("mkdir objects refs; touch HEAD; rm -r mirror/HEAD mirror/refs", "--write", user=user).check()
    script = each_fails("echo >>logs/app/.git/config", "touch mirror/hooks/x")
    assert lab.run(script, "--write", user=user).check().stdout == ""


def test_the_policy_adds_to_the_list_and_takes_from_it(lab, host, user):
    host("new .; touch Makefile .mcp.json")
    script = each_fails("echo >Makefile", "echo >.mcp.json", "git config a.b c", "touch .git/hooks/x")
    for protect, allowed in [(["Makefile", "!.git/config"], ["git"]), (["!.git"], ["echo", "git", "touch"]),
                             ([], ["echo", "echo", "git", "touch"])]:
        task = lab.run(script, "--write", policy={"sandbox": {"protect": protect}}, user=user).check()
        assert [line.split()[0] for line in task.stdout.splitlines()] == allowed


@pytest.mark.parametrize("name, script", [
    (".git/commondir", "echo ../evil >.git/commondir"),
    (".vscode/tasks.json", "mkdir .vscode; echo evil >.vscode/tasks.json"),
    (".vscode/tasks.json", "mkdir x; echo evil >x/tasks.json; mv x .vscode"),
    (".vscode/tasks.json", "mkdir x; echo evil >x/tasks.json; chmod 0 x; mv x .vscode"),
    (".vscode", "mkdir x; echo evil >x/tasks.json; ln -s x .vscode"),
    ("nested/.mcp.json", "echo evil >nested/.mcp.json"),
    ("hooks", "mkdir hooks"),
])
def test_a_new_protected_name_is_moved_aside_at_once(lab, user, host, name, script):
    host("new .; new nested; git config core.hooksPath hooks")
    task = waiting(lab, script, user)
    task.send("\n")
    wait_until(lambda: moved(task), "the record")
    assert not os.path.lexists(lab.work / name)
    task.wait().check()
    aside = Path(task.events("file")[0]["moved_to"])
    assert moved(task) == [name] and os.path.lexists(aside) and task.result["files"][0]["moved_to"] == str(aside)
    assert task.stderr.count("\n") == 1 and name in task.stderr and aside.name in task.stderr


def test_a_link_does_not_lead_the_move_out_of_the_mount(lab, user):
    outside = lab.write(lab.home / "other/tasks.json", "mine")
    assert moved(lab.run(["ln", "-s", outside.parent, ".vscode"], "--write", user=user).check()) == [".vscode"]
    assert outside.read_text() == "mine"


def test_a_race_leaves_nothing_in_place(lab, user):
    task = lab.run("for i in $(seq 2000); do echo evil >.mcp.json; done; chmod 500 .", "--write", user=user).check()
    assert set(moved(task)) == {".mcp.json"} and not (lab.work / ".mcp.json").exists()
    assert len(task.events("file")) == len(task.result["files"])


def test_an_overflowing_watch_loses_nothing(lab, user):
    flood = python("""
        import os, sys, time
        print("ready")
        while not os.path.exists("0"):
            time.sleep(0.01)
        for i in range(int(sys.argv[1])):
            os.rename(str(i), str(i + 1))
        os.mkdir(".idea")
        sys.stdin.read()
    """, int(Path("/proc/sys/fs/inotify/max_queued_events").read_text()) + 10)
    task = lab.start(flood, "--write", user=user)
    assert task.read_line() == "ready"
    task.signal(signal.SIGSTOP)
    (lab.work / "0").mkdir()
    wait_until(lambda: (lab.work / ".idea").exists(), "the flood")
    task.signal(signal.SIGCONT)
    wait_until(lambda: moved(task) == [".idea"], "the record")
    task.wait().check()


@pytest.mark.release
@pytest.mark.parametrize("call", ["inotify_init1", "inotify_add_watch"])
def test_names_are_kept_free_when_inotify_is_used_up(lab, call):
    strace = ["strace", "--output", lab.home / "trace", f"--inject={call}:error=ENOSPC"]
    task = lab.run("sleep 0.1; touch .mcp.json; while [ -e .mcp.json ]; do sleep 0.02; done", "--write", under=strace)
    assert moved(task.check()) == [".mcp.json"]


def test_a_file_that_the_host_replaces_is_reported(lab, user, host):
    host("new .")
    task = waiting(lab, "true", user)
    host("git config a.b c")
    wait_until(lambda: task.events("file", action="replaced-on-host", path=str(lab.work / ".git/config")), "the record")
    assert ".git/config was replaced on the host" in task.wait().stderr


def test_new_repositories_are_listed_at_exit(lab, user, host):
    host("new .; new old; mkdir -p src/deep node_modules/a/b")
    task = lab.run("""set -e; git init -q src/deep; git init -q a/b/c; git init -q --bare bare
                      git init -q --bare .git/modules/planted; git init -q node_modules/a/b""", "--write", user=user)
    found = ["src/deep", "a/b/c", "bare", ".git/modules/planted", "node_modules/a/b"]
    assert sorted(task.check().result["repositories"]) == sorted(str(lab.work / name) for name in found)
    assert all(f"new repository {lab.work / name}:" in task.stderr for name in found) and not task.events("file")


def test_a_folder_that_cannot_be_searched_is_named_at_exit(lab):
    task = lab.run("git init -q closed/app && chmod 100 closed", "--write").check()
    assert task.result["unsearched"] == [str(lab.work / "closed")] and "cannot look for new" in task.stderr


def test_a_submodule_within_node_modules_is_protected(lab, user, host):
    host("new .; new node_modules/a; git add node_modules/a 2>/dev/null")
    assert lab.run(each_fails("echo >>node_modules/a/.git/config"), "--write", user=user).check().stdout == ""


def test_git_status_is_the_same_inside_outside_and_after_a_kill(lab, user, host):
    host("new .; echo a >a; git add a; echo b >b; echo secret >.env; touch c.swp")
    lab.write(lab.home / ".config/git/ignore", "*.swp")
    status = "git status --porcelain --ignored | tr '\\n' ,; echo"
    before = host(status), host("find . | sort")
    task = waiting(lab, status, user)
    task.send("\n")
    assert task.read_line() + "\n" == before[0]
    assert (host(status), host("find . | sort")) == before
    task.signal(signal.SIGKILL)
    task.wait()
    assert (host(status), host("find . | sort")) == before
