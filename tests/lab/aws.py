"""A little of S3 and STS, which checks each signature by its own reading of Signature Version 4."""
import base64
import hashlib
import hmac
import re
import threading
import urllib.parse
import zlib

from .wire import Request, Response


def _sha256(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def _quote(text: str, safe: str = "") -> str:
    return urllib.parse.quote(text, safe=safe)


def _xml(name: str, **fields: object) -> str:
    return f"<{name}>" + "".join(f"<{key}>{value}</{key}>" for key, value in fields.items()) + f"</{name}>"


class Refused(Exception):
    """Its arguments are AWS's code for the error, and what the answer quotes."""


class _Signer:
    def __init__(self, secret: str, time: str, scope: str) -> None:
        self.key, self.time, self.scope, self.last = b"AWS4" + secret.encode(), time, scope, ""
        for word in scope.split("/"):
            self.key = hmac.digest(self.key, word.encode(), "sha256")

    def check(self, signature: str, kind: str, *lines: str, quoted: str = "") -> None:
        text = "\n".join([f"AWS4-HMAC-SHA256{kind}", self.time, self.scope, *lines])
        if signature != hmac.digest(self.key, text.encode(), "sha256").hex():
            raise Refused("SignatureDoesNotMatch", quoted)
        self.last = signature


class AwsServer:
    """A handler. `keys` maps a key's id to its secret and its session token, or None. `objects` is by path.

    `accepted` has the (key id, payload) of each request that was rightly signed, and `refused` the others' codes.
    """

    def __init__(self, keys: dict[str, tuple[str, str | None]]) -> None:
        self.keys = keys
        self.objects: dict[str, bytes] = {}
        self.accepted: list[tuple[str, str]] = []
        self.refused: list[str] = []
        self._parts: dict[int, bytes] = {}
        self._lock = threading.Lock()

    def __call__(self, request: Request) -> Response:
        query = urllib.parse.parse_qsl(request.target.partition("?")[2], keep_blank_values=True)
        try:
            service, body = self._authenticate(request, query)
        except Refused as refusal:
            code, quoted = refusal.args
            self.refused.append(code)
            return Response(403, _xml("Error", Code=code, CanonicalRequest=quoted,
                                      CanonicalRequestBytes=quoted.encode().hex(" ")))
        if service != "s3":
            result = _xml("GetCallerIdentityResult", Account="123456789012")
            return Response(200, f"<GetCallerIdentityResponse>{result}</GetCallerIdentityResponse>")
        with self._lock:
            return self._store(request.method, urllib.parse.unquote(request.path), dict(query), body)

    def _authenticate(self, request: Request, query: list[tuple[str, str]]) -> tuple[str, bytes]:
        header = request.headers.get("Authorization")
        if header:
            claim = dict(re.findall(r"(\w+)=([^, ]+)", header))
            claim |= {name: request.headers.get(f"X-Amz-{name}") for name in ("Date", "Security-Token")}
        else:
            claim = {name.removeprefix("X-Amz-"): value for name, value in query}
        key_id, _, scope = claim.get("Credential", "").partition("/")
        if key_id not in self.keys or claim.get("Security-Token") != self.keys[key_id][1]:
            raise Refused("InvalidAccessKeyId", "")
        service, names = scope.split("/")[2], claim["SignedHeaders"].split(";")
        if any(name.lower().startswith("x-amz-") and name.lower() not in names for name, _ in request.headers):
            raise Refused("AccessDenied", "")
        usual = "UNSIGNED-PAYLOAD" if service == "s3" and not header else _sha256(request.body)
        payload = request.headers.get("X-Amz-Content-Sha256") or usual
        pairs = sorted((_quote(name), _quote(value)) for name, value in query if name != "X-Amz-Signature")
        canonical = "\n".join([
            request.method, _quote(urllib.parse.unquote(request.path) if service == "s3" else request.path, "/"),
            "&".join(f"{name}={value}" for name, value in pairs),
            *(f"{name}:" + ",".join(" ".join(value.split()) for value in request.headers.all(name)) for name in names),
            "", ";".join(names), payload])
        signer = _Signer(self.keys[key_id][0], claim["Date"], scope)
        signer.check(claim["Signature"], "", _sha256(canonical.encode()), quoted=canonical)
        if len(payload) == 64 and payload != _sha256(request.body):
            raise Refused("XAmzContentSHA256Mismatch", "")
        body = _read_chunks(request.body, payload, signer) if payload.startswith("STREAMING-") else request.body
        self.accepted.append((key_id, "hashed" if len(payload) == 64 else payload))
        return service, body

    def _store(self, method: str, path: str, query: dict[str, str], body: bytes) -> Response:
        tag = {"ETag": f'"{hashlib.md5(body).hexdigest()}"'}
        if "uploads" in query:
            return Response(200, _xml("InitiateMultipartUploadResult", UploadId="up/load+1="))
        if "partNumber" in query:
            self._parts[int(query["partNumber"])] = body
            return Response(200, "", tag)
        if "uploadId" in query:
            self.objects[path] = b"".join(self._parts.pop(number) for number in sorted(self._parts))
            return Response(200, _xml("CompleteMultipartUploadResult", ETag="whole"))
        if method == "PUT":
            self.objects[path] = body
            return Response(200, "", tag)
        if path not in self.objects:
            return Response(404, _xml("Error", Code="NoSuchKey"))
        return Response(200, self.objects[path], {"Last-Modified": "Fri, 24 May 2013 00:00:00 GMT"})


def _read_chunks(rest: bytes, payload: str, signer: _Signer) -> bytes:
    is_signed, whole, size = "HMAC" in payload, b"", None
    while size != 0:
        line, _, rest = rest.partition(b"\r\n")
        digits, _, signature = line.decode().partition(";chunk-signature=")
        size = int(digits, 16)
        if is_signed:
            signer.check(signature, "-PAYLOAD", signer.last, _sha256(b""), _sha256(rest[:size]))
        whole, rest = whole + rest[:size], rest[size + 2:] if size else rest
    if payload.endswith("-TRAILER"):
        trailers = dict(line.split(":") for line in rest.decode().split())
        checksum = base64.b64encode(zlib.crc32(whole).to_bytes(4, "big")).decode()
        if trailers["x-amz-checksum-crc32"] != checksum:
            raise Refused("BadDigest", "")
        if is_signed:
            signer.check(trailers["x-amz-trailer-signature"], "-TRAILER", signer.last,
                         _sha256(f"x-amz-checksum-crc32:{checksum}\n".encode()))
    return whole
