"""Notice a subtree that repeats its ancestor. Sameness only raises the question: it is no proof."""

import posixpath

from ftpcrawl.ftp.abilities import Abilities
from ftpcrawl.ftp.replies import working_directory
from ftpcrawl.ftp.session import Session
from ftpcrawl.listing.directory import Listing
from ftpcrawl.listing.machine import read_facts

_LONGEST_PATH = 1_900  # pyftpdlib refuses commands above 2,048 bytes
_FEWEST_REPEATS = 12
_MOST_REMEMBERED = 10_000


class Loops:
    def __init__(self, abilities: Abilities) -> None:
        self._abilities = abilities
        self._disproved: set[tuple[int, bytes]] = set()

    def repeated_ancestor(self, listing: Listing) -> bytes | None:
        lineage, ancestor = listing.directory.lineage, listing.directory.path
        position = lineage.rfind(listing.lineage_mark) if listing.count else -1
        if position < 0:
            return None
        for _ in range((len(lineage) - position) // 8):
            ancestor = posixpath.dirname(ancestor)
        cycle = listing.directory.path[len(ancestor) :].lstrip(b"/")
        return None if (listing.signature, cycle) in self._disproved else ancestor

    async def is_loop(self, session: Session, listing: Listing, ancestor: bytes) -> bool:
        path = listing.directory.path
        if await self._identity(session, path) & await self._identity(session, ancestor):
            return True
        # No real tree repeats itself to the longest path that a server takes.
        cycle = path[len(ancestor) :].lstrip(b"/")
        repeats = (_LONGEST_PATH - len(path)) // (len(cycle) + 1)
        if repeats >= _FEWEST_REPEATS and not self._abilities.lists_by_path:
            reply = await session.enter(path + (b"/" + cycle) * repeats)
            if reply.code < 400:
                return True
        if len(self._disproved) < _MOST_REMEMBERED:
            self._disproved.add((listing.signature, cycle))
        return False

    async def _identity(self, session: Session, path: bytes) -> set[bytes]:
        """Whatever the server will say that tells this directory from all others."""
        if (await session.enter(path)).code >= 400:
            return set()
        (reply,) = await session.control.ask(b"PWD")
        marks = {working_directory(reply, path) if self._abilities.tells_directory else None}
        if b"MLST" in self._abilities.features:
            (reply,) = await session.control.ask(b"MLST " + session.argument(path))
            marks |= {read_facts(line.lstrip()).get(b"unique") for line in reply.text.splitlines()}
        return {mark for mark in marks if mark}
