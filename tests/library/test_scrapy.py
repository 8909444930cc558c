"""The spider as a Scrapy developer uses it."""

import functools
import http.server
import json
import re
import shlex
import subprocess
import threading
from xml.etree import ElementTree

import pytest

from tests.support.commands import BIN
from tests.support.examples import examples
from tests.support.scripted import TREE, WithStat, scripted
from tests.support.servers import PASSWORD, FtpServer
from tests.support.trees import make_tree

PIPELINES = """
from dataclasses import replace
from itemadapter import ItemAdapter
from scrapy.exceptions import DropItem

class Drop:
    async def process_item(self, item):
        print(ItemAdapter(item).asdict(), file=open("{seen}", "a"))
        if ItemAdapter(item)["name"] in ("doc", "a.txt") or item.name.startswith("drop"):
            raise DropItem("unwanted", log_level="DEBUG")
        return item

class Rebuilds:
    def process_item(self, item):
        return replace(item, url='')

class Crash:
    def process_item(self, item):
        return 1 / (item.name != "b.txt") and item
"""


@pytest.fixture
def with_pipeline(ftpcrawl, catalog, tmp_path):
    (tmp_path / "mine.py").write_text(PIPELINES.format(seen=tmp_path / "seen"))
    ftpcrawl.environment["PYTHONPATH"] = f"{tmp_path}:{ftpcrawl.environment.get('PYTHONPATH', '')}"

    def crawl(url, pipelines, *more, status=0):
        setting = f"ITEM_PIPELINES={json.dumps(pipelines)}"
        started = ftpcrawl.start(
            "scrapy", "crawl", "ftp", "-a", f"sites={url}", "-s", setting, *more
        )
        log = started.communicate()[1]
        assert started.returncode == status, log
        return log

    return crawl


def stats(log):
    return {name: int(value) for name, value in re.findall(r"'([\w/]+)': (\d+)[,}]", log)}


def test_what_a_pipeline_drops_stays_out_of_the_catalogue(
    with_pipeline, ftpcrawl, catalog, tmp_path
):
    with scripted(WithStat, TREE | {"drop": 1}) as server:
        url = f"ftp://ann:{PASSWORD}@{server.site}"
        log = with_pipeline(url, {"mine.Drop": 150})
        kept = {p: e for p, e in server.expected.items() if not re.search(rb"/doc|/a.txt|/drop", p)}
        assert catalog.entries() == kept
        assert (stats(log)["item_scraped_count"], stats(log)["item_dropped_count"]) == (
            len(kept),
            15,
        )
        seen = (tmp_path / "seen").read_text()
        assert (seen.count("\n"), PASSWORD in seen) == (len(kept) + 15, False)
        before = list(catalog.directories.find())
        with_pipeline(url, {"mine.Drop": 150})
        assert (list(catalog.directories.find()), catalog.changes.find_one()) == (before, None)

        assert "folders that a pipeline dropped, with all below them: 13" in log
        with_pipeline(url, {"mine.Rebuilds": 150, "mine.Drop": 900})
        assert catalog.entries() == server.expected
        without_store = {"mine.Drop": 900, "pipelines.store.StorePipeline": None}
        with_pipeline(url, without_store, "-O", feed := tmp_path / "feed.jsonl")
        assert ("/pub/doc/c.pdf" in feed.read_text(), "a.txt" in feed.read_text()) == (True, False)
        assert "ZeroDivisionError" in with_pipeline(url, {"mine.Crash": 150}, status=1)
        assert catalog.entries() == server.expected


def test_a_pipeline_on_a_listing_that_comes_in_chunks(with_pipeline, ftpcrawl, catalog):
    tree = {f"big/{'keep' if n % 500 == 0 else 'drop'}{n}": 1 for n in range(3_500)}
    with scripted(WithStat, tree) as server:
        for _ in range(2):
            with_pipeline(server.url, {"mine.Drop": 150}, "-a", "connections=64")
            assert (catalog.files.count_documents({}), catalog.changes.find_one()) == (7, None)
            assert catalog.statuses()["/big"] == "complete"
        ftpcrawl("crawl")
        assert catalog.entries() == server.expected


def test_statistics_feeds_and_limits(with_pipeline, ftpcrawl, catalog, tmp_path):
    class FailsOnce(WithStat):
        def do_STAT(self, argument):
            if self.cwd == b"/pub/doc" and self.server.commands.count(b"CWD /pub/doc") == 1:
                raise EOFError
            super().do_STAT(argument)

    with scripted(FailsOnce, TREE | {"bell\a": 0}) as server:
        found = stats(log := with_pipeline(server.url, {}, "-O", xml := tmp_path / "feed.xml"))
        assert "WARNING" not in log
        sizes = [size for _, size in server.expected.values()]
        assert found["item_scraped_count"] == len(sizes)
        assert found["ftp/directories"] + 1 == found["ftp/status/complete"] == sizes.count(None) + 1
        assert (found["ftp/bytes"], found["ftp/retries"]) == (sum(filter(None, sizes)), 1)
        assert [each.text for each in ElementTree.parse(xml).iter("size")].count(
            None
        ) == sizes.count(None)

        catalog.sites.delete_many({})
        without_store = {"pipelines.store.StorePipeline": None}
        limit = "-s", "CLOSESPIDER_ITEMCOUNT=10", "-s", f"JOBDIR={tmp_path / 'job'}"
        log = with_pipeline(server.url, without_store, *limit, "-O", feed := tmp_path / "ten.jsonl")
        assert (feed.read_text().count("\n"), catalog.sites.find_one()) == (10, None)
        assert "JOBDIR keeps no queue" in log


def test_the_shell_opens_in_the_checkout(ftpcrawl):
    assert ftpcrawl.finish(ftpcrawl.start("scrapy", "shell", "-c", "1 + 1")).stdout == "2\n"


def test_the_examples_in_another_project(ftpcrawl, catalog, root, tmp_path):
    def scrapy(*arguments, cwd=tmp_path / "myproject"):
        return subprocess.run(
            [BIN / "scrapy", *arguments],
            cwd=cwd,
            env=ftpcrawl.environment,
            capture_output=True,
            text=True,
        )

    def names(feed):
        lines = (tmp_path / "myproject" / feed).read_text().splitlines()
        return sorted(json.loads(line)["name"] for line in lines)

    make_tree(root, {"pub/a.nc": 1, "pub/a.bak": 1, "pub/b.txt": 1, "pub/README": 1})
    scrapy("startproject", "myproject", cwd=tmp_path)
    with FtpServer("vsftpd", root) as server:
        for block in examples("scrapy.md", "python", server.site):
            with (tmp_path / "myproject" / block.split("\n")[0][2:]).open("a") as file:
                file.write(block)
        for command in examples("scrapy.md", "sh", server.site):
            assert (done := scrapy(*shlex.split(command)[1:])).returncode == 0, done.stderr
    assert (names("files.jsonl"), names("archive.jsonl")) == (["README", "a.nc", "b.txt"], ["a.nc"])
    assert r"/pub/README says b'\x00'" in done.stderr
    assert ftpcrawl.search("is:file") == ["README", "a.nc", "b.txt"]
    assert scrapy("crawl", "archive", "-a", "retries=0", "-a", "own=1").returncode == 1

    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=root)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as web:
        threading.Thread(target=web.serve_forever, args=(0.01,)).start()
        (tmp_path / "myproject/myproject/spiders/web.py").write_text(
            "import scrapy\n"
            "class Web(scrapy.Spider):\n"
            f"    name, start_urls = 'web', ['http://127.0.0.1:{web.server_port}/pub/']\n"
            "    custom_settings = {'ITEM_PIPELINES': {}, 'DOWNLOAD_DELAY': 0}\n"
            "    def parse(self, response):\n"
            "        return [{'name': each} for each in response.css('a::text').getall()]\n"
        )
        scrapy("crawl", "web", "-O", "web.jsonl")
        web.shutdown()
    assert names("web.jsonl") == ["README", "a.bak", "a.nc", "b.txt"]


SCRIPT = """
import sys
from scrapy.crawler import CrawlerProcess

pipelines = {"pipelines.store.StorePipeline": None, "pipelines.Mine": 150}
process = CrawlerProcess({"ADDONS": {"ftpcrawl.Addon": 0}, "ITEM_PIPELINES": pipelines})
process.crawl("ftp", sites=sys.argv[1])
process.start()
"""


@pytest.mark.parametrize("module", ["pipelines.py", "pipelines/__init__.py"])
def test_a_script_beside_modules_with_our_names(ftpcrawl, catalog, tmp_path, module):
    (tmp_path / module).parent.mkdir(exist_ok=True)
    (tmp_path / module).write_text(
        "class Mine:\n    def process_item(self, item):\n        print(item.name)\n"
    )
    (tmp_path / "spiders.py").write_text("raise SystemExit('spiders.py was run')")
    (tmp_path / "script.py").write_text(SCRIPT)
    with scripted(WithStat, {"a.txt": 1}) as server:
        done = ftpcrawl.finish(ftpcrawl.start("python", tmp_path / "script.py", server.url))
    assert (done.stdout, catalog.sites.find_one()) == ("a.txt\n", None)
