"""Bring the substring index up to the catalogue, reading only what has changed."""

import posixpath
from collections.abc import Callable, Iterable

from ftpcrawl.catalog.db import bulk
from ftpcrawl.catalog.db.connection import Catalog, Document
from ftpcrawl.catalog.entries import feed
from ftpcrawl.catalog.entries.documents import raw_path
from ftpcrawl.catalog.stats import usage
from ftpcrawl.search.index.schema import directory_tag
from ftpcrawl.search.index.storage import IndexWriter
from ftpcrawl.search.index.substrings import count, every, term
from ftpcrawl.search.query.folding import fold

Progress = Callable[[int, int], None]  # entries read, and about how many there are to read
_COMMIT_AFTER = 1_000_000  # entries; at the end of a site, so that a kill loses little


def state_of(catalog: Catalog, sites: Iterable[Document]) -> Document:
    """The state of an index that is up to date."""
    return {
        "catalogue": catalog.catalogue_id(),
        "sites": {site["_id"]: feed.position(site) for site in sites},
        "usage": usage.latest_rise(catalog),
    }


class Follower:
    def __init__(self, catalog: Catalog, writer: IndexWriter, progress: Progress) -> None:
        self._catalog = catalog
        self._writer = writer
        self._progress = progress
        self._read = self._expected = 0

    def follow(self, old: Document | None, new: Document, sites: list[Document]) -> None:
        """`sites` and `new` were read before any entry is, so a change meanwhile is read again."""
        catalog, writer = self._catalog, self._writer
        state = (
            {**new, "sites": dict(old["sites"]), "usage": old["usage"]}
            if old
            else {**new, "sites": {}}
        )
        positions = state["sites"]
        for gone in positions.keys() - new["sites"].keys():
            writer.delete(term("site", gone))
            del positions[gone]
        behind = [
            (site, feed.resumable_from(catalog, site, positions.get(site["_id"])))
            for site in sites
            if positions.get(site["_id"]) != new["sites"][site["_id"]]
        ]
        self._expected = sum(feed.size(site) for site, since in behind if since is None)
        for site, since in behind:
            if since is None:
                writer.delete(term("site", site["_id"]))
            self._replace(site["_id"], feed.changed(catalog, site, since), is_new=since is None)
            positions[site["_id"]] = new["sites"][site["_id"]]
            if writer.uncommitted >= _COMMIT_AFTER:
                writer.commit(state)
        if state["usage"] != new["usage"]:
            writer.commit(state)
            self._reweigh(state["usage"])
        writer.commit(new)

    def _replace(self, site: str, directories: Iterable[bytes], *, is_new: bool = False) -> None:
        for batch in bulk.batched(directories, bulk.RANGES_PER_QUERY):
            for path in [] if is_new else batch:
                self._writer.delete(term("tags", directory_tag(site, path, deep=False)))
            levels = usage.levels(self._catalog, site, batch)
            for folder, entries in feed.entries(self._catalog, site, batch):
                self._writer.add(site, folder, entries, levels)
                self._read += len(entries)
                self._progress(self._read, self._expected)

    def _reweigh(self, since: int) -> None:
        """Index again the files that have grown more popular, without their neighbours."""
        searcher = self._writer.searcher()
        for file, level in usage.risen_since(self._catalog, since):
            site, folder = file["site"], posixpath.dirname(raw_path(file))
            in_folder = term("tags", directory_tag(site, folder, deep=False))
            namesakes = every([in_folder, term("name", fold(file["name"]))])
            found = count(searcher, namesakes)
            if found == 1:
                self._writer.delete(namesakes)
                self._writer.add(site, folder, [file], {file["_id"]: level})
            elif found:  # such as README beside readme
                self._replace(site, [folder])
