"""Names are bytes. These functions give them as text, for display and search only."""

import contextlib
import functools
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence

from ftpcrawl.model import charsets

_USUAL_CHARSETS = ("gb18030", "big5", "cp932", "cp949", "cp1251", "koi8-r", "cp1252", "cp1250")
_RARER_CHARSETS = (
    *("cp866", "koi8-u", "euc-jp", "big5hkscs", "cp874", "iso8859-2", "iso8859-7"),
    *("cp1253", "cp1254", "cp1255", "cp1256", "cp1257"),
)
LEGACY_CHARSETS = _USUAL_CHARSETS + _RARER_CHARSETS
_SAMPLE_NAMES = 64
_SHOWN_CHARACTERS = 300
_CODE_PAGES = ("cp1252", "cp1250", "cp1251", "cp1253", "cp1254", "cp1255", "cp1256", "cp1257")
_WORD = re.compile("[A-Za-z\x80-\U0010ffff]+")
# Words in the letters of living languages, which no one code page has.
_SPELLED = re.compile(
    "(?=.*[A-Za-zđĐ])[A-Za-zÀ-ıĴ-ľŁ-žƠơƯưǍ-ǜȘ-țəʻʼḀ-ỹ°²³µ]+"
    "|[А-џҐ-ӹ]?[а-џґғҗҙқҡңҫҳҷүұһӑӗәӣөӯӳ]{3,}"
    "|[Ա-Ֆ]?[ա-և]{3,}"  # Armenian
    "|[\u0621-\u06d3]{3,}"  # Arabic, with the letters of Persian, Urdu and Uyghur
)
# Control characters, and the marks that reorder or break a line, and what XML cannot hold.
_UNPRINTABLE = re.compile("[\0-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ufffe\uffff]")


def is_utf8(raw: bytes) -> bool:
    """True if a name, or every name in a path, is to be read as UTF-8 whatever its site has."""
    if raw.isascii():
        return True
    if b"/" in raw:
        return all(map(is_utf8, raw.split(b"/")))
    try:
        text = raw.decode()
    except UnicodeDecodeError:
        return False
    if max(text) > "\u07ff" or _fits_one_code_page(text):
        return True
    # Short GBK names can be valid UTF-8 by chance: 图片 reads as ͼƬ, which no language spells.
    words = _WORD.findall(composed(text))
    return not charsets.is_everyday_chinese(raw) or all(map(_is_spelled, words))


def _fits_one_code_page(text: str) -> bool:
    return any(len(text.encode(each, "ignore")) == len(text) for each in _CODE_PAGES)


def _is_spelled(word: str) -> bool:
    return _fits_one_code_page(word) or bool(_SPELLED.fullmatch(word))


def decode(raw: bytes, charset: str | None) -> str:
    """A name or a path as text. One site may mix UTF-8 with its legacy `charset`."""
    if not charset or is_utf8(raw):
        return raw.decode(errors="replace")
    if b"/" in raw:
        return "/".join(decode(name, charset) for name in raw.split(b"/"))
    return raw.decode(charset, "replace")


def spellings(typed: bytes, choices: Iterable[str]) -> dict[bytes, str | None]:
    """Return what a name that was typed as text may be on the server, with the charset of each."""
    found: dict[bytes, str | None] = {typed: None}
    with contextlib.suppress(UnicodeError):
        text = typed.decode()
        for form in ("NFC", "NFD"):  # macOS stores accents apart from their letters
            found.setdefault(unicodedata.normalize(form, text).encode(), None)
        for charset in choices:
            with contextlib.suppress(UnicodeError):
                found.setdefault(composed(text).encode(charset), charset)
    return found


def charsets_for(text: str) -> list[str]:
    """Return the legacy charsets in which to look for text. A rare one must have some of it."""
    letters = re.sub("[\0-\x7f]", "", text)
    return [*_USUAL_CHARSETS, *(c for c in _RARER_CHARSETS if letters.encode(c, "ignore"))]


def composed(text: str) -> str:
    return unicodedata.normalize("NFC", text)


class NameIndex:
    """Names or paths from one place, among which to find those from another, in any charset."""

    def __init__(self, names: Iterable[bytes], choices: Sequence[str] = LEGACY_CHARSETS) -> None:
        self._choices = choices
        self._names = {name for name in names if not name.isascii()}

    def find(self, name: bytes) -> bytes | None:
        """Return the one with the same bytes, or else the only one that can be the same text."""
        if name in self._names:
            return name
        if name.isascii() or not self._names:
            return None
        found = {each for text in self._readings(name) for each in self._by_text.get(text, ())}
        return found.pop() if len(found) == 1 else None

    @functools.cached_property
    def _by_text(self) -> dict[str, list[bytes]]:
        by_text = defaultdict(list)
        for name in self._names:
            for text in self._readings(name):
                by_text[text].append(name)
        return by_text

    def _readings(self, name: bytes) -> set[str]:
        choices = [None] if is_utf8(name) else [None, *self._choices]
        texts = (decode(name, charset) for charset in choices)
        return {composed(text).replace("\\", "/") for text in texts if "\ufffd" not in text}


def valid_text(text: str) -> str:
    """Return it with `?` for each lone surrogate, such as a command line makes of a stray byte."""
    return text.encode(errors="replace").decode()


def printable(text: str) -> str:
    """Text that cannot drive a terminal or break a row."""
    if text.isprintable():
        return text
    return _UNPRINTABLE.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def shown(text: bytes) -> str:
    """Return what a server said as one short line that is safe to print."""
    return printable(" ".join(text[:4096].decode(errors="replace").split()))[:_SHOWN_CHARACTERS]


class CharsetGuess:
    """A site's legacy charset, from a sample of its names that are not UTF-8."""

    def __init__(self, sample: Sequence[bytes] = (), hint: str | None = None) -> None:
        self.sample = list(sample)
        self.hint = hint  # a charset in which a name is known, which beats a guess if it fits
        self._guess: str | None = None
        self._guessed_from: tuple[int, str | None] = 0, None

    @property
    def is_settled(self) -> bool:
        return len(self.sample) >= _SAMPLE_NAMES

    def add(self, name: bytes) -> None:
        if not self.is_settled and name not in self.sample:
            try:
                name.decode()
            except UnicodeDecodeError:
                self.sample.append(name)

    @property
    def charset(self) -> str | None:
        if self._guessed_from != (basis := (len(self.sample), self.hint)):
            self._guess, self._guessed_from = _guess(self.sample, self.hint), basis
        return self._guess


def _guess(sample: list[bytes], hint: str | None) -> str | None:
    if not sample:
        return hint
    if hint and charsets.reads_all(sample, hint):
        return hint
    # chardet knows more charsets, but rules one out for a single name that it cannot read.
    usual = charsets.likeliest(sample, charsets.COMMON)
    alike = [name for name in sample if charsets.own_charset(name, usual, charsets.COMMON) == usual]
    found = detected(alike or sample)
    best = charsets.likeliest(sample, charsets.favouring(charsets.COMMON, found, 1))
    # Between alphabets it is the better judge.
    if charsets.is_single_byte(found) and best not in charsets.DOUBLE_BYTE:
        return found if charsets.reads_nearly_as_well(alike, found, best) else best
    return found if charsets.agree(alike, found, best) else best


def detected(names: Sequence[bytes]) -> str:
    """Return the charset that chardet takes them for."""
    import chardet

    found = chardet.detect(b"\n".join(names), encoding_era=chardet.EncodingEra.MODERN_WEB)
    return (found["encoding"] or "cp1252").lower()
