"""Stream a catalogued file or folder from its server, since browsers no longer open ftp://."""

import asyncio
import contextlib
import logging
import posixpath
import re
from collections.abc import AsyncGenerator, Awaitable, Callable
from functools import partial

from fastapi import APIRouter, HTTPException, Request, Response
from starlette.background import BackgroundTask

from ftpcrawl.inside.limits import UnreadableError
from ftpcrawl.inside.member_reading import member_of
from ftpcrawl.model.names import decode, printable
from ftpcrawl.model.source_errors import SourceError
from ftpcrawl.model.tree import TreeEntry
from ftpcrawl.operations.opening import Catalog
from ftpcrawl.operations.views import archives, downloads, zip_contents
from ftpcrawl.operations.views.downloads import DownloadFailure, SiteDownloads
from ftpcrawl.operations.views.view import View
from ftpcrawl.operations.views.zipping import FolderZip
from ftpcrawl.transfer.reader import RemoteFile
from ftpcrawl.transfer.streams import begun
from ftpcrawl.web.access import Downloader, visitor_of
from ftpcrawl.web.rendering import render, translate
from ftpcrawl.web.services import services_of
from ftpcrawl.web.streams import Stream, TooManyError, attachment, one_of_few
from ftpcrawl.web.urls import Place, follow_link, not_found, place_of

logger = logging.getLogger("ftpcrawl")
router = APIRouter()

_ONE_RANGE = re.compile(r"bytes=(?:(\d{1,19})-(\d{0,19})|-(\d{1,19}))")
_COPIES = 10


@router.api_route("/download/{place:any}", methods=["GET", "HEAD"])
async def download(request: Request, view: Downloader, member: str | None = None) -> Response:
    place = place_of(request)
    if member is None and (inside := await asyncio.to_thread(archives.member_at, view, *place)):
        place, member = Place(place.site, inside[0]), inside[1]
    if not (file := await asyncio.to_thread(downloads.plain_file, view, *place)):
        return await asyncio.to_thread(follow_link, request, view, place, file_page="download")
    if member is not None and not await asyncio.to_thread(
        archives.has_member, view, *place, member
    ):
        raise not_found()

    async def respond(source: SiteDownloads) -> Response:
        remote = await source.open(place.path, file.size)
        if member is None:
            response = await _respond(request, remote, file)
        else:
            pieces = member_of(remote, file.name, member, view.sites[place.site].charset)
            response = await _respond_with_member(request, pieces, member)
        if isinstance(response, Stream):
            response.background = BackgroundTask(_count, request, view.catalog, place)
        return response

    return await _from_site(request, view, place, file, respond, member)


@router.get("/zip/{place:any}")
async def download_folder(request: Request, view: Downloader) -> Response:
    place = place_of(request)
    entry = await asyncio.to_thread(view.entry, *place)
    if not entry or not (await asyncio.to_thread(view.is_folder, *place)):
        return await asyncio.to_thread(follow_link, request, view, place, folder_page="zip")
    contents = await asyncio.to_thread(zip_contents.contents, view, *place)

    async def respond(source: SiteDownloads) -> Response:
        chunks = await begun(FolderZip(contents, source, partial(translate, request)).pieces())
        return Stream(chunks, 200, attachment(f"{contents.title}.zip"), "application/zip")

    return await _from_site(request, view, place, entry, respond)


async def _from_site(
    request: Request,
    view: View,
    place: Place,
    entry: TreeEntry,
    respond: Callable[[SiteDownloads], Awaitable[Response]],
    member: str | None = None,
) -> Response:
    """Return the response, which holds one of the site's places, or a page on why there is none."""
    headers = None
    if not (failure := downloads.obstacle(view, place.site)):
        source = await asyncio.to_thread(SiteDownloads, view, place.site)
        with contextlib.ExitStack() as held:
            held.callback(source.close)
            try:
                most = view.most_downloads(place.site)
                held.enter_context(one_of_few(request, f"site {place.site}", most))
                if isinstance(response := await respond(source), Stream):
                    response.held = held.pop_all()
                return response
            except TooManyError as error:
                failure, headers = DownloadFailure(error.status_code, error.detail), error.headers
            except (SourceError, UnreadableError) as error:
                path = source.last_path or place.path
                name = printable(place.site + decode(path, view.sites[place.site].charset))
                logger.warning("The download of %s failed: %s.", name, error)
                failure = await source.failure(error, path)
            finally:
                await asyncio.to_thread(source.record_contact)
    page = await asyncio.to_thread(_failure_page, request, view, place, entry, member, failure)
    page.headers.update(headers or {})
    return page


def _failure_page(
    request: Request,
    view: View,
    place: Place,
    entry: TreeEntry,
    member: str | None,
    failure: DownloadFailure,
) -> Response:
    values = {"view": view, "site": view.sites[place.site], "entry": entry, "path": place.path}
    hits = view.working_copies(place.site, entry, _COPIES)
    holders = [h for h in hits if member and archives.has_member(view, h.site, h.raw_path, member)]
    values |= {"member": member, "holders": holders}
    return render(request, "unavailable.html", failure.status, failure=failure, hits=hits, **values)


async def _respond(request: Request, remote: RemoteFile, file: TreeEntry) -> Response:
    size, time = remote.version
    headers = attachment(file.name) | {"Content-Type": "application/octet-stream"}
    wanted = tag = None
    if size is not None:
        tag = f'"{size}-{time or (file.mtime and int(file.mtime.timestamp()))}"'
        headers |= {"Accept-Ranges": "bytes", "ETag": tag, "Content-Length": str(size)}
    # RFC 9110, section 13.2.2: this comes before any range.
    if not {"*", tag} & set(map(str.strip, request.headers.get("if-match", "*").split(","))):
        raise HTTPException(412, "The file has changed since that download began.")
    if size is not None and request.method == "GET" and request.headers.get("if-range", tag) == tag:
        wanted = _range(request.headers.get("range", ""), size)
    if wanted and not await remote.reader.can_start_at(remote, wanted.start):
        wanted = None
    # For HEAD too, since only a transfer shows a refusal.
    chunks = await begun(remote.stream(wanted.start, wanted.stop) if wanted else remote.stream())
    if request.method == "HEAD":
        return Response(headers=headers)
    if not wanted:
        return Stream(chunks, 200, headers)
    headers["Content-Length"] = str(len(wanted))
    headers["Content-Range"] = f"bytes {wanted.start}-{wanted.stop - 1}/{size}"
    return Stream(chunks, 206, headers)


async def _respond_with_member(
    request: Request, pieces: AsyncGenerator[bytes, None], path: str
) -> Response:
    headers = attachment(posixpath.basename(path)) | {"Content-Type": "application/octet-stream"}
    chunks = await begun(pieces)
    if request.method == "HEAD":
        await pieces.aclose()
    return Stream(iter(()) if request.method == "HEAD" else chunks, 200, headers)


def _range(header: str, size: int) -> range | None:
    """RFC 9110, section 14.2: what is not served, such as several ranges, may be ignored."""
    found = _ONE_RANGE.fullmatch(header.strip().lower())
    if not found or (found[2] and int(found[2]) < int(found[1])):
        return None
    start = max(size - int(found[3]), 0) if found[3] else int(found[1])
    if start >= size:
        raise HTTPException(
            416, "That range is not in the file.", {"Content-Range": f"bytes */{size}"}
        )
    return range(start, min(int(found[2]) + 1, size) if found[2] else size)


def _count(request: Request, catalog: Catalog, place: Place) -> None:
    if services_of(request).statistics.take((visitor_of(request), place)):
        downloads.count(catalog, *place)
