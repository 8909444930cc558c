"""Tell the operator how many sensitive names a publication shows."""

import asyncio
from collections.abc import Sequence

from fastapi import Request, Response

from ftpcrawl.model.paths import ROOT
from ftpcrawl.model.sites import wording
from ftpcrawl.model.sites.site import Site
from ftpcrawl.operations.audit.sensitive_names import Finder
from ftpcrawl.web.access import view_of
from ftpcrawl.web.rendering import render
from ftpcrawl.web.services import Notice

_FOLDERS = {"publish": [ROOT], "publish_chosen": None}  # by action


async def question_before(
    request: Request, action: str, sites: Sequence[Site], *, is_from_report: bool
) -> Response | None:
    """Return a page that asks, if the action would show sensitive names."""
    if action not in _FOLDERS or not any(site.generation for site in sites):
        return None
    finder = await _finder(request)
    counts = await asyncio.to_thread(finder.counts_if_published, sites, _FOLDERS[action])
    if not counts:
        return None
    asked = {"action": action, "sites": sites, "is_from_report": is_from_report}
    return render(request, "admin/publish.html", counts=counts, **asked)


async def sensitive_notices(request: Request, site: Site) -> list[Notice]:
    if not (site.published and site.generation):
        return []
    counts = await asyncio.to_thread((await _finder(request)).counts_shown, [site])
    return [("bad", wording.sensitive_note(count)) for count in counts.values()]


async def _finder(request: Request) -> Finder:
    view = await view_of(request)
    return Finder(view.catalog, view.index.results)
