"""Read all that is stored below a directory."""

from collections.abc import Iterator

from ftpcrawl.batches import batched
from ftpcrawl.catalog.db import bulk
from ftpcrawl.catalog.db.connection import Catalog, Document
from ftpcrawl.catalog.entries.documents import (
    children,
    children_prefix,
    in_ranges,
    path_of_key,
    subtree,
)

_OF_FILES = ["path", "raw_path", "type", "size", "target", "raw_target"]


def below(catalog: Catalog, site: str, folder: bytes) -> Iterator[Document]:
    """Yield the directory, those below it, and their files, each directory before its files."""
    found = catalog.directories.find(subtree(site, folder), ["path", "raw_path", "key", "status"])
    for batch in batched(found.sort("key"), bulk.RANGES_PER_QUERY):
        yield from batch
        prefixes = (children_prefix(site, path_of_key(each["key"])) for each in batch)
        yield from catalog.files.find(**in_ranges(map(children, prefixes)), projection=_OF_FILES)
