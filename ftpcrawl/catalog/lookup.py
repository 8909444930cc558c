"""Read single entries, and the directories of a site that are not complete."""

from collections.abc import Iterator

from ftpcrawl.catalog.database import INCOMPLETE, Catalog, Document
from ftpcrawl.catalog.documents import entry_id, path_of_key, subtree
from ftpcrawl.listing.directory import DENIED


def entry(catalog: Catalog, site: str, path: bytes) -> Document | None:
    wanted = {"_id": entry_id(site, path)}
    return catalog.files.find_one(wanted) or catalog.directories.find_one(wanted)


def find_entry(catalog: Catalog, site: Document, path: bytes) -> Document | None:
    """By a path that a person gave: its raw bytes, or its text as it is shown."""
    in_charset = path.decode(errors="replace").encode(site.get("charset") or "utf-8", "replace")
    return entry(catalog, site["_id"], path) or entry(catalog, site["_id"], in_charset)


def incomplete(catalog: Catalog, site: str, skip: int = 0, limit: int = 0) -> Iterator[Document]:
    found = catalog.directories.find({"site": site, **INCOMPLETE})
    return found.sort([("status", 1), ("key", 1)]).skip(skip).limit(limit)


def denied(catalog: Catalog, site: str) -> frozenset[bytes]:
    found = catalog.directories.find({"site": site, "status": DENIED}, {"key": True})
    return frozenset(path_of_key(directory["key"]) for directory in found)


def incomplete_below(catalog: Catalog, site: str, path: bytes) -> int:
    return catalog.directories.count_documents({**subtree(site, path), **INCOMPLETE})
