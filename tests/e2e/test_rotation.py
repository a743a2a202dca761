"""Secrets that change while a task runs."""
from concurrent.futures import ThreadPoolExecutor

from keyed import API, call, from_source, keys_seen
from lab import wait_until
from lab.network import PATH
from lab.wire import Response

OLD, NEW = "old-4f9c2e7a1b8d60355e0c", "new-60355e0c4f9c2e7a1b8d"


def start(lab, source, *flags, **options):
    return lab.sandbox(*flags, policy=from_source(source), **options)


def wait_for_key(sandbox, api, key):
    def is_used():
        assert call(sandbox).status == 200
        return keys_seen(api)[-1] == f"Bearer {key}"
    wait_until(is_used, f"{key} to be used")


def test_a_changed_file_is_picked_up_and_both_keys_are_scrubbed(lab):
    api = lab.https(API, lambda _: Response(200, f"{OLD} {NEW}"))
    file = lab.write(lab.home / "key", OLD)
    sandbox = start(lab, {"file": file})
    wait_for_key(sandbox, api, OLD)
    lab.write(lab.home / "draft", NEW + "\r\n").rename(file)
    wait_for_key(sandbox, api, NEW)
    assert call(sandbox).text == f"{'*' * len(OLD)} {'*' * len(NEW)}"


def test_a_file_that_stays_away_is_a_credential_error_until_it_is_back(lab):
    api = lab.https(API)
    file = lab.write(lab.home / "key", OLD)
    sandbox = start(lab, {"file": file})
    file.unlink()
    assert call(sandbox).status == 200
    wait_until(lambda: call(sandbox).reason == "credential-error", "the key to be given up")
    file.symlink_to(lab.write("planted", "planted-by-the-task"))
    assert "lies under the mount" in call(sandbox).text
    lab.write(lab.home / "draft", NEW).rename(file)
    wait_for_key(sandbox, api, NEW)
    assert set(keys_seen(api)) == {f"Bearer {OLD}", f"Bearer {NEW}"}


def test_a_command_is_run_again_after_its_ttl_while_other_requests_go_on(lab):
    api, _ = lab.https(API), lab.https("other.example.com")
    key, gate = lab.write(lab.home / "key", OLD), lab.write(lab.home / "gate", "")
    script = f"until [ -e {gate} ]; do touch {gate}.waits; sleep 0.05; done; cat {key}"
    sandbox = start(lab, {"command": ["sh", "-c", script], "ttl": "1s"}, "--allow", "other.example.com")
    gate.unlink()
    key.write_text(NEW)
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(wait_for_key, sandbox, api, NEW)
        wait_until((lab.home / "gate.waits").exists, "the command to run again")
        assert sandbox.request("GET", "https://other.example.com/").status == 200
        gate.touch()
        waiting.result()
    key.unlink()
    wait_until(lambda: "exited with status 1" in call(sandbox).text, "the command to fail")


def test_a_commands_program_is_found_once(lab):
    api = lab.https(API)
    key = lab.write(lab.home / "key", OLD)
    sandbox = start(lab, {"command": ["cat", key], "ttl": "1s"}, env={"PATH": f"{lab.home}/bin:{PATH}"})
    lab.write(lab.home / "bin/cat", "#!/bin/sh\necho another-program", 0o755)
    key.write_text(NEW)
    wait_for_key(sandbox, api, NEW)
    assert "Bearer another-program" not in keys_seen(api)


def test_a_secret_from_a_pipe_is_read_once(lab):
    api = lab.https(API)
    policy = {"credentials": {"example": {"secret": {"file": "/dev/fd/9"}, "always": "{secret}", "scope": [API]}}}
    lab.run(f"curl -fs https://{API} && sleep 0.5 && curl -fs https://{API}", policy=policy,
            under=["bash", "-c", f'exec "$@" 9< <(echo {OLD})', "-"]).check()
    assert keys_seen(api) == [OLD, OLD]
