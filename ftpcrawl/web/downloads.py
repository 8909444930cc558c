"""Stream a catalogued file from its FTP server, since browsers no longer open ftp:// links."""

import asyncio
import contextlib
import logging
import re
from collections.abc import AsyncIterator, Mapping
from typing import Any

from fastapi import APIRouter, HTTPException, Request, Response
from starlette.background import BackgroundTask

from ftpcrawl.operations import downloads
from ftpcrawl.operations.opening import Catalog
from ftpcrawl.transfer.download import FTP_ERRORS, Download, RefusedError
from ftpcrawl.web.access import Downloader, visitor_of
from ftpcrawl.web.services import services_of
from ftpcrawl.web.streams import Stream, attachment, one_of_few
from ftpcrawl.web.urls import Place, not_found, place_of

logger = logging.getLogger("ftpcrawl")
router = APIRouter()

_ONE_RANGE = re.compile(r"bytes=(?:(\d{1,19})-(\d{0,19})|-(\d{1,19}))")


@router.api_route("/download/{place:any}", methods=["GET", "HEAD"])
async def download(request: Request, view: Downloader) -> Response:
    place = place_of(request)
    if not (prepared := await asyncio.to_thread(downloads.prepare, view, *place)):
        raise not_found()
    site, file, most_at_once, transfer = prepared
    if not most_at_once:
        raise HTTPException(403, "This site's files are not passed on here. Use an FTP client.")
    if not transfer:
        raise HTTPException(502, "Another server is now at this site's address.")
    with contextlib.ExitStack() as held:
        held.enter_context(one_of_few(request, f"site {place.site}", most_at_once))
        held.callback(transfer.close)
        try:
            response = await _respond(request, transfer, file)
        except RefusedError:
            raise HTTPException(404, "The server no longer gives this file.") from None
        except FTP_ERRORS as error:
            logger.warning("A download from %s failed: %s.", place.site, error)
            raise HTTPException(
                502, "The file's server is offline or busy. Try again later."
            ) from None
        finally:
            await asyncio.to_thread(downloads.record_contact, view.catalog, site, transfer.contact)
        if isinstance(response, Stream):
            response.held = held.pop_all()
            response.background = BackgroundTask(_count, request, view.catalog, place)
        return response


async def _respond(request: Request, transfer: Download, file: Mapping[str, Any]) -> Response:
    size, time = await transfer.open()
    headers = attachment(file["name"]) | {"Content-Type": "application/octet-stream"}
    wanted = None
    if size is not None:
        tag = f'"{size}-{time or (file["mtime"] and int(file["mtime"].timestamp()))}"'
        headers |= {"Accept-Ranges": "bytes", "ETag": tag, "Content-Length": str(size)}
        if request.headers.get("if-range", tag) == tag:
            wanted = _range(request.headers.get("range", ""), size)
    if request.method == "HEAD":
        return Response(headers=headers)
    if not await transfer.start(wanted) or not wanted:
        return Stream(await _begun(transfer.chunks()), 200, headers)
    headers["Content-Length"] = str(len(wanted))
    headers["Content-Range"] = f"bytes {wanted.start}-{wanted.stop - 1}/{size}"
    return Stream(await _begun(transfer.chunks()), 206, headers)


async def _begun(chunks: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
    """The headers alone would pass for an empty file, so they wait for the first chunk."""
    first = await anext(chunks)

    async def whole() -> AsyncIterator[bytes]:
        yield first
        async for chunk in chunks:
            yield chunk

    return whole()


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
