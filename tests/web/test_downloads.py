"""A download is the file's own bytes, or plainly broken."""

import contextlib
import os
import random

import httpx
import pytest

from tests.support.scripted import Script, scripted
from tests.support.servers import KINDS, FtpServer
from tests.support.website import wait_until

CONTENT = random.Random(1).randbytes(3_000_000)
GBK_NAME = "数据结构与算法 第三章课件.ppt"


@pytest.mark.parametrize(
    ("kind", "scheme"), [*((kind, "ftp") for kind in KINDS), ("vsftpd", "ftpes")]
)
def test_real_servers(kind, scheme, ftpcrawl, catalog, website, root, certificate):
    names = [b'a "b" #?%41;.bin', GBK_NAME.encode("gbk")][: 1 if kind == "pyftpdlib" else 2]
    for name in names:
        (root / os.fsdecode(name)).write_bytes(CONTENT)
    (root / "empty").touch()
    get = website.visitor.get
    with FtpServer(kind, root, certificate=certificate if scheme == "ftpes" else None) as server:
        ftpcrawl("crawl", f"{scheme}://{server.site}", "--charset=gbk")
        hits = website.visitor.search("size:>1", sort="name")["hits"]
        assert len(hits) == len(names)
        for url in [hit["download_url"] for hit in hits]:
            whole = get(url)
            assert whole.content == CONTENT
        assert whole.headers["content-disposition"].startswith("attachment; ")
        assert httpx.URL(
            f"/{whole.headers['content-disposition'].partition('UTF-8')[2][2:]}"
        ).path == ("/" + hits[-1]["name"])
        for asked, part in (
            ("1000-", CONTENT[1000:]),
            ("5-9", CONTENT[5:10]),
            ("-3", CONTENT[-3:]),
        ):
            response = get(
                url, headers={"Range": f"bytes={asked}", "If-Range": whole.headers["etag"]}
            )
            assert (response.status_code, response.content) == (206, part)
        assert get(url, headers={"Range": "bytes=5-", "If-Range": '"old"'}).content == CONTENT
        assert get(url, headers={"Range": "bytes=3000000-"}).status_code == 416
        assert website.visitor.head(url).headers["content-length"] == "3000000"
        empty = get(f"/download/{server.site}/empty")
        assert (empty.status_code, empty.content) == (200, b"")

        (root / "empty").rename(root / "uncatalogued")
        assert get(f"/download/{server.site}/empty").status_code == 404
        assert get(f"/download/{server.site}/uncatalogued").status_code == 404
    assert get(url).status_code == 502
    wait_until(lambda: catalog.usage.count_documents({"downloaded": 1}) == len(names) + 1)


class Sending(Script):
    """Knows neither SIZE nor REST."""

    def do_TYPE(self, _):
        self.reply("200 OK")

    def do_RETR(self, _):
        self.reply("150 Here it comes")
        with self.listener.accept()[0] as data:
            for _ in range(self.server.times):
                data.sendall(self.server.content)
        self.reply(self.server.last_reply)


def test_a_broken_transfer_never_looks_complete(ftpcrawl, website):
    with scripted(Sending, {"big": len(CONTENT), "none": 0}) as server:
        ftpcrawl("crawl", server.url)
        url, server.times = f"/download/{server.site}/big", 1
        cases = [(CONTENT[:-1], "226 Done"), (CONTENT + b"x", "226 Done"), (CONTENT, "426 Aborted")]
        for server.content, server.last_reply in cases:
            # It breaks off, unless the fault is known before the headers have gone.
            with contextlib.suppress(httpx.RemoteProtocolError):
                assert website.visitor.get(url).status_code == 502
        server.content, server.last_reply = CONTENT, "226 Done"
        assert website.visitor.get(f"/download/{server.site}/none").status_code == 502
        resumed = website.visitor.get(url, headers={"Range": "bytes=9-"})
        assert (resumed.status_code, resumed.content) == (200, CONTENT)


def test_a_site_has_few_downloads_and_a_reader_who_leaves_frees_one(ftpcrawl, website):
    with scripted(Sending, {"huge": 10**12}) as server:
        ftpcrawl("crawl", server.url)
        ftpcrawl("sites", "edit", server.site, "--downloads=1")
        server.content, server.times = CONTENT, 10**6
        url = f"/download/{server.site}/huge"
        with website.client().stream("GET", url) as first:
            assert first.status_code == 200
            assert website.visitor.get(url).status_code == 503
        wait_until(lambda: website.visitor.head(url).status_code == 200)
