"""What released versions stored opens whole. tests/support/released.py says how it was made."""

import json
import zipfile
from dataclasses import replace
from datetime import timedelta
from pathlib import Path

import bson
import pytest

from ftpcrawl.catalog import migrations
from ftpcrawl.catalog.db.connection import FORMAT_VERSION
from ftpcrawl.catalog.entries.stored_tree import StoredTree
from ftpcrawl.catalog.sites import passwords
from ftpcrawl.errors import UsageError
from ftpcrawl.model.urls import parse_url
from ftpcrawl.operations.past import places
from ftpcrawl.operations.sites import registry, site_reports
from ftpcrawl.rows import plain
from tests.support.receivers import webhook
from tests.support.released import LATER_LINKS, LATER_TREE, PASSWORD
from tests.support.scripted import Uneven, scripted
from tests.support.servers import free_port

WITH_ZONES = bson.CodecOptions(tz_aware=True)


def read(sample):
    with zipfile.ZipFile(sample) as archive:
        names = [n.removesuffix(".bson") for n in archive.namelist() if n.endswith(".bson")]
        own = (name for name in names if not name.startswith(("system.", "pdfs")))
        stored = {name: bson.decode_all(archive.read(f"{name}.bson"), WITH_ZONES) for name in own}
        return stored, json.loads(archive.read("ftpcrawl.json"))


def settled(document):
    """Return it without the fields that the taking of a lease changes."""
    return {name: value for name, value in document.items() if name not in ("revision", "version")}


def load(version, kind, ftpcrawl, catalog):
    """Open a sample with today's release. Return its documents as they were, and its manifest."""
    sample = Path(__file__).with_name("released") / f"format-{version}.zip"
    (stored, manifest), database = read(sample), catalog.database
    assert manifest["format"] == version
    if kind == "backup":
        ftpcrawl("db", "restore", sample)
    else:
        for name, documents in stored.items():
            for document in documents:
                database[name].insert_one(document)
        database.meta.update_one({}, {"$set": {"version": version}})
        if version < 3:
            catalog.directories.drop_index("linked")
            catalog.crawls.create_index(["sites.site", "_id"])
        ftpcrawl.environment["FTPCRAWL_KEY"] = manifest["key"]
        ftpcrawl("sites")
    assert catalog.format_record()["version"] == FORMAT_VERSION
    assert "sites.site_1__id_1" not in catalog.crawls.index_information()
    for name in ("files", "directories", "changes", "crawls"):
        assert set(database[name].distinct("_id")) == {each["_id"] for each in stored[name]}
    return stored, manifest


@pytest.mark.parametrize(("version", "kind"), [(1, "database"), (2, "database"), (2, "backup")])
def test_a_released_format_opens_whole(version, kind, ftpcrawl, catalog):
    stored, _ = load(version, kind, ftpcrawl, catalog)
    public, private = migrated = registry.all_sites(catalog)
    migrations.STEPS[2](catalog)  # as after a crash just before its end
    assert registry.all_sites(catalog) == migrated
    assert (public.published, public.state.name, public.starts) == ((b"/",), "online", (b"/share",))
    assert private.published == private.chosen_folders == (b"/share",) * (version == 2)
    assert (public.interval, private.interval) == (
        ("off", "auto") if version == 2 else (None, None)
    )
    assert public.last_success == public.last_whole_crawl == public.last_crawl.ended
    # The first crawl was of a site that was then removed.
    assert len(site_reports.crawl_history(catalog, public, 9)) == 2
    assert ftpcrawl.search("added:<100y", "ext:pdf") == ["news.pdf"] * 2
    assert ftpcrawl.search(f"site:{private.id}", "diary OR 第一章") == ["第一章.ppt"]

    with scripted(Uneven, LATER_TREE) as server:
        server.links = LATER_LINKS
        for site in migrated:
            registry.move(catalog, site, parse_url(server.site))
        ftpcrawl("sites", "edit", public.id, "--unset=follow-links")
        ftpcrawl("crawl")
    assert f"PASS {PASSWORD}".encode() in server.commands
    assert ftpcrawl.search(f"site:{public.id}", "iso") == ["b.iso"]
    # Format 2's release had followed the link that took the place of /share/new.
    leaked = [f for f in stored["files"] if (f["site"], f["name"]) == (private.id, "secret.txt")]
    assert len(leaked) == (version == 2)
    assert ftpcrawl.search(f"site:{private.id}", "is:file") == ["a.pdf", "news.pdf", "第一章.ppt"]


@pytest.mark.parametrize("kind", ["database", "backup"])
def test_format_3_keeps_its_ids_its_watches_and_its_cursors(kind, ftpcrawl, catalog):
    stored, manifest = load(3, kind, ftpcrawl, catalog)
    ftpcrawl("watch", "resume")
    for name in ("sites", "watches", "cursors"):
        assert stored[name]
        assert list(map(settled, catalog.database[name].find())) == list(map(settled, stored[name]))
    public, private = sites = registry.all_sites(catalog)
    assert [site.id for site in sites] == [site.address.name for site in sites]
    assert ftpcrawl.search(f"site:{private.id}", "is:file") == ["a.pdf", "news.pdf", "第一章.ppt"]

    options = replace(catalog.options, key=manifest["key"])
    assert passwords.decrypt(options, stored["watches"][0]["password"]).startswith("json://")
    later = LATER_TREE | {"share/latest.pdf": 8}
    with scripted(Uneven, later) as server, webhook(port := free_port()) as posts:
        server.links, receiver = LATER_LINKS, passwords.encrypt(options, f"json://127.0.0.1:{port}")
        catalog.database.watches.update_one({}, {"$set": {"password": receiver}})
        for site in sites:
            registry.move(catalog, site, parse_url(server.site))
        ftpcrawl("crawl")
    assert f"PASS {PASSWORD}".encode() in server.commands
    unread = ftpcrawl("changes", "--cursor=nightly", "--format=jsonl").rows
    assert sorted((row["site"], row["path"]) for row in unread) == [
        (site.id, "/share/latest.pdf") for site in (public, private)
    ]
    told = "".join(post["message"] for post in posts)
    assert (told.count("latest.pdf"), told.count("news.pdf")) == (2, 0)


@pytest.mark.parametrize("kind", ["database", "backup"])
def test_the_past_of_format_4_begins_with_its_last_crawl(kind, ftpcrawl, catalog):
    load(4, kind, ftpcrawl, catalog)
    migrations.STEPS[4](catalog)  # as after a crash just before its end
    sites = registry.all_sites(catalog)
    assert catalog.moments.count_documents({}) == len(sites) == 2
    for site in sites:
        ended = site.last_crawl.ended
        then = places.as_of(catalog, site.id, ended).tree
        assert sorted(then.below(b"/")) == sorted(StoredTree(catalog, site).below(b"/"))
        assert then.entry("/share/课件/第一章.ppt".encode("gbk")).size == 4
        with pytest.raises(UsageError, match=f"earliest time that is known is {plain(ended)}"):
            places.as_of(catalog, site.id, ended - timedelta(seconds=1))
