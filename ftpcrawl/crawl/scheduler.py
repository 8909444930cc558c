"""Hands each site as many batches as it has connections, so no site waits for another."""

import sys
from collections import defaultdict
from typing import Any, Self

from scrapy import Request
from scrapy.core.scheduler import BaseScheduler
from scrapy.crawler import Crawler

from ftpcrawl.crawl.downloading import BatchRequest, DirectoryRequest, Load
from ftpcrawl.crawl.run import Run, run_of
from ftpcrawl.errors import UsageError
from ftpcrawl.model.entries import DIR
from ftpcrawl.walk.frontier import Backlog, Frontier, Saturation, entries_for_each
from ftpcrawl.walk.site_walk import SiteWalk

_SHARE_AT_RISK, _LEAST_AT_RISK = 0.09, 12


class SiteScheduler(BaseScheduler):
    def __init__(self, run: Run) -> None:
        self._run = run
        self._frontier = Frontier()
        self._saturation = Saturation()
        self._backlogs: dict[SiteWalk, Backlog] = {}
        self._loads: dict[SiteWalk, Load] = defaultdict(Load)

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(run_of(crawler))

    def open(self, spider: Any) -> None:
        self._callback = spider.parse_listings

    def has_pending_requests(self) -> bool:
        return bool(self._backlogs)

    def enqueue_request(self, request: Request) -> bool:
        if not isinstance(request, DirectoryRequest):
            message = "This spider takes no requests; give it `start_urls` or `sites`."
            self._run.abort(message, UsageError.exit_status)
            return False
        if request.directories:
            new = Backlog(self._frontier, request.walk.id)
            self._backlogs.setdefault(request.walk, new).add(request.directories)
        return True

    def next_request(self) -> Request | None:
        for walk, backlog in self._backlogs.items():
            # While one batch is stored, its connection lists the next.
            slots, load = walk.lister.slots, self._loads[walk]
            if load.listing >= slots or load.unfinished >= 2 * slots:
                continue
            sites = len(self._run.live)
            count = walk.lister.batch_size(backlog.untried, self._saturation.least_batch(sites))
            directories = backlog.take(min(count, _most_unstored(walk)))
            if not backlog:
                del self._backlogs[walk]
            load.listing += 1
            load.unfinished += 1
            request = BatchRequest(walk, directories, entries_for_each(sites * slots), load)
            request.callback = self._callback
            return request
        return None

    def close(self, reason: str) -> None:
        self._frontier.close()


def _most_unstored(walk: SiteWalk) -> int:
    """Return the largest batch, such that a crash would lose little of the site's work."""
    if not (site := walk.plan.site):
        return sys.maxsize
    size = max(site.totals.directories if site.totals else 0, walk.tally.counts[DIR])
    return max(int(size * _SHARE_AT_RISK / (2 * walk.lister.slots)), _LEAST_AT_RISK)
