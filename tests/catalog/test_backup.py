"""Backups, and the writes that were made with no lease."""

import stat
import uuid

import pytest

from ftpcrawl.catalog import backup, feed
from ftpcrawl.catalog.database import open_catalog
from ftpcrawl.catalog.db import bulk
from ftpcrawl.catalog.sites import repository
from ftpcrawl.catalog.writing.commit import Commit
from ftpcrawl.config.options import Options
from ftpcrawl.errors import FtpcrawlError
from tests.conftest import empty, stored_entries
from tests.support.scripted import TREE, WithStat, scripted
from tests.support.servers import PASSWORD, USER, FtpServer
from tests.support.stored import store_files
from tests.support.trees import make_tree, on_disk

pytestmark = pytest.mark.long


def test_to_the_embedded_database_of_a_new_home(ftpcrawl, catalog, root, tmp_path):
    shared, file = dict(ftpcrawl.environment), tmp_path / "backup.zip"
    with FtpServer("pyftpdlib", make_tree(root, {"lab/report.pdf": 2**33})) as server:
        ftpcrawl("crawl", f"ftp://{USER}:{PASSWORD}@{server.site}")
        make_tree(root, {"new": 1})
        ftpcrawl("crawl")
        ftpcrawl("db", "backup", file)
        assert stat.S_IMODE(file.stat().st_mode) == 0o600
        assert "new file" in ftpcrawl("db", "backup", file, status=2).stderr
        assert (
            "Cannot write /proc/a.zip" in ftpcrawl("db", "backup", "/proc/a.zip", status=1).stderr
        )
        assert "has sites" in ftpcrawl("db", "restore", file, status=2).stderr
        empty(catalog.database)

        del ftpcrawl.environment["FTPCRAWL_MONGO_URI"]
        (tmp_path / "home").rename(tmp_path / "lost")
        ftpcrawl("db", "restore", file)
        assert ftpcrawl.search("repo") == ftpcrawl.search("report", "--direct") == ["report.pdf"]
        assert "/new" in ftpcrawl("changes").stdout
        ftpcrawl("sites", "check")

        # Into a server, under another key.
        ftpcrawl.environment = shared | {"FTPCRAWL_KEY": "A" * 43 + "="}
        (tmp_path / "cut.zip").write_bytes(file.read_bytes()[:-30])
        assert "damaged" in ftpcrawl("db", "restore", tmp_path / "cut.zip", status=2).stderr
        ftpcrawl("db", "restore", file)
        assert catalog.entries() == on_disk(root)
        ftpcrawl("sites", "check")


def test_a_crawl_during_a_backup_is_mended_after_the_restore(catalog, tmp_path, monkeypatch):
    catalog.options = Options(str(tmp_path), catalog.options.mongo_uri, catalog.database.name)
    before, after = {"/a/one": 1, "/b/two": 2}, {"/a/one": 5, "/c/three": 3}
    store_files(catalog, "s", before)
    real = type(catalog.files).find_raw_batches

    def crawl_between_directories_and_files(collection):
        if collection.name == "files":
            store_files(catalog, "s", after)
        return real(collection)

    monkeypatch.setattr(
        type(catalog.files), "find_raw_batches", crawl_between_directories_and_files
    )
    backup.back_up(catalog, tmp_path / "backup.zip")
    options = Options(str(tmp_path), catalog.options.mongo_uri, f"test_{uuid.uuid4().hex}")
    with open_catalog(options, is_checked=False) as restored:
        with monkeypatch.context() as patch:
            patch.setattr(restored, "create_indexes", lambda: 1 / 0)
            with pytest.raises(ZeroDivisionError):
                backup.restore(restored, tmp_path / "backup.zip")
        with pytest.raises(FtpcrawlError, match="being restored"):
            restored.check_format()
        backup.restore(restored, tmp_path / "backup.zip")
        assert restored.directories.find_one({"path": "/a"})["status"] == "pending"
        store_files(restored, "s", before)  # what its stale digests would have vouched for
        files = {path: size for path, (_, size) in stored_entries(restored).items() if size}
    assert files == {b"/a/one": 1, b"/b/two": 2}


@pytest.mark.parametrize("is_parent_noted", [False, True], ids=["new backup", "backup of 0.2.0"])
def test_a_restored_site_that_starts_in_a_folder_goes_on_as_it_was(
    is_parent_noted, ftpcrawl, catalog, tmp_path
):
    with scripted(WithStat) as server:
        ftpcrawl("crawl", f"{server.url}/pub", f"{server.url}/src/p1")
        before = {file["path"]: file["first_seen"] for file in catalog.files.find()}
        if is_parent_noted:
            catalog.suspects.insert_one({"site": server.site, "paths": [b"/", b"/src"]})
        ftpcrawl("db", "backup", tmp_path / "backup.zip")
        catalog.database.client.drop_database(catalog.database)
        ftpcrawl("db", "restore", tmp_path / "backup.zip")
        assert catalog.suspects.count_documents({}) == is_parent_noted
        server.show(TREE | {"pub/doc/new": 1})
        ftpcrawl("crawl", f"{server.url}/pub/doc")
    assert before.items() < {f["path"]: f["first_seen"] for f in catalog.files.find()}.items()
    assert catalog.changes.distinct("path") == ["/pub/doc/new"]


@pytest.mark.parametrize("step", range(1, 8))
def test_a_writer_that_wakes_in_the_middle_of_a_write_leaves_nothing_stale(
    step, catalog, monkeypatch
):
    newest = {"/kept/new": 3}
    store_files(catalog, "s", {"/kept/old": 1, "/gone/old": 1})
    left, real, real_run = [0], bulk._in_slices, Commit.run

    def freeze_when_due(*arguments):
        left[0] -= 1
        if left[0] == 0:
            monkeypatch.setattr(Commit, "run", real_run)
            store_files(catalog, "s", newest)
        real(*arguments)

    monkeypatch.setattr(bulk, "_in_slices", freeze_when_due)
    monkeypatch.setattr(Commit, "run", lambda flush: (left.__setitem__(0, step), real_run(flush)))
    store_files(catalog, "s", {"/kept/stale": 2, "/gone/stale": 2, "/gone/deeper/stale": 2})
    assert left[0] <= 0
    revision = catalog.sites.find_one()["revision"]
    store_files(catalog, "s", newest)
    assert catalog.entries() == {b"/kept": ("dir", None), b"/kept/new": ("file", 3)}
    assert b"/gone" in feed.changed(catalog, repository.get(catalog, "s"), revision)


def test_views_and_the_profiler_do_not_spoil_a_backup(ftpcrawl, catalog, tmp_path):
    store_files(catalog, "a", {"/big": 9, "/small": 1})
    database, only_big = catalog.database, [{"$match": {"size": 9}}, {"$unset": "_id"}]
    database.create_collection("large", viewOn="files", pipeline=only_big)
    database.notes.insert_one({"mine": 1})
    database.command("profile", 2)
    ftpcrawl("db", "backup", tmp_path / "backup.zip")
    database.client.drop_database(database)
    ftpcrawl("db", "restore", tmp_path / "backup.zip")
    assert (database.large.distinct("name"), database.notes.distinct("mine")) == (["big"], [1])
