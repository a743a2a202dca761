"""Bodies of any size stream through, whole and in little memory."""
import random

import pytest

from keyed import API, KEY, bearer, keys_seen, with_key
from lab import Response, wait_until
from lab.process import peak_memory_kb

MEGABYTE = 1 << 20


@pytest.mark.parametrize("is_chunked", [False, True], ids=["length", "chunked"])
def test_a_large_body_arrives_intact_both_ways_and_with_the_key(lab, is_chunked):
    data = random.Random(1).randbytes(20 * MEGABYTE)
    body = [data[start:start + 70_001] for start in range(0, len(data), 70_001)] if is_chunked else data
    api = lab.https(API, lambda request: Response(200, body))
    sandbox = lab.sandbox(**with_key())
    response = sandbox.request("PUT", f"https://{API}/", bearer(sandbox.env["KEY"]), body)
    assert [message.body == data for message in (api.requests[0], response)] == [True, True]
    assert keys_seen(api) == [f"Bearer {KEY}"]
    [record] = sandbox.wait().events("response", status=200)
    assert min(record["sent"], record["received"]) >= len(data) and "error" not in record


@pytest.mark.release
def test_a_gigabyte_each_way_passes_through_a_proxy_of_under_30_mb(lab):
    def script(peer):
        size = sum(map(len, peer.read_body(peer.read_request_head())))
        peer.send_response(Response(200, [bytes(MEGABYTE)] * (size // MEGABYTE), {"Content-Length": str(size)}))
        peer.read_to_end()

    lab.raw(API, script)
    task = lab.start(f"""
        truncate -s 1G ~/large
        curl -sS --http1.1 -H Expect: -H "Authorization: Bearer $KEY" -T ~/large https://{API}/ \\
            -o /dev/null -w '%{{size_upload}} %{{size_download}}\\n'
        cat""", **with_key())
    assert task.read_line(timeout_s=120) == f"{1 << 30} {1 << 30}"
    assert peak_memory_kb(task.pids()["proxy"]) < 30_000


def test_an_upload_that_is_cut_never_looks_complete(lab):
    complete = []
    api = lab.raw(API, lambda peer: complete.append(peer.read_request()))
    sandbox = lab.sandbox("--allow", API)
    client = sandbox.connect(API)
    client.send(f"PUT / HTTP/1.1\r\nHost: {API}\r\nTransfer-Encoding: chunked\r\n\r\n4\r\nhalf\r\n")
    wait_until(lambda: api.requests)
    client.close()
    [record] = wait_until(lambda: sandbox.events("response"))
    wait_until(lambda: api.peers[0].socket.fileno() < 0, "the upstream's connection to end")
    assert record["error"] and complete == []
