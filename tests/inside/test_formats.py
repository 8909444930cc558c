"""An archive gives all of its members or is refused, and one odd member costs only itself."""

import gzip
import io
import random
import struct
import zipfile

import py7zr
import pytest

from ftpcrawl.inside.decoding import members_of
from ftpcrawl.inside.formats import iso_images, rars, seven_zips, tars, zips
from tests.support.archives import (
    RAR_END,
    RAR_MARK,
    RAR_START,
    iso_of,
    rar5_of,
    rar_block,
    rar_member,
    rar_of,
    run_tool,
    seven_zip_of,
    tar_of,
    with_field,
    zip_of,
)
from tests.support.files import write_files

NOISE = random.Random(1).randbytes(100_000)
SMALL = {"d/a": b"1" * 100, "d/in.zip": zip_of({"x": b""}), "d/c": b"3" * 100}
SIZES = {name: len(content) for name, content in SMALL.items()}


def listed(reader, data):
    items = [item[:3] for item in reader.items(io.BytesIO(data))]
    return {member.path: member.size for member in members_of(items, None, None)}


def listed_or_refused(reader, data):
    try:
        return listed(reader, data)
    except Exception:
        return None


def contents(reader, data):
    return {item.name: b"".join(item.pieces()) for item in list(reader.items(io.BytesIO(data)))}


@pytest.mark.parametrize(
    ("reader", "make", "step"),
    [
        (zips, lambda: zip_of(SMALL, method=zipfile.ZIP_STORED), 1),
        (seven_zips, lambda: seven_zip_of(SMALL), 1),
        (rars, lambda: rar_of(SMALL), 1),
        (rars, lambda: rar5_of(SMALL), 1),
        (tars, lambda: tar_of(SMALL, "w"), 256),
        (iso_images, lambda: iso_of(SMALL, "joliet"), 1024),
        (iso_images, lambda: iso_of(SMALL, "rock_ridge"), 1024),
    ],
)
def test_no_cut_passes_for_a_shorter_archive(reader, make, step):
    whole = make()
    assert listed(reader, whole) == SIZES
    last_member_ends = whole.rfind(b"3" * 100) + 100
    for size in range(0, len(whole), step):
        allowed = [None] if size < last_member_ends else [None, SIZES]
        assert listed_or_refused(reader, whole[:size]) in allowed, size


@pytest.mark.parametrize("kind", ["gz", "bz2", "xz"])
def test_a_compressed_tar_is_read_to_its_checksum(kind):
    whole = tar_of(SMALL, f"w:{kind}")
    assert listed(tars, whole) == listed(tars, whole + b"\x1a" * 100) == SIZES
    assert listed_or_refused(tars, whole[:-3]) is None


def test_a_hole_in_a_tar_is_not_its_end():
    whole = tar_of({"a": b"1", "b": NOISE, "c": b"3"}, "w")
    for size in (512, 1024, 20_480, len(whole) - 1024):
        holed = whole[:1024] + bytes(size) + whole[1024 + size :]
        assert (
            listed_or_refused(tars, holed) is listed_or_refused(tars, gzip.compress(holed)) is None
        )
    assert len(listed(tars, whole.ljust(2**20, b"\0"))) == 3  # as `tar -b 2048` writes it


def test_a_zip_has_as_many_entries_as_it_declares():
    whole = zip_of(SMALL)
    second, end = whole.index(b"PK\1\2", whole.index(b"PK\1\2") + 1), whole.rindex(b"PK\5\6")
    swallowing = whole[: second + 32] + struct.pack("<H", end - second - 54) + whole[second + 34 :]
    with pytest.raises(Exception, match="2 of 3 entries"):
        listed(zips, swallowing)
    assert contents(zips, b"#!/bin/sh\n" + whole + bytes(99)) == {
        name.encode(): content for name, content in SMALL.items()
    }


@pytest.mark.parametrize(
    ("offset", "value"),
    [(8, b"\1"), (6, b"\xff"), (10, b"\x63")],
    ids=["secret", "version", "method"],
)
def test_an_odd_member_of_a_zip_is_listed_with_the_rest(offset, value):
    assert listed(zips, with_field(zip_of(SMALL), offset, value)) == SIZES


def test_names_that_are_wrongly_flagged_as_utf8():
    names = {"图片": b"1", "复习.doc": b"22"}
    data = zip_of(names, "gbk").replace(b"\x14\0\0\0\x08\0", b"\x14\0\0\x08\x08\0")
    assert listed(zips, data) == {"图片": 1, "复习.doc": 2}
    assert list(contents(zips, data).values()) == [b"1", b"22"]
    assert listed(rars, RAR_START + rar_member("复习", b"1", flags=0x200) + RAR_END) == {"复习": 1}


def test_an_encrypted_member_of_a_rar_or_a_7z_is_listed_with_the_rest():
    rar = RAR_START + rar_member("a", b"1") + rar_member("b", b"2", flags=0x4) + RAR_END
    file = io.BytesIO(seven_zip_of({"a": b"1"}))
    with py7zr.SevenZipFile(file, "a", password="x") as archive:
        archive.writestr(b"2", "b")
    for reader, data in ((rars, rar), (seven_zips, file.getvalue())):
        assert [item.is_encrypted for item in reader.items(io.BytesIO(data))] == [False, True]


def test_a_rar_comment_is_passed_over():
    new = RAR_START + rar_member("CMT", b"packed", kind=0x7A, method=0x33)
    comment = rar_block(0x75, 0, struct.pack("<HBBH", 9, 20, 0x33, 0) + b"packed")
    old = RAR_MARK + rar_block(0x73, 0x2, bytes(6), comment)
    for start in (new, old):
        assert listed(rars, start + rar_member("a", b"1") + RAR_END) == {"a": 1}


def test_the_last_part_of_a_rar_is_not_an_archive_of_its_own():
    with pytest.raises(Exception, match="split"):
        listed(rars, RAR_START + rar_member("a", b"1", flags=1) + rar_member("b", b"2") + RAR_END)


def test_an_image_with_zisofs_deep_folders_and_long_names(tmp_path):
    files = {"text": b"words " * 30_000 + bytes(70_000), "noise": NOISE, "empty": b""}
    files |= {"1/2/3/4/5/6/7/8/9/deep": b"9", "n" * 250: b"long"}
    write_files(tmp_path / "plain", files | {"link": "-> text"})
    run_tool("mkzftree", tmp_path / "plain", tmp_path / "packed")
    image = run_tool("genisoimage", "-R", "-J", "-z", tmp_path / "packed")
    assert b"words words" not in image
    assert listed(iso_images, image) == {name: len(content) for name, content in files.items()}
    assert contents(iso_images, image) == {name.encode(): each for name, each in files.items()}


def test_an_image_is_listed_without_its_udf_side_and_not_with_a_hole(tmp_path):
    sizes = {f"file-{number}.txt": 1 for number in range(300)}
    write_files(tmp_path, dict.fromkeys(sizes, b"x"))
    image, read = run_tool("genisoimage", "-J", "-udf", tmp_path), []

    class Counting(io.BytesIO):
        def read(self, size):
            read.append(size)
            return super().read(size)

    assert {item.name: item.size for item in iso_images.items(Counting(image))} == sizes
    assert sum(read) < 200 * len(sizes)
    for name in ("file-0.txt", "file-200.txt", "file-99.txt"):
        at = image.rindex(name.encode("utf-16-be")) // 2048 * 2048
        assert listed_or_refused(iso_images, image[:at] + bytes(2048) + image[at + 2048 :]) is None
