"""RAR, by rarfile, which is given nothing to unpack and so runs no outside program."""

from collections.abc import Iterator
from typing import IO, Any

from ftpcrawl.inside.formats.items import (
    CUT,
    DamagedError,
    Item,
    UnmarkedEndError,
    seconds,
    size_of,
)
from ftpcrawl.inside.limits import ENCRYPTED, SPLIT, UnreadableError

_FIRST_WITH_END, _FIRST_IN_UTF8 = 29, 50  # versions of the format


def items(file: IO[bytes]) -> Iterator[Item]:
    import rarfile

    rarfile.RAR_MAX_COMMENT = -1  # it passes over any comment that is longer
    headers: list[Any] = []
    archive = rarfile.RarFile(file, errors="strict", part_only=True, info_callback=headers.append)
    if archive.needs_password() and not archive.infolist():  # its headers are encrypted too
        raise UnreadableError(ENCRYPTED)
    has_end = bool(headers) and headers[-1].type == rarfile.RAR_BLOCK_ENDARC
    _check_single(headers)
    if not has_end:
        _check_old(headers, size_of(file))
    for info in archive.infolist():
        if info.is_file():
            is_text = (
                info.extract_version >= _FIRST_IN_UTF8 or info.flags & rarfile.RAR_FILE_UNICODE
            )
            name = (
                info.filename if is_text and "\ufffd" not in info.filename else info.orig_filename
            )
            mtime = seconds(*info.date_time or ())
            yield Item(name, info.file_size, mtime, is_encrypted=info.needs_password())
    if not has_end:
        raise UnmarkedEndError


def _check_single(headers: list[Any]) -> None:
    import rarfile

    split_flags = {
        rarfile.RAR_BLOCK_MAIN: rarfile.RAR_MAIN_VOLUME,
        rarfile.RAR_BLOCK_FILE: rarfile.RAR_FILE_SPLIT_BEFORE | rarfile.RAR_FILE_SPLIT_AFTER,
    }
    if any(header.flags & split_flags.get(header.type, 0) for header in headers):
        raise UnreadableError(SPLIT)


def _check_old(headers: list[Any], size: int) -> None:
    """An archive with no mark at its end is cut, unless it is of a version that wrote none."""
    import rarfile

    files = [header for header in headers if header.type == rarfile.RAR_BLOCK_FILE]
    should_have_end = any(header.type == rarfile.RAR_BLOCK_SUB for header in headers) or any(
        each.extract_version >= _FIRST_WITH_END or each.flags & rarfile.RAR_FILE_EXTTIME
        for each in files
    )
    if should_have_end or not files or headers[-1].data_offset + headers[-1].add_size > size:
        raise DamagedError(CUT)
