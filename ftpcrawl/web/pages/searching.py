"""The front page and the results page."""

import contextlib
import hmac
from collections.abc import Iterable, Mapping
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response
from starlette.background import BackgroundTask

from ftpcrawl.operations.search import keywords
from ftpcrawl.operations.views.view import View
from ftpcrawl.search import statistics
from ftpcrawl.search.completion import completions
from ftpcrawl.search.index.budget import TooCostlyError
from ftpcrawl.search.query.ast import QueryError
from ftpcrawl.search.query.highlight import Highlighter
from ftpcrawl.search.query.language import parse
from ftpcrawl.search.ranking.counting import COUNTED
from ftpcrawl.search.ranking.results import Page
from ftpcrawl.web.access import Reader, visitor_of
from ftpcrawl.web.paging import Pager, offset_of
from ftpcrawl.web.queries import PagedSearch
from ftpcrawl.web.rendering import render
from ftpcrawl.web.services import services_of

router = APIRouter()

_ROWS = 20
_PHRASES = 10
_MARKS = 16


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
