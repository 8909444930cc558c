"""Back up the catalogue, the password key and the home's settings in one file, and restore it.

The file is a zip archive. It has each collection as mongodump writes it, in BSON.
"""

import json
import uuid
import zipfile
import zlib
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

import bson
from bson.raw_bson import RawBSONDocument

from ftpcrawl.catalog import registry
from ftpcrawl.catalog.db import bulk
from ftpcrawl.catalog.db.connection import FORMAT_VERSION, Catalog
from ftpcrawl.catalog.entries import dirty_directories, feed
from ftpcrawl.catalog.sites import passwords
from ftpcrawl.config.options import SAVED_SETTINGS
from ftpcrawl.config.privatefile import write_private, writing_private
from ftpcrawl.errors import UsageError

_FIRST_AND_LAST = ("sites", "suspects")
_LEFT_OUT = ("meta", "jobs", "nodes", "progress")  # they tell of processes, not of the catalogue
_HOME_FILES = ("operators.json", "categories.toml")
_MANIFEST = "ftpcrawl.json"
_RAW: Any = bson.CodecOptions(RawBSONDocument)


def back_up(catalog: Catalog, path: Path) -> None:
    """Crawls may go on. The directories that they change meanwhile are noted as suspects."""
    options, database = catalog.options, catalog.database
    sites = list(catalog.sites.find({}, {"lease": False}))
    for site in sites:
        if site.pop("unfinished", None):
            site.pop("totals", None)  # they are counted when a crawl ends
    others = set(database.list_collection_names()) - {*_FIRST_AND_LAST, *_LEFT_OUT}
    settings = {n: text for n, text in options.saved().items() if not n.startswith("mongo_")}
    key = passwords.key_of(options).decode()
    with (
        writing_private(path, may_replace=False) as file,
        zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
    ):

        def write(name: str, blocks: Iterable[bytes]) -> None:
            with archive.open(f"{name}.bson", "w", force_zip64=True) as member:
                member.writelines(blocks)

        write("sites", map(bson.encode, sites))
        for name in sorted(others):
            write(name, database[name].find_raw_batches().sort("_id"))  # type: ignore[arg-type]
        notes = list(catalog.suspects.find())
        still_there = {site["_id"] for site in registry.all_sites(catalog)}
        if still_there != {site["_id"] for site in sites}:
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
    """Into a database that has no site, and that was opened unchecked."""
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
            f"The database {options.mongo_database} has sites; restore into an empty one, named by "
            "FTPCRAWL_MONGO_DATABASE or in a new FTPCRAWL_HOME."
        )
    record = {"version": manifest["format"]}
    database.meta.replace_one({"_id": "format"}, record | {"is_being_restored": True}, upsert=True)
    catalog.create_indexes()  # first: built over a large collection, one would time out
    for member in archive.namelist():
        if member.endswith(".bson"):
            collection = database[member.removesuffix(".bson")]
            bulk.delete(collection, {})  # dropping it would undo its sharding
            with archive.open(member) as file:
                bulk.insert(collection, bson.decode_file_iter(file, _RAW))
    if not (options.key or (options.home_folder / "key").exists()):
        write_private(options.home_folder / "key", manifest["key"].encode())
    if passwords.key_of(options).decode() != manifest["key"]:
        old = replace(options, key=manifest["key"])
        for collection in (catalog.sites, database.proposals):
            for each in collection.find({"password": {"$type": "binData"}}):
                password = passwords.encrypt(options, passwords.decrypt(old, each["password"]))
                collection.update_one({"_id": each["_id"]}, {"$set": {"password": password}})
    # With a new id, no search index takes it for the catalogue that it has followed.
    database.meta.replace_one({"_id": "format"}, record | {"catalogue_id": uuid.uuid4().hex})
    catalog.check_format()
