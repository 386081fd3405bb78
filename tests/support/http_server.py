"""A server on loopback that answers with a function, and remembers what it was asked."""

import json
import threading
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote, urlsplit


@dataclass(frozen=True)
class Request:
    method: str
    #: As it was on the wire.
    target: str
    headers: dict = field(default_factory=dict)
    body: bytes = b""

    @property
    def path(self):
        return [unquote(part) for part in urlsplit(self.target).path.split("/")[1:]]

    @property
    def query(self):
        return dict(parse_qsl(urlsplit(self.target).query, keep_blank_values=True))

    @property
    def json(self):
        return json.loads(self.body)


@dataclass
class Server:
    #: Takes a Request. Gives `(status, body)` or `(status, body, headers)`, or None to hang up.
    #: It may also give an iterator of bytes, which are the whole reply, status line and all.
    #: A body is JSON data, text, or an iterator of bytes.
    answer: object
    url: str = ""
    requests: list = field(default_factory=list)
    #: Set when the server is stopping, for an answer that wants to hang.
    stopping: threading.Event = field(default_factory=threading.Event)

    def sent(self, method):
        return [request for request in self.requests if request.method == method]


@contextmanager
def serving(answer, tls=None):
    server = Server(answer)

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        disable_nagle_algorithm = True

        def respond(self):
            body = self.rfile.read(int(self.headers.get("content-length", 0)))
            headers = {name.lower(): value for name, value in self.headers.items()}
            server.requests.append(request := Request(self.command, self.path, headers, body))
            reply = server.answer(request)
            if reply is None:
                self.close_connection = True
            else:
                with suppress(OSError):
                    _write(self, *reply) if isinstance(reply, tuple) else self.wfile.writelines(reply)

        do_GET = do_POST = do_DELETE = respond  # noqa: N815

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as listener:
        if tls:
            listener.socket = tls.wrap_socket(listener.socket, server_side=True)
        server.url = f"{'https' if tls else 'http'}://127.0.0.1:{listener.server_port}"
        threading.Thread(target=listener.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.stopping.set()
            listener.shutdown()


def _write(handler, status, body, headers=None):
    handler.send_response(status)
    for name, value in (headers or {}).items():
        handler.send_header(name, value)
    if isinstance(body, dict | list | str):
        content = (body if isinstance(body, str) else json.dumps(body)).encode()
        handler.send_header("content-type", "text/html" if isinstance(body, str) else "application/json")
        handler.send_header("content-length", str(len(content)))
        body = [content]
    else:
        handler.send_header("connection", "close")
    handler.end_headers()
    for chunk in body:
        handler.wfile.write(chunk)
