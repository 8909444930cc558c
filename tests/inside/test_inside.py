"""Members of archives and the words of descriptive files, from the crawl to each front."""

import io
import random
import re
import subprocess
import sys
import zipfile

import pytest

from ftpcrawl.inside.decoding import members_of, text_of
from ftpcrawl.inside.formats import tars
from tests.support.archives import (
    RAR_START,
    iso_of,
    rar_member,
    rar_of,
    seven_zip_of,
    tar_of,
    with_field,
    zip_of,
)
from tests.support.files import WithFiles, sent, serving, write_files
from tests.support.servers import FtpServer
from tests.support.website import wait_until

NOISE = random.Random(1).randbytes(400_000)
MEMBERS = {"课程资料/高等数学讲义.pdf": NOISE, "课程资料/Lecture 1.txt": b"one"}
README = "本目录收录线性代数课程的录像。\r\nWVSEQ12.ZIP  A wave <b>sequencer</b>\r\n"


def members(ftpcrawl, query="is:member"):
    rows = ftpcrawl("search", "--format=jsonl", query).rows
    return sorted((row["url"].rpartition("/")[2], row["member"], row["size"]) for row in rows)


def reasons(outcome):
    return dict(re.findall(r"not looked inside: \S*/(\S+): (.*)", outcome.stderr))


@pytest.mark.parametrize("kind", ["vsftpd", "proftpd"])
def test_every_format_gives_its_members(kind, root, ftpcrawl, catalog):
    archives = {
        "utf8.zip": zip_of(MEMBERS),
        "gbk.JAR": zip_of(MEMBERS, "gbk"),
        "joliet.iso": iso_of(MEMBERS, "joliet"),
        "rock.iso": iso_of(MEMBERS, "rock_ridge"),
        "a.7z": seven_zip_of(MEMBERS),
        "a.rar": rar_of(MEMBERS),
        "a.tar.gz": tar_of(MEMBERS),
    }
    with FtpServer(kind, write_files(root, archives | {"lecture.txt": b"x"})) as server:
        assert reasons(ftpcrawl("crawl", server.url, "--inside")) == {}
        for name in ("gbk.JAR", "rock.iso"):
            command = "cat", f"{server.url}/{name}", "--member"
            assert ftpcrawl(*command, "课程资料/Lecture 1.txt").stdout == "one"
        assert "no such member" in ftpcrawl(*command, "nothing", status=1).stderr
    expected = [(name, path, len(data)) for name in archives for path, data in MEMBERS.items()]
    assert members(ftpcrawl) == sorted(expected)
    first, *rest = ftpcrawl("search", "--format=jsonl", "lecture").rows
    assert (first["name"], first["member"], len(rest)) == ("lecture.txt", None, len(archives))
    assert ftpcrawl.search("is:file") == sorted([*archives, "lecture.txt"])
    assert ftpcrawl("dupes", "--format=jsonl").rows == []
    (total,) = ftpcrawl("du", "--by=site", "--format=jsonl").rows
    assert total["bytes"] == sum(map(len, archives.values())) + 1


def test_a_bad_archive_is_named_and_not_read_again(ftpcrawl, catalog):
    plain = zip_of({"a": b"1"})
    cases = {
        "corrupt.zip": (NOISE, "corrupt"),
        "empty.iso": (b"", "corrupt"),
        "cut.7z": (seven_zip_of(MEMBERS)[:-40], "corrupt"),
        "cut.tgz": (tar_of(MEMBERS)[:9_000], "corrupt"),
        "cut.tar": (tar_of({"a": b"", "b": b""}, "w")[:700], "corrupt"),
        "secret.zip": (with_field(plain, 8, b"\1"), "encrypted"),
        "secret.7z": (seven_zip_of({"a": b"1"}, password="x"), "encrypted"),
        "last.zip": (with_field(plain, 34, b"\1"), "split"),
        "a.part1.rar": (rar_of(MEMBERS), "split"),
        "bomb.zip": (with_field(plain, 24, b"\0\0\0\xf0"), "200 times"),
        "long.zip": (zip_of({"n" * 1_025: b""}), "1,024 bytes"),
        "README": (bytes(300_000), "is over"),
    }
    files = {name: content for name, (content, _) in cases.items()}
    files["old.rar"] = RAR_START + rar_member("a", b"1", version=20)  # RAR 2 marks no end
    with serving(WithFiles, files | {"nested.zip": zip_of({"in.zip": plain})}) as server:
        found = reasons(outcome := ftpcrawl("crawl", server.url, "--inside"))
        assert re.findall(r"may have more inside: \S*/(\S+):", outcome.stderr) == ["old.rar"]
        assert found.keys() == cases.keys()
        assert all(why in found[name] for name, (_, why) in cases.items()), found
        assert members(ftpcrawl) == [("nested.zip", "in.zip", len(plain)), ("old.rar", "a", 1)]
        server.commands.clear()
        ftpcrawl("crawl", server.url, "--inside")
        assert sent(server, b"RETR") == []


def test_a_server_without_rest(ftpcrawl, catalog):
    class NoRest(WithFiles):
        do_REST = WithFiles.unknown

    large = zip_of({"a": bytes(17 * 2**20)}, method=zipfile.ZIP_STORED)
    files = {"small.zip": zip_of({"a": NOISE}), "large.zip": large}
    files["large.tar"] = tar_of({"a": bytes(17 * 2**20), "b": b"1"}, "w")
    with serving(NoRest, files) as server:
        assert "no REST" in reasons(ftpcrawl("crawl", server.url, "--inside"))["large.zip"]
    in_tar = [("large.tar", "a", 17 * 2**20), ("large.tar", "b", 1)]
    assert members(ftpcrawl) == [*in_tar, ("small.zip", "a", len(NOISE))]


def test_a_large_tar_of_many_members_is_read_straight_through(ftpcrawl, catalog):
    tar = tar_of({str(n): NOISE[:8_192] for n in range(2_100)}, "w")
    with serving(WithFiles, {"a.tar": tar}) as server:
        assert reasons(ftpcrawl("crawl", server.url, "--inside")) == {}
        assert len(sent(server, b"RETR")) < 50
    assert catalog.files.find_one()["inside"]["members"] == 2_100


def test_a_member_is_given_whole_or_not_at_all(ftpcrawl):
    image = iso_of({"d/a": NOISE}, "joliet")
    mixed = with_field(zip_of({"re\u0301sume\u0301": b"one", "secret": b"two"}), 8, b"\1")
    with serving(WithFiles, {"cut.iso": image[:-50_000], "mixed.zip": mixed}) as server:

        def cat(archive, member, status):
            return ftpcrawl("cat", f"{server.url}/{archive}", "--member", member, status=status)

        assert "cut short" in cat("cut.iso", "d/a", 1).stderr
        assert "encrypted" in cat("mixed.zip", "secret", 1).stderr
        assert cat("mixed.zip", "résumé", 0).stdout == "one"


def test_what_an_earlier_release_refused_is_looked_at_again(ftpcrawl, catalog):
    with serving(
        WithFiles, dict.fromkeys(["refused.zip", "read.zip"], zip_of({"a": b"1"}))
    ) as server:
        ftpcrawl("crawl", server.url, "--inside")
        for name, inside in ("refused.zip", {"reason": "encrypted"}), ("read.zip", {"members": 1}):
            catalog.files.update_one({"name": name}, {"$set": {"inside": inside}})
        revision, settings = catalog.sites.find_one()["looked_inside"]
        earlier = [revision, settings.rpartition(",")[0] + ")"]
        catalog.sites.update_one({}, {"$set": {"looked_inside": earlier}})
        server.commands.clear()
        ftpcrawl("crawl", server.url, "--inside")
        assert sent(server, b"RETR") == [b"/refused.zip"]
    assert catalog.files.distinct("inside.members") == [1]


def test_a_refusal_is_not_final_and_a_large_tar_is_read_by_its_headers(root, ftpcrawl, catalog):
    write_files(root, {"a.tar": tar_of({str(n): NOISE[:100_000] for n in range(200)}, "w")})
    (root / "a.tar").chmod(0)
    with FtpServer("vsftpd", root) as server:
        assert "left for the next crawl" in ftpcrawl("crawl", server.url, "--inside").stderr
        (root / "a.tar").chmod(0o644)
        assert ftpcrawl("crawl", server.url, "--inside").stderr == ""
    assert len(ftpcrawl.search("is:member", "--all")) == 200


def test_a_crawl_keeps_to_its_budget_and_the_next_goes_on(root, ftpcrawl, catalog):
    files = {f"{n}.tgz": tar_of({f"m{n}": NOISE}) for n in range(5)}
    with FtpServer("pure-ftpd", write_files(root, files)) as server:
        ftpcrawl("crawl", server.url)
        assert members(ftpcrawl) == []
        ftpcrawl("sites", "edit", server.site, "--inside")
        options = "--inside-megabytes=1", "--connections=1"
        assert "to look inside: 2" in ftpcrawl("crawl", server.url, *options).stderr
        assert (len(members(ftpcrawl)), catalog.sites.find_one()["left_inside"]) == (3, 2)
        assert ftpcrawl("crawl", server.url).stderr == ""
    assert not catalog.sites.find_one().get("left_inside")
    assert len(members(ftpcrawl)) == 5


def test_members_live_as_long_as_their_archive(root, ftpcrawl, catalog):
    paths = "a/changed.zip", "a/deleted.zip", "a/kept.zip", "b/excluded.zip", "c/gone.zip"
    others = {f"a/{n}": b"" for n in range(10)}
    write_files(root, dict.fromkeys(paths, zip_of({"old": b"1"})) | others)
    with FtpServer("vsftpd", root) as server:
        ftpcrawl("crawl", server.url, "--inside")
        assert len(members(ftpcrawl)) == 5
        write_files(root, {"a/changed.zip": zip_of({"newer": b"22"})})
        (root / "a/deleted.zip").unlink(), (root / "c/gone.zip").unlink(), (root / "c").rmdir()
        ftpcrawl("sites", "edit", server.site, "--exclude=/b", "--inside")
        ftpcrawl("crawl", server.url)
        assert members(ftpcrawl) == [("changed.zip", "newer", 2), ("kept.zip", "old", 1)]
        assert catalog.members.count_documents({}) == 2
        ftpcrawl("sites", "remove", server.site)
    assert catalog.members.count_documents({}) == 0


def test_a_visitor_finds_browses_and_downloads_what_is_published(root, ftpcrawl, website):
    files = {
        "pub/course.zip": zip_of(MEMBERS, "gbk"),
        "pub/disc.iso": iso_of(MEMBERS, "joliet"),
        "pub/00INDEX.TXT": README.encode("gbk"),
        "pub/about.x": b"An oscillator",
        "staff/pay.zip": zip_of({"salaries.xls": b"1"}),
        "staff/README": b"The sequencer is secret",
    }
    visitor = website.visitor
    with FtpServer("proftpd", write_files(root, files)) as server:
        ftpcrawl("crawl", server.url, "--inside", "--inside-texts=*.x")
        ftpcrawl("sites", "unpublish", server.site)
        ftpcrawl("sites", "publish", f"{server.site}/pub")
        wait_until(lambda: len(visitor.paths("is:member")) == 4)
        assert visitor.paths("salaries") == []
        assert members(ftpcrawl, "salaries") == [("pay.zip", "salaries.xls", 1)]
        for query in ("text:sequencer", "text:线性代数", 'text:"wave b sequencer"'):
            assert visitor.paths(query) == ["/pub/00INDEX.TXT"]
        assert visitor.paths("text:oscillator") == ["/pub/about.x"]
        assert visitor.paths("text:代性") == []
        assert "&gt;<mark>sequencer</mark>&lt;" in visitor.get("/search?q=text:sequencer").text
        assert "wave &lt;b&gt;sequencer" in visitor.get(f"/browse/{server.site}/pub").text

        page = f"/file/{server.site}/pub/course.zip"
        assert "课程资料" in visitor.get(page).text
        assert "Lecture 1.txt" in visitor.get(page, params={"folder": "课程资料"}).text

        def download(path, member):
            return visitor.get(f"/download/{server.site}/{path}", params={"member": member})

        for path in ("pub/course.zip", "pub/disc.iso"):
            assert download(path, "课程资料/高等数学讲义.pdf").content == NOISE
        assert download("pub/course.zip", "nothing").status_code == 404
        assert download("staff/pay.zip", "salaries.xls").status_code == 404

    ftpcrawl("sites", "edit", server.site, "--downloads=0")
    for page in ("browse/{}/pub", "file/{}/pub/00INDEX.TXT", "search?q=text:sequencer"):
        assert "WVSEQ12" not in visitor.get("/" + page.format(server.site)).text
    assert visitor.paths("text:sequencer") == visitor.paths("text:*") == []
    assert visitor.paths("00index -text:sequencer") == ["/pub/00INDEX.TXT"]
    (hit,) = visitor.search("00index")["hits"]
    assert (hit["snippet"], hit["download_url"]) == (None, None)
    assert visitor.get("/new?q=is:member").status_code == 400


@pytest.mark.parametrize(
    ("name", "charset"),
    [
        ("Übung/Lösung.txt", "cp437"),
        ("résumé.doc", "cp437"),
        ("讲义.doc", "gbk"),
        ("week1/数据结构与算法.ppt", "gbk"),
        ("讲义.doc", "utf-8"),
    ],
)
def test_a_name_with_no_flag_is_read_in_its_own_charset(name, charset):
    assert members_of([(name.encode(charset), 1, None)], None, None)[0].path == name


def test_a_parser_can_run_no_program():
    script = (
        "import subprocess, types; from ftpcrawl.inside.parser_process import serve; "
        "serve(types.SimpleNamespace(receive=lambda: subprocess.run(['true'])))"
    )
    ended = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert "may run no other program" in ended.stderr


def test_a_dos_text_loses_its_colours_and_its_padding():
    assert text_of(b"\x1b[1;32mWave\x1b[0m sequencer\r\n\x1a\0\0") == "Wave sequencer\r\n"


def test_a_pax_tar_keeps_the_bytes_of_a_name():
    name = "数据结构讲义.txt".encode("gbk")
    tar = tar_of({name.decode(errors="surrogateescape"): b""})
    assert [item.name for item in tars.items(io.BytesIO(tar))] == [name]
