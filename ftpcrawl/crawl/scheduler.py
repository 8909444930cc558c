"""Hands each site as many batches as it has connections, so no site waits for another."""

import sys
from typing import Any, Self

from scrapy import Request
from scrapy.core.scheduler import BaseScheduler
from scrapy.crawler import Crawler

from ftpcrawl.crawl.messages import DirectoryRequest
from ftpcrawl.crawl.run import Run, run_of
from ftpcrawl.crawl.site_crawl import SiteCrawl
from ftpcrawl.errors import UsageError
from ftpcrawl.model.entries import DIR
from ftpcrawl.walk.frontier import Backlog, Frontier, Saturation, room_for

_SHARE_AT_RISK, _LEAST_AT_RISK = 0.09, 12


class SiteScheduler(BaseScheduler):
    def __init__(self, run: Run) -> None:
        self._run = run
        self._frontier = Frontier()
        self._saturation = Saturation()
        self._backlogs: dict[SiteCrawl, Backlog] = {}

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
            new = Backlog(self._frontier, request.crawl.id)
            self._backlogs.setdefault(request.crawl, new).add(request.directories)
        return True

    def next_request(self) -> Request | None:
        for crawl, backlog in self._backlogs.items():
            # While one batch is stored, its connection lists the next.
            slots = crawl.client.slots
            if crawl.downloading >= slots or crawl.busy >= 2 * slots:
                continue
            least = self._saturation.least_batch(len(self._run.live))
            count = crawl.client.batch_size(backlog.untried, least)
            directories = backlog.take(min(count, _most_unstored(crawl)))
            if not backlog:
                del self._backlogs[crawl]
            crawl.busy += 1
            crawl.downloading += 1
            request = DirectoryRequest(crawl, directories, room_for(len(self._run.live) * slots))
            request.callback = self._callback
            return request
        return None

    def close(self, reason: str) -> None:
        self._frontier.close()


def _most_unstored(crawl: SiteCrawl) -> int:
    """The largest batch, such that a crash would lose little of the site's work."""
    if not crawl.site:
        return sys.maxsize
    size = max(crawl.site.totals.directories if crawl.site.totals else 0, crawl.tally[DIR])
    return max(int(size * _SHARE_AT_RISK / (2 * crawl.client.slots)), _LEAST_AT_RISK)
