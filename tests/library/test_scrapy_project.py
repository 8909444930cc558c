"""The spider in a project that `scrapy startproject` made: its settings, hooks and requests."""

import itertools
import json
import re
import subprocess
import time
import tomllib

import pytest

from tests.support.commands import BIN, CHECKOUT, Outcome
from tests.support.scripted import TREE, WithStat, scripted
from tests.support.servers import PASSWORD, USER, FtpServer, free_port
from tests.support.trees import make_tree

pytestmark = pytest.mark.long

SETTINGS = """
ADDONS = {"ftpcrawl.Addon": 0}
FTP_PASSWORD, FTP_MINE = "unused-pw", "not one of Scrapy's"
TELNETCONSOLE_ENABLED = REMOTE_CONTROL_ENABLED = False
"""
SPIDERS = """
import ftpcrawl
from scrapy import Request
from scrapy.exceptions import DropItem

class Choosy(ftpcrawl.FtpSpider):
    name = "choosy"

    def should_follow(self, entry):
        return 1 / (entry.name != getattr(self, "fatal", "")) and entry.name not in ("src", "资料")

class Fetching(ftpcrawl.FtpSpider):
    name = None

    def ask(self, url, **meta):
        return Request(url, errback=self.failed, meta=meta)

    def parse(self, response):
        on_disk = response.meta.get("body_file")
        body = open(on_disk, "rb").read() if on_disk else response.body
        print("got", response.url, body.hex() or "nothing")

    def failed(self, failure):
        print("failed", failure.request.url, failure.type is ftpcrawl.FetchError)

class Each(Fetching):
    name = "each"

    async def parse_entry(self, entry):
        if entry.name == "awaited":
            self.parse(await Request(entry.url))
        elif entry.name == "uncaught":
            await Request(entry.url, meta={"download_maxsize": 1})
        elif entry.name == "direct":
            self.crawler.engine.crawl(self.ask(entry.url, body_file=self.body_file))
        elif entry.type == "file":
            yield self.ask(entry.url)

class Overriding(Fetching):
    name = "overriding"

    async def parse_listings(self, response):
        async for output in super().parse_listings(response):
            yield output
            if isinstance(output, ftpcrawl.EntryItem):
                yield self.ask(output.url)

class Starting(Fetching):
    name = "starting"

    async def start(self):
        for url in self.urls.split():
            yield self.ask(url)

class Flood(ftpcrawl.FtpSpider):
    name, made, done, most = "flood", 0, 0, 0

    def flood(self, callback):
        for _ in range(700):
            self.made += 1
            self.most = max(self.most, self.made - self.done)
            yield Request(self.url + "/gone", errback=lambda _: self.count())
        yield Request(self.url + "/a.txt", callback)

    def count(self):
        self.done += 1

    async def start(self):
        for request in self.flood(lambda _: self.flood(lambda _: None)):
            yield request

    def closed(self, reason):
        print(self.done, self.most)
"""


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    parent = tmp_path_factory.mktemp("project")
    subprocess.run([BIN / "scrapy", "startproject", "mine"], cwd=parent, check=True)
    with (parent / "mine/mine/settings.py").open("a") as settings:
        settings.write(SETTINGS)
    (parent / "mine/mine/spiders/all.py").write_text(SPIDERS)
    return parent / "mine"


class Scrapy:
    def __init__(self, commands, folder):
        self.commands, self.folder = commands, folder

    def start(self, *arguments):
        pipe, command = subprocess.PIPE, [BIN / "scrapy", *map(str, arguments)]
        environment = self.commands.environment
        return subprocess.Popen(
            command, cwd=self.folder, env=environment, stdout=pipe, stderr=pipe, encoding="utf-8"
        )

    def __call__(self, *arguments, status=0):
        with self.start(*arguments) as process:
            try:
                done = Outcome(arguments, None, *process.communicate(timeout=60))
            finally:
                process.kill()
        assert process.returncode == status, done.stderr
        assert not re.search(f"unused-pw|AssertionError|{re.escape(PASSWORD)}", done.stderr)
        return done

    def crawl(self, spider, *settings, status=0, **arguments):
        words = [f"-a{name}={value}" for name, value in arguments.items()]
        return self("crawl", spider, *words, *(f"-s{each}" for each in settings), status=status)


@pytest.fixture
def scrapy(ftpcrawl, project):
    return Scrapy(ftpcrawl, project)


def outcomes(done):
    """What the spiders printed, by the end of each URL."""
    lines = [line.split() for line in done.stdout.splitlines()]
    return {url.rpartition("/")[2]: (verb, detail) for verb, url, detail in lines}


def test_list_shows_the_spider_only_with_the_add_on(scrapy, ftpcrawl, tmp_path):
    # The entry points of this checkout, and not those of whatever copy was installed.
    declared = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())["project"]["entry-points"]
    (metadata := tmp_path / "ftpcrawl-0.dist-info").mkdir()
    (metadata / "METADATA").write_text("Name: ftpcrawl\nVersion: 0\n")
    command = declared["scrapy.commands"]["list"]
    (metadata / "entry_points.txt").write_text(f"[scrapy.commands]\nlist = {command}\n")
    ftpcrawl.environment["PYTHONPATH"] = f"{tmp_path}:{CHECKOUT}"

    with_it = scrapy("list").stdout.split()
    without = scrapy("list", "-s", 'ADDONS={"ftpcrawl.Addon": null, "no.Such": 1}').stdout.split()
    assert (set(with_it) - set(without), "choosy" in without) == ({"ftp"}, True)
    Scrapy(ftpcrawl, tmp_path)("list", status=2)


def test_scrapys_depth_and_delay_yield_to_ours(scrapy, ftpcrawl, catalog):
    class Timed(WithStat):
        def do_STAT(self, argument):
            times.setdefault(self.cwd, time.monotonic())
            super().do_STAT(argument)

    times = {}
    with scripted(Timed, {"a/b/c/file": 1}) as server:
        ftpcrawl("sites", "add", server.url)
        times.clear()
        log = scrapy.crawl("ftp", "DEPTH_LIMIT=2", "DOWNLOAD_DELAY=0.2", "RETRY_TIMES=9").stderr
        assert list(times) == [b"/", b"/a", b"/a/b"]
        assert min(b - a for a, b in itertools.pairwise(times.values())) >= 0.2
        assert log.count("DOWNLOAD_DELAY makes this crawl wait 0.2 s") == 1
        assert re.findall(r"do nothing in an FTP crawl: (.*)\.", log) == [
            "CONCURRENT_REQUESTS_PER_DOMAIN, DOWNLOADER_MIDDLEWARE_RESPONSE_EXCEPTIONS, "
            "FTP_PASSWORD, RETRY_TIMES, ROBOTSTXT_OBEY"
        ]
        assert "'DOWNLOAD_DELAY'" not in log, "Scrapy's own delay is on"
        assert not catalog.sites.find_one().get("last_whole_crawl")

        ftpcrawl("sites", "edit", server.site, "--depth=5")
        log = scrapy.crawl("ftp", "DEPTH_LIMIT=1", "FTPCRAWL_DELAY=0").stderr
        assert (catalog.entries(), "makes this crawl wait" in log) == (server.expected, False)
        assert catalog.sites.find_one().get("last_whole_crawl")


def test_should_follow_deletes_nothing(scrapy, ftpcrawl, catalog):
    with scripted(WithStat, TREE) as server:
        log = scrapy.crawl("choosy", sites=server.url, delay=0).stderr
        assert catalog.entries() == {p: e for p, e in server.expected.items() if b"/src/" not in p}
        assert f"skipped: {server.site}/src: the spider's should_follow" in log
        assert not catalog.sites.find_one().get("last_whole_crawl")
        ftpcrawl("crawl")
        server.commands.clear()
        scrapy.crawl("choosy", delay=0)
        assert (catalog.entries(), b"CWD /src" in server.commands) == (server.expected, False)

        # Neither it nor the next crawl takes up what the other left.
        assert "ZeroDivisionError" in scrapy.crawl("choosy", delay=0, fatal="doc", status=1).stderr
        assert catalog.sites.find_one()["unfinished"]
        assert "resuming" not in ftpcrawl("crawl").stderr
        assert catalog.entries() == server.expected


def test_should_follow_reads_names_in_the_sites_charset(scrapy, root):
    names = ["资料/里面", "中文文件名.txt", "软件下载目录说明.txt", "学习资料汇总.doc"]
    make_tree(root, {name.encode("gbk"): 1 for name in names})
    without_store = 'ITEM_PIPELINES={"pipelines.store.StorePipeline": null}'
    with FtpServer("vsftpd", root) as server:
        assert (
            "/资料: the spider's" in scrapy.crawl("choosy", without_store, sites=server.url).stderr
        )


def test_requests_share_the_sites_only_login(scrapy, catalog, root, certificate, tmp_path):
    scrapy.commands.environment["SSL_CERT_FILE"] = str(certificate)
    bodies = {name: name.encode() + b"\r\n\n\xff" for name in ("awaited", "direct", "a #?%41;b")}
    make_tree(root, {"empty": 0, "deep/large": 2_000, "uncaught": 2})
    for name, body in bodies.items():
        (root / "deep" / name).write_bytes(body)
    with FtpServer("proftpd", root, ["MaxClients 1"], certificate) as server:
        arguments = {"sites": f"ftpes://{USER}:{PASSWORD}@{server.site}"}
        done = scrapy.crawl(
            "each",
            "DOWNLOAD_MAXSIZE=1000",
            body_file=tmp_path / "b",
            delay=0,
            status=1,
            **arguments,
        )
    assert outcomes(done) == {
        "awaited": ("got", bodies["awaited"].hex()),
        "direct": ("got", bodies["direct"].hex()),
        "a%20%23%3F%2541%3Bb": ("got", bodies["a #?%41;b"].hex()),
        "empty": ("got", "nothing"),
        "large": ("failed", "True"),
    }
    assert "/deep/large could not be fetched: it is larger than DOWNLOAD_MAXSIZE" in done.stderr
    assert ("'ftp/fetch/failed': 2" in done.stderr, "Traceback" in done.stderr) == (True, False)
    assert len(catalog.entries()) == 7


def test_requests_from_start_use_the_stored_login(scrapy, ftpcrawl, catalog, root):
    make_tree(root, {"a": 1, "b": 2})
    with FtpServer("proftpd", root) as server:
        url, secret = f"ftp://{USER}@{server.site}", f"{USER}:{PASSWORD}"
        done = scrapy.crawl("overriding", sites=f"ftp://{secret}@{server.site}", delay=0)
        assert outcomes(done) == {"a": ("got", "00"), "b": ("got", "0000")}

        down = f"{secret}@127.0.0.1:{free_port()}"
        good = f"{url}/a", f"ftp://{secret}@{server.site}/b"
        bad = f"{url}/gone", f"ftp://{down}/down", f"http://{down}/web", "ftpcrawl://site/ours"
        done = scrapy.crawl("starting", urls=" ".join(good + bad), delay=0, retries=0, status=1)
        failed = dict.fromkeys(["gone", "down", "web", "ours"], ("failed", "True"))
        assert outcomes(done) == {"a": ("got", "00"), "b": ("got", "0000")} | failed
        assert (done.stderr.count("could not be fetched"), PASSWORD in done.stdout) == (4, False)

        catalog.sites.update_one({}, {"$set": {"state": "replaced"}})
        done = scrapy.crawl("starting", urls=good[0], status=1)
        assert "could not be fetched: nothing proves that the server" in done.stderr


def test_the_files_pipeline(scrapy, catalog, root, tmp_path):
    make_tree(root, {"a.txt": 1, "pub/b.txt": 2, "pub/empty": 0, "link": "-> a.txt", "large": 99})
    settings = (
        'ITEM_PIPELINES={"scrapy.pipelines.files.FilesPipeline": 1}',
        f"FILES_STORE={tmp_path / 'store'}",
        "DOWNLOAD_MAXSIZE=50",
        f"FEEDS={json.dumps({str(tmp_path / 'feed'): {'format': 'jsonl'}})}",
    )
    with FtpServer("proftpd", root) as server:
        url = f"ftp://{USER}:{PASSWORD}@{server.site}"
        scrapy.crawl("ftp", *settings, sites=url, delay=0, status=1)
    rows = [json.loads(line) for line in (tmp_path / "feed").read_text().splitlines()]
    stored = {r["name"]: tmp_path / "store" / each["path"] for r in rows for each in r["files"]}
    assert {name: path.stat().st_size for name, path in stored.items()} == {"a.txt": 1, "b.txt": 2}
    assert len(rows) == len(catalog.entries()) == 6


def test_few_requests_wait_at_once(scrapy, root):
    make_tree(root, {"a.txt": 1})
    quiet = "LOG_LEVEL=ERROR", 'ITEM_PIPELINES={"pipelines.store.StorePipeline": null}'
    with FtpServer("vsftpd", root) as server:
        done = scrapy.crawl("flood", *quiet, url=server.url, delay=0, status=1)
    failed, most_waiting = map(int, done.stdout.split())
    assert (failed, most_waiting < 550) == (1_400, True)


def test_a_request_asks_its_server_for_proof(scrapy, ftpcrawl, catalog, root):
    make_tree(root, {"README": 1, "thesis.pdf": 2})
    with FtpServer("vsftpd", root) as server:
        ftpcrawl("crawl", server.url)
        (root / "thesis.pdf").rename(root / "salaries.xls")
        done = scrapy.crawl("starting", urls=f"{server.url}/README", delay=0, status=1)
    assert outcomes(done) == {"README": ("failed", "True")}
