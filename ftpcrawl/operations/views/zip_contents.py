"""What a folder's zip is to hold, and what it is known to lack before any file is fetched."""

import itertools
import posixpath
from datetime import datetime
from typing import NamedTuple

from ftpcrawl.model.entries import FILE
from ftpcrawl.model.listings import DENIED
from ftpcrawl.model.paths import lineage
from ftpcrawl.model.portable_names import portable_name, portable_paths
from ftpcrawl.operations.views.view import View
from ftpcrawl.rows import human_size
from ftpcrawl.search import folders
from ftpcrawl.search.folders import FolderTotals
from ftpcrawl.search.index.schema import Hit
from ftpcrawl.search.query.ast import BY_PATH, QueryError, all_of
from ftpcrawl.search.ranking.results import Sort

MOST = FolderTotals(2_000, 20 * 2**30)
_MOST_FOLDERS = 10_000


class Lack(NamedTuple):
    path: str  # as it is shown; empty if the cause concerns the whole
    cause: str


class Contents(NamedTuple):
    site: str
    title: str  # of its one folder
    listed: datetime | None
    files: list[Hit]
    folders: list[Hit]  # those that were listed in full
    names: dict[bytes, bytes]  # in the zip, by path
    lacks: list[Lack]


_A_LINK = "It is a link."
_UNREADABLE = "The server does not let this folder be read."
_UNLISTED = "This folder was not listed in full."
_STALE = "Newer files may be missing: a folder above this one was not listed."
_BEHIND = "Newer files may be missing: the website is still taking in the last crawl."
_HIDDEN = "Some folders in it cannot be read, or are not public."
_TOO_MANY = "It has too many folders for the empty ones to be included, or the unlisted ones named."


def fits(totals: FolderTotals) -> bool:
    return 0 < totals.files <= MOST.files and totals.bytes <= MOST.bytes


def contents(view: View, site: str, folder: bytes) -> Contents:
    """Return what the reader may see below it, or raise QueryError if that is too much."""
    inside = folders.inside(site, folder, deep=True)
    if not fits(folders.totals(view.index.results, inside)):
        raise QueryError(
            f"A zip holds from 1 to {MOST.files:,} files and {human_size(MOST.bytes)}. "
            "Take one subfolder at a time."
        )
    hits = list(view.stream(all_of(inside, folders.FILES_AND_LINKS), Sort(BY_PATH)))
    every_folder = view.stream(all_of(inside, folders.DIRECTORIES), Sort(BY_PATH))
    subfolders = list(itertools.islice(every_folder, _MOST_FOLDERS))
    gaps = view.gaps(site, folder, _MOST_FOLDERS)
    has_too_many = _MOST_FOLDERS in (len(subfolders), len(gaps.folders))
    unlisted = {gap.path for gap in gaps.folders}
    listed = [] if has_too_many else [hit for hit in subfolders if hit.raw_path not in unlisted]

    # A link with entries below it was followed, and is a folder in the zip.
    above = {each for hit in hits + subfolders for each in lineage(hit.raw_folder)}
    files = [hit for hit in hits if hit.type == FILE]
    lacks = [Lack(h.path, _A_LINK) for h in hits if h.type != FILE and h.raw_path not in above]
    lacks += [Lack(g.text, _UNREADABLE if g.status == DENIED else _UNLISTED) for g in gaps.folders]
    doubts = {
        _STALE: gaps.is_stale,
        _BEHIND: view.is_behind,
        _HIDDEN: view.hides_some_of(site, folder),
        _TOO_MANY: has_too_many,
    }
    lacks += [Lack("", cause) for cause, holds in doubts.items() if holds]

    charset = view.sites[site].charset
    name = posixpath.basename(folder) or site.replace(":", "_").replace("/", "_").encode()
    title = portable_name(name, charset)
    names = portable_paths(folder, title, [hit.raw_path for hit in files + listed], charset)
    # The last crawl may have been of other folders, and the last whole one may have failed.
    crawls = view.sites[site].last_success, view.sites[site].last_whole_crawl
    when = min(filter(None, crawls), default=None)
    return Contents(site, title.decode(), when, files, listed, names, lacks)
