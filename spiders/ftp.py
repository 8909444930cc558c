"""The `ftp` spider."""

from collections.abc import AsyncIterator, Iterator, Sequence
from typing import Any, Self

from scrapy import Spider, signals
from scrapy.crawler import Crawler
from scrapy.http import Response

from ftpcrawl.crawl import report
from ftpcrawl.crawl.admission import Admission
from ftpcrawl.crawl.items import Packer, bounded
from ftpcrawl.crawl.messages import DirectoryRequest, ListingResponse, ListingsItem
from ftpcrawl.crawl.run import Run
from ftpcrawl.crawl.seeds import plan_visits
from ftpcrawl.crawl.visit import Visit
from ftpcrawl.errors import UsageError
from ftpcrawl.logins import read_netrc, with_login
from ftpcrawl.options import Options, parse_site_options
from ftpcrawl.sites import parse_url, split_urls
from spiders.walk import Walk


class FtpSpider(Spider):
    """Walks each site breadth-first. Its arguments are `sites` and the per-site options."""

    name = "ftp"

    def __init__(self, run: Run, visits: list[Visit] | None) -> None:
        super().__init__()
        self.run = run
        self._named = visits
        self._admission = Admission(run)
        self._walks: dict[Visit, tuple[Walk, Packer]] = {}

    @classmethod
    def from_crawler(cls, crawler: Crawler, *_: Any, **arguments: Any) -> Self:
        sites: str | Sequence[str] | None = arguments.pop("sites", None)
        job = arguments.pop("_job", None)  # from scrapyd
        arguments.pop("_version", None)
        run = Run(crawler, Options.load(crawler.settings), parse_site_options(arguments))
        run.job = job
        visits = None
        if sites is not None:
            logins = read_netrc()
            named = map(parse_url, split_urls(sites) if isinstance(sites, str) else sites)
            locations = [place._replace(site=with_login(place.site, logins)) for place in named]
            if not locations:
                raise UsageError("The argument `sites` names no site.")
            visits = plan_visits(locations, run.options, run.given)
        if crawler.settings.getdict("FEEDS"):
            from ftpcrawl.crawl.feeds import export_entries

            export_entries(crawler.settings)
        crawler.signals.connect(report.record, signals.item_scraped)
        return super().from_crawler(crawler, run, visits)

    async def start(self) -> AsyncIterator[DirectoryRequest]:
        async for request in self._admission.requests(self._visits()):
            yield request

    async def _visits(self) -> AsyncIterator[Visit]:
        visits = self._named or await self.run.keeper.registered()
        if not visits:
            raise UsageError("No site is registered yet; name one, such as ftp://host/pub.")
        for visit in visits:
            yield visit

    def parse(
        self, response: Response, **_: Any
    ) -> Iterator[ListingsItem | DirectoryRequest | None]:
        assert isinstance(response, ListingResponse)
        visit = response.visit
        if not self.crawler.engine.running and visit.client.error:
            return  # we closed its connections ourselves, so its failures mean nothing
        if visit not in self._walks:
            self._walks[visit] = Walk(visit), Packer(visit)
        walk, packer = self._walks[visit]
        for listings in bounded(response.listings, response.room):
            listings, children = walk.step(listings)
            visit.outstanding += len(children)
            yield packer.pack(listings)
            if children:
                yield DirectoryRequest(visit, children)
        # Scrapy resumes here only when the last item has passed the pipelines.
        yield DirectoryRequest(visit, response.unlisted) if response.unlisted else None
        visit.busy -= 1
        visit.outstanding -= len(response.listings)
        if not visit.outstanding:
            walk.finish()
            visit.client.close()
            del self._walks[visit]
            yield packer.pack([], is_last=True)
            self._admission.leave(visit)
