"""Terms that nearly match: each finds its file at once, or by the first offer."""

import random
import tomllib
from pathlib import Path

import ftpcrawl as library
from ftpcrawl.search.advice import advise
from ftpcrawl.search.query.ast import Within
from ftpcrawl.search.ranking.results import Results, Sort
from tests.search.test_differential import make_files
from tests.support.stored import store_files

MISSES = tomllib.loads(Path(__file__).with_name("near_misses.toml").read_text())
SUBJECTS = ["数据结构", "操作系统", "高等数学", "线性代数", "计算机网络", "大学英语", "数据库原理"]
LOOKALIKES = [
    *(f"/课件/{subject}第{n}章.ppt" for subject in SUBJECTS for n in range(1, 9)),
    *(f"/作业/{name}{kind}.doc" for name in ("化学", "电路") for kind in ("习题", "答案", "设计")),
    *("/电影/哈利·波特与密室.mkv", "/software/MatlabR2018a.exe", "/books/Lord Jim.epub"),
    *("/books/Linear Programming.pdf", "/books/Rings and Fields.pdf", "/photos/2020/a.jpg"),
]


def test_the_wanted_file_is_among_the_first_five_of_the_query_or_its_first_offer(search, catalog):
    others = {path: 1 for path in make_files(random.Random(5), 600) if path.isascii()}
    store_files(catalog, "a", others | dict.fromkeys([*MISSES, *LOOKALIKES], 1))
    view = search.view()
    failed = {}
    for path, query in ((path, query) for path, queries in MISSES.items() for query in queries):
        found = view.results.count(search.parse(query, view))
        offers = advise(view.results, query, view.context(catalog), found=found).offers
        tried = [query, *(offer.query for offer in offers[:1])]
        pages = [view.results.page(search.parse(each, view), Sort(), 0, 5) for each in tried]
        if path not in [hit.path for page in pages for hit in page.hits]:
            failed[query] = offers
    assert failed == {}


def test_offers_are_words_that_one_would_type_and_keep_the_rest_of_the_query(search, catalog):
    names = [*MISSES, "/How to install ubuntu.txt", "/python the tutorial.pdf", "/matlab2020.txt"]
    store_files(catalog, "a", dict.fromkeys(names, 1))
    options = catalog.options
    with library.Catalog(
        mongo_uri=options.mongo_uri, mongo_database=options.database_name, home=options.home
    ) as opened:
        for query, offer in {
            "数据结构习题": "数据结构 习题",
            "czxtsj": "czxt sj",
            "高数答案": "高 数 答案",
            "哈里波特": "哈利波特",
            "shujujeigou": "数据结构",
            "linearalgebar": "linear algebra",
            "thermodinam": "thermodynamics",
            "ubunto": "ubuntu",
            "pythontuto": "python tuto",
            "lordrings -film size:1": "lord rings -film size:1",
            "lordrings OR qqqq": "(lord rings) OR qqqq",
            "matlab2020": "matlab 2020",  # beside its one exact match
        }.items():
            assert opened.suggestions(query)[0] == (offer, len(search(offer))), query
        for query in ("thermodynamics", "哈利波特", '"lordrings"', "name:数据结构习题", "魑魅魍魉"):
            assert opened.suggestions(query) == [], query
    assert search("matlab2020") == ["/matlab2020.txt"]


def test_no_offer_comes_from_what_the_reader_may_not_see(search, catalog):
    store_files(catalog, "a", {"/private/Salary of the Dean.xls": 1, "/private/工资与奖金.xls": 1})
    view = search.view()
    hiding = Results(view.results.searcher, [], 0, Within((("a", b"/private"),), deep=True))
    for query in ("salarydean", "salray", "salaryofteh", "工资奖金", "公资"):
        assert advise(view.results, query, view.context(catalog)).offers, query
        assert advise(hiding, query, view.context(catalog)).offers == [], query
