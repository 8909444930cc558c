"""List and open the members of each format, by a library that is given a seekable file."""

import calendar
import contextlib
import stat
import tarfile
import zipfile
from collections.abc import Callable, Iterator
from functools import partial
from typing import IO, Any, NamedTuple, Self

from ftpcrawl.inside.limits import ENCRYPTED, SPLIT, UnreadableError

_PIECE = 256 * 2**10
_ZIP_IS_ENCRYPTED, _ZIP_IS_UTF8 = 0x1, 0x800  # APPNOTE.TXT, section 4.4.4


class Item(NamedTuple):
    """It is a plain file in an archive. Folders and links are passed over."""

    name: str | bytes  # bytes if the archive does not say what charset they are in
    size: int
    mtime: int | None
    pieces: Callable[[], Iterator[bytes]] | None = None  # its bytes, if they can be had alone


def of_zip(file: IO[bytes]) -> Iterator[Item]:
    archive = zipfile.ZipFile(file)

    def pieces(info: zipfile.ZipInfo) -> Iterator[bytes]:
        with archive.open(info) as member:  # it checks the CRC at the end
            yield from iter(partial(member.read, _PIECE), b"")

    for info in archive.infolist():
        if info.flag_bits & _ZIP_IS_ENCRYPTED:
            raise UnreadableError(ENCRYPTED)
        if info.volume or info.header_offset < 0:
            raise UnreadableError(SPLIT)
        is_folder = info.filename.endswith("/" if info.file_size else ("/", "\\"))
        if not (is_folder or stat.S_ISLNK(info.external_attr >> 16)):
            # zipfile reads a name with no flag as CP437, which loses no byte. From Python 3.12 it
            # puts a Unicode Path field in its place: APPNOTE.TXT, section 4.6.9.
            is_replaced = not info.orig_filename.startswith(info.filename)
            is_text = info.flag_bits & _ZIP_IS_UTF8 or is_replaced
            name = info.filename if is_text else info.filename.encode("cp437")
            yield Item(name, info.file_size, _seconds(*info.date_time), partial(pieces, info))


def of_iso(file: IO[bytes]) -> Iterator[Item]:
    import pycdlib

    image = pycdlib.PyCdlib()
    image.open_fp(file)  # type: ignore[arg-type]
    has_long_names = image.has_rock_ridge()
    kind = "rr_path" if has_long_names else "joliet_path" if image.has_joliet() else "iso_path"
    top = image.get_record(**{kind: "/"})
    # The ISO part of a Windows disc has only a note that says so.
    is_note = sum(2 if record.is_dir() else 1 for record in _children(top, has_long_names)) < 2
    if kind == "iso_path" and image.has_udf() and is_note:
        raise UnreadableError("it is a UDF image")

    def pieces(extents: list[Any]) -> Iterator[bytes]:
        for extent in extents:
            file.seek(extent.extent_location() * image.logical_block_size)
            for left in range(extent.get_data_length(), 0, -_PIECE):
                yield file.read(min(left, _PIECE))

    folders: list[tuple[bytes, Any]] = [(b"", top)]
    while folders:
        folder, directory = folders.pop()
        for record in _children(directory, has_long_names):
            path = folder + _iso_name(record, kind)
            if record.is_dir():
                folders.append((path + b"/", record))
            elif not record.is_symlink():
                extents = [record]
                while extents[-1].data_continuation:  # each holds under 4 GiB
                    extents.append(extents[-1].data_continuation)
                size, date = sum(each.get_data_length() for each in extents), record.date
                mtime = _seconds(1900 + date.years_since_1900, date.month, date.day_of_month)
                yield Item(path, size, mtime, partial(pieces, extents))


def _children(directory: Any, has_long_names: bool) -> Iterator[Any]:
    """`list_children` takes a path as text, which a name that is not UTF-8 cannot be."""
    from pycdlib.pycdlib import _yield_children

    found = _yield_children(directory, has_long_names)
    return (record for record in found if not (record.is_dot() or record.is_dotdot()))


def _iso_name(record: Any, kind: str) -> bytes:
    if kind == "rr_path" and record.rock_ridge and (name := record.rock_ridge.name()):
        return bytes(name)
    name = record.file_identifier()
    name = name.decode("utf-16-be", "replace").encode() if kind == "joliet_path" else name
    return bytes(name.removesuffix(b";1").removesuffix(b"."))  # ECMA-119, section 7.5.1


def of_7z(file: IO[bytes]) -> Iterator[Item]:
    import py7zr

    try:
        archive = py7zr.SevenZipFile(file)
    except py7zr.PasswordRequired:
        raise UnreadableError(ENCRYPTED) from None
    if archive.needs_password():
        raise UnreadableError(ENCRYPTED)
    for info in archive.list():
        if not (info.is_directory or info.is_symlink):
            when = info.creationtime  # despite its name, the time of the last write
            yield Item(info.filename, info.uncompressed, int(when.timestamp()) if when else None)


def of_rar(file: IO[bytes]) -> Iterator[Item]:
    import rarfile

    archive = rarfile.RarFile(file, errors="strict", part_only=True)
    if archive.needs_password():
        raise UnreadableError(ENCRYPTED)
    for info in archive.infolist():
        if info.flags & (rarfile.RAR_FILE_SPLIT_BEFORE | rarfile.RAR_FILE_SPLIT_AFTER):
            raise UnreadableError(SPLIT)
        if info.is_file():
            is_legacy = info.extract_version < 50 and not info.flags & rarfile.RAR_FILE_UNICODE
            name = info.orig_filename if is_legacy else info.filename
            yield Item(name, info.file_size, _seconds(*info.date_time or ()))


class _CheckedHeader(tarfile.TarInfo):
    """tarfile takes a damaged header, after the first, for the end of the archive."""

    @classmethod
    def fromtarfile(cls, archive: tarfile.TarFile) -> Self:
        try:
            return super().fromtarfile(archive)
        except (tarfile.InvalidHeaderError, tarfile.TruncatedHeaderError) as error:  # type: ignore[attr-defined]
            raise tarfile.ReadError(error) from None


def of_tar(file: IO[bytes]) -> Iterator[Item]:
    """Each member is yielded before its bytes are unpacked, so a bomb is seen first."""
    sizes: dict[str, int] = {}  # a hard link has none of its own
    with tarfile.open(fileobj=file, encoding="utf-8", tarinfo=_CheckedHeader) as archive:
        while info := archive.next():
            if info.isfile() or info.islnk():
                size = sizes[info.name] = info.size or sizes.get(info.linkname, 0)
                yield Item(info.name.encode(errors="surrogateescape"), size, int(info.mtime))
            archive.members.clear()  # type: ignore[attr-defined]


def _seconds(*fields: int) -> int | None:
    with contextlib.suppress(ValueError, OverflowError):
        return calendar.timegm((*fields, 0, 0, 0)[:6])
    return None
