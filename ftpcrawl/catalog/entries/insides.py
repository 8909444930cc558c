"""What has been found inside files: a file's `inside` field, and the `members` of archives.

The field is cleared when the file changes, and members count only while their archive has it. So
they are written before it, and those that a change has left behind are never read.
"""

import posixpath
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from pymongo import UpdateOne

from ftpcrawl.batches import batched
from ftpcrawl.catalog.db import bulk
from ftpcrawl.catalog.db.connection import Catalog, Document
from ftpcrawl.catalog.entries.documents import (
    children,
    children_prefix,
    entry_id,
    in_ranges,
    path_of_key,
    raw_path,
)
from ftpcrawl.model.entries import FILE, Member
from ftpcrawl.model.listings import DENIED

_PER_DOCUMENT = 2_000  # members, whose longest names still fit


class Finding(NamedTuple):
    file: Document
    inside: Document  # `members`, their number; or `text`; or the `reason` why it was not read
    members: Sequence[Member] = ()


class Details(NamedTuple):
    """What the catalogue knows of a file beyond what a listing tells."""

    category: str | None
    members: int
    text: str | None
    reason: str | None  # why it was not looked inside, or why it may have more members


def folders_after(catalog: Catalog, site: str, revision: int, key: str) -> list[str]:
    """Return the keys of the next directories whose entries have changed since that revision."""
    wanted = {"site": site, "key": {"$gt": key}, "revision": {"$gt": revision}}
    found = catalog.directories.find(wanted | {"status": {"$ne": DENIED}}, ["key"])
    return [each["key"] for each in found.sort("key").limit(bulk.RANGES_PER_QUERY)]


def files_in(catalog: Catalog, site: str, keys: list[str]) -> Iterator[Document]:
    ranges = in_ranges(children(children_prefix(site, path_of_key(key))) for key in keys)
    found = catalog.files.find(**ranges, projection={"inside.text": False, "words": False})
    return (file for file in found if file["type"] == FILE)


def texts_in(catalog: Catalog, site: str, folder: bytes) -> Iterable[Document]:
    """Return the files of a directory whose text has been read."""
    wanted = children(children_prefix(site, folder)) | {"inside.text": {"$exists": True}}
    return catalog.files.find(wanted)


def store(catalog: Catalog, findings: Sequence[Finding], revision: int) -> None:
    """Store them under the site's lease, for readers that come after that revision is published."""
    files = [finding.file for finding in findings]
    folders = {entry_id(file["site"], posixpath.dirname(raw_path(file))) for file in files}
    catalog.directories.update_many(
        {"_id": {"$in": list(folders)}}, {"$set": {"revision": revision}}
    )
    forget(catalog, files)
    bulk.insert(catalog.members, (part for finding in findings for part in _parts(finding)))
    marks = (UpdateOne({"_id": f.file["_id"]}, {"$set": {"inside": f.inside}}) for f in findings)
    bulk.write(catalog.files, marks)


def _parts(finding: Finding) -> Iterator[Document]:
    archive = finding.file["_id"]
    for number, some in enumerate(batched(finding.members, _PER_DOCUMENT)):
        yield {"_id": archive + number.to_bytes(2), "archive": archive, "members": some}


def forget(catalog: Catalog, files: Iterable[Document]) -> None:
    catalog.members.delete_many({"archive": {"$in": [file["_id"] for file in files]}})


def details_of(catalog: Catalog, site: str, path: bytes) -> Details:
    file = _file_at(catalog, site, path)
    inside = file.get("inside", {})
    return Details(
        file.get("category"), inside.get("members", 0), inside.get("text"), inside.get("reason")
    )


def has_member(catalog: Catalog, site: str, archive: bytes, path: str) -> bool:
    if not _has_members(file := _file_at(catalog, site, archive)):
        return False
    wanted = {"archive": file["_id"], "members": {"$elemMatch": {"0": path}}}
    return bool(catalog.members.find_one(wanted, ["_id"]))


def members_at(catalog: Catalog, site: str, archive: bytes) -> list[Member]:
    return members_of(catalog, _file_at(catalog, site, archive))


def members_of(catalog: Catalog, file: Document) -> list[Member]:
    if not _has_members(file):
        return []
    parts = catalog.members.find({"archive": file["_id"]}).sort("_id")
    return [
        Member(path, int(size), mtime and int(mtime))
        for part in parts
        for path, size, mtime in part["members"]
    ]


def _file_at(catalog: Catalog, site: str, path: bytes) -> Document:
    return catalog.files.find_one({"_id": entry_id(site, path)}, ["category", "inside"]) or {}


def _has_members(file: Document) -> bool:
    return bool(file.get("inside", {}).get("members"))
