"""`ftpcrawl sites`: the commands that report."""

import argparse
import json
import sys
from typing import Any

from ftpcrawl.catalog import registry, summaries
from ftpcrawl.catalog.db.connection import open_catalog
from ftpcrawl.catalog.entries import lookup
from ftpcrawl.config.options import Options
from ftpcrawl.model.names import printable
from ftpcrawl.rows import RowWriter, plain

_LIST_FIELDS = (
    "site",
    "state",
    "files",
    "directories",
    "bytes",
    "last_seen",
    "result",
    "description",
)


def list_sites(arguments: argparse.Namespace) -> None:
    with open_catalog(Options.load()) as catalog:
        found = list(map(summaries.of_site, registry.all_sites(catalog)))
    rows = [[summary[field] for field in _LIST_FIELDS] for summary in found]
    RowWriter(sys.stdout, _LIST_FIELDS, arguments.format).write(rows)


def show(arguments: argparse.Namespace) -> None:
    with open_catalog(Options.load()) as catalog:
        record = registry.find(catalog, arguments.site)
        summary, fields = summaries.of_site(record), ("status", "path", "reason")
        troubled = lookup.incomplete(catalog, record["_id"])
        problems = ([each.get(field) for field in fields] for each in troubled)
        if arguments.format == "jsonl":
            summary["incomplete"] = [dict(zip(fields, row, strict=True)) for row in problems]
            print(json.dumps(summary, default=plain))
            return
        if arguments.format == "csv":
            RowWriter(sys.stdout, fields, "csv").write(list(problems))
            return
        for name, value in summary.items():
            if value not in (None, "", {}, []):
                print(printable(f"{name}: {_as_text(value)}"))
        is_whole = "totals" in record and not summary["error"]
        for status, path, reason in problems:
            is_whole = False
            print(printable(f"{status}: {path}: {reason or 'it has yet to be listed'}"))
        if is_whole:
            print("Every directory is complete.")


def check(arguments: argparse.Namespace) -> int:
    from ftpcrawl.ftp import reactor
    from ftpcrawl.operations.checks import check_sites

    with open_catalog(Options.load()) as catalog:
        named = [registry.find(catalog, name) for name in arguments.sites]
        records = named or [
            r for r in registry.all_sites(catalog) if r["state"] != registry.WANTS_LOGIN
        ]
        errors = reactor.run(lambda: check_sites(catalog, records))
    rows = [
        (record["_id"], registry.OFFLINE if error else registry.ONLINE, error)
        for record, error in zip(records, errors, strict=True)
    ]
    RowWriter(sys.stdout, ("site", "state", "error"), arguments.format).write(rows)
    return int(any(error for _, _, error in rows))


def _as_text(value: Any) -> str:
    if isinstance(value, dict):
        return " ".join(f"{name}={_as_text(each)}" for name, each in value.items())
    if isinstance(value, list):
        return ",".join(map(_as_text, value))
    if isinstance(value, bool):
        return "yes" if value else "no"
    return "unknown" if value is None else str(plain(value))
