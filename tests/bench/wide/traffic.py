"""The rows in which a workload does something. Each run has a new task, whose start is not counted."""
import dataclasses
import functools
import json
import uuid
from pathlib import Path
from typing import Callable

from lab import Lab, Peer, Response, nginx, python

from ..origin import HOST, KEY
from . import doors
from .doors import DOORS, SECRETS, Door, Entrance, Policy
from .inputs import Maker
from .table import Feature, Trial

ECHO = "echo.example.com"
ANSWER = b"\0\0\0\0\2ok"  # also a gRPC message
OK, KIB, MIB = f"200 {len(ANSWER)}", 1 << 10, 1 << 20
DIRECTIVES = f"""
    keepalive_requests 1000000;
    client_body_buffer_size 2m;
    if ($http_authorization !~ "^(Bearer {KEY}$|AWS4-HMAC-SHA256 Credential={SECRETS['KEY_ID']}/)") {{ return 401; }}
    location / {{ echo_read_request_body; echo_exec /files/answer; }}
    location /files/ {{ error_page 405 =200 $uri; }}
    location /pkg. {{ echo_read_request_body; echo_exec /files/answer.grpc; }}
    location /files/answer.grpc {{
        types {{ application/grpc grpc; }}
        add_trailer grpc-status 0;
        error_page 405 =200 $uri;
    }}
"""
TALKER = (Path(__file__).parents[1] / "tools/talker.py").read_text()


@dataclasses.dataclass(frozen=True)
class Call:
    """`outcome` is the status and size of the response, or the reason for a refusal."""
    path: str
    outcome: str = OK
    body: Path | None = None
    kind: str = "application/json"
    host: str = HOST


@dataclasses.dataclass(frozen=True)
class Work:
    """`do` fails unless all `units` were done."""
    policy: Policy
    units: float
    do: Callable[[Entrance], object]


def _keyed(*scope: object, **keys: object) -> Policy:
    return {"credentials": {"bench": {"secret": {"env": "KEY"}, "scope": scope or [HOST], **keys}}}


def _curl(entrance: Entrance, calls: list[Call], *flags: str, http: str = "http1.1") -> None:
    env = entrance.env
    login = ([f"user {env['AWS_ACCESS_KEY_ID']}:{env['AWS_SECRET_ACCESS_KEY']}", "aws-sigv4 aws:amz:eu-west-1:sqs"]
             if "AWS_ACCESS_KEY_ID" in env else [f"oauth2-bearer {env['KEY']}"])
    shared = [http, "curves X25519", "output /dev/null", f"proxy-cacert {env['SSL_CERT_FILE']}", 'header "Expect:"',
              r'write-out "%{http_code} %{size_download} %header{lychgate-reason}\n"']
    config = entrance.lab.write("calls", "\nnext\n".join("\n".join([
        f"url {entrance.scheme}/{call.host}{call.path}", *shared, *(login if call.host == HOST else []),
        *([f"data-binary @{call.body}", f"header Content-Type:{call.kind}"] if call.body else [])]) for call in calls))
    lines = entrance.run("curl", "--no-progress-meter", *flags, "--config", config).splitlines()
    outcomes = sorted(line.split(" ", 2)[2] or line.strip() for line in lines)
    assert outcomes == sorted(call.outcome for call in calls), set(lines)


def _calling(policy: Policy, units: float, calls: list[Call], *flags: str, **options: str) -> Work:
    return Work(policy, units, lambda entrance: _curl(entrance, calls, *flags, **options))


def _file(lab: Lab, content: object) -> Path:
    return lab.write(uuid.uuid4().hex, content if isinstance(content, bytes) else json.dumps(content).encode())


def _repeats(size: int, total: int) -> int:
    return min(200, total // size)


def _requests(_: Lab, make: Maker, count: int) -> Work:
    return _calling(_keyed(), count, [Call(f"{make.path()}?{make.word()}={make.word()}") for _ in range(count)])


def _denials(_: Lab, make: Maker, count: int) -> Work:
    return _calling(_keyed(f"{HOST}/files/**"), count, [Call(make.path(), "out-of-scope") for _ in range(count)])


def _denied_hosts(_: Lab, make: Maker, count: int) -> Work:
    return _calling(_keyed(), count, [Call("/", "not-allowed", host=make.host()) for _ in range(count)])


def _talking(policy: Policy, units: float, *arguments: object) -> Work:
    return Work(policy, units, lambda entrance: entrance.run(*python(TALKER, *arguments)))


def _lookups(lab: Lab, make: Maker, count: int) -> Work:
    names = _file(lab, [make.host() for _ in range(count)])
    return _talking(_keyed() | {"allow": ["*.example"]}, count, "dns", names)


def _messages(kind: str, policy: Policy, lab: Lab, make: Maker, kib: int) -> Work:
    message, count = json.dumps(make.values(kib * KIB)).encode()[:kib * KIB], _repeats(kib, 8 * KIB)
    return _talking(policy, kib * count, kind, ECHO, _file(lab, message), count)


def _uploads(policy: Policy, kind: str, path: str, body: Callable[[Maker, int], object], refused: object,
             lab: Lab, make: Maker, kib: int, **options: str) -> Work:
    """The `refused` body shows that the condition is in force."""
    file, count = _file(lab, body(make, kib * KIB)), _repeats(kib, 4 * KIB)
    calls = [Call(path, OK, file, kind)] * count
    calls += [Call(path, "not-allowed", _file(lab, refused), kind)] if refused else []
    return _calling(policy, count * file.stat().st_size / KIB, calls, **options)


def _inspected(path: str, condition: Policy, body: Callable[[Maker, int], object], refused: object,
               kind: str = "application/json") -> Callable[[Lab, Maker, int], Work]:
    return functools.partial(_uploads, _keyed(HOST, {"rule": HOST + path, **condition}), kind, path, body, refused)


def _tool_call(name: str, arguments: object) -> object:
    return {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": name, "arguments": arguments}}


def _scrubbing(lab: Lab, make: Maker, count: int) -> Work:
    def do(entrance: Entrance) -> None:
        _curl(entrance, [Call(f"/files/{count}", f"200 {len(text)}")] * 8)
        assert len(entrance.task.events("scrub")) >= 8

    secrets = [make.secret() for _ in range(count - 1)]
    text = json.dumps([*make.values(MIB), [KEY, *secrets][-1]]).encode()
    lab.write(lab.home / HOST / f"files/{count}", text)
    others = {f"c{n}": {"secret": {"file": lab.write(lab.files / f"secret{n}", secret)}, "env": f"KEY{n}",
                        "scope": [f"s{n}.example.com"]} for n, secret in enumerate(secrets)}
    return Work({"credentials": _keyed()["credentials"] | others}, 8 * len(text) / KIB, do)


def _shared(_: Lab, make: Maker, at_once: int) -> Work:
    """The budget is one request short, with the one that warms the task up."""
    calls = [Call(make.path()) for _ in range(400)] + [Call("/", "budget")]
    limits = {"shared-name": uuid.uuid4().hex, "shared-rate": "100000/s", "shared-budget": {"requests": len(calls)}}
    return _calling(_keyed(**limits), len(calls), calls, "--parallel", "--parallel-max", str(at_once), http="http2")


def _programs(_: Lab, make: Maker, words: int) -> Work:
    def do(entrance: Entrance) -> None:
        entrance.run("sh", "-c", 'for _ in $(seq 100); do /bin/true "$@"; done', "sh", *argv)
        assert len(entrance.task.events("exec", path="/bin/true")) == 100

    argv = [make.path() for _ in range(words)]
    return Work(_keyed(), 100, do)


def _echo(peer: Peer) -> None:
    while piece := peer.socket.recv(MIB):
        peer.send(piece)


def _echo_frames(peer: Peer) -> None:
    """Its client's masks are zeros."""
    assert peer.read_request_head().headers.get("Authorization") == f"Bearer {KEY}"
    peer.send_response(Response(101, headers={"Connection": "Upgrade", "Upgrade": "websocket"}))
    while True:
        first, form = peer.read(2)
        size = peer.read(2 if form == 0xfe else 8)
        peer.send(bytes([first, form & 0x7f]) + size + peer.read(4 + int.from_bytes(size))[4:])


def _servers(lab: Lab, http2: bool = False) -> None:
    for name in "answer", "answer.grpc":
        lab.write(lab.home / HOST / "files" / name, ANSWER)
    nginx(lab, HOST, DIRECTIVES, http2, modules=("echo",))
    lab.raw(ECHO, _echo_frames)
    lab.raw(ECHO, _echo, port=7, tls=False)


def _http2_servers(lab: Lab) -> None:
    _servers(lab, http2=True)


def _servers_and_redis(lab: Lab) -> None:
    _http2_servers(lab)
    lab.serve(["redis-server", "--bind", "127.0.0.1", "--save", ""], ("127.0.0.1", 6379), side="host")


def _trial(plan: Callable[[Lab, Maker, int], Work], door: Door, lab: Lab, size: int) -> float:
    work = plan(lab, Maker(size), size)
    entrance = door(lab, work.policy)
    _curl(entrance, [Call("/files/answer")])
    return entrance.cost_s(work.do) / work.units


def _through(plan: Callable[[Lab, Maker, int], Work], *names: str, **own: Door) -> dict[str, Trial]:
    chosen = own or {name: DOORS[name] for name in names or DOORS}
    return {name: functools.partial(_trial, plan, door) for name, door in chosen.items()}


AWS = {"credentials": {"aws": {"aws": {"access-key-id": {"env": "KEY_ID"}, "secret-access-key": {"env": "KEY"}},
                               "scope": [HOST]}}}
GRPC = functools.partial(_uploads, _keyed(), "application/grpc", "/pkg.Words/Count",
                         lambda make, size: size.to_bytes(5) + make.randbytes(size), None, http="http2")
SIGV4 = functools.partial(_uploads, AWS, "application/json", "/queue", Maker.values, None)
GIT = _inspected("/app.git/git-receive-pack", {"git": {"push": ["agent/**"]}},
                 lambda make, size: make.push(size // 128, "agent"), Maker(0).push(1, "release"),
                 "application/x-git-receive-pack-request")
GRAPHQL = _inspected("/graphql", {"graphql": {"fields": ["node"]}},
                     lambda make, size: {"query": make.document(size // 110)}, {"query": "mutation { drop }"})
MCP = _inspected("/mcp", {"mcp": {"tools": ["search", "read_*"]}},
                 lambda make, size: _tool_call("read_file", {"of": make.values(size)}), _tool_call("drop", {}))
JSON = _inspected("/v1/messages", {"json": {"model": ["small-*"], "tools[].type": ["function"]}},
                  lambda make, size: {"messages": make.values(size), "model": "small-1"}, {"model": "large"})
COUNTS, BODIES, IN_REDIS = (200, 2000), (4, 512), functools.partial(doors.serve, config={"limits": "redis://127.0.0.1"})

FEATURES = [Feature(*row) for row in [
    ("request", "a request", "{} in a task", COUNTS, _through(_requests), _servers),
    ("base-url", "a request to a base URL", "{} in a task", COUNTS,
     _through(_requests, proxy=doors.base_url), _servers),
    ("tls-listener", "a request, with `--tls-cert`", "{} in a task", COUNTS,
     _through(_requests, proxy=doors.proxy_over_tls), _servers),
    ("denial", "a denied request, each to a new path", "{} in a task", COUNTS, _through(_denials), _servers),
    ("denied-host", "the same, each to a new host", "{} in a task", (20, 200), _through(_denied_hosts), _servers),
    ("dns", "a lookup of a new name", "{} in a task", (500, 5000), _through(_lookups, "run", "attach", "serve"),
     _servers),
    ("websocket", "a KiB there and back", "messages of {} KiB", BODIES,
     _through(functools.partial(_messages, "websocket", _keyed(HOST, ECHO))), _servers),
    ("tcp", "a KiB there and back", "messages of {} KiB", BODIES,
     _through(functools.partial(_messages, "tcp", _keyed() | {"allow": [f"tcp://{ECHO}:7"]})), _servers),
    ("grpc", "a KiB of unary calls", "messages of {} KiB", BODIES, _through(GRPC), _http2_servers),
    ("sigv4", "a KiB that is hashed and signed", "bodies of {} KiB", BODIES, _through(SIGV4), _servers),
    ("scrub", "a KiB of JSON down", "{} secrets", (1, 50), _through(_scrubbing), _servers),
    ("git", "a KiB of a push's refs", "bodies of {} KiB", BODIES, _through(GIT), _servers),
    ("graphql", "a KiB of a query", "bodies of {} KiB", BODIES, _through(GRAPHQL), _servers),
    ("mcp", "a KiB of a tool call", "bodies of {} KiB", BODIES, _through(MCP), _servers),
    ("json", "a KiB under a `json` condition", "bodies of {} KiB", BODIES, _through(JSON), _servers),
    ("shared-files", "a request under shared limits", "{} at once", (1, 40), _through(_shared), _http2_servers),
    ("shared-redis", "the same in Redis", "{} at once", (1, 40), _through(_shared, serve=IN_REDIS), _servers_and_redis),
    ("exec", "a program in the exec log", "{} arguments", (3, 300), _through(_programs, "run", "serve"), _servers),
]]
