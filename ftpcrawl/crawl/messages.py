"""The request, response and item of a crawl.

Scrapy costs about half a millisecond a request and a tenth an item, as much as listing several
directories. So each of these carries a batch of directories.
"""

from dataclasses import dataclass, field

from scrapy.http import Request, Response

from ftpcrawl.crawl.site_crawl import SiteCrawl
from ftpcrawl.listing.directory import Directory, Listing
from ftpcrawl.rows import Row, entry_rows


class DirectoryRequest(Request):
    """From the spider, directories to queue; from the scheduler, directories to list now."""

    def __init__(self, crawl: SiteCrawl, directories: list[Directory], room: int = 0) -> None:
        meta = {"download_slot": crawl.id, "verbatim_url": True}
        super().__init__("ftp:" + crawl.address.url.partition(":")[2], meta=meta, dont_filter=True)
        self.crawl = crawl
        self.directories = directories
        self.room = room  # for entries in memory


class ListingResponse(Response):
    def __init__(
        self, request: DirectoryRequest, listings: list[Listing], unlisted: list[Directory]
    ) -> None:
        super().__init__(request.url, request=request)
        self.crawl = request.crawl
        self.room = request.room
        self.listings = listings
        self.unlisted = unlisted


@dataclass
class ListingsItem:
    """Listings of one site, parents before children, with a bounded number of entries."""

    crawl: SiteCrawl = field(repr=False)
    listings: list[Listing] = field(repr=False)
    charset: str | None = None
    is_last: bool = False  # of its site

    def rows(self, *, urls: bool = True) -> list[Row]:
        site, url = self.crawl.id, self.crawl.address.url if urls else None
        return [
            row
            for listing in self.listings
            if listing.entries
            for row in entry_rows(site, url, listing.directory.path, listing.entries, self.charset)
        ]
