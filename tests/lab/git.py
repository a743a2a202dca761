"""git's own smart-HTTP server, as a handler for an upstream."""
import base64
import subprocess
from pathlib import Path

from .network import PATH
from .wire import Request, Response

ENVIRONMENT = {"PATH": PATH, "GIT_CONFIG_NOSYSTEM": "1", "GIT_AUTHOR_NAME": "Lab", "GIT_COMMITTER_NAME": "Lab",
               "EMAIL": "lab@example.com"}


class GitServer:
    """Serves the repositories under `folder`. With a `password`, it answers 401 unless Basic carries that."""

    def __init__(self, folder: Path, password: str | None = None) -> None:
        self.folder, self.password = folder, password

    def create(self, repository: str, files: dict[str, bytes]) -> None:
        """Makes a repository, such as "acme/app.git", with one commit on main."""
        (self.folder / repository).mkdir(parents=True)
        self.git(repository, "init", "--bare", "--initial-branch=main")
        changes = b"".join(b"M 644 inline %s\ndata %d\n%s\n" % (name.encode(), len(data), data)
                           for name, data in files.items())
        self.git(repository, "fast-import",
                 stdin=b"commit refs/heads/main\ncommitter Lab <lab@example.com> 0 +0000\ndata 6\nStart\n" + changes)

    def git(self, repository: str, *arguments: str, stdin: bytes = b"") -> str:
        """Runs git in a repository of the server, and returns what it prints."""
        return subprocess.run(["git", *arguments], cwd=self.folder / repository, env=ENVIRONMENT, input=stdin,
                              capture_output=True, check=True).stdout.decode()

    def __call__(self, request: Request) -> Response:
        if self.password is not None and _basic_password(request) != self.password:
            return Response(401, "Who are you?\n", {"WWW-Authenticate": 'Basic realm="lab"'})
        variables = {
            "GIT_PROJECT_ROOT": str(self.folder), "GIT_HTTP_EXPORT_ALL": "1", "REMOTE_USER": "lab",
            "REQUEST_METHOD": request.method, "PATH_INFO": request.path,
            "QUERY_STRING": request.target.partition("?")[2], "CONTENT_LENGTH": str(len(request.body)),
            "CONTENT_TYPE": request.headers.get("Content-Type") or "",
            "HTTP_CONTENT_ENCODING": request.headers.get("Content-Encoding") or "",
            "GIT_PROTOCOL": request.headers.get("Git-Protocol") or ""}
        output = subprocess.run(["git", "http-backend"], env=ENVIRONMENT | variables, input=request.body,
                                capture_output=True).stdout
        head, _, body = output.partition(b"\r\n\r\n")
        headers = dict(line.split(": ", 1) for line in head.decode().split("\r\n"))
        return Response(int(headers.pop("Status", "200")[:3]), body, headers)


def _basic_password(request: Request) -> str | None:
    scheme, _, login = (request.headers.get("Authorization") or "").partition(" ")
    return base64.b64decode(login).decode().partition(":")[2] if scheme == "Basic" else None
