"""What is known of a site's entries, wherever they are kept, and where that knowledge has gaps.

A kind of tree supplies the three abstract methods, which only read what it holds. The rules are
here: purges, the folders above a start, stale entries, links, and the spelling of typed paths.
"""

import itertools
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from datetime import datetime
from posixpath import basename, dirname
from typing import NamedTuple

from ftpcrawl.batches import batched
from ftpcrawl.model.entries import DIR, LINK, Entry, EntryType, Precision
from ftpcrawl.model.listings import COMPLETE, DENIED, FAILED, PARTIAL, PENDING, SKIPPED, Status
from ftpcrawl.model.names import LEGACY_CHARSETS, decode, spellings
from ftpcrawl.model.paths import ROOT, is_within, join, lineage, resolved
from ftpcrawl.model.sites.purge import Purge
from ftpcrawl.model.times import as_seconds

INCOMPLETE: tuple[Status, ...] = (DENIED, FAILED, PARTIAL, PENDING, SKIPPED)
_MOST_LINKS = 8
_MOST_IN_A_PART = 10_000
_ABOVE_A_START = "only some folders below it are crawled"


class TreeEntry(NamedTuple):
    path: bytes
    text: str  # the path, as it is shown
    type: EntryType
    size: int | None = None
    mtime: datetime | None = None
    precision: Precision | None = None
    target: bytes | None = None  # of a link
    status: Status = COMPLETE  # of a folder's last listing
    reason: str | None = None  # why that is not complete
    is_held: bool = False  # the operator has yet to confirm what the server now shows of it
    is_implied: bool = False  # no listing shows this folder; it is a start, or on the way to one

    @property
    def name(self) -> str:
        return self.text.rpartition("/")[2]

    @property
    def leaves_stale(self) -> bool:
        """True if all that is below this folder was kept from a crawl before its last."""
        return self.status in (DENIED, FAILED) or self.is_held

    def as_listed(self) -> Entry:
        mtime = as_seconds(self.mtime)
        return Entry(basename(self.path), self.type, self.size, mtime, self.precision, self.target)


class Part(NamedTuple):
    """Some of a folder's files and links. A whole tree is read much faster in parts."""

    path: bytes  # of the folder
    folder: TreeEntry | None  # in just one of its parts, which comes first
    files: Sequence[Entry]


class Tree(ABC):
    """A link that a crawl went through is both a link and a folder, at one path."""

    def __init__(
        self, starts: Sequence[bytes], charset: str | None = None, purge: Purge | None = None
    ) -> None:
        self.starts = starts
        self.charset = charset
        self._purge = purge

    @abstractmethod
    def _read_file(self, path: bytes) -> TreeEntry | None:
        """Return the file or link at this path."""

    @abstractmethod
    def _read_folders(self, paths: Collection[bytes]) -> Iterable[TreeEntry]:
        """Return the folders that are at these paths."""

    @abstractmethod
    def _read_children(self, folders: Collection[bytes]) -> Iterable[TreeEntry]:
        """Return the entries that are directly in these folders."""

    # A kind of tree that has a faster way overrides the next five.

    def _read_subtree(self, top: bytes) -> Iterable[TreeEntry]:
        """Return the folder and all below it, each entry after its folder."""
        return self._read_levels(top, None)

    def _read_incomplete(self, top: bytes, statuses: Collection[Status]) -> Iterable[TreeEntry]:
        return (entry for entry in self._read_subtree(top) if entry.status in statuses)

    def _holds_folder(self, top: bytes) -> bool:
        return any(entry.type == DIR for entry in self._read_subtree(top))

    def _read_parts(self, top: bytes) -> Iterable[Part]:
        return in_parts(self._read_subtree(top))

    def _read_parts_of(self, folders: Collection[bytes]) -> Iterable[Part]:
        itself = sorted(self._read_folders(folders), key=lambda folder: folder.path)
        files = (entry for entry in self._read_children(folders) if entry.type != DIR)
        return in_parts(itertools.chain(itself, files))

    def entry(self, path: bytes) -> TreeEntry | None:
        """Return what is at this path. Of a link that a crawl went through, that is the link."""
        if listed := self._listed(path):
            return listed
        return self._implied(path) if self.has_folder(path) else None

    def folder(self, path: bytes) -> TreeEntry | None:
        """Return the folder that a crawl has met at this path, even if a link has the path too."""
        return next(iter(self._kept(self._read_folders([path]))), None)

    def has_folder(self, path: bytes) -> bool:
        """True if there is a folder at this path or below it."""
        tops = [path]
        if not self._keeps(path):
            tops = [start for start in self.starts if is_within(start, path) and self._keeps(start)]
        return any(map(self._holds_folder, tops))

    def seems_absent(self, folder: bytes) -> bool:
        """True if there is only a file or link at this path, or a complete listing lacks it."""
        if self.has_folder(folder):
            return False
        nearest = self._nearest(folder)
        if not nearest:
            return False
        return nearest.path == folder or (nearest.type == DIR and nearest.status == COMPLETE)

    def children(self, folder: bytes) -> Iterator[TreeEntry]:
        return (entry for entry in self.below(folder, 1) if entry.path != folder)

    def below(self, top: bytes, levels: int | None = None) -> Iterator[TreeEntry]:
        """Yield the folder, and its entries down to so many levels, each after its folder."""
        read = self._read_subtree(top) if levels is None else self._read_levels(top, levels)
        return itertools.chain(self._implied_below(top, levels), self._kept(read))

    def parts(self, top: bytes, only: Collection[bytes] | None = None) -> Iterator[Part]:
        """Yield what `below` does, in parts. Each folder's first part comes after its parent's.

        If a folder above has left the top stale, the top has that folder's status. `only` narrows
        it to some folders, and with each must have those above it up to the top.
        """
        above = self.gap_above(top)
        yield from (Part(each.path, each, ()) for each in self._implied_below(top, None))
        for part in self._read_parts(top) if only is None else self._read_parts_of(only):
            if above and part.folder and part.path == top:
                folder = part.folder._replace(status=above.status, is_held=above.is_held)
                part = part._replace(folder=folder)
            if not self._purge:
                yield part
            elif self._keeps(part.path):
                files = [file for file in part.files if self._keeps(join(part.path, file.name))]
                yield part._replace(files=files)

    def fresh_parts(self, top: bytes, only: Collection[bytes] | None = None) -> Iterator[Part]:
        """As `parts`, but without the entries that are stale. Their folder's status tells why."""
        stale: set[bytes] = set()
        for path, folder, files in self.parts(top, only):
            if folder and stale and dirname(path) in stale and path not in self.starts:
                stale.add(path)
                continue
            if folder and folder.leaves_stale:
                stale.add(path)
            if folder or path not in stale:
                yield Part(path, folder, () if path in stale else files)

    def gaps(self, path: bytes, statuses: Collection[Status] = INCOMPLETE) -> Iterator[TreeEntry]:
        """Yield each folder for which an answer about this path may be short or out of date.

        First comes the one above it, if there is one, and then the folder itself. Those at or
        below it have these statuses.
        """
        if above := self.gap_above(path):
            yield above
        itself = self._kept(self._read_folders([path]))
        for folder in (*itself, *self._implied_below(path, None), *self._unreached_starts(path)):
            if folder.status in statuses:
                yield folder
        yield from (folder for folder in self.incomplete(path, statuses) if folder.path != path)

    def gap_above(self, path: bytes) -> TreeEntry | None:
        """Return the folder above this path that has left it stale, or that may be hiding it."""
        way = lineage(path)[::-1]
        folders = {folder.path: folder for folder in self._kept(self._read_folders(way))}
        for lower, upper in itertools.pairwise(way):
            if lower in self.starts:  # it is listed on its own account
                break
            if upper in folders and folders[upper].leaves_stale:
                return folders[upper]
        if path in folders or path in self.starts or self.entry(path):
            return None
        nearest = next(filter(None, map(self.entry, way[1:])), None)
        return nearest if nearest and nearest.status != COMPLETE else None

    def incomplete(
        self, top: bytes = ROOT, statuses: Collection[Status] = INCOMPLETE
    ) -> Iterator[TreeEntry]:
        """Yield the folders at or below this one that a crawl has met, and not listed in full."""
        return iter(self._kept(self._read_incomplete(top, statuses)))

    def resolve(self, link: TreeEntry, may_see: Callable[[bytes], bool] = bool) -> TreeEntry | None:
        """Return the entry that a link leads to, if the tree has it. Any other entry is itself.

        Only the paths that the reader may see are looked at.
        """
        found, rest = link, b""  # the rest of the path, after a link on the way
        for _ in range(_MOST_LINKS):
            if found.type != LINK:
                return None if rest else found
            if not found.target or _turns_back(found.target):
                return None
            path = resolved(dirname(found.path), found.target + rest)
            if not (nearest := self._nearest(path, may_see)):
                return None
            found, rest = nearest, path[len(nearest.path) :]
        return None

    def spelled(self, typed: bytes) -> bytes:
        """Return a path that a person gave as text in the server's bytes, as far as known."""
        charsets = (self.charset, *LEGACY_CHARSETS) if self.charset else LEGACY_CHARSETS
        path = ROOT
        for name in filter(None, typed.split(b"/")):
            names = () if name.isascii() else spellings(name, charsets)
            choices = [join(path, each) for each in names]
            path = next(filter(self.entry, choices), join(path, name))
        return path

    def _keeps(self, path: bytes) -> bool:
        return not (self._purge and self._purge.covers(path))

    def _kept(self, entries: Iterable[TreeEntry]) -> Iterable[TreeEntry]:
        return (entry for entry in entries if self._keeps(entry.path)) if self._purge else entries

    def _listed(self, path: bytes) -> TreeEntry | None:
        return (self._read_file(path) or self.folder(path)) if self._keeps(path) else None

    def _nearest(self, path: bytes, may_see: Callable[[bytes], bool] = bool) -> TreeEntry | None:
        """Return the entry at this path, or else the last one on the way to it."""
        way = filter(may_see, reversed(lineage(path)))
        return next(filter(None, map(self._listed, way)), None)

    def _implied(self, path: bytes) -> TreeEntry:
        text = decode(path, self.charset)
        return TreeEntry(path, text, DIR, status=SKIPPED, reason=_ABOVE_A_START, is_implied=True)

    def _ways_to_starts(self, top: bytes) -> set[bytes]:
        """Return the paths at or below this one that are above a start."""
        above = {path for start in self.starts for path in lineage(start)[:-1]}
        return {path for path in above if is_within(path, top)}

    def _without_folder(self, paths: Collection[bytes]) -> list[bytes]:
        found = self._kept(self._read_folders(paths)) if paths else ()
        return sorted(set(paths) - {folder.path for folder in found})

    def _implied_below(self, top: bytes, levels: int | None) -> list[TreeEntry]:
        paths = self._ways_to_starts(top)
        if levels is not None:
            paths = {path for path in paths if len(lineage(path)) <= len(lineage(top)) + levels}
        return list(map(self._implied, filter(self.has_folder, self._without_folder(paths))))

    def _unreached_starts(self, top: bytes) -> list[TreeEntry]:
        starts = [start for start in self.starts if is_within(start, top) and self._keeps(start)]
        return [
            TreeEntry(start, decode(start, self.charset), DIR, status=PENDING, is_implied=True)
            for start in self._without_folder(starts)
            if not (self.entry(start) or self.seems_absent(start))
        ]

    def _read_levels(self, top: bytes, levels: int | None) -> Iterator[TreeEntry]:
        yield from self._read_folders([top])
        # No listing need lead to a start.
        ways, folders = self._ways_to_starts(top) - {top}, {top}
        for _ in itertools.count() if levels is None else range(levels):
            following = {path for path in ways if dirname(path) in folders}
            for entry in self._read_children(folders):
                if entry.type == DIR:
                    following.add(entry.path)
                yield entry
            if not following:
                break
            folders = following


def in_parts(entries: Iterable[TreeEntry]) -> Iterator[Part]:
    """Yield a part for each folder, and for each run of files that are in one folder."""

    def place(entry: TreeEntry) -> bytes | None:
        return None if entry.type == DIR else entry.path.rpartition(b"/")[0] or ROOT

    for path, run in itertools.groupby(entries, place):
        if path is None:
            yield from (Part(folder.path, folder, ()) for folder in run)
        else:
            files = (each.as_listed() for each in run)
            yield from (Part(path, None, some) for some in batched(files, _MOST_IN_A_PART))


def _turns_back(target: bytes) -> bool:
    """True if `..` follows a name. That may be a link, whose parent is somewhere else."""
    return b".." in itertools.dropwhile(lambda name: name in (b"", b".", b".."), target.split(b"/"))
