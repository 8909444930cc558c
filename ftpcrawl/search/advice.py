"""When nothing matches, say why, and offer queries that find something for the same reader."""

import contextlib
import difflib
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ftpcrawl.search.index.budget import TooCostlyError
from ftpcrawl.search.index.documents import words_by_case
from ftpcrawl.search.index.schema import words_in
from ftpcrawl.search.query import separators
from ftpcrawl.search.query.ast import Node, QueryError, Text, all_of
from ftpcrawl.search.query.filters import Context
from ftpcrawl.search.query.folding import fold
from ftpcrawl.search.query.language import literal, parse, typed_words
from ftpcrawl.search.query.pitfalls import pitfalls
from ftpcrawl.search.ranking.results import Results, Sort

_BUDGET = 250_000_000  # advice is not worth a long wait
_MOST_OFFERS = 3
_MOST_WORDS = 8  # of a query that is varied
_SAMPLE = 40  # entries, in which to look for the right spelling
_LETTERS = re.compile(r"[^\W\d_\u2e80-\U0003ffff]{4,30}")


class OtherQuery(NamedTuple):
    query: str
    total: int


class Advice(NamedTuple):
    reasons: list[str]
    offers: list[OtherQuery]


def advise(results: Results, query: str, context: Context, others: Sequence[Node] = ()) -> Advice:
    """`others` are conditions beside the query, which an offer's total keeps to."""
    if not query.strip():
        return Advice([], [])
    results = results.within(results.budget.part(_BUDGET))
    adviser, offers = _Adviser(results, context, others), list[OtherQuery]()
    words = typed_words(query)
    with contextlib.suppress(TooCostlyError):
        for variant in adviser.variants(words) if len(words) <= _MOST_WORDS else ():
            if variant != words and (total := adviser.total(variant)):
                offers.append(OtherQuery(" ".join(variant), total))
            if len(offers) == _MOST_OFFERS:
                break
    return Advice(pitfalls(query, all_of(parse(query, context), *others)), offers)


def _unclosed(words: list[str]) -> int:
    return sum(word.count("(") - word.count(")") for word in words)


class _Adviser:
    def __init__(self, results: Results, context: Context, others: Sequence[Node]) -> None:
        self._results, self._context, self._others = results, context, others

    def total(self, words: list[str]) -> int:
        node = self._parsed(words)
        return self._results.count(all_of(node, *self._others)) if node else 0

    def variants(self, words: list[str]) -> Iterator[list[str]]:
        """Yield the query with one kind of change at a time, the likeliest first."""
        yield list(map(self._opened, words))
        yield [self._corrected(word, words) for word in words]
        yield list(map(self._in_words, words))
        shorter = [words[:at] + words[at + 1 :] for at in range(len(words))]
        possible = [each for each in shorter if each and "OR" not in (each[0], each[-1])]
        possible = [each for each in possible if _unclosed(each) in (0, _unclosed(words))]
        yield from sorted(possible, key=self.total)  # the narrowest is nearest to what was asked

    def _parsed(self, words: list[str]) -> Node | None:
        try:
            return parse(" ".join(words), self._context)
        except QueryError:
            return None

    def _is_plain(self, word: str) -> bool:
        term = self._parsed([word])
        return isinstance(term, Text) and term.is_loose and not term.is_glob and word != "OR"

    def _opened(self, word: str) -> str:
        """Return a glob that may match a part of a name."""
        glob = re.fullmatch(r"(?i)(name:)?\**([^-(\"“:][^:]*?)\**", word)
        is_glob = glob and re.search(r"[*?]|\[.-.\]", word)
        return f"{glob[1] or ''}*{glob[2]}*" if glob and is_glob else word

    def _in_words(self, word: str) -> str:
        parts = separators.parts(fold(word)) if self._is_plain(word) else []
        return " ".join(parts) if len(parts) > 1 else word

    def _corrected(self, word: str, words: list[str]) -> str:
        if not self._is_plain(word):
            return word
        rest = [each for each in words if each not in (word, "OR")]
        return _LETTERS.sub(lambda found: self._respelled(found[0], rest), word)

    def _respelled(self, typed: str, rest: list[str]) -> str:
        """Return the nearest word of the entries that have the rest, or else of any entries."""
        if self.total([typed]):
            return typed
        similar = all_of(literal("misspelt", typed), *self._others)
        beside = self._parsed(rest)
        for node in [all_of(similar, beside), similar] if beside else [similar]:
            seen = Counter[str]()
            for hit in self._results.page(node, Sort(), 0, _SAMPLE).hits:
                seen.update({*words_in(fold(hit.path)), *words_by_case(hit.path)})
            if close := difflib.get_close_matches(fold(typed), seen, cutoff=0.7):
                return max(close, key=seen.__getitem__)
        return typed
