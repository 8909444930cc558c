"""The website's addresses for a site's folders and files. A path in one is the server's bytes."""

from typing import NamedTuple
from urllib.parse import quote, unquote, unquote_to_bytes

from fastapi import HTTPException, Request
from fastapi.responses import RedirectResponse
from starlette.convertors import PathConvertor, register_url_convertor

from ftpcrawl.model.paths import quote_path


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


def redirect_to(request: Request, page: str, site: str, path: bytes) -> RedirectResponse:
    return RedirectResponse(place_url(request.scope["root_path"], page, site, path), 303)


def not_found() -> HTTPException:
    """What is private gets the same answer as what does not exist."""
    return HTTPException(404, "The catalogue has nothing at this address.")
