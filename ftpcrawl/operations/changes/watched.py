"""The changes that a watch is about, and the files that a link of its query now leads to."""

from collections.abc import Iterator, Mapping

from ftpcrawl.catalog.db.connection import Catalog, Document
from ftpcrawl.catalog.entries import history
from ftpcrawl.catalog.entries.documents import raw_path
from ftpcrawl.catalog.entries.entry_rows import rows_of
from ftpcrawl.catalog.entries.stored_tree import StoredTree
from ftpcrawl.catalog.sites import repository
from ftpcrawl.config.categories import Categories
from ftpcrawl.model.entries import DIR, LINK
from ftpcrawl.model.watch import File, Watch
from ftpcrawl.operations.changes import selection
from ftpcrawl.rows import Row
from ftpcrawl.search.query.ast import Within, terms_of

Spans = Mapping[str, history.Span]


class Watched:
    def __init__(self, catalog: Catalog, watch: Watch) -> None:
        """Raises UsageError if the watch's query or site can no longer be read."""
        self._catalog = catalog
        self._ways: set[tuple[str, bytes]] = set()  # the paths through which its links lead
        self.selection = selection.select(
            catalog, watch.query, watch.site, only=watch.only, on_the_way=self._note
        )

    def changes(self, spans: Spans) -> Iterator[tuple[Document, Row]]:
        """Yield its changes. First come those of its links, whatever else the query asks."""
        relinked = self._relinked(spans)
        yield from rows_of(self._catalog, relinked)
        ids = {change["_id"] for change in relinked}
        found = history.between(self._catalog, self.selection.filter, spans)
        others = (change for change in found if change["_id"] not in ids)
        yield from selection.selected(self._catalog, self.selection, others)

    def files(self, spans: Spans) -> list[File]:
        """Return the files and links to fetch: the new ones, and all behind a link that is new."""
        wanted = self.selection._replace(only_present=True)
        found = history.between(self._catalog, wanted.filter, spans)
        changes = [change for change, _ in selection.selected(self._catalog, wanted, found)]
        files = [(each["site"], raw_path(each), each["type"]) for each in changes]
        for site in {change["site"] for change in self._relinked(spans)}:
            files += self._behind_links(site)
        return list(dict.fromkeys(files))

    def removed(self, spans: Spans) -> set[tuple[str, bytes]]:
        """Return the files and links that it has lost, even if `--only` leaves removals out."""
        removals = self.selection.filter._replace(only=[history.REMOVED])
        found = history.between(self._catalog, removals, spans)
        changes = (each for each, _ in selection.selected(self._catalog, self.selection, found))
        return {(each["site"], raw_path(each)) for each in changes if each["type"] != DIR}

    def _note(self, site: str, path: bytes) -> bool:
        self._ways.add((site, path))
        return True

    def _relinked(self, spans: Spans) -> list[Document]:
        """Return the changes by which a link of the query has come to lead where it does."""
        wanted = self.selection.filter
        if not self._ways or set(wanted.only) == {history.REMOVED}:
            return []
        found = history.between(self._catalog, wanted._replace(only=()), spans)
        return [
            change
            for change in found
            if change["type"] == LINK
            and (change["site"], raw_path(change)) in self._ways
            and change.get("before", {}).get("target") != change.get("target")
        ]

    def _behind_links(self, site_id: str) -> Iterator[File]:
        from ftpcrawl.search.filtering import first_matched

        categories = Categories(self._catalog.options.home_folder)
        site, node = repository.find(self._catalog, site_id), self.selection.node
        assert node, "only a query has links"
        places = (p for t in terms_of(node) if isinstance(t, Within) for p in t.directories)
        tree = StoredTree(self._catalog, site)
        for folder in {path for each, path in places if each == site_id}:
            entries = ((site, entry) for entry in tree.below(folder) if entry.type != DIR)
            for _, entry, _ in first_matched([node], entries, categories):
                yield site_id, entry.path, entry.type
