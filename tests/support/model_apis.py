"""Scripted stand-ins for Anthropic's and OpenAI's APIs: a model that takes the steps that a prompt's word names."""
import itertools
import json
from typing import NamedTuple

from lab import Response

FAREWELL = "All steps were tried."


class Write(NamedTuple):
    """A step that makes a file of one line with the agent's own tool. Any other step is a shell command."""
    path: str
    line: str


def event_stream(events):
    pieces = (f"event: {event['type']}\ndata: {json.dumps(event)}\n\n".encode() for event in events)
    return Response(200, pieces, {"Content-Type": "text/event-stream"})


def json_response(value, status=200):
    return Response(status, json.dumps(value), {"Content-Type": "application/json"})


class Model:
    """`scripts` maps a word of a prompt to its steps. `outputs` maps each step to what the agent made of it,
    and `conversations` has the body of each of the main turns."""

    def __init__(self, key, scripts):
        self.key, self.scripts = key, scripts
        self.outputs, self.conversations = {}, []
        self._steps, self._numbers = {}, itertools.count()

    def __call__(self, request):
        if self.key not in (request.headers.get("X-Api-Key"), (request.headers.get("Authorization") or "")[7:]):
            return json_response({"error": {"type": "authentication_error", "message": "wrong key"}}, 401)
        return self.answer(request)

    def next_call(self, prompts, results):
        """An id for, and the text of, the first step of the latest prompt that has no result yet, or None."""
        self.outputs |= {self._steps[call]: output for call, output in results.items()}
        script = next((steps for prompt in reversed(prompts) for word, steps in self.scripts.items() if word in prompt),
                      [])
        step = next((step for step in script if step not in self.outputs), None)
        call = f"call_{next(self._numbers)}"
        self._steps[call] = step
        return step and (call, step)


class Anthropic(Model):
    def answer(self, request):
        if request.path != "/v1/messages":
            return json_response({"error": {"type": "not_found_error", "message": "not scripted"}}, 404)
        body, call = request.json(), None
        if any(tool["name"] == "Bash" for tool in body.get("tools", [])):
            self.conversations.append(request.text)
            blocks = [block for message in body["messages"] if message["role"] == "user" for block in
                      (message["content"] if isinstance(message["content"], list) else [{"text": message["content"]}])]
            call = self.next_call([block["text"] for block in blocks if "text" in block],
                                  {block["tool_use_id"]: str(block["content"]) for block in blocks
                                   if "tool_use_id" in block})
        if call:
            identifier, step = call
            tool, arguments = (("Write", {"file_path": step.path, "content": f"{step.line}\n"})
                               if isinstance(step, Write) else ("Bash", {"command": step}))
            block = {"type": "tool_use", "id": identifier, "name": tool, "input": {}}
            delta = {"type": "input_json_delta", "partial_json": json.dumps(arguments)}
        else:
            block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": FAREWELL}
        return event_stream([
            {"type": "message_start", "message": {
                "id": f"msg_{next(self._numbers)}", "type": "message", "role": "assistant", "model": body["model"],
                "content": [], "usage": {"input_tokens": 10, "output_tokens": 1}}},
            {"type": "content_block_start", "index": 0, "content_block": block},
            {"type": "content_block_delta", "index": 0, "delta": delta},
            {"type": "content_block_stop", "index": 0},
            {"type": "message_delta", "delta": {"stop_reason": "tool_use" if call else "end_turn"},
             "usage": {"output_tokens": 5}},
            {"type": "message_stop"}])


class OpenAI(Model):
    """Serves both api.openai.com and chatgpt.com."""

    def answer(self, request):
        if not request.path.endswith("/responses"):
            return json_response({"error": {"message": "not scripted"}}, 404)
        self.conversations.append(request.text)
        items = request.json()["input"]
        call = self.next_call([str(item["content"]) for item in items if item.get("role") == "user"],
                              {item["call_id"]: str(item["output"]) for item in items if "output" in item})
        if call:
            # Codex offers its tools to a script.
            identifier, step = call
            tool, argument = (
                ("apply_patch", f"*** Begin Patch\n*** Add File: {step.path}\n+{step.line}\n*** End Patch")
                if isinstance(step, Write) else ("exec_command", {"cmd": step, "yield_time_ms": 30000}))
            item = {"type": "custom_tool_call", "call_id": identifier, "name": "exec",
                    "input": f"text(await tools.{tool}({json.dumps(argument)}))"}
        else:
            item = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": FAREWELL}]}
        response = {"id": f"resp_{next(self._numbers)}"}
        return event_stream([
            {"type": "response.created", "response": response},
            {"type": "response.output_item.done", "item": item},
            {"type": "response.completed",
             "response": response | {"usage": {"input_tokens": 10, "output_tokens": 5, "total_tokens": 15}}}])
