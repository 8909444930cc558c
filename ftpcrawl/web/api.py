"""The JSON API, and its documentation."""

import json
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Depends, Query, Request, Response
from pydantic import BaseModel, Field

from ftpcrawl.operations.admin import jobs
from ftpcrawl.operations.search import searching
from ftpcrawl.operations.sites import site_reports
from ftpcrawl.operations.sites.registry import all_sites as registered_sites
from ftpcrawl.operations.views import news
from ftpcrawl.operations.views.view import View
from ftpcrawl.rows import FOUND_FIELDS, plain
from ftpcrawl.search.index.schema import Hit
from ftpcrawl.search.query.ast import Node
from ftpcrawl.search.query.language import MAX_CHARACTERS
from ftpcrawl.search.ranking.counting import COUNTED
from ftpcrawl.search.ranking.results import Page, Sort
from ftpcrawl.web.access import Database, Reader, require_operator, searched
from ftpcrawl.web.paging import DEEPEST_ROW
from ftpcrawl.web.queries import Search
from ftpcrawl.web.rendering import render
from ftpcrawl.web.urls import download_url

_MOST_NAMES = 1_000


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
    type: str = Field(description="file, dir, link or member")
    size: int | None
    mtime: str | None = Field(description="In UTC")
    url: str = Field(description="On the FTP server")
    mtime_precision: str | None = Field(description="second, minute or day")
    target: str | None = Field(description="Of a link")
    ext: str = Field(description="The ending, such as tar.gz")
    category: str
    member: str | None = Field(description="Its path in the archive that `path` and `url` name")
    snippet: str | None = Field(description="Where `text:` has matched, or else its description")
    download_url: str | None = Field(description="On this website, for a file or some members")


class Suggestion(BaseModel):
    q: str
    total: int


class Answer(BaseModel):
    total: int = Field(description="Of all matches; it is exact")
    hits: list[Entry]
    counts: dict[str, dict[str, int]] = Field(description="By category, ext and site")
    reasons: list[str] = Field(description="With no match: what in the query may be the cause")
    suggestions: list[Suggestion] = Field(description="With no match: queries that have some")
    is_behind: bool = Field(description="The index has yet to catch up with a finished crawl")


class Names(BaseModel):
    names: list[str] = Field(
        min_length=1, max_length=_MOST_NAMES, description="Names, paths, URLs or accessions"
    )
    q: str = Field("", description="A query that the matches must fit too")
    offset: int = Field(0, ge=0, le=DEEPEST_ROW, description="Rows to skip")
    limit: int = Field(1_000, ge=1, le=1_000, description="Rows to give")


class NamesAnswer(BaseModel):
    total: int
    hits: list[Entry]
    missing: list[str] = Field(description="The names that were not found, or only in longer ones")
    is_behind: bool


class _ApiChanges(BaseModel):
    q: str = Field("", description="A query that the entries must fit")
    site: str = Field("", max_length=MAX_CHARACTERS, description="Only of this site")
    since: str = Field("", max_length=40, description="Such as 7d or 2026-03-01, in UTC")
    until: str = Field("", max_length=40, description="And before this time")
    only: list[Literal["added", "changed", "removed"]] = Field([], description="It may repeat")
    after: str = Field("", max_length=60, description="The `next` of the last answer")
    limit: int = Field(100, ge=1, le=1_000, description="Rows to give")


class Changes(BaseModel):
    changes: list[dict[str, Any]] = Field(
        description="Entries, with `at`, `change`, `old_size` and `old_target`"
    )
    next: str | None = Field(description="Give it as `after` for more, until it is null")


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
    return await searched(request, lambda view: _answer(view, search, request.scope["root_path"]))


def _answer(view: View, search: _ApiSearch, prefix: str) -> Response:
    node, counted = search.node(view.context()), COUNTED if search.counts else ()
    page = view.page(node, search.order, search.offset, search.limit, counted)
    reasons, offers = search.advice(view, page.total)
    advice = {"reasons": reasons, "suggestions": [{"q": q, "total": n} for q, n in offers]}
    return _json(_found(view, node, page, prefix) | {"counts": page.counts} | advice)


def _found(view: View, node: Node, page: Page, prefix: str) -> dict[str, Any]:
    passes_on = {site: view.most_downloads(site) for site in {hit.site for hit in page.hits}}

    def link(hit: Hit) -> str | None:
        return download_url(prefix, hit) if passes_on[hit.site] else None

    hits = [
        dict(zip(FOUND_FIELDS, row, strict=True), download_url=link(hit))
        for hit, row in zip(page.hits, view.found_rows(page.hits, node), strict=True)
    ]
    return {"total": page.total, "hits": hits, "is_behind": view.is_behind}


@router.post("/names", response_model=NamesAnswer)
async def names(request: Request, asked: Names) -> Response:
    """Find the entries that match any of a list of names or accessions, which is posted as JSON."""

    def answer(view: View) -> Response:
        listed, results = searching.as_names(asked.names), view.index.results
        sought = searching.seek(view.catalog, results, view.context(), asked.q, listed)
        page = view.page(sought.node, Sort("name"), asked.offset, asked.limit)
        found = _found(view, sought.node, page, request.scope["root_path"])
        return _json(found | {"missing": list(sought.unmatched)})

    return await searched(request, answer)


@router.get("/changes", response_model=Changes)
async def changes(request: Request, asked: Annotated[_ApiChanges, Query()]) -> Response:
    """What was added, changed and removed, oldest first. Visitors get files that are there."""

    def answer(view: View) -> Response:
        rows, token = news.page(view, **asked.model_dump())
        return _json({"changes": [row._asdict() for row in rows], "next": token})

    return await searched(request, answer)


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
    return _json([job._asdict() for job in jobs.summaries(catalog)])


@pages.get("/docs")
def documentation(request: Request) -> Response:
    """The usual viewers of OpenAPI load their scripts from the Internet."""
    return render(request, "api.html", api=request.app.openapi())
