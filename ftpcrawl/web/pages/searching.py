"""The front page, the results page and exports."""

import asyncio
import contextlib
import hmac
import io
from collections.abc import Iterable, Iterator, Mapping
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Query, Request, Response
from starlette.background import BackgroundTask

from ftpcrawl.batches import batched
from ftpcrawl.operations.search import keywords
from ftpcrawl.operations.views.view import View
from ftpcrawl.rows import FOUND_FIELDS, RowWriter
from ftpcrawl.search import statistics
from ftpcrawl.search.completion import completions
from ftpcrawl.search.index.budget import TooCostlyError
from ftpcrawl.search.query.ast import Node, QueryError
from ftpcrawl.search.query.highlight import Highlighter
from ftpcrawl.search.query.language import parse
from ftpcrawl.search.ranking.counting import COUNTED
from ftpcrawl.search.ranking.results import Page, Sort
from ftpcrawl.web.access import Reader, in_turns, visitor_of
from ftpcrawl.web.paging import Pager, offset_of
from ftpcrawl.web.queries import PagedSearch, Search
from ftpcrawl.web.rendering import render
from ftpcrawl.web.services import services_of
from ftpcrawl.web.streams import Stream, attachment, one_of_few

router = APIRouter()

_ROWS = 20
_PHRASES = 10
_MARKS = 16
_EXPORTS_AT_ONCE, _OWN_EXPORTS = 4, 2  # of all visitors, and of one
_EXPORTS = {
    "csv": ("csv", "text/csv"),
    "jsonl": ("jsonl", "application/jsonl"),
    "urls": ("txt", "text/plain"),
}


class _Export(Search):
    format: Literal["csv", "jsonl", "urls"] = "csv"


@router.get("/")
def front_page(request: Request, view: Reader) -> Response:
    popular = keywords.most_searched(view.catalog, 3 * _PHRASES, is_public=True)
    totals = {site: view.totals(site) for site in view.sites}
    phrases = _phrases(view.limited(), popular)
    return render(request, "front.html", view=view, totals=totals, popular=phrases)


@router.get("/search")
def results_page(
    request: Request, view: Reader, search: Annotated[PagedSearch, Query()]
) -> Response:
    context = view.context()
    limited = view.limited()
    try:
        node = search.node(context)
        page = limited.page(node, search.order, offset_of(search.page, _ROWS), _ROWS, COUNTED)
    except QueryError as error:
        return render(request, "search.html", 400, search=search, error=error)
    counts = dict(page.counts)
    # Each choice is counted as if it were not made, so that its alternatives stay in sight.
    for chosen, field in (("type", "category"), ("ext", "ext"), ("site", "site")):
        if getattr(search, chosen):
            with contextlib.suppress(TooCostlyError):
                counts |= limited.index.results.counts(search.node(context, chosen), (field,))
    related = keywords.related(view.catalog, search.q, 2 * _PHRASES, is_public=True)
    response = render(
        request,
        "search.html",
        view=view,
        search=search,
        hits=page.hits,
        counts=counts,
        pager=Pager(search.page, _ROWS, page.total),
        highlighter=Highlighter(node),
        completions=completions(search.q, page.hits),
        related=_phrases(limited, related),
        advice=search.advice(limited, page.total),
    )
    is_submitted = search.is_plain and search.page == 1 and "x-keystroke" not in request.headers
    if is_submitted:
        response.background = BackgroundTask(_record, request, view, search.q, page)
    return response


@router.get("/help")
def help_page(request: Request) -> Response:
    return render(request, "help.html")


@router.get("/export")
async def export(request: Request, view: Reader, search: Annotated[_Export, Query()]) -> Response:
    node = search.node(view.context())
    # An error must come before the headers.
    await asyncio.to_thread(view.limited().page, node, search.order, 0, 1)
    ending, media_type = _EXPORTS[search.format]
    text = in_turns(request, _exported(view, node, search.order, search.format))
    response = Stream(text, 200, attachment(f"results.{ending}"), media_type)
    with contextlib.ExitStack() as held:
        held.enter_context(one_of_few(request, "exports", _EXPORTS_AT_ONCE))
        held.enter_context(one_of_few(request, f"exports of {visitor_of(request)}", _OWN_EXPORTS))
        response.held = held.pop_all()
    return response


def _exported(view: View, node: Node, sort: Sort, style: str) -> Iterator[str]:
    text = io.StringIO(newline="")
    writer = RowWriter(text, FOUND_FIELDS, style)
    if style == "csv":
        text.write("\ufeff")  # or Excel reads it in the system's charset
    writer.write([])
    for rows in batched(view.found_rows(view.stream(node, sort), node), 1_000):
        writer.write(rows)
        yield text.getvalue()
        text.seek(0)
        text.truncate()
    yield text.getvalue()


def _phrases(view: View, candidates: Iterable[Mapping[str, Any]]) -> list[str]:
    """Return those that find something for this reader, so that none tells of what is private."""
    phrases: list[str] = []
    for keyword in candidates:
        with contextlib.suppress(QueryError):
            node = parse(keyword["text"], view.context())
            if len(phrases) < _PHRASES and view.index.results.count(node):
                phrases.append(keyword["text"])
    return phrases


def _record(request: Request, view: View, query: str, page: Page) -> None:
    services = services_of(request)
    asked = f"{visitor_of(request)} {statistics.phrase_of(query)}"
    digest = hmac.digest(services.secret.encode(), asked.encode(), "sha256")
    if services.statistics.take(digest):
        # An operator's search may be for something private, so it does not count as a visitor's.
        mark = None if view.is_operator else digest[0] % _MARKS
        keywords.record(view.catalog, query, page, mark)
