"""`ftpcrawl changes`."""

import sys
from operator import attrgetter

from ftpcrawl.cli.arguments import Arguments
from ftpcrawl.config.options import Options
from ftpcrawl.operations.changes.selection import reading, select
from ftpcrawl.operations.opening import open_catalog
from ftpcrawl.row_types import ChangeRow
from ftpcrawl.rows import RowWriter

_TABLE_FIELDS = ("at", "change", "type", "size", "site", "path", "old_size")


def changes(arguments: Arguments) -> None:
    fields = _TABLE_FIELDS if arguments.format == "table" else ChangeRow._fields
    writer, cells = RowWriter(sys.stdout, fields, arguments.format), attrgetter(*fields)
    asked = {name: getattr(arguments, name) for name in ("site", "path", "since", "until")}
    with open_catalog(Options.load()) as catalog:
        query, is_list = " ".join(arguments.query), arguments.format == "urls"
        wanted = select(catalog, query, only=arguments.only or (), only_present=is_list, **asked)
        with reading(catalog, wanted, arguments.cursor) as rows:
            writer.write_all(map(cells, rows))
    if remark := writer.remark():
        print(remark, file=sys.stderr)
