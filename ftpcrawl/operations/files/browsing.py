"""Look up catalogued paths that are written as text, as SITE/PATH, with no FTP connection.

A name is read as it is written, and failing that as in a URL. One that begins with `ENCODED` is
read only as in a URL, so it means exactly one path.
"""

import contextlib
from collections.abc import Iterator
from datetime import datetime
from typing import NamedTuple
from urllib.parse import quote, unquote, unquote_to_bytes

from ftpcrawl.catalog.db.connection import Catalog
from ftpcrawl.catalog.entries.stored_tree import StoredTree
from ftpcrawl.catalog.sites import repository
from ftpcrawl.errors import UsageError
from ftpcrawl.model.entries import DIR, FILE, LINK, EntryType
from ftpcrawl.model.listings import COMPLETE
from ftpcrawl.model.names import decode
from ftpcrawl.model.paths import ROOT, join, quote_path
from ftpcrawl.model.sites.site import Site
from ftpcrawl.model.tree import Tree, TreeEntry
from ftpcrawl.model.urls import SCHEMES, to_bytes
from ftpcrawl.row_types import ENCODED


class Node(NamedTuple):
    name: str  # SITE/PATH
    type: EntryType  # of a link, that of what it leads to, if that is catalogued
    size: int | None = None
    mtime: datetime | None = None
    is_link: bool = False


class Located(NamedTuple):
    site: Site
    path: bytes
    item: Node  # its name is plain text, unless that would mean another path
    encoded_name: str  # it means the same, and has no character of a glob


def sites(catalog: Catalog) -> list[Node]:
    return [Node(site.id, DIR) for site in repository.all_sites(catalog)]


def place_of(catalog: Catalog, name: str) -> Located | None:
    """Return what is at a name. Links on the way are followed, as far as the catalogue goes."""
    site, typed = _site_and_rest(catalog, name)
    if not site:
        return None
    tree = StoredTree(catalog, site)
    is_encoded = name.startswith(ENCODED)
    if not is_encoded and (entry := _find(tree, to_bytes(typed))):
        return _place(site, tree, entry, f"{site.id}/{typed}".rstrip("/"))
    raw = unquote_to_bytes(to_bytes(typed))
    if not (is_encoded or "%" in typed):
        return None
    if not (entry := _find(tree, raw, is_exact=is_encoded)):
        return None
    text = decode(raw, site.charset)
    if _find(tree, to_bytes(text)) == entry:
        return _place(site, tree, entry, f"{site.id}/{text}".rstrip("/"))
    return _place(site, tree, entry, _encoded(site, join(ROOT, raw)))


def gap_above(catalog: Catalog, name: str) -> str | None:
    """Return the name of the folder that has left this one stale, or that may be hiding it."""
    site, typed = _site_and_rest(catalog, name)
    if not site:
        return None
    tree, place = StoredTree(catalog, site), place_of(catalog, name)
    path = place.path if place else _followed(tree, unquote_to_bytes(to_bytes(typed)))
    gap = tree.gap_above(path)
    return site.id + gap.text if gap else None


def below(catalog: Catalog, place: Located, levels: int | None, gaps: list[str]) -> Iterator[Node]:
    """Yield what is in a folder, down to so many levels.

    `gaps` gains the name of each folder for which that answer may be short or out of date.
    """
    site, top, asked, _ = place
    tree = StoredTree(catalog, site)
    if above := tree.gap_above(top):
        gaps.append(site.id + above.text)
    is_encoded, skipped = asked.name.startswith(ENCODED), len(decode(top, site.charset).rstrip("/"))
    last = None if levels is None else _depth(top) + levels  # no folder there is looked into
    for entry in tree.below(top, levels):
        if entry.status != COMPLETE and _depth(entry.path) != last:
            gaps.append(site.id + entry.text)
        if entry.path != top:
            rest = quote_path(entry.path[len(top) :]) if is_encoded else entry.text[skipped:]
            yield _item(tree, entry, asked.name + rest)


def _encoded(site: Site, path: bytes) -> str:
    return f"{ENCODED}{quote(site.id, safe='')}{quote_path(path)}".rstrip("/")


def _depth(path: bytes) -> int:
    return path.rstrip(b"/").count(b"/")


def _site_and_rest(catalog: Catalog, name: str) -> tuple[Site | None, str]:
    """A site is named by its id, or else as in its URL, and the path is then the server's."""
    part, _, rest = name.removeprefix(ENCODED).partition("/")
    is_encoded = name.startswith(ENCODED)
    if site := repository.get(catalog, unquote(part) if is_encoded else part):
        return site, rest
    if is_encoded:
        readings = [unquote(part)]
    elif ":" in part.rpartition("@")[0]:  # a password has no place in a name
        return None, rest
    else:
        readings = [f"{scheme}://{part}" for scheme in SCHEMES]
    quoted = rest if is_encoded else quote_path(to_bytes(rest))
    for reading in readings:
        with contextlib.suppress(UsageError):
            site, path = repository.locate(catalog, f"{reading}/{quoted}")
            own = quote_path(path) if is_encoded else path.decode(errors="surrogateescape")
            return site, own[1:]
    return None, rest


def _find(tree: Tree, typed: bytes, *, is_exact: bool = False) -> TreeEntry | None:
    """Return the entry at a path. Unless it `is_exact`, it may have other bytes on the server."""
    path = join(ROOT, typed.strip(b"/")) if is_exact else tree.spelled(typed)
    return tree.entry(path) or tree.entry(_followed(tree, typed, is_exact=is_exact))


def _followed(tree: Tree, typed: bytes, *, is_exact: bool = False) -> bytes:
    """Return the path that this one stands for, once the links on the way to it are followed."""
    path = ROOT
    for name in filter(None, typed.split(b"/")):
        entry = tree.entry(path)
        folder = tree.resolve(entry) if entry else None
        path = folder.path if folder else path
        path = join(path, name) if is_exact else _child(tree, path, name)
    return path


def _child(tree: Tree, folder: bytes, name: bytes) -> bytes:
    if "\ufffd".encode() in name:  # its bytes cannot be had from its text
        for entry in tree.children(folder):
            if entry.name.encode() == name:
                return entry.path
    return tree.spelled(join(folder, name))


def _place(site: Site, tree: Tree, entry: TreeEntry, name: str) -> Located:
    end, encoded = tree.resolve(entry), _encoded(site, entry.path)
    if not end and tree.has_folder(entry.path):  # a link that a crawl went through
        return Located(site, entry.path, Node(name, DIR), encoded)
    path = end.path if end and end.type == DIR else entry.path
    return Located(site, path, _item(tree, entry, name), encoded)


def _item(tree: Tree, entry: TreeEntry, name: str) -> Node:
    is_link = entry.type == LINK
    end = tree.resolve(entry) if is_link else entry
    if end and end.type == FILE:
        return Node(name, FILE, end.size, end.mtime, is_link)
    return Node(name, DIR if end else LINK, is_link=is_link)
