"""Everything that one crawl writes. It blocks, and is meant for one thread."""

from datetime import timedelta

from ftpcrawl.catalog import registry, schedule, upkeep
from ftpcrawl.catalog.db.connection import Catalog, Document
from ftpcrawl.catalog.entries import dirty_directories, progress
from ftpcrawl.catalog.entries.categories import Categories
from ftpcrawl.catalog.entries.commit import Commit
from ftpcrawl.catalog.entries.diff import Diff
from ftpcrawl.catalog.entries.write_session import WriteSession
from ftpcrawl.catalog.jobs.crawls import CrawlRecord
from ftpcrawl.catalog.sites.leases import Leases
from ftpcrawl.listing.directory import COMPLETE, Listing
from ftpcrawl.model.clock import now

# An older unfinished crawl is begun again: too much may have changed in what it had listed.
_RESUMABLE_FOR = timedelta(days=1)


class Writer:
    def __init__(self, catalog: Catalog, categories: Categories, job: str | None) -> None:
        self.catalog = catalog
        self._categories = categories
        catalog.create_indexes()
        self.record = CrawlRecord(catalog, job)
        self.leases = Leases(catalog, self.record.id)

    def begin(self, record: Document, scope: str, *, may_resume: bool) -> WriteSession:
        """Start a site's crawl, under its lease. Crawls of one `scope` list the same things."""
        site, unfinished = record["_id"], record.get("unfinished", {})
        is_resumed = (
            may_resume
            and unfinished.get("scope") == scope
            and now() - unfinished["active"] < _RESUMABLE_FOR
        )
        generation = record["generation"] + (not is_resumed)
        if not is_resumed:  # tries that list nothing must not keep an old crawl resumable
            fields = {"generation": generation, "unfinished": {"scope": scope, "active": now()}}
            self.catalog.sites.update_one({"_id": site}, {"$set": fields})
        is_fresh = not self.catalog.directories.find_one({"site": site}, {"_id": True})
        claim = WriteSession(
            site, registry.starts_of(record), generation, record["revision"], is_fresh
        )
        claim.is_resumed, claim.has_changed = is_resumed, bool(unfinished)
        progress.stamp_noted(self.catalog, claim)
        dirty_directories.settle(self.catalog, claim)
        return claim

    def write(self, listings: list[tuple[WriteSession, Listing, str | None]]) -> list[Diff]:
        lost = self.leases.lost_among(list({claim.site for claim, _, _ in listings}))
        for claim, _, _ in listings:
            claim.is_lost |= claim.site in lost
        updates = [Diff(*each, self._categories) for each in listings if not each[0].is_lost]
        claims = {update.claim.site: update.claim for update in updates}
        try:
            Commit(self.catalog, updates).run()
        except BaseException:
            for claim in claims.values():
                claim.is_fresh = False  # part of it may have landed
            raise
        self._publish(claims, updates)
        return updates

    def _publish(self, claims: dict[str, WriteSession], updates: list[Diff]) -> None:
        """A lease is no fence: it may have passed to another writer during the flush."""
        # Not an increment, which a retry after a lost reply would make twice.
        published: dict[str, Document] = {
            site: {"$max": {"revision": claim.revision + 1}} for site, claim in claims.items()
        }
        # A crawl that only fails again at the same place must in the end begin afresh.
        for site in {update.claim.site for update in updates if update.listing.status == COMPLETE}:
            published[site]["$set"] = {"unfinished.active": now()}
        lost = self.leases.renew(list(claims), published)
        for claim in claims.values():
            claim.revision += 1
            claim.is_lost = claim.site in lost
        for site in lost:
            paths = [update.path for update in updates if update.claim.site == site]
            dirty_directories.report(self.catalog, site, paths)

    def end(
        self, claim: WriteSession, fields: Document, result: Document, *, is_finished: bool
    ) -> None:
        """Record how a site's crawl went, and give up its lease."""
        catalog, site = self.catalog, claim.site
        claim.is_lost |= bool(self.leases.lost_among([site]))
        if not claim.is_lost:
            stored = registry.get(catalog, site) or {}
            if claim.has_changed or "totals" not in stored:
                fields["totals"] = upkeep.count_totals(catalog, site)
            if is_finished:
                progress.forget(catalog, site)
            fields["last_crawl"] = {**result, "crawl": self.record.id, "ended": now()}
            if claim.is_whole:
                fields |= schedule.learned(stored, claim, result["result"])
            else:
                fields["last_crawl"]["whole_ended"] = schedule.last_whole_crawl(stored)
            unset = {"lease": True, **({"unfinished": True} if is_finished else {})}
            catalog.sites.update_one(
                {"_id": site, **self.leases.mine},
                {"$set": fields, "$unset": unset, "$inc": {"revision": 1}},
            )
        self.record.add_site(result)

    def recode(self, claim: WriteSession, charset: str | None) -> None:
        upkeep.recode(self.catalog, claim, charset, self._categories)
