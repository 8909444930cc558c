"""Live progress of a crawl and its closing summary, if standard error is a terminal."""

import contextlib
import sys
import time
from collections.abc import Callable, Iterator, Sequence

from ftpcrawl.walk import report
from ftpcrawl.walk.site_walk import SiteWalk, counts_of


@contextlib.contextmanager
def crawl_progress(walks: Callable[[], Sequence[SiteWalk]], *, is_live: bool) -> Iterator[None]:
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
        if counts := counts_of(begun := list(walks())):
            tallies = [walk.tally for walk in begun]
            queued = sum(each.outstanding for each in tallies)
            done = sum(bool(each.counts or each.error) and not each.outstanding for each in tallies)
            rest = f"{queued:,} queued; {done} of {len(begun)} sites done"
            spinner.update(text=Text(f"{report.sentence(counts)}; {rest}"))
        return spinner

    live = Live(console=console, get_renderable=render, transient=True, redirect_stdout=False)
    with live if is_live else contextlib.nullcontext():
        yield
    if walks():
        summary = report.sentence(counts_of(walks()))
        console.print(Text(f"Listed {summary}, in {time.monotonic() - began:.1f} s."))
