"""Put the routes, the middleware and the error pages together."""

from typing import Any

import secure
from fastapi import Depends, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from fastapi.staticfiles import StaticFiles
from secure.middleware import SecureASGIMiddleware
from starlette.exceptions import HTTPException
from starlette.middleware.body_limit import RequestBodyLimitMiddleware
from starlette.middleware.sessions import SessionMiddleware
from starlette.types import ASGIApp, Receive, Scope, Send

from ftpcrawl.errors import FtpcrawlError, UsageError
from ftpcrawl.operations.opening import DatabaseLostError
from ftpcrawl.search.index.storage import may_be_damage
from ftpcrawl.search.query.ast import QueryError
from ftpcrawl.web import api, monitoring
from ftpcrawl.web.access import (
    SESSION_SECONDS,
    check_csrf,
    is_for_people,
    operator_of,
    require_operator,
)
from ftpcrawl.web.admin import audit, login, queues, replaced, settings, site_form, sites, watches
from ftpcrawl.web.pages import browsing, downloads, exports, news, proposing, searching
from ftpcrawl.web.rendering import render, translate
from ftpcrawl.web.services import Services
from ftpcrawl.web.view_cache import IndexMissingError, ViewCache

_LARGEST_FORM_BYTES = 1_000_000
_HEADERS = secure.Secure(
    cache=secure.CacheControl().private().no_cache(),
    coop=secure.CrossOriginOpenerPolicy().same_origin(),
    csp=secure.ContentSecurityPolicy()
    .default_src("'none'")
    .script_src("'self'")
    .style_src("'self'")
    .img_src("'self'")
    .connect_src("'self'")
    .form_action("'self'")
    .base_uri("'none'")
    .frame_ancestors("'none'"),
    referrer=secure.ReferrerPolicy().same_origin(),
    xcto=secure.XContentTypeOptions().nosniff(),
)


def create_app(services: Services, prefix: str) -> FastAPI:
    app = FastAPI(title="ftpcrawl", docs_url=None, redoc_url=None)
    app.router.redirect_slashes = False  # behind a proxy, it would guess the address
    app.state.services = services
    for router in (api.router, monitoring.router):
        app.include_router(router)
    for router in (
        api.pages,
        *(m.router for m in (searching, exports, browsing, news, downloads, proposing, login)),
    ):
        app.include_router(router, include_in_schema=False)
    guards = [Depends(require_operator), Depends(check_csrf)]
    for module in (sites, site_form, replaced, audit, queues, watches, settings):
        app.include_router(module.router, dependencies=guards, include_in_schema=False)
    app.mount("/static", StaticFiles(packages=[(__package__, "static")]))

    for kind in (HTTPException, RequestValidationError, FtpcrawlError):
        app.add_exception_handler(kind, _error_response)
    app.add_middleware(_DamageWatch, view_cache=services.view_cache)
    app.add_middleware(_Sessions, secret=services.secret, prefix=prefix)
    app.add_middleware(RequestBodyLimitMiddleware, max_body_size=_LARGEST_FORM_BYTES)
    app.add_middleware(SecureASGIMiddleware, secure=_HEADERS)
    app.add_middleware(monitoring.Timing)
    app.add_middleware(_Prefix, prefix=prefix)
    return app


class _Prefix:
    """Some proxies pass the prefix on and some strip it. From here on, a path has it."""

    def __init__(self, app: ASGIApp, prefix: str) -> None:
        self._app = app
        self._prefix = prefix

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        scope["root_path"] = prefix = self._prefix
        if scope["path"] == prefix:
            scope["path"], scope["raw_path"] = "/", b"/"
        if not scope["path"].startswith(f"{prefix}/"):
            scope["path"] = prefix + scope["path"]
            scope["raw_path"] = prefix.encode() + scope["raw_path"]
        await self._app(scope, receive, send)


class _DamageWatch:
    """Not an exception handler, which would not be given tantivy's panics."""

    def __init__(self, app: ASGIApp, view_cache: ViewCache) -> None:
        self._app = app
        self._view_cache = view_cache

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            await self._app(scope, receive, send)
        except BaseException as error:
            if may_be_damage(error):
                self._view_cache.suspect_damage()
            raise


class _Sessions:
    """A session that began over HTTPS is never sent in the clear."""

    def __init__(self, app: ASGIApp, secret: str, prefix: str) -> None:
        self._by_scheme = {
            scheme: SessionMiddleware(
                app,
                secret,
                "ftpcrawl",
                SESSION_SECONDS,
                prefix or "/",
                https_only=scheme == "https",
            )
            for scheme in ("http", "https")
        }

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await self._by_scheme["https" if scope["scheme"] == "https" else "http"](
            scope, receive, send
        )


def _error_response(request: Request, error: Exception) -> Response:
    headers: Any = {}
    if isinstance(error, HTTPException):
        status, message, headers = (
            error.status_code,
            translate(request, error.detail),
            error.headers,
        )
    elif isinstance(error, RequestValidationError):
        first = error.errors()[0]
        cause = first["msg"].removeprefix("Value error, ")
        # Only our own validators' words have translations; pydantic's are left for programs.
        if first["type"] != "value_error" and is_for_people(request):
            cause = "it is missing, or has a value that is not allowed"
        status, message = 400, translate(request, f"Cannot read `{first['loc'][-1]}`: {cause}.")
    else:
        assert isinstance(error, FtpcrawlError)
        status, message = 400 if isinstance(error, UsageError) else 503, translate(request, error)
        # Other messages name hosts and paths of the server.
        if not (operator_of(request) or isinstance(error, QueryError | IndexMissingError)):
            is_lost = isinstance(error, DatabaseLostError)
            text = "The database is not answering." if is_lost else "The service is out of order."
            status, message = (
                503,
                f"{translate(request, text)} {translate(request, 'Try again later.')}",
            )
    if is_for_people(request):
        response: Response = render(request, "error.html", status, status=status, error=message)
    else:
        response = JSONResponse({"error": message}, status)
    response.headers.update(headers or {})
    return response
