"""The commands that run the spider: `crawl`, `list`, `import` and `ranges scan`."""

import argparse
import contextlib
import json
import logging
import sys
from collections.abc import Callable
from typing import Any

from scrapy import signals
from scrapy.crawler import AsyncCrawlerProcess, Crawler
from scrapy.settings import Settings

from ftpcrawl.cli.grammar import site_options
from ftpcrawl.crawl import report
from ftpcrawl.crawl.items import ListingsItem
from ftpcrawl.crawl.launch import launch
from ftpcrawl.crawl.run import run_of
from ftpcrawl.rows import ENTRY_FIELDS, RowWriter
from spiders.ftp import FtpSpider

_SPIDER_ARGUMENTS = ("sites", "registered", "ranges", "exclude_ranges", "ports", "seeds", "_ls_lr")


def crawl(arguments: argparse.Namespace) -> int:
    status, crawler = _run(arguments, {}, None)
    run = run_of(crawler)
    rows = [report.summary_row(crawl, is_live=crawl in run.live) for crawl in run.crawls]
    RowWriter(sys.stdout, report.SUMMARY_FIELDS, arguments.format).write(rows)
    return status


def list_entries(arguments: argparse.Namespace) -> int:
    writer = RowWriter(sys.stdout, ENTRY_FIELDS, arguments.format)
    write_errors: list[OSError] = []

    def show(item: ListingsItem, sender: Crawler) -> None:
        try:
            writer.write(item.rows(urls=arguments.format != "table"))
        except OSError as error:
            write_errors.append(error)
            run_of(sender).abort(str(error), quietly=True)

    status, crawler = _run(
        arguments, {"ITEM_PIPELINES": {"pipelines.dedup.DedupPipeline": 100}}, show
    )
    if write_errors:
        raise write_errors[0]
    if remark := writer.remark():
        print(remark, file=sys.stderr)
    for each in run_of(crawler).crawls if arguments.explain else ():
        for sentence in each.client.abilities.explanation() if each.client.was_reached else ():
            print(f"{each.id}: {sentence}", file=sys.stderr)
    return status


def _run(
    arguments: argparse.Namespace, overrides: dict[str, Any], show: Callable[..., None] | None
) -> tuple[int, Crawler]:
    # Scrapy's item adapter imports it if it can, which takes an eighth of the start-up.
    sys.modules.setdefault("pydantic", None)  # type: ignore[arg-type]
    settings = Settings()
    settings.setmodule("ftpcrawl.settings", priority="project")
    # Nothing that these would log is shown, and they take time to start.
    quiet = {"LOG_INSTALL_ROOT_HANDLER": False, "LOG_VERSIONS": [], "EXTENSIONS_BASE": {}}
    settings.setdict({**quiet, "SPIDER_MODULES": [], **overrides}, priority="cmdline")
    process = AsyncCrawlerProcess(settings)
    logging.getLogger("scrapy").setLevel(logging.WARNING)
    crawler = process.create_crawler(FtpSpider)
    if show:
        crawler.signals.connect(show, signals.item_scraped)
    named = {name: getattr(arguments, name, None) or None for name in _SPIDER_ARGUMENTS}
    named["exclude_ranges"] = ",".join(named["exclude_ranges"] or [])
    from_manager = json.loads(getattr(arguments, "as_job", None) or "{}")
    spider_arguments = {**named, **site_options(arguments), **from_manager}

    display: contextlib.AbstractContextManager[None] = contextlib.nullcontext()
    if sys.stderr.isatty():
        from ftpcrawl.cli.progress import progress

        # Rows on the same terminal are progress enough.
        display = progress(crawler, live=not (show and sys.stdout.isatty()))
    with display:
        messages = logging.StreamHandler(sys.stderr)
        messages.setLevel(logging.INFO if from_manager else logging.WARNING)
        return launch(process, crawler, spider_arguments, messages), crawler
