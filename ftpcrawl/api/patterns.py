"""A glob of the fsspec file system, as the folders to look in and the names to take there."""

import itertools
import re
from collections.abc import Iterator
from typing import NamedTuple

from fsspec.utils import glob_translate

from ftpcrawl.errors import UsageError
from ftpcrawl.model import braces
from ftpcrawl.row_types import ENCODED

_WILDCARD = re.compile(r"[*?\[]")
_IPV6_ADDRESS = re.compile(r"^([^/]*?)\[(?=[\da-fA-F.]*:[\da-fA-F:.]*\])")


class GlobSearch(NamedTuple):
    root: str
    levels: int | None  # below it; with 0, only the root itself is meant
    of_any: re.Pattern[str]  # for a path from the root
    of_folders: re.Pattern[str]  # for such a path with a slash after it

    def matches(self, relative: str, is_folder: bool) -> bool:
        if is_folder and self.of_folders.match(f"{relative}/" if relative else ""):
            return True
        return bool(self.of_any.match(relative))


def site_of(name: str) -> str:
    """Return the part of a name that is before its path."""
    prefix = ENCODED if name.startswith(ENCODED) else ""
    return prefix + name.removeprefix(prefix).partition("/")[0]


def is_glob(name: str) -> bool:
    return _has_wildcard(name) or next(braces.expansions(name)) != name


def searches(glob: str, maxdepth: int | None) -> Iterator[GlobSearch]:
    """Yield what to look for. `maxdepth` is how far a `**` may go."""
    if braces.has_too_many(glob):
        raise UsageError(f"Braces may stand for at most {braces.MOST_READINGS:,} patterns.")
    places: dict[tuple[str, int | None], list[str]] = {}
    for reading in braces.readings(glob):
        names = re.sub("/+", "/", reading).split("/")
        ways = itertools.accumulate(names, "{}/{}".format)
        plain = len(list(itertools.takewhile(lambda way: not _has_wildcard(way), ways)))
        root, rest = "/".join(names[:plain]).rstrip("/"), names[plain:]
        places.setdefault((root, _levels(rest, maxdepth)), []).extend(_patterns(rest))
    for (root, levels), found in places.items():
        of_any = [each for each in found if not each.endswith("/")]
        of_folders = [each for each in found if each.endswith(("/", "**"))]
        yield GlobSearch(root, levels, _compiled(of_any), _compiled(of_folders))


def _has_wildcard(name: str) -> bool:
    """The brackets round a site's IPv6 address are no class."""
    return bool(_WILDCARD.search(_IPV6_ADDRESS.sub(r"\1", name)))


def _levels(names: list[str], maxdepth: int | None) -> int | None:
    if "**" not in names:
        return len(list(filter(None, names)))
    return None if maxdepth is None else names.index("**") + maxdepth


def _patterns(names: list[str]) -> Iterator[str]:
    """A folder may well be named `[2020]`, so a name is also tried with its brackets as text."""
    choices = ({name, name.replace("[", "[[]")} for name in names)
    return map("/".join, itertools.product(*choices))


def _compiled(patterns: list[str]) -> re.Pattern[str]:
    return re.compile("|".join(map(glob_translate, patterns)) or "(?!)")
