"""Enough of a Kubernetes API on loopback to make pods that never run, and to fail in each way."""

import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

TOKEN = "token-0123456789abcdef"


class ApiServer(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.objects = {"pods": {}, "jobs": {}}
        self.created = []
        self.pod_status = {}
        """What a watch then reports of each pod."""
        self.refusals = {}
        """By method and the path's end, a list of a status and a message. Each is used once."""
        self.denied_verbs = set()
        self.is_down = False
        self.goes_down_after_a_pod = False
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def kubeconfig(self, token=TOKEN):
        return json.dumps(
            {
                "current-context": "here",
                "contexts": [{"name": "here", "context": {"cluster": "c", "user": "u", "namespace": "team"}}],
                "clusters": [{"name": "c", "cluster": {"server": f"http://127.0.0.1:{self.server_port}"}}],
                "users": [{"name": "u", "user": {"token": token}}],
            }
        )

    def answer(self, method, path, query, body):
        if refusals := self.refusals.get((method, path.rpartition("/")[2])):
            status, message = refusals.pop(0)
            return status, {"message": message}
        if path == "/version":
            return 200, {"gitVersion": "v1.34.0"}
        if path.endswith("reviews"):
            return 201, {"status": {"allowed": body["spec"]["resourceAttributes"]["verb"] not in self.denied_verbs}}
        kind, _, name = path.partition("/namespaces/team/")[2].partition("/")
        objects = self.objects[kind]
        if method == "POST":
            body["metadata"] |= {"uid": f"uid-{len(self.created)}", "resourceVersion": "1"}
            if "dryRun" not in query:
                objects[body["metadata"]["name"]] = body
                self.created.append(body)
                self.is_down = self.goes_down_after_a_pod and kind == "pods"
            return 201, body
        if "watch" in query:
            time.sleep(0.02)
            pod = objects.get(query["fieldSelector"][0].partition("=")[2])
            return 200, {"type": "MODIFIED", "object": pod | {"status": self.pod_status}} if pod else {"type": "ERROR"}
        if not name:
            return 200, {"items": [] if "fieldSelector" in query else list(objects.values())}
        if name not in objects:
            return 404, {"message": "not found"}
        if method == "PATCH":
            objects[name]["spec"] |= body["spec"]
        return 200, objects.pop(name) if method == "DELETE" else objects[name]


class _Handler(BaseHTTPRequestHandler):
    def handle_any(self):
        body, url = self.rfile.read(int(self.headers.get("Content-Length", 0))), urlsplit(self.path)
        if self.server.is_down:
            return
        status, reply = 401, {"message": "Unauthorized"}
        if self.headers.get("Authorization") == f"Bearer {TOKEN}":
            status, reply = self.server.answer(self.command, url.path, parse_qs(url.query), json.loads(body or "{}"))
        self.send_response(status)
        self.send_header("Content-Length", str(len(data := json.dumps(reply).encode() + b"\n")))
        self.end_headers()
        self.wfile.write(data)

    do_GET = do_POST = do_PATCH = do_DELETE = handle_any

    def log_message(self, *_):
        pass
