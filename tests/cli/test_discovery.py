"""Scans of a few loopback addresses, on a port where the test has started servers."""

import contextlib
from datetime import UTC, datetime, timedelta

import pytest

from tests.support.scripted import Script, WithStat, scripted
from tests.support.servers import PASSWORD


class WantsLogin(Script):
    def do_PASS(self, _):
        self.reply("530 Login incorrect")


class Ssh(Script):
    def greet(self):
        self.reply("SSH-2.0-OpenSSH")


@pytest.fixture
def campus():
    """Servers on 127.0.0.1 to .5, all on one port."""
    with contextlib.ExitStack() as stack:
        servers = [stack.enter_context(scripted(WithStat))]
        for number, script in enumerate([WithStat, WantsLogin, Ssh, WithStat], 2):
            address = {"port": servers[0].port, "host": f"127.0.0.{number}"}
            servers.append(stack.enter_context(scripted(script, **address)))
        yield servers


def states(catalog):
    return {site["host"]: site["state"] for site in catalog.sites.find()}


def test_a_scan_registers_and_crawls(campus, ftpcrawl, catalog, tmp_path):
    (tmp_path / ".netrc").write_text(f"machine 127.0.0.3 login ann password {PASSWORD}\n")
    first, second, closed, ssh, excluded = campus
    arguments = ["ranges=127.0.0.0/29", f"ports={first.port}", "exclude_ranges=127.0.0.5"]
    ftpcrawl.scrapy(*(f"-a{argument}" for argument in arguments))
    assert states(catalog) == {"127.0.0.1": "online", "127.0.0.2": "online", "127.0.0.3": "login"}
    assert catalog.entries(second.site) == second.expected
    ftpcrawl("crawl")
    assert closed.commands == [b"USER anonymous", b"PASS ftpcrawl@"]
    assert ssh.commands == excluded.commands == []
    ftpcrawl("sites", "add", f"ftp://ann@{closed.site}")
    assert catalog.sites.distinct("_id", {"host": "127.0.0.3"}) == [f"ann@{closed.site}"]


def test_a_registered_site_is_neither_doubled_nor_widened(campus, ftpcrawl, catalog):
    first, second = campus[:2]
    ftpcrawl("sites", "add", f"ftp://localhost:{first.port}/pub")
    ftpcrawl("sites", "add", f"{second.url}/pub/doc")
    ftpcrawl("crawl", "127.0.0.1-2", f"--ports={first.port}")
    assert set(states(catalog)) == {"localhost", "127.0.0.2"}
    assert set(catalog.statuses()) == {"/pub/doc"}


def test_saved_ranges_and_declared_networks(campus, ftpcrawl, catalog):
    ports = f"--ports={campus[0].port}"
    ftpcrawl("ranges", "declare", "127.0.0.1-2")
    for command in (["ranges", "add"], ["crawl", campus[0].url]):
        assert "ranges declare" in ftpcrawl(*command, "127.0.0.1-5", ports, status=2).stderr
    assert not any(server.commands for server in campus)
    ftpcrawl("ranges", "add", "127.0.0.1-2", ports, "--exclude-ranges=127.0.0.1")
    assert [row["kind"] for row in ftpcrawl("ranges", "list", "--format=jsonl").rows] == [
        "declared",
        "saved",
    ]
    ftpcrawl("crawl", "127.0.0.2/32", ports)
    assert catalog.sites.distinct("interval") == []
    ftpcrawl("ranges", "scan")
    assert states(catalog) == {"127.0.0.2": "online"}
    assert catalog.sites.distinct("interval") == ["auto"]
    ftpcrawl("ranges", "remove", "127.0.0.1-2")
    assert "No range is saved" in ftpcrawl("ranges", "scan", status=2).stderr


def test_a_discovered_site_that_stays_offline_expires(ftpcrawl, catalog):
    with scripted(WithStat) as found, scripted(WithStat) as named:
        ftpcrawl("crawl", "127.0.0.1/32", f"--ports={found.port}", named.url)
    ftpcrawl("crawl", "127.0.0.1/32", f"--ports={found.port}")
    assert catalog.sites.find_one({"_id": found.site})["state"] == "offline"
    catalog.sites.update_many({}, {"$set": {"last_seen": datetime.now(UTC) - timedelta(days=31)}})
    ftpcrawl("crawl", "--retries=0", status=1)
    assert catalog.sites.distinct("_id") == catalog.files.distinct("site") == [named.site]


def test_a_seeds_file(campus, ftpcrawl, catalog, tmp_path):
    port = campus[0].port
    (tmp_path / "sites.csv").write_text(
        f"Host;Port;Description\n127.0.0.1;{port};Maths\n127.0.0.2-2;{port};\n"
    )
    ftpcrawl("crawl", "--seeds=sites.csv")
    assert {s["host"]: s["description"] for s in catalog.sites.find()} == {
        "127.0.0.1": "Maths",
        "127.0.0.2": "",
    }


def test_an_excluded_address_is_spared_even_where_it_is_named(campus, ftpcrawl, catalog):
    kept, excluded = campus[:2]
    option = "--exclude-ranges=127.0.0.2"
    assert "Every site" in ftpcrawl("crawl", excluded.url, option, status=2).stderr
    assert "was left out" in ftpcrawl("crawl", kept.url, excluded.url, option).stderr
    assert (catalog.sites.distinct("_id"), excluded.commands) == ([kept.site], [])
