"""Entries as rows, and rows as text that no name can break out of."""

import csv
import functools
import io
import itertools
import json
import re
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import datetime
from typing import Any, TextIO

from ftpcrawl.batches import batched
from ftpcrawl.errors import UsageError
from ftpcrawl.model.entries import DIR, FILE, LINK, MEMBER, Entry
from ftpcrawl.model.names import decode, printable
from ftpcrawl.model.paths import is_url_safe, join, quote_path
from ftpcrawl.model.sites.wording import counted
from ftpcrawl.model.urls import Address
from ftpcrawl.row_types import EntryRow, FileRow, FoundRow

Row = Sequence[Any]
Classify = Callable[[str], tuple[str, str]]  # from a file's name to its ending and category
FOLDERS = "folders"  # the category of directories


ENTRY_FIELDS, FOUND_FIELDS = EntryRow._fields, FoundRow._fields
_AT_ONCE = 1_000  # rows
_OF_FOLDER = ("", FOLDERS)
_SIZES = ("bytes", "size", "waste", "old_size", "size_a", "size_b")
# A reader that splits at semicolons or tabs overlooks our quotes, so a cell may begin after these.
_OTHER_SEPARATORS = ";\t\r\n"
_CELL_START, _FORMULA = f"(?:^|(?<=[{_OTHER_SEPARATORS}]))", r"""(?=['" ]*[-=+@])"""
_TO_DEFUSE = re.compile(rf"{_CELL_START}{_FORMULA}|^(?='*[\t\r\n])")
_DEFUSED = re.compile(rf"{_CELL_START}'{_FORMULA}|^'(?='*[\t\r\n])")
_ODD_CELL = re.compile("\0[-=+@'\" ]")
_BARE = bytes(set(range(32, 256)) - set(b'"\\'))  # what JSON does not escape
_to_json = json.JSONEncoder(ensure_ascii=False).encode


@functools.lru_cache(4096)
def iso_time(seconds: int | None) -> str | None:
    return None if seconds is None else time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(seconds))


def entry_rows(
    site: str,
    address: Address | None,
    parent: bytes,
    entries: Sequence[Entry],
    charset: str | None,
    classify: Classify | None = None,
) -> list[Row]:
    """Rows of ENTRY_FIELDS, for entries of one directory. A table needs no URL and no category."""
    folder = join(parent, b"")
    path = decode(folder, charset)
    url = None if address is None else address.url_of(parent).removesuffix("/") + "/"
    is_quoted = url and not is_url_safe(b"".join([entry[0] for entry in entries]))
    return [
        (
            site,
            path + (text := name.decode() if name.isascii() else decode(name, charset)),
            text,
            kind,
            size,
            iso_time(mtime),
            url and url + (quote_path(name) if is_quoted else text),
            precision,
            target and decode(target, charset),
            *(classify(text) if classify and kind != DIR else _OF_FOLDER),
        )
        for name, kind, size, mtime, precision, target in entries
    ]


def plain(value: Any) -> Any:
    return iso_time(int(value.timestamp())) if isinstance(value, datetime) else value


def defused(value: Any) -> Any:
    """A spreadsheet runs a cell that begins like a formula, unless an apostrophe comes first."""
    return _TO_DEFUSE.sub("'", value) if isinstance(value, str) else value


def undefused(cell: str) -> str:
    return _DEFUSED.sub("", cell) if "'" in cell else cell


def json_lines(fields: Sequence[str], rows: Sequence[Row]) -> list[str]:
    """Return what `json.dumps` would for each row, several times faster: a column at a time."""
    parts: list[Iterable[str]] = []
    before = "{"
    for name, column in zip(fields, zip(*rows, strict=True), strict=False):
        text = _joined(column)
        quote = '"' * (text is not None and not text.encode(errors="ignore").translate(None, _BARE))
        if not quote:
            column = tuple(
                ["null" if v is None else str(v) if type(v) is int else _to_json(v) for v in column]
            )
        parts += [itertools.repeat(f'{before}"{name}": {quote}'), column]
        before = f"{quote}, "
    ends = [before.removesuffix(", ") + "}\n"] * len(rows)
    return list(map("".join, zip(*parts, ends, strict=False)))


def _joined(column: Sequence[Any], separator: str = "") -> str | None:
    """Return None unless every value is text."""
    try:
        return separator.join(column)
    except TypeError:
        return None


def _csv_column(column: Sequence[Any]) -> Sequence[str]:
    cells, text = column, _joined(column, "\0")
    if text is None:
        text = "\0".join(cells := ["" if v is None else str(v) for v in column])
    if any(each in text for each in _OTHER_SEPARATORS) or _ODD_CELL.search("\0" + text):
        return ["" if v is None else str(defused(v)) for v in column]
    return cells


def _needs_quotes(text: str) -> bool:
    return '"' in text or "\n" in text or "\r" in text


def human_size(size: float) -> str:
    for unit in ("B", "KiB", "MiB", "GiB", "TiB", "PiB"):  # noqa: B007
        if size < 1000:
            break
        size /= 1024
    return f"{size:.0f} B" if unit == "B" else f"{size:.1f} {unit}"


def _cell(value: Any) -> str:
    return "-" if value is None else printable(str(value))


def _table_column(column: Sequence[Any]) -> Sequence[str]:
    text = _joined(column)
    if text is not None and text.isprintable():
        return column
    return ["-" if v is None else str(v) if type(v) is int else _cell(v) for v in column]


def _aligned(fields: Sequence[str], rows: Sequence[Row]) -> str:
    """Return a table with a heading and readable sizes. A Chinese character takes two columns."""
    from rich.cells import cell_len, set_cell_size

    def readable(field: str, value: Any) -> str:
        return human_size(value) if field in _SIZES and value is not None else _cell(value)

    cells = [list(map(str.upper, fields)), *(list(map(readable, fields, row)) for row in rows)]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    return "".join("  ".join(map(set_cell_size, row, widths)).rstrip() + "\n" for row in cells)


class RowWriter:
    """Writes rows with the given fields. As a table, a pipe gets them separated by tabs."""

    def __init__(
        self,
        stream: TextIO,
        fields: Sequence[str],
        style: str,
        mark: Callable[[str], str] = str,
        down: Mapping[str, str] | None = None,
    ) -> None:
        if style == "urls" and "url" not in fields:
            raise UsageError("These rows have no URLs; choose another --format.")
        self._mark = mark  # highlights a path on a terminal
        self._down = down or {}  # the state of each site that is down, which a terminal is shown
        self._stream = stream
        self._fields = fields
        self.passed_over = Counter[str]()  # by type, the rows that the format has no place for
        self._is_terminal = stream.isatty()
        self._is_of_entries = fields in (ENTRY_FIELDS, FOUND_FIELDS)
        self._is_aligned = style == "table" and self._is_terminal and not self._is_of_entries
        self._format: Callable[[Sequence[Row]], str] = getattr(self, f"_{style}")
        self._heading = self._csv([fields]) if style == "csv" else ""

    def write(self, rows: Sequence[Row]) -> None:
        if not self._is_of_entries and self._fields != FileRow._fields:  # those have no datetimes
            rows = [[plain(v) if type(v) is datetime else v for v in row] for row in rows]
        if self._is_terminal:
            rows = [[printable(v) if isinstance(v, str) else v for v in row] for row in rows]
        self._stream.write(self._heading + self._format(rows))
        self._stream.flush()
        self._heading = ""

    def write_all(self, rows: Iterable[Row]) -> int:
        """Write the rows as they come, and return their number. An aligned table waits for all."""
        count = 0
        self.write([])  # the heading, even if there is no row
        for batch in batched(rows, sys.maxsize if self._is_aligned else _AT_ONCE):
            self.write(batch)
            count += len(batch)
        return count

    def remark(self) -> str:
        """Return a sentence about the rows that the format has no place for, if there were any."""
        if not self.passed_over:
            return ""
        folders, links = (self.passed_over[kind] for kind in (DIR, LINK))
        advice = " `ftpcrawl get` fetches a link that leads to a file." if links else ""
        kinds = [counted(folders, "folder"), counted(links, "link")]
        if members := self.passed_over[MEMBER]:
            kinds.append(counted(members, "member"))
        left_out = f"{', '.join(kinds[:-1])} and {kinds[-1]}"
        return f"A list of URLs has only files, so {left_out} were left out.{advice}"

    def _jsonl(self, rows: Sequence[Row]) -> str:
        return "".join(json_lines(self._fields, rows))

    def _csv(self, rows: Sequence[Row]) -> str:
        """The csv module looks at each character, so it is given only the rows that need quotes."""
        cells = list(zip(*map(_csv_column, zip(*rows, strict=True)), strict=True))
        commas, lines = len(self._fields) - 1, list(map(",".join, cells))
        text = "".join(lines)
        if text.count(",") != commas * len(lines) or _needs_quotes(text):
            for at, line in enumerate(lines):
                if line.count(",") != commas or _needs_quotes(line):
                    csv.writer(quoted := io.StringIO()).writerow(cells[at])
                    lines[at] = quoted.getvalue().removesuffix("\r\n")
        return "\r\n".join([*lines, ""])

    def _urls(self, rows: Sequence[Row]) -> str:
        """It is a download list, and wget would fail on a folder, or on a link to one."""
        url, kind = map(self._fields.index, ("url", "type"))
        lines = [row[url] + "\n" for row in rows if row[kind] == FILE]
        self.passed_over.update([row[kind] for row in rows if row[kind] != FILE])
        return "".join(lines)

    def _table(self, rows: Sequence[Row]) -> str:
        if self._fields == ENTRY_FIELDS:
            return self._entry_table(rows)
        if self._fields == FOUND_FIELDS:
            return "".join(map(self._found_lines, rows))
        if self._is_aligned and rows:
            return _aligned(self._fields, rows)
        columns = map(_table_column, zip(*rows, strict=True))
        return "\n".join([*map("\t".join, zip(*columns, strict=True)), ""])

    def _found_lines(self, row: Row) -> str:
        """A member is shown as if its archive were a folder. A terminal gets any snippet too."""
        site, path, *rest, member, snippet = row
        line = self._entry_table([(site, f"{path}/{member}" if member else path, *rest)])
        return f"{line}{'':12}{snippet}\n" if snippet and self._is_terminal else line

    def _entry_table(self, rows: Sequence[Row]) -> str:
        if not self._is_terminal:
            return "".join(
                [
                    f"{kind}\t{'-' if size is None else size}\t{mtime or '-'}\t{site}\t"
                    f"{path if path.isprintable() else printable(path)}\n"
                    for site, path, _, kind, size, mtime, _, _, _, _, _ in rows
                ]
            )
        lines = []
        for site, path, _, kind, size, mtime, _, precision, target, _, _ in rows:
            when = (mtime or "")[: 10 if precision == "day" else 16].replace("T", " ")
            amount = kind if size is None else human_size(size)
            arrow = f" -> {target}" if target else ""
            state = f"  [{self._down[site]}]" if site in self._down else ""
            lines.append(f"{amount:>10}  {when:16}  {site}{self._mark(path)}{arrow}{state}\n")
        return "".join(lines)
