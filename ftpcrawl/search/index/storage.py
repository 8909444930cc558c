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
import zlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import tantivy

from ftpcrawl.catalog.db.connection import Document
from ftpcrawl.errors import FtpcrawlError
from ftpcrawl.search.index import schema
from ftpcrawl.search.index.substrings import term

_HEAP_BYTES = 500_000_000  # few, large segments: every query visits each one
_META = "meta.json"
_SEGMENT_FILES = ("term", "idx", "pos", "fast", "fieldnorm", "store")


@dataclass(frozen=True)
class Snapshot:
    searcher: tantivy.Searcher
    state: Document
    stamp: tuple[int, ...]  # of the files that it was opened from


def is_damage(error: BaseException) -> bool:
    """Whether tantivy, or decoding a record, could have raised this on meeting wrong bytes."""
    is_panic = type(error).__name__ == "PanicException"  # it has no importable class
    return is_panic or isinstance(error, ValueError | OSError | EOFError | LookupError | TypeError)


def _matches_its_checksum(path: str) -> bool:
    """tantivy ends each file with JSON that has its CRC-32, that JSON's length, and four bytes."""
    with open(path, "rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        end = len(data) - 8 - int.from_bytes(data[-8:-4], "little")
        return bool(json.loads(data[end:-8])["crc"] == zlib.crc32(memoryview(data)[:end]))


class IndexFolder:
    def __init__(self, path: Path) -> None:
        self.path = path

    def open(self, known: Snapshot | None = None) -> Snapshot | None:
        """None if it is missing, damaged or outdated. `known` is returned if it is still right."""
        try:
            stamp = self._stamp()
            if known and known.stamp == stamp:
                return known
            searcher = self._index().searcher()
            ((_, address),) = searcher.search(term("tags", schema.STATE_TAG), 2).hits
            state = json.loads(searcher.doc(address)["record"][0])
        except BaseException as error:
            if is_damage(error):
                return None
            raise
        return Snapshot(searcher, state, stamp) if state["version"] == schema.VERSION else None

    def _stamp(self) -> tuple[int, ...]:
        """A segment's files are finished before the commit that names them, and never change."""
        meta, paths = self._committed()
        parts = list(map(os.stat, paths))
        if any(part.st_mtime_ns > meta.st_mtime_ns for part in parts):
            raise ValueError("a file was changed after its commit")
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

    def discard_if_corrupt(self) -> None:
        """It reads every byte, and so finds what a failing disk has changed unseen."""
        with self.locked():
            with contextlib.suppress(ValueError, OSError, LookupError):
                if all(map(_matches_its_checksum, self._committed()[1])):
                    return
            self.discard()

    def _index(self) -> tantivy.Index:
        index = tantivy.Index.open(str(self.path))
        index.config_reader("manual")
        return index

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        """Wait to be the only writer."""
        self.path.parent.mkdir(0o700, parents=True, exist_ok=True)
        with self.path.with_name(self.path.name + ".lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield

    def size(self) -> int:
        with self.locked():  # a writer removes files as it merges them
            return sum(file.stat().st_size for file in self.path.iterdir())

    def discard(self) -> None:
        """It is moved first: a reader could put tantivy's lock file in it as it is emptied."""
        trash = self.path.with_name(self.path.name + ".discarded")
        shutil.rmtree(trash, ignore_errors=True)  # what a kill has left
        if self.path.exists():
            shutil.rmtree(self.path.rename(trash))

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
        for document in schema.index_documents(site, folder, entries, levels):
            add_document(document)
        self.uncommitted += len(entries)

    def delete(self, query: tantivy.Query) -> None:
        self._writer.delete_documents_by_query(query)

    def commit(self, state: Document) -> None:
        self.delete(term("tags", schema.STATE_TAG))
        record = json.dumps({**state, "version": schema.VERSION}).encode()
        self._writer.add_document(tantivy.Document(tags=schema.STATE_TAG, record=record))
        self._writer.commit()
        self.uncommitted = 0

    def searcher(self) -> tantivy.Searcher:
        self._index.reload()
        return self._index.searcher()
