"""Turn the bytes of a listing, in any dialect, into entries."""

import functools
import re
from collections.abc import Callable
from typing import NamedTuple

from ftpcrawl.model.durations import HOUR
from ftpcrawl.model.entries import FILE, Entry
from ftpcrawl.model.listings import DENIED, PARTIAL, Listing
from ftpcrawl.model.names import shown
from ftpcrawl.sources.ftp.formats import dos, ibm, machine, unix, vms
from ftpcrawl.sources.ftp.formats.dates import Stamp

_LineParser = Callable[[bytes, float], tuple[str, Entry] | None]
_TOTAL = re.compile(rb" ?[^\s:]{2,20}:? +-?\d[\d.,]*[KMGT]?\r*\n")  # "total 12", in any language
UNREADABLE = re.compile(rb"(?i)denied|failed to open|unable to read|cannot open|no privilege")
_DOTS = {b".", b".."}
_SLASH = ord("/")
_MOST_CACHED_DATES = 5_000


class Parsed(NamedTuple):
    entries: list[Entry]
    dots: int  # how many of `.` and `..` were there
    unparsed: list[bytes]


class Unparsed:
    """The lines of one listing that are no entries, of which only the first is kept."""

    def __init__(self) -> None:
        self.count = 0
        self._first = b""

    def add(self, lines: list[bytes]) -> None:
        if lines:
            self.count += len(lines)
            self._first = self._first or lines[0]

    def mark(self, listing: Listing) -> None:
        """Give a listing that had such lines its status, and the reason for that."""
        if not listing.has_content and UNREADABLE.search(self._first):
            listing.status, listing.reason = DENIED, shown(self._first)
        else:
            reason = f"{self.count:,} of its lines were not understood: {shown(self._first)}"
            listing.status, listing.reason = PARTIAL, reason


class _Dates(dict[bytes, Stamp]):
    now = 0.0

    def __missing__(self, text: bytes) -> Stamp:
        if len(self) >= _MOST_CACHED_DATES:
            self.clear()
        self[text] = found = unix.usual_date(text, self.now)
        return found


class ListingParser:
    """Parses the listings of one site, and remembers the habits that they show.

    Times with a precision of minutes are still in the server's zone.
    """

    def __init__(self, now: float) -> None:
        self._dates = _Dates()
        self._padding: dict[str, int] = {}
        self._day_first = False
        self._doubles_cr: bool | None = None
        self.guesses_years = False  # it has met a dialect whose dates may lack the year
        self.hides_links = False  # it has met a dialect that shows links as what they lead to
        self.set_clock(now)

    def set_clock(self, now: float) -> None:
        """Say what time it is, which gives the year of dates that have none."""
        if abs(now - self._dates.now) > HOUR:
            self._dates.clear()
            self._dates.now = now

    def parse(self, block: bytes) -> Parsed:
        """Parse a listing, or a run of whole records from one."""
        if block[:1] not in b"-d" and (total := _TOTAL.match(block)):
            block = block[total.end() :]
        if block.endswith(b"\r\r\n"):
            block = self._without_doubled_cr(block)
        elif block and not self._doubles_cr:
            self._doubles_cr = False
        lines = block.replace(b"\r", b"")
        rows = unix.USUAL_LINES.findall(lines)
        is_usual = len(rows) == lines.count(b"\n") and block.endswith(b"\n")
        if not is_usual or len(block) - len(lines) != block.count(b"\r\n"):  # or a CR in a name
            return self._parse_by_line(block)
        self._padding["unix"] = 0
        self.guesses_years = self.guesses_years or bool(rows)
        dates, new, make_entry = self._dates, tuple.__new__, unix.make_entry
        entries = [
            new(Entry, (name, FILE, int(size), when[0], when[1], None))
            if kind == b"-"
            else make_entry(kind, size, when, name)
            for kind, size, date, name in rows
            if name not in _DOTS and (when := dates[date])
        ]
        parsed = Parsed(entries, len(rows) - len(entries), [])
        return _with_safe_names(parsed) if _SLASH in block or 0 in block else parsed

    def _without_doubled_cr(self, block: bytes) -> bytes:
        """GridFTP ends lines in CR CR LF. But a name can end in CR too, as macOS's `Icon` does."""
        lines = block.count(b"\r\n")
        if block.count(b"\r\r\n") < lines or (lines == 1 and self._doubles_cr is False):
            return block
        self._doubles_cr = True
        return block.replace(b"\r\r\n", b"\r\n")

    def _parse_by_line(self, block: bytes) -> Parsed:
        self._day_first = self._day_first or any(d.DAY_FIRST.search(block) for d in (dos, ibm))
        parse_dos = functools.partial(dos.parse_line, day_first=self._day_first)
        dialects: list[_LineParser] = [
            functools.partial(machine.parse_mlsd_line, is_spaced=b"; " in block),
            unix.parse_line,
            parse_dos,
            functools.partial(ibm.parse_line, day_first=self._day_first),
            machine.parse_eplf_line,
            vms.parse_line,
        ]
        now = self._dates.now

        def parse_line(line: bytes) -> tuple[str, Entry] | None:
            for dialect in dialects:
                if found := dialect(line, now):
                    self.hides_links |= dialect in (parse_dos, machine.parse_eplf_line)
                    return found
            return None

        rows, unparsed = [], []
        for record in _records(vms.WRAPPED.sub(rb"\1", block), parse_line):
            if row := parse_line(record):
                rows.append(row)
            elif record.strip() and not vms.HEADING.fullmatch(record):
                unparsed.append(record)
        self.guesses_years = self.guesses_years or any(row[0].startswith("unix") for row in rows)
        return _with_safe_names(Parsed(self._without_padding(rows), 0, unparsed))

    def _without_padding(self, rows: list[tuple[str, Entry]]) -> list[Entry]:
        """Strip the spaces that precede every name that the site has sent in the same layout."""
        padding = self._padding
        if len(rows) == 1:
            padding = {"unix": 0, **padding}  # one name is no evidence against the usual layout
        for layout, entry in rows:
            if layout and padding.get(layout) != 0:
                spaces = len(entry.name) - len(entry.name.lstrip(b" "))
                padding[layout] = min(spaces, padding.get(layout, spaces))
        return [
            entry._replace(name=entry.name[pad:]) if (pad := padding.get(layout)) else entry
            for layout, entry in rows
        ]


def _records(block: bytes, parse_line: Callable[[bytes], object]) -> list[bytes]:
    if b"\r\n" not in block:
        return block.split(b"\n")
    if block.count(b"\n") == block.count(b"\r\n"):
        return block.split(b"\r\n")
    # Where records end in CRLF, a bare LF is part of a name, unless a record follows it.
    records: list[bytes] = []
    for run in block.removesuffix(b"\n").removesuffix(b"\r").split(b"\r\n"):
        groups: list[list[bytes]] = []
        for piece in run.split(b"\n"):
            if groups and not parse_line(piece):
                groups[-1].append(piece)
            else:
                groups.append([piece])
        records += map(b"\n".join, groups)
    return records


def _with_safe_names(parsed: Parsed) -> Parsed:
    """Leave no name that could point outside its directory."""
    entries, dots, unparsed = [], parsed.dots, parsed.unparsed
    for entry in parsed.entries:
        name = entry.name
        if _SLASH in name:
            # Some servers put the directory's path before each name, or a slash after it.
            *folders, name = name.rstrip(b"/").split(b"/")
            if b".." in folders:
                name = b""
        if name in _DOTS:
            dots += 1
        elif not name or 0 in name:
            unparsed.append(entry.name)
        else:
            entries.append(entry if name is entry.name else entry._replace(name=name))
    return Parsed(entries, dots, unparsed)
