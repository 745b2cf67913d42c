"""Just enough of a model hub on loopback: one repository, served from a folder."""

import hashlib
import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

COMMIT = "a" * 40


@contextmanager
def hub(folder):
    """Gives its address, and the names of the files that are downloaded."""
    downloaded = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            path, files = self.path.partition("?")[0], sorted(folder.iterdir())
            headers = {"X-Repo-Commit": COMMIT}
            if "/tree/" in path:
                entries = [{"type": "file", "path": f.name, "size": f.stat().st_size, "oid": COMMIT} for f in files]
                status, data = 200, json.dumps(entries).encode()
            elif path.startswith("/api/"):
                siblings = [{"rfilename": file.name} for file in files]
                status, data = 200, json.dumps({"id": "some/model", "sha": COMMIT, "siblings": siblings}).encode()
            elif (file := folder / path.rpartition("/")[2]).is_file():
                status, data = 200, file.read_bytes()
                headers["ETag"] = hashlib.sha256(data).hexdigest()
                downloaded.extend([file.name] * (self.command == "GET"))
            else:
                status, data, headers["X-Error-Code"] = 404, b"", "EntryNotFound"
            self.send_response(status)
            for name, value in {**headers, "Content-Length": str(len(data))}.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(data if self.command == "GET" else b"")

        do_HEAD = do_GET

        def log_message(self, *args):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", downloaded
        finally:
            server.shutdown()
