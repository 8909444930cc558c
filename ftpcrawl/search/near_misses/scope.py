"""The entries among which a term is mended."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from ftpcrawl.search.index.schema import Hit
from ftpcrawl.search.query.ast import Node, Text, all_of
from ftpcrawl.search.ranking.results import Results, Sort

# Nanoseconds to build a question. So even those that the dictionary answers are limited in number.
_QUESTION = 100_000


@dataclass(frozen=True)
class Scope:
    """It asks only the reader's own results, so no offer tells of what is hidden from them."""

    results: Results
    conditions: Sequence[Node]
    described_except: tuple[str, ...] | None  # as in a `Text`

    def narrowed(self, *nodes: Node) -> "Scope":
        return replace(self, conditions=[*self.conditions, *map(self._in_descriptions, nodes)])

    def has(self, *nodes: Node) -> bool:
        self.results.budget.spend(_QUESTION)
        return self.results.has_any(all_of(*self.narrowed(*nodes).conditions))

    def count(self, *nodes: Node) -> int:
        return self.results.count(all_of(*self.narrowed(*nodes).conditions))

    def best(self, node: Node, limit: int) -> list[Hit]:
        hits = self.results.page(all_of(*self.narrowed(node).conditions), Sort(), 0, limit).hits
        withheld = self.described_except or ()
        return [hit._replace(description=None) if hit.site in withheld else hit for hit in hits]

    def _in_descriptions(self, node: Node) -> Node:
        if isinstance(node, Text):
            return replace(node, described_except=self.described_except)
        return node


def plain(folded: str) -> Text:
    """Return the term as it is read when typed with no syntax."""
    return Text("anywhere", folded, folded, is_loose=True)
