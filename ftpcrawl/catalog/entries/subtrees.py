"""Read all that is stored below a directory."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from posixpath import dirname

from ftpcrawl.batches import batched, read_ahead
from ftpcrawl.catalog.db import bulk
from ftpcrawl.catalog.db.connection import Catalog, Collection, Document
from ftpcrawl.catalog.entries import totals
from ftpcrawl.catalog.entries.documents import (
    PREFIX_BYTES,
    children,
    children_prefix,
    entry_id,
    in_ranges,
    path_of_key,
    subtree,
)
from ftpcrawl.model.paths import lineage
from ftpcrawl.model.sites.site import Site

_SCAN_SHARE = 1 / 6  # of all files; reading one by its directory costs six times as much
_FEWEST_SCANNED = 2_000


def below(
    catalog: Catalog, record: Site, folder: bytes, levels: int | None = None
) -> Iterator[Document]:
    """Yield the directory, and the entries of so many levels below it, each after its directory."""
    if levels:
        return _by_level(catalog, record, folder, levels)
    which = subtree(record.id, folder)
    directories = catalog.directories.find(which).sort("key")
    if is_worth_a_scan(catalog, totals.of_directories(catalog, which).files):
        return _by_scan(catalog, record.id, directories)
    return (
        document
        for batch in batched(directories, bulk.RANGES_PER_QUERY)
        for document in itertools.chain(
            batch, _entries(catalog.files, record.id, [path_of_key(each["key"]) for each in batch])
        )
    )


def is_worth_a_scan(catalog: Catalog, files: int) -> bool:
    """Return whether so many files are read sooner among all than directory by directory."""
    return files > max(_SCAN_SHARE * catalog.files.estimated_document_count(), _FEWEST_SCANNED)


def _by_scan(catalog: Catalog, site: str, directories: Iterable[Document]) -> Iterator[Document]:
    prefixes = set()
    for directory in directories:
        prefixes.add(children_prefix(site, path_of_key(directory["key"])))
        yield directory
    files = catalog.files.find({"site": site}).batch_size(bulk.STEP)
    for batch in read_ahead(batched(files, bulk.STEP)):
        yield from (file for file in batch if file["_id"][:PREFIX_BYTES] in prefixes)


def _by_level(catalog: Catalog, record: Site, folder: bytes, levels: int) -> Iterator[Document]:
    site = record.id
    yield from catalog.directories.find({"_id": entry_id(site, folder)})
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
    return collection.find(**ranges)
