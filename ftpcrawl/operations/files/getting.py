"""Fetch files into a local folder. Nothing here needs the catalogue."""

import asyncio
import contextlib
import sqlite3
import time
from collections.abc import Sequence

from ftpcrawl import reactor
from ftpcrawl.config.options import Options
from ftpcrawl.errors import FtpcrawlError
from ftpcrawl.operations.files import access, gathering
from ftpcrawl.operations.files.requests import Request
from ftpcrawl.transfer.context import GetContext, GetSite, Progress
from ftpcrawl.transfer.destination import Destination
from ftpcrawl.transfer.job import GetJob
from ftpcrawl.transfer.ledger import Ledger, ledger_path
from ftpcrawl.transfer.report import Report
from ftpcrawl.transfer.wanted import WantedFiles
from ftpcrawl.tuning import raise_descriptor_limit
from ftpcrawl.walk.plan import SitePlan
from ftpcrawl.walk.report import unmatched_globs
from ftpcrawl.walk.site_walk import SiteWalk

_RESUMING = "The same command goes on from here."


def get_urls(options: Options, urls: Sequence[str], request: Request, progress: Progress) -> Report:
    """Fetch each file, and the contents of each folder, straight into the request's folder."""
    return get(
        options, access.of_urls(options, urls, request.options), WantedFiles(), request, progress
    )


def get(
    options: Options,
    plans: Sequence[SitePlan],
    wanted: WantedFiles,
    request: Request,
    progress: Progress,
) -> Report:
    """Fetch the wanted files, and whatever is at the starts of the plans."""
    destination, began = Destination(request.to), time.monotonic()
    report = Report(wanted, request.to, request.dry_run, request.verify)
    report.addresses = {plan.id: plan.address for plan in plans}
    if request.dry_run and request.verify:
        report.notes.append("A dry run checks no checksum.")
    raise_descriptor_limit()
    try:
        ledger = Ledger(options.home_folder, destination.path, is_read_only=request.dry_run)
        with contextlib.closing(ledger):
            context = GetContext(wanted, destination, ledger, progress, request.overwrite)
            reactor.run(lambda: _run(plans, context, request, report))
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
    plans: Sequence[SitePlan], context: GetContext, request: Request, report: Report
) -> None:
    sites = {plan.id: GetSite(SiteWalk(plan)) for plan in plans}
    job = GetJob(context, sites, report.troubles, report.notes)

    async def find_wanted(site: GetSite) -> None:
        await access.prove(site.walk)
        if site.walk.starts:
            await gathering.gather(site, context, is_flat=request.flat)
            report.notes += [f"{site.id}: {each}" for each in unmatched_globs(site.walk)]
        if request.dry_run:
            job.spare_new_files(site.id, site.walk.charset)
        await job.ask(site)

    try:
        await job.on_each_site(find_wanted)
        report.charsets = {site.id: site.walk.charset for site in sites.values()}
        job.compare(report.charsets)
        report.is_compared = True
        job.check_space()
        if request.dry_run:
            job.foresee_broken_links()
        else:
            await job.fetch(verifies=request.verify)
    finally:
        for site in sites.values():
            site.source.close()
            report.contacts[site.id] = site.source.findings.contact
        await asyncio.sleep(0)  # for each QUIT to be sent
