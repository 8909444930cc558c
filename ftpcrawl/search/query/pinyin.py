"""Spell the Chinese in a folded name as pinyin, in full and by initials."""

import functools
import re
from collections.abc import Iterator
from typing import NamedTuple

LONGEST = 48  # letters that a query can match
HAN = "\u3400-\u9fff\U00020000-\U0003ffff"
# Punctuation beside a Chinese character does not end a run: 哈利·波特 is hlbt.
_RUN = re.compile(rf"(?:[a-z0-9{HAN}]|(?<=[{HAN}])(?:[^\w/]|_)+|(?:[^\w/]|_)+(?=[{HAN}]))+")
_PIECE = re.compile(f"([{HAN}]+)|[a-z]+|[0-9]+")


class Spelling(NamedTuple):
    """Characters that follow one another, with the letters and digits among them."""

    spans: list[tuple[int, int]]  # where each syllable is in the name
    syllables: list[str]


def spellings(name: str) -> Iterator[Spelling]:
    for run in _RUN.finditer(name):
        if not re.search(f"[{HAN}]", run[0]):
            continue
        spans: list[tuple[int, int]] = []
        full: list[str] = []
        initials: list[str] = []
        for piece in _PIECE.finditer(name, *run.span()):
            syllables = read(piece[0]) if piece[1] else [piece[0]]
            spans += [(at, at + 1) for at in range(*piece.span())] if piece[1] else [piece.span()]
            full += syllables
            initials += [syllable[0] for syllable in syllables] if piece[1] else syllables
        yield Spelling(spans, full)
        yield Spelling(spans, initials)


def tails(name: str) -> list[str]:
    """Return the spellings from each syllable on. A term matches if it begins one of them."""
    return [
        "".join(syllables[start : start + LONGEST])[:LONGEST]
        for _, syllables in spellings(name)
        for start in range(len(syllables))
    ]


def could_be_pinyin(term: str) -> bool:
    return 1 < len(term) <= LONGEST and term.isascii() and term.isalnum()


def mixed_spellings(term: str) -> list[str]:
    """Return a term that is partly Chinese and partly letters, as 数据jg is, in letters alone."""
    if not (re.search("[a-z]", term) and re.search(f"[{HAN}]", term) and _RUN.fullmatch(term)):
        return []
    return [text for _, each in spellings(term) if could_be_pinyin(text := "".join(each))]


@functools.lru_cache(20_000)
def read(characters: str) -> list[str]:
    """Return a syllable for each of these Chinese characters."""
    from pypinyin import lazy_pinyin

    return lazy_pinyin(characters, errors=list)  # type: ignore[arg-type]
