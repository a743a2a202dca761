"""A task that holds one key, as most tests of credentials need."""

KEY = "real-4f9c2e7a1b8d60355e0c"
API = "api.example.com"


def from_source(source, scope=(API,), **settings):
    """A policy with the credential "example", whose placeholder is in $KEY."""
    return {"credentials": {"example": {"secret": source, "env": "KEY", "scope": list(scope), **settings}}}


def with_key(scope=(API,), allow=(), secret=KEY, **settings):
    """Options for lab.run and its kin. That credential's secret comes from a variable."""
    policy = {"allow": list(allow), **from_source({"env": "REAL_KEY"}, scope, **settings)}
    return {"policy": policy, "env": {"REAL_KEY": secret}}


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


def call(sandbox):
    """One request with the placeholder."""
    return sandbox.request("GET", f"https://{API}/", bearer(sandbox.env["KEY"]))


def keys_seen(upstream):
    return [request.headers.get("Authorization") for request in upstream.requests]
