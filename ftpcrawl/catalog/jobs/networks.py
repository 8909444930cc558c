"""The operator's declared networks, and saved ranges to scan."""

from collections.abc import Sequence

from ftpcrawl.catalog.db.connection import Catalog
from ftpcrawl.model.address_ranges import Range, check_allowed, parse_range
from ftpcrawl.model.clock import now
from ftpcrawl.model.jobs import SavedRange


def declared(catalog: Catalog) -> list[Range]:
    return [parse_range(network["_id"]) for network in catalog.database.networks.find().sort("_id")]


def declare(catalog: Catalog, network: Range) -> None:
    catalog.database.networks.replace_one({"_id": network.text}, {}, upsert=True)


def saved(catalog: Catalog) -> list[SavedRange]:
    return [
        SavedRange(
            each["_id"],
            each["ports"],
            each["exclude_ranges"],
            each.get("scanned"),
            each.get("error"),
        )
        for each in catalog.database.ranges.find().sort("_id")
    ]


def check(catalog: Catalog, scans: Sequence[tuple[Range, Sequence[int]]]) -> None:
    """Raise UsageError unless each range may be scanned on its ports."""
    own = declared(catalog)
    for wanted, ports in scans:
        check_allowed(wanted, own, len(ports))


def save(catalog: Catalog, scanned: Range, ports: list[int], excluded: Sequence[Range]) -> None:
    fields = {"ports": ports, "exclude_ranges": [each.text for each in excluded]}
    catalog.database.ranges.replace_one({"_id": scanned.text}, fields, upsert=True)


def record_scan(catalog: Catalog, text: str, error: str | None = None) -> None:
    catalog.database.ranges.update_one({"_id": text}, {"$set": {"scanned": now(), "error": error}})


def remove(catalog: Catalog, text: str, *, is_declaration: bool) -> bool:
    collection = catalog.database.networks if is_declaration else catalog.database.ranges
    return bool(collection.delete_one({"_id": text}).deleted_count)
