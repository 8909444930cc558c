"""What commands share of a terminal: a password prompt, a log and a progress bar."""

import contextlib
import getpass
import logging
import sys
import time
from collections.abc import Callable, Iterator
from typing import Any

from ftpcrawl.errors import UsageError

_QUIET_SECONDS = 0.3  # a shorter wait needs no bar


def read_password(*, is_new: bool = False) -> str:
    """From the terminal, or else the first line of standard input."""
    if not sys.stdin.isatty():
        return sys.stdin.readline().rstrip("\r\n")
    password = getpass.getpass()
    if is_new and getpass.getpass("Again: ") != password:
        raise UsageError("The two passwords differ.")
    return password


def log_to_standard_error() -> None:
    logging.basicConfig(format="%(asctime)s %(message)s", datefmt="%Y-%m-%d %H:%M:%S")
    logging.getLogger("ftpcrawl").setLevel(logging.INFO)


@contextlib.contextmanager
def progress_bar(label: str) -> Iterator[Callable[[int, int], None]]:
    began = time.monotonic()
    bar: Any = None

    def show(done: int, total: int) -> None:
        nonlocal bar
        if not bar and sys.stderr.isatty() and time.monotonic() - began > _QUIET_SECONDS:
            from rich import console, progress

            bar = progress.Progress(console=console.Console(stderr=True), transient=True)
            bar.add_task(label)
            bar.start()
        if bar:
            bar.update(bar.task_ids[0], completed=done, total=max(total, done) if total else None)

    try:
        yield show
    finally:
        if bar:
            bar.stop()
