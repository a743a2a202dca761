"""Each TLS stack trusts the task's CA with no set-up, and the public roots too where a rule relays TLS unopened."""
import shutil
from pathlib import Path

import pytest

from clients import CONDA, run_client, slow
from lab import Response, python

HOST = "api.example.com"
URL = f"https://{HOST}/"

FETCH_JS = f"fetch('{URL}').then(response => response.text()).then(console.log)"
URLLIB = f"import urllib.request; print(urllib.request.urlopen('{URL}').read().decode())"
GO = f"""
    package main
    import ("io"; "net/http"; "os")
    func main() {{
        response, err := http.Get("{URL}")
        if err != nil {{ panic(err) }}
        io.Copy(os.Stdout, response.Body)
    }}
"""
JAVA = """
    public class Get {
        public static void main(String[] urls) throws Exception {
            for (String url : urls)
                java.net.URI.create(url).toURL().openStream().transferTo(System.out);
        }
    }
"""
BROWSER_FLAGS = f"--headless --no-sandbox --disable-gpu --dump-dom {URL}"


def s_client(options):
    return (f"printf 'GET / HTTP/1.1\\r\\nHost: {HOST}\\r\\nConnection: close\\r\\n\\r\\n' | "
            f"openssl s_client -quiet -verify_return_error -x509_strict -connect {HOST}:443 {options}")


@pytest.fixture
def api(lab):
    return lab.https(HOST, lambda _: Response(200, "trusted"))


def run(lab, command, *flags):
    return run_client(lab, command, "--allow", HOST, *flags)


@pytest.mark.parametrize("command", [
    pytest.param(["curl", "-sS", URL], id="curl"),
    pytest.param(["env", "-i", "curl", "-sS", URL], id="curl_with_no_variables"),
    pytest.param(s_client(""), id="openssl"),
    pytest.param(s_client("-no-CAfile -no-CAstore -CApath /etc/ssl/certs"), id="openssl_by_hash"),
    pytest.param(python(URLLIB), id="urllib"),
    pytest.param(python(f"import requests; print(requests.get('{URL}').text)"), id="requests"),
    pytest.param(["node", "-e", FETCH_JS], id="node"),
    pytest.param(["env", "-i", "wget", "-qO-", URL], id="gnutls", marks=slow),
    pytest.param(["ruby", "-rnet/http", "-e", f"print Net::HTTP.get(URI('{URL}'))"], id="ruby", marks=slow),
    pytest.param("go run get.go", id="go", marks=slow),
    pytest.param("env -i java Get.java " + URL, id="java_with_no_variables", marks=slow),
    pytest.param("chromium " + BROWSER_FLAGS, id="chromium", marks=slow),
    pytest.param([CONDA / "bin/python3.13", "-c", URLLIB], id="strict_python", marks=slow),
    pytest.param([CONDA / "bin/deno", "eval", FETCH_JS], id="deno", marks=slow),
    pytest.param([CONDA / "bin/bun", "-e", FETCH_JS], id="bun", marks=slow),
])
def test_a_client_trusts_the_task(lab, api, command):
    lab.write("get.go", GO)
    lab.write("Get.java", JAVA)
    assert "trusted" in run(lab, command).check().stdout


@slow
@pytest.mark.parametrize("command", [
    pytest.param(f"echo thing | {CONDA}/bin/uv pip compile --index-url {URL} -", id="rustls"),
    pytest.param(f"AWS_EC2_METADATA_DISABLED=true aws s3 ls --no-sign-request --endpoint-url {URL}", id="aws"),
    pytest.param(f"cargo search --index {URL} thing", id="cargo"),
])
def test_a_tool_gets_as_far_as_its_request(lab, api, command):
    run(lab, command)
    assert api.requests


@slow
def test_grpc_completes_its_handshake(lab, api):
    connect = f"""
        import grpc
        channel = grpc.secure_channel("{HOST}:443", grpc.ssl_channel_credentials())
        grpc.channel_ready_future(channel).result(timeout=10)
    """
    run(lab, python(connect)).check()


@pytest.mark.parametrize("path", [
    "/etc/pki/tls/certs/ca-bundle.crt", "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem", "/etc/ssl/cert.pem",
    "/etc/ssl/ca-bundle.pem"])
def test_other_distributions_bundle_paths_work(lab, api, path):
    assert "trusted" in run(lab, s_client(f"-no-CApath -no-CAstore -CAfile {path}")).check().stdout


def test_a_certifi_with_roots_of_its_own_trusts_the_task(lab, api):
    lab.write("packages/certifi/__init__.py", "from .core import where\n__version__ = 'installed'\n")
    lab.write("packages/certifi/core.py", f"def where(): return '{lab.work}/packages/certifi/cacert.pem'\n")
    lab.write("packages/certifi/cacert.pem", lab.other_authority.file.read_text())
    fetch = f"""
        import ssl, sys, urllib.request
        sys.path.insert(2, "packages")
        import certifi
        context = ssl.create_default_context(cafile=certifi.where())
        print(certifi.__version__, urllib.request.urlopen("{URL}", context=context).read().decode())
    """
    # -S keeps out the machine's own certifi.
    task = run(lab, ["/usr/bin/python3", "-S", lab.write("fetch.py", fetch)])
    assert task.check().stdout == "installed trusted\n"


def test_a_missing_certifi_stays_missing(lab):
    task = lab.run(["/usr/bin/python3", "-S", "-c", "import certifi"])
    assert "No module named 'certifi'" in task.stderr


@slow
def test_a_jdk_with_a_store_of_its_own_reaches_opened_and_relayed_hosts(lab, api):
    lab.https("pinned.example.com", lambda _: Response(200, " relayed"))
    lab.write("Get.java", JAVA)
    # As in a tarball, the store is a file of the JDK's own.
    jdk = lab.work / "jdk"
    shutil.copytree(Path("/usr/bin/java").resolve().parents[1], jdk, ignore_dangling_symlinks=True,
                    ignore=shutil.ignore_patterns("cacerts", "jmods", "*.jsa", "src.zip", "docs", "legal", "man"))
    root = lab.write("other.pem", lab.other_authority.file.read_text())
    lab.shell([jdk / "bin/keytool", "-importcert", "-noprompt", "-storepass", "changeit", "-file", root,
               "-keystore", jdk / "lib/security/cacerts"]).check()
    task = run(lab, [jdk / "bin/java", "Get.java", URL, "https://pinned.example.com/"],
               "--allow", "passthrough://pinned.example.com")
    assert task.check().stdout == "trusted relayed"


@slow
def test_the_headless_shell_trusts_the_task_after_the_documented_step(lab, api):
    command = ('mkdir -p ~/.pki/nssdb && certutil -d sql:"$HOME/.pki/nssdb" -A -t C,, -n lychgate -i "$SSL_CERT_FILE" '
               f"&& chromium-headless-shell {BROWSER_FLAGS}")
    assert "trusted" in run(lab, command).check().stdout


def test_the_tasks_ca_is_the_only_root_by_default(lab):
    assert lab.sandbox("--allow", HOST).trusted.count("BEGIN CERTIFICATE") == 1
