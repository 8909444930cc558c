"""What each name in a list stands for: a URL, a path, a file's name, or an accession."""

import itertools
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from ftpcrawl.config.categories import OTHER
from ftpcrawl.model.entries import FILE, MEMBER
from ftpcrawl.model.names import composed, decode
from ftpcrawl.rows import Classify
from ftpcrawl.search import folders
from ftpcrawl.search.index.schema import Hit
from ftpcrawl.search.query.ast import FROM_ROOT, Among, Node, Not, Text, all_of, any_of
from ftpcrawl.search.query.filters import Context
from ftpcrawl.search.query.folding import fold
from ftpcrawl.search.query.globs import ANY_RUN
from ftpcrawl.search.query.language import literal
from ftpcrawl.search.query.links import through_links
from ftpcrawl.search.query.namelist import is_location, located
from ftpcrawl.search.ranking.results import Results, Sort

# A checksum or a signature is no sign that its file is there.
_SIDECARS = Among("ext", ("md5", "sha1", "sha256", "sha512", "sig", "asc", "sign"))
_ACCESSION = re.compile(r"(?=.*\d)(?=.*[A-Za-z])[!-~]+")
_JUDGED_CELLS = 30


class Reading(NamedTuple):
    node: Node
    is_whole: bool = True  # it has the name as a whole name, and not within a longer one
    spelling: str | None = None  # the end of the path of the file that it means, unfolded


class Name(NamedTuple):
    typed: str
    reading: Reading
    is_found: bool  # if not, its reading is all that it might have meant

    def hits(self, results: Results, conditions: Sequence[Node]) -> Iterable[Hit]:
        """Return its matches. Of names that differ in case or accents, the listed one is meant."""
        hits = results.stream(all_of(self.reading.node, *conditions), Sort("name"))
        if not (spelling := self.reading.spelling):
            return hits
        files = list(hits)
        for ending in (spelling, "/" + spelling.rpartition("/")[2]):
            if exact := [hit for hit in files if composed(hit.path).endswith(ending)]:
                return exact
        return files


def look_up(name: str, results: Results, context: Context, classify: Classify) -> Name:
    """Return the name with the first of its readings that finds something."""
    tried = []
    for reading in _readings(name, context, classify):
        node = through_links(reading.node, context.links)
        proof = [] if reading.is_whole else [Not(_SIDECARS), Not(folders.DIRECTORIES)]
        if results.has_any(all_of(node, *proof)):
            return Name(name, reading._replace(node=node), True)
        tried.append(node)
    return Name(name, Reading(any_of(*tried)), False)


def is_in_longer_names(name: str, results: Results, conditions: Sequence[Node]) -> bool:
    words = literal("word", name.removeprefix("./"))
    return not is_location(name) and results.has_any(all_of(words, *conditions))


def known_cells(results: Results, text: str) -> int:
    """Return how many of a file's first cells that are not ASCII are words of some entry."""
    cells = (cell.strip() for cell in re.split('[\r\n\t,;"/]', text) if not cell.isascii())
    texts = [literal("word", cell) for cell in itertools.islice(cells, _JUDGED_CELLS)]
    return sum(results.has_any(each) for each in texts if re.search(r"\w", each.folded))


def _readings(name: str, context: Context, classify: Classify) -> Iterator[Reading]:
    """Yield what the name may stand for, the most exact first."""
    if is_location(name):
        yield from _at_url(name, context)
        return
    path = "/" + re.sub(r"^(?:\.{0,2}/)+", "", name).rstrip("/")
    if name.startswith("/"):
        yield from _at_path(path, FROM_ROOT)
    ending, category = classify(name)
    # One that ends as files do is a file's: old_x.mrc or x.mrc.bak is not x.mrc.
    if "/" in name or category != OTHER or ending.isalpha():
        yield from _at_path(path)
    elif _ACCESSION.fullmatch(name):
        yield Reading(any_of(literal("word", name), _contents(path)), is_whole=False)
    else:
        yield from _at_path(path)
        # `Report 2020` may have lost its ending, and `EGFR` may be an id too.
        starts = (fold(name) + mark + ANY_RUN for mark in ("." if " " in name else "._-"))
        yield Reading(
            any_of(*(Text("name", name + "*", start) for start in starts)), is_whole=False
        )


def _at_url(url: str, context: Context) -> Iterator[Reading]:
    if place := located(url, context.sites):
        site, path = place
        on_site = Among("site", (site,))
        # A URL has the server's bytes, and does not say their charset.
        for text in dict.fromkeys(decode(path, each) for each in (*context.charsets, None)):
            for reading in _at_path(text.rstrip("/"), FROM_ROOT):
                yield reading._replace(node=all_of(on_site, reading.node))


def _at_path(path: str, start: str = "") -> Iterator[Reading]:
    """Yield the files whose path ends so, and then the links, folders and folders' contents."""
    entry = Text("ending", path, start + fold(path))
    yield Reading(all_of(entry, Among("type", (FILE, MEMBER))), spelling=composed(path))
    yield Reading(any_of(entry, _contents(path, start)))


def _contents(path: str, start: str = "") -> Text:
    return Text("path", path, f"{start}{fold(path)}/")
