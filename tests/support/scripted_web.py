"""A web server whose answers a test can bend. It serves files from memory, as a good one would."""

import contextlib
import posixpath
import re
import socketserver
import ssl
import threading
from dataclasses import dataclass, field
from email.utils import formatdate
from typing import NamedTuple
from urllib.parse import quote, unquote

from tests.support.files import NOON


class Asked(NamedTuple):
    method: str
    path: str
    query: str
    headers: dict  # by their names in lower case


@dataclass
class Answer:
    status: int = 200
    body: bytes = b""
    headers: dict = field(default_factory=dict)  # a value of None leaves a usual one out
    cut_at: int | None = None  # the connection is closed after so many bytes of the body

    def wire(self, method):
        headers = {"Content-Length": len(self.body), **self.headers}
        lines = "".join(f"{k}: {v}\r\n" for k, v in headers.items() if v is not None)
        body = b"" if method == "HEAD" else self.body[: self.cut_at]
        return f"HTTP/1.1 {self.status} X\r\n{lines}\r\n".encode() + body

    @property
    def closes(self):
        return self.cut_at is not None or self.headers.get("Content-Length", 0) is None


def page(html, status=200, **headers):
    return Answer(status, html.encode(), {"Content-Type": "text/html", **headers})


def redirect(url, **headers):
    return Answer(302, b"", {"Location": url, **headers})


def file(content, asked, mtime=NOON):
    headers = {"Last-Modified": formatdate(mtime, usegmt=True)}
    found = re.fullmatch(r"bytes=(\d+)-(\d*)", asked.headers.get("range", ""))
    if not (found and content):
        return Answer(200, content, headers)
    start, last = int(found[1]), min(int(found[2] or len(content)), len(content) - 1)
    headers["Content-Range"] = f"bytes {start}-{last}/{len(content)}"
    return Answer(206, content[start : last + 1], headers)


def usual(files, asked):
    """`files` maps paths to contents. An index has names alone, as Python's server gives."""
    if asked.path in files:
        return file(files[asked.path], asked)
    folder = posixpath.join(asked.path, "")
    below = [path.removeprefix(folder) for path in files if path.startswith(folder)]
    if not below:
        return Answer(404)
    if folder != asked.path:
        return redirect(quote(folder))
    names = sorted({"".join(path.partition("/")[:2]) for path in below})
    links = "".join(f'<li><a href="{quote(name)}">{name}</a>' for name in names)
    return page(f"<html><title>Index of {folder}</title><ul>{links}</ul></html>")


class Handler(socketserver.StreamRequestHandler):
    disable_nagle_algorithm = True

    def handle(self):
        with contextlib.suppress(OSError):
            while (asked := self.read()) and self.respond(asked):
                pass

    def read(self):
        if not (line := self.rfile.readline().decode()):
            return None
        method, target, _ = line.split()
        lines = iter(lambda: self.rfile.readline().decode().strip(), "")
        headers = {name.lower(): value for name, value in (each.split(": ", 1) for each in lines)}
        path, _, query = target.partition("?")
        self.server.asked.append(asked := Asked(method, unquote(path), query, headers))
        return asked

    def answer(self, asked):
        return self.server.bend(asked) or usual(self.server.files, asked)

    def respond(self, asked):
        """Return whether the connection stays open."""
        answer = self.answer(asked)
        self.wfile.write(answer.wire(asked.method))
        return not answer.closes


class _Server(socketserver.ThreadingTCPServer):
    daemon_threads, request_queue_size = True, 64

    def handle_error(self, *_):
        """A client that refuses the certificate is no error."""


@contextlib.contextmanager
def scripted_web(
    files=None, bend=lambda _: None, certificate=None, host="127.0.0.1", handler=Handler
):
    """`bend` is given each request, and returns an answer, or None for the usual one."""
    with _Server((host, 0), handler) as server:
        server.files, server.bend, server.asked = files or {}, bend, []
        server.url = f"{'https' if certificate else 'http'}://{host}:{server.server_address[1]}"
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate)
            server.socket = context.wrap_socket(server.socket, True, do_handshake_on_connect=False)
        threading.Thread(target=server.serve_forever, args=(0.005,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
