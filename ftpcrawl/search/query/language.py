"""Parse the query language. docs/searching.md describes it.

People paste file names, so punctuation is syntax only where it can be nothing else, and the only
errors are a bad filter value and a limit.
"""

import re
from collections import deque
from collections.abc import Iterator
from typing import Literal

from ftpcrawl.errors import UsageError
from ftpcrawl.model.names import is_utf8
from ftpcrawl.model.urls import parse_url, without_password
from ftpcrawl.search.query.ast import (
    ANY_ONE,
    ANY_RUN,
    FilterError,
    Node,
    Not,
    QueryError,
    Text,
    all_of,
    any_of,
)
from ftpcrawl.search.query.filters import FILTERS, Context, parse_filter
from ftpcrawl.search.query.folding import fold

MAX_CHARACTERS = 500
MAX_TERMS = 64
MAX_PATTERNS = 4  # globs and path: terms, each of which may have to read a whole dictionary
MAX_NESTING = 10

_PLACES: dict[str, Literal["name", "word", "path"]] = {
    "name": "name",
    "word": "word",
    "path": "path",
}
_FIELD = rf"(?i:{'|'.join([*_PLACES, *FILTERS])}):"
_WORD = re.compile(rf'[-(]*(?:{_FIELD})?(?P<quoted>["“][^"”]*["”])\)*(?=\s|$)|\S+')
_TERM = re.compile(rf'(?s)(?P<field>{_FIELD})?(?:["“](?P<quoted>[^"”]*)["”]|["“]?(?P<bare>.+))?')
_FTP_URL = re.compile(r"(?i)ftp(?:e?s)?://.")
_OPEN, _CLOSE, _NOT, _OR = "(", ")", "-", "OR"

_Token = str | Node


def check_length(query: str) -> None:
    if len(query) > MAX_CHARACTERS:
        raise QueryError(f"The query is longer than {MAX_CHARACTERS} characters.")


def parse(query: str, context: Context) -> Node:
    check_length(query)
    tokens = deque(_tokens(query.encode(errors="replace").decode(), context))
    terms = [token for token in tokens if not isinstance(token, str)]
    if len(terms) > MAX_TERMS:
        raise QueryError(f"The query has more than {MAX_TERMS} terms.")
    if sum(isinstance(term, Text) and _is_pattern(term) for term in terms) > MAX_PATTERNS:
        raise QueryError(f"The query has more than {MAX_PATTERNS} globs and paths.")
    if not terms:
        raise QueryError("The query has nothing to search for.")
    return all_of(*_sequence(tokens, 0))


def literal(place: Literal["anywhere", "name", "word", "path", "whole"], text: str) -> Text:
    return Text(place, text, fold(text))


def _is_pattern(text: Text) -> bool:
    return text.is_glob or text.spans_folders


def _sequence(tokens: deque[_Token], depth: int) -> list[Node]:
    """Up to the closing parenthesis. OR binds more tightly than the spaces between terms."""
    if depth > MAX_NESTING:
        raise QueryError(f"The query has more than {MAX_NESTING} levels of parentheses.")
    choices: list[list[Node]] = []
    is_negated = is_alternative = False
    while tokens:
        token = tokens.popleft()
        if token == _CLOSE and depth:
            break
        if not isinstance(token, str):
            parts = [token]
        else:
            parts = _sequence(tokens, depth + 1) if token == _OPEN else []
            is_negated ^= token == _NOT
            is_alternative |= token == _OR and bool(choices)
        if parts:
            if not is_alternative:
                choices.append([])
            choices[-1].append(Not(all_of(*parts)) if is_negated else all_of(*parts))
            is_negated = is_alternative = False
    return [any_of(*each) for each in choices]


def _tokens(query: str, context: Context) -> Iterator[_Token]:
    words = list(_WORD.finditer(query))
    grouping = _grouping_parentheses(query, words)
    for index, word in enumerate(words):
        start, end = word.span()
        if word[0] == _OR and 0 < index < len(words) - 1:
            yield _OR
            continue
        closers = 0
        while end > start and end - 1 in grouping and query[end - 1] == _CLOSE:
            end, closers = end - 1, closers + 1
        while start < end and (start in grouping or re.match("-[^->]", query[start:end])):
            yield query[start]
            start += 1
        if term := _term(query[start:end], context):
            yield term
        yield from _CLOSE * closers


def _grouping_parentheses(query: str, words: list[re.Match[str]]) -> set[int]:
    """Where those are that begin a term and whose partners end one, as `(1).pdf`'s do not."""
    grouping: set[int] = set()
    opened: list[tuple[int, bool]] = []
    for word in words:
        for at in range(*word.span()):
            if word.start("quoted") <= at < word.end("quoted"):
                continue
            if query[at] == _OPEN:
                opened.append((at, not query[word.start() : at].strip("-(")))
            elif query[at] == _CLOSE and opened:
                partner, is_leading = opened.pop()
                if is_leading and not query[at : word.end()].strip(")") and at > partner + 1:
                    grouping |= {partner, at}
    # One that is never closed is still being typed.
    return grouping | {at for at, is_leading in opened if is_leading and query.strip("( ")}


def _term(text: str, context: Context) -> Node | None:
    term = _TERM.fullmatch(text)
    assert term
    field, value = (term["field"] or "").lower()[:-1], term["quoted"] or term["bare"] or ""
    if field in FILTERS:
        return parse_filter(field, value, context)
    if not field and term["bare"] and _FTP_URL.match(value):
        return _pasted(value, context)
    if field and not value:
        raise FilterError(text, "it needs some text after the colon, with no space")
    if field == "word" and term["bare"] and re.search("[*?]", value):
        raise FilterError(text, "a word has no wildcards; use name: for a glob")
    marks = {"*": ANY_RUN, "?": ANY_ONE} if term["bare"] else {}
    folded = "".join(marks.get(piece) or fold(piece) for piece in re.split("([*?])", value))
    return Text(_PLACES[field] if field else "anywhere", value, folded) if folded else None


def _pasted(url: str, context: Context) -> Node:
    """A link may be dead, so its path is looked for on every site."""
    try:
        path = parse_url(url).path
    except UsageError:
        raise FilterError(without_password(url), "a URL is like ftp://host/path") from None
    if path == b"/":
        return parse_filter("site", url, context)
    if not is_utf8(path):
        raise FilterError(without_password(url), "its path is not UTF-8; type the name itself")
    return literal("anywhere", path.decode())
