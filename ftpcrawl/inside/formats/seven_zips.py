"""7z, by py7zr. Its header lies at its end and has a CRC, so a cut or a damaged one shows."""

from collections.abc import Iterator
from typing import IO

from ftpcrawl.inside.formats.items import Item
from ftpcrawl.inside.limits import ENCRYPTED, UnreadableError


def items(file: IO[bytes]) -> Iterator[Item]:
    import py7zr
    from py7zr.compressor import SupportedMethods

    try:
        archive = py7zr.SevenZipFile(file)
    except py7zr.PasswordRequired:
        raise UnreadableError(ENCRYPTED) from None
    for info, stored in zip(archive.list(), archive.files, strict=True):
        if info.is_directory or info.is_symlink:
            continue
        is_encrypted = archive.needs_password()  # an empty file has no coders of its own
        if is_encrypted and stored.folder:
            is_encrypted = SupportedMethods.needs_password(stored.folder.coders)
        when = info.creationtime  # despite its name, the time of the last write
        mtime = int(when.timestamp()) if when else None
        yield Item(info.filename, info.uncompressed, mtime, is_encrypted=is_encrypted)
