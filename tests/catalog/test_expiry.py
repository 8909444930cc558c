"""A change expires only once every watch and cursor has had it, or has long stayed away."""

from dataclasses import replace
from datetime import timedelta

import pytest

from ftpcrawl.catalog import migrations
from ftpcrawl.catalog.watches.expiry import expire
from ftpcrawl.model.clock import now
from ftpcrawl.model.watch import Watch
from ftpcrawl.operations.changes import selection, watches
from tests.support.receivers import webhook
from tests.support.scripted import WithStat, scripted
from tests.support.servers import free_port
from tests.support.stored import store_files


def read(catalog, site=None):
    with selection.reading(catalog, selection.select(catalog, site=site), "c") as rows:
        return [row.path for row in rows]


def kept_after(days, catalog):
    """Return how many changes are left, once all are so old."""
    catalog.changes.update_many({}, {"$set": {"at": now() - timedelta(days)}})
    expire(catalog)
    return catalog.changes.count_documents({})


def change(catalog):
    store_files(catalog, "site", {"/a": 1, "/new": 1})


@pytest.fixture
def site(catalog):
    store_files(catalog, "site", {"/a": 1})


def test_the_setting_in_force_decides(catalog, site):
    change(catalog)
    assert kept_after(89, catalog) == 1
    for days, kept in ((365, 1), (0, 1), (90, 0)):
        catalog.options = replace(catalog.options, history_days=days)
        assert kept_after(91, catalog) == kept


def test_a_crawl_ends_by_expiring_and_nothing_else_does(ftpcrawl, catalog, site):
    catalog.changes.create_index("expires", expireAfterSeconds=0)
    migrations.STEPS[3](catalog)
    assert "expireAfterSeconds" not in str(catalog.changes.index_information())
    change(catalog)
    catalog.changes.update_many({}, {"$set": {"at": now() - timedelta(91)}})
    with scripted(WithStat, {"a": 1}) as server:
        ftpcrawl("crawl", server.url)
    assert catalog.changes.count_documents({}) == 0


def test_a_change_waits_for_a_cursor(catalog, site, caplog):
    read(catalog)
    change(catalog)
    assert (kept_after(454, catalog), read(catalog)) == (1, ["/new"])
    assert (kept_after(91, catalog), read(catalog), caplog.text) == (0, [], "")


def test_a_change_does_not_wait_for_those_who_would_never_get_it(catalog, site):
    store_files(catalog, "other", {"/a": 1})
    read(catalog, "other")
    watches.add(catalog, Watch("elsewhere", site="other"), "json://127.0.0.1:1")
    watches.add(catalog, Watch("states", states=True), "json://127.0.0.1:1")
    change(catalog)
    assert kept_after(91, catalog) == 0


def test_an_abandoned_cursor_is_told_what_it_has_missed(catalog, site, caplog):
    read(catalog)
    change(catalog)
    assert (kept_after(456, catalog), read(catalog), read(catalog)) == (0, [], [])
    assert caplog.text.count("has missed changes of site") == 1


@pytest.mark.parametrize(("days", "told"), [(454, "/new"), (456, "has missed changes of site")])
def test_a_watch_gets_an_old_change_or_is_told_that_it_expired(days, told, catalog, site):
    port = free_port("127.0.0.1")
    watches.add(catalog, Watch("w"), f"json://127.0.0.1:{port}")
    change(catalog)
    kept = kept_after(days, catalog)
    with webhook(port) as posts:
        error = watches.deliver(catalog, "w")
        assert watches.deliver(catalog, "w") is None
    assert ([told in post["message"] for post in posts], bool(error)) == ([True], not kept)
    assert kept_after(91, catalog) == 0
