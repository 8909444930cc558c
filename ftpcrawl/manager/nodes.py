"""The places where a job can run: this machine's processes, or a scrapyd server."""

import contextlib
import json
import os
import re
import socket
import subprocess
import time
from typing import Any, NamedTuple, Protocol
from urllib.parse import unquote, urlsplit

import requests
from requests.auth import HTTPBasicAuth

from ftpcrawl.config.options import FIELDS, SHARED_WITH_NODES, Options, setting_text, variable_of
from ftpcrawl.processes import Process, spawn

_JOBS_PER_CORE = 4  # a crawl mostly waits for its server
_JOBS_PER_SCRAPYD = 8
_REPLY_SECONDS = 3
_SHUTDOWN_SECONDS = 20
_PROJECT = "ftpcrawl"


class NodeError(Exception):
    pass


class Runs(NamedTuple):
    """The ids of a node's unfinished runs."""

    running: set[str]
    pending: set[str]


class Node(Protocol):
    name: str

    @property
    def places(self) -> int: ...

    def load(self) -> Runs: ...

    def start(self, run: str, title: str, arguments: dict[str, str]) -> None: ...

    def cancel(self, run: str) -> None: ...

    def close(self) -> None: ...


def nodes_of(options: Options) -> list[Node]:
    if not options.scrapyd:
        return [LocalNode(options)]
    return [ScrapydNode(url, options) for url in options.scrapyd.split(",")]


class LocalNode:
    def __init__(self, options: Options) -> None:
        # A later manager on this machine does not know these processes, so it is another node.
        self.name = f"{socket.gethostname()} process {os.getpid()}"
        self.options = options
        self._processes: dict[str, Process] = {}
        self._deadlines: dict[Process, float] = {}  # of those that were asked to end

    @property
    def places(self) -> int:
        return self.options.node_jobs or _JOBS_PER_CORE * len(os.sched_getaffinity(0))

    def load(self) -> Runs:
        for process in [p for p, at in self._deadlines.items() if at <= time.monotonic()]:
            process.kill()  # one that hangs would keep its place for ever
            del self._deadlines[process]
        self._processes = {run: p for run, p in self._processes.items() if p.poll() is None}
        return Runs(set(self._processes), set())

    def start(self, run: str, title: str, arguments: dict[str, str]) -> None:
        as_job = json.dumps({**arguments, "_job": run})
        log_name = re.sub(r"[^\w.@-]+", "_", title)[:200]
        try:
            self._processes[run] = spawn(self.options, log_name, "crawl", f"--as-job={as_job}")
        except OSError as error:
            raise NodeError(f"a process could not be started ({error})") from None

    def cancel(self, run: str) -> None:
        if process := self._processes.get(run):
            process.terminate()
            self._deadlines[process] = time.monotonic() + _SHUTDOWN_SECONDS

    def close(self) -> None:
        """An interrupted crawl is resumed by the next manager."""
        for run in self._processes:
            self.cancel(run)
        deadline = time.monotonic() + _SHUTDOWN_SECONDS
        for process in self._processes.values():
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(deadline - time.monotonic())
            process.kill()


class ScrapydNode:
    def __init__(self, url: str, options: Options) -> None:
        parts = urlsplit(url)
        self.name = parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl()
        self.places = options.node_jobs or _JOBS_PER_SCRAPYD
        self._settings = [
            f"{variable_of(name)}={setting_text(value)}"
            for name in SHARED_WITH_NODES
            if (value := getattr(options, name)) != FIELDS[name].default or name == "lease_seconds"
        ]
        self._session = requests.Session()
        self._session.trust_env = False  # a proxy for the web must not get the node's password
        if parts.username is not None:
            login = (unquote(each or "").encode() for each in (parts.username, parts.password))
            self._session.auth = HTTPBasicAuth(*login)

    def load(self) -> Runs:
        jobs = self._ask("GET", "listjobs")
        return Runs({job["id"] for job in jobs["running"]}, {job["id"] for job in jobs["pending"]})

    def start(self, run: str, title: str, arguments: dict[str, str]) -> None:
        job = {"project": _PROJECT, "spider": "ftp", "jobid": run, "setting": self._settings}
        self._ask("POST", "schedule", **job, **arguments)

    def cancel(self, run: str) -> None:
        self._ask("POST", "cancel", project=_PROJECT, job=run)

    def close(self) -> None:
        self._session.close()

    def _ask(self, method: str, endpoint: str, **form: Any) -> Any:
        url = f"{self.name}/{endpoint}.json"
        # For its first job, scrapyd runs the egg to list its spiders.
        patience = (_REPLY_SECONDS, _REPLY_SECONDS * (5 if endpoint == "schedule" else 1))
        try:
            response = self._session.request(method, url, data=form, timeout=patience)
            if response.status_code == 401:
                raise NodeError("it refused the user and password")
            answer = response.json()
        except requests.JSONDecodeError:
            raise NodeError("it does not answer as scrapyd does") from None
        except requests.RequestException:
            raise NodeError("it does not answer") from None
        if answer.get("status") != "ok":
            raise NodeError(f"it said: {str(answer.get('message')).strip()[-200:]}")
        return answer
