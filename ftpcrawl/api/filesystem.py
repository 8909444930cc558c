"""ftpcrawl://SITE/PATH for fsspec: listings from the catalogue, and bytes from the server."""

import errno
import logging
import os
import threading
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any, NoReturn

from fsspec.spec import AbstractBufferedFile, AbstractFileSystem

from ftpcrawl.config.options import Options
from ftpcrawl.errors import FtpcrawlError
from ftpcrawl.model.entries import DIR, FILE, LINK
from ftpcrawl.operations import opening, tasks
from ftpcrawl.operations.files import browsing
from ftpcrawl.operations.files.browsing import Item, Place
from ftpcrawl.worker import Worker

logger = logging.getLogger("ftpcrawl")
Info = dict[str, Any]
_OF_FSSPEC = ("use_listings_cache", "listings_expiry_time", "max_paths", "asynchronous")
_TYPES = {DIR: "directory", FILE: "file"}


class ReadError(FtpcrawlError, OSError):
    """The server did not give the bytes of the file that was opened."""


class _Link:
    """One process's way to the catalogue, and to the worker that reads ranges."""

    def __init__(self, options: Options) -> None:
        self.catalog = opening.connect(options)
        self._worker: Worker | None = None
        self._turn = threading.Lock()

    def ask(self, place: Place, *request: object) -> Any:
        """Return the worker's answer. See `operations.range_reading`."""
        with self._turn:
            options = self.catalog.options
            self._worker = self._worker or Worker(tasks.serve_ranges, options)
            try:
                self._worker.send((place.site.id, place.path, *request))
                cause, result = self._worker.receive()
            except BaseException:  # its answer would be taken for the next request's
                self._worker = None
                raise
        if cause:
            raise ReadError(f"{place.item.name} could not be read: {cause}.")
        return result


class CatalogFileSystem(AbstractFileSystem):  # type: ignore[misc]
    """It is read-only. Its storage options are the settings that `ftpcrawl.Catalog` takes."""

    protocol = "ftpcrawl"

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self._options = Options.named({n: v for n, v in options.items() if n not in _OF_FSSPEC})
        self._links = {os.getpid(): _Link(self._options)}

    @property
    def _link(self) -> _Link:
        """A forked process must not share its parent's connections."""
        return self._links.get(pid := os.getpid()) or self._links.setdefault(
            pid, _Link(self._options)
        )

    @property
    def _catalog(self) -> opening.Catalog:
        return self._link.catalog

    def info(self, path: str, **_: Any) -> Info:
        name = self._strip_protocol(path)
        return _info(self._place(name).item if name else Item("", DIR))

    def ls(self, path: str, detail: bool = True, **_: Any) -> list[Info] | list[str]:
        name = self._strip_protocol(path)
        self.info(name)
        found = self._below(name, 1)
        return [found[each] for each in sorted(found)] if detail else sorted(found)

    def find(
        self,
        path: str,
        maxdepth: int | None = None,
        withdirs: bool = False,
        detail: bool = False,
        **_: Any,
    ) -> dict[str, Info] | list[str]:
        """It takes a few queries for a whole tree, where fsspec's own would list each folder."""
        name = self._strip_protocol(path)
        if not self.exists(name):
            if not self.exists(site := name.partition("/")[0]):
                logger.warning("The catalogue has nothing of a site %r.", site)
            return {} if detail else []
        found = self._below(name, maxdepth) | ({name: self.info(name)} if name else {})
        names = sorted(n for n, info in found.items() if withdirs or info["type"] != "directory")
        return {each: found[each] for each in names} if detail else names

    def walk(self, path: str, *arguments: Any, **options: Any) -> Iterator[Any]:
        """As `os.walk`, it does not enter a link below the top, which may lead back above it."""
        # fsspec calls this for each subfolder too, and passes the options on.
        if not (options.get("is_below_top") and self.info(path)["islink"]):
            yield from super().walk(path, *arguments, **options | {"is_below_top": True})

    def exists(self, path: str, **_: Any) -> bool:
        """fsspec's own would take a lost database for a missing file."""
        try:
            return bool(self.info(path))
        except FileNotFoundError:
            return False

    def modified(self, path: str) -> datetime:
        return self.info(path)["mtime"] or datetime.fromtimestamp(0, UTC)

    def _refuse(self, path: str, *_: Any, **__: Any) -> NoReturn:
        raise OSError(errno.EROFS, os.strerror(errno.EROFS), path)

    mkdir = makedirs = rmdir = rm_file = cp_file = _refuse

    def _open(self, path: str, mode: str = "rb", **options: Any) -> "_File":
        if mode != "rb":
            self._refuse(path)
        place = self._place(path)
        if place.item.type == DIR:
            raise IsADirectoryError(errno.EISDIR, os.strerror(errno.EISDIR), path)
        version = self.ask(place, place.item.size)
        # A reader may have taken the size from `info`.
        if {place.item.size, options.pop("size", None)} - {None, version[0]}:
            raise ReadError(f"{path} has changed size since it was crawled; crawl its site again.")
        return _File(self, place, version, **options)

    def ask(self, place: Place, *request: object) -> Any:
        return self._link.ask(place, *request)

    def _place(self, name: str) -> Place:
        with self._catalog.explaining_errors():
            place = browsing.place_of(self._catalog, name)
        if not place:
            raise FileNotFoundError(errno.ENOENT, "It is not in the catalogue", name)
        return place

    def _below(self, name: str, levels: int | None) -> dict[str, Info]:
        found: dict[str, Info] = {}
        unlisted: list[str] = []
        links: set[str] = set()
        with self._catalog.explaining_errors():
            if not name:
                for site in browsing.sites(self._catalog):
                    found[site.name] = _info(site)
                    if levels != 1 and self.exists(site.name):
                        found |= self._below(site.name, levels and levels - 1)
            elif (place := self._place(name)).item.type != DIR:
                found[name] = _info(place.item)
            else:
                for item in browsing.below(self._catalog, place, levels, unlisted):
                    if item.type == LINK:
                        links.add(item.name)
                    else:
                        found[item.name] = _info(item)
        if unlisted:
            note = "Folders that no crawl has listed in full: %d, such as %r."
            logger.warning(note, len(unlisted), unlisted[0])
        if links := links - found.keys():  # one that a crawl has followed is a folder too
            note = "Links that lead out of the catalogue, and are left out: %d, such as %r."
            logger.warning(note, len(links), min(links))
        return found


class _File(AbstractBufferedFile):  # type: ignore[misc]
    def __init__(
        self, fs: CatalogFileSystem, place: Place, version: tuple[int, int | None], **options: Any
    ) -> None:
        self._place, self._version = place, version
        super().__init__(fs, place.item.name, size=version[0], **options)

    def _fetch_range(self, start: int, end: int) -> bytes:
        end = min(end, self.size)
        return bytes(self.fs.ask(self._place, self._version, start, end)) if start < end else b""


def _info(item: Item) -> Info:
    name, kind, size, mtime, is_link = item
    return {
        "name": name,
        "type": _TYPES.get(kind, "other"),
        "size": 0 if kind == DIR else size,
        "mtime": mtime,
        "islink": is_link,
    }
