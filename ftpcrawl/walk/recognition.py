"""Ask the server at a site's address for proof that it is the site, before anything is believed."""

import heapq
from collections import deque
from collections.abc import Awaitable, Callable, Iterable

from ftpcrawl.model.entries import DIR, Entry, name_fingerprint
from ftpcrawl.model.listings import COMPLETE, DENIED, FAILED, PARTIAL, START, Directory, Listing
from ftpcrawl.model.paths import join
from ftpcrawl.model.sites.identity import Comparison, Sampled, Verdict, top_of
from ftpcrawl.model.sites.site import Site
from ftpcrawl.model.sites.state import Event, Stranger
from ftpcrawl.sources.source import Source, giving_up_on_failure
from ftpcrawl.walk.lister import Lister

# Gives the catalogue's sample of a listing's folder, or None if no crawl has listed that.
StoredSample = Callable[[Listing], Awaitable[list[Entry] | None]]

SAMPLE_ENTRIES = 200  # of one folder
_SAMPLE_FOLDERS = 24  # besides the tops


async def identify(
    source: Source,
    lister: Lister,
    site: Site,
    tops: Iterable[bytes],
    max_depth: int,
    stored_sample: StoredSample,
) -> Verdict:
    """Compare the top of the tree with the catalogue.

    The lister keeps these listings for a walk, and the first of them usually settles it.
    """
    comparison, was_hindered = Comparison(has_same_greeting=True), False
    # Each with whether the server has it. One that it lacks is still read from the catalogue.
    queue = deque((Directory(path, origin=START), True) for path in dict.fromkeys(tops))
    for _ in range(len(queue) + _SAMPLE_FOLDERS):
        if not queue or comparison.is_recognized():
            break
        directory, is_there = queue.popleft()
        listing = await lister.list_ahead(directory) if is_there else Listing(directory)
        if listing.status == DENIED and directory.origin == START:
            listing = Listing(directory)  # another server would lack it
        elif listing.status not in (COMPLETE, PARTIAL):
            was_hindered = was_hindered or listing.status == FAILED
            continue
        comparison.has_same_greeting = site.greeting in (None, source.findings.greeting)
        old, new = await stored_sample(listing), first_entries(listing)
        comparison.stored |= as_sample(directory.path, old or [])
        if old is None:
            comparison.elsewhere |= as_sample(directory.path, new)
        else:
            comparison.listed |= as_sample(directory.path, new)
        if directory.depth < max_depth:
            _queue_subfolders(queue, listing, old or [], new)
    event = await _judged(source, comparison, was_hindered=was_hindered)
    if event != Event.OTHER_SERVER:
        return Verdict(event)
    seen = top_of(comparison.listed | comparison.elsewhere)
    return Verdict(event, Stranger(source.findings.handshake.limited().greeting, seen))


async def _judged(source: Source, comparison: Comparison, *, was_hindered: bool) -> Event | None:
    if (verdict := comparison.verdict()) == Event.RECOGNIZED and comparison.stored:
        return verdict
    if was_hindered:
        is_harmless = not (comparison.listed or comparison.elsewhere)
        return Event.LOGGED_IN if is_harmless else await _by_credential(source)
    if verdict == Event.OTHER_SERVER:
        return await _by_credential(source) or verdict
    return verdict


async def _by_credential(source: Source) -> Event | None:
    with giving_up_on_failure(source):
        if await source.has_credential():
            return Event.RECOGNIZED
    return None


def first_entries(listing: Listing) -> list[Entry]:
    """Return the same sample of a listing as the catalogue gives of a stored directory."""
    entries = next(listing.spool.chunks(SAMPLE_ENTRIES)) if listing.spool else listing.entries
    return heapq.nsmallest(SAMPLE_ENTRIES, entries, key=lambda entry: name_fingerprint(entry.name))


def as_sample(folder: bytes, entries: list[Entry]) -> dict[bytes, Sampled]:
    return {join(folder, e.name): Sampled(e.type == DIR, e.size, e.mtime) for e in entries}


def _queue_subfolders(
    queue: deque[tuple[Directory, bool]], listing: Listing, old: list[Entry], new: list[Entry]
) -> None:
    """Those that both have come first, and the others in turn from each side."""
    parent, marks = listing.directory, listing.directory.lineage + listing.lineage_mark
    stored, listed = ({entry.name for entry in side if entry.type == DIR} for side in (old, new))
    for name in sorted(stored | listed, key=name_fingerprint):
        child = Directory(join(parent.path, name), parent.depth + 1, lineage=marks)
        (queue.appendleft if name in stored & listed else queue.append)((child, name in listed))
