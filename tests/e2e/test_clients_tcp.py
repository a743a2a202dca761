"""psql and ssh over tcp:// rules, against PostgreSQL and OpenSSH's server."""
import random

import pytest

from clients import CONDA, run_cleanly, run_client, slow
from lab import wait_until

pytestmark = slow
BIN = CONDA / "bin"


def start_postgres(lab, name):
    """It accepts TLS alone."""
    side, address = ("host", "127.0.0.1") if name == "localhost" else ("internet", lab.addresses(name)[0])
    data = lab.home / "database"
    lab.shell([BIN / "initdb", "--no-sync", data]).check()
    lab.write(data / "pg_hba.conf", "hostssl all all all trust\n")
    certificate = lab.write(data / "server.pem", lab.authority.issue(name).read_bytes(), 0o600)
    server = lab.serve([BIN / "postgres", "-D", data, "-h", address, "-k", "", "--ssl=on",
                        f"--ssl-cert-file={certificate}", f"--ssl-key-file={certificate}"], (address, 5432), side)
    wait_until(lambda: "ready to accept connections" in server.stderr, "PostgreSQL")


@pytest.mark.parametrize("name", ["db.example.com", "localhost"])
def test_psql_verifies_the_server_and_copies_rows_both_ways(lab, name):
    start_postgres(lab, name)
    script = f"""
        sql() {{ {BIN}/psql -qAt "host={name} dbname=postgres sslmode=verify-full sslrootcert=system" -c "$1"; }}
        sql 'create table numbers (n int)' && seq 500000 | sql 'copy numbers from stdin' && sql 'copy numbers to stdout'
    """
    output = run_cleanly(lab, script, "--allow", f"tcp://{name}:5432")
    assert output.split() == [str(number) for number in range(1, 500001)]


SSH_HOST = "shell.example.com"
SSH = f"{BIN}/ssh -i key -o UserKnownHostsFile=known_hosts -o BatchMode=yes {SSH_HOST}"


@pytest.fixture
def sshd(lab):
    """The client and the server share one key pair."""
    lab.shell([BIN / "ssh-keygen", "-t", "ed25519", "-N", "", "-f", "key"]).check()
    lab.write("known_hosts", f"{SSH_HOST} {(lab.work / 'key.pub').read_text()}")
    address = lab.addresses(SSH_HOST)[0]
    config = lab.write(lab.home / "sshd.conf", f"""
        ListenAddress {address}
        HostKey {lab.work}/key
        AuthorizedKeysFile {lab.work}/key.pub
        PidFile none
    """)
    return lab.serve([BIN / "sshd", "-D", "-e", "-o", "StrictModes=no", "-f", config], (address, 22))


def test_ssh_runs_a_command_with_its_streams_and_status(lab, sshd):
    data = random.Random(1).randbytes(8 << 20)
    lab.write("data", data)
    task = run_client(lab, f"{SSH} 'cat; exit 7' <data", "--allow", f"tcp://{SSH_HOST}:22")
    assert (task.status, task.output == data) == (7, True), task
    assert task.events("connect", verdict="allow", host=SSH_HOST, port=22)


def test_ssh_is_refused_where_only_https_is_allowed(lab, sshd):
    task = run_client(lab, f"{SSH} true", "--allow", SSH_HOST)
    assert task.status == 255
    assert task.denials == [("not-allowed", SSH_HOST)]
    assert f"tcp://{SSH_HOST}:22" in task.stderr
    assert "Accepted" not in sshd.stderr
