"""The removal guard, purges, and excludes as people type them."""

import unicodedata
from datetime import timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ftpcrawl.model.globs import anchored, exclusion, join_globs, split_globs
from ftpcrawl.model.sites import removal
from ftpcrawl.model.sites.purge import EVERYTHING, Purge
from ftpcrawl.model.sites.removal import Removal
from ftpcrawl.model.sites.state import State
from tests.support.records import AT, paths, site_with

GBK = "私人".encode("gbk")


@pytest.mark.parametrize(
    ("asked", "days_waited", "is_held"),
    [
        (Removal(99, 0), None, False),
        (Removal(100, 0), None, True),
        (Removal(149, 1), None, True),
        (Removal(149, 8), None, False),
        (Removal(10**6, 10**4), None, True),
        (Removal(1, 0, is_of_start=True), None, True),
        (Removal(1, 1, is_of_start=True), None, False),
        (Removal(0, 0, is_of_start=True), None, False),
        (Removal(100, 0), 6.9, True),
        (Removal(100, 0), 7, False),
    ],
)
def test_the_guard(asked, days_waited, is_held):
    since = days_waited and AT - timedelta(days_waited)
    assert removal.held_since(asked, since, AT) == ((since or AT) if is_held else None)


def test_a_wait_that_began_under_a_wrong_clock_begins_again():
    assert removal.held_since(Removal(100, 0), AT + timedelta(365), AT) == AT


@pytest.mark.parametrize(
    ("state", "discovered", "days", "has_expired"),
    [
        ("offline", True, 31, True),
        ("replaced", True, 31, True),
        ("offline", True, 29, False),
        ("offline", False, 31, False),
        ("login", True, 31, False),
    ],
)
def test_expiry(state, discovered, days, has_expired):
    site = site_with(state=State(state, last_seen=AT), discovered=discovered)
    assert removal.has_expired(site, timedelta(30), AT + timedelta(days)) == has_expired


def test_purges_add_up_and_a_glob_is_purged_once():
    site = removal.with_purge_of(site_with(), ["*.tmp"], "auto")
    assert removal.with_purge_of(site, ["*.tmp"], "auto") == site
    assert removal.with_purge_of(site, ["*.tmp"], "gbk").purges == 2
    site = site.with_purge(Purge(kept=paths("/a /b"))).with_purge(Purge(kept=paths("/a/x /c")))
    assert list(filter(site.keeps, paths("/ /a /a/x/f /a/x/f.tmp /b /c"))) == [b"/a/x/f"]
    assert list(filter(site.purge.erases_history_of, paths("/b /f.tmp"))) == [b"/f.tmp"]
    assert site.with_purge(EVERYTHING).purge.is_total


@pytest.mark.parametrize(
    ("typed", "matches", "misses"),
    [
        ("*.tmp", ["/a.tmp", "/x/y.tmp/z"], ["/a.tmp2"]),
        ("/pub/*/old/", ["/pub/a/old", "/pub/a/old/f"], ["/pub/a/b/old", "/x/pub/a/old"]),
        ("*/tmp/*", ["/tmp/f", "/a/b/tmp/f"], ["/tmp", "/atmp/f"]),
        ("/a/**/z", ["/a/z", "/a/b/c/z"], ["/b/z"]),
        ("v[1-3]", ["/v2", "/v[1-3]"], ["/v4"]),
        ("私人", ["/私人/x", b"/" + GBK], ["/私"]),
        ("/Smith, John", ["/Smith, John/x"], ["/John", "/Smith"]),
        ("/a/Smith, John/*.pdf,/b", ["/a/Smith, John/x.pdf", "/b"], ["/a/Smith"]),
        ("Smith, John", ["/x/Smith, John", "/Smith", "/John"], ["/Smithy"]),
        (r"a\,b", ["/a,b"], ["/a", "/b"]),
        ("/a, /b, *.tmp, old", ["/a", "/b", "/x.tmp", "/x/old"], ["/c"]),
        ("/private,tmp", ["/private", "/x/tmp"], ["/x"]),
        ("*.{nc,grib2},/b", ["/x/a.nc", "/a.grib2", "/b"], ["/grib2}", "/a.{nc", "/a.n"]),
        ("/{a/b,c{1,2}}/x", ["/a/b/x", "/c1/x", "/c2/x"], ["/a/x", "/c/x", "/c1"]),
        ("f{,.gz},{,}", ["/f", "/f.gz"], ["/", "/f.g"]),
        ("{/a,./b,c}", ["/a", "/share/b", "/x/c"], ["/x/a", "/b"]),
        ("./{a,b}", ["/share/a", "/share/b"], ["/a"]),
        ("/run{08..10}", ["/run08", "/run10", "/run{08..10}"], ["/run8", "/run11"]),
        ("/{a,b}/*.{c,d}", ["/{a,b}/x.c", "/a/x.{c,d}", "/b/x.d"], ["/c/x.c"]),
        (r"\Users\{GUID},{a", ["/Users/{GUID}/x", "/{a"], ["/Users/GUID"]),
        ("/{a ,b}", ["/{a", "/b}"], ["/b"]),
        ("/My%20Docs", ["/My Docs/x", "/My%20Docs"], ["/My"]),
        ("/a%2A", ["/a*"], ["/ab"]),
        ("/%CB%BD%C8%CB", [b"/" + GBK], ["/x"]),
        (GBK.decode(errors="surrogateescape"), [b"/" + GBK], ["/x"]),
        ("./private", ["/share/private/x"], ["/private", "/share/x/private"]),
        ("//a//b/", ["/a/b"], ["/a"]),
        (r"\Users\ann", ["/Users/ann/x"], ["/x/Users/ann"]),
        ("/café", [unicodedata.normalize("NFD", "/café/x"), "/café"], ["/cafe"]),
        (unicodedata.normalize("NFD", "/café"), ["/café"], ["/cafe"]),
        ("/资料/私人", ["/资料/".encode() + GBK + b"/x"], ["/资料"]),
    ],
)
def test_excludes_as_people_type_them(typed, matches, misses):
    candidates = [path if isinstance(path, bytes) else path.encode() for path in matches + misses]
    excluded = exclusion(anchored(split_globs(typed), [b"/share"]))
    assert list(filter(excluded, candidates)) == candidates[: len(matches)]


_GLOB = st.text("ab/*, .%{}\\", min_size=1).map(str.strip).filter(bool)


@given(st.lists(_GLOB, max_size=4))
def test_globs_survive_a_form(globs):
    assert split_globs(join_globs(globs)) == globs


@given(_GLOB, st.lists(st.text("ab., ", min_size=1, max_size=2), min_size=1, max_size=4))
def test_no_folder_with_a_match_in_it_is_passed_over(glob, names):
    excluded, folder = exclusion([glob]), ("/" + "/".join(names[:-1])).encode()
    if excluded(("/" + "/".join(names)).encode()) and not excluded(folder):
        assert excluded.may_match_in(folder)
