"""Queries on changes, cursors, and watches."""

import re
import shutil
from datetime import timedelta

import pytest

from ftpcrawl.model import watch as rules
from ftpcrawl.model.clock import now
from ftpcrawl.model.sites.site import Site
from ftpcrawl.model.urls import Address
from ftpcrawl.model.watch import Watch
from ftpcrawl.operations.changes import selection
from tests.support.files import read_files, write_files
from tests.support.receivers import mail_server, webhook
from tests.support.scripted import WIDE, Gated, close_gate, scripted
from tests.support.servers import FtpServer, free_port
from tests.support.trees import make_tree
from tests.support.website import wait_until

TOKEN = "t0ken-Secret"


def told(ftpcrawl, *arguments):
    return [
        (r["change"], r["path"]) for r in ftpcrawl("changes", "--format=jsonl", *arguments).rows
    ]


def test_a_query_on_changes(ftpcrawl, catalog, root):
    make_tree(root, {"sst/old.nc": 1, "sst/grows.nc": 1, "数据结构.ppt": 1})
    with FtpServer("vsftpd", root) as server:
        ftpcrawl("crawl", server.url)
        (root / "sst/old.nc").unlink(), (root / "数据结构.ppt").unlink()
        ftpcrawl("crawl")
        between = now()
        make_tree(root, {"sst/grows.nc": 5_000, "wind/new.nc": 1})
        ftpcrawl("crawl")
    assert told(ftpcrawl, "sst", "-grows") == [("removed", "/sst/old.nc")]
    assert told(ftpcrawl, "sjjg") == [("removed", "/数据结构.ppt")]
    assert told(ftpcrawl, "ext:nc", f"--until={between.isoformat()}") == [
        ("removed", "/sst/old.nc")
    ]
    (row,) = ftpcrawl("changes", "size:>1kb", "--format=jsonl").rows
    assert (row["old_size"], row["size"], row["category"]) == (1, 5_000, "data")

    with open("/dev/full", "w") as full:
        ftpcrawl.finish(ftpcrawl.start("ftpcrawl", "changes", "--cursor=a", stdout=full), 1)
    with selection.reading(catalog, selection.select(catalog), "b"):
        assert "Another process" in ftpcrawl("changes", "--cursor=b", status=1).stderr
    assert told(ftpcrawl, "--cursor=a") == told(ftpcrawl)
    assert told(ftpcrawl, "--cursor=a") == []
    ftpcrawl("changes", "--cursor=a", "--until=1d", status=2)


def test_a_cursor_gives_each_change_once_through_crawls_and_kills(ftpcrawl, catalog):
    def read():
        with selection.reading(catalog, selection.select(catalog), "c") as rows:
            return [row.path for row in rows]

    tree = dict(list(WIDE.items())[:300])
    with scripted(Gated, tree) as server:
        close_gate(server, 10**9)
        ftpcrawl("crawl", server.url)
        server.show(tree | {f"{path}.new": 1 for path in tree})
        seen = []
        for gate in (150, 10**9):
            close_gate(server, gate)
            crawl = ftpcrawl.start("ftpcrawl", "crawl")
            while crawl.poll() is None and not (server.reached.is_set() and seen):
                seen += read()
            crawl.kill()
            server.opened.set()
            ftpcrawl.finish(crawl, None)
            assert seen
    assert sorted(seen + read()) == sorted(f"/{path}.new" for path in tree)


def test_a_digest_by_mail_where_a_rename_is_one_event(ftpcrawl, catalog, root, website):
    make_tree(
        root,
        {f"2025/d{n % 4}/f{n}.pdf": n for n in range(400)} | {f"keep/k{n}": 1 for n in range(30)},
    )
    port = free_port()
    url = f"mailto://127.0.0.1:{port}?from=ftpcrawl@example.org&to=ann@example.org"
    with FtpServer("vsftpd", root) as server, mail_server(port) as mail:
        ftpcrawl("crawl", server.url)
        ftpcrawl("watch", "add", "papers", "ext:pdf", "-draft", "--notify", url)
        ftpcrawl("watch", "test", "papers")
        (root / "2025").rename(root / "past")
        make_tree(root, {"past/d1/<b>news.pdf": 1, "keep/draft.pdf": 1, "keep/other.txt": 1})
        ftpcrawl.scrapy("-a", f"sites={server.url}")
        ftpcrawl("crawl")
    assert [each["subject"] for each in mail] == [
        "ftpcrawl papers: a test",
        "ftpcrawl papers: 1 added, 1 folder renamed",
    ]
    assert mail[1].get_body(["plain"]).get_content().splitlines() == [
        f"added: {server.site}/past/d1/<b>news.pdf (1 B)",
        f"renamed: {server.site}/2025/ -> /past/ (400 files)",
    ]
    assert mail[1].get_content_type() == "text/plain"
    feed = website.visitor.get("/new.atom", params={"q": "ext:pdf"}).text
    assert sorted(re.findall("<title>(.*)</title>", feed)[1:]) == [
        "&lt;b&gt;news.pdf",
        "draft.pdf",
        "past",
    ]
    assert ("Files: 400" in feed, "2025" in feed) == (True, False)
    ftpcrawl("sites", "publish", f"{server.site}/past")
    feed = website.visitor.get("/new.atom", params={"q": "ext:pdf"}).text
    assert ("Files: 400" in feed, "/past/d" in feed) == (False, True)


def test_what_only_looks_renamed_is_news_and_a_name_goes_before_it_returns(ftpcrawl, catalog, root):
    write_files(root, {"01/wind": b"1", "01/rain": b"1", "was-file": b"1", "was-folder/x": b"1"})
    with FtpServer("vsftpd", root) as server:
        ftpcrawl("crawl", server.url)
        shutil.rmtree(root / "01"), shutil.rmtree(root / "was-folder"), (root / "was-file").unlink()
        make_tree(root, {"08/wind": 1, "08/rain": 1, "was-file": None, "was-folder": 1})
        ftpcrawl("crawl")
    assert not catalog.changes.find_one({"moved": {"$exists": True}})
    for path in ("/was-file", "/was-folder"):
        assert [change for change, each in told(ftpcrawl) if each == path] == ["removed", "added"]


def test_a_file_that_cannot_be_fetched_holds_no_other_back(ftpcrawl, catalog, root, tmp_path):
    with FtpServer("vsftpd", write_files(root, {"old": b"0"})) as server:
        ftpcrawl("crawl", server.url)
        ftpcrawl("watch", "add", "all", "--get", to := tmp_path / "to")
        (write_files(root, {"shut": b"1", "open": b"2"}) / "shut").chmod(0)
        assert "/shut: 550" in ftpcrawl("crawl", status=1).stderr
        (to / server.site / "open").unlink(), (root / "shut").chmod(0o644)
        ftpcrawl("watch", "run")
    assert read_files(to / server.site) == {"shut": b"1"}
    assert ftpcrawl("watch", "list", "--format=jsonl").rows[0]["error"] is None


def test_a_fetched_link_follows_the_file_behind_it(ftpcrawl, catalog, root, tmp_path):
    with FtpServer("vsftpd", write_files(root, {"data.bin": b"1"})) as server:
        ftpcrawl("crawl", server.url)
        ftpcrawl("watch", "add", "nc", "ext:nc", "--get", to := tmp_path / "to")
        for files in ({"latest.nc": "-> data.bin"}, {"data.bin": b"22"}):
            write_files(root, files)
            ftpcrawl("crawl")
    assert read_files(to / server.site) == {"latest.nc": b"22"}


def test_a_receiver_that_is_down_loses_nothing_and_its_url_stays_secret(ftpcrawl, catalog, root):
    port = free_port()
    with FtpServer("vsftpd", make_tree(root, {"a": 1})) as server:
        ftpcrawl("crawl", server.url)
        ftpcrawl("watch", "add", "all", "--notify", f"json://ann:{TOKEN}@127.0.0.1:{port}/{TOKEN}")
        make_tree(root, {f"busy/f{n}": 1 for n in range(300)})
        said = ftpcrawl("crawl", status=1).stderr
        (listed,) = ftpcrawl("watch", "list", "--format=jsonl").rows
        assert (listed["failures"], listed["action"]) == (1, "notify json://***")
        assert "not delivered" in listed["error"] in said
        make_tree(root, {"rare": 1})
        with webhook(port) as posts:
            ftpcrawl("crawl")
            ftpcrawl("watch", "run")
    (post,) = posts
    assert post["title"] == "ftpcrawl all: 302 added"
    assert f"{server.site}/rare" in post["message"]
    assert f"and 290 more added in {server.site}/busy/" in post["message"]
    assert ftpcrawl("watch", "list", "--format=jsonl").rows[0]["failures"] == 0
    misplaced = ftpcrawl("watch", "add", "x", f"json://h/{TOKEN}", "--get=x", status=2).stderr
    unknown = ftpcrawl("watch", "add", "x", f"--notify=no://{TOKEN}", status=2).stderr
    stray = ftpcrawl("watch", "test", "all", f"json://h/{TOKEN}", status=2).stderr
    assert (
        TOKEN
        not in f"{said}{listed}{misplaced}{unknown}{stray}{list(catalog.database.watches.find())}"
    )
    ftpcrawl("watch", "remove", "all")
    ftpcrawl("watch", "test", "all", status=2)


def test_a_site_going_down_and_coming_back(ftpcrawl, catalog, root, website):
    port = free_port()
    with FtpServer("vsftpd", make_tree(root, {"a": 1})) as server:
        ftpcrawl("crawl", server.url)
        ftpcrawl("watch", "add", "up", "--states", f"--notify=json://127.0.0.1:{port}")
    ftpcrawl("sites", "check", status=1)
    line = f'ftpcrawl_site_down{{site="{server.site}",state="offline"}} 1'
    assert line in website.visitor.get("/metrics", auth=website.login()).text
    assert "site_down" not in website.visitor.get("/metrics").text
    with server, webhook(port) as posts:
        ftpcrawl("sites", "check")
        ftpcrawl("sites", "check")
    (post,) = posts
    assert re.fullmatch(r".* is down \(offline\): .*refused\.\n.* is back\.", post["message"])


def test_the_manager_delivers_and_fetches(ftpcrawl, catalog, root, tmp_path):
    port, to = free_port(), tmp_path / "mirror"
    with (
        FtpServer("vsftpd", write_files(root, {"old.nc": b"1", "same.nc": b"1"})) as server,
        webhook(port) as posts,
    ):
        ftpcrawl("crawl", server.url)
        ftpcrawl("watch", "add", "fetch", "ext:nc", "--get", to)
        ftpcrawl("watch", "add", "tell", "--only=added", f"--notify=json://127.0.0.1:{port}")
        write_files(root, {"old.nc": b"22", "d/new.nc": b"3", "d/new.txt": b"4"})
        ftpcrawl("sites", "edit", server.site, "--interval=1h")
        catalog.sites.update_many({}, {"$set": {"needs_crawl": True}})
        manager = ftpcrawl.start("ftpcrawl", "manage")
        try:
            wait_until(lambda: not catalog.database.watches.find_one({"delivered": None}))
        finally:
            manager.terminate()
            ftpcrawl.finish(manager, None)
    assert [post["title"] for post in posts] == ["ftpcrawl tell: 3 added"]
    assert read_files(to / server.site) == {"old.nc": b"22", "d/new.nc": b"3"}


@pytest.mark.parametrize(
    ("failures", "seconds", "is_due"),
    [(0, 0, True), (1, 14, False), (1, 15, True), (30, 3_599, False), (30, 3_600, True)],
)
def test_a_failed_delivery_waits_longer_each_time(failures, seconds, is_due):
    sites, at = [Site("h", Address("h"), now(), revision=1)], now()
    watch = Watch("w", failures=failures, tried=at)
    assert rules.is_due(watch, sites, sites, at + timedelta(seconds=seconds)) == is_due
    assert not rules.is_due(watch, sites, [], at + timedelta(days=1))
