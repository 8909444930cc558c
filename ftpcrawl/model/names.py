"""Names are bytes. These functions give them as text, for display and search only."""

import contextlib
import re
import unicodedata
from collections.abc import Iterable, Sequence

LEGACY_CHARSETS = ("gb18030", "big5", "cp932", "euc-kr", "cp1251", "koi8-r", "cp1252", "cp1250")
_SAMPLE_NAMES = 64
_SHOWN_CHARACTERS = 300
_ONE_ALPHABET = ("cp1252", "cp1250", "cp1251", "cp1253", "cp1254", "cp1255", "cp1256", "cp1257")
# Control characters, and the marks that reorder or break a line, and what XML cannot hold.
_UNPRINTABLE = re.compile("[\0-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ufffe\uffff]")


def is_utf8(raw: bytes) -> bool:
    """Whether a name, or every name in a path, is beyond doubt in UTF-8."""
    if raw.isascii():
        return True
    if b"/" in raw:
        return all(map(is_utf8, raw.split(b"/")))
    try:
        text = raw.decode()
    except UnicodeDecodeError:
        return False
    if max(text) > "\u07ff":
        return True
    # Short GBK names can be valid UTF-8 by chance: 图片 reads as ͼƬ, which no alphabet spells.
    for alphabet in _ONE_ALPHABET:
        with contextlib.suppress(UnicodeEncodeError):
            return bool(text.encode(alphabet))
    return False


def decode(raw: bytes, charset: str | None) -> str:
    """A name or a path as text. One site may mix UTF-8 with its legacy `charset`."""
    if not charset or is_utf8(raw):
        return raw.decode(errors="replace")
    if b"/" in raw:
        return "/".join(decode(name, charset) for name in raw.split(b"/"))
    return raw.decode(charset, "replace")


def spellings(typed: bytes, charsets: Iterable[str]) -> dict[bytes, str | None]:
    """Return what a name that was typed as text may be on the server, with the charset of each."""
    found: dict[bytes, str | None] = {typed: None}
    with contextlib.suppress(UnicodeError):
        text = typed.decode()
        for form in ("NFC", "NFD"):  # macOS stores accents apart from their letters
            found.setdefault(unicodedata.normalize(form, text).encode(), None)
        for charset in charsets:
            with contextlib.suppress(UnicodeError):
                found.setdefault(unicodedata.normalize("NFC", text).encode(charset), charset)
    return found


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
        self._guessed_from = 0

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
        if self.hint:
            with contextlib.suppress(UnicodeError):
                b"\n".join(self.sample).decode(self.hint)
                return self.hint
        if self._guessed_from != len(self.sample):
            import chardet

            found = chardet.detect(
                b"\n".join(self.sample), encoding_era=chardet.EncodingEra.MODERN_WEB
            )
            self._guess = (found["encoding"] or "cp1252").lower()
            self._guessed_from = len(self.sample)
        return self._guess
