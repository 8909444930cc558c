"""Which entries a listed name stands for, and paths that lead through links."""

from ftpcrawl.operations.search import searching
from ftpcrawl.search import folders
from ftpcrawl.search.named import known_cells
from ftpcrawl.search.query.language import parse
from ftpcrawl.search.query.namelist import read_names
from ftpcrawl.search.ranking.results import Sort
from tests.support.stored import store_paths

MIRROR = [
    "/pub/current -> release-111",
    "/pub/current_fasta -> /pub/current/fasta",
    "/pub/release-111/fasta/a.fa",
    "/pub/release-111/fasta/latest -> ../gtf",
    "/pub/release-111/gtf/a.gtf",
    "/pub/release-110/fasta/a.fa",
    "/pub/loop -> loop",
    "/other/current -> ../pub/release-110",
    "/other/pub/release-111/fasta/a.fa",
    "/top -> .",
]
NEW, OLD = "/pub/release-111/fasta/a.fa", "/pub/release-110/fasta/a.fa"
GTF = "/pub/release-111/gtf/a.gtf"


def answers(search, view, name):
    """Return the files that `get` would take for the name, or the reason why there are none."""
    results, context = view.results, view.context(search.catalog)
    listed = searching.as_names([name])
    sought = searching.seek(search.catalog, results, context, "", listed, folders.FILES_AND_LINKS)
    hits = sought.names[0].hits(results, sought.conditions)
    return sought.unmatched.get(name) or sorted(hit.site + hit.path for hit in hits)


def test_a_name_takes_its_files_and_no_others(catalog, search):
    docs = ["Report 2020.pdf", "Annual Report 2020.pdf", "Report 2020.pdf.bak", "report 2020.pdf"]
    docs += ["README", "README.md", "Plan B.doc", "The Plan B.doc", "x.odd.bak", "Größe.txt"]
    runs = ["SRR1234_1.fastq.gz", "SRR12345_1.fastq.gz", "SRR1234", "SRR9/r.fq", "SRR7.fq.md5"]
    runs += ["EGFR_counts.txt", "anti-EGFR.txt", "1.txt", "sub/a.txt", "subway/a.txt"]
    store_paths(catalog, "a", [*(f"/d/{n}" for n in docs), *(f"/r/{n}" for n in runs), "/x.iso"])
    store_paths(catalog, "a:2121", ["/x.iso", "/m/x.iso", "/only.iso"])
    store_paths(catalog, "ftp.b.org", ["/x.iso", "/m/d/README.txt"])
    expected = {
        "Report 2020.pdf": ["a/d/Report 2020.pdf"],
        "REPORT 2020.PDF": ["a/d/Report 2020.pdf", "a/d/report 2020.pdf"],
        "README": ["a/d/README"],
        "Plan B": ["a/d/Plan B.doc"],
        "x.odd": "Only longer names",
        "2020.pdf": "Only longer names",
        "SRR1234": ["a/r/SRR1234", "a/r/SRR1234_1.fastq.gz"],
        "SRR9": ["a/r/SRR9/r.fq"],
        "SRR7": "Only longer names",
        "./SRR1234": ["a/r/SRR1234"],
        "EGFR": ["a/r/EGFR_counts.txt"],
        "1": ["a/r/1.txt"],
        "sub": ["a/r/sub/a.txt"],
        "./sub/a.txt": ["a/r/sub/a.txt"],
        "*": "No match",
        "/x.iso": ["a/x.iso", "a:2121/x.iso", "ftp.b.org/x.iso"],
        "ftp://a/x.iso": ["a/x.iso"],
        "ftp://a:2121/x.iso": ["a:2121/x.iso"],
        "ftp://a/only.iso": "No match",
        "ftp://a/d/Report%202020.pdf": ["a/d/Report 2020.pdf"],
        "ftp://a/r/sub/": ["a/r/sub/a.txt"],
        "ftp://a:2121/": ["a:2121/m/x.iso", "a:2121/only.iso", "a:2121/x.iso"],
        "ftp://c/x.iso": "No site in the catalogue",
        "ftp://a:99/x.iso": "No site in the catalogue",
        "ftp.b.org/x.iso": ["ftp.b.org/x.iso"],
        "https://ftp.b.org/x.iso": ["ftp.b.org/x.iso"],
    }
    view = search.view()
    assert {name: answers(search, view, name) for name in expected} == expected


def test_the_catalogue_settles_the_charset_of_a_short_list(catalog, search, tmp_path):
    names = ["Größe.txt", "crème.doc", "Ærø.txt"]
    store_paths(catalog, "a", [f"/{name}" for name in names])
    results, path = search.view().results, tmp_path / "list"
    for name in names:
        for charset in ("cp1252", "cp850", "mac-roman"):
            path.write_bytes(f"{name}\r\n".encode(charset))
            read = read_names(path, None, {}, lambda text: known_cells(results, text))
            assert read.names == [name]
            assert name.encode(read.remark.split()[-1].rstrip(".")) == name.encode(charset)


def test_a_path_leads_through_links(catalog, search):
    store_paths(catalog, "a", MIRROR)
    store_paths(catalog, "b", [NEW])
    expected = {
        "path:pub/current": [NEW, GTF],
        "path:PUB/Current/fas": [NEW],
        "path:current/fasta": [OLD, NEW],
        "path:pub/current_fasta": [NEW],
        "path:pub/current/fasta/latest": [GTF],
        "path:pub/current/*/a.g": [GTF],
        "path:p?b/current/gtf/": [GTF],
        "pub/current/fasta/a.fa": [NEW],
        "word:pub/current/fasta": [NEW],
        "ftp://a/pub/current/gtf/a.gtf": [GTF],
        "path:top/pub/release-111/fasta": [NEW],
        "site:a -path:pub/current -path:other/pub": [OLD],
        "path:pub/loop": [],
        "path:pub/current/gt?/b": [],
    }
    view = search.view()
    for context in (view.context(catalog), searching.history_context(catalog)):
        nodes = {query: parse(f"{query} is:file", context) for query in expected}
        hits = {query: view.results.stream(node, Sort("path")) for query, node in nodes.items()}
        assert {query: [hit.path for hit in each] for query, each in hits.items()} == expected

    for name in ("pub/current/fasta/a.fa", "ftp://a/pub/current_fasta/a.fa", "/top/top" + NEW):
        assert answers(search, view, name) == ["a" + NEW]
    assert "a" + GTF in answers(search, view, "ftp://a/pub/current")


def test_a_visitor_is_led_only_through_what_is_published(catalog, ftpcrawl, website):
    links = ["/open/now -> v2", "/open/round -> ../hush/back", "/hush/back -> ../open/v2"]
    store_paths(catalog, "a", [*links, "/open/v2/a.fa"])
    ftpcrawl("sites", "publish", "a/open")
    ways = ["open/now", "open/round", "hush/back"]
    found = [website.visitor.paths(f"path:{way} is:file") for way in ways]
    assert found == [["/open/v2/a.fa"], [], []]
    answer = website.visitor.post("/api/names", json={"names": [f"{way}/a.fa" for way in ways]})
    assert answer.json()["missing"] == ["open/round/a.fa", "hush/back/a.fa"]
