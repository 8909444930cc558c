"""The download handler: gives a batch of directories to its site's FTP client."""

from scrapy import Request
from scrapy.core.downloader.handlers.base import BaseDownloadHandler
from scrapy.utils.defer import deferred_to_future
from twisted.internet.defer import Deferred

from ftpcrawl.crawl.messages import DirectoryRequest, ListingResponse


class DirectoryHandler(BaseDownloadHandler):
    async def download_request(self, request: Request) -> ListingResponse:
        assert isinstance(request, DirectoryRequest)
        # Run by Twisted, the client resumes inside each read, with no turn of the event loop.
        listing = request.crawl.client.list(request.directories, request.room)
        try:
            result = await deferred_to_future(Deferred.fromCoroutine(listing))
        finally:
            request.crawl.downloading -= 1
        return ListingResponse(request, *result)
