"""What a crawl puts into the catalogue."""

from datetime import UTC, datetime

import pytest

from tests.support.scripted import WithMlsd, WithStat, scripted
from tests.support.servers import FtpServer
from tests.support.trees import make_tree, on_disk


def test_the_documents(ftpcrawl, catalog):
    with scripted(WithMlsd, {"pub/reads.FASTQ.gz": 7}) as server:
        (summary,) = ftpcrawl("crawl", server.url, "--format=jsonl").rows
    assert (summary["site"], summary["result"], summary["files"]) == (server.site, "done", 1)
    expected = {
        "site": server.site,
        "path": "/pub/reads.FASTQ.gz",
        "name": "reads.FASTQ.gz",
        "type": "file",
        "size": 7,
        "mtime": datetime(2020, 3, 5, 10, 11, 12, tzinfo=UTC),
        "mtime_precision": "second",
        "ext": "fastq.gz",
        "category": "data",
    }
    assert catalog.files.find_one({}, {"_id": False} | dict.fromkeys(expected, True)) == expected
    directories = [
        (d["path"], d["name"], d["depth"], d["status"]) for d in catalog.directories.find()
    ]
    assert sorted(directories) == [("/", "", 0, "complete"), ("/pub", "pub", 1, "complete")]
    site = catalog.sites.find_one({"_id": server.site})
    assert (site["state"], site["starts"]) == ("online", ["/"])
    assert site["totals"] == {"directories": 2, "files": 1, "bytes": 7}
    assert site["totals"].items() < summary.items()
    assert "lease" not in site
    (crawl,) = catalog.crawls.find()
    assert (crawl["status"], crawl["files"], crawl["sites"][0]["site"]) == (
        "finished",
        1,
        server.site,
    )


def test_repeated_and_overlapping_seeds_and_a_second_run(ftpcrawl, catalog):
    with scripted(WithStat) as server:
        url = server.url
        seeds = [f"{url}/pub/doc", url, f"{url}/pub/", f"ftp://anonymous@{server.site}//pub/./"]
        assert ftpcrawl.list(*seeds).entries == server.expected
        ftpcrawl.scrapy("-a", f"sites={','.join(seeds)}")
        first = list(catalog.files.find().sort("_id"))
        ftpcrawl("crawl")
    assert catalog.entries() == server.expected
    assert list(catalog.files.find().sort("_id")) == first
    assert catalog.directories.find_one({"path": "/pub/doc"})["depth"] == 2
    assert (catalog.sites.count_documents({}), catalog.crawls.count_documents({})) == (1, 2)


def test_many_sites_and_one_that_is_down(ftpcrawl, catalog):
    with scripted(WithStat, {"a": 1}) as down:
        pass
    with scripted(WithStat) as one, scripted(WithMlsd) as two:
        rows = ftpcrawl("crawl", one.url, down.url, two.url, "--format=jsonl", status=1).rows
    assert [row["result"] for row in rows] == ["done", "failed", "done"]
    assert catalog.entries(one.site) == catalog.entries(two.site) == one.expected
    assert catalog.sites.find_one({"_id": down.site})["state"] == "offline"
    assert catalog.crawls.find_one()["status"] == "failed"


def test_directories_beyond_the_depth_limit_are_skipped(ftpcrawl, catalog):
    with scripted(WithStat, {"top": 1, "a/b/c/file": 1}) as server:
        ftpcrawl.scrapy("-a", f"sites={server.url}/a", "-a", "depth=1")
        assert catalog.statuses() == {"/a": "complete", "/a/b": "complete", "/a/b/c": "skipped"}
        assert set(ftpcrawl.list(server.url, "--depth=0").entries) == {b"/top", b"/a"}


def test_a_mistyped_start_directory_is_not_kept(ftpcrawl, catalog):
    with scripted(WithStat) as server:
        failed = ftpcrawl("crawl", f"{server.url}/pbu", f"{server.url}/pub", status=1)
        ftpcrawl("crawl")
    assert failed.stderr == f"{server.site}/pbu could not be crawled: 550 No such directory.\n"
    assert set(catalog.statuses()) == {"/pub", "/pub/doc", "/pub/empty"}


def test_a_directory_too_large_for_memory(root, ftpcrawl, catalog):
    make_tree(root, {f"big/f{n}": n for n in range(17_000)} | {"big/sub/f": 1})
    with FtpServer("vsftpd", root) as server:
        ftpcrawl("crawl", server.url)
        assert catalog.entries() == on_disk(root)
        for n in range(0, 17_000, 170):
            (root / f"big/f{n}").rename(root / f"big/g{n}")
        ftpcrawl("crawl", server.url)
    assert catalog.entries() == on_disk(root)
    assert catalog.changes.count_documents({}) == 200
    assert catalog.sites.find_one()["totals"]["files"] == 17_001


@pytest.mark.parametrize("charset", ["gbk", "big5", "shift_jis"])
def test_legacy_names_are_decoded_with_no_setting(charset, ftpcrawl, catalog):
    names = {
        "gbk": ["图片/数据结构第三章.ppt", "软件/操作系统课件.doc", "图片/目录"],
        "big5": ["課程資料/資料結構第三章.ppt", "軟體/作業系統講義.doc"],
        "shift_jis": ["資料/データ構造の表.ppt", "ソフト/はじめに.doc"],
    }[charset]
    tree = {name.encode(charset): 1 for name in names} | {"混合 café.txt": 2}
    with scripted(WithStat, tree) as server:
        ftpcrawl("crawl", server.url)
    assert {file["path"][1:] for file in catalog.files.find()} == {*names, "混合 café.txt"}
    assert catalog.sites.find_one()["last_crawl"]["files"] == len(tree)
    assert ftpcrawl("search", "ppt", "--format=jsonl").entries.items() <= server.expected.items()


def test_a_newer_format_is_left_alone(ftpcrawl, catalog):
    catalog.database.meta.update_one({"_id": "format"}, {"$inc": {"version": 1}})
    with scripted(WithStat) as server:
        for command in (["crawl", server.url], ["search", "x"]):
            assert "from a newer ftpcrawl" in ftpcrawl(*command, status=1).stderr
    assert (server.commands, catalog.crawls.count_documents({})) == ([], 0)


@pytest.mark.parametrize("runner", ["ftpcrawl", "scrapy"])
def test_a_refused_write_is_a_failure_and_nothing_passes_for_complete(runner, ftpcrawl, catalog):
    catalog.database.command("collMod", "files", validator={"name": {"$ne": "c.pdf"}})
    with scripted(WithStat) as server:
        if runner == "scrapy":
            outcome = ftpcrawl.scrapy("-a", f"sites={server.url}", status=1)
        else:
            outcome = ftpcrawl("crawl", server.url, status=1)
        assert "Document failed validation" in outcome.stderr
        assert catalog.statuses()["/pub/doc"] == "pending"
        assert catalog.crawls.find_one()["status"] == "failed"
        catalog.database.command("collMod", "files", validator={})
        ftpcrawl("crawl", server.url)
    assert catalog.entries() == server.expected
