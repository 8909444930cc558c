"""Order matches by relevance, then by weight, without scoring more of them than is needed."""

import math
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, NamedTuple

from tantivy import DocAddress, Occur, Query, Searcher

from ftpcrawl.search.index.matching import IN_NAME, IN_PATH, WORD, Matcher, Outline
from ftpcrawl.search.index.schema import hit_of, tag
from ftpcrawl.search.index.substrings import FEW, either, every, one_of, scoring, term
from ftpcrawl.search.query.ast import AllOf, AnyOf, Node, Text, wanted_texts

# A word and a whole name are substrings too, and add to that score.
_AS_WORD, _AS_WHOLE_NAME, _OFFLINE = 2, 4, -1
_SOME = 1_000  # matches that are sorted here, which saves a second pass
_BROAD = 100_000  # names with the rarest trigram of a lone term
_RARE_BONUS = 3_000
_MOST_REWARDED = 8  # terms; with more, a weight could outdo a difference in score
_MATCHES_PER_ROW = 30  # to aim for among the heaviest entries
_LARGEST_SHARE = 0.2  # of the entries; ranking more of them would save little


class _Bonus(NamedTuple):
    score: int
    outline: Outline


def top(
    searcher: Searcher, query: Query, offset: int, limit: int, **order: Any
) -> tuple[int, list[tuple[Any, DocAddress]]]:
    most = searcher.num_docs  # tantivy reserves room for all that is asked for
    found: Any = searcher.search(query, min(limit, most), offset=min(offset, most), **order)
    return found.count, found.hits


class Ranking:
    def __init__(
        self,
        searcher: Searcher,
        offline: Sequence[str],
        visible: Callable[[Query], Query],
    ) -> None:
        self._searcher = searcher
        self._visible = visible
        self._penalties = [scoring(_OFFLINE, one_of("site", offline))] if offline else []

    def by_weight(self, query: Query, offset: int, limit: int) -> list[DocAddress]:
        return [
            address for _, address in self._weighed(self._scored(query, None, []), offset, limit)
        ]

    def by_relevance(
        self,
        matcher: Matcher,
        query: Query,
        node: Node,
        offset: int,
        limit: int,
        count_all: Callable[[], int],
    ) -> tuple[int, list[DocAddress]]:
        bonuses = self._bonuses(node)
        scored = self._scored(query, node, bonuses)
        wanted = offset + limit
        # The most that an entry without a rare bonus can score.
        best: float = IN_NAME * len(list(wanted_texts(node))) if _always_scores(node) else IN_PATH
        best += sum(bonus.score for bonus in bonuses if bonus.outline.size > _RARE_BONUS)
        if _is_broad(matcher, node):
            total, may_prove = count_all(), True
        else:
            total, hits = top(self._searcher, scored, 0, _SOME)
            least = hits[min(wanted, len(hits)) - 1][0] if hits else 0
            if total <= _SOME or hits[-1][0] < least:
                return total, self._sorted([hit for hit in hits if hit[0] >= least])[offset:wanted]
            best = min(best, hits[0][0])
            may_prove = least >= best
        share = _MATCHES_PER_ROW * wanted / max(total, 1)
        if may_prove and share < _LARGEST_SHARE:
            found = self._among_heaviest(matcher, node, bonuses, best, share, wanted)
            if found:
                return total, found[offset:]
        return total, [address for _, address in self._weighed(scored, offset, limit)]

    def _bonuses(self, node: Node) -> list[_Bonus]:
        texts = [text.folded for text in wanted_texts(node) if not text.is_glob][:_MOST_REWARDED]
        wanted = [(_AS_WHOLE_NAME, "name", [text]) for text in texts]
        if len(texts) > 1:
            wanted.append((_AS_WHOLE_NAME * len(texts), "name", [" ".join(texts)]))
        # The catalogue has cut Chinese into its words.
        wanted += [(_AS_WORD, "tags", WORD.findall(text) or [text]) for text in texts]
        return [
            _Bonus(score, Outline(every([term(field, value) for value in values]), size))
            for score, field, values in wanted
            if (size := min(self._searcher.doc_freq(field, value) for value in values))
        ]

    def _scored(self, query: Query, node: Node | None, bonuses: list[_Bonus]) -> Query:
        if not (node and _always_scores(node)):
            query = scoring(IN_PATH, query)  # a weight multiplies the score, so it cannot be zero
        # One at a time: together they would be a union, in which tantivy cannot skip ahead.
        for extra in (*(scoring(score, each.query) for score, each in bonuses), *self._penalties):
            query = Query.boolean_query([(Occur.Must, query), (Occur.Should, extra)])
        return query

    def _weighed(self, scored: Query, offset: int, limit: int) -> list[tuple[float, DocAddress]]:
        return top(self._searcher, scored, offset, limit, weight_by_field="weight")[1]

    def _sorted(self, hits: list[tuple[float, DocAddress]]) -> list[DocAddress]:
        """They come by score, and then in the order of the index."""
        addresses = [address for _, address in hits]
        if len(hits) <= FEW:
            weights: list[Any] = [hit_of(self._searcher.doc(each)).weight for each in addresses]
        else:
            weights = self._searcher.fast_field_values("weight", addresses)
        order = sorted(range(len(hits)), key=lambda at: (-hits[at][0], -weights[at]))
        return [addresses[at] for at in order]

    def _among_heaviest(
        self,
        matcher: Matcher,
        node: Node,
        bonuses: list[_Bonus],
        best: float,
        share: float,
        wanted: int,
    ) -> list[DocAddress] | None:
        """The first matches, if ranking only that share of the entries proves which they are."""
        weights, size = [], 0
        for weight, entries in self._weights:
            weights.append(weight)
            if (size := size + entries) >= share * self._searcher.num_docs:
                break
        rare = [bonus.outline.query for bonus in bonuses if bonus.outline.size <= _RARE_BONUS]
        heavy = [term("tags", tag("weight", str(weight))) for weight in weights]
        chosen = Outline(either(heavy + rare), size)
        query = self._visible(every([matcher.query(node, chosen), scoring(0, chosen.query)]))
        hits = self._weighed(self._scored(query, node, bonuses), 0, wanted)
        ceiling = best * math.log2(2 + weights[-1] - 0.5)  # of all that was left out; see schema
        is_proved = len(hits) == wanted and hits[-1][0] > ceiling
        return [address for _, address in hits] if is_proved else None

    @cached_property
    def _weights(self) -> list[tuple[int, int]]:
        """The heaviest first, each with its number of entries."""
        found = self._searcher.terms_with_prefix("tags", prefix := tag("weight", ""))
        return sorted(
            ((int(text.removeprefix(prefix)), size) for text, size in found), reverse=True
        )


def _is_broad(matcher: Matcher, node: Node) -> bool:
    """A guess that it has many matches. A wrong one costs only time."""
    texts = list(wanted_texts(node))
    if len(texts) != 1 or not (outline := matcher.outline(node)):
        return not texts
    return outline.size > (_SOME if len(texts[0].folded) <= 3 else _BROAD)


def _always_scores(node: Node) -> bool:
    if isinstance(node, AllOf | AnyOf):
        return (any if isinstance(node, AllOf) else all)(map(_always_scores, node.parts))
    return isinstance(node, Text)
