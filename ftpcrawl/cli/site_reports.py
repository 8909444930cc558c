"""`ftpcrawl sites`: the commands that report."""

import argparse
import json
import sys
from typing import Any

from ftpcrawl.catalog import lookup, registry
from ftpcrawl.catalog.database import Document, open_catalog
from ftpcrawl.names import decode, printable
from ftpcrawl.options import Options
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
        summaries = list(map(_summary, registry.all_sites(catalog)))
    rows = [[summary[field] for field in _LIST_FIELDS] for summary in summaries]
    RowWriter(sys.stdout, _LIST_FIELDS, arguments.format).write(rows)


def show(arguments: argparse.Namespace) -> None:
    with open_catalog(Options.load()) as catalog:
        record = registry.find(catalog, arguments.site)
        summary, fields = _summary(record), ("status", "path", "reason")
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
    from ftpcrawl.ftp.check import check as log_in

    with open_catalog(Options.load()) as catalog:
        named = [registry.find(catalog, name) for name in arguments.sites]
        records = named or [
            r for r in registry.all_sites(catalog) if r["state"] != registry.WANTS_LOGIN
        ]
        attempts = [
            (
                registry.with_password(catalog, registry.site_of(record), record),
                catalog.options.overridden(record.get("settings", {})),
                record.get("offered_tls", False),
            )
            for record in records
        ]
        rows = []
        for record, error in zip(records, log_in(attempts) if records else [], strict=True):
            fields = registry.state_fields(is_online=not error)
            catalog.sites.update_one({"_id": record["_id"]}, {"$set": fields})
            rows.append((record["_id"], fields["state"], error))
    RowWriter(sys.stdout, ("site", "state", "error"), arguments.format).write(rows)
    return int(any(error for _, _, error in rows))


def _summary(record: Document) -> Document:
    last_crawl, totals = record.get("last_crawl", {}), record.get("totals", {})
    return {
        "site": record["_id"],
        "description": record["description"],
        "state": record["state"],
        "discovered": record.get("discovered", False),
        "last_seen": record.get("last_seen"),
        "starts": [decode(start, record.get("charset")) for start in registry.starts_of(record)],
        "password": "stored" if "password" in record else None,
        "settings": record.get("settings", {}),
        "abilities": record.get("abilities", {}),
        "charset": record.get("charset"),
        **{name: totals.get(name, 0) for name in ("files", "directories", "bytes")},
        "last_crawl": last_crawl.get("ended"),
        "result": last_crawl.get("result"),
        "error": last_crawl.get("error"),
    }


def _as_text(value: Any) -> str:
    if isinstance(value, dict):
        return " ".join(f"{name}={_as_text(each)}" for name, each in value.items())
    if isinstance(value, list):
        return ",".join(map(_as_text, value))
    if isinstance(value, bool):
        return "yes" if value else "no"
    return "unknown" if value is None else str(plain(value))
