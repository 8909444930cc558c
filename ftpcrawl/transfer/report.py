"""What came of a `get`: a row for each file, sentences for what needs saying, and a summary."""

import itertools
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from ftpcrawl.model.checksums import is_checksum_file
from ftpcrawl.model.entries import DIR
from ftpcrawl.model.names import decode, printable
from ftpcrawl.model.sites.state import Contact
from ftpcrawl.model.sites.wording import counted
from ftpcrawl.model.urls import Address
from ftpcrawl.rows import Row, human_size
from ftpcrawl.transfer.wanted import (
    ASKED,
    FAILED,
    FETCHED,
    IN_PLACE,
    PRESENT,
    REPLACED,
    SKIPPED,
    TO_FETCH,
    UNASKED,
    UNCHANGED,
    Wanted,
    WantedFiles,
)

_WHOLE = (FETCHED, REPLACED, *IN_PLACE)


@dataclass
class Report:
    wanted: WantedFiles
    folder: Path
    is_dry_run: bool
    verifies: bool
    addresses: Mapping[str, Address] = field(default_factory=dict)  # by site
    charsets: Mapping[str, str | None] = field(default_factory=dict)
    contacts: dict[str, Contact | None] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    troubles: list[str] = field(default_factory=list)  # each of which fails the run
    is_compared: bool = False  # the files have their local names
    seconds: float = 0

    @property
    def has_failed(self) -> bool:
        return bool(self.troubles or next(self.wanted.each(FAILED), None))

    def failure(self) -> str | None:
        """Return the first thing that went wrong, with the summary, or None if nothing did."""
        failed = (
            self._about(file).removeprefix(f"{FAILED}: ").rstrip(".") + "."
            for file in self.wanted.each(FAILED)
        )
        first = next(itertools.chain(self.troubles, failed), None)
        return first and printable(f"{first} {self._summary()}")

    def rows(self) -> Iterator[Row]:
        """Yield rows of FileRow: in a dry run for the files to fetch, and otherwise for all."""
        for file in self.wanted.each(*TO_FETCH) if self.is_dry_run else self.wanted.each():
            if file.type != DIR or file.state in (FAILED, SKIPPED):
                is_placed = self.is_compared and file.state != SKIPPED and file.type != DIR
                local = self._local(file) if is_placed else None
                url = self.addresses[file.site].url_of(file.path)
                yield self._result(file), file.size, local, url, file.reason or None

    def sentences(self) -> Iterator[str]:
        """Name each file that did not simply arrive, and end with the summary."""
        yield from map(printable, map(self._about, self.wanted.each_with_reason()))
        for file in self._unchecked():
            yield printable(f"unchecked: {self._local(file)}: there is no checksum for it")
        yield from map(printable, [*self.notes, *self.troubles])
        if self.is_compared:
            yield self._summary()

    def _about(self, file: Wanted) -> str:
        name = file.site + decode(file.path, self.charsets.get(file.site))
        where = "" if file.state in (FAILED, SKIPPED) else f" as {self._local(file)}"
        return f"{self._result(file)}: {name}{where}: {file.reason}"

    def _result(self, file: Wanted) -> str:
        is_left = file.state in (UNASKED, ASKED, *TO_FETCH)
        return "pending" if is_left and not self.is_dry_run else file.state

    def _local(self, file: Wanted) -> str:
        return (self._prefix + file.local).decode(errors="replace")

    @cached_property
    def _prefix(self) -> bytes:
        """It comes before each local name. Joining paths would take most of a report's time."""
        return bytes(self.folder / "name").removesuffix(b"name")

    def _unchecked(self) -> Iterator[Wanted]:
        for file in self.wanted.each(*_WHOLE) if self.verifies and not self.is_dry_run else ():
            if not (file.is_verified or file.type == DIR or is_checksum_file(file.path)):
                yield file

    def _summary(self) -> str:
        count = self.wanted.count
        files, size = count(*TO_FETCH) if self.is_dry_run else count(FETCHED, REPLACED)
        amount = f"{counted(files, 'file')} ({human_size(size)})"
        if self.is_dry_run:
            parts = [f"Would fetch {amount.removesuffix(')')}, {counted(size, 'byte')})"]
        else:
            parts = [f"Fetched {amount} in {self.seconds:.1f} s"]
        others = {
            "unchanged": count(UNCHANGED)[0],
            "already there with the server's size and time": count(PRESENT)[0],
            "verified": sum(f.is_verified for f in self.wanted.each(*_WHOLE))
            if self.verifies
            else 0,
            "with no checksum": sum(1 for _ in self._unchecked()),
            "skipped": sum(1 for _ in self.wanted.each(SKIPPED)),
            "failed": sum(1 for _ in self.wanted.each(FAILED)),
            "left for the next run": 0 if self.is_dry_run else count(*TO_FETCH)[0],
        }
        return "; ".join(parts + [f"{n:,} {what}" for what, n in others.items() if n]) + "."
