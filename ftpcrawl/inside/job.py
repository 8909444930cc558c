"""Look inside those of a site's files that are new or have changed, within the site's limits."""

import asyncio
import logging
from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable

from ftpcrawl.catalog.db.connection import Document
from ftpcrawl.catalog.entries.documents import raw_path
from ftpcrawl.catalog.entries.insides import Finding
from ftpcrawl.concurrency import all_or_none
from ftpcrawl.config.options import AUTO, Options
from ftpcrawl.errors import FtpcrawlError
from ftpcrawl.inside import archives, decoding, kinds, limits
from ftpcrawl.inside.archives import Archive, Parsers
from ftpcrawl.inside.limits import UnreadableError
from ftpcrawl.model.entries import MEMBER
from ftpcrawl.model.names import printable
from ftpcrawl.model.source_errors import ChangedError, SourceError
from ftpcrawl.rows import human_size
from ftpcrawl.transfer.reader import Reader
from ftpcrawl.walk.tally import LEFT, READ, RECEIVED

logger = logging.getLogger("ftpcrawl")
_EDITION = 2  # of the rules for reading archives. Raise it to have doubtful ones read again.
_USUAL_FILES_AT_ONCE = 8  # where one connection carries several


class InsideJob:
    def __init__(
        self, options: Options, charset: str | None, parsers: Parsers, tally: Counter[str]
    ) -> None:
        """`charset` is that of the site's own names."""
        self._options, self._hint, self._parsers, self._tally = options, charset, parsers, tally
        self._charset = None if options.charset == AUTO else options.charset
        # Its words would reach visitors, from a site whose files are not to be passed on.
        self._texts = [*kinds.TEXTS, *options.inside_texts] if options.downloads else []
        self._is_text = kinds.text_names(self._texts).fullmatch

    @property
    def settings(self) -> str:
        """With other ones, files that have not changed may need a look."""
        return repr((self._texts, self._charset, _EDITION))

    @property
    def is_over_budget(self) -> bool:
        return self._tally[RECEIVED] >= self._options.inside_megabytes * 10**6

    def wants(self, file: Document) -> bool:
        if (inside := file.get("inside")) is not None:
            has_other_charset = inside.get("charset", self._charset) != self._charset
            return has_other_charset or _is_outdated(file["name"], inside)
        if kinds.format_of(file["name"]):
            return True
        return bool(file["size"] != 0 and self._is_text(file["name"]))

    async def run(
        self,
        files: AsyncIterator[Document],
        reader: Reader,
        take: Callable[[Finding], Awaitable[None]],
    ) -> None:
        """Give `take` what is found in each file. Those that may be had another time are LEFT."""
        turn = asyncio.Lock()

        async def next_file() -> Document | None:
            if self.is_over_budget or reader.source.error:
                return None
            async with turn:
                return await anext(files, None)

        async def work() -> None:
            while file := await next_file():
                if finding := await self._look(reader, file):
                    await take(finding)
                await asyncio.sleep(self._options.delay)

        workers = max(reader.connections, min(reader.files_at_once, _USUAL_FILES_AT_ONCE))
        await all_or_none(work() for _ in range(workers))
        async for _ in files:
            self._tally[LEFT] += 1

    async def _look(self, reader: Reader, file: Document) -> Finding | None:
        name = printable(file["site"] + file["path"])
        try:
            finding = await self._read(reader, file)
        except (SourceError, FtpcrawlError) as error:
            # A refusal may be a quota, a lock or a permission, which end with no sign in a listing.
            if not isinstance(error, UnreadableError) or isinstance(error, limits.TooSlowError):
                logger.warning("left for the next crawl: %s: %s", name, printable(str(error)))
                self._tally[LEFT] += 1
                return None
            logger.warning("not looked inside: %s: %s", name, printable(str(error)))
            finding = Finding(file, {"reason": str(error), "edition": _EDITION})
        self._tally.update({READ: 1, MEMBER: len(finding.members)})
        return finding

    async def _read(self, reader: Reader, file: Document) -> Finding:
        is_archive = bool(kinds.format_of(file["name"]))
        _check_size(file, file["size"] or 0, is_archive=is_archive)
        remote = await reader.open(raw_path(file), file["size"])
        try:
            if file["size"] not in (None, size := remote.size):
                raise ChangedError("it has changed since it was listed")
            _check_size(file, size, is_archive=is_archive)
            if not is_archive:
                return Finding(file, {"text": decoding.text_of(await remote.read(0, size))})
            archive = Archive(self._parsers, remote, file["name"])
            items = await archive.items()
        finally:
            self._tally[RECEIVED] += remote.received
        members = await asyncio.to_thread(decoding.members_of, items, self._charset, self._hint)
        is_doubtful = any(isinstance(name, bytes) and not name.isascii() for name, _, _ in items)
        inside: Document = {"charset": self._charset} if is_doubtful else {}
        if archive.may_be_cut:
            inside["reason"] = limits.MAY_BE_CUT
            name = printable(file["site"] + file["path"])
            logger.warning("may have more inside: %s: %s", name, limits.MAY_BE_CUT)
        return Finding(file, inside | {"members": len(members), "edition": _EDITION}, members)


def _is_outdated(name: str, inside: Document) -> bool:
    """True if an earlier edition refused it, guessed its names, or may have missed a cut in it."""
    kind = kinds.format_of(name)
    if not kind or inside.get("edition", 1) >= _EDITION:
        return False
    return "reason" in inside or "charset" in inside or kind.reader not in ("zips", "seven_zips")


def _check_size(file: Document, size: int, *, is_archive: bool) -> None:
    if is_archive:
        archives.check_name(file["name"], size)
    elif size > limits.LARGEST_TEXT:
        raise UnreadableError(f"it is over {human_size(limits.LARGEST_TEXT)}")
