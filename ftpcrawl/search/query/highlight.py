"""Find where a query matches a path, to show it."""

import bisect
import itertools
import re
from collections.abc import Iterator

from ftpcrawl.search.query import pinyin
from ftpcrawl.search.query.ast import ANY_ONE, ANY_RUN, Node, wanted_texts
from ftpcrawl.search.query.folding import fold


class Highlighter:
    def __init__(self, node: Node) -> None:
        folded = (text.folded for text in wanted_texts(node))
        pieces = {piece for text in folded for piece in re.split(f"[{ANY_RUN}{ANY_ONE}]", text)}
        self._pieces = sorted(pieces - {""}, key=len, reverse=True)
        self._pattern = re.compile("|".join(map(re.escape, self._pieces)) or "(?!)")

    def split(self, text: str) -> list[tuple[str, bool]]:
        """The whole of `text` in pieces, each with whether it matches."""
        characters = list(map(fold, text))
        ends = list(itertools.accumulate(map(len, characters)))
        is_marked = [False] * len(text)
        for start, end in self._spans("".join(characters)):
            first, last = bisect.bisect_right(ends, start), bisect.bisect_left(ends, end)
            is_marked[first : last + 1] = [True] * (last + 1 - first)
        runs = itertools.groupby(zip(text, is_marked, strict=True), key=lambda pair: pair[1])
        return [("".join(character for character, _ in run), marked) for marked, run in runs]

    def _spans(self, folded: str) -> Iterator[tuple[int, int]]:
        yield from (found.span() for found in self._pattern.finditer(folded))
        spelled = [piece for piece in self._pieces if pinyin.could_be_pinyin(piece)]
        for edges, syllables in pinyin.spellings(folded) if spelled else ():
            letters = "".join(syllables)
            starts = list(itertools.accumulate(map(len, syllables), initial=0))
            for (index, start), piece in itertools.product(enumerate(starts), spelled):
                if letters.startswith(piece, start):
                    yield edges[index], edges[bisect.bisect_left(starts, start + len(piece))]
