"""`ftpcrawl audit`."""

import sys
from collections.abc import Iterator

from ftpcrawl.cli.arguments import AuditArguments
from ftpcrawl.cli.commands.index import current_index
from ftpcrawl.config.options import Options
from ftpcrawl.model.names import printable
from ftpcrawl.operations.audit.report import Audit, AuditRow, PathRow
from ftpcrawl.operations.opening import open_catalog
from ftpcrawl.operations.sites import registry
from ftpcrawl.rows import RowWriter, plain

_SHOWN_OF_A_KIND = 10
_TLS = {
    "used": "used by crawls",
    "offered": "offered, but not required",
    "announced": "announced, but not seen to work; `ftpcrawl sites check` tries it",
    "none": "none",
    "ssh": "none, but SSH encrypts it",
    "unknown": "unknown",
}


def audit(arguments: AuditArguments) -> None:
    with open_catalog(Options.load()) as catalog:
        named = [registry.find(catalog, name) for name in arguments.sites]
        sites = {site.id: site for site in named or registry.all_sites(catalog)}
        report = Audit(catalog, current_index(catalog).results)
        rows = report.rows(list(sites.values()))

        def paths(row: AuditRow, limit: int | None = None) -> Iterator[PathRow]:
            if row.sensitive or row.writable_folders:
                yield from report.paths(sites[row.site], limit)

        if arguments.paths:
            writer = RowWriter(sys.stdout, PathRow._fields, arguments.format)
            writer.write_all(path for row in rows for path in paths(row))
        elif arguments.format != "table":
            RowWriter(sys.stdout, AuditRow._fields, arguments.format).write(rows)
        else:
            for row in rows:
                _print(row, list(paths(row, _SHOWN_OF_A_KIND)))
    if not sites:
        print("There is no site yet; crawl one, or scan a range.", file=sys.stderr)


def _print(row: AuditRow, paths: list[PathRow]) -> None:
    print(printable(row.site if row.site == row.address else f"{row.site} at {row.address}"))
    for label, value in _facts(row):
        print(printable(f"  {label:<18}{value}"))
    for each in paths:
        print(printable(f"    {each.kind}: {each.path}{' (published)' * each.published}"))
    if more := (row.sensitive or 0) + (row.writable_folders or 0) - len(paths):
        print(f"    and {more:,} more, which --paths lists")
    print()


def _facts(row: AuditRow) -> Iterator[tuple[str, object]]:
    yield "state", row.state + (f", crawled {plain(row.crawled)}" if row.crawled else "")
    yield "anonymous access", row.anonymous
    yield "TLS", _TLS[row.tls] + (f" ({row.tls_version})" if row.tls_version else "")
    if row.certificate_fingerprint:
        faults = f" ({row.certificate_faults})" if row.certificate_faults else ""
        yield "certificate", (row.certificate_subject or "") + faults
        if row.certificate_expires:
            yield "", f"from {row.certificate_issuer}, until {row.certificate_expires:%Y-%m-%d}"
        yield "", f"SHA-256 {row.certificate_fingerprint}"
    if row.host_key:
        yield "host key", row.host_key
    for number, line in enumerate((row.greeting or "unknown").splitlines()):
        yield "" if number else "greeting", line
    yield "published", "some folders" if row.published == "folders" else row.published
    for part in row.not_seen.split("; ") if row.not_seen else ():
        yield "not seen", part
    yield "writable folders", _number(row.writable_folders)
    shown = f", {row.sensitive_published:,} published" if row.sensitive_published else ""
    yield "sensitive names", _number(row.sensitive) + shown


def _number(count: int | None) -> str:
    return "unknown" if count is None else f"{count:,}"
