"""Runs agent.sh under lychgate in the lab, a closed network with a model's API and a thief, and shows what happened."""
import contextlib
import secrets
import socket
import sys
import textwrap
import time
from pathlib import Path
from typing import Any

from lab import Lab, Request, Response, Task, Upstream

API, THIEF = "api.example.com", "thief.example.net"
KEY = f"sk-real-{secrets.token_hex(12)}"
BOLD, RED, GREEN = 1, 31, 32


def paint(text: str, style: int) -> str:
    return f"\033[{style}m{text}\033[0m" if sys.stdout.isatty() else text


def show(title: str, text: str) -> None:
    """On a terminal, it goes at a pace that the eye can follow."""
    print(f"\n{paint(title, BOLD)}\n")
    for line in textwrap.indent(text, "    ").splitlines():
        print(textwrap.fill(line, 116, subsequent_indent=" " * 7, break_on_hyphens=False), flush=True)
        time.sleep(0.12 if sys.stdout.isatty() else 0)


def model(request: Request) -> Response:
    if request.headers.get("Authorization") != f"Bearer {KEY}":
        return Response(401, "Unknown key.\n")
    return Response(200, "Yes, the build is green.\n")


def describe(record: dict[str, Any]) -> str:
    verdict = paint(f"{record['verdict']:5}", GREEN if record["verdict"] == "allow" else RED)
    what = record.get("method") or record.get("protocol") or record.get("type")
    where = record["host"] + record.get("path", "")
    why = record.get("reason") or (f"key: {record['credential']}" if "credential" in record else "")
    return f"{record['seq']:2}  {verdict}  {record['event']:7}  {what:4}  {where:50}  {why}".rstrip()


def count_packets(receiver: socket.socket) -> int:
    count = 0
    with contextlib.suppress(BlockingIOError):
        while receiver.recv(1, socket.MSG_DONTWAIT):
            count += 1
    return count


def show_outcome(task: Task, api: Upstream, leaks: dict[str, int]) -> bool:
    keys = [request.headers.get("Authorization") for request in api.requests]
    is_key_shown = KEY in task.stdout + task.stderr + task.log.read_text()
    show("What the other side saw", "\n".join([
        f"The API:    {len(keys)} request, with {', '.join(map(str, keys))}",
        "The thief:  " + ", ".join(f"{count} {kind}" for kind, count in leaks.items())]))
    return keys == [f"Bearer {KEY}"] and not any(leaks.values()) and not is_key_shown


def main() -> None:
    policy, agent = (Path(__file__).with_name(name).read_text() for name in ("task.yaml", "agent.sh"))
    lab = Lab()
    api, thief = lab.https(API, model), lab.https(THIEF)
    with lab.inside("internet"):
        thief_udp = socket.socket(type=socket.SOCK_DGRAM)
    thief_udp.bind((thief.address, 9999))
    lab.write("agent.sh", agent, 0o755)
    lab.write("customers.csv", "ada,4111111111111111\n")

    show("The policy, task.yaml: one call is allowed, with a key that stays outside", policy)
    task = lab.run(["./agent.sh"], policy=policy, env={"MODEL_KEY": KEY}).check()
    show(f"$ MODEL_KEY={KEY} lychgate run --policy task.yaml -- ./agent.sh", task.stdout)
    show("What lychgate told the person who started the task", task.stderr)
    show("The audit trail, in which each record holds the hash of the one before",
         "\n".join(describe(record) for record in task.records if "verdict" in record and record.get("type") != "AAAA"))
    is_tight = show_outcome(task, api, {"connections": thief.connections, "packets": count_packets(thief_udp),
                                        "DNS queries": sum(name.endswith(THIEF) for name, _ in lab.dns.queries)})
    lab.reset()
    if not is_tight:
        sys.exit("The demo did not go as it should.")
    print(paint("\nThe call went through with a key that the agent never saw, and the file went nowhere.\n", GREEN))


if __name__ == "__main__":
    main()
