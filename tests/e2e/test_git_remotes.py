"""git in a task, with no setting up: the user's name, the task's credentials, and a config that is read-only."""
import pytest

from keyed import KEY, with_key
from lab import GitServer
from lab.network import PATH

HOST = "git.example.com"
REPOSITORY = "acme/app.git"
USER = "[user]\nname = Ada \\\"L\\\" Byron\nemail = ada@example.com\n"
AUTHOR = "git log -1 --format='%an <%ae>'"


@pytest.fixture
def server(lab):
    lab.write(lab.home / ".gitconfig", USER)
    server = GitServer(lab.files, password=KEY)
    server.create(REPOSITORY, {"README": b"hello\n"})
    server.git(REPOSITORY, "branch", "topic", "main")
    return server


def check_out(lab, remote, host=HOST, **options):
    lab.shell(f"git clone -q https://x:{KEY}@{host}/{REPOSITORY} . && git remote set-url origin {remote}",
              **options).check()


@pytest.mark.parametrize("host, options", [
    (HOST, with_key([f"{HOST}/{REPOSITORY}/**"])),
    ("github.com", {"policy": {"use": ["github=acme/app"]}, "env": {"GITHUB_TOKEN": KEY}})], ids=["helper", "preset"])
def test_a_branch_is_made_and_pushed_from_a_checkout_with_an_ssh_remote(lab, server, user, host, options):
    lab.https(host, server)
    check_out(lab, f"git@{host}:{REPOSITORY}", host, user=user)
    config = (lab.work / ".git/config").read_text()
    server.git(REPOSITORY, "branch", "later", "main")
    task = lab.run("""set -e
        git fetch -q; git checkout -q later; git switch -q topic
        git checkout -q -b fix origin/main
        echo one >new; git add new; git commit -qm One; git push -q -u origin fix
        echo two >new; git commit -qam Two; git push -q
        git pull -q origin fix; git checkout -q main; git pull -q; git rev-parse origin/fix
        """, "--write", user=user, **options).check()
    assert task.denials == []
    assert task.stdout == server.git(REPOSITORY, "rev-parse", "fix")
    assert server.git(REPOSITORY, "log", "-2", "--format=%s %an <%ce>", "fix").splitlines() == [
        f'{subject} Ada "L" Byron <ada@example.com>' for subject in ("Two", "One")]
    assert (lab.work / ".git/config").read_text() == config


@pytest.mark.parametrize("remote", [f"https://{HOST}/", f"git@{HOST}:", f"git@{HOST}:/", f"ssh://git@{HOST}/",
                                    f"ssh://git@{HOST}:22/"])
@pytest.mark.parametrize("port", [443, 8443])
def test_a_clone_within_the_task_commits_and_pushes(lab, server, remote, port):
    lab.https(HOST, server, port)
    remote = remote.replace(f"https://{HOST}", f"https://{HOST}:{port}")
    lab.run(f"cd; git clone -q {remote}{REPOSITORY} && cd app && git commit -q --allow-empty -m More && git push -q",
            **with_key([f"{HOST}:{port}"])).check()
    assert server.git(REPOSITORY, "log", "-1", "--format=%s %ae") == "More ada@example.com\n"


def test_only_the_mounted_repository_does_without_upstreams(lab, server):
    lab.https(HOST, server)
    check_out(lab, f"git@{HOST}:{REPOSITORY}")
    task = lab.run(f"""set -e; cd '/a[1] "b"'; git checkout -q topic
        git worktree add -q /tmp/tree -b fix origin/main; git -C /tmp/tree checkout -q -b more origin/main
        cd; git clone -q git@{HOST}:{REPOSITORY}; cd app; git checkout -q topic; git pull -q
        git rev-parse --abbrev-ref @{{upstream}}
        """, "--no-workdir", "--mount", '.:/a[1] "b":rw', **with_key([HOST])).check()
    assert task.stdout == "origin/topic\n" and "error" not in task.stderr


def test_the_placeholder_is_offered_within_its_scope_alone(lab, server):
    upstream = lab.https(HOST, server)
    server.create("acme/app.git2", {"README": b"other\n"})
    task = lab.run(f"git ls-remote https://{HOST}/acme/app.git2",
                   **with_key([f"GET {HOST}/{REPOSITORY}/info/refs"], allow=[HOST]))
    assert task.status == 128 and task.denials == []
    assert [request.headers.get("Authorization") for request in upstream.requests] == [None]


def test_ssh_is_kept_where_it_is_allowed_or_there_is_no_credential(lab):
    remotes = f"git@{HOST}:a\ngit@other.example.com:a\n"
    task = lab.run("xargs -n1 git ls-remote --get-url", stdin=remotes,
                   **with_key([HOST], allow=[f"tcp://{HOST}:22", "other.example.com"]))
    assert task.check().stdout == remotes


def test_the_address_is_that_for_the_current_repository(lab):
    lab.write(lab.home / ".gitconfig", USER + '[includeIf "gitdir:~/other/"]\npath = at-work\n'
              '[includeIf "gitdir/i:~/JOB/"]\npath = at-work\n')
    lab.write(lab.home / "at-work", "[user]\nemail = ada@work.example\n")
    lab.shell("git init -q; git init -q ~/job/app").check()
    command = f"git commit -q --allow-empty -m One; {AUTHOR}"
    assert lab.run(command, "--write").stdout == 'Ada "L" Byron <ada@example.com>\n'
    assert lab.run(command, "--write", cwd=lab.home / "job/app").stdout == 'Ada "L" Byron <ada@work.example>\n'
    variables = {"GIT_AUTHOR_NAME": "CI", "GIT_AUTHOR_EMAIL": "ci@example.com"}
    assert lab.run(command, "--write", env=variables).stdout == "CI <ci@example.com>\n"


@pytest.mark.parametrize("start", ["job", "other"])
@pytest.mark.parametrize("hidden", ["", ".env"])
@pytest.mark.parametrize("condition", ["gitdir:~/job/", "hasconfig:remote.*.url:https://example.com/acme/**",
                                       "onbranch:job/"])
def test_each_repository_has_its_own_address_and_ignore_file(lab, host, user, condition, hidden, start):
    lab.write(lab.home / "at-work", "[user]\nemail = ada@work.example\n[core]\nexcludesFile = ~/ignored\n")
    host(f"""git config --global 'includeIf.{condition}.path' at-work; echo '*.private' >~/ignored
             new ~/job -b job/a; git -C ~/job remote add origin https://example.com/acme/app; new ~/other
             for top in ~/job ~/other; do (cd $top; touch a.private junk {hidden}); done""")
    script = "for top in ~/job ~/other; do git -C $top clean -qfd; git -C $top config user.email; ls $top; done"
    task = lab.run(script, "--mount", "~/job:rw", "--mount", "~/other:rw", user=user,
                   cwd=lab.home / start)
    assert task.check().stdout == "ada@work.example\na.private\nada@example.com\n"


def test_a_condition_may_name_a_folder_through_a_link(lab, host):
    lab.write(lab.home / "at-work", "[user]\nemail = ada@work.example\n")
    host("git config --global 'includeIf.gitdir:~/job/.path' at-work; new ~/disk/app; ln -s disk ~/job")
    ask = "git config user.email"
    assert lab.run(ask, cwd=lab.home / "job/app").stdout == host(f"cd ~/job/app; {ask}") == "ada@work.example\n"


@pytest.mark.parametrize("hidden", ["", ".env"])
def test_a_relative_ignore_file_is_each_repositorys_own(lab, host, user, hidden):
    host(f"""git config --global core.excludesFile .mine; new .; echo junk >.mine; new ~/other; cd ~/other
             echo '*.private' >.mine; touch a.private junk {hidden}""")
    task = lab.run("cd ~/other; git clean -qfd; ls", "--write", "--mount", "~/other:rw", user=user)
    assert task.check().stdout == "a.private\n"


@pytest.mark.parametrize("setting", [
    "git config core.excludesFile '~/ignored'",
    "ln -s ~/ignored link; git add link; git config core.excludesFile link",
    "git config -f ~/more core.excludesFile ~/ignored; git config include.path ~/more",
    "git config extensions.worktreeConfig true; git config --worktree core.excludesFile ~/ignored",
])
def test_git_stops_without_the_ignore_file_that_a_repository_names_which_is_not_brought_in(lab, host, user, setting):
    host(f"new .; {setting}; printf '*.private\\nhunter2\\n' >~/ignored; touch a.private junk")
    task = lab.run("grep -rs hunter2 /etc/git* ~ .git; git add -A || git clean -qfd", "--write", user=user)
    assert task.status == 128 and task.stdout == "" and f"{lab.home}/ignored is your ignore file" in task.stderr
    for mount in ("~/ignored", "~/ignored:/elsewhere"):
        assert lab.run("git clean -qfd", "--write", "--mount", mount, user=user).check().stderr == ""
        assert (lab.work / "a.private").exists() and not (lab.work / "junk").exists()


@pytest.mark.parametrize("header", ['[user "work"]', "[user.work]"])
def test_a_spare_identity_is_not_taken_for_the_users(lab, header):
    lab.write(lab.home / ".gitconfig", f"{USER}{header}\nemail = ada@work.example\n")
    assert lab.run("git config user.email").stdout == "ada@example.com\n"


@pytest.mark.parametrize("hidden", ["", ".env"])
@pytest.mark.parametrize("attributes", [".gitattributes", "~/.config/git/attributes"])
@pytest.mark.parametrize("required", ["required = true", "required"])
def test_git_commits_nothing_without_a_required_filter(lab, host, user, required, attributes, hidden):
    host(f"""printf '[filter "up"]\\nclean = KEY=hunter2 tr a-z A-Z\\n{required}\\n' >>~/.gitconfig
             mkdir -p ~/.config/git; new .; echo 'a filter=up' >{attributes}; echo one >a; git add .; git commit -qm a
             echo two >a; touch a {hidden}""")
    task = lab.run("grep -r hunter2 /etc/git*; git commit -qam plain", "--write", user=user)
    assert task.status != 0 and task.stdout == "" and host("git show HEAD:a") == "ONE\n"
    assert lab.run("git status -suno", user=user).check().stdout == " M a\n"


def test_a_read_only_repositorys_submodule_has_filters_only_if_it_is_writable(lab, host, user):
    host("""git lfs install --skip-repo; new ~/library; new .; git submodule -q add ~/library; cd library
            git lfs track '*.bin'; echo one >a.bin; git add .; git commit -qm a; echo two >a.bin""")
    assert lab.run("git -C library diff --name-only", user=user).check().stdout == "a.bin\n"
    lab.run("git -C library commit -qam b", "--mount", "library:rw", user=user).check()
    assert host("git -C library cat-file blob HEAD:a.bin").startswith("version https://git-lfs")


@pytest.mark.parametrize("flags", ["--mount ~/all", "--write --mount ~/all", "--mount ~/all/b:rw --mount ~/all"])
def test_nor_has_a_repository_deep_in_a_read_only_mount(lab, host, user, flags):
    host("""git lfs install --skip-repo; new .; new ~/all/a; cd ~/all/a; git lfs track '*.bin'; echo one >a.bin
            git add .; git commit -qm a; echo two >a.bin; cp -a ~/all/a ~/all/b""")
    script = "git -C ~/all/a status -s && { git -C ~/all/b commit -qam b || true; }"
    assert lab.run(script, *flags.split(), user=user).check().stdout == " M a.bin\n"
    assert host("git -C ~/all/b cat-file blob HEAD:a.bin").startswith("version https://git-lfs")
    assert host("git -C ~/all/b log -1 --format=%s") == ("b\n" if ":rw" in flags else "a\n")


@pytest.mark.parametrize("undoing, variables", [("git config --global --add core.autocrlf ''", {}),
                                                ("true", {"GIT_CONFIG_GLOBAL": "/dev/null"})])
def test_a_setting_that_is_not_in_force_on_the_host_changes_no_line_ends(lab, host, user, undoing, variables):
    host(f"new .; git config --global core.autocrlf input; {undoing}; printf 'a\\r\\n' >a")
    assert lab.run("git add a; git cat-file -s :a", "--write", env=variables, user=user).check().stdout == "3\n"


def test_lfs_and_line_ends_work_as_on_the_host(lab, host, user):
    host("""git lfs install --skip-repo; git config --global core.autocrlf input; new .; git lfs track '*.bin'
            echo one >a.bin; git add .; git commit -qm a; echo two >a.bin; printf 'a\\r\\n' >a.txt""")
    assert lab.run("git status -suno", user=user).check().stdout == " M a.bin\n"
    script = "git add -A && git commit -qm b && git checkout -q HEAD~ && cat a.bin && git checkout -q main"
    assert lab.run(script, "--write", user=user).check().stdout == "one\n"
    assert host("git cat-file blob :a.bin").startswith("version https://git-lfs")
    assert host("cat a.bin; git cat-file -s :a.txt") == "two\n2\n"


def test_the_name_is_read_without_running_anything_and_no_other_setting_comes_along(lab):
    trap = lab.write(lab.home / "bin/git", f"#!/bin/sh\ntouch {lab.home}/ran\n", mode=0o755)
    lab.write(lab.home / ".gitconfig", USER + "[http]\nextraHeader = hunter2\n[credential]\nhelper = store\n")
    lab.shell(f"git init -q; git config core.fsmonitor {trap}; git config core.pager {trap}").check()
    task = lab.run("git config --system --list", "--write", env={"PATH": f"{trap.parent}:{PATH}"}).check()
    assert "user.email=ada@example.com" in task.stdout and "hunter2" not in task.stdout and "store" not in task.stdout
    assert not (lab.home / "ran").exists()
