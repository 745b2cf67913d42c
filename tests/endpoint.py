"""A scripted OpenAI-compatible endpoint on loopback, and the replies that scripts are made of."""

import json
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def call(expert, instruction):
    return f'Expert {expert}:\n"""\n{instruction}\n"""'


def final(answer):
    return f'>> FINAL ANSWER:\n"""\n{answer}\n"""'


@dataclass
class Raw:
    """A response as it goes on the wire. `length` may promise more than `body` holds."""

    status: int
    body: object
    headers: dict = field(default_factory=dict)
    length: int | None = None


def completion(text, finish_reason="stop", usage=None, **more):
    choice = {"index": 0, "message": {"role": "assistant", "content": text}, "finish_reason": finish_reason}
    return Raw(200, {"id": "c", "object": "chat.completion", "choices": [choice], "usage": usage, **more})


def error(status, message, **fields):
    return Raw(status, {"error": {"message": message, **fields}}, {"retry-after-ms": "1"})


class Endpoint:
    """Gives the replies in order: each a text, a `Raw`, or a function of the request's body. A last function stays."""

    def __init__(self, *replies, keep_requests=True):
        self.replies = list(replies)
        self.requests = []
        self.headers = []
        self._keep = keep_requests
        self._lock = threading.Lock()
        self._server = _Server(("127.0.0.1", 0), _Handler)
        self._server.endpoint = self
        self.url = f"http://127.0.0.1:{self._server.server_port}/v1"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *failure):
        self._server.shutdown()
        self._server.server_close()

    def respond(self, body, headers):
        with self._lock:
            if self._keep:
                self.requests.append(body)
                self.headers.append(headers)
            if not self.replies:
                return error(400, "the script has no reply left")
            stays = len(self.replies) == 1 and callable(self.replies[0])
            reply = self.replies[0] if stays else self.replies.pop(0)
        reply = reply(body) if callable(reply) else reply
        if isinstance(reply, str):
            usage = {"prompt_tokens": len(json.dumps(body["messages"])) // 4, "completion_tokens": len(reply) // 4}
            return completion(reply, usage=usage)
        return reply


class _Server(ThreadingHTTPServer):
    request_queue_size = 1024

    def handle_error(self, request, client_address):
        """Clients are killed on purpose."""


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        known = self.path == "/v1/chat/completions"
        raw = self.server.endpoint.respond(body, dict(self.headers)) if known else error(404, "no such route")
        data = (raw.body if isinstance(raw.body, str) else json.dumps(raw.body)).encode()
        self.send_response(raw.status)
        for name, value in {"Content-Type": "application/json", **raw.headers}.items():
            self.send_header(name, value)
        self.send_header("Content-Length", str(raw.length or len(data)))
        self.end_headers()
        self.wfile.write(data)
        self.close_connection = raw.length is not None

    def log_message(self, *args):
        pass
