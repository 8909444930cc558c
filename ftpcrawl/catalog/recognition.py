"""Prove a server against the catalogue, for a contact that is no crawl: a check or a fetch."""

import asyncio
import contextlib

from ftpcrawl.catalog.db.connection import Catalog
from ftpcrawl.catalog.entries.stored_tree import StoredTree
from ftpcrawl.catalog.sites import logins, repository
from ftpcrawl.errors import FtpcrawlError
from ftpcrawl.model.entries import Entry
from ftpcrawl.model.listings import COMPLETE, Listing
from ftpcrawl.model.sites import wording
from ftpcrawl.model.sites.identity import Verdict
from ftpcrawl.model.sites.site import Site
from ftpcrawl.model.sites.state import Event
from ftpcrawl.model.source_errors import StoppedError, UnprovedError
from ftpcrawl.sources.source import Source
from ftpcrawl.walk.lister import Lister
from ftpcrawl.walk.recognition import SAMPLE_ENTRIES, identify


def stored_sample(catalog: Catalog, site: Site, folder: bytes) -> list[Entry] | None:
    """Return the first of a folder's stored entries, or None if no crawl has listed it."""
    tree = StoredTree(catalog, site)
    if sample := tree.sample(folder, SAMPLE_ENTRIES):
        return sample
    itself = tree.entry(folder)
    is_new = not itself and folder not in site.starts  # so all that it holds is new too
    return [] if is_new or (itself and itself.status == COMPLETE) else None


async def verdict_on(catalog: Catalog, site: Site, source: Source) -> Verdict:
    """Return what `identify` makes of the server. A site with no entry yet is any server's."""

    def read(folder: bytes) -> list[Entry] | None:
        with catalog.explaining_errors():
            return stored_sample(catalog, site, folder)

    async def sample(listing: Listing) -> list[Entry] | None:
        return await asyncio.to_thread(read, listing.directory.path)

    if site.accepts_server or not site.generation:
        return Verdict(Event.PROVED)
    options = logins.options_of(catalog, site)
    lister = Lister(source, options)
    verdict = await identify(source, lister, site, site.starts, options.depth, sample)
    return Verdict(Event.PROVED) if verdict.event == Event.RECOGNIZED else verdict


async def require_proof(catalog: Catalog, site: Site, source: Source) -> None:
    """Give the site up unless its server is proved. `source.error` then tells why."""
    if source.error:
        return
    verdict = await verdict_on(catalog, site, source)
    if verdict.event == Event.PROVED or source.error:
        return
    if verdict.event != Event.OTHER_SERVER:
        source.close(StoppedError(wording.UNRECOGNIZED))
        return
    source.close(UnprovedError(f"{wording.NOT_THE_SITE}; {wording.REPLACED_ADVICE}"))
    with contextlib.suppress(FtpcrawlError), catalog.explaining_errors():  # it may be read-only
        await asyncio.to_thread(repository.record_contact, catalog, site, verdict.contact)
