"""`walk`, `Catalog` and the fsspec file system."""

import asyncio
import contextlib
import dataclasses
import importlib
import io
import itertools
import json
import os
import pickle
import random
import subprocess
import sys
import zipfile
from concurrent.futures import ThreadPoolExecutor

import fsspec
import pandas
import psutil
import pytest

import ftpcrawl as library
from ftpcrawl.api.results import RowStream, row_list
from ftpcrawl.catalog.entries import stored_tree
from ftpcrawl.row_types import ChangeRow, CrawlRow, FileRow, SiteRow
from tests.support.examples import examples
from tests.support.files import WithFiles, sent, serving, write_files
from tests.support.scripted import WIDE, WithStat, scripted
from tests.support.servers import KINDS, PASSWORD, USER, FtpServer, free_port
from tests.support.trees import make_tree, on_disk


def test_the_examples_in_the_docs(ftpcrawl, catalog, root, tmp_path):
    write_files(root, {f"pub/stations/{year}.csv": b"id,t\n1,2\n3,4\n" for year in (2025, 2026)})
    (root / "pub/sst").mkdir()
    make = "import xarray; xarray.Dataset({'sst': ('x', [1., 4.])})"
    make += f".to_netcdf('{root}/pub/sst/2026.nc')"
    with FtpServer("vsftpd", root) as server:
        script = "\n".join([make, *examples("python.md", "python", server.site)])
        shown = ftpcrawl.finish(ftpcrawl.start("python", "-c", script)).stdout
    for expected in (
        f"{server.url}/pub/sst/2026.nc\n",
        "csv     26",
        "fetched tables/2025.csv",
        f"[('{server.site}', 'online')]",
        f"['{server.url}/pub/no-such-file']",
        f"['{server.site}/pub/sst/2026.nc']",
        "1   3  4",
        f"ftpcrawl://{server.site}/pub/stations/2025.csv 2\n",
        "array(2.5)",
        " 4 │",
    ):
        assert expected in shown


def test_walk_works_twice_in_threads_and_under_an_event_loop(ftpcrawl):
    async def in_a_notebook(url):
        return list(library.walk(url))

    with scripted(WithStat) as server, ThreadPoolExecutor(2) as pool:
        expected = ftpcrawl.list(server.url).rows
        walks = [*pool.map(lambda url: list(library.walk(url)), [server.url] * 2)]
        walks.append(asyncio.run(in_a_notebook(server.url)))
    assert all([entry._asdict() for entry in each] == expected for each in walks)
    assert ("pdf", "documents") in [(row["ext"], row["category"]) for row in expected]


def test_a_walk_that_is_left_ends_its_process():
    with scripted(WithStat, WIDE) as server:
        before, entries = set(psutil.Process().children()), library.walk(server.url)
        next(entries)
        (worker,) = set(psutil.Process().children()) - before
        del entries
        assert not worker.is_running()


def test_the_errors_are_the_products_own(caplog, root):
    for arguments, options in ((["rsync://x"], {}), (["ftp://127.0.0.1:1"], {"dept": 1})):
        with pytest.raises(library.UsageError):
            library.walk(*arguments, **options)
    with pytest.raises(library.IncompleteError, match="refused") as caught:
        list(library.walk(f"ftp://ann:{PASSWORD}@127.0.0.1:{free_port()}", retries=0))
    assert PASSWORD not in str(caught.value)
    with pytest.raises(library.FtpcrawlError, match="unreachable"):
        library.Catalog(mongo_uri=f"mongodb://127.0.0.1:{free_port()}/?serverSelectionTimeoutMS=50")
    (make_tree(root, {"shut/x": 1}) / "shut").chmod(0)
    with FtpServer("vsftpd", root) as server:
        assert [entry.name for entry in library.walk(server.url)] == ["shut"]
    assert f"denied: {server.site}/shut" in caplog.text


def test_importing_it_leaves_the_program_as_it_was():
    script = (
        "import sys, ftpcrawl; ftpcrawl.walk, ftpcrawl.Catalog; import fsspec;"
        "fsspec.get_filesystem_class('ftpcrawl');"
        "assert not [n for n, m in sys.modules.items() if m is None or 'twisted' in n]"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


def test_walk_stays_a_function_once_the_package_of_that_name_is_imported():
    importlib.import_module("ftpcrawl.walk")
    with pytest.raises(library.UsageError):
        library.walk("ftp://127.0.0.1:x")


def test_rows_have_the_same_fields_everywhere():
    fields = library.EntryRow._fields
    assert tuple(each.name for each in dataclasses.fields(library.EntryItem)) == fields
    assert ChangeRow._fields == ("at", "change", *fields, "old_size", "old_target")


def test_no_rows_make_a_frame_that_has_its_columns(settings, root, tmp_path):
    with FtpServer("vsftpd", root) as server, library.Catalog(**settings) as catalog:
        sites = catalog.sites()
        assert (sites, json.dumps(sites), dict(sites), sites[:1]) == ([], "[]", {}, [])
        assert pickle.loads(pickle.dumps(sites)) == []
        assert not isinstance(catalog.search("x"), dict)
        for rows, kind in (
            (sites, SiteRow),
            (catalog.search("x"), library.FoundRow),
            (catalog.changes(), ChangeRow),
            (catalog.get(server.url, to=tmp_path / "got"), FileRow),
            (library.walk(server.url), library.EntryRow),
            (row_list(CrawlRow._fields, []), CrawlRow),
        ):
            frame = pandas.DataFrame(rows)
            assert (tuple(frame.columns), len(frame)) == (kind._fields, 0)
        frame = pandas.DataFrame(catalog.search("is:file", sort="path"))
        assert frame.groupby("ext")["size"].sum().empty
        assert frame[frame.name.str.endswith(".nc") & (frame["size"] > 1)].empty
        assert list(pandas.DataFrame(catalog.search("x"), columns=["a"]).columns) == ["a"]


def test_a_frame_gets_the_rows_that_are_left_or_the_error():
    def entries(count, error=None):
        yield from (library.EntryRow(*[n] * len(fields)) for n in range(count))
        if error:
            raise error

    fields = library.EntryRow._fields
    rows = RowStream(fields, entries(3))
    assert next(rows).size == 0
    assert list(pandas.DataFrame(rows)["size"]) == [1, 2]
    assert list(rows) == []
    with pytest.raises(library.IncompleteError):
        pandas.DataFrame(RowStream(fields, entries(0, library.IncompleteError("It failed."))))


def test_the_catalogue(settings, ftpcrawl, root):
    make_tree(root, {"a/x.iso": 1, "a-b/y.iso": 2, "a/z.txt": 3})
    with FtpServer("vsftpd", root) as server, library.Catalog(**settings) as catalog:
        assert catalog.crawl(server.url, exclude=["*.txt"])[0][:3] == (server.site, "done", 2)
        make_tree(root, {"a/x.iso": 5})
        catalog.crawl()
        found = [row._asdict() for row in catalog.search("iso", sort="path")]
        assert [row["path"] for row in found] == ["/a/x.iso", "/a-b/y.iso"]
        assert found == ftpcrawl("search", "iso", "--sort=path", "--format=jsonl").rows
        assert [row.name for row in catalog.search(names=["y.iso"], limit=5)] == ["y.iso"]
        next(unfinished := catalog.changes(cursor="c"))
        unfinished.close()
        assert [(c.name, c.old_size, c.size) for c in catalog.changes(cursor="c")] == [
            ("x.iso", 1, 5)
        ]
        assert list(catalog.changes(cursor="c")) == []
        for call in (
            lambda: catalog.search("size:x"),
            lambda: catalog.search("iso", names=[]),
            lambda: catalog.search(names=root / "names.txt"),
            lambda: catalog.crawl(server.url, dept=1),
            lambda: catalog.crawl([server.url]),
        ):
            with pytest.raises(library.UsageError):
                call()
    with pytest.raises(library.IncompleteError) as caught:
        library.Catalog(**settings).crawl(retries=0)
    assert caught.value.rows[0].result == "failed"


@pytest.mark.parametrize("is_scanned", [False, True])
def test_globs_equal_those_of_the_disk_with_the_server_gone(
    is_scanned, settings, ftpcrawl, root, monkeypatch
):
    monkeypatch.setattr(stored_tree, "is_worth_a_scan", lambda *_: is_scanned)
    make_tree(root, {f"pub/{a}/{b}/{c}": 1 for a in "ab" for b in "cd" for c in ("x.nc", "y")})
    make_tree(root, {"pub/top.nc": 2, "pub/none": None})
    with FtpServer("vsftpd", root) as server:
        ftpcrawl("crawl", f"{server.url}/pub")
    files, local = fsspec.filesystem("ftpcrawl", **settings), fsspec.filesystem("file")
    for glob in ("**/*.nc", "*", "*/*", "pub/*/c/*.nc", "pub/**", "pub/top.nc", "pub/a/?", "no/*"):
        found = [name.removeprefix(server.site) for name in files.glob(f"{server.site}/{glob}")]
        assert found == [name.removeprefix(str(root)) for name in local.glob(f"{root}/{glob}")], (
            glob
        )
    assert files.ls("", detail=False) == [server.site]
    assert files.du(f"ftpcrawl://{server.site}") == sum(n or 0 for _, n in on_disk(root).values())
    assert files.glob("*/pub/*.nc") == [f"{server.site}/pub/top.nc"]
    with pytest.raises(FileNotFoundError):
        files.ls(f"{server.site}/pub/no")
    with pytest.raises(OSError, match="Read-only"):
        files.open(f"{server.site}/pub/top.nc", "wb")
    with pytest.raises(OSError, match="could not be read"):
        files.cat(f"{server.site}/pub/top.nc")


@pytest.mark.parametrize("kind", KINDS)
def test_ranges_from_real_servers(kind, settings, ftpcrawl, root):
    content, chance = random.Random(1).randbytes(12_000_000), random.Random(2)
    name = "数据结构与算法.bin"
    raw = name.encode("utf-8" if kind == "pyftpdlib" else "gbk")
    write_files(root, {raw: content, "latest": f"-> {os.fsdecode(raw)}"})
    login = f"{USER}:{PASSWORD}@" * (kind in ("proftpd", "pyftpdlib"))
    with FtpServer(kind, root) as server:
        site = ftpcrawl(
            "crawl", f"ftp://{login}{server.site}", "--charset=gbk", "--format=jsonl"
        ).rows[0]["site"]
        files = fsspec.filesystem("ftpcrawl", **settings)
        assert files.cat(f"{site}/latest") == content
        with files.open(f"{site}/{name}", cache_type="none") as file:
            for start in [*chance.sample(range(len(content)), 6), len(content) - 5]:
                file.seek(start)
                assert file.read(1_000) == content[start : start + 1_000]
            write_files(root, {raw: bytes(len(content))})
            file.seek(5)
            with pytest.raises(OSError, match="changed"):
                file.read(10)
        write_files(root, {raw: b"short"})
        with pytest.raises(OSError, match="changed size"):
            files.open(f"{site}/{name}")


def test_links_odd_names_forks_and_pickles(settings, ftpcrawl, root):
    contents = {f"v2/f{n}": bytes([n]) * 1_000 for n in range(8)}
    write_files(root, contents | {"latest": "-> v2", "broken": "-> gone", b"v2/\xff\xff": b"odd"})
    write_files(root, {"a/up": "-> .."})
    with FtpServer("vsftpd", root) as server:
        ftpcrawl("crawl", server.url, "--charset=gbk")
        files = fsspec.filesystem("ftpcrawl", **settings)
        names = files.glob(f"{server.site}/latest/f*")
        assert names == [f"{server.site}/latest/f{n}" for n in range(8)]
        assert files.cat(files.ls(f"{server.site}/v2", detail=False)[-1]) == b"odd"
        assert files.du(server.site) == 8_003
        walked = itertools.islice(files.walk(f"{server.site}/a/up"), 9)
        assert [top.partition("/up")[2] for top, _, _ in walked] == ["", "/a", "/v2"]
        assert pickle.loads(pickle.dumps(files.open(names[1]))).read() == contents["v2/f1"]
        children = []
        for name, content in zip(names[:3], contents.values(), strict=False):
            if not (child := os.fork()):
                try:
                    os._exit(any(files.cat_file(name) != content for _ in range(20)))
                finally:
                    os._exit(2)
            children.append(child)
        assert [os.waitpid(child, 0)[1] for child in children] == [0, 0, 0]


def test_ranges_share_one_login_and_list_nothing(settings, ftpcrawl):
    class Aborting(WithFiles):
        def send_file(self, data, content, start):
            with contextlib.suppress(OSError):
                super().send_file(data, content, start)

    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        archive.writestr("first", b"hello")
        archive.writestr("large", bytes(20_000_000))
    with serving(Aborting, {"a.zip": buffer.getvalue()}) as server:
        server.files[b"/a.zip"] = buffer.getvalue(), 1_583_400_000  # the day that it is listed with
        ftpcrawl("crawl", server.url)
        server.commands.clear()
        with fsspec.open(f"ftpcrawl://{server.site}/a.zip", **settings) as file:
            assert zipfile.ZipFile(file).read("first") == b"hello"
    assert (len(sent(server, b"USER")), sent(server, b"LIST"), sent(server, b"STAT")) == (1, [], [])
    assert len(sent(server, b"RETR")) > 1
