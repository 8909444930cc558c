"""`--include` lists only what can match, and a crawl with it touches nothing else."""

import shutil

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ftpcrawl.model.globs import Inclusion
from ftpcrawl.model.paths import lineage
from tests.support.scripted import WithStat, scripted
from tests.support.servers import FtpServer
from tests.support.trees import make_tree, on_disk

GLOB = "--include=/sst/202*/*.nc"
TREE = {
    f"{top}/{year}/{name}": 1
    for top in ("sst", "wind")
    for year in (1999, 2020, 2021, 2022)
    for name in ("a.nc", "a.txt", "sub/b.nc")
}


@given(
    st.lists(
        st.sampled_from(["a", "b*", "*", "**", "a**b", "[ab]", "é", "%61"]), min_size=1, max_size=4
    ),
    st.sampled_from(["/", ""]),
    st.lists(st.sampled_from(["a", "b", "ab", "é"]), min_size=1, max_size=5),
)
def test_the_way_to_each_match_is_open(parts, root, names):
    included, path = Inclusion([root + "/".join(parts)]), ("/" + "/".join(names)).encode()
    if included.matches(path):
        assert all(included.covers(each, may_be_folder=True) for each in lineage(path))


@pytest.mark.parametrize(("start", "glob"), [("", GLOB), ("/sst", "--include=./202?/*.nc")])
def test_only_folders_that_can_match_are_listed(start, glob, ftpcrawl):
    with scripted(WithStat, TREE) as server:
        listed = ftpcrawl.list(server.url + start, glob)
    assert listed.entries.keys() == {b"/sst/%d/a.nc" % year for year in (2020, 2021, 2022)}
    entered = {line[4:] for line in server.commands if line.startswith(b"CWD ")}
    assert entered - {b"/"} == {b"/sst", b"/sst/2020", b"/sst/2021", b"/sst/2022"}


def _news(ftpcrawl):
    return sorted((r["change"], r["path"]) for r in ftpcrawl("changes", "--format=jsonl").rows)


def test_a_crawl_changes_only_what_it_covers(ftpcrawl, catalog, root):
    make_tree(root, TREE | {"sst/2023/only.nc": 1})
    with FtpServer("vsftpd", root) as server:
        ftpcrawl("crawl", server.url)
        before = catalog.entries()
        for folder in ("wind", "sst/1999", "sst/2021", "sst/2023", "sst/2020/sub"):
            shutil.rmtree(root / folder)
        (root / "sst/2020/a.nc").unlink(), (root / "sst/2020/a.txt").unlink()
        make_tree(root, {"sst/2022/new.nc": 1, "sst/2022/new.txt": 1, "sst/2024": "-> 2022"})
        ftpcrawl("crawl", GLOB)
        gone = ["/sst/2020/a.nc", "/sst/2021/a.nc", "/sst/2023", "/sst/2023/only.nc"]
        assert _news(ftpcrawl) == [("added", "/sst/2022/new.nc"), *(("removed", p) for p in gone)]
        assert catalog.entries().keys() ^ before.keys() == {p.encode() for _, p in _news(ftpcrawl)}
        assert set(catalog.statuses().values()) == {"complete"}
        assert len(ftpcrawl.search("is:file", "--all")) == catalog.files.count_documents({})
        (site,) = ftpcrawl("sites", "list", "--format=jsonl").rows
        assert site["files"] == catalog.files.count_documents({})
        ftpcrawl("crawl")
    assert catalog.entries() == on_disk(root)


def test_what_a_first_crawl_left_out_is_unknown_and_later_no_news(ftpcrawl, catalog, root):
    with FtpServer("vsftpd", make_tree(root, TREE)) as server:
        ftpcrawl("crawl", server.url, GLOB)
        assert ftpcrawl.search("is:file") == ["a.nc"] * 3
        differences = ftpcrawl("diff", server.url, root, "--format=jsonl", status=1).rows
        assert {row["difference"] for row in differences} == {"unknown"}
        make_tree(root, {"sst/2020/new.nc": 1})
        ftpcrawl("crawl", GLOB)
        ftpcrawl("crawl")
        assert _news(ftpcrawl) == [("added", "/sst/2020/new.nc")]
        assert catalog.entries() == on_disk(root)
        ftpcrawl("diff", server.url, root)
