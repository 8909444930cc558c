"""Match text whose separators were left out or typed differently, as in `ubuntu24.04`.

The index holds a name's tails: its text from the start of each word on, with the first separator
as a mark and the others removed. A term matches if it begins a tail and reaches past the mark.
Matches that stop before the mark are plain substrings, which are found far more cheaply.
"""

import re

from ftpcrawl.catalog.entries.words import UNSPACED

LONGEST = 32  # characters that a term can match
MARK = "|"
_SHORTEST_START = 4  # letters of a folder's word; `iso` is not to find all of `isolinux/`
# `#` and `++` are no separators, or C# and C++ would both be C.
_PART = re.compile(r"(?:[^\W_]+|#|\+\+)+")
_ASCII_PART = re.compile(r"[a-z0-9]+")
_START = re.compile(f"[{UNSPACED}]|[^{UNSPACED}]+")
_UNSPACED = re.compile(f"[{UNSPACED}]")


def parts(folded: str) -> list[str]:
    """Return the text between its separators."""
    is_plain = folded.isascii() and "+" not in folded and "#" not in folded
    return (_ASCII_PART if is_plain else _PART).findall(folded)


def tails(folded: str) -> list[str]:
    """Return the tails of a name. In Chinese, a word may start at any character."""
    found, rest = [], ""
    for part in reversed(parts(folded)):
        if rest and part.isascii():
            found.append(f"{part}{MARK}{rest}"[: LONGEST + 1])
        elif rest:
            starts = (each.start() for each in _START.finditer(part))
            found += [f"{part[start:]}{MARK}{rest}"[: LONGEST + 1] for start in starts]
        rest = (part + rest)[:LONGEST]
    return found


def joined(term: str) -> str | None:
    """Return the term without its separators, or None if it must match as it is typed.

    That is so if a separator at its end may be what is meant, as in `.c`, or if it is so short
    that it would match by chance, as `iso` would in `is_open`.
    """
    each = parts(term)
    text = "".join(each)
    if _UNSPACED.search(text):
        least = 2
    elif each and term.startswith(each[0]) and term.endswith(each[-1]):
        least = 6 if text.isdigit() else 4 if text.isalpha() else 3
    else:
        return None
    return text if least <= len(text) <= LONGEST else None


def tail_starts(text: str) -> list[str]:
    """Return each way that a tail can begin, if it is to match this joined term."""
    return [f"{text[:at]}{MARK}{text[at:]}" for at in range(1, len(text))]


def may_start_a_word(text: str) -> bool:
    """True if it also matches the start of a word in a folder or a description."""
    return len(text) >= _SHORTEST_START and text.isalpha()
