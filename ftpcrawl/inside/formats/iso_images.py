"""ISO 9660, with Joliet, Rock Ridge and zisofs. The numbers of sections are those of ECMA-119.

Only the tree with the best names is read. A UDF side, which takes a sector for each file, is not.
"""

import heapq
import itertools
import struct
import zlib
from collections.abc import Iterator
from functools import partial
from typing import IO, NamedTuple

from ftpcrawl.inside.formats.items import CUT, PIECE, DamagedError, Item, read_at, seconds, size_of
from ftpcrawl.inside.limits import ONLY_UDF, UnreadableError

_SECTOR, _FIRST_DESCRIPTOR, _MOST_DESCRIPTORS = 2048, 16, 64
_PRIMARY, _SUPPLEMENTARY = b"\1CD001", b"\2CD001"
_UDF_MARKS = (b"BEA01", b"NSR02", b"NSR03", b"TEA01")
_JOLIET_ESCAPES = (b"%/@", b"%/C", b"%/E")
_RECORD = struct.Struct("<xBI4sI4s3B4xBB5xB")  # 9.1
_LONGEST_RECORD = 255
_IS_FOLDER, _IS_ASSOCIATED, _GOES_ON = 0x2, 0x4, 0x80  # 9.1.6
_SHARING_MARK = b"SP\7\1\xbe\xef"  # SUSP, section 5.3
_MOST_CONTINUATIONS = 64
_ZISOFS_MARK = b"\x37\xe4\x53\x96\xc9\xdb\xd6\x07"
_BROKEN = "a directory is broken"


class _Record(NamedTuple):
    start: int
    size: int
    flags: int
    is_interleaved: bool
    day: tuple[int, int, int]
    name: bytes
    system_use: bytes


def items(file: IO[bytes]) -> Iterator[Item]:
    primary, joliet, has_udf = _descriptors(file)
    tree = _Tree(file, primary)
    if joliet and tree.skipped is None:
        tree = _Tree(file, joliet)
    elif has_udf and tree.skipped is None and tree.has_only_a_note():
        raise UnreadableError(ONLY_UDF)
    return tree.items()


def _descriptors(file: IO[bytes]) -> tuple[bytes, bytes | None, bool]:
    """Return the primary descriptor, Joliet's, and whether there is a UDF side."""
    primary, joliet, has_udf = None, None, False
    for sector in range(_FIRST_DESCRIPTOR, _FIRST_DESCRIPTOR + _MOST_DESCRIPTORS):
        data = read_at(file, sector * _SECTOR, _SECTOR)
        if data.startswith(_PRIMARY):
            primary = primary or data
        elif data.startswith(_SUPPLEMENTARY) and data[88:91] in _JOLIET_ESCAPES:
            joliet = joliet or data
        elif data[1:6] in _UDF_MARKS:
            has_udf = True
        elif data[1:6] != b"CD001":
            break
    if primary:
        return primary, joliet, has_udf
    if has_udf:
        raise UnreadableError(ONLY_UDF)
    raise DamagedError("it has no volume descriptor")


class _Tree:
    def __init__(self, file: IO[bytes], descriptor: bytes) -> None:
        self._file, self._size = file, size_of(file)
        self._is_joliet = descriptor.startswith(_SUPPLEMENTARY)
        self._block = int.from_bytes(descriptor[128:130], "little")
        self._root = self._record(descriptor[156:190]).start
        # With Rock Ridge, the bytes that come before its fields in each record.
        self.skipped: int | None = None
        before, mark, after = self._itself(self._root).system_use.partition(_SHARING_MARK)
        if mark and not self._is_joliet and b"PX" in self._fields(after[1:]):
            self.skipped = after[0] or len(before)

    def has_only_a_note(self) -> bool:
        """True for the ISO side of a Windows disc, whose one file says that the rest is in UDF."""
        records = list(self._records(self._root))
        return len(records) < 2 and not any(each.flags & _IS_FOLDER for each in records)

    def items(self) -> Iterator[Item]:
        folders, seen = [(self._root, b"")], set()
        while folders:
            start, folder = heapq.heappop(folders)  # in their order on the disc, for fewer ranges
            if start in seen:
                raise DamagedError("its directories form a loop")
            seen.add(start)
            extents: list[_Record] = []  # each holds under 4 GiB
            for record in self._records(start):
                extents.append(record)
                if record.name != extents[0].name:
                    raise DamagedError(_BROKEN)
                if record.flags & _GOES_ON:
                    continue
                fields = (
                    {} if self.skipped is None else self._fields(record.system_use[self.skipped :])
                )
                path = folder + (fields.get(b"NM") or self._plain_name(record.name))
                if b"CL" in fields:  # it stands for a deep folder, which was moved and marked RE
                    heapq.heappush(folders, (_number(fields[b"CL"]) * self._block, path + b"/"))
                elif record.flags & _IS_FOLDER and b"RE" not in fields:
                    heapq.heappush(folders, (record.start, path + b"/"))
                elif not (record.flags & (_IS_FOLDER | _IS_ASSOCIATED) or b"SL" in fields):
                    yield self._item(path, extents, fields.get(b"ZF") or fields.get(b"Z2"))
                extents = []
            if extents:
                raise DamagedError(_BROKEN)

    def _item(self, path: bytes, extents: list[_Record], zisofs: bytes | None) -> Item:
        if any(each.size and each.start + each.size > self._size for each in extents):
            raise DamagedError(CUT)
        size, pieces = sum(each.size for each in extents), partial(_pieces, self._file, extents)
        if zisofs:
            is_first_version = zisofs.startswith(b"pz")
            size = int.from_bytes(zisofs[4 : 8 if is_first_version else 12], "little")
            pieces = partial(_unpacked, self._file, extents[0])
        name = path.decode() if self._is_joliet else path
        return Item(name, size, seconds(*extents[0].day), pieces)

    def _plain_name(self, name: bytes) -> bytes:
        if self._is_joliet:
            name = name.decode("utf-16-be", "replace").encode()
        return name.removesuffix(b";1").removesuffix(b".")  # 7.5.1

    def _itself(self, start: int) -> _Record:
        """Return a directory's first record, which is its own."""
        data = read_at(self._file, start, _LONGEST_RECORD)
        if (record := self._record(data[: data[0]])).name != b"\0" or record.start != start:
            raise DamagedError(_BROKEN)
        return record

    def _records(self, start: int) -> Iterator[_Record]:
        data = read_at(self._file, start, self._itself(start).size)
        may_end = has_ended = False
        for offset in range(0, len(data), _SECTOR):  # no record crosses a sector's end
            sector, at = data[offset : offset + _SECTOR], 0
            while at < len(sector) and sector[at]:
                if at + sector[at] > len(sector) or has_ended:
                    raise DamagedError(_BROKEN)
                record = self._record(sector[at : at + sector[at]])
                if record.name not in (b"\0", b"\1"):
                    yield record
                at += sector[at]
            # A sector of zeros after a full one is more likely to be lost than to be spare.
            if any(sector[at:]) or not (at or may_end):
                raise DamagedError(_BROKEN)
            may_end, has_ended = at + _LONGEST_RECORD <= _SECTOR, not at

    def _record(self, data: bytes) -> _Record:
        if len(data) <= _RECORD.size:
            raise DamagedError(_BROKEN)
        before, block, block_again, size, size_again, *rest = _RECORD.unpack_from(data)
        year, month, day, flags, unit, name_size = rest
        end = _RECORD.size + name_size
        if end > len(data) or not (_agree(block, block_again) and _agree(size, size_again)):
            raise DamagedError(_BROKEN)
        start, name = (block + before) * self._block, data[_RECORD.size : end]
        date = 1900 + year, month, day
        return _Record(start, size, flags, bool(unit), date, name, data[end + end % 2 :])

    def _fields(self, area: bytes) -> dict[bytes, bytes]:
        """Return Rock Ridge's fields by their signatures, with the parts of the name joined."""
        fields: dict[bytes, bytes] = {}
        for _ in range(_MOST_CONTINUATIONS):
            at = 0
            while at + 4 <= len(area) and area[at + 2] >= 4 and area[at : at + 2] != b"ST":
                kind, value = area[at : at + 2], area[at + 4 : at + area[at + 2]]
                fields[kind] = fields.get(kind, b"") + value[1:] if kind == b"NM" else value
                at += area[at + 2]
            if not (more := fields.pop(b"CE", None)):
                return fields
            start = _number(more) * self._block + _number(more[8:])
            area = read_at(self._file, start, _number(more[16:]))
            if area and not any(area):
                break
        raise DamagedError(_BROKEN)


def _number(data: bytes) -> int:
    return int.from_bytes(data[:4], "little")


def _agree(number: int, again: bytes) -> bool:
    """True if a number matches its big-endian copy (7.3.3), which some writers botch."""
    return int.from_bytes(again, "big") in (number, 0) or _number(again) == number


def _pieces(file: IO[bytes], extents: list[_Record]) -> Iterator[bytes]:
    for extent in extents:
        if extent.is_interleaved:
            raise NotImplementedError("interleaved")
        for at in range(0, extent.size, PIECE):
            yield read_at(file, extent.start + at, min(extent.size - at, PIECE))


def _unpacked(file: IO[bytes], extent: _Record) -> Iterator[bytes]:
    """Yield a zisofs file: a header, the offset of each block, and the blocks, each deflated."""
    mark, size, header_words, power = struct.unpack("<8sIBB", read_at(file, extent.start, 14))
    if mark != _ZISOFS_MARK or not 15 <= power <= 17:
        raise NotImplementedError("not zisofs of version 1")
    block = 2**power
    count = -(-size // block) + 1
    offsets = struct.unpack(f"<{count}I", read_at(file, extent.start + 4 * header_words, 4 * count))
    for number, (start, stop) in enumerate(itertools.pairwise(offsets)):
        wanted = min(block, size - number * block)
        if not 0 < start <= stop <= min(extent.size, start + 2 * block):
            raise DamagedError("a packed block is out of place")
        if start == stop:  # a block of zeros is left out
            yield bytes(wanted)
            continue
        inflater = zlib.decompressobj()
        data = inflater.decompress(read_at(file, extent.start + start, stop - start), block + 1)
        if len(data) != wanted or not inflater.eof:
            raise DamagedError("a packed block is of the wrong size")
        yield data
