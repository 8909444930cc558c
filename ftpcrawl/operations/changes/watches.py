"""Add, list and try watches, and deliver what they have waiting."""

import re
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import datetime
from pathlib import Path

from ftpcrawl import worker
from ftpcrawl.catalog.db.connection import Catalog, Document
from ftpcrawl.catalog.entries import history
from ftpcrawl.catalog.entries.documents import raw_path
from ftpcrawl.catalog.entries.stored_tree import StoredTree
from ftpcrawl.catalog.sites import passwords, repository
from ftpcrawl.catalog.sites.leases import is_leased
from ftpcrawl.catalog.watches import expiry
from ftpcrawl.catalog.watches import repository as watches
from ftpcrawl.catalog.watches.repository import all_watches, find, remove, resume
from ftpcrawl.errors import FtpcrawlError, UsageError
from ftpcrawl.model import watch as rules
from ftpcrawl.model.entries import DIR, LINK
from ftpcrawl.model.names import printable
from ftpcrawl.model.positions import advance, missed_note
from ftpcrawl.model.sites.site import Site
from ftpcrawl.model.sites.wording import counted
from ftpcrawl.model.watch import Watch
from ftpcrawl.operations import tasks
from ftpcrawl.operations.changes import messages, selection
from ftpcrawl.operations.changes.messages import digest
from ftpcrawl.operations.files.requests import Request
from ftpcrawl.rows import Row

__all__ = ["all_watches", "find", "remove", "resume"]
Spans = dict[str, history.Span]
_MOST_OWED, _MOST_LINKS = 1_000, 10_000
FIELDS = ("name", "watches", "site", "action", "delivered", "failures", "error", "paused")


def add(catalog: Catalog, watch: Watch, url: str | None) -> None:
    """Save a watch of all that happens from now on. It notifies `url`, unless it has a folder."""
    selection.check_name(watch.name)
    if watch.states and (watch.query or watch.only or watch.folder):
        raise UsageError("A watch of states takes no query or kind of change, and can only notify.")
    if re.search(r"\b(?!ftp)\w+://", watch.query):
        raise UsageError("The query has a URL in it; put --notify before that.")
    if not (watch.states or catalog.options.history_days):
        raise UsageError("A watch needs the history, but FTPCRAWL_HISTORY_DAYS is 0.")
    watch = replace(watch, site=_selection(catalog, watch).filter.site)
    if url is not None:
        scheme = messages.scheme_of(url)
        watch = replace(watch, scheme=scheme, encrypted_url=passwords.encrypt(catalog.options, url))
    else:
        watch = replace(watch, folder=str(_writable(watch.folder or "")))
    sites = repository.all_sites(catalog)
    watch = replace(rules.with_states(watch, sites), pending=(), positions=advance({}, sites)[1])
    watches.add(catalog, watch)


def row(watch: Watch) -> Row:
    what = "states" if watch.states else watch.query or "everything"
    if watch.only:
        what += f" ({', '.join(watch.only)})"
    action = f"get {watch.folder}" if watch.folder else f"notify {watch.scheme}://***"
    return (
        watch.name,
        what,
        watch.site,
        action,
        watch.delivered,
        watch.all_failures,
        watch.error,
        watch.paused,
    )


def test(catalog: Catalog, watch: Watch) -> str:
    """Return a sentence on what was tried, or raise FtpcrawlError if it could not deliver."""
    _selection(catalog, watch)
    if watch.folder:
        _writable(watch.folder)
        return "Its folder can be written."
    _notify(catalog, watch, "a test", ["This watch can reach you."])
    return "A test message was sent."


def due(catalog: Catalog, sites: Sequence[Site], at: datetime) -> list[Watch]:
    at_rest = [site for site in sites if not is_leased(site, at)]
    return [watch for watch in watches.free(catalog, at) if rules.is_due(watch, sites, at_rest, at)]


def deliver(catalog: Catalog, name: str) -> str | None:
    """Deliver what a watch has waiting, or return why that failed. It is then still waiting."""
    with watches.held(catalog, name) as watch:
        # A crawl that ends meanwhile finds the watch taken, and leaves its news to this process.
        while watch and not watch.paused:
            watch, had_news = _deliver_once(catalog, watch)
            watches.save(catalog, watch)
            if not had_news:
                return watch.error
    return None


def _deliver_once(catalog: Catalog, watch: Watch) -> tuple[Watch, bool]:
    """Return the watch afterwards, and whether it has delivered anything new."""
    sites, at = repository.all_sites(catalog), catalog.server_time()
    if watch.states:
        watch = rules.with_states(watch, sites)
        watches.save(catalog, watch)
    at_rest = [site for site in watch.sites_among(sites) if not is_leased(site, at)]
    spans, positions = advance(watch.positions, at_rest)
    deliver_by = _tell_states if watch.states else _fetch if watch.folder else _tell_changes
    missed = [] if watch.states else expiry.sites_with_missed(catalog, spans)
    try:
        if missed and not watch.folder:
            _notify(catalog, watch, "some changes have expired", [missed_note(missed)])
        watch, had_news = deliver_by(catalog, watch, spans)
    except FtpcrawlError as error:
        watch, had_news = replace(watch, failures=watch.failures + 1, error=str(error)), False
    else:
        watch = replace(watch, positions=positions, failures=0)
        watch = replace(watch, delivered=at) if had_news else watch
        if missed:  # another round would clear the error before anybody saw it
            watch, had_news = replace(watch, error=missed_note(missed)), False
    return replace(watch, tried=catalog.server_time()), had_news


def tell_of_states(catalog: Catalog) -> None:
    """Deliver what a check has brought. A failure stays on its watch, to be tried again."""
    for watch in due(catalog, repository.all_sites(catalog), catalog.server_time()):
        if watch.states:
            deliver(catalog, watch.name)


def _tell_states(catalog: Catalog, watch: Watch, _: Spans) -> tuple[Watch, bool]:
    if lines := watch.pending:
        several = counted(len(lines), "change") + " of state"
        _notify(
            catalog, watch, lines[0].partition("UTC: ")[2] if len(lines) == 1 else several, lines
        )
    return replace(watch, pending=(), error=None), bool(lines)


def _tell_changes(catalog: Catalog, watch: Watch, spans: Spans) -> tuple[Watch, bool]:
    if news := digest(catalog, _changes(catalog, watch, spans)):
        _notify(catalog, watch, *news)
    return replace(watch, error=None), bool(news)


def _fetch(catalog: Catalog, watch: Watch, spans: Spans) -> tuple[Watch, bool]:
    new = [
        (each["site"], raw_path(each), each["type"]) for each, _ in _changes(catalog, watch, spans)
    ]
    sites = {site.id: site for site in repository.all_sites(catalog)}
    # A link has no change of its own when the file behind it is rewritten.
    doubted = [link for link in watch.links if link[0] in spans]
    again = [
        (site, path, entry.type)
        for site, path, _ in (*watch.owed, *doubted)
        if site in sites
        and (entry := StoredTree(catalog, sites[site]).entry(path))
        and entry.type != DIR
    ]
    failure: str | None = None
    failed: list[tasks.ChangedFile] = []
    if new or again:
        request = Request(Path(watch.folder or ""))
        failure, failed = worker.call(tasks.get_changed, catalog.options, request, [*new, *again])
    if failure and not 0 < len(failed) <= _MOST_OWED:
        raise FtpcrawlError(failure)
    if not watch.only or history.CHANGED in watch.only:
        others = [link for link in watch.links if link[0] not in spans]
        links = {
            (site, path, kind): None for site, path, kind in (*others, *again, *new) if kind == LINK
        }
        watch = replace(watch, links=list(links)[-_MOST_LINKS:])
    return replace(watch, owed=failed, error=failure), bool(new) and not failure


def _changes(catalog: Catalog, watch: Watch, spans: Spans) -> Iterator[tuple[Document, Row]]:
    wanted = _selection(catalog, watch)
    return selection.selected(catalog, wanted, history.between(catalog, wanted.filter, spans))


def _selection(catalog: Catalog, watch: Watch) -> selection.Selection:
    is_list = watch.folder is not None
    return selection.select(catalog, watch.query, watch.site, only=watch.only, only_present=is_list)


def _notify(catalog: Catalog, watch: Watch, summary: str, lines: Sequence[str]) -> None:
    url = passwords.decrypt(catalog.options, watch.encrypted_url or b"")
    messages.send(
        url, printable(f"ftpcrawl {watch.name}: {summary}"), "\n".join(map(printable, lines))
    )


def _writable(folder: str) -> Path:
    path = Path(folder).expanduser().absolute()
    try:
        path.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=path).close()
    except OSError as error:
        raise UsageError(f"Cannot write in {path}: {error.strerror}.") from None
    return path
