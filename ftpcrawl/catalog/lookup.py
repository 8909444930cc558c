"""Read single entries, and the directories of a site that are not complete."""

from collections.abc import Iterator

from ftpcrawl.catalog.database import INCOMPLETE, Catalog, Document
from ftpcrawl.catalog.documents import entry_id, subtree


def entry(catalog: Catalog, site: str, path: bytes) -> Document | None:
    wanted = {"_id": entry_id(site, path)}
    return catalog.files.find_one(wanted) or catalog.directories.find_one(wanted)


def find_entry(catalog: Catalog, site: Document, path: bytes) -> Document | None:
    """By a path that a person gave: its raw bytes, or its text as it is shown."""
    in_charset = path.decode(errors="replace").encode(site.get("charset") or "utf-8", "replace")
    return entry(catalog, site["_id"], path) or entry(catalog, site["_id"], in_charset)


def incomplete(catalog: Catalog, site: str) -> Iterator[Document]:
    return catalog.directories.find({"site": site, **INCOMPLETE}).sort("key")


def incomplete_below(catalog: Catalog, site: str, path: bytes) -> int:
    return catalog.directories.count_documents({**subtree(site, path), **INCOMPLETE})
