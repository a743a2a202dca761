"""The network inside: the workload's own servers, and floods of packets."""
import pytest

from lab import python
from lab.network import PUBLIC


def test_the_workloads_own_servers_are_unaffected(lab, user):
    task = lab.run(python("""
        import socket
        for bound, name in [("0.0.0.0", "localhost"), ("0.0.0.0", socket.gethostname()), ("0.0.0.0", "28.0.0.0"),
                            ("::1", "::1")]:
            family = socket.AF_INET6 if ":" in bound else socket.AF_INET
            with socket.create_server((bound, 443), family=family) as server, socket.create_connection((name, 443)):
                server.accept()[0].close()
            with socket.socket(family, socket.SOCK_DGRAM) as server:
                server.bind((bound, 443))
                server.sendto(b"x", (name, 443))
                assert server.recv(1) == b"x"
        assert socket.socket().connect_ex(("127.0.0.1", 4)) != 0
        assert socket.getaddrinfo("127.0.0.1", 80, socket.AF_INET, flags=socket.AI_ADDRCONFIG)
        """), user=user)
    assert not task.check().events("connect")


def test_a_server_on_every_address_does_not_catch_what_is_meant_for_outside(lab):
    api = lab.https("api.example.com")
    lab.run(python("""
        import socket, urllib.request
        server = socket.create_server(("", 443))
        urllib.request.urlopen("https://api.example.com/")
        """), "--allow", "api.example.com").check()
    assert api.connections == 1


@pytest.mark.parametrize("sockets, ports", [(1, 1), (1, 20000), (200, 1)], ids=["equal", "a scan", "many sockets"])
def test_a_flood_makes_few_records_whose_counts_add_up(lab, sockets, ports):
    task = lab.run(python(f"""
        import socket
        senders = [socket.socket(socket.AF_INET, socket.SOCK_DGRAM) for _ in range({sockets})]
        for i in range(20000):
            senders[i % {sockets}].sendto(b"x", ("{PUBLIC}1", 1000 + i % {ports}))
        """))
    records = task.check().events("connect", verdict="deny")
    assert sum(record.get("count", 1) for record in records) == 20000 and len(records) < 1000
