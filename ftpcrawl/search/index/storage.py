"""The substring index's folder: open it, tell whether it can be trusted, and write to it.

What the index has read of the catalogue is a document in the index itself, so the two are
committed together and a kill at any point leaves them in step.
"""

import contextlib
import fcntl
import json
import mmap
import os
import shutil
import time
import zlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import tantivy

from ftpcrawl.catalog.db.connection import Document
from ftpcrawl.errors import FtpcrawlError
from ftpcrawl.search.index import documents, schema
from ftpcrawl.search.index.schema import term

_HEAP_BYTES = 500_000_000  # few, large segments: every query visits each one
_META = "meta.json"
_SEGMENT_FILES = ("term", "idx", "pos", "fast", "fieldnorm", "store")


@dataclass(frozen=True)
class Snapshot:
    searcher: tantivy.Searcher
    state: Document
    stamp: tuple[int, ...]  # of the files that it was opened from

    @property
    def is_outdated(self) -> bool:
        return bool(self.state["libraries"] != schema.LIBRARIES)

    def is_at(self, state: Document) -> bool:
        return state.items() <= self.state.items() and not self.is_outdated


def may_be_damage(error: BaseException) -> bool:
    """Return whether tantivy raises such an error on wrong bytes. Only checksums can be sure."""
    is_panic = type(error).__name__ == "PanicException"  # it has no importable class
    return is_panic or type(error) is ValueError


def _matches_its_checksum(path: str) -> bool:
    """tantivy ends each file with JSON that has its CRC-32, that JSON's length, and four bytes."""
    with open(path, "rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        end = len(data) - 8 - int.from_bytes(data[-8:-4], "little")
        return bool(json.loads(data[end:-8])["crc"] == zlib.crc32(memoryview(data)[:end]))


class IndexFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._lock_path = path.with_name(path.name + ".lock")

    def open(self, known: Snapshot | None = None) -> Snapshot | None:
        """Return None if it is missing or damaged, and `known` if that is still right."""
        if not (stamp := self._stamp()):
            return None
        if known and known.stamp == stamp:
            return known
        try:
            if not tantivy.Index.is_compatible(str(self.path)):
                return None
            searcher = self._index().searcher()
            found = searcher.search(term("tags", schema.STATE_TAG), 1).hits
            state = found and json.loads(searcher.doc(found[0][1])["record"][0])
        except BaseException as error:
            if not may_be_damage(error):
                raise
            if self._stamp() != stamp or self.is_corrupt():  # a writer may have replaced its files
                return None
            raise FtpcrawlError(f"The index in {self.path} cannot be read: {error}") from error
        return Snapshot(searcher, state, stamp) if state else None

    def _stamp(self) -> tuple[int, ...] | None:
        """A segment's files are finished before the commit that names them, and never change."""
        try:
            meta, paths = self._committed()
            parts = list(map(os.stat, paths))
        except (FileNotFoundError, ValueError, KeyError):  # the last two, of a damaged commit
            return None
        if any(part.st_mtime_ns > meta.st_mtime_ns for part in parts):
            return None
        return meta.st_ino, meta.st_mtime_ns, sum(part.st_size for part in parts)

    def _committed(self) -> tuple[os.stat_result, list[str]]:
        """The last commit, and the files that it names."""
        with (self.path / _META).open("rb") as file:
            meta = os.fstat(file.fileno())
            segments = json.load(file)["segments"]
        paths = []
        for segment in segments:
            endings = list(_SEGMENT_FILES)
            if deletions := segment["deletes"]:
                endings.append(f"{deletions['opstamp']}.del")
            name = segment["segment_id"].replace("-", "")
            paths += [f"{self.path}/{name}.{ending}" for ending in endings]
        return meta, paths

    def is_corrupt(self) -> bool:
        """It reads every byte, and so finds what a failing disk has changed unseen."""
        try:
            return not all(map(_matches_its_checksum, self._committed()[1]))
        except (FileNotFoundError, ValueError, KeyError, TypeError):  # of a file with no footer
            return True

    def discard_if_corrupt(self) -> bool:
        with self.locked():
            if is_corrupt := self.is_corrupt():
                self.discard()
            return is_corrupt

    def beside(self) -> "IndexFolder":
        """Return where its successor is built."""
        return IndexFolder(self.path.with_name(self.path.name + ".new"))

    def replace_with(self, successor: "IndexFolder") -> None:
        """Call it under both locks. A reader goes on with the files that it has open."""
        trash = self._move_away()
        successor.path.rename(self.path)
        shutil.rmtree(trash, ignore_errors=True)

    def _index(self) -> tantivy.Index:
        index = tantivy.Index.open(str(self.path))
        index.config_reader("manual")
        return index

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        """Wait to be the only writer."""
        self.path.parent.mkdir(0o700, parents=True, exist_ok=True)
        with self._lock_path.open("a") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield

    def age(self) -> float:
        """Return the seconds since it was first locked."""
        return time.time() - self._lock_path.stat().st_mtime

    def size(self) -> int:
        with self.locked():  # a writer removes files as it merges them
            return sum(file.stat().st_size for file in self.path.iterdir())

    def discard(self) -> None:
        shutil.rmtree(self._move_away(), ignore_errors=True)

    def _move_away(self) -> Path:
        """Rename the folder. While it was being emptied, a reader could put a lock file there."""
        trash = self.path.with_name(self.path.name + ".discarded")
        shutil.rmtree(trash, ignore_errors=True)  # what a kill has left
        with contextlib.suppress(FileNotFoundError):
            self.path.rename(trash)
        return trash

    @contextlib.contextmanager
    def writing(self) -> Iterator["IndexWriter"]:
        """Under the lock. What is not committed is dropped."""
        try:
            self.path.mkdir(0o700, exist_ok=True)
            index = tantivy.Index(schema.SCHEMA, str(self.path))
            index.config_reader("manual")
            schema.register_tokenizers(index)
            writer = index.writer(_HEAP_BYTES, 1)
            try:
                writer.garbage_collect_files()  # of a writer that was killed
                yield IndexWriter(index, writer)
            finally:
                writer.wait_merging_threads()
        except (ValueError, OSError) as error:
            is_full = shutil.disk_usage(self.path.parent).free < 2**20
            cause = "the disk is full" if is_full else str(error).rstrip(".")
            raise FtpcrawlError(f"The index in {self.path} cannot be written: {cause}.") from error


class IndexWriter:
    def __init__(self, index: tantivy.Index, writer: tantivy.IndexWriter) -> None:
        self._index = index
        self._writer = writer
        self.uncommitted = 0

    def add(
        self, site: str, folder: bytes, entries: Sequence[Document], levels: Mapping[bytes, int]
    ) -> None:
        add_document = self._writer.add_document
        for document in documents.index_documents(site, folder, entries, levels):
            add_document(document)
        self.uncommitted += len(entries)

    def delete(self, query: tantivy.Query) -> None:
        self._writer.delete_documents_by_query(query)

    def commit(self, state: Document) -> None:
        self.delete(term("tags", schema.STATE_TAG))
        record = json.dumps({**state, "libraries": schema.LIBRARIES}).encode()
        self._writer.add_document(tantivy.Document(tags=schema.STATE_TAG, record=record))
        self._writer.commit()
        self.uncommitted = 0

    def searcher(self) -> tantivy.Searcher:
        self._index.reload()
        return self._index.searcher()
