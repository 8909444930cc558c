"""Time each command, page and Python call on three sizes of catalogue, each ten times the last."""

from benchmarks import growth_cases as cases
from benchmarks import storage, trees
from benchmarks.figures import Figure
from ftpcrawl.catalog.database import open_catalog
from tests.support.servers import FtpServer

_STEPS = (
    cases.watching,
    cases.looking_inside,
    cases.searching,
    cases.fetching,
    cases.calling,
    cases.pages,
    cases.removing,
)


def _bytes_per_entry(options):
    with open_catalog(options) as catalog:
        catalog.database.client.admin.command("fsync")
        sizes = catalog.database.command("dbStats")
        entries = catalog.files.count_documents({}) + catalog.directories.count_documents({})
    return {name: sizes[name] / entries for name in ("dataSize", "storageSize", "indexSize")}


def growth(sample):
    columns = {}
    for entries in (sample.paths // 100, sample.paths // 10, sample.paths):
        with (
            storage.database() as (options, _),
            trees.copy_of(trees.tree(entries, sample.seed + 1)) as root,
            FtpServer("vsftpd", root) as tree,
            FtpServer("vsftpd", trees.flat(entries // 2)) as flat,
        ):
            ftpcrawl = storage.commands(options, cache_megabytes=0)
            ftpcrawl("sites", "list")  # sets the database up
            bench = cases.Bench(ftpcrawl, tree, flat, entries)
            cases.crawling(bench)
            stored = _bytes_per_entry(options)
            for step in _STEPS:
                step(bench)
            columns[entries] = bench.seconds
    small, _, large = columns.values()
    for case in large:
        smaller = " and ".join(f"{each[case]:.3f}" for each in list(columns.values())[:2])
        yield Figure(f"{case} (smaller: {smaller})", large[case], "s")
    catch_up, search = cases.CATCH_UP, cases.SEARCH
    yield Figure("catching up, large over small", large[catch_up] / small[catch_up], "x", high=1.5)
    yield Figure("search over scrapy version", large[search] / large[cases.SCRAPY], "x", high=1)
    for name, size in stored.items():
        yield Figure(f"MongoDB's {name}", size, "bytes an entry")


ALL = {"growth": growth}
