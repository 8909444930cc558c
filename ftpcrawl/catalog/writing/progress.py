"""How far a crawl has come, so that it can be resumed.

A directory that is done has its crawl's `generation`. Stamping every unchanged one would be most
of a recrawl's work, so those are only noted, many to a document, and stamped on a resume.
"""

from collections.abc import Iterator, Mapping
from urllib.parse import unquote_to_bytes

from ftpcrawl.catalog.db.connection import Catalog
from ftpcrawl.catalog.entries.documents import directory_key, subtree
from ftpcrawl.catalog.entries.write_session import WriteSession
from ftpcrawl.model.listings import COMPLETE, START, Directory


def note(catalog: Catalog, unchanged: Mapping[WriteSession, list[bytes]]) -> None:
    if unchanged:
        catalog.progress.insert_many(
            {"site": session.site, "generation": session.generation, "directories": ids}
            for session, ids in unchanged.items()
        )


def stamp_noted(catalog: Catalog, session: WriteSession) -> None:
    for noted in catalog.progress.find({"site": session.site, "generation": session.generation}):
        # One that is no longer complete was reopened since, and must be listed again.
        done = {"_id": {"$in": noted["directories"]}, "status": COMPLETE}
        catalog.directories.update_many(done, {"$set": {"generation": session.generation}})
    forget(catalog, session.site)


def forget(catalog: Catalog, site: str) -> None:
    catalog.progress.delete_many({"site": site})


def remaining(catalog: Catalog, session: WriteSession, starts: list[bytes]) -> Iterator[Directory]:
    """Yield the queue of an interrupted crawl: what it found and did not complete."""
    start_keys = set(map(directory_key, starts))
    for start in starts:
        top, queued = directory_key(start), None
        fields = ["key", "generation", "unlisted", "missing"]
        stored = catalog.directories.find(subtree(session.site, start), fields)
        has_begun = False
        for directory in stored.sort("key"):
            key = directory["key"]
            if not has_begun and (key != top or directory.get("generation") != session.generation):
                break
            has_begun = True
            if queued and key.startswith(queued):
                continue  # it will be reached from above
            is_missing = directory.get("missing", {}).get("generation") == session.generation
            if key != top and (key in start_keys or directory.get("unlisted") or is_missing):
                queued = key  # no walk from this start leads into it
            elif directory.get("generation") != session.generation:
                queued, depth = key, key.count("/") - top.count("/")
                yield Directory(unquote_to_bytes(key[:-1]), depth)
        if not has_begun:
            yield Directory(start, origin=START)
