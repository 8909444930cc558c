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
from ftpcrawl.row_types import FileRow
from ftpcrawl.rows import RowWriter
from ftpcrawl.transfer.context import Progress
from ftpcrawl.transfer.report import Report
from ftpcrawl.transfer.request import Request


def get(arguments: GetArguments) -> int:
    is_search = (arguments.query, arguments.names) != (None, None)
    if bool(arguments.urls) + is_search + (arguments.from_ is not None) != 1:
        raise UsageError(
            "Give URLs, or else --query, --names or --from; see `ftpcrawl get --help`."
        )
    if arguments.column and not is_search:
        raise UsageError("--column goes with --names.")
    if "-" in (arguments.to, arguments.output):
        raise UsageError("--to takes a folder, and --output a file; `ftpcrawl cat` prints one.")
    request = Request(
        Path(arguments.to),
        arguments.flat,
        arguments.verify,
        arguments.overwrite,
        arguments.dry_run,
        site_options(arguments),
        strict=arguments.strict,
        prune=arguments.prune,
        confirm=arguments.confirm,
        backup_dir=_path(arguments.backup_dir),
        manifest=_path(arguments.manifest, "/dev/stdout"),
        limit_rate=arguments.limit_rate,
        output=_path(arguments.output),
    )
    if is_search:
        report = _get_matches(arguments, request)
    else:
        with _shown() as progress:
            report = _get_urls(arguments, request, progress)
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


def _path(text: str | None, for_a_dash: str = "-") -> Path | None:
    return None if text is None else Path(for_a_dash if text == "-" else text)


def _get_urls(arguments: GetArguments, request: Request, progress: Progress) -> Report:
    if not (listed := _path(arguments.from_, "/dev/stdin")):
        return getting.get_urls(Options.load(), arguments.urls, request, progress)
    from ftpcrawl.operations.files.getting_manifest import get_from

    return get_from(Options.load(), listed, request, progress)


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
