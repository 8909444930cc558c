"""Live progress of a crawl and its closing summary, if standard error is a terminal."""

import contextlib
import sys
import time
from collections.abc import Callable, Iterator, Sequence

from ftpcrawl.crawl import report
from ftpcrawl.crawl.site_crawl import SiteCrawl, tally_of


@contextlib.contextmanager
def crawl_progress(crawls: Callable[[], Sequence[SiteCrawl]], *, is_live: bool) -> Iterator[None]:
    if not sys.stderr.isatty():
        yield
        return
    from rich.console import Console
    from rich.live import Live
    from rich.spinner import Spinner
    from rich.text import Text

    began, console = time.monotonic(), Console(stderr=True, soft_wrap=True)
    spinner = Spinner("dots", "Connecting")

    def render() -> Spinner:
        if tally := tally_of(each := list(crawls())):
            done = sum(bool(crawl.tally or crawl.error) and not crawl.outstanding for crawl in each)
            rest = f"{sum(c.outstanding for c in each):,} queued; {done} of {len(each)} sites done"
            spinner.update(text=Text(f"{report.sentence(tally)}; {rest}"))
        return spinner

    live = Live(console=console, get_renderable=render, transient=True, redirect_stdout=False)
    with live if is_live else contextlib.nullcontext():
        yield
    if crawls():
        summary = report.sentence(tally_of(crawls()))
        console.print(Text(f"Listed {summary}, in {time.monotonic() - began:.1f} s."))
