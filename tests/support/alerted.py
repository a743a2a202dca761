"""A webhook that keeps what it is sent, as most tests of alerts need."""
import json

from lab import Response, wait_until

HOOKS = "hooks.example.com"
URL = f"https://{HOOKS}/lychgate"
DENIED = "curl -s http://192.0.2.9/secret"


class Webhook:
    """Answers with each of `statuses` in turn, and with the last from then on."""

    def __init__(self, lab, *statuses):
        self.statuses, self.accepted = list(statuses or [200]), []
        self.server = lab.https(HOOKS, self._answer)

    def _answer(self, request):
        status = self.statuses.pop(0) if self.statuses[1:] else self.statuses[0]
        if status == 200:
            self.accepted.append(request)
        return Response(status, "ok")

    @property
    def records(self):
        return [record for request in self.accepted for record in json.loads(request.body)]

    @property
    def alerts(self):
        return [record for record in self.records if record["severity"] != "info"]

    def wait_for(self, **fields):
        return wait_until(lambda: [alert for alert in self.alerts if fields.items() <= alert.items()], str(fields))[0]


def to_webhook(**settings):
    return {"alerts": [{"webhook": URL, **settings}]}


def total(records):
    return sum(int(record.get("count", 1)) for record in records)


FLOOD = """
    import socket, sys
    count, name = int(sys.argv[1]), sys.argv[2]
    client = socket.socket(type=socket.SOCK_DGRAM)
    client.connect(("192.0.2.53", 53))
    for start in range(0, count, 50):
        for number in range(start, start + 50):
            label = name.format(number).encode()
            client.send(b"\\0\\1\\1\\0\\0\\1" + bytes(6) + bytes([len(label)]) + label + b"\\7example\\0\\0\\x1c\\0\\1")
        for _ in range(50):
            client.recv(512)
"""
