"""Archives as bytes. `members` maps each one's path to its content."""

import io
import struct
import subprocess
import tarfile
import zipfile
import zlib

import py7zr
import pycdlib

from ftpcrawl.catalog.db.embedded.packages import cached, unpack_debian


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


def rar_block(kind, flags, body, inner=b""):
    """`inner` is a block within this one, which its CRC does not cover."""
    header = struct.pack("<BHH", kind, flags, 7 + len(body) + len(inner)) + body
    return struct.pack("<H", zlib.crc32(header) & 0xFFFF) + header + inner


def rar_member(path, content, kind=0x74, flags=0, method=0x30, version=29):
    name, size = path.replace("/", "\\").encode("gbk"), len(content)
    fields = size, size, 2, zlib.crc32(content), 0x50220000, version, method, len(name), 0x20
    return rar_block(kind, 0x8000 | flags, struct.pack("<IIBIIBBHI", *fields) + name) + content


RAR_MARK, RAR_END = b"Rar!\x1a\x07\0", rar_block(0x7B, 0x4000, b"")
RAR_START = RAR_MARK + rar_block(0x73, 0, bytes(6))


def rar_of(members):
    """No free program writes RAR, so this lays out version 4's blocks, uncompressed."""
    return RAR_START + b"".join(rar_member(*each) for each in members.items()) + RAR_END


def rar5_of(members):
    """Version 5, with a comment that is not UTF-8. Each number must be under 128."""

    def block(*header):
        header = bytes([len(header), *header])
        return struct.pack("<I", zlib.crc32(header)) + header

    def member(kind, name, data):
        return block(kind, 2, len(data), 0, len(data), 0, 0, 1, len(name), *name.encode()) + data

    files = b"".join(member(2, *each) for each in members.items())
    start = b"Rar!\x1a\x07\1\0" + block(1, 0, 0) + member(3, "CMT", b"\xff")
    return start + files + block(5, 0, 0)


def run_tool(name, *arguments):
    """Run genisoimage or mkzftree, from Debian's package."""
    root = cached("genisoimage", lambda root: unpack_debian(["genisoimage"], root))
    libraries = ":".join(map(str, root.glob("usr/lib/*-linux-gnu")))
    command, environment = [root / "usr/bin" / name, *arguments], {"LD_LIBRARY_PATH": libraries}
    return subprocess.run(command, env=environment, capture_output=True, check=True).stdout
