"""Declare networks, and save, scan and forget ranges."""

from collections import Counter
from collections.abc import Sequence

from ftpcrawl.catalog.db.connection import Catalog
from ftpcrawl.catalog.jobs import job_queue, networks
from ftpcrawl.catalog.jobs.crawls import latest_scans
from ftpcrawl.catalog.jobs.networks import declared, saved
from ftpcrawl.errors import UsageError
from ftpcrawl.model.address_ranges import Range, parse_range

__all__ = ["declared", "latest_scans", "saved"]


def declare(catalog: Catalog, own: Sequence[Range]) -> None:
    for network in own:
        networks.declare(catalog, network)
    _stop_forbidden_scans(catalog)


def withdraw(catalog: Catalog, text: str) -> None:
    if not networks.remove(catalog, text, is_declaration=True):
        raise UsageError(f"{text} is not declared.")
    _stop_forbidden_scans(catalog)


def add(
    catalog: Catalog,
    wanted: Sequence[Range],
    ports: list[int],
    excluded: list[Range],
    *,
    is_saved: bool,
    is_scanned_now: bool,
) -> None:
    """Save ranges for the manager to scan, or queue their scan, or both: all of them or none."""
    if not wanted:
        raise UsageError("Give a range to scan.")
    networks.check(catalog, [(each, ports) for each in wanted])
    for each in wanted:
        if is_saved:
            networks.save(catalog, each, ports, excluded)
        stop_scan(catalog, each.text)  # it has the old ports and exclusions
        if is_scanned_now:
            job_queue.queue_scan(catalog, each, ports, excluded, is_saved=is_saved)


def forget(catalog: Catalog, text: str) -> None:
    if not networks.remove(catalog, text, is_declaration=False):
        raise UsageError(f"{text} is not saved (to withdraw a declaration, add --declared).")
    stop_scan(catalog, text)


def stop_scan(catalog: Catalog, text: str) -> None:
    job_queue.stop_scan(catalog, text)


def slices_left(catalog: Catalog) -> Counter[str]:
    """Return how many jobs each range that is being scanned has still to run."""
    return Counter(job.scan.range for job in job_queue.all_jobs(catalog) if job.scan)


def _stop_forbidden_scans(catalog: Catalog) -> None:
    """Such a scan would be refused and retried for ever."""
    for text in slices_left(catalog):
        try:
            networks.check(catalog, [(parse_range(text), ())])
        except UsageError:
            stop_scan(catalog, text)
