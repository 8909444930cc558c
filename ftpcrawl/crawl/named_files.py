"""With no catalogue, a URL may name a file. Its entry comes from the listing of its folder."""

import posixpath
from collections import defaultdict

from ftpcrawl.crawl import survey
from ftpcrawl.crawl.site_crawl import SiteCrawl
from ftpcrawl.model.entries import DIR, Entry
from ftpcrawl.model.listings import DENIED, FAILED, START, Directory, Listing
from ftpcrawl.model.names import spellings
from ftpcrawl.model.paths import ROOT, is_within_any, join
from ftpcrawl.walk.listing_queue import ListingQueue, listings_of


async def settle_starts(crawl: SiteCrawl) -> None:
    """List the starts for the walk, and put a holder in the place of those that are files."""
    await survey.respell_starts(crawl)
    refused = []
    async for listings in ListingQueue(crawl.client, map(_start, crawl.starts)):
        for listing in listings:
            crawl.client.answer_with(listing)
            if listing.status in (DENIED, FAILED) and listing.directory.path != ROOT:
                refused.append(listing.directory.path)
    if not refused or crawl.client.error:
        return
    files = await find(crawl, refused)
    crawl.starts = [start for start in crawl.starts if start not in files]
    held: dict[bytes, dict[bytes, Entry]] = defaultdict(dict)
    for folder, entry in files.values():
        if not is_within_any(folder, crawl.starts):  # or else the walk gives it
            held[folder][entry.name] = entry
    for folder, entries in held.items():
        crawl.client.answer_with(Listing(_start(folder), entries=list(entries.values())))
    crawl.starts, crawl.holders = [*crawl.starts, *held], set(held)


async def find(crawl: SiteCrawl, paths: list[bytes]) -> dict[bytes, tuple[bytes, Entry]]:
    """Return the folder and the entry of each of these paths that is listed as no directory."""
    folders = {p: await survey.respelled(crawl, p) for p in set(map(posixpath.dirname, paths))}
    typed_as = {
        join(folders[folder], spelling): (path, charset)
        for path in paths
        for folder, name in [posixpath.split(path)]
        for spelling, charset in spellings(name, crawl.likely_charsets).items()
    }
    found: dict[bytes, tuple[bytes, Entry]] = {}
    async for listing in listings_of(crawl.client, map(_start, set(folders.values()))):
        folder = listing.directory.path
        for entry in listing.entries:
            if not entry.name.isascii():  # one name alone is little to guess a charset from
                crawl.guess.add(entry.name)
            path, charset = typed_as.get(join(folder, entry.name), (None, None))
            is_exact = path and posixpath.basename(path) == entry.name
            if path and entry.type != DIR and (is_exact or path not in found):
                found[path] = folder, entry
                crawl.guess.hint = crawl.guess.hint or charset
    return found


def _start(path: bytes) -> Directory:
    return Directory(path, origin=START)
