"""Whatever the door, a request meets the same rules, keys, limits and record.

A machine takes long to boot, so each door runs one script, and each test looks at one side of what came of it.
"""
import dataclasses

import pytest

from doors import DOORS
from guests import ATTACHED
from keyed import API, KEY, keys_seen, with_key
from lab import Response, Upstream

DOCS, MIRROR, OTHER = "docs.example.com", "mirror.example.com", "other.example.com"
STEPS = {
    "allowed": f"$HTTPS/{DOCS}/guide?page=2",
    "plain": f"$HTTP/{MIRROR}:8080/index",
    "injected": f'-H "Authorization: Bearer $KEY" -d hello $HTTPS/{API}/v1/echo',
    "unlisted": f"$HTTPS/{OTHER}/",
    "wrong-method": f"-X POST $HTTPS/{DOCS}/guide",
    "denied": f"$HTTPS/{DOCS}/private",
    "out-of-scope": f'-H "Authorization: Bearer $KEY" $HTTPS/{DOCS}/keyed',
    "foreign": f'-H "Authorization: Bearer sk-mine" $HTTPS/{API}/v1/echo',
    "over-budget": f'-H "Authorization: Bearer $KEY" $HTTPS/{API}/v1/echo',
}
SCRIPT = "".join(f"""echo "{name} $(curl -sS -w ' %{{http_code}}' {step} | tr -d '\\n')"\n"""
                 for name, step in STEPS.items())


@dataclasses.dataclass
class Visit:
    """`answers` has each step's status and body."""
    answers: dict[str, tuple[int, str]]
    servers: dict[str, Upstream]
    lookups: str
    denials: list[tuple[str, str]]
    records: list[dict]
    result: dict

    def events(self, event):
        """But for those about a guest's fetch of its CA and variables."""
        own = {record["seq"] for record in self.records if record.get("rule") == "attach"}
        return [record for record in self.records
                if record["event"] == event and record.get("of", record["seq"]) not in own]


def make_visit(lab, door):
    servers = {DOCS: lab.https(DOCS), MIRROR: lab.http(MIRROR, port=8080), OTHER: lab.https(OTHER),
               API: lab.https(API, lambda request: Response(200, f"you sent {request.headers.get('Authorization')}"))}
    options = with_key(allow=[f"GET {DOCS}", f"http://{MIRROR}:8080"], budget={"requests": 1})
    options["policy"]["deny"] = [f"{DOCS}/private"]
    if door.is_emulated:
        # Its clients may take longer to say hello than a connection to a host with no rule at all is kept.
        options["policy"]["allow"].append(f"GET {OTHER}/elsewhere")
    output, task = door(lab).run(SCRIPT, **options)
    lines = [line.partition(" ") for line in output.splitlines()]
    answers = {name: (int(rest[-3:]), rest[:-4]) for name, _, rest in lines if name in STEPS}
    return Visit(answers, servers, str(lab.dns.queries), task.denials, task.records, task.result)


@pytest.fixture(scope="module")
def visits():
    return {}


@pytest.fixture(params=[pytest.param(door, id=door.__name__, marks=door.marks) for door in DOORS + ATTACHED])
def visit(request, lab, visits):
    if request.param not in visits:
        visits[request.param] = make_visit(lab, request.param)
    return visits[request.param]


def test_what_is_allowed_arrives_as_it_was_sent(visit):
    assert visit.answers["allowed"] == visit.answers["plain"] == (200, "ok")
    for host, authority, target in (DOCS, DOCS, "/guide?page=2"), (MIRROR, f"{MIRROR}:8080", "/index"):
        [request] = visit.servers[host].requests
        assert (request.headers.get("Host"), request.target) == (authority, target)
        assert sorted(name.lower() for name, _ in request.headers) == ["accept", "host", "user-agent"]


def test_the_key_is_injected(visit):
    assert keys_seen(visit.servers[API]) == [f"Bearer {KEY}"]
    assert visit.servers[API].requests[0].body == b"hello"


def test_an_echoed_key_is_scrubbed(visit):
    assert visit.answers["injected"] == (200, "you sent Bearer " + "*" * len(KEY))
    assert [record["credential"] for record in visit.events("scrub")] == ["example"]


def test_a_refusal_explains_itself_and_reaches_nobody(visit):
    reasons = {"unlisted": "not-allowed", "wrong-method": "not-allowed", "denied": "deny-rule",
               "out-of-scope": "out-of-scope", "foreign": "foreign-credential", "over-budget": "budget"}
    for step, reason in reasons.items():
        status, body = visit.answers[step]
        assert status == 403 and f"({reason})" in body, step
    assert f"GET {OTHER}/" in visit.answers["unlisted"][1].partition("To allow it")[2]
    assert [reason for reason, _ in visit.denials] == list(reasons.values())
    assert visit.servers[OTHER].connections == 0 and OTHER not in visit.lookups


def test_every_request_is_on_record(visit):
    requests = visit.events("request")
    assert [(record["method"], record["scheme"], record["host"], record["port"], record["path"])
            for record in requests if record["verdict"] == "allow"] == [
        ("GET", "https", DOCS, 443, "/guide"), ("GET", "http", MIRROR, 8080, "/index"),
        ("POST", "https", API, 443, "/v1/echo")]
    assert len(requests) == len(STEPS) and requests[2]["credential"] == "example"
    assert [(record["of"], record["status"]) for record in visit.events("response")] == [
        (record["seq"], 200) for record in requests[:3]]
    assert (visit.records[0]["event"], visit.records[-1]["event"]) == ("task.start", "task.end")
    assert visit.result["usage"]["requests"] == sum(record["event"] == "response" for record in visit.records)
    assert KEY not in str(visit.records)
