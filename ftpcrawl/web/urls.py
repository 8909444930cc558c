"""The website's addresses for a site's folders and files. A path in one is the server's bytes."""

from typing import NamedTuple
from urllib.parse import quote, unquote, unquote_to_bytes, urlencode

from fastapi import HTTPException, Request
from fastapi.responses import RedirectResponse
from starlette.convertors import PathConvertor, register_url_convertor
from starlette.datastructures import URL

from ftpcrawl.inside.kinds import format_of
from ftpcrawl.model.entries import FILE
from ftpcrawl.model.local_names import is_inside
from ftpcrawl.model.paths import join, quote_path
from ftpcrawl.operations.views.links import Links
from ftpcrawl.operations.views.view import View
from ftpcrawl.search.index.schema import Hit


class _AnyText(PathConvertor):
    regex = r"[\s\S]*"  # a name may have a line break in it


register_url_convertor("any", _AnyText())


class Place(NamedTuple):
    site: str
    path: bytes


def place_url(prefix: str, page: str, site: str, path: bytes = b"") -> str:
    return f"{prefix}/{page}/{quote(site, safe='@:')}{quote_path(path)}"


def place_of(request: Request) -> Place:
    """The router has only the path as text, which loses names that are not UTF-8."""
    parts = (
        request.scope["raw_path"].removeprefix(request.scope["root_path"].encode()).split(b"/", 3)
    )
    if len(parts) < 3:
        raise not_found()
    return Place(unquote(parts[2]), b"/" + unquote_to_bytes(b"".join(parts[3:])).rstrip(b"/"))


def member_url(prefix: str, site: str, archive: bytes, member: str) -> str | None:
    """Return None unless a member of that kind of archive can be had alone."""
    kind = format_of(archive.decode("latin-1"))
    address = f"{place_url(prefix, 'download', site, archive)}?{urlencode({'member': member})}"
    return address if kind and kind.has_separate_members else None


def download_url(prefix: str, hit: Hit) -> str | None:
    if hit.member:
        return member_url(prefix, hit.site, hit.raw_path, hit.member)
    return place_url(prefix, "download", hit.site, hit.raw_path) if hit.type == FILE else None


def links_for(request: Request, view: View) -> Links:
    """Return URLs for programs. Each ends in the name that wget is to save it under."""
    prefix = own_origin(request)

    def own_url(site: str, path: bytes, member: str | None) -> str:
        if member and not is_inside(member.encode()):  # a client would tidy such a path
            return str(member_url(prefix, site, path, member))
        return place_url(prefix, "download", site, join(path, member.encode()) if member else path)

    return Links(view, own_url)


def own_origin(request: Request) -> str:
    return f"{request.url.scheme}://{request.url.netloc}{request.scope['root_path']}"


def follow_link(
    request: Request, view: View, link: Place, *, file_page: str = "", folder_page: str = ""
) -> RedirectResponse:
    """Redirect to what a symbolic link leads to. A kind that is given no page is not found."""
    end = view.destination(*link)
    if not end or not (page := folder_page if end.is_folder else file_page):
        raise not_found()
    url = place_url(request.scope["root_path"], page, link.site, end.path)
    return RedirectResponse(URL(url).replace(query=str(request.query_params)), 303)


def not_found() -> HTTPException:
    """What is private gets the same answer as what does not exist."""
    return HTTPException(404, "The catalogue has nothing at this address.")
