"""Scan ranges, register the servers that answer, and hand over the open ones as they are found."""

import asyncio
import contextlib
import itertools
import logging
import socket
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import Any

from ftpcrawl.catalog import registry
from ftpcrawl.catalog.db.connection import Catalog, Document
from ftpcrawl.catalog.jobs import job_queue, networks
from ftpcrawl.config.options import AUTO
from ftpcrawl.crawl.plan import Plan
from ftpcrawl.crawl.site_crawl import SiteCrawl
from ftpcrawl.errors import UsageError
from ftpcrawl.ftp.scan import OPEN, Scan
from ftpcrawl.model.clock import now
from ftpcrawl.model.ranges import Targets, parse_range
from ftpcrawl.model.urls import Address

logger = logging.getLogger("ftpcrawl")


class Discovery:
    def __init__(self, catalog: Catalog, call: Callable[[Any], Awaitable[Any]], plan: Plan) -> None:
        self._catalog = catalog
        self._call = call  # runs a blocking function of the catalogue
        self._plan = plan
        self._targets: list[Targets] = []
        self._records: dict[str, Document] = {}
        self._taken: set[tuple[str, int]] = set()  # addresses that another site stands for

    async def prepare(self) -> None:
        catalog, plan = self._catalog, self._plan
        groups = [(plan.ranges, plan.excluded_ranges)] if plan.ranges else []
        if plan.scans_saved_ranges:
            for saved in await self._call(lambda: networks.saved(catalog)):
                excluded = [*map(parse_range, saved["exclude_ranges"]), *plan.excluded_ranges]
                groups.append(([(parse_range(saved["_id"]), saved["ports"])], excluded))
            if not groups:
                raise UsageError("No range is saved; add one with `ftpcrawl ranges add`.")
        wanted = [each for ranges, _ in groups for each, _ in ranges]
        await self._call(lambda: networks.check(catalog, wanted))
        self._targets = [Targets(ranges, excluded) for ranges, excluded in groups]
        records = await self._call(lambda: list(registry.all_sites(catalog)))
        self._records = {record["_id"]: record for record in records}
        named = [visit.site for visit in plan.visits]
        self._taken = {(site.host, site.port) for site in named}
        known = [*named, *(registry.site_of(r) for r in records if not r.get("discovered"))]
        await asyncio.gather(*map(self._resolve, known))

    async def _resolve(self, site: Address) -> None:
        with contextlib.suppress(OSError):
            found = await asyncio.to_thread(socket.getaddrinfo, site.host, None)
            addresses = {str(info[4][0]) for info in found}
            # The anonymous site of an address is found as itself, and keeps its start directories.
            if site.user or addresses != {site.host}:
                self._taken |= {(address, site.port) for address in addresses}

    async def visits(self) -> AsyncIterator[SiteCrawl]:
        options = self._plan.options
        answers: asyncio.Queue[tuple[str, int, str] | None] = asyncio.Queue()
        scan = Scan(options.scan_rate, options.scan_timeout, lambda *each: answers.put_nowait(each))
        scanning = asyncio.create_task(scan.run(itertools.chain(*self._targets)))
        scanning.add_done_callback(lambda _: answers.put_nowait(None))
        seen: set[str] = set()
        try:
            while answer := await answers.get():
                site, is_open = Address(*answer[:2]), answer[2] == OPEN
                if site.id not in seen:
                    seen.add(site.id)
                    if visit := await self._admit(site, is_open):
                        yield visit
            await scanning
        finally:
            scanning.cancel()
        await self._call(lambda: self._mark_missing(seen))
        level = logging.INFO if seen else logging.WARNING
        logger.log(level, "The scan made %d probes and found %d servers.", scan.probes, len(seen))

    async def _admit(self, site: Address, is_open: bool) -> SiteCrawl | None:
        # Read now: it may have been edited since the scan began.
        plan, record = self._plan, await self._call(lambda: registry.get(self._catalog, site.id))
        is_named_now = any(visit.site.id == site.id for visit in plan.visits)
        if is_named_now or (not record and (site.host, site.port) in self._taken):
            return None
        is_discovered = not record or record.get("discovered", False)
        starts = registry.starts_of(record) if record else []
        if is_discovered:
            starts = starts or [b"/"]
            state = registry.ONLINE if is_open else registry.WANTS_LOGIN
            fields = {"discovered": True, "state": state, "last_seen": now()}
            if plan.scans_saved_ranges or plan.orders.hand_over == "saved":
                fields["interval"] = AUTO  # one that an operator has edited is not `discovered`
            await self._call(lambda: registry.register(self._catalog, site, starts, fields))
        elif is_open:
            await self._call(lambda: registry.forget_wanted_login(self._catalog, site.id))
        if not is_open:
            await self._call(lambda: registry.mark_closed(self._catalog, site.id))
            logger.warning("%s wants a login; `ftpcrawl sites add` takes one.", site.id)
        elif plan.orders.hand_over:
            if is_discovered and "totals" not in (record or {}):
                is_asked = plan.orders.hand_over == "once"  # the others are on a schedule
                await self._call(
                    lambda: job_queue.queue_crawls(self._catalog, [site.id], is_asked=is_asked)
                )
        elif starts and not (record or {}).get("paused"):
            return SiteCrawl(
                site,
                starts,
                plan.options,
                plan.given,
                is_discovered=is_discovered,
                is_registered=True,
            )
        return None

    def _mark_missing(self, seen: set[str]) -> None:
        missing = [
            site
            for site, record in self._records.items()
            if record.get("discovered") and site not in seen
            if any(targets.covers(record["host"], record["port"]) for targets in self._targets)
        ]
        registry.mark_offline(self._catalog, missing)
