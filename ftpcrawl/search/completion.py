"""Finish the word that is being typed, from the names that it has found so far."""

import re
from collections import Counter
from collections.abc import Iterable

from ftpcrawl.catalog.entries.words import UNSPACED
from ftpcrawl.search.index.schema import Hit
from ftpcrawl.search.query.folding import fold

_MOST = 5


def completions(query: str, hits: Iterable[Hit]) -> list[str]:
    """Return queries that each find some of these hits, the commonest first."""
    if not (last := re.search(r"(?:^|\s)([^\W_]+)$", query)) or last[1] == "OR":
        return []
    rest = rf"[{UNSPACED}]{{1,8}}|[^\W\d_{UNSPACED}]{{1,30}}"
    longer = re.compile(rf"(?<![a-z]){re.escape(fold(last[1]))}({rest})")
    endings = Counter(ending for hit in hits for ending in set(longer.findall(fold(hit.name))))
    commonest = sorted(endings, key=lambda ending: (-endings[ending], ending))
    return [query + ending for ending in commonest[:_MOST]]
