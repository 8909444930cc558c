"""Fill templates, in the reader's language."""

import functools
import secrets
import shlex
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any
from urllib.parse import urlencode

import jinja2
from fastapi import Request
from fastapi.responses import HTMLResponse, RedirectResponse
from markupsafe import Markup

from ftpcrawl.model.durations import DAY
from ftpcrawl.model.names import printable
from ftpcrawl.rows import human_size
from ftpcrawl.search.query.language import MAX_CHARACTERS
from ftpcrawl.web.access import csrf_token, operator_of, own_address, route_path
from ftpcrawl.web.services import Notice, services_of
from ftpcrawl.web.translation import CHINESE, ENGLISH, translated, translations
from ftpcrawl.web.urls import member_url, place_url

_YEAR_SECONDS = 365 * DAY


def language_of(request: Request) -> str:
    asked = (
        request.query_params.get("lang")
        or request.cookies.get("lang")
        or request.headers.get("accept-language", "")
    )
    return CHINESE if asked.lower().startswith(CHINESE) else ENGLISH


def translate(request: Request, text: str | Exception) -> str:
    return translated(language_of(request), str(text))


def _moment(when: datetime | int | None, precision: str | None = "minute") -> str:
    if when is None:
        return ""
    time = datetime.fromtimestamp(when, UTC) if isinstance(when, int) else when
    return f"{time:%Y-%m-%d}" if precision == "day" else f"{time:%Y-%m-%d %H:%M}"


def _as_text(value: object) -> object:
    """Escaping keeps a name from being markup. This keeps it from reordering the line."""
    if isinstance(value, str) and not isinstance(value, Markup):
        return printable(value)
    return "" if value is None else value


@functools.cache
def _environment(language: str) -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        auto_reload=False,
        extensions=["jinja2.ext.i18n"],
        finalize=_as_text,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.install_gettext_translations(translations(language), newstyle=True)  # type: ignore[attr-defined]
    environment.filters |= {
        "size": lambda size: "" if size is None else human_size(size),
        "number": lambda count: f"{count or 0:,}",
        "moment": _moment,
        "shell": lambda text: shlex.quote(printable(text)),
        # For words that come from the program. Unlike `_`, it takes them for plain text.
        "worded": lambda text: translated(language, str(text or "")),
    }
    environment.globals |= {"language": language, "longest_query": MAX_CHARACTERS}
    return environment


def render(request: Request, template: str, status: int = 200, /, **values: Any) -> HTMLResponse:
    language, root = language_of(request), request.scope["root_path"]

    def link(path: str | None = None, /, **changes: object) -> str:
        """This page's parameters with some changes; a change starts again from its first page."""
        parameters = {**request.query_params, "page": None, "lang": None, **changes}
        query = urlencode({name: value for name, value in parameters.items() if value})
        return f"{root + path if path else ''}?{query}"

    text = (
        _environment(language)
        .get_template(template)
        .render(
            request=request,
            root=root,
            here=route_path(request),
            own_address=own_address(request),
            operator=operator_of(request),
            notices=_notices_for(request),
            link=link,
            place=functools.partial(place_url, root),
            member_url=functools.partial(member_url, root),
            csrf_token=functools.partial(csrf_token, request),
            **values,
        )
    )
    response = HTMLResponse(text, status)
    if "lang" in request.query_params:
        response.set_cookie("lang", language, _YEAR_SECONDS, path=root or "/", httponly=True)
    return response


def redirect(request: Request, path: str, *notices: Notice) -> RedirectResponse:
    """The next page shows the notices. They may be too long for a cookie, which only names them."""
    if notices:
        request.session["notices"] = key = secrets.token_hex()
        services_of(request).notices[key] = notices
    return RedirectResponse(request.scope["root_path"] + path, 303)


def _notices_for(request: Request) -> Sequence[Notice]:
    if "notices" not in request.session:
        return ()
    return services_of(request).notices.pop(str(request.session.pop("notices")), ())
