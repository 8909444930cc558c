"""Globs of paths to leave out or to take, as people type and paste them.

`*` and `?` stay within a name, and `**` does not. A glob that begins with a slash matches from
the root, and any other matches the end of a path. What is below a match goes with it. Braces
and brackets also match themselves.
"""

import itertools
import posixpath
import re
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from urllib.parse import quote, unquote

from ftpcrawl.model import braces
from ftpcrawl.model.names import charsets_for, decode, is_utf8
from ftpcrawl.model.paths import ROOT, Aliases, join, outermost, quote_path

_TOKEN = re.compile(r"\*\*/|\*+|\?|\[!?[^\]/]+\]|[/\\]+|[^*?\[/\\]+|\[")
_PATTERNS = {"**/": "(?:.*/)?", "*": "[^/]*", "?": "[^/]"}
_FROM_A_START = ("./", ".\\")
_SPANS_NAMES = re.compile(r"\*\*|\\|%2[fF]")
# A comma and a space between plain words, as in `Smith, John`.
_PROSE = r"(?:[^,\n]*/)?[^,\n*?/]+(?:, [^\s,*?/\\.][^,\n*?/]*(?:/[^,\n]*)?)+(?=[,\n]|$)"


def parse_globs(text: str) -> list[str]:
    """Return the globs of a list that a person has typed, or raise ValueError with what is due."""
    globs = split_globs(text)
    if any(map(braces.has_too_many, globs)):
        raise ValueError(f"globs whose braces stand for at most {braces.MOST_READINGS:,} patterns")
    return globs


def split_globs(text: str) -> list[str]:
    """Split a list of globs at its line breaks, and at its commas that are not between braces.

    `\\,` is a comma in a name. A comma after a space always separates.
    """
    parts = re.split(r"(\n| ,)", text)
    return split_at_every_comma("".join(map(_with_braced_commas_escaped, parts)))


def split_at_every_comma(text: str) -> list[str]:
    """Split a list as it was read before globs had braces.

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


def _with_braced_commas_escaped(text: str) -> str:
    characters = list(text)
    for pair in braces.pairs(text):
        for at in pair.commas:
            if text[at - 1] != "\\":
                characters[at] = "\\,"
    return "".join(characters)


def join_globs(globs: Sequence[str], *, escapes_every_comma: bool = False) -> str:
    """Return the text that `split_globs` reads as these globs."""
    text, separator = "", ""
    for glob in globs:
        written = glob.replace(",", "\\,")
        if not escapes_every_comma and _with_braced_commas_escaped(glob) == written:
            written = written if " ," in glob else glob
        text += separator + written
        # An open brace or a backslash would take a bare comma for its own.
        is_left_open = glob.count("{") > len(braces.pairs(glob)) or glob.endswith("\\")
        separator = " ," if is_left_open else ","
    return text


def anchored(globs: Sequence[str], starts: Sequence[bytes]) -> list[str]:
    """Read each `./name` from every outermost start directory."""
    tops = [quote_path(start).rstrip("/") for start in outermost(starts) or [ROOT]]
    found = []
    for glob in globs:
        relative = [glob]
        if not glob.startswith(_FROM_A_START):
            found.append(glob)
            relative = [each for each in braces.readings(glob) if each.startswith(_FROM_A_START)]
        found += [top + each[1:] for each in relative for top in tops]
    return list(dict.fromkeys(found))


class Exclusion:
    """Called with a path, it returns the glob that leaves it out, if any does.

    What is left out under one of its paths is left out under each that leads there through links.
    A link to it is not itself left out.
    """

    def __init__(self, globs: Sequence[str], charset: str, aliases: Aliases | None = None) -> None:
        self._globs, self._aliases = globs, aliases
        readings = list(map(braces.readings, globs))
        choices = "|".join(f"({'|'.join(map(_translate, each))})" for each in readings)
        self._search = _searcher(f"(?:{choices})(?:/|$)", charset)
        plain = list(itertools.chain(*readings))
        is_of_one_depth = all(_is_from_the_root(g) and "**" not in g for g in plain)
        self._depths = {len(re.findall("[^/]+", g)) for g in plain} if is_of_one_depth else None

    def __call__(self, path: bytes) -> str | None:
        found = self._search(path)
        if self._aliases and not found:
            folder, name = posixpath.split(path)
            others = (join(each, name) for each in self._aliases.of(folder))
            found = next(filter(None, map(self._search, others)), None)
        return found and self._globs[(found.lastindex or 1) - 1]

    def covers_contents(self, folder: bytes) -> bool:
        """Return whether the folder is left out or, if it is a link, what it leads to."""
        others = self._aliases.of(folder) if self._aliases else []
        return any(map(self._search, [folder, *others]))

    def may_match_in(self, folder: bytes) -> bool:
        """Return False if no entry of this folder can match unless the folder itself does."""
        if self._depths is None or self._aliases:
            return True
        return folder.rstrip(b"/").count(b"/") + 1 in self._depths


class Inclusion:
    """The paths that match some glob, and the folders on the way to them."""

    def __init__(
        self, globs: Sequence[str], charset: str = "auto", *, follows_links: bool = False
    ) -> None:
        self.globs = globs
        self.follows_links = follows_links  # so a link, too, may be on the way to a match
        self.matches = Exclusion(globs, charset)
        self._each = [Exclusion([glob], charset) for glob in globs]
        plain = (each for glob in globs for each in _readings_to_walk(glob))
        self._is_on_the_way = _searcher("|".join(dict.fromkeys(map(_ways, plain))), charset)

    def globs_matching(self, path: bytes) -> list[str]:
        return list(filter(None, [matches(path) for matches in self._each]))

    def covers(self, path: bytes, *, may_be_folder: bool) -> bool:
        return bool(self.matches(path) or (may_be_folder and self._is_on_the_way(path)))


def exclusion(
    globs: Sequence[str], charset: str = "auto", aliases: Aliases | None = None
) -> Exclusion | None:
    return Exclusion(globs, charset, aliases) if globs else None


def _searcher(pattern: str, charset: str) -> Callable[[bytes], re.Match[str] | None]:
    """Return a search for the pattern in each way that a path can be read."""
    search = re.compile(pattern, re.DOTALL).search
    # A site's charset may not be known yet when its first folders are listed.
    charsets = charsets_for(pattern) if charset == "auto" else [charset]

    def readings(path: bytes) -> Iterator[str]:
        yield _composed(path.decode(errors="surrogateescape"))
        has_legacy_name = not is_utf8(path)
        for each in charsets:
            if has_legacy_name:
                yield _composed(decode(path, each))  # each name by itself, as paths are shown
            yield path.decode(each, "replace")

    return lambda path: (
        search(path.decode())
        if path.isascii()
        else next(filter(None, map(search, readings(path))), None)
    )


def _readings_to_walk(glob: str) -> list[str]:
    """To look for a folder named `{`, as `{/a,/b}` could mean, would be to list everything."""
    readings = braces.readings(glob)
    return [each for each in readings if not re.match(r"\{+\.?/", each)] or readings


def _ways(glob: str) -> str:
    """Return a pattern for the folders that may have a match of the glob somewhere below them."""
    if not _is_from_the_root(glob):
        return "^"
    pattern, folders = "", re.findall("[^/]+", _composed(glob))[:-1]
    if "**" in glob:
        folders.append("**")
    for name in reversed(folders):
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
