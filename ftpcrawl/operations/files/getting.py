"""Fetch files into a local folder. Nothing here needs the catalogue."""

import asyncio
import contextlib
import sqlite3
import time
from collections.abc import Mapping, Sequence

from ftpcrawl import reactor
from ftpcrawl.config.options import Options
from ftpcrawl.crawl import report as crawl_report
from ftpcrawl.crawl.site_crawl import SiteCrawl
from ftpcrawl.errors import FtpcrawlError
from ftpcrawl.operations.files import access, gathering
from ftpcrawl.operations.files.requests import Request
from ftpcrawl.transfer.destination import Destination
from ftpcrawl.transfer.fetching import Progress, Shared
from ftpcrawl.transfer.job import Job
from ftpcrawl.transfer.ledger import Ledger, ledger_path
from ftpcrawl.transfer.report import Report
from ftpcrawl.transfer.source import Source
from ftpcrawl.transfer.wanted import WantedFiles
from ftpcrawl.tuning import raise_descriptor_limit

_RESUMING = "The same command goes on from here."


def get_urls(options: Options, urls: Sequence[str], request: Request, progress: Progress) -> Report:
    """Fetch each file, and the contents of each folder, straight into the request's folder."""
    return get(
        options, access.of_urls(options, urls, request.options), WantedFiles(), request, progress
    )


def get(
    options: Options,
    crawls: Sequence[SiteCrawl],
    wanted: WantedFiles,
    request: Request,
    progress: Progress,
) -> Report:
    """Fetch the wanted files, and whatever is at the starts of the crawls."""
    destination, began = Destination(request.to), time.monotonic()
    report = Report(wanted, request.to, request.dry_run, request.verify)
    report.urls = {crawl.id: crawl.address.url for crawl in crawls}
    report.notes += ["A dry run checks no checksum."] * (request.dry_run and request.verify)
    raise_descriptor_limit()
    try:
        ledger = Ledger(options.home_folder, destination.path, is_read_only=request.dry_run)
        with contextlib.closing(ledger):
            shared = Shared(wanted, destination, ledger, progress, request.overwrite)
            reactor.run(
                lambda: _run({crawl.id: crawl for crawl in crawls}, shared, request, report)
            )
    except FtpcrawlError as error:
        report.troubles.append(str(error))
    except KeyboardInterrupt:
        report.troubles.append(f"It was interrupted. {_RESUMING}")
    except OSError as error:
        where = destination.path if report.is_compared else error.filename
        report.troubles.append(f"Cannot write in {where}: {error.strerror}. {_RESUMING}")
    except sqlite3.Error as error:
        record = ledger_path(options.home_folder, destination.path)
        is_damaged = not isinstance(error, sqlite3.OperationalError)
        advice = "delete it, which loses no file" if is_damaged else "look at that disk and $TMPDIR"
        report.troubles.append(f"Cannot use the record {record}: {error}; {advice}.")
    report.seconds = time.monotonic() - began
    return report


async def _run(
    crawls: Mapping[str, SiteCrawl], shared: Shared, request: Request, report: Report
) -> None:
    by_site = {site: Source(crawl.client) for site, crawl in crawls.items()}
    job = Job(shared, by_site, report.troubles, report.notes)

    async def survey(site: str) -> None:
        if crawls[site].starts:
            await gathering.gather(crawls[site], job.sources[site], shared, is_flat=request.flat)
            report.notes += [
                f"{site}: {each}" for each in crawl_report.unmatched_globs(crawls[site])
            ]
        if request.dry_run:
            job.spare_new_files(site, crawls[site].charset)
        await job.ask(site)

    try:
        await job.on_each_site(survey)
        report.charsets = {site: crawl.charset for site, crawl in crawls.items()}
        job.compare(report.charsets)
        report.is_compared = True
        job.check_space()
        if request.dry_run:
            job.foresee_broken_links()
        else:
            await job.fetch(verifies=request.verify)
    finally:
        for crawl in crawls.values():
            crawl.client.close()
        await asyncio.sleep(0)  # for each QUIT to be sent
