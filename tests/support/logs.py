"""The record's schema, and audit logs with right chains made from records that a test spells."""
import hashlib
import json
from pathlib import Path

SCHEMA = json.loads((Path(__file__).parents[2] / "docs/audit.schema.json").read_text())


def chain(records, task="made"):
    """The lines of one task, with a start and an end unless the records bring them."""
    records = list(records)
    if not records or records[0]["event"] != "task.start":
        records = [{"event": "task.start", "argv": ["true"]}, *records, {"event": "task.end", "exit": 0}]
    lines, prev = [], "0" * 64
    for seq, fields in enumerate(records):
        record = {"v": 1, "task": task, "seq": seq, "time": f"2027-01-02T09:00:{seq % 60:02}.000000Z"}
        lines.append(json.dumps({**record, **fields, "prev": prev}, separators=(",", ":")) + "\n")
        prev = hashlib.sha256(lines[-1][:-1].encode()).hexdigest()
    return lines


def request(method, host, path, **fields):
    verdict = "deny" if "reason" in fields else "allow"
    return {"event": "request", "verdict": verdict, "method": method, "scheme": "https", "host": host, "port": 443,
            "path": path, **fields}


def write_log(lab, lines):
    return lab.write(lab.home / "made.jsonl", "".join(lines))


def busy_task(count):
    """The lines of a task with that many records. One attempt in ten is a new program, denied at a new host."""
    def records():
        for number in range(count // 2 - 1):
            if number % 10:
                yield request("POST", f"api{number % 50}.example.com", f"/v1/items/{number}", credential="key",
                              rule="POST *.example.com/v1/**")
                yield {"event": "response", "of": 2 * number + 1, "status": 200, "sent": 100, "received": 1000,
                       "ms": 3, "address": "192.0.2.7"}
            else:
                yield request("GET", f"h{number}.example.net", f"/x/{number}", reason="not-allowed",
                              detail="no rule of the policy allows it", suggest=f"GET h{number}.example.net/x/{number}")
                yield {"event": "exec", "pid": number, "ppid": 2, "path": "/usr/bin/curl",
                       "argv": ["curl", "-s", str(number)], "cwd": "/w"}
    return chain(records())
