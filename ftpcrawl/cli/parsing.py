"""Declare commands to Click, and read a command line without running it."""

import itertools
import re
from collections.abc import Sequence
from typing import Any

import click
from click import Argument, Command, Context, Option

from ftpcrawl.cli.parameters import Arguments
from ftpcrawl.errors import UsageError
from ftpcrawl.model.urls import without_password


def parse(program: Command, typed: Sequence[str]) -> Arguments | None:
    """Return None if only help or the version was asked for, and has been printed."""
    try:
        parsed = program.main(list(typed), program.name, standalone_mode=False)
    except click.UsageError as error:
        path = error.ctx.command_path if error.ctx else program.name
        cause = _without_secrets(error.format_message())
        stop = "" if "?" in cause[-2:] else "."
        raise UsageError(f"{cause.rstrip('.')}{stop} See `{path} --help`.") from None
    return parsed if isinstance(parsed, Arguments) else None


def _without_secrets(message: str) -> str:
    """A misplaced word may be a site's URL with a password, or a notification's with a token."""
    message = " ".join(without_password(each) if "@" in each else each for each in message.split())
    return re.sub(r"\b(?!ftp)(\w+://)[^\s')]+", r"\1***", message)


class _Command(Command):
    def parse_args(self, ctx: Context, args: list[str]) -> list[str]:
        """In a query, `-word` leaves a term out. With a space before it, it is not an option."""
        if any(isinstance(each, Argument) and each.name == "query" for each in self.params):
            valued = {p.opts[0] for p in self.params if isinstance(p, Option) and not p.is_flag}
            args = [
                f" {each}" if re.match("-(?!-|h?$)", each) and before not in valued else each
                for before, each in itertools.pairwise(["", *args])
            ]
        return super().parse_args(ctx, args)


class _Group(click.Group):
    def parse_args(self, ctx: Context, args: list[str]) -> list[str]:
        """With no action, it runs its first, which only reports."""
        has_no_action = not args or args[0].startswith("--format")
        if has_no_action and ctx.parent and not ctx.resilient_parsing:
            args = [next(iter(self.commands)), *args]
        return super().parse_args(ctx, args)

    def list_commands(self, ctx: Context) -> list[str]:
        return list(self.commands)  # by topic, and not by the alphabet


def command(
    name: str, function: str, about: str, takes: type[Arguments] = Arguments, **more: Any
) -> Command:
    """`function` is a module of `commands` and a function in it, which mypy cannot follow.

    A test checks that it exists, and that its parameter has the type that the command `takes`.
    """

    def gather(**values: object) -> Arguments:
        listed = {key: list(v) if isinstance(v, tuple) else v for key, v in values.items()}
        return takes(function, listed)

    return _Command(
        name, callback=gather, params=list(takes.parameters()), help=about, short_help=about, **more
    )


def group(name: str, about: str, *commands: Command, **more: Any) -> click.Group:
    return _Group(name, commands, help=about, short_help=about, no_args_is_help=False, **more)
