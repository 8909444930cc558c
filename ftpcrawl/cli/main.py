"""The command line's grammar. The commands themselves are imported only when they run."""

import argparse
import gc
import importlib
import os
import signal
import sys
from collections.abc import Sequence
from typing import Any, NoReturn

from ftpcrawl.errors import FtpcrawlError, UsageError
from ftpcrawl.options import FIELDS, PER_SITE
from ftpcrawl.sites import without_password

_FORMATS = ("table", "jsonl", "csv")


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        message = " ".join(
            without_password(word) if "@" in word else word for word in message.split(" ")
        )
        raise UsageError(f"{message}; see `{self.prog} --help`.")


def build_parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="ftpcrawl", description="Crawl FTP servers and search what they hold.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    crawl = _command(commands, "crawl", "crawl.crawl", "put sites into the catalogue")
    crawl.add_argument("sites", nargs="*", metavar="URL", help="default: every registered site")
    _add_format(crawl)
    _add_site_options(crawl)

    list_ = _command(commands, "list", "crawl.list_entries", "print a site's entries; no database")
    list_.add_argument("sites", nargs="+", metavar="URL")
    _add_format(list_, "urls")
    _add_site_options(list_)

    search = _command(commands, "search", "search.search", "find names that have all these words")
    search.add_argument("query", nargs="+", metavar="WORD")
    amount = search.add_mutually_exclusive_group()
    amount.add_argument("--limit", type=_positive, default=50, metavar="N", help="default: 50")
    amount.add_argument("--all", action="store_true", help="print every match")
    search.add_argument("--direct", action="store_true", help="ask MongoDB's text index")
    _add_format(search, "urls")

    database = commands.add_parser("db", help="manage the database")
    actions = database.add_subparsers(required=True, metavar="ACTION")
    _command(actions, "uri", "db.uri", "print the address, starting the embedded server if need be")
    _command(actions, "status", "db.status", "say where the database is and what it holds")
    _command(actions, "stop", "db.stop", "stop the embedded server")
    shell = _command(actions, "shell", "db.shell", "open mongosh, passing it any other arguments")
    shell.set_defaults(passed_on=[])
    return parser


def _command(commands: Any, name: str, function: str, about: str) -> argparse.ArgumentParser:
    parser: argparse.ArgumentParser = commands.add_parser(name, help=about, description=about)
    parser.set_defaults(function=function)
    return parser


def _add_format(parser: argparse.ArgumentParser, *more: str) -> None:
    parser.add_argument("--format", choices=(*_FORMATS, *more), default="table")


def _add_site_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("site options")
    for name in PER_SITE:
        default, about = FIELDS[name].default, FIELDS[name].metadata["about"]
        flag = "--" + name.replace("_", "-")
        if isinstance(default, bool):
            group.add_argument(flag, action=argparse.BooleanOptionalAction, help=about)
        else:
            about += f" (default: {default})" if default else ""
            group.add_argument(flag, metavar="N" if isinstance(default, int) else "X", help=about)


def site_options(arguments: argparse.Namespace) -> dict[str, Any]:
    return {name: value for name in PER_SITE if (value := getattr(arguments, name)) is not None}


def _positive(text: str) -> int:
    if not text.isdecimal() or not 0 < int(text) < 2**62:
        raise argparse.ArgumentTypeError(f"{text!r} is not a positive whole number")
    return int(text)


def main(argv: Sequence[str] | None = None) -> int:
    try:
        parser = build_parser()
        arguments, unknown = parser.parse_known_args(argv)
        if hasattr(arguments, "passed_on"):
            arguments.passed_on = unknown
        elif unknown:
            parser.error(f"unknown argument {unknown[0]}")
        module, _, function = arguments.function.partition(".")
        gc.disable()  # imports make many objects and no garbage
        command = getattr(importlib.import_module(f"ftpcrawl.cli.{module}"), function)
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
