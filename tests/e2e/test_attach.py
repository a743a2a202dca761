"""`lychgate attach`: what it refuses, what gets past it, and how it ends. test_doors.py has the requests."""
import json
import os
import select
import signal
import socket
from pathlib import Path

import pytest

from guests import ATTACHED, CABLE, GATEWAY, GUEST, PREFIX, Podman, attach_cable, plug_in
from keyed import API, KEY, with_key
from lab import USERS, Namespace, python, wait_until
from lab.namespace import ROOTLESS
from lab.network import HOST_ADDRESS, HOST_ADDRESS6
from lab.process import is_running, read_proc

PORT = 7000
GET = f"curl -sS --max-time 20 --insecure https://{API}/"
# It says how each attempt ended, having sent a byte and waited a little for any answer.
PROBE = """
import os, socket, sys
for attempt in sys.argv[1:]:
    kind, address = attempt.split("=")
    try:
        family, *_, target = socket.getaddrinfo(address, %d)[0]
        probe = socket.socket(family, socket.SOCK_STREAM if kind == "tcp" else socket.SOCK_DGRAM)
        probe.settimeout(float(os.environ.get("PATIENCE", 20)))
        probe.connect(target)
        probe.send(bytes(1))
        print(attempt, "answered" if probe.recv(1) else "refused")
    except OSError as error:
        print(attempt, "silent" if isinstance(error, TimeoutError) else "refused")
""" % PORT
STRAY_PACKETS = [(GUEST, "239.255.255.250", 1900), (GUEST, "127.0.0.1", PORT), (GUEST, "0.1.2.3", PORT),
                 ("10.77.1.0", HOST_ADDRESS, PORT), ("10.76.255.255", HOST_ADDRESS, 53), (GATEWAY, HOST_ADDRESS, 9)]
STRAYS = f"""
import socket, struct
member = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
member.setsockopt(socket.IPPROTO_IP, socket.IP_ADD_MEMBERSHIP, socket.inet_aton("239.1.1.1") + bytes(4))
wire = socket.socket(socket.AF_PACKET, socket.SOCK_DGRAM)
for source, host, port in {STRAY_PACKETS}:
    head = struct.pack("!BBHIBB", 0x45, 0, 28, 0, 64, socket.IPPROTO_UDP)
    addresses = socket.inet_aton(source) + socket.inet_aton(host)
    checksum = 0xffff - sum(struct.unpack("!9H", head + addresses)) % 0xffff
    packet = head + struct.pack("!H", checksum) + addresses + struct.pack("!4H", 4000, port, 8, 0)
    wire.sendto(packet, ("eth0", 0x800, 0, 0, bytes([0xff] * 6)))
"""
FLOOD = """
import itertools, socket, sys
sender = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
for count in itertools.count():
    sender.sendto(bytes(1), (sys.argv[1], 9))
    if count == 1000:
        print("flooding", flush=True)
"""


class Listeners:
    """TCP and UDP on PORT of every address, of both families, on the host and in the internet."""

    def __init__(self, lab):
        self.sockets = []
        for side in "host", "internet":
            for kind in socket.SOCK_STREAM, socket.SOCK_DGRAM:
                with lab.inside(side):
                    self.sockets.append(listener := socket.socket(socket.AF_INET6, kind))
                lab.defer(listener.close)
                listener.bind(("::", PORT))
                if kind == socket.SOCK_STREAM:
                    listener.listen()
        self.addresses = [*lab.addresses(API), HOST_ADDRESS, HOST_ADDRESS6]
        self.attempts = [f"{kind}={address}" for address in self.addresses for kind in ("tcp", "udp")]

    def reached(self):
        return select.select(self.sockets, [], [], 0)[0]


def refusal(lab, *flags, **options):
    process = lab.lychgate("attach", "--env-file", "env", *flags, **options)
    assert process.status == 2 and not (lab.work / "env").exists(), process
    return process.stderr


def process_called(gateway, word):
    return next(pid for pid in gateway.family() if word in read_proc(pid, "cmdline"))


def kill_all_of(gateway, victim):
    family = gateway.family()
    os.kill(gateway.pid if victim == "keeper" else process_called(gateway, victim), signal.SIGKILL)
    gateway.wait()
    wait_until(lambda: not any(map(is_running, family)), "the gateway's processes to end")


def test_the_probe_reaches_the_listeners_from_the_host(lab):
    listeners = Listeners(lab)
    lab.shell(python(PROBE, *listeners.attempts), env={"PATIENCE": 0.02}).check()
    assert len(listeners.reached()) == 4


@pytest.mark.parametrize("door", [pytest.param(door, id=door.__name__, marks=door.marks) for door in ATTACHED])
def test_no_other_port_protocol_or_family_reaches_any_host(lab, door):
    listeners, server = Listeners(lab), lab.addresses(API)[0]
    attempts = listeners.attempts + [f"tcp={GATEWAY}", f"udp={GATEWAY}"]
    output, task = door(lab).run(f"python3 - {' '.join(attempts)} <<'END'{PROBE}END", policy={"allow": [API]},
                                 env={})
    assert output.splitlines() == [f"{attempt} refused" for attempt in attempts]
    assert not listeners.reached()
    denied = {(record["protocol"], record["host"]) for record in task.events("connect", verdict="deny", port=PORT)}
    assert denied >= {(kind, host) for kind in ("tcp", "udp") for host in (server, HOST_ADDRESS, GATEWAY)}


@pytest.mark.parametrize("flags, words", [
    ([], "exactly one thing"),
    (["--pid", "1", "--netns", "x"], "exactly one thing"),
    (["--pid", "soon"], "there is no process soon"),
    (["--netns", "missing"], "cannot open missing: No such file"),
    (["--netns", "/etc/hosts"], "is not a network namespace"),
    (["--netns", "/proc/self/ns/uts"], "is not a network namespace"),
    (["--netns", "/proc/self/ns/net"], "the network that lychgate itself uses"),
    (["--netns", "x", "--address", "10.0.0.1/24"], "only with --interface"),
    (["--interface", CABLE], "add --address"),
    (["--interface", "../x", "--address", "10.0.0.1/24"], "no interface called ../x"),
    (["--interface", CABLE, "--address", "10.0.0.1"], "with a prefix from /8 to /31"),
    (["--interface", CABLE, "--address", "fd00::1/8"], "not an IPv4 address"),
    (["--interface", CABLE, "--address", "10.0.0.0/24"], "not one that a host can have"),
    (["--interface", CABLE, "--address", "28.0.3.1/24"], "overlaps"),
    (["--interface", CABLE, "--address", "10.0.0.1/24"], "only root can"),
])
def test_bad_flags_are_refused(lab, flags, words):
    assert words in refusal(lab, *flags)


def test_a_network_with_another_way_out_is_refused_and_left_alone(lab):
    container = Namespace(lab)
    container.shell("ip link add out0 type veth peer name out1").check()
    assert "another way out: its interface out" in refusal(lab, "--pid", container.pid, user=container.user)
    assert not container.shell("ip route show table all").check().stdout


@pytest.mark.release
@pytest.mark.parametrize("late", ["landlock_restrict_self", "setns"], ids=["proxy", "shim"])
def test_a_refusal_is_a_failure_to_start_whichever_process_answers_last(lab, late):
    container = Namespace(lab)
    container.shell("ip link add out0 type veth peer name out1").check()
    # The keeper looks only when both have answered.
    slowed = ["strace", "-f", "-o", "/dev/null", f"--inject={late}:delay_exit=100ms:when=1",
              "--inject=epoll_wait:delay_enter=400ms:when=1"]
    task = lab.run(None, "--env-file", "env", "--pid", container.pid, verb="attach", user=container.user, under=slowed)
    assert (task.status, task.result["exit"]) == (2, 2) and "another way out" in task.stderr


def test_a_network_has_one_gateway_at_a_time(lab):
    container, api = Namespace(lab), lab.https(API)
    container.attach("--allow", API)
    assert "has a gateway already" in refusal(lab, "--pid", container.pid, user=container.user)
    assert container.shell(GET).stdout == "ok" and len(api.requests) == 1


def test_an_interface_that_is_added_later_carries_nothing_and_ends_the_task(lab):
    container = Namespace(lab)
    gateway = container.attach()
    sender = container.shell("""set -e; echo 1 >/proc/sys/net/ipv6/conf/default/disable_ipv6
        ip link add out0 type veth peer name out1; ip link set out0 up; ip link set out1 up
        ip address add 10.5.0.1/24 dev out0; ip route add 10.5.0.0/24 dev out0 table local
        curl -s --max-time 0.1 http://10.5.0.2 || ip -json -statistics link show out0""")
    assert gateway.wait().status == 125 and "another way out" in gateway.stderr
    assert json.loads(sender.check().stdout)[0]["stats64"]["tx"]["packets"] == 0


@pytest.mark.parametrize("flag", ["--pid", "--netns"])
def test_the_task_ends_with_the_container(lab, flag):
    container = Namespace(lab)
    gateway = lab.gateway("attach", flag, container.pid if flag == "--pid" else container.path, user=container.user)
    container.holder.wait()
    assert gateway.wait().check().result["ended_by"] == "exit" and not gateway.env_file.exists()
    assert gateway.records[0]["netns"] == container.path


@pytest.mark.parametrize("victim", [None, "keeper", "internal-proxy", "lychgate-shim"])
def test_an_end_cuts_the_network_and_kills_nobody_and_another_gateway_can_follow(lab, victim):
    container, api, local = Namespace(lab), lab.https(API), lab.http("localhost", port=PORT)
    flags = ["--allow", API, "--allow", f"http://localhost:{PORT}"]
    both = f"{GET}; curl -sS http://127.0.0.1:{PORT}"
    first = container.attach(*flags)
    assert container.shell(both).stdout == "okok"
    kill_all_of(first, victim) if victim else first.end().check()
    assert container.shell(both).stdout == "" and container.holder.status is None
    container.attach(*flags)
    assert container.shell(both).stdout == "okok" and len(api.requests) == len(local.requests) == 2


@pytest.mark.parametrize("policy, ended_by", [({"stop-on": ["not-allowed"]}, "stop"),
                                              ({"audit": {"max-size": "4K"}}, "limit")])
def test_the_policy_can_end_the_task(lab, policy, ended_by):
    container = Namespace(lab)
    gateway = container.attach(policy=policy)
    container.shell(f"curl -s --max-time 0.2 http://{HOST_ADDRESS}/[1-20]")
    assert gateway.wait().result["ended_by"] == ended_by and container.holder.status is None
    assert len(gateway.events("limit", limit="audit", max=4096)) == (ended_by == "limit")


def test_the_guest_can_fetch_its_ca_and_variables_and_nothing_else(lab):
    container = Namespace(lab)
    gateway = container.attach(**with_key())
    answers = container.shell("""curl -sS -w '|%{http_code}|' 'lychgate.internal/{ca.pem,env,other}'
        curl -sS -o /dev/null -w '%{http_code}' -d x lychgate.internal/env""").check().stdout.split("|")
    ca_path = f"{gateway.env_file}.ca.pem"
    assert answers[1::2] + answers[-1:] == ["200", "200", "404", "404"] and answers[0] == Path(ca_path).read_text()
    assert answers[2] == gateway.env_file.read_text().replace(ca_path, "/etc/lychgate/ca.pem")
    assert gateway.env["KEY"] in answers[2] and KEY not in answers[2]
    assert not gateway.end().events(verdict="deny") and len(gateway.events("request", rule="attach")) == 4
    assert "lychgate.internal" not in lab.lychgate("learn", gateway.log).stdout + str(lab.dns.queries)


def test_a_sandbox_has_no_such_host(lab):
    assert lab.run("curl -sS lychgate.internal/env").denials == [("not-allowed", "lychgate.internal")]


def test_the_shim_keeps_one_capability_and_is_not_root(lab, user):
    gateway = Namespace(lab, "root" if user == "root" else ROOTLESS).attach()
    shim = process_called(gateway, "lychgate-shim")
    status = dict(line.split(":\t") for line in read_proc(shim, "status").splitlines())
    assert (int(status["CapPrm"], 16), int(status["CapBnd"], 16), status["NoNewPrivs"]) == (1 << 12, 0, "1")
    assert user != "root" or status["Uid"].split() == ["65534"] * 4


if "root" in USERS:
    def test_another_users_container_is_refused(lab):
        assert "run this as root" in refusal(lab, "--pid", Namespace(lab, "root").pid)

    def test_root_can_attach_to_a_rootless_container(lab):
        container, _ = Namespace(lab), lab.https(API)
        lab.gateway("attach", "--pid", container.pid, "--allow", API, user="root")
        assert container.shell(GET).stdout == "ok"

    def test_the_gateway_claims_no_other_address_on_the_wire(lab):
        guest, _ = plug_in(lab), attach_cable(lab)
        neighbours = guest.shell(f"""ip route add 10.8.0.1 dev eth0; ping -c 1 -W 0.05 10.8.0.1 >/dev/null
            ping -c 1 {GATEWAY} >/dev/null; ip -4 neighbour | grep lladdr""").stdout
        assert [line.split()[0] for line in neighbours.splitlines()] == [GATEWAY]

    def test_ipv6_on_an_interface_is_recorded_and_goes_nowhere(lab):
        guest, listeners, gateway = plug_in(lab), Listeners(lab), attach_cable(lab)
        link = json.loads(lab.shell(f"ip -json -n lychgate-{CABLE} link show {CABLE}", user="root").check().stdout)
        guest.shell(f"""set -e; ip address add 2001:db8::2/64 dev eth0 nodad; ip route add default via fe80::1 dev eth0
            ip neighbour add fe80::1 lladdr {link[0]['address']} dev eth0
            ping -c 1 -W 0.02 2001:db8::3 || ping -c 1 -W 0.02 {HOST_ADDRESS6} || true""").check()
        attempts = [f"tcp={HOST_ADDRESS6}", f"udp={HOST_ADDRESS6}", "udp=ff02::1%eth0"]
        probe = guest.shell(python(PROBE, *attempts), env={"PATIENCE": 0.05}).check()
        assert probe.stdout.splitlines() == [f"{attempt} silent" for attempt in attempts] and not listeners.reached()
        denied = {(record["protocol"], record["host"], record.get("port", 0))
                  for record in gateway.end().check().events("connect", verdict="deny")}
        # The search for the neighbour 2001:db8::3 is not among them.
        assert denied == {("icmp", HOST_ADDRESS6, 0), ("tcp", HOST_ADDRESS6, PORT), ("udp", HOST_ADDRESS6, PORT),
                          ("udp", "ff02::1", PORT)}

    def test_ipv4_that_cannot_be_answered_is_recorded_and_goes_nowhere(lab):
        guest, listeners, gateway = plug_in(lab), Listeners(lab), attach_cable(lab)
        guest.shell(python(STRAYS)).check()
        # This one is answered, and so the others have arrived.
        guest.shell(python(PROBE, f"udp={GATEWAY}")).check()
        denied = {(record["protocol"], record["host"], record.get("port"))
                  for record in gateway.end().check().events("connect", verdict="deny")}
        # The report of joining the group is not among them.
        assert denied == {("udp", host, port) for _, host, port in STRAY_PACKETS} | {("udp", GATEWAY, PORT)}
        assert not listeners.reached()

    def test_an_interface_that_is_missing_or_in_use_is_refused(lab):
        plug_in(lab)
        lab.shell(f"""set -e; ip link set {CABLE} up; ip address add 10.6.0.1/24 dev {CABLE}
            ip route add 10.7.0.0/24 via 10.6.0.2""", user="root").check()
        for name, words in (CABLE, "reaches a router through"), ("none0", "no interface called"), ("lo", "cannot move"):
            assert words in refusal(lab, "--interface", name, "--address", GATEWAY + PREFIX, user="root")
        lab.shell(["ip", "link", "show", CABLE]).check()

    @pytest.mark.parametrize("set_up, words", [
        (f"ip address add 10.6.0.1/24 dev {CABLE}; ip route add 10.7.0.0/24 nexthop via 10.6.0.2 nexthop via 10.6.0.3",
         "reaches a router through"),
        (f"""ip link add upper0 up type bridge; ip link set {CABLE} master upper0
         ip address add 10.6.0.1/24 dev upper0; ip route add 10.7.0.0/24 via 10.6.0.2""", "reaches a router through"),
        (f"ip link add upper0 link {CABLE} type macvlan", f"upper0 is stacked on {CABLE}"),
    ], ids=["multipath", "bridge port", "macvlan parent"])
    def test_an_interface_that_the_host_uses_indirectly_is_refused(lab, set_up, words):
        plug_in(lab)
        lab.defer(lambda: lab.shell("ip link delete upper0", user="root"))
        lab.shell(f"set -e; ip link set {CABLE} up; {set_up}", user="root").check()
        assert words in refusal(lab, "--interface", CABLE, "--address", GATEWAY + PREFIX, user="root")

    def test_a_veth_whose_other_end_is_still_on_the_host_is_taken(lab):
        lab.defer(lambda: lab.shell("ip link delete far0; ip -all netns delete", user="root"))
        lab.shell(f"ip link add {CABLE} type veth peer name far0", user="root").check()
        attach_cable(lab).end().check()

    @pytest.mark.release
    @pytest.mark.clients
    def test_a_flood_of_packets_cannot_put_off_the_end(lab):
        guest, slowed = plug_in(lab), ["strace", "-Df", "-o", "/dev/null", "--inject=recvmsg:delay_exit=1000"]
        gateway = attach_cable(lab, under=slowed)
        assert guest.spawn(python(FLOOD, GATEWAY)).read_line() == "flooding"
        assert gateway.end().check().events("connect", protocol="udp")

    @pytest.mark.parametrize("victim", [None, "keeper", "lychgate-shim"])
    def test_an_interface_stays_cut_off_after_an_end_until_another_gateway_takes_it(lab, victim):
        guest, api, listeners = plug_in(lab), lab.https(API), Listeners(lab)
        first = attach_cable(lab, "--allow", API)
        assert guest.shell(GET).stdout == "ok"
        kill_all_of(first, victim) if victim else first.end().check()

        assert lab.shell(["ip", "link", "show", CABLE]).status != 0
        assert "inet6" not in lab.shell(f"ip -n lychgate-{CABLE} address show {CABLE}", user="root").check().stdout
        attempts = [*listeners.attempts, f"tcp={GATEWAY}", f"udp={GATEWAY}", "udp=ff02::1%eth0"]
        assert "answered" not in guest.shell(python(PROBE, *attempts), env={"PATIENCE": 0.02}).check().stdout
        assert guest.shell(f"ping -c 1 -W 0.05 {HOST_ADDRESS}").status == 1
        assert not listeners.reached()

        attach_cable(lab, "--allow", API)
        assert guest.shell(GET).stdout == "ok" and len(api.requests) == 2

    def test_an_interface_has_one_gateway_at_a_time(lab):
        guest, _ = plug_in(lab), lab.https(API)
        attach_cable(lab, "--allow", API)
        assert "has a gateway already" in refusal(lab, "--interface", CABLE, "--address", GATEWAY + PREFIX, user="root")
        assert guest.shell(GET).stdout == "ok"

    def test_a_ping_is_rejected_and_the_task_ends_with_its_interface_leaving_nothing(lab):
        guest, gateway = plug_in(lab), attach_cable(lab)
        assert "Port Unreachable" in guest.shell(f"ping -n -c 1 {HOST_ADDRESS}").stdout
        guest.shell("ip link delete eth0").check()
        assert gateway.wait().check().events("connect", protocol="icmp", host=HOST_ADDRESS, verdict="deny")
        assert not os.listdir("/run/netns")

    @pytest.mark.clients
    @pytest.mark.parametrize("name, words", [("missing", "missing.yaml"), ("../agent", "must be"), ("", "must be")])
    def test_podman_starts_no_container_whose_gateway_fails(lab, name, words):
        container = Podman(lab, "root").run("echo started", "--network=none", f"--annotation=lychgate.policy={name}")
        assert container.status and not container.stdout and words in container.stderr

    @pytest.mark.clients
    def test_the_hook_takes_the_place_of_any_network_that_podman_would_give(lab):
        listeners = Listeners(lab)
        container = Podman(lab, "root").run(f"python3 - tcp={HOST_ADDRESS} <<'END'{PROBE}END", "--network=host",
                                            "--annotation=lychgate.policy=agent", policy={})
        assert container.check().stdout == f"tcp={HOST_ADDRESS} refused\n" and not listeners.reached()

    @pytest.mark.clients
    def test_the_hook_lets_in_neither_the_key_nor_the_hosts_proxy_nor_raw_sockets(lab):
        options = with_key()
        options["env"]["https_proxy"] = "http://login:hunter2@proxy.example.com:3128"
        container = Podman(lab, "root").run("env; cat /etc/lychgate/*; grep CapBnd /proc/self/status", "--network=none",
                                            "--annotation=lychgate.policy=agent", "--cap-add=NET_RAW", **options)
        assert "KEY=" in container.check().stdout and KEY not in container.stdout and "hunter2" not in container.stdout
        assert not int(container.stdout.split()[-1], 16) & 1 << 13
