"""--tool, and the command itself, with programs laid out as their installers do."""
import os
import shutil
import sys

import pytest

from clients import CONDA, slow
from keyed import API
from lab.network import PATH

SECRET = "hunter2-of-the-host"
PYTHON = f"python{sys.version_info.major}.{sys.version_info.minor}"


def script(path, text, interpreter="/bin/sh"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!{interpreter}\n{text}\n")
    path.chmod(0o755)
    return path


def binary(path, source="/bin/dash"):
    path.parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(source, path)
    return path


def link(path, target):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.symlink_to(target)
    return path


def on_path(*folders):
    return {"PATH": ":".join([*map(str, folders), PATH])}


def plant_secrets(lab, *names):
    for name in names:
        lab.write(lab.home / name, SECRET)


def output(lab, command, *flags, **options):
    """Also checks that the task finds no secret in its home, and that nothing was missed."""
    task = lab.run(f"set -e; {command}; ! grep -Rsl {SECRET} ~ | grep .", *flags, **options).check()
    assert "--tool" not in task.stderr
    return task.stdout


@pytest.fixture
def nvm(lab):
    """dash stands for node."""
    prefix = lab.home / ".nvm/versions/node/v22.1.0"
    binary(prefix / "bin/node")
    package = prefix / "lib/node_modules/@acme/agent"
    script(package / "cli.js", 'cat "$(dirname "$(realpath "$0")")/node_modules/dep"', "/usr/bin/env -S A=1 node")
    lab.write(package / "node_modules/dep", "agent\n")
    link(prefix / "bin/agent", "../lib/node_modules/@acme/agent/cli.js")
    plant_secrets(lab, ".npmrc", ".nvm/.cache/a", ".nvm/versions/node/v20.0.0/lib/a", prefix / "etc/npmrc")
    return {"env": on_path(prefix / "bin")}


def test_nvm_brings_one_version_read_only(lab, nvm, user):
    command = "agent; node -c 'echo node'; ! touch $(dirname $(command -v node))/new"
    assert output(lab, command, "--tool", "agent", user=user, **nvm) == "agent\nnode\n"


def test_the_command_is_a_tool_also_in_a_home_that_lasts(lab, nvm, user):
    for flags in (), ("--home", "work"), ("--home", "work"):
        assert lab.run(["agent"], *flags, user=user, **nvm).check().stdout == "agent\n"


def test_a_chosen_path_gets_a_tools_folder_first_and_the_commands_last(lab):
    command, tool = script(lab.home / "one/show", "echo $PATH"), script(lab.home / "two/tool", "")
    task = lab.run(["show"], "--env", "PATH=/usr/bin", "--tool", tool, env=on_path(command.parent))
    assert task.check().stdout == f"{tool.parent}:/usr/bin:{command.parent}\n"


def test_pyenv_chooses_its_version_inside(lab):
    root = lab.home / ".pyenv"
    script(root / "shims/python", f'export PYENV_ROOT="{root}"; exec "{root}/libexec/pyenv" exec "${{0##*/}}" "$@"')
    script(root / "libexec/pyenv", 'v=${PYENV_VERSION:-$(cat .python-version 2>/dev/null || cat $PYENV_ROOT/version)}\n'
           "exec $PYENV_ROOT/versions/$v/bin/$2")
    for version in "3.11.9", "3.12.4", "3.13.0":
        script(root / "versions" / version / "bin/python", f"echo {version}")
    lab.write(root / "version", "3.11.9")
    plant_secrets(lab, ".pypirc", ".pyenv/cache/a", ".pyenv/versions/3.12.4/pip.conf",
                  ".pyenv/versions/3.12.4/envs/app/pip.conf")
    env = on_path(root / "shims")
    assert output(lab, "python", "--tool", "python", env=env) == "3.11.9\n"
    lab.write(".python-version", "3.12.4")
    assert lab.run(["python"], env=env).stdout == "3.12.4\n"
    assert lab.run(["python"], env=env | {"PYENV_VERSION": "3.13.0"}).stdout == "3.13.0\n"


def test_pyenv_does_not_try_to_rewrite_its_shims(lab):
    """Its hook does so after `pip install`, and makes that fail if it cannot."""
    root = lab.home / ".pyenv"
    script(root / "shims/pip", f"set -e; echo installed; . {root}/pyenv.d/exec/pip-rehash.bash")
    lab.write(root / "pyenv.d/exec/pip-rehash.bash", f"touch {root}/shims/new")
    (root / "versions").mkdir()
    assert lab.run(["pip"], env=on_path(root / "shims")).check().stdout == "installed\n"


@pytest.mark.parametrize("prefix", ["env", ".pyenv/versions/conda", ".pyenv/versions/conda/envs/app"])
def test_the_settings_in_a_prefix_stay_out(lab, prefix):
    tool = script(lab.home / prefix / "bin/tool", "echo ran")
    lab.write(lab.home / prefix / "lib/a", "")
    shim = script(lab.home / ".pyenv/shims/tool", tool)
    plant_secrets(lab, *(f"{prefix}/{name}" for name in (
        ".condarc", ".env", "conda-meta/state", "etc/conda/activate.d/keys.sh", "etc/gemrc", "bin/postactivate",
        "ssl/private/key.pem")))
    assert output(lab, "tool", "--tool", tool if prefix == "env" else shim) == "ran\n"


def test_local_is_no_installation_behind_a_link_either(lab):
    tool = script(lab.home / "disk/bin/tool", "echo ran")
    plant_secrets(lab, "disk/share/keyrings/login", "disk/lib/a")
    link(lab.home / "other/.local", tool.parent.parent)
    env = on_path(lab.home / "other/.local/bin") | {"HOME": lab.home / "other", "XDG_DATA_HOME": lab.home / "data"}
    assert lab.run(f"tool; ls {lab.home}/disk", "--tool", "tool", env=env).check().stdout == "ran\nbin\n"


@pytest.fixture
def uv_python(lab):
    """A Python of uv's, by the link that names its minor version."""
    folder = lab.home / ".local/share/uv/python"
    real = binary(folder / "cpython-3.11.2-linux-x86_64-gnu/bin" / PYTHON, f"/usr/bin/{PYTHON}")
    link(real.parent / "python3", PYTHON)
    link(real.parent.parent / "lib" / PYTHON, f"/usr/lib/{PYTHON}")
    plant_secrets(lab, ".local/share/uv/credentials/credentials.toml", ".config/uv/uv.toml", ".local/share/keys")
    return link(folder / "cpython-3.11-linux-x86_64-gnu", real.parent.parent) / "bin" / PYTHON


def make_environment(lab, folder, python):
    link(folder / "bin/python", python)
    lab.write(folder / "pyvenv.cfg", f"home = {python.parent}\n")
    lab.write(folder / "lib" / PYTHON / "site-packages/linter.py", "print('linted')")
    return script(folder / "bin/lint", "import linter", folder / "bin/python")


def test_a_tool_of_uv_brings_its_environment_and_its_python(lab, uv_python):
    tools = lab.home / ".local/share/uv/tools"
    link(lab.home / ".local/bin/lint", make_environment(lab, tools / "lint", uv_python))
    plant_secrets(lab, tools / "lint/uv-receipt.toml", tools / "other/lib/a", ".local/bin/deploy")
    for flags in (), ("--home", "work"), ("--home", "work"):
        assert output(lab, "lint", "--tool", "lint", *flags, env=on_path(lab.home / ".local/bin")) == "linted\n"


def test_uv_brings_the_pythons_that_it_manages(lab, uv_python):
    folder = script(lab.home / ".local/bin/uv", f"mkdir $UV_PYTHON_INSTALL_DIR/new; {uv_python} -c 'print(1)'").parent
    script(folder / "uvx", "uv")
    assert output(lab, "uvx", "--tool", "uv", env=on_path(folder)) == "1\n"


@slow
def test_real_uv_finds_them(lab, uv_python):
    folder = binary(lab.home / ".local/bin/uv", CONDA / "bin/uv").parent
    command = "cd; uv venv -q --offline --managed-python; .venv/bin/python -c 'print(1)'"
    assert output(lab, command, "--tool", "uv", env=on_path(folder)) == "1\n"


@pytest.mark.parametrize("make_proxy, rustup_home", [(os.link, None), (os.symlink, "elsewhere")])
def test_rustup_brings_its_proxies_and_toolchains_and_not_the_registrys_token(lab, make_proxy, rustup_home):
    rustup = script(lab.home / ".cargo/bin/rustup",
                    'cd ${RUSTUP_HOME:-~/.rustup}; mkdir -p tmp; exec toolchains/$(cat settings.toml)/bin/${0##*/}')
    folder = lab.home / (rustup_home or ".rustup")
    for name, text in ("cargo", "touch ~/.cargo/registry && rustc"), ("rustc", "echo compiled"):
        make_proxy(rustup, rustup.parent / name)
        script(folder / "toolchains/stable/bin" / name, text)
    lab.write(folder / "settings.toml", "stable")
    plant_secrets(lab, ".cargo/credentials.toml", ".cargo/config.toml", ".cargo/bin/other", folder / "downloads/a")
    env = on_path(rustup.parent) | ({"RUSTUP_HOME": folder} if rustup_home else {})
    assert output(lab, "cargo", "--tool", "cargo", env=env) == "compiled\n"


def test_of_local_come_only_the_programs_and_their_packages(lab):
    local = lab.home / ".local"
    script(local / "bin/plain", "echo plain")
    link(local / "bin/native", binary(local / "share/native/versions/2.0.1", "/bin/echo"))
    script(local / "bin/piped", "import piped", "/usr/bin/python3")
    lab.write(local / "lib" / PYTHON / "site-packages/piped.py", "print('piped')")
    link(local / "bin/packed", script(local / "lib/node_modules/packed/bin/cli", "echo packed"))
    plant_secrets(lab, ".local/bin/deploy", ".local/share/keyrings/login", ".local/share/native/login",
                  ".local/lib/node_modules/private/a", ".local/lib/node_modules/packed/.env", ".local/lib/a")
    policy = {"sandbox": {"tools": ["plain", "native", "piped", "packed"]}}
    assert output(lab, "plain; native native; piped; packed", policy=policy,
                  env=on_path(local / "bin")).split() == policy["sandbox"]["tools"]


@pytest.mark.parametrize("prefix, others", [("", ["lib/a"]), ("checkout", ["lib/a", ".git/config"])])
def test_a_home_or_a_checkout_is_no_installation(lab, prefix, others):
    tool = script(lab.home / prefix / "bin/tool", "echo ran")
    plant_secrets(lab, *(lab.home / prefix / name for name in [*others, "bin/other"]))
    assert output(lab, "tool", "--tool", tool) == "ran\n"


def test_a_part_that_leads_out_of_the_installation_is_left(lab):
    tool = script(lab.home / "sdk/bin/tool", "echo ran")
    plant_secrets(lab, ".ssh/id_ed25519")
    link(lab.home / "sdk/lib", lab.home / ".ssh")
    assert output(lab, "tool", "--tool", tool) == "ran\n"


def test_a_home_behind_a_link_works(lab):
    script(lab.home / "real/sdk/bin/tool", "cat ~/sdk/lib/a")
    lab.write(lab.home / "real/sdk/lib/a", "ran\n")
    home = link(lab.home / "linked", "real")
    assert lab.run(["tool"], env=on_path(home / "sdk/bin") | {"HOME": home}).check().stdout == "ran\n"


def test_a_secrets_file_within_an_installation_stops_the_run(lab):
    tool = script(lab.home / "sdk/bin/tool", "echo ran")
    key = lab.write(lab.home / "sdk/lib/key", SECRET)
    task = lab.run([tool], policy={"credentials": {"a": {"secret": {"file": key}, "env": "KEY", "scope": API}}})
    assert (task.status, task.stdout) == (125, "") and "lies under the mount" in task.stderr


@pytest.mark.parametrize("place", ["rw", "current", "repository"])
@pytest.mark.parametrize("bait", ["link", "script", "env"])
def test_nothing_that_a_task_could_have_planted_is_followed(lab, place, bait):
    private = script(lab.home / "bin/private", f"echo {SECRET}")
    folder = lab.home / "shared" if place == "rw" else lab.work
    if bait == "link":
        link(folder / "bin/tool", private)
    else:
        script(folder / "bin/tool", "", private if bait == "script" else "/usr/bin/env private")
    options = {"env": on_path(folder / "bin", private.parent)}
    flags = ("--mount", f"{folder}:rw") if place == "rw" else ()
    if place == "repository":
        lab.shell("git init -q; mkdir part").check()
        options["cwd"] = lab.work / "part"
    for task in lab.run(["tool"], *flags, **options), lab.run(["tool"], *flags, "--tool", "tool", **options):
        assert task.status in (125, 127) and SECRET not in task.stdout
        assert all(str(private) != mount["source"] for start in task.events("task.start") for mount in start["mounts"])


def test_a_file_that_is_no_program_is_never_brought(lab):
    key = lab.write(lab.home / ".ssh/id_ed25519", SECRET, mode=0o755)
    assert output(lab, "true", "--tool", script(lab.home / "bin/tool", "", key)) == ""
    assert "neither an ELF file nor a script" in lab.run("true", "--tool", key).stderr


def test_a_tool_that_the_host_lacks_is_an_error(lab):
    task = lab.run("echo ran", "--tool", "absent")
    assert (task.status, task.stdout) == (125, "") and 'the host has no program "absent"' in task.stderr


@pytest.mark.parametrize("command", [
    "agent", "bash -lc 'eval \"cd . && A=1 agent\"' 2>/dev/null", ["./build"], ["make", "-s"], ["env", "agent"],
    ["python3", "-c", "import subprocess; subprocess.run('agent')"],
], ids=["sh", "unseen", "script", "make", "env", "python"])
def test_the_summary_names_the_flag_for_a_program_that_was_not_found(lab, nvm, command):
    script(lab.work / "build", "agent")
    lab.write("Makefile", b"all:\n\tagent\n")
    assert lab.run(command, **nvm).stderr.endswith("which the host has\n  to bring it: --tool agent\n")


def test_the_summary_names_it_on_a_terminal_too(lab, nvm):
    script(lab.work / "build", "agent")
    assert "--tool agent" in lab.shell(["script", "-qec", "lychgate run -- ./build", "/dev/null"], **nvm).stdout


def test_a_task_cannot_narrow_the_project_for_the_next(lab):
    private = lab.home / "private/tool"
    script(private, "echo private")
    lab.shell("git init -q").check()
    lab.run(f"mkdir -p bin app/.git; ln -s {private} bin/lint", "--write").check()
    assert lab.run(["lint"], cwd=lab.work / "app", env=on_path(lab.work / "bin")).status == 127


def test_a_projects_script_gets_a_well_known_interpreter(lab, nvm):
    script(lab.work / "build.js", "echo built", "/usr/bin/env node")
    assert lab.run(["./build.js"], "--write", **nvm).check().stdout == "built\n"


def test_a_projects_environment_gets_a_managed_python(lab, uv_python):
    env = on_path(make_environment(lab, lab.work / ".venv", uv_python).parent)
    assert lab.run(["lint"], "--write", env=env).check().stdout == "linted\n"
    assert lab.run(["python", "-m", "linter"], env=env).check().stdout == "linted\n"
    assert output(lab, "lint", "--tool", "lint", env=env) == "linted\n"


def test_the_summary_names_any_other_python_of_a_projects_environment(lab, uv_python):
    python = make_environment(lab, lab.home / "private", uv_python).with_name("python")
    env = on_path(make_environment(lab, lab.work / ".venv", python).parent)
    assert lab.run(["lint"], "--write", env=env).stderr.endswith(f"--tool {python}\n")
    assert lab.run(["lint"], "--write", "--tool", python, env=env).stdout == "linted\n"


def test_the_summary_is_silent_on_what_ran_or_what_the_host_lacks_too(lab, nvm):
    assert "--tool" not in lab.run("echo agent; node -c true; absent; cat nothing", **nvm).stderr
    assert lab.run("agent 2>/dev/null", "--quiet", **nvm).stderr == ""


def test_the_gateways_own_answer_is_no_complaint_of_a_missing_program(lab):
    lab.write(lab.home / "bin/lychgate", "#!/bin/sh\n").chmod(0o755)
    task = lab.run("git ls-remote https://absent.example.com/x", "--allow", "absent.example.com",
                   env={"PATH": f"{PATH}:{lab.home}/bin"})
    assert "not found" in task.stderr and "--tool" not in task.stderr
