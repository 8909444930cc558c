"""Look up catalogued paths that are written as text, as SITE/PATH, with no FTP connection."""

import itertools
from collections.abc import Iterator
from datetime import datetime
from typing import NamedTuple

from ftpcrawl.catalog.db.connection import Catalog, Document
from ftpcrawl.catalog.entries import lookup, subtrees
from ftpcrawl.catalog.entries.documents import raw_path
from ftpcrawl.catalog.sites import repository
from ftpcrawl.model.entries import DIR, FILE, LINK
from ftpcrawl.model.listings import COMPLETE
from ftpcrawl.model.names import decode
from ftpcrawl.model.paths import ROOT, is_within, join, lineage
from ftpcrawl.model.sites.site import Site
from ftpcrawl.model.urls import to_bytes


class Item(NamedTuple):
    name: str  # SITE/PATH
    type: str  # of a link, that of what it leads to, if that is catalogued
    size: int | None = None
    mtime: datetime | None = None
    is_link: bool = False


class Place(NamedTuple):
    site: Site
    path: bytes
    item: Item


def place_of(catalog: Catalog, name: str) -> Place | None:
    """Return what is at a path. Links on the way are followed, as far as the catalogue goes."""
    site_id, _, typed = name.partition("/")
    if not (site := repository.get(catalog, site_id)):
        return None
    path = lookup.stored_path(catalog, site, to_bytes(typed))
    if not lookup.is_known(catalog, site, path):
        path = ROOT
        for part in filter(None, typed.split("/")):
            path = _child(catalog, site, _real(catalog, site, path), part)
    document = lookup.entry(catalog, site, path)
    item = document and _item(catalog, site, document)
    if (
        (not item or item.type == LINK)
        and site.keeps(path)
        and lookup.has_folder(catalog, site, path)
    ):
        item = Item(name, DIR)
    if item and item.type == DIR:
        path = _real(catalog, site, path)
    return Place(site, path, item._replace(name=name)) if item else None


def _real(catalog: Catalog, site: Site, folder: bytes) -> bytes:
    document = lookup.entry(catalog, site, folder)
    found = document and lookup.followed(catalog, site, document)
    return raw_path(found) if found else folder


def _child(catalog: Catalog, site: Site, folder: bytes, name: str) -> bytes:
    if "\ufffd" in name:  # its bytes cannot be had from its text
        for document in subtrees.below(catalog, site, folder, 1):
            if document["path"].endswith(f"/{name}") and raw_path(document) != folder:
                return raw_path(document)
    return lookup.stored_path(catalog, site, join(folder, to_bytes(name)))


def sites(catalog: Catalog) -> list[Item]:
    return [Item(site.id, DIR) for site in repository.all_sites(catalog)]


def below(
    catalog: Catalog, place: Place, levels: int | None, unlisted: list[str]
) -> Iterator[Item]:
    """Yield what is in a folder, down to so many levels. `unlisted` gains incomplete folders."""
    site, top, asked = place
    skipped = len(site.id + decode(top, site.charset).rstrip("/"))
    deepest = levels and len(lineage(top)) + levels
    # The folders on the way to a start have no documents.
    above = {path for start in site.starts for path in lineage(start)[:deepest]}
    implied = ({"path": decode(p, site.charset), "raw_path": p} for p in above if is_within(p, top))
    for document in itertools.chain(implied, subtrees.below(catalog, site, top, levels)):
        path = raw_path(document)
        if not site.keeps(path):
            continue
        is_read = not deepest or join(path, b"").count(b"/") < deepest
        if document.get("status", COMPLETE) != COMPLETE and is_read:
            unlisted.append(site.id + document["path"])
        if path != top:
            item = _item(catalog, site, document)
            yield item._replace(name=asked.name + item.name[skipped:])


def _item(catalog: Catalog, site: Site, document: Document) -> Item:
    name, found = site.id + document["path"], lookup.followed(catalog, site, document)
    is_link = found is not document
    if found and found.get("type") == FILE:
        return Item(name, FILE, found["size"], found.get("mtime"), is_link)
    return Item(name, DIR if found else LINK, is_link=is_link)
