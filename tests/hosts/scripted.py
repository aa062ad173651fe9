"""A model server that plays a script and records what it is sent.

It speaks OpenAI chat completions (plain and streamed), OpenAI responses, Anthropic messages and Gemini.
"""

import itertools
import json
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class Call:
    name: str
    arguments: dict | str  # a string is the input of a free-form tool
    used: int = 10  # the input tokens to report, which is how a host is led to compact
    namespace: str | None = None  # of an MCP tool, in the Responses API


@dataclass
class Request:
    path: str
    body: dict

    @property
    def results(self) -> list[str]:
        """The text of each tool result, oldest first."""
        found = []
        for item in self.body.get("messages") or self.body.get("input") or self.body.get("contents") or []:
            if item.get("role") == "tool":
                found.append(item["content"])
            elif item.get("type", "").endswith("_call_output"):
                found.append(item["output"])
            elif isinstance(parts := item.get("content") or item.get("parts"), list):
                found += [part["content"] for part in parts if part.get("type") == "tool_result"]
                replies = [part["functionResponse"]["response"] for part in parts if "functionResponse" in part]
                found += [reply.get("output", reply.get("error")) for reply in replies]
        return [text if isinstance(text, str) else "".join(part.get("text", "") for part in text) for text in found]


class ScriptedModel(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.steps, self.requests, self.fault = [], [], None
        self.aside = lambda request: False  # true of requests outside the script, such as for a title
        self.ids = itertools.count(1)

    def answer(self, request):
        if self.aside(request):
            return "aside"
        self.requests.append(request)
        step = self.steps.pop(0) if self.steps else "done"
        try:
            return step(request) if callable(step) else step
        except Exception as fault:  # the rig raises it in the test's thread
            self.fault, self.steps = fault, []
            return "done"


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = Request(self.path, json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        route = self.path.partition("?")[0]
        speak = next((speak for ending, speak in _PROTOCOLS.items() if route.endswith(ending)), None)
        if speak is None:
            return self.send_error(404)
        reply = speak(self.server.answer(request), next(self.server.ids), request.body)
        streamed = isinstance(reply, list)
        data = ("".join(map(_event, reply)) if streamed else json.dumps(reply)).encode()
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream" if streamed else "application/json")
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)
        return None

    def log_message(self, *_):
        pass


def _event(event):
    if isinstance(event, str):
        return f"data: {event}\n\n"
    return (f"event: {event['type']}\n" if "type" in event else "") + f"data: {json.dumps(event)}\n\n"


def _chat(step, number, body):
    message, finish = {"role": "assistant", "content": step}, "stop"
    if isinstance(step, Call):
        function = {"name": step.name, "arguments": json.dumps(step.arguments)}
        call = {"index": 0, "id": f"call_{number}", "type": "function", "function": function}
        message, finish = {"role": "assistant", "content": None, "tool_calls": [call]}, "tool_calls"
    used = getattr(step, "used", 10)
    usage = {"prompt_tokens": used, "completion_tokens": 1, "total_tokens": used + 1}
    head = {"id": f"chat_{number}", "created": 0, "model": body["model"], "usage": usage}
    if body.get("stream"):
        choice = {"index": 0, "delta": message, "finish_reason": finish}
        return [head | {"object": "chat.completion.chunk", "choices": [choice]}, "[DONE]"]
    return head | {"object": "chat.completion", "choices": [{"index": 0, "message": message, "finish_reason": finish}]}


def _responses(step, number, body):
    if not isinstance(step, Call):
        item = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": step}]}
    elif isinstance(step.arguments, str):
        item = {"type": "custom_tool_call", "call_id": f"call_{number}", "name": step.name, "input": step.arguments}
    else:
        arguments = json.dumps(step.arguments)
        item = {"type": "function_call", "call_id": f"call_{number}", "name": step.name, "arguments": arguments}
        if step.namespace:
            item["namespace"] = step.namespace
    used = getattr(step, "used", 10)
    usage = {"input_tokens": used, "output_tokens": 1, "total_tokens": used + 1}
    if not body.get("stream"):
        head = {"id": f"resp_{number}", "object": "response", "created_at": 0, "model": body["model"]}
        return head | {"status": "completed", "output": [item], "usage": usage}
    return [
        {"type": "response.created", "response": {"id": f"resp_{number}"}},
        {"type": "response.output_item.done", "item": item},
        {"type": "response.completed", "response": {"id": f"resp_{number}", "usage": usage}},
    ]


def _messages(step, number, body):
    usage = {"input_tokens": getattr(step, "used", 10), "output_tokens": 1}
    return message_events(reply_blocks(step, number), usage, number, body["model"])


def reply_blocks(step, number):
    """A step as Anthropic's blocks. A list of calls is made in parallel."""
    if isinstance(step, str):
        return [{"type": "text", "text": step}]
    return [
        {"type": "tool_use", "id": f"toolu_{number}_{place}", "name": call.name, "input": call.arguments}
        for place, call in enumerate(step if isinstance(step, list) else [step])
    ]


def message_events(blocks, usage, number, model):
    """Anthropic's stream for a whole reply."""
    message = {"id": f"msg_{number}", "type": "message", "role": "assistant", "model": model, "content": []}
    events = [{"type": "message_start", "message": message | {"usage": usage}}]
    for index, block in enumerate(blocks):
        empty, deltas = _in_pieces(block)
        events.append({"type": "content_block_start", "index": index, "content_block": block | empty})
        events += [{"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas]
        events.append({"type": "content_block_stop", "index": index})
    stop = "tool_use" if blocks[-1]["type"] == "tool_use" else "end_turn"
    return [
        *events,
        {"type": "message_delta", "delta": {"stop_reason": stop}, "usage": usage},
        {"type": "message_stop"},
    ]


def _in_pieces(block):
    """The fields that are empty when a block starts, and the deltas that fill them."""
    if block["type"] == "tool_use":
        return {"input": {}}, [{"type": "input_json_delta", "partial_json": json.dumps(block["input"])}]
    fields = ("thinking", "signature") if block["type"] == "thinking" else ("text",)
    return dict.fromkeys(fields, ""), [{"type": f"{field}_delta", field: block[field]} for field in fields]


def _gemini(step, number, body):
    part = {"functionCall": {"name": step.name, "args": step.arguments}} if isinstance(step, Call) else {"text": step}
    return [{"candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}]}]


_PROTOCOLS = {
    "/chat/completions": _chat,
    "/responses": _responses,
    "/messages": _messages,
    ":streamGenerateContent": _gemini,
}
