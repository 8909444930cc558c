"""ZIP and ZIP64. The numbers of sections are those of APPNOTE.TXT.

The table is read here, since zipfile gives up on all of it for one odd name or field, and does not
count its entries. zipfile still unpacks a member and checks its CRC.
"""

import contextlib
import stat
import struct
import zipfile
import zlib
from collections.abc import Iterator
from functools import partial
from typing import IO, NamedTuple

import inflate64

from ftpcrawl.inside.formats.items import CUT, PIECE, DamagedError, Item, read_at, seconds, size_of
from ftpcrawl.inside.limits import SPLIT, UnreadableError

_LOCAL_MARK, _ENTRY_MARK, _END_MARK = b"PK\3\4", b"PK\1\2", b"PK\5\6"
_LOCAL = struct.Struct("<4s22xHH")  # 4.3.7
_ENTRY = struct.Struct("<4s4x4H3I4H2xII")  # 4.3.12
_END_64 = struct.Struct("<4s12xII8x3Q")  # 4.3.14
_LOCATOR_MARK, _LOCATOR_SIZE = b"PK\6\7", 20  # 4.3.15
_END = struct.Struct("<4sHH2xHII2x")  # 4.3.16
_IS_ENCRYPTED, _IS_UTF8 = 0x1, 0x800  # 4.4.4
_DEFLATE64 = 9  # 4.4.5; Windows packs large files so, and zipfile cannot unpack it
_DEFLATE64_STEP = 512  # bytes, which can unpack to 15 MB
_ZIP64_FIELD, _UNICODE_PATH_FIELD = 0x1, 0x7075  # 4.5.3 and 4.6.9
_IN_ZIP64_FIELD = 2**32 - 1


class _Table(NamedTuple):
    start: int
    size: int
    entries: int
    shift: int  # what comes before the archive proper, such as a program that unpacks it


class _Entry(NamedTuple):
    """The fixed part of an entry of the table."""

    mark: bytes
    flags: int
    method: int
    time: int
    date: int
    crc: int
    packed: int
    size: int
    name_size: int
    extra_size: int
    comment_size: int
    disk: int
    attributes: int
    offset: int


def items(file: IO[bytes]) -> Iterator[Item]:
    table = _find_table(file)
    data = read_at(file, table.start, table.size)
    # Some writers flag whatever they are given. Then a name that is valid may be so by chance.
    flagged = (raw for entry, raw, _ in _entries(data) if entry.flags & _IS_UTF8)
    trusts_flags = all(raw.decode(errors="ignore").encode() == raw for raw in flagged)
    count = 0
    for entry, raw, extra in _entries(data):
        count += 1
        if entry.disk not in (0, 0xFFFF):
            raise UnreadableError(SPLIT)
        fields = _fields(extra)
        entry = _placed(entry, fields.get(_ZIP64_FIELD, b""), table)
        is_folder = raw.endswith(b"/" if entry.size else (b"/", b"\\"))
        if not (is_folder or stat.S_ISLNK(entry.attributes >> 16)):
            is_flagged = trusts_flags and bool(entry.flags & _IS_UTF8)
            name = _name(raw, fields.get(_UNICODE_PATH_FIELD, b""), is_flagged=is_flagged)
            pieces, is_encrypted = partial(_pieces, file, entry, raw), entry.flags & _IS_ENCRYPTED
            yield Item(name, entry.size, _mtime(entry), pieces, bool(is_encrypted))
    if (count - table.entries) % 2**16:  # some writers let the number overflow
        raise DamagedError(f"its table has {count:,} of {table.entries:,} entries")


def _entries(table: bytes) -> Iterator[tuple[_Entry, bytes, bytes]]:
    """Yield each with its name and its extra fields."""
    at = 0
    while at < len(table):
        entry = _Entry._make(_ENTRY.unpack_from(table, at))
        name_start = at + _ENTRY.size
        name_end = name_start + entry.name_size
        at = name_end + entry.extra_size + entry.comment_size
        if entry.mark != _ENTRY_MARK or at > len(table):
            raise DamagedError("an entry of its table is broken")
        yield entry, table[name_start:name_end], table[name_end : name_end + entry.extra_size]


def _find_table(file: IO[bytes]) -> _Table:
    end = _find_end(file)
    _, disk, first_disk, entries, size, offset = _END.unpack(read_at(file, end, _END.size))
    end_64 = end - _LOCATOR_SIZE - _END_64.size
    if end_64 >= 0 and read_at(file, end - _LOCATOR_SIZE, 4) == _LOCATOR_MARK:
        end = end_64
        _, disk, first_disk, entries, size, offset = _END_64.unpack(
            read_at(file, end, _END_64.size)
        )
    if disk or first_disk:
        raise UnreadableError(SPLIT)
    shift = end - size - offset
    # A zip that was cut after a zip stored in it ends with that one's table. Some writers let the
    # offset overflow at 4 GiB.
    if shift < 0 or (shift % 2**32 and read_at(file, 0, 4) == _LOCAL_MARK):
        raise DamagedError("its table is not where it should be")
    return _Table(end - size, size, entries, shift)


def _find_end(file: IO[bytes]) -> int:
    """Return the place of the end record, which a comment of up to 64 KiB may follow."""
    size = size_of(file)
    for reach in (_END.size, 2**16, 2**16 + _END.size):
        start = max(size - reach, 0)
        tail = read_at(file, start, size - start)
        if (at := tail.rfind(_END_MARK, 0, len(tail) - _END.size + len(_END_MARK))) >= 0:
            return start + at
    raise DamagedError("it has no table at its end")


def _fields(extra: bytes) -> dict[int, bytes]:
    fields, at = {}, 0
    while at + 4 <= len(extra):
        kind, size = struct.unpack_from("<HH", extra, at)
        fields[kind] = extra[at + 4 : at + 4 + size]
        at += 4 + size
    return fields


def _placed(entry: _Entry, zip64: bytes, table: _Table) -> _Entry:
    """Return it with its true sizes and offset."""
    numbers, at = [entry.size, entry.packed, entry.offset], 0
    for index, number in enumerate(numbers):
        if number == _IN_ZIP64_FIELD and zip64:
            numbers[index], at = struct.unpack_from("<Q", zip64, at)[0], at + 8
    size, packed, offset = numbers
    if table.shift + offset + packed > table.start and table.shift < 2**32:
        raise DamagedError(CUT)
    return entry._replace(size=size, packed=packed, offset=table.shift + offset)


def _name(raw: bytes, unicode_path: bytes, *, is_flagged: bool) -> str | bytes:
    with contextlib.suppress(UnicodeDecodeError):
        if unicode_path[5:] and unicode_path[:5] == struct.pack("<BI", 1, zlib.crc32(raw)):
            return unicode_path[5:].decode()
    name = raw.partition(b"\0")[0]
    return name.decode() if is_flagged else name


def _mtime(entry: _Entry) -> int | None:
    date, time = entry.date, entry.time  # 4.4.6
    day = 1980 + (date >> 9), date >> 5 & 15, date & 31
    return seconds(*day, time >> 11, time >> 5 & 63, 2 * (time & 31))


def _pieces(file: IO[bytes], entry: _Entry, name: bytes) -> Iterator[bytes]:
    mark, name_size, extra_size = _LOCAL.unpack(read_at(file, entry.offset, _LOCAL.size))
    own_name = file.read(name_size)
    # Some writers put a name in two charsets. The CRC still tells if this is another member.
    if mark != _LOCAL_MARK or (own_name != name and (own_name + name).isascii()):
        raise DamagedError("the member is not where the table says")
    file.seek(extra_size, 1)
    if entry.method == _DEFLATE64:
        yield from _inflated64(file, entry)
        return
    info = zipfile.ZipInfo("the member")
    info.compress_type, info.CRC = entry.method, entry.crc
    info.compress_size, info.file_size = entry.packed, entry.size
    yield from iter(partial(zipfile.ZipExtFile(file, "r", info).read, PIECE), b"")


def _inflated64(file: IO[bytes], entry: _Entry) -> Iterator[bytes]:
    inflater, held, size, crc = inflate64.Inflater(), bytearray(), 0, 0
    # inflate64 1.0.4 never frees what it is given, so it is given the same buffer each time.
    step = bytearray(_DEFLATE64_STEP)
    for done in range(0, entry.packed, len(step)):
        data = file.read(min(len(step), entry.packed - done))
        step[: len(data)] = data
        piece = inflater.inflate(step if len(data) == len(step) else data)
        size, crc = size + len(piece), zlib.crc32(piece, crc)
        if size > entry.size:
            raise DamagedError("the member is larger than it claims")
        held += piece
        if len(held) >= PIECE:
            yield bytes(held)
            held.clear()
    if crc != entry.crc:
        raise DamagedError("the member has a wrong CRC")
    yield bytes(held)
