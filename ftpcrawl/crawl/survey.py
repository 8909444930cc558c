"""Before a walk, find its start directories on the server, and make sure whose server that is."""

import heapq
from collections import deque
from collections.abc import Awaitable, Callable, Collection
from functools import partial

from ftpcrawl.config.options import AUTO
from ftpcrawl.crawl.site_crawl import SiteCrawl
from ftpcrawl.ftp import locating
from ftpcrawl.listing.directory import COMPLETE, PARTIAL, START, Directory, Listing
from ftpcrawl.listing.entries import DIR, Entry, name_fingerprint
from ftpcrawl.model import visibility
from ftpcrawl.model.identity import Comparison, Sampled
from ftpcrawl.model.names import LEGACY_CHARSETS
from ftpcrawl.model.paths import ROOT, is_below_any, join, outermost
from ftpcrawl.model.roots import Link, unknown_link
from ftpcrawl.model.site import Site
from ftpcrawl.model.state import Contact, Event
from ftpcrawl.model.urls import is_sendable
from ftpcrawl.reactor import from_twisted

SAMPLE_ENTRIES = 200  # of one folder
_SAMPLE_FOLDERS = 24


async def respell_starts(crawl: SiteCrawl) -> dict[bytes, bytes]:
    """Replace each start that was typed as text by the server's bytes, and return those pairs."""
    given = crawl.options.charset
    charsets = [*filter(None, [crawl.charset]), *LEGACY_CHARSETS] if given == AUTO else [given]
    respelled = {}
    for typed in (start for start in crawl.starts if not start.isascii() and is_sendable(start)):
        step = partial(locating.spelling_of, typed=typed, charsets=charsets)
        found = await from_twisted(crawl.client.run(step))
        path, charset = found or (typed, None)
        crawl.guess.hint = crawl.guess.hint or charset
        if path != typed:
            respelled[typed] = path
    crawl.starts = list(dict.fromkeys(respelled.get(start, start) for start in crawl.starts))
    return respelled


async def new_links(
    crawl: SiteCrawl, site: Site, known_links: Callable[[bytes], Awaitable[Collection[Link]]]
) -> dict[bytes, Link]:
    """Note the links on the way to each start. Return the starts that a new one has diverted.

    Whoever can make a link on the server could otherwise have a private folder crawled under a
    published name. An outermost start of a site with nothing to hide may lead anywhere.
    """
    diverted = {}
    for start in crawl.starts:
        is_outermost = not is_below_any(start, site.starts)
        if start == ROOT or (is_outermost and visibility.is_open(site)):
            continue
        step = partial(locating.links_to, folder=start, method=crawl.options.method)
        if (found := await from_twisted(crawl.client.run(step))) is None:
            break
        is_free = crawl.options.follow_links or (is_outermost and not site.published)
        if found and not is_free and (link := unknown_link(found, await known_links(start))):
            diverted[start] = link
        else:
            crawl.links[start] = found
    return diverted


async def identify(
    crawl: SiteCrawl, site: Site, stored_sample: Callable[[Listing], Awaitable[list[Entry]]]
) -> Contact | None:
    """Compare the top of the tree with the catalogue. Return None if nothing could be compared.

    The walk takes over these listings, and the first of them usually settles it.
    """
    since = (site.last_success or site.added).timestamp()
    comparison = Comparison(True, since)
    tops = dict.fromkeys([*crawl.starts, *outermost(site.starts)])
    # Each with whether the server has it. One that it lacks is still read from the catalogue.
    queue = deque((Directory(path, origin=START), True) for path in tops)
    for _ in range(_SAMPLE_FOLDERS):
        if not queue or comparison.is_recognized():
            break
        directory, is_there = queue.popleft()
        listing = Listing(directory)
        if is_there:
            listing = await from_twisted(crawl.client.list_ahead(directory))
        if listing.status not in (COMPLETE, PARTIAL):
            continue
        comparison.has_same_greeting = site.greeting in (None, crawl.client.greeting)
        old, new = await stored_sample(listing), first_entries(listing)
        for sample, entries in ((comparison.stored, old), (comparison.listed, new)):
            for name, kind, size, mtime, _, _ in entries:
                sample[join(directory.path, name)] = Sampled(kind == DIR, size, mtime)
        if directory.depth < crawl.options.depth:
            _queue_subfolders(queue, listing, old, new)
    if comparison.is_replaced():
        return Contact(Event.OTHER_SERVER, "the server at its address has none of its files")
    return Contact(Event.RECOGNIZED) if comparison.listed or not comparison.stored else None


def first_entries(listing: Listing) -> list[Entry]:
    """Return the same sample of a listing as the catalogue gives of a stored directory."""
    entries = next(listing.spool.chunks(SAMPLE_ENTRIES)) if listing.spool else listing.entries
    return heapq.nsmallest(SAMPLE_ENTRIES, entries, key=lambda entry: name_fingerprint(entry.name))


def _queue_subfolders(
    queue: deque[tuple[Directory, bool]], listing: Listing, old: list[Entry], new: list[Entry]
) -> None:
    """Those that both have come first, and the others in turn from each side."""
    parent, lineage = listing.directory, listing.directory.lineage + listing.lineage_mark
    stored, listed = ({entry.name for entry in side if entry.type == DIR} for side in (old, new))
    for name in sorted(stored | listed, key=name_fingerprint):
        child = Directory(join(parent.path, name), parent.depth + 1, lineage=lineage)
        (queue.appendleft if name in stored & listed else queue.append)((child, name in listed))
