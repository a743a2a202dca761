"""Says what the figures were taken on."""
import json
import os
import platform
import re
import subprocess
from pathlib import Path

from .names import BUBBLEWRAP, HAPROXY, MITMPROXY, NGINX, SANDBOX_RUNTIME, SQUID
from .places import CONDA, SANDBOX_RUNTIME_PACKAGE

DEBIAN_PACKAGES = {"OpenSSL": "openssl", HAPROXY: "haproxy", NGINX: "nginx", SQUID: "squid-openssl",
                   BUBBLEWRAP: "bubblewrap"}
CONDA_PACKAGES = {MITMPROXY: "mitmproxy", "Node.js": "nodejs"}


def _debian_version(package: str) -> str:
    return subprocess.run(["dpkg-query", "--show", "--showformat=${source:Upstream-Version}", package],
                          capture_output=True, text=True).stdout


def _versions() -> dict[str, str]:
    """Of what is installed. A peer that is not fails in its rows."""
    versions = {name: version for name, package in DEBIAN_PACKAGES.items() if (version := _debian_version(package))}
    manifests = [(name, file) for name, package in CONDA_PACKAGES.items()
                 for file in CONDA.parent.glob(f"conda-meta/{package}-[0-9]*.json")]
    manifests += [(SANDBOX_RUNTIME, file) for file in SANDBOX_RUNTIME_PACKAGE.glob("package.json")]
    return versions | {name: json.loads(file.read_text())["version"] for name, file in manifests}


def describe() -> str:
    """Call it in the lab, where the packages from npm and conda-forge are."""
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return (f"On {len(os.sched_getaffinity(0))} cores of {model[1] if model else platform.machine()}, with Linux "
            f"{platform.release().partition('-')[0]} and {platform.freedesktop_os_release()['PRETTY_NAME']}.\n"
            f"{', '.join(f'{name} {version}' for name, version in _versions().items())}.")
