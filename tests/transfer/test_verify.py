"""`get` checks each file against the checksums that its server publishes."""

import hashlib
import os
import random

import pytest

from tests.support.files import NOON, WithFiles, read_files, sent, serving, write_files
from tests.support.servers import FtpServer, programs


def digest(content, algorithm="md5"):
    return hashlib.new(algorithm, content).hexdigest().encode()


MD5 = digest(b"x")


def spoil(path):
    """Change its bytes as a failing disk would, with its size and time left as they are."""
    before = path.stat()
    path.write_bytes(b"?" * before.st_size)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def by_name(outcome):
    return {row["url"].rpartition("/")[2]: row for row in outcome.rows}


def test_a_bad_upload_never_replaces_a_good_copy(get, to, root):
    write_files(root, {"a": b"one", "a.md5": digest(b"one"), "bare": b"x"})
    with FtpServer("vsftpd", root) as server:
        first = by_name(get(server.url))
        assert (first["a"]["checked"], first["bare"]["checked"]) == ("/a.md5 (md5)", None)
        assert first["bare"]["sha256"] == digest(b"x", "sha256").decode()
        assert first["a"]["mtime"].startswith("2020-09-13T")

        spoil(to / "a")  # which shows that the next run rereads nothing
        assert by_name(get(server.url))["a"] == first["a"] | {"result": "unchanged"}
        assert "was bad" in get(server.url, "--verify").stderr

        for upload in ({"a.md5": digest(b"second")}, {}, {"a": b"sec"}):
            write_files(root, upload)
            assert get(server.url, status=1).results["a"] == "failed"
            assert (to / "a").read_bytes() == b"one"
        write_files(root, {"a": b"second"})
        reason = by_name(get(server.url))["a"]["reason"]
        assert reason.endswith(f"whose SHA-256 was {first['a']['sha256']}")

        write_files(root, {"a": b"third"})
        assert by_name(get(server.url, "--no-verify"))["a"]["checked"] is None
        get(server.url, status=1)


def test_a_list_that_comes_later_is_used_and_each_is_fetched_once(get):
    with serving(WithFiles, {"d/a": b"x"}) as server:
        get(server.url, "--strict", status=1)
        server.files[b"/SHA1SUMS"] = listed = b"%s  d/a\n" % digest(b"x", "sha1"), NOON
        server.show({"d/a": 1, "SHA1SUMS": len(listed[0])})
        for strictness in ([], [], ["--strict"]):
            assert by_name(get(server.url, *strictness))["a"]["checked"] == "/SHA1SUMS (sha1)"
    assert sent(server, b"RETR") == [b"/d/a", b"/SHA1SUMS"]


def test_each_kind_of_digest_passes_a_good_file_and_fails_a_bad_one(get):
    content = random.Random(1).randbytes(3_000)
    blake = hashlib.blake2b(content, digest_size=32).hexdigest().encode()
    lists = {
        "ensembl/CHECKSUMS": b"%05d     3 f\n" % bsd_sum(content),
        "gentoo/f.DIGESTS": b"# BLAKE2B HASH\n%s  f\n# WHIRLPOOL HASH\n%s  f\n"
        % (digest(content, "blake2b"), MD5 * 4),
        "arch/B2SUMS": b"%s  f\n" % digest(content, "blake2b"),
        "tagged/CHECKSUMS": b"BLAKE2b-256 (f) = %s\n" % blake,
        "sha3/CHECKSUMS": b"%s  f\n" % digest(content, "sha3_256"),
        "misnamed/SHA256SUMS": b"%s  f\n" % blake,
    }
    for served, status in ((content[::-1], 1), (content, 0)):
        files = {f"{name.partition('/')[0]}/f": served for name in lists}
        with serving(WithFiles, lists | files) as server:
            rows = get(server.url, "--overwrite", status=status).rows
        outcomes = [(r["result"], bool(r["checked"])) for r in rows if r["url"].endswith("/f")]
        assert outcomes == [("failed", False) if status else ("fetched", True)] * len(lists)


def bsd_sum(content):
    total = 0
    for byte in content:
        total = ((total >> 1) + ((total & 1) << 15) + byte) & 0xFFFF
    return total


def test_a_wrong_file_fails_however_its_line_spells_it(get):
    lines = [b"C:\\data\\a", b"B", b"upload/c", b"'d'", b"sub/E", b"x/twin", b"y/twin", b"coming"]
    files = dict.fromkeys(["a", "b", "c", "d", "sub/e", "twin"], b"wrong")
    listed = b"".join(b"%s  %s\n" % (MD5, line) for line in lines)
    with serving(WithFiles, files | {"MD5SUMS": listed}) as server:
        outcome = get(server.url, status=1)
    assert [name for name, result in outcome.results.items() if result != "failed"] == [
        "twin",
        "MD5SUMS",
    ]
    assert "may mean it: x/twin, y/twin" in outcome.stderr
    assert "has 1 line for no file on the server: coming" in outcome.stderr


def test_lists_that_disagree(get, to):
    right, wrong = digest(b"1", "sha256"), b"%s  d/far\n" % MD5
    lists = {"d/SHA256SUMS": b"%s  near\n%s  far\n" % (right, right), "d/near.md5": MD5}
    with serving(WithFiles, {"d/near": b"1", "d/far": b"1", "MD5SUMS": wrong} | lists) as server:
        for _ in range(2):
            rows = by_name(get(server.url, status=1))
            assert all("checksums disagree" in rows[name]["reason"] for name in ("near", "far"))
        assert (rows["near"]["result"], rows["far"]["result"]) == ("failed", "unchanged")


def test_a_list_that_breaks_off_holds_back_only_its_own_files(get):
    class BreaksOff(WithFiles):
        def do_RETR(self, path):
            if path.endswith(b"SUMS"):
                raise EOFError
            super().do_RETR(path)

    with serving(BreaksOff, {"d/a": b"x", "d/MD5SUMS": b"%s  a" % MD5, "b": b"x"}) as server:
        results = get(server.url, "--exclude=MD5SUMS", "--retries=0", status=1).results
    assert results == {"a": "failed", "b": "fetched"}


def test_a_large_file_and_one_that_was_here_get_their_digests(get, to, root):
    content = random.Random(2).randbytes(13_000_000)
    write_files(root, {"large": content, "here": b"x", "MD5SUMS": b"%s  large" % digest(content)})
    write_files(to, {"here": b"x"})
    os.utime(to / "here", ((root / "here").stat().st_mtime,) * 2)
    with FtpServer("vsftpd", root) as server:
        rows = by_name(get(server.url))
    assert rows["large"]["sha256"] == digest(content, "sha256").decode()
    assert (rows["here"]["result"], rows["here"]["sha256"].encode()) == (
        "present",
        digest(b"x", "sha256"),
    )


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

        spoil(to / "good")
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


def test_a_checksum_file_that_is_forbidden_fails_only_a_run_that_insists(get, root):
    write_files(root, {"a": b"x", "MD5SUMS": b"%s  a\n" % MD5})
    (root / "MD5SUMS").chmod(0)
    with FtpServer("vsftpd", root) as server:
        assert "MD5SUMS could not be read" in get(f"{server.url}/a", "--verify", status=1).stderr
        get(f"{server.url}/a")


def test_a_checksum_file_in_an_unknown_form_is_named(get, root):
    write_files(root, {"d/a": b"x", "d/CHECKSUMS": b"a is 1 byte\n", "MD5SUMS": b"\n"})
    with FtpServer("vsftpd", root) as server:
        report = get(f"{server.url}/d/a", "--verify").stderr
    assert "/d/CHECKSUMS went unused" in report
    assert "MD5SUMS" not in report
    assert "1 with no checksum" in report
