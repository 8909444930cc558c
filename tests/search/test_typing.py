"""Names as people type them, and what they are told when nothing matches."""

import random
import tomllib
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ftpcrawl.model.entries import Entry
from ftpcrawl.search.advice import advise
from ftpcrawl.search.index.collation import name_of, sort_key
from ftpcrawl.search.query.folding import fold
from ftpcrawl.search.ranking import counting, relevance
from ftpcrawl.search.ranking.results import Sort
from tests.search.test_differential import make_files
from tests.support.stored import store, store_files

TYPED = tomllib.loads(Path(__file__).with_name("typed_queries.toml").read_text())
LOOKALIKES = [
    *(f"/courses/{c}/Lecture {n}.pdf" for c in ("Optics", "Biology") for n in range(1, 15)),
    *(f"/电视剧/《红楼梦》第{n:02}集.rmvb" for n in range(2, 30)),
    *(f"/pub/iso/ubuntu-{v}-server-amd64.iso" for v in ("22.04", "2.40.4", "24.10")),
    *(f"/courses/Week {n} exercises 3.pdf" for n in range(1, 9)),
    *("/software/glib-1.2-lib.tgz", "/software/Python-3.1.1.tgz", "/教材/高等数学（下册）.pdf"),
]


def test_the_wanted_file_is_among_the_first_five(search, catalog):
    others = {path: 1 for path in make_files(random.Random(5), 1_500) if path.isascii()}
    store_files(catalog, "a", others | dict.fromkeys([*TYPED, *LOOKALIKES], 1))
    view = search.view()
    cases = [(query, path) for path, queries in TYPED.items() for query in queries]

    def first_five(query):
        return [hit.path for hit in view.results.page(search.parse(query, view), Sort(), 0, 5).hits]

    assert len(cases) >= 100
    assert [query for query, path in cases if path not in first_five(query)] == []


def test_exact_matches_come_first_and_exact_syntax_stays_exact(search, catalog):
    exact, loose = "/xubuntu24.04x.iso", "/ubuntu-24.04.iso"
    names = [exact, loose, "/ubuntu-2.40.4.iso", "/is_open.txt", "/a.c", "/C Primer.pdf"]
    names += ["/x1.nc", "/x2.nc", "/x13.nc", "/file0.txt", "/file[10].txt"]
    store_files(catalog, "a", dict.fromkeys(names, 1))
    assert search("x[!1].nc") == search("x[2-35].nc") == ["/x2.nc"]
    assert sorted(search("x[1-3].nc")) == ["/x1.nc", "/x2.nc"]
    assert search("x{1,3}.nc") == ["/x1.nc"]
    assert sorted(search("name:file[10].txt")) == ["/file0.txt", "/file[10].txt"]
    assert search("ubuntu24.04") == [exact, loose]
    for query in ("name:ubuntu24.04", '"ubuntu24.04"', "*ubuntu24.04*"):
        assert search(query) == [exact]
    assert loose in search("iso -ubuntu24.04")
    assert search("iso ext:txt") == search("c++primer") == []


def test_a_word_is_whole_at_both_ends(search, catalog):
    wrong = ["glib-1.2-lib.tgz", "lib_1_2 glib-1.2", "lib-1.23", "lib-1.20"]
    right = ["MyLib-1.2.zip", "lib-1.2.tgz", "x_lib-1.2b"]
    store_files(catalog, "a", {f"/{name}": 1 for name in wrong + right})
    assert sorted(search("word:lib-1.2")) == [f"/{name}" for name in right]


def test_a_pasted_url_is_read_in_the_charset_of_each_site(search, catalog):
    store(catalog, "a", {b"/": [Entry("课件.ppt".encode(), "file", 1, None, None)]})
    catalog.sites.update_one({"_id": "a"}, {"$set": {"charset": "gb18030"}})
    assert search("ftp://a/%BF%CE%BC%FE.ppt") == ["/课件.ppt"]


def test_names_sort_as_people_count_and_speak(search, catalog):
    order = ["a.txt", "a1.txt", "Lecture 2", "lecture 03", "Lecture 10", "z", "阿", "北京"]
    order += ["第一章", "第二章", "第3章", "第十章", "第十一章", "中国"]
    store_files(catalog, "a", {f"/{name}": 1 for name in order})
    assert search("is:file", "name") == [f"/{name}" for name in order]


@given(st.text(st.sampled_from("0019a .第十二中é")).map(fold))
def test_a_name_can_be_had_from_its_sort_key(name):
    assert name_of(sort_key(name)) == name


@pytest.mark.parametrize("way", ["from summaries", "from columns", "with too many kinds"])
def test_each_count_is_what_choosing_it_gives(way, search, catalog, monkeypatch):
    names = ["a.gz", "b.tar.gz", "c.pkg.tar.zst", "d.tar.zst", ".gz", "e.so.3", "f.3", "g.gz/h"]
    store_files(catalog, "a", {f"/{name}": 1 for name in names})
    if way != "from summaries":
        monkeypatch.setattr(relevance, "_FEWEST_SORTED", 1)
        monkeypatch.setattr(relevance, "_MOST_SORTED", 1)
    if way == "with too many kinds":
        monkeypatch.setattr(counting, "_MOST_KINDS", 3)
    view = search.view()
    counts = view.results.page(search.parse("site:a", view), Sort(), 0, 1, counting.COUNTED).counts
    assert counts["ext"]["gz"] == 3
    for field, prefix in (("ext", "ext"), ("category", "type"), ("site", "site")):
        assert counts[field] == {value: len(search(f"{prefix}:{value}")) for value in counts[field]}


def test_advice(search, catalog):
    names = ["/ubuntu-24.04-desktop.iso", "/Thermodynamics/notes.pdf", "/notes.txt", "/d/x.nc"]
    store_files(catalog, "a", dict.fromkeys(names, 1))
    view = search.view()

    def advice(query):
        assert search(query) == []
        return advise(view.results, query, view.context(catalog))

    for query, offer in {
        "ubunto": "ubuntu",
        "ubunto-24.04 dekstop": "ubuntu-24.04 desktop",
        "thermodinamiks notes": "thermodynamics notes",
        "ubuntu*desktop": "*ubuntu*desktop*",
        "desktop-ubuntu": "desktop ubuntu",
        "ubuntu notes size:1": "ubuntu size:1",
    }.items():
        assert advice(query).offers[0] == (offer, len(search(offer))), query
    assert advice("qqqqqq") == ([], [])
    assert advice("ext:gz ext:tar.gz zzzz").reasons == []
    assert "(ubunto OR iso" not in dict(advice("(ubunto OR zzz) iso").offers)
    assert search("ext:*.nc") == ["/d/x.nc"]
    for query, reason in {
        "owner:bob": "The filters are name:",
        "is:dir size:>1gb": "A folder has no size",
        "is:dir ext:iso": "A folder has no ending",
        "ext:iso ext:pdf": "use a comma",
        "ubuntu size>1gb": "has a colon",
        "ubuntu AND desktop": "a space is enough",
        "iso|img": "put OR",
        r"^x.*\.nc$": "regular expression",
        r"d\x.nc": "write /",
        "smb://a/notes.txt": "no site’s address",
    }.items():
        (found,) = advice(query).reasons
        assert reason in found, query


def test_advice_never_takes_the_place_of_results(catalog, ftpcrawl):
    store_files(catalog, "a", {"/ubuntu.iso": 1})
    done = ftpcrawl("search", "ubunto", "--format=urls")
    assert (done.stdout, done.stderr) == ("", "Nothing matches.\nTry ubuntu, which finds 1.\n")
