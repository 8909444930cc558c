"""A first crawl beside bare insert_many, and a recrawl, on one MongoDB server."""

import contextlib
import json
import os
import tempfile
import time
from dataclasses import replace
from pathlib import Path

from benchmarks import clients
from ftpcrawl.catalog.database import open_catalog
from ftpcrawl.catalog.db.embedded.server import EmbeddedServer
from ftpcrawl.catalog.entries.documents import raw_path
from ftpcrawl.config.options import Options
from tests.support.commands import Commands
from tests.support.trees import on_disk

_BATCH = 1_000


@contextlib.contextmanager
def database():
    """Yield the options of an empty database, and its server if that is an embedded one."""
    with tempfile.TemporaryDirectory() as home, contextlib.ExitStack() as stack:
        options = replace(Options.load(), home=home, mongo_database=f"bench_{os.getpid()}")
        mongod = None if options.mongo_uri else EmbeddedServer(options)
        if mongod:
            mongod.start()
            stack.callback(mongod.stop)
        stack.callback(drop, options)
        yield options, mongod


def environment(options):
    names = {"HOME": options.home, "MONGO_DATABASE": options.mongo_database}
    return os.environ | {f"FTPCRAWL_{name}": value for name, value in names.items()}


def run(options, *arguments):
    return clients.run([clients.FTPCRAWL, *arguments], environment(options))[0]


def crawl(options, url, root):
    timing = run(options, "crawl", url)
    check(options, root)
    return timing


def storing_seconds(options):
    """Return the length of the only crawl, without its wait for the index."""
    with open_catalog(options) as catalog:
        (record,) = catalog.crawls.find()
    return (record["finished"] - record["started"]).total_seconds()


def commands(options, **settings):
    more = {f"FTPCRAWL_{name.upper()}": str(value) for name, value in settings.items()}
    return Commands(environment(options) | more)


def check(options, root, site=None):
    with open_catalog(options) as catalog:
        which, fields = {"site": site} if site else {}, ["path", "raw_path", "size"]
        below_root = which | {"depth": {"$gt": 0}}
        stored = [*catalog.files.find(which, fields), *catalog.directories.find(below_root)]
    found = {raw_path(document): document.get("size") for document in stored}
    if len(found) != len(stored) or found != {p: size for p, (_, size) in on_disk(root).items()}:
        raise SystemExit("The catalogue differs from the disk.")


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


def feed(options, url, root):
    """Crawl under Scrapy, with every entry exported."""
    output, scrapy = Path(options.home, "feed.jsonl"), Path(clients.FTPCRAWL).with_name("scrapy")
    command = [scrapy, "crawl", "ftp", "-a", f"sites={url}", "-O", output, "--loglevel=WARNING"]
    timing, _ = clients.run(command, environment(options))
    with output.open() as lines:
        clients.check_rows({url: root}, map(json.loads, lines))
    return timing
