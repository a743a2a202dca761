"""Gives each of an agent's tool calls a task of its own on a shared gateway. This process never holds a key.

    python3 agent_call.py /run/lychgate/gateway.sock agent 'curl https://api.example.com/v1/things'
"""
import asyncio
import json
import sys
import tempfile
from pathlib import Path
from typing import TypedDict

LIMITS = ["--memory", "1G", "--timeout", "60s"]
MAX_OUTPUT_BYTES = 20_000


class Answer(TypedDict):
    """What the model is told."""
    output: str
    exit: int
    limit: str | None
    refused: list[str]


async def agent_call(gateway: str, policy: str, call_id: str, script: str) -> Answer:
    """Runs a shell script in an empty sandbox. Raises if lychgate itself fails, which is not the model's to mend."""
    with tempfile.TemporaryDirectory() as folder:
        result_file = Path(folder, "result.json")
        task = await asyncio.create_subprocess_exec(
            "lychgate", "run", "--gateway", gateway, "--policy", policy, f"--label=call={call_id}", *LIMITS,
            "--no-workdir", "--quiet", "--result", result_file, "--", "sh", "-c", script,
            stdin=asyncio.subprocess.DEVNULL, stdout=asyncio.subprocess.PIPE, stderr=asyncio.subprocess.STDOUT)
        assert task.stdout
        output = b""
        try:
            while piece := await task.stdout.read(1 << 16):
                output += piece[:MAX_OUTPUT_BYTES - len(output)]
        except asyncio.CancelledError:
            task.kill()
            raise
        finally:
            await task.wait()
        result = json.loads(result_file.read_text())
    if result["ended_by"] == "error":
        raise RuntimeError(f"lychgate: {result['error']}")
    return Answer(output=output.decode(errors="replace"), exit=result["exit"], limit=result["limit"],
                  refused=[denial["attempt"] for denial in result["denials"]])


async def main(gateway: str, policy: str, *scripts: str) -> None:
    calls = [agent_call(gateway, policy, str(number), script) for number, script in enumerate(scripts)]
    print(json.dumps(await asyncio.gather(*calls), indent=2))


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
