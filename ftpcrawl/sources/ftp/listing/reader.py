"""Read what a listing command gave, and judge how much of the directory it shows."""

import functools
import re
import time
from collections.abc import Callable

from ftpcrawl.config.options import Options
from ftpcrawl.model.entries import FILE, LINK
from ftpcrawl.model.globs import exclusion
from ftpcrawl.model.listings import DENIED, PARTIAL, Directory, Listing
from ftpcrawl.sources.ftp.connection import refusals
from ftpcrawl.sources.ftp.connection.abilities import MLSD, Abilities, is_stat
from ftpcrawl.sources.ftp.connection.pool import sleep
from ftpcrawl.sources.ftp.connection.replies import Reply, shown
from ftpcrawl.sources.ftp.connection.session import Answer, Session
from ftpcrawl.sources.ftp.formats.parser import ListingParser
from ftpcrawl.sources.ftp.listing.times import Clock, Years

_UNREADABLE = re.compile(rb"(?i)denied|failed to open|unable to read|cannot open|no privilege")
_TRUNCATED = re.compile(rb"(?im)^2\d\d[ -][^\"/\n]*(?:truncated|tronqu|too many (?:files|entries))")
_admits_a_cut = functools.lru_cache(4)(_TRUNCATED.search)  # most replies are all alike


class Reader:
    def __init__(
        self, options: Options, abilities: Abilities, clock: Callable[[], float] = time.time
    ) -> None:
        self._now = clock
        self._abilities = abilities
        self._parser = ListingParser(clock())
        self._excluded = exclusion(options.exclude, options.charset)
        self._clock, self._years = Clock(options, abilities), Years(abilities)

    async def read(
        self, session: Session | None, directory: Directory, answer: Answer, room: int
    ) -> Listing:
        command, reply, raw, _ = answer
        if raw is None:
            return refused(command, reply, directory)
        if not self._abilities.is_probed:
            self._abilities.recognize(reply.text)
        self._parser.set_clock(self._now())
        listing = Listing(directory)
        session = session if self._abilities.checks_times else None
        unparsed, first_unparsed = 0, b""
        for index, block in enumerate(raw.blocks()):
            if index:
                await sleep(0)  # a huge listing must not hold up other sites
            entries, dots, lines = self._parser.parse(block)
            if session and self._parser.guesses_years and command != MLSD:
                await self._years.check(session, directory.path, entries)
            await self._clock.to_utc(session, directory.path, entries)
            listing.add(entries, room, self._excluded)
            listing.dots += dots
            if lines:
                unparsed, first_unparsed = unparsed + len(lines), first_unparsed or lines[0]

        if listing.dots:
            self._abilities.shows_dots.add(command)
        if not listing.has_content and _UNREADABLE.search(first_unparsed):
            listing.status, listing.reason = DENIED, shown(first_unparsed)
        elif unparsed:
            listing.status = PARTIAL
            listing.reason = (
                f"{unparsed:,} of its lines were not understood: {shown(first_unparsed)}"
            )
        elif not listing.has_content:
            # Servers report success for a directory that they could enter but not read.
            was_said = not is_stat(command) and _UNREADABLE.search(reply.text)
            if was_said or command in self._abilities.shows_dots:
                listing.status, listing.reason = DENIED, f"it could not be read ({reply})"
        elif _admits_a_cut(reply.text):
            listing.status, listing.reason = PARTIAL, f"the server cut the listing ({reply})"
        return listing


def refused(command: bytes, reply: Reply, directory: Directory) -> Listing:
    return Listing(directory, refusals.status_after(command, reply, directory), str(reply))


def agree(one: Listing, other: Listing) -> bool:
    """Whether `one` shows what `other` does, and nothing else but dot files.

    Links are left out: MLSD shows them as what they point to on some servers, and drops broken
    ones on others.
    """
    if one.spool or other.spool:
        return (one.count, one.signature) == (other.count, other.signature)
    links = {entry.name for entry in one.entries + other.entries if entry.type == LINK}
    first, second = (
        {
            (e.name, e.type, e.type == FILE and e.size)
            for e in listing.entries
            if e.name not in links
        }
        for listing in (one, other)
    )
    return second <= first and all(name.startswith(b".") for name, _, _ in first - second)
