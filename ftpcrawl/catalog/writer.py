"""Everything that one crawl writes. It blocks, and is meant for one thread."""

import os
import socket
from datetime import timedelta

from bson import ObjectId
from pymongo import UpdateOne

from ftpcrawl.catalog import bulk, progress, registry, upkeep
from ftpcrawl.catalog.categories import Categories
from ftpcrawl.catalog.claims import Claim, now
from ftpcrawl.catalog.database import Catalog, Document
from ftpcrawl.catalog.flush import Flush
from ftpcrawl.catalog.leases import Leases
from ftpcrawl.catalog.update import Update
from ftpcrawl.listing.directory import PENDING, Listing

# An older unfinished crawl is begun again: too much may have changed in what it had listed.
_RESUMABLE_FOR = timedelta(days=1)


class Writer:
    def __init__(self, catalog: Catalog, categories: Categories, job: str | None) -> None:
        self.catalog = catalog
        self.leases = Leases(catalog)
        self._categories = categories
        self._crawl_id = ObjectId()
        catalog.create_indexes()
        process = {"host": socket.gethostname(), "pid": os.getpid(), "job": job}
        record = {"status": "running", "started": now(), **process, "sites": []}
        catalog.crawls.insert_one({"_id": self._crawl_id, **record})

    def begin(self, record: Document, scope: str, *, may_resume: bool) -> Claim:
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
        claim = Claim(site, registry.starts_of(record), generation, record["revision"], is_fresh)
        claim.is_resumed, claim.has_changed = is_resumed, bool(unfinished)
        progress.stamp_noted(self.catalog, claim)
        return claim

    def write(self, listings: list[tuple[Claim, Listing, str | None]]) -> list[Update]:
        updates = [Update(*each, self._categories) for each in listings if not each[0].is_lost]
        claims = {update.claim.site: update.claim for update in updates}
        try:
            Flush(self.catalog, updates).run()
        except BaseException:
            for claim in claims.values():
                claim.is_fresh = False  # part of it may have landed
            raise
        self._publish(claims, updates)
        return updates

    def _publish(self, claims: dict[str, Claim], updates: list[Update]) -> None:
        """A lease is no fence: it may have passed to another writer during the flush."""
        published = {"$inc": {"revision": 1}, "$set": {"unfinished.active": now()}}
        lost = self.leases.renew(list(claims), published)
        for claim in claims.values():
            claim.revision += 1
            claim.is_lost = claim.site in lost
        relist = {"$set": {"status": PENDING}, "$unset": {"digest": True, "generation": True}}
        bulk.write(
            self.catalog.directories,
            [UpdateOne({"_id": update.id}, relist) for update in updates if update.claim.is_lost],
        )

    def end(self, claim: Claim, fields: Document, result: Document, *, is_finished: bool) -> None:
        """Record how a site's crawl went, and give up its lease."""
        catalog, site = self.catalog, claim.site
        catalog.crawls.update_one({"_id": self._crawl_id}, {"$addToSet": {"sites": result}})
        if claim.has_changed or claim.is_fresh:
            fields["totals"] = upkeep.count_totals(catalog, site)
        if is_finished and not claim.is_lost:
            progress.forget(catalog, site)
        fields["last_crawl"] = {**result, "crawl": self._crawl_id, "ended": now()}
        unset = {"lease": True, **({"unfinished": True} if is_finished else {})}
        catalog.sites.update_one(
            {"_id": site, **self.leases.mine},
            {"$set": fields, "$unset": unset, "$inc": {"revision": 1}},
        )

    def recode(self, claim: Claim, charset: str | None) -> None:
        upkeep.recode(self.catalog, claim, charset, self._categories)

    def close(self, fields: Document) -> None:
        self.catalog.crawls.update_one(
            {"_id": self._crawl_id}, {"$set": {**fields, "finished": now()}}
        )
