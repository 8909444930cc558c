"""The visitor's pages and the API, over HTTP."""

import csv
import io
import os
import re
import signal
import threading
from datetime import UTC, datetime
from xml.etree import ElementTree

import pytest

from ftpcrawl.catalog.db.embedded.server import EmbeddedServer
from ftpcrawl.config.options import Options
from ftpcrawl.errors import FtpcrawlError
from ftpcrawl.search.index.storage import IndexFolder
from ftpcrawl.web.admin import sites as admin_sites
from ftpcrawl.web.app import create_app
from ftpcrawl.web.services import Services
from tests.support.stored import store_files
from tests.support.website import OPERATOR, Visitor, Website, serving, wait_until

HOSTILE = "=<img src=x onerror=a>&amp;\"'%s{{7*7}}\u202e\x1b\n\uffff.pdf"


def test_search_filters_pages_and_exports(catalog, website):
    visitor = website.visitor
    store_files(catalog, "a", {f"/d/talk{n:03}.{('pdf', 'mkv')[n % 2]}": n for n in range(250)})
    store_files(catalog, "b", {"/e/talk007.mkv": 7, "/数据结构.ppt": 2**40})
    answer = visitor.search("talk", sort="size", type="video", offset=1, limit=2)
    assert (answer["total"], [hit["size"] for hit in answer["hits"]]) == (126, [247, 245])
    assert answer["counts"] == {
        "category": {"video": 126},
        "ext": {"mkv": 126},
        "site": {"a": 125, "b": 1},
    }
    assert answer["hits"][0]["download_url"] == "/download/a/d/talk247.mkv"
    assert visitor.paths("sjjg size:1tb") == ["/数据结构.ppt"]

    page = visitor.get("/search?q=talk&type=video&sort=name&page=2").text
    assert re.findall(r"<mark>talk</mark>(\d+)", page)[:2] == ["039", "041"]
    assert "Courseware &amp; documents <small>125<" in page
    assert "1 other copy" in visitor.get("/search?q=talk007").text
    assert "/browse/b/e" in visitor.get("/file/a/d/talk007.mkv").text
    assert "30.4 KiB" in visitor.get("/browse/a/").text
    assert len(re.findall('class="title"', visitor.get("/browse/a/d?page=3").text)) == 50
    assert len(visitor.get("/export?q=talk&site=a&format=urls").text.splitlines()) == 250

    for query, cause in (
        ("", "nothing to search"),
        ("a" * 501, "longer than"),
        ("size:x", "a size"),
    ):
        for path in ("/search", "/api/search", "/export"):
            response = visitor.get(path, params={"q": query})
            assert (response.status_code, cause in response.text) == (400, True)
    assert "limit" in visitor.get("/api/search?q=a&limit=5000").json()["error"]
    assert (
        "大小应写成" in visitor.get("/search?q=size:x", headers={"Accept-Language": "zh-CN"}).text
    )
    assert "/api/search" in visitor.get("/docs").text


def test_hostile_names_stay_text_and_news_has_a_feed(catalog, website):
    visitor = website.visitor
    store_files(catalog, "a", {"/old.pdf": 1})
    store_files(catalog, "a", {"/old.pdf": 1, f"/{HOSTILE}/{HOSTILE}": 2})
    file_url = visitor.search("onerror is:file")["hits"][0]["download_url"].replace(
        "download", "file"
    )
    folder_url = file_url.replace("/file/", "/browse/").rpartition("/")[0]
    pages = [visitor.get(url) for url in (file_url, folder_url, "/new", "/new.atom?q=pdf&site=a")]
    for page in [*pages, visitor.get("/search", params={"q": HOSTILE + " OR pdf"})]:
        assert "&lt;img src=x" in re.sub("</?mark>", "", page.text)
        assert not re.search("<img src=x|[\u202e\x1b]", page.text)
    entries = ElementTree.fromstring(pages[-1].content).findall("{*}entry")
    assert len(entries) == 2
    export = visitor.get("/export?q=onerror+is:file").content.decode("utf-8-sig")
    assert [row["name"] for row in csv.DictReader(io.StringIO(export))] == ["'" + HOSTILE]


def test_only_submitted_searches_of_several_visitors_become_popular(catalog, website):
    store_files(catalog, "a", {"/linux kernel.iso": 1})
    for number in range(20):
        visitor = website.client(f"10.0.0.{number}")
        visitor.get("/search?q=linux ker", headers={"X-Keystroke": "1"})
        visitor.get("/search?q=linux iso&page=2")
        visitor.get("/search?q=Linux kernel")
        website.client(f"2001:db8::{number}").get("/search?q=linux nel")
    counts = {"linux kernel": 20, "linux nel": 1}
    wait_until(lambda: {k["_id"]: k["count"] for k in catalog.keywords.find()} == counts)
    for url in ("/", "/search?q=linux"):
        assert re.findall('class="chip" href.*?>(.*?)<', visitor.get(url).text) == ["Linux kernel"]
    website.operator().submit("/admin/keywords", phrase="linux%20kernel")
    assert "Linux kernel" not in visitor.get("/").text


def test_a_long_action_goes_on_and_its_failure_is_logged(catalog, ftpcrawl, monkeypatch, caplog):
    def remove(*_):
        may_end.wait(60)
        raise FtpcrawlError("It went wrong.")

    may_end = threading.Event()
    store_files(catalog, "a", {"/talk.pdf": 1})
    monkeypatch.setattr(os, "environ", ftpcrawl.environment)
    monkeypatch.setattr(admin_sites, "_PATIENCE_SECONDS", 0.01)
    monkeypatch.setitem(admin_sites.ACTIONS, "remove", remove)
    services = Services(Options.load())
    services.operators.add(*OPERATOR)
    with serving(create_app(services, "")) as port, Visitor(f"http://127.0.0.1:{port}") as client:
        client.submit("/login", name=OPERATOR[0], password=OPERATOR[1])
        page = client.submit("/admin/sites", "/admin", action="remove", site="a")
        may_end.set()
        assert "goes on in the background" in page.text
        wait_until(lambda: "a: `remove` failed: It went wrong." in caplog.text)


def test_a_crawl_that_was_killed_does_not_run_for_ever(catalog, website):
    store_files(catalog, "a", {"/talk.pdf": 1})  # it leaves its record open
    operator = website.operator()
    assert "chip running" in operator.get("/admin/jobs").text
    catalog.crawls.update_many({}, {"$set": {"heartbeat": datetime(2020, 1, 1, tzinfo=UTC)}})
    assert re.findall(r"chip (\w+)", operator.get("/admin/jobs").text) == ["interrupted"]


def test_an_index_that_has_rotted_unseen_is_rebuilt(catalog, website, tmp_path):
    store_files(catalog, "a", {f"/talk{number}.pdf": 1 for number in range(3_000)})
    assert website.visitor.search("talk")["total"] == 3_000
    (folder,) = tmp_path.glob("home/index/*/")
    IndexFolder(folder).discard_if_corrupt()  # it is not
    records = max(folder.glob("*.store"), key=os.path.getsize)
    before = records.stat()
    with records.open("r+b") as file:
        file.write(b"\xff" * (before.st_size // 2))
    os.utime(records, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert website.client().get("/api/search?q=talk&limit=1000").status_code == 500
    wait_until(lambda: website.client().get("/api/search?q=talk&limit=1000").is_success)
    assert len(website.visitor.paths("talk")) == 1_000
    website.forget_log()


def test_a_prefix_works_whether_or_not_the_proxy_strips_it(ftpcrawl, catalog):
    store_files(catalog, "a", {"/d/one.txt": 1})
    with Website(ftpcrawl, "--prefix=/my/ftp/", "--no-manager") as website:
        for base in (website.url, website.url.removesuffix("/my/ftp")):
            for path in ("", "/search?q=one", "/file/a/d/one.txt", "/login", "/nothing"):
                page = website.visitor.get(base + path)
                assert page.status_code == (404 if path == "/nothing" else 200)
                links = re.findall('(?:href|src|action)="(/.*?)"', page.text)
                assert links
                assert all(link.startswith("/my/ftp/") for link in links)
            assert website.visitor.get(base + "/static/site.css").status_code == 200
        assert website.operator().get("/admin").status_code == 200


@pytest.mark.long
def test_pages_say_when_the_database_is_away_and_another_can_be_chosen(ftpcrawl, mongod):
    embedded = EmbeddedServer(Options(home=ftpcrawl.environment["FTPCRAWL_HOME"]))
    ftpcrawl("sites", "add", "127.0.0.1:1", "--interval=off")
    with Website(ftpcrawl) as website:
        visitor, operator = website.visitor, website.operator()
        os.kill(embedded.pid(), signal.SIGSTOP)
        try:
            wait_until(lambda: visitor.get("/healthz").status_code == 503)
            assert "database is not answering" in visitor.get("/search?q=a").text
            assert "ftpcrawl_up 0" in visitor.get("/metrics").text
            bad = operator.submit(
                "/admin/settings", mongo_uri="mongodb://u:s3cret@/", action="save"
            )
            assert (bad.status_code, "s3cret" in bad.text) == (400, False)
        finally:
            os.kill(embedded.pid(), signal.SIGKILL)
        wait_until(
            lambda: len(visitor.get("/api/sites").json()) == 1 and visitor.get("/").is_success
        )
        assert "has crashed" in website.log()

        other = {"mongo_uri": mongod.uri, "mongo_database": "chosen_on_the_web"}
        assert "Sites in it: 0" in operator.submit("/admin/settings", action="test", **other).text
        assert "Saved" in operator.submit("/admin/settings", action="save", **other).text
        wait_until(lambda: visitor.get("/api/sites").json() == [])
    assert "chosen_on_the_web" in ftpcrawl("db", "status").stdout
