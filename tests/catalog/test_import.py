import gzip
import subprocess

import pytest

from ftpcrawl.catalog.sites import repository
from ftpcrawl.sources.ls_lr import LsLr
from tests.support.scripted import Uneven, scripted
from tests.support.servers import FtpServer
from tests.support.trees import make_tree, on_disk

TREE = {
    "README": 1,
    "pub/.x": 2,
    "pub/ends in:": 3,
    "pub/a b/c": 4,
    "pub/link": "-> a b",
    "empty": None,
}


def ls(root, *arguments):
    return subprocess.check_output(["ls", "-alR", *arguments], cwd=root)


def test_an_archive_is_searchable_and_then_crawled(root, ftpcrawl, catalog, tmp_path):
    listing = tmp_path / "ls-lR.gz"
    listing.write_bytes(gzip.compress(ls(make_tree(root, TREE))))
    with FtpServer("vsftpd", root) as server:
        ftpcrawl("import", server.site, listing)
        assert catalog.entries() == on_disk(root)
        assert (ftpcrawl.search("readme"), catalog.sites.find_one()["state"]) == (["README"], "new")

        (root / "pub/a b").rename(root / "pub/moved")
        ftpcrawl("crawl", f"{server.url}/pub")
        ftpcrawl("import", server.site, listing)
        assert catalog.entries() == on_disk(root)
        ftpcrawl("crawl")
    assert catalog.directories.count_documents({"imported": True}) == 0
    assert {change["path"]: change["change"] for change in catalog.changes.find()} == {
        **dict.fromkeys(["/pub/a b", "/pub/a b/c"], "removed"),
        **dict.fromkeys(["/pub/moved", "/pub/moved/c"], "added"),
    }


@pytest.mark.parametrize(
    "variant",
    [
        lambda root: ls(root).replace(b"\n", b"\r\n"),
        lambda root: b"\xef\xbb\xbf" + ls(root),
        lambda root: b"Index of our archive\n" + ls(root),
        lambda root: ls(root).removeprefix(b".:\n"),
        lambda root: ls(root).replace(b"\n./", b"\n"),
        lambda root: ls(root, root),
    ],
    ids=["crlf", "bom", "title", "no first header", "bare paths", "absolute paths"],
)
def test_variants_of_the_file(variant, root, tmp_path):
    make_tree(root, TREE)
    (tmp_path / "clean").write_bytes(ls(root))
    (tmp_path / "variant").write_bytes(variant(root))
    clean, other = (LsLr(tmp_path / name, b"/mirror") for name in ("clean", "variant"))
    assert other.starts == [b"/mirror"]
    for path in (b"/mirror", b"/mirror/pub", b"/mirror/pub/a b"):
        lines = [
            b"".join(each.listing(path, 99).blocks()).splitlines()[3:] for each in (clean, other)
        ]
        assert lines[0] == lines[1] != []


@pytest.mark.parametrize("base", [b"/", b"/pub"])
@pytest.mark.parametrize("folder", ["pub", "./pub/"])
def test_a_listing_of_a_named_folder_is_stored_as_that_folder(folder, base, root, tmp_path):
    (tmp_path / "listing").write_bytes(ls(make_tree(root, TREE), folder))
    archive = LsLr(tmp_path / "listing", base)
    assert (archive.starts, bool(archive.listing(b"/pub/a b", 99))) == ([b"/pub"], True)


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("cut.gz", gzip.compress(b".:\n" * 100, mtime=0)[:-9], "Cannot read"),
        ("prose", b"Dear reader:\n\nhello\n", "not the output of ls -lR"),
        ("climbs", b"../up:\n-rw-r--r-- 1 a b 1 Jan  1  2020 x\n", "outside the site"),
    ],
)
def test_a_bad_file_stores_nothing(name, content, cause, ftpcrawl, tmp_path):
    (tmp_path / name).write_bytes(content)
    assert cause in ftpcrawl("import", "127.0.0.1:1", name, status=2).stderr
    assert not (tmp_path / "home").exists()


def test_an_import_neither_undoes_a_denial_nor_counts_as_a_crawl(root, ftpcrawl, catalog, tmp_path):
    (tmp_path / "ls-lR").write_bytes(ls(make_tree(root, {"pub/f": 1})))
    with scripted(Uneven, {"pub/f": 1}) as server:
        ftpcrawl("import", server.site, "ls-lR")
        assert repository.get(catalog, server.site).last_whole_crawl is None
        server.denied = [b"/pub"]
        ftpcrawl("crawl")
        ftpcrawl("import", server.site, "ls-lR")
    assert catalog.statuses()["/pub"] == "denied"
