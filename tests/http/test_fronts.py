"""What a user does with a web site, and with one that has moved there from FTP."""

import io
import os
import time
import zipfile

import fsspec
import pytest

from ftpcrawl.catalog.sites import repository
from ftpcrawl.model.sites.visibility import is_shown
from tests.support.archives import zip_of
from tests.support.files import read_files, write_files
from tests.support.scripted_web import Answer, scripted_web
from tests.support.servers import FtpServer
from tests.support.trees import on_disk
from tests.support.web_servers import WebServer
from tests.support.website import Website, wait_until

FILES = {
    "pub/notes on kelp.txt": b"kelp " * 400,
    "pub/v2/reads.fastq": b"ACGT" * 5_000,
    "pub/v2/small.csv": b"a,b\n1,2\n",
    "pub/bundle.zip": zip_of({"inner/otter.txt": b"otter"}),
}


def changes(ftpcrawl):
    rows = ftpcrawl("changes", "--cursor=test", "--format=jsonl", status=None).rows
    return sorted((row["change"], row["path"]) for row in rows)


def rewrite(path, content, mtime):
    path.write_bytes(content)
    os.utime(path, (mtime, mtime))


def fetched_files(server):
    return [path for method, path, _ in server.requests() if method == "GET" and path[-1] != "/"]


def test_every_front(ftpcrawl, catalog, root, certificate, tmp_path, monkeypatch):
    write_files(root, FILES)
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
    ftpcrawl.environment["SSL_CERT_FILE"] = str(certificate)
    with WebServer("apache", root, certificate=certificate) as server:
        url, site, copy = server.url, f"127.0.0.1:{server.port}+https", tmp_path / "copy"
        assert ftpcrawl.list(url).entries == on_disk(root)
        (seeds := tmp_path / "seeds.txt").write_text(f"{url}/\r\n")
        ftpcrawl.scrapy("-a", f"seeds={seeds}", "-a", "inside=yes")
        assert catalog.entries() == on_disk(root)
        assert "otter.txt" in ftpcrawl("search", "otter").stdout
        assert ftpcrawl("cat", f"{url}/pub/v2/small.csv").stdout == "a,b\n1,2\n"

        ftpcrawl("get", url, "--to", copy)
        server.requests()
        ftpcrawl("get", url, "--to", copy)
        assert (read_files(copy).items() >= FILES.items(), fetched_files(server)) == (True, [])
        assert ftpcrawl("diff", url, copy).stdout == ""

        options = catalog.options
        settings = {"mongo_uri": options.mongo_uri, "mongo_database": options.mongo_database}
        files = fsspec.filesystem("ftpcrawl", home=str(tmp_path / "home"), **settings)
        for name in (site, f"127.0.0.1:{server.port}"):
            assert files.cat_file(f"{name}/pub/v2/reads.fastq", 4, 10) == b"ACGTAC"

        ftpcrawl("watch", "add", "tables", "ext:csv", "--get", tmp_path / "watched")
        write_files(root, {"pub/v2/new.csv": b"new"})
        ftpcrawl("crawl", url)
        ftpcrawl("watch", "run")
        assert b"new" in read_files(tmp_path / "watched").values()

        with Website(ftpcrawl, "--no-manager", is_forked=True) as website:
            (hit,) = website.visitor.search("kelp ext:txt")["hits"]
            assert hit["url"] == f"{url}/pub/notes%20on%20kelp.txt"
            assert website.visitor.paths(hit["url"]) == [hit["path"]]
            got = website.visitor.get(f"/download/{site}/pub/v2/reads.fastq")
            assert got.content == FILES["pub/v2/reads.fastq"]
            zipped = zipfile.ZipFile(io.BytesIO(website.visitor.get(f"/zip/{site}/pub/v2").content))
            assert zipped.read("v2/new.csv") == b"new"
            other = f"{url}/pub/v2".replace("127.0.0.1", "localhost")
            website.operator().submit("/admin/edit", address=other)
            assert repository.get(catalog, f"localhost:{server.port}+https").starts == (b"/pub/v2",)


@pytest.mark.parametrize("kind", ["apache", pytest.param("lighttpd", marks=pytest.mark.long)])
def test_a_recrawl_asks_only_about_rows_that_could_hide_a_change(kind, ftpcrawl, catalog, root):
    write_files(root, FILES | {"fresh": b"1" * 5_000, "alone/file": b"1" * 5_000})
    minute = int(time.time()) // 60 * 60
    os.utime(root / "fresh", (minute, minute))
    with WebServer(kind, root, zone="America/New_York") as server:
        ftpcrawl("crawl", server.url)
        if kind == "apache":
            server.requests()
            ftpcrawl("crawl", server.url)
            assert {path for method, path, _ in server.requests() if method == "HEAD"} == {"/fresh"}
        assert changes(ftpcrawl) == []
        rewrite(root / "fresh", b"2" * 5_001, minute + 1)
        rewrite(alone := root / "alone/file", b"2" * 5_000, alone.stat().st_mtime + 3_600)
        rewrite(grown := root / "pub/v2/reads.fastq", b"A" * 21_000, grown.stat().st_mtime)
        ftpcrawl("crawl", server.url)
    assert [path for _, path in changes(ftpcrawl)] == [
        "/alone/file",
        "/fresh",
        "/pub/v2/reads.fastq",
    ]
    assert catalog.entries() == on_disk(root)


def test_a_page_that_is_no_index_deletes_nothing(ftpcrawl, catalog, root):
    before = on_disk(write_files(root, FILES))
    with WebServer("nginx", root) as server:
        ftpcrawl("crawl", server.url)
        write_files(root, {"pub/v2/index.html": b"<h1>Back soon</h1>"})
        assert (
            "/pub/v2: its page is no directory index"
            in ftpcrawl("crawl", server.url, status=1).stderr
        )
    assert (catalog.entries(), changes(ftpcrawl)) == (before, [])


@pytest.mark.parametrize(
    ("ftp", "web"),
    [
        ("vsftpd", "nginx"),
        ("proftpd", "apache"),
        pytest.param("proftpd", "python", marks=pytest.mark.long),
        pytest.param("vsftpd", "caddy", marks=pytest.mark.long),
    ],
)
def test_a_site_moves_from_ftp(ftp, web, ftpcrawl, catalog, root, tmp_path):
    tree, copy = root / "mirror", tmp_path / "copy"
    links = {"pub/current": "-> v2", "pub/latest.fastq": "-> v2/reads.fastq"}
    hidden = {
        "pub/.message": b"hello",
        "pub/.old/a": b"a",
        **{f"dots/.{n:03}": b"" for n in range(120)},
    }
    write_files(
        tree, FILES | links | hidden | {"pub/gone": b"1", "pub/same size": b"1", "rest": b""}
    )
    for number, name in enumerate([*FILES, "pub/same size"]):
        os.utime(tree / name, (time.time() - 86_400 * (1 + number),) * 2)
    with FtpServer(ftp, tree, zone="Asia/Shanghai") as old:
        ftpcrawl("crawl", old.url)
        ftpcrawl("sites", "publish", f"{old.site}/pub")
        ftpcrawl("get", f"{old.url}/pub/v2", "--to", copy)
    with WebServer(web, root, zone="America/New_York") as new:
        ftpcrawl("sites", "move", old.site, f"{new.url}/mirror/")
        (tree / "pub/gone").unlink()
        rewrite(file := tree / "pub/same size", b"2", file.stat().st_mtime + 3_600)
        expected = [("changed", "/pub/same size"), ("removed", "/pub/gone")]
        for news in (expected, []):
            ftpcrawl("crawl")
            assert changes(ftpcrawl) == news
        assert {b"/pub/.message", b"/pub/.old/a", b"/dots/.001"} <= catalog.entries().keys()
        assert catalog.entries()[b"/pub/current/small.csv"] == ("file", 8)
        assert set(catalog.statuses().values()) == {"complete"}
        again = ftpcrawl("get", f"{new.url}/mirror/pub/v2", "--to", copy)
        assert "Fetched 0 files" in again.stderr
    assert is_shown(repository.get(catalog, old.site))


def test_times_that_ftp_gave_in_a_zone_of_its_own_are_no_changes(ftpcrawl, catalog, root):
    write_files(root, FILES)
    for name in FILES:
        os.utime(root / name, (time.time() - 86_400,) * 2)
    with FtpServer("vsftpd", root, ["use_localtime=YES"], zone="Asia/Shanghai") as old:
        ftpcrawl("crawl", old.url)
    with WebServer("nginx", root) as new:
        ftpcrawl("sites", "move", old.site, new.url)
        ftpcrawl("crawl")
    assert changes(ftpcrawl) == []


def test_a_link_out_of_what_is_published_waits_for_consent(ftpcrawl, catalog, root):
    write_files(root, FILES | {"private/a": b"", "pub/door": "-> ../private"})
    with FtpServer("vsftpd", root) as old:
        ftpcrawl("crawl", old.url)
        ftpcrawl("sites", "publish", f"{old.site}/pub")
    with WebServer("nginx", root) as new:
        ftpcrawl("sites", "move", old.site, new.url)
        ftpcrawl("crawl")
    assert not is_shown(repository.get(catalog, old.site))


def test_a_site_that_comes_to_want_a_login_says_so(ftpcrawl, catalog):
    with scripted_web({"/kelp.txt": b"kelp"}) as server:
        ftpcrawl("crawl", server.url)
        server.bend = lambda _: Answer(401)
        ftpcrawl("sites", "check", status=1)
    assert catalog.sites.find_one()["state"] == "login"


@pytest.mark.long
def test_a_scheduled_crawl_obeys_robots_txt_unless_its_site_says_no(ftpcrawl, catalog, root):
    write_files(root, FILES | {"robots.txt": b"User-agent: *\nDisallow: /pub/v2/\n"})
    with WebServer("nginx", root) as one, WebServer("nginx", root) as other:
        ftpcrawl("sites", "add", one.url)
        ftpcrawl("sites", "add", other.url, "--robots=no")
        with Website(ftpcrawl):
            wait_until(
                lambda: catalog.sites.count_documents({"last_crawl": {"$exists": True}}) == 2
            )
    folders = catalog.directories.find({"path": "/pub/v2"})
    assert {each["site"]: each.get("reason") for each in folders} == {
        f"127.0.0.1:{one.port}+http": "it is blocked by robots.txt",
        f"127.0.0.1:{other.port}+http": None,
    }
