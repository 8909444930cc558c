import stat
import time

import pytest

from ftpcrawl.catalog.sites import repository
from ftpcrawl.config.options import Options
from ftpcrawl.model.clock import now
from ftpcrawl.model.sites import schedule
from ftpcrawl.model.urls import parse_url
from ftpcrawl.operations.sites import registry
from ftpcrawl.operations.sites.edits import Edit
from tests.support.scripted import TREE, Gated, Script, WithStat, close_gate, scripted
from tests.support.servers import PASSWORD, USER, FtpServer
from tests.support.trees import make_tree


def test_a_site_is_crawled_as_it_was_registered(ftpcrawl, catalog):
    with scripted(WithStat) as server:
        options = ["--depth=1", "--connections=1", "--description=Physics", "--exclude=p1*"]
        ftpcrawl("sites", "add", f"{server.url}/src", *options)
        assert server.commands == []
        ftpcrawl("crawl")
        assert server.commands.count(b"USER anonymous") == 1
        assert not [line for line in server.commands if b"/p1" in line]
        shown = ftpcrawl("sites", "show", server.url).stdout
        for line in (
            "method=stat pipelining=yes",
            "skipped: /src/p0/doc: it is beyond the depth limit",
        ):
            assert line in shown

        ftpcrawl(
            "sites", "edit", server.site, "--unset=depth", "--start=/src/p2", "--start=/pub/doc"
        )
        assert set(catalog.statuses()) == {"/src/p2", "/src/p2/doc"}
        ftpcrawl("crawl")
    (row,) = ftpcrawl("sites", "list", "--format=jsonl").rows
    assert (row["description"], row["state"], row["files"]) == ("Physics", "online", 2)
    assert "Every directory is complete." in ftpcrawl("sites", "show", server.site).stdout

    for command in (["sites", "remove"], ["changes", "--site"]):
        assert "without a folder" in ftpcrawl(*command, f"{server.url}/src/p2", status=2).stderr
    ftpcrawl("watch", "add", "its", "--site", server.site, "--get=copy")
    assert "remove them too: its." in ftpcrawl("sites", "remove", server.site).stderr
    assert (catalog.entries(), ftpcrawl("sites").stdout) == ({}, "")
    assert "is not registered" in ftpcrawl("sites", "show", server.site, status=2).stderr


def test_sites_are_listed_by_number_and_a_near_miss_names_them(ftpcrawl, catalog):
    names = ["127.0.0.9:2121", "127.0.0.10:2121", "127.0.0.100"]
    for name in reversed(names):
        registry.add(catalog, parse_url(name).address, Edit(starts=[b"/"]))
    assert [row["site"] for row in ftpcrawl("sites", "list", "--format=jsonl").rows] == names
    assert "has 127.0.0.9:2121." in ftpcrawl("sites", "remove", "127.0.0.9", status=2).stderr


def test_excluding_removes_from_the_catalogue_and_the_history(ftpcrawl, catalog):
    with scripted(WithStat) as server:
        ftpcrawl("crawl", server.url)
        server.show(TREE | {"pub/doc/secret": 1, "new.txt": 1, "kept": 1})
        ftpcrawl("crawl", server.url)
        ftpcrawl("sites", "edit", server.site, "--exclude=/pub/doc")
        assert not [path for path in catalog.entries() if path.startswith(b"/pub/doc")]
        ftpcrawl.scrapy("-a", f"sites={server.url}", "-a", "exclude=*.txt")
        ftpcrawl("crawl", server.url)
        wanted = {
            p: e for p, e in server.expected.items() if b"/pub/doc" not in p and b".txt" not in p
        }
        assert catalog.entries() == wanted
        assert catalog.changes.distinct("path") == ["/kept"]
        assert catalog.sites.find_one()["totals"]["files"] == catalog.files.count_documents({})
        ftpcrawl("sites", "edit", server.site, "--unset=exclude")
        ftpcrawl("crawl")
    assert catalog.entries() == server.expected


def test_a_charset_is_corrected_without_a_recrawl(ftpcrawl, catalog):
    tree = {f"{folder}/軟體.doc".encode("big5"): 1 for folder in ("資料", "私人")}
    with scripted(WithStat, tree) as server:
        ftpcrawl("sites", "add", server.url, "--charset=cp1251", "--exclude=/私人")
        ftpcrawl("crawl")
        server.show(tree | {"資料/新.doc".encode("big5"): 1})
        ftpcrawl("crawl")
    ftpcrawl("sites", "edit", server.site, "--charset=big5")
    assert catalog.changes.distinct("path") == ["/資料/新.doc"]
    assert "/資料" in ftpcrawl("sites", "publish", f"{server.site}/資料").stdout
    (row,) = ftpcrawl("search", "軟體", "--format=jsonl").rows
    assert (row["path"], row["url"]) == (
        "/資料/軟體.doc",
        f"{server.url}/%B8%EA%AE%C6/%B3n%C5%E9.doc",
    )


def test_a_path_may_be_typed_as_it_is_shown(ftpcrawl, catalog):
    def serve(*names):
        server.show({name.encode("gbk"): None if name.endswith("目录") else 1 for name in names})

    with scripted(WithStat) as server:
        serve("x", "课件/旧.ppt", *(f"课件/大目录/{n}" for n in range(100)))
        assert ftpcrawl.list(f"{server.url}/课件").rows[0]["path"].startswith("/课件/")
        ftpcrawl("crawl", server.url, "--charset=gbk")
        serve("x", "课件/新.ppt", "课件/大目录")
        crawl = ftpcrawl("crawl", f"{server.url}/课件", "--charset=gbk")
    assert f"held: {server.site}/课件/大目录: " in crawl.stderr
    ftpcrawl("sites", "confirm", server.site, "/课件/大目录")
    assert ftpcrawl("changes", "--path=/课件/旧.ppt").stdout.endswith("/课件/旧.ppt\t-\n")
    for slip in (["edit", server.site, "--start=/课/a"], ["publish", f"{server.site}/课/a"]):
        assert "has no folder /课/a;" in ftpcrawl("sites", *slip, status=2).stderr
    ftpcrawl("sites", "edit", server.site, "--start=/课件")
    assert catalog.files.count_documents({}) == 101


def test_a_stored_password_is_encrypted_with_a_key_outside(root, ftpcrawl, catalog, tmp_path):
    with FtpServer("pyftpdlib", make_tree(root, {"a": 1})) as server:
        ftpcrawl("crawl", f"ftp://{USER}:{PASSWORD}@{server.site}")
        ftpcrawl("crawl", f"ftp://{USER}:wrong@{server.site}", status=1)
        ftpcrawl("crawl")
        assert PASSWORD not in str(catalog.sites.find_one())
        assert "password: stored" in ftpcrawl("sites", "show", f"{USER}@{server.site}").stdout
        key = tmp_path / "home/key"
        assert stat.S_IMODE(key.stat().st_mode) == 0o600
        text = key.read_text()
        key.unlink()
        assert "another key" in ftpcrawl("crawl", status=1).stderr
        ftpcrawl.environment["FTPCRAWL_KEY"] = text
        ftpcrawl("sites", "check")


def test_check_records_the_state(ftpcrawl, catalog):
    with scripted(Script) as server:
        ftpcrawl("sites", "add", server.url)
        assert ftpcrawl("sites", "check").stdout == f"{server.site}\tonline\t-\n"
    seen = catalog.sites.find_one()["last_seen"]
    assert "offline\tthe connection was refused" in ftpcrawl("sites", "check", status=1).stdout
    assert (catalog.sites.find_one()["state"], catalog.sites.find_one()["last_seen"]) == (
        "offline",
        seen,
    )


def test_pacing(ftpcrawl):
    class Notes(WithStat):
        def do_CWD(self, path):
            entered.setdefault(path, time.monotonic())
            super().do_CWD(path)

    entered = {}
    with scripted(Notes, {f"d{n}": None for n in range(4)}) as server:
        ftpcrawl.list(server.url, "--delay=0.2")
    times = sorted(entered.values())
    assert min(map(float.__sub__, times[1:], times)) > 0.19  # a floor, which load cannot break


def test_a_site_that_was_tried_by_hand_is_scheduled_once_it_is_added(ftpcrawl, catalog):
    with scripted(WithStat) as server:
        ftpcrawl("crawl", server.url)
        catalog.sites.update_one({}, {"$set": {"state": "login"}})  # as a scan may leave it
        ftpcrawl("sites", "add", server.url)
        due = schedule.next_crawl(repository.get(catalog, server.site), now())
        assert due
        ftpcrawl("crawl", f"{server.url}/pub")
        ftpcrawl("crawl", "--depth=0")
        assert schedule.next_crawl(repository.get(catalog, server.site), now()) == due
        ftpcrawl("crawl")
        assert schedule.next_crawl(repository.get(catalog, server.site), now()) > due


def test_what_is_changed_while_a_site_waits_its_turn_holds(ftpcrawl, catalog):
    with (
        scripted(Gated) as first,
        scripted(WithStat, host="127.0.0.2") as removed,
        scripted(WithStat, host="127.0.0.3") as narrowed,
    ):
        for server in (first, removed, narrowed):
            registry.add(catalog, parse_url(server.url).address, Edit(starts=[b"/"]))
        close_gate(first, 1)
        ftpcrawl.environment["FTPCRAWL_MAX_SITES"] = "1"
        process = ftpcrawl.start("ftpcrawl", "crawl")
        assert first.reached.wait(60)
        ftpcrawl("sites", "remove", removed.site)
        ftpcrawl("sites", "edit", narrowed.site, "--start=/pub/doc")
        first.opened.set()
        assert "it has been removed" in ftpcrawl.finish(process, 1).stderr
    assert catalog.sites.distinct("_id") == [first.site, narrowed.site]
    assert catalog.files.distinct("path", {"site": narrowed.site}) == ["/pub/doc/c.pdf"]


@pytest.mark.parametrize(
    ("narrow", "wide"),
    [
        ({"exclude": ["a", "b"]}, {"exclude": ["a"]}),
        ({"include": ["a"]}, {"include": ["a", "b"]}),
        ({"include": ["a"]}, {}),
        ({"depth": 1}, {}),
        ({}, {"follow_links": True}),
        ({}, {"inside": True}),
        ({"inside": True}, {"inside": True, "inside_texts": ["*.x"]}),
    ],
)
def test_settings_that_take_in_more(narrow, wide):
    narrow, wide = Options(**narrow), Options(**wide)
    assert wide.takes_in_more_than(narrow)
    assert not narrow.takes_in_more_than(wide)
    assert not wide.takes_in_more_than(wide)


def test_a_site_that_was_crawled_with_netrc_is_named_by_the_same_url(ftpcrawl, catalog, tmp_path):
    (tmp_path / ".netrc").write_text(f"machine 127.0.0.1 login ann password {PASSWORD}\n")
    with scripted(WithStat, {"a": 7}) as server:
        ftpcrawl("crawl", server.url)
    (row,) = ftpcrawl("du", server.url, "--format=jsonl").rows
    assert (row["site"], row["bytes"]) == (f"ann@{server.site}", 7)
    assert ftpcrawl.search(server.url) == ["a"]
    ftpcrawl("changes", "--site", server.url)

    anonymous = f"ftp://anonymous@{server.site}"
    ftpcrawl("sites", "add", anonymous)
    for command in (["du"], ["changes", "--site"], ["sites", "remove"]):
        assert "put anonymous@ or ann@" in ftpcrawl(*command, server.url, status=2).stderr
    ftpcrawl("sites", "remove", anonymous)
    assert catalog.sites.distinct("_id") == [f"ann@{server.site}"]
