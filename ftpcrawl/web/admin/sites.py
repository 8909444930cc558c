"""The list of sites, what can be done to several at once, and each site's report."""

import asyncio
import logging
from collections.abc import Callable
from typing import Annotated, Literal
from urllib.parse import urlencode

from fastapi import APIRouter, Form, Query, Request, Response

from ftpcrawl.catalog import editing, registry, summaries, upkeep
from ftpcrawl.catalog.db.connection import Catalog, Document
from ftpcrawl.catalog.entries import lookup
from ftpcrawl.catalog.jobs import crawls, job_queue
from ftpcrawl.catalog.sites import proposals
from ftpcrawl.catalog.sites.leases import is_leased
from ftpcrawl.errors import FtpcrawlError
from ftpcrawl.operations.checks import check_sites
from ftpcrawl.web.access import Database
from ftpcrawl.web.paging import PageNumber, Pager, offset_of
from ftpcrawl.web.rendering import explain, redirect, render, translate

logger = logging.getLogger("ftpcrawl")
router = APIRouter(prefix="/admin")

_REPORT_ROWS, _HISTORY_ROWS = 100, 20
_PATIENCE_SECONDS = 20  # removing a large site takes longer than a proxy would wait
_ACTIONS: dict[str, Callable[[Catalog, Document], object]] = {
    "crawl": lambda catalog, site: job_queue.queue_crawls(catalog, [site["_id"]], is_asked=True),
    "stop": job_queue.stop_site,
    "pause": lambda catalog, site: editing.pause(catalog, site, is_paused=True),
    "resume": lambda catalog, site: editing.pause(catalog, site, is_paused=False),
    "publish": lambda catalog, site: editing.publish(catalog, site, [b"/"]),
    "unpublish": lambda catalog, site: editing.publish(catalog, site, []),
    "confirm": lambda catalog, site: upkeep.confirm_emptied(catalog, site["_id"], b"/"),
    "remove": lambda catalog, site: upkeep.remove_site(catalog, site["_id"]),
}
_Action = Literal[
    "test", "crawl", "stop", "pause", "resume", "publish", "unpublish", "confirm", "ask", "remove"
]


def report_url(site: str) -> str:
    return f"/admin/site?{urlencode({'id': site})}"


def _rows(catalog: Catalog, records: list[Document]) -> list[Document]:
    now = catalog.server_time()
    running = crawls.holding(catalog, [record for record in records if is_leased(record, now)])
    queued = {job.get("site"): job for job in job_queue.all_jobs(catalog)}
    return [
        summaries.of_site(record)
        | {"crawl": running.get(record["_id"]), "job": queued.get(record["_id"])}
        for record in records
    ]


@router.get("")
def sites_page(request: Request, catalog: Database) -> Response:
    rows = _rows(catalog, list(registry.all_sites(catalog)))
    state = {"proposed": proposals.count(catalog), "has_manager": bool(job_queue.nodes(catalog))}
    return render(request, "admin/sites.html", sites=rows, **state)


@router.get("/site")
def report_page(
    request: Request,
    catalog: Database,
    name: Annotated[str, Query(alias="id")],
    page: PageNumber = 1,
) -> Response:
    record = registry.find(catalog, name)
    site = record["_id"]
    troubled = lookup.incomplete(catalog, site, offset_of(page, _REPORT_ROWS), _REPORT_ROWS)
    return render(
        request,
        "admin/report.html",
        site=_rows(catalog, [record])[0],
        troubled=list(troubled),
        pager=Pager(page, _REPORT_ROWS, lookup.incomplete_below(catalog, site, b"/")),
        history=crawls.latest(catalog, _HISTORY_ROWS, site),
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
    records = await asyncio.to_thread(lambda: [registry.find(catalog, name) for name in site])
    if action == "ask":
        return render(request, "admin/remove.html", names=site)
    if action == "test":
        errors = await check_sites(catalog, records)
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


def _try(request: Request, catalog: Catalog, action: str, site: Document) -> str | None:
    try:
        with catalog.explaining_errors():
            _ACTIONS[action](catalog, site)
    except FtpcrawlError as error:
        # The page may have stopped waiting.
        logger.warning("%s: `%s` failed: %s", site["_id"], action, error)
        return explain(request, error)
    return None
