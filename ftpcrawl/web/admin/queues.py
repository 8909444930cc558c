"""Proposals, ranges, jobs and nodes, and keywords."""

from typing import Annotated, Literal
from urllib.parse import unquote

from fastapi import APIRouter, Form, Request, Response

from ftpcrawl.errors import UsageError
from ftpcrawl.model.address_ranges import parse_ports, parse_ranges
from ftpcrawl.model.urls import path_text
from ftpcrawl.operations.admin import jobs, scans
from ftpcrawl.operations.opening import Catalog
from ftpcrawl.operations.search import keywords
from ftpcrawl.operations.sites import proposals
from ftpcrawl.web.access import Database
from ftpcrawl.web.admin.sites import report_url
from ftpcrawl.web.rendering import redirect, render

router = APIRouter(prefix="/admin")

_KEYWORDS, _SCANS = 200, 30
_Text = Annotated[str, Form()]


@router.get("/proposals")
def proposals_page(request: Request, catalog: Database) -> Response:
    waiting = [
        (p, path_text(p.folder), proposals.known_site(catalog, p))
        for p in proposals.waiting(catalog)
    ]
    return render(request, "admin/proposals.html", proposals=waiting)


@router.post("/proposals")
def decide(
    request: Request,
    catalog: Database,
    proposal: _Text,
    action: Annotated[Literal["publish", "approve", "reject"], Form()],
) -> Response:
    if action == "reject":
        proposals.reject(catalog, proposal)
        return redirect(request, "/admin/proposals", ("good", "Rejected."))
    try:
        site = proposals.approve(catalog, proposal, is_published=action == "publish")
    except UsageError as error:
        return redirect(request, "/admin/proposals", ("bad", str(error)))
    return redirect(request, report_url(site.id), ("good", "Accepted. A crawl is queued."))


@router.get("/ranges")
def ranges_page(request: Request, catalog: Database) -> Response:
    return _ranges_page(request, catalog, 200, form={"ports": "21"})


def _ranges_page(request: Request, catalog: Catalog, status: int, **values: object) -> Response:
    return render(
        request,
        "admin/ranges.html",
        status,
        declared=scans.declared(catalog),
        saved=scans.saved(catalog),
        scans=scans.slices_left(catalog),
        finished=scans.latest_scans(catalog, _SCANS),
        has_manager=bool(jobs.nodes(catalog)),
        **values,
    )


@router.post("/ranges")
def scan(
    request: Request,
    catalog: Database,
    texts: Annotated[str, Form(alias="ranges")] = "",
    ports: _Text = "21",
    exclude_ranges: _Text = "",
    is_saved: Annotated[bool, Form()] = False,
) -> Response:
    try:
        asked = parse_ranges(texts), parse_ports(ports), parse_ranges(exclude_ranges)
        scans.add(catalog, *asked, is_saved=is_saved, is_scanned_now=True)
    except UsageError as error:
        form = {"ranges": texts, "ports": ports, "exclude_ranges": exclude_ranges}
        return _ranges_page(request, catalog, 400, form=form, error=error)
    return redirect(request, "/admin/ranges", ("good", "The scan is queued."))


@router.post("/ranges/stop")
def stop_scan(
    request: Request, catalog: Database, text: _Text, is_forgotten: Annotated[bool, Form()] = False
) -> Response:
    if is_forgotten:
        scans.forget(catalog, text)
        outcome = "Removed."
    else:
        scans.stop_scan(catalog, text)
        outcome = "The scan is being stopped."
    return redirect(request, "/admin/ranges", ("good", outcome))


@router.get("/jobs")
def jobs_page(request: Request, catalog: Database) -> Response:
    return render(request, "admin/jobs.html", **jobs.overview(catalog))


@router.get("/keywords")
def keywords_page(request: Request, catalog: Database, q: str = "") -> Response:
    found = keywords.most_searched(catalog, _KEYWORDS, q)
    return render(request, "admin/keywords.html", keywords=found, q=q, most=_KEYWORDS)


@router.post("/keywords")
def remove_keyword(request: Request, catalog: Database, phrase: _Text) -> Response:
    keywords.hide(catalog, unquote(phrase))  # as a page shows it, it might not be the same
    return redirect(request, "/admin/keywords", ("good", "Removed."))
