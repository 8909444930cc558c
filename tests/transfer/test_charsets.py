"""Names from two places are matched as text, and what was stored or saved garbled comes right."""

import hashlib
import os
import unicodedata

from ftpcrawl.catalog import migrations
from ftpcrawl.operations.files.comparing import differences
from ftpcrawl.operations.files.sides import local_side
from tests.support.files import WithFiles, read_files, serving, write_files
from tests.support.servers import FtpServer

PARIS, RESUME = "Dvořák à Paris.pdf", unicodedata.normalize("NFD", "résumé.pdf")


def test_what_format_3_misread_comes_right_and_is_no_change(root, ftpcrawl, catalog):
    write_files(root, {"数据结构.ppt".encode("gbk"): b"1", PARIS: b"2", f"{RESUME}/a": b"3"})
    with FtpServer("vsftpd", root) as server:
        ftpcrawl("crawl", server.url)
        right = list(catalog.files.find()), catalog.directories.distinct("path")
        for collection in (catalog.files, catalog.directories):
            for each in collection.find({"path": {"$regex": "Paris|sume"}}):
                raw = each["path"].encode()
                path = raw.decode("gb18030")
                wrong = {"raw_path": raw, "path": path, "name": path.rpartition("/")[2]}
                collection.update_one({"_id": each["_id"]}, {"$set": wrong})
        catalog.directories.update_many({}, {"$set": {"revision": 1}})
        assert ftpcrawl.search("dvorak") == []
        migrations.STEPS[3](catalog)
        assert (list(catalog.files.find()), catalog.directories.distinct("path")) == right
        assert (ftpcrawl.search("dvorak"), ftpcrawl.search("résumé.pdf")[-1]) == ([PARIS], RESUME)
        ftpcrawl("crawl", server.url)
    assert catalog.changes.count_documents({}) == 0


def test_a_mirror_renames_what_it_saved_under_another_reading(get, to, root):
    names = ["课程资料/复习.doc", "课程资料/a.txt", "课程资料/edited.txt"]
    write_files(root, {name.encode("gbk"): b"theirs" for name in names})
    with FtpServer("vsftpd", root) as server:
        get(server.url, "--charset=cp1251")
        garbled = "课程资料".encode("gbk").decode("cp1251")
        (to / garbled / "edited.txt").write_bytes(b"mine")
        before = read_files(to)
        get(server.url, "--dry-run")
        assert read_files(to) == before
        assert sorted(get(server.url).results.values()) == ["fetched", "unchanged", "unchanged"]
        assert read_files(to) == dict.fromkeys(names, b"theirs") | {
            f"{garbled}/edited.txt": b"mine"
        }
        get(server.url, "--flat")
        assert {*names, "复习.doc"} < read_files(to).keys()


def test_a_checksum_list_may_spell_names_otherwise(get, to):
    on_server = {
        "复习.doc".encode("gbk"): "复习.doc".encode(),
        RESUME.encode(): "résumé.pdf".encode(),
    }
    on_server["讲义.doc".encode()] = "/build/讲义.doc".encode("gbk")
    wrong = hashlib.md5(b"other").hexdigest().encode()
    sums = b"".join(b"%s  %s\n" % (wrong, listed) for listed in on_server.values())
    with serving(WithFiles, dict.fromkeys(on_server, b"x") | {b"MD5SUMS": sums}) as server:
        assert get(server.url, "--verify", status=1).stderr.count("MD5SUMS gives") == 3
    assert os.listdir(to) == ["MD5SUMS"]


def test_diff_matches_names_whose_charset_neither_side_knows(tmp_path):
    sizes = {"图片/复习.doc": b"1", "图片/讲义/a": b"1"}
    a = write_files(tmp_path / "a", {name.encode("gbk"): each for name, each in sizes.items()})
    b = write_files(tmp_path / "b", sizes | {"图片/讲义/a": b"22", "图片/作业": b""})
    for sides, lone in (((a, b), "only_b"), ((b, a), "only_a")):
        rows = [row[:2] for row in differences(*map(local_side, sides))]
        assert rows == [("图片/作业", lone), ("图片/讲义/a", "size")]
