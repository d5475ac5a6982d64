"""A loopback stand-in for Telegram's Bot API."""

import contextlib
import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

TOKEN = "123456:TEST-secret_token"


class Telegram(HTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.answers = []  # (status, body) for the next requests; after those, it accepts
        self.requests = []  # (path, JSON)
        self.messages = []  # the texts that it accepted

    def settings(self):
        return {"telegram_token": TOKEN, "telegram_chat": 42, "telegram_url": self.url}


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append((self.path, message))
        if self.server.answers:
            status, body = self.server.answers.pop(0)
        else:
            status, body = 200, {"ok": True, "result": {}}
            self.server.messages.append(message.get("text"))
        self.send_response(status)
        self.send_header("Location", f"{self.server.url}/elsewhere")
        self.end_headers()
        self.wfile.write((body if isinstance(body, str) else json.dumps(body)).encode())

    def log_message(self, *args):
        pass


def rate_limit(seconds):
    return 429, {"ok": False, "description": "Too Many Requests", "parameters": {"retry_after": seconds}}


@contextlib.contextmanager
def serving(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with Telegram() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
