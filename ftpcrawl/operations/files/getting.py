"""Fetch files into a local folder. Nothing here needs the catalogue."""

import asyncio
import contextlib
import sqlite3
import time
from collections.abc import Iterator, Sequence

from ftpcrawl import reactor
from ftpcrawl.config.options import Options
from ftpcrawl.errors import FtpcrawlError
from ftpcrawl.model.names import shown
from ftpcrawl.operations.files import access, gathering
from ftpcrawl.transfer.backups import Backups
from ftpcrawl.transfer.context import GetContext, GetSite, Progress
from ftpcrawl.transfer.destination import Destination
from ftpcrawl.transfer.job import GetJob
from ftpcrawl.transfer.ledger import Ledger, ledger_path
from ftpcrawl.transfer.mirror import manifests, tops
from ftpcrawl.transfer.mirror.other_ledgers import OtherLedgers
from ftpcrawl.transfer.rate_limit import RateLimit
from ftpcrawl.transfer.report import Report
from ftpcrawl.transfer.request import Request
from ftpcrawl.transfer.wanted import FETCHED, WantedFiles, split_source
from ftpcrawl.tuning import prepare_for_crawling
from ftpcrawl.walk.plan import SitePlan
from ftpcrawl.walk.report import unmatched_globs
from ftpcrawl.walk.site_walk import SiteWalk

_RESUMING = "The same command goes on from here."


def get_urls(options: Options, urls: Sequence[str], request: Request, progress: Progress) -> Report:
    """Fetch each file, and the contents of each folder, straight into the request's folder."""
    return get(
        options, access.of_urls(options, urls, request.options), WantedFiles(), request, progress
    )


def fetched_into(
    options: Options, request: Request
) -> Iterator[tuple[str, bytes, int, int | None]]:
    """Yield the site, path, size and time of each file that `get` has put into the folder."""
    destination = Destination(request.folder)
    ledger = Ledger(options.home_folder, destination.path, is_read_only=True)
    with contextlib.closing(ledger):
        own = (record for _, record in ledger.each())
        for record in own if ledger.last_used else OtherLedgers(ledger).moved_into(destination):
            if not record.is_present:
                yield *split_source(record.source), record.stamp.size, record.mtime


def get(
    options: Options,
    plans: Sequence[SitePlan],
    wanted: WantedFiles,
    request: Request,
    progress: Progress,
) -> Report:
    """Fetch the wanted files, and whatever is at the starts of the plans.

    A wanted file that is MISSING is one that the catalogue has lost, and so may be withdrawn.
    """
    destination, began = Destination(request.folder), time.monotonic()
    report = Report(wanted, request, {plan.id: plan.address for plan in plans})
    remarks, backups = report.remarks, Backups(request.backup_dir)
    if request.dry_run and (request.verify or request.manifest):
        remarks.notes.append("A dry run checks no checksum, and writes no manifest.")
    prepare_for_crawling()
    try:
        ledger = Ledger(options.home_folder, destination.path, is_read_only=request.dry_run)
        with contextlib.closing(ledger):
            context = GetContext(
                request,
                wanted,
                report.new_folders,
                destination,
                ledger,
                progress,
                remarks,
                backups,
                len(plans),
            )
            reactor.run(lambda: _run(plans, context, report))
    except FtpcrawlError as error:
        remarks.troubles.append(str(error))
    except KeyboardInterrupt:
        remarks.troubles.append(f"It was interrupted. {_RESUMING}")
    except OSError as error:
        where = destination.path if report.is_compared else error.filename
        remarks.troubles.append(f"Cannot write in {where}: {error.strerror}. {_RESUMING}")
    except sqlite3.Error as error:
        record = ledger_path(options.home_folder, destination.path)
        is_damaged = not isinstance(error, sqlite3.OperationalError)
        advice = "delete it, which loses no file" if is_damaged else "look at that disk and $TMPDIR"
        remarks.troubles.append(f"Cannot use the record {record}: {error}; {advice}.")
    report.seconds = time.monotonic() - began
    return report


async def _run(plans: Sequence[SitePlan], context: GetContext, report: Report) -> None:
    request, notes = context.request, context.remarks.notes
    rate = RateLimit(limit) if (limit := request.bytes_per_second) else None
    sites = {plan.id: GetSite(SiteWalk(plan), rate) for plan in plans}
    job = GetJob(context, sites)

    async def find_wanted(site: GetSite) -> None:
        await access.prove(site.walk)
        if site.walk.starts:
            checksums = job.checksums.get(site.id)
            await gathering.gather(site, context, checksums.note if checksums else lambda _: None)
            notes.extend(f"{site.id}: {each}" for each in unmatched_globs(site.walk))
            notes.extend(
                f"{site.id}{shown(top)} leads to {shown(real)}."
                for top, real in _linked(site).items()
            )

    async def check_links(site: GetSite) -> None:
        has_fetched = context.wanted.count(FETCHED, site=site.id)[0]
        if has_fetched and (linked := _linked(site)) and not site.source.error:
            now = await tops.real_paths(site, lambda _: None)
            context.remarks.troubles += [
                f"{site.id}{shown(top)} was turned to {shown(now[top])} during the run, so files "
                "of both may be here; run it again."
                for top in linked
                if now.get(top, linked[top]) != linked[top]
            ]

    try:
        await job.on_each_site(find_wanted)
        report.charsets = {site.id: site.walk.charset for site in sites.values()}
        job.name(report.charsets)
        report.is_compared = True
        await job.decide()
        if request.dry_run:
            await job.foresee()
            return
        await job.fetch()
        await job.on_each_site(check_links)
        if request.manifest:
            await manifests.write(request.manifest, context, report.addresses)
    finally:
        for site in sites.values():
            site.source.close()
            report.contacts[site.id] = site.source.findings.contact
        await asyncio.sleep(0)  # for each QUIT to be sent


def _linked(site: GetSite) -> dict[bytes, bytes]:
    """Return the real path of each folder that a URL names through a link."""
    return {top: real for top in sorted(site.tops) if (real := site.real_paths.find(top))}
