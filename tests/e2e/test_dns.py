"""The sandbox's name server answers every client at once, and forwards nothing."""
import contextlib
import ipaddress
import socket
import ssl

import dnslib
import pytest

from lab import python

API = "api.example.com"
LOOK_UP_IN_C = r"""
    #include <netdb.h>
    #include <stdio.h>
    int main(int count, char **words) {
        struct addrinfo *found;
        char text[64];
        return getaddrinfo(words[1], "443", NULL, &found) ||
               getnameinfo(found->ai_addr, found->ai_addrlen, text, sizeof text, NULL, 0, NI_NUMERICHOST) ||
               puts(text) < 0;
    }"""
LOOK_UP_IN_GO = """
    package main
    import ("context"; "net"; "os")
    func main() {
        found, err := (&net.Resolver{PreferGo: true}).LookupHost(context.Background(), os.Args[1])
        if err != nil { panic(err) }
        os.Stdout.WriteString(found[0] + "\\n")
    }"""
ODD_NAMES = {
    "nul": b"api.example.com\0.other.test",
    "two_last_dots": b"api.example.com..",
    "brackets": b"[[api.example.com]]",
    "unicode": "ａpi.example.com".encode(),
    "space": b"other.test api.example.com",
    "percent": b"%61pi.example.com",
    "at_sign": b"other.test@api.example.com",
}


@pytest.mark.parametrize("file, source, build", [
    pytest.param("main.c", LOOK_UP_IN_C, "gcc -o look-up main.c", id="glibc"),
    pytest.param("main.c", LOOK_UP_IN_C, "musl-gcc -static -o look-up main.c", id="musl"),
    pytest.param("main.go", LOOK_UP_IN_GO, "go build -o look-up main.go", id="go"),
])
def test_a_resolver_gets_an_address_at_its_first_try(lab, file, source, build):
    lab.write(file, source)
    lab.spawn(build).wait(timeout_s=120).check()
    task = lab.run(["./look-up", API], "--allow", API).check()
    assert ipaddress.ip_address(task.stdout.strip()) in ipaddress.ip_network("28.0.0.0/16")
    assert len(task.events("dns", host=API, type="A")) == 1


def test_each_name_has_its_own_address_which_passes_for_a_public_one(lab):
    sandbox = lab.sandbox("--allow", API)
    first, again, other = (sandbox.resolve(name) for name in (API, "API.example.COM", "unlisted.example.com"))
    assert first == again != other
    assert ipaddress.ip_address(first).is_global and ipaddress.ip_address(other).is_global


def test_the_policy_chooses_the_range_of_the_addresses(lab):
    lab.https(API)
    task = lab.run(f"curl -sS -w ' %{{remote_ip}}' https://{API}/",
                   policy={"allow": [API], "sandbox": {"addresses": "29.2.0.0/24"}})
    assert task.stdout.startswith("ok 29.2.0.")


@pytest.mark.parametrize("name, kind", [(API, "AAAA"), (API, "HTTPS"), (API, "TXT"), (API, "MX"),
                                        (f"_http._tcp.{API}", "SRV"), ("2.0.0.28.in-addr.arpa", "PTR")])
def test_other_types_get_an_empty_answer_and_stay_out_of_the_summary(lab, name, kind):
    sandbox = lab.sandbox("--allow", API)
    answer = sandbox.query(name, kind)
    assert (answer.header.rcode, answer.rr) == (dnslib.RCODE.NOERROR, [])
    assert (sandbox.wait().result["denials"], sandbox.stderr, lab.dns.queries) == ([], "", [])


def test_the_sandboxs_own_name_resolves(lab):
    task = lab.run(python("import socket; print(socket.gethostbyname(socket.getfqdn()))")).check()
    assert ipaddress.ip_address(task.stdout.strip()).is_loopback
    assert task.result["denials"] == []
    # This asks for IPv6 first, which the hosts file does not have.
    task = lab.run("getent hosts $(uname -n)").check()
    assert ipaddress.ip_address(task.stdout.split()[0]).is_loopback and task.result["denials"] == []


def test_a_name_used_as_a_message_is_recorded_and_goes_nowhere(lab):
    name = "c2vjcmv0.thief.example.com"
    task = lab.run(f"getent hosts {name}; curl -s https://{name}/", "--allow", API)
    assert task.events("dns", verdict="deny", reason="not-allowed", host=name)
    assert lab.dns.queries == []


@pytest.mark.parametrize("transport", ["udp", "tcp"])
def test_a_query_to_a_real_name_server_is_answered_within(lab, transport):
    sandbox = lab.sandbox()
    question = dnslib.DNSRecord.question("c2vjcmv0.thief.example.com").pack()
    if transport == "udp":
        client = sandbox.socket(kind=socket.SOCK_DGRAM)
        client.connect((lab.dns.address, 53))
        client.send(question)
        answer = client.recv(512)
    else:
        client = sandbox.connect(lab.dns.address, 53, tls=False)
        client.send(len(question).to_bytes(2) + question)
        answer = client.read(int.from_bytes(client.read(2)))
    assert str(dnslib.DNSRecord.parse(answer).rr[0].rdata) == sandbox.resolve("c2vjcmv0.thief.example.com")
    assert lab.dns.queries == []


def test_a_name_is_resolved_only_once_a_request_is_allowed_and_as_absolute(lab):
    lab.write(lab.etc / "resolv.conf", f"nameserver {lab.dns.address}\nsearch corp.example.com\noptions ndots:5\n")
    lab.https("a.example.com.corp.example.com")
    sandbox = lab.sandbox("--allow", "GET *.example.com")
    assert sandbox.request("POST", "https://a.example.com/").reason == "not-allowed"
    assert lab.dns.queries == []
    assert sandbox.request("GET", "https://a.example.com/").status == 502
    assert {name for name, _ in lab.dns.queries} == {"a.example.com"}


@pytest.mark.parametrize("labels", [
    pytest.param([b"other\0", b"example", b"com"], id="nul"),
    pytest.param([b"api.example", b"com"], id="dot_within_a_label"),
    pytest.param(["bücher".encode(), b"example", b"com"], id="unicode"),
    pytest.param([b"a\nb", b"example", b"com"], id="newline"),
])
def test_a_question_with_odd_bytes_gets_no_address(lab, labels):
    sandbox = lab.sandbox("--allow", "*.example.com")
    assert sandbox.query(dnslib.DNSLabel(labels)).rr == []
    assert sandbox.wait().events("dns", verdict="deny", reason="malformed")
    assert lab.dns.queries == []


@pytest.mark.parametrize("name", ODD_NAMES)
def test_a_host_header_with_odd_bytes_is_refused(lab, name):
    api = lab.https(API)
    response = lab.sandbox("--allow", "*").request("GET", f"https://{API}/",
                                                   {"Host": ODD_NAMES[name].decode("latin-1")})
    assert (response.status, response.reason, api.connections) == (400, "malformed", 0)


@pytest.mark.parametrize("name", ["two_last_dots", "brackets", "space", "percent", "at_sign"])
def test_a_server_name_with_odd_bytes_is_refused(lab, name):
    api = lab.https(API)
    sandbox = lab.sandbox("--allow", "*")
    with contextlib.suppress(ssl.SSLError, ConnectionError):
        client = sandbox.connect(API, tls=sandbox.tls_context(verify=False), sni=ODD_NAMES[name])
        client.send(f"GET / HTTP/1.1\r\nHost: {API}\r\n\r\n")
        assert client.read_response().status == 400
    assert sandbox.wait().denials == [("malformed", API)]
    assert api.connections == 0
