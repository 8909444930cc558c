"""Every match of a search, as a table or as a list of URLs to download."""

import asyncio
import contextlib
import io
from collections.abc import Iterator
from functools import partial
from typing import Annotated, Literal
from urllib.parse import quote

from fastapi import APIRouter, Query, Request, Response

from ftpcrawl.batches import batched
from ftpcrawl.model.entries import DIR
from ftpcrawl.operations.views.links import A_FOLDER
from ftpcrawl.operations.views.view import View
from ftpcrawl.operations.views.zipping import NOTE, note_text
from ftpcrawl.rows import FOUND_FIELDS, RowWriter
from ftpcrawl.search.index.schema import Hit
from ftpcrawl.search.query.ast import Node
from ftpcrawl.web.access import Reader, in_turns, visitor_of
from ftpcrawl.web.queries import Search
from ftpcrawl.web.rendering import language_of, translate
from ftpcrawl.web.streams import Stream, attachment, one_of_few
from ftpcrawl.web.urls import links_for, own_origin, place_url

router = APIRouter()

_AT_ONCE, _OWN_AT_ONCE = 4, 2  # exports of all visitors, and of one
_ROWS = 1_000  # in a chunk
_URL = FOUND_FIELDS.index("url")
_FILES = {
    "csv": ("results.csv", "text/csv"),
    "jsonl": ("results.jsonl", "application/jsonl"),
    "urls": ("results.txt", "text/plain"),
    "lacks": (NOTE, "text/plain"),
}


class _Export(Search):
    format: Literal["csv", "jsonl", "urls", "lacks"] = "csv"


@router.get("/export")
@router.get(f"/export/{NOTE}")  # wget saves what it fetches under the end of the path
async def export(request: Request, view: Reader, search: Annotated[_Export, Query()]) -> Response:
    node = search.node(view.context())
    # An error must come before the headers.
    await asyncio.to_thread(view.limited().page, node, search.order, 0, 1)
    hits = view.stream(node, search.order)
    if search.format == "urls":
        text = _url_list(request, view, hits)
    elif search.format == "lacks":
        text = _lacks(request, view, hits)
    else:
        text = _table(request, view, hits, node, search.format)
    name, media_type = _FILES[search.format]
    response = Stream(in_turns(request, text), 200, attachment(name), media_type)
    with contextlib.ExitStack() as held:
        held.enter_context(one_of_few(request, "exports", _AT_ONCE))
        held.enter_context(one_of_few(request, f"exports of {visitor_of(request)}", _OWN_AT_ONCE))
        response.held = held.pop_all()
    return response


def _url_list(request: Request, view: View, hits: Iterator[Hit]) -> Iterator[str]:
    """wget takes no comments. So a list that falls short ends with the URL of a note on why."""
    has_url = has_folder = has_fault = False
    for lines in batched(links_for(request, view).listed(hits), _ROWS):
        causes = {lack.cause for _, lack in lines if lack}
        text = "".join(f"{url}\n" for url, _ in lines if url)
        has_url |= bool(text)
        has_folder |= A_FOLDER in causes
        has_fault |= bool(causes - {A_FOLDER})
        yield text
    if has_fault or (has_folder and not has_url):
        query = request.url.include_query_params(format="lacks", lang=language_of(request)).query
        yield f"{own_origin(request)}/export/{quote(NOTE)}?{query}\n"


def _lacks(request: Request, view: View, hits: Iterator[Hit]) -> Iterator[str]:
    for lines in batched(links_for(request, view).listed(hits), _ROWS):
        yield note_text((lack for _, lack in lines if lack), partial(translate, request))


def _table(
    request: Request, view: View, hits: Iterator[Hit], node: Node, style: str
) -> Iterator[str]:
    """A row has the URL of the list. One with none has its page, if its server needs a login."""
    links, text = links_for(request, view), io.StringIO(newline="")

    def url_of(hit: Hit) -> str | None:
        if (url := links.of_hit(hit)) or not view.sites[hit.site].address.has_login:
            return url
        page = "browse" if hit.type == DIR else "file"
        return place_url(own_origin(request), page, hit.site, hit.raw_path)

    writer = RowWriter(text, FOUND_FIELDS, style)
    if style == "csv":
        text.write("\ufeff")  # or Excel reads it in the system's charset
    writer.write([])
    for some in batched(hits, _ROWS):
        rows = zip(view.found_rows(some, node), map(url_of, some), strict=True)
        writer.write([(*row[:_URL], url or row[_URL], *row[_URL + 1 :]) for row, url in rows])
        yield text.getvalue()
        text.seek(0)
        text.truncate()
    yield text.getvalue()
