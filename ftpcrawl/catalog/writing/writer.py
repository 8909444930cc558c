"""Everything that one crawl writes. It blocks, and is meant for one thread."""

from collections.abc import Iterable
from datetime import timedelta

from pymongo import UpdateOne

from ftpcrawl.batches import batched
from ftpcrawl.catalog.db import bulk
from ftpcrawl.catalog.db.connection import Catalog, Document
from ftpcrawl.catalog.entries import totals
from ftpcrawl.catalog.entries.documents import entry_id, raw_path
from ftpcrawl.catalog.entries.write_session import WriteSession
from ftpcrawl.catalog.jobs.crawls import CrawlRecord
from ftpcrawl.catalog.past import recording, versions
from ftpcrawl.catalog.sites import logins, repository
from ftpcrawl.catalog.sites.leases import Leases
from ftpcrawl.catalog.writing import (
    dirty_directories,
    judgement,
    losses,
    progress,
    purging,
    recoding,
)
from ftpcrawl.catalog.writing.commit import Commit
from ftpcrawl.catalog.writing.diff import Diff, digest_of
from ftpcrawl.config.categories import Categories
from ftpcrawl.model.clock import has_passed, now
from ftpcrawl.model.globs import Inclusion
from ftpcrawl.model.listings import COMPLETE, Listing
from ftpcrawl.model.paths import ROOT, outermost
from ftpcrawl.model.sites import bookkeeping
from ftpcrawl.model.sites.site import Site
from ftpcrawl.model.tree import TreeEntry

# An older unfinished crawl is begun again: too much may have changed in what it had listed.
_RESUMABLE_FOR = timedelta(days=1)


class Writer:
    def __init__(self, catalog: Catalog, categories: Categories, job: str | None) -> None:
        self.catalog = catalog
        self._categories = categories
        catalog.create_indexes()
        self.record = CrawlRecord(catalog, job)
        self.leases = Leases(catalog, self.record.id)

    def begin(self, site: Site, scope: str, *, may_resume: bool) -> WriteSession:
        """Start a site's crawl, under its lease. Crawls of one `scope` list the same things."""
        catalog, earlier = self.catalog, site.unfinished
        scope = f"{scope} after purge {site.purges}"  # a purge undoes part of what was listed
        is_resumed = bool(
            may_resume
            and earlier
            and earlier.scope == scope
            and not has_passed(_RESUMABLE_FOR, earlier.active, now())
        )
        session = WriteSession(site.id, site.starts, site.generation, site.revision)
        session.keeps_history = bool(logins.options_of(catalog, site).history_days)
        session.is_resumed, session.has_changed = is_resumed, bool(earlier)
        session.has_new_clock = bool(site.has_new_clock)
        if not is_resumed:  # tries that list nothing must not keep an old crawl resumable
            session.generation += 1
            repository.change(
                catalog,
                site.id,
                lambda stored: bookkeeping.crawl_begun(stored, session.generation, scope, now()),
            )
        session.has_withheld = bool(catalog.withheld.find_one({"site": site.id}, ["_id"]))
        progress.stamp_noted(catalog, session)
        was_dirty = dirty_directories.settle(catalog, session)
        if site.purge:
            purging.apply(catalog, session, site)
            self._publish(
                {session}, []
            )  # it has been recorded, so later writes need a new revision
        # Where one start lies inside another, a directory can be met twice even in a first crawl.
        may_be_fresh = not was_dirty and len(outermost(site.starts)) == len(site.starts)
        session.is_fresh = may_be_fresh and not catalog.directories.find_one({"site": site.id})
        if session.is_fresh:
            session.has_past = bool(
                catalog.moments.find_one({"site": site.id})
                or catalog.versions.find_one(versions.of_subtree(site.id, ROOT))
            )
        return session

    def is_unchanged(self, session: WriteSession, listing: Listing) -> bool:
        """Return whether a listing is as stored, which is known without reading any file."""
        summary = listing.spool.summary if listing.spool else listing.summary()
        as_listed = {
            "_id": entry_id(session.site, listing.directory.path),
            "digest": digest_of(summary, (), session, self._categories),
        }
        return bool(self.catalog.directories.find_one(as_listed, ["_id"]))

    def write(self, listings: list[tuple[WriteSession, Listing, str | None]]) -> list[Diff]:
        """Store listings, each with the charset of its names, and publish them to readers."""
        lost = self.leases.lost_among(list({session.site for session, _, _ in listings}))
        for session, _, _ in listings:
            session.is_lost |= session.site in lost
        diffs = [Diff(*each, self._categories) for each in listings if not each[0].is_lost]
        sessions = {diff.session for diff in diffs}
        try:
            Commit(self.catalog, diffs).run()
        except BaseException:
            for session in sessions:
                session.is_fresh = False  # part of it may have landed
            raise
        self._publish(sessions, diffs)
        return diffs

    def _publish(self, sessions: set[WriteSession], diffs: list[Diff]) -> None:
        # A crawl that only fails again at the same place must in the end begin afresh.
        active = {diff.session.site for diff in diffs if diff.listing.status == COMPLETE}
        lost = self.leases.publish({each.site: each.revision + 1 for each in sessions}, active)
        for session in sessions:
            session.revision += 1
            session.is_lost = session.site in lost
        for site in lost:  # a lease is no fence: it may have passed on during the write
            paths = [diff.path for diff in diffs if diff.session.site == site]
            dirty_directories.report(self.catalog, site, paths)

    def settle_losses(self, session: WriteSession, included: Inclusion | None = None) -> None:
        """Hold or carry out what a finished crawl has postponed. It listed only the `included`."""
        catalog, unjudged = self.catalog, judgement.unjudged(session)
        if not catalog.directories.find_one(unjudged, ["_id"]):
            return
        site = repository.get(catalog, session.site)
        if self._has_lost_lease(session) or not (site and site.unfinished):
            return
        session.has_changed = True
        judgement.Judgement(catalog, session, site.unfinished).run()
        believed = catalog.directories.find(unjudged).batch_size(bulk.RANGES_PER_QUERY)
        for directories in batched(believed, bulk.RANGES_PER_QUERY):
            if self._has_lost_lease(session):
                return
            losses.carry_out(catalog, session, directories, included)
            session.is_lost = bool(self.leases.publish({session.site: session.revision + 1}, set()))
            session.revision += 1
            if session.is_lost:
                dirty_directories.report(catalog, session.site, list(map(raw_path, directories)))

    def _has_lost_lease(self, session: WriteSession) -> bool:
        session.is_lost |= bool(self.leases.lost_among([session.site]))
        return session.is_lost

    def set_statuses(self, session: WriteSession, folders: Iterable[TreeEntry]) -> None:
        """Give stored directories the statuses and reasons of these, which are not complete."""

        def operation(folder: TreeEntry) -> UpdateOne:
            fields: Document = {"status": folder.status, "reason": folder.reason}
            if folder.is_held:
                fields["empty_since"] = now()
            update = {"$set": fields, "$unset": {"digest": True}}
            return UpdateOne({"_id": entry_id(session.site, folder.path)}, update)

        bulk.write(self.catalog.directories, map(operation, folders))

    def recode(self, session: WriteSession, charset: str | None) -> None:
        recoding.recode(self.catalog, session, charset, self._categories)

    def end(self, session: WriteSession, findings: repository.Rule, *, is_finished: bool) -> None:
        """Add a crawl's findings to its site, and give up the lease."""
        catalog, site_id = self.catalog, session.site
        if self._has_lost_lease(session):
            return
        stored = repository.get(catalog, site_id)
        counted = stored.totals if stored else None
        if session.has_changed or not counted:
            counted = totals.of_site(catalog, site_id)
        if is_finished:
            progress.forget(catalog, site_id)

        def ended(site: Site) -> Site:
            if site.purge and site.purge.is_total:  # what was crawled has been removed meanwhile
                return site
            return findings(bookkeeping.crawl_ended(site, counted, is_finished=is_finished))

        if is_finished and stored:
            self._record(session, ended(stored))
        self.leases.release(site_id, ended)

    def _record(self, session: WriteSession, site: Site) -> None:
        """End a crawl with a moment. The site is as the crawl's findings will leave it."""
        if site.purge and site.purge.is_total:
            return
        at = site.last_crawl.ended if site.last_crawl else now()
        if session.keeps_history:
            revision = session.revision + 1
            recording.record(self.catalog, site, revision, at, has_drafts=session.has_drafts)
        else:
            recording.pass_over(self.catalog, site, at)
