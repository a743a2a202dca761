"""Real clients under the presets, against servers in the lab that bear the services' names."""
import pytest

from lab.git import GitServer
from lab.wire import Response

TOKEN = "ghp_0123456789abcdefghijklmnopqrstuvwxyz"
CLONE = "cd && git clone -q https://{} app && cd app && cat README"
PUSH = "git -c user.name=A -c user.email=a@example.com commit -q --allow-empty -m More && git push -q"


def forge(lab, host, password):
    server = GitServer(lab.files, password)
    for repository in ("acme/app.git", "acme/other.git"):
        server.create(repository, {"README": b"hello\n"})
    return server, lab.https(host, server)


def commits(server, repository):
    return int(server.git(repository, "rev-list", "--count", "main"))


@pytest.mark.parametrize("preset, host, env", [
    ("github-read", "github.com", {}),
    ("github-read", "github.com", {"GITHUB_TOKEN": TOKEN}),
    ("gitlab", "gitlab.com", {"GITLAB_TOKEN": TOKEN}),
])
def test_read_only_preset_clones_and_does_not_push(lab, preset, host, env):
    server, upstream = forge(lab, host, TOKEN if env else None)
    task = lab.run(f"{CLONE.format(host + '/acme/app.git')} && {PUSH}", "--use", preset, env=env)
    assert task.stdout == "hello\n" and task.status != 0
    assert task.denials == [("not-allowed", host)]
    assert commits(server, "acme/app.git") == 1
    assert not [request for request in upstream.requests if request.path.endswith("git-receive-pack")]


@pytest.mark.parametrize("login", ["", "x:$GITHUB_TOKEN@"])
def test_github_pushes_to_its_repository_alone(lab, login):
    server, _ = forge(lab, "github.com", TOKEN)
    clone = CLONE.format(f"{login}github.com/acme/app.git")
    script = f"{clone} && {PUSH} && git push https://github.com/acme/other.git"
    task = lab.run(script, "--use", "github=acme/app", "--use", "github-read", env={"GITHUB_TOKEN": TOKEN})
    assert task.denials == [("not-allowed", "github.com")]
    assert (commits(server, "acme/app.git"), commits(server, "acme/other.git")) == (2, 1)


@pytest.mark.parametrize("preset, url, storage", [
    ("github-read", "github.com/acme/app/releases/download/v1/app.tgz",
     "release-assets.githubusercontent.com/github-production-release-asset/1/2?sig=3"),
    ("github-read", "api.github.com/repos/acme/app/tarball", "codeload.github.com/acme/app/legacy.tar.gz/main"),
    ("huggingface", "huggingface.co/acme/model/resolve/main/model.bin", "us.aws.cdn.hf.co/xet-bridge-us/1/2"),
    ("go", "proxy.golang.org/k8s.io/api/@v/v0.1.0.zip", "storage.googleapis.com/proxy-golang-org-prod/1-api.zip"),
    ("docker-hub", "registry-1.docker.io/v2/library/alpine/blobs/sha256:1", "production.cloudfront.docker.com/1/data"),
])
def test_download_follows_its_redirect_to_storage(lab, preset, url, storage):
    lab.https(url.partition("/")[0], lambda _: Response(302, "", {"Location": f"https://{storage}"}))
    lab.https(storage.partition("/")[0], lambda _: Response(200, "bytes"))
    task = lab.run(["curl", "-sSL", f"https://{url}"], "--use", preset)
    assert (task.stdout, task.denials) == ("bytes", [])


@pytest.mark.parametrize("preset, host, header, call, admin", [
    ("anthropic", "api.anthropic.com", "X-Api-Key: ", "/v1/messages", "/v1/organizations/invites"),
    ("openai", "api.openai.com", "Authorization: Bearer ", "/v1/responses", "/v1/organization/admin_api_keys"),
    ("gemini", "generativelanguage.googleapis.com", "X-Goog-Api-Key: ", "/v1beta/models/m:generateContent",
     "/upload/v1beta/files"),
    ("openrouter", "openrouter.ai", "Authorization: Bearer ", "/api/v1/chat/completions", "/api/v1/keys"),
])
def test_model_key_opens_the_model_and_no_admin_path(lab, preset, host, header, call, admin):
    upstream, variable = lab.https(host), f"{preset.upper()}_API_KEY"
    script = f'curl -s -H "{header}${variable}" -d {{}} https://{host}{call} https://{host}{admin}'
    task = lab.run(script, "--use", preset, env={variable: TOKEN})
    name, _, prefix = header.partition(": ")
    assert [(request.path, request.headers.get(name)) for request in upstream.requests] == [(call, prefix + TOKEN)]
    assert task.denials == [("out-of-scope", host)]
