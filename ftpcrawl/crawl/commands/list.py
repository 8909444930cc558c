"""`scrapy list`, which by itself heeds no add-on. An entry point brings it to every project."""

import argparse
import sys

from scrapy.commands import list as stock
from scrapy.utils.project import inside_project
from scrapy.utils.python import without_none_values


class Command(stock.Command):
    def run(self, args: list[str], opts: argparse.Namespace) -> None:
        from ftpcrawl.crawl.wiring import Addon

        assert self.settings is not None
        if not inside_project():  # Scrapy checks that only for commands from modules
            print("The list command is only available from within a project.", file=sys.stderr)
            self.exitcode = 2
            return
        # By name, so that nobody else's add-on is imported or applied.
        ours = {Addon, "ftpcrawl.Addon", f"{Addon.__module__}.Addon"}
        if ours & without_none_values(self.settings.getdict("ADDONS")).keys():
            Addon.update_pre_crawler_settings(self.settings)
        super().run(args, opts)
