"""Holds every Markdown file to the program. CONTRIBUTING.md says how a page marks its blocks."""
import functools
import json
import re
import shlex
import signal
from dataclasses import dataclass

import fastjsonschema
import pytest
import yaml

from lab import wait_until
from lab.network import CHECKOUT, HOME, ORDINARY_USER, PATH, USER_IDS

PAGES = {str(path.relative_to(CHECKOUT)): path.read_text()
         for path in sorted([*CHECKOUT.glob("*.md"), *CHECKOUT.glob("docs/**/*.md")])}
FENCE = re.compile(r"^(?:<!-- ([^\n]*) -->\n)? *```(\w*)\n(.*?)^ *```$", re.MULTILINE | re.DOTALL)
COMMANDS = "docs/reference/commands.md"
SHELLS = ("sh", "console")
# Blocks that are output, or the input of another program.
OTHER_LANGUAGES = ("", "json", "python", "ini", "toml")
# A system-wide gateway's folders, which the lab has below MACHINE.
SYSTEM_FOLDER = re.compile(r"(?<![\w/])/(?:(?:etc|run|var/log|var/lib)/lychgate|run/credentials)\b")
MACHINE = HOME / "machine"
KEYS = ("ANTHROPIC_API_KEY", "OPENAI_API_KEY", "GH_TOKEN", "EXAMPLE_KEY")
ENVIRONMENT = {"PATH": f"{HOME}/tools:{PATH}", "XDG_RUNTIME_DIR": HOME / "runtime",
               **{name: f"made-up-{name}" for name in KEYS}}


@dataclass
class Block:
    mark: str
    language: str
    text: str

    @property
    def is_run(self):
        return self.language in (*SHELLS, "yaml") and not self.mark.startswith("not run: ")

    @property
    def commands(self):
        """Each with the lines that the page shows below it."""
        text = self.text.replace("\\\n", "")
        if self.language != "console":
            return [(text, [])]
        return [(part.splitlines()[0], part.splitlines()[1:]) for part in re.split(r"^\$ ", text, flags=re.M)[1:]]


def blocks(page):
    return [Block(*found) for found in FENCE.findall(PAGES[page])]


def prose(page):
    return FENCE.sub("", PAGES[page])


def quoted(page):
    return [" ".join(text.split()) for text in re.findall(r"`([^`]+)`", prose(page))]


def code(page):
    """All that may hold commands."""
    return quoted(page) + [command for block in blocks(page) if block.language in (*SHELLS, "yaml")
                           for command, _ in block.commands]


def test_every_block_is_run_or_says_why_not():
    assert [page for page, text in PAGES.items() if text.count("```") != 2 * len(blocks(page))] == []
    assert [(page, block) for page in PAGES for block in blocks(page)
            if block.language not in (*SHELLS, "yaml", *OTHER_LANGUAGES)
            or not re.fullmatch(r"|keeps running|not run: \S+ \S.*", block.mark)
            or block.language == "" and re.search(r"^(\$|lychgate [a-z]+ -|make|sudo) ?", block.text, re.M)] == []


def anchors(text):
    headings = re.findall(r"^#+ (.*)", FENCE.sub("", text), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    targets = [target.partition("#") for target in re.findall(r"\]\((?!https://)([^)]+)\)", prose(page))]
    return [(((CHECKOUT / page).parent / path).resolve() if path else CHECKOUT / page, anchor)
            for path, _, anchor in targets]


def test_every_link_leads_somewhere():
    assert [(page, path.name, anchor) for page in PAGES for path, anchor in links(page)
            if not path.exists() or anchor and anchor not in anchors(path.read_text())] == []


def test_every_page_is_two_links_from_the_readme():
    near = {str(path.relative_to(CHECKOUT)) for path, _ in links("README.md")} & set(PAGES)
    reached = {str(path.relative_to(CHECKOUT)) for page in near for path, _ in links(page)}
    assert set(PAGES) - near - reached <= {"README.md"}


def test_every_path_and_make_target_exists():
    folders = "base|certs|deploy|docs|gateway|packaging|rules|sandbox-shim|tests"
    paths = [(page, text) for page in PAGES for text in quoted(page)
             if re.fullmatch(rf"({folders})/[a-z0-9_./-]*", text)]
    assert paths and [(page, path) for page, path in paths if not (CHECKOUT / path).exists()] == []
    rules = "".join(path.read_text() for path in (CHECKOUT / "Makefile", *CHECKOUT.glob("*/*.mk")))
    known = " ".join(re.findall(r"^([a-z][a-z -]*):", rules, re.MULTILINE)).split()
    targets = [(page, target) for page in PAGES for text in code(page)
               for target in re.findall(r"^(?:sudo )?make ([a-z][a-z-]*)(?=\s|$)", text, re.MULTILINE)]
    assert targets and [(page, target) for page, target in targets if target not in known] == []


def test_every_command_and_flag_is_in_the_programs_tables(lab):
    @functools.cache
    def listed(*words):
        """The commands or flags in that command's help."""
        return re.findall(r"^  (?!lychgate)([a-z-]+)\b", lab.lychgate(*words, "--help").check().stdout, re.MULTILINE)

    unknown, count = [], 0
    for page, text in ((page, text) for page in PAGES for text in code(page)):
        for line in re.findall(r"(?:^|sudo |build/|  )lychgate ([a-z].*?)(?= -- | #|$)", text, re.MULTILINE):
            verb, *words = shlex.split(line)
            command = [verb] + [word for word in words[:1] if verb == "audit" and word.isalpha()]
            flags = [word.strip("[]").partition("=")[0] for word in words if word.strip("[").startswith("--")]
            count += 1
            if verb not in listed() or not {*flags} <= {*listed(*command)}:
                unknown.append((page, line))
    assert count > 50 and unknown == []
    verbs, manual = [verb for verb in listed() if verb.isalpha()], "".join(PAGES.values())
    assert [verb for verb in verbs if not re.search(rf"`(lychgate )?{verb}\b", PAGES[COMMANDS])] == []
    assert [flag for verb in verbs for flag in listed(verb) if not re.search(rf"{flag}\b", manual)] == []


def set_the_scene(lab, page):
    """What the examples take for granted. The agents are stand-ins here; test_clients_agents.py has the real ones."""
    for name in ("claude", "codex", "cargo"):
        lab.write(HOME / "tools" / name, "#!/bin/sh\n", 0o755)
    lab.write("agent", "#!/bin/sh\necho started >&2; exec cat\n", 0o755)
    lab.write("Makefile", "all test:\n\ttrue\n")
    for name in ("agent.py", "agent.js", "notes.txt", "data.csv", HOME / ".cargo/config.toml", HOME / "sdk/version"):
        lab.write(name, "")
    lab.write("corp-root.pem", lab.other_authority.file.read_text())
    ENVIRONMENT["XDG_RUNTIME_DIR"].mkdir(mode=0o700)
    for host in {host for block in blocks(page) if block.language in SHELLS
                 for host in re.findall(r"https://([\w.]+)", block.text)}:
        lab.https(host)


def run_task(lab, script, *flags):
    lab.lychgate("run", *flags, "--", "sh", "-c", script, env=ENVIRONMENT).check()


def a_build_that_fetches(lab, _):
    lab.https("files.example.com")
    lab.write("Makefile", "all:\n\tcurl -fs https://files.example.com/a https://files.example.com/b\n")


def drafts_and_an_old_log(lab, _):
    lab.write("typo.yaml", "alow: [example.com]")
    lab.write("tighter.yaml", "allow: [api.example.com/won, api.example.com/kept]")
    (HOME / ".config/lychgate").mkdir(parents=True)
    run_task(lab, "curl -s https://api.example.com/kept https://api.example.com/lost https://api.example.com/won",
             "--name", "nightly", "--allow", "api.example.com/kept", "--allow", "api.example.com/lost")


def a_counter_that_was_charged(lab, _):
    lab.https("api.example.com")
    policy = lab.write(HOME / "team.yaml", """
        credentials:
          example: {secret: {env: EXAMPLE_KEY}, scope: api.example.com, always: "Bearer {secret}", shared-name: team,
                    shared-rate: 600/min, shared-budget: {tokens: 50M, requests: 20k, per: day}}""")
    run_task(lab, "curl -fs https://api.example.com", "--policy", policy)


def a_log_that_was_altered(lab, _):
    run_task(lab, "/bin/true; /bin/true")
    log, = HOME.glob(".local/state/lychgate/*.jsonl")
    lab.write("nightly.jsonl", log.read_text().replace('"event":"exec"', '"event":"file"', 1))


def a_certificate_for_the_port(lab, _):
    lab.write(HOME / ".config/lychgate/ci.yaml", "use: [pypi]")
    certificate = lab.authority.issue("gateway.example.com").read_text()
    for name in ("fullchain.pem", "key.pem"):
        lab.write(name, certificate)


def the_files_of_a_gateway(lab, _):
    number = USER_IDS[ORDINARY_USER]
    for name, line in (("passwd", f"ci:*:{number}:{number}::{HOME}:/bin/sh\n"), ("group", f"oncall:x:{number}:\n")):
        (lab.etc / name).write_text((lab.etc / name).read_text() + line)
    lab.write(MACHINE / "etc/lychgate/policies/build.yaml", "use: [pypi]")
    lab.write(MACHINE / "etc/lychgate/redis", "made-up-password")
    secrets, certificate = MACHINE / "run/credentials/lychgate.service", lab.authority.issue("localhost").read_text()
    for path in (lab.work / "gateway.pem", secrets / "secret_tls"):
        lab.write(path, certificate)
    lab.write(secrets / "secret_prometheus", "made-up-token-of-prometheus")


def a_running_gateway(lab, serve):
    lab.write("agent_call.py", (CHECKOUT / "deploy/agent-call/agent_call.py").read_text())
    serve({"agent": "use: [pypi]"}, {"listen": MACHINE / "run/lychgate/gateway.sock"})


SCENES = {
    "docs/deployment.md": [a_running_gateway],
    "docs/recipes.md": [a_running_gateway],
    "docs/reference/audit.md": [a_log_that_was_altered],
    "docs/reference/budgets.md": [a_counter_that_was_charged, the_files_of_a_gateway],
    "docs/reference/proxy.md": [a_certificate_for_the_port],
    "docs/reference/serve.md": [the_files_of_a_gateway],
    "docs/reference/writing-a-policy.md": [a_build_that_fetches, drafts_and_an_old_log],
}


def relocated(text):
    return SYSTEM_FOLDER.sub(lambda folder: f"{MACHINE}{folder[0]}", text)


def start(lab, command):
    process = lab.spawn(["bash", "-c", f"exec {command}"], env=ENVIRONMENT)
    wait_until(lambda: "\n" in process.stderr or process.status is not None, command)
    return process


def stop(process):
    """A gateway ends on a signal, and a task when its input does."""
    if " run " not in process.argv[-1]:
        process.signal(signal.SIGINT)
    process.wait().check()


def load(lab, text, validate):
    named = re.match(r"# (\S+\.yaml)\n", text)
    if named and named[1].endswith("gateway.yaml"):
        stop(start(lab, f"lychgate serve --config {lab.write(relocated(named[1]), relocated(text))}"))
    else:
        lab.lychgate("check", lab.write(named[1] if named else "example.yaml", text)).check()
        validate(yaml.safe_load(text))


def pattern(line):
    """`…` is any text; numbers, and the width of columns, may differ."""
    parts = [re.sub(r"(\\ )+", " +", re.sub(r"\d+", r"\\d+", re.escape(part))) for part in line.strip().split("…")]
    return re.compile("^ *" + ".*".join(parts) + "$", re.MULTILINE)


def run(lab, block):
    for command, shown in block.commands:
        process = lab.shell(["bash", "-eo", "pipefail", "-c", relocated(command)], env=ENVIRONMENT)
        output = process.stdout + "\n" + process.stderr
        assert [line for line in shown if not pattern(line).search(output)] == [], repr(process)
        if not shown:
            process.check()
        assert "lychgate: denied" not in process.stderr or re.search(r"\bden(y|ied)\b", block.text), repr(process)


@pytest.fixture(scope="module")
def validate_policy(workers_lab):
    return fastjsonschema.compile(json.loads(workers_lab.lychgate("schema").check().stdout))


@pytest.mark.parametrize("page", [page for page in PAGES if any(block.is_run for block in blocks(page))])
def test_a_pages_policies_load_and_its_commands_work(lab, serve, validate_policy, page):
    set_the_scene(lab, page)
    for scene in SCENES.get(page, []):
        scene(lab, serve)
    running = []
    for block in sorted((block for block in blocks(page) if block.is_run), key=lambda block: block.language in SHELLS):
        if block.language == "yaml":
            load(lab, block.text, validate_policy)
        elif block.mark == "keeps running":
            running.append(start(lab, relocated(block.text)))
        else:
            run(lab, block)
    for process in running:
        assert process.status is None, repr(process)
        stop(process)
