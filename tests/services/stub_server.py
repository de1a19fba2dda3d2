"""An HTTP server on loopback that answers as a test tells it to."""

import json
import threading
from contextlib import contextmanager
from http.client import HTTPMessage
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

from kubernetes.client import Configuration

from capsim.clients.kubernetes import KubeClient


class Request(NamedTuple):
    method: str
    path: str
    headers: HTTPMessage
    body: object


@contextmanager
def serving(answer, note=lambda _: None):
    """`answer(method)` gives a status, a body (JSON or bytes) and headers. `note` gets each request. Yields the URL."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            note(Request(self.command, self.path, self.headers, json.loads(sent or "null")))
            status, body, headers = answer(self.command)
            self.send_response(status)
            for name, value in headers.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body if isinstance(body, bytes) else json.dumps(body).encode())

        do_POST = do_PATCH = do_DELETE = do_GET

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def client(url):
    return KubeClient(Configuration(host=url))
