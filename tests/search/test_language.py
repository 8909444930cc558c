"""Parsing, folding and highlighting."""

import contextlib
from datetime import UTC, datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ftpcrawl.model.urls import parse_url
from ftpcrawl.search.query.ast import AllOf, Among, AnyOf, Between, Not, QueryError, Text
from ftpcrawl.search.query.filters import Context
from ftpcrawl.search.query.folding import fold
from ftpcrawl.search.query.highlight import Highlighter
from ftpcrawl.search.query.language import parse

NOW = 10**9
SITES = {name: parse_url(name).address for name in ("a.org", "a.org:2121", "me@b.org")}
CONTEXT = Context(SITES, ["video", "documents"], NOW)


def shape(node):
    match node:
        case Text(place, typed):
            return typed if place == "anywhere" else f"{place}={typed}"
        case AllOf(parts):
            return list(map(shape, parts))
        case AnyOf(parts):
            return tuple(map(shape, parts))
        case Not(part):
            return {"not": shape(part)}
    return node


def midnight(*date):
    return int(datetime(*date, tzinfo=UTC).timestamp())


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("a b OR c d", ["a", ("b", "c"), "d"]),
        ("(a b) OR -(c OR d)", (["a", "b"], {"not": ("c", "d")})),
        ('"a OR (b" -"c d" NAME:"e f"', ["a OR (b", {"not": "c d"}, "name=e f"]),
        ("“a b”", "a b"),
        ("C++ Primer (5th).pdf", ["C++", "Primer", "(5th).pdf"]),
        ("(Live at X).mp3", ["(Live", "at", "X).mp3"]),
        ("(f(1) OR g(2))", ("f(1)", "g(2)")),
        (
            "*.{nc,gz} x{08..10}",
            [("*.{nc,gz}", "*.nc", "*.gz"), ("x{08..10}", "x08", "x09", "x10")],
        ),
        ("Artist - Title --help", ["Artist", "-", "Title", "--help"]),
        ("latest -> v2", ["latest", "->", "v2"]),
        ("ftp://me:secret@gone.org/pub/a%20b?.iso", "/pub/a b?.iso"),
        ("FTP://a.org:2121/", Among("site", ("a.org:2121",))),
        ("a:b 12:30 :)", ["a:b", "12:30", ":)"]),
        ('5" and 3" disks', ['5"', "and", '3"', "disks"]),
        ('"', '"'),
        ("(", "("),
        ("()", "()"),
        ('"still typing', ["still", "typing"]),
        ("(a OR b", ("a", "b")),
        ("OR", "OR"),
        ("Portland OR", ["Portland", "OR"]),
        ("ext:.ISO,*.img", Among("ext", ("iso", "img"))),
        ("type:Courseware,videos", Among("category", ("documents", "video"))),
        ("site:ftp://A.org:2121/", Among("site", ("a.org:2121",))),
        ("site:b.org", Among("site", ("me@b.org",))),
        ("size:>1gb", Between("size", 2**30 + 1, None)),
        ("size:1.5K..10MiB", Between("size", 1536, 10 * 2**20)),
        ("size:0", Between("size", 0, 0)),
        ("modified:2024", Between("mtime", midnight(2024, 1, 1), midnight(2025, 1, 1) - 1)),
        ("modified:>2024-12", Between("mtime", midnight(2025, 1, 1), None)),
        ("modified:..2024-02-29", Between("mtime", None, midnight(2024, 3, 1) - 1)),
        ("added:<=7d", Between("added", NOW - 7 * 86_400, None)),
        ("modified:1h..2h", Between("mtime", NOW - 7_200, NOW - 3_600)),
    ],
)
def test_queries(query, expected):
    assert shape(parse(query, CONTEXT)) == expected


@pytest.mark.parametrize(
    "bad",
    [
        *("size:big", "size:2gb..1gb", "size:", "size:1,5gb", "modified:2023-02-29", "added:<6m"),
        *("modified:2020..7d", "type:film", "is:big", "site:c.org", "ext:", "name:", "word:a*"),
        *("ftp://a.org:99999/x", "ext:{nc,grib2}", "site:a.org/pub"),
    ],
)
def test_a_bad_value_is_pointed_at(bad):
    with pytest.raises(QueryError) as error:
        parse(f"linux {bad} iso", CONTEXT)
    assert f"`{bad}`" in str(error.value)


@pytest.mark.parametrize(
    "query", ["", '""', "x" * 501, "x " * 65, "{1..999999999}", "{a,b}" * 30, "(" * 11 + "x"]
)
def test_limits(query):
    with pytest.raises(QueryError):
        parse(query, CONTEXT)


@settings(max_examples=1_000)
@given(
    st.lists(st.sampled_from([*'()"- *?a1,.<[]!{}\0\u0301\udc80', "OR", "size:", "name:", "site:"]))
)
def test_any_text_parses_or_is_refused(pieces):
    with contextlib.suppress(QueryError):
        node = parse("".join(pieces), CONTEXT)
        assert shape(node) not in ([], (), "")


@pytest.mark.parametrize(
    "spellings",
    [
        ("resume", "RÉSUMÉ", "re\u0301sume\u0301", "ｒｅｓｕｍｅ"),
        ("数据结构", "數據結構"),
        ("strasse lodz", "Straße\u3000Łódź"),
        ("한글", "\u1112\u1161\u11ab\u1100\u1173\u11af"),
    ],
)
def test_folding(spellings):
    assert set(map(fold, spellings)) == {spellings[0]}


@pytest.mark.parametrize(
    ("query", "text", "expected"),
    [
        ("strasse -a *.PDF", "/a/Straße 1.pdf", "/a/[Straße] 1[.pdf]"),
        ("sjjg", "新數據結構.ppt", "新[數據結構].ppt"),
        ("jiego", "数据结构", "数据[结构]"),
        ("hlbt", "哈利·波特与魔法石", "[哈利·波特]与魔法石"),
        ("ubuntu24.04", "/a/ubuntu-24.04.iso", "/a/[ubuntu-24.04].iso"),
        ("ssl", "/openssl/ssl/libssl.so", "/openssl/[ssl]/lib[ssl].so"),
        ("thermo algebra", "/Thermodynamics/MyAlgebra/x", "/[Thermo]dynamics/My[Algebra]/x"),
        ("word:lib name:a path:b", "/a/b/glib-lib.a", "/a/[b]/glib-[lib].[a]"),
        ("a*.c OR b*.h", "/a/a.c.b.c", "/a/[a].c.b[.c]"),
    ],
)
def test_highlighting(query, text, expected):
    folder, name = Highlighter(parse(query, CONTEXT)).split(text)
    pieces = folder + name
    assert "".join(f"[{piece}]" if is_marked else piece for piece, is_marked in pieces) == expected
