"""Set the top of a replaced site beside that of the server which is now at its address."""

from collections import deque
from typing import NamedTuple

from ftpcrawl.catalog.db.connection import Catalog
from ftpcrawl.catalog.entries.stored_tree import StoredTree
from ftpcrawl.model.names import decode
from ftpcrawl.model.paths import outermost
from ftpcrawl.model.sites.identity import SHOWN_ENTRIES, Sampled, top_of
from ftpcrawl.model.sites.site import Site
from ftpcrawl.model.sites.state import REPLACED
from ftpcrawl.walk.recognition import SAMPLE_ENTRIES, as_sample


class Line(NamedTuple):
    path: str  # a folder's ends in a slash
    size: int | None
    is_shared: bool  # the other side shows this path too


class Side(NamedTuple):
    greeting: str  # its first line
    lines: list[Line] | None  # None if nothing of it could be listed


def sides(catalog: Catalog, site: Site) -> tuple[Side, Side] | None:
    """Return the catalogue's side and the other server's, as the last contact saw that."""
    if site.state.name != REPLACED:
        return None
    ours = top_of(_stored_top(catalog, site))
    greeting, theirs = site.stranger or (b"", None)
    shared = dict(ours).keys() & dict(theirs or ()).keys()

    def lines(entries: tuple[tuple[bytes, int | None], ...]) -> list[Line]:
        return [Line(decode(path, site.charset), size, path in shared) for path, size in entries]

    own_greeting = site.handshake.greeting if site.handshake else b""
    return (
        Side(_first_line(own_greeting, site), lines(ours)),
        Side(_first_line(greeting, site), None if theirs is None else lines(theirs)),
    )


def _first_line(greeting: bytes, site: Site) -> str:
    return decode(greeting.partition(b"\n")[0], site.charset).strip()


def _stored_top(catalog: Catalog, site: Site) -> dict[bytes, Sampled]:
    tree, folders = StoredTree(catalog, site), deque(outermost(site.starts))
    found: dict[bytes, Sampled] = {}
    while folders and len(found) < SHOWN_ENTRIES:
        folder = folders.popleft()
        sample = as_sample(folder, tree.sample(folder, SAMPLE_ENTRIES))
        kept = {path: entry for path, entry in sorted(sample.items()) if site.keeps(path)}
        found |= kept
        folders += [path for path, entry in kept.items() if entry.is_folder]
    return found
