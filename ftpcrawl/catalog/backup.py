"""Back up the catalogue and the home's own files in one file, and restore it.

The file is a zip archive. It has each collection as mongodump writes it, in BSON. A restore adds
to what the database and the home have. Where the two disagree it refuses, before it writes at all.
"""

import contextlib
import json
import re
import uuid
import zipfile
import zlib
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import bson
from bson.errors import BSONError
from bson.raw_bson import RawBSONDocument
from pymongo import UpdateOne

from ftpcrawl.batches import batched
from ftpcrawl.catalog import backup_home, feed
from ftpcrawl.catalog.backup_home import SavedHome
from ftpcrawl.catalog.database import upgrade
from ftpcrawl.catalog.db import bulk
from ftpcrawl.catalog.db.connection import FORMAT_VERSION, Catalog, Collection, Document
from ftpcrawl.catalog.sites import passwords, repository
from ftpcrawl.catalog.watches import repository as watches
from ftpcrawl.catalog.writing import dirty_directories
from ftpcrawl.config.privatefile import writing_private
from ftpcrawl.errors import UsageError

_FIRST_AND_LAST = ("sites", "moments", "suspects")
_LEFT_OUT = ("meta", "jobs", "nodes", "progress", "logouts")  # they tell of processes
# Each document of these belongs to a site. In a database that has none, nothing can reach it.
_OF_SITES = (
    *("sites", "directories", "files", "withheld", "members"),
    *("changes", "horizons", "tombstones", "suspects", "usage", "site_crawls"),
    *("moments", "versions"),
)
_TALLIES = ("keywords", "crawls")  # two versions of one document are no disagreement
_READERS = ("cursors", "watches")
_HIGHER_WINS = ("count", "last", "expires", "hidden")  # in a keyword
_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    EOFError,
    BSONError,
    LookupError,
    ValueError,
    TypeError,
    RuntimeError,
)
_ELSEWHERE = "restore into an empty one, named by FTPCRAWL_MONGO_DATABASE or in a new FTPCRAWL_HOME"
_VIEWS = "system.views"  # their definitions, as the server keeps them
_MANIFEST = "ftpcrawl.json"
_COLLECTION_NAME = re.compile(r"[^.$\0]+(?:\.[^.$\0]+)*")
_RAW: Any = bson.CodecOptions(RawBSONDocument)


def back_up(catalog: Catalog, path: Path) -> list[str]:
    """Write the backup, and return sentences on anything that it lacks.

    Crawls may go on: the directories that they change are noted as dirty.
    """
    options, database = catalog.options, catalog.database
    sites = list(catalog.sites.find({}, {"lease": False}))
    purges = {site["_id"]: site.get("purges", 0) for site in sites if not site.get("removed")}
    for site in sites:
        if site.pop("unfinished", None):
            site.pop("totals", None)  # they are counted when a crawl ends
    found = [each for each in database.list_collections() if not each["name"].startswith("system.")]
    views = [{"_id": f"{database.name}.{v['name']}", **v["options"]} for v in found if _is_view(v)]
    others = {each["name"] for each in found if not _is_view(each)} - {*_FIRST_AND_LAST, *_LEFT_OUT}
    manifest = {"format": FORMAT_VERSION, **backup_home.facts(options)}
    with (
        writing_private(path, may_replace=False) as file,
        zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
    ):

        def write(name: str, blocks: Iterable[bytes]) -> None:
            with archive.open(f"{name}.bson", "w", force_zip64=True) as member:
                member.writelines(blocks)

        write("sites", map(bson.encode, sites))
        write(_VIEWS, map(bson.encode, views))
        for name in sorted(others):
            write(name, database[name].find_raw_batches().sort("_id"))  # type: ignore[arg-type]
        write("moments", map(bson.encode, _whole_moments(catalog, sites)))
        notes = list(catalog.suspects.find())
        # What is excluded leaves no path by which it could be noted as dirty.
        if {site.id: site.purges for site in repository.all_sites(catalog)} != purges:
            raise UsageError("A site was added, removed or narrowed meanwhile; back up again.")
        for site in sites:
            written = feed.written_after(catalog, site["_id"], site["revision"])
            notes += dirty_directories.notes(site["_id"], written)
        write("suspects", map(bson.encode, notes))
        archive.writestr(_MANIFEST, json.dumps(manifest))
        # Last, so that the ledgers know every file that a watch in the backup has fetched.
        return backup_home.write_files(options.home_folder, archive)


def _whole_moments(catalog: Catalog, sites: list[Document]) -> Iterator[Document]:
    """Yield the moments that were there both before and after their versions were copied."""
    revisions = {site["_id"]: site["revision"] for site in sites}
    return (m for m in catalog.moments.find() if m["revision"] <= revisions.get(m["site"], -1))


def restore(catalog: Catalog, path: Path) -> list[str]:
    """Fill a database that has no site, and that was opened unchecked.

    Return the names of the watches that are now paused.
    """
    with contextlib.ExitStack() as stack:
        try:
            saved = _Backup(stack.enter_context(zipfile.ZipFile(path)), path)
        except _DAMAGE:
            raise UsageError(f"{path} is not an ftpcrawl backup, or it is damaged.") from None
        _check_database(catalog, saved)
        files = saved.home.merged_into(catalog.options)
        # The home comes first, so that no crawl finds the sites without their excludes.
        saved.home.write(catalog.options.home_folder, files)
        _fill_database(catalog, saved)
    return [watch.name for watch in watches.all_watches(catalog) if watch.paused]


class _Backup:
    def __init__(self, archive: zipfile.ZipFile, path: Path) -> None:
        """Read all of it, so that any damage shows now, as one of _DAMAGE."""
        self._archive = archive
        manifest = json.loads(archive.read(_MANIFEST))
        self.format: int = manifest["format"]
        if self.format > FORMAT_VERSION:
            raise UsageError(f"{path} is from a newer ftpcrawl; upgrade ftpcrawl.")
        names = [name[: -len(".bson")] for name in archive.namelist() if name.endswith(".bson")]
        stored_views = bson.decode_all(archive.read(f"{_VIEWS}.bson")) if _VIEWS in names else []
        self.views = {str(view.pop("_id")).split(".", 1)[1]: view for view in stored_views}
        # Backups of format 2 have the rows of each view, and the server's own collections, too.
        self.collections = [
            name
            for name in names
            if name not in (*self.views, *_LEFT_OUT) and not name.startswith("system.")
        ]
        if self.format not in range(1, FORMAT_VERSION + 1) or "sites" not in self.collections:
            raise ValueError("it has no catalogue")
        for name in (*self.collections, *self.views):
            if not _COLLECTION_NAME.fullmatch(name):
                raise ValueError("no collection can have that name")
        for name in self.collections:
            for document in self.documents(name):
                if name in _READERS and any(len(each) != 3 for each in document["positions"]):
                    raise ValueError("a position is incomplete")
        self.home = SavedHome.of(archive, manifest["key"], manifest["settings"])
        self.checksum = zlib.crc32(repr([each.CRC for each in archive.infolist()]).encode())

    def documents(self, collection: str) -> Iterator[Any]:
        """Yield them undecoded, as RawBSONDocument."""
        if collection in self.collections:
            with self._archive.open(f"{collection}.bson") as file:
                yield from bson.decode_file_iter(file, _RAW)


def _check_database(catalog: Catalog, saved: _Backup) -> None:
    """Raise UsageError unless the backup can be added with nothing lost, of either."""
    record, database = catalog.format_record() or {}, catalog.database
    called = f"The database {database.name}"
    if record.get("is_being_restored"):
        if record.get("backup", saved.checksum) == saved.checksum:
            return  # it was checked before the first try, whose documents are now among its own
        raise UsageError(
            f"{called} is where another backup was cut short; finish that, or {_ELSEWHERE}."
        )
    if catalog.sites.find_one():
        raise UsageError(f"{called} has sites; {_ELSEWHERE}.")
    if record.get("version", 0) > FORMAT_VERSION:
        raise UsageError(f"{called} is from a newer ftpcrawl; {_ELSEWHERE}.")
    for found in database.list_collections():
        name = found["name"]
        if name in saved.views:
            is_same = _is_view(found) and found["options"] == saved.views[name]
            conflict = None if is_same else f"has another {name} than the backup"
        elif name not in saved.collections or name in (*_OF_SITES, *_TALLIES):
            conflict = None
        elif _is_view(found):
            conflict = f"has another {name} than the backup"
        else:
            conflict = _conflict_in(database[name], saved)
        if conflict:
            raise UsageError(f"{called} {conflict}; remove that first, or {_ELSEWHERE}.")


def _conflict_in(collection: Collection, saved: _Backup) -> str | None:
    """Return a clause on why the backup's documents cannot join those of the collection."""
    name, undecoded = collection.name, collection.with_options(codec_options=_RAW)
    if not undecoded.find_one():
        return None
    if any(index.get("unique") for index in collection.list_indexes()):
        return f"cannot take more, since {name} has a unique index"
    for documents in batched(saved.documents(name), bulk.STEP):
        theirs = {each.raw for each in documents}
        for own in undecoded.find({"_id": {"$in": [each["_id"] for each in documents]}}):
            if bson.encode(own) not in theirs:
                return f"has another {own['_id']!r} in {name} than the backup"
    return None


def _fill_database(catalog: Catalog, saved: _Backup) -> None:
    """Each step can be repeated, for as long as the database is marked as being restored."""
    database, record = catalog.database, {"version": saved.format}
    under_way = {"is_being_restored": True, "backup": saved.checksum}
    database.meta.replace_one({"_id": "format"}, record | under_way, upsert=True)
    catalog.create_indexes()  # first: built over a large collection, one would time out
    for name in _OF_SITES:
        bulk.delete(database[name], {})  # dropping it would undo its sharding
    for name in saved.collections:
        documents = saved.documents(name)
        if name == "watches":  # the original may still be delivering
            documents = ({**each, **watches.PAUSED} for each in documents)
        if name == "keywords" and catalog.keywords.find_one():
            bulk.write(database[name], map(_keyword_merge, documents))
        else:
            bulk.insert_new(database[name], documents)
    for name in saved.views.keys() - set(database.list_collection_names()):
        database.create_collection(name, **saved.views[name])
    if passwords.key_of(catalog.options).decode() != saved.home.key:
        passwords.encrypt_anew(catalog, saved.home.key)
    watches.rewind_to_sites(catalog)
    watches.skip_history(catalog, but=[each["_id"] for each in saved.documents("watches")])
    # With a new id, no search index takes it for the catalogue that it has followed.
    database.meta.replace_one({"_id": "format"}, record | {"catalogue_id": uuid.uuid4().hex})
    upgrade(catalog)
    dirty_directories.reopen_all(catalog)


def _keyword_merge(keyword: Document) -> UpdateOne:
    """The two counts may be of the same searches, so they are not added."""
    higher = {name: keyword[name] for name in _HIGHER_WINS if name in keyword}
    rest = {name: keyword[name] for name in keyword if name not in (*higher, "marks")}
    marks = {"marks": {"$each": keyword.get("marks", [])}}
    update = {"$max": higher, "$addToSet": marks, "$setOnInsert": rest}
    return UpdateOne({"_id": keyword["_id"]}, update, upsert=True)


def _is_view(collection: Mapping[str, Any]) -> bool:
    return bool(collection["type"] == "view")
