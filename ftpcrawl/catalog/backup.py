"""Back up the catalogue, the password key and the home's settings in one file, and restore it.

The file is a zip archive. It has each collection as mongodump writes it, in BSON.
"""

import json
import uuid
import zipfile
import zlib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import bson
from bson.raw_bson import RawBSONDocument

from ftpcrawl.catalog import feed
from ftpcrawl.catalog.database import upgrade
from ftpcrawl.catalog.db import bulk
from ftpcrawl.catalog.db.connection import FORMAT_VERSION, Catalog
from ftpcrawl.catalog.sites import passwords, repository
from ftpcrawl.catalog.watches.repository import rewind_to_sites
from ftpcrawl.catalog.writing import dirty_directories
from ftpcrawl.config.options import SAVED_SETTINGS, as_saved
from ftpcrawl.config.privatefile import write_private, writing_private
from ftpcrawl.errors import UsageError

_FIRST_AND_LAST = ("sites", "suspects")
_LEFT_OUT = ("meta", "jobs", "nodes", "progress")  # they tell of processes, not of the catalogue
_HOME_FILES = ("operators.json", "categories.toml")
_VIEWS = "system.views"  # their definitions, as the server keeps them
_MANIFEST = "ftpcrawl.json"
_RAW: Any = bson.CodecOptions(RawBSONDocument)


def back_up(catalog: Catalog, path: Path) -> None:
    """Write the backup. Crawls may go on: the directories that they change are noted as dirty."""
    options, database = catalog.options, catalog.database
    sites = list(catalog.sites.find({}, {"lease": False}))
    present = {site["_id"] for site in sites if not site.get("removed")}
    for site in sites:
        if site.pop("unfinished", None):
            site.pop("totals", None)  # they are counted when a crawl ends
    found = [each for each in database.list_collections() if not each["name"].startswith("system.")]
    views = [{"_id": f"{database.name}.{v['name']}", **v["options"]} for v in found if _is_view(v)]
    others = {each["name"] for each in found if not _is_view(each)} - {*_FIRST_AND_LAST, *_LEFT_OUT}
    settings = {
        n: text for n, text in as_saved(options.saved()).items() if not n.startswith("mongo_")
    }
    key = passwords.key_of(options).decode()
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
        notes = list(catalog.suspects.find())
        if {site.id for site in repository.all_sites(catalog)} != present:
            raise UsageError("A site was added or removed during the backup; run it again.")
        for site in sites:
            written = feed.written_after(catalog, site["_id"], site["revision"])
            notes += dirty_directories.notes(site["_id"], written)
        write("suspects", map(bson.encode, notes))
        manifest = {"format": FORMAT_VERSION, "key": key, "settings": settings}
        archive.writestr(_MANIFEST, json.dumps(manifest))
        for name in _HOME_FILES:
            if (options.home_folder / name).exists():
                archive.write(options.home_folder / name, name)


def restore(catalog: Catalog, path: Path) -> None:
    """Fill a database that has no site, and that was opened unchecked."""
    try:
        with zipfile.ZipFile(path) as archive:
            manifest = json.loads(archive.read(_MANIFEST))
            if archive.testzip():
                raise zipfile.BadZipFile
            if manifest["format"] > FORMAT_VERSION:
                raise UsageError(f"{path} is from a newer ftpcrawl; upgrade ftpcrawl.")
            _restore_database(catalog, archive, manifest)
            files = {name: archive.read(name) for name in _HOME_FILES if name in archive.namelist()}
    except (zipfile.BadZipFile, zlib.error, KeyError, EOFError):
        raise UsageError(f"{path} is not an ftpcrawl backup, or it is damaged.") from None
    files[SAVED_SETTINGS] = json.dumps(manifest["settings"]).encode()
    for name, data in files.items():
        if not (catalog.options.home_folder / name).exists():
            write_private(catalog.options.home_folder / name, data)


def _restore_database(catalog: Catalog, archive: zipfile.ZipFile, manifest: dict[str, Any]) -> None:
    options, database = catalog.options, catalog.database
    if catalog.sites.find_one() and not (catalog.format_record() or {}).get("is_being_restored"):
        raise UsageError(
            f"The database {options.database_name} has sites; restore into an empty one, named by "
            "FTPCRAWL_MONGO_DATABASE or in a new FTPCRAWL_HOME."
        )
    record = {"version": manifest["format"]}
    database.meta.replace_one({"_id": "format"}, record | {"is_being_restored": True}, upsert=True)
    catalog.create_indexes()  # first: built over a large collection, one would time out
    names = [each.removesuffix(".bson") for each in archive.namelist() if each.endswith(".bson")]
    stored_views = bson.decode_all(archive.read(f"{_VIEWS}.bson")) if _VIEWS in names else []
    views = {view.pop("_id").partition(".")[2]: view for view in stored_views}
    # Backups of format 2 have the rows of each view, and the server's own collections, too.
    for name in (name for name in names if name not in views and not name.startswith("system.")):
        bulk.delete(database[name], {})  # dropping it would undo its sharding
        with archive.open(f"{name}.bson") as file:
            bulk.insert(database[name], bson.decode_file_iter(file, _RAW))
    for name in views.keys() - set(database.list_collection_names()):
        database.create_collection(name, **views[name])
    if not (options.key or (options.home_folder / "key").exists()):
        write_private(options.home_folder / "key", manifest["key"].encode())
    if passwords.key_of(options).decode() != manifest["key"]:
        passwords.encrypt_anew(catalog, manifest["key"])
    # With a new id, no search index takes it for the catalogue that it has followed.
    database.meta.replace_one({"_id": "format"}, record | {"catalogue_id": uuid.uuid4().hex})
    upgrade(catalog)
    dirty_directories.reopen_all(catalog)
    rewind_to_sites(catalog)


def _is_view(collection: Mapping[str, Any]) -> bool:
    return bool(collection["type"] == "view")
