"""`ftpcrawl search` and `ftpcrawl keywords`."""

import functools
import os
import shlex
import sys
from collections.abc import Callable, Iterator
from itertools import chain, islice
from pathlib import Path

from ftpcrawl.cli.arguments import (
    GetArguments,
    KeywordsArguments,
    SearchArguments,
    row_limit,
)
from ftpcrawl.cli.commands.index import current_index, on_index
from ftpcrawl.config.options import Options
from ftpcrawl.errors import UsageError
from ftpcrawl.model.entries import DIR
from ftpcrawl.model.names import printable
from ftpcrawl.operations.opening import Catalog, open_catalog
from ftpcrawl.operations.search import keywords, searching
from ftpcrawl.rows import FOUND_FIELDS, Row, RowWriter
from ftpcrawl.search.engine import IndexView
from ftpcrawl.search.named import known_cells
from ftpcrawl.search.query.ast import Node
from ftpcrawl.search.query.highlight import Highlighter
from ftpcrawl.search.query.language import check_length
from ftpcrawl.search.query.namelist import read_names
from ftpcrawl.search.ranking.counting import COUNTED
from ftpcrawl.search.ranking.results import Page, Sort

_IN_RED = "\x1b[1;31m%s\x1b[0m"
_LARGEST_PAGE = 10_000  # more rows than this are streamed
_COUNTED_PAGE = 50  # hits, which are not shown but may count as searched for


def search(arguments: SearchArguments) -> int:
    if not (arguments.query or arguments.names):
        raise UsageError("Give a query, or a file with --names; see `ftpcrawl search --help`.")
    if arguments.explain and not arguments.direct:
        raise UsageError("--explain prints a query for mongosh, so it goes with --direct.")
    if arguments.counts and (arguments.all or arguments.limit):
        raise UsageError("--counts counts every match, so it takes no --limit or --all.")
    if arguments.direct and arguments.counts:
        raise UsageError("MongoDB's text index cannot count matches; leave out --direct.")
    if arguments.strict and arguments.names and (arguments.direct or arguments.counts):
        raise UsageError("--strict cannot tell which names are missing with --direct or --counts.")
    check_length(" ".join(arguments.query))
    with open_catalog(Options.load()) as catalog:
        command = _Search(arguments, catalog)
        page = None
        if arguments.direct:
            command.directly()
        else:
            page = command.in_index()
        if not arguments.explain:
            keywords.record(catalog, command.query, page)
    return int(arguments.strict and command.falls_short)


def names_in(arguments: SearchArguments | GetArguments, catalog: Catalog) -> list[str]:
    if arguments.names is None:
        if arguments.column:
            raise UsageError("--column goes with --names.")
        return []
    index = functools.cache(lambda: current_index(catalog))

    def judge(text: str) -> int:
        is_direct = isinstance(arguments, SearchArguments) and arguments.direct
        return 0 if is_direct else known_cells(index().results, text)

    path = Path("/dev/stdin" if arguments.names == "-" else arguments.names)
    sites = searching.direct_context(catalog).sites
    names, remark = read_names(path, arguments.column, sites, judge)
    _note(remark)
    return names


class _Search:
    def __init__(self, arguments: SearchArguments, catalog: Catalog) -> None:
        self._arguments = arguments
        self._catalog = catalog
        self._limit = row_limit(arguments)
        self.query = " ".join(arguments.query)
        self._names = names_in(arguments, catalog)
        self.falls_short = False  # it has left out a match, or found nothing, or missed a name

    def in_index(self) -> Page:
        arguments, limit = self._arguments, self._limit
        sort = Sort(arguments.sort or "relevance", arguments.reverse)

        def first_page(view: IndexView) -> tuple[IndexView, searching.Sought, Page]:
            context = view.context(self._catalog)
            sought = searching.seek(self._catalog, view.results, context, self.query, self._names)
            size = min(limit or _LARGEST_PAGE, _LARGEST_PAGE)
            counted = COUNTED if arguments.counts else ()
            if arguments.counts:
                size = _COUNTED_PAGE
            elif size == _LARGEST_PAGE:
                total = view.results.count(sought.node)
                if total > size:
                    return view, sought, Page(total, [])  # they will be streamed
            return view, sought, view.results.page(sought.node, sort, 0, size, counted)

        view, sought, page = on_index(self._catalog, first_page)
        node = sought.node
        if arguments.counts:
            rows = searching.count_rows(view.results, node, page)
            self.falls_short = not page.total
            RowWriter(sys.stdout, ("by", "value", "count", "bytes"), arguments.format).write(rows)
            return page
        is_whole = len(page.hits) in (page.total, limit)
        hits = iter(page.hits) if is_whole else view.results.stream(node, sort, limit)
        shown = self._show(view.found_rows(hits, node), node, view.down)
        if shown < page.total:
            _note(f"These are the first {shown:,} of {page.total:,}; add --all or --limit N.")
        elif not shown or sys.stderr.isatty():  # a script that has its matches needs no advice
            self._advise(view, sought.named, shown)
        missing = sought.shortfalls()
        _note(*missing)
        self.falls_short |= bool(missing) or shown < page.total
        return page

    def directly(self) -> None:
        from ftpcrawl.search import direct

        arguments, catalog, limit = self._arguments, self._catalog, self._limit
        node = searching.as_words(catalog, self.query, self._names)
        query = direct.translate(node, arguments.sort, is_reversed=arguments.reverse)
        if arguments.explain and arguments.format == "jsonl":
            print(searching.as_json(catalog, query))
        elif arguments.explain:
            print(*map(printable, searching.as_mongosh(catalog, query, limit)), sep="\n")
        else:
            rows = searching.direct(catalog, query, limit and limit + 1)
            shown = self._show(islice(rows, limit), node, {})
            is_cut = bool(next(rows, None))
            self.falls_short |= is_cut
            if is_cut:
                _note(f"These are the first {shown:,}; add --all or --limit N for more.")
            if not shown or sys.stderr.isatty():
                _note("--direct finds only whole words of names: no parts, folders or pinyin.")

    def _advise(self, view: IndexView, others: list[Node], found: int) -> None:
        from ftpcrawl.search.advice import advise

        context = view.context(self._catalog)
        reasons, offers = advise(view.results, self.query, context, others, found)
        if not found and (reasons or offers or sys.stderr.isatty()):
            _note(" ".join(["Nothing matches.", *reasons]))
        for query, total in offers:
            _note(f"Try {shlex.quote(query)}, which finds {total:,}.")

    def _show(self, rows: Iterator[Row], node: Node, down: dict[str, str]) -> int:
        writer = RowWriter(sys.stdout, FOUND_FIELDS, self._arguments.format, _marker(node), down)
        shown = writer.write_all(rows)
        _note(writer.remark())
        left_out = writer.passed_over  # a folder alone is no loss to a list of files
        self.falls_short = left_out.total() > left_out[DIR] or left_out[DIR] == shown
        return shown


def _marker(node: Node) -> Callable[[str], str]:
    if not sys.stdout.isatty() or os.environ.get("NO_COLOR"):
        return str
    split = Highlighter(node).split
    return lambda path: "".join(_IN_RED % s if hit else s for s, hit in chain(*split(path)))


def _note(*sentences: str) -> None:
    for sentence in filter(None, sentences):
        print(printable(sentence), file=sys.stderr)


def list_keywords(arguments: KeywordsArguments) -> None:
    phrase, limit = " ".join(arguments.phrase), row_limit(arguments)
    with open_catalog(Options.load()) as catalog:
        if arguments.remove:
            if not keywords.hide(catalog, phrase):
                raise UsageError("Nobody has searched for that phrase.")
            return
        found = keywords.each_related(catalog, phrase, limit and limit + 1)
        rows = ((each["count"], each["last"], each["text"]) for each in found)
        writer = RowWriter(sys.stdout, ("count", "last", "phrase"), arguments.format)
        writer.write_all(islice(rows, limit))
        if next(rows, None):
            _note(f"These are the first {limit:,}; add --all or --limit N.")
