"""A scripted OpenAI-compatible endpoint on loopback, and the replies that scripts are made of."""

import itertools
import json
import threading
from collections.abc import Iterable
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

_CALL_NUMBERS = itertools.count(1)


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


def tool_calls(*calls, text=None, usage=None):
    """A reply with native tool calls, each a name and its arguments: a dict, or text as the model wrote it."""
    reply = completion(text, "tool_calls", usage or {"prompt_tokens": 10, "completion_tokens": 10})
    reply.body["choices"][0]["message"]["tool_calls"] = [
        {
            "id": f"call_{next(_CALL_NUMBERS)}",
            "type": "function",
            "function": {"name": name, "arguments": arguments if isinstance(arguments, str) else json.dumps(arguments)},
        }
        for name, arguments in calls
    ]
    return reply


def delta(finish_reason=None, **fields):
    return {"choices": [{"index": 0, "delta": fields, "finish_reason": finish_reason}]}


@dataclass
class Stream:
    """Events that are sent one by one, as `chunks` yields them. `hung_up` is set if the client leaves early."""

    chunks: Iterable
    hung_up: threading.Event = field(default_factory=threading.Event)


def error(status, message, **fields):
    return Raw(status, {"error": {"message": message, **fields}}, {"retry-after-ms": "1"})


class Endpoint:
    """Gives the replies in order: each a text, a `Raw`, a `Stream`, or a function of the request's body.

    A last function stays. A completion is streamed if the request asks for that, unless `streams` is false.
    """

    def __init__(self, *replies, keep_requests=True, streams=True):
        self.replies = list(replies)
        self.requests = []
        self.headers = []
        self._streams = streams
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
            reply = completion(reply, usage=usage)
        if self._streams and body.get("stream") and _is_completion(reply):
            events = b"".join(map(_event, [*_chunks(reply.body, body), "[DONE]"]))
            return Raw(200, events.decode(), {"Content-Type": "text/event-stream", **reply.headers})
        return reply


def _is_completion(reply):
    whole = isinstance(reply, Raw) and reply.length is None and isinstance(reply.body, dict)
    return whole and reply.body.get("object") == "chat.completion"


def _chunks(whole, request):
    choice = whole["choices"][0]
    for name in ("reasoning_content", "content"):
        for piece in _pieces(choice["message"].get(name) or ""):
            yield delta(**{name: piece})
    for index, each in enumerate(choice["message"].get("tool_calls", ())):
        yield delta(tool_calls=[{**each, "index": index, "function": {"name": each["function"]["name"]}}])
        for piece in _pieces(each["function"]["arguments"]):
            yield delta(tool_calls=[{"index": index, "function": {"arguments": piece}}])
    yield delta(choice["finish_reason"])
    if request.get("stream_options", {}).get("include_usage"):
        yield {"choices": [], "usage": whole["usage"]}


def _pieces(text):
    size = len(text) // 4 + 1
    return [text[start : start + size] for start in range(0, len(text), size)]


def _event(chunk):
    return f"data: {chunk if isinstance(chunk, str) else json.dumps(chunk)}\n\n".encode()


class _Server(ThreadingHTTPServer):
    request_queue_size = 1024

    def handle_error(self, request, client_address):
        """Clients are killed on purpose."""


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        known = self.path.partition("?")[0] == ("/v1/responses" if "input" in body else "/v1/chat/completions")
        raw = self.server.endpoint.respond(body, dict(self.headers)) if known else error(404, "no such route")
        if isinstance(raw, Stream):
            self._stream(raw)
            return
        data = (raw.body if isinstance(raw.body, str) else json.dumps(raw.body)).encode()
        self.send_response(raw.status)
        for name, value in {"Content-Type": "application/json", **raw.headers}.items():
            self.send_header(name, value)
        self.send_header("Content-Length", str(raw.length or len(data)))
        self.end_headers()
        self.wfile.write(data)
        self.close_connection = raw.length is not None

    def _stream(self, stream):
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.send_header("Connection", "close")
        self.end_headers()
        try:
            for chunk in stream.chunks:
                self.wfile.write(_event(chunk))
        except OSError:
            stream.hung_up.set()

    def log_message(self, *args):
        pass
