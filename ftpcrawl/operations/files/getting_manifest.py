"""Fetch just what a file names: a manifest that `get` wrote, or a plain list of URLs."""

import posixpath
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from ftpcrawl.config.options import Options
from ftpcrawl.config.textfile import read_text_file
from ftpcrawl.errors import UsageError
from ftpcrawl.model.entries import LINK
from ftpcrawl.model.paths import quote_path
from ftpcrawl.model.urls import Location, is_url, parse_url, to_bytes
from ftpcrawl.operations.files import access, getting
from ftpcrawl.transfer.context import Progress
from ftpcrawl.transfer.mirror import manifests
from ftpcrawl.transfer.mirror.manifests import ManifestRow
from ftpcrawl.transfer.report import Report
from ftpcrawl.transfer.request import Request
from ftpcrawl.transfer.wanted import TO_LINK, Wanted, WantedFiles
from ftpcrawl.walk.plan import SitePlan

_AROUND_A_URL = " \t\r\n\xa0,;\"'"  # as a spreadsheet leaves a column of them


def get_from(options: Options, path: Path, request: Request, progress: Progress) -> Report:
    """Fetch a manifest's files to their own names, or a list's URLs as if they had been typed."""
    lines = read_text_file(path).lines
    if not next(filter(manifests.has_content, lines), "").lstrip().startswith("{"):
        return getting.get_urls(options, list(_urls_in(lines, path)), request, progress)
    if request.prune or request.flat or request.output:
        raise UsageError(
            "A manifest says where each file goes; leave out --prune, --flat and --output."
        )
    folders = {_folder_url(row, path): None for row in manifests.read(lines, path)}
    plans = access.of_urls(options, list(folders), request.options)
    (wanted := WantedFiles()).add(
        _wanted(row, number, plans) for number, row in enumerate(manifests.read(lines, path), 1)
    )
    without_starts = [replace(plan, starts=()) for plan in plans]
    return getting.get(options, without_starts, wanted, request, progress)


def _urls_in(lines: Sequence[str], path: Path) -> Iterator[str]:
    """Yield the URLs. What comes before the first is a title or a heading."""
    has_begun = False
    for number, line in enumerate(lines, 1):
        text = line.strip(_AROUND_A_URL)
        is_location = is_url(text) or text.startswith("ftp.")  # ENA leaves out the scheme
        if is_location:
            has_begun = True
            try:
                parse_url(text)
            except UsageError as error:
                raise UsageError(f"{path}, line {number}: {error}") from None
            yield text
        elif manifests.has_content(text) and (has_begun or "/" in text.partition(" ")[0]):
            raise UsageError(f"{path}, line {number}: it is no URL; for names, use --names.")
    if not has_begun:
        raise UsageError(f"{path} is no manifest, and has no line that is a URL.")


def _folder_url(row: ManifestRow, path: Path) -> str:
    if not is_url(row.url):
        raise UsageError(f"{path}: the url of {row.file!r} has no scheme that ftpcrawl knows.")
    address, file = parse_url(row.url)
    if address.password:
        raise UsageError(f"{path}: a manifest holds no password; put it in .netrc.")
    return address.exact_origin + quote_path(posixpath.dirname(file))


def _wanted(row: ManifestRow, number: int, plans: Sequence[SitePlan]) -> Wanted:
    site, path = _on_its_site(parse_url(row.url), plans)
    file = Wanted(site, path, to_bytes(row.file), size=row.size, is_listed=False, is_named=True)
    file.line, file.pinned = number, row.link or row.sha256
    if row.link:
        file.type, file.state = LINK, TO_LINK
    return file


def _on_its_site(location: Location, plans: Sequence[SitePlan]) -> tuple[str, bytes]:
    """Return the site and the path there. A plan may have a user from .netrc, and a base."""
    named, found = location.address, []
    for plan in plans:
        address = plan.address
        is_its_server = replace(named, user=named.user or address.user).server == address.server
        if is_its_server and (path := address.base.to_site(location.path)):
            found.append((address.user == named.user, len(address.base.on_server), plan.id, path))
    return max(found)[2:]
