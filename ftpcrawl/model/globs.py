"""Globs of paths to leave out or to take, as people type and paste them.

`*` and `?` stay within a name, and `**` does not. A glob that begins with a slash matches from
the root, and any other matches the end of a path. What is below a match goes with it.
"""

import re
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from urllib.parse import quote, unquote

from ftpcrawl.model.names import LEGACY_CHARSETS, decode
from ftpcrawl.model.paths import ROOT, outermost, quote_path

_TOKEN = re.compile(r"\*\*/|\*+|\?|\[!?[^\]/]+\]|[/\\]+|[^*?\[/\\]+|\[")
_PATTERNS = {"**/": "(?:.*/)?", "*": "[^/]*", "?": "[^/]"}
_SPANS_NAMES = re.compile(r"\*\*|\\|%2[fF]")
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
        self._search = _searcher(f"(?:{choices})(?:/|$)", charset)
        is_of_one_depth = all(_is_from_the_root(g) and "**" not in g for g in globs)
        self._depths = {len(re.findall("[^/]+", g)) for g in globs} if is_of_one_depth else None

    def __call__(self, path: bytes) -> str | None:
        found = self._search(path)
        return found and self._globs[(found.lastindex or 1) - 1]

    def may_match_in(self, folder: bytes) -> bool:
        """Return False if no entry of this folder can match unless the folder itself does."""
        return self._depths is None or folder.rstrip(b"/").count(b"/") + 1 in self._depths


class Inclusion:
    """The paths that match some glob, and the folders on the way to them."""

    def __init__(
        self, globs: Sequence[str], charset: str = "auto", *, follows_links: bool = False
    ) -> None:
        self.globs = globs
        self.follows_links = follows_links  # so a link, too, may be on the way to a match
        self.matches = Exclusion(globs, charset)
        self._each = [Exclusion([glob], charset) for glob in globs]
        self._is_on_the_way = _searcher("|".join(map(_ways, globs)), charset)

    def globs_matching(self, path: bytes) -> list[str]:
        return list(filter(None, [matches(path) for matches in self._each]))

    def covers(self, path: bytes, *, may_be_folder: bool) -> bool:
        return bool(self.matches(path) or (may_be_folder and self._is_on_the_way(path)))


def exclusion(globs: Sequence[str], charset: str = "auto") -> Exclusion | None:
    return Exclusion(globs, charset) if globs else None


def _searcher(pattern: str, charset: str) -> Callable[[bytes], re.Match[str] | None]:
    """Return a search for the pattern in each way that a path can be read."""
    search = re.compile(pattern, re.DOTALL).search
    # A site's charset may not be known yet when its first folders are listed.
    charsets = LEGACY_CHARSETS if charset == "auto" else (charset,)

    def readings(path: bytes) -> Iterator[str]:
        yield _composed(path.decode(errors="surrogateescape"))
        for each in charsets:
            yield _composed(decode(path, each))  # each name by itself, as paths are shown
            yield path.decode(each, "replace")

    return lambda path: (
        search(path.decode())
        if path.isascii()
        else next(filter(None, map(search, readings(path))), None)
    )


def _ways(glob: str) -> str:
    """Return a pattern for the folders that may have a match of the glob somewhere below them."""
    if not _is_from_the_root(glob):
        return "^"
    pattern = ""
    for name in reversed(re.findall("[^/]+", _composed(glob))[:-1] + ["**"] * ("**" in glob)):
        rest = "/.*" if _SPANS_NAMES.search(name) else _translate(f"/{name}")[1:] + pattern
        pattern = f"(?:{rest})?"
    return f"^{pattern}/?$"


def _is_from_the_root(glob: str) -> bool:
    return glob.startswith("/") and not _SPANS_NAMES.search(glob.replace("**", ""))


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
