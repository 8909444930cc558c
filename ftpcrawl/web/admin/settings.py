"""See and change the saved settings. This page works while the database does not."""

import asyncio
import json
import os
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Annotated

from fastapi import APIRouter, Form, Request, Response
from pydantic import Json

from ftpcrawl.config.options import (
    FIELDS,
    PER_SITE,
    SAVABLE,
    Options,
    parse_saved,
    parse_site_options,
    setting_text,
    variable_of,
)
from ftpcrawl.errors import FtpcrawlError, UsageError
from ftpcrawl.operations.admin import settings
from ftpcrawl.operations.opening import without_secrets
from ftpcrawl.web.admin.forms import Texts, changed_fields
from ftpcrawl.web.pages.proposing import RETYPE
from ftpcrawl.web.rendering import redirect, render
from ftpcrawl.web.services import services_of

router = APIRouter(prefix="/admin")


def _is_fixed(name: str) -> bool:
    """The environment outranks what is saved."""
    return bool(os.environ.get(variable_of(name), "").strip())


def _addresses(name: str, text: str) -> list[str]:
    return text.replace(",", " ").split() if name == "scrapyd" else [text]


def _without_passwords(name: str, text: str) -> str:
    return ",".join(map(without_secrets, _addresses(name, text)))


def _with_passwords(name: str, text: str, old: str) -> str:
    """An address that comes back as it was shown keeps its password."""
    known = {without_secrets(each): each for each in _addresses(name, old)}
    return ",".join(known.get(each, each) for each in _addresses(name, text))


def _as_shown(texts: Mapping[str, str]) -> dict[str, str]:
    return {name: _without_passwords(name, text) for name, text in texts.items()}


def _page(
    request: Request, texts: dict[str, str], shown: Texts, status: int = 200, **values: object
) -> Response:
    """`shown` is what was saved when the page was first opened."""
    options = Options.load()
    fields = {
        name: {
            "about": FIELDS[name].metadata["about"],
            "default": setting_text(FIELDS[name].default),
            "is_per_site": FIELDS[name].metadata["per_site"],
            "is_fixed": _is_fixed(name),
            "text": _without_passwords(
                name,
                setting_text(getattr(options, name)) if _is_fixed(name) else texts.get(name, ""),
            ),
        }
        for name in SAVABLE
    }
    return render(
        request, "admin/settings.html", status, fields=fields, shown=json.dumps(shown), **values
    )


@router.get("/settings")
def settings_page(request: Request) -> Response:
    saved = Options.load().saved()
    return _page(request, saved, _as_shown(saved))


@router.post("/settings")
async def change(
    request: Request, shown: Annotated[Json[dict[str, str]] | None, Form()] = None
) -> Response:
    form, options = await request.form(), Options.load()
    old, free = options.saved(), [name for name in SAVABLE if not _is_fixed(name)]
    typed = {name: str(form.get(name, "")).strip() for name in free}
    shown = _as_shown(old) if shown is None else shown
    # A new password cannot be shown again, and must not give way to the old one unnoticed.
    secret = [n for n in free if any(a != without_secrets(a) for a in _addresses(n, typed[n]))]
    lacking = [
        n for n in free if typed[n] and n in form.getlist("had_password") and n not in secret
    ]
    page = partial(_page, request, typed, shown, had_password=secret + lacking)
    try:
        if lacking:
            raise UsageError(RETYPE)
        changed = changed_fields(([name] for name in free), shown, _as_shown(old), typed)
        parse_site_options({n: text for n, text in changed.items() if text and n in PER_SITE})
        given = {n: _with_passwords(n, text, old.get(n, "")) for n, text in changed.items()}
        texts = {name: text for name, text in (old | given).items() if text}
        values = parse_saved(texts)
        wanted = replace(options, **{name: values.get(name, FIELDS[name].default) for name in free})
        if form.get("action") == "test" or not wanted.has_database_of(options):
            sites = await asyncio.to_thread(settings.count_sites, wanted)
    except FtpcrawlError as error:
        return page(400, error=error)
    if form.get("action") == "test":
        return page(success=f"The database answers. Sites in it: {sites}.")
    await asyncio.to_thread(settings.save, options, wanted, texts)
    await services_of(request).view_cache.changed()
    return redirect(request, "/admin/settings", ("good", "Saved."))
