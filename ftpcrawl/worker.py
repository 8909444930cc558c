"""Run a function in a process of its own, and exchange messages with it.

Twisted's reactor is global, and runs once in a process. A program that imports ftpcrawl may have
its own, or an event loop, or several threads, so all that talks FTP for it runs here instead.
"""

import contextlib
import logging
import os
import pickle
import pkgutil
import subprocess
import sys
import weakref
from collections.abc import Iterator
from typing import IO, Any

from ftpcrawl.errors import FtpcrawlError
from ftpcrawl.processes import python_environment

logger = logging.getLogger("ftpcrawl")
_MESSAGE, _LOG, _ERROR, _END = range(4)
_STOP_SECONDS = 10


class Worker:
    """`function` is a dotted name. It is called with a Channel, and then the arguments."""

    def __init__(self, function: str, *arguments: Any) -> None:
        self._process = process = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__],
            env=python_environment(),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            process_group=0,  # Ctrl-C is for the parent, which then closes it
        )
        self.close = weakref.finalize(self, _stop, process, os.getpid())
        self.send((function, arguments))  # not on the command line, where others could read it

    def send(self, message: object) -> None:
        assert self._process.stdin
        with contextlib.suppress(BrokenPipeError):  # `receive` will tell why
            _write(self._process.stdin, message)

    def kill(self) -> None:
        """End it at once, although a thread may be waiting for it."""
        self._process.kill()
        self.close()

    def receive(self) -> Any:
        """Return its next message. Raise what it raised, or StopIteration if it has returned."""
        assert self._process.stdout
        while True:
            try:
                kind, value = pickle.load(self._process.stdout)
            except (EOFError, pickle.UnpicklingError):
                status = self._process.wait()
                raise FtpcrawlError(
                    f"A process of ftpcrawl's ended with status {status}."
                ) from None
            if kind == _MESSAGE:
                return value
            if kind != _LOG:
                raise value if kind == _ERROR else StopIteration
            logger.log(value[0], "%s", value[1])


def messages(function: str, *arguments: Any) -> Iterator[Any]:
    """Yield what a function sends. Its process ends when it returns, or when this is closed."""
    worker = Worker(function, *arguments)
    try:
        yield from iter(worker.receive, NotImplemented)
    finally:
        worker.close()


class Channel(logging.Handler):
    """The worker's end. It also passes on what is logged there."""

    def __init__(self, output: IO[bytes]) -> None:
        super().__init__(logging.WARNING)
        self._output = output

    def send(self, message: object, kind: int = _MESSAGE) -> None:
        with self.lock or contextlib.nullcontext():
            _write(self._output, (kind, message))

    def receive(self) -> Any:
        """Raise EOFError once the parent has gone."""
        return pickle.load(sys.stdin.buffer)

    def emit(self, record: logging.LogRecord) -> None:
        with contextlib.suppress(BrokenPipeError):
            self.send((record.levelno, self.format(record)), _LOG)


def _write(stream: IO[bytes], message: object) -> None:
    stream.write(pickle.dumps(message, pickle.HIGHEST_PROTOCOL))
    stream.flush()


def _stop(process: subprocess.Popen[bytes], owner: int) -> None:
    if os.getpid() != owner:  # a fork has a copy of the Worker
        return
    for pipe in filter(None, [process.stdin, process.stdout]):
        with contextlib.suppress(BrokenPipeError):
            pipe.close()
    process.terminate()  # so that a crawl or a download saves its place
    with contextlib.suppress(subprocess.TimeoutExpired):
        process.wait(_STOP_SECONDS)
    process.kill()
    process.wait()


def _main() -> None:
    channel = Channel(os.fdopen(os.dup(1), "wb"))
    os.dup2(2, 1)  # a stray print must not pass for a message
    logging.root.addHandler(channel)
    with contextlib.suppress(BrokenPipeError, EOFError, KeyboardInterrupt):
        function, arguments = channel.receive()
        try:
            pkgutil.resolve_name(function)(channel, *arguments)
        except FtpcrawlError as error:
            channel.send(error, _ERROR)
        else:
            channel.send(None, _END)
    os._exit(0)


if __name__ == "__main__":
    _main()
