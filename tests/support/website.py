"""`ftpcrawl serve` as a child process, and clients for it."""

import contextlib
import os
import re
import shutil
import socket
import subprocess
import tempfile
import threading
import time
from pathlib import Path

import httpx
import uvicorn

from ftpcrawl.catalog.db.embedded.packages import cached, unpack_debian
from ftpcrawl.config.operators import Operators
from ftpcrawl.config.options import Options
from tests.support import forking

OPERATOR = ("olga", "correct horse")


def wait_until(condition, seconds=60):
    """For what another process does in its own time. Return the condition's value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "it did not happen in time"
        time.sleep(0.05)
    return value


class Visitor(httpx.Client):
    def __init__(self, url, address=None):
        # The server believes this header from loopback, where a reverse proxy would be.
        headers = {"X-Forwarded-For": address} if address else {}
        headers["Cache-Control"] = "no-cache"  # tests ask the instant after they have written
        super().__init__(base_url=url, headers=headers, timeout=30, trust_env=False)

    def submit(self, path, page=None, **fields):
        """Post the form that is on `page`."""
        token = re.search(r'name="csrf" value="(.*?)"', self.get(page or path).text)[1]
        return self.post(path, data={"csrf": token, **fields}, follow_redirects=True)

    def search(self, query, **more):
        def once_indexed():
            response = self.get("/api/search", params={"q": query, **more})
            assert response.status_code == 200, response.text
            return not (answer := response.json())["is_behind"] and answer

        return wait_until(once_indexed)

    def paths(self, query, **more):
        return sorted(hit["path"] for hit in self.search(query, limit=1_000, **more)["hits"])


class Website:
    """It is the installed program, unless it `is_forked`, which saves a second of imports."""

    def __init__(self, commands, *arguments, is_forked=False):
        self._commands, self._arguments = commands, ["serve", "--port=0", *arguments]
        self._is_forked = is_forked
        self._stack = contextlib.ExitStack()

    def __enter__(self):
        with self._stack:
            scratch = self._stack.enter_context(tempfile.TemporaryDirectory())
            output, self._log = outputs = [Path(scratch, name) for name in ("stdout", "stderr")]
            self.process = self._start(outputs)
            self._stack.callback(self.process.kill)
            wait_until(lambda: "/\n" in output.read_text() or self._status(0) is not None, 300)
            found = re.search(r"http://\S+(?=/)", output.read_text())
            assert found, self.log()
            self.url = found[0]
            self.visitor = self.client()
            wait_until(lambda: "being built" not in self.visitor.get("/api/sites").text)
            self._stack = self._stack.pop_all()
        return self

    def __exit__(self, *_):
        with self._stack:
            self.process.terminate()
            status, log = self._status(60), self.log()
        assert "Traceback" not in log, log
        assert status == 0, log

    def _start(self, outputs):
        with outputs[0].open("a") as stdout, outputs[1].open("a") as stderr:
            if self._is_forked:
                return forking.start(self._arguments, self._commands.environment, outputs)
            return self._commands.start("ftpcrawl", *self._arguments, stdout=stdout, stderr=stderr)

    def _status(self, seconds):
        """Return None if it has not ended by then."""
        if self._is_forked:
            self.process.join(seconds)
            return self.process.exitcode
        with contextlib.suppress(subprocess.TimeoutExpired):
            return self.process.wait(seconds)
        return None

    def log(self):
        return self._log.read_text()

    def forget_log(self):
        self._log.write_text("")

    def client(self, address=None):
        return self._stack.enter_context(Visitor(self.url, address))

    def add_operator(self):
        operators = Operators(Options(home=self._commands.environment["FTPCRAWL_HOME"]))
        if not operators.names():
            operators.add(*OPERATOR)

    def login(self):
        self.add_operator()
        return OPERATOR

    def operator(self):
        self.add_operator()
        client = self.client()
        client.submit("/login", name=OPERATOR[0], password=OPERATOR[1])
        return client


@contextlib.contextmanager
def serving(app, **options):
    """In this process, for a test that must patch it. Yields the port."""
    server = uvicorn.Server(uvicorn.Config(app, lifespan="off", log_config=None, **options))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            yield port
        finally:
            server.should_exit = True
            thread.join()


@contextlib.contextmanager
def chromium():
    """Debian's, headless. If it is not installed, it is unpacked into the cache."""
    from playwright.sync_api import sync_playwright

    path, environment = shutil.which("chromium"), dict(os.environ)
    if not path:
        root = cached("chromium", lambda root: unpack_debian(["chromium"], root))
        folders = [*root.glob("usr/lib/*-linux-*"), *root.glob("usr/lib/*-linux-*/pulseaudio")]
        environment["LD_LIBRARY_PATH"] = ":".join(map(str, [*folders, *root.glob("lib/*-linux-*")]))
        path = root / "usr/lib/chromium/chromium"
    offline = ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--no-proxy-server"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, env=environment, args=offline)
