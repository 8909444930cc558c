"""Proposals, ranges, jobs and nodes, and keywords."""

from collections import Counter
from typing import Annotated, Literal
from urllib.parse import unquote

from fastapi import APIRouter, Form, Request, Response

from ftpcrawl.catalog import registry
from ftpcrawl.catalog.db.connection import Catalog
from ftpcrawl.catalog.jobs import crawls, job_queue, networks
from ftpcrawl.catalog.sites import proposals
from ftpcrawl.catalog.stats import keywords
from ftpcrawl.errors import UsageError
from ftpcrawl.model.ranges import parse_ports, parse_ranges
from ftpcrawl.model.urls import path_text
from ftpcrawl.search import statistics
from ftpcrawl.web.access import Database
from ftpcrawl.web.admin.sites import report_url
from ftpcrawl.web.rendering import explain, redirect, render, translate

router = APIRouter(prefix="/admin")

_LATEST_CRAWLS, _KEYWORDS = 30, 200
_Text = Annotated[str, Form()]


def _done(request: Request, path: str) -> Response:
    return redirect(request, path, ("good", translate(request, "Done.")))


@router.get("/proposals")
def proposals_page(request: Request, catalog: Database) -> Response:
    waiting = [(p, path_text(registry.starts_of(p)[0])) for p in proposals.waiting(catalog)]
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
        return _done(request, "/admin/proposals")
    site = proposals.approve(catalog, proposal, is_published=action == "publish")
    return _done(request, report_url(site))


@router.get("/ranges")
def ranges_page(request: Request, catalog: Database) -> Response:
    return _ranges_page(request, catalog, 200, form={"ports": "21"})


def _ranges_page(request: Request, catalog: Catalog, status: int, **values: object) -> Response:
    scans = Counter(job["range"] for job in job_queue.all_jobs(catalog) if "range" in job)
    known = {"declared": networks.declared(catalog), "saved": networks.saved(catalog)}
    return render(request, "admin/ranges.html", status, scans=scans, **known, **values)


@router.post("/ranges")
def scan(
    request: Request,
    catalog: Database,
    ranges: _Text = "",
    ports: _Text = "21",
    exclude_ranges: _Text = "",
    is_saved: Annotated[bool, Form()] = False,
) -> Response:
    try:
        wanted, excluded = parse_ranges(ranges), parse_ranges(exclude_ranges)
        if not wanted:
            raise UsageError("Give a range to scan.")
        networks.check(catalog, wanted)
        numbers = parse_ports(ports)
        for each in wanted:
            job_queue.stop_scan(catalog, each.text)  # it has the old ports and exclusions
            job_queue.queue_scan(catalog, each, numbers, excluded, is_saved=is_saved)
            if is_saved:
                networks.save(catalog, each, numbers, excluded)
                networks.record_scan(catalog, each.text)
    except UsageError as error:
        form = {"ranges": ranges, "ports": ports, "exclude_ranges": exclude_ranges}
        return _ranges_page(request, catalog, 400, form=form, error=explain(request, error))
    return _done(request, "/admin/ranges")


@router.post("/ranges/stop")
def stop_scan(
    request: Request, catalog: Database, text: _Text, is_forgotten: Annotated[bool, Form()] = False
) -> Response:
    if is_forgotten:
        networks.remove(catalog, text, is_declaration=False)
    job_queue.stop_scan(catalog, text)
    return _done(request, "/admin/ranges")


@router.get("/jobs")
def jobs_page(request: Request, catalog: Database) -> Response:
    # A scan's waiting slices can be thousands, and the page of ranges counts them.
    shown = [
        job
        for job in job_queue.all_jobs(catalog)
        if "site" in job or job["tries"] or job.get("run")
    ]
    return render(
        request,
        "admin/jobs.html",
        nodes=job_queue.nodes(catalog),
        jobs=shown,
        records=crawls.of_jobs(catalog, (job["run"] for job in shown if job.get("run"))),
        history=crawls.latest(catalog, _LATEST_CRAWLS),
    )


@router.get("/keywords")
def keywords_page(request: Request, catalog: Database, q: str = "") -> Response:
    sharing = statistics.words_of(statistics.phrase_of(q)) if q.strip() else None
    found = list(keywords.most_searched(catalog, _KEYWORDS, sharing))
    return render(request, "admin/keywords.html", keywords=found, q=q, most=_KEYWORDS)


@router.post("/keywords")
def remove_keyword(request: Request, catalog: Database, phrase: _Text) -> Response:
    keywords.hide(catalog, unquote(phrase))  # as a page shows it, it might not be the same
    return _done(request, "/admin/keywords")
