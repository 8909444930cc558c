"""A catalogued folder and a local one, each read as the same kind of nodes, for comparing."""

import contextlib
import os
import posixpath
import stat
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from ftpcrawl.catalog.db.connection import Catalog, Document
from ftpcrawl.catalog.entries import lookup, subtrees
from ftpcrawl.catalog.entries.documents import raw_path, raw_target
from ftpcrawl.catalog.sites import logins
from ftpcrawl.model.entries import DIR, FILE, LINK
from ftpcrawl.model.globs import exclusion
from ftpcrawl.model.listings import COMPLETE, DENIED
from ftpcrawl.model.local_names import is_partial
from ftpcrawl.model.paths import is_within, join, lineage
from ftpcrawl.model.sites.site import Site


class Node(NamedTuple):
    path: bytes  # relative to the top, which is empty
    type: str
    size: int | None = None  # of a link, that of the file that it leads to
    is_whole: bool = True  # a folder that was listed in full
    target: bytes | None = None  # of a link


@dataclass
class Catalogued:
    catalog: Catalog
    site: Site
    top: bytes

    def __post_init__(self) -> None:
        options = logins.options_of(self.catalog, self.site)
        self._excluded = exclusion(options.exclude, options.charset)
        self.charset = self.site.charset

    def nodes(self) -> Iterator[Node]:
        for start in self.site.starts:  # the folders above a start have never been listed
            for path in lineage(start)[:-1]:
                if is_within(path, self.top) and not lookup.entry(self.catalog, self.site, path):
                    yield Node(self._relative(path), DIR, is_whole=False)
        denied: set[bytes] = set()
        for document in subtrees.below(self.catalog, self.site, self.top):
            path, kind = raw_path(document), document.get("type", DIR)
            is_stale = posixpath.dirname(path) in denied and path not in self.site.starts
            if kind == DIR and (is_stale or document["status"] == DENIED):
                denied.add(path)
            if is_stale or not self.site.keeps(path):
                continue
            if kind == DIR:
                yield Node(self._relative(path), DIR, is_whole=document["status"] == COMPLETE)
            else:
                size, target = self._size(document), raw_target(document)
                yield Node(self._relative(path), kind, size, target=target)

    def leaves_out(self, relative: bytes) -> bool:
        return bool(self._excluded and self._excluded(join(self.top, relative)))

    def _relative(self, path: bytes) -> bytes:
        return path[len(self.top) :].lstrip(b"/")

    def _size(self, document: Document) -> int | None:
        found = lookup.followed(self.catalog, self.site, document)
        return found["size"] if found and found.get("type") == FILE else None


@dataclass
class Local:
    top: Path
    charset = None

    def nodes(self) -> Iterator[Node]:
        top, folders = bytes(self.top), [b""]
        while folders:
            folder, is_whole = folders.pop(), True
            try:
                for entry in os.scandir(posixpath.join(top, folder)):
                    path = posixpath.join(folder, entry.name)
                    if entry.is_dir(follow_symlinks=False):
                        folders.append(path)
                    elif entry.is_symlink():
                        yield Node(path, LINK, _size_of(entry), target=os.readlink(entry))
                    elif not is_partial(entry.name):
                        yield Node(path, FILE, _size_of(entry))
            except OSError:
                is_whole = False
            yield Node(folder, DIR, is_whole=is_whole)

    def leaves_out(self, relative: bytes) -> bool:
        return False


def _size_of(entry: os.DirEntry[bytes]) -> int | None:
    with contextlib.suppress(OSError):
        status = entry.stat()
        return status.st_size if stat.S_ISREG(status.st_mode) else None
    return None
