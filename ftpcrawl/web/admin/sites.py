"""The list of sites, what can be done to several at once, and each site's report."""

import asyncio
import logging
from collections.abc import Callable
from functools import partial
from typing import Annotated, Literal
from urllib.parse import urlencode

from fastapi import APIRouter, Form, Query, Request, Response

from ftpcrawl.errors import FtpcrawlError
from ftpcrawl.model.paths import ROOT
from ftpcrawl.model.site import Site
from ftpcrawl.model.urls import path_text
from ftpcrawl.operations import checks, jobs, proposals, site_reports, sites
from ftpcrawl.operations.opening import Catalog
from ftpcrawl.web.access import Database
from ftpcrawl.web.paging import PageNumber, Pager, offset_of
from ftpcrawl.web.rendering import redirect, render, translate

logger = logging.getLogger("ftpcrawl")
router = APIRouter(prefix="/admin")

_REPORT_ROWS, _HISTORY_ROWS = 100, 20
_PATIENCE_SECONDS = 20  # an action on thousands of sites takes longer than a proxy would wait
_ACTIONS: dict[str, Callable[[Catalog, Site], object]] = {
    "crawl": sites.crawl_now,
    "stop": sites.stop,
    "pause": partial(sites.pause, is_paused=True),
    "resume": partial(sites.pause, is_paused=False),
    "publish": partial(sites.publish, folders=[ROOT]),
    "publish_chosen": sites.publish_chosen,
    "unpublish": partial(sites.publish, folders=[]),
    "confirm": sites.confirm,
    "move": sites.move_to_where_found,
    "remove": sites.remove,
}
_Action = Literal[
    "test", "crawl", "stop", "pause", "resume", "publish", "publish_chosen", "unpublish",
    "confirm", "move", "ask", "remove",
]  # fmt: skip


def report_url(site: str) -> str:
    return f"/admin/site?{urlencode({'id': site})}"


def notices_of(request: Request, outcome: sites.Outcome) -> list[tuple[str, str]]:
    """Return what an edit has to say besides that it was saved."""
    removes = translate(request, "Entries that %(glob)s removes: %(count)s.")
    misses = translate(request, "The exclude %(glob)s matches nothing.")
    unseen = translate(request, "Visitors see nothing of %(folder)s until it has been crawled.")
    counts = outcome.excluded.items()
    good = [removes % {"glob": glob, "count": f"{count:,}"} for glob, count in counts if count]
    bad = [misses % {"glob": glob} for glob, count in counts if not count]
    bad += [unseen % {"folder": path_text(folder)} for folder in outcome.unseen]
    return [(kind, " ".join(texts)) for kind, texts in (("good", good), ("bad", bad)) if texts]


@router.get("")
def sites_page(request: Request, catalog: Database) -> Response:
    rows = site_reports.with_activity(catalog, sites.all_sites(catalog))
    state = {"proposed": proposals.count(catalog), "has_manager": bool(jobs.nodes(catalog))}
    return render(request, "admin/sites.html", sites=rows, **state)


@router.get("/site")
def report_page(
    request: Request,
    catalog: Database,
    name: Annotated[str, Query(alias="id")],
    page: PageNumber = 1,
) -> Response:
    site = sites.find(catalog, name)
    troubled = site_reports.incomplete(catalog, site, offset_of(page, _REPORT_ROWS), _REPORT_ROWS)
    return render(
        request,
        "admin/report.html",
        site=site_reports.with_activity(catalog, [site])[0],
        is_current=site_reports.is_current(site),
        troubled=list(troubled),
        pager=Pager(page, _REPORT_ROWS, site_reports.count_incomplete(catalog, site)),
        history=site_reports.crawl_history(catalog, site, _HISTORY_ROWS),
    )


@router.post("/sites")
async def act(
    request: Request,
    catalog: Database,
    action: Annotated[_Action, Form()],
    site: Annotated[list[str], Form(default_factory=list)],
    is_from_report: Annotated[bool, Form()] = False,
) -> Response:
    if not site:
        return redirect(request, "/admin", ("bad", translate(request, "Tick the sites first.")))
    records = await asyncio.to_thread(lambda: [sites.find(catalog, name) for name in site])
    if action == "ask":
        return render(request, "admin/remove.html", names=site)
    if action == "test":
        errors = [error for _, error in await checks.check(catalog, records)]
    else:
        work = asyncio.get_running_loop().run_in_executor(
            None, lambda: [_try(request, catalog, action, record) for record in records]
        )
        await asyncio.wait([work], timeout=_PATIENCE_SECONDS)
        if not work.done():
            goes_on = translate(request, "This takes a while, and goes on in the background.")
            return redirect(request, "/admin", ("good", goes_on))
        errors = work.result()
    notices = [("bad", f"{n}: {error}") for n, error in zip(site, errors, strict=True) if error]
    done = "The connection works." if action == "test" else "Done."
    back = report_url(site[0]) if is_from_report else "/admin"
    return redirect(request, back, *notices or [("good", translate(request, done))])


def _try(request: Request, catalog: Catalog, action: str, site: Site) -> str | None:
    try:
        with catalog.explaining_errors():
            _ACTIONS[action](catalog, site)
    except FtpcrawlError as error:
        # The page may have stopped waiting.
        logger.warning("%s: `%s` failed: %s", site.id, action, error)
        return translate(request, error)
    return None
