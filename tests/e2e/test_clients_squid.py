"""A client behind Squid as the company's proxy. Only lychgate is told about Squid."""
import pytest

from clients import run_cleanly, run_client, slow
from keyed import API, KEY, keys_seen, with_key
from lab import Response, network

pytestmark = slow
SQUID, PASSWORD = "squid.corp.example", "p@ss:w0rd"
PROXY_URL = f"http://agent:p%40ss%3Aw0rd@{SQUID}:3128"
CONFIG = """
    http_port {address}:3128 {listening}
    auth_param basic program /usr/lib/squid/basic_ncsa_auth {passwords}
    acl staff proxy_auth REQUIRED
    http_access allow staff
    visible_hostname squid
    pid_filename none
    access_log none
    cache_log /dev/null
    netdb_filename none
    pinger_enable off
    {more}
"""


def start_squid(lab, listening="", more=""):
    """It has a private address, as a company's proxy does."""
    [address] = lab.addresses(SQUID, private=True)
    digest = lab.shell(["openssl", "passwd", "-apr1", PASSWORD]).check().stdout
    config = lab.write(lab.home / "squid.conf", CONFIG.format(
        address=address, listening=listening, more=more, passwords=lab.write(lab.home / "staff", f"agent:{digest}")))
    return lab.serve(["squid", "-N", "-d1", "-f", config], (address, 3128))


def tell_the_way(request):
    sender = request.peer.socket.getpeername()[0]
    return Response(200, "direct" if sender in (network.HOST_ADDRESS, network.HOST_ADDRESS6) else "by Squid")


def behind(url, **upstream):
    """Options for a task with a key, whose policy names the proxy."""
    options = with_key()
    options["policy"]["upstream"] = {"proxy": url, **upstream}
    return options


CALL = f'curl -sS -w " %{{http_code}}" -H "Authorization: Bearer $KEY" https://{API}/'


def test_https_goes_through_a_tunnel_with_the_key_and_without_the_login(lab):
    start_squid(lab)
    api = lab.https(API, tell_the_way)
    assert run_cleanly(lab, CALL, **behind(PROXY_URL)) == "by Squid 200"
    assert keys_seen(api) == [f"Bearer {KEY}"]
    assert api.requests[0].headers.get("Proxy-Authorization") is None


@pytest.mark.parametrize("variable", ["HTTPS_PROXY", "https_proxy"])
def test_the_hosts_setting_is_used_and_stays_outside(lab, variable):
    start_squid(lab)
    lab.https(API, tell_the_way)
    task = run_client(lab, f"curl -sS https://{API}/; echo; env", "--allow", API, env={variable: PROXY_URL}).check()
    assert task.stdout.startswith("by Squid\n")
    assert "w0rd" not in task.stdout + task.stderr + task.log.read_text()
    assert "_proxy=" not in task.stdout.lower()


def test_plain_http_is_forwarded(lab):
    start_squid(lab)
    server = lab.http(API, tell_the_way)
    output = run_cleanly(lab, f"curl -sS -d hello http://{API}/a?b=c http://{API}/d", "--allow", f"http://{API}",
                         env={"HTTPS_PROXY": PROXY_URL})
    assert output == "by Squid" * 2
    assert [(request.target, request.body) for request in server.requests] == [("/a?b=c", b"hello"), ("/d", b"hello")]
    assert "squid" in server.requests[0].headers.get("Via")


@pytest.mark.parametrize("rule", [f"passthrough://{API}", f"tcp://{API}:443"])
def test_a_relayed_connection_goes_through_a_tunnel(lab, rule):
    start_squid(lab)
    lab.https(API, tell_the_way)
    assert run_cleanly(lab, f"curl -sS https://{API}/", "--allow", rule, env={"HTTPS_PROXY": PROXY_URL}) == "by Squid"


def test_no_proxy_names_the_hosts_that_are_reached_directly(lab):
    start_squid(lab)
    hosts = ["wiki.example.org", "notexample.org"]
    for host in hosts:
        lab.https(host, tell_the_way)
    output = run_cleanly(lab, ["curl", "-sS", "-w", ",", *(f"https://{host}/" for host in hosts)], "--allow", "*",
                         env={"HTTPS_PROXY": PROXY_URL, "NO_PROXY": "localhost, .example.org"})
    assert output == "direct,by Squid,"


def test_a_proxy_that_opens_tls_is_trusted_only_with_its_ca(lab):
    start_squid(lab, f"ssl-bump generate-host-certificates=off tls-cert={lab.other_authority.issue(API)}",
                "ssl_bump bump all")
    api = lab.https(API, tell_the_way)
    assert run_client(lab, CALL, **behind(PROXY_URL)).stdout.endswith(" 502")
    assert api.requests == []
    assert run_cleanly(lab, CALL, **behind(PROXY_URL, ca=[lab.other_authority.file])) == "by Squid 200"
    assert "squid" in api.requests[0].headers.get("Via")


def test_a_wrong_login_gives_502_and_the_fix(lab):
    start_squid(lab)
    api = lab.https(API)
    output = run_client(lab, CALL, **behind(f"http://agent:wrong@{SQUID}:3128")).stdout
    assert output.endswith(" 502") and "status 407" in output and "user and password" in output
    assert api.connections == 0


@pytest.mark.parametrize("scheme", ["http", "https"])
def test_with_squid_down_nothing_goes_direct(lab, scheme):
    start_squid(lab).stop()
    api = getattr(lab, scheme)(API)
    task = run_client(lab, f"curl -sS -w ' %{{http_code}}' {scheme}://{API}/", "--allow", f"{scheme}://{API}",
                      env={"HTTPS_PROXY": PROXY_URL})
    assert task.stdout.endswith(" 502") and "upstream proxy" in task.stdout
    assert api.connections == 0
