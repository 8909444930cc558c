"""The commands that can take a snapshot: `export`, `import` and `diff`."""

import contextlib
import functools
import sys
from pathlib import Path

from ftpcrawl.cli.arguments import DiffArguments, ExportArguments, ImportArguments
from ftpcrawl.cli.parameters import site_options
from ftpcrawl.config.options import Options
from ftpcrawl.errors import UsageError
from ftpcrawl.operations.files import comparing, sides
from ftpcrawl.operations.opening import open_catalog
from ftpcrawl.operations.past import exporting, snapshot_files
from ftpcrawl.operations.past.snapshot_tree import SnapshotTree
from ftpcrawl.row_types import CrawlRow
from ftpcrawl.rows import RowWriter, plain
from ftpcrawl.tuning import collect_garbage_seldom


def export(arguments: ExportArguments) -> None:
    collect_garbage_seldom()
    file = None if arguments.file == "-" else Path(arguments.file)
    with open_catalog(Options.load()) as catalog:
        header = exporting.export(catalog, arguments.url, file, arguments.as_of)
    crawled = f", as crawled at {plain(header.crawled)}" if header.crawled else ""
    print(f"The snapshot has {header.entries:,} entries{crawled}.", file=sys.stderr)


def import_file(arguments: ImportArguments) -> int:
    if not arguments.file:
        return _import_snapshot(arguments, Path(arguments.site))
    if snapshot_files.is_snapshot(Path(arguments.file)):
        raise UsageError(f"{arguments.file} is a snapshot, which names its site; give it alone.")
    from ftpcrawl.cli.commands.crawl import import_listing

    return import_listing(arguments)


def _import_snapshot(arguments: ImportArguments, file: Path) -> int:
    from ftpcrawl.operations.past import importing

    if "://" in arguments.site:
        raise UsageError("Give a snapshot's FILE, or else SITE and the FILE of its ls-lR.")
    if site_options(arguments):
        raise UsageError("A snapshot takes no site options; set them with `ftpcrawl sites edit`.")
    collect_garbage_seldom()
    options = Options.load()
    snapshot = SnapshotTree(file, options)
    with open_catalog(options) as catalog:
        row = importing.load(catalog, snapshot)
    RowWriter(sys.stdout, CrawlRow._fields, arguments.format).write([row])
    print(f"{row.site} is private and paused.", file=sys.stderr)
    return 0


def diff(arguments: DiffArguments) -> int:
    collect_garbage_seldom()
    with contextlib.ExitStack() as stack:
        opened = functools.cache(lambda: stack.enter_context(open_catalog(Options.load())))
        a, b = sides.pair(arguments.a, arguments.b or None, arguments.as_of, opened)
        writer = RowWriter(sys.stdout, comparing.FIELDS, arguments.format)
        return int(writer.write_all(comparing.differences(a, b)) > 0)
