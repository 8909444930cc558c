"""Cut a term into pieces that one entry has all of, as `数据结构 习题` or `lord rings`.

The entries decide where the cuts are, not a dictionary, so it works for titles and initials too.
"""

import re
from collections.abc import Callable, Iterator

from ftpcrawl.catalog.entries.words import UNSPACED
from ftpcrawl.search.near_misses.scope import Scope, plain
from ftpcrawl.search.query.ast import Node, any_of
from ftpcrawl.search.query.language import literal

_LONGEST = 60  # characters of a term
_MOST_CUTS = 5
_MOST_COMPARED = 4  # ways to cut a term into the same number of pieces
_SHORTEST_PART = 3  # letters of a piece that is no whole word
_SHORTEST_START = 4  # letters; from there on, what has a piece also has its start
_CHUNK = re.compile(r"(?:\d+(?:\.\d+)+|[^\W_]|#|\+\+)+")
_UNSPACED = re.compile(f"[{UNSPACED}]")
_LETTER = rf"[^\W\d_{UNSPACED}]"
_LETTERS = re.compile(f"{_LETTER}+")
_IN_A_WORD = re.compile(f"(?<={_LETTER}){_LETTER}")
_IN_A_NUMBER = re.compile(r"(?<=[\d.])[\d.]|[#+]")

# What an entry must match to have a piece, or None if that is no piece. The second argument
# is true if the piece was cut from a longer run of letters.
Reading = Callable[[str, bool], Node | None]


def as_runs(piece: str, is_cut: bool) -> Node | None:
    """Take two Chinese characters or more, a number, or a whole run of letters."""
    return None if is_cut or _UNSPACED.fullmatch(piece) else plain(piece)


def as_words(piece: str, is_cut: bool) -> Node | None:
    """Take also a whole word or some pinyin out of a run of letters."""
    if is_cut and len(piece) > 1:
        return any_of(literal("word", piece), literal("pinyin", piece))
    return as_runs(piece, is_cut)


def as_parts(piece: str, is_cut: bool) -> Node | None:
    """Take also a part of a word, or one Chinese character, as 高数 has of 高等数学."""
    return as_words(piece, is_cut) if is_cut and len(piece) < _SHORTEST_PART else plain(piece)


def split(folded: str, scope: Scope, reading: Reading) -> str | None:
    """Return the fewest pieces, with spaces between them, or None if no entry has any such."""
    text = " ".join(_CHUNK.findall(folded))
    if not 1 < len(text) <= _LONGEST:
        return None
    splitter = _Splitter(text, scope, reading)
    begun: list[list[tuple[int, int]]] = [[]]
    for _ in range(text.count(" ") + _MOST_CUTS + 1):
        begun = [[*spans, span] for spans in begun for span in splitter.next_spans(spans)]
        done = [[text[a:b] for a, b in spans] for spans in begun if spans[-1][1] == len(text)]
        if done:
            ways = done[:_MOST_COMPARED]
            return " ".join(max(ways, key=lambda pieces: _merit(pieces, scope)))
        # Of the ways to reach one place, the first has the longest pieces, and stands for all.
        begun = list({spans[-1][1]: spans for spans in reversed(begun)}.values())[::-1]
    return None


def without_strays(folded: str, scope: Scope) -> str | None:
    """Return most of a Chinese term's words, less those that no entry has with them, such as 的."""
    if not _UNSPACED.search(folded) or len(folded) > _LONGEST:
        return None
    import rjieba

    words = [word for chunk in _CHUNK.findall(folded) for word in rjieba.cut(chunk)]
    kept: list[str] = []
    for word in sorted(words, key=len, reverse=True):
        if scope.has(*map(plain, [*kept, word])):
            kept.append(word)
    if 2 * len("".join(kept)) <= len("".join(words)):
        return None
    return " ".join(word for word in words if word in kept)


def _merit(pieces: list[str], scope: Scope) -> tuple[int, int]:
    """A cut in the right place leaves whole words, and finds more than one that fits by chance."""
    whole = sum(scope.has(literal("word", piece)) for piece in pieces if piece.isascii())
    return whole, scope.count(*map(plain, pieces))


class _Splitter:
    def __init__(self, text: str, scope: Scope, reading: Reading) -> None:
        self._text, self._scope, self._reading = text, scope, reading

    def next_spans(self, spans: list[tuple[int, int]]) -> list[tuple[int, int]]:
        """Return each piece that an entry has after these, the longest first."""
        scope = self._scope.narrowed(*filter(None, (self._node(*span) for span in spans)))
        start = spans[-1][1] if spans else 0
        start += self._text[start] == " "
        found = []
        for end in self._ends(start):
            if not (node := self._node(start, end)):
                continue
            piece = self._text[start:end]
            if scope.has(node):
                found.append((start, end))
            elif self._is_dead_end(piece, scope):
                break
        return found[::-1]

    def _ends(self, start: int) -> Iterator[int]:
        last = (self._text + " ").index(" ", start)
        for end in range(start + 1, last + 1):
            is_whole_term = end - start == len(self._text)
            if not (is_whole_term or _IN_A_NUMBER.match(self._text, end)):
                yield end

    def _node(self, start: int, end: int) -> Node | None:
        piece = self._text[start:end]
        is_cut = any(_IN_A_WORD.match(self._text, at) for at in (start, end))
        return None if is_cut and not _LETTERS.fullmatch(piece) else self._reading(piece, is_cut)

    @staticmethod
    def _is_dead_end(piece: str, scope: Scope) -> bool:
        """True if no longer piece can be found, given that this one is not."""
        if _LETTERS.fullmatch(piece):
            return len(piece) >= _SHORTEST_START and not scope.has(plain(piece))
        return bool(_UNSPACED.fullmatch(piece[-1])) and not _LETTERS.search(piece)
