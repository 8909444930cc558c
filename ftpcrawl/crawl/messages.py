"""The request and response of a crawl.

Scrapy costs about half a millisecond a request and a tenth an item, as much as listing several
directories. So these, like the items, carry a batch of directories.
"""

from scrapy.http import Request, Response

from ftpcrawl.crawl.site_crawl import SiteCrawl
from ftpcrawl.model.listings import Directory, Listing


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
