"""Load a snapshot as a private, paused site."""

from collections import Counter
from collections.abc import Iterator
from posixpath import dirname

from ftpcrawl.batches import batched
from ftpcrawl.catalog.db.connection import Catalog
from ftpcrawl.catalog.entries.write_session import WriteSession
from ftpcrawl.catalog.jobs import crawls
from ftpcrawl.catalog.sites import logins, repository
from ftpcrawl.catalog.writing import losses, purging
from ftpcrawl.catalog.writing.writer import Writer
from ftpcrawl.config.categories import Categories
from ftpcrawl.errors import FtpcrawlError, UsageError
from ftpcrawl.model.clock import now
from ftpcrawl.model.entries import DIR, LINK
from ftpcrawl.model.globs import exclusion
from ftpcrawl.model.listings import COMPLETE, LINKED, PARTIAL, PENDING, START, Directory, Listing
from ftpcrawl.model.paths import ROOT, join
from ftpcrawl.model.sites import editing, findings, roots, visibility
from ftpcrawl.model.sites.site import DONE, CrawlResult, Site
from ftpcrawl.model.tree import TreeEntry
from ftpcrawl.operations.past.snapshot_tree import SnapshotTree
from ftpcrawl.row_types import CrawlRow
from ftpcrawl.walk import report
from ftpcrawl.walk.tally import BYTES

_AT_ONCE = 5_000  # entries
_REASON = "the snapshot has it so"


def load(catalog: Catalog, snapshot: SnapshotTree) -> CrawlRow:
    """Store the snapshot, or raise UsageError if its site has been crawled here."""
    location = snapshot.header.location
    if place := repository.at_location(catalog, location):
        _refuse_if_crawled(catalog, site := place[0])
    else:
        site = repository.register(catalog, location.address, _shut_away)
    writer = Writer(catalog, Categories(catalog.options.home_folder), None)
    outcome = {"status": crawls.FAILED}
    try:
        with writer.leases.holding(site.id) as held:
            if not held:
                raise FtpcrawlError(f"{site.id} is being crawled or changed; try again later.")
            _refuse_if_crawled(catalog, held)
            counts = _Import(writer, snapshot, held).run()
        outcome = {"status": crawls.FINISHED}
    finally:
        writer.record.close(outcome)
    purging.finish(catalog, site.id)
    return CrawlRow(site.id, DONE, **counts | {"files": counts["files"] + counts["links"]})


def _shut_away(site: Site) -> Site:
    return editing.paused(visibility.published(site, ()), is_paused=True)


def _refuse_if_crawled(catalog: Catalog, site: Site) -> None:
    if losses.holds_crawled(catalog, site.id, ROOT):
        raise UsageError(
            f"{site.id} has been crawled here, so nothing was imported. `ftpcrawl diff` compares "
            "a snapshot with it, and another FTPCRAWL_HOME can hold the snapshot as a site."
        )


class _Import:
    """The import of one snapshot, under its site's lease."""

    def __init__(self, writer: Writer, snapshot: SnapshotTree, site: Site) -> None:
        self._writer, self._snapshot, self._base = writer, snapshot, site.address.base
        self._tally = Counter[str]()
        starts = list(map(self._own, snapshot.starts))

        def prepared(stored: Site) -> Site:
            stored = roots.with_provisional(_shut_away(stored), starts)
            return purging.with_excludes(writer.catalog, stored)

        self._site = repository.change(writer.catalog, site.id, prepared) or site
        options = logins.options_of(writer.catalog, self._site)
        self._excluded = exclusion(options.exclude, options.charset)

    def run(self) -> dict[str, int]:
        """Store it all, and return the counts of a crawl."""
        writer, header = self._writer, self._snapshot.header
        session = writer.begin(self._site, "snapshot", may_resume=False)
        # The file is known to be whole, so whatever it lacks is gone.
        session.is_import = session.is_of_snapshot = session.skips_guard = True
        session.follows_links = self._snapshot.has_followed_links()
        charset = header.charset or self._site.charset
        for listings in _in_batches(self._listings(session)):
            writer.write([(session, listing, charset) for listing in listings])
            if session.is_lost or writer.record.beat(report.counts(self._tally)):
                raise FtpcrawlError(f"The import of {self._site.id} was stopped; run it again.")
        gaps = (each for each in self._folders() if each.status != COMPLETE)
        writer.set_statuses(
            session, (g._replace(path=self._own(g.path), reason=_REASON) for g in gaps)
        )
        if charset != self._site.charset and not session.is_fresh:
            writer.recode(session, charset)
        crawled = header.crawled and min(header.crawled, now())
        counts = report.counts(self._tally)
        result = CrawlResult(DONE, None, counts, crawled or now(), writer.record.id)
        writer.end(
            session,
            lambda site: findings.after_snapshot(site, result, crawled, charset),
            is_finished=True,
        )
        writer.record.add_site(self._site.id, result)
        return counts

    def _own(self, path: bytes) -> bytes:
        """Return the site's path for one of the server's."""
        own = self._base.to_site(path)
        assert own, "the site was found by the snapshot's folder"
        return own

    def _is_wanted(self, path: bytes) -> bool:
        return not (self._excluded and self._excluded(self._own(path)))

    def _folders(self) -> Iterator[TreeEntry]:
        return (each for each in self._snapshot.folders() if self._is_wanted(each.path))

    def _listings(self, session: WriteSession) -> Iterator[Listing]:
        for folder in self._folders():
            listing = Listing(self._directory(session, folder.path))
            listed = self._snapshot.listed_in(folder.path)
            if self._excluded:
                listed = (e for e in listed if self._is_wanted(join(folder.path, e.name)))
            for entries in batched(listed, _AT_ONCE):
                listing.add(entries, _AT_ONCE)
                self._tally.update(each.type for each in entries if each.type != DIR)
                self._tally[BYTES] += sum(each.size or 0 for each in entries)
                links = (join(folder.path, each.name) for each in entries if each.type == LINK)
                if session.follows_links:
                    listing.followed |= set(map(self._own, filter(self._snapshot.folder, links)))
            self._tally[folder.status] += 1
            if folder.status != COMPLETE:  # it gets its own status at the end
                listing.status = PARTIAL if listing.count else PENDING
            yield from listing.chunks(_AT_ONCE)

    def _directory(self, session: WriteSession, path: bytes) -> Directory:
        snapshot, own = self._snapshot, self._own(path)
        link = snapshot.entry(path) if session.follows_links else None
        if link and link.type == LINK:
            session.links[own] = [(own, link.target or roots.ANY_TARGET)]
            return Directory(own, origin=LINKED)
        if path == ROOT or (path in snapshot.starts and not snapshot.folder(dirname(path))):
            return Directory(own, origin=START)
        return Directory(own)


def _in_batches(listings: Iterator[Listing]) -> Iterator[list[Listing]]:
    batch, size = [], 0
    for listing in listings:
        batch.append(listing)
        size += 1 + len(listing.entries)
        if size >= _AT_ONCE or listing.until:  # the chunks of one listing are written in turn
            yield batch
            batch, size = [], 0
    if batch:
        yield batch
