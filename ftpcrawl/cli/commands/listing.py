"""`ftpcrawl list`."""

import sys

from ftpcrawl.cli.arguments import ListArguments
from ftpcrawl.cli.crawl_progress import crawl_progress
from ftpcrawl.cli.parameters import site_options
from ftpcrawl.config.options import Options
from ftpcrawl.operations.files import listing
from ftpcrawl.rows import ENTRY_FIELDS, RowWriter


def list_entries(arguments: ListArguments) -> int:
    walks = listing.walks_of(Options.load(), arguments.sites, site_options(arguments))
    writer, is_table = (
        RowWriter(sys.stdout, ENTRY_FIELDS, arguments.format),
        arguments.format == "table",
    )
    try:
        # Rows on the same terminal are progress enough.
        with crawl_progress(lambda: walks, is_live=not sys.stdout.isatty()):
            listing.walk(walks, lambda item: writer.write(item.rows(is_for_table=is_table)))
    except KeyboardInterrupt:
        print("The crawl was interrupted.", file=sys.stderr)
        raise
    if remark := writer.remark():
        print(remark, file=sys.stderr)
    for each in walks if arguments.explain else ():
        for sentence in each.source.explanation():
            print(f"{each.id}: {sentence}", file=sys.stderr)
    return int(any(each.has_failed for each in walks))
