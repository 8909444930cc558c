"""What an operator can do to a site with one button. Each returns a sentence on what came of it."""

from collections.abc import Callable

from ftpcrawl.catalog.db.connection import Catalog
from ftpcrawl.errors import UsageError
from ftpcrawl.model.jobs import QUEUED
from ftpcrawl.model.paths import ROOT
from ftpcrawl.model.sites import schedule, wording
from ftpcrawl.model.sites.site import Site
from ftpcrawl.model.sites.state import REPLACED
from ftpcrawl.operations.sites import registry


def _crawl(catalog: Catalog, site: Site) -> str:
    registry.crawl_now(catalog, site)
    return "A crawl is queued."


def _stop(catalog: Catalog, site: Site) -> str:
    if (state := registry.stop(catalog, site)) == QUEUED:
        return "The queued crawl is cancelled."
    return "The crawl is being stopped." if state else "No crawl was running or waiting."


def _pause(catalog: Catalog, site: Site) -> str:
    registry.pause(catalog, site, is_paused=True)
    return "Paused."


def _resume(catalog: Catalog, site: Site) -> str:
    registry.pause(catalog, site, is_paused=False)
    if site.unfinished and schedule.may_crawl(site):
        return "The rest of the unfinished crawl is queued."
    if schedule.is_scheduled(site):
        return "It is crawled on its schedule."
    return "It is not paused, but it has no schedule. Use Crawl now, or edit it to give it one."


def _published(outcome: registry.Outcome) -> str:
    return "Published, but visitors see nothing until a crawl." if outcome.unseen else "Published."


def _unpublish(catalog: Catalog, site: Site) -> str:
    registry.publish(catalog, site, [])
    return "Visitors no longer see it."


def _wait(catalog: Catalog, site: Site) -> str:
    if schedule.may_be_checked(registry.await_server(catalog, site)):
        return "Its entries are kept, and the manager checks whether it is back."
    return "Its entries are kept. Use Test to see whether it is back."


def _confirm(catalog: Catalog, site: Site) -> str:
    if site.state.name == REPLACED:  # to accept that takes a question of its own
        raise UsageError("Another server is at its address. Settle that first.")
    registry.confirm(catalog, site)
    registry.crawl_now(catalog, site)
    return "Accepted. A crawl is queued."


def _move(catalog: Catalog, site: Site) -> str:
    registry.move_to_where_found(catalog, site)
    return "Moved."


def _remove(catalog: Catalog, site: Site) -> str:
    if (outcome := registry.remove(catalog, site)).watches:
        return f"Removed. {wording.watches_note(outcome.watches)}"
    return "Removed. Its entries are being deleted." if outcome.is_deleting else "Removed."


ACTIONS: dict[str, Callable[[Catalog, Site], str]] = {
    "crawl": _crawl,
    "stop": _stop,
    "pause": _pause,
    "resume": _resume,
    "publish": lambda catalog, site: _published(registry.publish(catalog, site, [ROOT])),
    "publish_chosen": lambda catalog, site: _published(registry.publish_chosen(catalog, site)),
    "unpublish": _unpublish,
    "confirm": _confirm,
    "wait": _wait,
    "move": _move,
    "remove": _remove,
}
