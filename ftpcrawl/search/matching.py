"""Turn a parsed query into tantivy's, with or without scores."""

import re
from collections.abc import Sequence

from tantivy import FieldType, Occur, Query, Searcher

from ftpcrawl.catalog.words import UNSPACED
from ftpcrawl.listing.entries import DIR
from ftpcrawl.search import pinyin
from ftpcrawl.search.folding import fold
from ftpcrawl.search.nodes import (
    ANY_RUN,
    AllOf,
    Among,
    AnyOf,
    Between,
    Node,
    Not,
    Text,
    Within,
    wanted_texts,
)
from ftpcrawl.search.schema import EDGE, SCHEMA, SPACE, directory_tag, folder_words, tag
from ftpcrawl.search.substrings import (
    containing,
    either,
    every,
    everything,
    matching_glob,
    matching_pattern,
    phrase,
    term,
)

# What a term scores. A word and a whole name are substrings too, and add to that score.
_IN_PATH, _IN_NAME, _AS_WORD, _AS_WHOLE_NAME = 2, 4, 2, 4
_OFFLINE = -1
_WORD = re.compile(rf"[^\W_{UNSPACED}]+")


class Matcher:
    def __init__(self, searcher: Searcher) -> None:
        self._searcher = searcher

    def query(self, node: Node) -> Query:
        """Each term scores by where it matches, and a filter scores nothing."""
        match node:
            case Text():
                return self._text(node)
            case AllOf(parts):
                return self._all(parts)
            case Not():
                return self._all([node])
            case AnyOf(parts):
                return Query.disjunction_max_query([self.query(part) for part in parts])
            case Among():
                return _scoring(0, _among(node))
            case Between(field, low, high):
                return _scoring(0, Query.range_query(SCHEMA, field, FieldType.Integer, low, high))
            case Within(directories, deep):
                tags = [directory_tag(site, path, deep=deep) for site, path in directories]
                return _scoring(0, _one_of("tags", tags))

    def _all(self, parts: Sequence[Node]) -> Query:
        wanted = [self.query(part) for part in parts if not isinstance(part, Not)]
        unwanted = [self.query(part.part) for part in parts if isinstance(part, Not)]
        clauses = [(Occur.Must, query) for query in wanted or [_scoring(0, everything())]]
        return Query.boolean_query(clauses + [(Occur.MustNot, query) for query in unwanted])

    def _text(self, text: Text) -> Query:
        folded = text.folded
        if text.place == "whole":
            return _scoring(_IN_NAME, term("name", folded))
        if text.place == "path":
            return _scoring(_IN_PATH, self._in_path(folded))
        if text.place == "word":
            return _scoring(_IN_NAME, _as_words(folded))
        in_name = [matching_glob(self._searcher, folded) if text.is_glob else containing(folded)]
        if text.place == "name":
            return _scoring(_IN_NAME, in_name[0])

        in_path = []
        if "/" in folded:
            in_path.append(self._in_path(folded))
        if text.is_glob:
            in_name.append(containing(fold(text.typed)))  # a pasted name may have a `?` in it
        elif not in_path:
            in_path.append(phrase("folder_words", list(enumerate(folder_words(folded)))))
        # Even a pattern that matches nothing costs a pass over a bit for every entry.
        if pinyin.could_be_pinyin(folded) and self._has_pinyin(folded):
            in_name.append(matching_pattern("pinyin", folded, ANY_RUN))
        scored = [_scoring(_IN_NAME, each) for each in in_name]
        return Query.disjunction_max_query(scored + [_scoring(_IN_PATH, each) for each in in_path])

    def _has_pinyin(self, start: str) -> bool:
        return bool(self._searcher.terms_with_prefix("pinyin", start, limit=1))

    def _in_path(self, glob: str) -> Query:
        """In the folder; or, from its last slash on, at the start of the name."""
        queries = [_folder(glob + ANY_RUN)]
        folder, slash, start = glob.rpartition("/")
        if slash and start:
            in_name = matching_glob(self._searcher, start + ANY_RUN)
            queries.append(every([_folder(folder + slash), in_name]))
        return either(queries)


def ranked(query: Query, node: Node | None, offline: Sequence[str]) -> Query:
    """Score `query` for relevance to `node`, or with no node only by whether a site is online."""
    texts = [text.folded for text in wanted_texts(node) if not text.is_glob] if node else []
    bonuses = [_scoring(_AS_WHOLE_NAME, term("name", text)) for text in texts]
    if len(texts) > 1:
        bonuses.append(_scoring(_AS_WHOLE_NAME * len(texts), term("name", " ".join(texts))))
    for text in texts:
        words = _WORD.findall(text) or [text]  # the catalogue has cut Chinese into its words
        bonuses.append(_scoring(_AS_WORD, every([term("tags", word) for word in words])))
    if offline:
        bonuses.append(_scoring(_OFFLINE, _one_of("site", offline)))
    if not (node and _always_scores(node)):
        query = _scoring(_IN_PATH, query)  # a weight multiplies the score, so it cannot be zero
    return Query.boolean_query([(Occur.Must, query), *((Occur.Should, each) for each in bonuses)])


def _always_scores(node: Node) -> bool:
    if isinstance(node, AllOf | AnyOf):
        return (any if isinstance(node, AllOf) else all)(map(_always_scores, node.parts))
    return isinstance(node, Text)


def _scoring(score: float, query: Query) -> Query:
    return Query.const_score_query(query, score)


def _one_of(field: str, values: Sequence[str]) -> Query:
    if len(values) > 8:
        return Query.term_set_query(SCHEMA, field, values)
    return either([term(field, value) for value in values])


def _among(among: Among) -> Query:
    if among.field == "type":
        return _one_of("tags", [tag("is", kind) for kind in among.values])
    query = _one_of(among.field, among.values)
    if among.field != "ext":
        return query
    # x.tar.gz has the ending tar.gz, and ends in gz too.
    endings = either([containing(f".{fold(ending)}{EDGE}") for ending in among.values])
    return either([query, endings.and_must_not_match(term("tags", tag("is", DIR)))])


def _folder(glob: str) -> Query:
    return matching_pattern("tags", tag("folder", ""), ANY_RUN + glob.replace(" ", SPACE))


def _as_words(folded: str) -> Query:
    if _WORD.fullmatch(folded):
        return term("tags", folded)
    return every([*(term("tags", word) for word in _WORD.findall(folded)), containing(folded)])
