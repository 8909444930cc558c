"""Archives as bytes. `members` maps each one's path to its content."""

import io
import struct
import tarfile
import zipfile
import zlib

import py7zr
import pycdlib


class _Unflagged(zipfile.ZipInfo):
    """Its name is written in a legacy charset, as Windows does."""

    __slots__ = ("charset",)

    def _encodeFilenameFlags(self):
        return self.filename.encode(self.charset), self.flag_bits


def zip_of(members, charset=None, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        for name, content in members.items():
            info = (_Unflagged if charset else zipfile.ZipInfo)(name, (2020, 1, 2, 3, 4, 6))
            if charset:
                info.charset = charset
            archive.writestr(info, content, method)
    return file.getvalue()


def with_field(zipped, offset, value):
    """Overwrite part of the last member's central header: APPNOTE.TXT, section 4.3.12."""
    at = zipped.rindex(b"PK\1\2") + offset
    return zipped[:at] + value + zipped[at + len(value) :]


def iso_of(members, kind):
    """`kind` is `joliet` or `rock_ridge`. Its members are all in one folder."""
    image = pycdlib.PyCdlib()
    image.new(**{kind: 3 if kind == "joliet" else "1.09"})

    def named(path):
        is_joliet = kind == "joliet"
        return {"joliet_path": f"/{path}"} if is_joliet else {"rr_name": path.rpartition("/")[2]}

    image.add_directory("/D", **named(next(iter(members)).partition("/")[0]))
    for number, (path, content) in enumerate(members.items()):
        image.add_fp(io.BytesIO(content), len(content), f"/D/F{number}.;1", **named(path))
    image.write_fp(file := io.BytesIO())
    return file.getvalue()


def seven_zip_of(members, **options):
    with py7zr.SevenZipFile(file := io.BytesIO(), "w", **options) as archive:
        for name, content in members.items():
            archive.writestr(content, name)
    return file.getvalue()


def tar_of(members, mode="w:gz"):
    with tarfile.open(fileobj=(file := io.BytesIO()), mode=mode) as archive:
        for name, content in members.items():
            info = tarfile.TarInfo(name)
            info.size = len(content)
            archive.addfile(info, io.BytesIO(content))
    return file.getvalue()


def rar_of(members):
    """No free program writes RAR, so this lays out version 4's blocks, uncompressed."""

    def block(kind, flags, body):
        header = struct.pack("<BHH", kind, flags, 7 + len(body)) + body
        return struct.pack("<H", zlib.crc32(header) & 0xFFFF) + header

    blocks = [b"Rar!\x1a\x07\0", block(0x73, 0, bytes(6))]
    for path, content in members.items():
        name, size = path.replace("/", "\\").encode("gbk"), len(content)
        fields = size, size, 2, zlib.crc32(content), 0x50220000, 20, 0x30, len(name), 0x20
        blocks += [block(0x74, 0x8000, struct.pack("<IIBIIBBHI", *fields) + name), content]
    return b"".join([*blocks, block(0x7B, 0x4000, b"")])
