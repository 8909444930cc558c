"""`ftpcrawl ranges`."""

import sys

from ftpcrawl.cli.arguments import (
    AddRangesArguments,
    DeclareArguments,
    FormatArguments,
    RemoveRangeArguments,
)
from ftpcrawl.config.options import Options
from ftpcrawl.model.address_ranges import parse_ports, parse_range, parse_ranges
from ftpcrawl.operations.admin import scans
from ftpcrawl.operations.opening import open_catalog
from ftpcrawl.rows import Row, RowWriter


def declare(arguments: DeclareArguments) -> None:
    own = parse_ranges(",".join(arguments.ranges))
    with open_catalog(Options.load()) as catalog:
        scans.declare(catalog, own)
    for network in own:
        print(f"Declared {network.text}.")


def add(arguments: AddRangesArguments) -> None:
    wanted, ports = parse_ranges(",".join(arguments.ranges)), parse_ports(arguments.ports or "21")
    excluded = parse_ranges(",".join(arguments.exclude_ranges))
    with open_catalog(Options.load()) as catalog:
        scans.add(catalog, wanted, ports, excluded, is_saved=True, is_scanned_now=False)
    for each in wanted:
        print(f"Saved {each.text}. The manager will scan it; `ftpcrawl ranges scan` does now.")


def list_ranges(arguments: FormatArguments) -> None:
    with open_catalog(Options.load()) as catalog:
        rows: list[Row] = [
            (n.text, "declared", n.size, None, None) for n in scans.declared(catalog)
        ]
        for saved in scans.saved(catalog):
            ports, excluded = ",".join(map(str, saved.ports)), ",".join(saved.exclude_ranges)
            size = parse_range(saved.text).size
            rows.append((saved.text, "saved", size, ports, excluded or None))
    fields = ("range", "kind", "addresses", "ports", "exclude_ranges")
    RowWriter(sys.stdout, fields, arguments.format).write(rows)


def remove(arguments: RemoveRangeArguments) -> None:
    text = parse_range(arguments.range).text
    with open_catalog(Options.load()) as catalog:
        if arguments.declared:
            scans.withdraw(catalog, text)
        else:
            scans.forget(catalog, text)
    print(f"Removed {text}.")
