"""Order matches by relevance, then by weight, without scoring more of them than is needed."""

import math
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

from tantivy import DocAddress, Occur, Query, Searcher

from ftpcrawl.search.index import summaries
from ftpcrawl.search.index.budget import Budget
from ftpcrawl.search.index.lookup import Lookup
from ftpcrawl.search.index.matches import Match, either, every, scored
from ftpcrawl.search.index.matching import IN_PATH, WORD, matching
from ftpcrawl.search.index.schema import tag
from ftpcrawl.search.query.ast import AllOf, AnyOf, Node, Not, Text, terms_of, wanted_texts
from ftpcrawl.search.ranking.counting import MatchCounter

# A word and a whole name are substrings too, and add to that score.
_AS_WORD, _AS_WHOLE_NAME, _OFFLINE = 2, 4, -0.5
# Some matches are sorted here, which saves a second pass: as many as cost about what a pass does.
_FEWEST_SORTED, _MOST_SORTED, _SORTING_ONE = 1_000, 20_000, 2_000
_BROAD_SHARE = 0.03  # of the entries; terms that are all this common have many in common
_RARE_BONUS = 3_000
_MOST_REWARDED = 8  # terms; with more, a weight could outdo a difference in score
_MATCHES_PER_ROW = 10  # to aim for among the heaviest entries
_LARGEST_SHARE = 0.2  # of the entries; ranking more of them would save little


def top(
    searcher: Searcher, query: Query, offset: int, limit: int, **order: Any
) -> tuple[int, list[tuple[Any, DocAddress]]]:
    most = searcher.num_docs  # tantivy reserves room for all that is asked for
    found: Any = searcher.search(query, min(limit, most), offset=min(offset, most), **order)
    return found.count, found.hits


class Ranking:
    def __init__(
        self, searcher: Searcher, offline: Sequence[str], visible: Callable[[Match], Query]
    ) -> None:
        self._searcher = searcher
        self._visible = visible
        penalty = scored(_OFFLINE, Lookup(searcher, Budget()).one_of("site", offline))
        self._penalties = [penalty] if penalty.size else []

    def by_weight(self, match: Match, offset: int, limit: int) -> list[DocAddress]:
        query = self._scored(scored(IN_PATH, match), [])
        return [address for _, address in self._weighed(query, offset, limit)]

    def by_relevance(
        self, lookup: Lookup, match: Match, node: Node, offset: int, limit: int, tally: MatchCounter
    ) -> list[DocAddress]:
        if not _always_scores(node):
            match = scored(IN_PATH, match)  # a weight multiplies the score, so it cannot be zero
        bonuses, wanted = _bonuses(lookup, node), offset + limit
        query = self._scored(match, bonuses)
        common = [bonus for bonus in bonuses if bonus.size > _RARE_BONUS]
        best = match.best + sum(bonus.best for bonus in common)  # without a rare bonus
        some = min(max(int(match.cost / _SORTING_ONE), _FEWEST_SORTED), _MOST_SORTED)
        may_prove = True
        is_broad = match.is_single or match.size > _BROAD_SHARE * lookup.entries
        if not (is_broad and match.size > 4 * some):  # a wrong guess costs only time
            total, hits = top(self._searcher, query, 0, min(some, match.size))
            tally.take_total(total)
            least = hits[min(wanted, len(hits)) - 1][0] if hits else 0
            if total <= some or hits[-1][0] < least:
                return self._sorted(hits, least, tally)[offset:wanted]
            best = min(best, hits[0][0])
            may_prove = least >= best
        leaders = min([tally.total(), *(bonus.size for bonus in common)])
        share = _MATCHES_PER_ROW * wanted / max(leaders, 1)
        if may_prove and share < _LARGEST_SHARE:
            found = self._among_heaviest(lookup, match, bonuses, best, share, wanted)
            if found:
                return found[offset:]
        return [address for _, address in self._weighed(query, offset, limit)]

    def _scored(self, match: Match, bonuses: list[Match]) -> Query:
        query = self._visible(match)
        # One at a time: together they would be a union, in which tantivy cannot skip ahead.
        for extra in (*bonuses, *self._penalties):
            query = Query.boolean_query([(Occur.Must, query), (Occur.Should, extra.query())])
        return query

    def _weighed(self, query: Query, offset: int, limit: int) -> list[tuple[float, DocAddress]]:
        return top(self._searcher, query, offset, limit, weight_by_field="weight", count=False)[1]

    def _sorted(
        self, hits: list[tuple[float, DocAddress]], least: float, tally: MatchCounter
    ) -> list[DocAddress]:
        """Return those that score at least so much. They come by score, and then as indexed."""
        addresses = [address for _, address in hits]
        packed: list[Any] = self._searcher.fast_field_values("summary", addresses)
        if len(hits) == tally.total():
            tally.take_all(addresses, packed)
        keys = [
            (-score, -(summary & summaries.WEIGHT), at)
            for at, ((score, _), summary) in enumerate(zip(hits, packed, strict=True))
            if score >= least
        ]
        return [addresses[at] for _, _, at in sorted(keys)]

    def _among_heaviest(
        self,
        lookup: Lookup,
        match: Match,
        bonuses: list[Match],
        best: float,
        share: float,
        wanted: int,
    ) -> list[DocAddress] | None:
        """Return the first matches, if ranking that share of the entries proves which they are."""
        weights, size = [], 0
        for weight, entries in self._weights:
            weights.append(weight)
            if (size := size + entries) >= share * lookup.entries:
                break
        heavy = [lookup.term("tags", tag("weight", str(weight))) for weight in weights]
        chosen = either([*heavy, *(bonus for bonus in bonuses if bonus.size <= _RARE_BONUS)])
        hits = self._weighed(self._scored(every([match, scored(0, chosen)]), bonuses), 0, wanted)
        ceiling = best * math.log2(2 + weights[-1] - 0.5)  # of all that was left out; see documents
        is_proved = len(hits) == wanted and hits[-1][0] > ceiling
        return [address for _, address in hits] if is_proved else None

    @cached_property
    def _weights(self) -> list[tuple[int, int]]:
        """The heaviest come first, each with its number of entries."""
        prefix = tag("weight", "")
        found = self._searcher.terms_with_prefix("tags", prefix)
        return sorted(
            ((int(text.removeprefix(prefix)), size) for text, size in found), reverse=True
        )


def _bonuses(lookup: Lookup, node: Node) -> list[Match]:
    named = [text for text in wanted_texts(node) if text.place != "text"]
    texts = [text.folded for text in named if not text.is_glob][:_MOST_REWARDED]
    bonuses = [scored(_AS_WHOLE_NAME, lookup.term("name", text)) for text in texts]
    if len(texts) > 1:
        bonuses.append(scored(_AS_WHOLE_NAME * len(texts), lookup.term("name", " ".join(texts))))
    for text in texts:
        words = WORD.findall(text) or [text]  # the catalogue has cut Chinese into its words
        bonuses.append(scored(_AS_WORD, every(lookup.term("words", word) for word in words)))
    pasted = [term.unless for term in terms_of(node) if isinstance(term, Not) and term.unless]
    bonuses += [scored(2 * _AS_WHOLE_NAME, matching(lookup, text)) for text in pasted[:2]]
    return [bonus for bonus in bonuses if bonus.size]


def _always_scores(node: Node) -> bool:
    if isinstance(node, AllOf):
        return any(map(_always_scores, node.parts))
    if isinstance(node, AnyOf):
        return all(map(_always_scores, node.parts))
    return isinstance(node, Text)
