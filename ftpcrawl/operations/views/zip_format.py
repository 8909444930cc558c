"""Write a zip from start to end. The numbers of sections are those of APPNOTE.TXT.

Without seeking, zipfile puts every member's sizes after its bytes, and widens them from 2 GiB. Java
refuses both: it takes late sizes only of a deflated member, and wide ones only from 4 GiB.
"""

import stat
import struct
import time
import zlib
from dataclasses import dataclass

_LOCAL, _ENTRY = struct.Struct("<4s5H3I2H"), struct.Struct("<4s6H3I5H2I")  # 4.3.7 and 4.3.12
_END_64, _LOCATOR = struct.Struct("<4sQ2H2I4Q"), struct.Struct("<4sIQI")  # 4.3.14 and 4.3.15
_END = struct.Struct("<4s4H2IH")  # 4.3.16
_PLAIN, _ZIP64, _ON_UNIX = 20, 45, 3 << 8  # versions, 4.4.2
_HAS_LATE_SIZES, _IS_UTF8 = 0x8, 0x800  # 4.4.4
_STORED, _DEFLATED = 0, 8  # 4.4.5
_FILE, _FOLDER = (stat.S_IFREG | 0o644) << 16, (stat.S_IFDIR | 0o755) << 16 | 0x10  # 4.4.15
_IN_ZIP64_FIELD = 2**32 - 1
_FIRST_TIME, _LAST_TIME = 315_619_200, 4_354_732_800  # that a zip can hold


@dataclass
class Member:
    name: bytes  # in UTF-8; a folder's ends in a slash
    mtime: int
    size: int = 0
    crc: int = 0
    packed: int = 0
    offset: int = 0
    method: int = _STORED

    def count(self, data: bytes) -> None:
        self.size += len(data)
        self.crc = zlib.crc32(data, self.crc)


class ZipWriter:
    """Each method returns the next bytes of the zip. Only an added member is in its table."""

    def __init__(self) -> None:
        self.size = 0
        self._table: list[Member] = []
        self._packer = zlib.compressobj()

    def begin_known(self, member: Member) -> bytes:
        """Begin a member of under 4 GiB whose bytes have been counted. Pass those to `raw`."""
        member.offset, member.packed = self.size, member.size
        return self._header(member, b"", (member.crc, member.size, member.size))

    def raw(self, data: bytes) -> bytes:
        self.size += len(data)
        return data

    def whole(self, member: Member, data: bytes = b"") -> bytes:
        """Write and add a small member."""
        member.count(data)
        self.add(member)
        return self.begin_known(member) + self.raw(data)

    def begin_unknown(self, member: Member, expected: int) -> bytes:
        """Begin a member whose bytes are yet to come. Pass those to `pack`, and then call `end`."""
        member.offset, member.method = self.size, _DEFLATED
        self._packer = zlib.compressobj(0, wbits=-zlib.MAX_WBITS)  # it only marks where they end
        if expected <= _IN_ZIP64_FIELD:
            return self._header(member, b"", (0, 0, 0))
        return self._header(member, _zip64_field(0, 0), (0, _IN_ZIP64_FIELD, _IN_ZIP64_FIELD))

    def pack(self, member: Member, data: bytes) -> bytes:
        member.count(data)
        member.packed += len(packed := self._packer.compress(data))
        return self.raw(packed)

    def end(self, member: Member) -> bytes:
        member.packed += len(rest := self._packer.flush())
        layout = "<4sI2Q" if member.packed > _IN_ZIP64_FIELD else "<4s3I"  # 4.3.9
        sizes = struct.pack(layout, b"PK\7\10", member.crc, member.packed, member.size)
        return self.raw(rest + sizes)

    def add(self, member: Member) -> None:
        self._table.append(member)

    def close(self, comment: bytes) -> bytes:
        """Return the table and the end. A zip of ours has under 65,535 members."""
        table, start, count = b"".join(map(_entry, self._table)), self.size, len(self._table)
        wide = b""
        if start >= _IN_ZIP64_FIELD:
            rest = (_END_64.size - 12, _ON_UNIX | _ZIP64, _ZIP64, 0, 0, count, count, len(table))
            wide = _END_64.pack(b"PK\6\6", *rest, start)
            wide += _LOCATOR.pack(b"PK\6\7", 0, start + len(table), 1)
        place = (len(table), min(start, _IN_ZIP64_FIELD))
        end = _END.pack(b"PK\5\6", 0, 0, count, count, *place, len(comment))
        return self.raw(table + wide + end + comment)

    def _header(self, member: Member, zip64: bytes, sums: tuple[int, int, int]) -> bytes:
        extra, version = zip64 + _time_field(member), _ZIP64 if zip64 else _PLAIN
        fixed = _LOCAL.pack(b"PK\3\4", version, *_form(member), *sums, len(member.name), len(extra))
        return self.raw(fixed + member.name + extra)


def _entry(member: Member) -> bytes:
    numbers = (member.size, member.packed, member.offset)
    wide = [number for number in numbers if number >= _IN_ZIP64_FIELD]
    size, packed, offset = (min(number, _IN_ZIP64_FIELD) for number in numbers)
    extra = (_zip64_field(*wide) if wide else b"") + _time_field(member)
    versions = (_ON_UNIX | _ZIP64, _ZIP64 if wide else _PLAIN)
    lengths = (packed, size, len(member.name), len(extra), 0)
    mode = _FOLDER if member.name.endswith(b"/") else _FILE
    fields = (*versions, *_form(member), member.crc, *lengths, 0, 0, mode, offset)
    return _ENTRY.pack(b"PK\1\2", *fields) + member.name + extra


def _form(member: Member) -> tuple[int, int, int, int]:
    """Return the flags, method, time and date, which its header and the table both have."""
    flags = _IS_UTF8 | (_HAS_LATE_SIZES if member.method == _DEFLATED else 0)
    when = time.gmtime(min(max(member.mtime, _FIRST_TIME), _LAST_TIME))
    of_day = when.tm_hour << 11 | when.tm_min << 5 | when.tm_sec // 2  # 4.4.6
    date = (when.tm_year - 1980) << 9 | when.tm_mon << 5 | when.tm_mday
    return flags, member.method, of_day, date


def _zip64_field(*numbers: int) -> bytes:
    return struct.pack(f"<2H{len(numbers)}Q", 1, 8 * len(numbers), *numbers)  # 4.5.3


def _time_field(member: Member) -> bytes:
    """Info-ZIP's extended timestamp. An unpacker takes the usual time to be in its own zone."""
    fits = 0 <= member.mtime < 2**31
    return struct.pack("<2HBI", 0x5455, 5, 1, member.mtime) if fits else b""
