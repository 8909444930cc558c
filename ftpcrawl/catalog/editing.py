"""What an operator changes about a site, from the command line or the website."""

import contextlib
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

from ftpcrawl.catalog import registry, schedule, upkeep
from ftpcrawl.catalog.db.connection import Catalog, Document
from ftpcrawl.catalog.entries.categories import Categories
from ftpcrawl.catalog.entries.lookup import seems_absent, stored_path
from ftpcrawl.catalog.entries.starts import replace_starts
from ftpcrawl.catalog.jobs import job_queue
from ftpcrawl.config.options import AUTO, PER_SITE, parse_site_options
from ftpcrawl.errors import UsageError
from ftpcrawl.model.names import CharsetGuess
from ftpcrawl.model.paths import quote_path
from ftpcrawl.model.urls import Address, path_text


def _mirror(text: str) -> str | None:
    if text and not re.fullmatch(r"(?i)https?://[^\s/@?#]+(?:/[^\s?#]*)?", text.strip()):
        raise UsageError("A mirror is the https:// address of the site's root, with no login.")
    return text.strip().rstrip("/") or None


_PARSERS: dict[str, Any] = {
    "description": lambda text: text.encode(errors="replace").decode(),
    "interval": schedule.parse_interval,
    "hours": schedule.parse_hours,
    "paused": bool,
    "mirror": _mirror,
}
DETAILS = tuple(_PARSERS)


def parse_fields(details: Mapping[str, Any], options: Mapping[str, Any]) -> Document:
    """Of the `details`, those that are None stay as they are."""
    fields = {f"settings.{name}": value for name, value in parse_site_options(options).items()}
    fields |= {n: _PARSERS[n](details[n]) for n in DETAILS if details.get(n) is not None}
    return fields | {"discovered": False}


def add(catalog: Catalog, site: Address, starts: list[bytes], fields: Document) -> None:
    fields, record = fields | registry.password_field(catalog, site), registry.get(catalog, site.id)
    starts = [stored_path(catalog, record, start) for start in starts]
    with _applying(catalog, site.id, [], fields if record else ()):
        registry.register(catalog, site, starts, fields, interval=AUTO)
    catalog.sites.update_one(
        {"_id": site.id}, {"$pullAll": {"doubted": list(map(quote_path, starts))}}
    )
    never_set = {"_id": site.id, "interval": {"$exists": False}}  # it was crawled by hand
    catalog.sites.update_one(never_set, {"$set": {"interval": AUTO}})
    registry.forget_wanted_login(catalog, site.id)
    _reconsider(catalog, site.id)


def edit(
    catalog: Catalog, site: Address, starts: list[bytes], fields: Document, unset: Collection[str]
) -> None:
    """`site` has a password only if that is to change, and `starts` replace the site's own."""
    if unknown := set(unset) - {*PER_SITE, "password"}:
        raise UsageError(f"--unset takes password or a site option, not {unknown.pop()!r}.")
    record = registry.find(catalog, site.id)
    starts = _checked(catalog, record, starts, registry.starts_of(record))
    removed = {name if name == "password" else f"settings.{name}": True for name in unset}
    with _applying(catalog, site.id, starts, [*removed, *fields]):
        catalog.sites.update_one({"_id": site.id}, {"$unset": removed})
        registry.register(catalog, site, [], fields | registry.password_field(catalog, site))
    _reconsider(catalog, site.id)


def publish(catalog: Catalog, site: Document, folders: Sequence[bytes]) -> None:
    """These and no others."""
    paths = list(map(quote_path, _checked(catalog, site, folders, registry.published_of(site))))
    fields = {"published": paths, "withheld": paths != ["/"]}
    catalog.sites.update_one({"_id": site["_id"]}, {"$set": fields})


def pause(catalog: Catalog, site: Document, *, is_paused: bool) -> None:
    fields = {"paused": is_paused, "discovered": False}  # as after any edit, it does not expire
    catalog.sites.update_one({"_id": site["_id"]}, {"$set": fields})
    if is_paused:
        job_queue.stop_site(catalog, site)
    elif site.get("paused") and "unfinished" in site and schedule.is_scheduled(site):
        job_queue.queue_resumption(catalog, site["_id"])


def _checked(
    catalog: Catalog, site: Document, typed: Sequence[bytes], old: list[bytes]
) -> list[bytes]:
    """They are to replace the `old` folders, so a slip would remove or hide all that is there."""
    paths = list(dict.fromkeys(stored_path(catalog, site, path) for path in typed))
    for path in paths:
        if path not in old and seems_absent(catalog, site, path):
            raise UsageError(
                f"{site['_id']} has no folder {path_text(path)}; if it is new or hidden, crawl its "
                "URL first."
            )
    return paths


def _reconsider(catalog: Catalog, site: str) -> None:
    """The change may be what a failing site needed, so its back-off starts over."""
    catalog.sites.update_one({"_id": site, "failures": {"$gt": 1}}, {"$set": {"failures": 1}})
    catalog.sites.update_one({"_id": site}, {"$unset": {"refused_login": True}})


@contextlib.contextmanager
def _applying(
    catalog: Catalog, site: str, starts: list[bytes], changing: Collection[str]
) -> Iterator[None]:
    """Bring the stored entries into line with a change, which is not made if that cannot be."""
    if not (starts or {"settings.exclude", "settings.charset"} & set(changing)):
        yield
        return
    with upkeep.leased(catalog, site) as claim:
        yield
        record = registry.find(catalog, site)
        options = registry.options_of(catalog, record)
        categories = Categories(options.home_folder)
        if starts:
            replace_starts(catalog, claim, starts, record.get("charset"), categories)
        upkeep.apply_exclusions(catalog, claim, record, options)
        guess = CharsetGuess(record.get("charset_sample"))
        charset = guess.charset if options.charset == AUTO else options.charset
        if "settings.charset" in changing and charset != record.get("charset"):
            upkeep.recode(catalog, claim, charset, categories)
