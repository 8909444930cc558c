"""The API beside plocate and under load, and a download beside curl."""

import asyncio
import hashlib
import http.client
import itertools
import json
import math
import os
import random
import statistics
import subprocess
import tempfile
import time
from pathlib import Path
from urllib.parse import urlencode

import aiohttp

from benchmarks import clients, search, storage
from benchmarks.figures import Figure, megabytes
from ftpcrawl.catalog.database import open_catalog
from ftpcrawl.catalog.sites import repository
from ftpcrawl.model.urls import Address
from ftpcrawl.operations.sites import registry
from ftpcrawl.operations.sites.edits import Edit
from ftpcrawl.search.engine import Engine
from ftpcrawl.search.index.follower import state_of
from ftpcrawl.search.ranking.results import Results
from tests.support.servers import FtpServer
from tests.support.trees import on_disk
from tests.support.website import Website

_CLIENTS, _LOAD_SECONDS = 50, 60
_FILE_BYTES = 2 * 2**30


def indexed_site(options, source):
    """Register a site, and give it an index that passes for up to date."""
    with open_catalog(options) as catalog:
        registry.add(catalog, Address(search.SITE), Edit({"interval": "off"}, starts=[b"/"]))
        folder = Engine(catalog).folder
        folder.path.parent.mkdir()
        search.apart(
            search.build, source, folder.path, state_of(catalog, repository.all_sites(catalog))
        )
    return Results(folder.open().searcher, [], 0)


def _path(terms):
    return "/api/search?" + urlencode({"q": search.as_query(terms)})


def _seconds(connection, terms):
    def once():
        began = time.perf_counter()
        connection.request("GET", _path(terms))
        body = connection.getresponse().read()
        seconds = time.perf_counter() - began
        assert json.loads(body)["counts"], body
        return seconds

    return statistics.median(once() for _ in range(3))


async def _load(url, paths):
    """Return each request's seconds, and the number that failed."""
    times, errors, deadline = [], 0, time.monotonic() + _LOAD_SECONDS

    async def client(session, number):
        nonlocal errors
        chance = random.Random(number)
        while (began := time.monotonic()) < deadline:
            try:
                async with session.get(url + chance.choice(paths), raise_for_status=True) as answer:
                    await answer.read()
            except aiohttp.ClientError:
                errors += 1
            times.append(time.monotonic() - began)

    async with aiohttp.ClientSession() as session:
        await asyncio.gather(*(client(session, number) for number in range(_CLIENTS)))
    return times, errors


def _under_load(case, website, classes, least_rate=0, most_ms=math.inf):
    paths = list(map(_path, itertools.chain(*classes.values())))
    times, errors = asyncio.run(_load(website.url, paths))
    yield Figure(f"{case}: errors", errors, "", high=0)
    yield Figure(f"{case}: throughput", len(times) / _LOAD_SECONDS, "a second", least_rate)
    yield from search.spread(case, times, most_ms)


def api(sample):
    source = search.corpus(1)
    with storage.database() as (options, _), FtpServer("vsftpd", sample.root) as server:
        classes = search.queries(source, indexed_site(options, source), sample.seed)
        commands, ratios = storage.commands(options, cache_megabytes=0), []
        with Website(commands, "--no-manager") as website:
            for kind, chosen in classes.items():
                theirs = [search.plocate_seconds(source, terms) for terms in chosen]
                connection = http.client.HTTPConnection(website.url.partition("//")[2])
                ours = [_seconds(connection, terms) for terms in chosen]
                ratios.append(search.ratio(theirs, ours))
                yield from search.spread(f"API, {kind}", ours)
                yield Figure(f"API, {kind}: ratio to plocate", ratios[-1], "x", 2)
            yield Figure("API, all classes: ratio", statistics.geometric_mean(ratios), "x", 8)
            yield from _under_load(f"{_CLIENTS} clients", website, classes, 220, 400)
            crawl = commands.start("ftpcrawl", "crawl", server.url)
            yield from _under_load(f"{_CLIENTS} clients, during a crawl", website, classes)
            indexed = website.visitor.search(f"site:{server.site}")["total"]
            crawl.kill()
            crawl.communicate()
            yield Figure("entries of that crawl that were indexed meanwhile", indexed, "", 1)


def rebuild(sample):
    with storage.database() as (options, _), FtpServer("vsftpd", sample.root) as server:
        storage.crawl(options, server.url, sample.root)
        seconds = statistics.median(
            storage.run(options, "index", "--rebuild").seconds for _ in range(3)
        )
    rate = len(on_disk(sample.root)) / seconds
    yield Figure("index --rebuild, through MongoDB", rate, "entries a second", 20_000)


def _curl_seconds(url):
    return clients.run([clients.program("curl"), "-fsS", "-o", os.devnull, url])[0].seconds


def download(_):
    with tempfile.TemporaryDirectory(dir="/var/tmp") as root, storage.database() as (options, _):
        os.chmod(root, 0o755)
        wanted, chance = hashlib.sha256(), random.Random(1)
        with Path(root, "big.iso").open("wb") as file:
            for _ in range(_FILE_BYTES // 2**20):
                file.write(block := chance.randbytes(2**20))
                wanted.update(block)
            os.fsync(file.fileno())
        commands = storage.commands(options)
        with (
            FtpServer("vsftpd", Path(root)) as server,
            Website(commands, "--no-manager") as website,
        ):
            commands("crawl", server.url)
            url = website.url + website.visitor.search("big")["hits"][0]["download_url"]
            before = megabytes(website.process.pid)
            with subprocess.Popen(
                [clients.program("curl"), "-fsS", url], stdout=subprocess.PIPE
            ) as curl:
                is_exact = hashlib.file_digest(curl.stdout, "sha256").digest() == wanted.digest()
            pairs = [(_curl_seconds(f"{server.url}/big.iso"), _curl_seconds(url)) for _ in range(5)]
            growth = megabytes(website.process.pid) - before
    direct, through = map(statistics.median, zip(*pairs, strict=True))
    yield Figure("a 2 GiB download is byte-exact", is_exact, "", 1, 1)
    yield Figure("its speed", _FILE_BYTES / through / 1e6, "MB/s")
    yield Figure("its share of curl's direct speed", direct / through, "", 0.5)
    yield Figure("growth of the server's peak memory", growth, "MB", high=20)


ALL = {each.__name__: each for each in (api, rebuild, download)}
