"""A parsed query, which either back end can run."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from ftpcrawl.errors import UsageError
from ftpcrawl.model.entries import MEMBER
from ftpcrawl.search.query import globs

SORTS = ("relevance", "name", "size", "date", "site", "type")
BY_PATH = "path"  # an order that must read every match, so the website does not offer it
# What has nearly these letters: a word, the start of one or more words, or any part of a name.
Misspelt = Literal["misspelt", "misspelt start", "misspelt part"]
# A query can name only the first five. An `ending` is the last whole names of a path.
Place = Literal["anywhere", "name", "word", "path", "text", "whole", "ending", "pinyin", Misspelt]
FROM_ROOT = "\0"  # before the folded text of a `path` or an `ending` that must begin the path


class QueryError(UsageError):
    """The query cannot be run as it is written."""


class FilterError(QueryError):
    def __init__(self, typed: str, expected: object) -> None:
        super().__init__(f"Cannot read `{typed}`: {expected}.")


@dataclass(frozen=True)
class Text:
    place: Place
    typed: str
    folded: str
    is_loose: bool = False  # its separators may differ, and it may only begin a folder's word
    # It also matches files' descriptions, except on these sites. With None it matches none.
    described_except: tuple[str, ...] | None = None

    @property
    def is_glob(self) -> bool:
        return globs.is_glob(self.folded)

    @property
    def spans_folders(self) -> bool:
        if self.place in ("anywhere", "word"):
            return "/" in self.folded
        return self.place in ("path", "ending")


@dataclass(frozen=True)
class Among:
    field: Literal["site", "ext", "category", "type"]
    values: tuple[str, ...]


@dataclass(frozen=True)
class Between:
    """Both ends are included. Times are seconds since 1970."""

    field: Literal["size", "mtime", "added", "news"]  # the last is when it was added or replaced
    low: int | None
    high: int | None


@dataclass(frozen=True)
class Within:
    """The entries of some directories; or, if `deep`, those directories and all below them."""

    directories: tuple[tuple[str, bytes], ...]  # site and raw path
    deep: bool


@dataclass(frozen=True)
class Not:
    part: "Node"
    unless: Text | None = None  # what a name has if it was pasted, dash and all


@dataclass(frozen=True)
class AllOf:
    parts: tuple["Node", ...]


@dataclass(frozen=True)
class AnyOf:
    parts: tuple["Node", ...]


Node = Text | Among | Between | Within | Not | AllOf | AnyOf


def all_of(*parts: Node) -> Node:
    return parts[0] if len(parts) == 1 else AllOf(parts)


def any_of(*parts: Node) -> Node:
    return parts[0] if len(parts) == 1 else AnyOf(parts)


def terms_of(node: Node) -> Iterator[Node]:
    """Yield its terms, of which all that one `Not` holds is one."""
    if isinstance(node, AllOf | AnyOf):
        for part in node.parts:
            yield from terms_of(part)
    else:
        yield node


def asks_inside(node: Node) -> bool:
    """Return whether it asks for members or texts, which only the index has."""
    match node:
        case AllOf(parts) | AnyOf(parts):
            return any(map(asks_inside, parts))
        case Not(part):
            return asks_inside(part)
        case Among("type", values):
            return MEMBER in values
    return isinstance(node, Text) and node.place == "text"


def wanted_texts(node: Node) -> list[Text]:
    """Return those that are not negated."""
    return [term for term in terms_of(node) if isinstance(term, Text)]
