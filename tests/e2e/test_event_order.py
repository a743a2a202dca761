"""A task ends in the same way, in whichever order its processes hear from each other."""
import signal

from lab import wait_until
from lab.namespace import Namespace
from lab.process import is_running, read_proc


def test_attach_is_stopped_by_its_gateway_though_the_shim_notices_first(lab, serve):
    container = Namespace(lab)
    server = serve({"task": {}}, {"clients": [{"user": container.user, "policies": ["task"]}]})
    client = container.attach(server=server)
    [shim] = [pid for pid in client.family() if "lychgate-shim" in read_proc(pid, "cmdline")]
    client.signal(signal.SIGSTOP)
    lab.defer(client.signal, signal.SIGCONT)
    server.process.signal(signal.SIGINT)
    wait_until(lambda: not is_running(shim), "the shim's end")
    client.signal(signal.SIGCONT)
    assert (client.wait().status, client.result["ended_by"], client.records[-1]["ended_by"]) == (137, "stop", "stop")
    server.process.wait().check()
