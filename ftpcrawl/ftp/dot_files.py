"""Notice an MLSD that hides dot files, as Apache FtpServer's does.

Only a directory that has one can show it. So until then, each is listed by `LIST -a` as well.
"""

from ftpcrawl.ftp.abilities import LIST_ALL, Abilities
from ftpcrawl.ftp.errors import FtpError
from ftpcrawl.ftp.reader import Reader
from ftpcrawl.ftp.refusals import NOT_UNDERSTOOD
from ftpcrawl.ftp.session import Session
from ftpcrawl.listing.directory import COMPLETE, Listing
from ftpcrawl.listing.entries import LINK

_MOST_FAILURES = 3  # of a `LIST -a` that has never worked


class DotFiles:
    def __init__(self, abilities: Abilities, reader: Reader) -> None:
        self._abilities = abilities
        self._reader = reader
        self._has_worked = False
        self._failures = 0

    async def fuller_than(self, session: Session, listing: Listing, room: int) -> Listing | None:
        """Return the directory with its dot files, if this listing by MLSD lacks them."""
        abilities = self._abilities
        if listing.has_dot_file:
            abilities.mlsd_is_whole = True
            return None
        try:
            await session.return_to(listing.directory.path)
            answer = await session.list_here(LIST_ALL)
            other = await self._reader.read(session, listing.directory, answer, room)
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
