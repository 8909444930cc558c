"""Bring the substring index up to the catalogue, reading only what has changed."""

import posixpath
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import chain, groupby
from operator import itemgetter

from ftpcrawl.batches import batched, read_ahead
from ftpcrawl.catalog import feed
from ftpcrawl.catalog.db import bulk
from ftpcrawl.catalog.db.connection import Catalog, Document
from ftpcrawl.catalog.entries import insides
from ftpcrawl.catalog.entries.documents import raw_path
from ftpcrawl.catalog.entries.stored_tree import is_worth_a_scan
from ftpcrawl.catalog.stats import usage
from ftpcrawl.config.categories import Categories
from ftpcrawl.model.sites.site import Site
from ftpcrawl.search.index.described import Descriptions
from ftpcrawl.search.index.documents import as_entries
from ftpcrawl.search.index.schema import directory_tag, hit_of, tag, term
from ftpcrawl.search.index.storage import IndexWriter
from ftpcrawl.search.query.folding import fold

Progress = Callable[[int, int], None]  # entries read, and about how many there are to read
_COMMIT_AFTER = 1_000_000  # entries; at the end of a site, so that a kill loses little


def state_of(catalog: Catalog, sites: Iterable[Site]) -> Document:
    """Return the state of an index that is up to date."""
    return {
        "catalogue": catalog.catalogue_id(),
        "sites": {site.id: list(feed.position(site)) for site in sites},
        "usage": usage.latest_rise(catalog),
    }


def positions_in(state: Document) -> dict[str, feed.FeedPosition]:
    return {site: feed.FeedPosition(*position) for site, position in state["sites"].items()}


class Follower:
    def __init__(self, catalog: Catalog, writer: IndexWriter, progress: Progress) -> None:
        self._catalog = catalog
        self._writer = writer
        self._progress = progress
        self._read = self._expected = 0

    @cached_property
    def _categories(self) -> Categories:
        return Categories(self._catalog.options.home_folder)

    def follow(self, old: Document | None, new: Document, sites: list[Site]) -> None:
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
        reached = positions_in(state)
        behind = [
            (site, feed.resumable_from(catalog, site, reached.get(site.id)))
            for site in sites
            if reached.get(site.id) != feed.position(site)
        ]
        unread = [site for site, since in behind if since is None]
        self._expected = sum(s.totals.directories + s.totals.files for s in unread if s.totals)

        def note_read(done: list[Site]) -> None:
            positions.update({site.id: new["sites"][site.id] for site in done})
            if writer.uncommitted >= _COMMIT_AFTER:
                writer.commit(state)

        for site, since in behind:
            if since is not None:
                if reached[site.id].purges != site.purges:
                    # First: whatever is deleted before this finds it is in the feed by then.
                    self._replace(site, feed.purged(catalog, site))
                for mark in feed.erased_after(catalog, site.id, since):
                    writer.delete(term("tags", tag("in", mark)))
                self._replace(site, feed.changed(catalog, site, since))
                note_read([site])
        for done in self._read_whole(unread):
            note_read(done)
        if state["usage"] != new["usage"]:
            writer.commit(state)
            self._reweigh(state["usage"], {site.id: site for site in sites})
        writer.commit(new)

    def _read_whole(self, sites: list[Site]) -> Iterator[list[Site]]:
        """Index these sites anew, and yield them as they are done. Large ones share a scan."""
        group: list[Site] = []
        for site in sites:
            group.append(site)
            if is_worth_a_scan(self._catalog, sum(s.totals.files for s in group if s.totals)):
                self._scan(group)
                yield group
                group = []
        for site in group:
            self._writer.delete(term("site", site.id))
            self._replace(site, feed.changed(self._catalog, site, None), is_new=True)
            yield [site]

    def _scan(self, sites: list[Site]) -> None:
        by_id = {site.id: site for site in sites}
        levels = usage.levels_of_sites(self._catalog, list(by_id))
        for site_id in by_id:
            self._writer.delete(term("site", site_id))
        described = defaultdict[str, set[bytes]](set)
        for folder, entries in chain.from_iterable(read_ahead(feed.scan(self._catalog, sites))):
            if _has_entries_in(site := by_id[entries[0]["site"]], folder):
                self._add(site, folder, entries, levels)
                if Descriptions(entries):
                    described[site.id].add(folder)
        # A scan may meet a folder's files before the text that describes them.
        for site_id, folders in described.items():
            self._replace(by_id[site_id], folders)

    def _replace(self, site: Site, directories: Iterable[bytes], *, is_new: bool = False) -> None:
        """Index these directories anew."""
        for batch in batched(directories, bulk.RANGES_PER_QUERY):
            for path in [] if is_new else batch:
                self._writer.delete(term("tags", directory_tag(site.id, path, deep=False)))
            if batch := [path for path in batch if _has_entries_in(site, path)]:
                levels = usage.levels(self._catalog, site.id, batch)
                for folder, entries in self._described_entries(site, batch):
                    self._add(site, folder, entries, levels)

    def _described_entries(
        self, site: Site, folders: list[bytes]
    ) -> Iterator[tuple[bytes, Sequence[Document]]]:
        for folder, parts in groupby(feed.entries(self._catalog, site.id, folders), itemgetter(0)):
            descriptions = None
            for _, entries in parts:
                if descriptions is None:
                    is_all = len(entries) < feed.MOST_AT_ONCE
                    files = entries if is_all else insides.texts_in(self._catalog, site.id, folder)
                    if site.purge:
                        files = (file for file in files if site.keeps(raw_path(file)))
                    descriptions = Descriptions(files)
                yield folder, descriptions.given_to(entries)

    def _add(
        self, site: Site, folder: bytes, entries: Sequence[Document], levels: Mapping[bytes, int]
    ) -> None:
        """Index them, less what the site's purge is still to delete."""
        if site.purge:
            entries = [entry for entry in entries if site.keeps(raw_path(entry))]
        if entries:
            self._writer.add(site.id, folder, entries, levels)
        for archive in (entry for entry in entries if "inside" in entry):
            members = insides.members_of(self._catalog, archive)
            for some in as_entries(archive, members, self._categories.classify):
                self._writer.add(site.id, folder, some, {})
        self._read += len(entries)
        self._progress(self._read, self._expected)

    def _reweigh(self, since: int, sites: dict[str, Site]) -> None:
        """Index again the files that have grown more popular, without their neighbours."""
        searcher = self._writer.searcher()
        for file, level in usage.risen_since(self._catalog, since):
            site, folder = file["site"], posixpath.dirname(raw_path(file))
            in_folder = term("tags", directory_tag(site, folder, deep=False))
            namesakes = in_folder.and_must_match(term("name", fold(file["name"])))
            found = searcher.search(namesakes, 2).hits
            if len(found) == 1:
                file["description"] = hit_of(searcher.doc(found[0][1])).description
                self._writer.delete(namesakes)
                self._writer.add(site, folder, [file], {file["_id"]: level})
            elif found:  # such as README beside readme
                self._replace(sites[site], [folder])


def _has_entries_in(site: Site, folder: bytes) -> bool:
    return site.keeps(folder) or folder in map(posixpath.dirname, site.starts)
