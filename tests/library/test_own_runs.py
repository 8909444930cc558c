"""What a user's spider or pipeline leaves out holds for its own runs, and is never news."""

import json

import pytest

from tests.support.scripted import WithStat, scripted

CODE = """
import ftpcrawl
from scrapy.exceptions import DropItem

class Drops:
    def process_item(self, item):
        if item.name == "tool" or item.name.endswith(".bak"):
            raise DropItem("unwanted", log_level="DEBUG")
        return item

class Dropping(ftpcrawl.FtpSpider):
    name = "dropping"
    custom_settings = {"ITEM_PIPELINES": {"mine.Drops": 150}}

class Excluding(ftpcrawl.FtpSpider):
    name = "excluding"
    exclude = ["/pub/tool"]
    custom_settings = {"FTPCRAWL_EXCLUDE": "*.bak"}

class Misspelt(ftpcrawl.FtpSpider):
    name = "misspelt"
    excludes = ["/pub/tool"]

class Doubtful(ftpcrawl.FtpSpider):
    name = "doubtful"
    follow_link = True
"""
KEPT = {"pub/a.txt": 1, "pub/doc/b.txt": 2}
LEFT_OUT = {"pub/a.bak": 3, "pub/old.bak": 4, "pub/tool/c.txt": 5, "pub/tool/src/d.txt": 6}


@pytest.fixture
def crawl(ftpcrawl, catalog, tmp_path):
    """Runs a spider of CODE, and returns its log and the names of the files in its feed."""
    (tmp_path / "mine.py").write_text(CODE)
    ftpcrawl.environment["PYTHONPATH"] = f"{tmp_path}:{ftpcrawl.environment.get('PYTHONPATH', '')}"

    def run(spider, url, status=0):
        feed = tmp_path / "feed.jsonl"
        feed.touch()
        arguments = "-s", "SPIDER_MODULES=mine", "-a", f"sites={url}", "-O", feed
        log = ftpcrawl.finish(ftpcrawl.start("scrapy", "crawl", spider, *arguments), status).stderr
        rows = map(json.loads, feed.read_text().splitlines())
        return log, sorted(row["name"] for row in rows if row["type"] == "file")

    return run


def history(ftpcrawl):
    return sorted((r["change"], r["path"]) for r in ftpcrawl("changes", "--format=jsonl").rows)


@pytest.mark.parametrize("spider", ["dropping", "excluding"])
@pytest.mark.parametrize("was_crawled", [True, False])
def test_the_history_has_only_what_the_server_did(spider, was_crawled, crawl, ftpcrawl, catalog):
    with scripted(WithStat, KEPT | LEFT_OUT) as server:
        if was_crawled:
            ftpcrawl("crawl", server.url)
        assert crawl(spider, server.url)[1] == ["a.txt", "b.txt"]
        stay = was_crawled and spider == "excluding"
        assert len(ftpcrawl.search("is:file")) == len(KEPT) + (len(LEFT_OUT) if stay else 0)
        site = catalog.sites.find_one()
        assert (site["settings"], site["purges"], history(ftpcrawl)) == ({}, 0, [])
        is_narrowed = spider == "excluding" and not was_crawled
        assert catalog.statuses()["/pub"] == ("skipped" if is_narrowed else "complete")

        later = {path: size for path, size in LEFT_OUT.items() if path != "pub/old.bak"}
        server.show(KEPT | later | {"pub/a.bak": 30, "pub/new.bak": 7, "pub/tool/e.txt": 8})
        ftpcrawl("crawl")
    assert (catalog.entries(), catalog.withheld.find_one()) == (server.expected, None)
    assert set(catalog.statuses().values()) == {"complete"}
    assert (
        ftpcrawl("sites", "--format=jsonl").rows[0]["files"] == len(ftpcrawl.search("is:file")) == 7
    )
    expected = [("added", "/pub/new.bak"), ("changed", "/pub/a.bak"), ("removed", "/pub/old.bak")]
    if was_crawled:  # or else this is the first listing of that folder
        expected.insert(1, ("added", "/pub/tool/e.txt"))
    assert history(ftpcrawl) == expected


def test_what_was_dropped_goes_with_its_folder_and_with_an_exclude(crawl, ftpcrawl, catalog):
    with scripted(WithStat, KEPT | LEFT_OUT | {"pub/doc/b.bak": 9}) as server:
        ftpcrawl("crawl", server.url)
        crawl("dropping", server.url)
        ftpcrawl("sites", "edit", server.site, "--exclude=/pub/tool")
        assert not any("tool" in str(each) for each in catalog.withheld.find())
        server.show({"pub/a.txt": 1} | LEFT_OUT)
        crawl("dropping", server.url)
    gone = ["/pub/doc", "/pub/doc/b.bak", "/pub/doc/b.txt"]
    assert history(ftpcrawl) == [("removed", path) for path in gone]
    ftpcrawl("sites", "remove", server.site)
    assert catalog.withheld.find_one() is None


def test_an_attribute_that_looks_misspelt(crawl, catalog):
    with scripted(WithStat, KEPT) as server:
        log, _ = crawl("misspelt", server.url, status=2)
        assert ("write `exclude`" in log, server.commands) == (True, [])
        assert "was `follow_links` meant?" in crawl("doubtful", server.url)[0]
