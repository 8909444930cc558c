"""Find where a query matches a path, to show it. Each term is marked only where it may match."""

import bisect
import itertools
import re
from collections.abc import Iterator

from ftpcrawl.inside.descriptions import described
from ftpcrawl.search.query import globs, pinyin, separators
from ftpcrawl.search.query.ast import Node, Text, wanted_texts
from ftpcrawl.search.query.folding import fold
from ftpcrawl.search.query.separators import may_start_a_word

Pieces = list[tuple[str, bool]]  # all of a text, each piece with whether it matches
_Span = tuple[int, int]
_SNIPPET_LINES, _SNIPPET_LENGTH = 2, 180


class Highlighter:
    def __init__(self, node: Node) -> None:
        texts = wanted_texts(node)
        self._texts = [text for text in texts if text.place != "text"]
        phrases = [re.findall(r"[^\W_]", text.folded) for text in texts if text.place == "text"]
        self._in_text = "|".join(r"[\W_]*".join(letters) for letters in phrases if letters)

    def snippet(self, text: str | None, name: str = "") -> Pieces:
        """Return the part of a file's text around the first match of a `text:` term, if any."""
        if not (text and self._in_text):
            return []
        lines = text.splitlines()
        for at in range(len(lines)):
            near = " ".join(" ".join(lines[at : at + _SNIPPET_LINES]).split())
            is_likely = re.search(self._in_text, fold(near))
            own_length = len(" ".join(lines[at].split()))
            if is_likely and (spans := _Folded(near).whole_words(self._in_text, own_length)):
                return self._in_own_record(text, name, at) or _around(near, spans)
        return []

    def description(self, text: str) -> Pieces:
        """Return the pieces of a file's description, or of the part around its first match."""
        folded = _Folded(text)
        spans = folded.whole_words(self._in_text, len(text)) if self._in_text else []
        for term in self._texts:
            if term.described_except is not None and not term.is_glob:
                spans += folded.word_starts(term.folded)
        return _around(text, sorted(spans))

    def _in_own_record(self, text: str, name: str, line: int) -> Pieces:
        """Return a match in an index with the name that it describes, and with no other."""
        for record in described(text, name):
            if line in record.lines:
                whole = f"{record.name} {record.description}"
                spans = _Folded(whole).whole_words(self._in_text, len(whole))
                return _around(whole, spans) if spans else []
        return []

    def split(self, path: str) -> tuple[Pieces, Pieces]:
        """Return the pieces of its folder, with the last slash, and those of its name."""
        folded = _Folded(path)
        is_marked = [False] * len(path)
        for start, end in itertools.chain(*map(folded.spans, self._texts)):
            first, last = folded.unfolded(start), folded.unfolded(end - 1)
            is_marked[first : last + 1] = [True] * (last + 1 - first)
        at = path.rfind("/") + 1
        return _pieces(path[:at], is_marked[:at]), _pieces(path[at:], is_marked[at:])


def _pieces(text: str, is_marked: list[bool]) -> Pieces:
    runs = itertools.groupby(zip(text, is_marked, strict=True), key=lambda pair: pair[1])
    return [("".join(character for character, _ in run), marked) for marked, run in runs]


def _around(text: str, spans: list[_Span]) -> Pieces:
    is_cut = spans and spans[0][1] > _SNIPPET_LENGTH * 2 // 3 and len(text) > _SNIPPET_LENGTH
    first = max(spans[0][0] - _SNIPPET_LENGTH // 3, 0) if is_cut else 0
    places = range(first, min(first + _SNIPPET_LENGTH, len(text)))
    is_marked = [any(start <= at < end for start, end in spans[:20]) for at in places]
    return _pieces(text[places.start : places.stop], is_marked)


class _Folded:
    def __init__(self, path: str) -> None:
        characters = list(map(fold, path))
        self._path, self._text = path, "".join(characters)
        self._ends = list(itertools.accumulate(map(len, characters)))
        self._name_at = self._ends[path.rfind("/")] if "/" in path else 0

    def unfolded(self, at: int) -> int:
        return bisect.bisect_right(self._ends, at)

    def spans(self, term: Text) -> Iterator[_Span]:
        if term.is_glob:
            yield from self._pieces_of_glob(term)
            return
        for start, end in self._found(re.escape(term.folded)):
            if self._may_match(term, start, end):
                yield start, end
        if term.place == "anywhere":
            joined = separators.joined(term.folded) if term.is_loose else None
            if joined:
                loose = self._found(r"(?:[^\w/]|_)*".join(map(re.escape, joined)))
                yield from (span for span in loose if self._is_between_words(span[0]))
            spellings = pinyin.mixed_spellings(joined or "")
            yield from self._as_pinyin([joined or term.folded, *spellings])

    def whole_words(self, pattern: str, first_before: int) -> list[_Span]:
        """Return where it matches in the text as it was, if the first match begins so soon."""
        found = (span for span in self._found(pattern) if all(map(self._is_between_words, span)))
        spans = [(self.unfolded(start), self.unfolded(end - 1) + 1) for start, end in found]
        return spans if spans and spans[0][0] < first_before else []

    def word_starts(self, folded: str) -> list[_Span]:
        """Return where it begins a word, in the text as it was."""
        found = (span for span in self._found(re.escape(folded)) if self._is_between_words(span[0]))
        whole = (
            span for span in found if may_start_a_word(folded) or self._is_between_words(span[1])
        )
        return [(self.unfolded(start), self.unfolded(end - 1) + 1) for start, end in whole]

    def _found(self, pattern: str) -> Iterator[_Span]:
        return (found.span() for found in re.finditer(pattern, self._text))

    def _may_match(self, term: Text, start: int, end: int) -> bool:
        is_in_name = start >= self._name_at
        is_words = self._is_between_words(start) and self._is_between_words(end)
        if term.place == "word":
            return is_words
        if term.place == "path":
            return not is_in_name
        return is_in_name or term.spans_folders or (term.place == "anywhere" and is_words)

    def _is_between_words(self, at: int) -> bool:
        if not 0 < at < len(self._text):
            return True
        pair = self._path[self.unfolded(at - 1)] + self._path[self.unfolded(at)]
        after = self._path[self.unfolded(at) + 1 :][:1]
        is_new_case = pair[1].isupper() and (pair[0].islower() or after.islower())
        is_of_cased_letters = all(each.islower() or each.isupper() for each in pair)
        return not (pair.isdigit() or (is_of_cased_letters and not is_new_case))

    def _pieces_of_glob(self, term: Text) -> Iterator[_Span]:
        start, glob = self._name_at, term.folded
        if term.spans_folders:
            start, glob = 0, globs.ANY_RUN + glob + globs.ANY_RUN
        if found := globs.matcher_of(glob)(self._text[start:]):
            spans = map(found.span, range(1, found.re.groups + 1))
            yield from ((start + first, start + end) for first, end in spans if end > first)

    def _as_pinyin(self, terms: list[str]) -> Iterator[_Span]:
        spelled = list(filter(pinyin.could_be_pinyin, terms))
        for spans, syllables in pinyin.spellings(self._text) if spelled else ():
            letters = "".join(syllables)
            starts = list(itertools.accumulate(map(len, syllables), initial=0))
            for (first, start), term in itertools.product(enumerate(starts), spelled):
                if letters.startswith(term, start):
                    last = bisect.bisect_left(starts, start + len(term)) - 1
                    yield spans[first][0], spans[last][1]
