"""Turn a parsed query into tantivy's."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from tantivy import FieldType, Occur, Query, Searcher

from ftpcrawl.catalog.entries.words import UNSPACED
from ftpcrawl.listing.entries import DIR
from ftpcrawl.search.index.paths import in_folder, in_path
from ftpcrawl.search.index.schema import EDGE, SCHEMA, directory_tag, folder_words, tag
from ftpcrawl.search.index.substrings import (
    containing,
    either,
    every,
    everything,
    grams,
    matching_glob,
    matching_pattern,
    one_of,
    phrase,
    scoring,
    term,
    with_whole_numbers,
)
from ftpcrawl.search.query import pinyin
from ftpcrawl.search.query.ast import (
    ANY_RUN,
    AllOf,
    Among,
    AnyOf,
    Between,
    Node,
    Not,
    Text,
    Within,
)
from ftpcrawl.search.query.folding import fold

IN_PATH, IN_NAME = 2, 4  # what a term scores
_RARE_ENOUGH = 1_000  # entries
WORD = re.compile(rf"[^\W_{UNSPACED}]+")


class Outline(NamedTuple):
    """A query of plain terms, which every match of some other query matches too."""

    query: Query
    size: int  # at most


class Matcher:
    """For one search, whose steps each need what it has looked up of the terms."""

    def __init__(self, searcher: Searcher) -> None:
        self._searcher = searcher
        self._ways: dict[Text, list[tuple[int, Query]]] = {}
        self._outlines: dict[Text, Outline | None] = {}

    def query(self, node: Node, within: Outline | None = None) -> Query:
        """Each term scores by where it matches, and a filter scores nothing.

        The answer need only be right `within` that outline. tantivy cannot skip ahead in a union
        of phrases, so each phrase is told of it.
        """
        match node:
            case Text() if node.spans_folders:
                return self._path(node, [], within)
            case Text():
                return self._text(node, within)
            case AllOf(parts):
                return self._all(parts, within)
            case Not():
                return self._all([node], within)
            case AnyOf(parts):
                return Query.disjunction_max_query([self.query(part, within) for part in parts])
            case Among():
                return scoring(0, _among(node, within))
            case Between(field, low, high):
                return scoring(0, Query.range_query(SCHEMA, field, FieldType.Integer, low, high))
            case Within(directories, deep):
                tags = [directory_tag(site, path, deep=deep) for site, path in directories]
                return scoring(0, one_of("tags", tags))

    def outline(self, node: Node) -> Outline | None:
        if isinstance(node, AllOf):
            return _smallest(map(self.outline, node.parts))
        if not isinstance(node, Text):
            return None
        if node not in self._outlines:
            self._outlines[node] = self._outline_of(node)
        return self._outlines[node]

    def _outline_of(self, text: Text) -> Outline | None:
        if text.place not in ("anywhere", "name") or not (needed := grams(text.folded)):
            return None
        if "/" in text.folded or self._has_pinyin(text.folded):
            return None
        places = [self._rarest(needed)]
        if text.place == "anywhere" and not text.is_glob:
            places.append(self._rarest(("folder_words", w) for w in folder_words(text.folded)))
        queries = [term(*rarest) for size, rarest in places if size] or [Query.empty_query()]
        return Outline(either(queries), sum(size for size, _ in places))

    def _rarest(self, terms: Iterable[tuple[str, str]]) -> tuple[int, tuple[str, str]]:
        """Or the first that is rare enough."""
        sized = []
        for each in terms:
            sized.append((self._searcher.doc_freq(*each), each))
            if sized[-1][0] <= _RARE_ENOUGH:
                break
        return min(sized)

    def _all(self, parts: Sequence[Node], within: Outline | None) -> Query:
        if len(parts) > 1:
            within = _smallest([within, *map(self.outline, parts)])
        terms = [(Occur.MustNot, p.part) if isinstance(p, Not) else (Occur.Must, p) for p in parts]
        clauses, paths = [], []
        for occur, node in terms:
            if isinstance(node, Text) and node.spans_folders:
                paths.append((occur, node))
            else:
                clauses.append((occur, self.query(node, within)))
        # A path is slow to look for, unless the rest leaves few entries to check.
        rest = [query for occur, query in clauses if occur == Occur.Must]
        clauses += [(occur, self._path(text, rest, within)) for occur, text in paths]
        if all(isinstance(part, Not) for part in parts):
            clauses.append((Occur.Must, scoring(0, everything())))
        return Query.boolean_query(clauses)

    def _path(self, text: Text, rest: list[Query], within: Outline | None) -> Query:
        searcher, among = self._searcher, [*rest, within.query] if within else rest
        if text.place == "word":
            words = [pair for pair in enumerate(folder_words(text.folded)) if pair[1] != "/"]
            spaced = [phrase("folder_words", words)] if words else []
            query = every([*spaced, in_folder(searcher, text.folded + ANY_RUN, among + spaced)])
        else:
            query = in_path(searcher, text.folded, among)
        ways = [scoring(IN_PATH, query)]
        if text.place != "path" and searcher.doc_freq("short", "/"):  # folded from ／ or ½
            ways.append(self._text(text, within))
        return Query.disjunction_max_query(ways)

    def _text(self, text: Text, within: Outline | None) -> Query:
        if text.place == "whole":
            return scoring(IN_NAME, term("name", text.folded))
        if text not in self._ways:
            self._ways[text] = list(self._ways_of(text))
        ways = self._ways[text]
        if len(ways) == 1:
            return scoring(*ways[0])
        if within and (own := self.outline(text)) and own.size > 2 * within.size:
            ways = [(score, every([within.query, query])) for score, query in ways]
        return Query.disjunction_max_query([scoring(*way) for way in ways])

    def _ways_of(self, text: Text) -> Iterator[tuple[int, Query]]:
        """Those that can match at all: each costs time in every segment."""
        folded = text.folded
        if text.place == "word":
            yield IN_NAME, _as_words(self._searcher, folded)
            yield from self._as_folder_words(folded)
            return
        yield IN_NAME, matching_glob(self._searcher, folded) if text.is_glob else containing(folded)
        if text.place != "anywhere":
            return
        if not text.is_glob:
            yield from self._as_folder_words(folded)
        if text.is_glob and self._rarest(grams(typed := fold(text.typed)))[0]:
            yield IN_NAME, containing(typed)  # a pasted name may have a `?` in it
        if self._has_pinyin(folded):
            yield IN_NAME, matching_pattern("tags", tag("pinyin", folded), ANY_RUN)

    def _as_folder_words(self, folded: str) -> Iterator[tuple[int, Query]]:
        words = folder_words(folded)
        if self._rarest(("folder_words", word) for word in words)[0]:
            yield IN_PATH, phrase("folder_words", list(enumerate(words)))

    def _has_pinyin(self, start: str) -> bool:
        if not pinyin.could_be_pinyin(start):
            return False
        return bool(self._searcher.terms_with_prefix("tags", tag("pinyin", start), limit=1))


def _smallest(outlines: Iterable[Outline | None]) -> Outline | None:
    return min(filter(None, outlines), key=lambda outline: outline.size, default=None)


def _among(among: Among, within: Outline | None) -> Query:
    if among.field == "type":
        return one_of("tags", [tag("is", kind) for kind in among.values])
    query = one_of(among.field, among.values)
    if among.field != "ext":
        return query
    # x.tar.gz has the ending tar.gz, and ends in gz too.
    endings = [containing(f".{fold(ending)}{EDGE}") for ending in among.values]
    if within:
        endings = [every([within.query, each]) for each in endings]
    return either([query, either(endings).and_must_not_match(term("tags", tag("is", DIR)))])


def _as_words(searcher: Searcher, folded: str) -> Query:
    if WORD.fullmatch(folded):
        return term("tags", folded)
    candidates = every([*(term("tags", word) for word in WORD.findall(folded)), containing(folded)])
    return with_whole_numbers(searcher, candidates, folded)  # 3.11.1 has 3, 1 and the text 3.1
