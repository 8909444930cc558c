"""What index files say of the files beside them: reading it, and finding the files by it."""

from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ftpcrawl.catalog import feed
from ftpcrawl.inside.decoding import text_of
from ftpcrawl.inside.descriptions import LONGEST, described
from ftpcrawl.search.engine import Engine
from ftpcrawl.search.index import follower
from ftpcrawl.search.query.language import parse
from ftpcrawl.search.ranking.results import Sort
from tests.support.files import write_files
from tests.support.servers import FtpServer
from tests.support.website import wait_until

SIMTEL = """NOTE: Type B is Binary; Type A is ASCII

Directory SimTel/msdos/astro/
 Filename   Type Length   Date    Description
==============================================
PROG21.ZIP  B  45678  940215  Astronomy planetarium simulator
PROG22.ZIP  B 123456  940216  1994 tide tables, which need
                              PROG21.ZIP and a barometer
GONE.ZIP    B     12  940217  Withdrawn spreadsheet
                              for accountants
PROG23.ZIP  A    900  940218  A 3D <b>maze</b>
""".replace("\n", "\r\n")


def test_simtel():
    found = {name: words for name, words, _ in described(SIMTEL, "00INDEX.TXT", "astro")}
    assert found.items() >= {
        ("PROG21.ZIP", "Astronomy planetarium simulator"),
        ("PROG22.ZIP", "1994 tide tables, which need PROG21.ZIP and a barometer"),
        ("PROG23.ZIP", "A 3D <b>maze</b>"),
    }


@pytest.mark.parametrize(
    ("own_name", "text", "expected"),
    [
        (
            "FILES.BBS",
            "A.ZIP One\n  two\nB.ZIP [012] Three\n | four\n+five",
            {"A.ZIP": "One two", "B.ZIP": "Three four five"},
        ),
        (
            "FILES.BBS",
            "A.ZIP   45678  02-15-94  One\n        | ╔══╗\n        | two",
            {"A.ZIP": "One two"},
        ),
        (
            "FILES.BBS",
            "A.ZIP One\n\n    Games\n    =====\nB.ZIP\nC.ZIP 2048 game",
            {"A.ZIP": "One", "C.ZIP": "2048 game"},
        ),
        (
            "FILES.BBS",
            "A.ZIP Needs B.ZIP: get it\nMy File.zip 4K demo",
            {"A.ZIP": "Needs B.ZIP: get it", "My File.zip": "4K demo"},
        ),
        ("files.lst", "PROG21   ZIP    45678 02-15-94  10:30p One", {"PROG21.ZIP": "One"}),
        (
            "descript.ion",
            '"My File.zip" One\\ntwo\x04Â\nMakefile Builds a.c',
            {"My File.zip": "One two", "Makefile": "Builds a.c"},
        ),
        (
            "00INDEX",
            "a.tar.gz\n\tOne\n\ttwo\nsub/\n\tA folder",
            {"a.tar.gz": "One two", "sub/": "A folder"},
        ),
        (
            "00INDEX",
            "Files:\n  a.c - One\n  b.c\t1.5K\tFeb 15 1994\tTwo",
            {"a.c": "One", "b.c": "Two"},
        ),
        ("INDEX", "a.lha   game/misc  45K  12 One", {"a.lha": "One"}),
        (
            "目录.txt",
            "1、第一章 绪论.ppt：概念\n习题.doc\u3000答案",
            {"第一章 绪论.ppt": "概念", "习题.doc": "答案"},
        ),
        (
            "README",
            "a.exe is to be run first.\n\n* b.csv: Tides\n- `c d.nc` - Winds",
            {"b.csv": "Tides", "c d.nc": "Winds"},
        ),
        (
            "00INDEX",
            "Directory pub/other/\na.zip  One\nDirectory pub/here/\na.zip  Two",
            {"a.zip": "Two"},
        ),
    ],
)
def test_each_kind_of_index(own_name, text, expected):
    read = text_of(text.encode("utf-8-sig"))
    assert {name: words for name, words, _ in described(read, own_name, "here")} == expected


def test_a_hostile_line_is_no_more_work_than_its_length():
    assert list(described("Directory " + "/" * 250_000 + " x", "INDEX", "here")) == []


@given(st.text(st.sampled_from('aA1 .-|"\t\r\n:/\x04中')), st.sampled_from(["INDEX", "README"]))
def test_no_line_goes_to_two_files(text, own_name):
    records = list(described(text, own_name, "here"))
    lines = [line for record in records for line in record.lines]
    assert lines == sorted(set(lines))
    assert all(0 < len(record.description) <= LONGEST for record in records)


def test_a_file_is_found_and_shown_by_its_description(
    root, ftpcrawl, catalog, website, monkeypatch
):
    names = ["prog21.zip", "PROG22.ZIP", "PROG23.ZIP", "old-planetarium.doc", "open/a.c"]
    files = {f"astro/{name}": b"x" for name in names} | {"astro/00INDEX.TXT": SIMTEL.encode()}
    files["astro/descript.ion"] = (
        "PROG23.ZIP Other\r\nold-planetarium.doc 天文馆的使用手册\x04x\r\nopen Secret".encode("gbk")
    )
    visitor, prog21 = website.visitor, "/astro/prog21.zip"
    with FtpServer("vsftpd", write_files(root, files)) as server:
        ftpcrawl("crawl", server.url, "--inside")
        wait_until(lambda: visitor.paths("simulator") == [prog21])
        assert visitor.paths("planetarium") == ["/astro/old-planetarium.doc", prog21]
        for query in ("astron prog", '"planetarium simulator"', "zip -tide -maze"):
            assert visitor.paths(query) == [prog21], query
        assert visitor.paths("barometer") == ["/astro/PROG22.ZIP"]
        assert visitor.paths("手册") == ["/astro/old-planetarium.doc"]
        for query in ("accountants", "940215", "name:simulator", "secret", "other"):
            assert visitor.paths(query) == [], query
        assert visitor.search("simulatro")["suggestions"][0] == {"q": "simulator", "total": 1}
        words = "Astronomy planetarium simulator"
        snippets = {hit["name"]: hit["snippet"] for hit in visitor.search("text:simulator")["hits"]}
        assert snippets == {"prog21.zip": words, "00INDEX.TXT": f"PROG21.ZIP {words}"}
        assert words in ftpcrawl("search", "simulator", "--format=csv").stdout
        assert "&gt;<mark>maze</mark>&lt;" in visitor.get("/search?q=maze").text
        assert words in visitor.get(f"/file/{server.site}{prog21}").text
        assert f'"snippet">{words}' in visitor.get(f"/browse/{server.site}/astro").text

        # The same from a scan of the catalogue, and from a folder that is read in parts.
        catalog.options = replace(catalog.options, home=str(root.parent / "another home"))
        monkeypatch.setattr(follower, "is_worth_a_scan", lambda *_: True)
        monkeypatch.setattr(feed, "MOST_AT_ONCE", 2)
        view = Engine(catalog).view()
        hits = view.results.page(
            parse("simulator OR maze OR tide", view.context(catalog)), Sort(), 0, 9
        ).hits
        assert sorted(hit.name for hit in hits) == ["PROG22.ZIP", "PROG23.ZIP", "prog21.zip"]

        (root / "astro/00INDEX.TXT").write_text("PROG22.ZIP Eclipse simulator")
        ftpcrawl("crawl", server.url, "--inside")
        wait_until(lambda: visitor.paths("simulator") == ["/astro/PROG22.ZIP"])
    ftpcrawl("sites", "edit", server.site, "--downloads=0")
    assert visitor.paths("eclipse") == []
    assert visitor.paths("prog22 -eclipse") == ["/astro/PROG22.ZIP"]
    assert visitor.search("eclipes")["suggestions"] == []
    for page in ("browse/{}/astro", "file/{}/astro/PROG22.ZIP", "api/search?q=prog22"):
        assert "Eclipse" not in visitor.get("/" + page.format(server.site)).text
