"""ftpcrawl://SITE/PATH for fsspec: listings from the catalogue, and bytes from the server."""

import errno
import logging
import os
import re
import threading
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any, NoReturn

from fsspec.implementations.local import make_path_posix
from fsspec.spec import AbstractBufferedFile, AbstractFileSystem

from ftpcrawl.api import patterns
from ftpcrawl.config.options import Options
from ftpcrawl.errors import FtpcrawlError, UsageError
from ftpcrawl.model.entries import DIR, FILE, LINK, Version
from ftpcrawl.operations import opening, tasks
from ftpcrawl.operations.files import browsing
from ftpcrawl.operations.files.browsing import Located, Node
from ftpcrawl.operations.files.requests import OpenFile, ReadRange
from ftpcrawl.worker import Worker

logger = logging.getLogger("ftpcrawl")
Info = dict[str, Any]
_OF_FSSPEC = (
    *("use_listings_cache", "listings_expiry_time", "max_paths"),
    *("asynchronous", "loop", "batch_size", "auto_mkdir"),
)
# The storage options that are defaults for `open`, as other file systems spell them.
_OF_OPEN = {
    "block_size": "block_size",
    "blocksize": "block_size",
    "default_block_size": "block_size",
    "cache_type": "cache_type",
    "default_cache_type": "cache_type",
    "cache_options": "cache_options",
}
_TYPES = {DIR: "directory", FILE: "file"}


class ReadError(FtpcrawlError, OSError):
    """The server did not give the bytes of the file that was opened."""


class _Link:
    """One process's way to the catalogue, and to the worker that reads ranges."""

    def __init__(self, options: Options) -> None:
        self.catalog = opening.connect(options)
        self._worker: Worker | None = None
        self._turn = threading.Lock()

    def ask(self, place: Located, request: OpenFile | ReadRange) -> Any:
        """Return the worker's answer."""
        with self._turn:
            options = self.catalog.options
            self._worker = self._worker or Worker(tasks.serve_ranges, options)
            try:
                self._worker.send(request)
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
        if "target_protocol" in options:
            raise UsageError(
                "fsspec cuts a URL in two at `::`. Use a row's fsspec_url, or percent-encode it, "
                "as in ftpcrawl://%/%5B%3A%3A1%5D:2121/pub/a.csv for [::1]:2121."
            )
        self._open_options = {_OF_OPEN[n]: v for n, v in options.items() if n in _OF_OPEN}
        settings = {n: v for n, v in options.items() if n not in (*_OF_FSSPEC, *_OF_OPEN)}
        self._options = Options.named(settings)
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
        return _info(self._place(name).item if name else Node("", DIR))

    def ls(self, path: str, detail: bool = True, **_: Any) -> list[Info] | list[str]:
        found = self._below(self._strip_protocol(path), 1)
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
        _check_depth(maxdepth)
        found = self._found(self._strip_protocol(path), maxdepth)[1]
        return _answer(found, withdirs=withdirs, detail=detail)

    def glob(
        self,
        path: str,
        maxdepth: int | None = None,
        withdirs: bool = True,
        detail: bool = False,
        **_: Any,
    ) -> dict[str, Info] | list[str]:
        """As fsspec's own, with braces too. Brackets and braces also match themselves."""
        _check_depth(maxdepth)
        slash = "/" if str(path).endswith("/") else ""
        found: dict[str, Info] = {}
        for search in patterns.searches(self._strip_protocol(path) + slash, maxdepth):
            top, candidates = self._found(search.root, search.levels)
            for name, info in candidates.items():
                if search.matches(name[len(top) :].lstrip("/"), info["type"] == "directory"):
                    found[name] = info
        return _answer(found, withdirs=withdirs, detail=detail)

    def du(
        self,
        path: str,
        total: bool = True,
        maxdepth: int | None = None,
        withdirs: bool = False,
        **_: Any,
    ) -> int | dict[str, int]:
        """fsspec's own would ask again for each file."""
        _check_depth(maxdepth)
        found = self._found(self._strip_protocol(path), maxdepth)[1]
        if unsized := sum(info["size"] is None for info in found.values()):
            logger.warning("Files of unknown size, which add no bytes: %d.", unsized)
        names = _answer(found, withdirs=withdirs, detail=False)
        sizes = {name: found[name]["size"] or 0 for name in names}
        return sum(sizes.values()) if total else sizes

    def expand_path(
        self,
        path: str | list[str],
        recursive: bool = False,
        maxdepth: int | None = None,
        **_: Any,
    ) -> list[str]:
        """As fsspec's own, but a name that is in the catalogue means itself, unless it has `*`."""
        _check_depth(maxdepth)
        names: set[str] = set()
        for each in [path] if isinstance(path, str | os.PathLike) else path:
            name, levels = self._strip_protocol(each), maxdepth
            if place := self._meant(name):
                tops = [place.item.name]
            elif patterns.is_glob(name):
                tops, levels = list(self.glob(name, maxdepth)), maxdepth and maxdepth - 1
            else:
                tops = [] if recursive and name else [name]
            names.update(filter(None, tops))
            for top in tops if recursive and levels != 0 else ():
                names.update(self._found(top, levels)[1])
        if not names:
            raise FileNotFoundError(errno.ENOENT, "It is not in the catalogue", path)
        return sorted(names)

    def cat(self, path: Any, recursive: bool = False, *arguments: Any, **options: Any) -> Any:
        """fsspec's own would answer with a dict, where a name is not written as it is listed."""
        is_one = not recursive and isinstance(path, str | os.PathLike)
        if is_one and self._meant(self._strip_protocol(path)):
            return self.cat_file(path, options.get("start"), options.get("end"))
        return super().cat(path, recursive, *arguments, **options)

    def cat_file(
        self, path: str, start: int | None = None, end: int | None = None, **_: Any
    ) -> bytes:
        """The server is asked for just these bytes, which are those of a slice."""
        with self.open(path, cache_type="none") as file:
            wanted = range(file.size)[start:end]
            file.seek(wanted.start)
            return bytes(file.read(len(wanted)))

    def get(self, rpath: Any, lpath: Any, *arguments: Any, **options: Any) -> None:
        """fsspec lays the copy out by whether it takes `rpath` for a glob, so it must not err."""
        if isinstance(rpath, str):
            name, slash = self._strip_protocol(rpath), "/" if rpath.endswith("/") else ""
            if place := self._meant(name):
                rpath = place.encoded_name + slash
            elif patterns.is_glob(name) and not re.search(r"[*?\[]", name):  # it has only braces
                for each in self.expand_path(name):
                    self.get(each, make_path_posix(lpath) + "/", *arguments, **options)
                return
        super().get(rpath, lpath, *arguments, **options)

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

    def isfile(self, path: str) -> bool:
        return self.exists(path) and self.info(path)["type"] == "file"

    def modified(self, path: str) -> datetime:
        return self.info(path)["mtime"] or datetime.fromtimestamp(0, UTC)

    def _refuse(self, path: str, *_: Any, **__: Any) -> NoReturn:
        raise OSError(errno.EROFS, os.strerror(errno.EROFS), path)

    mkdir = makedirs = rmdir = rm_file = cp_file = _refuse

    def _open(self, path: str, mode: str = "rb", **options: Any) -> "_File":
        if mode != "rb":
            self._refuse(path)
        defaults = dict(self._open_options)
        if options.get("cache_type"):  # the options of one kind of cache do not fit another
            defaults.pop("cache_options", None)
        options = defaults | {name: value for name, value in options.items() if value is not None}
        place = self._place(path)
        if place.item.type == DIR:
            raise IsADirectoryError(errno.EISDIR, os.strerror(errno.EISDIR), path)
        version = self.ask(place, OpenFile(place.site.id, place.path, place.item.size))
        # A reader may have taken the size from `info`.
        if {place.item.size, options.pop("size", None)} - {None, version.size}:
            raise ReadError(f"{path} has changed size since it was crawled; crawl its site again.")
        return _File(self, place, version, **options)

    def ask(self, place: Located, request: OpenFile | ReadRange) -> Any:
        return self._link.ask(place, request)

    def _place_if_any(self, name: str) -> Located | None:
        with self._catalog.explaining_errors():
            return browsing.place_of(self._catalog, name)

    def _place(self, name: str) -> Located:
        if place := self._place_if_any(name):
            return place
        cause = "It is not in the catalogue"
        if gap := self._gap_above(name):
            cause += f", but {gap!r} was not listed in full"
        raise FileNotFoundError(errno.ENOENT, cause, name)

    def _meant(self, name: str) -> Located | None:
        """Return what is at a name that may be a glob, if it is taken to mean just that."""
        return self._place_if_any(name) if name and "*" not in name else None

    def _gap_above(self, name: str) -> str | None:
        with self._catalog.explaining_errors():
            return browsing.gap_above(self._catalog, name)

    def _found(self, name: str, levels: int | None) -> tuple[str, dict[str, Info]]:
        """Return a name as it is listed, and what is at it and down to so many levels below."""
        if not name:
            return name, self._below(name, levels) if levels != 0 else {}
        if not (place := self._place_if_any(name)):
            if gap := self._gap_above(name):
                _warn_of([gap])
            elif not self.exists(site := patterns.site_of(name)):
                logger.warning("The catalogue has nothing of a site %r.", site)
            return name, {}
        found = self._below(name, levels) if levels != 0 else {}
        return place.item.name, found | {place.item.name: _info(place.item)}

    def _below(self, name: str, levels: int | None) -> dict[str, Info]:
        found: dict[str, Info] = {}
        gaps: list[str] = []
        links: set[str] = set()
        with self._catalog.explaining_errors():
            if not name:
                for site in browsing.sites(self._catalog):
                    found[site.name] = _info(site)
                    if levels != 1 and self.exists(site.name):
                        found |= self._below(site.name, levels and levels - 1)
            elif (place := self._place(name)).item.type != DIR:
                found[place.item.name] = _info(place.item)
                gaps += filter(None, [self._gap_above(name)])
            else:
                for item in browsing.below(self._catalog, place, levels, gaps):
                    if item.type == LINK:
                        links.add(item.name)
                    else:
                        found[item.name] = _info(item)
        if gaps:
            _warn_of(gaps)
        if links := links - found.keys():  # one that a crawl has followed is a folder too
            note = "Links that lead out of the catalogue, and are left out: %d, such as %r."
            logger.warning(note, len(links), min(links))
        return found


class _File(AbstractBufferedFile):  # type: ignore[misc]
    def __init__(
        self, fs: CatalogFileSystem, place: Located, version: Version, **options: Any
    ) -> None:
        self._place, self._version = place, version
        super().__init__(fs, place.item.name, size=version.size, **options)

    def _fetch_range(self, start: int, end: int) -> bytes:
        end = min(end, self.size)
        request = ReadRange(self._place.site.id, self._place.path, self._version, start, end)
        return bytes(self.fs.ask(self._place, request)) if start < end else b""


def _warn_of(gaps: list[str]) -> None:
    note = "This may be short or out of date. Folders that were not listed in full: %d, such as %r."
    logger.warning(note, len(gaps), gaps[0])


def _check_depth(maxdepth: int | None) -> None:
    if maxdepth is not None and maxdepth < 1:
        raise ValueError("maxdepth must be at least 1")


def _answer(found: dict[str, Info], *, withdirs: bool, detail: bool) -> dict[str, Info] | list[str]:
    names = sorted(n for n, info in found.items() if withdirs or info["type"] != "directory")
    return {name: found[name] for name in names} if detail else names


def _info(item: Node) -> Info:
    name, kind, size, mtime, is_link = item
    return {
        "name": name,
        "type": _TYPES.get(kind, "other"),
        "size": 0 if kind == DIR else size,
        "mtime": mtime,
        "islink": is_link,
    }
