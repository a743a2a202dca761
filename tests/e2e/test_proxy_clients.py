"""Real clients need nothing but the env file of `lychgate proxy`, and get to read why they are refused."""
import pytest

from clients import CONDA, SLOW_S, slow
from keyed import API, KEY, keys_seen, with_key
from lab import GitServer, Response, python
from sdks import OPENAI, events

OTHER = "other.example.com"
GO = """
    package main
    import ("io"; "net/http"; "os")
    func main() {
        for _, url := range os.Args[1:] {
            request, _ := http.NewRequest("GET", url, nil)
            request.Header.Set("Authorization", "Bearer " + os.Getenv("KEY"))
            response, err := http.DefaultClient.Do(request)
            if err != nil { panic(err) }
            io.Copy(os.Stdout, response.Body)
        }
    }
"""
URLLIB = """
    import os, sys, urllib.request as u
    for url in sys.argv[1:]:
        try:
            print(u.urlopen(u.Request(url, headers={"Authorization": "Bearer " + os.environ["KEY"]})).read())
        except u.HTTPError as refusal:
            print(refusal.read())
"""
FETCH = """(async () => { for (const url of process.argv.slice(1))
    console.log(await (await fetch(url, {headers: {Authorization: `Bearer ${process.env.KEY}`}})).text()) })()"""


def open_door(lab, form):
    """Gives the gateway, and what comes before "/HOST/PATH" in a URL."""
    flags = ["--tls-cert", lab.authority.issue("127.0.0.1")] if form == "tls" else []
    gateway = lab.gateway("proxy", *flags, **with_key())
    return gateway, gateway.env["LYCHGATE_URL"] if form == "base" else "https:/"


def library(name):
    return python(f"""
        import os, sys, {name}
        for url in sys.argv[1:]:
            print({name}.get(url, headers={{"Authorization": "Bearer " + os.environ["KEY"]}}).text)""")


@pytest.mark.parametrize("command, form", [
    pytest.param(python(URLLIB), "proxy", id="urllib"),
    pytest.param(library("requests"), "proxy", id="requests"),
    pytest.param(library("requests"), "tls", id="requests_over_tls", marks=slow),
    pytest.param(library("httpx"), "proxy", id="httpx"),
    pytest.param(library("httpx"), "base", id="httpx_by_base_url", marks=slow),
    pytest.param(["node", "-e", FETCH], "base", id="node_by_base_url"),
    pytest.param([CONDA / "bin/node", "-e", FETCH], "proxy", id="node", marks=slow),
    pytest.param(["go", "run", "get.go"], "proxy", id="go", marks=slow),
    pytest.param(["go", "run", "get.go"], "tls", id="go_over_tls", marks=slow),
])
def test_a_client_gets_its_key_added_and_reads_a_refusal(lab, command, form):
    api, other = lab.https(API, lambda _: Response(200, "welcome")), lab.https(OTHER)
    lab.write("get.go", GO)
    gateway, prefix = open_door(lab, form)
    client = lab.spawn([*command, f"{prefix}/{API}/", f"{prefix}/{OTHER}/"], env=gateway.env).wait(SLOW_S).check()
    assert "welcome" in client.stdout and f"lychgate refused GET https://{OTHER}/" in client.stdout
    assert keys_seen(api) == [f"Bearer {KEY}"] and other.connections == 0


@pytest.mark.parametrize("form", ["proxy", "tls", "base"])
def test_git_clones_and_shows_a_refusal(lab, form):
    server = GitServer(lab.files)
    server.create("app.git", {"README": b"hello\n"})
    lab.https(API, server)
    gateway, prefix = open_door(lab, form)
    client = lab.shell(f"git clone -q {prefix}/{API}/app.git && cat app/README && git ls-remote {prefix}/{OTHER}/a.git",
                       env=gateway.env)
    assert client.stdout == "hello\n" and "lychgate refused GET" in client.stderr


@slow
def test_the_openai_sdk_streams_through_the_base_url_and_shows_a_refusal(lab):
    answer = Response(200, events(OPENAI.first + OPENAI.rest), {"Content-Type": "text/event-stream"})
    server = lab.https(OPENAI.host, lambda _: answer)
    gateway = lab.gateway("proxy", "--use", "openai", **OPENAI.options)
    env = {"OPENAI_API_KEY": gateway.env["OPENAI_API_KEY"],
           "OPENAI_BASE_URL": f"{gateway.env['LYCHGATE_URL']}/{OPENAI.host}/v1"}
    client = lab.spawn(OPENAI.command(OPENAI.stream + '; await client.get("/files")'), env=env).wait(SLOW_S)
    assert client.stdout.split()[:5] == ["Hello", "there", "stop", "failed:", "403"]
    assert "lychgate refused GET" in client.stdout
    [request] = server.requests
    assert (request.target, request.headers.get("Authorization")) == ("/v1/chat/completions", f"Bearer {OPENAI.key}")
    assert request.json()["stream"] is True
