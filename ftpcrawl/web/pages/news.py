"""What has been added or replaced, as a page and as a feed."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from ftpcrawl.model.clock import now
from ftpcrawl.operations.views import news
from ftpcrawl.operations.views.view import View
from ftpcrawl.rows import iso_time
from ftpcrawl.search.query.ast import Node, QueryError
from ftpcrawl.search.ranking.results import Sort
from ftpcrawl.web.access import Reader
from ftpcrawl.web.paging import Pager, offset_of
from ftpcrawl.web.queries import PagedSearch, Search
from ftpcrawl.web.rendering import render

router = APIRouter()

_ROWS = 50


@router.get("/new")
def news_page(request: Request, view: Reader, asked: Annotated[PagedSearch, Query()]) -> Response:
    try:
        node, offset = _news(view, asked), offset_of(asked.page, _ROWS)
        found = view.limited().page(node, Sort("news"), offset, _ROWS)
    except QueryError as error:
        return render(request, "new.html", 400, view=view, asked=asked, error=error)
    pager = Pager(asked.page, _ROWS, found.total)
    return render(request, "new.html", view=view, asked=asked, hits=found.hits, pager=pager)


@router.get("/new.atom")
def news_feed(request: Request, view: Reader, asked: Annotated[Search, Query()]) -> Response:
    events = news.latest(view.limited(), _news(view, asked), 2 * _ROWS)
    updated = events[0].hit.news if events else int(now().timestamp())
    values = {"asked": asked, "events": events, "updated": updated, "iso_time": iso_time}
    response = render(request, "new.xml", **values)
    response.headers["Content-Type"] = "application/atom+xml; charset=utf-8"
    return response


def _news(view: View, asked: Search) -> Node:
    return news.new_among(asked.node_with_optional_query(view.context()))
