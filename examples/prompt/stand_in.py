"""A STAND-IN for a model server. There is no model in it, and its answers say nothing about real ones.

It speaks the chat completions protocol, and follows only such lines of the system prompt:

    If the message mentions "refund" or "invoice", answer billing.
    Otherwise answer other.
"""

import json
import re
from http.server import BaseHTTPRequestHandler, HTTPServer

PORT = 8377


def answer(prompt, message):
    """Return the answer of the first line that fits the message."""
    for line in prompt.lower().splitlines():
        label = re.search(r"answer (\w+)", line)
        is_mentioned = any(word in message.lower() for word in re.findall(r'"([^"]+)"', line))
        if label and (is_mentioned or line.startswith("otherwise")):
            return label[1]
    return "no idea"


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        prompt, message = (part["content"] for part in request["messages"])
        reply = {"model": "stand-in", "choices": [{"message": {"content": answer(prompt, message)}}]}
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps(reply).encode())

    def log_message(self, *_):
        """Keep the terminal quiet."""


server = HTTPServer(("127.0.0.1", PORT), Handler)
print(f"A stand-in for a model is listening on port {PORT}.", flush=True)
server.serve_forever()
