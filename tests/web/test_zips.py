"""A folder's zip unpacks anywhere, and equals the folder or says what it lacks."""

import io
import os
import re
import stat
from pathlib import PureWindowsPath
from zipfile import ZipFile

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ftpcrawl.model.local_names import caseless
from ftpcrawl.model.portable_names import portable_name, portable_paths
from ftpcrawl.operations.views.zip_format import Member, ZipWriter
from ftpcrawl.operations.views.zipping import NOTE
from tests.support.files import write_files
from tests.support.scripted import scripted
from tests.support.servers import FtpServer
from tests.support.trees import make_tree
from tests.support.unpacking import run, sizes_by_java
from tests.web.test_dead_ends import texts
from tests.web.test_downloads import Sending

MEBIBYTE = bytes(2**20)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("课件 1.ppt", "课件 1.ppt"),
        ("console.log", "console.log"),
        ("CON", "%43ON"),
        ("nul .tar.gz", "%6Eul .tar.gz"),
        ("com¹.txt", "%63om¹.txt"),
        ("what?*.txt", "what%3F%2A.txt"),
        ('<a|"b">\n', "%3Ca%7C%22b%22%3E%0A"),
        ("etc.", "etc%2E"),
        ("a ", "a%20"),
    ],
)
def test_names_that_windows_refuses_are_escaped(name, expected):
    assert portable_name(name.encode(), None).decode() == expected


PIECES = ["a", "A", ":", "%3A", ".", " ", "CON", "é", "e\u0301", ":" * 100, "课" * 80]
NAMES = st.lists(st.sampled_from(PIECES), min_size=1, max_size=3).map("".join)


@given(st.sets(st.lists(NAMES, min_size=1, max_size=6).map("/".join), max_size=12))
def test_each_path_gets_a_place_of_its_own_that_any_disk_allows(paths):
    places = portable_paths(b"/top", b"top", [f"/top/{path}".encode() for path in paths], None)
    assert len(set(map(caseless, places.values()))) == len(places) > len(paths)
    for place in places.values():
        assert (place.split(b"/")[0], len(place) < 800) == (b"top", True)
        for name in place.decode().split("/"):
            assert 0 < len(name.encode()) <= 255
            assert not re.search(r":|[. ]$", name)
            assert not PureWindowsPath(name).is_reserved()


def test_a_zip_tells_what_it_lacks_and_so_does_the_page(ftpcrawl, website, root, tmp_path):
    files = {"CON": b"1", "what?*.txt": b"2", ":" * 100: b"3", "a/课件.txt": b"4", "a/own": b"5"}
    write_files(root / "pub", files | {"shut/x": b"", "a/deep/x": b"", "b/deep/x": b""})
    make_tree(root, {"pub/empty": None})
    os.utime(root / "pub/CON", (0, 1_600_000_001))
    visitor, operator = website.visitor, website.operator()
    with FtpServer("vsftpd", root) as server:
        for name in ("shut", "a/own"):
            (root / "pub" / name).chmod(0)
        ftpcrawl("crawl", server.url, "--depth=2")
        visitor.search("CON")
        url = f"/zip/{server.site}/pub"
        (path := tmp_path / "pub.zip").write_bytes(visitor.get(url).content)
        whole = ZipFile(io.BytesIO(operator.get(f"{url}?lang=zh").content)).read(NOTE).decode()
    archive = ZipFile(path)
    heading, *lacks = archive.read(NOTE).decode().splitlines()
    assert re.fullmatch(r"This is the folder as it was listed on [-\d]+ [:\d]+ UTC\.", heading)
    assert archive.comment.decode() == heading
    assert lacks == [
        "/pub/a/deep: This folder was not listed in full.",
        "/pub/b/deep: This folder was not listed in full.",
        "Some folders in it cannot be read, or are not public.",
        "/pub/a/own: The server has this file, but does not let it be read.",
    ]
    assert "/pub/shut: 服务器不允许读取这个文件夹。" in whole
    assert f"A zip lacks {server.site}/pub/a/own: 550" in website.log()

    page = visitor.get(f"/browse/{server.site}/pub")
    assert texts(page, ".name .quiet") == ["at least 2 files", "contents not known", "0 files"]
    assert texts(page, "td.size")[:3] == ["≥\xa02 B", "", "0 B"]
    assert not re.search("0 files|nothing here", visitor.get(f"{page.url}/b/deep").text)

    assert run("unzip", path, cwd=tmp_path, env={**os.environ, "TZ": "CST-8"}).returncode == 0
    unpacked = tmp_path / "pub"
    assert sorted(f.read_bytes() for f in unpacked.rglob("*") if f.is_file()) == b"1 2 3 4".split()
    assert {f.name for f in unpacked.rglob("*") if f.is_dir()} == {"a", "b", "empty"}
    status = (unpacked / "%43ON").stat()
    assert (stat.S_IMODE(status.st_mode), status.st_mtime) == (0o644, 1_600_000_001)


class Troubled(Sending):
    def do_RETR(self, path):
        if path.endswith(b"locked"):
            self.reply("450 The file is in use by another process")
            return
        self.server.times = {b"growing": 2, b"large": 66, b"large-cut": 70}.get(path[3:], 1)
        super().do_RETR(path)


TROUBLED = {"a": 1, "growing": 1, "large": 66, "large-cut": 80, "locked": 1, "z": 1}


@pytest.fixture
def troubled_zip(ftpcrawl, website, tmp_path):
    with scripted(Troubled, {f"d/{name}": n * 2**20 for name, n in TROUBLED.items()}) as server:
        server.content, server.last_reply = MEBIBYTE, "226 Done"
        ftpcrawl("crawl", server.url)
        website.visitor.search("locked")
        (tmp_path / "d.zip").write_bytes(website.visitor.get(f"/zip/{server.site}/d").content)
    return tmp_path / "d.zip"


@pytest.mark.long
def test_a_file_that_fails_costs_only_itself(troubled_zip, website):
    archive = ZipFile(troubled_zip)
    assert (archive.namelist(), archive.testzip()) == (["d/a", "d/large", "d/z", NOTE], None)
    assert [line[:30] for line in archive.read(NOTE).decode().splitlines()[1:]] == [
        "/d/growing: The file has chang",
        "/d/large-cut: The file has cha",
        "/d/large-cut: It broke off. If",
        "/d/locked: The server will not",
    ]
    assert re.findall(r"A zip lacks \S+/d/(\S+):", website.log()) == [
        "growing",
        "large-cut",
        "locked",
    ]


@pytest.mark.long
def test_other_unpackers_get_past_a_file_that_broke_off(troubled_zip):
    sizes = sizes_by_java(troubled_zip)
    assert (sizes["d/large"], sizes["d/z"], NOTE in sizes) == (66 * 2**20, 2**20, True)
    assert run("unzip", "-t", troubled_zip).returncode == 0


@pytest.mark.long
def test_members_of_over_two_and_four_gibibytes(tmp_path):
    writer, sizes = ZipWriter(), {"over two": 2_100 * 2**20, "over four": 4_100 * 2**20}
    with (path := tmp_path / "large.zip").open("wb") as file:

        def write_sparsely(data):
            for at in range(0, len(data), 4_096):
                if (block := data[at : at + 4_096]) == MEBIBYTE[:4_096]:
                    file.seek(4_096, os.SEEK_CUR)
                else:
                    file.write(block)

        for name, size in sizes.items():
            file.write(writer.begin_unknown(member := Member(name.encode(), 0), size))
            for _ in range(size // 2**20):
                write_sparsely(writer.pack(member, MEBIBYTE))
            file.write(writer.end(member))
            writer.add(member)
        file.write(writer.whole(Member("后".encode(), 0), b"last") + writer.close(b""))
    archive = ZipFile(path)
    assert archive.read("后") == b"last"
    listed = {info.filename: info.file_size for info in archive.filelist}
    assert listed == sizes_by_java(path) == sizes | {"后": 4}
