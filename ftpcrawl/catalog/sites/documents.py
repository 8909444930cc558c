"""Turn a site into its document and back. A field that is None is left out."""

import dataclasses
from collections.abc import Callable, Iterable
from typing import Any
from urllib.parse import unquote_to_bytes

from ftpcrawl.catalog.db.connection import Document
from ftpcrawl.model.bases import NO_BASE, Base
from ftpcrawl.model.paths import quote_path
from ftpcrawl.model.sites.purge import Purge
from ftpcrawl.model.sites.site import CrawlResult, FailedTest, Lease, Site, Totals, Unfinished
from ftpcrawl.model.sites.state import State, Stranger
from ftpcrawl.model.sites.traits import Handshake, Traits
from ftpcrawl.model.urls import Address

_ADDRESS = ("host", "port", "user", "scheme")
_STATE = {
    "state": "name",
    "state_reason": "reason",
    "state_since": "since",
    "last_seen": "last_seen",
    "checked": "checked",
    "closed": "is_closed",
}
_FIELDS = {field.name for field in dataclasses.fields(Site)} - {"id", "address", "state", "traits"}


def _quoted(paths: Iterable[bytes]) -> list[str]:
    return list(map(quote_path, paths))


def _unquoted(texts: Iterable[str]) -> tuple[bytes, ...]:
    return tuple(map(unquote_to_bytes, texts))


def result_fields(crawl: CrawlResult) -> Document:
    fields = crawl._asdict()
    return {**fields.pop("counts"), **fields}


def _result_of(fields: Document) -> CrawlResult:
    counts = {name: value for name, value in fields.items() if name not in CrawlResult._fields}
    return CrawlResult(fields["result"], fields["error"], counts, fields["ended"], fields["crawl"])


def _purge_fields(purge: Purge) -> Document:
    fields = {"globs": list(purge.globs), "charset": purge.charset, "kept": _quoted(purge.kept)}
    return fields | {"links": list(map(list, purge.links))}


def _purge_of(fields: Document) -> Purge:
    links = tuple((path, target) for path, target in fields.get("links", ()))
    return Purge(tuple(fields["globs"]), fields["charset"], _unquoted(fields["kept"]), links)


def _stranger_of(fields: Document) -> Stranger:
    entries = fields["entries"]
    return Stranger(fields["greeting"], None if entries is None else tuple(map(tuple, entries)))


def _record(kind: Any) -> tuple[Callable[[Any], Any], Callable[[Any], Any]]:
    return kind._asdict, lambda fields: kind(**fields)


# How each field that BSON cannot hold as it is gets written, and read.
_CODECS: dict[str, tuple[Callable[[Any], Any], Callable[[Any], Any]]] = {
    **dict.fromkeys(
        ("starts", "provisional_starts", "published", "chosen_folders"), (_quoted, _unquoted)
    ),
    **dict.fromkeys(("charset_sample", "enforced_excludes", "looked_inside"), (list, tuple)),
    "published_links": (
        lambda links: list(map(list, links)),
        lambda links: tuple(map(tuple, links)),
    ),
    "totals": _record(Totals),
    "unfinished": _record(Unfinished),
    "failed_test": _record(FailedTest),
    "lease": _record(Lease),
    "handshake": _record(Handshake),
    "stranger": (Stranger._asdict, _stranger_of),
    "last_crawl": (result_fields, _result_of),
    "purge": (_purge_fields, _purge_of),
}


def address_fields(address: Address) -> Document:
    fields = {name: getattr(address, name) for name in _ADDRESS}
    if address.base != NO_BASE:
        fields["base"] = dict(zip(Base._fields, _quoted(address.base), strict=True))
    return fields


def address_of(document: Document) -> Address:
    host, port, user, scheme = (document[name] for name in _ADDRESS)
    stored = document.get("base")
    base = Base(*_unquoted(stored[name] for name in Base._fields)) if stored else NO_BASE
    return Address(host, port, user, scheme, base=base)


def document_of(site: Site) -> Document:
    fields = {"_id": site.id, **address_fields(site.address)}
    fields["address"] = None if site.removed else site.address.name  # it has a unique index
    fields |= {stored: getattr(site.state, name) for stored, name in _STATE.items()}
    fields["abilities"] = site.traits.fields()
    for name in sorted(_FIELDS):
        value = getattr(site, name)
        fields[name] = _CODECS[name][0](value) if name in _CODECS and value is not None else value
    return {name: value for name, value in fields.items() if value is not None}


def site_of(document: Document) -> Site:
    fields = {
        name: _CODECS[name][1](value) if name in _CODECS else value
        for name, value in document.items()
        if name in _FIELDS and value is not None
    }
    state = State(**{name: document[each] for each, name in _STATE.items() if each in document})
    traits = Traits(**document.get("abilities", {}))
    return Site(document["_id"], address_of(document), state=state, traits=traits, **fields)
