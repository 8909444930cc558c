"""The connection to the catalogue's database, its collections and indexes, and its errors."""

import contextlib
import re
import uuid
import warnings
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any

import pymongo
from pymongo.errors import ConfigurationError, ConnectionFailure, OperationFailure, PyMongoError

from ftpcrawl.catalog.db.embedded.server import EmbeddedServer
from ftpcrawl.config.options import Options
from ftpcrawl.errors import FtpcrawlError, UsageError
from ftpcrawl.model.listings import DENIED, FAILED, PARTIAL, PENDING, SKIPPED

Document = dict[str, Any]
Collection = pymongo.collection.Collection[Document]

FORMAT_VERSION = 5
_OLDEST_MONGODB = 6  # the first to allow `$in` in the filter of a partial index
_CONNECT_MILLISECONDS = 5_000
_REPLY_MILLISECONDS = 300_000
# `words` is already split and folded. Stemming and stop words would only lose names.
_TEXT: Document = {"default_language": "none", "language_override": "_language"}
_NOT_UTF8: Document = {"partialFilterExpression": {"raw_path": {"$exists": True}}, "name": "legacy"}
INCOMPLETE: Document = {"status": {"$in": [DENIED, FAILED, PARTIAL, PENDING, SKIPPED]}}
LINKED: Document = {"links.0": {"$exists": True}}
WITH_STATE: Document = {"state": {"$exists": True}}
HAS_RECENT: Document = {"recent.oldest": {"$exists": True}}
SEARCHED_BY_SEVERAL: Document = {"marks.2": {"$exists": True}}


def _partial(name: str, keys: list[str], only: Document) -> pymongo.IndexModel:
    return pymongo.IndexModel(keys, partialFilterExpression=only, name=name)


_INDEXES = {
    "sites": [pymongo.IndexModel("address", unique=True, sparse=True)],
    "files": [
        pymongo.IndexModel([("words", "text")], **_TEXT),
        pymongo.IndexModel("site", **_NOT_UTF8),
        pymongo.IndexModel("name", partialFilterExpression={"type": "link"}, name="links"),
    ],
    "directories": [
        pymongo.IndexModel([("words", "text")], **_TEXT),
        pymongo.IndexModel(["site", "key"]),
        pymongo.IndexModel(["site", "revision"]),
        pymongo.IndexModel(["site", "status", "key"], partialFilterExpression=INCOMPLETE),
        pymongo.IndexModel("site", partialFilterExpression=LINKED, name="linked"),
        pymongo.IndexModel(["site", "recent.oldest"], partialFilterExpression=HAS_RECENT),
        _partial("writable", ["site", "key", "depth"], {"writable": {"$exists": True}}),
    ],
    "withheld": [pymongo.IndexModel(["site", "key"])],
    "members": [pymongo.IndexModel("archive")],
    "changes": [
        pymongo.IndexModel(["at", "_id"]),
        pymongo.IndexModel(["site", "revision"]),
        pymongo.IndexModel("renamed.at", sparse=True),
        pymongo.IndexModel(["site", "at"]),
    ],
    "moments": [
        pymongo.IndexModel(["site", "number"], unique=True),
        pymongo.IndexModel("at"),
        _partial("unkept", ["is_kept"], {"is_kept": False}),
    ],
    # Most versions are of a first crawl and still hold, and are in none of these.
    "versions": [
        _partial("since", ["site", "since"], {"since": {"$gt": 1}}),
        _partial("until", ["site", "until"], {"until": {"$exists": True}}),
        _partial("with_state", ["site", "_id"], WITH_STATE),
        _partial("lacks_sizes", ["site", "_id"], {"lacks_sizes": True}),
    ],
    "crawls": [
        pymongo.IndexModel("job"),
        pymongo.IndexModel("expires", expireAfterSeconds=0),
    ],
    "site_crawls": [
        pymongo.IndexModel(["site", "crawl"]),
        pymongo.IndexModel("expires", expireAfterSeconds=0),
    ],
    "nodes": [pymongo.IndexModel("asked", expireAfterSeconds=3_600)],
    "logouts": [pymongo.IndexModel("expires", expireAfterSeconds=0)],
    "suspects": [pymongo.IndexModel("site")],
    "keywords": [
        pymongo.IndexModel([("count", -1), "_id"]),
        pymongo.IndexModel(
            [("count", -1), "_id"], partialFilterExpression=SEARCHED_BY_SEVERAL, name="public"
        ),
        pymongo.IndexModel("words"),
        pymongo.IndexModel("expires", expireAfterSeconds=0),
    ],
    "usage": [pymongo.IndexModel("site"), pymongo.IndexModel("risen", sparse=True)],
    "progress": [pymongo.IndexModel("site")],
    "tombstones": [pymongo.IndexModel(["site", "revision"])],
}
# What a replica set, or mongos in front of one, answers while it elects a new primary.
_FAILOVER_CODES = {
    6, 7, 43, 64, 89, 91, 133, 134, 175, 189, 262, 9001, 10107, 11600, 11602, 13435, 13436,
}  # fmt: skip


class DatabaseLostError(FtpcrawlError):
    """The server does not answer. It may come back."""


def server_uri(options: Options) -> str:
    """Start the embedded server if it is the one in use."""
    if options.mongo_uri:
        return options.mongo_uri
    server = EmbeddedServer(options)
    server.start()
    return server.uri


def without_secrets(uri: str) -> str:
    uri = re.sub(r"(?s)(?<=://)([^:@/]*):.*@", r"\1@", uri)
    return re.sub(r"(?i)([?&][^=&]*(?:password|MechanismProperties)=)[^&]*", r"\1***", uri)


class Catalog:
    def __init__(self, options: Options) -> None:
        """Nothing is read or written yet."""
        self.options = options
        uri = server_uri(options)
        self.address = without_secrets(uri) if options.mongo_uri else "the embedded server"
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("error", UserWarning)  # an option that it would ignore
                self._client = _client(uri)
        except (ConfigurationError, ValueError, UserWarning, OSError):
            # The library's message can quote the password.
            raise UsageError(
                "FTPCRAWL_MONGO_URI is not a usable MongoDB URI; write mongodb://host:port or "
                "mongodb://user:password@host:port, with special characters percent-encoded."
            ) from None
        if not self._client.write_concern.acknowledged:
            self._client.close()
            raise UsageError(
                "FTPCRAWL_MONGO_URI has w=0, but ftpcrawl must know that its writes were made; "
                "remove that option."
            )
        # An acknowledged write must survive a crash: a later one may say that it was made.
        durable = pymongo.WriteConcern(
            j=True, w=self._client.write_concern.document.get("w", "majority")
        )
        self.database = self._client.get_database(
            options.database_name,
            write_concern=durable,
            read_preference=pymongo.ReadPreference.PRIMARY,
        )
        self.sites: Collection = self.database.sites
        self.directories: Collection = self.database.directories
        self.files: Collection = self.database.files
        self.withheld: Collection = self.database.withheld
        self.members: Collection = self.database.members
        self.crawls: Collection = self.database.crawls
        self.site_crawls: Collection = self.database.site_crawls
        self.changes: Collection = self.database.changes
        self.horizons: Collection = self.database.horizons
        self.moments: Collection = self.database.moments
        self.versions: Collection = self.database.versions
        self.progress: Collection = self.database.progress
        self.tombstones: Collection = self.database.tombstones
        self.suspects: Collection = self.database.suspects
        self.jobs: Collection = self.database.jobs
        # Statistics are not worth a wait for the journal.
        quick = self.database.with_options(write_concern=pymongo.WriteConcern(w=1))
        self.keywords: Collection = quick.keywords
        self.usage: Collection = quick.usage

    def check_server(self) -> None:
        """Refuse a server that is too old, before anything is written to it."""
        build = self._client.server_info()
        if build["versionArray"][0] < _OLDEST_MONGODB:
            raise FtpcrawlError(
                f"MongoDB at {self.address} is version {build['version']}, and ftpcrawl needs "
                f"{_OLDEST_MONGODB}.0 or later; upgrade it, or use another server."
            )

    def format_record(self) -> Document | None:
        return self.database.meta.find_one({"_id": "format"})

    def check_format(self) -> Document:
        """Return the record of the format, after setting up a database that is new."""
        if not (record := self.format_record()):
            self.create_indexes()
            new = {"version": FORMAT_VERSION, "catalogue_id": uuid.uuid4().hex}
            self.database.meta.update_one({"_id": "format"}, {"$setOnInsert": new}, upsert=True)
            return self.check_format()
        if record.get("is_being_restored"):
            raise FtpcrawlError(
                "The database is being restored. If that was cut short, run `ftpcrawl db restore` "
                "again."
            )
        if record["version"] > FORMAT_VERSION:
            raise FtpcrawlError(
                f"The database has format {record['version']}, from a newer ftpcrawl than this "
                f"one, which knows format {FORMAT_VERSION}; upgrade ftpcrawl."
            )
        return record

    def catalogue_id(self) -> str:
        """Return an id that differs once the database is dropped, even under a running program."""
        return str(self.check_format()["catalogue_id"])

    def server_time(self) -> datetime:
        """Read the one clock that all machines share."""
        time: datetime = self.database.command("hello")["localTime"]
        return time.replace(tzinfo=UTC)

    def create_indexes(self) -> None:
        for name, indexes in _INDEXES.items():
            self.database[name].create_indexes(indexes)

    @contextlib.contextmanager
    def explaining_errors(self) -> Iterator[None]:
        try:
            yield
        except PyMongoError as error:
            disk = "" if self.options.mongo_uri else EmbeddedServer(self.options).disk_trouble()
            # Primary stepdowns and shutdowns arrive as subclasses of ConnectionFailure too.
            if isinstance(error, ConnectionFailure):
                cause = re.split(r" \(configured|, Timeout:|, full error", str(error))[0]
                raise DatabaseLostError(
                    f"MongoDB at {self.address} is unreachable: {cause}.{disk}"
                ) from error
            details = (error.details if isinstance(error, OperationFailure) else None) or {}
            first = [
                *details.get("writeErrors", []),
                *details.get("writeConcernErrors", []),
                details,
            ][0]
            cause = str(first.get("errmsg", error))[:300].rstrip(".")
            kind = DatabaseLostError if first.get("code") in _FAILOVER_CODES else FtpcrawlError
            raise kind(f"MongoDB at {self.address} refused: {cause}.{disk}") from error

    def close(self) -> None:
        self._client.close()


def _client(uri: str) -> "pymongo.MongoClient[Document]":
    timeouts: Document = {
        "serverSelectionTimeoutMS": _CONNECT_MILLISECONDS,
        "connectTimeoutMS": _CONNECT_MILLISECONDS,
        "socketTimeoutMS": _REPLY_MILLISECONDS,
    }
    unset = {name: value for name, value in timeouts.items() if name.lower() not in uri.lower()}
    if not uri.startswith(("mongodb://", "mongodb+srv://")):
        raise ValueError
    return pymongo.MongoClient(uri, tz_aware=True, appname="ftpcrawl", **unset)
