"""`ftpcrawl changes`."""

import argparse
import re
import sys
from datetime import UTC, datetime, timedelta

from ftpcrawl.batches import batched
from ftpcrawl.config.options import Options
from ftpcrawl.errors import UsageError
from ftpcrawl.model.urls import parse_path
from ftpcrawl.operations.changes import FIELDS, find_changes
from ftpcrawl.operations.opening import open_catalog
from ftpcrawl.rows import RowWriter

_UNITS = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days", "w": "weeks"}
_TABLE_FIELDS = ("at", "change", "type", "size", "site", "path")


def changes(arguments: argparse.Namespace) -> None:
    since = _moment(arguments.since) if arguments.since else None
    path = parse_path(arguments.path)
    fields = _TABLE_FIELDS if arguments.format == "table" else FIELDS
    is_list = arguments.format == "urls"
    columns = list(map(FIELDS.index, fields))
    writer = RowWriter(sys.stdout, fields, arguments.format)
    with open_catalog(Options.load()) as catalog:
        rows = find_changes(
            catalog, arguments.site, path, since, arguments.only, only_present=is_list
        )
        writer.write([])
        for batch in batched(rows, 2_000):
            writer.write([[row[column] for column in columns] for row in batch])
    if remark := writer.remark():
        print(remark, file=sys.stderr)


def _moment(text: str) -> datetime:
    try:
        if age := re.fullmatch(r"(\d{1,6}) ?([smhdw])", text.strip().lower()):
            return datetime.now(UTC) - timedelta(**{_UNITS[age[2]]: int(age[1])})
        moment = datetime.fromisoformat(text.strip())
    except (ValueError, OverflowError):
        raise UsageError(f"--since must be like 7d, 12h or 2026-03-01, not {text!r}.") from None
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)
