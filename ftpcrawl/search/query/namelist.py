"""A list of file names, paths, URLs or accessions, from a file or from a program."""

import contextlib
import csv
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

from ftpcrawl.config.textfile import Judge, read_text_file
from ftpcrawl.errors import UsageError
from ftpcrawl.model.names import valid_text
from ftpcrawl.model.urls import SCHEMES, Address, is_url, parse_url
from ftpcrawl.search.query.ast import QueryError
from ftpcrawl.search.query.filters import site_and_path
from ftpcrawl.search.query.folding import fold
from ftpcrawl.search.query.language import MAX_CHARACTERS
from ftpcrawl.search.query.tables import column_of

MAX_NAMES = 10_000
# ENA leaves out the scheme. Any other text with dots before a slash may be a folder's name.
_URL = re.compile(r"(?i)[a-z][\w+.-]*://[^/]+(?:/.*)?|ftp(?:\.[\w-]+)+\.[a-z]{2,}/.+")
_BETWEEN_URLS = re.compile(r"(?i);\s*(?=ftp\.|[a-z]+://)")  # ENA's, between the files of a run


class NameList(NamedTuple):
    names: list[str]
    remark: str  # a sentence about how the file was read


def read_names(
    path: Path, column: str | None, sites: Mapping[str, Address], judge: Judge = lambda _: 0
) -> NameList:
    """`judge` helps to choose the charset of a file that is not in Unicode."""
    text = read_text_file(path, judge)
    lines = [line.strip(" \r\n\xa0") for line in text.lines]
    lines = [line for line in lines if line.strip(",;\t") and not line.startswith("sep=")]
    try:
        cells, remarks = column_of(lines, column, lambda cell: bool(located(cell, sites)))
    except csv.Error as error:
        raise UsageError(f"Cannot read {path}: {error}.") from None
    if empty := sum(not cell for cell in cells):
        remarks.append(f"rows with nothing in that column: {empty:,}")
    names = checked_names(cells, str(path))
    if passed_over := len(_folders_of(names) & {cell.rstrip("/") for cell in cells} - {"."}):
        remarks.append(f"folders that were taken only as the way to other names: {passed_over:,}")
    if text.assumed:
        remarks.append(f"it is not UTF-8, and was read as {text.assumed}")
    remark = f"{path}: {'; '.join(remarks)}." if remarks else ""
    return NameList(names, remark)


def checked_names(cells: Iterable[str], where: str) -> list[str]:
    """Return each name once, less the folders on the way to other names, which `find` prints."""
    given = (name for cell in cells for name in _names_in(valid_text(cell).strip()))
    names = [name for name in dict.fromkeys(given) if fold(name).strip("./")]
    if any(len(name) > MAX_CHARACTERS for name in names):
        raise QueryError(f"{where} has a name of over {MAX_CHARACTERS} characters.")
    folders = _folders_of(names)
    names = [name for name in names if name.rstrip("/") not in folders]
    if len(names) > MAX_NAMES:
        raise QueryError(f"{where} has more than {MAX_NAMES:,} names.")
    if not names:
        raise QueryError(f"{where} has no names.")
    return names


def _folders_of(names: Iterable[str]) -> set[str]:
    return {name[: at.start()] for name in names for at in re.finditer("(?<=.)/(?=.)", name)}


def is_location(name: str) -> bool:
    """True if it names a server as well as a path."""
    return bool(_URL.fullmatch(name))


def located(name: str, sites: Mapping[str, Address]) -> tuple[str, bytes] | None:
    """Return the site that a URL is on and its path there, or None if there is no such site."""
    if not is_location(name):
        return None
    with contextlib.suppress(UsageError):  # it is of a scheme that no site has
        site, path = site_and_path(name, sites)
        if site:
            return site, path
    return _on_same_host(name, sites)


def _on_same_host(url: str, sites: Mapping[str, Address]) -> tuple[str, bytes] | None:
    """Archives serve one tree by several protocols, and a URL may leave out the site's user."""
    try:
        named, path = parse_url(url if is_url(url) else url.rpartition("://")[2])
    except UsageError:
        return None
    found = [
        (site, on_site)
        for site, address in sites.items()
        if address.host == named.host
        and _own_port(address) == _own_port(named)
        and named.user in ("", address.user)
        and (on_site := address.base.to_site(path))
    ]
    anonymous = [each for each in found if not sites[each[0]].user]
    return likeliest[0] if len(likeliest := anonymous or found) == 1 else None


def _own_port(address: Address) -> int | None:
    return None if address.port == SCHEMES[address.scheme].port else address.port


def _names_in(cell: str) -> list[str]:
    urls = _BETWEEN_URLS.split(cell)
    if not all(map(is_location, urls)):
        return [cell]
    # A name is shown in reports, so it must not keep a password.
    return [re.sub(r"(?<=://)([^:/]*):[^/]*@", r"\1@", url) for url in urls]
