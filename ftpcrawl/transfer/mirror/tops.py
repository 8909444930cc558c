"""Find where the folders that URLs name really are: `current` is often a link to a release."""

import posixpath
from collections.abc import Callable

from ftpcrawl.model.entries import LINK
from ftpcrawl.model.listings import START, Directory, Listing
from ftpcrawl.model.paths import ROOT, Aliases, Link, is_respelling, join, lineage
from ftpcrawl.sources.source import giving_up_on_failure
from ftpcrawl.transfer.context import GetSite
from ftpcrawl.walk.listing_queue import listings_of

_MOST_LINKS = 100_000


async def real_paths(site: GetSite, note: Callable[[Listing], object]) -> dict[bytes, bytes]:
    """Return the real path of each top that a link leads to. `note` is given each listing made.

    The folders above are listed, since some servers give a link as its own real path.
    """
    tops = sorted(site.tops - {ROOT})
    above = {each for top in tops for each in lineage(posixpath.dirname(top))}
    directories = [Directory(each, origin=START) for each in above if not site.has_walked(each)]
    links: list[Link] = []
    async for listing in listings_of(site.plain_lister, directories):
        note(listing)
        folder, entries = listing.directory.path, listing.entries
        if len(links) < _MOST_LINKS:
            links += [
                (join(folder, e.name), e.target) for e in entries if e.type == LINK and e.target
            ]
    aliases = Aliases(links)
    told = site.walk.lister.real_paths
    tops = [top for top in tops if {aliases.real(top), told.real(top)} != {top}]
    found = {}
    with giving_up_on_failure(site.source):
        traced = [aliases.real(top) for top in tops]
        answers = await site.source.resolve([*tops, *traced]) if tops else ()
        for top, path, own, its in zip(tops, traced, answers, answers[len(tops) :], strict=False):
            # An absolute target may be a path of the server's machine, and not of what it serves.
            real = own.real if its.refusal else its.real or path
            if real and not is_respelling(real, top):
                found[top] = real
    return found
