"""TLS towards the workload pleases strict clients, and TLS towards upstreams is verified."""
import contextlib
import ssl
import time

import pytest

from keyed import API, bearer, with_key
from lab import Request

BAD_CERTIFICATES = {
    "untrusted": lambda lab: lab.other_authority.issue(API),
    "another_name": lambda lab: lab.authority.issue("other.example.com"),
    "too_shallow_a_wildcard": lambda lab: lab.authority.issue("*.com"),
    "only_the_address": lambda lab: lab.authority.issue(*lab.addresses(API)),
    "expired": lambda lab: lab.authority.issue(API, days=(-3, -2)),
    "not_yet_valid": lambda lab: lab.authority.issue(API, days=(2, 3)),
    "for_clients": lambda lab: lab.authority.issue(API, purpose="CLIENT_AUTH"),
}


@pytest.mark.parametrize("certificate", BAD_CERTIFICATES)
def test_a_bad_upstream_certificate_gives_502_and_gets_no_key(lab, certificate):
    api = lab.https(API, tls=BAD_CERTIFICATES[certificate](lab))
    sandbox = lab.sandbox(**with_key())
    response = sandbox.request("GET", f"https://{API}/", bearer(sandbox.env["KEY"]))
    assert (response.status, response.reason) == (502, "upstream-error")
    assert "certificate" in response.text
    assert "certificate" in sandbox.wait().events("response")[0]["error"]
    assert api.connections > 0 and api.peers == []


def test_an_upstream_without_tls_gets_no_request(lab):
    api = lab.raw(API, lambda peer: peer.send("HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n"), tls=False)
    assert lab.sandbox("--allow", API).request("GET", f"https://{API}/").status == 502
    assert api.connections > 0


def test_the_policy_can_add_a_root(lab):
    lab.https(API, tls=lab.other_authority.issue(API))
    lab.https("other.example.com")
    task = lab.run(f"curl -sS https://{API}/ https://other.example.com/",
                   policy={"allow": ["*.example.com"], "upstream": {"ca": [lab.other_authority.file]}})
    assert task.stdout == "okok"


def test_the_leaf_passes_strict_checking(lab):
    lab.run(f"""
        openssl s_client -connect {API}:443 </dev/null 2>/dev/null |
            openssl verify -x509_strict -purpose sslserver -verify_hostname {API}""", "--allow", API).check()


def test_each_task_has_its_own_authority(lab):
    first, second = lab.sandbox("--allow", API), lab.sandbox("--allow", API)
    with pytest.raises(ssl.SSLCertVerificationError):
        first.connect(API, tls=second.tls_context())


def test_a_name_of_200_characters_works(lab):
    name = ".".join(["a" * 62] * 3) + ".example.com"
    api = lab.https(name)
    assert lab.sandbox("--allow", name).request("GET", f"https://{name}/").text == "ok"
    assert len(name) == 200 and api.peers[0].sni == name


def test_a_hello_of_4_kb_may_arrive_in_small_pieces(lab):
    lab.https(API)
    sandbox = lab.sandbox("--allow", API)
    context = sandbox.tls_context()
    context.set_alpn_protocols([f"{number:0200}" for number in range(20)] + ["http/1.1"])
    incoming, outgoing = ssl.MemoryBIO(), ssl.MemoryBIO()
    tls = context.wrap_bio(incoming, outgoing, server_hostname=API)
    client = sandbox.connect(API, tls=False)

    def drive(step):
        while True:
            with contextlib.suppress(ssl.SSLWantReadError):
                return step()
            while piece := outgoing.read(100):
                client.send(piece)
                time.sleep(0.001)
            incoming.write(client.socket.recv(1 << 16) or pytest.fail("the connection ended"))

    drive(tls.do_handshake)
    tls.write(f"GET / HTTP/1.1\r\nHost: {API}\r\n\r\n".encode())
    assert drive(tls.read).startswith(b"HTTP/1.1 200")


def test_a_clean_end_has_a_close_notify(lab):
    lab.https(API)
    client = lab.sandbox("--allow", API).connect(API)
    client.send_request(Request("GET", "/", {"Host": API, "Connection": "close"}))
    assert client.read_response().text == "ok"
    assert client.read_to_end() == b""


@pytest.mark.parametrize("answer", [
    pytest.param("Content-Length: 10\r\n\r\nhalf", id="length"),
    pytest.param("Transfer-Encoding: chunked\r\n\r\n4\r\nhalf\r\n", id="chunked"),
])
def test_a_cut_response_has_no_close_notify_and_is_logged_as_an_error(lab, answer):
    def script(peer):
        peer.read_request()
        peer.send("HTTP/1.1 200 OK\r\n" + answer)
        peer.read(1)

    api = lab.raw(API, script)
    sandbox = lab.sandbox("--allow", API)
    client = sandbox.connect(API)
    client.send_request(Request("GET", "/", {"Host": API}))
    assert client.read_response_head().status == 200
    api.close()
    with pytest.raises((ssl.SSLError, ConnectionResetError)):
        client.read_to_end()
    assert sandbox.wait().events("response")[0]["error"]
