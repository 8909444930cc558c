"""List directories through a source, under the rules that hold for every protocol.

It keeps to the site's pace, and leaves out what is excluded, what a disguised link leads to, loops
and endless trees. It also holds the listings that were made before the walk asked for them.
"""

import asyncio
import time
from collections.abc import Sequence
from dataclasses import replace

from ftpcrawl.config.options import Options
from ftpcrawl.model.entries import Entry
from ftpcrawl.model.globs import Exclusion, exclusion
from ftpcrawl.model.listings import FAILED, LINKED, LISTED, SKIPPED, Directory, Listing, Origin
from ftpcrawl.model.names import shown
from ftpcrawl.model.paths import RealPaths, is_respelling, join
from ftpcrawl.model.source_errors import SourceError
from ftpcrawl.model.spool import EntrySpool
from ftpcrawl.sources.source import Listed, Source, wait
from ftpcrawl.walk.endless_trees import EndlessTrees
from ftpcrawl.walk.link_tracing import LinkTracer
from ftpcrawl.walk.loops import Loops
from ftpcrawl.walk.rewrites import Rewrites

# Entries in memory: for each listing that waits for the walk, and for a look aside from it.
_ENTRIES_AHEAD, _ENTRIES_ASIDE = 1_000, 10_000
_EXCLUDED = "it is excluded"


class Lister:
    def __init__(self, source: Source, options: Options, passed_over: Sequence[str] = ()) -> None:
        """`passed_over` are globs that only this walk leaves out, and that its caller applies."""
        self._source, self._options = source, options
        self._tracer = LinkTracer(source) if options.exclude or passed_over else None
        aliases = self._tracer.aliases if self._tracer else None
        self._excluded = exclusion(options.exclude, options.charset, aliases)
        self.passed_over = exclusion(passed_over, options.charset, aliases)
        self._loops = Loops(source)
        self._endless_trees = EndlessTrees(options.depth, self._list_aside)
        self._ready: dict[tuple[bytes, Origin], Listing] = {}
        self._next_turn = 0.0
        self.real_paths = RealPaths()  # as the server has told them
        self.rewrites: Rewrites | None = None  # only a catalogue remembers enough for that

    @property
    def slots(self) -> int:
        """How many batches it can work on at once."""
        # Other connections would only go deeper into a tree that may have no end.
        return 1 if self._options.delay or self._endless_trees.is_suspicious else self._source.slots

    def batch_size(self, queued: int, at_least: int) -> int:
        return 1 if self._options.delay else self._source.batch_size(queued, at_least)

    def keep_ready(self, listing: Listing) -> None:
        """Give this listing when its directory is asked for."""
        self._ready[listing.directory.path, listing.directory.origin] = listing

    async def list_ahead(self, directory: Directory) -> Listing:
        """List one directory now, and keep the listing for when the walk asks for it."""
        listings, again = await self.list([directory], _ENTRIES_AHEAD)
        while not listings:
            listings, again = await self.list(again, _ENTRIES_AHEAD)
        self.keep_ready(listing := replace(listings[0], directory=directory))
        return listing

    async def list(self, directories: Sequence[Directory], max_entries: int) -> Listed:
        """Return listings of some of the directories, and the others, to be asked for again."""
        settled, unsettled = [], []
        for directory in directories:
            if listing := await self._without_listing(directory):
                settled.append(listing)
                max_entries -= len(listing.entries)
            else:
                unsettled.append(directory)
        if not unsettled:
            return settled, []
        await wait(self._source, self._next_turn - time.monotonic())
        asked_at = time.time()
        listings, again = await self._ask(unsettled, max_entries)
        if self.rewrites:
            await self.rewrites.examine(listings, asked_at)
        await self._endless_trees.watch(listings)
        self._next_turn = time.monotonic() + self._options.delay
        return settled + listings, again

    async def _without_listing(self, directory: Directory) -> Listing | None:
        if ready := self._ready.pop((directory.path, directory.origin), None):
            return replace(ready, directory=directory)
        if directory.origin != LISTED and self._tracer:
            try:
                await self._tracer.trace(directory.path)
            except SourceError as error:
                return Listing(directory, FAILED, str(error))
            if self._excluded and self._excluded.covers_contents(directory.path):
                return Listing(directory, SKIPPED, _EXCLUDED)
        if reason := self._endless_trees.reason_to_skip(directory.path):
            return Listing(directory, SKIPPED, reason)
        return None

    async def _ask(self, directories: Sequence[Directory], max_entries: int) -> Listed:
        listings, again = await self._source.list(directories, max_entries)
        for at, listing in enumerate(listings):
            if listing.real and self._is_unwanted_link(listing.directory, listing.real):
                reason = f"it is a link to {shown(listing.real)}"
                listings[at] = Listing(listing.directory, SKIPPED, reason)
            elif cause := self._reason_to_hide(listing):
                listings[at] = Listing(listing.directory, SKIPPED, cause)
            elif ancestor := self._loops.repeated_ancestor(listing):
                listings[at] = await self._unless_a_loop(listing, ancestor)
            if self._excluded:
                await _leave_out(listings[at], self._excluded)
        return listings, again

    def _is_unwanted_link(self, directory: Directory, real: bytes) -> bool:
        """Note where a directory really is. Some servers show a link as the folder behind it."""
        expected = self.real_paths.real(directory.path)
        is_link = directory.origin == LISTED and not is_respelling(real, expected)
        if is_link and not self._options.follow_links:
            return True
        self.real_paths.learn(directory.path, real)
        return False

    def _reason_to_hide(self, listing: Listing) -> str | None:
        """Return why a folder may not be shown, now that the server has told where it is."""
        if not (tracer := self._tracer):
            return None
        path = listing.directory.path
        if listing.real:
            tracer.learn(path, listing.real)
            if self._excluded and self._excluded.covers_contents(path):
                return _EXCLUDED
        elif listing.directory.origin == LINKED and not tracer.is_traced(path):
            return "the server does not tell where it leads, which may be excluded"
        if self._options.follow_links:
            tracer.note(listing)
        return None

    async def _unless_a_loop(self, listing: Listing, ancestor: bytes) -> Listing:
        try:
            is_loop = await self._loops.is_loop(listing, ancestor)
        except SourceError as error:
            return Listing(listing.directory, FAILED, str(error))
        if is_loop:
            return Listing(listing.directory, SKIPPED, f"it is a loop back to {shown(ancestor)}")
        return listing

    async def _list_aside(self, paths: Sequence[bytes]) -> Sequence[Listing]:
        """List directories for a look at them, leaving out any that cannot be had at once."""
        found: list[Listing] = []
        left, max_entries = [Directory(path) for path in paths], _ENTRIES_ASIDE
        while left and max_entries > 0:
            listings, again = await self._ask(left, max_entries)
            found += listings
            max_entries -= sum(len(listing.entries) for listing in listings)
            left = [directory for directory in again if not directory.failures]
        return found


async def _leave_out(listing: Listing, excluded: Exclusion) -> None:
    """Take the excluded entries out of a listing, which still counts them."""

    def kept(entries: list[Entry]) -> list[Entry]:
        globs = [excluded(join(listing.directory.path, entry.name)) for entry in entries]
        listing.excluded_by |= frozenset(filter(None, globs))
        return [entry for entry, glob in zip(entries, globs, strict=True) if not glob]

    listing.entries = kept(listing.entries)
    whole, listing.spool = listing.spool, None
    for chunk in whole.chunks(_ENTRIES_ASIDE) if whole else ():
        if entries := kept(chunk):
            listing.spool = listing.spool or EntrySpool()
            listing.spool.add(entries)
        await asyncio.sleep(0)  # a huge listing must not hold up other sites
