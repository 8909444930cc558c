"""`ftpcrawl sites`: the commands that report."""

import json
import sys
from typing import Any

from ftpcrawl.cli.arguments import Arguments
from ftpcrawl.config.options import Options
from ftpcrawl.model.names import printable
from ftpcrawl.model.sites import wording
from ftpcrawl.operations.opening import open_catalog
from ftpcrawl.operations.sites import registry, site_reports
from ftpcrawl.row_types import SiteRow
from ftpcrawl.rows import RowWriter, plain


def list_sites(arguments: Arguments) -> None:
    with open_catalog(Options.load()) as catalog:
        rows = list(map(site_reports.row, registry.all_sites(catalog)))
    RowWriter(sys.stdout, SiteRow._fields, arguments.format).write(rows)


def show(arguments: Arguments) -> None:
    with open_catalog(Options.load()) as catalog:
        site = registry.find(catalog, arguments.site)
        summary, fields = site_reports.summary(site), ("status", "path", "reason")
        troubled = site_reports.incomplete(catalog, site)
        problems = ([each.get(field) for field in fields] for each in troubled)
        if arguments.format == "jsonl":
            summary["incomplete"] = [dict(zip(fields, row, strict=True)) for row in problems]
            print(json.dumps(summary, default=plain))
            return
        if arguments.format == "csv":
            RowWriter(sys.stdout, fields, "csv").write(list(problems))
            return
        for name, value in summary.items():
            if value not in (None, "", {}, []) and (name, value) != ("needs_crawl", False):
                print(printable(f"{name}: {_as_text(value)}"))
        if site.found_at:
            print(wording.move_offer(site))
        is_whole = site_reports.is_current(site)
        for status, path, reason in problems:
            is_whole = False
            print(printable(f"{status}: {path}: {reason or 'it has yet to be listed'}"))
        if is_whole:
            print("Every directory is complete.")


def check(arguments: Arguments) -> int:
    from ftpcrawl import reactor
    from ftpcrawl.operations.changes import watches
    from ftpcrawl.operations.sites import checks

    with open_catalog(Options.load()) as catalog:
        named = [registry.find(catalog, name) for name in arguments.sites] or checks.checkable(
            catalog
        )
        found = reactor.run(lambda: checks.check(catalog, named))
        watches.tell_of_states(catalog)
    rows = [(site.id, state.name, error) for site, (state, error) in zip(named, found, strict=True)]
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
