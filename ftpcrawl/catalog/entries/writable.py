"""The folders that listings show as writable by anyone.

A folder's mode is in its parent's listing, so the parent's document has the field `writable`, with
the fingerprints of their names.
"""

from collections.abc import Iterator

from ftpcrawl.batches import batched
from ftpcrawl.catalog.db import bulk
from ftpcrawl.catalog.db.connection import Catalog, Document
from ftpcrawl.catalog.entries.documents import children_prefix, path_of_key
from ftpcrawl.model.entries import name_fingerprint
from ftpcrawl.model.listings import Listing
from ftpcrawl.model.sites.site import Site

_ITSELF = name_fingerprint(b".")


def field_of(listing: Listing) -> list[bytes] | None:
    names = (listing.writable or set()) - {b".."}
    return sorted(map(name_fingerprint, names)) or None


def writable_folders(catalog: Catalog, site: Site) -> Iterator[bytes]:
    """Yield the path of each one that is still in the catalogue, once."""
    noted = {"site": site.id, "writable": {"$exists": True}}
    told_by_parents: set[bytes] = set()
    for parent in catalog.directories.find(noted, ["key", "writable"]).sort("key"):
        path = path_of_key(parent["key"])
        if _ITSELF in parent["writable"] and path not in told_by_parents and site.keeps(path):
            yield path
        told_by_parents.discard(path)
        for child in _children(catalog, children_prefix(site.id, path), parent["writable"]):
            if site.keeps(child_path := path_of_key(child["key"])):
                yield child_path
                if _ITSELF in child.get("writable", ()):
                    told_by_parents.add(child_path)


def _children(catalog: Catalog, prefix: bytes, fingerprints: list[bytes]) -> Iterator[Document]:
    for some in batched(fingerprints, bulk.STEP):
        ids = [prefix + fingerprint for fingerprint in some]
        yield from catalog.directories.find({"_id": {"$in": ids}}, ["key", "writable"]).sort("key")
