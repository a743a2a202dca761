"""The workload signs with a placeholder key, and the server sees the real key's signature."""
import base64
import datetime
import json
import random
import zlib

import pytest

from lab import python, wait_until
from lab.aws import AwsServer
from lab.wire import Request

S3, STS = "s3.eu-west-1.amazonaws.com", "sts.eu-west-1.amazonaws.com"
KEY_ID, SECRET, TOKEN = "ASIAREAL4F9C2E7A1B8D", "real/Secret+60355e0c4f9c2e7a1b8d60355e0c", "IQoJ/real+token=" * 20
BOTO = """
    import boto3, botocore.config, io, urllib.request
    def client(service, **options):
        return boto3.client(service, config=botocore.config.Config(signature_version="s3v4" if service == "s3" else
                            None, retries={"max_attempts": 0}, s3={"addressing_style": "path", **options}))
"""


@pytest.fixture
def aws(lab):
    server = AwsServer({KEY_ID: (SECRET, TOKEN)})
    server.upstreams = [lab.https(name, server) for name in (S3, STS)]
    return server


def with_aws(**settings):
    sources = {"access-key-id": {"env": "ID"}, "secret-access-key": {"env": "SECRET"},
               "session-token": {"env": "TOKEN"}} if "credential-process" not in settings else {}
    return {"policy": {"credentials": {"aws": {"aws": sources | settings, "scope": [S3, STS]}},
                       "sandbox": {"env": ["AWS_DEFAULT_REGION=eu-west-1", "AWS_STS_REGIONAL_ENDPOINTS=regional"]}},
            "env": {"ID": KEY_ID, "SECRET": SECRET, "TOKEN": TOKEN}}


def signed(sandbox, service="s3", region="eu-west-1", key_id=None, **headers):
    """The gateway does not look at the workload's own signature."""
    time = datetime.datetime.now(datetime.timezone.utc).strftime("%Y%m%dT%H%M%SZ")
    credential = f"{key_id or sandbox.env['AWS_ACCESS_KEY_ID']}/{time[:8]}/{region}/{service}/aws4_request"
    return {"Authorization": f"AWS4-HMAC-SHA256 Credential={credential}, SignedHeaders=host, Signature={'0' * 64}",
            "X-Amz-Date": time, **{name.replace("_", "-"): value for name, value in headers.items()}}


def test_boto3_signs_every_kind_of_payload(lab, aws):
    task = lab.run(python(BOTO + """
    s3 = client("s3")
    s3.put_object(Bucket="bucket", Key="a b/ü+//%41", Body=b"unsigned", Metadata={"note": "two  spaces"})
    client("s3", payload_signing_enabled=True).put_object(Bucket="bucket", Key="hashed", Body=b"hashed")
    s3.put_object(Bucket="bucket", Key="trailer", Body=io.BytesIO(b"trailer"), ChecksumAlgorithm="CRC32")
    print(s3.get_object(Bucket="bucket", Key="a b/ü+//%41", ResponseContentType="a/b; c=d+e")["Body"].read().decode())
    url = s3.generate_presigned_url("get_object", {"Bucket": "bucket", "Key": "trailer"})
    print(urllib.request.urlopen(url).read().decode())
    print(client("sts").get_caller_identity()["Account"])
    """), **with_aws()).check()
    assert task.stdout.split() == ["unsigned", "trailer", "123456789012"]
    assert {payload for _, payload in aws.accepted} == {
        "UNSIGNED-PAYLOAD", "hashed", "STREAMING-UNSIGNED-PAYLOAD-TRAILER"}
    assert len(task.events("request", verdict="allow", credential="aws")) == len(aws.accepted) == 6


@pytest.mark.clients
def test_boto3_uploads_in_parts(lab, aws):
    data = random.Random(1).randbytes(17 << 20)
    lab.write("big", data)
    lab.run(python(BOTO + """
    client("s3").upload_file("big", "bucket", "big")
    """), **with_aws()).check()
    assert aws.objects["/bucket/big"] == data and len(aws.accepted) == 5 and not aws.refused


@pytest.mark.clients
def test_the_cli_uploads_in_parts_and_presigns(lab, aws):
    data = random.Random(2).randbytes(17 << 20)
    lab.write("big", data)
    lab.https(f"bucket.{S3}", aws)
    options = with_aws()
    options["policy"]["credentials"]["aws"]["scope"].append(f"bucket.{S3}")
    task = lab.run("""set -e
        aws s3 cp --only-show-errors big s3://bucket/big
        curl -fsS "$(aws s3 presign s3://bucket/big)" | cmp - big
        aws sts get-caller-identity --query Account --output text""", timeout_s=120, **options).check()
    assert task.stdout == "123456789012\n" and list(aws.objects.values()) == [data] and not aws.refused


def in_chunks(data, size, with_trailer):
    body = b""
    for start in range(0, len(data), size):
        chunk = data[start:start + size]
        body += b"%x;chunk-signature=%s\r\n%s\r\n" % (len(chunk), b"0" * 64, chunk)
    trailers = b"x-amz-checksum-crc32:%s\r\nx-amz-trailer-signature:%s\r\n" % (
        base64.b64encode(zlib.crc32(data).to_bytes(4, "big")), b"0" * 64)
    return body + b"0;chunk-signature=%s\r\n%s\r\n" % (b"0" * 64, trailers if with_trailer else b"")


@pytest.mark.parametrize("ending", ["", "-TRAILER"])
def test_each_signed_chunk_is_signed_anew(lab, aws, ending):
    data = random.Random(3).randbytes(3_000_000)
    sandbox = lab.sandbox(**with_aws())
    headers = signed(sandbox, x_amz_content_sha256=f"STREAMING-AWS4-HMAC-SHA256-PAYLOAD{ending}")
    assert sandbox.request("PUT", f"https://{S3}/b/k", headers, in_chunks(data, 131072, bool(ending))).status == 200
    assert aws.objects["/b/k"] == data


@pytest.mark.parametrize("body", [b"fffffffff;chunk-signature=\r\n", in_chunks(b"abc", 2, False)[:-90]],
                         ids=["huge", "cut"])
def test_broken_chunks_never_make_a_whole_request(lab, aws, body):
    sandbox = lab.sandbox(**with_aws())
    headers = signed(sandbox, x_amz_content_sha256="STREAMING-AWS4-HMAC-SHA256-PAYLOAD")
    assert sandbox.request("PUT", f"https://{S3}/b/k", headers, iter([body])).reason == "malformed"
    assert not aws.accepted and not aws.refused


def test_a_body_is_asked_for_and_hashed_up_to_a_limit(lab, aws):
    sandbox = lab.sandbox(**with_aws())
    peer = sandbox.connect(STS)
    for length, first_status in (32 << 20, 100), ((32 << 20) + 1, 400):
        headers = signed(sandbox, "sts", Host=STS, Expect="100-continue", Content_Length=length)
        fields = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
        peer.send(f"POST /a%20b HTTP/1.1\r\n{fields}\r\n")
        if first_status == 100:
            assert peer.read_line().startswith("HTTP/1.1 100") and peer.read_line() == ""
            peer.send(b"x" * length)
        assert peer.read_response("POST").status == (200 if first_status == 100 else 400)
    endless = Request("POST", "/", signed(sandbox, "sts", Host=STS), (b"x" * (1 << 20) for _ in range(33)))
    peer = sandbox.connect(STS)
    peer.send_request(endless)
    assert "larger than 32 MiB" in peer.read_response("POST").text
    assert len(aws.upstreams[1].requests) == len(aws.accepted) == 1


def test_only_the_tasks_key_for_listed_services_and_regions_leaves(lab, aws):
    sandbox = lab.sandbox(**with_aws(services=["s3"], regions=["eu-west-1"]))
    for target, headers, reason in [
            ("/", signed(sandbox, service="sts"), "out-of-scope"),
            ("/", signed(sandbox, region="us-east-1"), "out-of-scope"),
            ("/", signed(sandbox, key_id="AKIATHEIRS"), "foreign-credential"),
            ("/?X-Amz-Credential=AKIATHEIRS%2F20270102", {}, "foreign-credential"),
            ("/?AWSAccessKeyId=AKIATHEIRS", {}, "foreign-credential"),
            ("/", {"Content-Type": "multipart/form-data; boundary=x"}, "foreign-credential")]:
        assert sandbox.request("POST", f"https://{S3}{target}", headers, b"data").reason == reason
    assert sandbox.request("GET", "https://other.example.com/", signed(sandbox)).reason == "out-of-scope"
    assert aws.upstreams[0].connections == 0


def test_no_part_of_the_key_gets_inside(lab, aws):
    aws.keys[KEY_ID] = ("another secret", TOKEN)
    sandbox = lab.sandbox(**with_aws())
    answer = sandbox.request("GET", f"https://{S3}/b/k", signed(sandbox)).text
    assert "x-amz-security-token:****" in answer
    assert {"AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"} <= sandbox.env.keys()
    seen = answer + repr(sandbox.env) + sandbox.wait().log.read_text()
    assert not [part for part in (KEY_ID, SECRET, TOKEN[:16], TOKEN[:16].encode().hex(" ")) if part in seen]


def test_a_credential_process_is_run_again_before_its_key_ends(lab, aws):
    aws.keys = {f"ASIANUMBER{number}": (f"secret-number-{number}", f"token-number-{number}") for number in (1, 2)}
    program = lab.write(lab.home / "process", """\
        #!/bin/sh
        echo >> "$0.runs"; n=$(wc -l < "$0.runs"); [ $n = 1 ] && life=4 || life=3600
        printf '{\\n "Version": 1, "AccessKeyId": "ASIANUMBER%s", "SecretAccessKey": "secret-number-%s",' $n $n
        printf '\\n "SessionToken": "token-number-%s", "Expiration": "%s"}' $n $(date -Is -d "$life sec")
        """, 0o755)
    sandbox = lab.sandbox(**with_aws(**{"credential-process": [program]}))
    wait_until(lambda: sandbox.request("GET", f"https://{S3}/b/k", signed(sandbox)).status == 404
               and aws.accepted[-1][0] == "ASIANUMBER2", "the second key")
    assert not aws.refused and (lab.home / "process.runs").read_text() == "\n\n"


def test_fields_of_one_command_come_from_one_run(lab, aws):
    document = json.dumps({"id": KEY_ID, "secret": SECRET, "token": TOKEN})
    command = ["sh", "-c", f'echo >> {lab.home}/runs; echo "$DOCUMENT"']
    options = with_aws(**{key: {"command": command, "json": pointer} for key, pointer in [
        ("access-key-id", "/id"), ("secret-access-key", "/secret"), ("session-token", "/token")]})
    sandbox = lab.sandbox(**options | {"env": {"DOCUMENT": document}})
    assert sandbox.request("PUT", f"https://{S3}/b/k", signed(sandbox), b"data").status == 200
    assert (lab.home / "runs").read_text() == "\n"


@pytest.mark.parametrize("variable", ["ID", "SECRET", "TOKEN"])
def test_a_part_of_the_key_cannot_be_passed_in(lab, variable):
    task = lab.run("echo started", "--env", variable, **with_aws())
    assert (task.status, task.stdout) == (125, "") and f"in the variable {variable}" in task.stderr
