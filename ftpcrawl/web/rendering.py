"""Fill templates, in the reader's language."""

import functools
import io
import shlex
from datetime import UTC, datetime
from importlib.resources import files
from typing import Any
from urllib.parse import urlencode

import jinja2
from babel.messages.mofile import write_mo
from babel.messages.pofile import read_po
from babel.support import NullTranslations, Translations
from fastapi import Request
from fastapi.responses import HTMLResponse, RedirectResponse
from markupsafe import Markup

from ftpcrawl.model.names import printable
from ftpcrawl.rows import human_size
from ftpcrawl.search.query.language import MAX_CHARACTERS
from ftpcrawl.sentences import translated
from ftpcrawl.web.access import csrf_token, operator_of, route_path
from ftpcrawl.web.urls import place_url

ENGLISH, CHINESE = "en", "zh"
_YEAR_SECONDS = 365 * 86_400
_LONGEST_NOTICE = 400  # characters; it travels in a cookie


def language_of(request: Request) -> str:
    asked = (
        request.query_params.get("lang")
        or request.cookies.get("lang")
        or request.headers.get("accept-language", "")
    )
    return CHINESE if asked.lower().startswith(CHINESE) else ENGLISH


@functools.cache
def _translations(language: str) -> NullTranslations:
    if language == ENGLISH:
        return NullTranslations()
    with files(__package__).joinpath(f"{language}.po").open("rb") as source:
        write_mo(compiled := io.BytesIO(), read_po(source))
    return Translations(io.BytesIO(compiled.getvalue()))


def translate(request: Request, text: str | Exception) -> str:
    return translated(text, _translations(language_of(request)).gettext)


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
    environment.install_gettext_translations(_translations(language), newstyle=True)  # type: ignore[attr-defined]
    environment.filters |= {
        "size": lambda size: "" if size is None else human_size(size),
        "number": lambda count: f"{count or 0:,}",
        "moment": _moment,
        "shell": lambda text: shlex.quote(printable(text)),
        # For words that come from the program. Unlike `_`, it takes them for plain text.
        "worded": lambda text: translated(text, _translations(language).gettext),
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
            operator=operator_of(request),
            notices=request.session.pop("notices", []) if "notices" in request.session else [],
            link=link,
            place=functools.partial(place_url, root),
            csrf_token=functools.partial(csrf_token, request),
            **values,
        )
    )
    response = HTMLResponse(text, status)
    if "lang" in request.query_params:
        response.set_cookie("lang", language, _YEAR_SECONDS, path=root or "/", httponly=True)
    return response


def redirect(request: Request, path: str, *notices: tuple[str, str]) -> RedirectResponse:
    """`notices` are a kind, `good` or `bad`, and a sentence, to show on the next page."""
    if notices:
        request.session["notices"] = [(k, text[:_LONGEST_NOTICE]) for k, text in notices[:3]]
    return RedirectResponse(request.scope["root_path"] + path, 303)
