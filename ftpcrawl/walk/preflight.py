"""Before a crawl, make sure whose server it is, and that no new link leads to a start."""

import heapq
import itertools
from collections import deque
from collections.abc import Awaitable, Callable, Collection
from posixpath import dirname

from ftpcrawl.model.entries import DIR, LINK, Entry, name_fingerprint
from ftpcrawl.model.listings import COMPLETE, DENIED, FAILED, PARTIAL, START, Directory, Listing
from ftpcrawl.model.paths import ROOT, Link, is_below_any, join, lineage, outermost
from ftpcrawl.model.sites import visibility
from ftpcrawl.model.sites.identity import Comparison, Sampled
from ftpcrawl.model.sites.roots import unknown_link
from ftpcrawl.model.sites.site import Site
from ftpcrawl.model.sites.state import Contact, Event
from ftpcrawl.walk.listing_queue import listings_of
from ftpcrawl.walk.locating import links_to
from ftpcrawl.walk.site_walk import SiteWalk

SAMPLE_ENTRIES = 200  # of one folder
NOT_THE_SITE = "the server at its address has none of its files"
_SAMPLE_FOLDERS = 24


async def new_links(
    walk: SiteWalk, site: Site, known_links: Callable[[bytes], Awaitable[Collection[Link]]]
) -> dict[bytes, Link]:
    """Note the links on the way to each start. Return the starts that a new one has diverted.

    Whoever can make a link on the server could otherwise have a private folder crawled under a
    published name. An outermost start of a site with nothing to hide may lead anywhere. It raises
    SourceError if the server does not answer.
    """
    diverted = {}
    for start in walk.starts:
        is_outermost = not is_below_any(start, site.starts)
        if start == ROOT or (is_outermost and visibility.is_open(site)):
            continue
        found = await links_to(walk.source, start)
        is_free = not site.published if is_outermost else walk.options.follow_links
        if found and not is_free and (link := unknown_link(found, await known_links(start))):
            diverted[start] = link
        else:
            walk.links[start] = found
    return diverted


async def identify(
    walk: SiteWalk, site: Site, stored_sample: Callable[[Listing], Awaitable[list[Entry]]]
) -> Contact:
    """Compare the top of the tree with the catalogue, and return what that shows.

    The walk takes over these listings, and the first of them usually settles it.
    """
    since = (site.last_success or site.added).timestamp()
    comparison, was_hindered = Comparison(True, since), False
    tops = dict.fromkeys([*walk.starts, *outermost(site.starts)])
    # Each with whether the server has it. One that it lacks is still read from the catalogue.
    queue = deque((Directory(path, origin=START), True) for path in tops)
    for _ in range(_SAMPLE_FOLDERS):
        if not queue or comparison.is_recognized():
            break
        directory, is_there = queue.popleft()
        listing = Listing(directory)
        if is_there:
            listing = await walk.lister.list_ahead(directory)
        if listing.status == DENIED and directory.origin == START:
            listing = Listing(directory)  # another server would lack it
        elif listing.status not in (COMPLETE, PARTIAL):
            was_hindered = was_hindered or listing.status == FAILED
            continue
        comparison.has_same_greeting = site.greeting in (None, walk.source.findings.greeting)
        old, new = await stored_sample(listing), first_entries(listing)
        for sample, entries in ((comparison.stored, old), (comparison.listed, new)):
            for name, kind, size, mtime, _, _ in entries:
                sample[join(directory.path, name)] = Sampled(kind == DIR, size, mtime)
        if directory.depth < walk.options.depth:
            _queue_subfolders(queue, listing, old, new)
    event = Event.LOGGED_IN if was_hindered and not comparison.stored else comparison.verdict()
    return Contact(event, NOT_THE_SITE if event == Event.OTHER_SERVER else None)


async def is_diverted(walk: SiteWalk, queued: list[Directory]) -> bool:
    """Return whether a link may now be on the way to a directory that an earlier crawl queued."""
    ways: set[bytes] = set()
    for directory in queued:
        upward = reversed(lineage(directory.path))
        ways.update(itertools.takewhile(lambda path: path not in walk.starts, upward))
    parents = map(Directory, sorted(set(map(dirname, ways))))
    async for listing in listings_of(walk.lister, parents):
        folder = listing.directory.path
        links = {join(folder, e.name) for e in listing.entries if e.type == LINK}
        if listing.status not in (COMPLETE, PARTIAL) or links & ways:
            return True
    return False


def first_entries(listing: Listing) -> list[Entry]:
    """Return the same sample of a listing as the catalogue gives of a stored directory."""
    entries = next(listing.spool.chunks(SAMPLE_ENTRIES)) if listing.spool else listing.entries
    return heapq.nsmallest(SAMPLE_ENTRIES, entries, key=lambda entry: name_fingerprint(entry.name))


def _queue_subfolders(
    queue: deque[tuple[Directory, bool]], listing: Listing, old: list[Entry], new: list[Entry]
) -> None:
    """Those that both have come first, and the others in turn from each side."""
    parent, marks = listing.directory, listing.directory.lineage + listing.lineage_mark
    stored, listed = ({entry.name for entry in side if entry.type == DIR} for side in (old, new))
    for name in sorted(stored | listed, key=name_fingerprint):
        child = Directory(join(parent.path, name), parent.depth + 1, lineage=marks)
        (queue.appendleft if name in stored & listed else queue.append)((child, name in listed))
