"""Globs within a query: `*`, `?`, and classes such as `[1-3]`. Braces have been expanded by now.

Folded text has no control characters, so a folded glob uses those for its wildcards.
"""

import itertools
import re
from collections.abc import Callable

from ftpcrawl.search.query.folding import fold

ANY_RUN, ANY_ONE = "\x02", "\x03"
# A class is one of the first two, then the ends of each of its ranges, and then the third.
_ONE_OF, _NONE_OF, _END = "\x04", "\x05", "\x06"
_CLASS = f"[{_ONE_OF}{_NONE_OF}][^{_END}]*{_END}"
_WILDCARD = re.compile(f"[{ANY_RUN}{ANY_ONE}]|{_CLASS}")
_TOKEN = re.compile(f"{_CLASS}|.", re.DOTALL)
_TYPED_CLASS = r"\[[!^]?[^\[\]/]+\]"
# It has a wildcard beside it or is a range, or else is not first, as `[WEB-DL]` is in a name.
_HINT_OF_A_CLASS = re.compile(r"[*?].*\]|\[.*[*?]|\[[!^]?(?:\w-\w)+\]|.\[[^\]]{2,}\]")


def folded_readings(typed: str) -> list[str]:
    """Return the text with its brackets as themselves, and then as classes if they may be that."""
    plain = _folded(typed, "([*?])")
    # Names such as `[1080p] Film` and `file[2].txt` are far more common than such classes.
    if not _HINT_OF_A_CLASS.search(typed):
        return [plain]
    return list(dict.fromkeys([plain, _folded(typed, f"([*?]|{_TYPED_CLASS})")]))


def _folded(typed: str, wildcards: str) -> str:
    pieces = re.split(wildcards, typed)
    pieces[0::2] = map(fold, pieces[0::2])
    pieces[1::2] = ({"*": ANY_RUN, "?": ANY_ONE}.get(each) or _class(each) for each in pieces[1::2])
    return re.sub(f"{ANY_RUN}+", ANY_RUN, "".join(pieces))


def _class(typed: str) -> str:
    is_negated = typed[1] in "!^" and len(typed) > 3
    inner = typed[2:-1] if is_negated else typed[1:-1]
    members = re.findall("(?s)(.)(?:-(.))?", inner)
    ranges = [fold(low) + fold(high or low) for low, high in members]
    if not all(len(ends) == 2 and " " < ends[0] <= ends[1] for ends in ranges):
        return fold(typed)
    return (_NONE_OF if is_negated else _ONE_OF) + "".join(ranges) + _END


def is_glob(folded: str) -> bool:
    return not folded.isprintable() and bool(_WILDCARD.search(folded))


def runs(glob: str) -> list[str]:
    """Return the plain text between its wildcards."""
    return _WILDCARD.split(glob)


def without_classes(glob: str) -> str:
    """Return a glob that takes any character where this one has a class."""
    return re.sub(_CLASS, ANY_ONE, glob)


def backwards(glob: str) -> str:
    return "".join(reversed(_TOKEN.findall(glob)))


def regex_of(glob: str) -> str:
    """Return a pattern that both Python and tantivy read."""
    return "".join(map(_regex_of_token, _TOKEN.findall(glob)))


def _regex_of_token(token: str) -> str:
    if len(token) > 1:
        ends = iter(map(_escaped, token[1:-1]))
        ranges = "".join(itertools.starmap("{}-{}".format, zip(ends, ends, strict=True)))
        return f"[^{ranges}]" if token[0] == _NONE_OF else f"[{ranges}]"
    return {ANY_RUN: ".*", ANY_ONE: "."}.get(token) or _escaped(token)


def _escaped(character: str) -> str:
    return character if character.isalnum() else f"\\U{ord(character):08x}"


def matcher_of(glob: str) -> Callable[[str], re.Match[str] | None]:
    """Return a test of a whole text, with a group for each piece between stars."""
    first, *others = (f"({regex_of(piece)})" for piece in glob.split(ANY_RUN))
    # Each piece is taken where it first fits, so that no text makes it slow.
    middle = "".join(f"(?>.*?{piece})" for piece in others[:-1])
    return re.compile(first + middle + (f".*{others[-1]}" if others else "")).fullmatch
