"""lychgate.service under the machine's systemd, set up as docs/deployment.md says."""
import os
import re
import shutil
import subprocess

from lab import wait_until
from lab.network import CHECKOUT, PATH, ROUTER
from lab.process import read_proc

KEY = "real-4f9c2e7a1b8d60355e0c"
# The machine's /usr is read-only.
PREFIX = "/opt/lychgate"
# Its mounts have other accounts than the lab's.
ON_MACHINE = ["nsenter", "--target=1", "--mount"]
AS_ALICE = ["setpriv", "--reuid=alice", "--regid=alice", "--init-groups"]
CALL = 'curl -sS https://api.example.com/v1/things -H "Authorization: Bearer $EXAMPLE_KEY" | tr -d "\\n"; echo'

SET_UP = f"""
cd '{CHECKOUT}'
packaging/install '' {PREFIX} {os.environ.get("BUILD", "build")}
systemd-sysusers {PREFIX}/lib/sysusers.d/lychgate.conf
gpasswd --add alice lychgate-clients
cp -R {PREFIX}/share/doc/lychgate/deploy/gateway /etc/lychgate
install -d -m 700 /etc/lychgate/secrets
echo {KEY} >/etc/lychgate/secrets/example
systemctl link {PREFIX}/lib/systemd/system/lychgate.service

# This puts the service on the lab's network, and makes a refused system call fatal, so that none goes unnoticed.
echo nameserver {ROUTER} >/etc/resolv.conf
mkdir /etc/systemd/system/lychgate.service.d
cat >/etc/systemd/system/lychgate.service.d/lab.conf <<END
[Service]
NetworkNamespacePath=/proc/{os.getpid()}/ns/net
BindReadOnlyPaths=/opt/roots:/etc/ssl/certs
SystemCallErrorNumber=kill
END
systemctl daemon-reload
systemctl start lychgate
"""


def run(script):
    command = [*ON_MACHINE, "sh", "-c", "sh -e || { journalctl --no-pager --unit lychgate; exit 1; }"]
    done = subprocess.run(command, input=script, env={"PATH": PATH}, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout.strip()


def journal():
    return run("journalctl --no-pager --output cat --unit lychgate")


def state(name):
    return run(f"systemctl show --value --property {name} lychgate")


def test_the_hardened_service_serves_reloads_and_drains(lab):
    def call():
        client.send("\n")
        return client.read_line()

    api = lab.https("api.example.com")
    shutil.copytree("/etc/ssl/certs", "/opt/roots")
    run(SET_UP)
    lab.defer(lambda: print(journal()))
    command = [f"{PREFIX}/bin/lychgate", "run", "--gateway", "/run/lychgate/gateway.sock", "--policy", "agent",
               "--no-workdir", "--", "sh", "-c", f"while read -r _; do {CALL}; done"]
    client = lab.spawn([*ON_MACHINE, *AS_ALICE, *command], user="root", env={"HOME": "/tmp"})
    assert call() == "ok"
    assert [request.headers.get("Authorization") for request in api.requests] == [f"Bearer {KEY}"]
    keeper, proxy = map(int, run(f"cat /sys/fs/cgroup{state('ControlGroup')}/cgroup.procs | sort -n").split())
    filters = [int(read_proc(pid, "status").partition("Seccomp_filters:")[2].split()[0]) for pid in (keeper, proxy)]
    assert 0 < filters[0] < filters[1]
    for path in ("/etc/lychgate/secrets/example", "/run/credentials/lychgate.service/secret_example",
                 f"/proc/{keeper}/environ", "/var/log/lychgate"):
        run(f"test -e {path}; {' '.join(AS_ALICE)} test ! -r {path}")

    # The host stays allowed: a connection to a denied one is reset before curl, on this slow machine, has said hello.
    run("echo 'deny: [api.example.com/v1/things]' >>/etc/lychgate/policies/agent.yaml; systemctl reload lychgate")
    wait_until(lambda: re.search("reloaded|stay in force", journal()), "the reload")
    assert "reloaded" in journal()
    assert "deny-rule" in call()

    run("systemctl stop --no-block lychgate")
    wait_until(lambda: state("StatusText") == "Draining", "the gateway to drain")
    assert "deny-rule" in call()
    client.wait().check()
    wait_until(lambda: state("ActiveState") == "inactive", "the gateway to end")
    assert (state("Result"), len(api.requests)) == ("success", 1)
    run(f"{PREFIX}/bin/lychgate audit verify /var/log/lychgate/*")
