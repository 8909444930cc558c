"""Read single entries, small samples, and the directories of a site that are not complete."""

import itertools
import posixpath
from collections.abc import Callable, Iterator

from ftpcrawl.catalog.db.connection import INCOMPLETE, LINKED, Catalog, Document
from ftpcrawl.catalog.entries.documents import (
    children,
    children_prefix,
    entry_id,
    entry_of,
    path_of_key,
    raw_path,
    raw_target,
    subtree,
)
from ftpcrawl.model.entries import LINK, Entry, name_fingerprint
from ftpcrawl.model.listings import COMPLETE, DENIED
from ftpcrawl.model.names import LEGACY_CHARSETS, spellings
from ftpcrawl.model.paths import ROOT, join, lineage, resolved
from ftpcrawl.model.sites.site import Site
from ftpcrawl.model.sites.visibility import Barriers

_MOST_LINKS = 8


def entry(catalog: Catalog, site: Site, path: bytes) -> Document | None:
    if not site.keeps(path):
        return None
    wanted = {"_id": entry_id(site.id, path)}
    return catalog.files.find_one(wanted) or catalog.directories.find_one(wanted)


def followed(
    catalog: Catalog, site: Site, found: Document, is_open: Callable[[bytes], bool] = bool
) -> Document | None:
    """Return the entry that a link leads to, if that is catalogued. Any other entry is itself.

    Only the paths that are open are looked at.
    """
    rest = b""  # of the path, after a link on the way
    for _ in range(_MOST_LINKS):
        if found.get("type") != LINK:
            return None if rest else found
        if not (target := raw_target(found)):
            return None
        if _turns_back(target):
            return None
        path = resolved(posixpath.dirname(raw_path(found)), target + rest)
        stored = ((p, entry(catalog, site, p)) for p in reversed(lineage(path)) if is_open(p))
        if not (nearest := next(((p, each) for p, each in stored if each), None)):
            return None
        rest, found = path[len(nearest[0]) :], nearest[1]
    return None


def _turns_back(target: bytes) -> bool:
    """Return whether `..` follows a name. That may be a link, whose parent is somewhere else."""
    return b".." in itertools.dropwhile(lambda name: name in (b"", b".", b".."), target.split(b"/"))


def stored_path(catalog: Catalog, site: Site, typed: bytes) -> bytes:
    """Return a path that a person gave as text in the server's bytes, as far as they are known."""
    charsets, path = [*filter(None, [site.charset]), *LEGACY_CHARSETS], ROOT
    for name in filter(None, typed.split(b"/")):
        choices = [] if name.isascii() else [join(path, each) for each in spellings(name, charsets)]
        path = next((each for each in choices if is_known(catalog, site, each)), join(path, name))
    return path


def is_known(catalog: Catalog, site: Site, path: bytes) -> bool:
    """Return whether the catalogue has this path. What is above a start has no document."""
    return bool(entry(catalog, site, path)) or has_folder(catalog, site, path)


def has_folder(catalog: Catalog, site: Site, path: bytes) -> bool:
    return bool(catalog.directories.find_one(subtree(site.id, path)))


def seems_absent(catalog: Catalog, site: Site, folder: bytes) -> bool:
    """Return whether the catalogue has only a file or link there, or a listing that lacks it."""
    if has_folder(catalog, site, folder):
        return False
    if entry(catalog, site, folder):
        return True
    while not (found := entry(catalog, site, folder)) and folder != ROOT:
        folder = posixpath.dirname(folder)
    return bool(found and found.get("status") == COMPLETE)


def sample(catalog: Catalog, site: str, folder: bytes, size: int) -> list[Entry]:
    """Return a directory's first entries in the order of their fingerprints."""
    inside = children(children_prefix(site, folder))
    entries = [
        entry_of(document)
        for collection in (catalog.files, catalog.directories)
        for document in collection.find(inside).sort("_id").limit(size)
        if not document.get("unlisted")
    ]
    return sorted(entries, key=lambda each: name_fingerprint(each.name))[:size]


def barriers(catalog: Catalog, site: str) -> Barriers:
    denied = catalog.directories.find({"site": site, "status": DENIED}, {"key": True})
    linked = catalog.directories.find({"site": site, **LINKED}, {"links": True}).hint("linked")
    return Barriers(
        frozenset(path_of_key(directory["key"]) for directory in denied),
        frozenset((link, target) for directory in linked for link, target in directory["links"]),
    )


def incomplete(catalog: Catalog, site: str, skip: int = 0, limit: int = 0) -> Iterator[Document]:
    found = catalog.directories.find({"site": site, **INCOMPLETE})
    return found.sort([("status", 1), ("key", 1)]).skip(skip).limit(limit)


def incomplete_below(catalog: Catalog, site: str, path: bytes) -> int:
    return catalog.directories.count_documents({**subtree(site, path), **INCOMPLETE})
