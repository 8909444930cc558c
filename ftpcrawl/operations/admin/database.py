"""Look after the database as a whole: its server, its shards and its backups."""

from collections.abc import Iterator
from pathlib import Path

from ftpcrawl.catalog import backup
from ftpcrawl.catalog.database import open_catalog
from ftpcrawl.catalog.db import sharding
from ftpcrawl.catalog.db.connection import FORMAT_VERSION, server_uri, without_secrets
from ftpcrawl.catalog.db.embedded.server import EmbeddedServer
from ftpcrawl.catalog.entries import totals
from ftpcrawl.catalog.sites import repository
from ftpcrawl.config.options import Options
from ftpcrawl.errors import FtpcrawlError, UsageError


def uri(options: Options) -> str:
    """Return the address of a server that answers, with its password."""
    with open_catalog(options):
        return server_uri(options)


def status(options: Options) -> Iterator[tuple[str, object]]:
    """Yield facts by name. It does not start the embedded server."""
    if not options.mongo_uri:
        server = EmbeddedServer(options)
        pid = server.pid()
        yield "server", f"embedded, {'stopped' if pid is None else f'running as process {pid}'}"
        yield "folder", server.folder
        if pid is None:
            return
        yield "emulated", "yes" if server.is_emulated() else "no"
    with open_catalog(options) as catalog:
        yield "uri", without_secrets(server_uri(options))
        yield "mongodb", catalog.database.client.server_info()["version"]
        yield "database", f"{options.database_name}, format {FORMAT_VERSION}"
        # The server's quick estimate is wrong after a crash, and an exact count reads every file.
        counted = [
            site.totals if site.totals and not site.lease else totals.of_site(catalog, site.id)
            for site in repository.all_sites(catalog)
        ]
        yield "sites", len(counted)
        yield "directories", sum(each.directories for each in counted)
        yield "files", sum(each.files for each in counted)
        yield "crawls", catalog.crawls.count_documents({}, hint="_id_")
        if pending := repository.being_purged(catalog):
            yield "still deleting from", ", ".join(site.id for site in pending)


def stop(options: Options) -> bool:
    """Stop the embedded server, even if another is now in use, and return whether it ran."""
    was_running = EmbeddedServer(options).stop()
    if options.mongo_uri and not was_running:
        raise UsageError("FTPCRAWL_MONGO_URI is set, and only the embedded server can be stopped.")
    return was_running


def is_lost(options: Options) -> bool:
    """Return whether the embedded server is the one in use, and is gone without a `db stop`."""
    return not options.mongo_uri and EmbeddedServer(options).is_lost()


def restart(options: Options) -> None:
    """Start the embedded server again, unless it has been stopped on purpose meanwhile."""
    EmbeddedServer(options).start(unless_stopped=True)


def shard(options: Options) -> dict[str, int]:
    with open_catalog(options) as catalog:
        return sharding.shard(catalog)


def back_up(options: Options, path: Path) -> list[str]:
    """Return sentences on anything that the backup lacks."""
    if path.exists() or not path.absolute().parent.is_dir():
        raise UsageError(f"{path} must be a new file, in a folder that exists.")
    with open_catalog(options) as catalog:
        try:
            return backup.back_up(catalog, path)
        except OSError as error:  # it would name a temporary file
            raise FtpcrawlError(f"Cannot write {path.absolute()}: {error.strerror}.") from error


def restore(options: Options, path: Path) -> list[str]:
    """Return the names of the watches that are now paused."""
    if not path.is_file():
        raise UsageError(f"There is no file {path}.")
    with open_catalog(options, is_checked=False) as catalog:
        return backup.restore(catalog, path)
