"""A site's tree as it was at a recorded moment."""

import itertools
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from posixpath import dirname, split

from cachetools import LRUCache

from ftpcrawl.batches import batched, read_ahead
from ftpcrawl.catalog.db import bulk
from ftpcrawl.catalog.db.connection import WITH_STATE, Catalog, Document
from ftpcrawl.catalog.entries.documents import in_ranges
from ftpcrawl.catalog.past import moments, versions
from ftpcrawl.catalog.past.moments import Moment
from ftpcrawl.errors import FtpcrawlError
from ftpcrawl.model.entries import DIR, Entry
from ftpcrawl.model.listings import COMPLETE, DENIED, Status
from ftpcrawl.model.names import decode
from ftpcrawl.model.paths import ROOT, is_within, join
from ftpcrawl.model.sites.site import Site
from ftpcrawl.model.sites.visibility import Barriers
from ftpcrawl.model.times import as_date
from ftpcrawl.model.tree import Part, Tree, TreeEntry

_CACHED_ENTRIES = 50_000
_Names = dict[tuple[bytes, bool], Entry]  # by name, and by whether it is a folder


class PastTree(Tree):
    def __init__(
        self, catalog: Catalog, site: Site, moment: Moment, *, is_current: bool = False
    ) -> None:
        """If it `is_current`, it stands for the site as it is now, with the starts that it has."""
        self.moment = moment
        self._catalog, self._site = catalog, site.id
        self._then = versions.at_moment(moment.number)
        self._cache: LRUCache[bytes, tuple[Document, _Names]] = LRUCache(
            _CACHED_ENTRIES, lambda cached: 1 + len(cached[1])
        )
        if purge := site.purge:
            purge = replace(purge, links=(*purge.links, *self.barriers().links))
            if not (is_current or purge.is_total):  # narrower starts leave the past as it was
                purge = purge.only_globs()
        super().__init__(site.starts if is_current else moment.starts, site.charset, purge)

    def barriers(self) -> Barriers:
        """Return the folders that could hide what is below them, then or at any moment since."""
        kinds = [{"state.status": DENIED}, {"state.links": {"$exists": True}}]
        denied, links = set(), set[tuple[bytes, bytes]]()
        for version in self._with_state({"until": self._then["until"], "$or": kinds}):
            links.update(map(tuple, version["state"].get("links", ())))
            if version["state"].get("status") == DENIED:
                denied.add(versions.path_of(version))
        return Barriers(frozenset(denied), frozenset(links))

    def changed_since(self, top: bytes) -> Iterator[bytes]:
        """Yield the folders at or below this one that some later moment has otherwise."""
        for field in ("since", "until"):
            wanted = {"site": self._site, field: {"$gt": self.moment.number}}
            found = self._catalog.versions.find(wanted, ["_id"]).hint(field)
            yield from (path for path in map(versions.path_of, found) if is_within(path, top))

    def lacking_sizes(self, top: bytes) -> Iterator[bytes]:
        """Yield the folders at or below this one that have a link, or a file of unknown size."""
        wanted = {"site": self._site, "lacks_sizes": True, **self._below(top)}
        found = self._catalog.versions.find(wanted, ["_id"]).hint("lacks_sizes")
        return map(versions.path_of, found)

    def _read_file(self, path: bytes) -> TreeEntry | None:
        folder, name = split(path)
        entry = self._look_up(folder, name)[1].get((name, False))
        return entry and self._file(folder, entry)

    def _read_folders(self, paths: Collection[bytes]) -> Iterator[TreeEntry]:
        for path in paths:
            version = self._cache[path][0] if path in self._cache else self._look_up(path, b"")[0]
            if version and version.get("state") != versions.NO_FOLDER:
                yield self._folder(path, version.get("state"), self._as_listed(path))

    def _read_children(self, folders: Collection[bytes]) -> Iterator[TreeEntry]:
        for version in self._of_folders(folders):
            path, entries = versions.path_of(version), versions.entries_of(version)
            subfolders = {join(path, each.name): each for each in entries if each.type == DIR}
            found = self._of_folders(subfolders, WITH_STATE, ["state"])
            states = {versions.path_of(each): each["state"] for each in found}
            yield from (self._folder(p, states.get(p), each) for p, each in subfolders.items())
            yield from (self._file(path, each) for each in entries if each.type != DIR)

    def _read_subtree(self, top: bytes) -> Iterator[TreeEntry]:
        for path, folder, files in self._read_parts(top):
            if folder:
                yield folder
            yield from (self._file(path, each) for each in files)

    def _read_incomplete(self, top: bytes, statuses: Collection[Status]) -> Iterator[TreeEntry]:
        wanted = {"state.status": {"$in": list(statuses)}, "after": {"$exists": False}}
        for version in self._with_state(self._below(top) | wanted):
            path = versions.path_of(version)
            yield self._folder(path, version["state"], self._as_listed(path))

    def _holds_folder(self, top: bytes) -> bool:
        return bool(self._catalog.versions.find_one(self._below(top), ["_id"]))

    def _read_parts(self, top: bytes) -> Iterator[Part]:
        found = self._catalog.versions.find(self._below(top)).sort("_id").batch_size(bulk.STEP)
        batches = read_ahead(batched(found, bulk.RANGES_PER_QUERY))
        return self._parts(itertools.chain.from_iterable(batches))

    def _read_parts_of(self, folders: Collection[bytes]) -> Iterator[Part]:
        return self._parts(self._of_folders(sorted(folders, key=len)))

    def _parts(self, found: Iterable[Document]) -> Iterator[Part]:
        """A folder's time is in its parent's version, which comes first."""
        listed: dict[bytes, Entry] = {}
        for path, run in itertools.groupby(found, versions.path_of):
            for number, version in enumerate(run):
                folder, state, files = None, version.get("state"), []
                if not number and state != versions.NO_FOLDER:
                    entry = listed.pop(path, None) or self._as_listed(path)
                    folder = self._folder(path, state, entry)
                for each in versions.entries_of(version):
                    if each[1] == DIR:
                        listed[join(path, each[0])] = each
                    else:
                        files.append(each)
                if state != versions.NO_FOLDER:
                    yield Part(path, folder, files)
        if not moments.exists(self._catalog, self.moment):
            raise FtpcrawlError(f"That state of {self._site} was deleted while it was being read.")

    def _below(self, top: bytes) -> Document:
        return versions.of_subtree(self._site, top) | self._then

    def _with_state(self, wanted: Document) -> Iterator[Document]:
        query = {"site": self._site, **WITH_STATE, **wanted}
        return self._catalog.versions.find(query, ["state"]).hint("with_state")

    def _of_folders(
        self, paths: Iterable[bytes], only: Document | None = None, fields: list[str] | None = None
    ) -> Iterator[Document]:
        for batch in batched(paths, bulk.RANGES_PER_QUERY):
            arguments = in_ranges(versions.of_folder(self._site, path) for path in batch)
            arguments["filter"] |= self._then | (only or {})
            yield from self._catalog.versions.find(**arguments, projection=fields).sort("_id")

    def _look_up(self, folder: bytes, name: bytes) -> tuple[Document, _Names]:
        """Return the folder's version that would have this name, and its entries."""
        cached = self._cache.get(folder)
        if not (cached and versions.covers(cached[0], name)):
            wanted = versions.of_folder(self._site, folder) | self._then | versions.covering(name)
            version = self._catalog.versions.find_one(wanted) or {}
            entries = versions.entries_of(version) if version else []
            version.pop("entries", None)
            cached = version, {(each.name, each.type == DIR): each for each in entries}
            self._cache[folder] = cached
        return cached

    def _as_listed(self, folder: bytes) -> Entry | None:
        name = split(folder)[1]
        return None if folder == ROOT else self._look_up(dirname(folder), name)[1].get((name, True))

    def _folder(self, path: bytes, state: Document | None, listed: Entry | None) -> TreeEntry:
        state = state or {}
        return TreeEntry(
            path,
            decode(path, self.charset),
            DIR,
            mtime=as_date(listed.mtime) if listed else None,
            precision=listed.precision if listed else None,
            status=state.get("status", COMPLETE),
            reason=state.get("reason"),
            is_held=state.get("is_held", False),
        )

    def _file(self, folder: bytes, entry: Entry) -> TreeEntry:
        name, kind, size, mtime, precision, target = entry
        path = join(folder, name)
        text = decode(path, self.charset)
        return TreeEntry(path, text, kind, size, as_date(mtime), precision, target)
