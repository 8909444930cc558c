"""Fold text, so that case, accents, width and traditional Chinese forms do not matter.

After composition each character is folded by itself. Converting Chinese by phrases would read
better, but then a piece of a name would not always fold to a piece of the folded name.
Folded text has no control characters, so patterns and the index use those as marks.
"""

import functools
import unicodedata
from collections.abc import Callable

import tantivy

from ftpcrawl.catalog.entries.words import without_accents

_FIRST_HAN = "\u3400"


def fold(text: str) -> str:
    if text.isascii() and text.isprintable():
        return text.lower()
    return unicodedata.normalize("NFKC", text).translate(_TABLE)


class _Table(dict[int, str]):
    def __missing__(self, code: int) -> str:
        character = chr(code)
        if character.isspace() or unicodedata.category(character) == "Cc":
            folded = " "
        elif character >= _FIRST_HAN and unicodedata.category(character) == "Lo":
            folded = _simplifier()(_simplifier()(character))  # a few results have a simpler form
        else:
            # The filter knows letters that have no separate accent, such as ø and ł.
            folded = "".join(_latin().analyze(without_accents(character.casefold()))).lower()
        self[code] = folded
        return folded


_TABLE = _Table()


@functools.cache
def _simplifier() -> Callable[[str], str]:
    import opencc

    convert: Callable[[str], str] = opencc.OpenCC("t2s").convert
    return convert


@functools.cache
def _latin() -> tantivy.TextAnalyzer:
    builder = tantivy.TextAnalyzerBuilder(tantivy.Tokenizer.raw())
    return builder.filter(tantivy.Filter.ascii_fold()).build()
