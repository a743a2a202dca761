"""The official OpenAI and Anthropic SDKs for node, with their presets, against scripted servers."""
import dataclasses
import json
import threading

import pytest

from clients import SLOW_S, run_client, slow
from lab import CLIENTS, Response

pytestmark = slow


@dataclasses.dataclass
class Provider:
    preset: str
    key: str
    package: str
    stream: str  # prints each piece of text, and then why the model stopped
    first: list[dict]
    rest: list[dict]
    when_done: str
    when_cut: str

    @property
    def host(self):
        return f"api.{self.preset}.com"

    def command(self, code):
        return ["node", "-e", f"""
            const client = new (require("{CLIENTS}/node_modules/{self.package}").default)();
            const question = {{model: "made-up", max_tokens: 9, messages: [{{role: "user", content: "Greet me."}}]}};
            (async () => {{ {code} }})()
                .catch(error => {{ console.log("failed:", error.message); process.exit(3) }})"""]

    @property
    def options(self):
        return {"env": {f"{self.preset.upper()}_API_KEY": self.key}}


def chunk(delta, finish_reason=None):
    return {"id": "1", "object": "chat.completion.chunk",
            "choices": [{"index": 0, "delta": delta, "finish_reason": finish_reason}]}


def text_delta(text):
    return {"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": text}}


OPENAI = Provider(
    "openai", "sk-proj-" + "madeUp0" * 8, "openai",
    """const stream = client.chat.completions.stream(question).on("content", text => console.log(text));
       console.log((await stream.finalChatCompletion()).choices[0].finish_reason)""",
    first=[chunk({"role": "assistant", "content": "Hello"})],
    rest=[chunk({"content": "there"}), chunk({}, "stop")],
    when_done="stop", when_cut="terminated")
ANTHROPIC = Provider(
    "anthropic", "sk-ant-api03-" + "madeUp0" * 8, "@anthropic-ai/sdk",
    """const stream = client.messages.stream(question).on("text", text => console.log(text));
       console.log((await stream.finalMessage()).stop_reason)""",
    first=[{"type": "message_start", "message": {"id": "1", "role": "assistant", "content": [], "usage": {}}},
           {"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}},
           text_delta("Hello")],
    rest=[text_delta("there"), {"type": "content_block_stop", "index": 0},
          {"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": {"output_tokens": 2}},
          {"type": "message_stop"}],
    when_done="end_turn", when_cut="Connection error.")
each_provider = pytest.mark.parametrize("provider", [OPENAI, ANTHROPIC], ids=lambda provider: provider.preset)


def events(records):
    for record in records:
        name = f"event: {record['type']}\n" if "type" in record else ""
        yield f"{name}data: {json.dumps(record)}\n\n".encode()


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
