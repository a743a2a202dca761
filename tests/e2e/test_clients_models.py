"""The official OpenAI and Anthropic SDKs for node, with their presets, against scripted servers."""
import threading

import pytest

from clients import SLOW_S, run_client, slow
from lab import CLIENTS, Response
from sdks import ANTHROPIC, OPENAI, events

pytestmark = slow
each_provider = pytest.mark.parametrize("provider", [OPENAI, ANTHROPIC], ids=lambda provider: provider.preset)


def start_streaming(lab, provider, rest):
    """Returns the task once its client has shown the first words. Only then does the server go on, with `rest`."""
    is_shown = threading.Event()

    def body():
        yield from events(provider.first)
        is_shown.wait(SLOW_S)
        yield from rest

    server = lab.https(provider.host, lambda _: Response(200, body(), {"Content-Type": "text/event-stream"}))
    task = lab.start(provider.command(provider.stream), "--mount", CLIENTS, "--use", provider.preset,
                     **provider.options)
    assert task.read_line() == "Hello"
    is_shown.set()
    return server, task


@each_provider
def test_an_answer_streams_as_it_is_written(lab, provider):
    server, task = start_streaming(lab, provider, events(provider.rest))
    assert task.wait().check().stdout.split() == ["Hello", "there", provider.when_done]
    [request] = server.requests
    assert request.headers.get("Authorization") == f"Bearer {provider.key}"
    assert request.json()["stream"] is True
    assert task.denials == []


@each_provider
def test_a_cut_answer_is_an_error(lab, provider):
    def cut():
        yield from events(provider.rest)
        raise ConnectionAbortedError

    _, task = start_streaming(lab, provider, cut())
    assert task.wait().status == 3
    assert task.stdout.splitlines()[-1] == f"failed: {provider.when_cut}"
    assert "error" in task.events("response")[0]


@each_provider
def test_a_refusal_reaches_the_programmer_and_is_not_retried(lab, provider):
    server = lab.https(provider.host)
    task = run_client(lab, provider.command('await client.get("/files")'), "--use", provider.preset, **provider.options)
    assert task.stdout.startswith("failed: 403") and "lychgate refused GET" in task.stdout
    assert task.denials == [("out-of-scope", provider.host)]
    assert server.connections == 0
