"""The command lines that put a program in each sandbox, and the time that a whole command takes."""
import json
import shlex
from pathlib import Path
from typing import Any

from lab import Lab

from . import places
from .names import BUBBLEWRAP, DIRECT, SANDBOX_RUNTIME
from .origin import HOST, KEY

LIMIT_S = 60


def keyed_policy(*hosts: str) -> dict[str, Any]:
    return {"credentials": {"bench": {"secret": {"env": "KEY"}, "scope": hosts}}}


POLICY = keyed_policy(HOST)


def environment(lab: Lab) -> dict[str, Any]:
    """What a sandbox is started with. Node.js has roots of its own, and may keep what it has compiled."""
    return {"KEY": KEY, "NODE_EXTRA_CA_CERTS": lab.authority.file, "NODE_COMPILE_CACHE": lab.home / "compiled"}


def lychgate(lab: Lab, policy: dict[str, Any] | None, name: str = "policy") -> list[Any]:
    flags = ["--policy", lab.write(lab.home / f"{name}.yaml", json.dumps(policy, indent=2))] if policy else []
    return ["lychgate", "run", *flags, "--"]


def _bubblewrap(lab: Lab, has_network: bool) -> list[Any]:
    """The same namespaces and much the same view of the files, with no record. The network is the host's, or none."""
    words = ["bwrap", "--unshare-all", "--die-with-parent", "--new-session", "--proc", "/proc", "--dev", "/dev",
             "--tmpfs", "/tmp", "--tmpfs", lab.home, *(["--share-net"] if has_network else [])]
    for path in map(Path, ("/usr", "/etc", "/bin", "/sbin", "/lib", "/lib64", lab.work)):
        if path.exists():
            words += ["--symlink", path.readlink(), path] if path.is_symlink() else ["--ro-bind", path, path]
    return [*words, "--"]


def sandbox_runtime(lab: Lab, has_key: bool) -> list[Any]:
    """With a key it ends TLS, under an authority that is made beforehand, since it would take long to make its own."""
    settings: dict[str, Any] = {"network": {"allowedDomains": [HOST] if has_key else [], "deniedDomains": []},
                                "filesystem": {"denyRead": [], "allowWrite": [], "denyWrite": []}}
    if has_key:
        certificate, key = lab.home / "srt-ca.pem", lab.home / "srt-ca.key"
        lab.shell(["openssl", "req", "-x509", "-newkey", "rsa:2048", "-noenc", "-subj", "/CN=srt", "-out", certificate,
                   "-keyout", key]).check()
        settings["network"]["tlsTerminate"] = {"caCertPath": str(certificate), "caKeyPath": str(key)}
        settings["credentials"] = {"envVars": [{"name": "KEY", "mode": "mask", "injectHosts": [HOST]}]}
    return [places.CONDA / "node", places.SANDBOX_RUNTIME_PACKAGE / "dist/cli.js",
            "--settings", lab.write(lab.home / "srt.json", json.dumps(settings)), "--"]


def prefix(lab: Lab, name: str, has_key: bool = False) -> list[Any]:
    """What goes before a command. If it `has_key`, it can call the upstream with $KEY; otherwise it has no network."""
    if name == DIRECT:
        return []
    if name == BUBBLEWRAP:
        return _bubblewrap(lab, has_key)
    return sandbox_runtime(lab, has_key) if name == SANDBOX_RUNTIME else lychgate(lab, POLICY if has_key else None)


def median_ms(lab: Lab, argv: list[Any], seconds: float = 0, bus: str = "unix:path=/dev/null") -> float:
    """Repeats the command, which must exit with 0, for about `seconds`. Without a `bus`, no systemd is reached."""
    def median_s(repeats: int) -> float:
        file = lab.home / "times.json"
        lab.spawn(["hyperfine", "--shell=none", "--show-output", f"--runs={repeats}", f"--export-json={file}",
                   shlex.join(map(str, argv))],
                  env=environment(lab) | {"DBUS_SESSION_BUS_ADDRESS": bus}).wait(LIMIT_S).check()
        return json.loads(file.read_text())["results"][0]["median"]

    once_s = median_s(1)
    return 1e3 * (median_s(repeats) if (repeats := int(seconds / once_s)) > 1 else once_s)
