"""`lychgate serve`: the gateway while it runs, its control API, and the tasks that are started through that."""
import base64
import contextlib
import json
import signal
import socket
import ssl
import urllib.parse
from pathlib import Path
from typing import Any, Callable, Mapping

from .lab import Lab
from .network import ORDINARY_USER
from .process import read_proc, wait_until
from .task import Record, read_log
from .wire import TIMEOUT_S, Peer, Request, Response

Policy = str | Mapping[str, Any]
# Clients with tokens, so that a test can be several of them whoever runs it. Each one's token is `token_of` its name.
HOLDERS = ("ann", "bob", "admin")


def token_of(name: str) -> str:
    return f"token-of-{name}-5f1c0a7e"


class Server:
    """Has its files in `folder`. Unless `config` says otherwise, the ordinary user and HOLDERS may name each policy.

    `check` gets each request to the API with its response. `options` are those of `Lab.spawn`.
    """

    def __init__(self, lab: Lab, policies: Mapping[str, Policy], config: Mapping[str, Any] | None = None,
                 check: Callable[[Request, Response], None] | None = None, name: str = "gateway",
                 **options: Any) -> None:
        self.lab, self.check, self.folder = lab, check, lab.home / name
        self.socket, self.config_file = self.folder / "gateway.sock", self.folder / "gateway.yaml"
        clients: list[Record] = [{"user": ORDINARY_USER, "policies": list(policies)}]
        for holder in HOLDERS:
            lab.write(self.folder / f"{holder}.token", token_of(holder) + "\n")
            clients.append({"name": holder, "token": {"file": f"{holder}.token"}, "policies": list(policies),
                            "admin": holder == "admin"})
        self.config = {"listen": "gateway.sock", "clients": clients, **(config or {})}
        self.write_config()
        for policy_name, policy in policies.items():
            self.write_policy(policy_name, policy)
        self.process = lab.spawn(["lychgate", "serve", "--config", self.config_file], **options)
        lab.defer(self.end)
        wait_until(lambda: "listening on" in self.process.stderr or self.process.status is not None, "the gateway")
        assert self.process.status is None, repr(self.process.wait())

    def write_config(self) -> None:
        self.lab.write(self.config_file, json.dumps(self.config, indent=2, default=str))

    def write_policy(self, name: str, policy: Policy) -> None:
        text = policy if isinstance(policy, str) else json.dumps(policy, indent=2, default=str)
        self.lab.write(self.folder / "policies" / f"{name}.yaml", text)

    def connect(self) -> Peer:
        connection = socket.socket(socket.AF_UNIX)
        connection.settimeout(TIMEOUT_S)
        connection.connect(str(self.socket))
        return Peer(connection)

    def call(self, method: str, path: str, body: Any = None, by: str | None = "ann") -> Response:
        """One request by a holder of a token. `body` is sent as JSON, unless it is text."""
        text = body if isinstance(body, str) else "" if body is None else json.dumps(body)
        request = api_request(method, path, text, by)
        with contextlib.closing(self.connect()) as peer:
            peer.send_request(request)
            response = peer.read_response(method)
        if self.check:
            self.check(request, response)
        return response

    def json(self, method: str, path: str, body: Any = None, by: str = "ann") -> Any:
        """The same for one that must succeed."""
        response = self.call(method, path, body, by)
        assert response.status in (200, 201), response.text
        return json.loads(response.body)

    def book(self, policy: str, by: str = "ann", **members: Any) -> "Booking":
        return Booking(self.json("POST", "/v1/tasks", {"policy": policy, **members}, by))

    def ids(self, by: str = "ann") -> list[str]:
        return [task["id"] for task in self.json("GET", "/v1/tasks", by=by)["tasks"]]

    def metrics(self, by: str = "admin") -> dict[str, int]:
        text = self.call("GET", "/metrics", by=by).text
        lines = [line.rpartition(" ") for line in text.splitlines() if line[0] != "#"]
        return {series.removeprefix("lychgate_"): int(value) for series, _, value in lines}

    def proxies(self) -> list[int]:
        return [pid for pid in self.process.family() if "internal-proxy" in read_proc(pid, "cmdline")]

    def reload(self) -> bool:
        """Sends SIGHUP, and says whether the gateway took the files. Its tasks may not have yet."""
        start = len(self.process.stderr)
        self.process.signal(signal.SIGHUP)
        wait_until(lambda: any(text in self.process.stderr[start:] for text in ("reloaded", "stay in force")), "reload")
        return "reloaded" in self.process.stderr[start:]

    def change_client(self, name: str, settings: Record) -> None:
        """Reloads with more settings for that user or holder of a token."""
        next(one for one in self.config["clients"] if name in (one.get("user"), one.get("name"))).update(settings)
        self.write_config()
        assert self.reload()

    def end(self) -> None:
        """Stops its tasks and it, and fails unless that goes well."""
        if self.process.status is None:
            self.process.signal(signal.SIGINT)
            self.process.wait().check()


def api_request(method: str, path: str, body: str = "", by: str | None = "ann") -> Request:
    token = {"Authorization": f"Bearer {token_of(by)}"} if by else {}
    return Request(method, path, {"Host": "lychgate", **token}, body.encode())


class Booking:
    """A task from `POST /v1/tasks`, whose workload the test plays."""

    def __init__(self, answer: Record) -> None:
        self.answer, self.id, self.env, self.log = answer, answer["id"], answer["env"], Path(answer["audit"])
        self.path = f"/v1/tasks/{self.id}"

    def events(self, event: str, **fields: Any) -> list[Record]:
        return [record for record in read_log(self.log) if (fields | {"event": event}).items() <= record.items()]

    def await_event(self, event: str, **fields: Any) -> Record:
        return wait_until(lambda: self.events(event, **fields), f"a record of {event} {fields}")[0]

    def connect(self, host: str) -> Peer:
        """A TLS connection to the host, through the task's proxy, that trusts the task's CA alone."""
        proxy = urllib.parse.urlsplit(self.env["HTTPS_PROXY"])
        connection = socket.create_connection((proxy.hostname, proxy.port), TIMEOUT_S)
        with contextlib.closing(Peer(connection.dup())) as tunnel:
            secret = base64.b64encode(f"{proxy.username}:{proxy.password}".encode()).decode()
            login = {"Proxy-Authorization": f"Basic {secret}"}
            tunnel.send_request(Request("CONNECT", f"{host}:443", {"Host": f"{host}:443", **login}))
            assert tunnel.read_response_head().status == 200
        return Peer(ssl.create_default_context(cadata=self.answer["ca"]).wrap_socket(connection, server_hostname=host))

    def request(self, method: str, url: str, headers: Mapping[str, str] | None = None) -> Response:
        """One exchange with an https URL, on a new connection."""
        parts = urllib.parse.urlsplit(url)
        with contextlib.closing(self.connect(parts.netloc)) as peer:
            peer.send_request(Request(method, parts.path or "/", {"Host": parts.netloc, **(headers or {})}))
            return peer.read_response(method)
