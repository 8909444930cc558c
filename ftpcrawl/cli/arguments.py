"""What a command is given, and the options that several commands share."""

from types import SimpleNamespace
from typing import Any

import click
from click import Argument, Option

from ftpcrawl.config.options import FIELDS, PER_SITE
from ftpcrawl.errors import UsageError

_USUAL_ROWS, _MOST_ROWS = 50, 2**62  # the second fits any database's limit
FORMATS = ("table", "jsonl", "csv")
LOCAL_PATH = click.Path(readable=False)  # a shell completes it, and the command checks it


class Arguments(SimpleNamespace):
    """It has each of a command's parameters by name, and the `function` that runs the command."""


def flag(name: str, about: str) -> Option:
    return Option([name], is_flag=True, help=about)


def value(name: str, shown_as: str | None, about: str, **more: Any) -> Option:
    """Return an option that takes a value. Unless it is `multiple`, a second value is refused."""
    if not more.get("multiple"):  # Click would keep the last value, and drop the others unsaid
        more |= {"multiple": True, "callback": _only_one}
    if "default" in more:
        more |= {"show_default": bool(more["default"]), "default": [more["default"]]}
    return Option([name], metavar=shown_as, help=about, **more)


def _only_one(
    context: click.Context, option: click.Parameter, values: tuple[object, ...]
) -> object:
    if len(set(values)) > 1:
        raise click.UsageError(f"{option.opts[0]} takes one value, and was given several", context)
    return values[0] if values else None


def choice(name: str, choices: tuple[str, ...], about: str, **more: Any) -> Option:
    return value(name, None, about, type=click.Choice(choices), **more)


def word(name: str, shown_as: str, about: str | None = None, **more: Any) -> Argument:
    return Argument([name], metavar=shown_as, help=about, **more)


def words(name: str, shown_as: str, about: str | None = None) -> Argument:
    """Return a list of words. It may be empty if it is shown in brackets."""
    return word(name, f"{shown_as}...", about, nargs=-1, required=not shown_as.startswith("["))


def _site_option(name: str) -> Option:
    """Its value stays text, since `config.options` reads it just as it does the spider's."""
    default, about = FIELDS[name].default, FIELDS[name].metadata["about"]
    dashed = name.replace("_", "-")
    if isinstance(default, bool):
        return Option([f"--{dashed}/--no-{dashed}"], default=None, help=about)
    if isinstance(default, tuple):
        return value(f"--{dashed}", "GLOBS", f"{about}  [may repeat]", multiple=True)
    about += f"  [default: {default}]" if default else ""
    return value(f"--{dashed}", "N" if isinstance(default, int | float) else "X", about)


SITE_OPTIONS = list(map(_site_option, PER_SITE))
FORMAT = choice("--format", FORMATS, "how to print the rows", default="table")
FORMAT_OR_URLS = choice("--format", (*FORMATS, "urls"), "how to print the rows", default="table")
QUERY = words("query", "[TERM]", "the words of a query")
LIMIT = value("--limit", "N", f"rows to print; default: {_USUAL_ROWS}", type=click.IntRange(1))
ALL = flag("--all", "print every row")
NAMES = [
    value("--names", "FILE", "match any name in this file; - is standard input", type=LOCAL_PATH),
    value("--column", "COLUMN", "of that file, by its heading or its number"),
]


def site_options(arguments: Arguments) -> dict[str, Any]:
    """Return the site options that were given, as they were typed."""
    given = {name: v for name in PER_SITE if (v := getattr(arguments, name)) not in (None, [])}
    return {name: "\n".join(v) if isinstance(v, list) else v for name, v in given.items()}


def row_limit(arguments: Arguments) -> int:
    return int(min(arguments.limit or _USUAL_ROWS, _MOST_ROWS))


def row_limit_unless_all(arguments: Arguments) -> int | None:
    if arguments.all and arguments.limit:
        raise UsageError("Give --limit or --all, and not both.")
    return None if arguments.all else row_limit(arguments)
