"""What each server exposes."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from ftpcrawl.operations.audit.report import Audit
from ftpcrawl.operations.sites import registry
from ftpcrawl.web.access import Reader
from ftpcrawl.web.rendering import render

router = APIRouter(prefix="/admin/audit")
_SHOWN_OF_A_KIND = 100


@router.get("")
def audit_page(request: Request, view: Reader) -> Response:
    rows = Audit(view.catalog, view.index.results).rows(list(view.sites.values()))
    return render(request, "admin/audit.html", rows=rows, is_behind=view.is_behind)


@router.get("/site")
def site_page(request: Request, view: Reader, name: Annotated[str, Query(alias="id")]) -> Response:
    site, audit = registry.find(view.catalog, name), Audit(view.catalog, view.index.results)
    row, paths = audit.rows([site])[0], list(audit.paths(site, _SHOWN_OF_A_KIND))
    return render(request, "admin/audit_site.html", row=row, paths=paths, is_behind=view.is_behind)
