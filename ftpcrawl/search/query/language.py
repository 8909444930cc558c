"""Parse the query language. docs/searching.md describes it.

People paste file names, so punctuation is syntax only where it can be nothing else, and the only
errors are a bad filter value and a limit.
"""

import itertools
import re
from collections import deque
from collections.abc import Iterator
from dataclasses import replace

from ftpcrawl.errors import UsageError
from ftpcrawl.model.braces import expansions
from ftpcrawl.model.names import decode, valid_text
from ftpcrawl.model.sites import naming
from ftpcrawl.model.urls import is_url, parse_url, without_password
from ftpcrawl.search.query import globs
from ftpcrawl.search.query.ast import (
    AllOf,
    Among,
    AnyOf,
    FilterError,
    Node,
    Not,
    Place,
    QueryError,
    Text,
    all_of,
    any_of,
)
from ftpcrawl.search.query.filters import FILTERS, Context, parse_filter
from ftpcrawl.search.query.folding import fold
from ftpcrawl.search.query.links import through_links

MAX_CHARACTERS = 500
MAX_TERMS = 64
MAX_NESTING = 10

_PLACES: dict[str, Place] = {"name": "name", "word": "word", "path": "path", "text": "text"}
FIELDS = (*_PLACES, *FILTERS)
_FIELD = rf"(?i:{'|'.join(FIELDS)}):"
_WORD = re.compile(rf'[-(]*(?:{_FIELD})?(?P<quoted>["“][^"”]*["”])\)*(?=\s|$)|\S+')
_TERM = re.compile(rf'(?s)(?P<field>{_FIELD})?(?:["“](?P<quoted>[^"”]*)["”]|["“]?(?P<bare>.+))?')
_OPEN, _CLOSE, _NOT, _OR = "(", ")", "-", "OR"

_Token = str | Node


def check_length(query: str) -> None:
    if len(query) > MAX_CHARACTERS:
        raise QueryError(f"The query is longer than {MAX_CHARACTERS} characters.")


def parse(query: str, context: Context) -> Node:
    check_length(query)
    tokens = deque(_tokens(valid_text(query), context))
    terms = sum(_size(token) for token in tokens if not isinstance(token, str))
    if terms > MAX_TERMS:
        raise QueryError(f"The query has more than {MAX_TERMS} terms.")
    if not terms:
        raise QueryError("The query has nothing to search for.")
    return through_links(all_of(*_sequence(tokens, 0)), context.links)


def literal(place: Place, text: str) -> Text:
    return Text(place, text, fold(text))


def typed_words(query: str) -> list[str]:
    """Return its words as they were typed. A quoted phrase is one."""
    return [word[0] for word in _WORD.finditer(query)]


def _size(token: Node) -> int:
    if isinstance(token, Not):
        return _size(token.part)
    return len(token.parts) if isinstance(token, AnyOf) else 1


def _strictly(node: Node) -> Node:
    """Nothing is left out of the results for only resembling a term."""
    if isinstance(node, AllOf | AnyOf):
        return replace(node, parts=tuple(map(_strictly, node.parts)))
    return replace(node, is_loose=False) if isinstance(node, Text) else node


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
            node = all_of(*parts)
            choices[-1].append(Not(_strictly(node)) if is_negated else node)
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
            start += 1
        openers, term = query[word.start() : start], _term(query[start:end], context)
        if term and openers == _NOT and not re.match(f'{_FIELD}|["“]', query[start:end]):
            pasted = query[words[max(index - 1, 0)].start() : end]
            yield Not(_strictly(term), literal("name" if index else "whole", pasted))
        else:
            yield from [*openers, term] if term else openers
        yield from _CLOSE * closers


def _grouping_parentheses(query: str, words: list[re.Match[str]]) -> set[int]:
    """Where those are that begin a term and whose partners end one, as `(1).pdf`'s do not."""
    grouping: set[int] = set()
    if _OPEN not in query:
        return grouping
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
    if not field and term["bare"] and is_url(value) and not value.endswith("://"):
        return _pasted(value, context)
    if field and not value:
        raise FilterError(text, "it needs some text after the colon, with no space")
    if field in ("word", "text") and term["bare"] and re.search("[*?]", value) and text != "text:*":
        raise FilterError(text, "a word has no wildcards; use name: for a glob")
    place = _PLACES[field] if field else "anywhere"
    readings = _readings(place, value) if term["bare"] else [literal(place, value)]
    texts = [text for text in itertools.islice(readings, MAX_TERMS + 1) if text.folded]
    if texts and place == "text" and (sites := context.without_text()):
        return all_of(any_of(*texts), Not(Among("site", sites)))
    if place == "anywhere" and (sites_left_out := context.described_except()) is not None:
        texts = [replace(text, described_except=sites_left_out) for text in texts]
    return any_of(*texts) if texts else None


def _readings(place: Place, value: str) -> Iterator[Text]:
    """Yield what it may mean. Braces and brackets may also be part of a pasted name."""
    if not re.search(r"[*?\[{]", value):
        yield Text(place, value, fold(value), place == "anywhere")
        return
    others = (each for each in expansions(value) if each != value)
    for typed in itertools.chain([value], others):
        readings = [fold(typed)] if place in ("word", "text") else globs.folded_readings(typed)
        # A close match of `x[1-3]` or `x{1,3}` would be `x13`, which neither of them means.
        is_syntax = len(readings) > 1 or next(expansions(typed)) != typed
        for folded in readings:
            yield Text(place, typed, folded, place == "anywhere" and not is_syntax)


def _pasted(url: str, context: Context) -> Node:
    """A link may be dead, so its path is looked for on every site."""
    try:
        location = parse_url(url)
    except UsageError:
        raise FilterError(without_password(url), "a URL is like ftp://host/path") from None
    paths = [location.path]
    if held := naming.holder(context.sites, location):
        paths.append(held[1])
    if b"/" in paths:
        return parse_filter("site", url, context)
    texts = sorted({decode(path, each) for path in paths for each in (None, *context.charsets)})
    return any_of(*(literal("anywhere", text) for text in texts))
