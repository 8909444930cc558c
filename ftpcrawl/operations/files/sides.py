"""Find the two folders of a comparison: local, catalogued, in the past or in a snapshot."""

import itertools
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from ftpcrawl.catalog.db.connection import Catalog
from ftpcrawl.catalog.past import moments, recording
from ftpcrawl.catalog.past.past_tree import PastTree
from ftpcrawl.catalog.sites import logins
from ftpcrawl.config.options import Options
from ftpcrawl.errors import UsageError
from ftpcrawl.model.globs import Exclusion, exclusion
from ftpcrawl.model.paths import is_within, lineage
from ftpcrawl.model.sites.site import Site
from ftpcrawl.model.tree import Tree
from ftpcrawl.operations.files.local_tree import LocalTree
from ftpcrawl.operations.past import places
from ftpcrawl.operations.past.places import Place
from ftpcrawl.operations.past.snapshot_tree import SnapshotTree
from ftpcrawl.operations.sites.naming import folder_at
from ftpcrawl.operations.times import When

_MOST_SINGLED_OUT = 20_000  # folders; more are read sooner with all the others


class Side(NamedTuple):
    """One of the two folders."""

    tree: Tree
    top: bytes
    excluded: Exclusion | None = None  # what the tree would not have, even if it were there
    url: str | None = None
    only: frozenset[bytes] | None = None  # the other folders are known to be alike on both sides


def pair(
    a: str, b: str | None, as_of: When, open_catalog: Callable[[], Catalog]
) -> tuple[Side, Side]:
    """Return the sides that a person has named. With `as_of`, the first is as it was then."""
    if as_of is None:
        if b is None:
            raise UsageError("Give two folders, or else one URL and a time with --as-of.")
        return side_at(a, open_catalog), side_at(b, open_catalog)
    if _local(a):
        raise UsageError(f"Only a catalogued URL has a past, and {a} is on the local disk.")
    catalog = open_catalog()
    if b is None or b == a:
        return _then_and_now(catalog, places.as_of(catalog, a, as_of))
    return _side_then(catalog, places.folder_as_of(catalog, a, as_of)), side_at(b, open_catalog)


def local_side(folder: Path) -> Side:
    top = bytes(folder.resolve())
    return Side(LocalTree([top]), top)


def side_at(text: str, open_catalog: Callable[[], Catalog]) -> Side:
    """Return the local folder or snapshot of that name, or else the catalogued folder."""
    if not (path := _local(text)):
        catalog = open_catalog()
        return _side_now(catalog, *folder_at(catalog, text))
    if path.is_dir():
        return local_side(path)
    tree = SnapshotTree(path, Options.load())
    address, top = tree.header.location
    return Side(tree, top, url=address.url_of(top))


def _local(text: str) -> Path | None:
    """Return None if the text is for a site, and raise UsageError if it is for nothing."""
    if "://" in text:
        return None
    if text and (path := Path(text).expanduser()).exists():
        return path
    is_like_a_site = re.match(r"[^/]*\w[.:@]\w|\[", text)
    if not is_like_a_site or re.fullmatch(r"[^/]*\.jsonl(\.\w+)?", text):
        raise UsageError(f"{text} is neither a local folder, a snapshot nor a URL.")
    return None


def _side_now(catalog: Catalog, site: Site, top: bytes) -> Side:
    options = logins.options_of(catalog, site)
    excluded = exclusion(options.exclude, options.charset)
    return Side(places.current_tree(catalog, site), top, excluded, site.address.url_of(top))


def _side_then(catalog: Catalog, place: Place) -> Side:
    site, top, tree, moment = place
    globs = [*(moment.excludes if moment else ()), *(site.purge.globs if site.purge else ())]
    excluded = exclusion(globs, logins.options_of(catalog, site).charset)
    return Side(tree, top, excluded, site.address.url_of(top))


def _then_and_now(catalog: Catalog, place: Place) -> tuple[Side, Side]:
    site, top, then, _ = place
    assert isinstance(then, PastTree), "it was asked for with a time"
    now = _side_now(catalog, site, top)
    if not then.has_folder(top):
        top = now.tree.spelled(top)
        if not now.tree.has_folder(top):
            raise UsageError("The catalogue has no directory at that URL, and had none then.")
    sides = _side_then(catalog, place._replace(path=top)), now._replace(top=top)
    paths = _may_differ(catalog, then, now.tree, top)
    found = list(itertools.islice(paths, _MOST_SINGLED_OUT))
    if site.purge or len(found) == _MOST_SINGLED_OUT:
        return sides
    only = frozenset(each for path in found for each in lineage(path) if is_within(each, top))
    return sides[0]._replace(only=only), sides[1]._replace(only=only)


def _may_differ(catalog: Catalog, then: PastTree, now: Tree, top: bytes) -> Iterator[bytes]:
    """Yield each folder at or below the top for which a comparison may have a row."""
    site = then.moment.site
    yield top
    if not isinstance(now, PastTree):
        # First, since a crawl that ends meanwhile turns these into changes of a later moment.
        yield from recording.unrecorded(catalog, site, moments.latest_kept(catalog, site))
    yield from then.changed_since(top)
    yield from then.lacking_sizes(top)
    gaps = [{gap.path: gap for gap in tree.gaps(top)} for tree in (then, now)]
    yield from itertools.chain(*gaps)
    stale = [{path for path, gap in each.items() if gap.leaves_stale} for each in gaps]
    tops = stale[0] ^ stale[1] if set(then.starts) == set(now.starts) else stale[0] | stale[1]
    for path in tops:  # what is below it is known on at most one side
        yield from (part.path for part in then.parts(max(path, top, key=len)))
