"""`ftpcrawl ranges`."""

import argparse
import sys

from ftpcrawl.catalog.db.connection import open_catalog
from ftpcrawl.catalog.jobs import job_queue, networks
from ftpcrawl.config.options import Options
from ftpcrawl.errors import UsageError
from ftpcrawl.model.ranges import parse_ports, parse_range, parse_ranges
from ftpcrawl.rows import Row, RowWriter


def declare(arguments: argparse.Namespace) -> None:
    own = parse_ranges(",".join(arguments.ranges))
    with open_catalog(Options.load()) as catalog:
        for network in own:
            networks.declare(catalog, network)
            print(f"Declared {network.text}.")
        job_queue.stop_forbidden_scans(catalog)


def add(arguments: argparse.Namespace) -> None:
    wanted, ports = parse_ranges(",".join(arguments.ranges)), parse_ports(arguments.ports or "21")
    excluded = parse_ranges(",".join(arguments.exclude_ranges))
    with open_catalog(Options.load()) as catalog:
        networks.check(catalog, wanted)
        for each in wanted:
            networks.save(catalog, each, ports, excluded)
            job_queue.stop_scan(catalog, each.text)  # it has the old ports and exclusions
            print(f"Saved {each.text}. The manager will scan it; `ftpcrawl ranges scan` does now.")


def list_ranges(arguments: argparse.Namespace) -> None:
    with open_catalog(Options.load()) as catalog:
        rows: list[Row] = [
            (n.text, "declared", n.size, None, None) for n in networks.declared(catalog)
        ]
        for saved in networks.saved(catalog):
            ports, excluded = ",".join(map(str, saved["ports"])), ",".join(saved["exclude_ranges"])
            rows.append(
                (saved["_id"], "saved", parse_range(saved["_id"]).size, ports, excluded or None)
            )
    fields = ("range", "kind", "addresses", "ports", "exclude_ranges")
    RowWriter(sys.stdout, fields, arguments.format).write(rows)


def remove(arguments: argparse.Namespace) -> None:
    text = parse_range(arguments.range).text
    with open_catalog(Options.load()) as catalog:
        if not networks.remove(catalog, text, is_declaration=arguments.declared):
            kind = (
                "declared"
                if arguments.declared
                else "saved (to withdraw a declaration, add --declared)"
            )
            raise UsageError(f"{text} is not {kind}.")
        if arguments.declared:
            job_queue.stop_forbidden_scans(catalog)
        else:
            job_queue.stop_scan(catalog, text)
    print(f"Removed {text}.")
