import compileall
import json
import os
import shutil
import tempfile
from pathlib import Path

import platformdirs
import pytest
from hypothesis import settings

from ftpcrawl.catalog.database import open_catalog
from ftpcrawl.catalog.db.embedded.server import EmbeddedServer
from ftpcrawl.catalog.entries.documents import raw_path
from ftpcrawl.config.options import Options
from tests.support.commands import Commands, mongosh_path
from tests.support.servers import write_certificate
from tests.support.website import Website

_MONGOD_HOME = "TESTS_MONGOD_HOME"
_SLOW = (
    "test_faults",
    "tests/manager",
    "sites/test_model",
    "tests/web",
    "tests/catalog",
    "test_units",
    "test_leaks",
    "test_real",
    "test_differential",
)

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")
os.umask(0o022)  # the servers read the trees as another user


@pytest.fixture
def root():
    """An empty folder to serve. Pytest's own are closed to other users."""
    folder = Path(tempfile.mkdtemp(prefix="tree-"))
    folder.chmod(0o755)
    yield folder
    for parent, directories, _ in os.walk(folder):
        for name in directories:
            if not Path(parent, name).is_symlink():
                Path(parent, name).chmod(0o755)
    shutil.rmtree(folder)


@pytest.fixture(scope="session")
def certificate(tmp_path_factory):
    return write_certificate(tmp_path_factory.mktemp("tls") / "server.pem")


@pytest.fixture
def ftpcrawl(tmp_path):
    """Runs commands, with a home of their own and, unless `catalog` is in use, no database."""
    inherited = {k: v for k, v in os.environ.items() if not k.startswith(("FTPCRAWL_", "NETRC"))}
    own = {"HOME": str(tmp_path), "FTPCRAWL_HOME": str(tmp_path / "home")}
    yield Commands(inherited | own | {"XDG_CACHE_HOME": str(platformdirs.user_cache_path())})
    EmbeddedServer(Options(home=own["FTPCRAWL_HOME"])).stop()


def pytest_configure(config):
    """The workers inherit one home for mongod, since an emulated one costs minutes of processor."""
    if not hasattr(config, "workerinput"):
        # As an install does. Where PYTHONDONTWRITEBYTECODE is set, each command compiles it all.
        for package in ("ftpcrawl", "tests/support"):
            compileall.compile_dir(config.rootpath / package, quiet=1)
        home = os.environ[_MONGOD_HOME] = tempfile.mkdtemp(prefix="mongod-")
        config.add_cleanup(lambda: shutil.rmtree(home))
        config.add_cleanup(EmbeddedServer(Options(home=home)).stop)


def pytest_collection_modifyitems(items):
    """The slow files go first, so that no worker is left to finish one alone."""

    def rank(item):
        return next((at for at, part in enumerate(_SLOW) if part in item.nodeid), len(_SLOW))

    items.sort(key=rank)


@pytest.fixture(scope="session")
def mongod():
    server = EmbeddedServer(Options(home=os.environ[_MONGOD_HOME]))
    server.start()
    return server


@pytest.fixture
def catalog(mongod, ftpcrawl):
    """An empty database, which the `ftpcrawl` fixture's commands then use."""
    options = Options(mongo_uri=mongod.uri, mongo_database=f"test_{os.getpid()}")
    ftpcrawl.environment["FTPCRAWL_MONGO_URI"] = options.mongo_uri
    ftpcrawl.environment["FTPCRAWL_MONGO_DATABASE"] = options.mongo_database
    with open_catalog(options) as opened:
        opened.entries = lambda site=None: stored_entries(opened, site)
        opened.statuses = lambda: {d["path"]: d["status"] for d in opened.directories.find()}
        yield opened
        empty(opened.database)


def empty(database):
    """Making the indexes anew takes longer than most tests do, so they stay if they can."""
    collections = list(database.list_collections())
    is_altered = any(each["options"] or each["name"].startswith("system.") for each in collections)
    if is_altered or database.files.estimated_document_count() > 1_000:
        database.client.drop_database(database)
    else:
        for each in collections:
            database[each["name"]].delete_many({})


@pytest.fixture
def website(ftpcrawl, catalog):
    with Website(ftpcrawl, "--no-manager", is_forked=True) as running:
        yield running


def stored_entries(catalog, site=None):
    """As `trees.on_disk` gives them."""
    which = {"path": {"$ne": "/"}} | ({"site": site} if site else {})
    documents = [*catalog.files.find(which), *catalog.directories.find(which)]
    found = {raw_path(d): (d.get("type", "dir"), d.get("size")) for d in documents}
    assert len(found) == len(documents), "an entry was stored twice"
    return found


@pytest.fixture
def mongosh(ftpcrawl, tmp_path):
    """Evaluates JavaScript in the real mongosh, through `ftpcrawl db shell`."""
    ftpcrawl.environment["PATH"] = mongosh_path()
    config = tmp_path / ".mongodb/mongosh/config"
    config.parent.mkdir(parents=True)
    config.write_text(json.dumps({"enableTelemetry": False, "updateURL": ""}))
    return lambda script: ftpcrawl("db", "shell", "--quiet", "--eval", script).stdout


@pytest.fixture
def settings(ftpcrawl, catalog):
    """What the Python API needs, to use the catalogue of this test."""
    names = ("home", "mongo_uri", "mongo_database")
    return {name: ftpcrawl.environment[f"FTPCRAWL_{name.upper()}"] for name in names}
