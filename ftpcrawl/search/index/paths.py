"""The entries whose path holds a piece of text, or a glob.

Each folder's path is in the dictionary twice, for all its entries to share. Under `folder:` it is
spelled backwards, so paths that end alike are together. Under `above:` its names are in reverse
order, and all that is below it has that term too; so a piece is found only where it ends, and not
again in each subfolder.
"""

from collections.abc import Sequence

from ftpcrawl.listing.entries import DIR
from ftpcrawl.search.index.lookup import Lookup
from ftpcrawl.search.index.matches import NOTHING, Match, either, every
from ftpcrawl.search.index.schema import SPACE, tag, words_in
from ftpcrawl.search.index.substrings import matching_glob
from ftpcrawl.search.query import globs
from ftpcrawl.search.query.folding import fold
from ftpcrawl.search.query.globs import ANY_RUN

_MOST_READ = 5_000  # entries, to test their folders
_PART_OF_A_NAME = "[^/]*"
# The cost of a walk, in the budget's nanoseconds for each folder.
_EVERY_PATH, _EVERY_LAST_NAME, _ONE_START = 900, 200, 40


def in_path(lookup: Lookup, glob: str, among: Sequence[Match]) -> Match:
    """It is in the folder; or, from one of its slashes on, at the start of the name.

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


def in_folder(lookup: Lookup, glob: str, among: Sequence[Match]) -> Match:
    piece = glob.strip(ANY_RUN)
    if globs.is_glob(piece) or not _is_short(piece):
        return _ending_in(lookup, piece + ANY_RUN, among)
    return _holding(lookup, piece)


def _is_short(piece: str) -> bool:
    """Return whether tantivy can surely make an automaton of it."""
    return len(piece.partition("/")[0].encode()) < 40 and len(piece.encode()) < 400


def _holding(lookup: Lookup, piece: str) -> Match:
    if piece in ("", "/"):
        return lookup.everything()
    if not (size := _size_with(lookup, [piece])):
        return NOTHING
    names = list(map(_regex_of, piece.removesuffix("/").split("/")))
    names[0] = _PART_OF_A_NAME + names[0]
    names[-1] += "" if piece.endswith("/") else _PART_OF_A_NAME
    walk = (_ONE_START if len(names) > 1 else _EVERY_LAST_NAME) * _folders(lookup)
    return lookup.regex("tags", tag("above", "/".join(reversed(names)) + "/.*"), walk, size)


def _ending_in(lookup: Lookup, glob: str, among: Sequence[Match]) -> Match:
    """Return the entries whose folder, with its last slash, ends in a match of the glob."""
    if (glob := glob.lstrip(ANY_RUN)) in ("", "/"):
        return lookup.everything()
    runs = globs.runs(glob)
    if not (size := _size_with(lookup, runs)):
        return NOTHING
    is_plain = len(runs) == 1 and len(glob) > 2
    needed = list(among)
    if not is_plain:
        needed += [_holding(lookup, run) for run in sorted(filter(_is_short, runs), key=len)[-2:]]
    if needed and (every(needed).size <= _MOST_READ / 50 or not is_plain):
        total, addresses = lookup.first(every(needed), _MOST_READ)
        if total <= _MOST_READ:
            folders = {fold(hit.path.rpartition("/")[0]) + "/" for hit in lookup.hits(addresses)}
            right = filter(globs.test_for(ANY_RUN + glob), folders)
            return lookup.one_of("tags", [tag("folder", folder[::-1]) for folder in right])
    walk = (_ONE_START if is_plain else _EVERY_PATH) * _folders(lookup)
    pattern = tag("folder", _regex_of(globs.backwards(ANY_RUN + glob)))
    return lookup.regex("tags", pattern, walk, size)


def _regex_of(glob: str) -> str:
    return globs.regex_of(glob.replace(" ", SPACE))


def _size_with(lookup: Lookup, pieces: list[str]) -> int:
    """Return a bound on the entries whose folders have them all."""
    # The first and last of a piece's words may be parts of longer ones.
    whole = {word for piece in pieces for word in words_in(piece)[1:-1]} - {"/"}
    return min([lookup.entries, *(lookup.size_of("folder_words", word) for word in whole)])


def _folders(lookup: Lookup) -> int:
    return lookup.size_of("tags", tag("is", DIR))
