"""Where a visitor could get stuck: failed downloads, links, folders and refused forms."""

import io
import re
import socket
import zipfile
from dataclasses import replace

import httpx
import lxml.html
import pytest

from ftpcrawl.catalog.sites import repository
from ftpcrawl.model.urls import parse_url
from ftpcrawl.operations.sites import proposals, registry
from ftpcrawl.operations.sites.edits import Edit
from tests.support.nginx import nginx
from tests.support.scripted import scripted
from tests.support.servers import PASSWORD, USER, FtpServer
from tests.support.stored import store_files
from tests.support.trees import make_tree
from tests.support.website import Visitor, Website, wait_until
from tests.web.test_downloads import CONTENT, Sending


def texts(response, selector):
    return [each.text_content().strip() for each in tree(response).cssselect(selector)]


def links(response, selector):
    return [each.get("href") for each in tree(response).cssselect(selector)]


def tree(response):
    return lxml.html.fromstring(response.text)


def test_a_failed_download_names_the_cause_and_the_working_copies(ftpcrawl, catalog, website, root):
    make_tree(root, dict.fromkeys(["gone.pdf", "locked.pdf", "talk.pdf"], 5))
    visitor = website.visitor

    def failure(site, name):
        page = visitor.get(f"/download/{site}/{name}")
        assert visitor.head(page.url).status_code == page.status_code
        assert texts(page, "h1") == [name]
        return page.status_code, texts(page, "[role=alert]")[0], links(page, ".entries .download")

    with FtpServer("vsftpd", root) as twin:
        with FtpServer("proftpd", root) as server:
            private = f"{USER}@{server.site}"
            ftpcrawl("crawl", server.url, twin.url, f"ftp://{USER}:{PASSWORD}@{server.site}")
            ftpcrawl("sites", "publish", private)
            (root / "gone.pdf").unlink()
            (root / "locked.pdf").chmod(0)
            assert failure(server.site, "gone.pdf")[:2] == (
                404,
                "The server no longer has this file.",
            )
            assert "does not let it be read" in failure(server.site, "locked.pdf")[1]
            website.operator().submit(
                f"/admin/edit?id={private}", **form_of(website, private) | {"password": "wrong"}
            )
            assert "no longer accepts our login" in failure(private, "talk.pdf")[1]
        copy = f"/download/{twin.site}/talk.pdf"
        offline = "The file's server is offline. Try again later."
        assert failure(server.site, "talk.pdf") == (502, offline, [copy])
        assert links(visitor.get(f"/file/{server.site}/talk.pdf"), "a.primary") == [copy]

        tag = visitor.get(copy).headers["etag"]
        for wanted, status in ((tag, 206), ('"old"', 412), (f'"old", {tag}', 206), ("*", 206)):
            headers = {"If-Match": wanted, "Range": "bytes=1-"}
            assert visitor.get(copy, headers=headers).status_code == status
        ftpcrawl("sites", "edit", twin.site, "--downloads=0")
        for page in (f"/file/{twin.site}/talk.pdf", f"/browse/{twin.site}/"):
            assert not re.search(f"/(download|zip)/{twin.site}", visitor.get(page).text)


def form_of(website, site):
    page = website.operator().get(f"/admin/edit?id={site}")
    (form,) = tree(page).xpath("//form[.//button[@value='save']]")
    return {name: value for name, value in form.form_values() if name != "csrf"}


def test_a_cancelled_download_ends_and_http_1_0_gets_no_chunks(ftpcrawl, website):
    class Counting(Sending):
        def do_RETR(self, argument):
            try:
                super().do_RETR(argument)
            finally:
                self.server.has_ended = True

    def old_client(path):
        with socket.create_connection(("127.0.0.1", httpx.URL(website.url).port)) as connection:
            connection.sendall(f"GET {path} HTTP/1.0\r\n\r\n".encode())
            return connection.makefile("rb").read().partition(b"\r\n\r\n")[2]

    with scripted(Counting, {"endless": 10**15, "d/short": 10**9}) as server:
        ftpcrawl("crawl", server.url)
        server.content, server.times, server.has_ended = CONTENT, 10**8, False
        with website.client().stream("GET", f"/download/{server.site}/endless") as response:
            pieces = response.iter_raw()
            while response.num_bytes_downloaded < 10 * len(CONTENT):
                next(pieces)
        wait_until(lambda: server.has_ended, 10)

        assert old_client("/export?q=endless&format=urls") == f"{server.url}/endless\n".encode()
        server.times, server.last_reply = 30, "226 Done"  # more than a zip holds back
        with pytest.raises(ConnectionResetError):
            old_client(f"/zip/{server.site}/d")


def test_links_lead_to_what_the_reader_may_see_and_a_folder_is_a_zip(ftpcrawl, website, root):
    files = {"pub/shared/v2.mp4": 3, "pub/shared/V2.mp4": 4, "pub/shared/a/课件\\x": 9, "own/k": 1}
    files |= {"pub/current": "-> shared", "pub/latest.mp4": "-> current/v2.mp4", "pub/shared/x": 1}
    files |= {"own/deep": "-> ../pub/shared/a", "own/trick": "-> deep/../x", "own/x": 2}
    files |= {"pub/shared/A": 5}
    make_tree(root, files | {"pub/leak": "-> ../own/k", "pub/loop": "-> loop"})
    visitor = website.visitor
    with FtpServer("vsftpd", root) as server:
        site = server.site
        ftpcrawl("crawl", server.url)
        ftpcrawl("sites", "publish", f"{site}/pub")
        page = visitor.get(f"/browse/{site}/pub")
        assert dict(zip(texts(page, ".title"), links(page, ".title"), strict=True)) == {
            "shared": f"/browse/{site}/pub/shared",
            "current": f"/browse/{site}/pub/shared",
            "latest.mp4": f"/file/{site}/pub/shared/v2.mp4",
            "leak": f"/file/{site}/pub/leak",
            "loop": f"/file/{site}/pub/loop",
        }
        assert f"ftpcrawl get {server.url}/pub --to ./pub" in page.text
        for route in (f"/space/{site}/pub", f"/zip/{site}/pub"):
            assert visitor.get(f"{route}/current").next_request.url.path == f"{route}/shared"
        member = visitor.get(f"/download/{site}/pub/latest.mp4?member=a%26b").next_request.url
        assert (member.path[-13:], member.params["member"]) == ("shared/v2.mp4", "a&b")
        latest = visitor.get(f"/download/{site}/pub/latest.mp4", follow_redirects=True)
        assert latest.content == bytes(3)
        assert visitor.get(f"/download/{site}/pub/leak").status_code == 404
        assert "own/k" not in visitor.get(f"/file/{site}/pub/leak").text
        assert website.operator().get(f"/download/{site}/pub/leak").status_code == 303
        assert website.operator().get(f"/download/{site}/own/trick").status_code == 404

        (root / "pub/shared/x").unlink()
        archive = zipfile.ZipFile(io.BytesIO(visitor.get(f"/zip/{site}/pub").content))
        assert [visitor.get(f"/zip/{site}{p}").status_code for p in ("/", "/own")] == [404, 404]
        (root / "pub/shared/a/课件\\x").unlink()
        emptied = visitor.get(f"/zip/{site}/pub/shared/a")
        assert (emptied.status_code, "no longer has" in emptied.text) == (404, True)
    sizes = {name: len(archive.read(name)) for name in archive.namelist()[:-1]}
    assert sorted(sizes.values()) == [3, 4, 5, 9]
    assert "pub/shared/A" not in sizes
    assert (sizes["pub/shared/a/课件%5Cx"], len({name.lower() for name in sizes})) == (9, 4)
    note = archive.read("NOT INCLUDED.txt").decode()
    assert ("shared/x: The server no longer has" in note, "leak: It is a link" in note) == (
        True,
        True,
    )


def test_a_link_that_was_followed_is_a_folder_of_the_zip(ftpcrawl, website, root):
    with FtpServer("vsftpd", make_tree(root, {"pub/to": "-> ../far", "far/x": 1})) as server:
        ftpcrawl("crawl", f"{server.url}/pub", "--follow-links")
        wait_until(lambda: website.visitor.paths("x") == ["/pub/to/x"])
        content = website.visitor.get(f"/zip/{server.site}/pub").content
    assert zipfile.ZipFile(io.BytesIO(content)).namelist() == ["pub/to/x"]


def test_folders_by_size_their_picture_and_duplicates(ftpcrawl, catalog, website):
    files = {"/a/share/small/f": 10, "/a/share/big/f": 70, "/a/share/z": 20, "/b/share/z": 20}
    store_files(catalog, "s", files | {"/c/z": 20, **{f"/b/share/n/{n}": 0 for n in range(2_001)}})
    ftpcrawl("sites", "publish", "s/a/share", "s/b/share")
    get = website.visitor.get
    assert texts(get("/browse/s/?sort=size"), ".title") == ["/a/share", "/b/share"]
    assert texts(get("/browse/s/a/share?sort=size"), ".title") == ["big", "small", "z"]
    assert texts(get("/browse/s/a/share?sort=size&reverse=1"), ".title") == ["small", "big", "z"]
    assert "from 1 to 2,000 files" in get("/zip/s/b/share").text

    picture = get("/space/s/a/share")
    assert links(picture, ".treemap a") == [
        "/space/s/a/share/big",
        "/file/s/a/share/z",
        "/space/s/a/share/small",
    ]
    boxes = [
        [float(t.get(n)[:-1]) for n in ("width", "height")]
        for t in tree(picture).cssselect("a svg")
    ]
    assert [round(width * height / 100) for width, height in boxes] == [70, 20, 10]
    assert texts(get("/duplicates?size=>0"), "td") == ["z", "20 B", "2", "20 B"]
    assert texts(get("/duplicates"), "td") == []
    (first,) = links(get("/duplicates?q=z"), "td a")
    assert re.fullmatch("/file/s/[ab]/share/z#copies", first)


def test_news_has_replaced_files_and_keeps_its_form(catalog, website):
    store_files(catalog, "a", {"/same.pdf": 1, "/slides.pdf": 1})
    store_files(catalog, "a", {"/same.pdf": 1, "/slides.pdf": 2, "/film.mkv": 1})
    get = website.visitor.get
    assert sorted(texts(get("/new"), ".title")) == ["film.mkv", "slides.pdf"]
    assert website.visitor.paths("added:<1d") == ["/film.mkv"]
    (follow,) = links(get("/search?q=l&type=documents&sort=name"), "a[href^='/new?']")
    assert texts(get(follow), ".title") == ["slides.pdf"]
    assert "slides.pdf" in get(follow.replace("/new", "/new.atom")).text
    assert texts(get("/new?q=zzz"), "main .empty") == ["Nothing new matches these filters."]
    refused = get("/new?q=size:x")
    assert (refused.status_code, tree(refused).cssselect(".filters input")[0].value) == (
        400,
        "size:x",
    )
    assert "无法理解“page”：缺少该参数" in get("/new?page=0&lang=zh").text


def test_proposals_keep_what_was_typed_and_can_add_to_a_known_server(ftpcrawl, catalog, website):
    """No manager runs, so nothing connects."""
    visitor, operator, site = website.visitor, website.operator(), "127.0.0.1:2"
    long = visitor.submit("/propose", address=site, description="x" * 501)
    assert (long.status_code, "at most 500" in long.text, "x" * 501 in long.text) == (
        400,
        True,
        True,
    )

    def approve(address, **login):
        visitor.submit("/propose", address=address, description=address, **login)
        proposal = catalog.database.proposals.find_one(sort=[("at", -1)])["_id"]
        return operator.submit("/admin/proposals", proposal=proposal, action="publish")

    approve(f"{site}/one")
    approve(f"{site}/two")
    known = repository.find(catalog, site)
    assert (known.starts, known.published) == ((b"/one", b"/two"),) * 2
    assert known.description == f"{site}/one"
    approve(f"{site}/mine", user="ann", password="right")
    assert "another password" in approve(f"{site}/all", user="ann", password="guess").text
    assert repository.find(catalog, f"ann@{site}").starts == (b"/mine",)
    visitor.submit("/propose", address=site)
    limited = visitor.submit("/propose", address=site, description="my notes")
    assert (limited.status_code, "my notes" in limited.text) == (429, True)

    def decide(url, action):
        proposals.submit(catalog, location := parse_url(url), "", "")
        proposal = catalog.database.proposals.find_one()["_id"]
        page = operator.submit("/admin/proposals", proposal=proposal, action=action)
        proposals.reject(catalog, proposal)
        return texts(page, ".notice")[0], repository.at_address(catalog, location.address).published

    catalog.database.proposals.delete_many({})
    whole, scanned = "127.0.0.1:3", "127.0.0.1:4"
    registry.add(catalog, parse_url(whole).address, Edit(starts=[b"/c"]))
    repository.register(
        catalog, parse_url(scanned).address, lambda s: replace(s, starts=(b"/",)), discovered=True
    )
    for url, action, notice, published in (
        (f"{whole}/c/in", "approve", "cannot be private", b"/"),
        (f"{whole}/staff", "approve", "Accepted", b"/c"),
        (whole, "publish", "private now", b"/c"),
        (f"{whole}/staff/in", "publish", "private now", b"/c"),
        (scanned, "publish", "Accepted", b"/"),
    ):
        said, folders = decide(url, action)
        assert (notice in said, folders) == (True, (published,)), url


def test_behind_nginx_with_a_prefix(ftpcrawl, catalog, root):
    (root / "课 a.bin").write_bytes(CONTENT)
    with (
        FtpServer("vsftpd", root) as server,
        Website(ftpcrawl, "--prefix=/ftp", "--no-manager") as website,
        nginx(httpx.URL(website.url).port) as url,
        Visitor(f"{url}/ftp") as visitor,
    ):
        ftpcrawl("crawl", server.url)
        download = url + visitor.search("bin")["hits"][0]["download_url"]
        with visitor.stream("GET", download) as first:
            start, tag = next(first.iter_raw(1_000)), first.headers["etag"]
        rest = visitor.get(download, headers={"Range": "bytes=1000-", "If-Range": tag})
        assert (rest.status_code, start + rest.content) == (206, CONTENT)
        assert visitor.get("/export?q=bin&format=urls").text.endswith("a.bin\n")

        name, password = website.login()
        asked = visitor.get("/admin/keywords?q=a b", follow_redirects=True)
        after = visitor.submit(str(asked.url), name=name, password=password)
        assert after.url == f"{url}/ftp/admin/keywords?q=a%20b"
        for elsewhere in ("//example.org", "/\\example.org", "http://example.org"):
            login = f"/login?next={elsewhere}"
            assert (
                visitor.submit(login, "/propose", name=name, password=password).url
                == f"{url}/ftp/admin"
            )
