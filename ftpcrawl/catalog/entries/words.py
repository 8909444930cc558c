"""Split names into the words that people search for.

MongoDB's text index splits only at spaces and punctuation: not at underscores, changes of case,
digits, or between Chinese words. So each document has a `words` field that is split here.
"""

import unicodedata
from typing import NamedTuple

import regex

# Han, kana and Hangul, as a class of characters: scripts that do not mark where a word ends.
UNSPACED = (
    "\u1100-\u11ff\u3005\u3007\u3041-\u3096\u309d-\u309f\u30a1-\u30fa\u30fc-\u30ff\u31f0-\u31ff"
    "\u3400-\u4dbf\u4e00-\u9fff\uac00-\ud7ff\uf900-\ufaff\U00020000-\U0003ffff"
)
_UNSPACED_RUN = regex.compile(f"[{UNSPACED}]+")
# From the finest to the coarsest: Annual_ReportB2020 gives annual report b 2020, then reportb,
# then reportb2020, then annual_reportb2020.
_PART = regex.compile(r"\p{Lu}?[\p{Ll}\p{Lm}\p{Lo}\p{Lt}\p{M}]+|\p{Lu}+(?!\p{Ll})|\p{N}+")
_LETTERS = regex.compile(r"[\p{L}\p{M}]+")
_LETTERS_OR_DIGITS = regex.compile(r"[\p{L}\p{M}]+|\p{N}+")
_WORD = regex.compile(r"[\p{L}\p{M}\p{N}]+")
_JOINED = regex.compile(r"[\p{L}\p{M}\p{N}]+(?:_+[\p{L}\p{M}\p{N}]+)+")
_ACCENTS = regex.compile("[\u0300-\u036f]")


class Term(NamedTuple):
    """One thing that a name must have."""

    keys: tuple[str, ...]  # the text index has at least one of these for every such name
    pattern: str  # matches its `words`


def words_of(name: str, ext: str = "") -> str:
    if name.isascii():
        words = _spaced_words(name)
    else:
        name = unicodedata.normalize("NFKC", name)
        spaced = _UNSPACED_RUN.sub(" ", name)
        words = _spaced_words(without_accents(spaced))
        # MongoDB folds a query's accents, but not quite as Unicode does.
        more = _spaced_words(spaced)
        for run in _UNSPACED_RUN.findall(name):
            more += _unspaced_words(run)
        words += [word for word in dict.fromkeys(more) if word not in words]
    if "." in ext:
        words.append(ext)  # for the phrase "fastq.gz"
    return " ".join(words)


def terms_of(query: str) -> list[Term]:
    query = unicodedata.normalize("NFKC", query)
    terms = []
    for word in _WORD.findall(without_accents(_UNSPACED_RUN.sub(" ", query))):
        whole, parts = word.lower(), [part.lower() for part in _PART.findall(word)] or [word]
        keys = tuple(dict.fromkeys([whole, max(parts, key=len)]))
        spellings = "|".join(dict.fromkeys([whole, " ".join(parts)]))
        terms.append(Term(keys, f"(?:^| )(?:{spellings})(?: |$)"))
    for run in _UNSPACED_RUN.findall(query):
        import rjieba

        terms += [Term((word[:2],), word) for word in rjieba.cut(run)]
    return list(dict.fromkeys(terms))


def phrase_pattern(phrase: str) -> str:
    """Matches the `words` of a name that has this phrase's spaced words next to one another."""
    spaced = without_accents(_UNSPACED_RUN.sub(" ", unicodedata.normalize("NFKC", phrase)))
    # A name is also split where its case changes, which the phrase need not follow.
    runs = _LETTERS_OR_DIGITS.findall(spaced.lower())
    parts = " ".join(run if run.isnumeric() else " ?".join(run) for run in runs)
    return f"(?:^| ){parts}(?: |$)" if parts else ""


def _spaced_words(name: str) -> list[str]:
    parts = " ".join(_PART.findall(name)).lower().split()  # in order, for phrases
    lower = name.lower()
    coarser = _WORD.findall(lower)
    if coarser != parts:
        coarser += _LETTERS.findall(lower)
    if "_" in lower:
        coarser += _JOINED.findall(lower)
    if coarser != parts:
        parts += [word for word in dict.fromkeys(coarser) if word not in parts]
    return parts


def _unspaced_words(run: str) -> list[str]:
    """Dictionary words, and every character and pair, since a query may be cut differently."""
    import rjieba

    pairs = [run[index : index + 2] for index in range(len(run) - 1)]
    return [run, *rjieba.cut_for_search(run), *pairs, *run]


def without_accents(text: str) -> str:
    return unicodedata.normalize("NFC", _ACCENTS.sub("", unicodedata.normalize("NFD", text)))
