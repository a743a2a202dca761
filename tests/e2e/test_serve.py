"""A shared gateway starts tasks for its clients, and each client sees and steers only what is its own."""
import contextlib
import json
import re
import shlex
import stat
from concurrent.futures import ThreadPoolExecutor

import pytest

from keyed import API, KEY, bearer, keys_seen, with_key
from lab import USERS, wait_until
from lab.network import CHECKOUT, USER_IDS
from lab.server import api_request, token_of
from openapi import OPERATIONS

OPEN = {"build": {"allow": [API]}}
URL = f"https://{API}/"


def curl(lab, server, path, *flags, **options):
    command = ["curl", "-sS", "--unix-socket", server.socket, *flags, f"http://lychgate{path}"]
    return json.loads(lab.shell(command, **options).check().stdout)


def failure(response):
    return response.status, json.loads(response.body)["error"]["type"]


def test_the_openapi_file_has_the_routes_of_the_table():
    rows = re.findall(r'^    {"([A-Z]+)", "(/.*?)"', (CHECKOUT / "gateway/keeper/control/api.c").read_text(), re.M)
    assert {(method, path.replace("TASK", "{task}").replace("ID", "{id}")) for method, path in rows} == set(OPERATIONS)


def test_a_task_lives_from_post_to_delete(lab, serve):
    api, keyed = lab.https(API), with_key()
    server = serve({"build": keyed["policy"]}, env=keyed["env"])
    assert stat.S_IMODE(server.socket.stat().st_mode) == 0o666
    task = curl(lab, server, "/v1/tasks", "-d", '{"policy":"build","ttl":"1h","labels":{"team":"a"}}')
    assert (task["user"], task["labels"], task["seconds"]) == ("alice", {"team": "a"}, 3600)
    env = task["env"] | {"SSL_CERT_FILE": lab.write("ca.pem", task["ca"])}
    assert lab.shell(f'curl -sS {URL} -H "Authorization: Bearer $KEY"', env=env).check().stdout == "ok"
    assert keys_seen(api) == [f"Bearer {KEY}"] and KEY not in json.dumps(task)
    shown = server.json("GET", f"/v1/tasks/{task['id']}", by="admin")
    assert "env" not in shown and shown["audit"].startswith(f"{server.folder}/audit/")

    result = curl(lab, server, f"/v1/tasks/{task['id']}", "-X", "DELETE")
    assert (result["ended_by"], result["usage"]["requests"]) == ("stop", 1)
    lab.lychgate("audit", "verify", task["audit"]).check()
    assert lab.shell(f"curl -sS {URL}", env=env).status == 7 and server.ids("admin") == []


def test_a_client_can_narrow_and_cannot_widen(lab, serve):
    api = lab.https(API)
    server = serve(OPEN)
    narrowed, plain = server.book("build", deny=[f"DELETE {API}"]), server.book("build")
    assert narrowed.request("DELETE", URL).reason == "deny-rule" and not api.requests
    assert narrowed.request("GET", URL).status == plain.request("DELETE", URL).status == 200
    for more in ({"allow": ["*"]}, {"use": ["npm"]}, {"mode": "observe"}, {"deny": [{"rule": API, "quiet": True}]},
                 {"deny": "x"}, {"deny": ["not a rule at all"]}, {"deny": [API] * 257}, {"labels": {"a=b": "c"}},
                 {"labels": {"a": 1}}, {"ttl": "25h"}, {"ttl": "0s"}, {"ttl": 5}, {"name": "../x"}, {"name": ""}):
        assert failure(server.call("POST", "/v1/tasks", {"policy": "build", **more})) == (400, "bad-request"), more
    assert "unknown key: allow" in server.call("POST", "/v1/tasks", {"policy": "build", "allow": []}).text
    for body in ("", "[]", "{}", '{"policy":"build","policy":"build"}'):
        assert server.call("POST", "/v1/tasks", body).status == 400
    assert len(server.ids()) == len(server.proxies()) == len(list(server.folder.glob("audit/*"))) == 2


def test_a_client_may_name_only_its_own_policies(serve):
    server = serve({"build": "allow: []", "deploy": "allow: []"})
    server.change_client("ann", {"policies": ["build"]})
    answers = {name: server.call("POST", "/v1/tasks", {"policy": name}) for name in ("deploy", "absent", "../gateway")}
    assert {(answer.status, answer.text.replace(name, "")) for name, answer in answers.items()} == {
        (403, answers["absent"].text.replace("absent", ""))}
    assert server.book("deploy", by="bob").answer["policy"] == "deploy"


def test_a_client_sees_only_its_own_tasks_and_only_an_admin_widens(lab, serve):
    api = lab.https(API)
    server = serve({"build": {"ask": [f"POST {API}"]}})
    anns, bobs = server.book("build"), server.book("build", by="bob")
    assert (server.ids("ann"), server.ids("bob"), server.ids("admin")) == ([anns.id], [bobs.id], [anns.id, bobs.id])
    with ThreadPoolExecutor() as pool:
        waits = [pool.submit(task.request, "POST", URL) for task in (anns, bobs)]
        ann_id, bob_id = (task.await_event("policy", action="hold")["id"] for task in (anns, bobs))
        for method, pattern in OPERATIONS:
            if "{" in pattern:
                body = {"ttl": "1s"} if method == "PATCH" else {"rule": API}
                assert server.call(method, pattern.format(task=bobs.id, id=bob_id), body).status == 404
        held = {by: [(one["task"], one["id"]) for one in server.json("GET", "/v1/approvals", by=by)["approvals"]]
                for by in ("ann", "admin")}
        assert held["ann"] == [(anns.id, ann_id)] and sorted(held["admin"]) == sorted([*held["ann"], (bobs.id, bob_id)])
        assert failure(server.call("POST", f"/v1/approvals/{ann_id}")) == (403, "forbidden")
        assert failure(server.call("POST", f"{anns.path}/grants", {"rule": API})) == (403, "forbidden")
        assert not api.requests and len(server.json("GET", f"{bobs.path}/approvals", by="bob")["approvals"]) == 1
        server.json("DELETE", f"/v1/approvals/{ann_id}")
        server.json("POST", f"/v1/approvals/{bob_id}", by="admin")
        assert [wait.result().status for wait in waits] == [403, 200]
    server.json("POST", f"{anns.path}/grants", {"rule": f"GET {API}", "for": "1h"}, by="admin")
    assert [task.request("GET", URL).status for task in (anns, bobs)] == [200, 403]
    assert server.json("GET", f"{anns.path}/grants")["grants"][0]["state"] == "granted"
    assert server.json("DELETE", f"{anns.path}/grants", {"rule": f"GET {API}"})["state"] == "withdrawn"


def test_a_stranger_learns_only_that_the_gateway_is_well(lab, serve):
    nobody = {"user": 54321, "policies": ["build"]}
    server = serve(OPEN, {"clients": [nobody, {"group": 54321, "policies": ["build"]}]})
    assert curl(lab, server, "/healthz") == {"status": "ok"}
    assert curl(lab, server, "/v1/tasks", "-d", '{"policy":"build"}')["error"]["type"] == "forbidden"
    for method, pattern in set(OPERATIONS) - {("GET", "/healthz")}:
        path = pattern.format(task="x", id=1)
        assert [server.call(method, path, {"policy": "build"}, by).status for by in (None, "ann")] == [403, 401]
    assert "not a client" in lab.lychgate("run", "--gateway", server.socket, "--policy", "build", "true").stderr
    assert "not a client" in lab.lychgate("watch", "--gateway", server.socket).stderr
    assert not server.proxies()


def test_a_group_makes_each_member_a_client(lab, serve):
    server = serve(OPEN, {"clients": [{"group": "alice", "policies": "build"}]})
    assert curl(lab, server, "/v1/tasks", "-d", '{"policy":"build"}')["user"] == "alice"
    if "root" in USERS:
        member = ["setpriv", f"--groups={USER_IDS['alice']}"]
        assert curl(lab, server, "/v1/tasks", user="root", launcher=member) == {"tasks": []}
        assert "error" in curl(lab, server, "/v1/tasks", user="root")


def test_tcp_has_tls_and_needs_a_token(lab, serve):
    lab.https(API)
    tls = {"certificate": lab.authority.issue("localhost", "127.0.0.1")}
    server = serve(OPEN, {"listen": ["gateway.sock", "127.0.0.1:8443"], "tls": tls,
                          "proxy": {"listen": "127.0.0.1", "advertise": "localhost", "tls": tls}})
    post = """curl -sS https://localhost:8443/v1/tasks -d '{"policy":"build"}' """
    refused = lab.shell(post + "-i").check().stdout
    assert refused.startswith("HTTP/1.1 401") and "WWW-Authenticate: Bearer" in refused
    assert "unauthorized" in lab.shell(post + f"--oauth2-bearer {token_of('ann')[:-1]}").stdout
    assert lab.shell(post.replace("https", "http") + f"--oauth2-bearer {token_of('ann')}").status
    task = json.loads(lab.shell(post + f"--oauth2-bearer {token_of('ann')}").check().stdout)
    assert server.ids("ann") == server.ids("admin") == [task["id"]] and "PRIVATE" not in task["ca"]
    assert task["env"]["HTTPS_PROXY"].startswith("https://") and task["address"].startswith("localhost:")
    assert lab.shell(["curl", "-sS", "--cacert", lab.write("ca.pem", task["ca"]), URL], env=task["env"]).stdout == "ok"


def test_a_task_ends_with_its_ttl_unless_that_is_renewed(serve):
    server = serve(OPEN, {"max-ttl": "10m"})
    renewed, left = server.book("build", ttl="5s"), server.book("build")
    assert server.json("PATCH", renewed.path, {"ttl": "9m"})["seconds"] == 540 and left.answer["seconds"] == 600
    assert server.call("PATCH", renewed.path, {"ttl": "11m"}).status == 400
    server.json("PATCH", left.path, {"ttl": "0.05s"})
    ending = left.await_event("task.end")
    assert (ending["ended_by"], ending["limit"]) == ("limit", "timeout") and left.events("limit", limit="timeout")
    assert server.ids() == [renewed.id] and server.call("PATCH", left.path, {"ttl": "1m"}).status == 404


def test_a_cap_holds_for_its_client_alone(serve):
    server = serve(OPEN)
    server.change_client("ann", {"max-tasks": 2})
    with ThreadPoolExecutor() as pool:
        statuses = pool.map(lambda _: server.call("POST", "/v1/tasks", {"policy": "build"}).status, range(5))
    assert sorted(statuses) == [201, 201, 429, 429, 429]
    server.book("build", by="bob")
    server.json("DELETE", f"/v1/tasks/{server.ids()[0]}")
    server.book("build")
    assert server.metrics()["tasks_refused_total"] == 3


def test_a_refusal_names_the_rule_and_the_policy_and_no_flag(lab, serve):
    lab.https(API)
    server = serve({"task": {"allow": []}})
    task = server.book("task")
    for text in lab.run(["curl", "-s", URL], server=server).stdout, task.request("GET", URL).text:
        advice, _, rule = text.rpartition(": ")
        assert advice.endswith("grant this rule, or add it to the policy 'task'") and "--allow" not in text
    server.json("POST", f"{task.path}/grants", {"rule": shlex.split(rule)[0]}, by="admin")
    assert task.request("GET", URL).status == 200


def test_one_tasks_token_placeholder_and_ca_are_of_no_use_to_another(lab, serve):
    api, keyed = lab.https(API), with_key()
    server = serve({"build": keyed["policy"]}, env=keyed["env"])
    one, other = server.book("build"), server.book("build", by="bob")
    assert other.request("GET", URL, bearer(one.env["KEY"])).reason == "foreign-credential"
    borrowed = one.env["HTTPS_PROXY"].replace(one.answer["address"], other.answer["address"])
    assert "407" in lab.shell(["curl", "-sS", "--proxy", borrowed, URL]).stderr
    assert lab.shell(["curl", "--cacert", lab.write("ca.pem", one.answer["ca"]), URL], env=other.env).status == 60
    assert not api.requests
    assert [task.request("GET", URL, bearer(task.env["KEY"])).status for task in (one, other)] == [200, 200]
    assert api.connections == 2


@contextlib.contextmanager
def events_of(server, by, query=""):
    """Gives the stream's events, each as a dict of its fields."""
    def parse(text):
        for piece in pieces:
            *blocks, text = (text + piece.decode()).split("\n\n")
            yield from (dict(line.split(": ", 1) for line in block.split("\n")) for block in blocks if block != ":")

    with contextlib.closing(server.connect()) as peer:
        request = api_request("GET", "/v1/events" + query, by=by)
        peer.send_request(request)
        head = peer.read_response_head()
        server.check(request, head)
        pieces = peer.read_body(head)
        yield parse("")


def until_end(events):
    taken = []
    while not taken or taken[-1]["event"] != "task.end":
        taken.append(next(events))
    return taken


def test_events_are_the_records_of_the_tasks_that_a_client_sees(serve):
    server = serve(OPEN)
    with events_of(server, "ann") as anns, events_of(server, "admin") as every, \
            events_of(server, "admin", "?task=job") as picked:
        tasks = server.book("build", by="bob"), server.book("build", name="job")
        for task in tasks:
            task.request("GET", "https://denied.example.com/")
            server.json("DELETE", task.path, by="admin")
        seen = until_end(anns)
        assert [event["data"] for event in seen] == tasks[1].log.read_text().splitlines()
        assert (seen[0]["event"], seen[0]["id"]) == ("task.start", f"{tasks[1].id}/0") and until_end(picked) == seen
        assert {event["id"].partition("/")[0] for event in until_end(every)} == {task.id for task in tasks}
    assert server.call("GET", "/v1/events?since=1").status == 400


def test_a_reader_that_stalls_misses_events_and_is_told(serve):
    server = serve({"build": {"allow": []}})
    task = server.book("build")
    with events_of(server, "ann") as events, contextlib.closing(task.connect(API)) as peer:
        for number in range(400):
            peer.send(f"GET /{number}{'x' * 8000} HTTP/1.1\r\nHost: {API}\r\n\r\n".encode())
            assert peer.read_response().status == 403
        server.json("DELETE", task.path)
        dropped, sizes = server.metrics()["events_dropped_total"], []
        while (event := next(events))["event"] != "dropped":
            sizes.append(len(event["data"]))
        assert json.loads(event["data"])["count"] == dropped > 0 and sum(sizes) < 2 << 20
        server.book("build")
        assert next(events)["event"] == "task.start"


def test_metrics_count_by_policy_and_no_workload_adds_a_series(lab, serve):
    lab.https(API)
    server = serve(OPEN)
    before = server.metrics()
    task = server.book("build", name="job", labels={"team": "a"})
    for url in (URL, URL, "https://denied.example.com/"):
        task.request("GET", url)
    assert server.metrics()['tasks{policy="build"}'] == 1
    server.json("DELETE", task.path)
    after = server.metrics()
    assert before.keys() == after.keys()
    changed = {series.replace('policy="build"', "").replace("{,", "{").replace("{}", ""): value
               for series, value in after.items() if value != before[series]}
    assert changed.items() >= {
        "tasks_started_total": 1, 'tasks_ended_total{ended_by="stop"}': 1, 'requests_total{verdict="allow"}': 2,
        'requests_total{verdict="deny"}': 1, 'denials_total{reason="not-allowed"}': 1}.items()
    assert "tasks" not in changed and changed["received_bytes_total"]


def test_a_clients_metrics_tell_nothing_of_another(lab, serve):
    server = serve(OPEN | {"merger": {"allow": []}})
    lab.write(server.folder / "prometheus.token", token_of("prometheus"))
    server.config["clients"].append({"token": {"file": "prometheus.token"}})
    server.config["clients"][1]["policies"] = ["build"]
    server.config["clients"][2]["max-tasks"] = 2
    server.write_config()
    assert server.reload()
    server.book("build").request("GET", "https://denied.example.com/")
    anns, denials = server.metrics("ann"), 'denials_total{policy="build",reason="not-allowed"}'
    assert anns[denials] == anns['tasks{policy="build"}'] == 1 and "merger" not in str(anns)
    for policy in "build", "merger":
        server.book(policy, by="bob").request("GET", "https://denied.example.com/")
    assert server.call("POST", "/v1/tasks", {"policy": "build"}, by="bob").status == 429
    whole = server.metrics("prometheus")
    assert (whole[denials], whole['tasks{policy="merger"}'], whole["tasks_refused_total"]) == (2, 1, 1)
    assert server.metrics("ann") == anns and server.metrics("admin") == whole


def test_the_commands_steer_a_gateways_tasks(lab, serve):
    lab.https(API)
    server = serve({"build": {"ask": [f"POST {API}"]}})
    server.change_client("alice", {"admin": True})
    other, task = server.book("build", by="bob", name="twin"), server.book("build", name="job")
    server.book("build", name="twin")

    def steer(*arguments):
        return lab.lychgate(*arguments, "--gateway", server.socket)

    steer("grant", "job", f"GET {API}").check()
    assert task.request("GET", URL).status == 200
    with ThreadPoolExecutor() as pool:
        for count, (verb, status) in enumerate([("approve", 200), ("refuse", 403)], 1):
            wait = pool.submit(task.request, "POST", URL)
            wait_until(lambda: len(task.events("policy", action="hold")) == count)
            assert re.search(r"job .* ann +build.*\n  granted GET .*\n  held \d+: POST", steer("ps").check().stdout)
            assert "holds no request" in steer(verb, other.id).stderr
            steer(verb, "job").check()
            assert wait.result().status == status
    steer("revoke", "job", f"GET {API}").check()
    assert task.request("GET", URL).status == 403 and "more than one" in steer("stop", "twin").stderr
    steer("stop", other.id).check()
    assert [listed["task"] for listed in json.loads(steer("ps", "--json").stdout)["tasks"]] == ["job", "twin"]
    assert "cannot reach the gateway" in lab.lychgate("ps", "--gateway", "absent.sock").stderr


def test_watch_follows_a_gateways_events_until_it_ends(lab, serve):
    server = serve(OPEN)
    server.change_client("alice", {"admin": True})
    watch = lab.spawn(["lychgate", "watch", "--gateway", server.socket])
    assert watch.read_line() == f"following {server.socket}"
    task = server.book("build", labels={"verdict": "deny"})
    task.request("GET", "https://denied.example.com/")
    assert watch.read_line().endswith(f"{task.id}  denied GET https://denied.example.com/ (not-allowed)")
    server.end()
    assert "ended by stop" in watch.wait().stdout and "has ended its stream" in watch.stderr


@pytest.mark.parametrize("config, place, words", [
    ("lisen: a.sock", "1:1", 'did you mean "listen"'),
    ("admin: true", "1:1", "it belongs in one of clients"),
    ("listen: a.sock", "1:1", "names no client"),
    ("listen: 127.0.0.1:8443\nclients: [{user: alice}]", "1:9", "in the clear"),
    ("listen: gateway.example.com:8443", "1:9", "cannot listen"),
    ("proxy: {listen: '127.0.0.1:80'}", "1:17", "a port of its own"),
    ("clients: [{user: nobody-at-all}]", "1:18", "no user"),
    ("clients: [{user: alice, group: alice}]", "1:11", "exactly one of"),
    ("clients: [{token: hunter2}]", "1:19", "{env: NAME}"),
    ("clients: [{token: {env: ABSENT}}]", "1:19", "ABSENT is not set"),
    ("clients: [{token: {env: USER}}, {token: {command: [echo, alice]}}]", "1:33", "the same token"),
    ("clients: [{user: alice, policies: [../x]}]", "1:36", "cannot name a policy"),
    ("clients: [{user: alice, policies: [absent]}]", "1:36", "policies/absent.yaml"),
    ("listen: gateway.yaml\nclients: [{user: alice}]", "1:9", "is no socket"),
])
def test_a_mistake_in_the_config_is_told_with_its_place(lab, config, place, words):
    lab.write("gateway.yaml", config)
    refused = lab.lychgate("serve", "--config", "gateway.yaml")
    assert refused.status == 2 and f"gateway.yaml:{place}: " in refused.stderr and words in refused.stderr


def test_a_certificate_for_another_name_than_the_proxy_ports_is_refused(lab):
    tls = {"certificate": str(lab.authority.issue("gateway.example.com"))}
    lab.write("gateway.yaml", json.dumps({"listen": "a.sock", "clients": [{"user": "alice"}], "proxy": {"tls": tls}}))
    refused = lab.lychgate("serve", "--config", "gateway.yaml")
    assert refused.status == 2 and "clients are sent to 127.0.0.1" in refused.stderr


def test_a_log_that_cannot_be_opened_is_for_the_gateways_config_to_mend(lab, serve):
    server = serve(OPEN)
    (server.folder / "audit").chmod(0o500)
    refused = lab.lychgate("run", "--gateway", server.socket, "--policy", "build", "--", "echo", "started")
    assert (refused.status, refused.stdout) == (125, "") and "cannot open the audit log" in refused.stderr
    assert "`audit:` in the gateway's config" in refused.stderr and "--audit" not in refused.stderr


def test_folders_are_made_and_only_a_dead_gateways_socket_is_replaced(lab):
    lab.write("gateway.yaml", "\ufefflisten: run/a.sock\r\naudit: logs/new/\r\nclients:\r\n  - user: alice \r\n")

    def start():
        gateway = lab.spawn("umask 077; exec lychgate serve --config gateway.yaml")
        wait_until(lambda: "listen" in gateway.stderr)
        return gateway

    first = start()
    assert [stat.S_IMODE((lab.work / name).stat().st_mode) for name in ("run", "run/a.sock", "logs/new", "state")] == [
        0o755, 0o666, 0o700, 0o700]
    assert "another program listens" in start().wait().stderr
    first.stop()
    start()
    assert lab.lychgate("ps", "--gateway", "run/a.sock").check().stdout == "No task is running.\n"
