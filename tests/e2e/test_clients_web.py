"""HTTP clients and a browser, against nginx."""
import json
import queue
import random

import pytest

from clients import SLOW_S, run_cleanly, slow
from keyed import API, KEY, with_key
from lab import Response, python
from lab.registries import site

URL = f"https://{API}"
LARGE = random.Random(1).randbytes(3 << 20)
KEYED_STORE = f"""
    if ($http_authorization != "Bearer {KEY}") {{ return 401; }}
    absolute_redirect off;
    location = /moved {{ return 302 /large; }}
    location = /copy {{ dav_methods PUT; }}
"""

# Each follows /moved to a large file, puts that back as /copy, and prints the HTTP version that it spoke.
CURL = f"""
    fetch() {{ curl -fsS "$VERSION" -H "Authorization: Bearer $KEY" "$@"; }}
    fetch -L -o ~/large {URL}/moved && fetch -T ~/large -w '%{{http_version}}' {URL}/copy
"""
WGET = f"""
    fetch() {{ wget --header "Authorization: Bearer $KEY" "$@"; }}
    fetch -q -O ~/large {URL}/moved &&
        fetch -qS -O- --method PUT --body-file ~/large {URL}/copy 2>&1 | sed -n 's|^ *HTTP/\\(.*\\) 201.*|\\1|p'
"""
HTTPX = f"""
    import os, sys, httpx
    headers = {{"Authorization": "Bearer " + os.environ["KEY"]}}
    with httpx.Client(http2=sys.argv[1] == "2", headers=headers, follow_redirects=True) as client:
        large = client.get("{URL}/moved").content
        pieces = (large[start:start + 100000] for start in range(0, len(large), 100000))
        print(client.put("{URL}/copy", content=pieces).http_version.removeprefix("HTTP/"))
"""
GO = f"""
    package main
    import ("fmt"; "io"; "net/http"; "os")
    func call(method, path string, body io.Reader) *http.Response {{
        request, _ := http.NewRequest(method, "{URL}" + path, body)
        request.Header.Set("Authorization", "Bearer " + os.Getenv("KEY"))
        response, err := http.DefaultClient.Do(request)
        if err != nil {{ panic(err) }}
        return response
    }}
    // The upload is fed from the download, so both are under way on one connection.
    func main() {{ fmt.Println(call("PUT", "/copy", call("GET", "/moved", nil).Body).ProtoMajor) }}
"""
JAVA = f"""
    import java.net.URI;
    import java.net.http.*;
    public class Copy {{
        static HttpRequest.Builder to(String path) {{
            return HttpRequest.newBuilder(URI.create("{URL}" + path))
                .header("Authorization", "Bearer " + System.getenv("KEY"));
        }}
        public static void main(String[] arguments) throws Exception {{
            var client = HttpClient.newBuilder().followRedirects(HttpClient.Redirect.NORMAL).build();
            byte[] large = client.send(to("/moved").build(), HttpResponse.BodyHandlers.ofByteArray()).body();
            var put = to("/copy").PUT(HttpRequest.BodyPublishers.ofByteArray(large)).build();
            System.out.println(client.send(put, HttpResponse.BodyHandlers.discarding()).version().name().substring(5));
        }}
    }}
"""


@pytest.mark.parametrize("server_has_http2", [False, True], ids=["to_http1", "to_http2"])
@pytest.mark.parametrize("command, version", [
    pytest.param("VERSION=--http1.1" + CURL, "1.1", id="curl_http1"),
    pytest.param("VERSION=--http2" + CURL, "2", id="curl_http2"),
    pytest.param(WGET, "1.1", id="wget"),
    pytest.param(python(HTTPX, "1.1"), "1.1", id="httpx_http1"),
    pytest.param(python(HTTPX, "2"), "2", id="httpx_http2"),
    pytest.param("go run copy.go", "2", id="go", marks=slow),
    pytest.param("java Copy.java", "2", id="java", marks=slow),
])
def test_a_client_downloads_and_uploads_with_a_key(lab, command, version, server_has_http2):
    folder = site(lab, API, {"large": LARGE}, KEYED_STORE, http2=server_has_http2)
    lab.write("copy.go", GO)
    lab.write("Copy.java", JAVA)
    assert run_cleanly(lab, command, **with_key()).strip() == version
    assert (folder / "copy").read_bytes() == LARGE


def test_wget_resumes_a_download(lab):
    site(lab, API, {"large": LARGE})
    lab.write("large", LARGE[:1000])
    task = lab.run(["wget", "-q", "--continue", f"{URL}/large"], "--write", "--allow", API).check()
    assert (lab.work / "large").read_bytes() == LARGE
    assert task.events("response", status=206)


PAGE = """<!doctype html>
<script>let parts = 0</script>
%s
<script type="module">
    const next = source => new Promise(resolve => source.onmessage = message => resolve(message.data));
    const report = {
        parts,
        protocol: performance.getEntriesByType("navigation")[0].nextHopProtocol,
        isSecure: isSecureContext,
        event: await next(new EventSource("/events")),
        unlisted: await fetch("https://tracker.example.net/").then(() => "read", () => "refused"),
    };
    fetch("https://report.example.com/", {method: "POST", mode: "no-cors", body: JSON.stringify(report)});
</script>
"""
PARTS = 150


@slow
def test_chromium_loads_a_page_from_several_hosts(lab):
    scripts = "".join(f'<script src="https://cdn.example.com/{number}.js"></script>' for number in range(PARTS))
    site(lab, "www.example.com", {"index.html": PAGE % scripts},
         r'location = /events { default_type text/event-stream; return 200 "data: hello\n\n"; }')
    site(lab, "cdn.example.com", {f"{number}.js": "parts++" for number in range(PARTS)}, "gzip on; gzip_types *;")
    tracker, reports = lab.https("tracker.example.net"), queue.Queue()
    lab.https("report.example.com", lambda request: reports.put(request.body) or Response(204))
    task = lab.start("chromium --headless --no-sandbox --disable-gpu --remote-debugging-port=0 https://www.example.com",
                     "--allow", "*.example.com")
    assert json.loads(reports.get(timeout=SLOW_S)) == {
        "parts": PARTS, "protocol": "h2", "isSecure": True, "event": "hello", "unlisted": "refused"}
    assert ("not-allowed", "tracker.example.net") in task.denials
    assert tracker.connections == 0
