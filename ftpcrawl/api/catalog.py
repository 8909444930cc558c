"""`ftpcrawl.Catalog`."""

import logging
import os
from collections.abc import Generator, Iterable
from functools import partial
from pathlib import Path
from typing import Self, TypeVar

from ftpcrawl import worker
from ftpcrawl.api.results import RowStream, row_list
from ftpcrawl.api.walk import check_urls
from ftpcrawl.config.options import Options
from ftpcrawl.errors import IncompleteError, UsageError
from ftpcrawl.operations import opening, tasks
from ftpcrawl.operations.changes import selection
from ftpcrawl.operations.changes.selection import Selection
from ftpcrawl.operations.files import comparing, sides
from ftpcrawl.operations.past import exporting, places
from ftpcrawl.operations.past.snapshot_tree import SnapshotTree
from ftpcrawl.operations.past.space import PastSpace
from ftpcrawl.operations.search import searching
from ftpcrawl.operations.sites import registry, site_reports
from ftpcrawl.operations.times import When
from ftpcrawl.row_types import (
    ChangeRow,
    CrawlRow,
    DifferenceRow,
    EntryRow,
    FileRow,
    FoundRow,
    SiteRow,
    SizeRow,
)
from ftpcrawl.rows import Row
from ftpcrawl.search.advice import OtherQuery, advise
from ftpcrawl.search.engine import Engine, IndexView
from ftpcrawl.search.query.ast import BY_PATH, SORTS
from ftpcrawl.search.query.language import parse
from ftpcrawl.search.ranking.results import Sort
from ftpcrawl.transfer.request import Request

logger = logging.getLogger("ftpcrawl")
_T = TypeVar("_T")
_Row = TypeVar("_Row", EntryRow, DifferenceRow)
_Name = str | os.PathLike[str]
_as_found = partial(tuple.__new__, FoundRow)  # `_make` would cost as much as the search


class Catalog:
    """The catalogue that the command line uses. Threads may share one.

    `settings` are those of docs/settings.md, such as `home` or `mongo_uri`.
    """

    def __init__(self, **settings: object) -> None:
        self._catalog = opening.connect(Options.named(settings))
        self._engine = Engine(self._catalog)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._catalog.close()

    def search(
        self,
        query: str = "",
        *,
        names: Iterable[str] | None = None,
        sort: str = "relevance",
        reverse: bool = False,
        limit: int | None = None,
    ) -> RowStream[FoundRow]:
        """Yield every match, or the first `limit`. It logs each of `names` that is not found."""
        if sort not in (*SORTS, BY_PATH) or (limit is not None and limit < 1):
            raise UsageError(
                f"`limit` is 1 or more, and `sort` one of {', '.join(SORTS)} and path."
            )
        catalog, texts = self._catalog, searching.as_names(_names(names))

        def begin(view: IndexView) -> Generator[FoundRow]:
            sought = searching.seek(catalog, view.results, view.context(catalog), query, texts)
            for sentence in sought.shortfalls():
                logger.warning("%s", sentence)
            hits = view.results.stream(sought.node, Sort(sort, reverse), limit)
            return (_as_found(row) for row in view.found_rows(hits, sought.node))

        with catalog.explaining_errors():
            return RowStream(FoundRow._fields, self._engine.run(begin, lambda *_: None))

    def suggestions(self, query: str) -> list[OtherQuery]:
        """Return up to three queries that find more, with their totals, if this finds little."""

        def offers(view: IndexView) -> list[OtherQuery]:
            context = view.context(self._catalog)
            found = view.results.count(parse(query, context))
            return advise(view.results, query, context, found=found).offers

        with self._catalog.explaining_errors():
            return self._engine.run(offers, lambda *_: None)

    def changes(
        self,
        query: str = "",
        *,
        site: str | None = None,
        path: str = "/",
        since: When = None,
        until: When = None,
        only: Iterable[str] = (),
        cursor: str | None = None,
    ) -> RowStream[ChangeRow]:
        """Yield changes, oldest first. A cursor moves only if you read them to the end."""
        with self._catalog.explaining_errors():
            wanted = selection.select(self._catalog, query, site, path, since, until, _listed(only))
        return RowStream(ChangeRow._fields, self._changes(wanted, cursor))

    def entries(self, url: str, *, as_of: When = None) -> RowStream[EntryRow]:
        """Yield all that is below a folder, as it was then or as the last crawl left it."""
        with self._catalog.explaining_errors():
            place = places.folder_as_of(self._catalog, url, as_of)
        return self._stream(EntryRow, places.entries(self._catalog, place))

    def du(self, url: str, *, depth: int = 1, as_of: When = None) -> list[SizeRow]:
        """Return the sizes of a folder and of those below it, each after its subfolders."""
        if depth < 0:
            raise UsageError("`depth` is 0 or more.")
        with self._catalog.explaining_errors():
            space = PastSpace(self._catalog, [url], as_of)
            rows = list(map(SizeRow._make, space.by_folder(depth)))
            for remark in space.remarks():
                logger.warning("%s", remark)
        return rows

    def diff(
        self, a: _Name, b: _Name | None = None, *, as_of: When = None
    ) -> RowStream[DifferenceRow]:
        """Compare two URLs, folders or snapshots. With `as_of`, take `a` as it was then."""
        other = None if b is None else os.fspath(b)
        with self._catalog.explaining_errors():
            both = sides.pair(os.fspath(a), other, as_of, lambda: self._catalog)
        return self._stream(DifferenceRow, comparing.differences(*both))

    def export(self, url: str, file: _Name, *, as_of: When = None) -> int:
        """Write a site or folder as a snapshot, and return its number of entries."""
        with self._catalog.explaining_errors():
            return exporting.export(self._catalog, url, Path(file), as_of).entries

    def import_snapshot(self, file: _Name) -> CrawlRow:
        """Load a snapshot as a private, paused site."""
        from ftpcrawl.operations.past import importing

        snapshot = SnapshotTree(Path(file), self._catalog.options)
        with self._catalog.explaining_errors():
            return importing.load(self._catalog, snapshot)

    def sites(self) -> list[SiteRow]:
        with self._catalog.explaining_errors():
            sites = registry.all_sites(self._catalog)
        return row_list(SiteRow._fields, map(site_reports.row, sites))

    def crawl(self, *urls: str, **arguments: object) -> list[CrawlRow]:
        """Crawl these URLs or ranges, or else every site. `arguments` are the spider's."""
        check_urls(urls)
        given = {"sites": list(urls) or None, **arguments}
        rows, failure = worker.call(tasks.crawl, self._catalog.options, given)
        return _unless(failure, row_list(CrawlRow._fields, map(CrawlRow._make, rows)))

    def get(
        self,
        *urls: str,
        to: _Name = ".",
        query: str = "",
        names: Iterable[str] | None = None,
        flat: bool = False,
        verify: bool | None = None,
        overwrite: bool = False,
        dry_run: bool = False,
        strict: bool = False,
        prune: bool = False,
        confirm: bool = False,
        backup_dir: _Name | None = None,
        manifest: _Name | None = None,
        from_: _Name | None = None,
        limit_rate: str | int | None = None,
        output: _Name | None = None,
        **options: object,
    ) -> list[FileRow]:
        """Fetch these URLs, what `query` and `names` find, or what the file `from_` lists.

        The arguments are the options of `ftpcrawl get`, and `options` are site options.
        """
        check_urls(urls)
        names = _names(names)
        if bool(urls) + bool(query or names) + bool(from_) != 1:
            raise UsageError("Give URLs, or else `query`, `names` or `from_`.")
        request = Request(
            Path(to),
            flat,
            verify,
            overwrite,
            dry_run,
            options,
            strict=strict,
            prune=prune,
            confirm=confirm,
            backup_dir=_path(backup_dir),
            manifest=_path(manifest),
            limit_rate=limit_rate,
            output=_path(output),
        )
        rows, failure = worker.call(
            tasks.get, self._catalog.options, request, _path(from_) or urls, query, names
        )
        return _unless(failure, row_list(FileRow._fields, map(FileRow._make, rows)))

    def _stream(self, kind: type[_Row], rows: Iterable[Row]) -> RowStream[_Row]:
        def made() -> Generator[_Row]:
            with self._catalog.explaining_errors():
                yield from map(kind._make, rows)

        return RowStream(kind._fields, made())

    def _changes(self, wanted: Selection, cursor: str | None) -> Generator[ChangeRow]:
        with (
            self._catalog.explaining_errors(),
            selection.reading(self._catalog, wanted, cursor) as rows,
        ):
            yield from rows


def _path(given: _Name | None) -> Path | None:
    return None if given is None else Path(given)


def _listed(values: Iterable[str]) -> list[str]:
    return [values] if isinstance(values, str) else list(map(str, values))


def _names(given: Iterable[str] | None) -> list[str]:
    """A list that has come out empty must not pass for none, which would match everything."""
    if given is None:
        return []
    if isinstance(given, os.PathLike) or not (names := _listed(given)):
        raise UsageError("`names` is a list of one or more names.")
    return names


def _unless(failure: str | None, rows: list[_T]) -> list[_T]:
    if failure:
        raise IncompleteError(failure, rows)
    return rows
