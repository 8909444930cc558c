"""Add, list and try watches."""

import re
import tempfile
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from ftpcrawl.catalog.db.connection import Catalog
from ftpcrawl.catalog.sites import passwords, repository
from ftpcrawl.catalog.watches import repository as watches
from ftpcrawl.catalog.watches.repository import all_watches, find, remove, resume
from ftpcrawl.errors import FtpcrawlError, UsageError
from ftpcrawl.model import watch as rules
from ftpcrawl.model.clock import now
from ftpcrawl.model.positions import advance
from ftpcrawl.model.watch import Watch
from ftpcrawl.operations.changes import messages, receivers, selection
from ftpcrawl.operations.changes.delivery import (
    deliver,
    due,
    naming_receiver,
    tell_of_states,
    urls_of,
)
from ftpcrawl.operations.changes.fetching import PATH_OPTIONS, request_of
from ftpcrawl.operations.changes.health import with_health
from ftpcrawl.operations.changes.watched import Watched
from ftpcrawl.rows import Row

__all__ = [
    "all_watches",
    "deliver",
    "due",
    "find",
    "remove",
    "resume",
    "tell_of_states",
    "with_health",
]
FIELDS = ("name", "watches", "site", "action", "delivered", "failures", "error", "paused")


def add(catalog: Catalog, watch: Watch, urls: str | None) -> None:
    """Save a watch of all that happens from now on. `urls` have commas or spaces between them."""
    selection.check_name(watch.name)
    if watch.states and (watch.query or watch.only or watch.folder):
        raise UsageError("A watch of states takes no query or kind of change, and can only notify.")
    sites = repository.all_sites(catalog)
    hosts = {site.address.host for site in sites}
    # A receiver's URL is a secret, and the query is stored and shown as it is.
    if set(re.findall(r"\b(?!ftp)\w+://(?:[^/@]*@)?([^/:\s]*)", watch.query.lower())) - hosts:
        raise UsageError("The query has a URL in it; put --notify before that.")
    if not (watch.states or catalog.options.history_days):
        raise UsageError("A watch needs the history, but FTPCRAWL_HISTORY_DAYS is 0.")
    watch = replace(watch, site=Watched(catalog, watch).selection.filter.site)
    if urls is not None:
        each = list(dict.fromkeys(receivers.urls_in(urls))) or [""]
        schemes = ",".join(map(receivers.scheme_of, each))
        encrypted = passwords.encrypt(catalog.options, " ".join(each))
        watch = replace(watch, scheme=schemes, encrypted_url=encrypted)
    if watch.folder is not None:
        watch = _ready_to_fetch(watch)
    elif watch.get_options:
        raise UsageError(f"Give --get too, or leave out {_as_typed(watch.get_options)}.")
    watch = replace(rules.with_states(watch, sites), pending=(), positions=advance({}, sites)[1])
    watches.add(catalog, rules.with_open_servers(watch, sites, now()))


def row(watch: Watch) -> Row:
    what = "states" if watch.states else watch.query or "everything"
    if watch.only:
        what += f" ({', '.join(watch.only)})"
    actions = [f"get {watch.folder} {_as_typed(watch.get_options)}".strip()] if watch.folder else []
    actions += [f"notify {receiver}" for receiver in watch.receivers]
    return (
        watch.name,
        what,
        watch.site,
        ", ".join(actions),
        watch.delivered,
        watch.all_failures,
        watch.error,
        watch.paused,
    )


def _as_typed(options: Mapping[str, object]) -> str:
    words = []
    for name, value in options.items():
        words.append(("--no-" if value is False else "--") + name.replace("_", "-"))
        if not isinstance(value, bool):
            words.append(str(value))
    return " ".join(words)


def test(catalog: Catalog, watch: Watch) -> str:
    """Return what was tried, or raise FtpcrawlError if it could not deliver. It is recorded."""
    try:
        tried = _try(catalog, watch)
    except FtpcrawlError as error:
        watches.record_test(catalog, watch, str(error))
        raise
    watches.record_test(catalog, watch, None)
    return tried


def _try(catalog: Catalog, watch: Watch) -> str:
    Watched(catalog, watch)
    tried, errors = [], []
    if watch.folder:
        _ready_to_fetch(watch)
        tried.append("Its folder can be written.")
    for number, url in enumerate(urls_of(catalog, watch)):
        try:
            receivers.send(url, messages.notice(watch, "a test", "This watch can reach you."))
        except FtpcrawlError as error:
            errors.append(naming_receiver(watch, number, error))
    if errors:
        raise FtpcrawlError(" ".join(errors))
    if watch.receivers:
        tried.append("A test message was sent.")
    return " ".join(tried)


def _ready_to_fetch(watch: Watch) -> Watch:
    """Return it with absolute paths, for another process to use. They must be writable."""
    options = dict(watch.get_options)
    for name in set(options).intersection(PATH_OPTIONS):
        if options[name] == "-":
            raise UsageError("A watch has no standard output; name a file or a folder.")
        options[name] = str(Path(options[name]).expanduser().absolute())
    request = request_of(replace(watch, get_options=options))
    if request.manifest and request.manifest.is_dir():
        raise UsageError(f"--manifest takes a file, and {request.manifest} is a folder.")
    for folder in (request.backup_dir, request.manifest and request.manifest.parent):
        if folder:
            _writable(folder)
    return replace(watch, folder=str(_writable(request.to)), get_options=options)


def _writable(folder: Path) -> Path:
    path = folder.expanduser().absolute()
    try:
        path.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=path).close()
    except OSError as error:
        raise UsageError(f"Cannot write in {path}: {error.strerror}.") from None
    return path
