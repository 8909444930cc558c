"""Say where a site has moved, or accept the other server that is at its address."""

import asyncio
from typing import Annotated

from fastapi import APIRouter, Form, Query, Request, Response

from ftpcrawl.errors import FtpcrawlError
from ftpcrawl.model.sites.site import Site
from ftpcrawl.model.urls import parse_url
from ftpcrawl.operations.sites import registry, site_reports, strangers
from ftpcrawl.web.access import Database
from ftpcrawl.web.admin.sites import notices_after, report_url
from ftpcrawl.web.rendering import redirect, render

router = APIRouter(prefix="/admin/site")
_Name = Annotated[str, Query(alias="id")]


def _move_page(request: Request, site: Site, error: object = None) -> Response:
    status = 400 if error else 200
    return render(request, "admin/move.html", status, site=site_reports.summary(site), error=error)


@router.get("/move")
def move_page(request: Request, catalog: Database, name: _Name) -> Response:
    return _move_page(request, registry.find(catalog, name))


@router.post("/move")
async def move(
    request: Request, catalog: Database, name: _Name, address: Annotated[str, Form()] = ""
) -> Response:
    site = await asyncio.to_thread(registry.find, catalog, name)
    try:
        outcome = await asyncio.to_thread(registry.move, catalog, site, parse_url(address))
    except FtpcrawlError as error:
        return _move_page(request, site, error)
    notices = await notices_after(catalog, outcome)
    return redirect(request, report_url(site.id), ("good", "Moved."), *notices)


@router.get("/accept")
def accept_page(request: Request, catalog: Database, name: _Name) -> Response:
    site = registry.find(catalog, name)
    if not (sides := strangers.sides(catalog, site)):
        return redirect(request, report_url(site.id))
    return render(request, "admin/accept.html", site=site_reports.summary(site), sides=sides)


@router.post("/accept")
def accept(
    request: Request,
    catalog: Database,
    name: _Name,
    stays_published: Annotated[bool, Form()] = False,
) -> Response:
    site = registry.find(catalog, name)
    registry.accept_server(catalog, site, stays_published=stays_published)
    return redirect(request, report_url(site.id), ("good", "Accepted. A crawl is queued."))
