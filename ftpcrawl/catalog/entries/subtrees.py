"""Read all that is stored below a directory."""

import itertools
from collections.abc import Iterator, Sequence
from posixpath import dirname

from ftpcrawl.batches import batched
from ftpcrawl.catalog.db import bulk
from ftpcrawl.catalog.db.connection import Catalog, Collection, Document
from ftpcrawl.catalog.entries.documents import (
    children,
    children_prefix,
    entry_id,
    in_ranges,
    path_of_key,
    subtree,
)
from ftpcrawl.model.paths import lineage
from ftpcrawl.model.site import Site

_FIELDS = ["path", "raw_path", "key", "status", "type", "size", "mtime", "target", "raw_target"]


def below(
    catalog: Catalog, record: Site, folder: bytes, levels: int | None = None
) -> Iterator[Document]:
    """Yield the directory, and the entries of so many levels below it, each after its directory."""
    if levels:
        return _by_level(catalog, record, folder, levels)
    site = record.id
    found = catalog.directories.find(subtree(site, folder), _FIELDS).sort("key")
    return (
        document
        for batch in batched(found, bulk.RANGES_PER_QUERY)
        for document in itertools.chain(
            batch, _entries(catalog.files, site, [path_of_key(each["key"]) for each in batch])
        )
    )


def _by_level(catalog: Catalog, record: Site, folder: bytes, levels: int) -> Iterator[Document]:
    site = record.id
    yield from catalog.directories.find({"_id": entry_id(site, folder)}, _FIELDS)
    # A start may lie below folders that have no documents.
    ways = {each for start in record.starts for each in lineage(start)[1:]}
    paths = {folder}
    for _ in range(levels):
        following = {each for each in ways if dirname(each) in paths}
        for batch in batched(paths, bulk.RANGES_PER_QUERY):
            for directory in _entries(catalog.directories, site, batch):
                following.add(path_of_key(directory["key"]))
                yield directory
            yield from _entries(catalog.files, site, batch)
        if not (paths := following):
            break


def _entries(collection: Collection, site: str, folders: Sequence[bytes]) -> Iterator[Document]:
    ranges = in_ranges(children(children_prefix(site, folder)) for folder in folders)
    return collection.find(**ranges, projection=_FIELDS)
