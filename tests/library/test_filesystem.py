"""The fsspec file system: fsspec's own tests, and names and options that it could trip over."""

import contextlib
import os
import shutil
import tempfile
from pathlib import Path
from urllib.parse import unquote_to_bytes

import fsspec
import pandas
import pytest
from fsspec.implementations.local import LocalFileSystem
from fsspec.tests import abstract

import ftpcrawl as library
from ftpcrawl.catalog.database import open_catalog
from ftpcrawl.config.options import Options
from ftpcrawl.row_types import ChangeRow
from tests.support.files import read_files, write_files
from tests.support.servers import PASSWORD, USER, FtpServer

GBK = "数据.csv".encode("gbk")
ODD = [
    *("plain.csv", "my data.csv", "my%20data.csv", "only here.csv", "100%.csv", "a::b.csv"),
    *("a[1].csv", "a1.csv", "a?.csv", "a*.csv", "{a,b}.csv", "[2020] x/in.csv", "数据.csv"),
    *(GBK, b"\x80.csv", b"\x81.csv"),
]
SCENARIOS = {
    "bulk": "_bulk_operations_scenario_0",
    "globs": "_glob_edge_cases_files",
    "prefix": "_dir_and_file_with_same_name_prefix",
    "hashed": "_10_files_with_hashed_names",
}


def table_of(name):
    return b"name\nx" + os.fsencode(name).hex().encode() + b"\n"


class Served:
    """One tree on two real servers, which is crawled once for all these tests."""

    def __init__(self, root, settings, plain, ipv6):
        self.root, self.settings, self.site = root, settings, plain.site
        self.ipv6 = f"{USER}@{ipv6.site}"
        self.catalog = library.Catalog(**settings)
        login = f"ftp://{USER}:{PASSWORD}@{ipv6.site}/odd"
        self.catalog.crawl(plain.url, login, charset="gbk")
        (root / "gaps/shut").chmod(0)
        self.catalog.crawl(f"{plain.url}/gaps")
        self.files = fsspec.filesystem("ftpcrawl", **settings)


@pytest.fixture(scope="module")
def served(mongod, tmp_path_factory):
    home, database = tmp_path_factory.mktemp("home"), f"filesystem_{os.getpid()}"
    settings = {"home": str(home), "mongo_uri": mongod.uri, "mongo_database": database}
    with contextlib.ExitStack() as stack:
        root = Path(tempfile.mkdtemp(prefix="tree-"))
        stack.callback(shutil.rmtree, root)
        root.chmod(0o755)
        for folder, name in SCENARIOS.items():
            make = getattr(abstract.AbstractFixtures(), name)
            make(LocalFileSystem(auto_mkdir=True), os.path.join, str(root / folder))
        write_files(root / "odd", {name: table_of(name) for name in ODD})
        write_files(root, {"recursive/src/file": b"", "gaps/shut/old/f": b"1", "gaps/ok/f": b"1"})
        stack.callback((root / "gaps/shut").chmod, 0o755)
        plain = stack.enter_context(FtpServer("vsftpd", root))
        ipv6 = stack.enter_context(FtpServer("proftpd", root, host="::1"))
        stored = stack.enter_context(open_catalog(Options.named(settings)))
        stack.callback(stored.database.client.drop_database, database)
        made = Served(root, settings, plain, ipv6)
        with made.catalog:
            yield made


def scenario(folder):
    return pytest.fixture(lambda self, served: f"{served.site}/{folder}/source")


@pytest.mark.long
class TestGet(abstract.AbstractGetTests, abstract.AbstractFixtures):
    """The others of fsspec's abstract tests write."""

    fs_bulk_operations_scenario_0 = scenario("bulk")
    fs_glob_edge_cases_files = scenario("globs")
    fs_dir_and_file_with_same_name_prefix = scenario("prefix")
    fs_10_files_with_hashed_names = scenario("hashed")

    @pytest.fixture
    def fs(self, served):
        return served.files

    def test_get_directory_recursive(self, served, local_fs, local_target, monkeypatch):
        for writing in ("mkdir", "touch"):  # what it would make is there already
            monkeypatch.setattr(served.files, writing, lambda _: None)
        folder, join = f"{served.site}/recursive", os.path.join
        super().test_get_directory_recursive(
            served.files, join, folder, local_fs, join, local_target
        )


def test_every_row_has_a_url_that_opens_its_own_file(served, tmp_path):
    rows = list(served.catalog.search("ext:csv"))
    rows += served.catalog.get(f"ftp://{served.ipv6}/odd", to=tmp_path, dry_run=True)
    assert len(rows) == 3 * len(ODD)
    for number, row in enumerate(rows):
        path = row.url.split("/odd/")[1]
        expected = table_of(unquote_to_bytes(path))
        with fsspec.open(row.fsspec_url, **served.settings) as file:
            assert file.read() == expected
        assert served.files.cat(row.fsspec_url) == expected
        served.files.get(row.fsspec_url, str(tmp_path / str(number)))
        assert (tmp_path / str(number)).read_bytes() == expected
    found = rows[0]
    assert len(pandas.read_csv(found.fsspec_url, storage_options=served.settings)) == 1
    assert library.EntryItem(*found[:11]).fsspec_url == found.fsspec_url
    assert library.EntryRow(*found[:11]).fsspec_url == found.fsspec_url
    assert ChangeRow("", "", *found[:11], None).fsspec_url == found.fsspec_url
    assert all(served.files.isdir(site.fsspec_url) for site in served.catalog.sites())


def test_names_that_look_like_globs(served, tmp_path):
    files = served.files
    for site in (served.site, served.ipv6):
        odd = f"ftpcrawl://{site}/odd"

        def matches(glob, odd=odd):
            return [name.partition("/odd/")[2] for name in files.glob(f"{odd}/{glob}")]

        for name in ("plain.csv", "a[1].csv", "a?.csv", "{a,b}.csv", "my%20data.csv", "a::b.csv"):
            assert files.cat(f"{odd}/{name}") == table_of(name)
        assert files.cat(f"{odd}/only%20here.csv") == table_of("only here.csv")
        assert matches("a[1].csv") == ["a1.csv", "a[1].csv"]
        assert matches("[2020] x/*") == matches("%5B2020%5D%20x/*") == ["[2020] x/in.csv"]
        assert matches("{plain,{a1,*/in}}.csv") == ["[2020] x/in.csv", "a1.csv", "plain.csv"]
        assert matches("{a,b}.csv") == ["{a,b}.csv"]
        assert matches("*/") == ["[2020] x"]
        assert files.du(f"{odd}/[2020] x") == len(table_of("[2020] x/in.csv"))
        to = Path(tempfile.mkdtemp(dir=tmp_path))
        files.get(f"{odd}/[2020] x", str(to / "copy"), recursive=True)
        files.get(f"{odd}/{{plain,a1}}.csv", str(to / "two"))
        files.get(f"{odd}/pl*", str(to / "one"))
        assert set(read_files(to)) == {
            "copy/in.csv",
            "two/plain.csv",
            "two/a1.csv",
            "one/plain.csv",
        }
    with pytest.raises(library.UsageError, match="fsspec_url"):
        fsspec.open(f"ftpcrawl://{served.ipv6}/odd/plain.csv", **served.settings)
    with pytest.raises(library.UsageError, match="at most 1,000"):
        files.glob(served.site + "/{1..5000}")


def test_depths_are_as_on_the_disk(served):
    local, files = LocalFileSystem(), served.files
    for method, path in {"find": "", "du": "", "glob": "/**", "expand_path": "/*"}.items():
        more = {"du": {"total": False}, "expand_path": {"recursive": True}}.get(method, {})
        ours, theirs = (f"{top}/globs/source{path}" for top in (served.site, served.root))
        for depth in (1, 2, None):
            found = getattr(files, method)(ours, maxdepth=depth, **more)
            expected = getattr(local, method)(theirs, maxdepth=depth, **more)
            assert {name.partition("/source")[2] for name in found} == {
                name.partition("/source")[2] for name in expected
            }
        with pytest.raises(ValueError, match="at least 1"):
            getattr(files, method)(ours, maxdepth=0)
    with pytest.raises(ValueError, match="at least 1"):
        next(files.walk(served.site, maxdepth=0))


def test_the_standard_options(served):
    url, content = f"ftpcrawl://{served.site}/odd/plain.csv", table_of("plain.csv")
    options = {"block_size": 4, "cache_type": "blockcache", "cache_options": {"maxblocks": 2}}
    with fsspec.open(url, **options, use_listings_cache=False, **served.settings) as file:
        assert (file.blocksize, file.cache.maxblocks, file.read()) == (4, 2, content)
        assert file.fs.cat_file(url, 1, 3) == content[1:3]
    with served.files.open(url, "rt", block_size=0) as file:
        assert file.readline() == "name\n"
    for start, end in ((2, 5), (-3, None), (None, -2), (5, 2), (99, 100)):
        assert served.files.cat_file(url, start, end) == content[start:end]
    with pytest.raises(library.UsageError, match="no setting"):
        fsspec.filesystem("ftpcrawl", blok_size=1)


def test_what_is_unlisted_or_stale_is_told(served, caplog):
    files, gaps = served.files, f"{served.site}/gaps"
    for ask, path in (
        (files.find, ""),
        (files.ls, "/shut/old"),
        (files.ls, "/shut/old/f"),
        (files.du, "/shut/old"),
        (files.glob, "/shut/unseen/*"),
    ):
        caplog.clear()
        ask(gaps + path)
        assert f"1, such as '{gaps}/shut'" in caplog.text
    with pytest.raises(FileNotFoundError, match="/shut' was not listed in full"):
        files.info(f"{gaps}/shut/unseen")
    caplog.clear()
    files.ls(gaps), files.find(f"{gaps}/ok"), files.glob(f"{gaps}/absent/*")
    assert caplog.text == ""
    files.ls(served.ipv6)  # only a folder of it is crawled
    assert f"such as '{served.ipv6}/'" in caplog.text
