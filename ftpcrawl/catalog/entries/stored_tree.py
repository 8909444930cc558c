"""A site's tree as MongoDB holds it now."""

from collections.abc import Collection, Iterable, Iterator
from functools import partial

from ftpcrawl.batches import batched, read_ahead
from ftpcrawl.catalog.db import bulk
from ftpcrawl.catalog.db.connection import INCOMPLETE, LINKED, Catalog, Document
from ftpcrawl.catalog.entries import totals
from ftpcrawl.catalog.entries.documents import (
    PREFIX_BYTES,
    children,
    children_prefix,
    entry_id,
    entry_of,
    in_ranges,
    is_held,
    path_of_key,
    raw_path,
    raw_target,
    subtree,
)
from ftpcrawl.model.entries import DIR, Entry, name_fingerprint
from ftpcrawl.model.listings import COMPLETE, DENIED, Status
from ftpcrawl.model.sites.site import Site
from ftpcrawl.model.sites.visibility import Barriers
from ftpcrawl.model.tree import Tree, TreeEntry

_SCAN_SHARE = 1 / 6  # of all files; reading one by its directory costs six times as much
_FEWEST_SCANNED = 2_000
_as_entry = partial(tuple.__new__, TreeEntry)  # twice as fast as the class's own constructor


class StoredTree(Tree):
    def __init__(self, catalog: Catalog, site: Site) -> None:
        super().__init__(site.starts, site.charset, site.purge)
        self._catalog = catalog
        self._site = site.id

    def count_incomplete(self) -> int:
        """Return how many folders `incomplete` yields."""
        if self._purge:
            return sum(1 for _ in self.incomplete())
        return self._catalog.directories.count_documents({"site": self._site, **INCOMPLETE})

    def at(self, paths: Collection[bytes]) -> Iterable[TreeEntry]:
        """Return the entries that are at any of these paths."""
        files = self._catalog.files.find({"_id": {"$in": [entry_id(self._site, p) for p in paths]}})
        return self._kept([*map(_file, files), *self._read_folders(paths)])

    def sample(self, folder: bytes, size: int) -> list[Entry]:
        """Return a folder's first entries in the order of their fingerprints, purged or not."""
        inside = children(children_prefix(self._site, folder))
        entries = [
            entry_of(document)
            for collection in (self._catalog.files, self._catalog.directories)
            for document in collection.find(inside).sort("_id").limit(size)
            if not document.get("unlisted")
        ]
        return sorted(entries, key=lambda each: name_fingerprint(each.name))[:size]

    def barriers(self) -> Barriers:
        """Return the folders that may hide what is below them, purged or not."""
        directories, site = self._catalog.directories, self._site
        denied = directories.find({"site": site, "status": DENIED}, {"key": True})
        linked = directories.find({"site": site, **LINKED}, {"links": True}).hint("linked")
        return Barriers(
            frozenset(path_of_key(directory["key"]) for directory in denied),
            frozenset((link, target) for each in linked for link, target in each["links"]),
        )

    def _read_file(self, path: bytes) -> TreeEntry | None:
        document = self._catalog.files.find_one({"_id": entry_id(self._site, path)})
        return _file(document) if document else None

    def _read_folders(self, paths: Collection[bytes]) -> Iterable[TreeEntry]:
        ids = [entry_id(self._site, path) for path in paths]
        return map(_folder, self._catalog.directories.find({"_id": {"$in": ids}}))

    def _read_children(self, folders: Collection[bytes]) -> Iterator[TreeEntry]:
        for batch in batched(folders, bulk.RANGES_PER_QUERY):
            ranges = self._ranges(batch)
            yield from map(_folder, self._catalog.directories.find(**ranges))
            yield from map(_file, self._catalog.files.find(**ranges))

    def _read_subtree(self, top: bytes) -> Iterable[TreeEntry]:
        catalog, which = self._catalog, subtree(self._site, top)
        folders = map(_folder, catalog.directories.find(which).sort("key"))
        if is_worth_a_scan(catalog, totals.of_directories(catalog, which).files):
            return self._by_scan(folders)
        return self._by_folder(folders)

    def _read_incomplete(self, top: bytes, statuses: Collection[Status]) -> Iterable[TreeEntry]:
        wanted = {**subtree(self._site, top), "status": {"$in": list(statuses)}}
        return map(_folder, self._catalog.directories.find(wanted).sort(["status", "key"]))

    def _holds_folder(self, top: bytes) -> bool:
        return bool(self._catalog.directories.find_one(subtree(self._site, top), ["_id"]))

    def _by_folder(self, folders: Iterable[TreeEntry]) -> Iterator[TreeEntry]:
        for batch in batched(folders, bulk.RANGES_PER_QUERY):
            yield from batch
            ranges = self._ranges(folder.path for folder in batch)
            yield from map(_file, self._catalog.files.find(**ranges))

    def _by_scan(self, folders: Iterable[TreeEntry]) -> Iterator[TreeEntry]:
        prefixes = set()
        for folder in folders:
            prefixes.add(children_prefix(self._site, folder.path))
            yield folder
        files = self._catalog.files.find({"site": self._site}).batch_size(bulk.STEP)
        for batch in read_ahead(batched(files, bulk.STEP)):
            yield from [_file(file) for file in batch if file["_id"][:PREFIX_BYTES] in prefixes]

    def _ranges(self, folders: Iterable[bytes]) -> Document:
        return in_ranges(children(children_prefix(self._site, folder)) for folder in folders)


def is_worth_a_scan(catalog: Catalog, files: int) -> bool:
    """True if so many files are read sooner among all than directory by directory."""
    return files > max(_SCAN_SHARE * catalog.files.estimated_document_count(), _FEWEST_SCANNED)


def _file(document: Document) -> TreeEntry:
    return _as_entry(
        (
            raw_path(document),
            document["path"],
            document["type"],
            document.get("size"),
            document.get("mtime"),
            document.get("mtime_precision"),
            raw_target(document) if "target" in document else None,
            COMPLETE,
            None,
            False,
            False,
        )
    )


def _folder(document: Document) -> TreeEntry:
    return TreeEntry(
        raw_path(document),
        document["path"],
        DIR,
        mtime=document.get("mtime"),
        precision=document.get("mtime_precision"),
        status=document["status"],
        reason=document.get("reason"),
        is_held=document["status"] != COMPLETE and is_held(document),
    )
