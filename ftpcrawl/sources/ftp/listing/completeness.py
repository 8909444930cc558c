"""Notice a listing that lacks entries although the server reported success."""

from collections import Counter

from ftpcrawl.model.entries import LINK
from ftpcrawl.model.listings import COMPLETE, PARTIAL, UNENDED, Listing
from ftpcrawl.sources.ftp.connection.abilities import LIST_ALL, MLSD, Abilities, is_stat
from ftpcrawl.sources.ftp.connection.errors import FtpError
from ftpcrawl.sources.ftp.connection.refusals import NOT_UNDERSTOOD
from ftpcrawl.sources.ftp.connection.session import Session
from ftpcrawl.sources.ftp.listing.reader import ListingReader, agree

_USUAL_CUTS = (2_000, 10_000)  # Pure-FTPd's defaults, which others have copied
_SMALLEST_CUT = 20


class Truncation:
    """Notices a listing that the server cut short without saying so."""

    def __init__(self, abilities: Abilities, reader: ListingReader) -> None:
        self._abilities = abilities
        self._reader = reader
        self._cuts: set[int] = set()  # numbers of lines at which this site has cut
        self._largest_whole: Counter[bytes] = Counter()  # by command
        self._largest_stat = 0  # whole or not, or still being checked

    def needs_checking(self, command: bytes, listing: Listing) -> bool:
        lines = listing.count + listing.dots
        if lines < _SMALLEST_CUT or command[:4] in self._abilities.never_cut:
            return False
        if self._is_suspect(command, listing):
            return True
        largest = self._largest_whole[command]
        if not is_stat(command):
            self._largest_whole[command] = max(largest, lines)
            return False
        # STAT never admits to a cut, and an operator may choose any limit. But no listing can
        # exceed it, so only one that is as large as any before it can have been cut.
        if lines < self._largest_stat:
            return False
        self._largest_stat = lines
        return lines > largest or (lines == largest and any(n % 100 == 0 for n in _sizes(listing)))

    async def check(
        self, session: Session, command: bytes, listing: Listing, max_entries: int
    ) -> Listing:
        """List the current directory by other commands, and return the fullest listing."""
        abilities, lines = self._abilities, listing.count + listing.dots
        is_cut = self._is_suspect(command, listing)
        fullest = listing
        for other in dict.fromkeys([abilities.transfer, MLSD, LIST_ALL]):
            if other[:4] == command[:4] or (other == MLSD and b"MLST" not in abilities.features):
                continue
            answer = await session.list_here(other)
            second = await self._reader.read(session, listing.directory, answer, max_entries)
            if not second.count:
                continue
            if second.status == COMPLETE and not self._is_suspect(other, second):
                if agree(listing, second):
                    is_cut = False
                    break
                if second.count > listing.count:
                    self._cuts.add(lines)
                    return second
            else:
                is_cut = True
            fullest = second if second.count > fullest.count else fullest
        if not is_cut:
            self._largest_whole[command] = max(self._largest_whole[command], lines)
            return listing
        self._cuts.add(lines)
        fullest.status = PARTIAL
        fullest.reason = fullest.reason or (
            f"the listing has {lines:,} lines, the size at which servers cut listings, and no "
            "other command shows that it is whole"
        )
        return fullest

    def _is_suspect(self, command: bytes, listing: Listing) -> bool:
        lines = listing.count + listing.dots
        return (
            (lines in self._cuts or not _sizes(listing).isdisjoint(_USUAL_CUTS))
            and lines >= self._largest_whole[command]
            and command[:4] not in self._abilities.never_cut
        )


def _sizes(listing: Listing) -> set[int]:
    """Return what a server may have counted. It can count `.` and `..` without sending them."""
    return {listing.count, listing.count + listing.dots, listing.count + 2}


_MOST_REPEATS = 2


async def with_known_end(
    reader: ListingReader, session: Session, command: bytes, listing: Listing, max_entries: int
) -> Listing:
    """List again a directory whose listing had no final reply, and so may have been cut.

    From a server that never sends one, two listings that agree are the best that can be had.
    """
    for _ in range(_MOST_REPEATS):
        await session.return_to(listing.directory.path)
        answer = await session.list_here(command)
        again = await reader.read(session, listing.directory, answer, max_entries)
        if again.status == COMPLETE and again.count and again.doubt != UNENDED:
            return again
        if again.signature == listing.signature and not reader.has_had_final_reply:
            return listing
        if again.status == COMPLETE and again.count > listing.count:
            listing = again
    listing.status = PARTIAL
    listing.reason = "the listing ended without the server's reply, so it may have been cut"
    return listing


_MOST_FAILURES = 3  # of a `LIST -a` that has never worked


class DotFiles:
    """Notices an MLSD that hides dot files, as Apache FtpServer's does.

    Only a directory that has one can show it. So until then, each is listed by `LIST -a` as well.
    """

    def __init__(self, abilities: Abilities, reader: ListingReader) -> None:
        self._abilities = abilities
        self._reader = reader
        self._has_worked = False
        self._failures = 0

    async def fuller_than(
        self, session: Session, listing: Listing, max_entries: int
    ) -> Listing | None:
        """Return the directory with its dot files, if this listing by MLSD lacks them."""
        abilities = self._abilities
        if listing.has_dot_file:
            abilities.mlsd_is_whole = True
            return None
        try:
            await session.return_to(listing.directory.path)
            answer = await session.list_here(LIST_ALL)
            other = await self._reader.read(session, listing.directory, answer, max_entries)
        except FtpError as error:
            if self._has_worked:
                raise
            session.abandon(error)
            self._note_failure()
            return None
        if answer.reply.code in NOT_UNDERSTOOD:
            abilities.mlsd_is_whole = True  # it has no `-a`, so nothing is kept back for that
        elif other.status != COMPLETE or other.count < min(listing.count, 1):
            self._note_failure()
        elif _has_more_dot_files(other, listing):
            abilities.transfer, abilities.reasons["mlsd"] = LIST_ALL, "MLSD hides dot files."
            return other
        else:
            self._has_worked |= other.count > 0
        return None

    def _note_failure(self) -> None:
        self._failures += 1
        self._abilities.mlsd_is_whole |= self._failures >= _MOST_FAILURES and not self._has_worked


def _has_more_dot_files(other: Listing, listing: Listing) -> bool:
    if other.spool or listing.spool:
        return other.count > listing.count
    # MLSD leaves out broken links on some servers.
    return any(entry.name.startswith(b".") and entry.type != LINK for entry in other.entries)
