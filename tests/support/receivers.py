"""A real mail server and a webhook, on loopback, which keep what they are sent."""

import contextlib
import email
import email.policy
import http.server
import json
import threading
from types import SimpleNamespace

from aiosmtpd.controller import Controller


@contextlib.contextmanager
def mail_server(port):
    messages = []

    async def handle(_server, _session, envelope):
        messages.append(email.message_from_bytes(envelope.content, policy=email.policy.default))
        return "250 OK"

    controller = Controller(SimpleNamespace(handle_DATA=handle), "127.0.0.1", port)
    controller.start()
    try:
        yield messages
    finally:
        controller.stop()


@contextlib.contextmanager
def webhook(port):
    posts = []

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            posts.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(200)
            self.end_headers()

    with http.server.ThreadingHTTPServer(("127.0.0.1", port), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield posts
        finally:
            server.shutdown()
