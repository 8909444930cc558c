from datetime import UTC, datetime

import pytest

from ftpcrawl.sources.ftp.formats.parser import ListingParser

NOW = datetime(2026, 3, 10, 12, 0, tzinfo=UTC)


def parse(text, now=NOW):
    return ListingParser(now.timestamp()).parse(text if isinstance(text, bytes) else text.encode())


def described(entry):
    formats = {"day": "%Y-%m-%d", "minute": "%Y-%m-%d %H:%M", "second": "%Y-%m-%d %H:%M:%S"}
    when = (
        entry.precision and f"{datetime.fromtimestamp(entry.mtime, UTC):{formats[entry.precision]}}"
    )
    return (entry.name.decode(), entry.type, entry.size, when)


# fmt: off
LINES = [
    ("-rw-r--r--    1 0  0   12 Mar 05  2020 a b", "a b", "file", 12, "2020-03-05"),
    (" drwxr-xr-x   2 root root 4096 Feb  2 16:14 d", "d", "dir", None, "2026-02-02 16:14"),
    ("-rw-r--r--+ 1 ann staff 7 Dec 31 23:59 acl", "acl", "file", 7, "2025-12-31 23:59"),
    ("-rw-r--r--@ 1 ann 7 Mar 11 9:05 no-group", "no-group", "file", 7, "2026-03-11 09:05"),
    ("-rw-r--r-- 1 ann Domain Users 7 Mar 13 09:05 x", "x", "file", 7, "2025-03-13 09:05"),
    ("-rw-r--r-- 1 a b 7 Feb 29 10:00 leap", "leap", "file", 7, "2024-02-29 10:00"),
    ("-rw-r--r-- 1 a b 7 Feb 30 10:00 bad", "bad", "file", 7, None),
    ("-rw-r--r-- 1 a b 7 Xyz 12 10:00 foreign", "foreign", "file", 7, None),
    ("-rw-r--r-- 1 a b 7 ??? ?? ????? unknown", "unknown", "file", 7, None),
    ("-rw-r--r-- 1 10 jan 2020 Mar  5  2019 g", "g", "file", 2020, "2019-03-05"),
    ("-rw-r--r-- 1 10 12 2020 Mar 5 2019 n", "n", "file", 2020, "2019-03-05"),
    ("-rw-r--r-- 1 a b 7 5 мая 2019 8 Jan 1 2001 x", "8 Jan 1 2001 x", "file", 7, "2019-05-05"),
    ("-rw-r--r-- 1 a b 7 Mär  5  2019 de", "de", "file", 7, "2019-03-05"),
    ("-rw-r--r-- 1 a b 7  5. Okt 2019 de", "de", "file", 7, "2019-10-05"),
    ("-rw-r--r-- 1 a b 7 févr.  5  2019 fr", "fr", "file", 7, "2019-02-05"),
    ("-rw-r--r-- 1 a b 7  1月  5 10:00 中文", "中文", "file", 7, "2026-01-05 10:00"),
    ("-rw-r--r-- 1 a b 7 11月  5日 2019年 j", "j", "file", 7, "2019-11-05"),
    ("-rw-r--r-- 1 a b 7 11  5  2019 mac", "mac", "file", 7, "2019-11-05"),
    ("-rw-r--r-- 1 a b 7 2019-11-05 10:20 iso", "iso", "file", 7, "2019-11-05 10:20"),
    ("-rw-r--r-- 1 a b 7 2019-11-05 10:20:30.5 +0800 z", "z", "file", 7, "2019-11-05 02:20:30"),
    ("-rw-r--r-- 1 a b 7 Nov  5 10:20:30 2019 bsd", "bsd", "file", 7, "2019-11-05 10:20"),
    ("-rw-r--r-- 1 a group123456789 Nov  5  2019 run", "run", "file", None, "2019-11-05"),
    ("-rw-r--r-- 1 a b 99999999999999999999 Nov  5  2019 big", "big", "file", None, "2019-11-05"),
    ("crw-rw-rw- 1 a b 1,   3 Nov  5  2019 null", "null", "file", None, "2019-11-05"),
    ("-????????? ? ? ? ?            ? gone", "gone", "file", None, None),
    ("-rw-r--r-- 1 a b 7 Nov  5  2019 a -> b", "a -> b", "file", 7, "2019-11-05"),
    ("-rw-r--r-- 1 a b 7 Nov  5  2019  both ", " both ", "file", 7, "2019-11-05"),
    ("-rw-r--r-- 1 a b 7 Nov  5 2019  padded", "padded", "file", 7, "2019-11-05"),
    ("d [R----F--] admin       512 Nov 05  2019 nw", "nw", "dir", None, "2019-11-05"),
    ("-[RWCEMFA]  1 ann  9 Jan 05 10:00 nw", "nw", "file", 9, "2026-01-05 10:00"),
    ("11-05-19  12:20AM       <DIR>          a b", "a b", "dir", None, "2019-11-05 00:20"),
    ("11-05-99  12:20PM                 12 f", "f", "file", 12, "1999-11-05 12:20"),
    ("11-05-2019  22:20           1,234,567 f", "f", "file", 1234567, "2019-11-05 22:20"),
    ("11/05/2019  10:20 PM    <JUNCTION>     j [C:\\x]", "j", "link", None, "2019-11-05 22:20"),
    ("2019-11-05  22:20    <DIR>          iso", "iso", "dir", None, "2019-11-05 22:20"),
    ("05.11.2019  22:20                 3 de", "de", "file", 3, "2019-11-05 22:20"),
    ("25-11-19  22:20                 3 uk", "uk", "file", 3, "2019-11-25 22:20"),
    ("       0      DIR   11-05-103   10:20  os2", "os2", "dir", None, "2003-11-05 10:20"),
    ("     812  A         11-05-95   10:20  o 2", "o 2", "file", 812, "1995-11-05 10:20"),
    ("Type=File;SIZE=5;Modify=20191105102030.75; a; b", "a; b", "file", 5, "2019-11-05 10:20:30"),
    ("type=dir;sizd=4096;x.y=z;  lead", " lead", "dir", None, None),
    ("type=file;size=5 bare", "bare", "file", 5, None),
    ("type=file;size=5; /pub/prefixed", "prefixed", "file", 5, None),
    ("+i8.1,m1572949230,r,s9,\te p", "e p", "file", 9, "2019-11-05 10:20:30"),
    ("+m1572949230,/,\td", "d", "dir", None, "2019-11-05 10:20:30"),
    ("type=file;size=5;k=v;no space", "k=v;no space", "file", 5, None),
    ("-rw-r--r--\t1\ta\tb\t7\tNov 5 2019\ttabs", "tabs", "file", 7, "2019-11-05"),
    ("OWNER  8192 01/02/20 03:04:05 *DIR  a b/", "a b", "dir", None, "2020-01-02 03:04"),
    ("QSYS     12 25.02.20 03:04:05 *STMF      f.zip", "f.zip", "file", 12, "2020-02-25 03:04"),
    ("        512 25/02/20 03:04:05 *LIB       X.LIB", "X.LIB", "dir", None, "2020-02-25 03:04"),
    ("A.TXT;3   2/16  5-NOV-2019 10:20:30.1 [X] (R)", "A.TXT;3", "file", 1024, "2019-11-05 10:20"),
    ("LONG.DIR;1\r\n      1  5-NOV-2019 10:20", "LONG", "dir", None, "2019-11-05 10:20"),
    ("SHUT.DAT;1   %RMS-E-PRV, insufficient privilege", "SHUT.DAT;1", "file", None, None),
]
# fmt: on


@pytest.mark.parametrize("ending", ["\r\n", "\n", ""])
@pytest.mark.parametrize("case", LINES, ids=lambda case: case[0])
def test_line(case, ending):
    entries, _, unparsed = parse(case[0] + ending)
    assert (list(map(described, entries)), unparsed) == ([case[1:]], [])


@pytest.mark.parametrize("charset", ["gbk", "big5", "shift_jis"])
def test_months_in_a_legacy_charset(charset):
    (entry,) = parse("-rw-r--r-- 1 a b 7 11月  5  2019 x\r\n".encode(charset)).entries
    assert described(entry) == ("x", "file", 7, "2019-11-05")


def test_a_file_from_the_new_year_on_a_server_that_is_ahead():
    new_years_eve = datetime(2025, 12, 31, 20, 0, tzinfo=UTC)
    (entry,) = parse("-rw-r--r-- 1 a b 7 Jan  1 03:00 x\n", new_years_eve).entries
    assert described(entry)[3] == "2026-01-01 03:00"


@pytest.mark.parametrize(
    ("line", "name", "target"),
    [
        ("lrwxrwxrwx 1 a b 4 Nov  5  2019 l -> ../x", b"l", b"../x"),
        ("lrwxrwxrwx 1 a b 1 Nov  5  2019 a -> b -> c", b"a -> b", b"c"),
        ("lrwxrwxrwx 1 a b 6 Nov  5  2019 a -> b -> c", b"a", b"b -> c"),
        ("lrwxrwxrwx 1 a b 0 Nov  5  2019 bare", b"bare", None),
        ("11-05-19  12:20AM    <JUNCTION>  a => b", b"a", b"b"),
        ("type=OS.unix=slink:/a b;size=4; l", b"l", b"/a b"),
    ],
)
def test_link(line, name, target):
    (entry,) = parse(line + "\r\n").entries
    assert (entry.name, entry.type, entry.target) == (name, "link", target)


@pytest.mark.parametrize(
    "text",
    [
        "total 0\r\n",
        "insgesamt 12\n\n",
        "总用量 8\n",
        "\r\nDirectory DISK$A:[PUB]\r\n\r\nTotal of 0 files, 0 blocks.\r\n",
        "type=cdir; /pub\r\ntype=pdir; /\r\n",
    ],
)
def test_headings_are_not_entries(text):
    entries, _, unparsed = parse(text)
    assert (entries, unparsed) == ([], [])


def test_padding_is_what_all_names_share():
    text = "".join(f"-rw-r--r-- 1 a b 7 Nov  5  2019   {name}\n" for name in ("a", " b"))
    assert [entry.name for entry in parse(text).entries] == [b"a", b" b"]


def test_a_site_that_never_pads_keeps_leading_spaces():
    parser = ListingParser(NOW.timestamp())
    line = b"-rw-r--r-- 1 a b 7 Nov  5  2019 %s\r\n"
    parser.parse(line % b"plain")
    assert [entry.name for entry in parser.parse(line % b" a" + line % b" b").entries] == [
        b" a",
        b" b",
    ]


def names(text):
    return [entry.name for entry in parse(text).entries]


@pytest.mark.parametrize("field", ["       <DIR>          ", "  <DIR>          ", " 5      "])
def test_one_dos_line_with_less_padding_changes_no_other(field):
    rows = [f"{field}a", f"{field.rstrip()}  b", f"{field}c"]
    assert names("".join(f"11-05-19  12:20AM{row}\r\n" for row in rows)) == [b"a", b"b", b"c"]


def test_a_date_that_is_aligned_left():
    rows = ["Nov 5 2019   a", "Nov 15 2019  b", "Nov 15 10:20 c"]
    assert names("".join(f"-rw-r--r-- 1 a b 7 {row}\r\n" for row in rows)) == [b"a", b"b", b"c"]


def test_a_doubled_cr_is_a_line_end_only_where_every_line_has_it():
    line, parser = b"-rw-r--r-- 1 a b 7 Nov  5  2019 %s\r\n", ListingParser(NOW.timestamp())
    assert names(line % b"a\r" + line % b"Icon\r\r") == [b"a", b"Icon\r"]
    assert names(b"total 1\r\n" + line % b"a\r") == [b"a"]
    assert names(line % b"a" + line % b"Icon\r") == [b"a", b"Icon\r"]
    parser.parse(line % b"a")
    assert parser.parse(line % b"Icon\r").entries[0].name == b"Icon\r"


def test_a_line_feed_inside_a_name():
    line = b"-rw-r--r-- 1 a b 7 Nov  5  2019 %s\r\n"
    assert [e.name for e in parse(line % b"a\nb" + line % b"c").entries] == [b"a\nb", b"c"]


@pytest.mark.parametrize("name", ["../up", "a/../../b", "/", "nul\0"])
def test_a_name_that_leaves_its_directory_is_not_understood(name):
    entries, _, unparsed = parse(f"drwxr-xr-x 1 a b 7 Nov  5  2019 {name}\r\n")
    assert (entries, unparsed) == ([], [name.encode()])


def test_a_strange_line_is_reported_and_the_rest_kept():
    entries, _, unparsed = parse("what is this\r\n-rw-r--r-- 1 a b 7 Nov  5  2019 x\r\n")
    assert ([entry.name for entry in entries], unparsed) == ([b"x"], [b"what is this"])
