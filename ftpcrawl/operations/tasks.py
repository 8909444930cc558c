"""The operations that run in a worker. See `worker.call` and `worker.stream`."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict
from pathlib import Path

from ftpcrawl.config.options import Options, as_variables
from ftpcrawl.errors import FtpcrawlError, IncompleteError, UsageError
from ftpcrawl.transfer.request import Request
from ftpcrawl.worker import Channel

# Each function has its own imports: the parent must load none of them, and a worker, which starts
# for every call, only those that it needs.

_Row = Sequence[object]


def walk(
    send: Callable[[list[_Row]], None],
    options: Options,
    urls: Sequence[str],
    given: Mapping[str, object],
) -> None:
    """Send batches of rows."""
    from ftpcrawl.operations.files import listing
    from ftpcrawl.walk import report

    walks = listing.walks_of(options, urls, given)
    listing.walk(walks, lambda item: send(item.rows()))
    if failures := report.failures(walks):
        raise IncompleteError(failures)


def crawl(options: Options, arguments: Mapping[str, object]) -> tuple[list[_Row], str | None]:
    """Return a row for each site, and a sentence about what failed, if anything did."""
    from ftpcrawl.crawl.launch import Launch
    from ftpcrawl.walk import report

    launch = Launch.quiet(as_variables(asdict(options)))
    status = launch.run(arguments)
    if launch.error:
        raise (UsageError if status == UsageError.exit_status else FtpcrawlError)(launch.error)
    failures = report.failures(launch.walks) or launch.undelivered or "The crawl was interrupted."
    return launch.summary_rows(), failures if status else None


def get(
    options: Options, request: Request, urls: Sequence[str] | Path, query: str, names: Sequence[str]
) -> tuple[list[_Row], str | None]:
    """Return a row for each file, and a sentence about what failed. A path lists the URLs."""
    from ftpcrawl.operations.files import getting, getting_manifest, getting_matches
    from ftpcrawl.operations.opening import open_catalog
    from ftpcrawl.operations.search import searching
    from ftpcrawl.search.engine import Engine
    from ftpcrawl.transfer.context import Progress

    if isinstance(urls, Path):
        report = getting_manifest.get_from(options, urls, request, Progress())
    elif urls:
        report = getting.get_urls(options, urls, request, Progress())
    else:
        with open_catalog(options) as catalog:
            index, texts = Engine(catalog).view(), searching.as_names(names)
            report = getting_matches.get_matches(catalog, index, query, texts, request, Progress())
    return list(report.rows()), report.failure()


def serve_ranges(channel: Channel, options: Options) -> None:
    """Answer the requests of the fsspec file system until it goes. See `range_serving`."""
    from ftpcrawl.operations.files import range_serving
    from ftpcrawl.operations.opening import open_catalog

    with open_catalog(options) as catalog:
        range_serving.serve(channel, catalog)
