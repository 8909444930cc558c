"""The operations that run in a worker, each of which sends its results to its parent."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from ftpcrawl.config.options import Options, as_variables
from ftpcrawl.errors import FtpcrawlError, IncompleteError, UsageError
from ftpcrawl.worker import Channel

if TYPE_CHECKING:
    from ftpcrawl.operations.files.requests import Request

# Each imports only what it needs, since a worker starts for every call.


def walk(channel: Channel, options: Options, urls: Sequence[str], given: Mapping[str, Any]) -> None:
    """Send batches of rows."""
    from ftpcrawl.crawl import report
    from ftpcrawl.operations.files import listing

    crawls = listing.crawls_of(options, urls, given)
    listing.walk(crawls, lambda item: channel.send(item.rows()))
    if failures := report.failures(crawls):
        raise IncompleteError(failures)


def crawl(channel: Channel, options: Options, arguments: Mapping[str, Any]) -> None:
    """Send a row for each site, and a sentence about what failed, if anything did."""
    from ftpcrawl.crawl import report
    from ftpcrawl.crawl.launch import Launch

    launch = Launch.quiet(as_variables(asdict(options)))
    status = launch.run(arguments)
    if launch.error:
        raise (UsageError if status == UsageError.exit_status else FtpcrawlError)(launch.error)
    failures = report.failures(launch.crawls) or "The crawl was interrupted."
    channel.send((launch.summary_rows(), failures if status else None))


def get(
    channel: Channel,
    options: Options,
    request: "Request",
    urls: Sequence[str],
    query: str,
    names: Sequence[str],
) -> None:
    """Send a row for each file, and a sentence about what failed, if anything did."""
    from ftpcrawl.operations.files import getting, getting_matches
    from ftpcrawl.operations.opening import open_catalog
    from ftpcrawl.operations.search import searching
    from ftpcrawl.search.engine import Engine
    from ftpcrawl.transfer.fetching import Progress

    if urls:
        report = getting.get_urls(options, urls, request, Progress())
    else:
        with open_catalog(options) as catalog:
            index, texts = Engine(catalog).view(), searching.as_names(names)
            report = getting_matches.get_matches(catalog, index, query, texts, request, Progress())
    channel.send((list(report.rows()), report.failure()))


def get_changed(channel: Channel, options: Options, request: "Request", files: list[Any]) -> None:
    """Send a sentence about what failed, and those files, unless the run as a whole failed."""
    from ftpcrawl.operations.files import getting_matches
    from ftpcrawl.operations.opening import open_catalog
    from ftpcrawl.transfer.wanted import FAILED

    with open_catalog(options) as catalog:
        report = getting_matches.get_files(catalog, files, request)
    failed = [(file.site, file.path, file.type) for file in report.wanted.each(FAILED)]
    channel.send((report.failure(), [] if report.troubles else failed))
