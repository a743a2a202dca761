"""Scripted stand-ins for Anthropic's and OpenAI's APIs: a model that runs the commands that a prompt's word names."""
import itertools
import json

from lab import Response

FAREWELL = "All steps were tried."


def event_stream(events):
    pieces = (f"event: {event['type']}\ndata: {json.dumps(event)}\n\n".encode() for event in events)
    return Response(200, pieces, {"Content-Type": "text/event-stream"})


def json_response(value, status=200):
    return Response(status, json.dumps(value), {"Content-Type": "application/json"})


class Model:
    """`scripts` maps a word of a prompt to shell commands. `outputs` maps each command to what the agent made of it,
    and `conversations` has the body of each of the main turns."""

    def __init__(self, key, scripts):
        self.key, self.scripts = key, scripts
        self.outputs, self.conversations = {}, []
        self._commands, self._numbers = {}, itertools.count()

    def __call__(self, request):
        if self.key not in (request.headers.get("X-Api-Key"), (request.headers.get("Authorization") or "")[7:]):
            return json_response({"error": {"type": "authentication_error", "message": "wrong key"}}, 401)
        return self.answer(request)

    def next_call(self, prompts, results):
        """The id and command of the first step of the latest prompt that has no result yet, or None."""
        self.outputs |= {self._commands[call]: output for call, output in results.items()}
        script = next((steps for prompt in reversed(prompts) for word, steps in self.scripts.items() if word in prompt),
                      [])
        command = next((step for step in script if step not in self.outputs), None)
        call = f"call_{next(self._numbers)}"
        self._commands[call] = command
        return command and (call, command)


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
            block = {"type": "tool_use", "id": call[0], "name": "Bash", "input": {}}
            delta = {"type": "input_json_delta", "partial_json": json.dumps({"command": call[1]})}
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
            item = {"type": "function_call", "call_id": call[0], "name": "exec_command",
                    "arguments": json.dumps({"cmd": call[1], "yield_time_ms": 30000})}
        else:
            item = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": FAREWELL}]}
        response = {"id": f"resp_{next(self._numbers)}"}
        return event_stream([
            {"type": "response.created", "response": response},
            {"type": "response.output_item.done", "item": item},
            {"type": "response.completed",
             "response": response | {"usage": {"input_tokens": 10, "output_tokens": 5, "total_tokens": 15}}}])
