"""`ftpcrawl du` and `ftpcrawl copies`."""

import argparse
import sys

from ftpcrawl.batches import batched
from ftpcrawl.cli.index import on_index
from ftpcrawl.config.options import Options
from ftpcrawl.model.names import printable
from ftpcrawl.operations import sizes
from ftpcrawl.operations.opening import open_catalog
from ftpcrawl.rows import ENTRY_FIELDS, RowWriter, human_size
from ftpcrawl.search import folders


def copies(arguments: argparse.Namespace) -> None:
    with open_catalog(Options.load()) as catalog:
        file = sizes.file_at(catalog, arguments.url)
        index = on_index(catalog, lambda index: index)
    RowWriter(sys.stdout, ENTRY_FIELDS, arguments.format).write(rows := sizes.copies(index, file))
    if not rows and sys.stderr.isatty():
        others = index.results.count(folders.namesakes(file["name"])) - 1
        hint = f" Of this name and another size: {others:,}." if others else ""
        print(f"No other file has this name and size.{hint}", file=sys.stderr)


def du(arguments: argparse.Namespace) -> None:
    with open_catalog(Options.load()) as catalog:
        tops = sizes.folders_at(catalog, arguments.urls)
        results = on_index(catalog, lambda index: index.results)
        depth = int(bool(arguments.urls)) if arguments.depth is None else arguments.depth
        is_for_people = arguments.format == "table" and sys.stdout.isatty()
        writer = RowWriter(sys.stdout, sizes.DU_FIELDS, arguments.format)
        writer.write([])
        for top in tops:
            for rows in batched(sizes.du(results, top, depth), 2_000):
                writer.write([(human_size(r[0]), *r[1:]) for r in rows] if is_for_people else rows)
            incomplete, unsized = sizes.left_out(catalog, results, top)
            if incomplete:
                note = f"directories that were not listed in full: {incomplete:,}"
                print(
                    printable(f"{top.site.id}: {note}; see `ftpcrawl sites show`."), file=sys.stderr
                )
            if unsized:
                note = f"files of unknown size, which add no bytes: {unsized:,}"
                print(printable(f"{top.site.id}: {note}."), file=sys.stderr)
