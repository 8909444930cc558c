"""Open a snapshot's file, which may be compressed, to read its lines or to write it whole."""

import bz2
import codecs
import contextlib
import gzip
import json
import lzma
import os
import sys
import uuid
import zlib
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import IO, Any

from ftpcrawl.errors import UsageError
from ftpcrawl.operations.past.snapshot_format import has_header

MOST_LINE_BYTES = 2**20
_BY_START: dict[bytes, Any] = {b"\x1f\x8b": gzip.open, b"BZh": bz2.open, b"\xfd7zXZ": lzma.open}
# Levels that keep up with the rest of an export.
_BY_ENDING: dict[str, Callable[[IO[bytes]], Any]] = {
    ".gz": lambda file: gzip.GzipFile("", "wb", 2, file, mtime=0),
    ".bz2": partial(bz2.BZ2File, mode="wb"),
    ".xz": partial(lzma.LZMAFile, mode="wb", preset=1),
}
_OTHER_ENDINGS = (".zip", ".zst", ".7z", ".lz4", ".br", ".tar", ".tgz", ".csv", ".parquet")
_MOST_BLANK_LINES = 1_000  # in a row


def lines_of(path: Path) -> Iterator[tuple[int, object]]:
    """Yield each line's number and value. The value of one that is not JSON is None."""
    try:
        with path.open("rb") as raw:
            start = raw.peek(8)
            if start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
                raise UsageError(f"{path} is in UTF-16; save it as UTF-8.")
            opener = next((f for magic, f in _BY_START.items() if start.startswith(magic)), None)
            yield from _values(path, opener(raw) if opener else raw)
    except EOFError:
        raise UsageError(f"{path} is cut short: its compressed data has no end.") from None
    except (OSError, zlib.error, lzma.LZMAError) as error:
        raise UsageError(f"Cannot read {path}: {getattr(error, 'strerror', 0) or error}.") from None


def is_snapshot(path: Path) -> bool:
    """True if it begins as one. It must be a plain file, since a pipe can be read only once."""
    with contextlib.suppress(UsageError):
        return path.is_file() and has_header(next(lines_of(path), (0, None))[1])
    return False


def check_writable(path: Path) -> None:
    """Raise UsageError unless a snapshot may be written there."""
    if path.suffix.lower() in _OTHER_ENDINGS:
        raise UsageError(
            f"A snapshot is JSON lines, and cannot be {path.suffix}; end its name in .jsonl, "
            ".jsonl.gz, .jsonl.bz2 or .jsonl.xz."
        )
    if path.is_dir() or not path.parent.is_dir():
        raise UsageError(f"Cannot write {path}: give the name of a file in a folder that exists.")
    if path.is_file() and path.stat().st_size and not is_snapshot(path):
        raise UsageError(f"{path} exists and is not a snapshot, so it was not replaced.")


@contextlib.contextmanager
def writing(path: Path | None) -> Iterator[IO[bytes]]:
    """Yield the file, or standard output for None. A plain file appears whole or not at all."""
    if path is None:
        yield sys.stdout.buffer
        return
    compressing = _BY_ENDING.get(path.suffix.lower(), contextlib.nullcontext)
    if path.exists() and not path.is_file():  # a pipe or a device
        with path.open("wb") as file, compressing(file) as compressed:
            yield compressed
        return
    path = path.resolve()
    unfinished = path.with_name(f".ftpcrawl-{uuid.uuid4().hex[:24]}.part")
    try:
        with unfinished.open("xb") as file:
            with compressing(file) as compressed:
                yield compressed
            file.flush()
            os.fsync(file.fileno())
        unfinished.replace(path)
    finally:
        unfinished.unlink(missing_ok=True)


def _values(path: Path, file: IO[bytes]) -> Iterator[tuple[int, object]]:
    last = 0
    for number, line in enumerate(iter(lambda: file.readline(MOST_LINE_BYTES + 1), b""), 1):
        if line.isspace() and number - last <= _MOST_BLANK_LINES:
            continue
        last = number
        try:
            value = json.loads(line.decode("utf-8-sig" if number == 1 else "utf-8"))
        except (ValueError, RecursionError):
            value = None
        if number > 1 and len(line) > MOST_LINE_BYTES:
            raise UsageError(f"Line {number:,} of {path} is over {MOST_LINE_BYTES:,} bytes long.")
        if number > 1 and value is None and not line.endswith(b"\n"):
            raise UsageError(f"{path} is cut short, in line {number:,}.")
        yield number, value
