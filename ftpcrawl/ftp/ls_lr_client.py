"""Stands in for a site's client, and lists from the site's published ls-lR."""

from ftpcrawl.config.logins import Login
from ftpcrawl.ftp.client import SiteClient
from ftpcrawl.ftp.reader import Reader
from ftpcrawl.ftp.replies import Reply
from ftpcrawl.ftp.session import Answer
from ftpcrawl.listing.directory import FAILED, SKIPPED, Directory, Listing
from ftpcrawl.listing.ls_lr import LsLr
from ftpcrawl.listing.raw import LimitError

_BATCH = 400


class LsLrClient(SiteClient):
    def __init__(self, login: Login, archive: LsLr) -> None:
        super().__init__(login)
        self._archive = archive
        self._reader = Reader(login.options, self.abilities, lambda: archive.time)

    @property
    def was_reached(self) -> bool:
        return True

    def batch_size(self, queued: int, at_least: int) -> int:
        return _BATCH

    async def list(
        self, directories: list[Directory], room: int
    ) -> tuple[list[Listing], list[Directory]]:
        listings = []
        for directory in directories:
            listings.append(await self._read(directory, room))
            room -= len(listings[-1].entries)
            if room <= 0:
                break
        return listings, directories[len(listings) :]

    async def _read(self, directory: Directory, room: int) -> Listing:
        try:
            raw = self._archive.listing(directory.path, self.options.max_directory_entries)
        except LimitError as error:
            return Listing(directory, FAILED, str(error))
        if raw is None:
            return Listing(directory, SKIPPED, "the file does not list it")
        answer = Answer(b"ls", Reply(226, b"in the file"), raw)
        return await self._reader.read(None, directory, answer, room)
