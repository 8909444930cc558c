"""Add up the losses that a crawl has postponed, and hold those that are not to be believed yet.

It works from what is stored, in flat memory, and can be repeated after a crash.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime

from pymongo import UpdateOne

from ftpcrawl.catalog.db import bulk
from ftpcrawl.catalog.db.connection import Catalog, Document
from ftpcrawl.catalog.entries import totals
from ftpcrawl.catalog.entries.documents import directory_key, path_of_key, raw_path, subtree
from ftpcrawl.catalog.entries.write_session import WriteSession
from ftpcrawl.model.clock import now
from ftpcrawl.model.listings import PARTIAL, PENDING
from ftpcrawl.model.sites import removal
from ftpcrawl.model.sites.removal import Removal
from ftpcrawl.model.sites.site import Unfinished

_FIELDS = ["key", "status", "files", "loss", "missing", "empty_since", "modified_in"]


def unjudged(session: WriteSession) -> Document:
    """Match the directories whose losses this crawl has neither held nor carried out."""
    generation = session.generation
    wanted = {"site": session.site, "status": {"$in": [PARTIAL, PENDING]}}
    return wanted | {"generation": generation, "loss.generation": generation}


def held(catalog: Catalog, session: WriteSession) -> Iterator[tuple[bytes, str]]:
    """Yield each directory that this crawl has held, with the reason."""
    wanted = {"site": session.site, "status": PARTIAL, "loss.generation": session.generation}
    for directory in catalog.directories.find(wanted).sort("key"):
        yield raw_path(directory), directory["reason"]


@dataclass(slots=True)
class _Folder:
    """A stored directory, and what the postponed losses would do to all that is below it."""

    document: Document
    is_start: bool
    is_missing: bool = False
    loss: Document | None = None
    own_lost: int = 0  # by its own listing
    lost: int = 0
    left: int = 0
    losers: int = 0  # directories with a loss

    @property
    def is_emptied(self) -> bool:
        return bool(self.own_lost) and removal.is_emptied(Removal(self.lost, self.left))


class Judgement:
    def __init__(self, catalog: Catalog, session: WriteSession, crawl: Unfinished) -> None:
        self._catalog, self._session, self._crawl = catalog, session, crawl
        self._at = now()

    def run(self) -> None:
        lost = emptied = 0
        has_suspects = False
        for folder in self._measured():
            if not self._was_held_before(folder):
                lost += folder.own_lost
                emptied += folder.own_lost if folder.is_emptied else 0
            has_suspects |= self._is_large_alone(folder) or _is_large_in_all(folder)
        if has_suspects or emptied >= removal.LARGE:
            self._hold_large(emptied, self._shrinkage(lost))
        self._hold_doubted()

    def _hold_large(self, emptied: int, shrinkage: int | None) -> None:
        add_up = removal.adds_up(emptied, shrinkage)

        def large() -> Iterator[Document]:
            for folder in self._measured():
                if _is_large_in_all(folder) and not removal.is_made_up_for(folder.lost, shrinkage):
                    below = subtree(self._session.site, path_of_key(folder.document["key"]))
                    yield from self._catalog.directories.find(unjudged(self._session) | below)
                elif self._is_large_alone(folder) or (add_up and folder.is_emptied):
                    yield folder.document

        holds = (self._hold(directory, removal.HELD, is_large=True) for directory in large())
        bulk.write(self._catalog.directories, filter(None, holds))

    def _hold_doubted(self) -> None:
        wanted = unjudged(self._session) | {"loss.doubt": {"$ne": None}}
        doubted = filter(self._lacks_second_sign, self._catalog.directories.find(wanted))
        holds = (
            self._hold(each, removal.DOUBTED[each["loss"]["doubt"]], is_large=False)
            for each in doubted
        )
        bulk.write(self._catalog.directories, filter(None, holds))

    def _lacks_second_sign(self, directory: Document) -> bool:
        loss, session = directory["loss"], self._session
        return not removal.has_second_sign(
            loss["doubt"],
            was_modified=directory.get("modified_in") == session.generation,
            is_repeated=loss["first_generation"] < session.generation,
        )

    def _hold(self, directory: Document, reason: str, *, is_large: bool) -> UpdateOne | None:
        """Return the operation that holds it, or None if its wait is over."""
        if not (since := self._waiting_since(directory)):
            return None
        fields = {"status": PARTIAL, "reason": reason, "empty_since": since}
        update = {"$set": fields | {"loss.is_large": is_large}, "$unset": {"generation": True}}
        return UpdateOne({"_id": directory["_id"], **unjudged(self._session)}, update)

    def _waiting_since(self, directory: Document) -> datetime | None:
        return removal.waiting_since(directory.get("empty_since"), self._at)

    def _was_held_before(self, folder: _Folder) -> bool:
        since = folder.document.get("empty_since")
        return bool(since and since < self._crawl.began and folder.loss and folder.loss["is_large"])

    def _is_large_alone(self, folder: _Folder) -> bool:
        if not folder.loss:
            return False
        # Whatever else is crawled or confirmed, a part of a large loss waits as long as the rest.
        if folder.loss["is_large"] and folder.is_emptied:
            return True
        is_of_start = folder.is_start and folder.loss["is_blank"]
        return removal.is_doubtful(Removal(folder.own_lost, folder.left, is_of_start))

    def _shrinkage(self, lost: int) -> int | None:
        """Return how many entries fewer than before the crawl the site would have, if known."""
        if self._crawl.entries_before is None:
            return None
        stored = totals.entries_in(self._catalog, {"site": self._session.site})
        return self._crawl.entries_before - (stored - lost)

    def _measured(self) -> Iterator[_Folder]:
        """Yield each directory of the site that would stay, after those below it."""
        starts = set(map(directory_key, self._session.starts))
        way: list[_Folder] = []
        stored = self._catalog.directories.find({"site": self._session.site}, _FIELDS)
        for document in stored.sort("key").batch_size(bulk.STEP):
            yield from _leave(way, document["key"])
            folder = _Folder(document, document["key"] in starts)
            self._count_own(folder, way[-1] if way else None)
            way.append(folder)
        yield from _leave(way, "")

    def _count_own(self, folder: _Folder, parent: _Folder | None) -> None:
        document, files = folder.document, folder.document.get("files", 0)
        loss = document.get("loss") if document["status"] in (PARTIAL, PENDING) else None
        if parent and not folder.is_start and _lacks(parent, document):
            folder.is_missing = True
            folder.lost = 1 + files
        elif loss:
            folder.loss, folder.left = loss, loss["files_left"]
            folder.own_lost = folder.lost = loss["files"]
        else:
            folder.left = files


def _lacks(parent: _Folder, directory: Document) -> bool:
    marked_in = directory.get("missing", {}).get("generation")
    return parent.is_missing or bool(parent.loss and parent.loss["generation"] == marked_in)


def _leave(way: list[_Folder], next_key: str) -> Iterable[_Folder]:
    """Add each folder that `next_key` is not in to its parent's sums, and return those folders."""
    done = []
    while way and not next_key.startswith(way[-1].document["key"]):
        folder = way.pop()
        if folder.loss:
            folder.losers += 1
            if folder.loss["is_blank"]:
                folder.left = 0
            if not removal.waiting_since(folder.document.get("empty_since"), now()):
                folder.lost -= folder.own_lost  # it is believed, so it puts no other in doubt
                folder.own_lost = 0
        if not folder.is_missing:
            done.append(folder)
        if way:
            _add(way[-1], folder)
    return done


def _add(parent: _Folder, folder: _Folder) -> None:
    parent.lost += folder.lost
    parent.losers += folder.losers
    parent.left += folder.left
    if folder.is_missing and not parent.is_missing:
        parent.own_lost += folder.lost
    if folder.left or not folder.lost:  # a folder that has been emptied is no sign of life
        parent.left += 1


def _is_large_in_all(folder: _Folder) -> bool:
    """True if the losses of several directories, taken as one, would be in doubt."""
    together = Removal(folder.lost, folder.left, folder.is_start)
    return folder.losers > 1 and removal.is_doubtful(together)
