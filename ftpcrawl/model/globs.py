"""Globs of paths to leave out.

`*` and `?` stay within a name, and `**` does not. A glob that begins with a slash matches from
the root, and any other matches the end of a path. What is below a match is left out with it.
"""

import re
from collections.abc import Callable, Sequence

Exclusion = Callable[[bytes], bool]

_TOKEN = re.compile(r"\*\*/|\*+|\?|\[!?[^\]/]+\]|.", re.DOTALL)
_PATTERNS = {"**/": "(?:.*/)?", "*": "[^/]*", "?": "[^/]"}
# A site's charset may not be known yet when its first folders are listed.
_CHARSETS = ("gb18030", "big5", "cp932", "euc-kr", "cp1251", "koi8-r", "cp1252", "cp1250")


def exclusion(globs: Sequence[str], charset: str = "auto") -> Exclusion | None:
    if not globs:
        return None
    matches = re.compile(f"(?:{'|'.join(map(_translate, globs))})(?:/|$)", re.DOTALL).search
    charsets = _CHARSETS if charset == "auto" else [charset]

    def is_excluded(path: bytes) -> bool:
        if matches(path.decode(errors="replace")):
            return True
        return not path.isascii() and any(matches(path.decode(c, "replace")) for c in charsets)

    return is_excluded


def _translate(glob: str) -> str:
    start = "^/" if glob.startswith("/") else "/"
    tokens = _TOKEN.findall(re.sub(r"^(?:\*+/)+", "", glob).strip("/"))
    return start + "".join(map(_translate_token, tokens))


def _translate_token(token: str) -> str:
    if token in _PATTERNS:
        return _PATTERNS[token]
    if token.startswith("**"):
        return ".*"
    if len(token) == 1:
        return re.escape(token)
    # A folder may well be named `[2020]`, so the brackets also match themselves.
    members = re.sub(r"(\w)\\-(\w)", _range, re.escape(token[1:-1].removeprefix("!") or "!"))
    return f"(?:{re.escape(token)}|[{'^/' if token[1] == '!' else ''}{members}])"


def _range(ends: re.Match[str]) -> str:
    return f"{ends[1]}-{ends[2]}" if ends[1] <= ends[2] else ends[0]
