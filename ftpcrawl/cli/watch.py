"""`ftpcrawl watch`."""

import sys

from ftpcrawl.cli.arguments import Arguments
from ftpcrawl.cli.prompts import read_password
from ftpcrawl.config.options import Options
from ftpcrawl.errors import UsageError
from ftpcrawl.model.names import printable
from ftpcrawl.model.watch import Watch
from ftpcrawl.operations.changes import watches
from ftpcrawl.operations.opening import open_catalog
from ftpcrawl.rows import RowWriter


def add(arguments: Arguments) -> None:
    if (arguments.notify is None) == (arguments.get is None):
        raise UsageError("Give either --notify or --get; see `ftpcrawl watch add --help`.")
    url = read_password() if arguments.notify == "-" else arguments.notify
    query, only = " ".join(word.strip() for word in arguments.query), arguments.only or ()
    watch = Watch(
        arguments.name, query, arguments.site, only, arguments.states, folder=arguments.get
    )
    with open_catalog(Options.load()) as catalog:
        watches.add(catalog, watch, url and url.strip())


def list_watches(arguments: Arguments) -> None:
    with open_catalog(Options.load()) as catalog:
        rows = list(map(watches.row, watches.all_watches(catalog)))
    RowWriter(sys.stdout, watches.FIELDS, arguments.format).write(rows)


def remove(arguments: Arguments) -> None:
    with open_catalog(Options.load()) as catalog:
        watches.remove(catalog, watches.find(catalog, arguments.name))


def test(arguments: Arguments) -> None:
    with open_catalog(Options.load()) as catalog:
        print(watches.test(catalog, watches.find(catalog, arguments.name)))


def run(arguments: Arguments) -> int:
    status = 0
    with open_catalog(Options.load()) as catalog:
        named = [watches.find(catalog, name) for name in arguments.names]
        # Messages first, since a download may take hours.
        for watch in sorted(named or watches.all_watches(catalog), key=lambda w: bool(w.folder)):
            if error := watches.deliver(catalog, watch.name):
                print(printable(f"The watch {watch.name} failed: {error}"), file=sys.stderr)
                status = 1
    return status
