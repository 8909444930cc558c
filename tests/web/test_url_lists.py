"""What a search exports can be fetched with wget, from each kind of site."""

import csv
import hashlib
import io
import re
import ssl
import tarfile
import zipfile

import pytest

from ftpcrawl.operations.views.zipping import NOTE
from tests.support.files import write_files
from tests.support.openssh import PIN, SshServer
from tests.support.servers import PASSWORD, USER, FtpServer
from tests.support.unpacking import by_wget
from tests.support.web_servers import WebServer
from tests.web.test_dead_ends import links, texts


def course(root):
    with zipfile.ZipFile(root / "course.zip", "w") as archive:
        archive.writestr("week 1/talk-zipped.txt", "zipped")
    with tarfile.open(root / "old.tar", "w") as archive:
        for name in ("talk-a", "talk-b"):
            archive.addfile(tarfile.TarInfo(name))
    files = {"talk.txt": b"plain", "talk[1].txt": b"brackets", "talks/讲义.txt": b"notes"}
    write_files(root, files | {"talk-latest": "-> talk.txt", "talk-lost": "-> nowhere"})
    return {name.rpartition("/")[2]: content for name, content in files.items()}


def test_a_list_works_in_wget_and_says_what_it_lacks(ftpcrawl, website, root, tmp_path):
    expected = course(root) | {"talk-zipped.txt": b"zipped", "talk-latest": b"plain"}
    expected["old.tar"] = (root / "old.tar").read_bytes()
    visitor = website.visitor

    def export(query, style="urls", client=visitor):
        return client.get("/export", params={"q": query, "format": style})

    with FtpServer("proftpd", root) as server:
        closed = f"{USER}@{server.site}"
        ftpcrawl("crawl", server.url, f"ftp://{USER}:{PASSWORD}@{server.site}", "--inside")
        operator = website.operator()
        operator.search("talk")
        assert "which needs the login" in export("talk.txt", "lacks", operator).text
        ftpcrawl("sites", "publish", closed)
        visitor.search("talk")
        for number, site in enumerate((server.site, closed)):
            query = f"(talk OR 讲义) site:{site}"
            urls = export(query).content
            fetched = by_wget(urls, tmp_path / str(number))
            lacks = [line.removeprefix(site) for line in fetched.pop(NOTE).decode().splitlines()]
            assert fetched == expected
            assert sorted(line[:34] for line in lacks) == [
                "/old.tar/talk-a: It cannot be fetc",
                "/old.tar/talk-b: It cannot be fetc",
                "/talk-lost: It is a link, and what",
                "/talks: It is a folder. Its page h",
            ]
            rows = list(csv.DictReader(io.StringIO(export(query, "csv").text)))
            assert set(urls.decode().split()[:-1]) < {row["url"] for row in rows}
    assert all(row["url"].startswith(website.url) for row in rows)
    assert export(f"name:talk.txt site:{server.site}").text == f"{server.url}/talk.txt\n"
    assert "format=lacks" in export("talks is:dir").text

    ftpcrawl("sites", "edit", closed, "--downloads=0")
    assert "needs a login" in visitor.get(export(f"talk.txt site:{closed}").text.strip()).text


@pytest.mark.long
def test_the_copy_of_a_member_is_that_member(ftpcrawl, website, root):
    course(root)
    visitor = website.visitor
    with FtpServer("vsftpd", root) as twin:
        with FtpServer("vsftpd", root) as server:
            ftpcrawl("crawl", server.url, twin.url, "--inside")
        visitor.search("talk")
        page = visitor.get(f"/download/{server.site}/course.zip/week 1/talk-zipped.txt")
        assert (page.status_code, texts(page, "h1")) == (502, ["talk-zipped.txt"])
        archive = visitor.get(f"/file/{server.site}/course.zip", params={"folder": "week 1"})
        (copy,) = links(page, "a.primary")
        assert links(archive, ".members .download") == [copy]
        assert visitor.get(copy).content == b"zipped"


@pytest.mark.parametrize(
    "kind",
    ["vsftpd", *(pytest.param(k, marks=pytest.mark.long) for k in ("proftpd", "sshd", "nginx"))],
)
def test_a_file_is_called_gone_only_if_it_is(kind, ftpcrawl, website, root):
    names = ["own", "shut/x", "blind/own", "gone", "left/x"]
    write_files(root, dict.fromkeys([*names, "a", "b", "c", "d", "e"], b"x"))
    with serving(kind, root) as server:
        site, top = crawled(ftpcrawl, website, server)
        for name, mode in {"own": 0, "blind/own": 0, "shut": 0, "blind": 0o111}.items():
            (root / name).chmod(mode)
        (root / "gone").unlink()
        (root / "left").rename(root / "moved")
        pages = {name: website.visitor.get(f"/download/{site}{top}/{name}") for name in names}
    statuses = {name: page.status_code for name, page in pages.items()}
    assert statuses == dict(zip(names, (403, 403, 403, 404, 404), strict=True))


@pytest.mark.long
@pytest.mark.parametrize("kind", ["sshd", "nginx", "https", "ftpes"])
def test_lists_and_zips_of_other_protocols(kind, ftpcrawl, website, root, tmp_path, certificate):
    files = {"talk 1.txt": b"one", "talk#[2].txt": b"two", "talk讲义": b"three"}
    write_files(root / "pub", files)
    (root / "pub/empty").mkdir()
    with serving(kind, root, certificate) as server:
        site, top = crawled(ftpcrawl, website, server, certificate)
        urls = website.visitor.get("/export?q=talk&format=urls").content
        assert urls.startswith((server.url if kind == "nginx" else website.url).encode())
        assert by_wget(urls, tmp_path / "fetched") == files
        archive = zipfile.ZipFile(io.BytesIO(website.visitor.get(f"/zip/{site}{top}/pub").content))
    assert {name[4:]: archive.read(name) for name in archive.namelist()} == files | {"empty/": b""}


@pytest.mark.long
def test_names_that_are_not_utf8(ftpcrawl, website, root, tmp_path):
    write_files(
        root, {"talk 数据结构与算法.txt".encode("gbk"): b"one", "talk [课件]".encode("gbk"): b"two"}
    )
    with FtpServer("vsftpd", root) as server:
        ftpcrawl("crawl", server.url, "--charset=gbk")
        website.visitor.search("talk")
        urls = website.visitor.get("/export?q=talk&format=urls").content
        assert sorted(by_wget(urls, tmp_path / "fetched").values()) == [b"one", b"two"]


def serving(kind, root, certificate=None):
    if kind == "sshd":
        return SshServer(root=root)
    if kind in ("nginx", "https"):
        return WebServer("nginx", root, certificate=certificate if kind == "https" else None)
    return FtpServer("vsftpd" if kind == "ftpes" else kind, root, certificate=certificate)


def crawled(ftpcrawl, website, server, certificate=None):
    """Crawl and publish it. Return its id, and the folder of the site that the server's root is."""
    if is_ssh := isinstance(server, SshServer):
        arguments = [server.url_with_password, f"--pin={PIN}"]
    elif server.certificate:
        text = certificate.read_text()
        found = re.search(r"(?s)-----BEGIN CERT.*?END CERTIFICATE-----", text)
        pin = hashlib.sha256(ssl.PEM_cert_to_DER_cert(found[0])).hexdigest()
        arguments = [server.url.replace("ftp:", "ftpes:"), f"--pin={pin}"]
    else:
        arguments = [server.url]
    site = ftpcrawl("crawl", *arguments, "--format=jsonl").rows[0]["site"]
    ftpcrawl("sites", "publish", site)
    website.visitor.search("x")
    return site, "/~" if is_ssh else ""
