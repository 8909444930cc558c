import asyncio
import gzip
import subprocess

import pytest

from ftpcrawl.catalog.sites import repository
from ftpcrawl.config.options import Options
from ftpcrawl.model.listings import Directory
from ftpcrawl.model.paths import join
from ftpcrawl.sources.ls_lr import LsLr, LsLrSource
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

LINE = b"-rw-r--r-- 1 a b 1 Jan  1  2020 %s\n"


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


def read(file):
    """Return the entries that an import would store, by their paths."""
    source, found, folders = LsLrSource(LsLr(file, b"/"), Options()), {}, [b"/"]
    for folder in folders:
        (listing,), _ = asyncio.run(source.list([Directory(folder)], 999))
        assert listing.status == "complete"
        for entry in listing.entries:
            found[path := join(folder, entry.name)] = entry.type, entry.target
            folders += [path] * (entry.type == "dir")
    return found


ODD = ["a b/plain", "it's", "a'b\"c$", "n\nl", b"\xff z", " lead", "é/5%41", "back\\n", "'q'", "x*"]


@pytest.mark.parametrize(
    "options",
    [
        "--quoting-style=shell-escape",
        "--quoting-style=shell-escape -F --color=always",
        "--quoting-style=shell-escape-always",
        "-Q",
        "-bF",
    ],
)
def test_names_as_ls_dresses_them_for_a_terminal(options, root, tmp_path):
    make_tree(root, dict.fromkeys([*ODD, "run"], 1) | {"l -> k": "-> a b"})
    (root / "run").chmod(0o755)
    (tmp_path / "listing").write_bytes(ls(root, *options.split()))
    expected = {path: (kind, None) for path, (kind, _) in on_disk(root).items()}
    assert read(tmp_path / "listing") == expected | {b"/l -> k": ("link", b"a b")}


@pytest.mark.parametrize(
    "names", [["'q'", "b"], ["'a b'", "c d"], ['"q"', "it's"], ["a\\ b", "c d"]]
)
def test_quotes_and_escapes_that_are_the_names_own(names, root, tmp_path):
    (tmp_path / "listing").write_bytes(ls(make_tree(root, dict.fromkeys(names, 1))))
    assert read(tmp_path / "listing").keys() == on_disk(root).keys()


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
        ("cut", b".:\n-rw-r--r-- 1 a b 1 Jan  1  2020 q.t", "cut short"),
        ("unsure", b"".join(LINE % name for name in (b"'a b'", b"c")), "quotes of 'a b'"),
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
