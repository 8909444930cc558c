"""Notice a subtree that repeats its ancestor. Sameness only raises the question: it is no proof."""

import posixpath

from ftpcrawl.model.listings import Listing
from ftpcrawl.sources.ftp.connection.abilities import Abilities
from ftpcrawl.sources.ftp.connection.pipeline import bursts
from ftpcrawl.sources.ftp.connection.replies import ENTERED, Reply, working_directory
from ftpcrawl.sources.ftp.connection.session import Session
from ftpcrawl.sources.ftp.formats.machine import read_facts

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
        path, can_enter = listing.directory.path, not self._abilities.lists_by_path
        own, its = self._questions(session, path), self._questions(session, ancestor)
        # No real tree repeats itself to the longest path that a server takes.
        cycle = path[len(ancestor) :].lstrip(b"/")
        repeats = (_LONGEST_PATH - len(path)) // (len(cycle) + 1)
        is_telling = can_enter and repeats >= _FEWEST_REPEATS
        absurd = [session.cwd_command(path + (b"/" + cycle) * repeats)] * is_telling
        session.contents = None
        replies = await bursts(session, own + its + absurd)
        marks = self._marks(own, replies, path) & self._marks(its, replies[len(own) :], ancestor)
        if marks or (absurd and replies[-1].code in ENTERED):
            return True
        if len(self._disproved) < _MOST_REMEMBERED:
            self._disproved.add((listing.signature, cycle))
        return False

    def _questions(self, session: Session, path: bytes) -> list[bytes]:
        """Return the commands whose replies may tell this directory from all others."""
        by_pwd = [session.cwd_command(path), b"PWD"] * self._abilities.tells_directory
        return by_pwd + [b"MLST " + session.argument(path)] * (b"MLST" in self._abilities.features)

    def _marks(self, commands: list[bytes], replies: list[Reply], path: bytes) -> set[bytes]:
        marks: set[bytes | None] = set()
        for command, reply in zip(commands, replies, strict=False):
            if reply.code >= 400:
                break
            if command == b"PWD":
                marks.add(working_directory(reply, path))
            elif command.startswith(b"MLST"):
                marks |= {
                    read_facts(line.lstrip()).get(b"unique") for line in reply.text.splitlines()
                }
        return {mark for mark in marks if mark}
