"""The text index, from the command line and from the real mongosh."""

import json
import re

import pytest

from ftpcrawl.config.categories import Categories
from ftpcrawl.errors import UsageError
from ftpcrawl.operations.search import searching
from ftpcrawl.search import direct
from ftpcrawl.search.query.filters import Context
from ftpcrawl.search.query.language import parse
from tests.support.commands import CHECKOUT
from tests.support.scripted import WithStat, scripted
from tests.support.stored import store_files

NAMES = [
    "Annual_Report2020.pdf",
    "AnnualReport.doc",
    "annualreport.txt",
    "数据结构第三章.ppt",
    "数据库_第一章.ppt",
    "x.fastq.gz",
    "notes.gz",
    "Résumé Straße.odt",
    "Йога.avi",
    "ＦＵＬＬ.mp3",
    "the who.flac",
    "XMLParser.java",
    "SRR123456.sra",
    "SRR1234567.sra",
]
REPORTS = ["AnnualReport.doc", "Annual_Report2020.pdf"]
ONE_WORD = {
    "report": REPORTS,
    "2020": ["Annual_Report2020.pdf"],
    "annual_report2020": ["Annual_Report2020.pdf"],
    "数据结构": ["数据结构第三章.ppt"],
    "结构": ["数据结构第三章.ppt"],
    "章": ["数据库_第一章.ppt", "数据结构第三章.ppt"],
    "fastq": ["x.fastq.gz"],
    "gz": ["notes.gz", "x.fastq.gz"],
    "resume": ["Résumé Straße.odt"],
    "RÉSUMÉ": ["Résumé Straße.odt"],
    "straße": ["Résumé Straße.odt"],
    "йога": ["Йога.avi"],
    "full": ["ＦＵＬＬ.mp3"],
    "the": ["the who.flac"],
    "parser": ["XMLParser.java"],
    "srr123456": ["SRR123456.sra"],
}
ALL_WORDS = {
    "annual report pdf": ["Annual_Report2020.pdf"],
    "AnnualReport": [*REPORTS, "annualreport.txt"],
    "fastq.gz": ["x.fastq.gz"],
    "gz.fastq": [],
    "annualreport.doc": ["AnnualReport.doc"],
    "AnnualReport.txt": ["annualreport.txt"],
    "annual_report2020.pdf": ["Annual_Report2020.pdf"],
    "数据结构 第三章": ["数据结构第三章.ppt"],
    "第三章数据结构": ["数据结构第三章.ppt"],
    'report "doc': ["AnnualReport.doc"],
    "report -doc": ["Annual_Report2020.pdf"],
    "(who OR йога) type:video": ["Йога.avi"],
    '"annual report"': REPORTS,
    '"report annual"': [],
    "fastq OR notes ext:gz size:>1gb modified:>1999 is:file": ["notes.gz", "x.fastq.gz"],
    "gz size:<1gb": [],
    "papers is:dir type:folders": ["papers"],
    "report flac": [],
    "papers": ["papers"],
    '{"$ne": 1}': [],
}


@pytest.fixture
def crawled(ftpcrawl, catalog):
    with scripted(WithStat, {f"papers/{name}": 2**31 for name in NAMES}) as server:
        ftpcrawl("crawl", server.url)
    return server


def test_all_words_must_match(crawled, catalog):
    queries = ONE_WORD | ALL_WORDS
    assert {query: directly(catalog, query) for query in queries} == queries


def directly(catalog, query):
    node = parse(query, searching.direct_context(catalog))
    return sorted(row[2] for row in searching.direct(catalog, direct.translate(node), None))


@pytest.mark.parametrize(
    ("query", "cause"),
    [
        ("report *.pdf", r"glob `\*.pdf`"),
        ("name:port", "name:port"),
        ("x path:papers", "path:papers"),
        ("size:>1gb", "without a word"),
        ("report OR -annual", "without a word"),
    ],
)
def test_what_the_text_index_cannot_do_is_refused(query, cause):
    with pytest.raises(UsageError, match=cause):
        direct.translate(parse(query, Context({}, [], 0)))


def test_the_command(crawled, ftpcrawl):
    assert ftpcrawl.search("annual", "report", "--direct") == REPORTS
    assert ftpcrawl.search("report", "-doc", "--direct") == ["Annual_Report2020.pdf"]
    urls = ftpcrawl("search", "straße", "--format=urls", "--direct").stdout
    assert urls == f"{crawled.url}/papers/R%C3%A9sum%C3%A9%20Stra%C3%9Fe.odt\n"
    cut = ftpcrawl("search", "report", "--limit=1", "--direct", "--sort=name", "--reverse")
    assert (cut.stdout.split("/")[-1], "--all" in cut.stderr) == ("Annual_Report2020.pdf\n", True)
    assert ftpcrawl("search", "report", "--limit=2", "--direct").stderr == ""
    assert "whole words" in ftpcrawl("search", "epor", "--direct").stderr


def test_the_shell_helper_and_the_explained_query(crawled, ftpcrawl, mongosh):
    explained = ftpcrawl("search", "--direct", "--explain", "report modified:>1999").stdout
    cursors = [
        'search("annual report pdf")',
        'search("第三章数据结构")',
        'search("papers", db.directories)',
        explained.splitlines()[0],
    ]
    script = f"JSON.stringify([{','.join(cursors)}].map(c => c.toArray().map(f => f.name).sort()))"
    expected = [["Annual_Report2020.pdf"], ["数据结构第三章.ppt"], ["papers"], REPORTS]
    assert json.loads(mongosh(script)) == expected
    assert "No whole word" in ftpcrawl("db", "shell", "--eval", 'search("epor")').stderr


def test_words_as_typed_in_mongosh(crawled, mongosh):
    queries = ONE_WORD | {'"fastq.gz"': ["x.fastq.gz"], '"annual report"': REPORTS}
    script = f"""JSON.stringify(Object.fromEntries({json.dumps(list(queries))}.map(words =>
        [words, db.files.find({{$text: {{$search: words}}}}).toArray().map(f => f.name).sort()]
    )))"""
    assert json.loads(mongosh(script)) == queries


def test_every_documented_query_finds_something_in_mongosh(crawled, catalog, mongosh):
    store_files(catalog, "a", {"/pub/linux/old": 1})
    store_files(catalog, "a", {"/pub/linux/new": 1, "/数据结构/1.ppt": 1})
    pages = "".join(
        page.read_text() for page in [CHECKOUT / "README.md", *CHECKOUT.glob("docs/*.md")]
    )
    blocks = "".join(re.findall(r"```js\n(.*?)```", pages, re.DOTALL))
    queries = re.findall(r"^(?:db\.|search).*(?:\n[ \])].*)*", blocks, re.MULTILINE)
    assert len(queries) > 5
    script = "".join(f"print(({query}).toArray().length);" for query in queries)
    counts = dict(zip(queries, map(int, mongosh(script).split()), strict=True))
    assert [query for query, count in counts.items() if not count and "complete" not in query] == []


@pytest.mark.parametrize(
    ("name", "ext", "category"),
    [
        ("a.PDF", "pdf", "documents"),
        ("linux-6.1.tar.xz", "tar.xz", "archives"),
        ("x.v2.fastq.gz", "fastq.gz", "data"),
        ("changelog.Debian.gz", "gz", "archives"),
        ("vim.pkg.tar.zst", "pkg.tar.zst", "software"),
        ("libssl.so.3", "so", "software"),
        ("film.7z.001", "7z", "archives"),
        ("song.mp3", "mp3", "audio"),
        ("README.TXT;4", "txt", "documents"),
        ("a.xyz", "xyz", "other"),
        ("Dr. Who and more", "", "other"),
        (".bashrc", "", "other"),
    ],
)
def test_endings(name, ext, category, tmp_path):
    assert Categories(tmp_path).classify(name) == (ext, category)


def test_the_operator_extends_the_table_and_a_recrawl_applies_it(ftpcrawl, catalog, tmp_path):
    with scripted(WithStat, {"a.xyz.gz": 1, "b.pdf": 1}) as server:
        ftpcrawl("crawl", server.url)
        (tmp_path / "home").mkdir()
        (tmp_path / "home/categories.toml").write_text('\ufeffData = [".XYZ"]\r\n')
        ftpcrawl("crawl", server.url)
    assert {f["ext"]: f["category"] for f in catalog.files.find()} == {
        "xyz.gz": "data",
        "pdf": "documents",
    }
    assert catalog.changes.count_documents({}) == 0


@pytest.mark.parametrize(
    "text", ["data = xyz", 'data = "xyz"', 'a = ["x"]\nb = ["x"]', 'a = ["x y"]']
)
def test_a_bad_table_is_named(text, tmp_path):
    (tmp_path / "categories.toml").write_text(text)
    with pytest.raises(UsageError, match=r"categories\.toml"):
        Categories(tmp_path)
