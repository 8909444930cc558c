"""Add, edit, move, publish and remove sites. Each change is saved whole or not at all."""

import itertools
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from typing import NamedTuple

from ftpcrawl.catalog import moved_sites
from ftpcrawl.catalog.db.connection import Catalog
from ftpcrawl.catalog.entries.stored_tree import StoredTree
from ftpcrawl.catalog.jobs import job_queue
from ftpcrawl.catalog.sites import logins, repository
from ftpcrawl.catalog.sites.repository import all_sites, find, locate
from ftpcrawl.catalog.stored_links import stored_links
from ftpcrawl.catalog.watches.repository import all_watches
from ftpcrawl.catalog.writing import purging, recoding, starts
from ftpcrawl.config.categories import Categories
from ftpcrawl.config.options import AUTO
from ftpcrawl.errors import UsageError
from ftpcrawl.model.bases import NO_BASE, Base
from ftpcrawl.model.clock import now
from ftpcrawl.model.names import CharsetGuess
from ftpcrawl.model.paths import ROOT, Link, outermost, overlap
from ftpcrawl.model.sites import editing, removal, roots, schedule, visibility
from ftpcrawl.model.sites.purge import Purge
from ftpcrawl.model.sites.site import Site
from ftpcrawl.model.sites.state import REPLACED
from ftpcrawl.model.urls import Address, Location, parse_url, path_text
from ftpcrawl.operations.sites import deletion
from ftpcrawl.operations.sites.edits import Edit, with_folder
from ftpcrawl.operations.sites.naming import whole_site

__all__ = ["all_sites", "find", "locate"]


class Outcome(NamedTuple):
    site: Site
    excluded: dict[str, int]  # how many entries each new exclude removes
    unseen: list[bytes]  # folders that were published, but of which visitors see nothing yet
    is_deleting: bool  # entries are hidden, and are being deleted behind
    watches: Sequence[str] = ()  # that name the site, if it was removed
    is_made_private: bool = False  # by a move, unasked
    is_worth_a_try: bool = False  # it was down, and now has another login or address


def add(catalog: Catalog, address: Address, edit: Edit) -> Outcome:
    """Register a site and put it on a schedule. To one that exists, the starts are added."""
    known = repository.at_address(catalog, address)
    edit = _checked(catalog, known, edit) if known else edit
    rule = _rule(catalog, known, replace(edit, address=address), roots.with_chosen)

    def scheduled(site: Site) -> Site:
        return rule(editing.added(site, now()))

    return _follow_up(catalog, known, repository.register(catalog, address, scheduled), edit)


def add_url(catalog: Catalog, location: Location, edit: Edit) -> Outcome:
    """Add a server's folder, and the edit's starts, to the site that has it or to a new one."""
    location = repository.on_its_site(catalog, location)
    return add(catalog, location.address, replace(edit, starts=with_folder(location, edit.starts)))


def edit(catalog: Catalog, site: Site, edit: Edit) -> Outcome:
    """Change a site. The starts replace its own, and another address moves it."""
    edit = _checked(catalog, site, edit, replaces_starts=True)
    roots.check_inside((edit.address or site.address).base, edit.starts or site.starts)
    if edit.address and edit.address.name != site.address.name:
        _make_way(catalog, site, edit.address)
    rule = _rule(catalog, site, edit, roots.with_only)

    def edited(stored: Site) -> Site:
        if edit.address and not stored.address.is_at(site.address):
            raise UsageError(f"{site.id} has just been moved.")
        moved = rule(stored.moved_to(edit.address or stored.address, now()))
        if moved.address.family != stored.address.family:
            moved = visibility.keeping_audience(moved, stored_links(catalog, site.id))
        return visibility.after_move(moved, stored.address) if edit.published is None else moved

    outcome = _follow_up(catalog, site, _change(catalog, site, edited), edit)
    is_withdrawn = bool(site.published) and not outcome.site.published
    return outcome._replace(is_made_private=is_withdrawn and edit.published is None)


def move(catalog: Catalog, site: Site, to: Location, folder: bytes = ROOT) -> Outcome:
    """Say that the site, or the folder that is all of it, is now at this place on a server."""
    base = Base(StoredTree(catalog, site).spelled(folder), to.path)
    return edit(catalog, site, Edit(address=site.address.moved_to(replace(to.address, base=base))))


def move_to_where_found(catalog: Catalog, site: Site) -> Outcome:
    if not site.found_at:
        raise UsageError("No scan has found this site at another address.")
    return move(catalog, site, parse_url(site.found_at))


def save(catalog: Catalog, old: Site | None, address: Address, asked: Edit) -> Outcome:
    """Add a site or edit one. Another account is a new site, and the old is paused and private."""
    if old and old.address.may_move_to(address):
        return edit(catalog, old, replace(asked, address=address))
    places = (Location(address, address.base.to_server(start) or ROOT) for start in asked.starts)
    is_held = any(repository.at_location(catalog, place) for place in places)
    if is_held or repository.at_address(catalog, address):
        raise UsageError("That site is already registered.")
    if old and asked.published is None:  # its audience was for what another account could see
        asked = replace(asked, published=() if address.has_login else old.published)
    outcome = add(catalog, address, asked)
    if old and repository.get(catalog, old.id):  # a scan's note that it wants a login is gone
        pause(catalog, publish(catalog, old, []).site, is_paused=True)
    return outcome


def publish(catalog: Catalog, site: Site, folders: Sequence[bytes]) -> Outcome:
    """Publish these folders and no others. With none, the site is private."""
    return _publish(catalog, site, folders, stays_discovered=not folders)


def publish_chosen(catalog: Catalog, site: Site) -> Outcome:
    """Publish the folders that were published before the site was made private."""
    if not site.chosen_folders:
        raise UsageError("No folders of this site were chosen before.")
    return publish(catalog, site, site.chosen_folders)


def publish_discovered(catalog: Catalog) -> list[Outcome]:
    found = visibility.publishable_in_bulk(all_sites(catalog))
    return [_publish(catalog, site, [ROOT], stays_discovered=True) for site in found]


def pause(catalog: Catalog, site: Site, *, is_paused: bool) -> None:
    _change(catalog, site, lambda stored: editing.paused(stored, is_paused=is_paused))
    if is_paused:
        stop(catalog, site)
    elif site.unfinished and schedule.may_crawl(site):
        job_queue.queue_resumption(catalog, site.id)


def crawl_now(catalog: Catalog, site: Site) -> None:
    if not site.starts:
        raise UsageError("It has no start folder.")
    job_queue.queue_crawls(catalog, [site.id], is_asked=True)


def stop(catalog: Catalog, site: Site) -> str | None:
    """Return the state that its crawl was in, if one was running or queued."""
    return job_queue.stop_site(catalog, site)


def confirm(catalog: Catalog, site: Site, path: bytes = ROOT) -> int:
    """Accept what was held back: a removal, a link, a publication, or another server."""
    path, links = StoredTree(catalog, site).spelled(path), _links(catalog, site)
    count, folders = starts.confirm(catalog, site, path), overlap([path], site.published)
    meant = _change(catalog, site, lambda s: visibility.with_meant_links(s, folders, links))
    count += len(set(meant.published_links) - set(site.published_links))
    if is_replaced := site.state.name == REPLACED and path == ROOT:
        _change(catalog, site, lambda stored: editing.accepting_server(stored, now()))
    if visibility.awaits_consent(site) and folders:
        _change(catalog, site, visibility.accepting_hidden_links)
        count += 1
    if not (count or is_replaced):
        raise UsageError(f"No directory there is held; see `ftpcrawl sites show {site.id}`.")
    _change(catalog, site, editing.confirmed)
    return count + is_replaced


def accept_server(catalog: Catalog, site: Site, *, stays_published: bool) -> None:
    """Let the next crawl replace the site's entries with those of the server at its address."""

    def rule(stored: Site) -> Site:
        if stored.state.name != REPLACED:
            raise UsageError("No other server is at its address now.")
        stored = stored if stays_published else visibility.published(stored, [])
        return editing.confirmed(editing.accepting_server(stored, now()))

    crawl_now(catalog, _change(catalog, site, rule))


def await_server(catalog: Catalog, site: Site) -> Site:
    """Keep a replaced site as it is, until its own server is back."""
    return _change(catalog, site, editing.awaiting_server)


def find_to_remove(catalog: Catalog, text: str) -> Site:
    advice = "To drop one folder, use `ftpcrawl sites edit` with --exclude or --start."
    return whole_site(catalog, text, advice)


def remove(catalog: Catalog, site: Site) -> Outcome:
    """Remove a site at once for every reader. Its entries and history may be deleted behind."""
    removed = _change(catalog, site, removal.removed)
    deletion.start(catalog, removed)
    its_watches = [watch.name for watch in all_watches(catalog) if watch.site == site.id]
    return Outcome(removed, {}, [], deletion.is_pending(catalog, site.id), its_watches)


def _change(catalog: Catalog, site: Site, rule: repository.Rule) -> Site:
    def if_same(stored: Site) -> Site:
        if stored.removed or stored.added != site.added:
            raise UsageError(f"{site.id} has just been removed.")
        return rule(stored)

    if not (changed := repository.change(catalog, site.id, if_same)):
        raise UsageError(f"{site.id} has just been removed.")
    return changed


def _publish(
    catalog: Catalog, site: Site, folders: Sequence[bytes], *, stays_discovered: bool
) -> Outcome:
    asked, links = _checked(catalog, site, Edit(published=folders)), _links(catalog, site)

    def rule(stored: Site) -> Site:
        stored = stored if stays_discovered else editing.claimed(stored)
        return visibility.published(stored, asked.published or (), links)

    changed = _change(catalog, site, rule)
    return Outcome(changed, {}, _unseen(catalog, changed), False)


def _links(catalog: Catalog, site: Site | None) -> Collection[Link]:
    return StoredTree(catalog, site).barriers().links if site else ()


def _rule(
    catalog: Catalog,
    known: Site | None,
    edit: Edit,
    with_starts: Callable[[Site, Sequence[bytes]], Site],
) -> repository.Rule:
    token = logins.token_to_store(catalog, edit.address) if edit.address else None
    links = _links(catalog, known) if edit.published else ()

    def rule(site: Site) -> Site:
        site = edit.with_settings(with_starts(site, edit.starts) if edit.starts else site)
        roots.check_inside(site.address.base, site.starts)
        if edit.published is not None:
            site = visibility.published(site, edit.published, links)
        if token or "password" in edit.unset:
            site = editing.with_password(site, token, now())
        elif edit.changes_login:
            site = editing.with_new_login(site, now())
        return editing.edited(purging.with_excludes(catalog, site))

    return rule


def _checked(catalog: Catalog, site: Site, edit: Edit, *, replaces_starts: bool = False) -> Edit:
    """Return the edit with the server's bytes for its folders, or refuse what looks like a slip."""

    def spelled(typed: Sequence[bytes], old: Sequence[bytes] | None) -> list[bytes]:
        paths = list(dict.fromkeys(StoredTree(catalog, site).spelled(path) for path in typed))
        for path in paths if old is not None else ():
            if path not in (old or ()) and StoredTree(catalog, site).seems_absent(path):
                raise _no_folder(site, path)
        return paths

    new_starts = spelled(edit.starts, site.starts if replaces_starts else None)
    if new_starts and replaces_starts:
        _ask_guard(catalog, site, new_starts)
    published = edit.published and spelled(edit.published, site.published)
    starts.hide_until_listed(catalog, site.id, set(new_starts) - set(site.starts))
    return replace(edit, starts=new_starts, published=published)


def _ask_guard(catalog: Catalog, site: Site, new_starts: list[bytes]) -> None:
    """Refuse to give up stored entries for a folder that no crawl has found."""
    if not (
        unknown := [path for path in new_starts if not StoredTree(catalog, site).has_folder(path)]
    ):
        return
    outside = purging.covered(catalog, site.id, Purge(kept=outermost(new_starts)))
    lost = sum(map(purging.size_of, itertools.islice(outside, removal.LARGE)))
    dropped = (start for start in site.starts if not overlap([start], new_starts))
    drops_a_start = any(StoredTree(catalog, site).entry(start) for start in dropped)
    if removal.is_doubtful(removal.Removal(lost, 0, drops_a_start)):
        raise _no_folder(site, unknown[0])


def _no_folder(site: Site, path: bytes) -> UsageError:
    return UsageError(
        f"{site.id} has no folder {path_text(path)}; if it is new or hidden, crawl its URL first."
    )


def _make_way(catalog: Catalog, site: Site, address: Address) -> None:
    """Remove what a scan has made of the new address, or refuse an address that is taken."""
    if not site.address.may_move_to(address):
        raise UsageError("Another account sees other files, so it is another site; add it.")

    def is_twin(other: Site) -> bool:
        moved = site.moved_to(address, now())
        return address.server == site.found_at or moved_sites.is_twin(catalog, moved, other)

    if other := repository.at_address(catalog, address):
        if not (other.discovered and (not other.totals or is_twin(other))):
            raise UsageError(f"The site {other.id} is at that address; move or remove it first.")
        remove(catalog, other)
    else:  # the scan's site is all of that server
        whole = repository.at_address(catalog, replace(address, base=NO_BASE))
        if whole and whole.discovered and whole.id != site.id and is_twin(whole):
            remove(catalog, whole)


def _follow_up(catalog: Catalog, before: Site | None, site: Site, edit: Edit) -> Outcome:
    """Bring the stored entries into line with an edit that has been saved."""
    if "charset" in (*edit.options, *edit.unset):
        _recode(catalog, site)
        site = repository.get(catalog, site.id) or site  # a purge may have been ordered meanwhile
    counts = deletion.start(catalog, site)
    old = before.settings.get("exclude", ()) if before else ()
    new = [glob for glob in site.settings.get("exclude", ()) if glob not in old and site.generation]
    unseen = _unseen(catalog, site) if edit.published or visibility.awaits_consent(site) else []
    is_deleting = bool(site.purge) and deletion.is_pending(catalog, site.id)
    outcome = Outcome(site, {glob: counts[glob] for glob in new}, unseen, is_deleting)
    if before and before.state.is_down:
        is_moved = not site.address.is_at(before.address)
        return outcome._replace(is_worth_a_try=is_moved or edit.changes_login)
    return outcome


def _recode(catalog: Catalog, site: Site) -> None:
    """If the site is being crawled, it is left to the next crawl."""
    options = logins.options_of(catalog, site)
    guess = CharsetGuess(site.charset_sample, site.charset_hint)
    charset = guess.charset if options.charset == AUTO else options.charset
    with purging.writing(catalog, site.id) as held:
        if held and charset != site.charset:
            recoding.recode(catalog, held[0], charset, Categories(options.home_folder))


def _unseen(catalog: Catalog, site: Site) -> list[bytes]:
    shown = visibility.visibility(site, StoredTree(catalog, site).barriers())

    def is_seen(folder: bytes) -> bool:
        tops = overlap([folder], site.starts)
        return any(shown.shows(top) and StoredTree(catalog, site).entry(top) for top in tops)

    return [folder for folder in site.published if not is_seen(folder)]
