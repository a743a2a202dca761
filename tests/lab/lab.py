"""The lab itself: where servers are set up and programs are run."""
import contextlib
import itertools
import json
import os
import shutil
import socket
import textwrap
from pathlib import Path
from typing import Any, Callable, ContextManager, Mapping, TypeVar

from . import kernel, network
from .authority import Authority
from .dns import NameServer
from .door import Gateway
from .network import ORDINARY_USER, ROOT
from .process import Process, wait_until
from .task import Sandbox, Task
from .upstream import Handler, Script, Upstream, server_context, speak_http
from .wire import TIMEOUT_S, Response, to_bytes

# Text is given to `sh -c`; a list is an argument vector.
Command = str | list[Any]
Started = TypeVar("Started", bound=Process)


def python(code: str, *arguments: Any) -> list[Any]:
    """The command that runs `code`, which may be indented."""
    return ["/usr/bin/python3", "-u", "-c", textwrap.dedent(code), *arguments]


def to_argv(command: Command) -> list[Any]:
    return ["sh", "-c", command] if isinstance(command, str) else command


class Lab:
    """Making one moves the calling thread onto the lab's host for good, so a process has only one.

    `work` is the current folder and `home` the home of whatever is run; both, with all in them, are given to the user
    who runs next. `files` is for anything else, and `etc` holds the host's `hosts`, `resolv.conf` and `passwd`.
    """

    def __init__(self, build: str | Path | None = None) -> None:
        kernel.become_root()
        os.umask(0o022)
        network.enter_mounts()
        self.networks = network.enter_networks()
        self.work, self.home, self.files, self.etc = ROOT / "work", network.HOME, ROOT / "files", ROOT / "etc"
        self.bin, self._records = ROOT / "bin", ROOT / "records"
        self._etc_files = network.etc_files()
        self._numbers = itertools.count()
        self._cleanups = contextlib.ExitStack()
        with self.inside("internet"):
            self.dns = NameServer(network.ROUTER)
        self.reset()
        for name in self._etc_files:
            kernel.bind(self.etc / name, Path("/etc", name))
        self._install_authority()
        # Copies, since the ordinary user may not be able to enter the checkout.
        for program in (network.CHECKOUT / (build or os.environ.get("BUILD", "build"))).glob("lychgate*"):
            shutil.copyfile(program, self.bin / program.name)
            (self.bin / program.name).chmod(0o755)

    def reset(self) -> None:
        """Ends all that was started and empties the folders. Fails if a server's script or a task's checks did."""
        try:
            self._cleanups.close()
        finally:
            self.dns.reset()
            self._hosts = itertools.count(1)
            for folder in (self.work, self.home, self.files, self._records):
                if folder.exists():
                    shutil.rmtree(folder)
                folder.mkdir()
            for name, text in self._etc_files.items():
                (self.etc / name).write_text(text)

    def logs(self) -> list[Path]:
        """Those of this test's tasks, but for any whose place the test chose."""
        return sorted(self._records.glob("*.jsonl"))

    def defer(self, action: Callable[..., Any], *arguments: Any) -> None:
        """Has the next reset call `action`."""
        self._cleanups.callback(action, *arguments)

    def write(self, name: str | Path, content: str | bytes, mode: int = 0o644) -> Path:
        """Writes a file, relative to `work`. Text may be indented."""
        path = self.work / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(to_bytes(textwrap.dedent(content) if isinstance(content, str) else content))
        path.chmod(mode)
        return path

    def inside(self, side: str) -> ContextManager[None]:
        """Sockets made within the block belong to the "internet" or the "host"."""
        return kernel.in_network(self.networks[side])

    def addresses(self, name: str, private: bool = False) -> list[str]:
        """The name's IPv4 and IPv6 address in the internet, entered in its DNS on first use. Private is IPv4 only."""
        if name not in self.dns.names:
            number = next(self._hosts)
            prefixes = [network.PRIVATE] if private else [network.PUBLIC, network.PUBLIC6]
            self.dns.names[name] = [f"{prefix}{number}" for prefix in prefixes]
        return self.dns.names[name]

    def raw(self, name: str, script: Script, port: int = 443, tls: bool | Path = True) -> Upstream:
        """A server that calls `script` for each connection. `tls` may be a certificate. "localhost" is the host's."""
        side, addresses = ("host", ["127.0.0.1", "::1"]) if name == "localhost" else ("internet", self.addresses(name))
        context = server_context(self.authority.issue(name, *addresses) if tls is True else tls) if tls else None
        with self.inside(side):
            upstream = Upstream(addresses, port, context, script)
        self.defer(upstream.close)
        return upstream

    def https(self, name: str, handler: Handler | None = None, port: int = 443, tls: bool | Path = True) -> Upstream:
        """An HTTP/1.1 server that answers with what `handler` returns, or else with "ok"."""
        return self.raw(name, speak_http(handler or (lambda _: Response(200, "ok"))), port, tls)

    def http(self, name: str, handler: Handler | None = None, port: int = 80) -> Upstream:
        return self.https(name, handler, port, tls=False)

    def serve(self, command: Command, address: tuple[str, int], side: str = "internet", **options: Any) -> Process:
        """Starts a real server, which must stay in the foreground, and waits until `address` accepts connections."""
        def is_listening() -> bool:
            assert server.status is None, repr(server.wait())
            with self.inside(side), contextlib.suppress(ConnectionRefusedError), socket.create_connection(address):
                return True
            return False

        # In a pid namespace of its own, its workers cannot outlive it.
        launcher = ["setpriv", "--pdeathsig=KILL", "unshare", "--pid", "--ipc", "--kill-child", "--mount-proc"]
        server = self.spawn(command, side=side, launcher=launcher, **options)
        wait_until(is_listening, f"{command} to listen")
        return server

    def spawn(self, command: Command, **options: Any) -> Process:
        """Starts any program, unconfined. The options are those of `_start`."""
        return self._start(Process, to_argv(command), **options)

    def shell(self, command: Command, stdin: bytes | str = b"", **options: Any) -> Process:
        """Runs any program to its end, unconfined."""
        return _finish(self.spawn(command, **options), stdin)

    def lychgate(self, *arguments: Any, **options: Any) -> Process:
        """Runs a lychgate command to its end, with just these arguments."""
        return self.shell(["lychgate", *arguments], **options)

    def start(self, command: Command, *flags: Any, **options: Any) -> Task:
        """Starts `lychgate run FLAGS -- COMMAND`. The options are those of `_start_task` and `_start`."""
        return self._start_task(Task, command, flags, **options)

    def run(self, command: Command, *flags: Any, stdin: bytes | str = b"", timeout_s: float = TIMEOUT_S,
            **options: Any) -> Task:
        """Like `start`, and waits for the end."""
        return _finish(self.start(command, *flags, **options), stdin, timeout_s)

    def sandbox(self, *flags: Any, command: Command = Sandbox.COMMAND, **options: Any) -> Sandbox:
        """Like `start`, for a test that makes the workload's connections itself. `command` says "ready" first."""
        sandbox = self._start_task(Sandbox, command, flags, **options)
        self.defer(sandbox.wait)
        sandbox.enter()
        return sandbox

    def gateway(self, verb: str, *flags: Any, **options: Any) -> Gateway:
        """Starts `lychgate proxy` or `attach`, and waits for its env file. The options are those of `start`."""
        env_file = self._records / f"{next(self._numbers)}.env"
        gateway = self._start_task(Gateway, None, ("--env-file", env_file, *flags), verb=verb, **options)
        self.defer(gateway.end)
        gateway.enter(env_file)
        return gateway

    def _start_task(self, kind: type[Started], command: Command | None, flags: tuple[Any, ...], log: Path | None = None,
                    policy: str | Mapping[str, Any] | None = None, under: list[Any] | None = None,
                    verb: str = "run", server: Any = None, **options: Any) -> Started:
        """`policy` is YAML, or a dict. `under` is a command, such as strace, that runs lychgate. With a `server`, the
        task has that gateway's policy "task", and must be the newest there while its log is read."""
        stem = self._records / str(next(self._numbers))
        log, result_file = Path(log or stem.with_suffix(".jsonl")), stem.with_suffix(".json")
        if policy is not None:
            text = policy if isinstance(policy, str) else json.dumps(policy, indent=2, default=str, ensure_ascii=False)
            flags = ("--policy", self.write(self.home / "task.yaml", text), *flags)
        keeping = ["--gateway", server.socket, "--policy", "task"] if server else ["--audit", log]
        argv = [*(under or []), "lychgate", verb, *keeping, "--result", result_file, *flags]
        argv += [] if command is None else ["--", *to_argv(command)]
        log = server.folder / "audit" if server else log
        return self._start(kind, argv, log=log, result_file=result_file, **options)

    def _start(self, kind: type[Started], argv: list[Any], user: str = ORDINARY_USER, side: str = "host",
               env: Mapping[str, Any] | None = None, launcher: list[str] | None = None, **options: Any) -> Started:
        """`env` adds to a clean environment. Other options, such as `cwd`, go to subprocess.Popen."""
        owner = network.owner(user)
        for folder in (self.work, self.home, self._records):
            _give(folder, owner)
        variables = {"PATH": network.PATH, "HOME": self.home, "USER": user, "LANG": "C.UTF-8",
                     **network.session(user), **(env or {})}
        argv = [str(word) for word in (launcher or []) + network.as_user(user) + argv]
        with self.inside(side):
            process = kind(argv, owner, env={name: str(value) for name, value in variables.items()},
                           **{"cwd": self.work, **options})
        self.defer(process.stop)
        return process

    def _install_authority(self) -> None:
        """Makes `authority` the one root that the host trusts."""
        store, folder = ROOT / "trusted", ROOT / "certificates"
        store.mkdir()
        folder.mkdir()
        self.authority = Authority(folder, "lab-root")
        self.other_authority = Authority(folder, "untrusted-root")
        for name in ("ca-certificates.crt", self.authority.hashed_name):
            shutil.copyfile(self.authority.file, store / name)
        kernel.bind(store, "/etc/ssl/certs")


def _finish(process: Started, stdin: bytes | str, timeout_s: float = TIMEOUT_S) -> Started:
    with contextlib.suppress(BrokenPipeError):
        process.send(stdin)
    process.wait(timeout_s)
    return process


def _give(folder: Path, owner: int) -> None:
    for path in (folder, *folder.rglob("*")):
        # Programs that are running may remove their files meanwhile.
        with contextlib.suppress(FileNotFoundError):
            if path.lstat().st_uid != owner:
                os.lchown(path, owner, owner)
