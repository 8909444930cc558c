"""Read single entries, and the directories of a site that are not complete."""

import posixpath
from collections.abc import Iterator

from ftpcrawl.catalog.db.connection import INCOMPLETE, Catalog, Document
from ftpcrawl.catalog.entries.documents import entry_id, path_of_key, subtree
from ftpcrawl.listing.directory import COMPLETE, DENIED
from ftpcrawl.listing.entries import FILE
from ftpcrawl.model.names import spellings


def entry(catalog: Catalog, site: str, path: bytes) -> Document | None:
    wanted = {"_id": entry_id(site, path)}
    return catalog.files.find_one(wanted) or catalog.directories.find_one(wanted)


def find_entry(catalog: Catalog, site: Document, path: bytes) -> Document | None:
    """By a path that a person gave: its raw bytes, or its text as it is shown."""
    found = (entry(catalog, site["_id"], each) for each in spellings(path, site.get("charset")))
    return next(filter(None, found), None)


def stored_path(catalog: Catalog, site: Document | None, path: bytes) -> bytes:
    """The server's bytes for a path that a person gave, if they are known."""
    if not site or path.isascii():
        return path
    choices = spellings(path, site.get("charset"))
    return next((each for each in choices if _is_known(catalog, site["_id"], each)), path)


def seems_absent(catalog: Catalog, site: Document, folder: bytes) -> bool:
    """The catalogue has a file there, or a whole listing without it, or doubts its spelling."""
    name, above = site["_id"], folder
    if _is_known(catalog, name, folder):
        return (entry(catalog, name, folder) or {}).get("type") == FILE
    while not (found := entry(catalog, name, above)) and above != b"/":
        above = posixpath.dirname(above)
    is_unlisted = bool(found and found.get("status") == COMPLETE)
    return is_unlisted or len(spellings(folder, site.get("charset"))) > 1


def _is_known(catalog: Catalog, site: str, path: bytes) -> bool:
    """What is above a start directory has no document."""
    return bool(entry(catalog, site, path) or catalog.directories.find_one(subtree(site, path)))


def incomplete(catalog: Catalog, site: str, skip: int = 0, limit: int = 0) -> Iterator[Document]:
    found = catalog.directories.find({"site": site, **INCOMPLETE})
    return found.sort([("status", 1), ("key", 1)]).skip(skip).limit(limit)


def denied(catalog: Catalog, site: str) -> frozenset[bytes]:
    found = catalog.directories.find({"site": site, "status": DENIED}, {"key": True})
    return frozenset(path_of_key(directory["key"]) for directory in found)


def incomplete_below(catalog: Catalog, site: str, path: bytes) -> int:
    return catalog.directories.count_documents({**subtree(site, path), **INCOMPLETE})
