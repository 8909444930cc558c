"""A first crawl beside bare insert_many, and a recrawl, on one MongoDB server."""

import os
import time
from dataclasses import replace

from benchmarks import clients
from ftpcrawl.catalog.database import open_catalog
from ftpcrawl.catalog.documents import raw_path
from tests.support.trees import on_disk

_BATCH = 1_000


def crawl(options, url, root):
    """Crawl into the database of `options`, and check the catalogue against the disk."""
    names = {"HOME": options.home, "MONGO_URI": options.mongo_uri}
    names["MONGO_DATABASE"] = options.mongo_database
    environment = os.environ | {f"FTPCRAWL_{name}": value for name, value in names.items()}
    timing, _ = clients.run([clients.FTPCRAWL, "crawl", url], environment)
    with open_catalog(options) as catalog:
        fields = {"path": True, "raw_path": True, "size": True}
        stored = [*catalog.files.find({}, fields), *catalog.directories.find({"depth": {"$gt": 0}})]
    found = {raw_path(document): document.get("size") for document in stored}
    if len(found) != len(stored) or found != {p: size for p, (_, size) in on_disk(root).items()}:
        raise SystemExit("The catalogue differs from the disk.")
    return timing


def bare_inserts(options):
    """Insert the catalogue's documents, made beforehand, into a database with its indexes."""
    copy = replace(options, mongo_database=options.mongo_database + "_bare")
    with open_catalog(options) as source, open_catalog(copy) as target:
        names = ("directories", "files")
        documents = {name: list(source.database[name].find()) for name in names}
        # The server's default write concern, which does not wait for the journal as a crawl does.
        database = target.database.client[copy.mongo_database]
        began = time.monotonic()
        for name, each in documents.items():
            for start in range(0, len(each), _BATCH):
                database[name].insert_many(each[start : start + _BATCH], ordered=False)
        seconds = time.monotonic() - began
        database.client.drop_database(database)
    return clients.Timing(seconds, 0)


def drop(options):
    with open_catalog(options) as catalog:
        catalog.database.client.drop_database(options.mongo_database)
