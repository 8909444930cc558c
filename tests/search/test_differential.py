"""Random queries over real and Chinese names, beside a matcher that reads every entry."""

import fnmatch
import random
import re
import signal
import sysconfig
from pathlib import Path

import pytest
from pypinyin import lazy_pinyin

from ftpcrawl.catalog.entries import stored_tree
from ftpcrawl.search.index import paths, substrings
from ftpcrawl.search.query.folding import fold
from ftpcrawl.search.ranking.results import Sort
from tests.support.stored import store_files

pytestmark = pytest.mark.long

CHINESE = ["数据结构", "資料庫系統", "第三章", "高等数学", "線性代數", "重庆大学"]
CHINESE += ["课件", "音乐", "电影", "操作系统", "习题答案", "年"]
ODD = [
    "Résumé (1)",
    "ＦＵＬＬ　ｗｉｄｔｈ",
    "Straße",
    "Йога",
    "a",
    "aa",
    "aba",
    "ababa",
    "MyXMLParser",
    "linear algebra",
    "C++",
    "AC／DC",
    "[x] y",
]
HAN = "[\u4e00-\u9fff]"
KILLED_WHILE_INDEXING = """
import os, sys
from ftpcrawl.cli.main import main
from ftpcrawl.search.index import follower
from ftpcrawl.search.index import storage
follower._COMMIT_AFTER, add, left = 1, storage.IndexWriter.add, [int(sys.argv[1])]
def add_or_die(writer, site, *rest):
    left[0] -= site == "b"
    if not left[0]:
        os.kill(os.getpid(), 9)
    add(writer, site, *rest)
storage.IndexWriter.add = add_or_die
sys.argv[1:] = ["index"]
main()
"""


def make_files(chance, count):
    library = Path(sysconfig.get_path("stdlib"))
    packages = ("asyncio", "email", "encodings", "importlib", "unittest", "xml", "lib2to3", "json")
    real = sorted(p for name in packages for p in (library / name).rglob("*.*") if p.is_file())
    found = [f"/{path.relative_to(library)}" for path in chance.sample(real, min(count, len(real)))]
    for _ in range(count // 2):
        name = chance.choice(["", "_", " "]).join(
            chance.sample(CHINESE + ODD, chance.randint(1, 3))
        )
        ending = chance.choice(
            [".ppt", ".mkv", "2024.tar.gz", ".gz", ".c", f"-{version(chance, 3)}"]
        )
        found.append(f"/{chance.choice(CHINESE + ODD)}/v{chance.randint(1, 3)}.04/{name}{ending}")
    return {p: (chance.randrange(5_000), chance.randrange(10**9, 17 * 10**8)) for p in found}


def version(chance, parts):
    return ".".join(chance.choices(["1", "3", "11", "13"], k=parts))


class Entry:
    def __init__(self, document):
        self.document = document
        self.name = fold(document["name"])
        self.folder = fold(document["path"].removesuffix(document["name"]))
        self.words = fold(document["words"]).split()
        self.tails = [
            "".join(each[start:]) for each in spell(self.name) for start in range(len(each))
        ]
        self.folder_texts = [self.folder, *map("".join, spell(self.folder))]
        self.name_by_case = by_case(document["name"])
        self.folder_by_case = by_case(document["path"].removesuffix(document["name"]))

    def has(self, text):
        is_pinyin = len(text) > 1 and any(tail.startswith(text) for tail in self.tails)
        is_above = self.has_in_path(text) if "/" in text else self.has_in_folder(text)
        return text in self.name or (is_pinyin and text.isascii()) or is_above

    def has_words(self, text):
        return is_between_words(text, self.name) or is_between_words(text, self.name_by_case)

    def has_words_of_path(self, text):
        is_end = (self.folder + self.name).endswith("/" + text.lstrip("/"))
        return is_between_words(text, self.folder) or self.has_words(text) or is_end

    def has_in_folder(self, text):
        by_case = [self.folder_by_case] if text.strip() else []  # its spaces are not the name's
        return any(is_between_words(text, folder) for folder in [*self.folder_texts, *by_case])

    def resembles(self, letters):
        """For a term of five letters or more, with no separators."""
        texts = [self.name, *self.folder.split("/")]
        starts = (
            each
            for text in texts
            for each in re.finditer(f"(?<![^\\W_{HAN[1:-1]}])(?=[a-z])", text)
        )
        joined = (re.sub(r"(?!#|\+\+)[\W_]", "", each.string[each.start() :]) for each in starts)
        words = re.findall(
            r"[^\W\d_]+", re.sub(HAN, " ", " ".join([*self.folder_texts, self.folder_by_case]))
        )
        return self.has(letters) or any(each.startswith(letters) for each in [*joined, *words])

    def has_glob_in_path(self, glob):
        splits = [(glob[:at], glob[at:]) for at in range(1, len(glob)) if glob[at - 1] == "/"]
        return any(
            fnmatch.fnmatchcase(self.folder, f"*{folder}")
            and fnmatch.fnmatchcase(self.name, f"{name}*")
            for folder, name in [(f"{glob}*", ""), *splits]
        )

    def has_in_path(self, text):
        start = len(self.folder) - 1
        spans = (
            found.start()
            for found in re.finditer(f"(?={re.escape(text)})", self.folder + self.name)
        )
        return any(at <= start for at in spans)


def by_case(text):
    return " ".join(map(fold, re.split("(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", text)))


def spell(text):
    text = re.sub(f"(?<={HAN})(?:[^\\w/]|_)+|(?:[^\\w/]|_)+(?={HAN})", "\0", text)
    for run in re.findall(f"[a-z0-9\0]*(?:{HAN}[a-z0-9\0]*)+", text):
        full, initials = [], []
        for piece in re.findall(f"{HAN}+|[a-z]+|[0-9]+", run):
            full += lazy_pinyin(piece)
            initials += [piece] if piece.isascii() else [each[0] for each in lazy_pinyin(piece)]
        yield from (full, initials)


def is_between_words(text, folder):
    def splits(at):
        pair = folder[max(at - 1, 0) : at + 1]
        is_one_kind = pair.isdigit() or (pair.isalpha() and not re.search(HAN, pair))
        return len(pair) == 2 and is_one_kind

    starts = (at for at in range(len(folder)) if folder.startswith(text, at))
    return any(not splits(at) and not splits(at + len(text)) for at in starts)


def piece_of(text, chance):
    start = chance.randrange(len(text))
    return text[start : start + chance.choice([1, 2, 2, 3, 4, 5, 7, 12])]


def random_term(entries, chance):
    """Its text, and its meaning."""
    entry = chance.choice(entries)
    document, kind = entry.document, chance.randrange(19)
    if kind < 3:
        typed = piece_of(document["name"], chance).swapcase()
        return f'"{typed}"', lambda e: e.has(fold(typed))
    if kind == 3:
        sources = entry.tails or [each for each in entry.folder.split("/") if each] or ["x"]
        text = chance.choice(sources)[: chance.randint(2, 14)]
        return f'"{text}"', lambda e: e.has(text)
    if kind == 4:
        typed = piece_of(document["name"], chance)
        return f'name:"{typed}"', lambda e: fold(typed) in e.name
    if kind in (5, 6, 7):
        glob = list(re.sub(r"[\s()\[\]]", "?", entry.name))
        for _ in range(chance.randint(1, 3)):
            at = chance.randrange(len(glob))
            wild = chance.choice(["*", "*", "*", "?", "[a-m]", "[!0-9]"])
            glob[at : at + (1 if wild != "*" else chance.randint(0, 9))] = [wild]
        glob = "".join(glob)
        return f"name:{glob}", lambda e: fnmatch.fnmatchcase(e.name, glob)
    if (
        kind == 13
        and len(letters := re.sub("[^a-z]", "", piece_of(entry.folder + entry.name, chance))) > 4
    ):
        return letters, lambda e: e.resembles(letters)
    if kind == 14:
        pieces = [piece_of(entry.folder, chance), piece_of(entry.folder, chance) + "/"]
        glob = re.sub(r"[\s()\[\]]", "?", "*".join(pieces)).replace("-", "?")
        return f"path:{glob}", lambda e: e.has_glob_in_path(glob)
    if kind == 15:
        glob = re.sub(r"[\s()\[\]]", "?", f"*{piece_of(entry.name, chance)}*{entry.name[-3:]}")
        return f"name:{glob}", lambda e: fnmatch.fnmatchcase(e.name, glob)
    if kind in (8, 10):
        text = piece_of(entry.folder + entry.name, chance)
        if kind == 10:
            return f'"{text}"', lambda e: e.has(text)
        return f'path:"{text}"', lambda e: e.has_in_path(text)
    if kind == 11 and "/" in (text := piece_of(entry.folder, chance)):
        return f'word:"{text}"', lambda e: e.has_words_of_path(text)
    if kind == 16 and chance.random() < 0.5:
        text = (entry.folder + entry.name)[chance.randrange(len(entry.folder)) :]
        return f'word:"{text}"', lambda e: e.has_words_of_path(text)
    if kind == 12:
        text = version(chance, 2)
        return f"word:{text}", lambda e: e.has_words(text) or e.has_in_folder(text)
    if kind == 9:
        word = chance.choice(
            [each for each in entry.words if each.isascii() and each.isalnum()] or "a"
        )
        return f"word:{word}", lambda e: word in e.words or e.has_in_folder(word)
    size, year = chance.randrange(4_000), chance.randint(2001, 2023)
    return chance.choice(
        [
            (f"size:{size}..4kb", lambda e: size <= e.document.get("size", -1) <= 4096),
            (f"modified:>{year}", lambda e: (t := e.document["mtime"]) and t.year > year),
            ("ext:gz,PPT", lambda e: "type" in e.document and e.name.endswith((".gz", ".ppt"))),
            ("type:video", lambda e: e.document.get("category") == "video"),
            ("is:dir", lambda e: "type" not in e.document),
            ("site:b", lambda e: e.document["site"] == "b"),
        ]
    )


def random_query(entries, chance, depth=2):
    kind = chance.randrange(6) if depth else 0
    if kind < 3:
        return random_term(entries, chance)
    (one, first), (other, second) = (random_query(entries, chance, depth - 1) for _ in range(2))
    if kind == 3:
        return f"({one} {other})", lambda e: first(e) and second(e)
    if kind == 4 or re.search(r"(?:^|[ (])[a-z]{5,}(?:$|[ )])", one):  # it is strict if negated
        return f"({one} OR {other})", lambda e: first(e) or second(e)
    return f"(-({one}) {other})", lambda e: not first(e) and second(e)


def compare(search, catalog, chance, queries):
    stored = [*catalog.files.find(), *catalog.directories.find({"name": {"$ne": ""}})]
    entries, view, matched = list(map(Entry, stored)), search.view(), 0
    assert view.results.searcher.num_docs == len(entries) + 1
    for _ in range(queries):
        query, means = random_query(entries, chance)
        expected = sorted((e.document["site"], e.document["path"]) for e in entries if means(e))
        sort = Sort(chance.choice(["relevance", "name", "size", "date", "site", "type"]))
        page = view.results.page(search.parse(query, view), sort, 0, 10**6, ("site", "category"))
        assert sorted(hit[:2] for hit in page.hits) == expected, query
        assert {page.total, *(sum(each.values()) for each in page.counts.values())} == {
            len(expected)
        }
        matched += bool(expected)
    assert matched > queries / 2


@pytest.mark.parametrize("most_checked", [0, 30_000], ids=["by dictionary", "by candidates"])
def test_the_index_finds_what_reading_every_entry_finds(
    most_checked, search, catalog, ftpcrawl, monkeypatch
):
    monkeypatch.setattr(substrings, "_MOST_CHECKED", most_checked)
    monkeypatch.setattr(paths, "_MOST_READ", most_checked)
    monkeypatch.setattr(substrings, "_FEW", min(most_checked, 5))
    monkeypatch.setattr(stored_tree, "_FEWEST_SCANNED", most_checked)
    chance = random.Random(most_checked)
    sites = {site: make_files(chance, 300) for site in "ab"}
    for is_killed in (True, False, True):
        for site, files in sites.items():
            store_files(catalog, site, files)
        if is_killed:
            process = ftpcrawl.start("python", "-c", KILLED_WHILE_INDEXING, chance.randint(2, 9))
            ftpcrawl.finish(process, status=-signal.SIGKILL)
        compare(search, catalog, chance, 250)
        for site, files in sites.items():
            folder = chance.choice(list(files)).rpartition("/")[0] + "/"
            kept = {
                p: v for p, v in files.items() if chance.random() < 0.9 and not p.startswith(folder)
            }
            sites[site] = kept | make_files(chance, 40)
