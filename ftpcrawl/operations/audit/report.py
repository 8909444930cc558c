"""The audit: one row for each site, and the paths behind its counts."""

import itertools
from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import NamedTuple

from ftpcrawl.catalog.db.connection import Catalog
from ftpcrawl.catalog.entries.stored_tree import StoredTree
from ftpcrawl.catalog.entries.writable import writable_folders
from ftpcrawl.catalog.sites import repository
from ftpcrawl.model.names import decode
from ftpcrawl.model.paths import ROOT
from ftpcrawl.model.sites import exposure, visibility
from ftpcrawl.model.sites.site import Site
from ftpcrawl.model.sites.traits import Handshake
from ftpcrawl.operations.audit.certificates import Certificate, read_certificate
from ftpcrawl.operations.audit.sensitive_names import Finder
from ftpcrawl.search.ranking.results import Results

WRITABLE = "writable folder"


class AuditRow(NamedTuple):
    """None means that no crawl has shown it."""

    site: str
    address: str
    state: str
    crawled: datetime | None
    anonymous: exposure.Answer
    tls: exposure.Encryption
    tls_version: str | None
    certificate_subject: str | None
    certificate_issuer: str | None
    certificate_expires: datetime | None
    certificate_fingerprint: str | None
    certificate_faults: str | None
    host_key: str | None
    greeting: str | None
    published: exposure.Audience
    writable_folders: int | None
    sensitive: int | None
    sensitive_published: int
    not_seen: str | None  # what the counts leave out, with "; " between the parts


class PathRow(NamedTuple):
    site: str
    kind: str  # of sensitive name, or WRITABLE
    path: str  # a member's follows its archive's
    size: int | None
    published: bool


class Audit:
    def __init__(self, catalog: Catalog, results: Results) -> None:
        self._catalog, self._finder = catalog, Finder(catalog, results)

    def rows(self, sites: Sequence[Site]) -> list[AuditRow]:
        """Return first those that show sensitive names to visitors, and then to anybody else."""
        everyone = repository.all_sites(self._catalog)
        anonymous = {exposure.server_of(s): s for s in everyone if not s.address.has_login}
        counts, shown = self._finder.counts(sites), self._finder.counts_shown(sites)
        rows = [
            self._row(
                site,
                exposure.anonymous_access(site, anonymous),
                counts.get(site.id, 0 if _has_entries(site) else None),
                shown.get(site.id, 0),
            )
            for site in sites
        ]
        return sorted(rows, key=_urgency)

    def paths(self, site: Site, limit: int | None = None) -> Iterator[PathRow]:
        """Yield its sensitive names and its writable folders, and at most `limit` of a kind."""
        shows = visibility.visibility(site, StoredTree(self._catalog, site).barriers()).shows
        for kind, hit in self._finder.found([site], limit):
            yield PathRow(site.id, kind, hit.path, hit.size, shows(hit.raw_path))
        for path in itertools.islice(writable_folders(self._catalog, site), limit):
            yield PathRow(site.id, WRITABLE, decode(path, site.charset), None, shows(path))

    def _row(
        self, site: Site, anonymous: exposure.Answer, sensitive: int | None, shown: int
    ) -> AuditRow:
        greeting, version, der, host_key = site.handshake or Handshake()
        certificate = read_certificate(der) if der else Certificate()
        writable = sum(1 for _ in writable_folders(self._catalog, site))
        return AuditRow(
            site=site.id,
            address=site.address.name,
            state=site.state.name,
            crawled=site.last_success,
            anonymous=anonymous,
            tls=exposure.encryption(site),
            tls_version=None if host_key else version,
            **{f"certificate_{name}": value for name, value in certificate._asdict().items()},
            host_key=host_key,
            greeting=decode(greeting, site.charset).rstrip("\r\n") or None,
            published=exposure.audience(site),
            writable_folders=writable or (0 if site.shows_modes else None),
            sensitive=sensitive,
            sensitive_published=shown,
            not_seen="; ".join(self._not_seen(site)) or None,
        )

    def _not_seen(self, site: Site) -> Iterator[str]:
        if not _has_entries(site):
            yield "its files, since no crawl has listed it"
            return
        if ROOT not in site.starts:
            yield "what is outside its start folders"
        if site.enforced_excludes:
            yield "what its excludes match"
        if count := StoredTree(self._catalog, site).count_incomplete():
            yield f"the folders that were not listed in full ({count:,})"
        if exposure.may_hide_dot_files(site):
            yield "names that begin with a dot, which web servers hide"
        if not site.looked_inside:
            yield "what is inside archives (crawl with --inside)"


def _has_entries(site: Site) -> bool:
    return bool(site.last_success or (site.totals and site.totals.files))


def _urgency(row: AuditRow) -> tuple[bool, ...]:
    is_open = row.anonymous == "yes"
    is_exposed = bool(row.sensitive or row.writable_folders)
    return not row.sensitive_published, not (is_open and is_exposed), not is_exposed
