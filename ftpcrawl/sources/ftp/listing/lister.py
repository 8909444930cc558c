"""List one directory with every precaution, and settle what a fast listing left in doubt."""

import itertools
import posixpath
import time
from collections import Counter

from ftpcrawl.config.options import AUTO, Options
from ftpcrawl.model.entries import DIR
from ftpcrawl.model.listings import COMPLETE, DENIED, FAILED, LISTED, UNENDED, Directory, Listing
from ftpcrawl.model.names import shown
from ftpcrawl.model.paths import RealPaths, has_odd_name, is_respelling, join
from ftpcrawl.model.urls import is_sendable
from ftpcrawl.sources.ftp.connection.abilities import LIST_ALL, MLSD, Abilities, is_stat
from ftpcrawl.sources.ftp.connection.replies import working_directory
from ftpcrawl.sources.ftp.connection.session import ListAnswer, Session
from ftpcrawl.sources.ftp.connection.similarity import Similarity
from ftpcrawl.sources.ftp.listing.completeness import DotFiles, Truncation, with_known_end
from ftpcrawl.sources.ftp.listing.probe import Probe
from ftpcrawl.sources.ftp.listing.reader import ListingReader, refused

_MOST_METHOD_FAILURES = 3
_FOLDERS_TO_TRY = 8


class DirectoryLister:
    def __init__(self, options: Options, abilities: Abilities, real_paths: RealPaths) -> None:
        self._options = options
        self._abilities = abilities
        self._real_paths = real_paths
        self._reader = ListingReader(options, abilities)
        self._probe = Probe(options, abilities, self._reader)
        self._truncation = Truncation(abilities, self._reader)
        self._dot_files = DotFiles(abilities, self._reader)
        self._some_folders: list[bytes] | None = []  # to try CWD on; None once that is settled
        self._method_failures: Counter[bytes] = Counter()

    async def list(self, session: Session, directory: Directory, max_entries: int) -> Listing:
        """List it one command at a time."""
        abilities, path = self._abilities, directory.path
        # A retry avoids STAT, in case it was the cause.
        avoid_stat = directory.failures >= 1 and self._options.method == AUTO
        command = abilities.transfer if avoid_stat else abilities.command
        entered = await session.enter(path)
        if entered.code >= 400:
            await self._doubt_cwd(session)
            return refused(b"CWD", entered, directory)
        if elsewhere := await self._check_place(session, directory):
            return elsewhere
        if not abilities.is_probed and not self._probe.is_running:
            command, listing = await self._probe.run(
                session, directory, self._real_paths.real(path)
            )
            if self._options.exact_times and abilities.is_probed:
                raise RelistError
        else:
            listing = await self._read(session, directory, command, max_entries)
            command, listing = await self._second_opinion(session, command, listing, max_entries)
        return await self._settle(session, command, listing, max_entries)

    async def finish(
        self, session: Session, directory: Directory, answer: ListAnswer, max_entries: int
    ) -> Listing:
        """Read an answer that has been fetched. If it is unproved, no CWD has been sent since."""
        listing = await self._reader.read(session, directory, answer, max_entries)
        if answer.command == b"CWD":
            await self._doubt_cwd(session)
            return listing
        # If CWD did nothing, this is a listing of where the session was before.
        last, session.contents = session.contents, None
        is_in_doubt = not answer.is_proved and (not last or last.fits(listing, time.time()))
        if is_in_doubt and (elsewhere := await self._check_place(session, directory)):
            return elsewhere
        command, listing = await self._second_opinion(session, answer.command, listing, max_entries)
        return await self._settle(session, command, listing, max_entries)

    async def _doubt_cwd(self, session: Session) -> None:
        """After a refusal, list by path if CWD enters none of the first folders that were seen."""
        # One alone may be shut on purpose.
        if (folders := self._some_folders) and len(folders) > 1:
            for folder in folders:
                if (await session.enter(folder)).code < 400:
                    break
            else:
                await session.try_listing_by_path(folders[0])
            self._some_folders = None
        if self._abilities.lists_by_path:
            raise RelistError

    async def _read(
        self, session: Session, directory: Directory, command: bytes, max_entries: int
    ) -> Listing:
        return await self._reader.read(
            session, directory, await session.list_here(command), max_entries
        )

    async def _settle(
        self, session: Session, command: bytes, listing: Listing, max_entries: int
    ) -> Listing:
        directory, abilities = listing.directory, self._abilities
        session.contents, session.has_served = Similarity.of(listing), True
        is_unproved = command == MLSD and listing.status == COMPLETE and not abilities.mlsd_is_whole
        if is_unproved and (
            fuller := await self._dot_files.fuller_than(session, listing, max_entries)
        ):
            command, listing = LIST_ALL, fuller
        if listing.status == COMPLETE and listing.doubt == UNENDED:
            listing = await with_known_end(self._reader, session, command, listing, max_entries)
        if self._some_folders == []:
            names = (e.name for e in listing.entries if e.type == DIR and e.name[:1].isalnum())
            sendable = itertools.islice(filter(is_sendable, names), _FOLDERS_TO_TRY)
            self._some_folders = [join(directory.path, name) for name in sendable]
        if listing.status == COMPLETE and self._truncation.needs_checking(command, listing):
            await session.return_to(directory.path)
            listing = await self._truncation.check(session, command, listing, max_entries)
        if self._probe.reopen_for(listing):
            raise RelistError
        return listing

    async def _second_opinion(
        self, session: Session, command: bytes, listing: Listing, max_entries: int
    ) -> tuple[bytes, Listing]:
        if listing.status == COMPLETE:
            return command, listing
        abilities = self._abilities
        other = abilities.transfer if is_stat(command) else LIST_ALL if command == MLSD else None
        if not other or self._options.method != AUTO:
            return command, listing
        await session.return_to(listing.directory.path)
        second = await self._read(session, listing.directory, other, max_entries)
        # An empty answer is no evidence against a refusal, unless it is how the site always lists.
        is_usual = other == abilities.transfer and not abilities.shows_dots and not listing.count
        if second.status == COMPLETE and (second.has_content or is_usual):
            if second.count:
                self._note_method_failure(command)
            return other, second
        is_clearer = listing.status == FAILED and second.status == DENIED
        return (other, second) if second.count > listing.count or is_clearer else (command, listing)

    def _note_method_failure(self, command: bytes) -> None:
        self._method_failures[command] += 1
        if self._method_failures[command] == _MOST_METHOD_FAILURES:
            self._probe.start_over(without=command)

    async def _check_place(self, session: Session, directory: Directory) -> Listing | None:
        """Note where CWD has led, and return a failure if it has misread the path."""
        if not self._abilities.tells_directory:
            self._abilities.enters_foreign_names = True  # there is no telling
            return None
        (reply,) = await session.control.ask(b"PWD")
        expected = self._real_paths.real(directory.path)
        actual = working_directory(reply, expected)
        if actual is None:
            self._abilities.tells_directory = self._abilities.pipelining = False
        elif not expected.isascii() and actual == _without_foreign_bytes(expected):
            return Listing(directory, FAILED, f"the server entered {shown(actual)} instead")
        elif directory.origin != LISTED or is_respelling(actual, expected):
            self._abilities.enters_foreign_names |= not directory.path.isascii()
            self._real_paths.learn(directory.path, actual)
        elif has_odd_name(expected):
            return Listing(directory, FAILED, f"the server entered {shown(actual)} instead")
        else:  # a link that was shown as a folder
            self._real_paths.learn(directory.path, actual)
        return None


class RelistError(Exception):
    """Nothing went wrong, but what has been learnt of the site calls for another listing."""


def _without_foreign_bytes(path: bytes) -> bytes:
    """GridFTP drops them from its commands."""
    return posixpath.normpath(path.decode("ascii", "ignore").encode()).replace(b"//", b"/")
