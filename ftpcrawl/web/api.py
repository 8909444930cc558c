"""The JSON API, and its documentation."""

import asyncio
import json
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Query, Request, Response
from pydantic import BaseModel, Field

from ftpcrawl.listing.entries import FILE
from ftpcrawl.operations import jobs, site_reports
from ftpcrawl.operations.sites import all_sites as registered_sites
from ftpcrawl.operations.view import View
from ftpcrawl.rows import ENTRY_FIELDS, plain
from ftpcrawl.search.ranking.results import COUNTED
from ftpcrawl.web.access import Database, Reader, require_operator, view_of
from ftpcrawl.web.paging import DEEPEST_ROW
from ftpcrawl.web.queries import Search
from ftpcrawl.web.rendering import render
from ftpcrawl.web.urls import place_url


class Failure(BaseModel):
    error: str


router = APIRouter(prefix="/api", responses={"4XX": {"model": Failure}, "503": {"model": Failure}})
pages = APIRouter()


class _ApiSearch(Search):
    offset: int = Field(0, ge=0, le=DEEPEST_ROW, description="Rows to skip")
    limit: int = Field(20, ge=1, le=1_000, description="Rows to give")
    counts: bool = Field(True, description="Count the matches by category, ending and site")


class Entry(BaseModel):
    site: str
    path: str
    name: str
    type: str = Field(description="file, dir or link")
    size: int | None
    mtime: str | None = Field(description="In UTC")
    url: str = Field(description="On the FTP server")
    mtime_precision: str | None = Field(description="second, minute or day")
    target: str | None = Field(description="Of a link")
    download_url: str | None = Field(description="On this website; only a file has one")


class Answer(BaseModel):
    total: int = Field(description="Of all matches; it is exact")
    hits: list[Entry]
    counts: dict[str, dict[str, int]] = Field(description="By category, ext and site")
    is_behind: bool = Field(description="The index has yet to catch up with a finished crawl")


class SiteRow(BaseModel):
    site: str
    description: str
    state: str = Field(description="new, online, offline, login, refused or replaced")
    files: int
    bytes: int


def _json(value: Any) -> Response:
    return Response(
        json.dumps(value, ensure_ascii=False, default=plain), media_type="application/json"
    )


@router.get("/search", response_model=Answer)
async def search(request: Request, search: Annotated[_ApiSearch, Query()]) -> Response:
    """Find entries by any part of a name. `/export` takes the same query, and gives every row."""
    view = await view_of(request)
    return await asyncio.to_thread(_answer, view, search, request.scope["root_path"])


def _answer(view: View, search: _ApiSearch, prefix: str) -> Response:
    node, counted = search.node(view.context()), COUNTED if search.counts else ()
    page = view.page(node, search.order, search.offset, search.limit, counted)
    hits = []
    for hit in page.hits:
        url = place_url(prefix, "download", hit.site, hit.raw_path) if hit.type == FILE else None
        hits.append(dict(zip(ENTRY_FIELDS, view.index.row(hit), strict=True), download_url=url))
    return _json(
        {"total": page.total, "hits": hits, "counts": page.counts, "is_behind": view.is_behind}
    )


@router.get("/sites")
def sites(view: Reader) -> list[SiteRow]:
    """The sites that can be searched."""
    return [
        SiteRow(
            site=name,
            description=s.description,
            state=s.state.name,
            **view.totals(name)._asdict(),
        )
        for name, s in view.sites.items()
    ]


@router.get("/admin/sites", dependencies=[Depends(require_operator)])
def all_sites(catalog: Database) -> Response:
    """Every site, as `ftpcrawl sites show` has it. Needs an operator's login, by HTTP Basic."""
    return _json(list(map(site_reports.summary, registered_sites(catalog))))


@router.get("/admin/jobs", dependencies=[Depends(require_operator)])
def all_jobs(catalog: Database) -> Response:
    """The rows of `ftpcrawl jobs`. Needs an operator's login, by HTTP Basic."""
    return _json(jobs.summaries(catalog))


@pages.get("/docs")
def documentation(request: Request) -> Response:
    """The usual viewers of OpenAPI load their scripts from the Internet."""
    return render(request, "api.html", api=request.app.openapi())
