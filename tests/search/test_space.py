"""Where the space goes: `dupes`, `du` and `search --counts`."""

import os
import pty
from dataclasses import replace

import pytest

from ftpcrawl.operations.search.duplicates import among_the_largest
from ftpcrawl.search.index.budget import Budget
from ftpcrawl.search.query.ast import all_of
from tests.support.stored import store_files

Y2020, Y2024 = 1_600_000_000, 1_720_000_000


@pytest.fixture
def rows(ftpcrawl, catalog):
    store_files(
        catalog,
        "a.test",
        {"/x/big.iso": (900, Y2020), "/y/big.iso": (900, Y2024), "/y/n.txt": (10, Y2024), "/e": 0},
    )
    store_files(
        catalog, "b.test", {"/big.iso": 901, "/p/n.txt": 10, "/q/n.txt": 10, "/m.txt": 10, "/e": 0}
    )
    return lambda *words: [tuple(row.values()) for row in ftpcrawl(*words, "--format=jsonl").rows]


def test_dupes(rows, ftpcrawl):
    assert rows("dupes") == [
        (900, 900, 2, "big.iso", "ftp://a.test/x/big.iso ftp://a.test/y/big.iso"),
        (20, 10, 3, "n.txt", "ftp://a.test/y/n.txt ftp://b.test/p/n.txt ftp://b.test/q/n.txt"),
    ]
    assert [row[:3] for row in rows("dupes", "site:b.test")] == [(10, 10, 2)]
    assert "the first 1;" in ftpcrawl("dupes", "--limit=1").stderr


def test_du_divides_filters_and_sorts(rows):
    assert rows("du", "--by=site") == [(1810, 4, "a.test"), (931, 5, "b.test")]
    assert rows("du", "--by=year") == [(931, 6, None), (910, 2, "2024"), (900, 1, "2020")]
    assert rows("du", "--by=ext", "--sort=files") == [
        (40, 4, "txt"),
        (2701, 3, "iso"),
        (0, 2, None),
    ]
    assert rows("du", "a.test/y", "--by=type", "--where=size:<100") == [(10, 1, "documents")]
    assert rows("du", "a.test", "--where=ext:txt") == [
        (10, 1, "a.test", "/y"),
        (10, 1, "a.test", "/"),
    ]
    assert [row[3] for row in rows("du", "a.test", "--sort=size")] == ["/", "/y", "/x"]
    counts = rows("search", "big", "--counts")
    assert {("total", None, 3, 2701), ("site", "b.test", 1, 901)} < set(counts)


def test_a_terminal_gets_one_table(rows, ftpcrawl):
    ours, theirs = pty.openpty()
    ftpcrawl.finish(ftpcrawl.start("ftpcrawl", "du", stdout=theirs))
    assert [line.split()[:2] for line in os.read(ours, 9_999).decode().splitlines()] == [
        ["BYTES", "FILES"],
        ["1.8", "KiB"],
        ["931", "B"],
    ]
    os.close(ours), os.close(theirs)


def test_sorting_by_path(rows):
    ordered = [row[:2] for row in rows("search", "is:file", "--sort=path", "--all")]
    assert ordered == sorted(ordered, key=lambda row: row[::-1])
    assert [
        row[:2] for row in rows("search", "is:file", "--sort=path", "--reverse", "--limit=2")
    ] == ordered[:-3:-1]


def test_a_limited_budget_compares_only_the_largest_files(search, catalog):
    store_files(catalog, "a", {f"/{d}/{size}": size for d in "xy" for size in range(1, 101)})
    view = search.view()
    limited = replace(view, results=view.results.within(Budget(2_700_000)))
    groups, cut_at = among_the_largest(limited, all_of(), 100)
    assert (cut_at, [group.size for group in groups]) == (60, list(range(100, 70, -1)))


def test_a_strict_search_fails_when_it_falls_short(rows, ftpcrawl, tmp_path):
    (tmp_path / "names").write_text("big\nabsent\n")
    for words in (["--names=names"], ["big", "--limit=1"], ["zzz"], ["is:dir", "--format=urls"]):
        ftpcrawl("search", *words, "--strict", status=1)
    assert len(rows("search", "big", "--strict")) == 3
    assert ftpcrawl("search", "path:/x", "--strict", "--format=urls").stdout.count("\n") == 1


@pytest.mark.parametrize(
    ("words", "count"),
    [
        (["search", "data"], 120),
        (["search", "data", "--direct"], 120),
        (["dupes"], 60),
        (["keywords"], 60),
    ],
)
def test_only_a_terminal_gets_a_part_of_the_rows_unasked(words, count, ftpcrawl, catalog):
    store_files(catalog, "a", {f"/{d}/data {n}": 1 for d in "xy" for n in range(60)})
    catalog.keywords.insert_many(
        {"_id": f"p{n}", "text": f"p{n}", "count": 1, "last": None} for n in range(60)
    )
    piped = ftpcrawl(*words, "--format=jsonl")
    assert (len(piped.rows), piped.stderr) == (count, "")
    assert len(ftpcrawl(*words, "--format=jsonl", "--limit=3").rows) == 3
    ours, theirs = pty.openpty()
    shown = ftpcrawl.finish(ftpcrawl.start("ftpcrawl", *words, stdout=theirs))
    os.close(ours), os.close(theirs)
    assert "These are the first 50" in shown.stderr


def test_a_long_search_is_counted_whole_and_stops_quietly_at_head(ftpcrawl, catalog):
    store_files(catalog, "a", {f"/data{n}": 1 for n in range(10_001)})
    counts = ftpcrawl("search", "data", "--counts", "--format=jsonl").rows
    assert {"by": "site", "value": "a", "count": 10_001, "bytes": 10_001} in counts
    with ftpcrawl.start("ftpcrawl", "search", "data", "--format=urls") as search:
        assert search.stdout.readline().startswith("ftp://a/data")
        search.stdout.close()
        assert (search.stderr.read(), search.wait()) == ("", 141)
