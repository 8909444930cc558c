"""The catalogue as a crawl sees it: asynchronous, and patient while the server is away."""

import asyncio
import contextlib
import itertools
import logging
import time
from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass, field, replace
from typing import TypeVar

from ftpcrawl.catalog import registry
from ftpcrawl.catalog.categories import Categories
from ftpcrawl.catalog.claims import Claim, now
from ftpcrawl.catalog.database import Catalog, DatabaseLostError, Document
from ftpcrawl.catalog.leases import LEASE_SECONDS
from ftpcrawl.catalog.update import HELD
from ftpcrawl.catalog.writer import Writer
from ftpcrawl.crawl import report
from ftpcrawl.crawl.messages import ListingsItem
from ftpcrawl.crawl.run import Keeper, Run
from ftpcrawl.crawl.visit import Visit
from ftpcrawl.errors import FtpcrawlError
from ftpcrawl.listing.directory import Directory
from ftpcrawl.logins import read_netrc, with_login
from ftpcrawl.names import CharsetGuess, decode, printable

logger = logging.getLogger("ftpcrawl")

_T = TypeVar("_T")
_LEASE_WAIT_SECONDS = 10
_POLL_SECONDS = 0.5
_REMEMBERED_OPTIONS = ("pin",)


@dataclass
class _Held:
    claim: Claim
    charsets: set[str | None] = field(default_factory=set)  # that its stored names were read in


class CatalogKeeper(Keeper):
    def __init__(self, run: Run) -> None:
        self._run = run
        self._held: dict[Visit, _Held] = {}
        self._renewing: asyncio.Task[None] | None = None

    async def open(self) -> None:
        options = self._run.options
        categories = Categories(options.home_folder)
        self._catalog = await asyncio.to_thread(Catalog, options)
        self._writer = await self._call(lambda: Writer(self._catalog, categories, self._run.job))
        self._renewing = asyncio.create_task(self._renew())
        logger.info("Writing to database %s at %s.", options.mongo_database, self._catalog.address)

    async def registered(self) -> list[Visit]:
        run, logins = self._run, read_netrc()
        visits = []
        for record in await self._call(lambda: list(registry.all_sites(self._catalog))):
            site = registry.site_of(record)
            if starts := registry.starts_of(record):
                site = with_login(site, logins) if site.user else site
                visits.append(Visit(site, starts, run.options, run.given))
        return visits

    async def claim(self, visit: Visit) -> str | None:
        site, leases = visit.site, self._writer.leases
        remembered = {
            name: visit.given[name] for name in _REMEMBERED_OPTIONS if name in visit.given
        }
        await self._call(lambda: registry.register(self._catalog, site, visit.starts, remembered))
        deadline = time.monotonic() + _LEASE_WAIT_SECONDS
        while not (record := await self._call(lambda: leases.take(site.id))):
            if time.monotonic() > deadline:
                return f"{await self._call(lambda: leases.holder(site.id))} is crawling it"
            await asyncio.sleep(_POLL_SECONDS)
        visit.site = replace(site, scheme=record["scheme"])
        visit.saved = record.get("settings", {})
        visit.offered_tls = record.get("offered_tls", False)
        visit.guess = CharsetGuess(record.get("charset_sample"))

        options = visit.options
        scope = repr((sorted(visit.starts), options.depth, options.exact_times))
        # Which links were followed is not stored, so such a crawl cannot be taken up again.
        may_resume = self._run.may_resume and not options.follow_links
        claim = await self._call(lambda: self._writer.begin(record, scope, may_resume=may_resume))
        claim.keeps_linked_directories = options.follow_links
        self._held[visit] = _Held(claim, set() if claim.is_fresh else {record.get("charset")})
        return None

    async def remaining(self, visit: Visit) -> AsyncIterator[list[Directory]]:
        claim, count = self._held[visit].claim, 0
        if claim.is_resumed:
            queue = self._writer.remaining(claim, visit.starts)
            # Not retried: a failure ends the cursor, and the rest would pass for done.
            while batch := await self._once(lambda: list(itertools.islice(queue, 5_000))):
                if batch := [each for each in batch if each.depth <= visit.options.depth]:
                    count += len(batch)
                    yield batch
        if count:
            logger.warning("%s: resuming an interrupted crawl.", visit.site.id)
        else:
            async for batch in super().remaining(visit):
                yield batch

    async def store(self, items: list[ListingsItem]) -> None:
        listings = []
        for item in items:
            held = self._held[item.visit]
            held.charsets.add(item.charset)
            listings += [(held.claim, listing, item.charset) for listing in item.listings]
        if listings:
            for update in await self._call(lambda: self._writer.write(listings)):
                if update.empty_since:
                    path = printable(decode(update.path, None))
                    logger.warning("held: %s%s: %s", update.claim.site, path, HELD)
        for item in items:
            visit = item.visit
            if self._held[visit].claim.is_lost and not visit.error:
                visit.error = f"{visit.site.id} was taken over by another crawl."
                visit.client.close()
        for item in items:
            if item.is_last:
                await self._end(item.visit, is_live=False)

    async def close(self) -> None:
        for visit in list(self._held):
            await self._end(visit, is_live=True)
        run = self._run
        status = "failed" if run.exit_status else "finished"
        status = "interrupted" if run.was_interrupted and not run.error else status
        fields = {"status": status, "error": run.error, **report.counts(run.tally)}
        await self._call(lambda: self._writer.close(fields))
        self._disconnect()

    async def close_after_failure(self, error: Exception) -> None:
        if not isinstance(error, DatabaseLostError):
            with contextlib.suppress(FtpcrawlError):
                await self._once(
                    lambda: self._writer.close({"status": "failed", "error": str(error)})
                )
        self._disconnect()

    def _disconnect(self) -> None:
        if self._renewing:
            self._renewing.cancel()
        self._catalog.close()

    async def _end(self, visit: Visit, *, is_live: bool) -> None:
        held, client, charset = self._held[visit], visit.client, visit.charset
        claim = held.claim
        result = {"site": claim.site, "result": report.result(visit, is_live=is_live)}
        result |= {"error": visit.error, **report.counts(visit.tally)}
        fields: Document = {"charset": charset, "charset_sample": visit.guess.sample}
        if client.was_reached:
            fields |= {"state": registry.ONLINE, "last_seen": now()}
            fields["offered_tls"] = client.abilities.offers_tls
            if client.abilities.is_probed:
                fields["abilities"] = client.abilities.summary()
        elif not is_live:
            fields["state"] = registry.OFFLINE
        # A site that was lost on the way, or never reached, is taken up where it was left.
        is_finished = not (is_live or visit.was_lost)

        def end() -> None:
            if held.charsets - {charset} and not claim.is_lost:
                self._writer.recode(claim, charset)
            if is_finished:
                registry.drop_unlisted_starts(self._catalog, claim.site, visit.missing_starts)
            self._writer.end(claim, fields, result, is_finished=is_finished)

        await self._call(end)
        del self._held[visit]

    async def _renew(self) -> None:
        while True:
            await asyncio.sleep(LEASE_SECONDS / 4)
            sites = [held.claim.site for held in self._held.values()]
            with contextlib.suppress(FtpcrawlError):  # the next write will find out and say so
                await self._once(lambda sites=sites: self._writer.leases.renew(sites))  # type: ignore[misc]

    async def _once(self, function: Callable[[], _T]) -> _T:
        with self._catalog.explaining_errors():
            return await asyncio.to_thread(function)

    async def _call(self, function: Callable[[], _T]) -> _T:
        deadline = None
        while True:
            try:
                return await self._once(function)
            except DatabaseLostError as error:
                if deadline is None:
                    deadline = time.monotonic() + self._run.options.database_wait
                    logger.warning("%s Waiting for it.", error)
                if time.monotonic() >= deadline:
                    raise
            await asyncio.sleep(_POLL_SECONDS)
