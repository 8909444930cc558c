"""Kills, interrupts, rival processes and a database that goes away."""

import os
import random
import signal
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from ftpcrawl.catalog import feed
from ftpcrawl.catalog.database import open_catalog
from ftpcrawl.catalog.db import bulk
from ftpcrawl.catalog.db.embedded.server import EmbeddedServer
from ftpcrawl.catalog.sites import repository
from ftpcrawl.catalog.sites.leases import Leases
from ftpcrawl.catalog.writing.writer import Writer
from ftpcrawl.config.categories import Categories
from ftpcrawl.config.options import Options
from ftpcrawl.model.entries import Entry
from ftpcrawl.model.listings import Directory, Listing
from tests.conftest import stored_entries
from tests.support.scripted import MEDIUM, WIDE, Gated, close_gate, scripted
from tests.support.stored import store, store_files
from tests.support.trees import listed_again

pytestmark = pytest.mark.long


def crawl_until(ftpcrawl, server, listings):
    close_gate(server, listings)
    process = ftpcrawl.start("ftpcrawl", "crawl", server.url)
    assert server.reached.wait(60)
    return process


def test_the_same_command_carries_on_after_any_kill(ftpcrawl, catalog):
    chance, runs = random.Random(4), []
    with scripted(Gated, WIDE) as server:
        for ending in (signal.SIGKILL, signal.SIGINT, signal.SIGKILL, signal.SIGKILL):
            process = crawl_until(ftpcrawl, server, chance.randint(200, 330))
            process.send_signal(ending)
            ftpcrawl.finish(process, status=1 if ending == signal.SIGINT else -ending)
            server.opened.set()
            runs.append(server.listed)
        server.listed = []
        assert "resuming" in ftpcrawl("crawl", server.url).stderr
        assert max(listed_again([*runs, server.listed])) < len(server.directories) / 10
        assert catalog.entries() == server.expected
        assert set(catalog.statuses().values()) == {"complete"}
        assert catalog.changes.count_documents({}) == 0
        server.listed = []
        ftpcrawl("crawl", server.url)
    assert set(server.listed) == set(server.directories)


def test_an_unchanged_recrawl_resumes_too(ftpcrawl, catalog):
    with scripted(Gated, WIDE) as server:
        first = crawl_until(ftpcrawl, server, 1)
        server.opened.set()
        ftpcrawl.finish(first)
        second = crawl_until(ftpcrawl, server, 800)
        second.kill()
        ftpcrawl.finish(second, status=-signal.SIGKILL)
        server.opened.set()
        earlier, server.listed = set(server.listed), []
        assert "resuming" in ftpcrawl("crawl", server.url).stderr
    assert len(earlier & set(server.listed)) < len(server.directories) / 10
    assert earlier | set(server.listed) == set(server.directories)
    assert catalog.progress.count_documents({}) == 0


def test_a_lease_keeps_a_second_process_off(ftpcrawl, catalog):
    with scripted(Gated) as server:
        first = crawl_until(ftpcrawl, server, 4)
        assert f"process {first.pid} on " in ftpcrawl("crawl", server.url, status=1).stderr
        server.opened.set()
        ftpcrawl.finish(first)
    assert catalog.entries() == server.expected


def test_a_writer_that_lost_its_lease_stops_and_leaves_its_work_to_be_redone(ftpcrawl, catalog):
    with scripted(Gated, MEDIUM) as server:
        process = crawl_until(ftpcrawl, server, 100)
        thief = {
            "owner": "other",
            "host": "far",
            "pid": 1,
            "renewed": datetime(2020, 1, 1, tzinfo=UTC),
        }
        catalog.sites.update_one({}, {"$set": {"lease": thief}})
        server.opened.set()
        assert "taken over" in ftpcrawl.finish(process, status=1).stderr
        assert list(catalog.statuses().values()).count("complete") <= 100
        ftpcrawl("crawl", server.url)  # that lease has expired
    assert catalog.entries() == server.expected


def test_the_crawl_restarts_the_database_or_fails_and_can_resume(ftpcrawl):
    options = Options(home=ftpcrawl.environment["FTPCRAWL_HOME"])
    mongod = EmbeddedServer(options)
    with scripted(Gated, MEDIUM) as server:
        ftpcrawl.environment["FTPCRAWL_DATABASE_WAIT"] = "0"
        impatient = crawl_until(ftpcrawl, server, 150)
        os.kill(mongod.pid(), signal.SIGKILL)
        server.opened.set()
        assert "could not be stored" in ftpcrawl.finish(impatient, status=1).stderr

        del ftpcrawl.environment["FTPCRAWL_DATABASE_WAIT"]
        patient = crawl_until(ftpcrawl, server, 150)
        os.kill(mongod.pid(), signal.SIGKILL)
        server.opened.set()
        assert "Waiting for it" in ftpcrawl.finish(patient).stderr
    with open_catalog(options) as catalog:
        assert stored_entries(catalog) == server.expected


class CrashError(Exception):
    pass


def crawl_directly(catalog, tree):
    listings = {
        path: [Entry(n, "file" if size else "dir", size, None, None) for n, size in names.items()]
        for path, names in tree.items()
    }
    store(catalog, "site", listings, may_resume=True, step=1)


@pytest.mark.parametrize("then", ["before", "after"])
def test_a_crash_between_any_two_writes_leaves_no_false_digest(then, catalog, monkeypatch):
    trees = {
        "before": {b"/": {b"f": 1, b"d": None}, b"/d": {b"e": None}, b"/d/e": {b"g": 2}},
        "after": {b"/": {b"f": 5, b"d": 6, b"n": None}, b"/n": {b"h": 7}},
    }
    expected = {
        (path.rstrip(b"/") + b"/" + name): ("file", size) if size else ("dir", None)
        for path, names in trees[then].items()
        for name, size in names.items()
    }
    left, real = [0], bulk._in_slices

    def crash_when_due(*arguments):
        left[0] -= 1
        if left[0] == 0:
            raise CrashError
        real(*arguments)

    monkeypatch.setattr(bulk, "_in_slices", crash_when_due)
    for step in range(1, 100):
        crawl_directly(catalog, trees["before"])
        left[0] = step
        try:
            crawl_directly(catalog, trees["after"])
        except CrashError:
            crawl_directly(catalog, trees[then])
            assert catalog.entries() == expected, step
        else:
            break
    assert step > 12


def test_a_write_that_is_repeated_after_a_lost_reply_hides_no_later_one(catalog, monkeypatch):
    publish, write, seen = Leases.publish, Writer.write, []

    def lose_the_reply(*arguments):
        publish(*arguments)
        raise CrashError

    def write_twice(writer, listings):
        published = catalog.sites.find_one()["revision"]
        monkeypatch.setattr(Leases, "publish", lose_the_reply)
        with pytest.raises(CrashError):
            write(writer, listings)
        monkeypatch.setattr(Leases, "publish", publish)
        write(writer, listings)
        seen.extend(feed.changed(catalog, repository.get(catalog, "site"), published))

    monkeypatch.setattr(Writer, "write", write_twice)
    crawl_directly(catalog, {b"/": {b"d": None}, b"/d": {b"e": None}, b"/d/e": {b"f": 1}})
    assert seen == [b"/", b"/d", b"/d/e"]


def test_many_small_removals_make_no_large_command(catalog, monkeypatch):
    monkeypatch.setattr(bulk, "STEP", 10)
    kept = {f"/d{number}/kept": 1 for number in range(8)}
    store_files(catalog, "a", kept | {f"{path}{n}": 1 for path in kept for n in range(9)})
    delete, sizes = catalog.files.delete_many, []

    def measured(selector):
        sizes.append(len(selector["_id"]["$in"]))
        delete(selector)

    monkeypatch.setattr(catalog.files, "delete_many", measured)
    store_files(catalog, "a", kept)
    assert (max(sizes), sum(sizes)) == (10, 72)


def test_failed_tries_do_not_keep_an_old_crawl_resumable(ftpcrawl, catalog):
    with scripted(Gated, MEDIUM) as server:
        process = crawl_until(ftpcrawl, server, 100)
        process.kill()
        ftpcrawl.finish(process, status=-signal.SIGKILL)
        server.opened.set()
    earlier = datetime.now(UTC).replace(microsecond=0) - timedelta(hours=23)
    catalog.sites.update_one({}, {"$set": {"unfinished.active": earlier}})
    ftpcrawl("crawl", server.url, "--retries=0", status=1)
    assert catalog.sites.find_one()["unfinished"]["active"] == earlier


def test_only_a_listing_keeps_a_crawl_resumable(catalog):
    store_files(catalog, "a", {"/d/f": 1})
    writer = Writer(catalog, Categories(Path("/nonexistent")), None)
    session = writer.begin(writer.leases.take("a"), "scope", may_resume=True)
    for status, is_resumed in (("complete", True), ("failed", False)):
        long_ago = datetime.now(UTC) - timedelta(days=2)
        catalog.sites.update_one({}, {"$set": {"unfinished.active": long_ago}})
        writer.write([(session, Listing(Directory(b"/d"), status), None)])
        again = writer.begin(repository.get(catalog, "a"), "scope", may_resume=True)
        assert again.is_resumed == is_resumed
