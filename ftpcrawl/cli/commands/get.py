"""`ftpcrawl get` and `ftpcrawl cat`."""

import contextlib
import sys
from collections.abc import Iterator
from pathlib import Path

from ftpcrawl.cli.arguments import CatArguments, GetArguments
from ftpcrawl.cli.parameters import site_options
from ftpcrawl.config.options import Options
from ftpcrawl.errors import UsageError
from ftpcrawl.operations.files import getting, reading
from ftpcrawl.operations.files.requests import Request
from ftpcrawl.row_types import FileRow
from ftpcrawl.rows import RowWriter
from ftpcrawl.transfer.context import Progress
from ftpcrawl.transfer.report import Report


def get(arguments: GetArguments) -> int:
    is_search = (arguments.query, arguments.names) != (None, None)
    if bool(arguments.urls) == is_search:
        raise UsageError("Give URLs, or else --query or --names; see `ftpcrawl get --help`.")
    if arguments.urls and arguments.column:
        raise UsageError("--column goes with --names.")
    if arguments.to == "-":
        raise UsageError("--to takes a folder; `ftpcrawl cat` prints a file.")
    flags = arguments.flat, arguments.verify, arguments.overwrite, arguments.dry_run
    request = Request(Path(arguments.to), *flags, site_options(arguments))
    if is_search:
        report = _get_matches(arguments, request)
    else:
        with _shown() as progress:
            report = getting.get_urls(Options.load(), arguments.urls, request, progress)
    try:
        if arguments.format or arguments.dry_run:
            writer = RowWriter(sys.stdout, FileRow._fields, arguments.format or "table")
            writer.write_all(report.rows())
    finally:
        sys.stderr.writelines(f"{sentence}\n" for sentence in report.sentences())
    return int(report.has_failed)


def cat(arguments: CatArguments) -> None:
    given, write = site_options(arguments), sys.stdout.buffer.write
    reading.read(Options.load(), arguments.url, arguments.member, given, write)


def _get_matches(arguments: GetArguments, request: Request) -> Report:
    from ftpcrawl.cli.commands.index import current_index
    from ftpcrawl.cli.commands.search import names_in
    from ftpcrawl.operations.files.getting_matches import get_matches
    from ftpcrawl.operations.opening import open_catalog

    with open_catalog(Options.load()) as catalog:
        names = names_in(arguments, catalog)
        index = current_index(catalog)
        with _shown() as progress:
            return get_matches(catalog, index, arguments.query or "", names, request, progress)


def _shown() -> contextlib.AbstractContextManager[Progress]:
    if not sys.stderr.isatty():
        return contextlib.nullcontext(Progress())
    return _live_progress()


@contextlib.contextmanager
def _live_progress() -> Iterator[Progress]:
    """Show the progress on a terminal, with its rate and the time left."""
    from rich import progress as bars
    from rich.console import Console, RenderableType
    from rich.live import Live
    from rich.text import Text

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
