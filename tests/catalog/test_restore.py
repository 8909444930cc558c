"""A restore merges or refuses, and never drops; and what it restores does nothing unasked."""

import contextlib
import json
import zipfile
from dataclasses import replace

import bson
import pytest
from cryptography.fernet import Fernet

from ftpcrawl.catalog import backup
from ftpcrawl.catalog.db.connection import FORMAT_VERSION
from ftpcrawl.catalog.sites import passwords, repository
from ftpcrawl.config.options import Options
from ftpcrawl.errors import UsageError
from ftpcrawl.model.clock import now
from ftpcrawl.model.watch import Watch
from ftpcrawl.operations.changes import watches
from ftpcrawl.transfer.ledger import Ledger, Record, Stamp
from tests.conftest import empty
from tests.support.files import read_files, write_files
from tests.support.receivers import webhook
from tests.support.servers import FtpServer, free_port
from tests.support.stored import store_files

LEDGER = f"downloads/{'0' * 32}"
URL = "json://127.0.0.1:1"  # nothing is ever sent to it


class Move:
    """One site's catalogue, on its way from the home `old` to the home `new`."""

    def __init__(self, catalog, folder):
        self.catalog, self.file = catalog, folder / "backup.zip"
        self.old, self.new = folder / "old", folder / "new"
        catalog.options = replace(catalog.options, home=str(self.old))
        store_files(catalog, "s", {"/a": 1})

    def back_up(self, members=()):
        """Leave the database empty. `members` are added to the file, or replace its own."""
        notes = backup.back_up(self.catalog, self.file)
        with zipfile.ZipFile(self.file) as archive:
            contents = {name: archive.read(name) for name in archive.namelist()} | dict(members)
        with zipfile.ZipFile(self.file, "w") as archive:
            for name, content in contents.items():
                archive.writestr(name, content)
        empty(self.catalog.database)
        self.catalog.options = replace(self.catalog.options, home=str(self.new))
        return notes

    def restore(self):
        return backup.restore(self.catalog, self.file)

    def is_refused(self, words):
        before = self._everything()
        with pytest.raises(UsageError, match=words):
            self.restore()
        return self._everything() == before

    def _everything(self):
        database = self.catalog.database
        stored = {name: list(database[name].find()) for name in database.list_collection_names()}
        return stored, read_files(self.file.parent)


@pytest.fixture
def move(catalog, tmp_path):
    return Move(catalog, tmp_path)


def settings(**texts):
    return {"settings.json": json.dumps(texts).encode()}


@pytest.mark.parametrize("name", ["cursors", "ranges", "networks", "proposals", "notes"])
def test_a_collection_is_merged_unless_a_document_differs(name, move, catalog):
    def document(name, value):
        return {"_id": name, "positions": [], "value": value}

    collection = catalog.database[name]
    collection.insert_many([document("both", 1), document("old", 1)])
    move.back_up()
    collection.insert_many([document("both", 2), document("new", 1)])
    assert move.is_refused(f"another 'both' in {name}")
    collection.update_one({"_id": "both"}, {"$set": {"value": 1}})
    move.restore()
    assert collection.distinct("_id") == ["both", "new", "old"]


def test_keywords_are_merged_and_stay_hidden(move, catalog):
    catalog.keywords.insert_many(
        [{"_id": "a", "count": 9, "hidden": True}, {"_id": "b", "count": 1}]
    )
    move.back_up()
    catalog.keywords.insert_many([{"_id": name, "count": 2} for name in "ac"])
    move.restore()
    found = [(k["_id"], k["count"], "hidden" in k) for k in catalog.keywords.find().sort("_id")]
    assert found == [("a", 9, True), ("b", 1, False), ("c", 2, False)]


def test_what_would_displace_a_view_or_a_unique_document_is_refused(move, catalog):
    database = catalog.database
    database.create_collection("large", viewOn="files", pipeline=[])
    database.notes.insert_one({"title": "x"})
    move.back_up()
    database.create_collection("large", viewOn="directories", pipeline=[])
    assert move.is_refused("another large")
    database.large.drop()
    database.notes.create_index("title", unique=True)
    database.notes.insert_one({"title": "x"})
    assert move.is_refused("notes has a unique index")
    database.notes.drop()


def test_the_databases_own_watch_goes_on_and_the_backups_is_paused(move, catalog):
    watches.add(catalog, Watch("old"), f"{URL}/old")
    store_files(catalog, "s", {"/a": 1, "/b": 2})
    move.back_up()
    watches.add(catalog, Watch("new"), f"{URL}/new")
    watches.add(catalog, Watch("old", "other"), URL)
    assert move.is_refused("another 'old' in watches")
    watches.remove(catalog, Watch("old"))
    assert move.restore() == ["old"]
    new, old = watches.all_watches(catalog)
    urls = [passwords.decrypt(catalog.options, each.encrypted_url) for each in (new, old)]
    assert (urls, new.paused, old.paused) == ([f"{URL}/new", f"{URL}/old"], False, True)
    sites = repository.all_sites(catalog)
    assert watches.due(catalog, sites, now()) == []  # the restored history is no news to `new`
    watches.resume(catalog, old)
    assert [watch.name for watch in watches.due(catalog, sites, now())] == ["old"]


def test_a_restore_that_was_cut_short_is_finished_by_the_same_backup(move, catalog, monkeypatch):
    watches.add(catalog, Watch("w"), URL)
    move.back_up()
    passwords.key_of(catalog.options)
    catalog.database.notes.insert_one({"_id": "mine"})
    with monkeypatch.context() as patch:
        patch.setattr(backup.uuid, "uuid4", lambda: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            move.restore()
    whole = move.file.read_bytes()
    with zipfile.ZipFile(move.file, "a") as archive:
        archive.writestr("more.bson", b"")
    assert move.is_refused("another backup was cut short")
    move.file.write_bytes(whole)
    assert move.restore() == ["w"]
    assert passwords.decrypt(catalog.options, watches.find(catalog, "w").encrypted_url) == URL
    assert catalog.database.notes.distinct("_id") == ["mine"]


def test_the_files_of_the_home_are_merged(move):
    old = settings(exclude="/staff,*.{a,b}", downloads="0", retries="1")
    write_files(move.old, old | {"operators.json": b'{"ann": "1"}', "categories.toml": b"# old"})
    move.back_up()
    new = settings(exclude="/mine", retries="01", depth="5")
    write_files(move.new, new | {"operators.json": b'{"bob": "2"}'})
    move.restore()
    options = Options.named({"home": move.new})
    assert {"/staff", "*.{a,b}", "/mine"} <= set(options.exclude)
    assert (options.downloads, options.retries, options.depth) == (0, 1, 5)
    files = read_files(move.new)
    assert json.loads(files["operators.json"]) == {"ann": "1", "bob": "2"}
    assert (files["categories.toml"], files["key"]) == (b"# old", (move.old / "key").read_bytes())


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        (settings(downloads="0"), settings(downloads="4"), "another value of downloads"),
        ({"operators.json": b'{"ann": "1"}'}, {"operators.json": b'{"ann": "2"}'}, "of ann"),
        ({"categories.toml": b"# a"}, {"categories.toml": b"# b"}, "categories.toml differs"),
        ({}, {"key": b"none"}, "is not a key"),
        ({}, {"operators.json": b"["}, "operators.json is damaged"),
    ],
)
def test_a_home_that_disagrees_is_refused(old, new, words, move):
    write_files(move.old, old)
    move.back_up()
    write_files(move.new, new)
    assert move.is_refused(words)


def manifest(**changes):
    usual = {"format": FORMAT_VERSION, "key": Fernet.generate_key().decode(), "settings": {}}
    return {"ftpcrawl.json": json.dumps(usual | changes)}


@pytest.mark.parametrize(
    "members",
    [
        {"downloads/../../outside": b""},
        {"../outside.bson": b""},
        {LEDGER: bson.encode({"local": b"../outside", "source": b"s\0/a"})},
        {"notes.bson": b"no BSON"},
        {"watches.bson": bson.encode({"_id": "no positions"})},
        {"system.views.bson": bson.encode({"_id": 1})},
        {"operators.json": b"[1]"},
        {"ftpcrawl.json": b"{"},
        manifest(key=""),
        manifest(format="4"),
        manifest(settings={"mongod": "/bin/false"}),
        manifest(settings={"mongo_database": "other"}),
    ],
)
def test_a_damaged_backup_writes_nothing(members, move):
    move.back_up(members)
    assert move.is_refused("damaged")


def test_a_ledger_is_copied_while_it_is_in_use_and_merged(move, tmp_path):
    def opened(home):
        return contextlib.closing(Ledger(home, tmp_path / "to", is_read_only=False))

    def record(time):
        return Record(b"s\0/a", Stamp(1, time), time)

    with opened(move.old) as ledger:
        for name, time in {b"old": 1, b"later here": 1, b"later there": 2}.items():
            ledger.put(name, record(time))
        write_files(move.old, {LEDGER: b"not SQLite" * 100})
        (note,) = move.back_up()
    assert f"{LEDGER} is damaged" in note
    with opened(move.new) as ledger:
        for name, time in {b"new": 1, b"later here": 2, b"later there": 1}.items():
            ledger.put(name, record(time))
    move.restore()
    with opened(move.new) as ledger:
        times = {name: each.mtime for name, each in ledger.copies_of(b"s\0/a").items()}
    assert times == {b"old": 1, b"new": 1, b"later here": 2, b"later there": 2}


def test_a_copy_delivers_nothing_until_it_is_resumed(ftpcrawl, catalog, root, tmp_path):
    mirror = tmp_path / "mirror"
    with (
        FtpServer("vsftpd", write_files(root, {"a": b"0"})) as server,
        webhook(port := free_port()) as posts,
    ):
        ftpcrawl("crawl", server.url)
        ftpcrawl("watch", "add", "mirror", "--get", mirror)
        write_files(root, {"a": b"11"})
        ftpcrawl("crawl")
        ftpcrawl("watch", "add", "mail", "--notify", f"json://127.0.0.1:{port}")
        ftpcrawl("db", "backup", "backup.zip")
        empty(catalog.database)
        ftpcrawl.environment["FTPCRAWL_HOME"] = str(tmp_path / "elsewhere")
        said = ftpcrawl("db", "restore", "backup.zip").stdout
        assert "paused: mail, mirror" in said
        assert "ftpcrawl watch resume" in said

        write_files(root, {"a": b"222"})
        ftpcrawl("crawl")
        assert "mail is paused" in ftpcrawl("watch", "run").stderr
        ftpcrawl("watch", "run", "mail", status=1)
        assert (posts, [*read_files(mirror).values()]) == ([], [b"11"])
        ftpcrawl("watch", "resume", "mail")
        listed = ftpcrawl("watch", "list", "--format=jsonl").rows
        assert [row["paused"] for row in listed] == [False, True]
        ftpcrawl("watch", "resume")
        ftpcrawl("watch", "run")
    assert (len(posts), [*read_files(mirror).values()]) == (1, [b"222"])
