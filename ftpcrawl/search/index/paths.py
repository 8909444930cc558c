"""The entries whose path holds a piece of text, or a glob.

Each folder's path is in the dictionary twice, for all its entries to share. Under `folder:` it is
spelled backwards, so paths that end alike are together. Under `above:` its names are in reverse
order, and all that is below it has that term too; so a piece is found only where it ends, and not
again in each subfolder.
"""

import re
from collections.abc import Sequence

from ftpcrawl.model.entries import DIR
from ftpcrawl.search.index.lookup import Lookup
from ftpcrawl.search.index.matches import NOTHING, Match, either, every
from ftpcrawl.search.index.schema import SPACE, tag, words_in
from ftpcrawl.search.index.substrings import containing, matching_glob
from ftpcrawl.search.query import globs
from ftpcrawl.search.query.ast import FROM_ROOT
from ftpcrawl.search.query.folding import fold
from ftpcrawl.search.query.globs import ANY_RUN

_MOST_READ = 5_000  # entries, to test their folders
_SHORTEST_CLUE = 4  # characters between wildcards; fewer would leave too many entries
# The cost of a walk, in the budget's nanoseconds for each folder.
_EVERY_PATH, _EVERY_LAST_NAME = 900, 100
_PER_NAMESAKE = 80


def in_path(lookup: Lookup, glob: str, among: Sequence[Match]) -> Match:
    """Match a glob in the folder; or, from one of its slashes on, at the start of the name.

    The answer need only be right for the entries that are in all of `among`.
    """
    ways = [in_folder(lookup, glob, among)]
    for at in reversed([at for at, each in enumerate(glob[:-1], 1) if each == "/"]):
        folder, start = glob[:at], glob[at:]
        if "/" in start and not lookup.size_of("short", "/"):  # "8½" folds to text with a slash
            break
        if (in_name := matching_glob(lookup, start + ANY_RUN, among)).size:
            ways.append(every([in_name, _ending_in(lookup, folder, [*among, in_name])]))
    return either(ways)


def with_path_ending(lookup: Lookup, path: str) -> Match:
    """Return the entries whose path ends in these whole names, each after its slash."""
    ways = []
    for at in (at for at, each in enumerate(path, 1) if each == "/"):  # a name may have one too
        if (named := lookup.term("name", path[at:])).size:
            ways.append(every([named, _ending_in(lookup, path[:at], [])]))
    return either(ways)


def in_folder(lookup: Lookup, glob: str, among: Sequence[Match]) -> Match:
    piece = glob.strip(ANY_RUN)
    if globs.is_glob(piece):
        return _ending_in(lookup, piece + ANY_RUN, among)
    return _holding(lookup, piece)


def _holding(lookup: Lookup, piece: str) -> Match:
    if piece in ("", "/", FROM_ROOT + "/"):
        return lookup.everything()
    if not (size := _size_with(lookup, [piece])):
        return NOTHING
    first, *others = piece.removesuffix("/").replace(" ", SPACE).split("/")
    rest_of_last = "" if piece.endswith("/") else "[^/]*"
    if not others:
        pattern = tag("above", f"[^/]*{globs.regex_of(first)}{rest_of_last}/.*")
        # The more names hold it, the more of the folders' do, whose entries must all be read.
        walk = _EVERY_LAST_NAME * _folders(lookup) + _PER_NAMESAKE * containing(lookup, first).size
        return lookup.regex("tags", pattern, walk, size)
    start = tag("above", others.pop())
    upwards = "".join(f"/{re.escape(name)}" for name in reversed(others))
    top = "" if first == FROM_ROOT else f"[^/]*{re.escape(first)}"  # the root's name is empty
    fits = re.compile(f"{rest_of_last}{upwards}/{top}/").match
    found = lookup.starting_with("tags", [start + "/" * piece.endswith("/")])
    return lookup.any_of("tags", [pair for pair in found if fits(pair[0], len(start))])


def _ending_in(lookup: Lookup, glob: str, among: Sequence[Match]) -> Match:
    """Return the entries whose folder, with its last slash, ends in a match of the glob."""
    if (glob := glob.lstrip(ANY_RUN)) in ("", "/"):
        return lookup.everything()
    whole = glob[1:] if glob.startswith(FROM_ROOT) else ANY_RUN + glob
    if not globs.is_glob(whole):
        return lookup.term("tags", tag("folder", whole[::-1]))
    if not globs.is_glob(glob):
        return lookup.any_of("tags", lookup.starting_with("tags", [tag("folder", glob[::-1])]))
    runs = globs.runs(glob)
    size = _size_with(lookup, runs)
    if not size:
        return NOTHING
    longest = [run for run in sorted(runs, key=len)[-2:] if len(run) >= _SHORTEST_CLUE]
    if needed := [*among, *(_holding(lookup, run) for run in longest)]:
        total, addresses = lookup.first(every(needed), _MOST_READ)
        if total <= _MOST_READ:
            folders = {fold(hit.path.rpartition("/")[0]) + "/" for hit in lookup.hits(addresses)}
            right = filter(globs.matcher_of(whole), folders)
            return lookup.one_of("tags", [tag("folder", folder[::-1]) for folder in right])
    pattern = globs.regex_of(globs.backwards(whole).replace(" ", SPACE))
    return lookup.regex("tags", tag("folder", pattern), _EVERY_PATH * _folders(lookup), size)


def _size_with(lookup: Lookup, pieces: list[str]) -> int:
    """Return a bound on the entries whose folders have them all."""
    # The first and last of a piece's words may be parts of longer ones.
    whole = {word for piece in pieces for word in words_in(piece)[1:-1]} - {"/"}
    return min([lookup.entries, *(lookup.size_of("folder_words", word) for word in whole)])


def _folders(lookup: Lookup) -> int:
    return lookup.size_of("tags", tag("is", DIR))
