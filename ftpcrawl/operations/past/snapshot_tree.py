"""A snapshot as a tree. All of the file is read and checked first, so a bad one gives nothing."""

import itertools
import sqlite3
import weakref
from collections.abc import Collection, Iterable, Iterator
from operator import itemgetter
from pathlib import Path
from posixpath import split
from typing import Any

from ftpcrawl.batches import batched
from ftpcrawl.config.options import Options
from ftpcrawl.errors import UsageError
from ftpcrawl.model.entries import DIR, FILE, LINK, Entry
from ftpcrawl.model.names import decode, shown
from ftpcrawl.model.paths import ROOT, join
from ftpcrawl.model.times import as_date
from ftpcrawl.model.tree import Part, Tree, TreeEntry
from ftpcrawl.model.urls import is_sendable
from ftpcrawl.operations.past import snapshot_files, snapshot_format
from ftpcrawl.operations.past.snapshot_format import Header

_MOST_STARTS, _MOST_START_BYTES = 1_000, 4_096
_FILES_AT_ONCE = 10_000
_ENTRY = ", ".join(Entry._fields)
_TABLE = f"""
    CREATE TABLE entries (folder, is_dir, {_ENTRY}, status, is_held,
    PRIMARY KEY (folder, is_dir, name)) WITHOUT ROWID"""
_PATH = "CAST(iif(length(folder) > 1, folder, '') || '/' || name AS BLOB)"
_FOLDERS = "(SELECT path FROM folders)"
# The root is the entry with no name in the folder with no path.
_NO_FOLDER = b""


class SnapshotTree(Tree):
    def __init__(self, path: Path, options: Options) -> None:
        """Raise UsageError unless the file is a whole snapshot, within the options' limits."""
        self._file = path
        self._database = sqlite3.connect("", check_same_thread=False)  # a temporary file
        weakref.finalize(self, self._database.close)
        self._database.execute(_TABLE)
        self._database.execute("CREATE TABLE folders (path PRIMARY KEY, parent) WITHOUT ROWID")
        self._line = 0
        try:
            self.header = self._read(snapshot_files.lines_of(path), options.max_site_entries)
        except sqlite3.IntegrityError:
            raise self._refusal("its path has come before") from None
        except ValueError as error:
            raise self._refusal(str(error)) from None
        self._check_folders(options.max_directory_entries)
        super().__init__(self._starts(), self.header.charset)

    def folders(self) -> Iterator[TreeEntry]:
        """Yield all its folders, each after its parent."""
        paths = self._database.execute("SELECT path FROM folders")
        return self._read_folders(map(itemgetter(0), paths))

    def has_followed_links(self) -> bool:
        return bool(self._database.execute(_also_a_folder(LINK)).fetchone())

    def listed_in(self, folder: bytes) -> Iterator[Entry]:
        """Yield what its listing showed. Of a link that a crawl went through, that is the link."""
        query = f"SELECT {_ENTRY}, min(is_dir) FROM entries WHERE folder = ? GROUP BY name"
        return (Entry._make(row[:-1]) for row in self._database.execute(query, [folder]))

    def _read_file(self, path: bytes) -> TreeEntry | None:
        return next(self._select("folder = ? AND is_dir = 0 AND name = ?", *_place(path)), None)

    def _read_folders(self, paths: Iterable[bytes]) -> Iterator[TreeEntry]:
        for path in paths:
            yield from self._select("folder = ? AND is_dir = 1 AND name = ?", *_place(path))

    def _read_children(self, folders: Collection[bytes]) -> Iterator[TreeEntry]:
        for folder in folders:
            yield from self._select("folder = ?", folder)

    def _read_parts(self, top: bytes) -> Iterator[Part]:
        below = (
            "SELECT path FROM folders WHERE path = ?1 OR (path > ?2 AND path < ?3) ORDER BY path"
        )
        files = f"SELECT {_ENTRY} FROM entries WHERE folder = ? AND is_dir = 0"
        inside = join(top, b"")
        for (path,) in self._database.execute(below, [top, inside, inside[:-1] + b"0"]):
            yield Part(path, next(self._read_folders([path])), ())
            found = map(Entry._make, self._database.execute(files, [path]))
            yield from (Part(path, None, some) for some in batched(found, _FILES_AT_ONCE))

    def _select(self, condition: str, *values: bytes) -> Iterator[TreeEntry]:
        found = self._database.execute(f"SELECT * FROM entries WHERE {condition}", values)
        for folder, _, name, kind, size, mtime, precision, target, status, is_held in found:
            path = join(folder or ROOT, name)
            listed = kind, size, as_date(mtime), precision, target
            yield TreeEntry(path, decode(path, self.charset), *listed, status, None, bool(is_held))

    def _read(self, lines: Iterator[tuple[int, Any]], most: int) -> Header:
        first: tuple[int, Any] = next(lines, (0, None))
        self._line, fields = first
        if not snapshot_format.has_header(fields):
            raise UsageError(
                f"{self._file} is not a snapshot from `ftpcrawl export`, or its first line is cut "
                "or missing. To import an ls-lR, give its site's URL before it."
            )
        header = snapshot_format.header_of(fields)
        if header.entries > most:
            raise ValueError(f"it has more entries than FTPCRAWL_MAX_SITE_ENTRIES, {most:,}")
        rows = self._rows(header, itertools.islice(itertools.chain([first], lines), header.entries))
        insert = "INSERT INTO entries VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)"
        if (count := self._database.executemany(insert, rows).rowcount) < header.entries:
            raise UsageError(
                f"{self._file} is cut short: it has {count:,} of its {header.entries:,} entries."
            )
        if extra := next(lines, None):
            self._line = extra[0]
            raise ValueError(f"the snapshot has ended, with its {header.entries:,} entries")
        return header

    def _rows(self, header: Header, lines: Iterator[tuple[int, Any]]) -> Iterator[tuple[Any, ...]]:
        origin, top = header.location.address.origin, header.location.path
        for number, fields in lines:
            self._line = number
            path, entry, status, is_held = snapshot_format.entry_of(fields, origin, top)
            if path == top and entry.type != DIR:
                raise ValueError("the snapshot's folder must be a folder")
            yield _place(path)[0], entry.type == DIR, *entry, status, is_held

    def _refusal(self, cause: str) -> UsageError:
        return UsageError(f"{self._file} is not usable. In line {self._line:,}, {cause}.")

    def _check_folders(self, most: int) -> None:
        execute = self._database.execute
        execute(f"INSERT INTO folders SELECT {_PATH}, folder FROM entries WHERE is_dir")
        faults = {
            "has files, but no line of its own": (
                f"SELECT folder FROM entries WHERE NOT is_dir AND folder NOT IN {_FOLDERS}"
            ),
            "is both a file and a folder": _also_a_folder(FILE),
            f"has more entries than FTPCRAWL_MAX_DIRECTORY_ENTRIES, {most:,}": (
                f"SELECT folder FROM entries GROUP BY folder HAVING count(*) > {most}"
            ),
        }
        for fault, query in faults.items():
            if found := execute(query).fetchone():
                raise UsageError(f"{self._file} is not usable: {shown(found[0])} {fault}.")

    def _starts(self) -> list[bytes]:
        """Return the header's starts, and any other folder that no listing leads to."""
        outermost = f"SELECT path FROM folders WHERE parent NOT IN {_FOLDERS} LIMIT ?"
        found = [path for (path,) in self._database.execute(outermost, [_MOST_STARTS + 1])]
        starts = sorted({*found, *self.header.starts})
        if len(starts) > _MOST_STARTS:
            raise UsageError(f"{self._file} has over {_MOST_STARTS:,} start directories.")
        for start in starts:
            has_line = self._database.execute("SELECT 1 FROM folders WHERE path = ?", [start])
            if len(start) > _MOST_START_BYTES or not (is_sendable(start) and has_line.fetchone()):
                raise UsageError(f"{self._file} is not usable: {shown(start)} cannot be a start.")
        return starts


def _also_a_folder(kind: str) -> str:
    """Return the query for the paths that have both a folder and an entry of this type."""
    return f"SELECT {_PATH} AS own FROM entries WHERE type = '{kind}' AND own IN {_FOLDERS}"


def _place(path: bytes) -> tuple[bytes, bytes]:
    """Return the folder and the name by which a path is stored."""
    return (_NO_FOLDER, b"") if path == ROOT else split(path)
