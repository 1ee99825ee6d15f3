"""A scripted model on loopback. It speaks Anthropic Messages, OpenAI Responses and Chat Completions, and Gemini."""

import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

INPUT, OUTPUT = 1000, 50
# The status, and then the kind and the message in the words of Anthropic, OpenAI and Google.
ERRORS = {
    "rate_limit": (
        429,
        ("rate_limit_error", "This request would exceed your organization's rate limit."),
        ("rate_limit_exceeded", "Rate limit reached for requests per min."),
        ("RESOURCE_EXHAUSTED", "You exceeded your current quota, please check your plan and billing details."),
    ),
    "bad_key": (
        401,
        ("authentication_error", "invalid x-api-key"),
        ("invalid_api_key", "Incorrect API key provided."),
        ("UNAUTHENTICATED", "API key not valid. Please pass a valid API key."),
    ),
    "unknown_model": (
        404,
        ("not_found_error", "model: scripted"),
        ("model_not_found", "The model does not exist or you do not have access to it."),
        ("NOT_FOUND", "models/scripted is not found for API version v1beta."),
    ),
}


class Model(ThreadingHTTPServer):
    """Makes the tool `calls` one by one, and then gives the `answer`; or fails, or hangs, as `fault` says.

    A call may be a function of the request, which is asked again until it returns None, or a text to reply with.
    """

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.calls, self.answer, self.fault, self.requests = [], "", None, []
        self.closing = threading.Event()
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def next_step(self, request):
        """The tool call to make, if any, and the text to say."""
        while self.calls and callable(self.calls[0]):
            if call := self.calls[0](request):
                return call, self.answer
            self.calls.pop(0)
        if self.calls and isinstance(self.calls[0], str):
            return None, self.calls.pop(0)
        # A request with no tools is a side job, such as finding a title.
        return self.calls.pop(0) if self.calls and request.get("tools") else None, self.answer

    def close(self):
        self.closing.set()
        self.shutdown()
        self.server_close()


def anthropic(call, text):
    block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": text}
    if call:
        block = {"type": "tool_use", "id": f"toolu_{time.time_ns()}", "name": call[0], "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(call[1])}
    message = {"id": f"msg_{time.time_ns()}", "role": "assistant", "model": "claude-sonnet-4-5", "content": []}
    stop = {"stop_reason": "tool_use" if call else "end_turn"}
    return [
        {"type": "message_start", "message": message | {"usage": {"input_tokens": INPUT, "output_tokens": 1}}},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": stop, "usage": {"output_tokens": OUTPUT}},
        {"type": "message_stop"},
    ]


def responses(call, text):
    item = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": text}]}
    if call:
        item = {"type": "function_call", "call_id": f"c{time.time_ns()}", "name": call[0]}
        item["arguments"] = json.dumps(call[1])
    usage = {"input_tokens": INPUT, "output_tokens": OUTPUT, "total_tokens": INPUT + OUTPUT}
    return [
        {"type": "response.created", "response": {"id": "r"}},
        {"type": "response.output_item.done", "item": item},
        {"type": "response.completed", "response": {"id": "r", "usage": usage}},
    ]


def chat(call, text, stream):
    message = {"role": "assistant", "content": text}
    if call:
        function = {"name": call[0], "arguments": json.dumps(call[1])}
        message["tool_calls"] = [{"index": 0, "id": f"c{time.time_ns()}", "type": "function", "function": function}]
    choice = {"index": 0, "delta" if stream else "message": message, "finish_reason": "tool_calls" if call else "stop"}
    usage = {"prompt_tokens": INPUT, "completion_tokens": OUTPUT, "total_tokens": INPUT + OUTPUT}
    return [{"id": "c", "created": 1, "model": "gpt-4o", "choices": [choice], "usage": usage}]


def gemini(call, text):
    part = {"functionCall": {"name": call[0], "args": call[1]}} if call else {"text": text}
    usage = {"promptTokenCount": INPUT, "candidatesTokenCount": OUTPUT, "totalTokenCount": INPUT + OUTPUT}
    candidate = {"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}
    return [{"candidates": [candidate], "usageMetadata": usage}]


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        model = self.server
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        model.requests.append(request | {"path": self.path, "headers": str(self.headers)})
        maker = 0 if "/messages" in self.path else 2 if "/models/" in self.path else 1
        if model.fault == "hang":
            model.closing.wait()
            return
        if model.fault:
            status, *wordings = ERRORS[model.fault]
            kind, message = wordings[maker]
            error = {"code": status, "status": kind} if maker == 2 else {"type": kind, "code": kind}
            self.reply(status, "application/json", json.dumps({"type": "error", "error": error | {"message": message}}))
            return
        call, text = model.next_step(request)
        stream = request.get("stream") or "alt=sse" in self.path
        if maker == 1 and "/responses" not in self.path:
            events = chat(call, text, stream)
        else:
            events = (anthropic, responses, gemini)[maker](call, text)
        if stream:
            frames = (f"event: {e['type']}\n" if "type" in e else "" for e in events)
            body = "".join(f"{name}data: {json.dumps(event)}\n\n" for name, event in zip(frames, events, strict=True))
            self.reply(200, "text/event-stream", body)
        else:
            self.reply(200, "application/json", json.dumps(events[0]))

    def reply(self, status, kind, body):
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(body.encode())))
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *_):
        pass
