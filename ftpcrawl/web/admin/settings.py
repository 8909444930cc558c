"""See and change the saved settings. This page works while the database does not."""

import asyncio
import os
from dataclasses import replace
from functools import partial

from fastapi import APIRouter, Request, Response

from ftpcrawl.config.options import (
    FIELDS,
    SAVABLE,
    Options,
    parse_saved,
    setting_text,
)
from ftpcrawl.errors import FtpcrawlError, UsageError
from ftpcrawl.operations import settings
from ftpcrawl.operations.opening import without_secrets
from ftpcrawl.web.proposing import RETYPE
from ftpcrawl.web.rendering import redirect, render, translate
from ftpcrawl.web.services import services_of

router = APIRouter(prefix="/admin")


def _is_fixed(name: str) -> bool:
    """The environment outranks what is saved."""
    return bool(os.environ.get(f"FTPCRAWL_{name.upper()}", "").strip())


def _addresses(name: str, text: str) -> list[str]:
    return text.replace(",", " ").split() if name == "scrapyd" else [text]


def _without_passwords(name: str, text: str) -> str:
    return ",".join(map(without_secrets, _addresses(name, text)))


def _with_passwords(name: str, text: str, old: str) -> str:
    """An address that comes back as it was shown keeps its password."""
    known = {without_secrets(each): each for each in _addresses(name, old)}
    return ",".join(known.get(each, each) for each in _addresses(name, text))


def _page(request: Request, texts: dict[str, str], status: int = 200, **values: object) -> Response:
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
    return render(request, "admin/settings.html", status, fields=fields, **values)


@router.get("/settings")
def settings_page(request: Request) -> Response:
    return _page(request, Options.load().saved())


@router.post("/settings")
async def change(request: Request) -> Response:
    form, options = await request.form(), Options.load()
    old, free = options.saved(), [name for name in SAVABLE if not _is_fixed(name)]
    given = {n: _with_passwords(n, str(form.get(n, "")).strip(), old.get(n, "")) for n in free}
    texts = {name: text for name, text in (old | given).items() if text}
    # A new password cannot be shown again, and must not give way to the old one unnoticed.
    typed = {n: text for n in free if (text := str(form.get(n, "")).strip())}
    secret = [
        n for n, text in typed.items() if any(a != without_secrets(a) for a in _addresses(n, text))
    ]
    lacking = [n for n in typed if n in form.getlist("had_password") and n not in secret]
    page = partial(_page, request, texts, had_password=secret + lacking)
    try:
        if lacking:
            raise UsageError(RETYPE)
        values = parse_saved(texts)
        wanted = replace(options, **{name: values.get(name, FIELDS[name].default) for name in free})
        is_moved = wanted.mongo_uri != options.mongo_uri
        is_moved |= wanted.database_name != options.database_name
        if is_moved or form.get("action") == "test":
            sites = await asyncio.to_thread(settings.count_sites, wanted)
    except FtpcrawlError as error:
        return page(400, error=translate(request, error))
    if form.get("action") == "test":
        works = translate(request, "The database answers. Sites in it: %(count)s.")
        return page(success=works % {"count": sites})
    await asyncio.to_thread(settings.save, options, wanted, texts)
    await services_of(request).view_cache.changed()
    return redirect(request, "/admin/settings", ("good", translate(request, "Saved.")))
