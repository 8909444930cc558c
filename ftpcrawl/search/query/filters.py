"""The values of filters, such as the `>1gb` of `size:>1gb`."""

import contextlib
import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from decimal import Decimal
from typing import Literal

from ftpcrawl.errors import UsageError
from ftpcrawl.model.durations import DAY, seconds_in
from ftpcrawl.model.entries import DIR, FILE, LINK, MEMBER
from ftpcrawl.model.paths import ROOT
from ftpcrawl.model.sites import naming
from ftpcrawl.model.urls import Address, parse_url, without_password
from ftpcrawl.rows import FOLDERS
from ftpcrawl.search.query.ast import Among, Between, FilterError, Node, any_of
from ftpcrawl.search.query.links import Links

FILTERS = ("site", "ext", "type", "is", "size", "modified", "added")
_TYPES = {"file": FILE, "dir": DIR, "folder": DIR, "directory": DIR, "link": LINK, "member": MEMBER}
_SENSITIVE = "sensitive"
_SIZE = re.compile(r"(\d{1,19}(?:\.\d{1,9})?) ?(?:([kmgtp])(?:i?b)?|b?)")
_DATE = re.compile(r"(\d{4})(?:[-/.](\d\d?)(?:[-/.](\d\d?))?)?")
_LARGEST = 2**63 - 2

_Span = tuple[int, int]  # the first and last values that a size or a date stands for


@dataclass(frozen=True)
class Context:
    """What the values of filters are read against."""

    sites: Mapping[str, Address]  # by id
    categories: Collection[str]
    now: int
    charsets: Collection[str] = ()  # of the sites' names that are not UTF-8
    without_text: Callable[[], tuple[str, ...]] = tuple  # the sites whose texts are not to be found
    links: Links | None = None  # through which paths are followed
    sensitive: Callable[[], Node] | None = None  # gives `is:sensitive`, if this reader may ask
    has_descriptions: bool = False  # whether any file in the index has one

    def described_except(self) -> tuple[str, ...] | None:
        """Return the sites whose descriptions are not to be found, or None if none are."""
        return self.without_text() if self.has_descriptions else None


def parse_filter(name: str, value: str, context: Context) -> Node:
    try:
        return _parse(name, value, context)
    except ValueError as expected:
        shown = without_password(value) if name == "site" else value
        raise FilterError(f"{name}:{shown}", expected) from None


def _parse(name: str, value: str, context: Context) -> Node:
    """Raises ValueError with what is expected."""
    values = [each for part in value.split(",") if (each := part.strip())] or [""]
    if name == "site":
        return Among("site", tuple(site for each in values for site in _sites(each, context)))
    values = [each.lower() for each in values]
    if name == "ext":
        endings = tuple(each.lstrip("*.") for each in values)
        if not all(re.fullmatch(r"[^\s*?/{}]+", ending) for ending in endings):
            raise ValueError("endings are like iso or iso,tar.gz")
        return Among("ext", endings)
    if name == "type":
        return Among("category", tuple(_category(each, context) for each in values))
    if name == "is":
        return _is(values, context)
    if name == "size":
        return Between("size", *_bounds(value.lower(), _size))
    return _times("mtime" if name == "modified" else "added", value.lower(), context.now)


def _is(values: list[str], context: Context) -> Node:
    if types := [each for each in values if each != _SENSITIVE]:
        if not set(types) <= set(_TYPES):
            raise ValueError("an entry is a file, dir, link or member")
        among = Among("type", tuple(_TYPES[each] for each in types))
        return any_of(among, _is([_SENSITIVE], context)) if _SENSITIVE in values else among
    if not context.sensitive:
        raise ValueError("it is for operators; log in first")
    return context.sensitive()


def _sites(text: str, context: Context) -> list[str]:
    """Return the site with that id or at that URL, or else every site on that host and port."""
    if text in context.sites:
        return [text]
    try:
        site, path = site_and_path(text, context.sites)
        found = [site] if site else _on_host(parse_url(text).address, context.sites)
    except UsageError:
        raise ValueError("a site is a host, host:port or user@host") from None
    address = context.sites[site] if site else parse_url(text).address
    if path not in (ROOT, address.base.on_site, address.usual_folder):
        raise ValueError("name the site alone, and give its folder with path:")
    if not found:
        raise ValueError("the catalogue has no such site")
    return found


def site_and_path(text: str, sites: Mapping[str, Address]) -> tuple[str | None, bytes]:
    """Return the site that is at this address or else has this id, and the path that follows."""
    with contextlib.suppress(UsageError):  # not every id is an address
        if held := naming.holder(sites, parse_url(text)):
            return held
    for site, path in naming.possible_ids(text).items():
        if site in sites:
            return site, path
    return None, parse_url(text).path


def _on_host(wanted: Address, sites: Mapping[str, Address]) -> list[str]:
    """A name with a user means only that user's sites, and a bare host means every port."""
    if wanted.user:
        return [site for site, address in sites.items() if address.server == wanted.server]
    is_any_port = wanted.server == Address(wanted.host).server
    return [
        site
        for site, address in sites.items()
        if address.host == wanted.host and (is_any_port or address.port == wanted.port)
    ]


def _category(text: str, context: Context) -> str:
    known = sorted({*context.categories, FOLDERS})
    for spelling in (text, text + "s", text.rstrip("s"), text.replace("courseware", "documents")):
        if spelling in known:
            return spelling
    raise ValueError(f"the types are {', '.join(known)}")


def _bounds(text: str, read: Callable[[str], _Span]) -> tuple[int | None, int | None]:
    if comparison := re.fullmatch(r"(?s)([<>]=?)(.*)", text):
        first, last = read(comparison[2])
        choices = {"<": (None, first - 1), "<=": (None, last), ">": (last + 1, None)}
        return choices.get(comparison[1], (first, None))
    start, dots, end = text.removeprefix("=").partition("..")
    if not (dots and (start or end)):
        return read(start)
    low, high = read(start)[0] if start else None, read(end)[1] if end else None
    if low is not None and high is not None and low > high:
        raise ValueError("a range goes from its lower end to its higher")
    return low, high


def _size(text: str) -> _Span:
    size = _SIZE.fullmatch(text)
    if not size:
        raise ValueError("a size is like >1gb, <=500kb or 10mb..1gb")
    count = min(int(Decimal(size[1]) * 1024 ** " kmgtp".index(size[2] or " ")), _LARGEST)
    return count, count


def _times(field: Literal["mtime", "added"], text: str, now: int) -> Between:
    if not re.search("[a-z]", text):  # an age has a unit
        return Between(field, *_bounds(text, _date))
    least, most = _bounds(f"<={text}" if text.isalnum() else text, _age)
    return Between(
        field, None if most is None else now - most, None if least is None else now - least
    )


_TIME_HELP = "a time is like 2024, >2024-03, 2020..2024-03-05 or <7d (min, h, d, w, mo, y)"


def _age(text: str) -> _Span:
    if text.endswith("m") or (seconds := seconds_in(text)) is None:  # as likely months as minutes
        raise ValueError(_TIME_HELP)
    return seconds, seconds


def _date(text: str) -> _Span:
    if not (date := _DATE.fullmatch(text)):
        raise ValueError(_TIME_HELP)
    year, month, day = (int(part or 1) for part in date.groups())
    try:
        first = _midnight(year, month, day)
        if date[3]:
            return first, first + DAY - 1
        is_in_year = bool(date[2]) and month < 12
        return first, (_midnight(year, month + 1) if is_in_year else _midnight(year + 1, 1)) - 1
    except ValueError:
        raise ValueError("there is no such date") from None


def _midnight(year: int, month: int, day: int = 1) -> int:
    return int(datetime(year, month, day, tzinfo=UTC).timestamp())
