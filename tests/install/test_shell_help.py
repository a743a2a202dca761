"""The man pages, as two formatters read them, and the completions, as each shell offers them at its prompt."""
import json
import shutil

import pytest

from lab import wait_until
from lab.network import CHECKOUT

DESCRIBED = CHECKOUT / "build/described"
# Each shell runs a start-up file that loads the completion from the folder "described", and then prompts with "ready>".
SHELLS = {
    "bash": (".bashrc", ". ~/described/lychgate.bash; PS1='ready>'"),
    "zsh": (".zshrc", "cp ~/described/{lychgate.zsh,_lychgate}; fpath+=~/described; autoload compinit; compinit -uD; "
                      "PS1='ready>'"),
    "fish": (".config/fish/config.fish", "source ~/described/lychgate.fish; set fish_autosuggestion_enabled 0; "
                                         "function fish_prompt; echo 'ready>'; end"),
}
# What is typed, and what a tab adds to it.
COMPLETIONS = {
    "doc": "tor",
    "audit ver": "ify",
    "audit show --den": "ied",
    "run --no-w": "orkdir",
    "run --write --use anth": "ropic",
    "run --use=anth": "ropic",
    "presets pyp": "i",
    "run --allow example.com:8443 --policy uni": "que.yaml",
    "run --allow uni": "",
    "run --quiet -- sha256s": "um",
    "run cat uni": "que.yaml",
    "run -- true --no-w": "",
    "ps --no-w": "",
    "budgets uni": "",
    "stop nig": "htly",
}


def test_the_man_pages_are_well_formed(lab):
    pages = sorted(shutil.copytree(DESCRIBED, lab.work / "described").glob("*.[15]"))
    assert lab.shell(["mandoc", "-T", "lint", "-W", "warning", *pages]).check().stdout == ""


def test_the_policys_page_has_every_key(lab):
    def keys(schema):
        for name, value in schema.items() if isinstance(schema, dict) else enumerate(schema):
            yield from value if name == "properties" else []
            yield from keys(value) if isinstance(value, (dict, list)) else []

    page = (DESCRIBED / "lychgate-policy.5").read_text().replace("\\-", "-")
    names = set(keys(json.loads(lab.lychgate("schema").stdout)))
    assert "push" in names and {name for name in names if f".TP\n\\fB{name}\\fR" not in page} == set()


@pytest.mark.parametrize("shell", SHELLS)
def test_a_tab_completes(lab, shell):
    def tmux(*arguments):
        return lab.shell(["tmux", "-S", lab.home / "tmux", *arguments], env=variables).check().stdout

    def last_line():
        return ["", *tmux("capture-pane", "-p").strip().splitlines()][-1]

    shutil.copytree(DESCRIBED, lab.home / "described")
    lab.write(lab.home / SHELLS[shell][0], SHELLS[shell][1])
    lab.write("unique.yaml", "")
    (lab.home / "run").mkdir(0o700)
    (lab.home / ".local/share/fish/generated_completions").mkdir(parents=True)
    variables = {"XDG_RUNTIME_DIR": lab.home / "run"}
    lab.sandbox("--name", "nightly", env=variables)
    lab.spawn(["tmux", "-S", lab.home / "tmux", "-D"], env=variables)
    wait_until((lab.home / "tmux").exists, "tmux")
    tmux("new-session", "-d", "-x", "200", shell)
    for typed, added in COMPLETIONS.items():
        wait_until(lambda: last_line() == "ready>", "a prompt")
        tmux("send-keys", f"lychgate {typed}", "Tab", "%")
        wait_until(lambda: last_line().endswith("%"), f"{typed} to be completed")
        assert last_line().rstrip(" %") == f"ready>lychgate {typed}{added}"
        tmux("send-keys", "C-u")
