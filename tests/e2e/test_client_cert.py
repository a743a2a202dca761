"""The proxy shows a client certificate upstream, for the requests in its scope alone."""
import ssl

import pytest

from keyed import API
from lab import wait_until
from lab.wire import Response


def asking_server(lab, mode=ssl.CERT_OPTIONAL):
    """Answers with the name in the connection's certificate, which a resumed session brings along too."""
    def whom(request):
        return Response(200, (request.peer.socket.getpeercert() or {}).get("subjectAltName", [("", "nobody")])[0][1])
    api = lab.https(API, whom)
    api.tls.verify_mode = mode
    api.tls.load_verify_locations(lab.authority.file)
    return api


def issue(lab, name, authority=None):
    both = (authority or lab.authority).issue(name, purpose="CLIENT_AUTH").read_text()
    return both[:both.index("-----BEGIN PRIVATE")], both[both.index("-----BEGIN PRIVATE"):]


def credential(lab, name, *scope, authority=None):
    file = lab.write(lab.home / f"{name}.pem", "".join(issue(lab, name, authority)))
    return {"client-cert": {"cert": {"file": file}}, "scope": list(scope)}


def test_no_connection_or_session_is_shared_across_scopes(lab):
    api = asking_server(lab)
    policy = {"allow": [API], "credentials": {name: credential(lab, name, f"{API}/{name}") for name in ("ann", "bob")}}
    paths = ["ann", "nobody", "bob"] * 3
    task = lab.run(["curl", "-sS", "-w", " ", *(f"https://{API}/{path}" for path in paths)], policy=policy).check()
    assert task.stdout.split() == paths and api.connections == 3
    assert [record.get("credential", "nobody") for record in task.events("request")] == paths

    sandbox = lab.sandbox(policy=policy)
    for path in paths:
        assert sandbox.request("GET", f"https://{API}/{path}").text == path
        api.peers[-1].socket.shutdown(2)
        wait_until(lambda: api.peers[-1].socket.fileno() < 0, "the server to hang up")


def test_a_new_certificate_gets_new_connections(lab):
    asking_server(lab, ssl.CERT_REQUIRED)
    files = [lab.write(lab.home / name, text) for name, text in zip(("cert", "key"), issue(lab, "old"))]
    sources = {file.name: {"file": file} for file in files}
    sandbox = lab.sandbox(policy={"credentials": {"me": {"client-cert": sources, "scope": [API]}}})
    assert sandbox.request("GET", f"https://{API}/").text == "old"
    for file, text in zip(files, issue(lab, "new")):
        file.write_text(text)
    wait_until(lambda: sandbox.request("GET", f"https://{API}/").text == "new", "the new certificate")


def test_a_server_that_turns_the_certificate_down_gives_a_502(lab):
    api = asking_server(lab, ssl.CERT_REQUIRED)
    sandbox = lab.sandbox(policy={"credentials": {"me": credential(lab, "me", API, authority=lab.other_authority)}})
    assert sandbox.request("GET", f"https://{API}/").status == 502 and not api.requests


@pytest.mark.parametrize("key_of, said", [("another", "not the certificate's"), (None, "no usable private key")])
def test_an_unusable_pair_starts_no_task(lab, key_of, said):
    file = lab.write(lab.home / "me.pem", issue(lab, "me")[0] + (issue(lab, key_of)[1] if key_of else ""))
    policy = {"credentials": {"me": {"client-cert": {"cert": {"file": file}}, "scope": API}}}
    task = lab.run("echo started", policy=policy)
    assert (task.status, task.stdout) == (125, "") and said in task.stderr
