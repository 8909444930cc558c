"""A site as of an earlier time is exactly what it then was, or the time is refused."""

from dataclasses import replace
from datetime import timedelta

import pytest

from ftpcrawl.catalog.entries.documents import entry_id
from ftpcrawl.catalog.entries.stored_tree import StoredTree
from ftpcrawl.catalog.past import moments, recording, versions
from ftpcrawl.catalog.sites import repository
from ftpcrawl.catalog.watches.expiry import expire
from ftpcrawl.errors import FtpcrawlError, UsageError
from ftpcrawl.model.clock import now
from ftpcrawl.model.entries import Entry
from ftpcrawl.operations.changes import selection
from ftpcrawl.operations.files import comparing, sides
from ftpcrawl.operations.past import places
from ftpcrawl.operations.past.space import PastSpace
from ftpcrawl.operations.sites import deletion, registry
from ftpcrawl.operations.sites.edits import Edit, parse_edit
from ftpcrawl.rows import plain
from tests.support.scripted import Uneven, scripted
from tests.support.stored import store, store_files

SITE = "a.test"
FIRST = {"/a": 1, "/pub/b": 2, "/pub/old/c.iso": 3, "/same/d": 4}
SECOND = {"/a": 1, "/pub/b": 20, "/pub/new/e": 5, "/same/d": 4}
DIFFERENCES = [
    ("pub/b", "size", "file", 2, 20),
    ("pub/new/e", "only_b", "file", None, 5),
    ("pub/old/c.iso", "only_a", "file", 3, None),
]


def crawl(catalog, files, days_ago, site=SITE):
    """Store the files, as a crawl of so many days ago."""
    (store if isinstance(next(iter(files)), bytes) else store_files)(catalog, site, files)
    latest = {"site": site, "number": moments.latest(catalog, site).number}
    catalog.moments.update_one(latest, {"$min": {"at": now() - timedelta(days_ago)}})


def files_as_of(catalog, when, site=SITE):
    _, top, tree, _ = places.folder_as_of(catalog, site, when)
    return {each.text: each.size for each in tree.below(top) if each.type == "file"}


def differences(catalog, url, when):
    return list(comparing.differences(*sides.pair(url, None, when, lambda: catalog)))


def edit(catalog, change, site=SITE):
    registry.edit(catalog, repository.get(catalog, site), change)


@pytest.fixture
def two_crawls(catalog):
    crawl(catalog, FIRST, 20)
    crawl(catalog, SECOND, 10)


def test_each_time_has_the_tree_of_the_crawl_before_it(catalog, two_crawls):
    assert [files_as_of(catalog, when) for when in ("19d", "11d", "9d")] == [FIRST, FIRST, SECOND]
    earliest = plain(moments.earliest_kept(catalog, SITE).at)
    assert files_as_of(catalog, earliest) == FIRST
    with pytest.raises(UsageError, match=f"earliest time that is known is {earliest}"):
        files_as_of(catalog, "21d")
    with pytest.raises(UsageError, match="future"):
        files_as_of(catalog, "2999-01-01")


def test_then_against_now(catalog, two_crawls):
    assert differences(catalog, SITE, "15d") == DIFFERENCES
    assert differences(catalog, SITE, "5d") == []
    assert differences(catalog, f"{SITE}/pub/old", "15d") == [("c.iso", "only_a", "file", 3, None)]
    assert differences(catalog, f"{SITE}/pub/new", "15d") == [("e", "only_b", "file", None, 5)]
    with pytest.raises(UsageError, match="had none then"):
        differences(catalog, f"{SITE}/never", "15d")
    then, _ = sides.pair(SITE, None, "15d", lambda: catalog)
    assert then.only == {b"/", b"/pub", b"/pub/old", b"/pub/new"}, "the rest is not read"


def test_what_is_stale_now_is_unknown_even_before_a_crawl_has_ended(catalog, two_crawls):
    denial = {"$set": {"status": "denied"}}
    catalog.directories.update_one({"_id": entry_id(SITE, b"/same")}, denial)
    unknown = [("same", "unknown", "dir", None, None), ("same/d", "unknown", "file", 4, None)]
    assert differences(catalog, SITE, "15d") == DIFFERENCES + unknown
    recording.catch_up(catalog, SITE, now())
    assert differences(catalog, SITE, "15d") == DIFFERENCES + unknown
    assert [gap.path for gap in places.as_of(catalog, SITE, "0s").tree.gaps(b"/")] == [b"/same"]
    assert list(places.as_of(catalog, SITE, "5d").tree.gaps(b"/")) == []


def test_a_link_keeps_its_old_target_and_counts_as_its_file(catalog):
    def listings(target, size):
        moving, fixed = (("moving", target), ("fixed", b"../f"))
        links = [Entry(n.encode(), "link", None, None, None, to) for n, to in (moving, fixed)]
        folders = [Entry(name, "dir", None, None, None) for name in (b"d", b"e")]
        file = Entry(b"f", "file", size, None, None)
        return {b"/": [file, *folders], b"/d": links[:1], b"/e": links[1:]}

    crawl(catalog, listings(b"\xff", 1), 20)
    crawl(catalog, listings(b"other", 2), 10)
    assert places.as_of(catalog, SITE, "15d").tree.entry(b"/d/moving").target == b"\xff"
    found = [row[:2] for row in differences(catalog, SITE, "15d")]
    assert found == [("d/moving", "unknown"), ("e/fixed", "size"), ("f", "size")]
    with selection.reading(catalog, selection.select(catalog, path="/d")) as rows:
        assert [(row.old_target, row.target) for row in rows] == [("\ufffd", "other")]


def test_a_change_in_a_large_folder_adds_only_its_own_part(catalog, monkeypatch):
    monkeypatch.setattr(versions, "_LAST_OF_A_RANGE", b"\x10")  # one name in 16
    files = {f"/f{n}": n for n in range(200)}
    crawl(catalog, files, 20)
    parts = catalog.versions.count_documents({})
    crawl(catalog, files | {"/f7": 8}, 10)
    assert catalog.versions.count_documents({}) - 1 == parts > 5
    assert differences(catalog, SITE, "15d") == [("f7", "size", "file", 7, 8)]
    tree = places.as_of(catalog, SITE, "15d").tree
    assert {path: tree.entry(path.encode()).size for path in files} == files


def test_sizes_as_they_were(catalog, two_crawls):
    space = PastSpace(catalog, [SITE], "15d")
    assert [(size, files, path) for size, files, _, path in space.by_folder(2)] == [
        (3, 1, "/pub/old"),
        (5, 2, "/pub"),
        (4, 1, "/same"),
        (10, 4, "/"),
    ]
    assert space.by("ext") == [(7, 3, None), (3, 1, "iso")]


def test_an_exclude_is_erased_from_the_past_and_stays_unknown_there(catalog, two_crawls, caplog):
    edit(catalog, Edit(options={"exclude": ["old", "b"]}))
    assert files_as_of(catalog, "15d") == {"/a": 1, "/same/d": 4}
    deletion.finish_all(catalog)
    caplog.clear()
    assert files_as_of(catalog, "15d") == {"/a": 1, "/same/d": 4}
    assert "has since been excluded" in caplog.text
    assert b"old" not in b"".join(catalog.versions.find_raw_batches())
    edit(catalog, parse_edit({}, {}, ["exclude"]))
    crawl(catalog, FIRST, 0)
    assert {row[1] for row in differences(catalog, SITE, "15d")} == {"unknown"}


def test_narrower_starts_keep_the_past_and_a_removal_does_not(catalog, two_crawls):
    edit(catalog, Edit(starts=[b"/pub"]))
    deletion.finish_all(catalog)
    assert files_as_of(catalog, "15d") == FIRST
    assert files_as_of(catalog, None) == {"/pub/b": 20, "/pub/new/e": 5}
    registry.remove(catalog, repository.get(catalog, SITE))
    deletion.finish_all(catalog)
    assert (catalog.versions.count_documents({}), catalog.moments.count_documents({})) == (0, 0)


def test_each_site_keeps_its_past_for_as_long_as_its_setting_now_says(catalog, caplog):
    for site in (SITE, "b.test"):
        for files, days_ago in ((FIRST, 300), (SECOND, 200), ({"/a": 2}, 10)):
            crawl(catalog, files, days_ago, site)
    catalog.changes.update_many({}, {"$set": {"at": now() - timedelta(200)}})
    catalog.sites.update_many({}, {"$set": {"added": now() - timedelta(300)}})
    edit(catalog, parse_edit({}, {"history_days": "forever"}, []), "b.test")
    expire(catalog)
    assert files_as_of(catalog, "250d", "b.test") == FIRST
    assert files_as_of(catalog, "90d") == SECOND
    with pytest.raises(UsageError, match="earliest"):
        files_as_of(catalog, "250d")
    assert not catalog.versions.find_one({"site": SITE, "until": 2})
    assert catalog.changes.distinct("site") == ["b.test"]
    for site, since, is_late in ((SITE, "250d", 1), (SITE, "99d", 0), ("b.test", "250d", 0)):
        caplog.clear()
        with selection.reading(catalog, selection.select(catalog, site=site, since=since)):
            assert caplog.text.count(f"The history of {site} starts at") == is_late


def test_a_time_at_which_the_history_was_off_is_refused(catalog):
    crawl(catalog, FIRST, 30)
    options, catalog.options = catalog.options, replace(catalog.options, history_days=0)
    crawl(catalog, {"/a": 7}, 20)
    catalog.options = options
    crawl(catalog, SECOND, 10)
    assert (files_as_of(catalog, "25d"), files_as_of(catalog, "5d")) == (FIRST, SECOND)
    with pytest.raises(UsageError, match="its history was off"):
        files_as_of(catalog, "15d")


def test_a_crash_while_recording_leaves_the_past_as_it_was(catalog, two_crawls, monkeypatch):
    monkeypatch.setattr(moments, "add", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        store_files(catalog, SITE, {"/a": 9, "/same/d": 4})
    monkeypatch.undo()
    assert files_as_of(catalog, "0s") == SECOND
    crawl(catalog, FIRST, 0)
    assert (files_as_of(catalog, "5d"), files_as_of(catalog, "0s")) == (SECOND, FIRST)


def test_a_moment_that_expires_under_its_reader_is_an_error(catalog, two_crawls):
    tree = places.as_of(catalog, SITE, "15d").tree
    catalog.options = replace(catalog.options, history_days=1)
    expire(catalog)
    with pytest.raises(FtpcrawlError, match="while it was being read"):
        list(tree.parts(b"/"))


def test_the_commands_on_a_site_that_is_crawled_from_one_folder(ftpcrawl, catalog):
    with scripted(Uneven, {"pub/a": 1, "pub/d/b": 2, "other": 3}) as server:
        ftpcrawl("crawl", f"{server.url}/pub", "--history-days=forever")
        site, then = repository.get(catalog, server.site), now().isoformat()
        first = list(StoredTree(catalog, site).below(b"/"))
        assert ftpcrawl("diff", server.url, "--as-of", then).stdout == ""
        server.show({"pub/a": 5, "pub/d/b": 2})
        ftpcrawl("crawl")
    assert site.settings == {"history_days": 36_500}
    assert sorted(places.as_of(catalog, site.id, then).tree.below(b"/")) == sorted(first)
    rows = ftpcrawl("diff", server.url, "--as-of", then, status=1).stdout
    assert rows == "pub/a\tsize\tfile\t1\t5\n"
    rows = ftpcrawl("du", server.url, "--as-of", then).stdout
    assert rows == f"2\t1\t{site.id}\t/pub/d\n3\t2\t{site.id}\t/pub\n"
    assert "starts at" in ftpcrawl("changes", "--since=400d").stderr
