"""Everyday clients work unmodified, and the upstream gets a key that they never had."""
import random

import pytest

from keyed import API, KEY, keys_seen, with_key
from lab import GitServer, Response, python

URL = f"https://{API}/v1/things"
CLIENTS = {
    "curl": f'curl -sS -H "Authorization: Bearer $KEY" {URL}',
    "urllib": python(f"""
        import os, urllib.request
        request = urllib.request.Request("{URL}", headers={{"Authorization": "Bearer " + os.environ["KEY"]}})
        print(urllib.request.urlopen(request).read().decode())"""),
    "requests": python(f"""
        import os, requests
        print(requests.get("{URL}", headers={{"Authorization": "Bearer " + os.environ["KEY"]}}).text)"""),
    "node": ["node", "-e", f"""
        fetch("{URL}", {{headers: {{Authorization: "Bearer " + process.env.KEY}}}})
            .then(response => response.text()).then(console.log)"""],
}


@pytest.mark.parametrize("client", CLIENTS)
def test_a_client_calls_an_api(lab, client):
    api = lab.https(API, lambda request: Response(200, "three things"))
    task = lab.run(CLIENTS[client], **with_key()).check()
    assert task.stdout.strip() == "three things"
    assert keys_seen(api) == [f"Bearer {KEY}"]
    assert task.denials == []


def test_a_call_is_on_record_from_start_to_end(lab, user):
    api = lab.https(API)
    task = lab.run(f'curl -sS -H "Authorization: Bearer $KEY" -d hello "{URL}?page=hidden"', user=user,
                   **with_key([f"POST {API}/v1/things"])).check()
    assert keys_seen(api) == [f"Bearer {KEY}"]
    assert (task.records[0]["event"], task.records[-1]["event"]) == ("task.start", "task.end")
    assert task.events("dns", verdict="allow", host=API, type="A")
    [request] = task.events("request", verdict="allow", method="POST", scheme="https", host=API, port=443,
                            path="/v1/things", rule=f"POST {API}/v1/things", credential="example")
    [response] = task.events("response", of=request["seq"], status=200)
    assert response["address"] in api.addresses
    assert not [record for record in task.records if "hidden" in str(record) and "argv" not in record]


def test_git_clones_and_pushes_with_the_token_as_a_basic_password(lab):
    server = GitServer(lab.files, password=KEY)
    server.create("acme/app.git", {"README": b"hello\n"})
    git = lab.https("git.example.com", server)
    # More than git's buffer holds, so that the push is sent in chunks.
    lab.write("large", random.Random(1).randbytes(2 << 20))
    task = lab.run("""
        set -e
        git clone -q "https://agent:$KEY@git.example.com/acme/app.git" ~/app
        cp large ~/app && cd ~/app && cat README
        git add large && git -c user.name=Agent -c user.email=agent@example.com commit -qm 'Add a file'
        git push -q origin main""", **with_key(["git.example.com/acme/app.git/**"])).check()
    assert task.stdout == "hello\n"
    assert server.git("acme/app.git", "log", "--format=%s") == "Add a file\nStart\n"
    assert task.denials == []
    # git asks without the key at first, and sends it only after the server's own challenge.
    assert keys_seen(git)[0] is None
    assert task.events("response")[0]["status"] == 401
