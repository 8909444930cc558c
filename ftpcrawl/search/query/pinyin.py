"""Spell the Chinese in a folded name as pinyin, in full and by initials."""

import functools
import itertools
import re
from collections.abc import Iterator
from typing import NamedTuple

LONGEST = 48  # letters that a query can match
_HAN = "\u3400-\u9fff\U00020000-\U0003ffff"
_RUN = re.compile(f"[a-z0-9{_HAN}]+")
_PIECE = re.compile(f"([{_HAN}]+)|[a-z]+|[0-9]+")


class Spelling(NamedTuple):
    """Characters that follow one another, with the letters and digits among them."""

    edges: list[int]  # where each syllable begins in the name, and where the last one ends
    syllables: list[str]


def spellings(name: str) -> Iterator[Spelling]:
    for run in _RUN.finditer(name):
        if run[0].isascii():
            continue
        widths: list[int] = []
        full: list[str] = []
        initials: list[str] = []
        for piece in _PIECE.finditer(run[0]):
            syllables = _read(piece[0]) if piece[1] else [piece[0]]
            widths += [1] * len(syllables) if piece[1] else [len(piece[0])]
            full += syllables
            initials += [syllable[0] for syllable in syllables] if piece[1] else syllables
        edges = list(itertools.accumulate(widths, initial=run.start()))
        yield Spelling(edges, full)
        yield Spelling(edges, initials)


def tails(name: str) -> list[str]:
    """A term matches if it begins one of these, so it must start on a syllable."""
    return [
        "".join(syllables[start : start + LONGEST])[:LONGEST]
        for _, syllables in spellings(name)
        for start in range(len(syllables))
    ]


def could_be_pinyin(term: str) -> bool:
    return 1 < len(term) <= LONGEST and term.isascii() and term.isalnum()


@functools.lru_cache(20_000)
def _read(characters: str) -> list[str]:
    from pypinyin import lazy_pinyin

    return lazy_pinyin(characters, errors=list)  # type: ignore[arg-type]
