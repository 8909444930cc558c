"""When little or nothing matches, say why, and offer queries that find more for the same reader."""

import contextlib
import itertools
import re
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from ftpcrawl.search.index.budget import TooCostlyError
from ftpcrawl.search.near_misses import spelling, splitting
from ftpcrawl.search.near_misses.scope import Scope, plain
from ftpcrawl.search.query.ast import Node, Not, QueryError, Text, all_of
from ftpcrawl.search.query.filters import Context
from ftpcrawl.search.query.folding import fold
from ftpcrawl.search.query.language import parse, typed_words
from ftpcrawl.search.query.pitfalls import pitfalls
from ftpcrawl.search.ranking.results import Results

FEW = 5  # matches; with fewer, a chance match may be hiding the file that was meant
# Advice is not worth a long wait, and least of all beside matches.
_BUDGET, _BUDGET_BESIDE_MATCHES = 250_000_000, 10_000_000
_MOST_OFFERS = 3
_MOST_WORDS = 8  # of a query that is varied
_MOST_MENDINGS = 2  # of one word


class OtherQuery(NamedTuple):
    query: str
    total: int


class Advice(NamedTuple):
    reasons: list[str]
    offers: list[OtherQuery]


def advise(
    results: Results, query: str, context: Context, others: Sequence[Node] = (), found: int = 0
) -> Advice:
    """Advise on a query that has `found` matches.

    `others` are conditions beside the query, which an offer's total keeps to.
    """
    if not query.strip() or found >= FEW:
        return Advice([], [])
    results = results.within(results.budget.part(_BUDGET_BESIDE_MATCHES if found else _BUDGET))
    adviser = _Adviser(Scope(results, others, context.described_except()), context)
    offers: list[OtherQuery] = []
    words = typed_words(query)
    variants = adviser.wider(words) if found else adviser.variants(words)
    tried = {" ".join(words)}
    with contextlib.suppress(TooCostlyError):
        for variant in variants if len(words) <= _MOST_WORDS else ():
            text = " ".join(variant)
            if text not in tried and (total := adviser.total(variant)) > found:
                offers.append(OtherQuery(text, total))
            tried.add(text)
            if len(offers) == _MOST_OFFERS:
                break
    return Advice([] if found else pitfalls(query, all_of(parse(query, context), *others)), offers)


def _unclosed(words: list[str]) -> int:
    return sum(word.count("(") - word.count(")") for word in words)


def _respelled(word: str, scope: Scope) -> str | None:
    """Return it corrected, and also cut if its pieces are apart, as in `matlba2020`."""
    mended = spelling.respelled(word, scope)
    if mended == word or _unclosed([word]) or scope.has(*map(plain, fold(mended).split())):
        return mended
    return splitting.split(fold(mended), scope, splitting.as_words)


def _mendings(word: str, scope: Scope) -> Iterator[str]:
    """Yield what may have been meant by a plain word, the likeliest first."""
    folded = fold(word)
    ways: list[Callable[[], str | None]] = [
        lambda: splitting.split(folded, scope, splitting.as_words),
        lambda: _respelled(word, scope),
        lambda: splitting.split(folded, scope, splitting.as_parts),
        lambda: spelling.respelled_in_two(folded, scope),
        lambda: splitting.without_strays(folded, scope),
    ]
    seen = {word, folded}
    for way in ways[1:2] if _unclosed([word]) else ways:  # only that one keeps a parenthesis
        with contextlib.suppress(TooCostlyError):  # the next may cost less
            if (mended := way()) and mended not in seen:
                seen.add(mended)
                yield mended


class _Adviser:
    def __init__(self, scope: Scope, context: Context) -> None:
        self._scope, self._context = scope, context

    def total(self, words: list[str]) -> int:
        node = self._parsed(words)
        return self._scope.count(node) if node else 0

    def variants(self, words: list[str]) -> Iterator[list[str]]:
        """Yield the query with one kind of change at a time, the likeliest first."""
        yield list(map(self._opened, words))
        yield from self._mended(words)
        shorter = [words[:at] + words[at + 1 :] for at in range(len(words))]
        possible = [each for each in shorter if each and "OR" not in (each[0], each[-1])]
        possible = [each for each in possible if _unclosed(each) in (0, _unclosed(words))]
        yield from sorted(possible, key=self.total)  # the narrowest is nearest to what was asked

    def wider(self, words: list[str]) -> Iterator[list[str]]:
        """Yield the query with a word cut into pieces, where an entry has them only apart."""
        for at, word in enumerate(words):
            is_unbroken = word.isalnum() and "OR" not in words
            if is_unbroken and self._is_plain(word) and (term := self._parsed([word])):
                scope = self._beside(words[:at] + words[at + 1 :]).narrowed(Not(term))
                if pieces := splitting.split(fold(word), scope, splitting.as_runs):
                    yield [*words[:at], pieces, *words[at + 1 :]]

    def _mended(self, words: list[str]) -> Iterator[list[str]]:
        """Mend the words that find nothing even alone. If there are none, try each in turn."""
        mendable = [word for word in words if self._is_plain(word)]
        broken = [word for word in mendable if not self.total([word])]
        for suspects in [broken] if broken else [[word] for word in mendable]:
            beside = self._beside([word for word in words if word not in (*suspects, "OR")])
            choices = [self._choices(w, beside) if w in suspects else [w] for w in words]
            if "OR" in words:  # it binds more tightly than a space
                choices = [[f"({c})" if " " in c else c for c in each] for each in choices]
            yield from map(list, itertools.islice(itertools.product(*choices), 2 * _MOST_OFFERS))

    def _choices(self, word: str, beside: Scope) -> list[str]:
        """Return its mendings among the entries that have the other words, or else among any."""
        choices = list(itertools.islice(_mendings(word, beside), _MOST_MENDINGS))
        if not choices and beside is not self._scope and not self.total([word]):
            return self._choices(word, self._scope)
        return choices or [word]

    def _beside(self, words: list[str]) -> Scope:
        node = self._parsed(words)
        return self._scope.narrowed(node) if node else self._scope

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
