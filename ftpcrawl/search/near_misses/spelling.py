"""Correct a slip in a word, in a part of one, in joined words, or in Chinese and its pinyin."""

import bisect
import contextlib
import itertools
import re
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple, get_args

from rapidfuzz import fuzz
from rapidfuzz.distance import OSA

from ftpcrawl.search.index.budget import TooCostlyError
from ftpcrawl.search.index.documents import words_by_case
from ftpcrawl.search.index.resemblance import slips_in
from ftpcrawl.search.index.schema import words_in
from ftpcrawl.search.near_misses.scope import Scope, plain
from ftpcrawl.search.query import pinyin
from ftpcrawl.search.query.ast import Misspelt, Place
from ftpcrawl.search.query.folding import fold
from ftpcrawl.search.query.language import literal

_SAMPLE = 40  # entries, in which to look for the right spelling
_MOST_NAMES = 200  # of those entries and their folders
_LONGEST_NAME = 255
_SHORTEST, _SHORTEST_PART = 4, 5  # letters; fewer are a slip away from too much
_LEAST_LIKENESS = 60  # per cent, of the part of a name that is looked at more closely
_HAN = re.compile(f"[{pinyin.HAN}]")
_RUN = re.compile(rf"[^\W\d_\u2e80-\U0003ffff]{{{_SHORTEST},30}}|[{pinyin.HAN}]{{2,12}}")


class _Distance(NamedTuple):
    slips: int
    open_ends: int  # how many of its two ends are inside a word


def respelled(word: str, scope: Scope) -> str:
    """Return it with each run of letters or Chinese that no entry has replaced by the nearest."""

    def mended(run: re.Match[str]) -> str:
        folded = fold(run[0])
        return run[0] if scope.has(plain(folded)) else _nearest(folded, scope) or run[0]

    return _RUN.sub(mended, word)


def respelled_in_two(folded: str, scope: Scope) -> str | None:
    """Return two words that are apart in the name, of which one had a slip, as in `lordrigns`."""
    if not _RUN.fullmatch(folded):
        return None
    least = 2 if _HAN.match(folded) else _SHORTEST
    cuts = [(folded[:at], folded[at:]) for at in range(least, len(folded) - least + 1)]
    for right, wrong in sorted([*cuts, *(cut[::-1] for cut in cuts)], key=lambda cut: len(cut[1])):
        word = literal("word", right)
        if scope.has(word) and (nearest := _nearest(wrong, scope.narrowed(word))):
            return f"{right} {nearest}" if folded.startswith(right) else f"{nearest} {right}"
    return None


def _nearest(folded: str, scope: Scope) -> str | None:
    """Return the words of an entry that are the fewest slips away, and then the commonest."""
    is_chinese = bool(_HAN.match(folded))
    # Chinese is typed as pinyin, so a wrong character is one that sounds the same.
    letters = "".join(pinyin.read(folded)) if is_chinese else folded
    misspelt: tuple[Place, ...] = get_args(Misspelt) if _may_be_part(letters) else ("misspelt",)
    places: tuple[Place, ...] = ("pinyin",) if is_chinese else misspelt
    most_slips = 0 if is_chinese else slips_in(letters)
    seen = Counter[tuple[_Distance, str]]()
    with contextlib.suppress(TooCostlyError):  # what was found until then is still good
        for place in places:
            hits = scope.best(literal(place, letters), _SAMPLE)
            names = Counter(name for hit in hits for name in hit.path.split("/")[::-1])
            names.update(word for hit in hits for word in _like(letters, hit.description or ""))
            for name, count in itertools.islice(names.items(), _MOST_NAMES):
                for found in set(_resembling(letters, name[:_LONGEST_NAME], most_slips)):
                    seen[found] += count
            if any(distance.slips <= 1 for distance, _ in seen):
                break
    return min(seen, key=lambda found: (found[0], -seen[found], found[1]))[1] if seen else None


def _like(letters: str, description: str) -> list[str]:
    """Return those of its words that are near enough to be looked at more closely."""
    words = words_in(fold(description))
    return [word for word in words if fuzz.ratio(letters, word) >= _LEAST_LIKENESS]


def _may_be_part(letters: str) -> bool:
    return len(letters) >= _SHORTEST_PART


def _resembling(letters: str, name: str, most_slips: int) -> Iterator[tuple[_Distance, str]]:
    """Yield each stretch of the name that is so near, as the whole words that it touches."""
    for words, sounds in _readings(name):
        text = "".join(sounds)
        near = fuzz.partial_ratio_alignment(letters, text, score_cutoff=_LEAST_LIKENESS)
        if not near:
            continue
        edges = list(itertools.accumulate(map(len, sounds), initial=0))
        starts, ends = (
            range(max(at - most_slips - 1, 0), min(at + most_slips + 1, len(text)) + 1)
            for at in (near.dest_start, near.dest_end)
        )
        for start, end in itertools.product(starts, ends):
            slips = OSA.distance(letters, text[start:end])
            open_ends = (start not in edges) + (end not in edges)
            if slips <= most_slips and (_may_be_part(letters) or not open_ends):
                first, last = bisect.bisect_right(edges, start) - 1, bisect.bisect_left(edges, end)
                yield _Distance(slips, open_ends), _as_typed(words[first:last])


def _readings(name: str) -> Iterator[tuple[list[str], list[str]]]:
    """Yield its words, each time with the letters that they are typed as."""
    folded = fold(name)
    for pieces in filter(None, (words_in(folded), words_by_case(name))):
        words = [word for word in pieces if word.isalnum()]
        yield words, words
    for spans, syllables in itertools.islice(pinyin.spellings(folded), 0, None, 2):  # in full
        yield [folded[start:end] for start, end in spans], syllables


def _as_typed(words: list[str]) -> str:
    return re.sub(f"(?<=[{pinyin.HAN}]) (?=[{pinyin.HAN}])", "", " ".join(words))
