"""The pages of sites, folders and files, and what is new. None of them connects to a site."""

import posixpath
import time
from typing import Annotated, Literal

from fastapi import APIRouter, Query, Request, Response

from ftpcrawl.listing.directory import COMPLETE
from ftpcrawl.listing.entries import DIR, FILE
from ftpcrawl.model.clock import now
from ftpcrawl.model.names import decode
from ftpcrawl.model.paths import quote_path
from ftpcrawl.model.site import Site
from ftpcrawl.operations import news
from ftpcrawl.operations.view import View
from ftpcrawl.rows import FOLDERS, iso_time
from ftpcrawl.search import folders
from ftpcrawl.search.index.schema import Hit
from ftpcrawl.search.query.ast import Among, Between, Node, Not, all_of
from ftpcrawl.search.query.filters import parse_filter
from ftpcrawl.search.query.language import MAX_CHARACTERS, parse
from ftpcrawl.search.ranking.results import Page, Sort
from ftpcrawl.web.access import Reader
from ftpcrawl.web.paging import PageNumber, Pager, offset_of
from ftpcrawl.web.rendering import render
from ftpcrawl.web.urls import Place, not_found, place_of

router = APIRouter()

_FOLDER_ROWS, _NEW_ROWS, _COPY_ROWS = 100, 50, 50
_AGE_DAYS = {"week": 7, "month": 30, "year": 365, "5 years": 1_826, "10 years": 3_652}

_SiteName = Annotated[str, Query(max_length=MAX_CHARACTERS)]


@router.get("/sites")
def sites_page(request: Request, view: Reader) -> Response:
    totals = {site: view.totals(site) for site in view.sites}
    return render(request, "sites.html", view=view, totals=totals)


@router.get("/site/{place:any}")
def site_page(request: Request, view: Reader) -> Response:
    name = place_of(request).site
    if name not in view.sites:
        raise not_found()
    results, its_own = view.index.results, Among("site", (name,))
    by_type = folders.totals_by(results, its_own, {"terms": {"field": "category", "size": 1_000}})
    hour = int(time.time()) // 3_600 * 3_600  # so that the answer can be cached
    edges = [None, *(hour - days * 86_400 for days in _AGE_DAYS.values()), None]
    ages = [*_AGE_DAYS, "older"]
    spans = [{"key": age, "from": edges[n + 1], "to": edges[n]} for n, age in enumerate(ages)]
    by_age = folders.totals_by(
        results, its_own, {"range": {"field": "mtime", "ranges": spans[::-1]}}
    )
    return render(
        request,
        "site.html",
        view=view,
        site=view.sites[name],
        totals=view.totals(name),
        folder_count=results.count(all_of(its_own, folders.DIRECTORIES)),
        by_type=by_type,
        by_age={age: by_age.get(age, folders.Totals(0, 0)) for age in ages},
    )


@router.get("/browse/{place:any}")
def folder_page(
    request: Request,
    view: Reader,
    sort: Literal["name", "size", "date"] = "name",
    reverse: bool = False,
    page: PageNumber = 1,
) -> Response:
    site, path = place = place_of(request)
    directory = view.entry(site, path)
    if directory and "type" not in directory:
        listing = _listing(view, place, Sort(sort, reverse), offset_of(page, _FOLDER_ROWS))
    elif site in view.sites:
        listing = _roots_below(view, place)
    else:
        raise not_found()
    results = view.index.results
    subfolders = [hit.raw_path for hit in listing.hits if hit.type == DIR]
    sizes = {p: folders.totals(results, folders.inside(site, p, deep=True)) for p in subfolders}
    return render(
        request,
        "folder.html",
        view=view,
        site=view.sites[site],
        crumbs=_crumbs(view.sites[site], path),
        hits=listing.hits,
        sizes=sizes,
        totals=folders.totals(results, folders.inside(site, path, deep=True)),
        is_complete=not directory or directory.get("status", COMPLETE) == COMPLETE,
        order=Sort(sort, reverse),
        pager=Pager(page, _FOLDER_ROWS, listing.total),
    )


@router.get("/file/{place:any}")
def file_page(request: Request, view: Reader, page: PageNumber = 1) -> Response:
    site, path = place = place_of(request)
    file = view.entry(site, path)
    if not file or "type" not in file:
        raise not_found()
    copies = Page(0, [])
    if file["type"] == FILE and file["size"] is not None:
        same = folders.copies_of(file["name"], file["size"])
        copies = view.page(same, Sort("site"), offset_of(page, _COPY_ROWS), _COPY_ROWS)
    record = view.sites[site]
    return render(
        request,
        "file.html",
        view=view,
        site=record,
        file=file,
        path=path,
        crumbs=_crumbs(record, posixpath.dirname(path)),
        ftp_url=view.index.site_urls[site] + quote_path(path),
        mirror_url=record.mirror and record.mirror + quote_path(path),
        hits=[hit for hit in copies.hits if (hit.site, hit.raw_path) != place],
        pager=Pager(page, _COPY_ROWS, copies.total),
    )


@router.get("/new")
def news_page(
    request: Request, view: Reader, q: str = "", site: _SiteName = "", page: PageNumber = 1
) -> Response:
    node, offset = _news(view, q, site), offset_of(page, _NEW_ROWS)
    found = view.limited().page(node, Sort("added"), offset, _NEW_ROWS)
    pager = Pager(page, _NEW_ROWS, found.total)
    return render(request, "new.html", view=view, q=q, site=site, hits=found.hits, pager=pager)


@router.get("/new.atom")
def news_feed(request: Request, view: Reader, q: str = "", site: _SiteName = "") -> Response:
    events = news.latest(view.limited(), _news(view, q, site), 2 * _NEW_ROWS)
    updated = events[0].hit.added if events else int(now().timestamp())
    values = {"q": q, "site": site, "events": events, "updated": updated, "iso_time": iso_time}
    response = render(request, "new.xml", **values)
    response.headers["Content-Type"] = "application/atom+xml; charset=utf-8"
    return response


def _news(view: View, query: str, site: str) -> Node:
    parts: list[Node] = [Between("added", 0, None)]
    parts += [parse(query, view.context())] if query.strip() else []
    parts += [parse_filter("site", site, view.context())] if site else []
    return all_of(*parts)


def _listing(view: View, place: Place, sort: Sort, offset: int) -> Page:
    """Folders, and then files."""
    inside = folders.inside(*place)
    folder_order = Sort("name") if sort.by == "size" else sort
    first = view.page(all_of(inside, folders.DIRECTORIES), folder_order, offset, _FOLDER_ROWS)
    files = all_of(inside, Not(folders.DIRECTORIES))
    then = view.page(files, sort, max(offset - first.total, 0), _FOLDER_ROWS)
    return Page(first.total + then.total, (first.hits + then.hits)[:_FOLDER_ROWS])


def _roots_below(view: View, place: Place) -> Page:
    """For a folder above all that was crawled or published."""
    site, charset = place.site, view.sites[place.site].charset
    roots = view.roots_below(*place)
    if not roots and place.path != b"/":
        raise not_found()
    hits = [
        Hit(site, decode(root, charset), root, DIR, None, None, None, None, FOLDERS, "", None)
        for root in roots
    ]
    return Page(len(hits), hits)


def _crumbs(site: Site, path: bytes) -> list[tuple[str, bytes]]:
    names = [name for name in path.split(b"/") if name]
    return [
        (decode(name, site.charset), b"/" + b"/".join(names[:depth]))
        for depth, name in enumerate(names, 1)
    ]
