"""A stand-in for GitHub: git's own server, and a GraphQL API with GitHub's published schema."""
import json
import threading
from pathlib import Path

from lab import CLIENTS, GitServer
from model_apis import json_response

TOKEN = "ghp_0123456789abcdefghijklmnopqrstuvwxyz"


class GitHub:
    """Has acme/app and acme/other, each with `files` and an issue, and the token may write to both. `writes` lists
    each mutation that ran as [name, repository]."""

    def __init__(self, lab, files):
        self.git, self.writes, self._lock = GitServer(lab.files, TOKEN), [], threading.Lock()
        for repository in ("acme/app.git", "acme/other.git"):
            self.git.create(repository, {name: text.encode() for name, text in files.items()})
        source = Path(__file__).with_name("github_graphql.js").read_text()
        self._executor = lab.spawn(["node", "-e", source], env={"NODE_PATH": CLIENTS / "node_modules"})
        self.site, self.api = lab.https("github.com", self.git), lab.https("api.github.com", self._answer)

    def branches(self, repository):
        return self.git.git(f"{repository}.git", "branch", "--format=%(refname:short)").split()

    def _answer(self, request):
        if (request.headers.get("Authorization") or "").partition(" ")[2] != TOKEN:
            return json_response({"message": "Bad credentials"}, 401)
        if request.path != "/graphql":
            return json_response({"message": "Not Found"}, 404)
        with self._lock:
            self._executor.send(json.dumps(request.json()) + "\n")
            outcome = json.loads(self._executor.read_line())
        self.writes += outcome["writes"]
        return json_response(outcome["result"])
