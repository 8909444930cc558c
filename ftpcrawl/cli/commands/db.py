"""`ftpcrawl db`."""

import os
import shutil
import sys
from importlib.resources import files
from pathlib import Path
from typing import NoReturn

from ftpcrawl.cli.arguments import BackupArguments, ShellArguments
from ftpcrawl.cli.parameters import Arguments
from ftpcrawl.config.options import Options
from ftpcrawl.errors import FtpcrawlError
from ftpcrawl.model.names import printable
from ftpcrawl.operations.admin import database
from ftpcrawl.operations.opening import open_catalog, without_secrets
from ftpcrawl.operations.sites import deletion


def uri(_: Arguments) -> None:
    print(without_secrets(database.uri(Options.load())))


def status(_: Arguments) -> None:
    for name, value in database.status(Options.load()):
        print(f"{name}: {value}")


def stop(_: Arguments) -> None:
    print("Stopped." if database.stop(Options.load()) else "It was not running.")


def shard(_: Arguments) -> None:
    for name, shards in database.shard(Options.load()).items():
        print(f"{name}: on {shards} shards")


def back_up(arguments: BackupArguments) -> None:
    path = Path(arguments.file)
    for note in database.back_up(Options.load(), path):
        print(note, file=sys.stderr)
    print(f"Wrote {path}. It holds the key to the stored passwords, so keep it private.")


def restore(arguments: BackupArguments) -> None:
    paused = database.restore(Options.load(), Path(arguments.file))
    print("Restored.")
    if paused:
        print(printable(f"These watches are paused: {', '.join(paused)}."))
        print("Once the original no longer delivers them, run `ftpcrawl watch resume`.")


def purge(_: Arguments) -> None:
    with open_catalog(Options.load()) as catalog:
        for site in deletion.finish_all(catalog):
            print(f"{site} is being crawled; that crawl will delete its entries as it ends.")


def shell(arguments: ShellArguments) -> NoReturn:
    options = Options.load()
    mongosh = shutil.which("mongosh")
    if not mongosh:
        raise FtpcrawlError(
            "mongosh is not installed; run `npm install --global mongosh`, or see "
            "https://www.mongodb.com/docs/mongodb-shell/install/"
        )
    connection = {
        "FTPCRAWL_MONGO_URI": database.uri(options),
        "FTPCRAWL_MONGO_DATABASE": options.database_name,
        "FTPCRAWL_PYTHON": sys.executable,
    }
    passed_on = arguments.passed_on
    has_script = any(
        a.startswith(("--eval", "--file", "-f")) or a.endswith(".js") for a in passed_on
    )
    command = [
        mongosh,
        "--nodb",
        "--eval",
        files(__package__).joinpath("shell.js").read_text(),
        *passed_on,
    ]
    if not has_script:
        command.append("--shell")
    sys.stdout.flush()
    os.execve(mongosh, command, os.environ | connection)
