"""Queries for the entries whose path holds a piece of text, or a glob."""

import re
from typing import Any

from tantivy import Query, Searcher

from ftpcrawl.search.index.schema import SPACE, folder_text, folder_words, hit_of, tag
from ftpcrawl.search.index.substrings import (
    count,
    either,
    every,
    glob_test,
    matching_glob,
    matching_pattern,
    one_of,
    term,
)
from ftpcrawl.search.query.ast import ANY_ONE, ANY_RUN

_MOST_READ = 1 / 2_000  # of the entries; past that, walking the dictionary of folders is faster


def in_path(searcher: Searcher, glob: str, among: list[Query]) -> Query:
    """In the folder; or, from one of its slashes on, at the start of the name.

    The answer need only be right for the entries that match all of `among`.
    """
    queries = [in_folder(searcher, glob + ANY_RUN, among)]
    for at in reversed([at for at, each in enumerate(glob[:-1], 1) if each == "/"]):
        folder, start = glob[:at], glob[at:]
        # A few names fold to text with a slash, as "8½" does.
        if "/" in start and not count(searcher, matching_glob(searcher, ANY_RUN + start + ANY_RUN)):
            break
        in_name = matching_glob(searcher, start + ANY_RUN)
        queries.append(every([in_folder(searcher, folder, [*among, in_name]), in_name]))
    return either(queries)


def in_folder(searcher: Searcher, ending: str, among: list[Query]) -> Query:
    pieces = map(folder_words, re.split(f"[{ANY_RUN}{ANY_ONE}]", ending))
    # The first and last of a piece may be parts of longer words.
    whole = {word for words in pieces for word in words[1:-1]} - {"/"}
    needed, glob = [*among, *(term("folder_words", word) for word in whole)], ANY_RUN + ending
    if not needed or (size := count(searcher, every(needed))) > searcher.num_docs * _MOST_READ:
        return matching_pattern("tags", tag("folder", ""), glob.replace(" ", SPACE))
    found: Any = searcher.search(every(needed), size or 1)
    stored_order = sorted((at for _, at in found.hits), key=lambda at: (at.segment_ord, at.doc))
    folders = {folder_text(hit_of(searcher.doc(address)).path) for address in stored_order}
    return one_of("tags", [tag("folder", each) for each in filter(glob_test(glob), folders)])
