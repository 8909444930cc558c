"""Stored entries are given up only on good evidence."""

import pytest

from ftpcrawl.operations.sites import registry
from ftpcrawl.operations.sites.edits import Edit
from tests.support.scripted import TREE, WIDE, Gated, Script, Uneven, close_gate, scripted


def test_a_slip_in_the_only_start_is_refused(ftpcrawl, catalog):
    with scripted(Uneven) as server:
        server.links = {b"/pub/latest": b"/nowhere"}
        ftpcrawl("crawl", f"{server.url}/pub")
        before = catalog.entries()
        ftpcrawl("sites", "edit", server.site, "--start=/pub/latest", status=2)
        refusal = ftpcrawl("sites", "edit", server.site, "--start=/Pub", "--depth=1", status=2)
        assert "has no folder /Pub" in refusal.stderr
        assert (catalog.entries(), catalog.sites.find_one()["settings"]) == (before, {})
        ftpcrawl("crawl", f"{server.url}/src/p1")
    ftpcrawl("sites", "edit", server.site, "--start=/src/p1")
    assert catalog.files.distinct("path") == ["/src/p1/doc/f1.c"]


def test_a_plain_crawl_leaves_what_is_below_a_link_while_that_leads_there(ftpcrawl, catalog):
    tree = {"pub/x": 1, "far/a.iso": 1, "near/b.iso": 1, "gone/c.iso": 1}
    with scripted(Uneven, tree) as server:
        server.links = {b"/pub/" + name: b"/" + name for name in (b"far", b"near", b"gone")}
        ftpcrawl("crawl", f"{server.url}/pub", "--follow-links")
        server.show(tree | {"pub/y": 1})
        ftpcrawl("crawl")
        assert ftpcrawl.search("iso") == ["a.iso", "b.iso", "c.iso"]
        server.links[b"/pub/near"] = b"/elsewhere"
        ftpcrawl("crawl")
        assert ftpcrawl.search("iso") == ["a.iso", "c.iso"]
        server.show({"pub/x": 1, "far/a.iso": 1})
        ftpcrawl("crawl", "--follow-links")
    assert ftpcrawl.search("iso") == ["a.iso"]


@pytest.mark.parametrize(
    "left", ["disk/.placeholder", "disk/NOT_MOUNTED.txt", "README", "disk/System/x"]
)
def test_a_large_folder_that_keeps_next_to_nothing_is_held(left, ftpcrawl, catalog):
    with scripted(Uneven, {"x.iso": 1} | {f"disk/f{n}": 1 for n in range(150)}) as server:
        ftpcrawl("crawl", server.url)
        server.show({"x.iso": 1, left: 1})
        assert "held: " in ftpcrawl("crawl").stderr
        assert (
            catalog.files.count_documents({}) == catalog.sites.find_one()["totals"]["files"] == 152
        )
        ftpcrawl("sites", "confirm", server.site)
        ftpcrawl("crawl")
    assert catalog.entries() == server.expected


def test_a_folder_on_a_share_that_is_down_is_not_empty(ftpcrawl, catalog):
    class ShareIsDown(Script):
        def transfer(self, lines):
            reply = self.server.replies.get(self.cwd)
            return self.reply(reply) if reply else super().transfer(lines)

    with scripted(ShareIsDown) as server:
        server.replies = {}
        ftpcrawl("crawl", server.url)
        server.replies = {
            b"/pub": "550 The network path was not found. ",
            b"/src/p1": "550 Volume not found",
            b"/src/p2": "550 The drive is empty",
            b"/src/p3/doc": "550 No files found.",
        }
        ftpcrawl("crawl", status=1)
    assert catalog.files.count_documents({}) == len([s for s in TREE.values() if s is not None]) - 1
    assert catalog.statuses()["/pub"] == "failed"


def test_a_stock_server_at_the_address_deletes_nothing(ftpcrawl, catalog):
    with scripted(Uneven) as server:
        ftpcrawl("crawl", server.url)
        before, server.greeting = catalog.entries(), "220 (vsFTPd 3.0.3)"
        server.show({"pub": None})
        ftpcrawl("crawl", status=1)
    assert (catalog.sites.find_one()["state"], catalog.entries()) == ("replaced", before)


def test_a_move_does_not_remove_another_site_that_a_scan_found(ftpcrawl, catalog):
    with scripted(Uneven) as server:
        ftpcrawl("crawl", "127.0.0.1/32", f"--ports={server.port}")
    ftpcrawl("sites", "add", "127.0.0.9")
    assert "remove it first" in ftpcrawl("sites", "move", "127.0.0.9", server.site, status=2).stderr
    assert catalog.entries() == server.expected


def test_a_site_can_be_removed_and_added_again_during_its_crawl(ftpcrawl, catalog):
    with scripted(Gated, dict(list(WIDE.items())[:60])) as server:
        close_gate(server, 30)
        crawl = ftpcrawl.start("ftpcrawl", "crawl", server.url)
        assert server.reached.wait(60)
        (site,) = registry.all_sites(catalog)
        registry.remove(catalog, site)
        registry.add(catalog, site.address, Edit(starts=[b"/"]))
        server.opened.set()
        ftpcrawl.finish(crawl, status=None)
        ftpcrawl("crawl")
    assert catalog.entries() == server.expected
