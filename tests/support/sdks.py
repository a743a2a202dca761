"""The official OpenAI and Anthropic SDKs for node, each with the events of a streamed answer."""
import dataclasses
import json

from lab import CLIENTS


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


def events(records):
    for record in records:
        name = f"event: {record['type']}\n" if "type" in record else ""
        yield f"{name}data: {json.dumps(record)}\n\n".encode()
