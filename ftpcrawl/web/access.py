"""Who is asking, and what they may read and do."""

import asyncio
import contextlib
import ipaddress
import time
from collections.abc import AsyncIterator, Callable, Iterator
from typing import Annotated, TypeVar
from urllib.parse import urlencode

from fastapi import Depends, HTTPException, Request
from fastapi.security import HTTPBasic
from starlette.concurrency import run_in_threadpool
from starlette_wtf.util import generate_csrf, validate_csrf
from wtforms import ValidationError

from ftpcrawl.model.durations import HOUR
from ftpcrawl.operations.opening import Catalog
from ftpcrawl.operations.views.view import View
from ftpcrawl.web.services import services_of

SESSION_SECONDS = 12 * HOUR
_T = TypeVar("_T")
_CSRF = "csrf"
_basic = HTTPBasic(realm="ftpcrawl", auto_error=False)


def visitor_of(request: Request) -> str:
    """An address; or for IPv6 its network, since one person has all of that."""
    host = request.client.host if request.client else ""
    with contextlib.suppress(ValueError):
        address = ipaddress.IPv6Address(host)
        return str(address.ipv4_mapped or ipaddress.IPv6Network((int(address), 64), strict=False))
    return host


async def verify(request: Request, name: str, password: str) -> bool:
    services, visitor = services_of(request), visitor_of(request)
    async with services.hashing:
        # Counted before the check, so that guesses sent all at once are counted too.
        if not services.wrong_passwords.take(visitor):
            raise HTTPException(429, "Too many wrong passwords. Wait ten minutes.")
        if is_right := await asyncio.to_thread(services.operators.verify, name, password):
            services.wrong_passwords.give_back(visitor)
    return is_right


def log_in(request: Request, name: str) -> None:
    request.session.clear()
    stamp = services_of(request).operators.stamp(name)
    # The cookie's own age begins again with each change to it.
    request.session.update(operator=name, stamp=stamp, until=time.time() + SESSION_SECONDS)


def log_out(request: Request) -> None:
    if operator_of(request):
        services_of(request).operators.end_session(request.session["until"])
    request.session.clear()


def operator_of(request: Request) -> str | None:
    session, operators = request.session, services_of(request).operators
    name: str | None = session.get("operator")
    if not name or operators.has_ended(session.get("until", 0)):
        return None
    return name if operators.stamp(name) == session["stamp"] else None


async def is_operator(request: Request) -> bool:
    """Programs give the login with each request. That is good for reading, and for no form."""
    if "authorization" in request.headers and not is_for_people(request):
        login = await _basic(request)
        if login and not await verify(request, login.username, login.password):
            raise _basic.make_not_authenticated_error()
        return bool(login)
    if operator_of(request):
        await services_of(request).view_cache.share_logouts()
    return bool(operator_of(request))


def route_path(request: Request) -> str:
    return str(request.scope["path"].removeprefix(request.scope["root_path"]))


def own_address(request: Request) -> str:
    """Return the page's path and query as they came, without the prefix."""
    path, query = request.scope["raw_path"], request.scope["query_string"]
    address: bytes = path.removeprefix(request.scope["root_path"].encode())
    return (address + b"?" + query if query else address).decode(errors="replace")


def is_for_people(request: Request) -> bool:
    return not route_path(request).startswith(("/api/", "/healthz", "/metrics"))


async def require_operator(request: Request) -> None:
    if await is_operator(request):
        return
    if not is_for_people(request):
        raise _basic.make_not_authenticated_error()
    wanted = urlencode({"next": own_address(request)} if request.method == "GET" else {})
    login = f"{request.scope['root_path']}/login?{wanted}".rstrip("?")
    raise HTTPException(303, "Log in first.", {"Location": login})


def csrf_token(request: Request) -> str:
    return str(generate_csrf(request, services_of(request).secret, _CSRF))


async def check_csrf(request: Request) -> None:
    if request.method == "POST":
        try:
            token = (await request.form()).get(_CSRF)
            validate_csrf(request, str(token or ""), services_of(request).secret, _CSRF)
        except ValidationError:
            raise HTTPException(
                403, "The form has expired. Go back, reload it and try again."
            ) from None


async def view_of(request: Request) -> View:
    sees_all = await is_operator(request)
    view_cache = services_of(request).view_cache
    if request.headers.get("cache-control") == "no-cache":  # RFC 9111, section 5.2.1.4
        await view_cache.changed()
    views = await view_cache.views()
    return views.operators if sees_all else views.visitors


@contextlib.asynccontextmanager
async def _turn(request: Request) -> AsyncIterator[View]:
    view = await view_of(request)  # first: a request that waits for the index takes no one's place
    async with services_of(request).turns.taken_by(visitor_of(request)):
        with view.catalog.explaining_errors():
            yield view


async def _downloader(request: Request) -> AsyncIterator[View]:
    view = await view_of(request)
    with view.catalog.explaining_errors():
        yield view


async def _reader(request: Request) -> AsyncIterator[View]:
    async with _turn(request) as view:
        yield view


async def searched(request: Request, job: Callable[[View], _T]) -> _T:
    """Run what a visitor has asked of the index in a thread, in their turn and within a budget."""
    async with _turn(request) as view:
        threads = services_of(request).searching
        return await asyncio.get_running_loop().run_in_executor(threads, job, view.limited())


async def in_turns(request: Request, chunks: Iterator[str]) -> AsyncIterator[str]:
    """Make each chunk in a thread and in the visitor's turn, which is not held while it is sent."""
    while True:
        async with services_of(request).turns.taken_by(visitor_of(request)):
            chunk = await run_in_threadpool(next, chunks, None)
        if chunk is None:
            return
        yield chunk


async def _database(request: Request) -> AsyncIterator[Catalog]:
    view_cache = services_of(request).view_cache
    catalog = await view_cache.catalog()
    try:
        with catalog.explaining_errors():
            yield catalog
    finally:
        if request.method == "POST":
            await view_cache.changed()


Reader = Annotated[View, Depends(_reader, scope="function")]
# It takes no turn, since it waits for an FTP server and not for the processor.
Downloader = Annotated[View, Depends(_downloader, scope="function")]
Database = Annotated[Catalog, Depends(_database, scope="function")]
