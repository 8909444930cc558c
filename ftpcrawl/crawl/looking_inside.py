"""After a site's listing, look inside its files, as its writer again and a batch at a time."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator
from dataclasses import replace
from functools import partial

from ftpcrawl.catalog.db.connection import Document
from ftpcrawl.catalog.entries import insides
from ftpcrawl.catalog.entries.documents import raw_path
from ftpcrawl.catalog.entries.insides import Finding
from ftpcrawl.catalog.sites import repository
from ftpcrawl.catalog.writing.writer import Writer
from ftpcrawl.crawl.site_session import Call
from ftpcrawl.inside.archives import Parsers
from ftpcrawl.inside.job import InsideJob
from ftpcrawl.model.paths import is_within_any
from ftpcrawl.model.sites.findings import looked_inside
from ftpcrawl.model.sites.site import Site
from ftpcrawl.transfer.reader import Reader
from ftpcrawl.walk.site_walk import SiteWalk
from ftpcrawl.walk.tally import LEFT

logger = logging.getLogger("ftpcrawl")
_STORE_SECONDS, _MOST_HELD = 2, 50_000  # the second, of members


class _NoLongerWriterError(Exception):
    pass


class LookInside:
    def __init__(
        self, writer: Writer, call: Call, walk: SiteWalk, site: Site, parsers: Parsers
    ) -> None:
        """`site` is as it was when its lease was taken. The lease is given up at the end."""
        self._writer, self._catalog, self._call = writer, writer.catalog, call
        self._walk, self._site, self._revision = walk, site, site.revision
        self._job = InsideJob(walk.options, site.charset, parsers, walk.tally.counts)
        self._findings: list[Finding] = []
        self._stored_at = time.monotonic()
        self._storing = asyncio.Lock()

    async def run(self) -> None:
        walk, job, mark = self._walk, self._job, None
        source = replace(walk.plan, site=self._site, for_files=True).open_source()
        try:
            await job.run(self._files(), Reader(source, walk.options), self._take)
            await self._store()
            if not walk.tally.counts[LEFT] and walk.covers(self._site.starts):
                mark = self._revision, job.settings
        except _NoLongerWriterError:
            return
        finally:
            source.close()
            noted = partial(looked_inside, mark=mark, left=walk.tally.counts[LEFT])
            async with self._storing:
                await self._call(lambda: self._writer.leases.release(walk.id, noted))
        if left := walk.tally.counts[LEFT]:
            cause = "; it has read all that --inside-megabytes allows" if job.is_over_budget else ""
            logger.warning(
                "%s: files left for the next crawl to look inside: %d%s", walk.id, left, cause
            )

    async def _files(self) -> AsyncIterator[Document]:
        catalog, site_id, mark = self._catalog, self._site.id, self._site.looked_inside
        since = mark[0] if mark and mark[1] == self._job.settings else -1

        def after(key: str) -> tuple[list[str], list[Document]]:
            keys = insides.folders_after(catalog, site_id, since, key)
            files = insides.files_in(catalog, site_id, keys) if keys else ()
            return keys, list(filter(self._wants, files))

        keys = [""]
        while keys:
            keys, files = await self._call(partial(after, keys[-1]))
            for file in files:
                yield file

    def _wants(self, file: Document) -> bool:
        walk, path = self._walk, raw_path(file)
        is_included = not walk.plan.included or walk.plan.included.matches(path)
        if walk.lister.passed_over and walk.lister.passed_over(path):
            return False
        is_crawled = is_within_any(path, walk.starts) and is_included and self._site.keeps(path)
        return bool(is_crawled and self._job.wants(file))

    async def _take(self, finding: Finding) -> None:
        self._findings.append(finding)
        is_full = sum(len(each.members) for each in self._findings) > _MOST_HELD
        if is_full or time.monotonic() - self._stored_at > _STORE_SECONDS:
            await self._store()

    async def _store(self) -> None:
        findings, self._findings, self._stored_at = self._findings, [], time.monotonic()

        def write() -> bool:
            leases, site_id = self._writer.leases, self._site.id
            site = repository.get(self._catalog, site_id)
            if not site or leases.lost_among([site_id]):
                return False
            self._site = site  # an exclude may have been added
            insides.store(self._catalog, findings, self._revision + 1)
            return not leases.publish({site_id: self._revision + 1}, ())

        async with self._storing:
            if findings and not await self._call(write):
                raise _NoLongerWriterError
            self._revision += bool(findings)
