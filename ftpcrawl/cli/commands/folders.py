"""`ftpcrawl du`, `copies` and `dupes`: add up what folders hold."""

import itertools
import sys
from collections.abc import Iterable, Iterator

from ftpcrawl.cli.arguments import (
    CopiesArguments,
    DuArguments,
    DupesArguments,
    row_limit,
)
from ftpcrawl.cli.commands.index import current_index
from ftpcrawl.cli.terminal import progress_bar
from ftpcrawl.config.options import Options
from ftpcrawl.errors import UsageError
from ftpcrawl.model.names import printable
from ftpcrawl.operations.opening import Catalog, open_catalog
from ftpcrawl.operations.past.space import PastSpace
from ftpcrawl.operations.search import duplicates, sizes
from ftpcrawl.rows import ENTRY_FIELDS, Row, RowWriter
from ftpcrawl.search import folders
from ftpcrawl.search.index.follower import Progress
from ftpcrawl.search.query.language import parse

_Sizes = tuple[Iterable[Row], Iterable[str]]  # rows, and remarks on them


def copies(arguments: CopiesArguments) -> None:
    with open_catalog(Options.load()) as catalog:
        file = sizes.file_at(catalog, arguments.url)
        index = current_index(catalog)
    writer = RowWriter(sys.stdout, ENTRY_FIELDS, arguments.format, down=index.down)
    rows = sizes.copies(index, file)
    writer.write(rows)
    if not rows and sys.stderr.isatty():
        others = index.results.count(folders.namesakes(file.name)) - 1
        hint = f" Of this name and another size: {others:,}." if others else ""
        print(f"No other file has this name and size.{hint}", file=sys.stderr)


def dupes(arguments: DupesArguments) -> None:
    limit = row_limit(arguments)
    with open_catalog(Options.load()) as catalog:
        index = current_index(catalog)
        where = (
            parse(" ".join(arguments.query), index.context(catalog)) if arguments.query else None
        )
    with progress_bar("Comparing") as progress:
        rows = duplicates.duplicates(index, where, limit and limit + 1, progress)
        first = list(itertools.islice(rows, 1))  # all the work comes before it
    shown = itertools.islice(itertools.chain(first, rows), limit)
    RowWriter(sys.stdout, duplicates.FIELDS, arguments.format).write_all(shown)
    if next(rows, None):
        print(f"These are the first {limit:,}; add --all or --limit N.", file=sys.stderr)


def du(arguments: DuArguments) -> None:
    if arguments.by and arguments.depth is not None:
        raise UsageError("Give --by or --depth, and not both.")
    depth = arguments.depth
    if depth is None:
        depth = 1 if arguments.urls else 0
    fields = (*sizes.DU_FIELDS[:2], arguments.by) if arguments.by else sizes.DU_FIELDS
    with open_catalog(Options.load()) as catalog:
        measure = _sizes_now if arguments.as_of is None else _sizes_then
        rows, remarks = measure(catalog, arguments, depth)
        if arguments.sort or sys.stdout.isatty():
            with progress_bar("Adding up") as progress:
                rows = list(_with_progress(rows, progress))
        if arguments.sort:
            rows = sizes.in_order(rows, arguments.sort)
        RowWriter(sys.stdout, fields, arguments.format).write_all(rows)
        for remark in remarks:
            print(printable(remark), file=sys.stderr)


def _sizes_now(catalog: Catalog, arguments: DuArguments, depth: int) -> _Sizes:
    tops = sizes.folders_at(catalog, arguments.urls)
    index = current_index(catalog)
    results = index.results
    where = None if arguments.where is None else parse(arguments.where, index.context(catalog))
    remarks = (remark for top in tops for remark in sizes.remarks(catalog, results, top))
    if arguments.by:
        return sizes.du_by(results, tops, arguments.by, where), remarks
    return (row for top in tops for row in sizes.du(results, top, depth, where)), remarks


def _sizes_then(catalog: Catalog, arguments: DuArguments, depth: int) -> _Sizes:
    if arguments.where is not None or not arguments.urls:
        raise UsageError("With --as-of, give a URL and no --where: the past cannot be searched.")
    space = PastSpace(catalog, arguments.urls, arguments.as_of)
    return space.by(arguments.by) if arguments.by else space.by_folder(depth), space.remarks()


def _with_progress(rows: Iterable[Row], progress: Progress) -> Iterator[Row]:
    for count, row in enumerate(rows):
        progress(count, 0)
        yield row
