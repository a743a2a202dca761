"""A task that holds one key, as most tests of credentials need."""

KEY = "real-4f9c2e7a1b8d60355e0c"
API = "api.example.com"


def with_key(scope=(API,), allow=(), secret=KEY, **settings):
    """Options for lab.run and its kin. The credential is "example", and its placeholder is in $KEY."""
    credential = {"secret": {"env": "REAL_KEY"}, "env": "KEY", "scope": list(scope), **settings}
    return {"policy": {"allow": list(allow), "credentials": {"example": credential}}, "env": {"REAL_KEY": secret}}


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


def call(sandbox):
    """One request with the placeholder."""
    return sandbox.request("GET", f"https://{API}/", bearer(sandbox.env["KEY"]))


def keys_seen(upstream):
    return [request.headers.get("Authorization") for request in upstream.requests]
