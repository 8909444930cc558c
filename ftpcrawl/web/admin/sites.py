"""The list of sites, what can be done to several at once, and each site's report."""

import asyncio
import logging
from collections import defaultdict
from typing import Annotated
from urllib.parse import urlencode

from fastapi import APIRouter, Form, Query, Request, Response

from ftpcrawl.errors import FtpcrawlError
from ftpcrawl.model.sites import schedule, wording
from ftpcrawl.model.sites.site import Site
from ftpcrawl.operations.admin import jobs
from ftpcrawl.operations.opening import Catalog
from ftpcrawl.operations.sites import checks, proposals, registry, site_reports, strangers
from ftpcrawl.operations.sites.actions import ACTIONS
from ftpcrawl.operations.sites.edits import parse_edit
from ftpcrawl.operations.troubles import troubles
from ftpcrawl.web.access import Database
from ftpcrawl.web.admin.publishing import question_before
from ftpcrawl.web.paging import PageNumber, Pager, offset_of
from ftpcrawl.web.rendering import redirect, render, translate
from ftpcrawl.web.services import Notice

logger = logging.getLogger("ftpcrawl")
router = APIRouter(prefix="/admin")

_REPORT_ROWS, _HISTORY_ROWS = 100, 20
_PATIENCE_SECONDS = 20  # an action on thousands of sites takes longer than a proxy would wait
_Action = Annotated[str, Form(pattern=f"^(test|ask|{'|'.join(ACTIONS)})$")]


def report_url(site: str) -> str:
    return f"/admin/site?{urlencode({'id': site})}"


def notices_of(outcome: registry.Outcome) -> list[Notice]:
    """Return what an edit has to say besides that it was saved."""
    excluded = outcome.excluded.items()
    notices = [("good" if n else "bad", wording.exclude_note(glob, n)) for glob, n in excluded]
    if outcome.is_made_private:
        notices.append(("bad", wording.MADE_PRIVATE))
    for folder in outcome.unseen:
        kind = "good" if schedule.awaits_crawl(outcome.site, folder) else "bad"
        notices.append((kind, wording.unseen_note(outcome.site, folder)))
    return notices


async def notices_after(catalog: Catalog, outcome: registry.Outcome) -> list[Notice]:
    """Try a site that the edit may have repaired. Return what came of that, and of the edit."""
    tested = await _tested(catalog, [outcome.site]) if outcome.is_worth_a_try else []
    return tested + notices_of(outcome)


async def _tested(catalog: Catalog, sites: list[Site]) -> list[Notice]:
    tested = await checks.check(catalog, sites, with_starts=True)
    return [("bad", error) if error else ("good", "The connection works.") for _, error in tested]


@router.get("")
def sites_page(request: Request, catalog: Database) -> Response:
    records = registry.all_sites(catalog)
    return render(
        request,
        "admin/sites.html",
        sites=site_reports.with_activity(catalog, records),
        troubles=troubles(catalog, records),
        proposed=proposals.count(catalog),
        has_manager=bool(jobs.nodes(catalog)),
    )


@router.get("/site")
def report_page(
    request: Request,
    catalog: Database,
    name: Annotated[str, Query(alias="id")],
    page: PageNumber = 1,
) -> Response:
    site = registry.find(catalog, name)
    troubled = site_reports.incomplete(catalog, site, offset_of(page, _REPORT_ROWS), _REPORT_ROWS)
    return render(
        request,
        "admin/report.html",
        site=site_reports.with_activity(catalog, [site])[0],
        offered_pin=wording.offered_pin(site.state.reason or site.standing_error),
        sides=strangers.sides(catalog, site),
        is_awaited=site.awaits_server,
        is_current=site_reports.is_current(site),
        troubled=list(troubled),
        pager=Pager(page, _REPORT_ROWS, site_reports.count_incomplete(catalog, site)),
        history=site_reports.crawl_history(catalog, site, _HISTORY_ROWS),
    )


@router.post("/sites")
async def act(
    request: Request,
    catalog: Database,
    action: _Action,
    site: Annotated[list[str], Form(default_factory=list)],
    is_from_report: Annotated[bool, Form()] = False,
    is_sure: Annotated[bool, Form()] = False,
) -> Response:
    if not site:
        return redirect(request, "/admin", ("bad", "Tick the sites first."))
    records = await asyncio.to_thread(lambda: [registry.find(catalog, name) for name in site])
    if action == "ask":
        return render(request, "admin/remove.html", names=site)
    if not is_sure and (
        question := await question_before(request, action, records, is_from_report=is_from_report)
    ):
        return question
    if action == "test":
        outcomes = await _tested(catalog, records)
    else:
        work = asyncio.get_running_loop().run_in_executor(
            None, lambda: [_try(catalog, action, record) for record in records]
        )
        await asyncio.wait([work], timeout=_PATIENCE_SECONDS)
        if not work.done():
            goes_on = "This takes a while, and goes on in the background."
            return redirect(request, "/admin", ("good", goes_on))
        outcomes = work.result()
    if is_from_report:
        return redirect(request, report_url(site[0]), *outcomes)
    return redirect(request, "/admin", *_grouped(request, site, outcomes))


@router.post("/pin")
def pin(
    request: Request,
    catalog: Database,
    site: Annotated[str, Form()],
    pin: Annotated[str, Form()],
) -> Response:
    """Trust the fingerprint that the page showed, and not whichever the server has by now."""
    record = registry.find(catalog, site)
    registry.crawl_now(catalog, registry.edit(catalog, record, parse_edit({}, {"pin": pin})).site)
    return redirect(request, report_url(record.id), ("good", "Trusted. A crawl is queued."))


def _try(catalog: Catalog, action: str, site: Site) -> Notice:
    try:
        with catalog.explaining_errors():
            return "good", ACTIONS[action](catalog, site)
    except FtpcrawlError as error:
        # The page may have stopped waiting.
        logger.warning("%s: `%s` failed: %s", site.id, action, error)
        return "bad", str(error)


def _grouped(request: Request, names: list[str], outcomes: list[Notice]) -> list[Notice]:
    """Return one notice for each outcome, with all the sites that had it. Failures come first."""
    by_outcome = defaultdict(list)
    for name, outcome in zip(names, outcomes, strict=True):
        by_outcome[outcome].append(name)
    return [
        (kind, f"{', '.join(its_sites)}: {translate(request, text)}")
        for (kind, text), its_sites in sorted(by_outcome.items())
    ]
