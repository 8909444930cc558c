"""`ftpcrawl search`."""

import argparse
import itertools
import sys

from ftpcrawl.catalog.bulk import batched
from ftpcrawl.catalog.database import open_catalog
from ftpcrawl.options import Options
from ftpcrawl.rows import ENTRY_FIELDS, RowWriter
from ftpcrawl.search import direct


def search(arguments: argparse.Namespace) -> None:
    terms = direct.parse_query(" ".join(arguments.query))
    limit = None if arguments.all else arguments.limit
    writer = RowWriter(sys.stdout, ENTRY_FIELDS, arguments.format)
    writer.write([])
    with open_catalog(Options.load()) as catalog:
        rows, shown = direct.search(catalog, terms, limit and limit + 1), 0
        for batch in batched(itertools.islice(rows, limit), 500):
            writer.write(batch)
            shown += len(batch)
        if next(rows, None):
            print(
                f"These are the first {shown:,}; add --all or --limit N for more.", file=sys.stderr
            )
        elif not shown and sys.stderr.isatty():
            print("No name has all of these words.", file=sys.stderr)
