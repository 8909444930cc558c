"""A site's record tells the truth: its state, its address, its folders and its crawls."""

import os
from collections import Counter
from dataclasses import replace
from datetime import timedelta

import pytest

from ftpcrawl.catalog.jobs.crawls import CrawlRecord
from ftpcrawl.catalog.sites import repository
from ftpcrawl.config.options import Options
from ftpcrawl.model.clock import now
from ftpcrawl.model.sites.site import CrawlResult
from ftpcrawl.model.urls import Address
from ftpcrawl.operations.sites import proposals
from ftpcrawl.walk import report
from tests.support.scripted import WIDE, Gated, Uneven, close_gate, scripted
from tests.support.servers import PASSWORD, USER, FtpServer
from tests.support.stored import store_files
from tests.support.trees import make_tree
from tests.web.test_admin import press


def shown(ftpcrawl, site):
    return ftpcrawl("sites", "show", site, "--format=jsonl").rows[0]


def test_each_state_has_its_own_reason(ftpcrawl, catalog):
    with scripted(Uneven) as server:
        site, server.password = f"ann@{server.site}", b"right"
        ftpcrawl("crawl", f"ftp://ann:right@{server.site}")
        ftpcrawl("crawl", f"ftp://ann:slip@{server.site}", status=1)
        assert catalog.sites.find_one()["state"] == "online"
        good, server.password = catalog.sites.find_one()["last_success"], b"changed"
        ftpcrawl("crawl", status=1)
        refused = shown(ftpcrawl, site)
        assert (refused["state"], "530 Wrong" in refused["reason"]) == ("refused", True)
        assert catalog.sites.find_one()["last_success"] == good
        ftpcrawl("sites", "edit", f"ftp://ann:changed@{server.site}")
        assert (shown(ftpcrawl, site)["state"], shown(ftpcrawl, site)["reason"]) == ("online", None)
    ftpcrawl("crawl", "127.0.0.1/32", f"--ports={server.port}")
    (row,) = ftpcrawl("sites", "list", "--format=jsonl").rows
    assert (row["state"], row["reason"]) == ("offline", "it did not answer a scan")


def test_a_scan_offers_a_move_and_the_move_rewrites_no_entry(ftpcrawl, catalog, website):
    tree = {"pub/talk.pdf": 7, "pub/notes.doc": 8}
    with scripted(Uneven, tree, host="127.0.0.2") as old:
        ftpcrawl("crawl", f"{old.url}/pub", f"ftp://ann:secret@{old.site}", "--exclude=*.tmp")
        old.show(tree | {"pub/news": 1})
        ftpcrawl("crawl")
    ftpcrawl("sites", "publish", f"{old.site}/pub")
    files = list(catalog.files.find().sort("_id"))
    with scripted(Uneven, tree | {"pub/news": 1}, old.port, "127.0.0.3") as new:
        offer = ftpcrawl("crawl", "127.0.0.2-3", f"--ports={old.port}").stderr
        assert f"`ftpcrawl sites move {old.site} {new.site}`" in offer
        assert f"`ftpcrawl sites move ann@{old.site} ann@{new.site}`" in offer
        assert b"PASS secret" not in new.commands

        ftpcrawl("sites", "move", old.site, new.site)
        operator = website.operator()
        press(operator, operator.get(f"/admin/edit?id=ann@{old.site}"), address="127.0.0.3")
        ftpcrawl("crawl")
        assert b"PASS secret" in new.commands
        assert (
            f"{new.url}/pub/news"
            in ftpcrawl("get", f"{old.site}/pub", "--dry-run", "--format=jsonl").stdout
        )
    assert list(catalog.files.find().sort("_id")) == files
    (hit,) = website.visitor.search("talk")["hits"]
    assert (hit["site"], hit["url"]) == (old.site, f"{new.url}/pub/talk.pdf")
    assert ftpcrawl("changes", "--site", new.url, "--format=urls").stdout == f"{new.url}/pub/news\n"

    with scripted(Uneven, {"other.iso": 1}, old.port, "127.0.0.2"):
        ftpcrawl("crawl", old.url)
    assert catalog.files.find_one({"name": "other.iso"})["site"] == f"{old.site}~2"
    assert (
        ftpcrawl.search(f"site:{old.site}~2") == ftpcrawl.search(f"site:{old.url}") == ["other.iso"]
    )
    assert [shown(ftpcrawl, name)["site"] for name in (old.site, old.url)] == [
        old.site,
        f"{old.site}~2",
    ]
    assert "is at that address" in ftpcrawl("sites", "move", old.site, old.site, status=2).stderr
    assert "Another account" in ftpcrawl("sites", "move", old.site, "bob@x", status=2).stderr


def test_a_folder_typed_as_text_is_found_on_a_server_never_crawled(
    ftpcrawl, catalog, website, root
):
    shared = os.fsdecode("资料/".encode() + "我的共享".encode("gbk"))
    make_tree(root, {f"{shared}/a.pdf": 1, "资料/b.pdf": 1})
    with FtpServer("proftpd", root) as server:
        login = {"address": f"{server.site}/资料/我的共享", "user": USER, "password": PASSWORD}
        website.visitor.submit("/propose", **login)
        (proposal,) = proposals.waiting(catalog)
        website.operator().submit("/admin/proposals", proposal=proposal.id, action="publish")
        ftpcrawl("sites", "add", server.url, "--charset=gbk")
        said = ftpcrawl("sites", "publish", f"{server.site}/资料/我的共享").stderr
        assert "Visitors see nothing of /资料/我的共享 yet" in said
        ftpcrawl("crawl")
        hits = website.visitor.search("pdf")["hits"]
        assert [hit["path"] for hit in hits] == ["/资料/我的共享/a.pdf"] * 2
        assert [website.visitor.get(hit["download_url"]).content for hit in hits] == [b"\0"] * 2


def test_a_folder_under_an_unlistable_parent_can_be_published(ftpcrawl, catalog, website, root):
    make_tree(root, {"home/ann/a.pdf": 1, "home/bob/b.pdf": 1, "x": 1})
    with FtpServer("vsftpd", root) as server:
        ftpcrawl("crawl", server.url)
        (root / "home").chmod(0o111)
        ftpcrawl("crawl")
        assert "see nothing" in ftpcrawl("sites", "publish", f"{server.site}/home/ann").stderr
        ftpcrawl("crawl", f"{server.url}/home/ann")
        make_tree(root, {"home/ann/new.pdf": 1})
        ftpcrawl("crawl")
        assert website.visitor.paths("pdf") == ["/home/ann/a.pdf", "/home/ann/new.pdf"]
        assert website.visitor.get(f"/download/{server.site}/home/ann/a.pdf").status_code == 200
    assert "/home/ann" in website.visitor.get(f"/browse/{server.site}/home").text


def test_what_is_typed_with_a_site_or_range_is_not_ignored(ftpcrawl, catalog):
    ftpcrawl("sites", "add", "127.0.0.1:1")
    ftpcrawl("sites", "edit", "ftpes://127.0.0.1:1")
    ftpcrawl("sites", "edit", "127.0.0.1:1", "--depth=3")
    assert catalog.sites.find_one()["scheme"] == "ftpes"
    refusal = ftpcrawl("ranges", "add", "127.1.0.0/16", "--ports=1-2000", status=2).stderr
    assert ("too many" in refusal, catalog.database.ranges.find_one()) == (True, None)


def test_dropping_an_exclude_never_ends_in_a_false_complete(ftpcrawl, catalog):
    def crawl_until_gate():
        close_gate(server, 150)
        process = ftpcrawl.start("ftpcrawl", "crawl", server.url)
        assert server.reached.wait(60)
        return process

    with scripted(Gated, dict(list(WIDE.items())[:300])) as server:
        (killed := crawl_until_gate()).kill()
        ftpcrawl.finish(killed, status=None)
        server.opened.set()
        catalog.sites.update_one({}, {"$set": {"unfinished.began": now() - timedelta(minutes=130)}})
        close_gate(server, 30)
        resumed = ftpcrawl.start("ftpcrawl", "crawl", server.url)
        assert "its oldest listing is 2 h 10 min old" in resumed.stderr.readline()
        resumed.kill()
        ftpcrawl.finish(resumed, status=None)
        server.opened.set()

        ftpcrawl("sites", "edit", server.site, "--exclude=file")
        running = crawl_until_gate()
        ftpcrawl("sites", "edit", server.site, "--unset=exclude")
        server.opened.set()
        assert "\tincomplete\t" in ftpcrawl.finish(running, status=1).stdout
        assert "Every directory" not in ftpcrawl("sites", "show", server.site).stdout

        (killed := crawl_until_gate()).kill()
        ftpcrawl.finish(killed, status=None)
        server.opened.set()
        ftpcrawl("sites", "edit", server.site, "--exclude=/a1")
        ftpcrawl("sites", "edit", server.site, "--unset=exclude")
        ftpcrawl("crawl")
    assert catalog.entries() == server.expected


def test_the_record_of_a_run_does_not_grow_with_its_sites(catalog):
    record = CrawlRecord(catalog, None)
    for number in range(30):
        record.add_site(
            f"s{number}", CrawlResult("done", None, report.counts(Counter()), now(), record.id)
        )
    assert (len(catalog.crawls.find_one()["sites"]), catalog.site_crawls.count_documents({})) == (
        20,
        30,
    )


def test_sizes_that_add_up_past_64_bits(ftpcrawl, catalog):
    with scripted(Uneven, {f"d{n // 2}/f{n}": 2**63 - 1 for n in range(4)}) as server:
        ftpcrawl("crawl", server.url)
    assert shown(ftpcrawl, server.site)["bytes"] == 2**63 - 1


def test_a_change_is_worked_out_again_if_another_came_between(catalog):
    store_files(catalog, "a", {"/f": 1})
    rivals = [lambda: repository.register(catalog, Address("a", scheme="ftpes"), lambda site: site)]

    def describe(site):
        while rivals:
            rivals.pop()()
        return replace(site, description=site.address.scheme)

    assert repository.change(catalog, "a", describe).description == "ftpes"


@pytest.mark.parametrize(
    ("uri", "setting", "name"),
    [
        ("mongodb://h", "", "ftpcrawl"),
        ("mongodb://h/?w=1", "", "ftpcrawl"),
        ("mongodb://u:p%2Fw@h,i/files?authSource=admin", "", "files"),
        ("mongodb+srv://h/files", "", "files"),
        ("mongodb://h/admin", "", "ftpcrawl"),
        ("mongodb://h/files", "ftpcrawl", "ftpcrawl"),
    ],
)
def test_the_name_of_the_database(uri, setting, name):
    assert Options(mongo_uri=uri, mongo_database=setting).database_name == name


def test_the_database_in_the_uri_is_used(ftpcrawl, catalog):
    name = ftpcrawl.environment.pop("FTPCRAWL_MONGO_DATABASE")
    uri = ftpcrawl.environment["FTPCRAWL_MONGO_URI"]
    ftpcrawl.environment["FTPCRAWL_MONGO_URI"] = f"{uri.rpartition('/')[0]}/{name}"
    ftpcrawl("sites", "add", "127.0.0.1:1")
    assert catalog.sites.distinct("_id") == ["127.0.0.1:1"]
