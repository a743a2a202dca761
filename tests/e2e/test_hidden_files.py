"""A mount does not hand over the credentials that lie in it."""
import pytest

from repositories import each_fails

SECRETS = [".env", ".env.local", ".env.production.local", ".env-ci", ".envrc", ".netrc", ".npmrc", ".pypirc",
           ".git-credentials", ".aws/credentials", ".ssh/id_ed25519"]
SEARCH = "grep -Rl hunter2 . 2>/dev/null | sort"
# With enough entries before .env that the bitmaps have runs.
SPLIT = ("echo A=1 >.env; seq -f .%g 200 | xargs touch; git add .env .[0-9]*; "
         "git config splitIndex.maxPercentChange 100; git update-index --split-index")


@pytest.mark.parametrize("mode", ["ro", "rw", "scratch"])
def test_the_usual_files_are_hidden_and_that_is_said_once(lab, user, mode):
    for name in [*SECRETS, ".env.example", "app/.env"]:
        lab.write(name, "hunter2")
    task = lab.run(SEARCH + "; " + each_fails("echo >.env", "rm .env", "mv .aws x", "ln .env x"),
                   "--mount", f".:{mode}", user=user).check()
    assert task.stdout.split() == ["./.env.example", "./app/.env"]
    assert task.stderr.count("\n") == 1 and ".env, " in task.stderr and "sandbox.hide" in task.stderr
    assert (lab.work / ".env").read_text() == "hunter2"


def test_each_mount_has_its_own_top_and_quiet_says_nothing(lab, user):
    lab.write(lab.home / "a [b]*/.env", "hunter2")
    task = lab.run("wc -c </data/.env", "--quiet", "--mount", "~/a [b]*:/data", user=user).check()
    assert (task.stdout, task.stderr) == ("0\n", "")


@pytest.mark.parametrize("hide, shown", [
    (["*.pem", "config/*.key"], []),
    (["!.env"], ["./.env", "./a.pem", "./config/b.key"]),
    ([], ["./.env", "./.netrc", "./a.pem", "./config/b.key"]),
])
def test_the_policy_adds_to_the_list_and_takes_from_it(lab, hide, shown):
    for name in (".env", ".netrc", "a.pem", "config/b.key"):
        lab.write(name, "hunter2")
    assert lab.run(SEARCH, policy={"sandbox": {"hide": hide}}).stdout.split() == shown


def test_a_file_that_is_mounted_by_name_is_shown(lab, user):
    for name in (".env", ".aws/config", ".aws/credentials"):
        lab.write(name, "hunter2")
    task = lab.run(SEARCH, "--mount", ".env", "--mount", ".aws/config", user=user).check()
    assert task.stdout.split() == ["./.aws/config", "./.env"]


def test_a_virtual_environment_is_not_hidden(lab):
    lab.write(".env/pyvenv.cfg", "home = /usr/bin")
    lab.write(".env/lib/a.py", "")
    task = lab.run("touch .env/lib/b.py .env/new; cat .env/pyvenv.cfg", "--write").check()
    assert (task.stdout, task.stderr) == ("home = /usr/bin", "")
    (lab.work / ".env/pyvenv.cfg").unlink()
    assert not lab.run("touch .env/pyvenv.cfg", "--mount", ".env:rw").check().events("file")


def test_a_folder_that_a_task_has_marked_as_one_still_hides_what_is_put_there(lab):
    lab.run("mkdir .env.d; touch .env.d/pyvenv.cfg", "--write").check()
    lab.write(".env.d/production", "hunter2")
    assert lab.run(SEARCH).check().stdout == ""


@pytest.mark.parametrize("options, then", [
    ("", "true"),
    ("", "git update-index --index-version 4"),
    ("", "touch .a; git add -N .a"),
    ("", "git update-index --split-index"),
    ("", f"{SPLIT}; git rm -qf .[0-9]* .env; echo hunter2 >>.npmrc; git add .npmrc; echo hunter2 >.env"),
    ("", "mkdir far; touch far/a; git add far; git commit -qm far; git sparse-checkout set --sparse-index .aws"),
    ("--object-format=sha256", "true"),
    ("", "git config core.autocrlf true; rm .npmrc; git checkout -q ."),
])
def test_a_tracked_file_is_shown_and_no_program_of_the_repository_runs(lab, user, host, options, then):
    for name in (".npmrc", ".aws/task.json", ".aws/credentials", ".env"):
        lab.write(name, "hunter2\n")
    host(f"new . {options}; git add .npmrc .aws/task.json; git commit -qm more; {then}; "
         "git config core.fsmonitor 'touch ~/ran; false'")
    assert lab.run(SEARCH, user=user).check().stdout.split() == ["./.aws/task.json", "./.npmrc"]
    assert not (lab.home / "ran").exists()


def test_the_guards_hold_in_a_folder_with_an_odd_name_that_is_entered_by_a_link(lab, user, host):
    lab.write("a b\nc/.env", "hunter2")
    host("new a*c; ln -s a*c link")
    script = each_fails("grep hunter2 .env", "touch .git/hooks/x") + "; touch a; git add -A; git commit -qm a"
    task = lab.run(script, "--write", cwd=lab.work / "link", env={"PWD": lab.work / "link"}, user=user)
    assert task.check().stdout == "" and host("git -C link ls-files") == "a\n"


def test_a_tracked_file_is_known_from_below_the_top_of_its_repository(lab, user, host):
    lab.write("app/.env", "hunter2")
    host("new .; git add app")
    assert lab.run("cat .env", cwd=lab.work / "app", user=user).check().stdout == "hunter2"


def test_a_tracked_file_is_committed_with_its_changes(lab, user, host):
    host("new .; echo A=1 >.env; git add .env; git commit -qm env; echo B=2 >>.env")
    lab.run("echo C=3 >>.env", "--write", user=user).check()
    lab.run("git commit -qam more", "--write", user=user).check()
    assert host("git show HEAD:.env") == "A=1\nB=2\nC=3\n"


@pytest.mark.parametrize("tracking", [
    "echo A=1 >.env; git add .env; git update-index --assume-unchanged .env",
    "echo A=1 >.env; git add .env; git update-index --skip-worktree .env",
    "touch .env; git add .env",
    f"{SPLIT}; git update-index --assume-unchanged .env",
    f"{SPLIT}; git rm -q --cached .env",
])
def test_what_was_never_meant_for_the_history_stays_hidden(lab, user, host, tracking):
    host(f"new .; {tracking}; git commit -qm env; echo hunter2 >.env")
    assert lab.run("git commit -qam none; cat .env", "--write", user=user).check().stdout.count("hunter2") == 0
    assert host("git rev-list --count HEAD") == "2\n"


@pytest.mark.parametrize("git", ["git", "/usr/bin/git"])
def test_committing_everything_cannot_cost_the_host_a_hidden_file(lab, user, host, git):
    names = [".env", ".env.a [b]* \"c\" ", ".aws/credentials", "settings.toml"]
    for name in names:
        lab.write(name, "hunter2")
    host("new .; echo a >a; touch c.swp; echo {} >.aws/task.json; git add .aws/task.json")
    lab.write(lab.home / ".config/git/ignore", "*.swp")
    policy = {"sandbox": {"files": [{"path": str(lab.work / "settings.toml"), "text": "made"}]}}
    task = lab.run(f"{git} stash -qu && {git} stash pop -q && {git} add -A && {git} commit -qm all", "--write",
                   policy=policy, log=lab.work / "log.jsonl", user=user).check()
    assert host("git reset -q --hard; git ls-files").split() == [".aws/task.json", "a"]
    assert [(lab.work / name).read_text() for name in names] == ["hunter2"] * len(names) and task.log.read_text()


def test_nor_in_a_repository_that_the_task_starts(lab, user, host):
    host("echo hunter2 >.env; echo a >a")
    lab.run("git init -q && git add -A && git -c user.name=a -c user.email=a@b commit -qm all", "--write",
            user=user).check()
    assert host("git reset -q --hard; git ls-files; cat .env") == "a\nhunter2\n"


def test_nor_one_that_another_file_is_mounted_over(lab, user, host):
    host("new .; echo hunter2 >settings.toml; echo made >~/stand-in; echo a >a")
    lab.run("git add -A && git commit -qm all", "--write", "--mount", f"~/stand-in:{lab.work}/settings.toml",
            "--mount", "a", user=user).check()
    assert host("git reset -q --hard; git ls-files; cat settings.toml") == "a\nhunter2\n"


@pytest.mark.parametrize("path, output", [("/usr/bin", "?? .env\n"), ("/usr/bin:$bin", "?? .env\n"),
                                          ("$bin/:$bin:/usr/bin", "?? .env\n"), ("/none:$bin", "127\n")])
def test_the_wrapper_finds_git_wherever_path_has_put_them(lab, path, output):
    lab.shell("git init -q; echo hunter2 >.env").check()
    script = f"bin=$(dirname $(command -v git)); PATH={path} $bin/git status -s || echo $?"
    assert lab.run(script, "--write").stdout == output


def test_a_hidden_file_cannot_be_added_by_force(lab, user, host):
    host("new .; echo .env >.gitignore; echo hunter2 >.env")
    task = lab.run("git add -f .env", "--write", user=user)
    assert task.status != 0 and ".env is hidden from the task" in task.stderr and host("git ls-files") == ""


@pytest.mark.parametrize("rule", [
    "echo '* filter=up' >.gitattributes",
    "echo '.env -filter' >.gitattributes; echo '/*.csv filter=up' >data/.gitattributes",
    "printf '[attr]loud filter=up\\n* loud' >.gitattributes",
    "printf '* filter=up' >.git/info/attributes",
    "echo '* filter=up' >rules; ln -s ../../rules .git/info/attributes",
    "echo '* filter=up' >rules; git config core.attributesFile $PWD/rules",
])
def test_no_attribute_of_the_repository_gets_a_hidden_or_covered_file_committed(lab, user, host, rule):
    host(f"""new .; mkdir data; {rule}; git config filter.up.clean 'tr a-z A-Z'
             echo REAL >data/a.csv; echo A >data/b.csv; git add .; git commit -qm data
             echo hunter2 >.env; echo sample >~/sample; echo '*.o' >.git/info/exclude""")
    before = host("grep -r . .git/info; ls -A .git/info")
    script = "echo b >data/b.csv; touch a.o; git add -A && git commit -qam more && git gc -q && ! git add -f .env 2>&1"
    task = lab.run(script, "--quiet", "--write", "--mount", "~/sample:./data/a.csv", user=user).check()
    assert ".env is hidden from the task" in task.stdout and task.stderr == ""
    assert host("git reset -q --hard; git show --format= --name-only; git show :data/b.csv; cat .env data/a.csv") == (
        "data/b.csv\nB\nhunter2\nREAL\n")
    assert host("grep -r . .git/info; ls -A .git/info") == before


def test_that_rule_takes_the_place_of_a_link_to_a_file_out_of_sight(lab, user, host):
    host("new .; echo '* filter=up # hunter2' >~/rules; ln -s ~/rules .git/info/attributes; touch .env")
    task = lab.run("cat .git/info/attributes", "--write", user=user).check()
    assert task.stdout == "/.env filter=lychgate-hidden\n"


def test_that_rule_never_lands_in_the_work_tree_through_a_linked_folder(lab, user, host):
    host("new .; echo '* filter=up' >.gitattributes; touch .env; mv .git/info .; ln -s ../info .git/info")
    task = lab.run("git add -A", "--write", user=user)
    assert task.status == 125 and ".git/info/" in task.stderr and "create that folder" in task.stderr
    assert host("git diff --cached --name-only") == ""


def test_that_rule_never_lets_another_worktree_commit_a_file_unfiltered(lab, user, host):
    host("new .; echo '.env filter=up' >.gitattributes; git add .; git commit -qm up")
    host("git worktree add -q w; touch .env")
    assert lab.run("cd w; echo plain >.env; git add .env", "--write", user=user).status != 0


@pytest.mark.parametrize("pattern, is_writable", [("assets/**", True), ("**/assets/*", True), ("/Data/**", False),
                                                  ("**/d*/**", False)])
def test_a_filter_for_another_folder_leaves_the_info_folder_writable(lab, user, host, pattern, is_writable):
    host(f"new .; echo '{pattern} filter=up' >.gitattributes; mkdir data; touch .env data/a ~/sample")
    task = lab.run("echo '*.o' >>.git/info/exclude", "--write", "--mount", "~/sample:./data/a", user=user)
    assert (task.status == 0) == is_writable


def test_a_repository_without_an_info_folder_is_refused_only_if_it_needs_that_rule(lab, user, host):
    host("new . --template=; echo '*.bin filter=lfs' >.gitattributes; echo hunter2 >.env")
    lab.run("true", "--write", user=user).check()
    host("echo '.env filter=up' >.gitattributes")
    task = lab.run("true", "--write", user=user)
    assert task.status == 125 and ".git/info" in task.stderr and "create" in task.stderr


def test_a_hidden_file_that_the_host_has_staged_is_committed_as_staged(lab, user, host):
    host("new .; echo A=1 >.env")
    task = lab.start("echo ready; read -r _; git add -A && git commit -qam all", "--write", user=user)
    assert task.read_line() == "ready"
    host("git add .env; echo hunter2 >>.env")
    task.send("\n")
    task.wait().check()
    assert host("git show HEAD:.env; git status --porcelain") == "A=1\n M .env\n"


def test_only_the_repository_that_holds_a_hidden_file_leaves_it_out(lab, user, host):
    host("new ~/main; git -C ~/main worktree add -q $PWD; new inner; echo hunter2 >.env; echo A=1 >inner/.env")
    script = "git -C inner add -A; git -c a.b=c -C . add -A; git -c a.b=c -C . status -s; git -C inner ls-files"
    assert lab.run(script, "--write", user=user).check().stdout == "Am inner\n?? .env\n.env\n"


@pytest.mark.parametrize("mode, ignored", [("rw", ".env*\r\n"), ("rw", "a\n/.env"), ("ro", ""), ("scratch", "")])
def test_git_is_not_wrapped_where_its_status_would_not_differ(lab, mode, ignored):
    lab.write(".gitignore", ignored)
    lab.shell("git init -q; echo hunter2 >.env").check()
    assert lab.run("command -v git", "--mount", f".:{mode}").stdout == "/usr/bin/git\n"


def forge(name):
    return f"git update-index --add --cacheinfo 100644,$(echo x | git hash-object -w --stdin),{name}"


@pytest.mark.parametrize("script", ["GIT_CONFIG_NOSYSTEM=1 git add .env && git commit -qm env",
                                    forge(".env"), forge(".aws/credentials")])
def test_a_task_cannot_uncover_a_file_for_the_next_by_tracking_it(lab, user, host, script):
    host("new .; mkdir .aws; echo hunter2 | tee .env .aws/credentials")
    lab.run(script, "--write", user=user).check()
    for _ in range(2):
        assert lab.run(SEARCH, user=user).check().stdout == ""


@pytest.mark.parametrize("folder, script", [
    (".aws", "touch .aws/pyvenv.cfg"),
    (".env", "touch .env/pyvenv.cfg; git rm -q --cached .env/shared"),
    (".aws", forge(".aws/keys") + "; mkdir .aws/.git"),
])
def test_nor_by_disguising_a_folder_that_is_partly_tracked(lab, user, host, folder, script):
    host(f"new .; mkdir {folder}; echo a >{folder}/shared; git add {folder}; echo hunter2 >{folder}/keys")
    lab.run(script, "--write", user=user).check()
    assert lab.run(SEARCH, user=user).check().stdout == ""


def test_nor_for_one_that_starts_while_it_runs(lab, user, host):
    host("new .; echo hunter2 >.env")
    first = lab.start(f"echo ready; read -r _; {forge('.env')} && echo forged; read -r _", "--write", user=user)
    assert first.read_line() == "ready"
    lab.run("true", "--write", user=user).check()
    first.send("\n")
    assert first.read_line() == "forged"
    assert lab.run(SEARCH, user=user).check().stdout == ""


def test_nor_from_a_linked_worktree(lab, user, host):
    host("new ~/main; echo hunter2 >~/main/.env; git -C ~/main worktree add -q $PWD")
    lab.run(f"export GIT_INDEX_FILE=~/main/.git/index; {forge('.env')}", "--write", user=user).check()
    assert lab.run(SEARCH, cwd=lab.home / "main", user=user).check().stdout == ""


@pytest.mark.parametrize("index, name, folder", [("index", "app/.env", "app"), ("index", "live", "."),
                                                 ("modules/library/index", ".env", "library")])
def test_nor_from_there_for_a_task_further_down_the_main_one(lab, user, host, index, name, folder):
    host(f"new ~/library; new ~/main; cd ~/main; git submodule -q add ~/library; git worktree add -q $OLDPWD; "
         f"mkdir app; ln -s live .env; echo hunter2 >{folder}/.env")
    lab.run(f"export GIT_INDEX_FILE=~/main/.git/{index}; {forge(name)}", "--write", user=user).check()
    assert lab.run(SEARCH, cwd=lab.home / "main" / folder, user=user).check().stdout == ""


def test_a_task_in_a_linked_worktree_leaves_no_doubt_on_the_main_one(lab, user, host):
    host("new ~/main; cd ~/main; git worktree add -q $OLDPWD; mkdir app; echo A=1 | tee .env app/.env; git add .; "
         "echo B=2 >>.env")
    lab.run("true", "--write", user=user).check()
    assert not list(lab.home.rglob("hidden"))


@pytest.mark.parametrize("script, then", [
    ("mv .git/index .git/other; ln -s /proc/self/cwd/.git/other .git/index", "true"),
    ("chmod 0 .git/index", "chmod 600 .git/index"),
])
def test_nor_by_keeping_the_index_out_of_sight_for_a_while(lab, script, then):
    lab.shell("git init -q; mkdir ~/elsewhere; echo hunter2 >.env").check()
    lab.run(f"{forge('.env')}; {script}", "--write").check()
    lab.run("true", cwd=lab.home / "elsewhere").check()
    lab.shell(then).check()
    assert lab.run(SEARCH).check().stdout == ""


def test_no_note_on_a_hidden_file_outlasts_its_use(lab, user, host):
    host("new .; echo A=1 >.env")
    lab.run("true", "--write", user=user).check()
    assert not list(lab.home.rglob("hidden"))
    lab.run(forge(".env"), "--write", user=user).check()
    host("git add .env")
    lab.run("echo B=2 >>.env", "--write", user=user).check()
    assert lab.run("cat .env", user=user).check().stdout == "A=1\nB=2\n"
    assert not list(lab.home.rglob("hidden"))


def test_a_task_cannot_uncover_a_file_for_the_next_by_removing_what_marks_it(lab, user, host):
    lab.write("config/live", "hunter2")
    host("ln -s config/live .env; new ~/library; new .; git submodule -q add ~/library; "
         "git -C library config http.extraheader hunter2")
    host("mkdir aws; touch aws/shared; git add aws; echo hunter2 >aws/keys; ln -s aws .aws; "
         "git init -q --bare mirror; git -C mirror config http.extraheader hunter2")
    lab.run("rm .env .aws .git/HEAD .git/modules/library/HEAD mirror/HEAD; true", "--write", user=user).check()
    assert lab.run(SEARCH, "--write", user=user).check().stdout == ""
    host("rm -r mirror")
    assert lab.run(SEARCH, user=user).check().stdout == ""


@pytest.mark.parametrize("mode", ["rw", "scratch"])
@pytest.mark.parametrize("closing", ["100 .", "100 .aws", "100 .git/modules", "0 config", "0 keys", "0 team"])
def test_a_task_cannot_uncover_a_file_for_the_next_by_closing_its_folder(lab, closing, mode):
    names = [".env.local", ".aws/credentials", "config/live", "keys/master", ".git/modules/a/config", "team/git"]
    lab.write(".aws/task.json", "{}")
    lab.shell("git init -q; git add .aws; ln -s config/live .env; git config include.path ../team/git").check()
    for name in names:
        lab.write(name, "token = hunter2")
    policy = {"sandbox": {"hide": ["keys/master"]}}
    lab.run(f"chmod {closing}", "--write", policy=policy).check()
    script = f"chmod 700 config keys team; cat {' '.join(names)}; echo ran"
    task = lab.run(script, "--mount", f".:{mode}", policy=policy)
    assert task.stdout.strip() == "ran", task.stderr


def test_a_task_cannot_have_a_key_copied_to_the_next_as_the_users_ignore_file(lab, user, host):
    lab.write(lab.home / ".ssh/key", "hunter2")
    host("new .; echo '*.swp' >ignore; git config --global core.excludesFile $PWD/ignore")
    lab.run("ln -sf ~/.ssh/key ignore; true", "--write", user=user).check()
    assert lab.run("cat /etc/gitignore", user=user).check().stdout == "*.swp\n"


def test_a_closed_folder_of_another_user_stops_nothing(lab):
    lab.write(lab.files / "app/lost+found/a", "").parent.chmod(0o700)
    task = lab.run("true", "--mount", f"{lab.files}/app:rw").check()
    assert "unsearched" not in task.result


@pytest.mark.parametrize("mode", ["ro", "rw", "scratch"])
def test_links_and_pipes_among_the_dotfiles_stop_nothing_and_bring_in_nothing(lab, user, host, mode):
    lab.write("config/live", "hunter2")
    lab.write(lab.home / "dotfiles/netrc", "hunter2")
    host("ln -s config/live .env; ln -s ~/dotfiles/netrc .netrc; ln -s gone .npmrc; ln -s .pypirc .pypirc; "
         "ln -s . .ssh; ln -s ~/dotfiles .vscode; ln -s gone/too .mcp.json; ln -s .idea .idea; ln -s gone .git; "
         "mkfifo .env.local")
    task = lab.run("cat .env .env.local .netrc .vscode/netrc config/live; ls", "--mount", f".:{mode}", user=user)
    assert task.check().stdout == "config\n" and not task.events("file")


@pytest.mark.parametrize("mode", ["ro", "rw", "scratch"])
def test_a_checkouts_token_is_not_in_its_config(lab, user, host, mode):
    host("""new ~/library; new .; git submodule -q add ~/library
            git remote add origin https://ci:hunter2@git.example.com/app.git
            git config url.https://hunter2@git.example.com/.insteadOf git@git.example.com:
            git config include.path more; git config -f .git/more http.extraHeader 'Authorization: hunter2'
            for folder in . library; do
                git -C $folder config http.https://git.example.com/.extraheader 'AUTHORIZATION: basic hunter2'
            done""")
    before = (lab.work / ".git/config").read_text()
    task = lab.run("grep -Rils -e hunter2 -e extraheader . /again; git remote get-url origin; " +
                   each_fails("echo >>.git/config"), "--mount", f".:{mode}", "--mount", ".:/again", user=user)
    assert task.check().stdout == "https://git.example.com/app.git\n"
    assert (lab.work / ".git/config").read_text() == before
