"""The requests and responses of a crawl, and the download handler between them.

Scrapy costs about half a millisecond a request and a tenth an item, as much as listing several
directories. So these, like the items, carry a batch of directories.
"""

from dataclasses import dataclass
from urllib.parse import quote

from scrapy import Request
from scrapy.core.downloader.handlers.base import BaseDownloadHandler
from scrapy.http import Response

from ftpcrawl.model.listings import Directory
from ftpcrawl.sources.source import Listed
from ftpcrawl.walk.site_walk import SiteWalk

SCHEME = "ftpcrawl"  # of a request for directories, whatever protocol will list them


@dataclass
class Load:
    """How many of a site's batches are under way."""

    listing: int = 0  # with the source
    unfinished: int = 0  # between the scheduler and the end of the pipelines


class DirectoryRequest(Request):
    """The spider's request to queue directories."""

    def __init__(self, walk: SiteWalk, directories: list[Directory]) -> None:
        meta = {"download_slot": walk.id, "verbatim_url": True}
        super().__init__(f"{SCHEME}:///{quote(walk.id)}", meta=meta, dont_filter=True)
        self.walk = walk
        self.directories = directories


class BatchRequest(DirectoryRequest):
    """The scheduler's request to list directories now."""

    def __init__(
        self, walk: SiteWalk, directories: list[Directory], max_entries: int, load: Load
    ) -> None:
        super().__init__(walk, directories)
        self.max_entries, self.load = max_entries, load


class ListingResponse(Response):
    def __init__(self, request: BatchRequest, listed: Listed) -> None:
        super().__init__(request.url, request=request)
        self.batch = request
        self.listings, self.again = listed


class DirectoryHandler(BaseDownloadHandler):
    async def download_request(self, request: Request) -> ListingResponse:
        assert isinstance(request, BatchRequest)
        try:
            listed = await request.walk.lister.list(request.directories, request.max_entries)
        finally:
            request.load.listing -= 1
        return ListingResponse(request, listed)
