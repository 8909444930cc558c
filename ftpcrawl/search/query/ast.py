"""A parsed query, which either back end can run."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from ftpcrawl.errors import UsageError

ANY_RUN, ANY_ONE = "\x02", "\x03"  # `*` and `?`, in folded text
SORTS = ("relevance", "name", "size", "date", "site", "type")
BY_PATH = "path"  # an order that must read every match, so the website does not offer it


class QueryError(UsageError):
    """The query cannot be run as it is written."""


class FilterError(QueryError):
    def __init__(self, typed: str, expected: object) -> None:
        super().__init__(f"Cannot read `{typed}`: {expected}.")
        self.typed = typed
        self.expected = str(expected)


@dataclass(frozen=True)
class Text:
    place: Literal["anywhere", "name", "word", "path", "whole"]
    typed: str
    folded: str

    @property
    def is_glob(self) -> bool:
        return ANY_RUN in self.folded or ANY_ONE in self.folded

    @property
    def spans_folders(self) -> bool:
        return self.place == "path" or (self.place in ("anywhere", "word") and "/" in self.folded)


@dataclass(frozen=True)
class Among:
    field: Literal["site", "ext", "category", "type"]
    values: tuple[str, ...]


@dataclass(frozen=True)
class Between:
    """Both ends are included. Times are seconds since 1970."""

    field: Literal["size", "mtime", "added"]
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


def wanted_texts(node: Node) -> Iterator[Text]:
    """Those that are not negated."""
    if isinstance(node, Text):
        yield node
    elif isinstance(node, AllOf | AnyOf):
        for part in node.parts:
            yield from wanted_texts(part)
