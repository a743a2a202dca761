"""What only Debian's kernel under systemd can show. `make test-vm` runs these first, in this order."""
from pathlib import Path

from lab import python
from lab.network import PUBLIC


def loaded_modules():
    return {line.split()[0] for line in Path("/proc/modules").read_text().splitlines()}


def test_an_ordinary_users_first_task_loads_the_native_queue(lab):
    assert not loaded_modules() & {"nfnetlink", "nf_tables"}
    task = lab.run(python(f"""
        import socket
        sender = socket.socket(type=socket.SOCK_DGRAM)
        sender.connect(("{PUBLIC}1", 9))
        sender.send(b"x")
        sender.recv(1)
        """))
    assert "ConnectionRefusedError" in task.stderr and task.events("connect", protocol="udp", verdict="deny")
    assert loaded_modules() & {"nft_queue", "nft_compat", "xt_NFQUEUE"} == {"nft_queue"}
