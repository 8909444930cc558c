"""Add a site, or edit one. Of a site that exists, only the fields that were changed are saved."""

import asyncio
import json
from dataclasses import replace
from typing import Annotated, Any, Literal, Self

from fastapi import APIRouter, Form, Query, Request, Response
from pydantic import ConfigDict, Json

from ftpcrawl.config.options import AUTO, FIELDS, PER_SITE, setting_text
from ftpcrawl.errors import FtpcrawlError, UsageError
from ftpcrawl.model.bases import Base
from ftpcrawl.model.paths import ROOT
from ftpcrawl.model.sites import schedule, wording
from ftpcrawl.model.sites.site import Site
from ftpcrawl.model.urls import SCHEMES, Address, Location, parse_path, path_text
from ftpcrawl.operations.opening import Catalog
from ftpcrawl.operations.sites import checks, registry
from ftpcrawl.operations.sites.edits import Edit, parse_edit, with_folder
from ftpcrawl.web.access import Database
from ftpcrawl.web.admin.forms import changed_fields
from ftpcrawl.web.admin.publishing import sensitive_notices
from ftpcrawl.web.admin.sites import notices_after, report_url
from ftpcrawl.web.pages.proposing import SiteAddress
from ftpcrawl.web.rendering import redirect, render

router = APIRouter(prefix="/admin")
_Name = Annotated[str, Query(alias="id")]
_DETAILS = ("description", "interval", "hours", "mirror")
# Fields that mean something only together, so a change to one is a change to all.
_GROUPS = [("address", "port", "user"), ("base_on_site", "base_on_server")]
_GROUPS += [("audience", "published"), ("starts",)]
_GROUPS += [(name,) for name in (*_DETAILS, *PER_SITE)]


class _SiteForm(SiteAddress):
    model_config = ConfigDict(extra="allow")  # the site options

    base_on_site: str = "/"
    base_on_server: str = "/"
    starts: str = ""
    audience: Literal["usual", "nobody", "whole", "folders"] = "usual"
    published: str = ""
    interval: str = AUTO
    hours: str = ""
    mirror: str = ""
    action: Literal["save", "test"] = "save"
    trusted: str = ""  # a fingerprint that a test has offered, for the pin
    shown: Json[dict[str, str]] | None = None  # the fields as they were when the page was opened

    @classmethod
    def of(cls, site: Site) -> Self:
        address = site.address
        audience = "whole" if ROOT in site.published else "folders" if site.published else "nobody"
        values = {name: setting_text(value) for name, value in site.settings.items()} | {
            "address": address.typed_host,
            "base_on_site": path_text(address.base.on_site),
            "base_on_server": path_text(address.base.on_server),
            "port": "" if address.port == SCHEMES[address.scheme].port else str(address.port),
            "user": address.user,
            "description": site.description,
            "hours": site.hours or "",
            "mirror": site.mirror or "",
            "starts": "\n".join(map(path_text, site.starts)),
            "audience": audience,
            "published": "\n".join(map(path_text, site.chosen_folders)),
            "interval": schedule.interval_text(site.interval),
        }
        form = cls.model_validate(values)
        return form.model_copy(update={"shown": form.texts()})

    def texts(self) -> dict[str, str]:
        """Return each field's text, without the spaces and line ends that a browser may add."""
        given = self.model_dump(exclude={"shown"})
        if self.trusted:
            given["pin"] = self.trusted
        fields = ((name, str(given.get(name, ""))) for group in _GROUPS for name in group)
        return {name: "\n".join(filter(None, map(str.strip, t.splitlines()))) for name, t in fields}

    def changes_to(self, site: Site | None) -> dict[str, str]:
        if not site:
            return self.texts()
        current = self.of(site).texts()
        return changed_fields(_GROUPS, self.shown or current, current, self.texts())

    def edit_of(self, site: Site | None) -> tuple[Address, Edit]:
        changed = self.changes_to(site)
        address, folder = self._location_of(site, changed)
        if site and not site.address.may_move_to(address):  # it will be a new site
            # Its audience and its lack of a schedule were not chosen for this account.
            inherited = {"audience", "interval"} if site.interval is None else {"audience"}
            inherited -= changed.keys()
            changed = {name: text for name, text in self.texts().items() if name not in inherited}
            site = None
        options = {name: changed[name] for name in PER_SITE if changed.get(name)}
        edit = parse_edit(changed, options, [name for name in PER_SITE if site and name in changed])
        starts = []
        if "starts" in changed or folder != address.usual_folder:
            starts = with_folder(Location(address, folder), _paths(self.starts))
        return address, replace(
            edit,
            starts=starts,
            published=self._folders_to_publish(site) if "audience" in changed else None,
        )

    def _location_of(self, site: Site | None, changed: dict[str, str]) -> Location:
        """Return the address with its base, and the site's own path for a folder in its URL."""
        address, path = self.location()
        if not site:
            return Location(address, path)
        if "address" not in changed:
            address = replace(site.address, password=address.password)
        base = site.address.base
        if "base_on_site" in changed:
            base = Base(parse_path(self.base_on_site), parse_path(self.base_on_server))
        elif address.family != site.address.family:  # as `sites move` reads a URL
            base, path = Base(base.on_site, path), address.usual_path
        address = replace(address, base=base)
        folder = address.usual_folder if path == address.usual_path else base.to_site(path)
        if not folder:
            raise UsageError("The folder in the address is outside the base on the server.")
        return Location(address, folder)

    def _folders_to_publish(self, site: Site | None) -> list[bytes] | None:
        """Folders that were typed are never taken for a wish to publish everything."""
        folders = _paths(self.published)
        are_typed = folders and folders != list(site.chosen_folders if site else ())
        if self.audience == "nobody" and not are_typed:
            return []
        if self.audience == "nobody":
            raise UsageError("To publish those folders, let visitors see “Chosen folders”.")
        if self.audience == "folders" and not folders:
            raise UsageError("Name the folders to publish.")
        if self.audience == "folders" or are_typed:
            return folders
        return [ROOT] if self.audience == "whole" else None


def _paths(lines: str) -> list[bytes]:
    return [parse_path(line.strip()) for line in lines.splitlines() if line.strip()]


def _page(
    request: Request, catalog: Catalog, form: Any, name: str, status: int = 200, **values: object
) -> Response:
    options = {
        n: (FIELDS[n].metadata["about"], setting_text(getattr(catalog.options, n)))
        for n in PER_SITE
    }
    page = {"form": form, "name": name, "options": options, "shown": json.dumps(form.shown)}
    page["has_options"] = any(map(form.texts().get, PER_SITE))
    return render(request, "admin/edit.html", status, **page, **values)


@router.get("/edit")
def edit_page(request: Request, catalog: Database, name: _Name = "") -> Response:
    form = _SiteForm.of(registry.find(catalog, name)) if name else _SiteForm()
    return _page(request, catalog, form, name)


@router.post("/edit")
async def edit(
    request: Request, catalog: Database, form: Annotated[_SiteForm, Form()], name: _Name = ""
) -> Response:
    site = await asyncio.to_thread(registry.find, catalog, name) if name else None
    try:
        address, asked = form.edit_of(site)
        if form.action == "save":
            outcome = await asyncio.to_thread(registry.save, catalog, site, address, asked)
            notices = [("good", "Saved."), *await notices_after(catalog, outcome)]
            if asked.published:
                notices += await sensitive_notices(request, outcome.site)
            return redirect(request, report_url(outcome.site.id), *notices)
        await checks.try_unsaved(catalog, site, address, asked)
    except FtpcrawlError as error:
        again, pin = form.to_show_again(), wording.offered_pin(str(error))
        return _page(request, catalog, again, name, 400, error=error, offered_pin=pin)
    return _page(request, catalog, form.to_show_again(), name, success="The connection works.")
