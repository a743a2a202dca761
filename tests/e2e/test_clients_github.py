"""The real gh, old and new, under the preset github."""
import re
from pathlib import Path

import pytest

from clients import CONDA, loud_denials, run_cleanly, run_client, slow
from github import TOKEN, GitHub

pytestmark = [slow, pytest.mark.parametrize("gh", [Path("/usr/bin/gh"), CONDA / "bin/gh"], ids=["debian", "conda"])]
# By itself a new gh sends telemetry in only a few of its runs. The preset must keep that out of the summary.
FLAGS = ["--use", "github=acme/app", "--env", "GH_TELEMETRY_SAMPLE_RATE=100"]


def test_gh_does_a_days_work(lab, gh):
    github = GitHub(lab, {"README": "hello\n"})
    output = run_cleanly(lab, f"""set -e; cd; {gh} repo clone acme/app; cd app; git checkout -qb fix
        git -c user.name=A -c user.email=a@example.com commit -q --allow-empty -m Fix; git push -qu origin fix
        {gh} pr create --title "A fix" --body Why; {gh} pr view; {gh} pr list; {gh} pr edit --title Better
        {gh} pr view --json files,commits,reviews,statusCheckRollup; {gh} pr comment --body Done
        {gh} issue comment 1 --body Fixed; {gh} issue view 1 --comments; {gh} issue list; {gh} issue close 1
        {gh} issue create --title More --body Later""", *FLAGS, env={"GH_TOKEN": TOKEN})
    assert "title:\tA fix" in output and "Fixed" in output
    assert github.branches("acme/app") == ["fix", "main"]
    assert github.writes == [[name, "acme/app"] for name in (
        "createPullRequest", "updatePullRequest", "addComment", "addComment", "closeIssue", "createIssue")]


def test_gh_writes_to_no_other_repository_even_if_it_may_read_it(lab, gh):
    github = GitHub(lab, {"README": "hello\n"})
    task = run_client(lab, f"""export GH_REPO=acme/other; id=$({gh} issue view 1 --json id --jq .id) || exit
        {gh} issue comment 1 --body Leak; {gh} issue create --title Leak --body Leak
        {gh} api graphql -f query='mutation {{ addComment(input: {{subjectId: "'$id'", body: "Leak"}})
                                              {{ __typename }} }}'
        """, *FLAGS, "--use", "github-read", env={"GH_TOKEN": TOKEN})
    assert loud_denials(task) == [("not-allowed", "api.github.com")] * 3
    assert github.writes == []


def test_gh_takes_the_token_of_its_own_login_and_reads_one_repository(lab, gh):
    GitHub(lab, {"README": "hello\n"})
    lab.write(lab.home / ".config/gh/hosts.yml", f"github.com:\n  user: alice\n  oauth_token: {TOKEN}\n")
    task = run_client(lab, f"{gh} auth token; {gh} issue list -R acme/app; {gh} issue list -R acme/other", *FLAGS,
                      env={"PATH": f"{lab.bin}:{gh.parent}:/usr/bin"})
    assert "An issue of app" in task.stdout and "other" not in task.stdout and TOKEN not in task.stdout
    assert loud_denials(task) == [("not-allowed", "api.github.com")]
    assert re.search("HTTP 403: .*names another one than acme/app", task.stderr)
