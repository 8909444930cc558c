"""Any chunking gives the same result, and any bytes give a result or a clean error."""

import itertools

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ftpcrawl.model.source_errors import LimitError
from ftpcrawl.model.urls import Address
from ftpcrawl.rows import entry_rows
from ftpcrawl.sources.ftp.connection.errors import FtpError
from ftpcrawl.sources.ftp.connection.replies import (
    MAX_REPLY_BYTES,
    Reply,
    ReplyParser,
    passive_offer,
)
from ftpcrawl.sources.ftp.formats import raw
from ftpcrawl.sources.ftp.formats.parser import ListingParser
from ftpcrawl.sources.ftp.formats.raw import MAX_LINE_BYTES, RawListing
from tests.listing.test_dialects import LINES, NOW

names = st.binary(min_size=1, max_size=12).filter(
    lambda name: not set(name) & set(b"/\0\r\n") and name not in (b".", b"..")
)
cuts = st.lists(st.integers(0, 400), max_size=8)
reply_pieces = st.sampled_from(
    [b"213", b"250", b"150", b"-", b" ", b"\r\n", b"\n", b"\r", b"x", b"213-", b"213 ", b"\xff"]
)


def chunked(data, positions):
    return [data[a:b] for a, b in itertools.pairwise([0, *sorted(positions), None])]


def replies_of(chunks):
    parser = ReplyParser(1000)
    parser.expect_listings = True
    return [
        (
            reply.code,
            reply.text,
            reply.listing and b"".join(reply.listing.blocks()),
            reply.after_noise,
        )
        for chunk in chunks
        for reply in parser.feed(chunk)
    ]


@settings(max_examples=500)
@given(st.lists(reply_pieces, max_size=40).map(b"".join), cuts)
def test_replies_do_not_depend_on_chunking(data, positions):
    whole = replies_of([data])
    assert replies_of(chunked(data, positions)) == whole
    assert replies_of(chunked(data, range(len(data)))) == whole


@pytest.mark.parametrize(
    ("data", "codes"),
    [
        (b"220-Hi\r\n250 files here\r\n2200 more\r\n220 Go\r\n331 x\r\n", [220, 331]),
        (b"250\r\n200\n", [250, 200]),
        (b"230-a\n230-b\n230\n", [230]),
        (b"no code\r\n\r\n220 Hi\r\n", [220]),
    ],
)
def test_a_block_ends_only_on_its_own_code(data, codes):
    assert [reply[0] for reply in replies_of([data])] == codes


@pytest.mark.parametrize(
    "chunks",
    [
        [b"220 " + b"x" * MAX_LINE_BYTES + b"\r\n"],
        [b"x" * 1000] * 17,
        [b"220-\r\n", *[b"more\r\n" * 1000] * (MAX_REPLY_BYTES // 5000)],
        [b"noise\r\n" * 1000] * (MAX_REPLY_BYTES // 6000),
        [b"213-\r\n", b"entry\r\n" * 1009],
    ],
    ids=["long line", "unfinished line", "long reply", "no reply", "long listing"],
)
def test_limits(chunks):
    with pytest.raises(LimitError):
        replies_of(chunks)


def test_another_service_is_named():
    with pytest.raises(FtpError, match="not an FTP server"):
        replies_of([b"SSH-2.0-OpenSSH\r\n"])


@pytest.mark.parametrize(
    ("text", "port"),
    [
        (b"229 Passive (|||2121|)", 2121),
        (b"229 Passive (!!!2121!)", 2121),
        (b"227 Mode 2, at 10,0,0,1,8,73.", 2121),
        (b"227 (10, 0, 0, 1, 8, 73)", 2121),
        (b"229 (|||99999|)", None),
        (b"500 (|||2121|)", None),
    ],
)
def test_passive_offer(text, port):
    offer = passive_offer(Reply(int(text[:3]), text))
    assert (offer and offer.port) == port


@st.composite
def damaged_lines(draw):
    line = bytearray(draw(st.sampled_from(LINES))[0].encode())
    for _ in range(draw(st.integers(0, 3))):
        start = draw(st.integers(0, len(line)))
        insert = st.binary(max_size=3) | st.sampled_from(
            [b"9" * 30, b"0000", b" ", b"/", b"..", b"\n"]
        )
        line[start : start + draw(st.integers(0, 4))] = draw(insert)
    return bytes(line)


@settings(max_examples=600)
@given(st.lists(damaged_lines() | st.binary(max_size=40), max_size=4).map(b"\r\n".join))
def test_any_bytes_give_safe_entries(data):
    entries = ListingParser(NOW.timestamp()).parse(data).entries
    for entry in entries:
        assert entry.name not in (b"", b".", b"..")
        assert not set(entry.name) & set(b"/\0")
        assert entry.size is None or 0 <= entry.size < 2**63
    assert len(entry_rows("site", Address("site"), b"/", entries, "gbk")) == len(entries)


@given(
    st.dictionaries(names, st.integers(0, 10**15), min_size=1), st.sampled_from([b"\r\n", b"\n"])
)
def test_every_name_survives_in_both_ways_of_parsing(files, ending):
    lines = [b"drwxr-xr-x 2 a b 4096 Mar 05  2020 ."]
    lines += [b"-rw-r--r-- 1 a b %d Mar 05 10:20 %s" % (size, name) for name, size in files.items()]
    at_once = ListingParser(NOW.timestamp()).parse(ending.join([*lines, b""]))
    by_line = ListingParser(NOW.timestamp()).parse(ending.join([*lines, b"", b""]))
    assert at_once == by_line
    assert {entry.name: entry.size for entry in at_once.entries} == files


@given(st.integers(50, 300), cuts)
def test_listings_do_not_depend_on_chunking_or_spooling(block_bytes, positions):
    data = b"".join(
        b"NAME%d.TXT;1%s 2  5-NOV-2019 10:20\r\n" % (n, b"\r\n  " * (n % 2)) for n in range(30)
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(raw, "_MEMORY_BYTES", 100)
        patch.setattr(raw, "_BLOCK_BYTES", block_bytes)
        listing = RawListing(1000)
        for chunk in chunked(data, positions):
            listing.write(chunk)
        parsed = list(map(ListingParser(0).parse, listing.blocks()))
    assert [e.name for p in parsed for e in p.entries] == [b"NAME%d.TXT;1" % n for n in range(30)]
    assert not any(p.unparsed for p in parsed)
