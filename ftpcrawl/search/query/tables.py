"""Find the names in a file as people save one: a plain list, or one column of a table."""

import csv
import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from ftpcrawl.rows import undefused

WHOLE_LINES = "0"  # as a column's number
# Headings, without case or separators. One of an earlier kind outranks those of the later kinds.
_HEADINGS = [
    re.compile(r"(?:file(?:name)?|run(?:accession|id)?)s?|文件名称?"),
    re.compile(r"(?:name|accession|acc)s?|名称"),
    re.compile(r"(?:(?:file|download|ftp)?(?:url|link|path))s?|链接|网址|路径"),
    re.compile(r"(?:sample(?:accession|name|id)|file(?:accession|id)|runname|id)s?|编号"),
]
_OF_URLS = _HEADINGS[2]
_LINES_FOR_HEADING = 4  # a title may come before it
_SEPARATORS = ",;\t"
_ACCESSION = re.compile(r"\S*\d\S*")
_FILE_NAME = re.compile(r".*\.[A-Za-z]\w{0,5}|.*\.7z")
_TITLE = re.compile(r"(?!.*\.[A-Za-z]\w{0,5}$).*[^\W\d].*(?:\s\S|:).*|[^ -~]{4,}")
_NUMBER = r"[\d.,' ]*(?:[kmgt]?i?b|files?|rows?)?"
_TOTAL = re.compile(
    rf"(?i)(?:(?:grand |sub-?)?totals?|sum|summe|gesamt|合计|总计|小计)(?:[:： ]{_NUMBER})?"
)
_SPACED = re.compile(r'"[^"]*"(?: (?:"[^"]*"|[^ ",;\t]+))+')  # a row of R's `write.table`
_NO_VALUE = ("NA", "N/A", "#N/A", "NULL", "NaN", "-")
_HEADING_OR_NAME = "give --column with that heading, or --column 0 to take every line"
_ASKING = "say which has the names with --column, by its heading or its number"

Row = list[str]


class Column(NamedTuple):
    cells: list[str]  # some may be empty
    remarks: list[str]  # clauses on where they were found, and on what was left out


def column_of(lines: list[str], column: str | None, is_known_url: Callable[[str], bool]) -> Column:
    """Return the cells that have names, or raise csv.Error if that is not clear.

    `is_known_url` says whether a cell is a URL on one of the catalogue's sites.
    """
    # A table's header may be written as a comment, as NCBI's are.
    lines = [line for line in lines if not line.startswith("# ") or (column and "\t" in line)]
    if column == WHOLE_LINES or not lines:
        return Column(list(map(_unquoted, lines)), [])
    for index in range(min(len(lines), _LINES_FOR_HEADING)):
        if found := _below_header(lines, index, column, is_known_url):
            return found
    if not column:
        return _cells([[name] for name in _plain_list(lines)], 0)
    if not (column.isdecimal() and 0 < int(column) < 10_000):
        raise csv.Error(f"no column is headed {column!r}")
    at = int(column) - 1
    if at == 0 and not _is_table(lines):
        return _cells([[_unquoted(line)] for line in lines], 0)
    first, *others = _rows(lines, _separator_of(lines))
    if others and _has_row_names(first, others, lines[1:]):
        return _cells([row[1:] for row in others], at, first)
    return _cells([first, *others], at)


def _below_header(
    lines: list[str], index: int, column: str | None, is_known_url: Callable[[str], bool]
) -> Column | None:
    """Return the column below this line, or None if it is no header."""
    line, below = lines[index], lines[index + 1 :]
    separator = _separator_of([line, *below])
    headings = [each.strip() for each in _split(line, separator)]
    titles = list(map(_unquoted, lines[:index]))
    is_alone = sum(map(bool, headings)) == 1
    # A name such as `files` is no heading if names or rows come before it.
    if is_alone and titles and (column == "1" or not all(map(_TITLE.fullmatch, titles))):
        return None
    if not is_alone and any(len(_split(each, separator)) >= len(headings) for each in titles):
        return None
    if not (choices := _columns_among(headings, column)):
        return None
    if is_alone and titles and not column:
        raise csv.Error(f"{headings[choices[0]]!r} may be a name or a heading; {_HEADING_OR_NAME}")
    rows = _rows_below(headings, below, separator)
    # URLs say more than names do, as in our own exports.
    at = _column_of_urls(headings, rows, is_known_url) if not column else None
    if at is None and len(choices) > 1:
        rivals = " and ".join(repr(headings[each]) for each in choices)
        raise csv.Error(f"it has the columns {rivals}; {_ASKING}")
    at = choices[0] if at is None else at
    long = next((row for row in rows if any(row[len(headings) :])), None)
    if at and long and separator != "\t":  # a stray separator may come before the name
        raise csv.Error(f"the row {separator.join(long)!r} has more cells than there are headings")
    cells, remarks = _cells(rows, at, headings)
    return Column(cells, [f"the names are those below {headings[at]!r}", *remarks])


def _columns_among(headings: Row, column: str | None) -> list[int]:
    """Return the places of the likeliest columns of names, or none if this line is no header."""
    plain = list(map(_plain, headings))
    ranked = [[at for at, each in enumerate(plain) if kind.fullmatch(each)] for kind in _HEADINGS]
    best = next(filter(None, ranked), [])
    if column and column.isdecimal():
        return [int(column) - 1] if best and 0 < int(column) <= len(headings) else []
    return [at for at, each in enumerate(plain) if each == _plain(column)] if column else best


def _column_of_urls(headings: Row, rows: list[Row], is_known: Callable[[str], bool]) -> int | None:
    for at, heading in enumerate(headings):
        if _OF_URLS.fullmatch(_plain(heading)):
            cells = [row[at] if len(row) > at else "" for row in rows]
            if cells and all(map(is_known, cells)):
                return at
    return None


def _rows_below(headings: Row, lines: list[str], separator: str) -> list[Row]:
    """Return rows whose cells stand under their headings."""
    if len(headings) > 1:
        rows = _rows(lines, separator)
    else:  # a name under the only heading may have a stray quote
        rows = [_split(line, separator) for line in lines]
    if _has_row_names(headings, rows, lines):
        return [row[1:] for row in rows]
    return rows if len(headings) > 1 else [[_unquoted(line)] for line in lines]


def _has_row_names(headings: Row, rows: list[Row], lines: list[str]) -> bool:
    """True if each row begins with a label that has no heading, as R writes a table."""
    longer = [row for row in rows if len(row) == len(headings) + 1]
    labels = [row[0] for row in longer if row[0]]
    if 2 * len(labels) <= len(rows) or len(set(labels)) < len(labels):
        return False
    # Rows may instead end in a separator, or be names with a comma in them.
    last = max((at for at, heading in enumerate(headings, 1) if heading), default=0)
    return any(row[last] for row in longer) and not all(map(_is_one_name, lines))


def _cells(rows: list[Row], at: int, headings: Sequence[str] = ()) -> Column:
    cells, totals = [], []
    for row in rows:
        row = [each.strip() for each in row]
        cell, label = row[at] if len(row) > at else "", next(filter(None, row), "")
        if _TOTAL.fullmatch(label) and (cell == label or re.fullmatch(f"(?i){_NUMBER}", cell)):
            totals.append(label)
        elif row != headings:  # tables that were joined repeat it
            cells.append("" if headings and cell in _NO_VALUE else cell)
    return Column(cells, [f"{label!r} was not taken for a name" for label in dict.fromkeys(totals)])


def _plain_list(lines: list[str]) -> list[str]:
    if len(lines) == 1:
        cells = re.split(rf"\s*[{_SEPARATORS}]\s*", _unquoted(lines[0]))
        if all(map(_ACCESSION.fullmatch, cells)):
            return cells
    elif _is_table(lines):
        raise csv.Error(f"it has several columns; {_ASKING}, or take whole lines with --column 0")
    return list(map(_unquoted, lines))


def _is_table(lines: list[str]) -> bool:
    """True if most lines have several cells, or all but a title do that are not cut short."""
    separator = _separator_of(lines)
    rows = [_split(line, separator) for line in lines if not _is_one_name(line)]
    if not any(sum(map(bool, row)) > 1 for row in rows):
        return False
    return 2 * sum(len(row) > 1 for row in rows) > len(lines) or (
        separator == "\t" and sum(len(row) > 1 for row in rows) > 1
    )


def _is_one_name(line: str) -> bool:
    """True if it is a file's name with the commas of prose, as `Smith, J. - Notes.pdf` is."""
    *before, last = re.split("[,;] ", line)
    if not before or line.startswith('"') or re.search(r"\t|[,;](?! |\d{3})|://", line):
        return False
    is_cell = any(map(_FILE_NAME.fullmatch, before)) or _ACCESSION.fullmatch(before[0])
    return bool(_FILE_NAME.fullmatch(last)) and not is_cell


def _separator_of(lines: list[str]) -> str:
    """Return the separator of the first line, or if that has none, of the last."""
    if len(lines) > 1 and all(map(_SPACED.fullmatch, lines[1:])):
        return " "
    outside_quotes = (re.sub('"[^"]*"', "", line) for line in (lines[0], lines[-1]))
    first, last = outside_quotes
    return max(_SEPARATORS[::-1], key=lambda each: (first.count(each), last.count(each)))


def _rows(lines: list[str], separator: str) -> list[Row]:
    # Reports with tabs quote nothing, and have stray quotes in their free text.
    if separator == "\t":
        rows = [_split(line, separator) for line in lines]
    else:
        rows = list(csv.reader(lines, delimiter=separator, strict=True))
    return [list(map(undefused, row)) for row in rows]


def _split(line: str, separator: str) -> Row:
    try:
        return next(csv.reader([line], delimiter=separator, strict=True))
    except csv.Error:
        return line.split(separator)


def _plain(heading: str) -> str:
    return re.sub(r"^#|[\s_-]", "", heading).lower()


def _unquoted(line: str) -> str:
    line = line.strip(_SEPARATORS + " ")
    return line[1:-1].replace('""', '"') if re.fullmatch('".*"', line) else line
