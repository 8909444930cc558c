"""Let a query's path lead through links, so that `pub/current` finds what `release-111` has."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from ftpcrawl.search.query import globs
from ftpcrawl.search.query.ast import (
    FROM_ROOT,
    AllOf,
    AnyOf,
    Node,
    Not,
    Text,
    Within,
    all_of,
    any_of,
)
from ftpcrawl.search.query.folding import fold

_MOST_IN_A_PATH = 8  # links


class SitePath(NamedTuple):
    site: str
    path: bytes
    text: str  # the path, as it is shown


class Links(NamedTuple):
    """The links that one reader may follow."""

    named: Callable[[str], Sequence[SitePath]]  # gives those with this folded name
    folder_behind: Callable[[SitePath], SitePath | None]


def through_links(node: Node, links: Links | None) -> Node:
    """Return a query whose paths also match what is behind each link that they name in full."""
    match node:
        case AllOf(parts) | AnyOf(parts) if links:
            return replace(node, parts=tuple(through_links(part, links) for part in parts))
        case Not(part) if links:
            return replace(node, part=through_links(part, links))
        case Text() if links and node.spans_folders:
            ways = (way for text in _as_paths(node) for way in _behind(text, links))
            return any_of(node, *dict.fromkeys(ways))
    return node


def _as_paths(text: Text) -> list[Text]:
    """Return it as texts whose place is `path` or `ending`."""
    if text.place == "word":
        names = "/" + text.folded.strip("/")
        return [Text("ending", text.typed, names), Text("path", text.typed, names + "/")]
    return [text if text.place == "ending" else Text("path", text.typed, text.folded)]


def _behind(
    text: Text, links: Links, after: SitePath | None = None, depth: int = 1
) -> Iterator[Node]:
    """Yield what the text matches behind each link. `after` is where earlier links have led."""
    for link, rest in _links_in(text, links):
        if after and (link.site != after.site or not link.path.startswith(after.path)):
            continue
        if not (folder := links.folder_behind(link)):
            continue
        inside = Within(((folder.site, folder.path),), deep=True)
        if rest in ("", "/"):
            yield inside
            continue
        real = replace(text, folded=FROM_ROOT + fold(folder.text).rstrip("/") + rest)
        yield all_of(inside, real)
        if depth < _MOST_IN_A_PATH:
            yield from _behind(real, links, folder, depth + 1)


def _links_in(text: Text, links: Links) -> Iterator[tuple[SitePath, str]]:
    """Yield each link whose path ends as the text begins, with the rest of the text."""
    names = text.folded.split("/")
    # The last name of an `ending` is the entry's own, which is not followed.
    for at, name in enumerate(names[:-1] if text.place == "ending" else names):
        if name in ("", FROM_ROOT) or globs.is_glob(name) or not (named := links.named(name)):
            continue
        start = "/".join(names[: at + 1])
        fits = globs.matcher_of(start[1:] if names[0] == FROM_ROOT else globs.ANY_RUN + start)
        yield from ((link, text.folded[len(start) :]) for link in named if fits(fold(link.text)))
