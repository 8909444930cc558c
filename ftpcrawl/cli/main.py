"""The entry point. A command's module is imported only when that command runs."""

import contextlib
import gc
import importlib
import os
import signal
import sys
from typing import NoReturn

from ftpcrawl.cli.grammar import PROGRAM
from ftpcrawl.cli.parsing import parse
from ftpcrawl.config.options import Options
from ftpcrawl.errors import FtpcrawlError, UsageError
from ftpcrawl.tuning import do_without_ocsp


def run() -> NoReturn:
    """On a usual exit, pymongo waits up to half a second for its sleeping threads."""
    _replace_closed_streams()
    status = main()
    with contextlib.suppress(OSError):  # of a command that has already failed
        sys.stdout.flush()
    os._exit(status)


def main() -> int:
    sys.stdout.reconfigure(encoding="utf-8")  # type: ignore[union-attr]
    try:
        arguments = parse(PROGRAM, sys.argv[1:])
        if not arguments:
            return 0
        module, _, function = arguments.function.partition(".")
        if not _may_use_external_database(arguments.function):
            do_without_ocsp()  # the embedded server has no certificate
        gc.disable()  # imports make many objects and no garbage
        command = getattr(importlib.import_module(f"ftpcrawl.cli.commands.{module}"), function)
        gc.freeze()
        gc.enable()
        status: int = command(arguments) or 0
        sys.stdout.flush()
    except FtpcrawlError as error:
        print(f"ftpcrawl: {error}", file=sys.stderr)
        return error.exit_status
    except KeyboardInterrupt:
        return 1
    except OSError as error:
        # Python flushes the stream again on exit, and would print a second error.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if isinstance(error, BrokenPipeError):
            return 128 + signal.SIGPIPE
        print(f"ftpcrawl: {error}.", file=sys.stderr)
        return 1
    return status


def _replace_closed_streams() -> None:
    """Some schedulers close them. The next file to be opened would then get what is printed."""
    for descriptor, name in enumerate(("stdin", "stdout", "stderr")):
        if getattr(sys, name) is None:
            os.dup2(os.open(os.devnull, os.O_RDWR), descriptor)
            os.set_inheritable(descriptor, True)
            stream = os.fdopen(descriptor, "w" if descriptor else "r", errors="backslashreplace")
            setattr(sys, name, stream)


def _may_use_external_database(function: str) -> bool:
    """A service follows the saved settings, which may name another server at any time."""
    try:
        return function in ("serve.serve", "manage.manage") or bool(Options.load().mongo_uri)
    except UsageError:  # the command will report it, if it reads the settings
        return True
