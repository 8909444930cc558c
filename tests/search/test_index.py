"""Order, paging, and how the index follows the catalogue."""

import itertools
import json
import os
import random
import time

import pytest

from ftpcrawl.catalog import feed
from ftpcrawl.catalog.entries import stored_tree
from ftpcrawl.catalog.entries.documents import entry_id
from ftpcrawl.catalog.stats import usage
from ftpcrawl.config.privatefile import write_private
from ftpcrawl.model.entries import Entry
from ftpcrawl.operations.sites import registry
from ftpcrawl.search.engine import Engine
from ftpcrawl.search.index import schema
from ftpcrawl.search.index.budget import Budget, TooCostlyError
from ftpcrawl.search.ranking import relevance, results
from ftpcrawl.search.ranking.counting import COUNTED
from ftpcrawl.search.ranking.results import Sort
from tests.support.scripted import WithStat, scripted
from tests.support.stored import store, store_files

OLD, NEW = 10**9, 15 * 10**8
MANY = {f"/d{n % 30}/file{n}.{('pdf', 'mkv')[n % 2]}": (n % 7, OLD + n % 3) for n in range(300)}


def test_matching(search, catalog):
    names = ["/ubuntu/24.04/desktop.iso", "/课件/數據結構.ppt", "/SRR123456_1.fq", "/SRR1234567.fq"]
    names += ["/C++ Primer (5th).pdf", "/What? Why.txt", "/ubuntu/124.04/x.iso"]
    store_files(catalog, "a", dict.fromkeys(names, 1))
    for query, index in [
        *[("ubuntu 24.04 iso", 0), ("24.04/desk", 0), ("path:buntu/24 is:file", 0)],
        *[("数据结构", 1), ("据", 1), ("shujujiegou", 1), ("sjjg", 1), ("kejian ppt", 1)],
        *[("word:srr123456", 2), ("C++ Primer (5th).pdf", 4), ("What? Why.txt", 5)],
    ]:
        assert search(query) == [names[index]], query
    assert search("name:sjjg") == search("hujujiegou") == search("buntu iso") == []


def test_a_name_can_fold_to_a_slash(search, catalog):
    store_files(catalog, "a", {"/x/AC／DC.mp3": 1, "/ac/dc.mp3": 1, "/8½.mkv": 1})
    assert search("AC／DC") == search("ac/dc mp3") == ["/x/AC／DC.mp3", "/ac/dc.mp3"]
    assert search("8½") == search("path:/8½") == ["/8½.mkv"]
    assert search("path:x/ac/dc") == search("path:x/ac/") == ["/x/AC／DC.mp3"]


def test_ranking(search, catalog):
    order = ["/ssl", "/new-ssl.txt", "/old-ssl.txt", "/libssl.so", "/ssl.d/x"]
    store_files(catalog, "a", {path: (1, OLD if "old" in path else NEW) for path in order})
    assert search("ssl is:file") == order
    usage.count(catalog, usage.DOWNLOADED, [("a", b"/old-ssl.txt"), ("a", b"/libssl.so")])
    order[1:3] = order[2], order[1]
    assert search("ssl is:file") == order
    assert search("ext:txt") == order[1:3]

    store_files(catalog, "b", {"/newest-ssl.txt": (1, NEW + 10**8)})
    assert search("ssl txt") == ["/old-ssl.txt", "/newest-ssl.txt", "/new-ssl.txt"]
    catalog.sites.update_one({"_id": "b"}, {"$set": {"state": "offline"}})
    assert search("ssl is:file") == [*order[:3], "/newest-ssl.txt", *order[3:]]


def test_popularity_keeps_a_namesake_and_survives_a_rebuild(search, catalog):
    store_files(catalog, "a", {"/README": (1, NEW), "/readme": (1, OLD)})
    assert search("readme") == ["/README", "/readme"]
    for _ in range(4):
        usage.count(catalog, usage.SEARCHED, [("a", b"/readme")])
    assert search("readme") == ["/readme", "/README"]
    search.engine.folder.discard()
    assert search("readme") == ["/readme", "/README"]


def test_sorting(search, catalog):
    store_files(catalog, "b", {"/x1.mkv": (3, OLD), "/X2.pdf": (1, NEW), "/x4/y": 0})
    store_files(catalog, "a", {"/x3.pdf": (2, OLD + 10**7)})
    orders = {"name": "1234", "size": "1324", "date": "2314", "site": "3214", "type": "2341"}
    assert {by: "".join(path[2] for path in search("name:x", by)) for by in orders} == orders
    assert "".join(path[2] for path in search("name:x", "size", True)) == "2314"


def test_pages_and_streams_add_up_to_the_whole(search, catalog, monkeypatch):
    monkeypatch.setattr(results, "_LEAST_CHUNK", 70)
    for site in "ab":
        store_files(catalog, site, MANY)
        view = search.view()  # a segment for each site
    node = search.parse("file", view)
    for sort in map(Sort, ("relevance", "name", "size", "date", "site", "type")):
        whole = view.results.page(node, sort, 0, 600).hits
        pages = [view.results.page(node, sort, start, 37) for start in range(0, 700, 37)]
        assert [hit for page in pages for hit in page.hits] == whole, sort
        assert list(view.results.stream(node, sort)) == whole
        assert ({page.total for page in pages}, len(set(whole))) == ({600}, 600)


def test_the_cache_is_bounded_and_changes_no_answer(search, catalog):
    store_files(catalog, "a", MANY)
    view = search.view()
    cached = results.Results(view.results.searcher, [], 20_000)
    for number in [*range(40), *range(40, 0, -1)]:
        asked = (search.parse(f"file{number}", view), Sort(), 0, 20, COUNTED)
        assert cached.page(*asked) == view.results.page(*asked)
    assert 15_000 < cached._cache.currsize <= 20_000


def test_the_short_cuts_of_ranking_change_no_order(search, catalog, monkeypatch):
    chance, words = random.Random(2), ["ab", "abc", "xabc", "b", "abc.c", "cab", "ca"]

    def path(number):
        name = " ".join(chance.choices(words, k=chance.randint(1, 2)))
        return f"/{chance.choice(words)}/{number}/{name}"

    for site in "ab":
        store_files(catalog, site, {path(n): (1, chance.randint(OLD, NEW)) for n in range(500)})
        view = search.view()
    catalog.sites.update_one({"_id": "b"}, {"$set": {"state": "offline"}})
    view, proofs, real = search.view(), [], relevance.Ranking._among_heaviest
    queries = [*words, "ab ca", "abc -cab", "abc OR ca", "is:file", "*ab*c", "name:b size:1"]
    nodes = [search.parse(query, view) for query in queries]
    monkeypatch.setattr(relevance, "_FEWEST_SORTED", 10**6)
    monkeypatch.setattr(relevance, "_MOST_SORTED", 10**6)
    wholes = [view.results.page(node, Sort(), 0, 12) for node in nodes]

    def spy(*arguments):
        proofs.append(real(*arguments))
        return proofs[-1]

    monkeypatch.setattr(relevance.Ranking, "_among_heaviest", spy)
    monkeypatch.setattr(relevance, "_MATCHES_PER_ROW", 1)
    for some, rare in itertools.product((5, 30, 100), (0, 100)):
        for name, value in (("_MOST_SORTED", some), ("_RARE_BONUS", rare)):
            monkeypatch.setattr(relevance, name, value)
        for query, node, whole in zip(queries, nodes, wholes, strict=True):
            pages = [view.results.page(node, Sort(), start, 4) for start in (0, 4, 8)]
            assert [hit for page in pages for hit in page.hits] == whole.hits, query
            assert {page.total for page in pages} == {whole.total}
    assert 20 < proofs.count(None) < len(proofs) - 20


def test_only_what_changed_is_read(search, catalog):
    store_files(catalog, "a", MANY)
    assert (search("added:<1d"), search.read) == ([], 330)
    store_files(catalog, "a", MANY)
    assert (search("added:<1d"), search.read) == ([], 0)
    store_files(catalog, "a", MANY | {"/d1/news": 1})
    assert (search("added:<1d"), search.read) == (["/d1/news"], 11)
    store_files(catalog, "a", {path: v for path, v in MANY.items() if not path.startswith("/d1/")})
    assert search("added:<1d") == search("path:/d1/") == search("d1 -name:d1?") == []


def test_a_start_directory_is_an_entry_and_a_site_can_go_and_return(search, catalog):
    store(catalog, "a", {b"/pub/linux": [Entry(b"old", "file", 1, None, None)]})
    assert search("linux") == ["/pub/linux", "/pub/linux/old"]
    registry.remove(catalog, registry.find(catalog, "a"))
    for _ in range(3):  # past the revision that the index has
        store_files(catalog, "a", {"/linux2": 1})
    assert search("linux") == ["/linux2"]
    registry.remove(catalog, registry.find(catalog, "a"))
    assert search("linux") == []


def test_a_restored_or_replaced_database_is_not_taken_for_the_old_one(search, catalog):
    store_files(catalog, "a", {"/x/first": 1, "/y/z": 1})
    database = catalog.database
    backup = {name: list(database[name].find()) for name in database.list_collection_names()}
    store_files(catalog, "a", {"/x/second": 1, "/y/z": 1})
    assert search("x is:file") == ["/x/second"]
    for name, documents in backup.items():
        database[name].delete_many({})
        if documents:
            database[name].insert_many(documents)
    for size in (2, 3):
        store_files(catalog, "a", {"/x/first": 1, "/y/z": size})
    assert search("x is:file") == ["/x/first"]
    database.client.drop_database(database)
    assert search("x") == []


def test_a_damaged_or_outdated_index_is_rebuilt(search, catalog, monkeypatch):
    store_files(catalog, "a", MANY)
    expected, folder = search("file1"), search.engine.folder.path

    def replace(path, data):
        # Not in place: a thread of tantivy's may be reading the mapped file, and would get SIGBUS.
        write_private(path, data)
        os.utime(path, ns=(0, time.time_ns()))

    def overwrite(path):
        data = path.read_bytes()
        replace(path, data[len(data) // 2 :].rjust(len(data), b"\0"))

    def cut(path):
        replace(path, path.read_bytes()[: path.stat().st_size // 2])

    for ending in ("term", "idx", "pos", "fast", "store", "json"):
        for damage in (overwrite, cut, os.unlink):
            damage(next(folder.glob(f"[!.]*.{ending}")))
            assert (search("file1"), search.read) == (expected, 330), (ending, damage)
    monkeypatch.setattr(schema, "LIBRARIES", "next")
    search.engine = type(search.engine)(catalog)
    assert (search("file1"), search.read) == (expected, 330)


def test_the_commands(catalog, ftpcrawl, tmp_path):
    store_files(catalog, "a", {"/r/SRR1.fq": 5, "/r/SRR12.fq": 7, "/r/s/=SRR2.html": 9})
    store_files(catalog, "b", {"/SRR1.fq": 5, "/x/SRR1.fq": 6})
    racing = [ftpcrawl.start("ftpcrawl", "search", "rr", "-html", "--all") for _ in range(3)]
    assert [ftpcrawl.finish(each).stdout.count("\n") for each in racing] == [4, 4, 4]
    assert "first 2 of 5" in ftpcrawl("search", "srr", "--limit=2").stderr
    assert ",'=SRR2.html," in ftpcrawl("search", "html", "--format=csv").stdout
    assert "`size:x`" in ftpcrawl("search", "size:x", status=2).stderr
    counts = ftpcrawl("search", "srr", "--counts", "--format=jsonl").rows
    assert {row["value"]: row["count"] for row in counts} == {
        None: 5,
        "data": 4,
        "documents": 1,
        "fq": 4,
        "html": 1,
        "a": 3,
        "b": 2,
    }

    (tmp_path / "runs.txt").write_text("srr1\nSRR2\nSRR3\n")
    listed = ftpcrawl("search", "--names=runs.txt", "site:a", "--format=urls", "--sort=size")
    assert listed.stdout == "ftp://a/r/s/%3DSRR2.html\nftp://a/r/SRR1.fq\n"
    assert "No match for 1 of 3 names: SRR3" in listed.stderr

    assert ftpcrawl("copies", "ftp://a/r/SRR1.fq", "--format=urls").stdout == "ftp://b/SRR1.fq\n"
    assert ftpcrawl("du", "ftp://a/r").stdout == "9\t1\ta\t/r/s\n21\t3\ta\t/r\n"
    assert ftpcrawl("du").stdout == "21\t3\ta\t/\n11\t2\tb\t/\n"
    both = ftpcrawl("du", "ftp://a/r/s", "ftp://b/", "--depth=0").stdout
    assert both == "9\t1\ta\t/r/s\n11\t2\tb\t/\n"
    assert "no directory" in ftpcrawl("du", "ftp://a/none", status=2).stderr

    ftpcrawl("search", "ftp://me:secret@a/r")
    assert "secret" not in json.dumps(list(catalog.keywords.find()), default=str)
    ftpcrawl("keywords", "--remove", "SRR")
    top = [(row["count"], row["phrase"]) for row in ftpcrawl("keywords", "--format=jsonl").rows]
    assert top == [(3, "rr -html"), (1, "html"), (1, "site:a")]
    assert ftpcrawl("keywords", "html").stdout.endswith("\trr -html\n")


def test_what_a_total_or_a_list_of_names_leaves_out_is_said(catalog, ftpcrawl, tmp_path):
    files = {b"a-1.tar.gz": 1, b"b-1.tar.gz.sig": 2, b"-c.iso": None}
    entries = [Entry(name, "file", size, None, None) for name, size in files.items()]
    store(catalog, "a", {b"/": [*entries, Entry(b"now", "link", None, None, None, b"v2")]})
    assert "unknown size, which add no bytes: 1." in ftpcrawl("du").stderr
    assert "a link to v2" in ftpcrawl("du", "ftp://a/now", status=2).stderr

    ftpcrawl("sites", "add", "ftp://b/pub")
    assert "b: directories that were not listed in full: 1" in ftpcrawl("du", "ftp://b").stderr

    absent = [f"x{n}" for n in range(30)]
    (tmp_path / "wanted").write_text("\n".join(["a-1.tar.gz", "b-1.tar.gz", *absent]))
    assert ftpcrawl("search", "--names=wanted").stderr.splitlines() == [
        f"No match for 30 of 32 names: {', '.join(absent)}",
        "Only longer names for 1 of 32 names: b-1.tar.gz",
    ]
    (tmp_path / "export").write_text(ftpcrawl("search", "iso", "--format=csv").stdout)
    assert ftpcrawl.search("--names=export") == ["-c.iso"]


def test_a_name_is_found_only_if_its_file_is(catalog, ftpcrawl, tmp_path):
    paths = ["model.onnx.md5", "old_scan.mrc", "vmlinuz.sig", "fw.hex", "SRR1_1.fq", "NC_9.3.fna"]
    paths += ["Homo.GRCh38.fa", "vol1/S2/S2_1.fq", "vol1/S3/S3_1.fq.md5", "bigdata/n.nc"]
    store_files(catalog, "a", {f"/{path}": 1 for path in paths})
    present = ["fw.hex", "SRR1", "NC_9.3", "Homo.GRCh38", "ftp://a/vol1/S2/S2_1.fq"]
    present += ["./bigdata/n.nc", "/fw.hex"]
    absent = ["model.onnx", "scan.mrc", "vmlinuz", "S3", "vol1/S3/S3_1.fq", "data/n.nc"]
    (tmp_path / "t").write_text("id\tfile\n" + "".join(f"1\t{n}\n" for n in present + absent))
    outcome = ftpcrawl("search", "--names=t", "--strict", status=1)
    assert outcome.stderr.splitlines()[1:] == [
        "No match for 2 of 13 names: vol1/S3/S3_1.fq, data/n.nc",
        "Only longer names for 4 of 13 names: model.onnx, scan.mrc, vmlinuz, S3",
    ]
    assert "/vol1/S2/S2_1.fq" in outcome.stdout


def test_a_search_does_not_import_scrapy(catalog, ftpcrawl):
    process = ftpcrawl.start("python", "-X", "importtime", "-m", "ftpcrawl", "search", "x")
    imported = ftpcrawl.finish(process).stderr
    assert [name for name in ("tantivy", "scrapy", "twisted") if name in imported] == ["tantivy"]
    assert "pymongo.ocsp_support" in imported  # this server is external, so it may have TLS


def test_a_rebuild_leaves_the_old_index_in_use_until_it_is_whole(search, catalog):
    store_files(catalog, "a", MANY)
    expected, other, seen = search("file1"), Engine(catalog), []

    def meanwhile(*_):
        if not seen:
            seen.append(other.folder.open().searcher.num_docs)
            store_files(catalog, "a", MANY | {"/d1/late": 1})
            seen.append(other.view().results.searcher.num_docs)

    search.engine.rebuild(meanwhile)
    assert seen == [331, 332]
    assert (search("late"), search.read, len(search("file1"))) == (["/d1/late"], 0, len(expected))
    assert not search.engine.folder.beside().path.exists()


@pytest.mark.parametrize("bug", [ValueError, TypeError, KeyError, OSError])
def test_a_bug_does_not_cost_the_index(bug, search, catalog):
    store_files(catalog, "a", MANY)
    stamp = (search.view(), search.engine.folder.open().stamp)[1]

    def job(_):
        raise bug

    with pytest.raises(bug):
        search.engine.run(job, lambda *_: None)
    assert search.engine.folder.open().stamp == stamp


def test_the_index_of_the_last_release_is_kept_for_a_week(search, catalog):
    store_files(catalog, "a", {"/x": 1})
    folder = search.engine.folder.path
    earlier = folder.with_name(folder.name.rpartition("-")[0])
    earlier.mkdir(parents=True)
    assert (search("x"), earlier.exists()) == (["/x"], True)
    os.utime(f"{folder}.lock", (0, time.time() - 8 * 86_400))
    store_files(catalog, "a", {"/y": 1})
    assert (search("y"), earlier.exists()) == (["/y"], False)


def test_the_index_is_ready_when_a_crawl_ends(search, ftpcrawl):
    files = {f"d{n % 3}/file{n}": 1 for n in range(1_200)}
    with scripted(WithStat, files) as server:
        ftpcrawl("crawl", server.url)
    assert (len(search("file11")), search.read) == (111, 0)


def test_a_budget_refuses_before_the_work_is_done(search, catalog):
    store_files(catalog, "a", MANY)
    view, passes = search.view(), []

    class Watched:
        def __getattr__(self, name):
            passes.extend([name] * (name in ("search", "aggregate")))
            return getattr(view.results.searcher, name)

    watched, node = results.Results(Watched(), [], 0), search.parse("file OR d1", view)
    with pytest.raises(TooCostlyError):
        watched.within(Budget(50_000)).page(node, Sort(), 0, 20)
    assert passes == []
    assert watched.within(Budget.of_a_visitor(0)).page(node, Sort(), 0, 20).total == 311
    assert passes


def test_a_scan_reads_what_the_directories_hold(search, catalog, monkeypatch):
    link = Entry(b"now", "link", None, None, None, b"v2")
    store(catalog, "a", {b"/pub/a": [link, Entry(b"x", "file", 1, None, None)]})
    store_files(catalog, "b", MANY)
    twin = catalog.files.find_one({"name": "now"})
    catalog.directories.insert_one(twin | {"key": "/pub/a/now/", "links": [], "type": "dir"})
    orphan = {"_id": entry_id("b", b"/gone/y"), "path": "/gone/y", "name": "y"}
    catalog.files.insert_one(catalog.files.find_one({"site": "b"}) | orphan)
    usage.count(catalog, usage.DOWNLOADED, [("b", b"/d7/file7.mkv")])
    by_directories = sorted(search("site:a,b")), search("file7")[0]
    monkeypatch.setattr(stored_tree, "_FEWEST_SCANNED", 0)
    monkeypatch.setattr(feed, "entries", None)
    search.engine.rebuild(lambda *_: None)
    assert (sorted(search("site:a,b")), search("file7")[0]) == by_directories
    assert (len(by_directories[0]), by_directories[1]) == (333, "/d7/file7.mkv")
