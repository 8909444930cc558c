"""Scan ranges, register the servers that answer, and hand over the open ones as they are found."""

import asyncio
import contextlib
import itertools
import logging
import socket
from collections import defaultdict
from collections.abc import AsyncIterator
from functools import partial

from ftpcrawl.catalog.db.connection import Catalog
from ftpcrawl.catalog.jobs import job_queue, networks
from ftpcrawl.catalog.jobs.crawls import CrawlRecord
from ftpcrawl.catalog.sites import repository
from ftpcrawl.crawl.plan import Plan
from ftpcrawl.crawl.site_session import Call
from ftpcrawl.errors import UsageError
from ftpcrawl.model.address_ranges import Targets, parse_range
from ftpcrawl.model.clock import now
from ftpcrawl.model.paths import ROOT
from ftpcrawl.model.sites import editing, findings, roots, schedule
from ftpcrawl.model.sites.site import Site
from ftpcrawl.model.sites.state import Contact, Event
from ftpcrawl.model.sites.traits import Findings, Handshake
from ftpcrawl.model.urls import Address
from ftpcrawl.sources.ftp.scan import Scan
from ftpcrawl.walk.plan import SitePlan

logger = logging.getLogger("ftpcrawl")
_NO_ANSWER = Contact(Event.UNREACHABLE, "it did not answer a scan")


class Discovery:
    def __init__(
        self, catalog: Catalog, record: CrawlRecord, call: Call, plan: Plan, contacted: set[str]
    ) -> None:
        """`contacted` gains the id of each site that the scan finds, or finds missing."""
        self._catalog = catalog
        self._record = record
        self._call = call
        self._plan = plan
        self._contacted = contacted
        self._targets: list[Targets] = []
        self._texts: list[str] = []  # of the ranges
        self._sites: list[Site] = []
        self._hosts: dict[str, set[str]] = {}  # the addresses of each host name
        self._taken: set[tuple[str, int]] = set()  # addresses that another site stands for
        self._by_name: dict[tuple[str, int], list[Site]] = defaultdict(list)  # anonymous ones

    async def prepare(self) -> None:
        catalog, plan = self._catalog, self._plan
        groups = [(plan.ranges, plan.excluded_ranges)] if plan.ranges else []
        if plan.scans_saved_ranges:
            for saved in await self._call(lambda: networks.saved(catalog)):
                excluded = [*map(parse_range, saved.exclude_ranges), *plan.excluded_ranges]
                groups.append(([(parse_range(saved.text), saved.ports)], excluded))
            if not groups:
                raise UsageError("No range is saved; add one with `ftpcrawl ranges add`.")
        wanted = [each for ranges, _ in groups for each in ranges]
        await self._call(lambda: networks.check(catalog, wanted))
        self._texts = [each.text for each, _ in wanted]
        self._targets = [Targets(ranges, excluded) for ranges, excluded in groups]
        self._sites = await self._call(lambda: repository.all_sites(catalog))
        named = [each.address for each in plan.sites]
        known = [*named, *(site.address for site in self._sites if not site.discovered)]
        await asyncio.gather(*map(self._resolve, {address.host for address in known}))
        self._taken = {(address.host, address.port) for address in named}
        for address in known:
            # The anonymous site of an address is found as itself, and keeps its start directories.
            if address.user or self._hosts[address.host] != {address.host}:
                self._taken |= {(each, address.port) for each in self._hosts[address.host]}
        for site in (site for site in self._sites if not (site.discovered or site.address.user)):
            for each in self._hosts[site.address.host] - {site.address.host}:
                self._by_name[each, site.address.port].append(site)

    async def _resolve(self, host: str) -> None:
        self._hosts[host] = set()
        with contextlib.suppress(OSError):
            found = await asyncio.to_thread(socket.getaddrinfo, host, None)
            self._hosts[host] = {str(info[4][0]) for info in found}

    async def plans(self) -> AsyncIterator[SitePlan]:
        options = self._plan.options
        answers: asyncio.Queue[tuple[str, int, Event] | None] = asyncio.Queue()
        scan = Scan(options.scan_rate, options.scan_timeout, lambda *each: answers.put_nowait(each))
        scanning = asyncio.create_task(scan.run(itertools.chain(*self._targets)))
        scanning.add_done_callback(lambda _: answers.put_nowait(None))
        seen: set[tuple[str, int]] = set()
        try:
            while answer := await answers.get():
                if answer[:2] not in seen:
                    seen.add(answer[:2])
                    greeting = scan.greetings.pop(answer[:2], b"")
                    if plan := await self._call(partial(self._admit, *answer, greeting)):
                        yield plan
            await scanning
        finally:
            scanning.cancel()
        await self._call(lambda: self._record_missing(seen))
        servers = [Address(*each).name for each in sorted(seen)]
        await self._call(lambda: self._record.add_scan(self._texts, scan.probes, servers))
        level = logging.INFO if seen else logging.WARNING
        logger.log(level, "The scan made %d probes and found %d servers.", scan.probes, len(seen))

    def _admit(self, host: str, port: int, event: Event, greeting: bytes) -> SitePlan | None:
        """Record a server that has answered, and return its plan if this run is to crawl it."""
        catalog, plan, address = self._catalog, self._plan, Address(host, port)
        if any(each.address.name == address.name for each in plan.sites):
            return None
        is_closed = event == Event.ANONYMOUS_REFUSED
        contact = Contact(event, "it refused an anonymous login" if is_closed else None)
        for named in self._by_name[host, port]:
            repository.record_contact(catalog, named, contact)
        if (host, port) in self._taken and not repository.at_address(catalog, address):
            return None

        def found(site: Site) -> Site:
            if site.discovered:
                site = roots.with_chosen(site, [ROOT])
                if plan.scans_saved_ranges or plan.job.hand_over == "saved":
                    site = editing.with_details(site, {"interval": schedule.AUTO})
            if not site.generation:  # or else only a crawl can tell whether the server is its own
                server = Findings(offers_tls=site.offered_tls, handshake=Handshake(greeting))
                site = findings.greeted(site, server)
            return site.after(contact, now())

        site = repository.register(catalog, address, found, discovered=True)
        self._contacted.add(site.id)
        if is_closed:
            logger.warning("%s wants a login; `ftpcrawl sites add` takes one.", site.id)
        elif not plan.job.hand_over:
            if site.starts and not site.paused:
                return SitePlan.of(site, plan.options, plan.given)
        elif site.discovered and not site.totals:
            is_asked = plan.job.hand_over == "once"  # the others are on a schedule
            job_queue.queue_crawls(catalog, [site.id], is_asked=is_asked)
        return None

    def _record_missing(self, seen: set[tuple[str, int]]) -> None:
        for site in self._sites:
            host, port = site.address.host, site.address.port
            hosts = self._hosts.get(host, {host})
            probed = {h for h in hosts if any(targets.covers(h, port) for targets in self._targets)}
            # A server with implicit TLS sends no greeting. IPv6 is seldom a name's only way in.
            is_judged = probed and site.address.is_scannable
            is_judged = is_judged and all(":" in each for each in hosts - probed)
            if is_judged and seen.isdisjoint((each, port) for each in probed):
                repository.record_contact(self._catalog, site, _NO_ANSWER)
                self._contacted.add(site.id)
