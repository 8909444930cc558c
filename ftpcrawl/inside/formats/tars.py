"""Tar, plain or compressed, by tarfile."""

import gzip
import tarfile
from collections.abc import Iterator
from typing import IO, Self

from ftpcrawl.inside.formats.items import CUT, DamagedError, Item

_BLOCK, _END = tarfile.BLOCKSIZE, 2 * tarfile.BLOCKSIZE  # the end is marked by blocks of zeros
# After its end, a tar is filled up to a whole record. These are the sizes in use.
_RECORDS = (tarfile.RECORDSIZE, 126 * _BLOCK, *(2**power for power in range(15, 21)))


class _CheckedHeader(tarfile.TarInfo):
    """tarfile takes a damaged or missing header, after the first, for the end of the archive."""

    @classmethod
    def fromtarfile(cls, archive: tarfile.TarFile) -> Self:
        try:
            return super().fromtarfile(archive)
        except tarfile.EOFHeaderError:  # type: ignore[attr-defined]
            raise
        except tarfile.EmptyHeaderError:  # type: ignore[attr-defined]
            raise tarfile.ReadError(CUT) from None
        except tarfile.HeaderError as error:
            raise tarfile.ReadError(error) from None


def items(file: IO[bytes]) -> Iterator[Item]:
    """Each member is yielded before its bytes are unpacked, so a bomb is seen first."""
    sizes: dict[str, int] = {}  # a hard link has none of its own
    with tarfile.open(fileobj=file, encoding="utf-8", tarinfo=_CheckedHeader) as archive:
        while info := archive.next():
            if info.isfile() or info.islnk():
                size = sizes[info.name] = info.size or sizes.get(info.linkname, 0)
                yield Item(info.name.encode(errors="surrogateescape"), size, int(info.mtime))
            archive.members.clear()  # type: ignore[attr-defined]
        _check_end(archive)


def _check_end(archive: tarfile.TarFile) -> None:
    """Read on past the first block of zeros, which may be a hole and not the end.

    Only so is the checksum of a compressed tar reached, too.
    """
    filling = _BLOCK
    for block in _blocks(archive):
        filling += len(block)
        # Old writers fill the last record with whatever was in their buffer.
        is_past_record = filling > _END + tarfile.RECORDSIZE
        is_data = any(block) and (is_past_record or filling <= _END or _is_header(block))
        if is_data or filling > _END + max(_RECORDS):
            raise DamagedError("it goes on after a gap")
    size = archive.offset + filling
    records = [tarfile.RECORDSIZE, *(record for record in _RECORDS if size % record == 0)]
    if filling > _END + max(records):
        raise DamagedError("it ends in a long run of zeros")


def _blocks(archive: tarfile.TarFile) -> Iterator[bytes]:
    try:
        while archive.fileobj and (block := archive.fileobj.read(_BLOCK)):
            yield block
    except gzip.BadGzipFile as error:
        if "Not a gzipped file" not in str(error):  # or else it is padding, after a good checksum
            raise


def _is_header(block: bytes) -> bool:
    try:
        return bool(tarfile.TarInfo.frombuf(block, "utf-8", "replace"))
    except tarfile.HeaderError:
        return False
