"""Before a crawl, make sure that no new link leads to its starts, or to what it resumes."""

import itertools
from collections.abc import Awaitable, Callable, Collection
from posixpath import dirname

from ftpcrawl.model.entries import LINK
from ftpcrawl.model.listings import COMPLETE, PARTIAL, Directory
from ftpcrawl.model.paths import ROOT, Link, is_below_any, join, lineage
from ftpcrawl.model.sites import visibility
from ftpcrawl.model.sites.roots import unknown_link
from ftpcrawl.model.sites.site import Site
from ftpcrawl.walk.listing_queue import listings_of
from ftpcrawl.walk.locating import links_to
from ftpcrawl.walk.site_walk import SiteWalk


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
