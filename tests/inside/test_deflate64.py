"""Members that are packed by Deflate64, as Windows packs large files."""

import io
import random
import tracemalloc
import zipfile
import zlib

import inflate64
import pytest

from ftpcrawl.inside.formats import zips
from ftpcrawl.inside.formats.items import DamagedError

# Its repeats are further apart than plain Deflate can refer to.
CONTENT = random.Random(1).randbytes(50_000) * 3 + bytes(1_000_000)


def member(content, *, size=None, crc=None):
    packer, file = inflate64.Deflater(), io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr("a", packer.deflate(content) + packer.flush())
        (info,) = archive.filelist
        info.compress_type, info.file_size = 9, size or len(content)
        info.CRC = crc or zlib.crc32(content)
    (item,) = zips.items(file)
    return item


@pytest.mark.parametrize("content", [CONTENT, b""], ids=["long", "empty"])
def test_it_is_unpacked(content):
    assert b"".join(member(content).pieces()) == content


@pytest.mark.parametrize("fault", [{"size": 1_000}, {"crc": 1}])
def test_it_is_checked(fault):
    with pytest.raises(DamagedError):
        list(member(CONTENT, **fault).pieces())


def test_memory_does_not_grow_with_it():
    item = member(random.Random(1).randbytes(2_000_000))
    tracemalloc.start()
    try:
        assert sum(map(len, item.pieces())) == 2_000_000
        assert tracemalloc.get_traced_memory()[0] < 500_000
    finally:
        tracemalloc.stop()
