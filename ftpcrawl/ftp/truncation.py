"""Notice a listing that the server cut short without saying so."""

from collections import Counter

from ftpcrawl.ftp.abilities import LIST_ALL, MLSD, Abilities, is_stat
from ftpcrawl.ftp.reader import Reader, agree
from ftpcrawl.ftp.session import Session
from ftpcrawl.listing.directory import COMPLETE, PARTIAL, Listing

_USUAL_CUTS = (2_000, 10_000)  # Pure-FTPd's defaults, which others have copied
_SMALLEST_CUT = 20


class Truncation:
    def __init__(self, abilities: Abilities, reader: Reader) -> None:
        self._abilities = abilities
        self._reader = reader
        self._cuts: set[int] = set()  # numbers of lines at which this site has cut
        self._largest_whole: Counter[bytes] = Counter()  # by command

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
        return lines > largest or (lines == largest and any(n % 100 == 0 for n in _sizes(listing)))

    async def check(self, session: Session, command: bytes, listing: Listing, room: int) -> Listing:
        """List the current directory by other commands, and return the fullest listing."""
        abilities, lines = self._abilities, listing.count + listing.dots
        is_cut = self._is_suspect(command, listing)
        fullest = listing
        for other in dict.fromkeys([abilities.transfer, MLSD, LIST_ALL]):
            if other[:4] == command[:4] or (other == MLSD and b"MLST" not in abilities.features):
                continue
            answer = await session.list_here(other)
            second = await self._reader.read(session, listing.directory, answer, room)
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
