"""An OAuth server, and the policies of credentials that trade a secret for tokens."""
import json
import threading
import time
import urllib.parse

from keyed import API
from lab import Response

LOGIN, CLIENT_SECRET = "login.example.com", "client+secret:4f9c2e7a1b8d"


class Issuer:
    """An OAuth server whose refresh tokens work once, and an API that echoes the tokens that are still good."""

    def __init__(self, lab, lifetime_s=3600, now_s=time.monotonic):
        self.now_s = now_s
        self.lifetime_s, self.ends, self.forms, self.refresh_token = lifetime_s, {}, [], "refresh-token-0"
        self.failure, self.gate = None, threading.Event()
        self.gate.set()
        self.login, self.api = lab.https(LOGIN, self.grant), lab.https(API, self.serve)

    def issue(self):
        token = f"access-token-{len(self.ends)}-60355e0c"
        self.ends[token] = self.now_s() + self.lifetime_s
        return token

    def grant(self, request):
        form = dict(urllib.parse.parse_qsl(request.text))
        self.forms.append(form)
        self.gate.wait(20)
        if self.failure or form.get("refresh_token", self.refresh_token) != self.refresh_token:
            return self.failure or Response(400, '{"error": "invalid_grant"}')
        self.refresh_token = f"refresh-token-{len(self.forms)}"
        return Response(200, json.dumps({"access_token": self.issue(), "token_type": "Bearer",
                                         "expires_in": self.lifetime_s, "refresh_token": self.refresh_token}))

    def serve(self, request):
        token = (request.headers.get("Authorization") or "").removeprefix("Bearer ")
        return Response(200, " ".join(self.ends)) if self.now_s() < self.ends.get(token, 0) else Response(401)


def with_kind(kind, settings, env=(), **keys):
    return {"policy": {"credentials": {"example": {kind: settings, "env": "KEY", "scope": [API], **keys}}},
            "env": dict(env)}


def with_oauth2(**settings):
    usual = {"token-url": f"https://{LOGIN}/token", "client-id": "agent", "client-secret": {"env": "CLIENT_SECRET"}}
    return with_kind("oauth2", usual | settings, {"CLIENT_SECRET": CLIENT_SECRET})
