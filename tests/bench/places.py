"""Where the benchmark finds its programs and keeps its figures."""
import os
import shutil
from pathlib import Path

from lab import CLIENTS, Lab
from lab.network import CHECKOUT

OUTPUT = CHECKOUT / os.environ.get("BUILD", "build") / "bench"
DOCS = CHECKOUT / "docs"
CONDA = CLIENTS / "bench-conda/bin"
SANDBOX_RUNTIME_PACKAGE = CLIENTS / "node_modules/@anthropic-ai/sandbox-runtime"


def tool(lab: Lab, name: str) -> Path:
    """One of tools/, copied to where every user and every sandbox can run it."""
    if not (copy := lab.work / name).exists():
        shutil.copy(OUTPUT / name, copy)
    return copy
