"""`ftpcrawl serve`."""

import contextlib
import ctypes
import ipaddress
import re
import socket
import threading

import uvicorn

from ftpcrawl import reactor
from ftpcrawl.cli.arguments import ServeArguments
from ftpcrawl.cli.terminal import log_to_standard_error
from ftpcrawl.config.options import Options
from ftpcrawl.errors import FtpcrawlError, UsageError
from ftpcrawl.manager.keeper import keeping_database
from ftpcrawl.manager.service import Manager
from ftpcrawl.model.urls import bracketed
from ftpcrawl.tuning import raise_descriptor_limit
from ftpcrawl.web.app import create_app
from ftpcrawl.web.connections import ImpatientHttp
from ftpcrawl.web.localonly import LocalOnly
from ftpcrawl.web.services import Services

_MOST_CONNECTIONS = 2_000
_SHUTDOWN_SECONDS = 5
_M_ARENA_MAX = -8


def serve(arguments: ServeArguments) -> None:
    prefix = f"/{arguments.prefix.strip('/')}".rstrip("/")
    if not re.fullmatch(r"(?:/[\w~-][\w.~-]*)*", prefix, re.ASCII):
        raise UsageError("--prefix is a path like /ftp or /services/ftp.")
    services = Services(Options.load())
    listener = _listen(arguments.host, arguments.port)
    raise_descriptor_limit()
    _share_heaps()
    log_to_standard_error()
    host, port = listener.getsockname()[:2]
    app = create_app(services, prefix)
    if arguments.local_names or (ipaddress.ip_address(host).is_loopback and not arguments.prefix):
        app.add_middleware(LocalOnly, own_name=arguments.host)
    config = uvicorn.Config(
        app,
        http=ImpatientHttp,
        lifespan="off",
        ws="none",
        log_config=None,
        access_log=False,  # it would tie each query to a visitor's address
        server_header=False,
        limit_concurrency=_MOST_CONNECTIONS,
        timeout_graceful_shutdown=_SHUTDOWN_SECONDS,
    )
    manager = Manager()
    managing = threading.Thread(target=manager.run)

    async def run() -> None:
        async with services.view_cache.following():
            if not arguments.no_manager:
                managing.start()
            print(f"Serving at http://{bracketed(host)}:{port}{prefix}/")
            if not services.operators.names():
                print("To manage sites there, first create a login: ftpcrawl operators add NAME")
            print(end="", flush=True)
            await uvicorn.Server(config).serve([listener])

    try:
        with contextlib.suppress(KeyboardInterrupt), keeping_database():
            reactor.run(run)
    finally:
        manager.stop()
        if managing.is_alive():
            managing.join()


def _share_heaps() -> None:
    """glibc gives each thread a heap, which keeps the most memory that it ever needed."""
    with contextlib.suppress(AttributeError):  # another C library
        ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 1)


def _listen(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        return socket.create_server((host, port), family=family, backlog=_MOST_CONNECTIONS)
    except OSError as error:
        cause = str(error.strerror).partition(" (")[0].lower()
        raise FtpcrawlError(f"Cannot listen on {host} port {port}: {cause}.") from None
