"""`ftpcrawl keywords`."""

import argparse
import sys

from ftpcrawl.catalog.db.connection import open_catalog
from ftpcrawl.catalog.stats import keywords
from ftpcrawl.config.options import Options
from ftpcrawl.errors import UsageError
from ftpcrawl.rows import RowWriter
from ftpcrawl.search import statistics


def show(arguments: argparse.Namespace) -> None:
    phrase, limit = " ".join(arguments.phrase), arguments.limit
    with open_catalog(Options.load()) as catalog:
        if arguments.remove:
            if not keywords.hide(catalog, statistics.phrase_of(phrase)):
                raise UsageError("Nobody has searched for that phrase.")
            return
        if phrase:
            found = statistics.related(catalog, phrase, limit + 1)
        else:
            found = list(keywords.most_searched(catalog, limit + 1))
    rows = [(keyword["count"], keyword["last"], keyword["text"]) for keyword in found[:limit]]
    RowWriter(sys.stdout, ("count", "last", "phrase"), arguments.format).write(rows)
    if len(found) > limit:
        print(f"These are the first {limit:,}; add --limit N for more.", file=sys.stderr)
