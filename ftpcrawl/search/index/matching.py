"""Find the entries of a parsed query."""

import re
from collections.abc import Iterator, Sequence

from ftpcrawl.catalog.entries.words import UNSPACED
from ftpcrawl.model.entries import DIR
from ftpcrawl.search.index import resemblance
from ftpcrawl.search.index.documents import words_by_case
from ftpcrawl.search.index.lookup import Lookup
from ftpcrawl.search.index.matches import NOTHING, Match, either, every, scored
from ftpcrawl.search.index.paths import in_folder, in_path, with_path_ending
from ftpcrawl.search.index.resemblance import slips_in
from ftpcrawl.search.index.schema import (
    EDGE,
    LONGEST_ENDING,
    TEXT_TAG,
    directory_tag,
    tag,
    text_words,
    words_in,
)
from ftpcrawl.search.index.substrings import containing, matching_glob
from ftpcrawl.search.query.ast import (
    AllOf,
    Among,
    AnyOf,
    Between,
    Node,
    Not,
    Text,
    Within,
    terms_of,
)
from ftpcrawl.search.query.folding import fold
from ftpcrawl.search.query.separators import may_start_a_word

_LIKE_PATH, IN_PATH, _LIKE_NAME, _IN_NAME = 1, 2, 3, 4  # what a term scores
_IN_DESCRIPTION = _LIKE_PATH
WORD = re.compile(rf"[^\W_{UNSPACED}]+")


def matching(lookup: Lookup, node: Node, among: Sequence[Match] = ()) -> Match:
    """Each term scores by where it matches, and a filter scores nothing.

    The answer need only be right for the entries that are in all of `among`.
    """
    match node:
        case Text():
            return either([scored(*way) for way in _ways(lookup, node, among)])
        case AllOf(parts):
            return _all(lookup, parts, among)
        case Not():
            return _all(lookup, [node], among)
        case AnyOf(parts):
            return either([matching(lookup, part, among) for part in parts])
        case Among():
            return scored(0, _among(lookup, node))
        case Between(field, low, high):
            return scored(0, lookup.between(field, low, high))
        case Within(directories, deep):
            tags = [directory_tag(site, path, deep=deep) for site, path in directories]
            return scored(0, lookup.one_of("tags", tags))


def _all(lookup: Lookup, parts: Sequence[Node], among: Sequence[Match]) -> Match:
    needed: list[Match] = []
    # A pattern may have to read its candidates, so it comes after whatever makes them fewer.
    for part in sorted((part for part in parts if not isinstance(part, Not)), key=_has_pattern):
        needed.append(matching(lookup, part, [*among, *needed]))
        if not needed[-1].size:
            return NOTHING
    unwanted = []
    for negated in (part for part in parts if isinstance(part, Not)):
        pasted = [matching(lookup, negated.unless)] if negated.unless else []
        unwanted.append(every([matching(lookup, negated.part, [*among, *needed])], without=pasted))
    return every(needed or [scored(0, lookup.everything())], without=unwanted)


def _has_pattern(node: Node) -> bool:
    return any(isinstance(t, Text) and (t.is_glob or t.spans_folders) for t in terms_of(node))


def _ways(lookup: Lookup, text: Text, among: Sequence[Match]) -> Iterator[tuple[int, Match]]:
    """Yield each way that the text may match, with its score."""
    yield _IN_DESCRIPTION, _in_description(lookup, text)
    if text.place == "whole":
        yield _IN_NAME, lookup.term("name", text.folded)
    elif text.place == "ending":
        yield _IN_NAME, with_path_ending(lookup, text.folded)
    elif text.place == "pinyin":
        yield _LIKE_NAME, resemblance.by_pinyin(lookup, text.folded)
    elif text.place == "misspelt":
        yield _IN_NAME, lookup.spelled_like("words", text.folded, slips_in(text.folded))
        yield IN_PATH, lookup.spelled_like("folder_words", text.folded, slips_in(text.folded))
    elif text.place == "misspelt start":
        yield from zip(
            (_IN_NAME, IN_PATH), resemblance.begun_like(lookup, text.folded), strict=True
        )
    elif text.place == "misspelt part":
        yield _IN_NAME, resemblance.holding_nearly(lookup, text.folded)
    elif text.place == "text":
        words = text_words(text.folded)
        yield _IN_NAME, lookup.words("text", words) if words else lookup.term("tags", TEXT_TAG)
    elif text.place == "word":
        yield from _as_words(lookup, text, among)
    else:
        if text.spans_folders:
            yield IN_PATH, in_path(lookup, text.folded, among)
        # A name can have a slash only if it was folded from such a character as ／ or ½.
        if text.place != "path":
            yield from _as_part_of_name(lookup, text, among)


def _as_part_of_name(
    lookup: Lookup, text: Text, among: Sequence[Match]
) -> Iterator[tuple[int, Match]]:
    folded, is_bare = text.folded, text.place == "anywhere"
    if text.is_glob:
        yield _IN_NAME, matching_glob(lookup, folded, among)
        if is_bare:  # a pasted name may have a `?` in it
            yield _IN_NAME, containing(lookup, fold(text.typed))
        return
    yield _IN_NAME, containing(lookup, folded)
    if is_bare and not text.spans_folders:
        yield IN_PATH, lookup.words("folder_words", words_in(folded))
        yield _LIKE_NAME, resemblance.by_pinyin(lookup, folded)
        if text.is_loose:
            like_name, like_path = resemblance.loosely(lookup, folded)
            yield from ((_LIKE_NAME, like_name), (_LIKE_PATH, like_path))


def _in_description(lookup: Lookup, text: Text) -> Match:
    """Match whole words of it, or what a folder's word would match besides."""
    if text.described_except is None or text.is_glob:
        return NOTHING
    if text.place == "misspelt":
        ways = [lookup.spelled_like("description", text.folded, slips_in(text.folded))]
    elif text.place == "anywhere" and not text.spans_folders:
        ways = [lookup.words("description", words_in(text.folded))]
        if text.is_loose and may_start_a_word(text.folded):
            longer = lookup.starting_with("description", [text.folded])
            ways.append(lookup.any_of("description", longer))
    else:
        return NOTHING
    return every([either(ways)], without=[lookup.one_of("site", text.described_except)])


def _as_words(lookup: Lookup, text: Text, among: Sequence[Match]) -> Iterator[tuple[int, Match]]:
    folded = text.folded
    # A name's words are indexed both whole and split by case, and either may be what was typed.
    readings = list(filter(None, [words_in(folded), words_by_case(text.typed)]))
    in_name, in_folders = (
        either([lookup.words(field, words) for words in readings])
        for field in ("words", "folder_words")
    )
    if text.spans_folders:
        if in_name.size:
            in_name = every([in_name, containing(lookup, folded)])
        if in_folders.size:
            in_folders = every([in_folders, in_folder(lookup, folded, [*among, in_folders])])
        yield _IN_NAME, with_path_ending(lookup, "/" + folded.lstrip("/"))
    yield _IN_NAME, lookup.term("words", folded) if WORD.fullmatch(folded) else in_name
    yield IN_PATH, in_folders


def _among(lookup: Lookup, among: Among) -> Match:
    if among.field == "type":
        return lookup.one_of("tags", [tag("is", kind) for kind in among.values])
    if among.field != "ext":
        return lookup.one_of(among.field, among.values)
    endings = list(map(fold, among.values))
    ways = [lookup.one_of("tags", [tag("ext", ending) for ending in endings])]
    # These may be no tag, as the `debian.gz` of changelog.Debian.gz is not.
    for ending in (each for each in endings if "." in each or len(each) > LONGEST_ENDING):
        named = containing(lookup, f".{ending}{EDGE}")
        ways.append(every([named], without=[lookup.term("tags", tag("is", DIR))]))
    return either(ways)
