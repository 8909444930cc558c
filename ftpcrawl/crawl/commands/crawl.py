"""`scrapy crawl`, with ftpcrawl's exit statuses and one-sentence errors."""

import argparse
import sys

from scrapy.commands import crawl

from ftpcrawl.errors import FtpcrawlError, UsageError


class Command(crawl.Command):
    def run(self, args: list[str], opts: argparse.Namespace) -> None:
        from ftpcrawl.crawl.launch import Launch

        assert self.crawler_process
        try:
            if len(args) != 1 or args[0] not in self.crawler_process.spider_loader.list():
                raise UsageError("There is no such spider; run `scrapy crawl ftp -a sites=URL`.")
            if not hasattr(self.crawler_process.spider_loader.load(args[0]), "parse_listings"):
                super().run(args, opts)
                return
            crawler = self.crawler_process.create_crawler(args[0])
            self.exitcode = Launch(self.crawler_process, crawler).run(opts.spargs)
        except FtpcrawlError as error:
            print(error, file=sys.stderr)
            self.exitcode = error.exit_status
