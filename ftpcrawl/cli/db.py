"""`ftpcrawl db`."""

import argparse
import os
import shutil
import sys
from importlib.resources import files
from pathlib import Path
from typing import NoReturn

from ftpcrawl.catalog import backup, registry, upkeep
from ftpcrawl.catalog.db import sharding
from ftpcrawl.catalog.db.connection import FORMAT_VERSION, open_catalog, server_uri, without_secrets
from ftpcrawl.catalog.db.embedded.server import EmbeddedServer
from ftpcrawl.config.options import Options
from ftpcrawl.errors import FtpcrawlError, UsageError


def uri(_: argparse.Namespace) -> None:
    options = Options.load()
    with open_catalog(options):
        print(without_secrets(server_uri(options)))


def status(_: argparse.Namespace) -> None:
    options = Options.load()
    if not options.mongo_uri:
        server = EmbeddedServer(options)
        pid = server.pid()
        print(f"server: embedded, {'stopped' if pid is None else f'running as process {pid}'}")
        print(f"folder: {server.folder}")
        if pid is None:
            return
        print(f"emulated: {'yes' if server.is_emulated() else 'no'}")
    with open_catalog(options) as catalog:
        print(f"uri: {without_secrets(server_uri(options))}")
        print(f"mongodb: {catalog.database.client.server_info()['version']}")
        print(f"database: {options.mongo_database}, format {FORMAT_VERSION}")
        # The server's quick estimate is wrong after a crash, and an exact count reads every file.
        totals = [upkeep.current_totals(catalog, site) for site in registry.all_sites(catalog)]
        print(f"sites: {len(totals)}")
        for name in ("directories", "files"):
            print(f"{name}: {sum(each[name] for each in totals)}")
        print(f"crawls: {catalog.crawls.count_documents({}, hint='_id_')}")


def stop(_: argparse.Namespace) -> None:
    options = Options.load()
    if options.mongo_uri:
        raise UsageError("FTPCRAWL_MONGO_URI is set, and only the embedded server can be stopped.")
    print("Stopped." if EmbeddedServer(options).stop() else "It was not running.")


def shard(_: argparse.Namespace) -> None:
    with open_catalog(Options.load()) as catalog:
        for name, shards in sharding.shard(catalog).items():
            print(f"{name}: on {shards} shards")


def back_up(arguments: argparse.Namespace) -> None:
    path = Path(arguments.file)
    if path.exists() or not path.absolute().parent.is_dir():
        raise UsageError(f"{path} must be a new file, in a folder that exists.")
    with open_catalog(Options.load()) as catalog:
        backup.back_up(catalog, path)
    print(f"Wrote {path}. It holds the key to the stored passwords, so keep it private.")


def restore(arguments: argparse.Namespace) -> None:
    if not (path := Path(arguments.file)).is_file():
        raise UsageError(f"There is no file {path}.")
    with open_catalog(Options.load(), is_checked=False) as catalog:
        backup.restore(catalog, path)
    print("Restored.")


def shell(arguments: argparse.Namespace) -> NoReturn:
    options = Options.load()
    mongosh = shutil.which("mongosh")
    if not mongosh:
        raise FtpcrawlError(
            "mongosh is not installed; run `npm install --global mongosh`, or see "
            "https://www.mongodb.com/docs/mongodb-shell/install/"
        )
    with open_catalog(options):
        connection = {
            "FTPCRAWL_MONGO_URI": server_uri(options),
            "FTPCRAWL_MONGO_DATABASE": options.mongo_database,
            "FTPCRAWL_PYTHON": sys.executable,
        }
    passed_on = [argument for argument in arguments.passed_on if argument != "--"]
    has_script = any(
        a.startswith(("--eval", "--file", "-f")) or a.endswith(".js") for a in passed_on
    )
    command = [
        mongosh,
        "--nodb",
        "--eval",
        files(__package__).joinpath("shell.js").read_text(),
        *passed_on,
        *([] if has_script else ["--shell"]),
    ]
    sys.stdout.flush()
    os.execve(mongosh, command, os.environ | connection)
