"""What came of a `get`: a row for each file, sentences for what needs saying, and a summary."""

import itertools
import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property

from ftpcrawl.model.entries import DIR, SECOND
from ftpcrawl.model.names import decode, printable
from ftpcrawl.model.paths import is_url_safe, quote_path
from ftpcrawl.model.sites.state import Contact
from ftpcrawl.model.sites.wording import counted
from ftpcrawl.model.urls import Address
from ftpcrawl.rows import Row, human_size, iso_time
from ftpcrawl.transfer.context import Remarks
from ftpcrawl.transfer.new_folders import NewFolder, NewFolders
from ftpcrawl.transfer.request import Request
from ftpcrawl.transfer.wanted import (
    FAILED,
    FETCHED,
    NEW,
    PRESENT,
    PRUNED,
    REPLACED,
    SKIPPED,
    TO_FETCH,
    UNCHANGED,
    WHOLE,
    WITHDRAWN,
    Totals,
    Wanted,
    WantedFiles,
)

_SETTLED = (*WHOLE, WITHDRAWN, SKIPPED, FAILED)


@dataclass
class Report:
    wanted: WantedFiles
    request: Request
    addresses: Mapping[str, Address]  # by site
    new_folders: NewFolders = field(default_factory=NewFolders)
    remarks: Remarks = field(default_factory=Remarks)
    charsets: Mapping[str, str | None] = field(default_factory=dict)
    contacts: dict[str, Contact | None] = field(default_factory=dict)
    is_compared: bool = False  # the files have their local names
    seconds: float = 0

    @property
    def has_failed(self) -> bool:
        return bool(self.remarks.troubles or self._totals.files[FAILED] or self._falls_short)

    def failure(self) -> str | None:
        """Return the first thing that went wrong, with the summary, or None if nothing did."""
        if not self.has_failed:
            return None
        failed = (
            self._about(file).removeprefix(f"{FAILED}: ") for file in self.wanted.each(FAILED)
        )
        first = next(itertools.chain(self.remarks.troubles, failed, self._shortfalls()))
        return printable(f"{first.rstrip('.')}. {self._summary()}")

    def rows(self) -> Iterator[Row]:
        """Yield rows of FileRow: in a dry run for what would change, and otherwise for all."""
        states = (*TO_FETCH, WITHDRAWN, PRUNED) if self.request.dry_run else ()
        files = self.wanted.each(*states)
        shown = (file for file in files if file.type != DIR or file.state in (FAILED, SKIPPED))
        new = itertools.chain.from_iterable(map(self._rows_in, self.new_folders))
        return itertools.chain(new, map(self._row, shown))

    def sentences(self) -> Iterator[str]:
        """Name each file that did not simply arrive, and end with the summary."""
        remarks, request = self.remarks, self.request
        yield from map(printable, map(self._about, self.wanted.each_with_reason()))
        if request.verify or request.strict:
            yield from map(printable, self._unchecked())
        yield from map(printable, [*remarks.notes, *remarks.doubts, *remarks.troubles])
        if self._falls_short:
            yield "Something is unchecked, skipped or in doubt, which --strict does not allow."
        if self.is_compared:
            yield self._summary()

    @cached_property
    def _totals(self) -> Totals:
        return self.wanted.totals()

    @property
    def _falls_short(self) -> bool:
        return self.request.strict and any(self._shortfalls())

    def _shortfalls(self) -> Iterator[str]:
        """Yield a sentence on each thing that a strict run does not allow."""
        files = (f for f in self.wanted.each_with_reason() if f.is_in_doubt or f.state == SKIPPED)
        return itertools.chain(map(self._about, files), self._unchecked(), self.remarks.doubts)

    def _unchecked(self) -> Iterator[str]:
        for file in () if self.request.dry_run else self.wanted.each_unchecked():
            yield f"unchecked: {self._local(file.local)}: there is no checksum for it"

    def _row(self, file: Wanted) -> Row:
        is_placed = self.is_compared and file.state != SKIPPED and file.type != DIR
        is_timed = file.precision == SECOND or file.state in (*WHOLE, WITHDRAWN, PRUNED)
        return (
            self._result(file),
            file.size,
            self._local(file.local) if is_placed else None,
            self.addresses[file.site].url_of(file.path),
            file.reason or None,
            iso_time(file.mtime) if is_timed else None,
            file.checked or None,
            file.sha256,
            file.answers or None,
        )

    def _rows_in(self, folder: NewFolder) -> list[Row]:
        url = self.addresses[folder.site].url_of(folder.path).removesuffix("/") + "/"
        local = self._local(folder.local and folder.local + b"/")
        joined = b"/".join(folder.names)
        names = joined.decode().split("/")
        quoted = names if is_url_safe(joined) else quote_path(joined).split("/")
        return [
            (
                NEW,
                size,
                local + name,
                url + in_url,
                None,
                mtime and iso_time(mtime),
                None,
                None,
                None,
            )
            for name, in_url, size, mtime in zip(
                names, quoted, folder.sizes, folder.times, strict=True
            )
        ]

    def _about(self, file: Wanted) -> str:
        name = file.site + decode(file.path, self.charsets.get(file.site))
        where = "" if file.state in (FAILED, SKIPPED) else f" as {self._local(file.local)}"
        return f"{self._result(file)}: {name}{where}: {file.reason}"

    def _result(self, file: Wanted) -> str:
        if file.state == PRUNED:
            return WITHDRAWN
        is_final = file.state in _SETTLED or (self.request.dry_run and file.state in TO_FETCH)
        return file.state if is_final else "pending"

    def _local(self, local: bytes) -> str:
        return (self._prefix + local).decode(errors="replace")

    @cached_property
    def _prefix(self) -> bytes:
        """It comes before each local name. Joining paths would take most of a report's time."""
        return os.fsencode(self.request.folder / "name").removesuffix(b"name")

    def _summary(self) -> str:
        totals, request = self._totals, self.request
        counts, to_fetch = totals.files, sum(totals.files[state] for state in TO_FETCH)
        states = TO_FETCH if request.dry_run else (FETCHED, REPLACED)
        files = sum(counts[state] for state in states) + self.new_folders.files
        size = sum(totals.bytes[state] for state in states) + self.new_folders.bytes
        if request.dry_run:
            amount = f"{human_size(size)}, {counted(size, 'byte')}"
            first = f"Would fetch {counted(files, 'file')} ({amount})"
        else:
            first = f"Fetched {counted(files, 'file')} ({human_size(size)}) in {self.seconds:.1f} s"
        is_checked = request.verify is not False and not request.dry_run
        others = {
            "unchanged": counts[UNCHANGED],
            "already there": counts[PRESENT],
            "verified": totals.checked if is_checked else 0,
            "with no checksum": totals.unchecked if is_checked else 0,
            "withdrawn and kept": counts[WITHDRAWN],
            "to prune" if request.dry_run else "pruned": counts[PRUNED],
            "skipped": counts[SKIPPED],
            "failed": counts[FAILED],
            "left for the next run": 0 if request.dry_run else to_fetch,
        }
        return "; ".join([first, *(f"{n:,} {what}" for what, n in others.items() if n)]) + "."
