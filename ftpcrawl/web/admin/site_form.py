"""Add a site, or edit one."""

import asyncio
from typing import Annotated, Any, Literal, Self

from fastapi import APIRouter, Form, Query, Request, Response
from pydantic import ConfigDict

from ftpcrawl.catalog import editing, registry, schedule
from ftpcrawl.catalog.db.connection import Catalog, Document
from ftpcrawl.config.logins import Login
from ftpcrawl.config.options import AUTO, FIELDS, PER_SITE, parse_site_options, setting_text
from ftpcrawl.errors import FtpcrawlError, UsageError
from ftpcrawl.model.urls import PLAIN, Address, parse_path, path_text
from ftpcrawl.operations.checks import try_login
from ftpcrawl.web.access import Database
from ftpcrawl.web.admin.sites import report_url
from ftpcrawl.web.proposing import SiteAddress
from ftpcrawl.web.rendering import explain, redirect, render, translate

router = APIRouter(prefix="/admin")

_Name = Annotated[str, Query(alias="id")]


class _SiteForm(SiteAddress):
    model_config = ConfigDict(extra="allow")  # the site options

    starts: str = ""
    audience: Literal["usual", "nobody", "whole", "folders"] = "usual"
    published: str = ""
    interval: str = AUTO
    hours: str = ""
    mirror: str = ""
    action: Literal["save", "test"] = "save"

    @classmethod
    def of(cls, record: Document) -> Self:
        site, published = registry.site_of(record), registry.published_of(record)
        host = f"[{site.host}]" if ":" in site.host else site.host
        audience = "whole" if b"/" in published else "folders" if published else "nobody"
        values = {name: setting_text(value) for name, value in record.get("settings", {}).items()}
        values |= {
            name: record.get(name) or "" for name in ("user", "description", "hours", "mirror")
        }
        values |= {
            "address": host if site.scheme == PLAIN else f"{site.scheme}://{host}",
            "port": str(site.port),
            "starts": "\n".join(map(path_text, registry.starts_of(record))),
            "audience": audience,
            "published": "\n".join(map(path_text, published * (audience == "folders"))),
            "interval": schedule.interval_text(record.get("interval")),
        }
        return cls.model_validate(values)

    def options(self) -> dict[str, str]:
        given = self.model_extra or {}
        return {name: text for name in PER_SITE if (text := str(given.get(name, "")).strip())}

    def folders_to_publish(self) -> list[bytes] | None:
        if self.audience == "folders" and not _paths(self.published):
            raise UsageError("Name the folders to publish.")
        return {"nobody": [], "whole": [b"/"], "folders": _paths(self.published)}.get(self.audience)


def _paths(lines: str) -> list[bytes]:
    return [parse_path(line.strip()) for line in lines.splitlines() if line.strip()]


def _page(
    request: Request, catalog: Catalog, form: Any, name: str, status: int = 200, **values: str
) -> Response:
    options = {
        n: (FIELDS[n].metadata["about"], setting_text(getattr(catalog.options, n)))
        for n in PER_SITE
    }
    return render(
        request, "admin/edit.html", status, form=form, name=name, options=options, **values
    )


@router.get("/edit")
def edit_page(request: Request, catalog: Database, name: _Name = "") -> Response:
    form = _SiteForm.of(registry.find(catalog, name)) if name else _SiteForm()
    return _page(request, catalog, form, name)


@router.post("/edit")
async def edit(
    request: Request, catalog: Database, form: Annotated[_SiteForm, Form()], name: _Name = ""
) -> Response:
    record = await asyncio.to_thread(registry.find, catalog, name) if name else None
    try:
        site, path = form.location()
        if form.action == "save":
            await asyncio.to_thread(_save, catalog, form, site, path, record)
            return redirect(request, report_url(site.id), ("good", translate(request, "Saved.")))
        known = record if record and record["_id"] == site.id else {}
        options = catalog.options.overridden(parse_site_options(form.options()))
        site = registry.with_password(catalog, site, known)
        if failure := await try_login(Login(site, options, known.get("offered_tls", False))):
            raise UsageError(f"{site.id}: {failure}.")
    except FtpcrawlError as error:
        return _page(
            request, catalog, form.to_show_again(), name, 400, error=explain(request, error)
        )
    works = translate(request, "The connection works.")
    return _page(request, catalog, form.to_show_again(), name, success=works)


def _save(
    catalog: Catalog, form: _SiteForm, site: Address, path: bytes, old: Document | None
) -> None:
    starts, published = _paths(form.starts), form.folders_to_publish()
    starts = list(dict.fromkeys([path, *starts] if path != b"/" or not starts else starts))
    fields = editing.parse_fields(form.model_dump(), form.options())
    if old and old["_id"] == site.id:
        saved = {f"settings.{name}": value for name, value in old.get("settings", {}).items()}
        unset = [
            n.removeprefix("settings.") for n, value in saved.items() if fields.get(n) != value
        ]
        changed = {name: value for name, value in fields.items() if saved.get(name, ()) != value}
        new_starts = starts if set(starts) != set(registry.starts_of(old)) else []
        editing.edit(catalog, site, new_starts, changed | {"scheme": site.scheme}, unset)
    else:
        if registry.is_registered(catalog, site.id):
            raise UsageError("That site is already registered.")
        if old and site.user and site.password is None and "password" in old:
            raise UsageError("Give the password again, since the address or user has changed.")
        if old and site.user and site.user != old["user"]:
            published = []  # the audience was chosen for what another account could see
        editing.add(
            catalog, site, starts, fields | ({} if published is None else {"published": []})
        )
        if old:  # a site is its address and account; and a typing slip must not cost its history
            editing.publish(catalog, old, [])
            editing.pause(catalog, old, is_paused=True)
    if published is not None:
        editing.publish(catalog, registry.find(catalog, site.id), published)
