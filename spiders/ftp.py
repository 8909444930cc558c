"""The `ftp` spider. Its code is in the package, since any program may have a `spiders`."""

from ftpcrawl.crawl.spider import FtpSpider

__all__ = ["FtpSpider"]
