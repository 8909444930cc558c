"""See, add, try, resume and remove watches. One that writes to the disk is added in a shell."""

from typing import Annotated, Literal

from fastapi import APIRouter, Form, Request, Response
from pydantic import BaseModel

from ftpcrawl.errors import FtpcrawlError
from ftpcrawl.model.watch import Watch
from ftpcrawl.operations.changes import watches
from ftpcrawl.operations.opening import Catalog
from ftpcrawl.operations.sites import registry
from ftpcrawl.web.access import Database
from ftpcrawl.web.rendering import redirect, render

router = APIRouter(prefix="/admin/watches")


class _NewWatch(BaseModel):
    name: str = ""
    about: Literal["entries", "states"] = "entries"
    query: str = ""
    site: str = ""
    url: str = ""  # it may hold a password, so no page shows it again


def _page(request: Request, catalog: Catalog, form: _NewWatch, error: object = None) -> Response:
    known = {"watches": watches.with_health(catalog), "sites": registry.all_sites(catalog)}
    return render(
        request, "admin/watches.html", 400 if error else 200, form=form, error=error, **known
    )


@router.get("")
def watches_page(request: Request, catalog: Database, q: str = "") -> Response:
    return _page(request, catalog, _NewWatch(query=q))


@router.post("")
def add(request: Request, catalog: Database, form: Annotated[_NewWatch, Form()]) -> Response:
    is_of_states = form.about == "states"
    watch = Watch(form.name.strip(), form.query.strip(), form.site or None, states=is_of_states)
    try:
        watches.add(catalog, watch, form.url.strip())
    except FtpcrawlError as error:
        return _page(request, catalog, form, error)
    return redirect(request, "/admin/watches", ("good", "Saved."))


@router.post("/act")
def act(
    request: Request,
    catalog: Database,
    name: Annotated[str, Form()],
    action: Annotated[Literal["test", "resume", "remove"], Form()],
) -> Response:
    try:
        watch = watches.find(catalog, name)
        if action == "remove":
            watches.remove(catalog, watch)
            notice = "good", "Removed."
        elif action == "resume":
            watches.resume(catalog, watch)
            notice = "good", "Saved."
        else:
            notice = "good", watches.test(catalog, watch)
    except FtpcrawlError as error:
        notice = "bad", str(error)
    return redirect(request, "/admin/watches", notice)
