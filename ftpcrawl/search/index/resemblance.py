"""The entries that a term finds though they do not hold it: by pinyin, separators or a slip."""

import re

from ftpcrawl.search.index.lookup import Lookup
from ftpcrawl.search.index.matches import NOTHING, Match, either, every
from ftpcrawl.search.index.schema import SHORT_PINYIN, tag, words_in
from ftpcrawl.search.index.substrings import containing
from ftpcrawl.search.query import pinyin, separators
from ftpcrawl.search.query.globs import ANY_ONE

_LONG_WORD = 8
_DOTTED_NUMBER = re.compile(r"\d+(?:\.\d+)+")


def by_pinyin(lookup: Lookup, letters: str) -> Match:
    if not pinyin.could_be_pinyin(letters):
        return NOTHING
    start = lookup.term("tags", tag("pinyin", letters[:SHORT_PINYIN]))
    if len(letters) <= SHORT_PINYIN or not start.size:
        return start
    return lookup.any_of("tags", lookup.starting_with("tags", [tag("pinyin", letters)]))


def loosely(lookup: Lookup, term: str) -> tuple[Match, Match]:
    """Return the entries whose names resemble the term, and those whose folders do."""
    if not (joined := separators.joined(term)):
        return NOTHING, NOTHING
    starts = [f"tail:{start}" for start in separators.tail_starts(joined)]
    tails = lookup.starting_with("tags", starts)
    in_name = [lookup.any_of("tags", [pair for pair in tails if not pair[0].endswith("/")])]
    in_folder = [lookup.any_of("tags", [pair for pair in tails if pair[0].endswith("/")])]
    if joined != term:
        in_name += [containing(lookup, joined), by_pinyin(lookup, joined)]
        in_folder.append(lookup.words("folder_words", words_in(joined)))
    spellings = [] if joined.isascii() else pinyin.mixed_spellings(joined)
    if spellings:
        chinese = [containing(lookup, run) for run in re.findall(f"[{pinyin.HAN}]+", joined)]
        in_name.append(every([*chinese, either(by_pinyin(lookup, each) for each in spellings)]))
    for start in filter(separators.may_start_a_word, [joined, *spellings]):
        longer = [p for p in lookup.starting_with("folder_words", [start]) if p[0] != term]
        in_folder.append(lookup.any_of("folder_words", longer))
    # 3.11 is not 31.1, though 311 may be either.
    numbers = _DOTTED_NUMBER.findall(term)
    return (
        every([either(in_name), *(containing(lookup, number) for number in numbers)]),
        every([either(in_folder), *(lookup.words("folder_words", words_in(n)) for n in numbers)]),
    )


def slips_in(letters: str) -> int:
    """Return how many letters may be wrong, missing, added or swapped with the next."""
    return 1 if len(letters) < _LONG_WORD else 2


def begun_like(lookup: Lookup, letters: str) -> tuple[Match, Match]:
    """Return the entries with a word that begins nearly so: the likely ones, and the others."""
    starts = [("words", letters, 1), ("tags", tag("pinyin", letters), 1)]
    others = [("folder_words", letters, 1)]
    if slips_in(letters) > 1:  # a tail's mark takes one of the two
        others.append(("tags", tag("tail", letters), 2))
    likely, less_likely = (
        either(lookup.spelled_like(*each, is_start=True) for each in group)
        for group in (starts, others)
    )
    return likely, less_likely


def holding_nearly(lookup: Lookup, letters: str) -> Match:
    """Return the names that hold these letters but for one slip, and perhaps some others."""
    pieces = {letters[1:], letters[:-1]}
    for at in range(1, len(letters)):
        before, letter, after = letters[:at], letters[at], letters[at + 1 :]
        pieces |= {before + ANY_ONE + letter + after, before[:-1] + letter + before[-1] + after}
        if after:
            pieces |= {before + after, before + ANY_ONE + after}
    return either(containing(lookup, piece) for piece in sorted(pieces))
