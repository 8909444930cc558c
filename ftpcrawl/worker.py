"""Run a function in a process of its own, and exchange messages with it.

Twisted's reactor is global, and runs once in a process. A program that imports ftpcrawl may have
its own, or an event loop, or several threads, so all that talks FTP for it runs here instead.

A function travels by pickle, so it must be at the top level of a module. The parent imports that
module too, which is why `operations.tasks` keeps its heavy imports inside its functions.
"""

import contextlib
import logging
import os
import pickle
import subprocess
import sys
import weakref
from collections.abc import Callable, Generator
from functools import partial
from typing import IO, Any, Concatenate, ParamSpec, TypeVar

from ftpcrawl.errors import FtpcrawlError
from ftpcrawl.processes import python_environment

logger = logging.getLogger("ftpcrawl")
_MESSAGE, _LOG, _ERROR, _END = range(4)
_STOP_SECONDS = 10
_P = ParamSpec("_P")
_T = TypeVar("_T")


def call(function: Callable[_P, _T], *arguments: _P.args, **named: _P.kwargs) -> _T:
    """Return what the function returns in a worker, or raise the FtpcrawlError that it raises."""
    results: Generator[_T] = stream(_send_result, partial(function, *arguments, **named))
    (result,) = results
    return result


def stream(
    function: Callable[Concatenate[Callable[[_T], None], _P], None],
    *arguments: _P.args,
    **named: _P.kwargs,
) -> Generator[_T]:
    """Yield what the function gives to its first argument, `send`.

    Its worker starts at the first read, and ends when the function returns or this is closed.
    """
    worker = Worker(_call_with_send, function, arguments, named)
    try:
        yield from iter(worker.receive, NotImplemented)
    finally:
        worker.close()


class Worker:
    """A process that calls `function` with a Channel and the arguments, and answers through it."""

    def __init__(
        self,
        function: Callable[Concatenate["Channel", _P], None],
        *arguments: _P.args,
        **named: _P.kwargs,
    ) -> None:
        self._process = process = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__],
            env=python_environment(),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            process_group=0,  # Ctrl-C is for the parent, which then closes it
        )
        self.close = weakref.finalize(self, _stop, process, os.getpid())
        self.send((function, arguments, named))  # others could read a command line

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


def _send_result(send: Callable[[_T], None], function: Callable[[], _T]) -> None:
    send(function())


def _call_with_send(
    channel: Channel,
    function: Callable[..., None],
    arguments: tuple[object, ...],
    named: dict[str, object],
) -> None:
    function(channel.send, *arguments, **named)


def _write(pipe: IO[bytes], message: object) -> None:
    pipe.write(pickle.dumps(message, pickle.HIGHEST_PROTOCOL))
    pipe.flush()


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
        function, arguments, named = channel.receive()
        try:
            function(channel, *arguments, **named)
        except FtpcrawlError as error:
            channel.send(error, _ERROR)
        else:
            channel.send(None, _END)
    os._exit(0)


if __name__ == "__main__":
    _main()
