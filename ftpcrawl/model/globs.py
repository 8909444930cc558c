"""Globs of paths to leave out, as people type and paste them.

`*` and `?` stay within a name, and `**` does not. A glob that begins with a slash matches from
the root, and any other matches the end of a path. What is below a match is left out with it.
"""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from urllib.parse import quote, unquote

from ftpcrawl.model.names import LEGACY_CHARSETS, decode
from ftpcrawl.model.paths import ROOT, outermost, quote_path

_TOKEN = re.compile(r"\*\*/|\*+|\?|\[!?[^\]/]+\]|[/\\]+|[^*?\[/\\]+|\[")
_PATTERNS = {"**/": "(?:.*/)?", "*": "[^/]*", "?": "[^/]"}
# A comma and a space between plain words, as in `Smith, John`.
_PROSE = r"(?:[^,\n]*/)?[^,\n*?/]+(?:, [^\s,*?/\\.][^,\n*?/]*(?:/[^,\n]*)?)+(?=[,\n]|$)"


def split_globs(text: str) -> list[str]:
    """Split a list of globs at its commas and line breaks. `\\,` is a comma in a name.

    A comma that reads as part of a name stays in a path from the root. Elsewhere both readings are
    kept, since the wrong one would leave something in that was meant to be out.
    """
    text = re.sub("[\udc80-\udcff]", lambda raw: quote(raw[0], errors="surrogateescape"), text)
    text, globs = text.replace("\\,", "\0"), []
    for found in re.finditer(rf"{_PROSE}|[^,\n]+", text):
        globs.append(whole := found[0].strip())
        if "," in whole and not whole.startswith(("/", "./")):
            globs += whole.split(",")
    return [glob.strip().replace("\0", ",") for glob in globs if glob.strip()]


def join_globs(globs: Sequence[str]) -> str:
    """Return the text that `split_globs` reads as these globs."""
    return ",".join(glob.replace(",", "\\,") for glob in globs)


def anchored(globs: Sequence[str], starts: Sequence[bytes]) -> list[str]:
    """Read each `./name` from every outermost start directory."""
    tops = [quote_path(start).rstrip("/") for start in outermost(starts) or [ROOT]]
    read = ([top + g[1:] for top in tops] if g.startswith(("./", ".\\")) else [g] for g in globs)
    return list(dict.fromkeys(glob for each in read for glob in each))


class Exclusion:
    """Called with a path, it returns the glob that leaves it out, if any does."""

    def __init__(self, globs: Sequence[str], charset: str) -> None:
        self._globs = globs
        choices = "|".join(f"({_translate(glob)})" for glob in globs)
        self._search = re.compile(f"(?:{choices})(?:/|$)", re.DOTALL).search
        # A site's charset may not be known yet when its first folders are listed.
        self._charsets = LEGACY_CHARSETS if charset == "auto" else (charset,)
        is_of_one_depth = all(
            g.startswith("/") and not re.search(r"\*\*|\\|%2[fF]", g) for g in globs
        )
        self._depths = {len(re.findall("[^/]+", g)) for g in globs} if is_of_one_depth else None

    def __call__(self, path: bytes) -> str | None:
        if path.isascii():
            found = self._search(path.decode())
        else:
            found = next(filter(None, map(self._search, self._readings(path))), None)
        return found and self._globs[(found.lastindex or 1) - 1]

    def may_match_in(self, folder: bytes) -> bool:
        """Return False if no entry of this folder can match unless the folder itself does."""
        return self._depths is None or folder.rstrip(b"/").count(b"/") + 1 in self._depths

    def _readings(self, path: bytes) -> Iterator[str]:
        yield _composed(path.decode(errors="surrogateescape"))
        for charset in self._charsets:
            yield _composed(decode(path, charset))  # each name by itself, as paths are shown
            yield path.decode(charset, "replace")


def exclusion(globs: Sequence[str], charset: str = "auto") -> Exclusion | None:
    return Exclusion(globs, charset) if globs else None


def _composed(text: str) -> str:
    return unicodedata.normalize("NFC", text)


def _translate(glob: str) -> str:
    start = "^/" if glob.startswith(("/", "\\")) else "/"
    tokens = _TOKEN.findall(re.sub(r"^(?:\*+/)+", "", _composed(glob)).strip("/\\"))
    return start + "".join(map(_translate_token, tokens))


def _translate_token(token: str) -> str:
    if token in _PATTERNS:
        return _PATTERNS[token]
    if token.startswith("**"):
        return ".*"
    if token[0] in "/\\":  # a Windows user's separator may also be part of a name
        return r"[/\\]+" if "\\" in token else "/"
    if token[0] != "[" or len(token) == 1:  # it may have been copied from a URL
        readings = {token, _composed(unquote(token, errors="surrogateescape"))}
        return f"(?:{'|'.join(map(re.escape, sorted(readings)))})"
    # A folder may well be named `[2020]`, so the brackets also match themselves.
    members = re.sub(r"(\w)\\-(\w)", _range, re.escape(token[1:-1].removeprefix("!") or "!"))
    return f"(?:{re.escape(token)}|[{'^/' if token[1] == '!' else ''}{members}])"


def _range(ends: re.Match[str]) -> str:
    return f"{ends[1]}-{ends[2]}" if ends[1] <= ends[2] else ends[0]
