"""Notice that the tree of a site which has vanished is at an address that a scan has found."""

from collections import deque
from collections.abc import Collection
from functools import partial

from ftpcrawl.catalog.db.connection import Catalog
from ftpcrawl.catalog.entries.documents import entry_id
from ftpcrawl.catalog.entries.stored_tree import StoredTree
from ftpcrawl.catalog.sites import repository
from ftpcrawl.model.entries import DIR
from ftpcrawl.model.paths import join, outermost
from ftpcrawl.model.sites import bookkeeping
from ftpcrawl.model.sites.identity import is_distinctive
from ftpcrawl.model.sites.site import Site
from ftpcrawl.model.sites.state import ONLINE

_FILES, _FOLDERS = 16, 24  # of a vanished site, to look for and to look in


def note_moves(catalog: Catalog, contacted: Collection[str]) -> list[Site]:
    """Return the sites that seem to have moved, where one end is among those just contacted.

    Each gets `found_at`. That is only an offer: nothing is sent to the new address.
    """
    sites, moved = repository.all_sites(catalog), []
    found = [site for site in sites if site.discovered and site.state.name == ONLINE]
    for site in sites:
        if not site.state.is_down or not site.last_success:
            continue
        # One that was there while the site was well is only a mirror.
        newer = [each for each in found if each.added >= site.last_success]
        candidates = [each for each in newer if site.id in contacted or each.id in contacted]
        files = _some_files(catalog, site) if candidates else {}
        if twin := next((each for each in candidates if _has_most(catalog, each, files)), None):
            repository.change(catalog, site.id, partial(bookkeeping.found_on, twin=twin))
            moved.append(bookkeeping.found_on(site, twin))
    return moved


def is_twin(catalog: Catalog, site: Site, found: Site) -> bool:
    """Return whether a scan's site has most of a sample of this one's files."""
    return _has_most(catalog, found, _some_files(catalog, site))


def _some_files(catalog: Catalog, site: Site) -> dict[bytes, int | None]:
    """Return the sizes of a few files near the top, by their paths on the server."""
    files: dict[bytes, int | None] = {}
    folders = deque(outermost(site.starts))
    for _ in range(_FOLDERS):
        if not folders or len(files) >= _FILES:
            break
        for entry in StoredTree(catalog, site).sample(folder := folders.popleft(), _FILES):
            path = join(folder, entry.name)
            if entry.type == DIR:
                folders.append(path)
            elif is_distinctive(path):
                files[site.address.base.to_server(path) or path] = entry.size
    return files


def _has_most(catalog: Catalog, site: Site, files: dict[bytes, int | None]) -> bool:
    sizes = {entry_id(site.id, path): size for path, size in files.items()}
    found = catalog.files.find({"_id": {"$in": list(sizes)}}, {"size": True})
    return 2 * sum(file["size"] == sizes[file["_id"]] for file in found) > len(files)
