"""A file of names or accessions to search for: one on each line, or a column of a table."""

import contextlib
import csv
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote_to_bytes

from ftpcrawl.config.textfile import read_text_file
from ftpcrawl.errors import UsageError
from ftpcrawl.model.bases import NO_BASE
from ftpcrawl.model.names import CharsetGuess, decode, valid_text
from ftpcrawl.model.sites import naming
from ftpcrawl.model.urls import Address, parse_url
from ftpcrawl.rows import undefused
from ftpcrawl.search.query.ast import QueryError, Text
from ftpcrawl.search.query.language import MAX_CHARACTERS, literal

MAX_NAMES = 10_000
# Headings, without case or separators. One of an earlier kind outranks those of the later kinds.
_HEADINGS = [
    re.compile(r"(?:file(?:name)?|run(?:accession|id)?)s?|文件名称?"),
    re.compile(r"(?:name|accession|acc)s?|名称"),
    re.compile(r"(?:sample(?:accession|name|id)|file(?:accession|id)|runname|id)s?|编号"),
]
_LINES_FOR_HEADING = 4  # a title may come before it
_SEPARATORS = ",;\t"
_ACCESSION = re.compile(r"\S*\d\S*")
_TITLE = re.compile(r"(?!.*\.[A-Za-z]\w{0,5}$).*[^\W\d].*(?:\s\S|:).*|[^ -~]{4,}")
# ENA leaves out the scheme. Any other text with dots before a slash may be a folder's name.
_LOCATION = re.compile(r"(?i)(?:(?:ftpe?|http)s?://[^/]+|ftp(?:\.[\w-]+)+\.[a-z]{2,})(/.+)")
_HEADING_OR_NAME = "give --column with that heading, or --column 1 to take every line"
_ASKING = "say which has the names with --column, by its heading or its number"


class NameList(NamedTuple):
    names: list[Text]  # each matches as whole words, so that SRR123456 does not bring SRR1234567
    remark: str  # a sentence about what was not taken for a name


def read_names(path: Path, column: str | None, sites: Mapping[str, Address]) -> NameList:
    based = {site: address for site, address in sites.items() if address.base != NO_BASE}
    lines = [line.strip(" \r\n\xa0") for line in read_text_file(path).lines]
    lines = [line for line in lines if line.strip(_SEPARATORS) and not line.startswith("sep=")]
    try:
        cells, remark = _cells(lines, column)
    except csv.Error as error:
        raise UsageError(f"Cannot read {path}: {error}.") from None
    if empty := sum(not cell.strip() for cell in cells):
        if remark:
            remark += "; "
        remark += f"rows with nothing in that column: {empty:,}"
    names = checked_names((name for cell in cells for name in _names_in(cell, based)), str(path))
    return NameList(names, remark and f"{path}: {remark}.")


def _names_in(cell: str, based: Mapping[str, Address]) -> list[str]:
    """A URL stands for its path. ENA puts semicolons between the files of a run."""
    urls = [_LOCATION.fullmatch(each) for each in re.split(r";(?=ftp[.:])", cell.strip())]
    return [_path_in(url, based) for url in urls if url] if all(urls) else [cell]


def _path_in(url: re.Match[str], based: Mapping[str, Address]) -> str:
    """Return the path that the site has for it, if it is the URL of a site that has a base."""
    with contextlib.suppress(UsageError):  # it is of a scheme that no site has
        if based and (held := naming.holder(based, parse_url(url[0]))):
            return _text_of(held[1])
    return _text_of(unquote_to_bytes(url[1]))


def _text_of(path: bytes) -> str:
    """A URL has the server's bytes, and does not say their charset."""
    guess = CharsetGuess()
    for name in path.split(b"/"):
        guess.add(name)
    return decode(path, guess.charset or "gb18030")  # what is UTF-8 only by chance is GBK


def checked_names(given: Iterable[str], where: str) -> list[Text]:
    cleaned = (valid_text(name).strip().removeprefix("./") for name in given)  # as `find` prints
    names = list(dict.fromkeys(filter(None, cleaned)))
    if len(names) > MAX_NAMES or any(len(name) > MAX_CHARACTERS for name in names):
        limits = f"{MAX_NAMES:,} names, or one of over {MAX_CHARACTERS} characters"
        raise QueryError(f"{where} has more than {limits}.")
    literals = (literal("word", name) for name in names)
    texts = [text for text in literals if text.folded]
    if not texts:
        raise QueryError(f"{where} has no names.")
    return texts


def _cells(lines: list[str], column: str | None) -> tuple[list[str], str]:
    """Return the names, and a clause that says where in the file they were found."""
    # A table's header may be written as a comment, as NCBI's are.
    lines = [line for line in lines if not line.startswith("# ") or (column and "\t" in line)]
    for index, line in enumerate(lines[:_LINES_FOR_HEADING]):
        separator = max(_SEPARATORS, key=line.count)
        headings = [each.strip() for each in _split(line, separator)]
        titles = list(map(_unquoted, lines[:index]))
        is_alone = sum(map(bool, headings)) == 1
        # A name such as `files` is no heading if names or rows come before it.
        if is_alone and titles and (column == "1" or not all(map(_TITLE.fullmatch, titles))):
            continue
        if not is_alone and any(len(_split(each, separator)) >= len(headings) for each in titles):
            continue
        if (at := _column_among(headings, column)) is None:
            continue
        if is_alone and titles and not column:
            raise csv.Error(f"{headings[at]!r} may be a name or a heading; {_HEADING_OR_NAME}")
        remark = f"the names are those below {headings[at]!r}"
        if len(headings) == 1:
            return list(map(_unquoted, lines[index + 1 :])), remark
        return _column(lines[index + 1 :], separator, at), remark
    if column and column.isdecimal() and 0 < int(column) < 10_000 and lines:
        return _column(lines, max(_SEPARATORS, key=lines[-1].count), int(column) - 1), ""
    if column:
        raise csv.Error(f"no column is headed {column!r}")
    return _plain_list(list(map(_unquoted, lines))), ""


def _column_among(headings: list[str], column: str | None) -> int | None:
    """Return the place of the column of names, or None if this line is no header."""
    plain = list(map(_plain, headings))
    ranked = [[at for at, each in enumerate(plain) if kind.fullmatch(each)] for kind in _HEADINGS]
    best = next(filter(None, ranked), [])
    if column and column.isdecimal():
        return int(column) - 1 if best and 0 < int(column) <= len(headings) else None
    if column:
        best = [at for at, each in enumerate(plain) if each == _plain(column)]
    if len(best) > 1:
        rivals = " and ".join(repr(headings[at]) for at in best)
        raise csv.Error(f"it has the columns {rivals}; {_ASKING}")
    return best[0] if best else None


def _column(lines: list[str], separator: str, at: int) -> list[str]:
    # Reports with tabs quote nothing, and have stray quotes in their free text.
    rows: Iterable[list[str]] = csv.reader(lines, delimiter=separator, strict=True)
    if separator == "\t":
        rows = (_split(line, separator) for line in lines)
    return [undefused(row[at]) if len(row) > at else "" for row in rows]


def _split(line: str, separator: str) -> list[str]:
    try:
        return next(csv.reader([line], delimiter=separator, strict=True))
    except csv.Error:
        return line.split(separator)


def _plain_list(lines: list[str]) -> list[str]:
    if len(lines) == 1:
        cells = re.split(rf"\s*[{_SEPARATORS}]\s*", lines[0])
        return cells if all(map(_ACCESSION.fullmatch, cells)) else lines
    rows = lines[1:] if len(lines) > 2 else lines  # the first may be a title
    if rows and any(all(separator in line for line in rows) for separator in _SEPARATORS):
        raise csv.Error(f"it has several columns; {_ASKING}")
    return lines


def _plain(heading: str) -> str:
    return re.sub(r"^#|[\s_-]", "", heading).lower()


def _unquoted(line: str) -> str:
    line = line.strip(_SEPARATORS + " ")
    return line[1:-1].replace('""', '"') if re.fullmatch('".*"', line) else line
