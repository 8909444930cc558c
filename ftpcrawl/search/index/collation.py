"""The key that sorts folded names as people do: numbers by value, and Chinese by pinyin."""

import re

from ftpcrawl.search.query import pinyin

_NUMERALS = dict(zip("零〇一二两三四五六七八九", (0, 0, 1, 2, 2, 3, 4, 5, 6, 7, 8, 9), strict=True))
_UNITS = {"十": 10, "百": 100, "千": 1_000}
_ORDINAL = re.compile(f"(?<=第)[{''.join([*_NUMERALS, *_UNITS])}]{{1,8}}")
_HAN = re.compile(f"[{pinyin.HAN}]+")
_NUMBER = re.compile("([0-9]+)")
# A number follows a 0 and a control character, which rises with its length.
_LENGTHS = [f"0{chr(code)}" for code in range(1, 32)]
_LENGTH = re.compile("0[\x01-\x1f]")
_AFTER_LETTERS = "\u3400"
_NAME_FOLLOWS = "\0"


def sort_key(name: str) -> str:
    """Return a key from which `name_of` has the name again."""
    text = name
    if not name.isascii():
        text = _HAN.sub(_by_sound, _ORDINAL.sub(_as_digits, name))
    pieces, is_reversible = _NUMBER.split(text), text == name
    for at in range(1, len(pieces), 2):
        digits = pieces[at].lstrip("0") or "0"
        is_reversible &= digits == pieces[at]
        pieces[at] = _LENGTHS[min(len(digits), len(_LENGTHS)) - 1] + digits
    key = "".join(pieces)
    return key if is_reversible else key + _NAME_FOLLOWS + name


def name_of(key: str) -> str:
    return _LENGTH.sub("", key.rpartition(_NAME_FOLLOWS)[2])


def _by_sound(run: re.Match[str]) -> str:
    pairs = zip(pinyin.read(run[0]), run[0], strict=True)
    return "".join(f"{_AFTER_LETTERS}{syllable} {character}" for syllable, character in pairs)


def _as_digits(numerals: re.Match[str]) -> str:
    """Return 12 for the 十二 of 第十二章, and for 一二 too."""
    total = digits = 0
    for each in numerals[0]:
        if each in _UNITS:
            total, digits = total + (digits or 1) * _UNITS[each], 0
        else:
            digits = 10 * digits + _NUMERALS[each]
    return str(total + digits)
