"""`scrapy crawl`, with ftpcrawl's exit statuses and one-sentence errors."""

import argparse
import sys

from scrapy.commands import crawl
from scrapy.spiders import Spider

from ftpcrawl.errors import FtpcrawlError, UsageError


class Command(crawl.Command):
    def _run_crawler(self, spidercls: type[Spider] | str, opts: argparse.Namespace) -> None:
        from ftpcrawl.crawl.launch import launch

        assert self.crawler_process
        try:
            if spidercls not in self.crawler_process.spider_loader.list():
                raise UsageError("There is no such spider; run `scrapy crawl ftp -a sites=URL`.")
            crawler = self._create_crawler(spidercls)
            self.exitcode = launch(self.crawler_process, crawler, opts.spargs)
        except FtpcrawlError as error:
            print(error, file=sys.stderr)
            self.exitcode = error.exit_status
