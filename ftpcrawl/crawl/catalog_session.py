"""The catalogue as a crawl sees it: asynchronous, and patient while the server is away."""

import asyncio
import contextlib
import itertools
import logging
import time
from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TypeVar

from ftpcrawl.catalog import registry, upkeep
from ftpcrawl.catalog.db.connection import Catalog, DatabaseLostError, Document, managers_catalog
from ftpcrawl.catalog.entries import progress, starts
from ftpcrawl.catalog.entries.categories import Categories
from ftpcrawl.catalog.entries.diff import HELD
from ftpcrawl.catalog.entries.write_session import WriteSession
from ftpcrawl.catalog.jobs import crawls, job_queue
from ftpcrawl.catalog.writer import Writer
from ftpcrawl.crawl import report
from ftpcrawl.crawl.enrolment import enrol
from ftpcrawl.crawl.messages import ListingsItem
from ftpcrawl.crawl.plan import Plan
from ftpcrawl.crawl.run import NoCatalog, Run
from ftpcrawl.crawl.site_crawl import SiteCrawl
from ftpcrawl.errors import FtpcrawlError
from ftpcrawl.listing.directory import START, Directory
from ftpcrawl.model.names import CharsetGuess, decode, printable

logger = logging.getLogger("ftpcrawl")

_T = TypeVar("_T")
_LEASE_WAIT_SECONDS = 10
_POLL_SECONDS = 0.5
_HEARTBEAT_SECONDS = 2
_LOG_SECONDS = 60


@dataclass
class _Held:
    claim: WriteSession
    charsets: set[str | None] = field(default_factory=set)  # that its stored names were read in


class CatalogSession(NoCatalog):
    def __init__(self, run: Run) -> None:
        self._run = run
        self._held: dict[SiteCrawl, _Held] = {}
        self._renewing: asyncio.Task[None] | None = None

    async def open(self) -> None:
        options, orders = self._run.options, self._run.orders
        categories = Categories(options.home_folder)
        if orders.catalogue:
            catalog = await asyncio.to_thread(managers_catalog, options, orders.catalogue)
        else:
            catalog = await asyncio.to_thread(Catalog, options)
        self._catalog = catalog
        logger.info("Writing to database %s at %s.", options.mongo_database, catalog.address)
        self._writer = await self._call(lambda: Writer(catalog, categories, orders.job))
        self._renewing = asyncio.create_task(self._keep_alive())
        if orders.catalogue and not await self._call(
            lambda: job_queue.is_wanted(catalog, orders.job)
        ):
            self._run.stop(reason="withdrawn")

    async def registered(self, names: list[str]) -> list[SiteCrawl]:
        run, catalog = self._run, self._catalog

        def read() -> list[Document]:
            if names:
                return list({(r := registry.find(catalog, n))["_id"]: r for n in names}.values())
            everything = registry.all_sites(catalog)
            return [r for r in everything if r["state"] != registry.WANTS_LOGIN]

        return [
            SiteCrawl(
                registry.site_of(record),
                registry.starts_of(record),
                run.options,
                run.given,
                is_discovered=record.get("discovered", False),
                is_registered=True,
            )
            for record in await self._call(read)
            if record["starts"] and (names or not record.get("paused"))
        ]

    async def discover(self, plan: Plan) -> AsyncIterator[SiteCrawl]:
        from ftpcrawl.crawl.discovery import Discovery

        discovery = Discovery(self._catalog, self._call, plan)
        await discovery.prepare()
        return discovery.visits()

    async def claim(self, visit: SiteCrawl) -> str | None:
        catalog, site, leases = self._catalog, visit.site, self._writer.leases
        await self._call(lambda: enrol(catalog, visit))
        deadline = time.monotonic() + _LEASE_WAIT_SECONDS
        while not (record := await self._call(lambda: leases.take(site.id))):
            if not await self._call(lambda: registry.is_registered(catalog, site.id)):
                return "it has been removed"
            if time.monotonic() > deadline:
                return f"{await self._call(lambda: leases.holder(site.id))} is crawling it"
            await asyncio.sleep(_POLL_SECONDS)
        try:
            site = site if visit.archive else registry.with_password(catalog, site, record)
        except FtpcrawlError as error:
            await self._call(lambda: leases.release(site.id))
            return str(error).rstrip(".")
        visit.site = replace(site, scheme=record["scheme"])
        if visit.is_registered:  # it may have been edited while it waited its turn
            visit.starts = registry.starts_of(record) or visit.starts
        visit.saved = record.get("settings", {})
        visit.offered_tls = record.get("offered_tls", False)
        visit.guess = CharsetGuess(record.get("charset_sample"))
        visit.known_directories = record.get("totals", {}).get("directories", 0)

        options, is_import = visit.options, bool(visit.archive)
        scope = (
            sorted(visit.starts),
            options.depth,
            options.exact_times,
            options.exclude,
            is_import,
        )
        # Which links were followed is not stored, so such a crawl cannot be taken up again.
        may_resume = self._run.may_resume and not options.follow_links and not is_import
        claim = await self._call(
            lambda: self._writer.begin(record, repr(scope), may_resume=may_resume)
        )
        claim.follows_links, claim.is_import = options.follow_links, is_import
        claim.walked, claim.is_whole = visit.starts, visit.covers(claim.starts)
        self._held[visit] = _Held(claim, set() if claim.is_fresh else {record.get("charset")})
        await self._call(lambda: upkeep.apply_exclusions(catalog, claim, record, options))
        return None

    async def remaining(self, visit: SiteCrawl) -> AsyncIterator[list[Directory]]:
        claim, count, unbegun = self._held[visit].claim, 0, 0
        if claim.is_resumed:
            queue = progress.remaining(self._catalog, claim, visit.starts)
            # Not retried: a failure ends the cursor, and the rest would pass for done.
            while batch := await self._once(lambda: list(itertools.islice(queue, 5_000))):
                if batch := [each for each in batch if each.depth <= visit.options.depth]:
                    count += len(batch)
                    unbegun += sum(each.origin == START for each in batch)
                    yield batch
        if unbegun < count or 0 < count < len(visit.starts):
            logger.warning("%s: resuming an interrupted crawl.", visit.site.id)
        if not count:
            async for batch in super().remaining(visit):
                yield batch

    async def store(self, items: list[ListingsItem]) -> None:
        listings = []
        for item in items:
            held = self._held[item.visit]
            held.charsets.add(item.charset)
            listings += [(held.claim, listing, item.charset) for listing in item.listings]
            if item.visit.client.abilities.offers_tls and not item.visit.offered_tls:
                await self._call(partial(registry.note_tls, self._catalog, held.claim.site))
                item.visit.offered_tls = True
        if listings:
            for update in await self._call(lambda: self._writer.write(listings)):
                if update.empty_since:
                    path = printable(decode(update.path, update.charset))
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
        for site in await self._call(lambda: upkeep.expire_discovered(self._catalog)):
            logger.warning("%s has long been offline, and was removed.", site)
        run = self._run
        status = crawls.FAILED if run.exit_status else crawls.FINISHED
        status = crawls.INTERRUPTED if run.was_interrupted and not run.error else status
        error = run.error or next((visit.error for visit in run.visits if visit.error), None)
        fields = {"status": status, "error": error, **report.counts(run.tally)}
        await self._call(lambda: self._writer.record.close(fields))
        self._disconnect()

    async def close_after_failure(self, error: Exception) -> None:
        if not isinstance(error, DatabaseLostError):
            with contextlib.suppress(FtpcrawlError):
                await self._once(
                    lambda: self._writer.record.close(
                        {"status": crawls.FAILED, "error": str(error)}
                    )
                )
        self._disconnect()

    def _disconnect(self) -> None:
        if self._renewing:
            self._renewing.cancel()
        self._catalog.close()

    async def _end(self, visit: SiteCrawl, *, is_live: bool) -> None:
        held, client, charset = self._held[visit], visit.client, visit.charset
        claim = held.claim
        result: Document = {"site": claim.site, "result": report.result(visit, is_live=is_live)}
        result |= {"error": visit.error, **report.counts(visit.tally)}
        fields: Document = {"charset": charset, "charset_sample": visit.guess.sample}
        if not visit.archive and (client.was_reached or not is_live):
            fields |= registry.state_fields(is_online=client.was_reached)
        if not visit.archive and client.was_reached:
            fields |= {"offered_tls": client.abilities.offers_tls, "refused_login": False}
            fields |= registry.password_field(self._catalog, visit.site)  # now known to be right
            if "pin" in visit.given and client.abilities.uses_tls:  # and so is this
                fields["settings.pin"] = visit.given["pin"]
            if client.abilities.is_probed:
                fields["abilities"] = client.abilities.summary()
        # A site that was lost on the way, or never reached, is taken up where it was left.
        is_finished = not (is_live or visit.was_lost)

        def end() -> None:
            if held.charsets - {charset} and not claim.is_lost:
                self._writer.recode(claim, charset)
            if is_finished and not claim.is_lost:
                starts.settle_refused(self._catalog, claim, visit.missing_starts)
            self._writer.end(claim, fields, result, is_finished=is_finished)

        await self._call(end)
        del self._held[visit]

    async def _keep_alive(self) -> None:
        run, writer, logged = self._run, self._writer, time.monotonic()

        def beat(sites: list[str], counts: Document) -> bool:
            writer.leases.renew(sites)
            return writer.record.beat(counts)

        while True:
            await asyncio.sleep(min(writer.leases.renew_seconds, _HEARTBEAT_SECONDS))
            sites = [held.claim.site for held in self._held.values()]
            with contextlib.suppress(FtpcrawlError):  # the next write will find out and say so
                is_unwanted = await self._once(partial(beat, sites, report.counts(run.tally)))
                if is_unwanted and not run.is_stopping:
                    run.stop(reason="stopped")
            if time.monotonic() - logged > _LOG_SECONDS:
                logged = time.monotonic()
                logger.info("So far: %s.", report.sentence(run.tally))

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
