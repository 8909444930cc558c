"""What the lines of checksum lists say, and which files they mean."""

import hashlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ftpcrawl.model.checksums import Line, is_checksum_file, may_name_checksum_file, read_lines
from ftpcrawl.model.listed_names import FolderNames

MD5 = hashlib.md5(b"x").hexdigest().encode()


def lines_of(content, name=b"MD5SUMS", block=2**18):
    blocks = (content[at : at + block] for at in range(0, len(content), block))
    return [line for some in read_lines(blocks, name) for line in some]


@pytest.mark.parametrize(
    "content",
    [
        b"%s  a b.iso\n" % MD5,
        b"%s *a b.iso\r\n" % MD5.upper(),
        b"\xef\xbb\xbf%s a b.iso" % MD5,
        b"%s\ta b.iso\r" % MD5,
        b"MD5 (a b.iso) = %s\n" % MD5,
        b"MD5(a b.iso)= %s\n" % MD5,
        b"file\tmd5\na b.iso\t%s\n" % MD5,
        b"a b.iso: 9D D4 E4 61 26 8C 80 34  F5 C8 56 4E\n         15 5C 67 A6\n",
        b"-----BEGIN PGP SIGNED MESSAGE-----\n# a b.iso: 1 byte\n\n%s  a b.iso\n" % MD5,
        (b"%s  a b.iso\r\n" % MD5).decode().encode("utf-16"),
        b"# WHIRLPOOL HASH\n%s  a b.iso\n# MD5 HASH\n%s  a b.iso\n" % (MD5 * 4, MD5),
        b"BLAKE3 (a b.iso) = %s\nMD5 (a b.iso) = %s\n" % (MD5 * 2, MD5),
    ],
)
def test_the_forms_of_a_line(content):
    assert lines_of(content) == [Line(b"a b.iso", "md5", MD5.decode())]


@pytest.mark.parametrize(
    ("list_name", "line", "digits", "algorithm"),
    [
        (b"CHECKSUMS", b"%s  a", 64, "sha256"),
        (b"SHA3-256SUMS", b"%s  a", 64, "sha3-256"),
        (b"B2SUMS", b"%s  a", 128, "blake2b-512"),
        (b"sha3.iso.sha512", b"%s  a", 128, "sha512"),
        (b"CHECKSUMS", b"BLAKE2b (a) = %s", 128, "blake2b-512"),
        (b"CHECKSUMS", b"BLAKE2b-256 (a) = %s", 64, "blake2b-256"),
        (b"CHECKSUMS", b"BLAKE2S-256(a)= %s", 64, "blake2s-256"),
        (b"CHECKSUMS", b"SHA2-256(a)= %s", 64, "sha256"),
        (b"CHECKSUMS", b"SHA384 (a) = %s", 96, "sha384"),
        (b"CHECKSUMS", b"SHA512t256 (a) = %s", 64, "sha512-256"),
        (b"a.DIGESTS", b"# BLAKE2B HASH\n%s  a", 128, "blake2b-512"),
    ],
)
def test_the_likeliest_algorithm(list_name, line, digits, algorithm):
    assert lines_of(line % (b"f" * digits), list_name) == [Line(b"a", algorithm, "f" * digits)]


@given(st.lists(st.binary(min_size=1), max_size=5), st.binary(), st.integers(2, 200))
def test_any_names_are_read_back_after_any_noise_in_any_blocks(names, noise, block):
    content = b"#%s\n" % noise
    for name in names:
        escaped = name.replace(b"\\", b"\\\\").replace(b"\n", b"\\n").replace(b"\r", b"\\r")
        content += b"%s%s  %s\n" % (b"\\" * (escaped != name), MD5, escaped)
    assert [line.name for line in lines_of(content, block=block)] == names


def test_the_names_that_archives_give_their_checksum_files():
    known = b"""F-43-x86_64-CHECKSUM CHECKSUM.SHA256-FreeBSD-15 sha256sums.asc r5_md5sums.txt B2SUMS
        stage3.tar.xz.DIGESTS a.iso.b2 SHA3-256SUMS CHECKSUMS""".split()
    others = b"checksum.c md5sum.1.gz crc-checksum libmd5sums.tgz sha256sums/ go.sum".split()
    assert list(filter(is_checksum_file, known + others)) == known
    assert all(map(may_name_checksum_file, known))


BESIDE = FolderNames({b"a.iso", b"sub/", b"Twin", b"TWIN", "é.txt".encode()})


@pytest.mark.parametrize(
    ("listed", "meant"),
    [
        (b"./a.iso", b"a.iso"),
        (b"C:\\data\\a.iso", b"a.iso"),
        (b"A.ISO", b"a.iso"),
        (b"upload/a.iso", b"a.iso"),
        (b'"a.iso" ', b"a.iso"),
        ("e\u0301.txt".encode(), "é.txt".encode()),
        ("é.txt".encode("cp1252"), "é.txt".encode()),
        (b"sub/a.iso", b"sub/a.iso"),
        (b"/nfs/sub/a.iso", b"sub/a.iso"),
        (b"Twin", b"Twin"),
        (b"twin", None),
        (b"b.iso", None),
    ],
)
def test_the_file_that_a_line_means(listed, meant):
    assert (BESIDE.path_of(listed) or [None])[0] == meant


@pytest.mark.parametrize(
    ("named", "meant"),
    [
        (b"", b"x.fa.gz"),
        (b"-", b"x.fa.gz"),
        (b"/build/tmp/old.gz", b"x.fa.gz"),
        (b"other", b"other"),
        (b"x.fa", b"x.fa"),
    ],
)
def test_a_file_of_one_digest_tells_of_the_file_that_it_is_named_after(named, meant):
    lines = FolderNames({b"x.fa.gz", b"other"}).about_subject([Line(named, "", "")], b"x.fa.gz.md5")
    assert [line.name for line in lines] == [meant]
