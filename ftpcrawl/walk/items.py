"""Pack a site's listings into items, and settle its charset before any name is shown."""

import functools
from collections.abc import Iterator
from dataclasses import dataclass, field

from ftpcrawl.config.categories import Categories
from ftpcrawl.config.options import AUTO, Options
from ftpcrawl.model.listings import Listing
from ftpcrawl.model.names import CharsetGuess, is_utf8
from ftpcrawl.rows import Row, entry_rows
from ftpcrawl.walk.site_walk import SiteWalk

_MOST_HELD = 10_000  # entries and listings that wait for more names to guess the charset from


@dataclass
class ListingsItem:
    """Listings of one site, parents before children, with a bounded number of entries."""

    walk: SiteWalk = field(repr=False)
    listings: list[Listing] = field(repr=False)
    charset: str | None = None
    is_last: bool = False  # of its site

    def rows(self, *, is_for_table: bool = False) -> list[Row]:
        return [row for each in self.listings for row in self.rows_of(each, is_for_table)]

    def rows_of(self, listing: Listing, is_for_table: bool = False) -> list[Row]:
        if not listing.entries:
            return []
        walk, path, entries = self.walk, listing.directory.path, listing.matching()
        if is_for_table:
            return entry_rows(walk.id, None, path, entries, self.charset)
        classify = _categories(walk.options.home).classify
        return entry_rows(walk.id, walk.plan.address, path, entries, self.charset, classify)

    def drop_repeats(self) -> int:
        """Keep one entry of each name in a listing, and return how many others there were."""
        repeats = 0
        for listing in self.listings:
            unique = {entry[0]: entry for entry in listing.entries}
            if len(unique) < len(listing.entries):
                repeats += len(listing.entries) - len(unique)
                listing.entries = list(unique.values())
        return repeats


@functools.cache
def _categories(home: str) -> Categories:
    return Categories(Options(home=home).home_folder)


def bounded(listings: list[Listing], max_entries: int) -> Iterator[list[Listing]]:
    """Yield runs of listings that have their entries in memory, about so many in each run."""
    run: list[Listing] = []
    size = 0
    for listing in listings:
        for chunk in listing.chunks(max_entries):
            run.append(chunk)
            size += len(chunk.entries)
            if size >= max_entries:
                yield run
                run, size = [], 0
    if run:
        yield run


class Packer:
    def __init__(self, walk: SiteWalk) -> None:
        self._walk = walk
        self._held: list[Listing] = []
        self._held_size = 0
        self._has_doubt = False
        # A site can change its charset. A crawl of all of it then misses the names of the sample.
        sees_all = (
            walk.plan.site and walk.covers(walk.plan.site.starts) and not walk.tally.is_resumed
        )
        self._old = set(walk.guess.sample) if sees_all else set()
        self._missed = set(self._old)
        self._met = CharsetGuess()

    def pack(self, listings: list[Listing]) -> ListingsItem | None:
        walk = self._walk
        self._held += listings
        if self._missed or not walk.guess.is_settled:
            self._sample(listings)
            if self._met.is_settled and self._missed == self._old:
                self._renew_sample()
            is_settled = walk.guess.is_settled and (not self._old or self._missed != self._old)
            if self._has_doubt and walk.options.charset == AUTO and not is_settled:
                self._held_size += sum(len(listing.entries) + 1 for listing in listings)
                if self._held_size < _MOST_HELD:
                    return None
        return self._release()

    def finish(self) -> Iterator[ListingsItem]:
        """The last item is empty: it stores the site's counts, which lack its own entries."""
        if 2 * len(self._missed) > len(self._old) and not self._walk.tally.error:
            self._renew_sample()
        if self._held:
            yield self._release()
        yield ListingsItem(self._walk, [], self._walk.charset, is_last=True)

    def _renew_sample(self) -> None:
        if self._old and self._met.sample:
            self._walk.guess, self._old, self._missed = self._met, set(), set()

    def _release(self) -> ListingsItem:
        listings, self._held = self._held, []
        return ListingsItem(self._walk, listings, self._walk.charset)

    def _sample(self, listings: list[Listing]) -> None:
        for listing in listings:
            names = [entry[0] for entry in listing.entries]
            if not listing.directory.depth:
                names += listing.directory.path.split(b"/")
            if not b"".join(names).isascii():
                self._missed.difference_update(names)
                for name in () if self._met.is_settled else names:
                    if not is_utf8(name):
                        self._has_doubt = True
                        self._walk.guess.add(name)
                        self._met.add(name)
