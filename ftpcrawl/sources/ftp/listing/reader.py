"""Read what a listing command gave, and judge how much of the directory it shows."""

import asyncio
import functools
import re
import time

from twisted.internet.defer import Deferred

from ftpcrawl.config.options import Options
from ftpcrawl.model.entries import FILE, LINK
from ftpcrawl.model.listings import (
    DENIED,
    EMPTY,
    MAYBE_UNREADABLE,
    PARTIAL,
    UNENDED,
    Directory,
    Doubt,
    Listing,
)
from ftpcrawl.sources.ftp.connection import refusals
from ftpcrawl.sources.ftp.connection.abilities import MLSD, Abilities, is_stat
from ftpcrawl.sources.ftp.connection.replies import OMITTED, Reply
from ftpcrawl.sources.ftp.connection.session import ListAnswer, Session
from ftpcrawl.sources.ftp.formats.modes import note_modes
from ftpcrawl.sources.ftp.formats.parser import UNREADABLE, ListingParser, Unparsed
from ftpcrawl.sources.ftp.listing.times import Clock, Years

_TRUNCATED = re.compile(rb"(?im)^2\d\d[ -][^\"/\n]*(?:truncated|tronqu|too many (?:files|entries))")
_admits_a_cut = functools.lru_cache(4)(_TRUNCATED.search)  # most replies are all alike
_AIOFTP = re.compile(rb"2\d\d (?:mlsd|list) transfer done\s*")


class ListingReader:
    def __init__(self, options: Options, abilities: Abilities) -> None:
        self._abilities = abilities
        self._parser = ListingParser(time.time())
        self._clock, self._years = Clock(options, abilities), Years(abilities)
        self.has_had_final_reply = False  # to a listing that came over a data connection

    async def read(
        self, session: Session, directory: Directory, answer: ListAnswer, max_entries: int
    ) -> Listing:
        command, reply, raw, _ = answer
        if raw is None:
            return refused(command, reply, directory)
        if not self._abilities.is_probed:
            self._abilities.recognize(reply.text)
        self._parser.set_clock(time.time())
        listing = Listing(directory)
        to_ask = session if self._abilities.checks_times else None
        unparsed = Unparsed()
        for index, block in enumerate(raw.blocks()):
            if index:
                await _next_turn()  # a huge listing must not hold up other sites
            entries, dots, lines = self._parser.parse(block)
            self._abilities.hides_links |= self._parser.hides_links
            if to_ask and self._parser.guesses_years and command != MLSD:
                await self._years.check(to_ask, directory.path, entries)
            await self._clock.to_utc(to_ask, directory.path, entries)
            listing.add(entries, max_entries)
            note_modes(listing, block)
            listing.dots += dots
            unparsed.add(lines)

        if listing.dots:
            self._abilities.shows_dots.add(command)
        if reply is OMITTED:
            listing.doubt = UNENDED
        elif reply.code < 400 and not is_stat(command):
            self.has_had_final_reply = True
        if unparsed.count:
            unparsed.mark(listing)
        elif not listing.has_content:
            # Servers report success for a directory that they could enter but not read.
            was_said = not is_stat(command) and UNREADABLE.search(reply.text)
            if was_said or command in self._abilities.shows_dots:
                listing.status, listing.reason = DENIED, f"it could not be read ({reply})"
            else:
                listing.doubt = self._doubt_of_empty(reply)
        elif _admits_a_cut(reply.text):
            listing.status, listing.reason = PARTIAL, f"the server cut the listing ({reply})"
        return listing

    def _doubt_of_empty(self, reply: Reply) -> Doubt | None:
        # It has said in words that there are no files, or is known to tell when it cannot read.
        if reply.code >= 400 or self._abilities.is_recognized:
            return None
        return MAYBE_UNREADABLE if _AIOFTP.fullmatch(reply.text) else EMPTY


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


def _next_turn() -> Deferred[None]:
    done = Deferred[None]()
    asyncio.get_running_loop().call_later(0, done.callback, None)
    return done
