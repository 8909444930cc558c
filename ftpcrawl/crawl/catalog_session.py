"""The catalogue as a crawl sees it: asynchronous, and patient while the server is away."""

import asyncio
import contextlib
import logging
import subprocess
import time
from collections.abc import AsyncIterator, Callable
from dataclasses import replace
from datetime import timedelta
from functools import partial
from typing import TYPE_CHECKING, NamedTuple, TypeVar

from ftpcrawl.catalog import database, moved_sites
from ftpcrawl.catalog.db.connection import DatabaseLostError, Document
from ftpcrawl.catalog.db.embedded.server import EmbeddedServer
from ftpcrawl.catalog.jobs import crawls, job_queue
from ftpcrawl.catalog.recognition import require_proof
from ftpcrawl.catalog.sites import repository
from ftpcrawl.catalog.watches import expiry
from ftpcrawl.catalog.watches.repository import all_watches
from ftpcrawl.catalog.writing import purging
from ftpcrawl.catalog.writing.writer import Writer
from ftpcrawl.config.categories import Categories
from ftpcrawl.config.options import Options
from ftpcrawl.crawl import registration
from ftpcrawl.crawl.plan import Plan, with_access
from ftpcrawl.crawl.run import NoCatalog, Run
from ftpcrawl.crawl.site_session import SiteSession, next_batch
from ftpcrawl.errors import FtpcrawlError
from ftpcrawl.model.clock import now
from ftpcrawl.model.entries import MEMBER
from ftpcrawl.model.listings import START, Directory
from ftpcrawl.model.sites import removal, schedule, wording
from ftpcrawl.model.sites.access import Who
from ftpcrawl.model.sites.site import Site
from ftpcrawl.model.urls import Location
from ftpcrawl.processes import Process, last_line, log_path, run_watches, spawn
from ftpcrawl.sources.source import Source
from ftpcrawl.walk import report
from ftpcrawl.walk.items import ListingsItem
from ftpcrawl.walk.plan import SitePlan
from ftpcrawl.walk.site_walk import SiteWalk

if TYPE_CHECKING:
    from ftpcrawl.inside.archives import Parsers

logger = logging.getLogger("ftpcrawl")
_T = TypeVar("_T")
_LEASE_WAIT_SECONDS = 10
_POLL_SECONDS = 0.5
_HEARTBEAT_SECONDS = 2
_LOG_SECONDS = 60
_FEWEST_ENTRIES = 1_000  # a search reads fewer than these sooner than a process starts
_LEAST_WAIT_SECONDS = 15  # for the index
_INDEX_POLL_SECONDS = 0.02
_INDEX_LOG = "index-of-crawl"


class _Look(NamedTuple):
    """The look inside one site's files, which waits until the site is listed."""

    is_listed: asyncio.Event
    task: asyncio.Task[None]


class CatalogSession(NoCatalog):
    def __init__(self, run: Run) -> None:
        self._run = run
        # A job may run on a machine where nobody searches. A website follows by itself.
        self._indexing = None if run.job.job else Indexing(run.options)
        self._held: dict[SiteWalk, SiteSession] = {}
        self._leased: set[str] = set()  # those, and the sites whose sessions are still to begin
        self._renewing: asyncio.Task[None] | None = None
        self._looking: dict[SiteWalk, _Look] = {}
        self._parsers: Parsers | None = None
        self._scanned: set[str] = set()  # the sites whose state a scan has recorded

    async def open(self) -> None:
        options, job = self._run.options, self._run.job
        categories = Categories(options.home_folder)
        if job.catalogue:
            catalog = await asyncio.to_thread(database.managers_catalog, options, job.catalogue)
        else:
            catalog = await asyncio.to_thread(database.connect, options)
        self._catalog = catalog
        logger.info("Writing to database %s at %s.", options.database_name, catalog.address)
        self._writer = await self._call(lambda: Writer(catalog, categories, job.job))
        self._renewing = asyncio.create_task(self._keep_alive())
        if job.catalogue and not await self._call(lambda: job_queue.is_wanted(catalog, job.job)):
            self._run.stop(reason="withdrawn")

    async def on_their_sites(self, plans: list[SitePlan]) -> list[SitePlan]:
        return await self._call(lambda: registration.on_their_sites(self._catalog, plans))

    async def for_file(self, plan: SitePlan) -> SitePlan:
        def find() -> SitePlan:
            if not (place := repository.at_location(self._catalog, Location(plan.address, path))):
                return plan
            on_site = replace(plan, starts=(place[1],))
            return with_access(self._catalog, on_site, place[0], Who.OPERATOR)

        (path,) = plan.starts
        return await self._call(find)

    async def prove(self, plan: SitePlan, source: Source) -> None:
        if plan.site:
            await require_proof(self._catalog, plan.site, source)

    async def registered(self, names: list[str]) -> list[SitePlan]:
        run, catalog = self._run, self._catalog

        def read() -> list[Site]:
            if names:
                named = {(site := repository.find(catalog, name)).id: site for name in names}
                return [site for site in named.values() if site.starts]
            return [
                s for s in repository.all_sites(catalog) if schedule.may_crawl(s) and not s.paused
            ]

        return [SitePlan.of(site, run.options, run.given) for site in await self._call(read)]

    async def discover(self, plan: Plan) -> AsyncIterator[SitePlan]:
        from ftpcrawl.crawl.discovery import Discovery

        discovery = Discovery(self._catalog, self._writer.record, self._call, plan, self._scanned)
        await discovery.prepare()
        return discovery.plans()

    async def begin(self, walk: SiteWalk) -> str | None:
        catalog, writer, may_resume = self._catalog, self._writer, self._run.may_resume
        if not (plan := await self._call(lambda: registration.register(catalog, walk.plan))):
            return "it has been removed"
        walk.follow(plan)
        if isinstance(site := await self._take_lease(walk.id), str):
            return site
        try:
            walk.follow(registration.adopted(catalog, plan, site))
        except FtpcrawlError as error:
            await self._call(lambda: writer.leases.release(walk.id))
            self._leased.discard(walk.id)
            await self._call(lambda: purging.finish(catalog, walk.id))
            return str(error).rstrip(".")
        session = await self._call(lambda: SiteSession(writer, walk, site, may_resume=may_resume))
        self._held[walk] = session
        if walk.options.inside:
            task = asyncio.create_task(self._look_inside(walk))
            self._looking[walk] = _Look(asyncio.Event(), task)
        await session.look_for_rewrites(self._call)
        await session.preflight(self._call, self._once)
        return None

    async def _take_lease(self, site_id: str) -> Site | str:
        """Return the site, or why its lease cannot be had."""
        leases, deadline = self._writer.leases, time.monotonic() + _LEASE_WAIT_SECONDS
        while await self._call(lambda: repository.get(self._catalog, site_id)):
            if site := await self._call(lambda: leases.take(site_id)):
                self._leased.add(site_id)
                return site
            # A holder that is no crawl is deleting entries, which this crawl would have to do.
            holder = await self._call(lambda: leases.holder(site_id))
            if holder and holder.crawl and time.monotonic() > deadline:
                return f"process {holder.pid} on {holder.host} is crawling it"
            await asyncio.sleep(_POLL_SECONDS)
        return "it has been removed"

    async def remaining(self, walk: SiteWalk) -> AsyncIterator[list[Directory]]:
        queue, count, unbegun = self._held[walk].remaining(), 0, 0
        # Not retried: a failure ends the cursor, and the rest would pass for done.
        while batch := await self._once(partial(next_batch, queue)):
            count += len(batch)
            unbegun += sum(each.origin == START for each in batch)
            yield batch
        if (unbegun < count or 0 < count < len(walk.starts)) and walk.plan.site:
            report.resuming(walk.plan.site)
        if not count:
            async for batch in super().remaining(walk):
                yield batch

    async def store(self, items: list[ListingsItem]) -> None:
        listings = []
        for item in items:
            session = self._held[item.walk]
            session.charsets.add(item.charset)
            session.saw_modes |= any(each.writable is not None for each in item.listings)
            listings += [(session.write, listing, item.charset) for listing in item.listings]
            if session.has_precautions_to_note():
                await self._call(session.note_precautions)
        diffs = await self._call(lambda: self._writer.write(listings)) if listings else []
        if self._indexing:
            has_changed = any(diff.session.has_changed for diff in diffs)
            stored = sum(len(diff.listing.entries) for diff in diffs)
            self._indexing.note_stored(stored, has_changed=has_changed)
        for item in items:
            if self._held[item.walk].write.is_lost:
                item.walk.abandon("was taken over by another crawl")
        for item in items:
            if item.is_last:
                await self._end(item.walk, is_live=False)
                if look := self._looking.get(item.walk):
                    look.is_listed.set()

    async def finish_work(self) -> None:
        if self._looking:
            await asyncio.wait([look.task for look in self._looking.values()])

    async def _look_inside(self, walk: SiteWalk) -> None:
        await self._looking[walk].is_listed.wait()
        if walk.tally.error:
            return
        from ftpcrawl.crawl.looking_inside import LookInside
        from ftpcrawl.inside.archives import Parsers

        self._parsers = parsers = self._parsers or Parsers()
        try:
            if isinstance(site := await self._take_lease(walk.id), str):
                logger.warning("%s was not looked inside: %s.", walk.id, site)
                return
            await LookInside(self._writer, self._call, walk, site, parsers).run()
            await self._call(lambda: purging.finish(self._catalog, walk.id))
        except Exception as error:
            if not isinstance(error, FtpcrawlError):
                logger.exception("Looking inside failed.")
            self._run.abort(f"What is inside files could not be stored. {error}")
        finally:
            self._leased.discard(walk.id)

    async def close(self) -> None:
        for task in (tasks := [look.task for look in self._looking.values()]):
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        for walk in list(self._held):
            await self._end(walk, is_live=True)
        await self._call(self._review_vanished_sites)
        run = self._run
        if not run.was_interrupted:
            await self._call(lambda: expiry.expire(self._catalog))
        status = crawls.FAILED if run.exit_status else crawls.FINISHED
        status = crawls.INTERRUPTED if run.was_interrupted and not run.error else status
        error = run.error or next(
            (walk.tally.error for walk in run.walks if walk.tally.error), None
        )
        fields = {"status": status, "error": error, **report.counts(run.counts)}
        await self._call(lambda: self._writer.record.close(fields))
        # A manager sees to the watches after its own jobs.
        is_by_hand = not (run.job.catalogue or run.was_interrupted)
        has_watches = is_by_hand and await self._call(lambda: bool(all_watches(self._catalog)))
        self._disconnect()
        if self._indexing and not run.was_interrupted:
            self._indexing.note_stored(run.counts[MEMBER], has_changed=bool(run.counts[MEMBER]))
            await self._indexing.finish()
        if has_watches:
            run.undelivered = await asyncio.to_thread(run_watches, run.options)

    async def close_after_failure(self, error: Exception) -> None:
        if not isinstance(error, DatabaseLostError):
            fields = {"status": crawls.FAILED, "error": str(error)}
            with contextlib.suppress(FtpcrawlError):
                await self._once(lambda: self._writer.record.close(fields))
        self._disconnect()

    def _disconnect(self) -> None:
        if self._renewing:
            self._renewing.cancel()
        if self._parsers:
            self._parsers.close()
        self._catalog.close()

    async def _end(self, walk: SiteWalk, *, is_live: bool) -> None:
        await self._call(lambda: self._held[walk].end(is_live=is_live))
        del self._held[walk]
        self._leased.discard(walk.id)
        if not is_live:  # or else the process is wanted gone, and the next writer will do it
            await self._call(lambda: purging.finish(self._catalog, walk.id))

    def _review_vanished_sites(self) -> None:
        catalog, kept_for = self._catalog, timedelta(self._run.options.discovered_days)
        if not (vanished := repository.down_sites(catalog)):
            return
        for site in vanished:
            if removal.has_expired(site, kept_for, now()) and not site.lease:
                repository.change(catalog, site.id, removal.removed)
                purging.finish(catalog, site.id)
                logger.warning("%s has long been offline, and was removed.", site.id)
        news = {walk.id for walk in self._run.walks if walk.tally.error or walk.plan.is_discovered}
        for site in moved_sites.note_moves(catalog, news | self._scanned):
            logger.warning("%s", wording.move_offer(site))

    async def _keep_alive(self) -> None:
        run, writer, logged = self._run, self._writer, time.monotonic()

        def beat(sites: list[str], counts: Document) -> tuple[bool, list[Site]]:
            writer.leases.renew(sites)
            return writer.record.beat(counts), repository.being_purged(self._catalog, sites)

        while True:
            await asyncio.sleep(min(writer.leases.renew_seconds, _HEARTBEAT_SECONDS))
            held = {walk.id: walk for walk in self._held}
            with contextlib.suppress(FtpcrawlError):  # the next write will find out and say so
                beaten = await self._once(
                    partial(beat, list(self._leased), report.counts(run.counts))
                )
                is_unwanted, being_purged = beaten
                if is_unwanted and not run.is_stopping:
                    run.stop(reason="stopped")
                for site in being_purged:
                    if site.id in held and site.purge and site.purge.is_total:
                        held[site.id].abandon("was removed during its crawl")
            if time.monotonic() - logged > _LOG_SECONDS:
                logged = time.monotonic()
                logger.info("So far: %s.", report.sentence(run.counts))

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
            await asyncio.to_thread(self._restart_if_embedded)
            await asyncio.sleep(_POLL_SECONDS)

    def _restart_if_embedded(self) -> None:
        """Unless a service is running, no other process would."""
        if not self._run.options.mongo_uri:
            EmbeddedServer(self._run.options).start(unless_stopped=True)


class Indexing:
    """Keeps the search index up with a crawl, from a process of its own.

    The process ends by itself once its input is closed, even by this one's death.
    """

    def __init__(self, options: Options) -> None:
        self._options = options
        self._process: Process | None = None
        self._entries = 0
        self._began = time.monotonic()

    def note_stored(self, entries: int, *, has_changed: bool) -> None:
        self._entries += entries
        is_due = has_changed and self._entries >= _FEWEST_ENTRIES
        if is_due and self._options.index_while_crawling and not self._process:
            self._process = spawn(
                self._options, _INDEX_LOG, "index", "--follow", stdin=subprocess.PIPE
            )

    async def finish(self) -> None:
        """Wait at most as long again as the crawl took, since the index may lack other sites."""
        if not (process := self._process) or not process.stdin:
            return
        process.stdin.close()
        deadline = (now := time.monotonic()) + max(now - self._began, _LEAST_WAIT_SECONDS)
        while process.poll() is None and time.monotonic() < deadline:
            await asyncio.sleep(_INDEX_POLL_SECONDS)
        if process.returncode is None:
            logger.warning("The search index is still catching up, in the background.")
        elif process.returncode:
            cause = last_line(log_path(self._options, _INDEX_LOG))
            logger.warning("The search index could not be updated. %s", cause)
