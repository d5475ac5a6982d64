"""A scripted model on loopback, speaking the streaming APIs of Claude Code, Codex, Gemini CLI and OpenCode.

A script maps a cue word to tool calls. A conversation whose user text holds the cue gets the next call
that it has no result for. Every other request is answered with plain text.
"""

import itertools
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

_TOKENS = {"input_tokens": 10, "output_tokens": 10}


def objects(value):
    """Every JSON object inside `value`."""
    if isinstance(value, dict):
        yield value
        value = list(value.values())
    for item in value if isinstance(value, list) else ():
        yield from objects(item)


def is_result(item):
    kind = str(item.get("type"))
    return (
        kind.endswith(("tool_result", "call_output")) or "functionResponse" in item or "tool_call_id" in item
    )


def turns(request):
    return request.get("messages") or request.get("input") or request.get("contents") or []


def user_text(request):
    said = [turn.get("content") or turn.get("parts") for turn in turns(request) if turn.get("role") == "user"]
    parts = [part for each in said for part in (each if isinstance(each, list) else [{"text": each}])]
    return " ".join(part.get("text") or "" for part in parts)


def anthropic(call, number):
    if call:
        opening = {"type": "tool_use", "id": f"toolu_{number}", "name": call[0], "input": {}}
        rest = {"type": "input_json_delta", "partial_json": json.dumps(call[1])}
    else:
        opening, rest = {"type": "text", "text": ""}, {"type": "text_delta", "text": "Finished."}
    message = {
        "id": f"msg_{number}",
        "type": "message",
        "role": "assistant",
        "model": "scripted",
        "content": [],
    }
    return [
        {"type": "message_start", "message": {**message, "usage": _TOKENS}},
        {"type": "content_block_start", "index": 0, "content_block": opening},
        {"type": "content_block_delta", "index": 0, "delta": rest},
        {"type": "content_block_stop", "index": 0},
        {
            "type": "message_delta",
            "delta": {"stop_reason": "tool_use" if call else "end_turn"},
            "usage": _TOKENS,
        },
        {"type": "message_stop"},
    ]


def openai(call, number):
    item = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "Finished."}]}
    if call:
        item = {"type": "function_call", "call_id": f"call_{number}", "name": call[0]}
        item["arguments"] = json.dumps(call[1])
    response = {"id": f"response_{number}", "usage": {**_TOKENS, "total_tokens": 20}}
    return [
        {"type": "response.created", "response": response},
        {"type": "response.output_item.done", "item": item},
        {"type": "response.completed", "response": response},
    ]


def google(call, number):
    part = {"functionCall": dict(zip(("name", "args"), call, strict=True))} if call else {"text": "Finished."}
    return [{"candidates": [{"finishReason": "STOP", "content": {"role": "model", "parts": [part]}}]}]


def completions(call, number):
    delta = {"role": "assistant", "content": "Finished."}
    if call:
        function = {"name": call[0], "arguments": json.dumps(call[1])}
        delta = {
            "tool_calls": [{"index": 0, "id": f"call_{number}", "type": "function", "function": function}]
        }
    choice = {"index": 0, "delta": delta, "finish_reason": "tool_calls" if call else "stop"}
    return [{"id": f"chat_{number}", "choices": [choice]}]


_STREAMS = {
    "/messages": anthropic,
    "/responses": openai,
    ":streamGenerateContent": google,
    "/chat/completions": completions,
}


class ModelServer(ThreadingHTTPServer):
    def __init__(self, port, script):
        super().__init__(("127.0.0.1", port), _Handler)
        self.script = script
        self.numbers = itertools.count()
        self.heard = {}  # for each cue, the last request of its conversation
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def next_call(self, request):
        cue = next((cue for cue in self.script if cue in user_text(request)), None)
        if cue is None or not request.get("tools"):
            return None
        self.heard[cue] = json.dumps({name: part for name, part in request.items() if name != "tools"})
        done = sum(map(is_result, objects(turns(request))))
        return next(iter(self.script[cue][done:]), None)


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        endpoint = self.path.partition("?")[0]
        stream = next((stream for ending, stream in _STREAMS.items() if endpoint.endswith(ending)), None)
        if stream is None:
            self.send_error(404)
            return
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        for event in stream(self.server.next_call(request), next(self.server.numbers)):
            name = f"event: {event['type']}\n" if "type" in event else ""
            self.wfile.write(f"{name}data: {json.dumps(event)}\n\n".encode())

    def log_message(self, *_):
        pass
