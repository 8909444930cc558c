"""Judge which legacy charset a few short names are in, where chardet has too little to go on.

A reading has a cost: about how surprising its characters are, in nats. The cheapest is believed.
The costs are in coarse steps, and tests/model/test_names.py has the names that they must get right.
"""

import codecs
import functools
import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence

from ftpcrawl.model.common_characters import HANGUL, SIMPLIFIED, TRADITIONAL

Choices = Mapping[str, float]  # charsets, each with the cost of supposing it at all

DOUBLE_BYTE: Choices = {"gb18030": 0, "big5": 2, "cp932": 1.5, "cp949": 1.5}
COMMON: Choices = {
    **DOUBLE_BYTE,
    "cp1252": 1.5,
    "cp1251": 2.5,
    "cp866": 3,
    "cp1250": 4,
    "koi8-r": 5,
}
_WIDER = {"gbk": "gb18030", "gb2312": "gb18030", "euc_kr": "cp949", "shift_jis": "cp932"}
_OUTLIER = 7  # the cost of supposing that one name is in another charset than those around it
_IMPOSSIBLE = 1e6
_PLAIN, _ODD = 3, 16  # an ASCII character; and one that no name should have
_RUSSIAN = "оеаинтрслвкмдпуяыьгзбчйхжшюцщфэёіъїєў"  # by frequency
_WESTERN_ACCENTS, _EASTERN_ACCENTS = "éèàáíóúüöäñçßãêåøæâôõ", "čřšžěýůłąęśżćńőışğ"
_USUAL_SIGNS = "、。，：；！？（）《》【】「」“”‘’«»—–…·・～　°№"
# The rows of each standard that hold its first level, of the characters in everyday use.
_FIRST_LEVELS = {
    "gb2312": (b"\xb0\xa1", b"\xd7\xf9"),
    "big5": (b"\xa4\x40", b"\xc6\x7e"),
    "shift_jis": (b"\x88\x9f", b"\x98\x72"),
}
_WORDS = re.compile(rb"[^\0-\x3f]*[\x80-\xff][^\0-\x3f]*")  # no charset puts these in a character


def likeliest(names: Sequence[bytes], choices: Choices) -> str:
    """Return the charset that reads most of them best. A few in another one do not sway it."""
    totals = dict(choices)
    for name in names:
        costs = {charset: cost(name, charset) for charset in choices}
        as_outlier = min(costs.values()) + _OUTLIER
        for charset, each in costs.items():
            totals[charset] += min(each, as_outlier)
    return min(totals, key=totals.__getitem__)


def own_charset(name: bytes, usual: str, choices: Choices) -> str:
    """Return the `usual` charset of a name's neighbours, unless another reads it far better."""
    as_usual = cost(name, usual)
    if as_usual <= 4.5 * sum(map(len, _WORDS.findall(name))):  # most names end here
        return usual
    best = min(choices, key=lambda charset: choices[charset] + cost(name, charset))
    return best if choices[best] + cost(name, best) + _OUTLIER < as_usual else usual


def favouring(choices: Choices, charset: str | None, by: float) -> Choices:
    """Return the choices with one that there is some reason to expect, which may be a new one."""
    if not charset:
        return choices
    name = codecs.lookup(charset).name
    name = _WIDER.get(name, name)
    return {**choices, name: choices.get(name, 3) - by}


def reads_all(names: Iterable[bytes], charset: str) -> bool:
    return all(cost(name, charset) < _IMPOSSIBLE for name in names)


def agree(names: Iterable[bytes], one: str, other: str) -> bool:
    return all(name.decode(one, "replace") == name.decode(other, "replace") for name in names)


def reads_nearly_as_well(names: Sequence[bytes], charset: str, best: str) -> bool:
    slack = 1.5 * sum(byte > 0x7F for name in names for byte in name)
    return sum(cost(name, charset) - cost(name, best) for name in names) <= slack


def is_single_byte(charset: str) -> bool:
    return len(b"\xe0\xe0".decode(charset, "replace")) == 2


def is_everyday_chinese(raw: bytes) -> bool:
    """True if the bytes are GBK, with no characters but those of GB 2312 and Big5's first level."""
    try:
        text = raw.decode("gbk")
    except UnicodeDecodeError:
        return False
    return all(_encoded(each, "gb2312") or _is_first_level(each, "big5") for each in text)


@functools.lru_cache(4096)
def cost(name: bytes, charset: str) -> float:
    try:
        name.decode(charset)
    except UnicodeDecodeError:
        return _IMPOSSIBLE
    return sum(
        _word_cost(word.decode(charset, "replace"), charset) for word in _WORDS.findall(name)
    )


def _word_cost(word: str, charset: str) -> float:
    total, before, script_before = 0.0, " ", ""
    for character in word:
        script, own = _character_cost(character, charset)
        total += own
        if {script, script_before} == {"CJK", "LATIN"}:  # as in C语言
            total += 3 if before.islower() or character.islower() else 2
        elif script and script_before and script != script_before:
            total += 7
        elif script == script_before == "LATIN" and min(before, character) > "\x7f":
            total += 2.5  # accented letters seldom meet
        if character == "ß" and before not in "aeiouäöü":  # in CP437, the byte of á in CP1252
            total += 5
        if not (before + character).isascii() and character.isupper():
            total += 6 if before.islower() else 0.7
        before, script_before = character, script
    return total


@functools.lru_cache(2**16)
def _character_cost(character: str, charset: str) -> tuple[str, float]:
    """Return its script, which is empty if it is no letter, and its cost."""
    width = len(character.encode(charset, "replace"))
    if character.isascii():
        return ("LATIN", _PLAIN) if character.isalpha() else ("", _PLAIN + 2)
    if character in _USUAL_SIGNS:
        return "", 8 if width > 1 else 9
    if unicodedata.category(character)[0] not in "LM":
        return "", _ODD if width > 1 or not character.isprintable() else 11
    if width > 1:
        return "CJK", _double_byte_cost(character, charset)
    script, lower = unicodedata.name(character, "").partition(" ")[0], character.lower()
    if script == "LATIN":
        is_western = charset in ("cp1252", "cp437", "cp850")
        is_usual = lower in _WESTERN_ACCENTS or (lower in _EASTERN_ACCENTS and not is_western)
        return script, 4.5 if is_usual else 7
    if script == "CYRILLIC":
        return script, 2.3 + 0.1 * _RUSSIAN.index(lower) if lower in _RUSSIAN else 8
    if script in ("GREEK", "HEBREW", "ARABIC", "THAI"):
        return script, 3.1
    return script, 6.5 if script == "HALFWIDTH" else 11


def _double_byte_cost(character: str, charset: str) -> float:
    if "가" <= character <= "힣":
        if character in HANGUL:
            return 5.8
        return 10.5 if len(_encoded(character, "euc-kr")) == 2 else _ODD
    is_japanese = bool(re.search("932|jis|jp", charset))
    if "ぁ" <= character <= "ヾ":
        return 5 if is_japanese else 11
    if re.search("949|kr", charset) or not "一" <= character <= "鿿":
        return 13
    standard = "big5" if re.search("big5|950", charset) else "gb2312"
    if is_japanese:
        standard = "shift_jis"
    if _is_first_level(character, standard):
        if character in SIMPLIFIED or character in TRADITIONAL:
            return 6.5
        return 8.5 if is_japanese else 9.5
    if standard == "gb2312" and _is_first_level(character, "big5"):  # GBK has those too
        return 9 if character in TRADITIONAL else 12
    return 13 if _encoded(character, standard) else _ODD


def _is_first_level(character: str, standard: str) -> bool:
    first, last = _FIRST_LEVELS[standard]
    return first <= _encoded(character, standard) <= last


def _encoded(character: str, charset: str) -> bytes:
    return character.encode(charset, "ignore")
