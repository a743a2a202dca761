"""`lychgate run`: the task while it runs, a client within its network, and what it leaves behind."""
import contextlib
import hashlib
import ipaddress
import json
import os
import socket
import ssl
import urllib.parse
from pathlib import Path
from typing import Any

import dnslib

from . import kernel
from .process import Process, read_proc
from .wire import TIMEOUT_S, Fields, Headers, Peer, Request, Response

Record = dict[str, Any]


def read_log(path: Path) -> list[Record]:
    """The log's whole lines. Fails unless each task's numbers and hashes form a chain."""
    records, heads = [], {}
    for line in path.read_bytes().split(b"\n")[:-1] if path.is_file() else []:
        record = json.loads(line)
        assert (record["seq"], record["prev"]) == heads.get(record["task"], (0, "0" * 64)), f"broken chain at {line!r}"
        heads[record["task"]] = (record["seq"] + 1, hashlib.sha256(line).hexdigest())
        records.append(record)
    return records


class Task(Process):
    """A `lychgate run`, whose log can be read while it runs and after."""

    def __init__(self, argv: list[str], owner: int, log: Path, result_file: Path, **options: Any) -> None:
        super().__init__(argv, owner, **options)
        self._log, self.result_file = log, result_file

    @property
    def log(self) -> Path:
        """Where a gateway names the file, the newest in its folder."""
        logs = self._log.glob("*.jsonl") if self._log.name == "audit" and self._log.is_dir() else []
        return max(logs, key=lambda log: log.stat().st_mtime_ns, default=self._log)

    @property
    def result(self) -> Record:
        return json.loads(self.result_file.read_text())

    @property
    def records(self) -> list[Record]:
        return read_log(self.log)

    def events(self, event: str | None = None, **fields: Any) -> list[Record]:
        """The records of that event, or of any, that have these values."""
        wanted = fields | ({"event": event} if event else {})
        return [record for record in self.records if wanted.items() <= record.items()]

    @property
    def denials(self) -> list[tuple[str, str]]:
        """The (reason, host) of each refused request and connection, in order. Lookups are left out."""
        return [(record["reason"], record.get("host")) for record in self.events(verdict="deny")
                if record["event"] != "dns" for _ in range(record.get("count", 1))]

    def pids(self) -> dict[str, int]:
        """The ids of the "keeper", "proxy", "shim" and "workload". Ask once the workload has started."""
        commands = {pid: read_proc(pid, "cmdline").split("\0") for pid in self.family()}
        proxy = next((pid for pid, argv in commands.items() if argv[1:2] == ["internal-proxy"]), 0)
        shims = [pid for pid, argv in commands.items() if argv[0].endswith("lychgate-shim")]
        ours = os.readlink("/proc/self/ns/pid")
        workload = next(pid for pid in commands if pid not in shims and os.readlink(f"/proc/{pid}/ns/pid") != ours)
        return {"keeper": self.pid, "proxy": proxy, "shim": shims[-1], "workload": workload}

    def wait(self, timeout_s: float = TIMEOUT_S) -> "Task":
        super().wait(timeout_s)
        read_log(self.log)
        return self


class Sandbox(Task):
    """A task whose workload only waits, while the test plays its part with sockets of the sandbox's network."""

    COMMAND = ["sh", "-c", "echo ready; read -r _ || true"]

    def enter(self) -> None:
        assert self.read_line() == "ready"
        workload = self.pids()["workload"]
        self.root = Path(f"/proc/{workload}/root")
        self.env = dict(entry.split("=", 1) for entry in read_proc(workload, "environ").split("\0")[:-1])
        self.name_server = (self.root / "etc/resolv.conf").read_text().partition("nameserver")[2].split()[0]
        self.trusted = (self.root / self.env["SSL_CERT_FILE"].lstrip("/")).read_text()
        self._network = kernel.open_network(workload)
        self._opened = contextlib.ExitStack()
        self._opened.callback(os.close, self._network)

    def socket(self, family: int = socket.AF_INET, kind: int = socket.SOCK_STREAM, protocol: int = 0) -> socket.socket:
        with kernel.in_network(self._network):
            made = self._opened.enter_context(socket.socket(family, kind, protocol))
        made.settimeout(TIMEOUT_S)
        return made

    def query(self, name: str | dnslib.DNSLabel, kind: str = "A") -> dnslib.DNSRecord:
        with self.socket(kind=socket.SOCK_DGRAM) as client:
            client.sendto(dnslib.DNSRecord.question(name, kind).pack(), (self.name_server, 53))
            return dnslib.DNSRecord.parse(client.recv(4096))

    def resolve(self, host: str) -> str:
        try:
            return str(ipaddress.ip_address("127.0.0.1" if host == "localhost" else host))
        except ValueError:
            return str(self.query(host).rr[0].rdata)

    def tls_context(self, verify: bool = True) -> ssl.SSLContext:
        """Trusts what the workload is told to trust, and is as strict as Python 3.13."""
        context = ssl.create_default_context(cadata=self.trusted)
        context.verify_flags |= ssl.VERIFY_X509_STRICT
        context.options &= ~ssl.OP_IGNORE_UNEXPECTED_EOF
        if not verify:
            context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
        return context

    def connect(self, host: str, port: int = 443, tls: bool | ssl.SSLContext = True, sni: str | None = None) -> Peer:
        """Looks the host up and connects. A TLS stream that ends without close_notify raises ssl.SSLError."""
        # This comes first, since a denied connection has only 250 ms for its hello.
        context = self.tls_context() if tls is True else tls
        address = self.resolve(host)
        connection = self.socket(socket.AF_INET6 if ":" in address else socket.AF_INET)
        connection.connect((address, port))
        if context:
            connection = context.wrap_socket(connection, server_hostname=sni or host, suppress_ragged_eofs=False)
        peer = Peer(connection)
        self._opened.callback(peer.close)
        return peer

    def request(self, method: str, url: str, headers: Fields = (), body: Any = b"") -> Response:
        """One exchange on a new connection. The target goes out exactly as it stands in the URL."""
        parts, headers = urllib.parse.urlsplit(url), Headers(headers)
        is_tls = parts.scheme == "https"
        if headers.get("Host") is None:
            headers.insert(0, ("Host", parts.netloc))
        with contextlib.closing(self.connect(parts.hostname, parts.port or (443 if is_tls else 80), is_tls)) as peer:
            peer.send_request(Request(method, url.partition(parts.netloc)[2] or "/", headers, body))
            return peer.read_response(method)

    def wait(self, timeout_s: float = TIMEOUT_S) -> "Sandbox":
        """Closes the test's connections, and lets the workload end."""
        if hasattr(self, "_opened"):
            self._opened.close()
        super().wait(timeout_s)
        return self
