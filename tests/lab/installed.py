"""What is asked of lychgate wherever it has been installed."""
from typing import Any

from .lab import Lab


def check_main_job(lab: Lab, path: str, **options: Any) -> None:
    """The lychgate in the folder `path` adds a key and refuses a stranger, with a preset and a report built in."""
    api, stranger = lab.https("api.anthropic.com"), lab.https("evil.example.com")
    script = """curl -sS https://api.anthropic.com/v1/models -H "x-api-key: $ANTHROPIC_API_KEY"
                curl -s -o /dev/null https://evil.example.com"""
    options["env"] = {"PATH": f"{path}:/usr/bin:/bin", "ANTHROPIC_API_KEY": "real-4f9c2e7a1b8d6035"}
    task = lab.run(script, "--use", "anthropic", **options).check()
    assert (task.stdout, task.denials, stranger.connections) == ("ok", [("not-allowed", "evil.example.com")], 0)
    assert [request.headers.get("X-Api-Key") for request in api.requests] == ["real-4f9c2e7a1b8d6035"]
    assert "evil.example.com" in lab.lychgate("audit", "report", task.log, **options).check().stdout
