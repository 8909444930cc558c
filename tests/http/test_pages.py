"""Pages in the styles of servers that the other tests do not run, and pages that are no index."""

import gzip
import json
from urllib.parse import quote

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ftpcrawl.model.source_errors import LimitError, TryAgainError
from ftpcrawl.sources.http.client.messages import Response
from ftpcrawl.sources.http.locations import Origin, Url
from ftpcrawl.sources.http.pages import html_index
from ftpcrawl.sources.http.pages.evidence import NoIndexError
from ftpcrawl.sources.http.pages.page import Page
from ftpcrawl.sources.http.pages.rows import Rounded, Row, Time, is_name, read_facts

URL = Url(Origin("https", "example.org", 443), "/pub/data/")
AT = 1_704_450_600  # 2024-01-05 10:30
MINUTE, SECOND = Time(AT, "minute", False), Time(AT + 15, "second", False)
IN_UTC = Time(AT + 15, "second", True)
TITLE = "<title>Index of /pub/data</title>"
STATIC = {b"etag": b'"1"'}


def page_of(content, headers=None, step=None, most_rows=10**6):
    data = content.encode() if isinstance(content, str) else content
    usual = {b"content-type": b"text/html", b"content-length": b"1"} | (headers or {})
    told = {name: value for name, value in usual.items() if value}
    page = Page(Response(URL, 200, told, [], False), most_rows)
    for start in range(0, len(data), step or 65_536):
        page.take(data[start : start + (step or 65_536)])
    page.close()
    return page


def rows_of(content, **how):
    return [row for chunk in page_of(content, **how).chunks() for row in chunk]


@pytest.mark.parametrize(
    ("text", "time", "size"),
    [
        ("  05-Jan-2024 10:30     1500", MINUTE, 1500),
        ("\t2024-01-05 10:30  \t1.5K\tVersion 2", MINUTE, Rounded(1.5, 0.1, 1)),
        ("\t2024-01-05 10:30  \t  - \t12 monkeys", MINUTE, None),
        ("\t12 MiB\t2024-Jan-05 10:30:15", SECOND, Rounded(12, 1, 2)),
        ("\t123 B\t2024-01-05T11:30:15.5+01:00", IN_UTC, 123),
        ("05-Jan-2024 10:30  1,234,567 bytes", MINUTE, 1_234_567),
        ("05-Jan-2024 10:30  1 234 567", MINUTE, None),
        ("05-Jan-2024 10:30  1.234", MINUTE, None),
        ("05-Jan-2024 10:30  " + "9" * 25, MINUTE, None),
        ("\t0.4 kb\tFri, 05 Jan 2024 10:30:15 GMT", IN_UTC, Rounded(0.4, 0.1, 1)),
        ("Friday, January 5, 2024 10:30 AM     77 ", MINUTE, 77),
        ("Jan 4, 2024 10:30 PM  77", Time(AT - 12 * 3600, "minute", False), 77),
        (" 1/5/2024 10:30 AM   77 ", None, 77),
        ("\tFri Jan 05 10:30:15 UTC 2024\t77", None, 77),
        ("-rw-r--r-- 1 ftp ftp 12 Jan 15 2024 ", None, 12),
        ("\t3\t2024-01-05 10:30\t77", MINUTE, None),
        ("31-Feb-2024 10:30  77", None, 77),
    ],
)
def test_the_facts_of_a_row(text, time, size):
    assert read_facts(text) == (True, time, size)


A, SUB = Row(b"a b", False, MINUTE, 77), Row(b"sub", True, MINUTE)
STYLES = {
    "iis": (
        """<title>example.org - /pub/data/</title><H1>example.org - /pub/data/</H1><hr><pre>
        <A HREF="/Pub/">[To Parent Directory]</A><br><br> 1/5/2024 10:30 AM   77 <A
        HREF="/Pub/Data/a%20b">a b</A><br> 1/5/2024 10:30 AM  &lt;dir&gt; <A
        HREF="/Pub/Data/sub">sub</A><br></pre>""",
        [A._replace(time=None), SUB._replace(time=None)],
    ),
    "made ahead, under a name of its own": (
        """<title>Central Repository: pub/data</title><pre><a href="../">../</a>
<a href="sub/" title="sub/">sub/</a>   2024-01-05 10:30    -
<a href="a%20b" title="a b">a b</a>   2024-01-05 10:30    77</pre>""",
        [SUB, A],
    ),
    "icons that are links, a readme and sort orders": (
        f"""{TITLE}<p>See <a href="a%20b">the list</a>, <a href="gone">this</a> and
        <a href="https://elsewhere.org/pub/data/x">x</a>.<table>
        <tr><td><a href="?C=N;O=D">Name</a><td>Size
        <tr><td><a href="a%20b"><img src=i></a><td><a href="a%20b">a b</a><td>2024-01-05 10:30<td>77
        <tr><td><a href="sub/?C=N;O=D">sub/</a><td>2024-01-05 10:30<td>-
        <tr><td><a href="/pub/">Parent</a></table><a href="sub/deep">deep</a>
        <a href="a%2Fb">a/b</a> <a href="%2E%2E">..</a> <a href="mailto:a@b">a</a>
        <a href="//example.org:8443/pub/data/y">y</a> <a href="get?file=z">z</a>
        <p><a href="about/">About us</a>""",
        [A, Row(b"gone", False), SUB],
    ),
    "blocks, whole URLs and a base": (
        f"""{TITLE}<base href="/pub/"><div><a href="data/a%20b">a b</a><span>2024-01-05 10:30</span>
        <span>77</span></div><div><a href="http://EXAMPLE.org/pub/data/sub/">sub</a>
        <span>2024-01-05 10:30</span></div><a href="beside">beside</a>""",
        [A, SUB],
    ),
    "a row that links to its signature": (
        f"""{TITLE}<table><tr><td><a href="a%20b">a b</a> (<a href="a.asc">sig</a>)
        <td>2024-01-05 10:30<td>77</table>""",
        [Row(b"a.asc", False), A],
    ),
    "go": (
        '<pre>\n<a href="a%20b">a b</a>\n<a href="sub/">sub/</a>\n</pre>',
        [Row(b"a b", False), Row(b"sub", True)],
    ),
    "raw names": (
        TITLE.encode() + b'<li><a href="\xd6\xd0 x">\xd6\xd0 x</a><li><a href="&eacute;">e</a>',
        [Row(b"\xd6\xd0 x", False), Row("é".encode(), False)],
    ),
}


@pytest.mark.parametrize(("step", "per_parser"), [(None, 10**6), (1, 10**6), (7, 0), (40, 0)])
@pytest.mark.parametrize("style", STYLES)
def test_the_rows_of_a_page(style, step, per_parser, monkeypatch):
    monkeypatch.setattr(html_index, "_BYTES_PER_PARSER", per_parser)
    content, rows = STYLES[style]
    found = rows_of(content, headers=STATIC, step=step)
    assert sorted(row[:4] for row in found) == sorted(row[:4] for row in rows)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "no directory index"),
        ("<title>Maintenance</title><h1>Back soon</h1>", "no directory index"),
        ('<h1>Down</h1><a href="status.html">status.html</a>', "no directory index"),
        ('<title>data</title><p>Get <a href="a.zip">a.zip</a>', "no directory index"),
        ('<h1>Index of papers</h1><li><a href="a.pdf">a.pdf</a>', "no directory index"),
        ('<h1>News</h1><li><a href="a.pdf">a.pdf</a> 2024-01-05 10:30', "no directory index"),
        ("<h1>Down</h1><p>The contents of /pub/data are away.", "no directory index"),
        (f"{TITLE}<form><input type=Password></form>", "a login form"),
        (f'{TITLE}<div id="list"></div><script src="list.js"></script>', "drawn by a script"),
        (f'{TITLE}<a href="help">help</a><script>draw()</script>', "drawn by a script"),
        (f"{TITLE}<table><tr><th>Name<th>Size</table><script></script>", "drawn by a script"),
        (f'{TITLE}<a href="../">../</a><div></div><script></script>', "drawn by a script"),
        (f'{TITLE}<pre><a href="/inner/a">a</a> 05-Jan-2024 10:30  7</pre>', "lead out"),
    ],
)
def test_a_page_that_is_no_index(content, cause):
    with pytest.raises(NoIndexError, match=cause):
        page_of(content, STATIC)
    if "script" in content:
        with pytest.raises(NoIndexError, match=cause):
            page_of(content)


@pytest.mark.parametrize(
    "content", ["{}", '[{"error": 1}]', "[1]", '[{"name": "a"', "", "[" * 10**5]
)
def test_json_that_is_no_index(content):
    with pytest.raises(NoIndexError):
        page_of(content, {b"content-type": b"application/json"})


def test_a_page_that_is_not_whole():
    rows = f'<html>{TITLE}<pre><a href="a">a</a>\n'
    with pytest.raises(TryAgainError, match="cut short"):
        page_of(rows, {b"content-length": None})
    with pytest.raises(TryAgainError, match="cut short"):
        page_of(gzip.compress(rows.encode())[:-9], {b"content-encoding": b"gzip"})
    assert "another page" in page_of(rows + '<a href="?page=2">Next »</a>').shortfall


def test_a_page_is_bounded():
    with pytest.raises(LimitError, match="more than 5 entries"):
        page_of("".join(f'<li><a href="{n}">{n}</a>' for n in range(6)), most_rows=5)
    bomb = gzip.compress((b"<br>" + b" " * 10**6) * 20)
    with pytest.raises(LimitError, match="far larger"):
        page_of(bomb, {b"content-encoding": b"gzip"})
    with pytest.raises(LimitError, match="no end"):
        page_of('<a href="' + "x" * 5_000_000)


def test_a_long_page_loses_no_row_to_tags_that_are_never_closed():
    content = TITLE + "".join(f'<font><b><a href="{n}">{n}</a><br>' for n in range(5_000))
    assert [int(row.name) for row in rows_of(content)] == list(range(5_000))


@given(st.sets(st.binary(max_size=12).filter(lambda name: b"\xed" not in name)), st.integers(1, 99))
def test_any_name_comes_back_from_html_and_json(names, step):
    names = sorted(filter(is_name, names))
    lines = [f'<a href="{quote(name)}">{quote(name)}</a> 05-Jan-2024 10:30  7\n' for name in names]
    assert [row.name for row in rows_of(f"{TITLE}<pre>{''.join(lines)}", step=step)] == names
    texts = [name.decode(errors="surrogateescape") for name in names]
    entries = [{"name": text, "type": "file", "mtime": "never"} for text in texts]
    content = json.dumps(entries, ensure_ascii=False).encode(errors="surrogateescape")
    found = rows_of(content, headers={b"content-type": b"application/json"}, step=step)
    assert [row.name for row in found] == names


_PIECES = [
    "<a href=",
    '"',
    "a",
    "/",
    "..",
    "?",
    "//[",
    ">",
    "</a>",
    "<pre>",
    "\n",
    "<tr>",
    "%",
    "\0",
]
_PIECES += ["<base href=", "<time datetime=", "<td data-order=", "2024-01-05 10:30", "é", TITLE]


@given(st.lists(st.sampled_from(_PIECES), max_size=40))
def test_any_page_gives_children_or_is_refused(pieces):
    try:
        rows = rows_of("".join(pieces))
    except NoIndexError:
        return
    assert all(is_name(row.name) for row in rows)
