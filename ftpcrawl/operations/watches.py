"""Add, list and try watches, and deliver what they have waiting."""

import re
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from pathlib import Path

from ftpcrawl import worker
from ftpcrawl.catalog.db.connection import Catalog
from ftpcrawl.catalog.entries import history
from ftpcrawl.catalog.entries.documents import raw_path
from ftpcrawl.catalog.sites import passwords, repository
from ftpcrawl.catalog.sites.leases import is_leased
from ftpcrawl.catalog.watches import repository as watches
from ftpcrawl.catalog.watches.repository import all_watches, find, remove
from ftpcrawl.errors import FtpcrawlError, UsageError
from ftpcrawl.model import watch as rules
from ftpcrawl.model.names import printable
from ftpcrawl.model.positions import advance
from ftpcrawl.model.site import Site
from ftpcrawl.model.watch import Watch
from ftpcrawl.model.wording import counted
from ftpcrawl.operations import changes, notifying
from ftpcrawl.operations.digest import digest
from ftpcrawl.operations.requests import Request
from ftpcrawl.rows import Row

__all__ = ["all_watches", "find", "remove"]
FIELDS = ("name", "watches", "site", "action", "delivered", "failures", "error")


def add(catalog: Catalog, watch: Watch, url: str | None) -> None:
    """Save a watch of all that happens from now on. It notifies `url`, unless it has a folder."""
    changes.check_name(watch.name)
    if watch.states and (watch.query or watch.only or watch.folder):
        raise UsageError("A watch of states has no query and no --only, and it notifies.")
    if re.search(r"\b(?!ftp)\w+://", watch.query):
        raise UsageError("The query has a URL in it; put --notify before that.")
    if not (watch.states or catalog.options.history_days):
        raise UsageError("A watch needs the history, but FTPCRAWL_HISTORY_DAYS is 0.")
    watch = replace(watch, site=_selection(catalog, watch).filter.site)
    if url is not None:
        scheme = notifying.scheme_of(url)
        watch = replace(watch, scheme=scheme, password=passwords.encrypt(catalog.options, url))
    else:
        watch = replace(watch, folder=str(_writable(watch.folder or "")))
    sites = repository.all_sites(catalog)
    watch = replace(rules.with_states(watch, sites), pending=(), positions=advance({}, sites)[1])
    watches.add(catalog, watch)


def row(watch: Watch) -> Row:
    what = "states" if watch.states else watch.query or "everything"
    what += f" ({', '.join(watch.only)})" * bool(watch.only)
    action = f"get {watch.folder}" if watch.folder else f"notify {watch.scheme}://***"
    return watch.name, what, watch.site, action, watch.delivered, watch.failures, watch.error


def test(catalog: Catalog, watch: Watch) -> None:
    """Raise FtpcrawlError unless it could deliver."""
    _selection(catalog, watch)
    if watch.folder:
        _writable(watch.folder)
    else:
        _notify(catalog, watch, "a test", ["This watch can reach you."])


def due(catalog: Catalog, sites: Sequence[Site], at: datetime) -> list[Watch]:
    at_rest = [site for site in sites if not is_leased(site, at)]
    return [watch for watch in watches.free(catalog, at) if rules.is_due(watch, sites, at_rest, at)]


def deliver(catalog: Catalog, name: str) -> str | None:
    """Deliver what a watch has waiting, or return why that failed. It is then still waiting."""
    with watches.held(catalog, name) as watch:
        # A crawl that ends meanwhile finds the watch taken, and leaves its news to this process.
        while watch:
            watch, had_news = _deliver_once(catalog, watch)
            watches.save(catalog, watch)
            if not had_news:
                return watch.error
    return None


def _deliver_once(catalog: Catalog, watch: Watch) -> tuple[Watch, bool]:
    sites, at = repository.all_sites(catalog), catalog.server_time()
    if watch.states:
        watches.save(catalog, watch := rules.with_states(watch, sites))
    at_rest = [site for site in watch.sites_among(sites) if not is_leased(site, at)]
    spans, positions = advance(watch.positions, at_rest)
    try:
        had_news = _tell_states(catalog, watch) if watch.states else _act(catalog, watch, spans)
    except FtpcrawlError as error:
        tried = catalog.server_time()
        return replace(watch, failures=watch.failures + 1, error=str(error), tried=tried), False
    watch = replace(watch, positions=positions, pending=(), failures=0, error=None)
    return replace(watch, delivered=at if had_news else watch.delivered), had_news


def tell_of_states(catalog: Catalog) -> None:
    """Deliver what a check has brought. A failure stays on its watch, to be tried again."""
    for watch in due(catalog, repository.all_sites(catalog), catalog.server_time()):
        if watch.states:
            deliver(catalog, watch.name)


def _tell_states(catalog: Catalog, watch: Watch) -> bool:
    if watch.pending:
        _notify(catalog, watch, f"{counted(len(watch.down), 'site')} down", watch.pending)
    return bool(watch.pending)


def _act(catalog: Catalog, watch: Watch, spans: dict[str, history.Span]) -> bool:
    """Return whether there was anything to deliver."""
    wanted = _selection(catalog, watch)
    found = changes.selected(catalog, wanted, history.between(catalog, wanted.filter, spans))
    if not watch.folder:
        if news := digest(catalog, found):
            _notify(catalog, watch, *news)
        return bool(news)
    if files := [(each["site"], raw_path(each), each["type"]) for each, _ in found]:
        task, request = "ftpcrawl.operations.tasks.get_changed", Request(Path(watch.folder))
        (failure,) = worker.messages(task, catalog.options, request, files)
        if failure:
            raise FtpcrawlError(failure)
    return bool(files)


def _selection(catalog: Catalog, watch: Watch) -> changes.Selection:
    is_list = watch.folder is not None
    return changes.select(catalog, watch.query, watch.site, only=watch.only, only_present=is_list)


def _notify(catalog: Catalog, watch: Watch, summary: str, lines: Sequence[str]) -> None:
    url = passwords.decrypt(catalog.options, watch.password or b"")
    notifying.send(url, f"ftpcrawl {watch.name}: {summary}", "\n".join(map(printable, lines)))


def _writable(folder: str) -> Path:
    path = Path(folder).expanduser().absolute()
    try:
        path.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=path).close()
    except OSError as error:
        raise UsageError(f"Cannot write in {path}: {error.strerror}.") from None
    return path
