"""`ftpcrawl changes` and `ftpcrawl watch`."""

import sys
from operator import attrgetter

from ftpcrawl.cli.arguments import (
    AddWatchArguments,
    ChangesArguments,
    FormatArguments,
    NameArguments,
    RunWatchesArguments,
)
from ftpcrawl.cli.terminal import read_password
from ftpcrawl.config.options import Options
from ftpcrawl.errors import UsageError
from ftpcrawl.model.names import printable
from ftpcrawl.model.sites.wording import failed_watch_note
from ftpcrawl.model.watch import Watch
from ftpcrawl.operations.changes import watches
from ftpcrawl.operations.changes.selection import reading, select
from ftpcrawl.operations.opening import open_catalog
from ftpcrawl.row_types import ChangeRow
from ftpcrawl.rows import RowWriter

_TABLE_FIELDS = ("at", "change", "type", "size", "site", "path", "old_size")


def changes(arguments: ChangesArguments) -> None:
    fields = _TABLE_FIELDS if arguments.format == "table" else ChangeRow._fields
    writer, cells = RowWriter(sys.stdout, fields, arguments.format), attrgetter(*fields)
    with open_catalog(Options.load()) as catalog:
        query, is_list = " ".join(arguments.query), arguments.format == "urls"
        wanted = select(
            catalog,
            query,
            arguments.site,
            arguments.path,
            arguments.since,
            arguments.until,
            arguments.only,
            only_present=is_list,
        )
        with reading(catalog, wanted, arguments.cursor) as rows:
            writer.write_all(map(cells, rows))
    if remark := writer.remark():
        print(remark, file=sys.stderr)


def add_watch(arguments: AddWatchArguments) -> None:
    if not arguments.notify and arguments.get is None:
        raise UsageError("Give --notify or --get, or both; see `ftpcrawl watch add --help`.")
    urls = [read_password() if url == "-" else url for url in arguments.notify]
    query = " ".join(word.strip() for word in arguments.query)
    for_get = {
        "verify": arguments.verify,
        "strict": arguments.strict or None,
        "prune": arguments.prune or None,
        "backup_dir": arguments.backup_dir,
        "manifest": arguments.manifest,
        "limit_rate": arguments.limit_rate,
    }
    watch = Watch(
        arguments.name,
        query,
        arguments.site,
        arguments.only,
        arguments.states,
        folder=arguments.get,
        get_options={name: value for name, value in for_get.items() if value is not None},
    )
    with open_catalog(Options.load()) as catalog:
        watches.add(catalog, watch, " ".join(urls) if urls else None)


def list_watches(arguments: FormatArguments) -> None:
    with open_catalog(Options.load()) as catalog:
        rows = list(map(watches.row, watches.with_health(catalog)))
    RowWriter(sys.stdout, watches.FIELDS, arguments.format).write(rows)


def remove_watch(arguments: NameArguments) -> None:
    with open_catalog(Options.load()) as catalog:
        watches.remove(catalog, watches.find(catalog, arguments.name))


def test_watch(arguments: NameArguments) -> None:
    with open_catalog(Options.load()) as catalog:
        print(watches.test(catalog, watches.find(catalog, arguments.name)))


def resume_watches(arguments: RunWatchesArguments) -> None:
    with open_catalog(Options.load()) as catalog:
        named = [watches.find(catalog, name) for name in arguments.names]
        for watch in named or watches.all_watches(catalog):
            watches.resume(catalog, watch)


def run_watches(arguments: RunWatchesArguments) -> int:
    status = 0
    with open_catalog(Options.load()) as catalog:
        named = [watches.find(catalog, name) for name in arguments.names]
        # Messages first, since a download may take hours.
        for watch in sorted(named or watches.all_watches(catalog), key=lambda w: bool(w.folder)):
            if watch.paused:
                advice = f"`ftpcrawl watch resume {watch.name}` lets it deliver"
                print(printable(f"The watch {watch.name} is paused; {advice}."), file=sys.stderr)
                if named:
                    status = 1
            elif error := watches.deliver(catalog, watch.name):
                print(failed_watch_note(watch.name, error), file=sys.stderr)
                status = 1
    return status
