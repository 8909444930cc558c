"""An archive's catalogued members, as folders to browse, and what is known of a file."""

import itertools
import posixpath
from collections import defaultdict
from typing import NamedTuple

from ftpcrawl.catalog.entries import insides
from ftpcrawl.inside.kinds import format_of
from ftpcrawl.model.paths import lineage
from ftpcrawl.model.tree import TreeEntry
from ftpcrawl.operations.views.view import View
from ftpcrawl.search.folders import inside
from ftpcrawl.search.index.collation import sort_key
from ftpcrawl.search.query.ast import all_of
from ftpcrawl.search.query.folding import fold
from ftpcrawl.search.query.language import literal
from ftpcrawl.search.ranking.results import Sort

_MOST_ARCHIVES = 8  # names on the way to a member that may be an archive's


class Child(NamedTuple):
    path: str
    size: int
    mtime: int | None
    files: int | None  # if it is a folder


def children(view: View, site: str, archive: bytes, folder: str) -> list[Child]:
    """Return the folders and then the members directly in this folder of a file of the view."""
    start = f"{folder}/" if folder else ""
    below, direct = defaultdict(list), []
    for path, size, mtime in insides.members_at(view.catalog, site, archive):
        if path.startswith(start):
            name, slash, _ = path.removeprefix(start).partition("/")
            if slash:
                below[start + name].append(size)
            else:
                direct.append(Child(path, size, mtime, None))
    folders = [Child(path, sum(sizes), None, len(sizes)) for path, sizes in below.items()]
    return sorted(folders + direct, key=lambda c: (c.files is None, sort_key(fold(c.path))))


def place_of(member: str, among: list[Child]) -> int:
    """Return how many come before it, or 0 if it is not there."""
    return next(
        (at for at, child in enumerate(among) if child.path == member and not child.files), 0
    )


def details(view: View, site: str, file: bytes) -> insides.Details:
    """Return the category of a file of the view, and what was found inside it."""
    return insides.details_of(view.catalog, site, file)


def description_of(view: View, site: str, file: TreeEntry) -> str | None:
    """Return what an index file beside a file of the view says of it."""
    beside = inside(site, posixpath.dirname(file.path))
    namesakes = view.stream(all_of(beside, literal("whole", file.name)), Sort("size"))
    own = (hit for hit in namesakes if hit.raw_path == file.path and not hit.member)
    return next((hit.description for hit in own), None)


def has_member(view: View, site: str, archive: bytes, path: str) -> bool:
    return insides.has_member(view.catalog, site, archive, path)


def member_at(view: View, site: str, path: bytes) -> tuple[bytes, str] | None:
    """Return the archive and the member that a path names, if it goes on into an archive."""
    named = (above for above in lineage(path)[:-1] if format_of(above.decode("latin-1")))
    for archive in itertools.islice(named, _MOST_ARCHIVES):
        member = path[len(archive) + 1 :].decode(errors="replace")
        if view.entry(site, archive) and has_member(view, site, archive, member):
            return archive, member
    return None
