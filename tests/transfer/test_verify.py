"""`get --verify`."""

import hashlib
import os

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ftpcrawl.model.checksums import is_checksum_file, read_checksums
from tests.support.files import WithFiles, read_files, serving, write_files
from tests.support.servers import FtpServer, programs


def digest(content, algorithm="md5"):
    return hashlib.new(algorithm, content).hexdigest().encode()


MD5 = digest(b"x")


@pytest.mark.parametrize(
    "content",
    [
        b"%s  a b.iso\n" % MD5,
        b"%s *./a b.iso\r\n" % MD5.upper(),
        b"\xef\xbb\xbf%s a b.iso" % MD5,
        b"%s\ta b.iso\n" % MD5,
        b"MD5 (a b.iso) = %s\n" % MD5,
        b"MD5(a b.iso)= %s\n" % MD5,
        b"file\tmd5\na b.iso\t%s\n" % MD5,
        b"a b.iso: 9D D4 E4 61 26 8C 80 34  F5 C8 56 4E\n         15 5C 67 A6\n",
        b"-----BEGIN PGP SIGNED MESSAGE-----\n# a b.iso: 1 byte\n\n%s  a b.iso\n" % MD5,
        (b"%s  a b.iso\r\n" % MD5).decode().encode("utf-16"),
    ],
)
def test_the_forms_of_a_line(content):
    assert [(name, each[:2]) for name, each in read_checksums(content, b"MD5SUMS", (), "")] == [
        (b"a b.iso", ("md5", MD5.decode()))
    ]


@pytest.mark.parametrize("line", [b"%s\n", b"%s  -\n", b"%s  /build/tmp/old.iso\n"])
def test_a_file_of_one_digest_tells_of_the_file_that_it_is_named_after(line):
    assert [name for name, _ in read_checksums(line % MD5, b"a.iso.md5", [b"a.iso"], "")] == [
        b"a.iso"
    ]


@given(
    st.binary(min_size=1).filter(lambda name: b"/" not in name and name.strip(b".")), st.binary()
)
def test_any_name_is_read_back_after_any_noise(name, noise):
    escaped = name.replace(b"\\", b"\\\\").replace(b"\n", b"\\n").replace(b"\r", b"\\r")
    content = b"#%s\n%s%s  %s\n" % (noise, b"\\" * (escaped != name), MD5, escaped)
    assert name in [each for each, _ in read_checksums(content, b"MD5SUMS", (), "")]


@pytest.mark.parametrize(
    ("own_name", "named"), [(b"a.md5", b"a.gz"), (b"md5sum.txt", b"/out/a.gz")]
)
def test_a_line_tells_of_the_file_that_it_names(own_name, named):
    found = read_checksums(b"%s  %s" % (MD5, named), own_name, [b"a", b"a.gz"], "")
    assert [name for name, _ in found] == [b"a.gz"]


@pytest.mark.parametrize(
    ("own_name", "named", "meant"),
    [(b"MD5SUMS", b"/nfs/sub/README", b"sub/README"), (b"x.fa.gz.md5", b"x.fa", b"x.fa")],
)
def test_a_line_is_not_taken_for_a_namesake(own_name, named, meant):
    found = read_checksums(b"%s  %s" % (MD5, named), own_name, [b"README", b"sub/", b"x.fa.gz"], "")
    assert [name for name, _ in found] == [meant]


def test_the_names_that_archives_give_their_checksum_files():
    known = b"F-43-x86_64-CHECKSUM CHECKSUM.SHA256-FreeBSD-15 sha256sums.asc r5_md5sums.txt".split()
    others = b"checksum.c md5sum.1.gz crc-checksum libmd5sums.tgz sha256sums/".split()
    assert list(filter(is_checksum_file, known + others)) == known


def test_a_link_is_checked_as_the_file_that_it_leads_to(get, root):
    write_files(root, {"now/latest": "-> ../r1/a", "r1/a": b"y", "r1/MD5SUMS": b"%s  a" % MD5})
    with FtpServer("vsftpd", root) as server:
        assert "its md5 is" in get(f"{server.url}/now", "--verify", status=1).stderr


def test_checksum_files_beside_the_data_and_above_it(get, to, root):
    files = {
        "pub/good": b"1",
        "pub/bad": b"2",
        "pub/MD5SUMS": b"%s  good\n%s  bad\n%s  MD5SUMS\n" % (digest(b"1"), MD5, digest(b"")),
        "pub/deep/below": b"3",
        "md5checksums.txt": b"%s  ./pub/deep/below\n%s  ./pub/good\n" % (digest(b"3"), MD5),
        "pub/side": b"4",
        "pub/side.sha256": digest(b"4", "sha256"),
        "pub/side.sha512": digest(b"4", "blake2b"),
        "pub/bare": b"5",
    }
    with FtpServer("vsftpd", write_files(root, files)) as server:
        outcome = get(f"{server.url}/pub", "--verify", status=1)
        assert f"failed: {server.site}/pub/bad: its md5 is " in outcome.stderr
        assert [line for line in outcome.stderr.split("\n") if line.startswith("unchecked")] == [
            f"unchecked: {to}/bare: there is no checksum for it"
        ]
        assert "3 verified; 1 with no checksum; 1 failed" in outcome.stderr
        assert read_files(to).keys() == read_files(root / "pub").keys() - {"bad"}

        before = (to / "good").stat()
        (to / "good").write_bytes(b"?")  # as a failing disk would
        os.utime(to / "good", ns=(before.st_atime_ns, before.st_mtime_ns))
        assert "was bad" in get(f"{server.url}/pub/good", "--verify").stderr
        write_files(root, {"pub/good": b"9"})
        get(f"{server.url}/pub", "--verify", "--include=good", status=1)
        assert (to / "good").read_bytes() == b"1"


def test_the_digest_of_a_real_server(get, to, root):
    options = [f"ModulePath {programs()}/usr/lib/proftpd", "LoadModule mod_digest.c"]
    with FtpServer("proftpd", write_files(root, {"a b": b"1", "none": b""}), options) as server:
        assert "2 verified" in get(server.url, "--verify").stderr


@pytest.mark.parametrize("verb", ["XMD5", "HASH"])
def test_a_mismatch_with_the_servers_digest(verb, get, to):
    class Hashing(WithFiles):
        features = (verb,)

        def do_XMD5(self, _):
            self.reply(b"250 " + MD5.upper())

        def do_HASH(self, path):
            self.reply(b"213 MD5 0-1 %s %s" % (MD5, path))

    with serving(Hashing, {"good": b"x", "bad": b"y"}) as server:
        assert f"the server's {verb} gives" in get(server.url, "--verify", status=1).stderr
    assert read_files(to) == {"good": b"x"}


def test_a_checksum_file_that_cannot_be_read_fails_the_run(get, root):
    write_files(root, {"a": b"x", "MD5SUMS": b"%s  a\n" % MD5})
    (root / "MD5SUMS").chmod(0)
    with FtpServer("vsftpd", root) as server:
        assert "MD5SUMS could not be read" in get(f"{server.url}/a", "--verify", status=1).stderr


def test_a_checksum_file_in_an_unknown_form_is_named(get, root):
    write_files(root, {"d/a": b"x", "d/CHECKSUMS": b"00120     1 a\n", "MD5SUMS": b"\n"})
    with FtpServer("vsftpd", root) as server:
        report = get(f"{server.url}/d/a", "--verify").stderr
    assert "/d/CHECKSUMS went unused" in report
    assert "MD5SUMS" not in report
    assert "1 with no checksum" in report
