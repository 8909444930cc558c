"""The pages of sites, folders and files. None of them connects to a site."""

import time
from datetime import datetime
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Query, Request, Response

from ftpcrawl.errors import UsageError
from ftpcrawl.model.durations import DAY, HOUR
from ftpcrawl.model.entries import DIR, FILE, LINK
from ftpcrawl.model.names import decode
from ftpcrawl.model.paths import ROOT, quote_path
from ftpcrawl.model.sites.site import Site
from ftpcrawl.operations.search.duplicates import among_the_largest
from ftpcrawl.operations.times import time_of
from ftpcrawl.operations.views import archives, past, zip_contents
from ftpcrawl.operations.views.folders import folder_at
from ftpcrawl.operations.views.view import View
from ftpcrawl.search import folders
from ftpcrawl.search.query.ast import Among, QueryError, all_of
from ftpcrawl.search.ranking.results import Page, Sort
from ftpcrawl.web import treemap
from ftpcrawl.web.access import Reader
from ftpcrawl.web.paging import PageNumber, Pager, offset_of
from ftpcrawl.web.queries import Search
from ftpcrawl.web.rendering import render
from ftpcrawl.web.urls import Place, follow_link, links_for, not_found, place_of

router = APIRouter()

_FOLDER_ROWS, _COPY_ROWS, _TILES, _DUPLICATES = 100, 50, 40, 100
_STAND_INS = 10  # copies that are considered when a file's own server is down
_GAPS = 5  # folders that a notice names
_AGE_DAYS = {"week": 7, "month": 30, "year": 365, "5 years": 1_826, "10 years": 3_652}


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
    hour = int(time.time()) // HOUR * HOUR  # so that the answer can be cached
    edges = [None, *(hour - days * DAY for days in _AGE_DAYS.values()), None]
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
        gaps=view.gaps(name, ROOT, _GAPS),
        by_type=by_type,
        by_age={age: by_age.get(age, folders.FolderTotals(0, 0)) for age in ages},
    )


@router.get("/browse/{place:any}")
def folder_page(
    request: Request,
    view: Reader,
    sort: Literal["name", "size", "date"] = "name",
    reverse: bool = False,
    page: PageNumber = 1,
    as_of: str = "",
) -> Response:
    site, path = place = place_of(request)
    order = Sort(sort, reverse)
    if then := time_of(as_of or None):
        return _past_page(request, view, place, then, order, page)
    if not (folder := folder_at(view, site, path)):
        return follow_link(request, view, place, file_page="file", folder_page="browse")
    listing = folder.page(order, offset_of(page, _FOLDER_ROWS), _FOLDER_ROWS)
    subfolders = [hit.raw_path for hit in listing.hits if hit.type == DIR]
    totals = folder.totals()
    return render(
        request,
        "folder.html",
        **_whereabouts(view, place),
        hits=listing.hits,
        sizes={subfolder: folder.totals(subfolder) for subfolder in subfolders},
        short=folder.short_ones([path, *subfolders]),
        totals=totals,
        gaps=view.gaps(site, path, _GAPS),
        is_unmeasured=sort == "size" and not folder.can_measure(),
        is_whole=folder.roots is None,
        fits_a_zip=zip_contents.fits(totals),
        zip_limit=zip_contents.MOST,
        description=folder.description(),
        order=order,
        pager=Pager(page, _FOLDER_ROWS, listing.total),
        times=past.times_of(view, site),
    )


def _past_page(
    request: Request, view: View, place: Place, then: datetime, order: Sort, page: int
) -> Response:
    """A folder that is private gets the same page as one that was not there."""
    if place.site not in view.sites:
        raise not_found()
    try:
        folder = past.PastFolder(view, *place, then)
    except UsageError:
        folder = None
    shown = folder if folder and folder.exists and not folder.is_too_large else None
    return render(
        request,
        "past.html",
        200 if folder and folder.exists else 404,
        **_whereabouts(view, place),
        path_text=decode(place.path, view.sites[place.site].charset),
        as_of=request.query_params["as_of"],
        folder=folder,
        is_gone=folder and folder.is_gone(),
        rows=shown.page(order, offset_of(page, _FOLDER_ROWS), _FOLDER_ROWS) if shown else [],
        order=order,
        pager=Pager(page, _FOLDER_ROWS, shown.total if shown else 0),
        times=past.times_of(view, place.site),
    )


@router.get("/space/{place:any}")
def space_page(request: Request, view: Reader) -> Response:
    if not (folder := folder_at(view, *(place := place_of(request)))):
        return follow_link(request, view, place, file_page="file", folder_page="space")
    totals, largest = folder.totals(), folder.largest(_TILES)
    return render(
        request,
        "space.html",
        **_whereabouts(view, place),
        totals=totals,
        gaps=view.gaps(*place, _GAPS),
        tiles=treemap.tiles(largest, totals.bytes),
        is_unmeasured=not folder.can_measure(),
    )


@router.get("/file/{place:any}")
def file_page(
    request: Request,
    view: Reader,
    page: PageNumber = 1,
    folder: str = "",
    part: PageNumber = 1,
    member: str = "",
) -> Response:
    """`page` is of its copies. In an archive, `part` is the page of the members of `folder`.

    A `member` is marked, and its own folder and part are shown unless a part is asked for.
    """
    site, path = place = place_of(request)
    file = view.entry(site, path)
    if not file or file.type not in (FILE, LINK):
        raise not_found()
    if file.type == LINK and view.destination(site, path):
        return follow_link(request, view, place, file_page="file", folder_page="browse")
    copies = Page(0, [])
    if file.type == FILE and file.size is not None:
        same = folders.copies_of(file.name, file.size)
        copies = view.page(same, Sort("site"), offset_of(page, _COPY_ROWS), _COPY_ROWS)
    folder = member.rpartition("/")[0] if member else folder
    members = archives.children(view, site, path, folder)
    if "part" not in request.query_params:
        part = archives.place_of(member, members) // _FOLDER_ROWS + 1
    first = offset_of(part, _FOLDER_ROWS)
    stand_ins = [] if view.can_download_from(site) else view.working_copies(site, file, _STAND_INS)
    holders = (
        h for h in stand_ins if members and archives.details(view, h.site, h.raw_path).members
    )
    return render(
        request,
        "file.html",
        **_whereabouts(view, place) | {"crumbs": _crumbs(view.sites[site], path)[:-1]},
        file=file,
        target=file.target and decode(file.target, view.sites[site].charset),
        details=archives.details(view, site, path),
        is_stale=view.is_stale(site, path),
        description=archives.description_of(view, site, file),
        folder=folder,
        member=member,
        members=members[first : first + _FOLDER_ROWS],
        member_pager=Pager(part, _FOLDER_ROWS, len(members), "part"),
        stand_in=next(iter(stand_ins), None),
        holder=next(holders, None),
        program_url=links_for(request, view).of_file(site, path),
        hits=[hit for hit in copies.hits if (hit.site, hit.raw_path) != place],
        pager=Pager(page, _COPY_ROWS, copies.total),
    )


@router.get("/duplicates")
def duplicates_page(request: Request, view: Reader, asked: Annotated[Search, Query()]) -> Response:
    asked.size = asked.size or (">0" if asked.q else ">10mb")
    try:
        where = asked.node_with_optional_query(view.context())
        groups, cut_at = among_the_largest(view.limited().index, where, _DUPLICATES)
    except QueryError as error:
        return render(request, "duplicates.html", 400, view=view, asked=asked, error=error)
    found: dict[str, Any] = {"groups": groups, "cut_at": cut_at, "most": _DUPLICATES}
    return render(request, "duplicates.html", view=view, asked=asked, **found)


def _whereabouts(view: View, place: Place) -> dict[str, Any]:
    site = view.sites[place.site]
    return {
        "view": view,
        "site": site,
        "path": place.path,
        "crumbs": _crumbs(site, place.path),
        "ftp_url": site.address.url_of(place.path),
        "mirror_url": site.mirror and site.mirror + quote_path(place.path),
    }


def _crumbs(site: Site, path: bytes) -> list[tuple[str, bytes]]:
    names = [name for name in path.split(b"/") if name]
    return [
        (decode(name, site.charset), b"/" + b"/".join(names[:depth]))
        for depth, name in enumerate(names, 1)
    ]
