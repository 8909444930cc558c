"""Live progress and a closing summary, for a terminal."""

import contextlib
import time
from collections.abc import Iterator

from rich.console import Console
from rich.live import Live
from rich.spinner import Spinner
from rich.text import Text
from scrapy import signals
from scrapy.crawler import Crawler

from ftpcrawl.crawl import report
from ftpcrawl.crawl.run import run_of

_UPDATE_SECONDS = 0.1


@contextlib.contextmanager
def progress(crawler: Crawler, *, live: bool) -> Iterator[None]:
    began, updated = time.monotonic(), 0.0
    console = Console(stderr=True, soft_wrap=True)
    spinner = Spinner("dots", "Connecting")

    def update() -> None:
        nonlocal updated
        if time.monotonic() - updated > _UPDATE_SECONDS:
            updated, run = time.monotonic(), run_of(crawler)
            queued = sum(crawl.outstanding for crawl in run.live)
            done = f"{len(run.crawls) - len(run.live)} of {len(run.crawls)} sites done"
            spinner.update(text=Text(f"{report.sentence(run.tally)}; {queued:,} queued; {done}"))

    crawler.signals.connect(update, signals.item_scraped)
    display = Live(spinner, console=console, transient=True, redirect_stdout=False)
    with display if live else contextlib.nullcontext():
        yield
    if run_of(crawler).crawls:
        summary = report.sentence(run_of(crawler).tally)
        console.print(Text(f"Listed {summary}, in {time.monotonic() - began:.1f} s."))
