"""Notice a tree that a server makes up as it is asked, whose every directory has more.

Breadth-first, such a tree would never reach the depth limit. But a random walk down a real tree
soon meets a directory that does not branch, and in a made-up one it never does.
"""

import posixpath
import random

from ftpcrawl.config.options import Options
from ftpcrawl.ftp.errors import FtpError
from ftpcrawl.ftp.lister import Lister, RelistError
from ftpcrawl.ftp.replies import shown
from ftpcrawl.ftp.session import Session
from ftpcrawl.listing.directory import Directory, Listing
from ftpcrawl.listing.entries import DIR
from ftpcrawl.listing.raw import LimitError
from ftpcrawl.model.paths import is_within, join
from ftpcrawl.model.urls import is_sendable

_FIRST_STREAK = 200  # directories in a row that branch, before a walk is worth its round trips
_WALK_LEVELS = 24  # a real tree would need millions of directories to make this likely
_LEVELS_LEFT = 4  # with fewer, the depth limit will end it soon enough
_MOST_SIBLINGS = 6
_ROOM = 10_000


class EndlessTrees:
    def __init__(self, options: Options, lister: Lister) -> None:
        self._options = options
        self._lister = lister
        self._tops: list[bytes] = []
        self.is_walking = False
        self._streak = 0
        self._streak_needed = _FIRST_STREAK

    def reason_to_skip(self, path: bytes) -> str | None:
        for top in self._tops:
            if is_within(path, top):
                return f"the tree below {shown(top)} has no end"
        return None

    async def watch(self, session: Session, listings: list[Listing]) -> None:
        for listing in listings:
            self._streak = self._streak + 1 if listing.count > 1 and _branches(listing) else 0
        if self._streak < self._streak_needed or self.is_walking:
            return
        self._streak, directory = 0, listings[-1].directory
        self.is_walking = True
        try:
            has_room = self._options.depth - directory.depth > _LEVELS_LEFT
            if has_room and await self._is_endless(session, directory.path):
                self._tops.append(await self._top(session, directory))
                return
        except (FtpError, LimitError, RelistError) as error:
            session.abandon(error)
        finally:
            self.is_walking = False
        self._streak_needed *= 2

    async def _top(self, session: Session, directory: Directory) -> bytes:
        """The highest ancestor whose other subdirectories are endless too."""
        path = directory.path
        for _ in range(directory.depth):
            siblings = await self._subdirectories(session, posixpath.dirname(path))
            others = [sibling for sibling in siblings if sibling != path]
            for sibling in random.sample(others, min(len(others), _MOST_SIBLINGS)):
                if not await self._is_endless(session, sibling):
                    return path
            if not others:
                break
            path = posixpath.dirname(path)
        return path

    async def _is_endless(self, session: Session, path: bytes) -> bool:
        for _ in range(_WALK_LEVELS):
            subdirectories = await self._subdirectories(session, path)
            if len(subdirectories) < 2:
                return False
            path = random.choice(subdirectories)
        return True

    async def _subdirectories(self, session: Session, path: bytes) -> list[bytes]:
        listing = await self._lister.list(session, Directory(path), _ROOM)
        return [
            join(path, e.name) for e in listing.entries if e.type == DIR and is_sendable(e.name)
        ]


def _branches(listing: Listing) -> bool:
    return [entry[1] for entry in listing.entries].count(DIR) > 1
