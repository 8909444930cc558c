"""How entries become documents, and documents entries again."""

import posixpath
from collections.abc import Iterable
from hashlib import blake2b
from urllib.parse import unquote_to_bytes

from ftpcrawl.catalog.db.connection import Document
from ftpcrawl.catalog.entries.words import words_of
from ftpcrawl.config.categories import Categories
from ftpcrawl.model.entries import DIR, Entry, name_fingerprint
from ftpcrawl.model.names import decode, is_utf8
from ftpcrawl.model.paths import join, quote_path
from ftpcrawl.model.times import as_date, as_seconds

PREFIX_BYTES = 12
NEW_LINK = "the way to it has a new link"  # the start of the reason why it was not entered
# The fields that hold what a listing tells of an entry, besides its name.
DESCRIPTION = ("type", "size", "mtime", "mtime_precision", "target", "raw_target")
_FIRST, _LAST = bytes(16), b"\xff" * 16


def children_prefix(site: str, path: bytes) -> bytes:
    """The ids of a directory's entries begin with this, so they are one range, on one shard."""
    return blake2b(site.encode() + b"\0" + path, digest_size=PREFIX_BYTES).digest()


def entry_id(site: str, path: bytes) -> bytes:
    parent, name = posixpath.split(path) if path != b"/" else (b"", b"")
    return children_prefix(site, parent) + name_fingerprint(name)


def children(prefix: bytes, after: bytes | None = None, until: bytes | None = None) -> Document:
    lower = {"$gt": prefix + after} if after else {"$gte": prefix + _FIRST}
    return {"_id": {**lower, "$lte": prefix + (until or _LAST)}}


def in_ranges(ranges: Iterable[Document]) -> Document:
    """Arguments for `find` or `delete_many`. With no hint, the server plans each range apart."""
    return {"filter": {"$or": list(ranges)}, "hint": "_id_"}


def directory_key(path: bytes) -> str:
    """The raw path as text that sorts each directory just before everything below it."""
    return quote_path(join(path, b""))


def path_of_key(key: str) -> bytes:
    return unquote_to_bytes(key[:-1]) or b"/"


def subtree(site: str, path: bytes) -> Document:
    """Matches a directory and all directories below it."""
    key = directory_key(path)
    return {"site": site, "key": {"$gte": key, "$lt": key[:-1] + "0"}}  # "0" follows "/"


def is_directory(document: Document) -> bool:
    return "type" not in document  # only files and links have one


def is_held(directory: Document) -> bool:
    """True if `sites confirm` would settle it."""
    return "empty_since" in directory or (directory.get("reason") or "").startswith(NEW_LINK)


def raw_path(document: Document) -> bytes:
    path: bytes = document.get("raw_path") or document["path"].encode()
    return path


def raw_target(document: Document) -> bytes | None:
    text = document.get("target")
    return document.get("raw_target") or (text.encode() if text else None)


def entry_of(document: Document) -> Entry:
    return Entry(
        posixpath.basename(raw_path(document)),
        document.get("type", DIR),
        document.get("size"),
        as_seconds(document.get("mtime")),
        document.get("mtime_precision"),
        raw_target(document),
    )


class Describer:
    """Makes the fields that follow from an entry of one directory."""

    def __init__(self, site: str, path: bytes, charset: str | None, categories: Categories) -> None:
        self._site = site
        self._folder = join(path, b"")
        self._folder_text = decode(self._folder, charset)
        self._folder_is_utf8 = is_utf8(self._folder)
        self._charset = charset
        self._classify = categories.classify

    def fields(self, entry: Entry) -> Document:
        raw_name, kind, size, mtime, precision, target = entry
        name = decode(raw_name, self._charset)
        fields: Document = {"site": self._site, "path": self._folder_text + name, "name": name}
        if kind == DIR:
            fields["key"] = directory_key(self._folder + raw_name)
            fields["words"] = words_of(name)
        else:
            fields["type"], fields["size"] = kind, size
            fields["ext"], fields["category"] = self._classify(name)
            fields["words"] = words_of(name, fields["ext"])
        fields["mtime"], fields["mtime_precision"] = as_date(mtime), precision
        if target:
            fields["target"] = decode(target, self._charset)
            if not is_utf8(target):
                fields["raw_target"] = target
        if not (self._folder_is_utf8 and is_utf8(raw_name)) or "raw_target" in fields:
            fields["raw_path"] = self._folder + raw_name
        return fields


def redescribed(document: Document, charset: str | None, categories: Categories) -> Document:
    parent = posixpath.dirname(raw_path(document))
    return Describer(document["site"], parent, charset, categories).fields(entry_of(document))
