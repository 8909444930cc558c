"""`ftpcrawl keywords`."""

import sys

from ftpcrawl.cli.arguments import Arguments, row_limit
from ftpcrawl.config.options import Options
from ftpcrawl.errors import UsageError
from ftpcrawl.operations.opening import open_catalog
from ftpcrawl.operations.search import keywords
from ftpcrawl.rows import RowWriter


def show(arguments: Arguments) -> None:
    phrase, limit = " ".join(arguments.phrase), row_limit(arguments)
    with open_catalog(Options.load()) as catalog:
        if arguments.remove:
            if not keywords.hide(catalog, phrase):
                raise UsageError("Nobody has searched for that phrase.")
            return
        found = keywords.related(catalog, phrase, limit + 1)
    rows = [(keyword["count"], keyword["last"], keyword["text"]) for keyword in found[:limit]]
    RowWriter(sys.stdout, ("count", "last", "phrase"), arguments.format).write(rows)
    if len(found) > limit:
        print(f"These are the first {limit:,}; add --limit N for more.", file=sys.stderr)
