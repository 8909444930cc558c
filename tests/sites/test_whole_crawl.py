"""Removals are judged over the whole crawl, and a listing in doubt deletes nothing at once."""

import itertools
import os
import posixpath
from datetime import timedelta
from pathlib import Path

import pytest

from ftpcrawl.catalog.db import bulk
from ftpcrawl.catalog.sites import repository
from ftpcrawl.catalog.writing.writer import Writer
from ftpcrawl.config.categories import Categories
from ftpcrawl.model.clock import now
from ftpcrawl.model.entries import Entry
from ftpcrawl.model.listings import Directory, Listing
from ftpcrawl.model.spool import EntrySpool
from ftpcrawl.operations.sites import registry
from tests.support.scripted import Gated, Script, Uneven, close_gate, scripted
from tests.support.servers import FtpServer
from tests.support.stored import store_files
from tests.support.trees import make_tree, on_disk


def files(folders, count, name="f"):
    return {f"{folder}/{name}{n}": 1 for folder in folders for n in range(count)}


def named(pattern, count):
    return [pattern % n for n in range(count)]


def crawl(catalog, tree, **how):
    """Store the tree, and return the paths of the files that the catalogue then has."""
    store_files(catalog, "site", tree, **how)
    return set(catalog.files.distinct("path"))


def paths(tree):
    return {path for path, size in tree.items() if size}


def held(catalog):
    return set(catalog.directories.distinct("path", {"empty_since": {"$exists": True}}))


OTHERS = files(["/others"], 60)
FOUR = named("/d%d", 4)
FULL, EMPTIED = OTHERS | files(FOUR, 30), OTHERS | dict.fromkeys(FOUR)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (FULL, EMPTIED),
        (FULL, OTHERS | files(FOUR, 1)),
        (FULL, OTHERS | files(FOUR, 3, ".keep")),
        (FULL, EMPTIED | files(["/new"], 20)),
        (FULL, dict.fromkeys(FOUR) | files(["/others"], 80, "rolled")),
        (OTHERS | files(named("/d%d/sub", 4), 30), EMPTIED),
        (OTHERS | files(named("/d%d", 25), 4), OTHERS | dict.fromkeys(named("/d%d", 25))),
        (OTHERS | files(["/d0"], 100) | files(["/d1"], 30), EMPTIED),
        (files(FOUR, 2), dict.fromkeys(FOUR)),
    ],
    ids=[
        *("emptied", "one file left", "placeholders", "a little is new", "another rolls over"),
        *("subfolders", "a few files each", "one large", "all of a small site"),
    ],
)
def test_small_losses_that_add_up_are_held(before, after, catalog):
    crawl(catalog, before)
    stay = {path for path in paths(before) if not path.startswith("/others")}
    assert stay <= crawl(catalog, after)
    assert stay <= crawl(catalog, after)
    registry.confirm(catalog, repository.get(catalog, "site"))
    assert crawl(catalog, after) == paths(after)
    assert (set(catalog.statuses().values()), held(catalog)) == ({"complete"}, set())
    assert catalog.sites.find_one()["totals"]["files"] == len(paths(after))
    removed = catalog.changes.distinct("path", {"change": "removed", "type": "file"})
    assert set(removed) == paths(before) - paths(after)


@pytest.mark.parametrize(
    "after",
    [
        OTHERS | files(FOUR, 4),
        OTHERS | files(FOUR, 30, "next"),
        OTHERS | files(named("/renamed%d", 4), 30),
        OTHERS | files(named("/others/d%d", 4), 30),
        EMPTIED | files(named("/next%d", 4), 25, "next"),
        EMPTIED | files(FOUR[:1], 30),
    ],
    ids=["churn", "rolled over", "renamed", "moved", "rolled over to new folders", "under 100"],
)
def test_ordinary_changes_need_no_operator(after, catalog):
    crawl(catalog, FULL)
    assert crawl(catalog, after) == paths(after)
    assert set(catalog.statuses().values()) == {"complete"}


def test_each_held_folder_has_its_own_way_out(catalog):
    crawl(catalog, FULL)
    crawl(catalog, EMPTIED)
    registry.confirm(catalog, repository.get(catalog, "site"), b"/d0")
    week_ago = {"$set": {"empty_since": now() - timedelta(days=7)}}
    catalog.directories.update_one({"path": "/d1"}, week_ago)
    for _ in range(2):
        assert crawl(catalog, EMPTIED | files(["/d2"], 30)) == paths(OTHERS | files(FOUR[2:], 30))
    assert held(catalog) == {"/d3"}


class CrashError(Exception):
    pass


@pytest.mark.long
@pytest.mark.parametrize(
    ("after", "expected"),
    [(EMPTIED, FULL), (EMPTIED | files(["/new"], 90), None)],
    ids=["held", "rolled over"],
)
def test_a_crash_at_any_write_neither_loses_nor_skips_the_judgement(
    after, expected, catalog, monkeypatch
):
    left, real = [0], bulk._in_slices

    def crash_when_due(function, collection, items):
        items = list(items)
        left[0] -= bool(items)
        if items and left[0] == 0:
            real(function, collection, items[:1])
            raise CrashError
        real(function, collection, items)

    monkeypatch.setattr(bulk, "_in_slices", crash_when_due)
    for step in itertools.count(1):
        for collection in (catalog.sites, catalog.directories, catalog.files):
            collection.delete_many({})
        crawl(catalog, FULL)
        left[0] = step
        try:
            crawl(catalog, after)
        except CrashError:
            complete = catalog.directories.distinct("path", {"status": "complete"})
            stale = set(catalog.files.distinct("path")) - paths(after)
            assert set(complete).isdisjoint(map(posixpath.dirname, stale))
            assert crawl(catalog, after, may_resume=True) == paths(expected or after), step
        else:
            break
    assert step > 3


def test_what_an_interrupted_crawl_added_still_counts(catalog, monkeypatch):
    after, end = EMPTIED | files(["/new"], 90), Writer.end
    crawl(catalog, FULL)
    with monkeypatch.context() as patch:
        patch.setattr(Writer, "settle_losses", lambda *_: None)
        patch.setattr(Writer, "end", lambda *all_, is_finished: end(*all_, is_finished=False))
        crawl(catalog, after)
    assert crawl(catalog, after, may_resume=True) == paths(after)


def test_a_resumed_crawl_judges_what_was_listed_before_the_kill(ftpcrawl, catalog):
    deep = {"z/" * 6 + "f": 1}
    with scripted(Gated, files(named("d%d", 4), 30) | {"d0/sub/f": 1} | deep) as server:
        close_gate(server, 1_000)
        ftpcrawl("crawl", server.url)
        listings = len(server.listed)
        server.show(dict.fromkeys(named("d%d", 4)) | deep)
        close_gate(server, listings - 2)
        process = ftpcrawl.start("ftpcrawl", "crawl")
        assert server.reached.wait(60)
        process.kill()
        ftpcrawl.finish(process, status=None)
        server.opened.set()
        assert (catalog.statuses()["/d0"], held(catalog)) == ("pending", set())
        log = ftpcrawl("crawl").stderr
    assert ("resuming" in log, log.count("held: "), "denied" in log) == (True, 4, False)
    assert catalog.files.count_documents({}) == 122


def test_a_folder_that_aioftp_cannot_read_keeps_its_entries(root, ftpcrawl, catalog):
    make_tree(root, {"a": 1, "shut/b": 1, "shut/sub/c": 1, "blind/d": 1})
    with FtpServer("aioftp", root) as server:
        ftpcrawl("crawl", server.url)
        before = catalog.entries()
        os.utime(root / "shut", (0, 86_400))
        (root / "shut").chmod(0o000)
        (root / "blind/d").unlink()
        for _ in range(2):
            assert ftpcrawl("crawl").stderr.count("held: ") == 2
            assert catalog.entries() == before
        (root / "shut").chmod(0o755)
        ftpcrawl("sites", "confirm", server.site, "/blind")
        assert ftpcrawl("crawl").stderr == ""
    assert catalog.entries() == on_disk(root)


def test_a_new_time_of_the_folder_is_a_second_sign_that_it_is_empty(ftpcrawl, catalog):
    class Dated(Script):
        def line(self, name, size):
            line = super().line(name, size)
            return line.replace(b"2020", b"2021") if name in self.server.modified else line

    with scripted(Dated, {"a": 1, "emptied/b": 1, "blind/c": 1}) as server:
        server.modified = []
        ftpcrawl("crawl", server.url)
        server.show({"a": 1, "emptied": None, "blind": None})
        server.modified = [b"emptied"]
        assert f"held: {server.site}/blind: " in ftpcrawl("crawl").stderr
    assert catalog.files.distinct("path") == ["/a", "/blind/c"]


class Cutting(Script):
    """Ends no listing with a reply but that of /a, and `cuts` some of those of /a/d."""

    def transfer(self, lines):
        self.reply("150 Here it comes")
        is_cut = self.cwd == b"/a/d" and next(self.server.cuts, False)
        self.send_data(lines[:-1] if is_cut else lines)
        if self.server.replies and self.cwd == b"/a":
            self.reply("226 Done")


@pytest.mark.long
def test_a_listing_with_no_reply_deletes_only_when_the_next_crawl_agrees(ftpcrawl, catalog):
    with scripted(Cutting, files(["a/d"], 5)) as server:
        server.replies, server.cuts = False, iter([True])
        ftpcrawl("crawl", server.url)
        assert catalog.entries() == server.expected
        server.cuts = itertools.repeat(True)
        assert "held: " in ftpcrawl("crawl").stderr
        assert catalog.entries() == server.expected
        ftpcrawl("crawl")
    assert (catalog.files.count_documents({}), catalog.statuses()["/a/d"]) == (4, "complete")


def test_a_listing_that_lacks_the_reply_which_another_had_is_partial(ftpcrawl):
    with scripted(Cutting, files(["a/d"], 5)) as server:
        server.replies, server.cuts = True, itertools.repeat(True)
        assert f"partial: {server.site}/a/d: " in ftpcrawl.list(server.url, status=1).stderr


def test_followed_links_that_are_refused_together_are_held(ftpcrawl, catalog):
    with scripted(Uneven, {"pub/a": 1} | files(named("d%d", 4), 30)) as server:
        server.links = {b"/pub/%d" % n: b"/d%d" % n for n in range(4)}
        ftpcrawl("crawl", f"{server.url}/pub", "--follow-links")
        server.show({"pub/a": 1})
        ftpcrawl("crawl", "--follow-links")
        assert catalog.files.count_documents({"type": "file"}) == 121
        ftpcrawl("sites", "confirm", server.site)
        ftpcrawl("crawl", "--follow-links")
    assert catalog.files.count_documents({"type": "file"}) == 1


def test_a_listing_that_comes_in_chunks_is_judged_whole(catalog):
    def store_in_chunks(entries):
        listing = Listing(Directory(b"/"), spool=EntrySpool())
        listing.spool.add(entries)
        writer = Writer(catalog, Categories(Path("/nonexistent")), None)
        session = writer.begin(writer.leases.take("site"), "scope", may_resume=False)
        for chunk in listing.chunks(2):
            writer.write([(session, chunk, None)])
        writer.settle_losses(session)
        writer.end(session, lambda site: site, is_finished=True)
        return catalog.files.count_documents({}), catalog.statuses()["/"]

    top = [Entry(b"f%d" % n, "file", 1, None, None) for n in range(5)]
    folders = [Entry(b"d%d" % n, "dir", None, None, None) for n in range(4)]
    crawl(catalog, files([""], 5) | files(FOUR, 30))
    assert store_in_chunks(top) == (125, "partial")
    assert store_in_chunks(top[1:] + folders[1:]) == (94, "complete")


def test_a_folder_that_ls_could_not_read_keeps_its_entries(ftpcrawl, catalog, tmp_path):
    def section(path, *names):
        lines = (f"{'d' if len(n) > 1 else '-'}rwxr-xr-x 1 a b 1 Jan  1  2020 {n}\n" for n in names)
        return f"{path}:\ntotal 0\n{''.join(lines)}\n"

    top = section(".", "a", "shut", "emptied")
    for rest in (
        section("./shut", "b") + section("./emptied", "c"),
        "./shut:\n\n" + section("./emptied"),
    ):
        (tmp_path / "ls-lR").write_text(top + rest)
        ftpcrawl("import", "127.0.0.1:1", "ls-lR")
    assert catalog.files.distinct("path") == ["/a", "/shut/b"]
