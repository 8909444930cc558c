"""Deliver what a watch has waiting: fetch its files, and then tell each of its receivers."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime

from ftpcrawl.catalog.db.connection import Catalog
from ftpcrawl.catalog.sites import passwords, repository
from ftpcrawl.catalog.sites.leases import is_leased
from ftpcrawl.catalog.watches import expiry
from ftpcrawl.catalog.watches import repository as watches
from ftpcrawl.errors import FtpcrawlError
from ftpcrawl.model import watch as rules
from ftpcrawl.model.positions import advance, missed_note, spans_between
from ftpcrawl.model.sites.site import Site
from ftpcrawl.model.watch import Backlog, News, Watch
from ftpcrawl.operations.changes import messages, receivers, waits
from ftpcrawl.operations.changes.fetching import fetch
from ftpcrawl.operations.changes.open_servers import with_finds
from ftpcrawl.operations.changes.watched import Watched


def due(catalog: Catalog, sites: Sequence[Site], at: datetime) -> list[Watch]:
    at_rest = [site for site in sites if not is_leased(site, at)]
    free = watches.free(catalog, at)
    waiting = waits.in_records(catalog, sites) if any(watch.states for watch in free) else []
    return [
        watch
        for watch in free
        if rules.is_due(watch, sites, at_rest, at)
        or (watch.states and not watch.paused and rules.new_waits(watch, waiting))
    ]


def deliver(catalog: Catalog, name: str) -> str | None:
    """Deliver what a watch has waiting, or return why that failed. It is then still waiting."""
    with watches.held(catalog, name) as watch:
        # A crawl that ends meanwhile finds the watch taken, and leaves its news to this process.
        while watch and not watch.paused:
            watch, had_news = _deliver_once(catalog, watch)
            if watch.error or not had_news:
                return watch.error
    return None


def tell_of_states(catalog: Catalog) -> dict[str, str]:
    """Deliver what a check has brought. Return why each watch of states that is behind is so."""
    for watch in due(catalog, repository.all_sites(catalog), catalog.server_time()):
        if watch.states:
            deliver(catalog, watch.name)
    running = (each for each in watches.all_watches(catalog) if each.states and not each.paused)
    return {watch.name: watch.error for watch in running if watch.error}


def urls_of(catalog: Catalog, watch: Watch) -> list[str]:
    if not watch.encrypted_url:
        return []
    return receivers.urls_in(passwords.decrypt(catalog.options, watch.encrypted_url))


def _deliver_once(catalog: Catalog, watch: Watch) -> tuple[Watch, bool]:
    """Return the watch as it has been saved, and whether it has delivered anything new."""
    sites, at = repository.all_sites(catalog), catalog.server_time()
    if watch.states:
        watch = _with_states(catalog, watch, sites, at)
    had_news = False
    try:
        urls = urls_of(catalog, watch)
        watch = replace(watch, scheme=",".join(url.partition("://")[0] for url in urls) or None)
        watched = Watched(catalog, watch)
        if watch.states:
            watch = with_finds(catalog, watch, sites, at)
    except FtpcrawlError as error:
        # The backlogs have failed too, so they rest as long as the watch does.
        backlogs = [each._replace(failures=each.failures + 1) for each in watch.backlogs]
        watch = replace(watch, backlogs=backlogs, failures=watch.failures + 1, error=str(error))
    else:
        watch, had_news = _move_on(catalog, watch, watched, sites, at)
        for backlog in watch.backlogs:
            watches.save(catalog, watch)  # so that a kill repeats at most one message
            watch, was_told = _tell(catalog, watch, watched, backlog, urls[backlog.receiver])
            had_news |= was_told
    if had_news and not watch.error:
        watch = replace(watch, delivered=at)
    watches.save(catalog, watch := replace(watch, tried=catalog.server_time()))
    return watch, had_news


def _with_states(catalog: Catalog, watch: Watch, sites: Sequence[Site], at: datetime) -> Watch:
    own = watch.sites_among(sites)
    being_crawled = {site.id for site in own if is_leased(site, at)}
    at_rest = [site for site in own if site.id not in being_crawled]
    waiting = [*waits.in_records(catalog, own), *waits.in_trees(catalog, at_rest)]
    return rules.with_waits(rules.with_states(watch, sites), waiting, being_crawled, at)


def _move_on(
    catalog: Catalog, watch: Watch, watched: Watched, sites: Sequence[Site], at: datetime
) -> tuple[Watch, bool]:
    """Fetch, and put the news into the backlogs. Return also whether any file was due."""
    at_rest = [site for site in watch.sites_among(sites) if not is_leased(site, at)]
    spans, positions = advance(watch.positions, at_rest)
    if not watch.folder:
        watch, news, had_files = replace(watch, failures=0, error=None), News(), False
    else:
        try:
            watch, news, had_files = fetch(catalog, watch, watched, spans)
        except FtpcrawlError as error:
            is_first = not watch.failures
            news = News([f"Its files could not be fetched, and will be tried again: {error}"])
            watch = replace(watch, failures=watch.failures + 1, error=str(error))
            news, positions, had_files = news if is_first else News(), watch.positions, False
        else:
            watch = replace(watch, failures=0)
            if missed := expiry.sites_with_missed(catalog, spans):
                watch = _with_error(watch, missed_note(missed))
    return rules.moved_on(watch, positions, news, len(watch.receivers)), had_files


def _tell(
    catalog: Catalog, watch: Watch, watched: Watched, backlog: Backlog, url: str
) -> tuple[Watch, bool]:
    """Send one receiver its backlog. Return also whether that took a message."""
    others = [each for each in watch.backlogs if each.receiver != backlog.receiver]
    spans = {} if watch.states else spans_between(backlog.positions, watch.positions)
    news = backlog.news
    if missed := expiry.sites_with_missed(catalog, spans):
        news = news.joined(News([missed_note(missed)]))
    try:
        if message := messages.message(catalog, watch, watched.changes(spans), news):
            receivers.send(url, message)
    except FtpcrawlError as error:
        left = [*others, backlog._replace(failures=backlog.failures + 1)]
        cause = naming_receiver(watch, backlog.receiver, error)
        return _with_error(replace(watch, backlogs=left), cause), False
    watch = replace(watch, backlogs=others)
    return _with_error(watch, missed_note(missed)) if missed else watch, bool(message)


def naming_receiver(watch: Watch, receiver: int, error: Exception) -> str:
    """Return the error, after its receiver's number and scheme if the watch has several."""
    shown = watch.receivers
    return f"URL {receiver + 1}, {shown[receiver]}: {error}" if len(shown) > 1 else str(error)


def _with_error(watch: Watch, error: str) -> Watch:
    if watch.error and error in watch.error:
        return watch
    return replace(watch, error=f"{watch.error} {error}" if watch.error else error)
