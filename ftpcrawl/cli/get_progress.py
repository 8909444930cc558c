"""The progress of `get` on a terminal, with its rate and the time left."""

import contextlib
from collections.abc import Iterator

from rich import progress as bars
from rich.console import Console, RenderableType
from rich.live import Live
from rich.text import Text

from ftpcrawl.transfer.fetching import Progress


@contextlib.contextmanager
def shown() -> Iterator[Progress]:
    progress, console = Progress(), Console(stderr=True)
    bar = bars.Progress(
        "{task.description}",
        bars.BarColumn(),
        bars.DownloadColumn(binary_units=True),
        bars.TransferSpeedColumn(),
        bars.TimeRemainingColumn(),
        "left",
        console=console,
        speed_estimate_period=10,
    )
    task = bar.add_task("")

    def render() -> RenderableType:
        if not progress.is_fetching:
            return Text(f"Looking at {progress.total_files:,} files")
        files = f"{progress.files:,} of {progress.total_files:,} files"
        total = max(progress.total_bytes, progress.bytes)
        bar.update(task, description=files, completed=progress.bytes, total=total)
        return bar

    with Live(console=console, get_renderable=render, transient=True, redirect_stdout=False):
        yield progress
