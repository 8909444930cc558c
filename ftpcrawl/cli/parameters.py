"""The kinds of options and words that a command can take, each with the type of its value.

A parameter is an attribute of a class of `Arguments`. The attribute's name is the option's too, so
`dry_run = flag(...)` declares `--dry-run` to Click, and `arguments.dry_run` to mypy as a bool.
"""

from collections.abc import Iterator, Sequence
from typing import Any, Generic, TypeVar

import click

from ftpcrawl.config.options import FIELDS, PER_SITE

_T = TypeVar("_T")
_Choice = TypeVar("_Choice", bound=str)
_LOCAL_PATH = click.Path(readable=False)  # a shell completes it, and the command checks it


class Parameter(Generic[_T]):
    """An option or a word that has yet to get its name. `settings` are Click's."""

    def __init__(self, **settings: Any) -> None:
        self._settings = settings

    def __get__(self, arguments: object, owner: type) -> _T:
        """Give mypy the value's type. The value itself hides this, once a command line is read."""
        raise AttributeError("Only parsed arguments have values.")

    def for_click(self, name: str) -> click.Parameter:
        raise NotImplementedError


class _Word(Parameter[_T]):
    def for_click(self, name: str) -> click.Parameter:
        return click.Argument([name], **self._settings)


class _Flag(Parameter[bool]):
    def for_click(self, name: str) -> click.Parameter:
        return click.Option([f"--{_dashed(name)}"], is_flag=True, **self._settings)


class _Switch(Parameter[bool | None]):
    def for_click(self, name: str) -> click.Parameter:
        spellings = f"--{_dashed(name)}/--no-{_dashed(name)}"
        return click.Option([spellings], default=None, **self._settings)


class _Valued(Parameter[_T]):
    def for_click(self, name: str) -> click.Parameter:
        return click.Option([f"--{_dashed(name)}", name], multiple=True, **self._settings)


class _Optional(_Valued[_T | None]):
    """An option that takes one value, and is None if it is not given."""

    def __init__(self, **settings: Any) -> None:
        super().__init__(callback=_only_one, **settings)

    def with_default(self, default: _T) -> Parameter[_T]:
        return _Valued(default=[default], show_default=bool(default), **self._settings)

    def repeated(self) -> Parameter[list[_T]]:
        return _Valued(**self._settings | {"callback": None})


def _only_one(
    context: click.Context, option: click.Parameter, values: tuple[object, ...]
) -> object:
    """Left to itself, Click would keep the last value and drop the others unsaid."""
    if len(set(values)) > 1:
        raise click.UsageError(f"{option.opts[0]} takes one value, and was given several", context)
    return values[0] if values else None


def _dashed(name: str) -> str:
    return name.removesuffix("_").replace("_", "-")  # a keyword, such as `from`, has an underscore


def flag(about: str, *, hidden: bool = False) -> Parameter[bool]:
    return _Flag(help=about, hidden=hidden)


def switch(about: str) -> Parameter[bool | None]:
    """Return a pair like `--paused` and `--no-paused`, whose value is None if neither is given."""
    return _Switch(help=about)


def text(shown_as: str, about: str, *, hidden: bool = False) -> _Optional[str]:
    return _Optional(metavar=shown_as, help=about, hidden=hidden)


def local_path(shown_as: str, about: str) -> _Optional[str]:
    return _Optional(metavar=shown_as, help=about, type=_LOCAL_PATH)


def number(about: str, least: int, most: int | None = None) -> _Optional[int]:
    return _Optional(metavar="N", help=about, type=click.IntRange(least, most))


def choice(choices: Sequence[_Choice], about: str) -> _Optional[_Choice]:
    return _Optional(help=about, type=click.Choice(choices))


def word(shown_as: str, about: str | None = None, **settings: object) -> Parameter[str]:
    return _Word(metavar=shown_as, help=about, **settings)


def path_word(
    shown_as: str, about: str | None = None, *, is_required: bool = True
) -> Parameter[str]:
    """Return a word that may be a local path. One that is not required is empty if not given."""
    return word(shown_as, about, type=_LOCAL_PATH, **({} if is_required else {"default": ""}))


def words(shown_as: str, about: str | None = None) -> Parameter[list[str]]:
    """Return a list of words. It may be empty if it is shown in brackets."""
    is_required = not shown_as.startswith("[")
    return _Word(metavar=f"{shown_as}...", help=about, nargs=-1, required=is_required)


def _site_option(name: str) -> click.Parameter:
    """Its value stays text, since `config.options` reads it just as it does the spider's."""
    default, about = FIELDS[name].default, FIELDS[name].metadata["about"]
    if isinstance(default, bool):
        return switch(about).for_click(name)
    if isinstance(default, tuple):
        return text("GLOBS", f"{about}  [may repeat]").repeated().for_click(name)
    if default:
        about += f"  [default: {default}]"
    return text("N" if isinstance(default, int | float) else "X", about).for_click(name)


SITE_OPTIONS = list(map(_site_option, PER_SITE))


class Arguments:
    """What a command was given, and the `function` that runs it. This class has no parameters."""

    def __init__(self, function: str, values: dict[str, object]) -> None:
        self.function = function
        vars(self).update(values)

    @classmethod
    def parameters(cls) -> Iterator[click.Parameter]:
        """Yield the parameters in the order of the help: a class's own, and then its bases'."""
        for each in cls.__mro__:
            for name, declared in vars(each).items():
                if isinstance(declared, Parameter):
                    yield declared.for_click(name)


class WithSiteOptions(Arguments):
    """Arguments that end with the site options. `config.options` declares those."""

    @classmethod
    def parameters(cls) -> Iterator[click.Parameter]:
        yield from super().parameters()
        yield from SITE_OPTIONS


def site_options(arguments: WithSiteOptions) -> dict[str, object]:
    """Return the site options that were given, as they were typed."""
    given: dict[str, object] = {}
    for name in PER_SITE:
        value = getattr(arguments, name)
        if value not in (None, []):
            given[name] = "\n".join(value) if isinstance(value, list) else value
    return given
