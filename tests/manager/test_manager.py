"""The manager, with crawls as local processes."""

import os
import signal
import subprocess
from datetime import UTC, datetime, timedelta

import pytest

from ftpcrawl.catalog.jobs import job_queue
from ftpcrawl.config.options import Options
from ftpcrawl.config.privatefile import write_private
from ftpcrawl.manager import nodes
from tests.support.scripted import MEDIUM, WIDE, Gated, Uneven, WithStat, close_gate, scripted
from tests.support.servers import FtpServer
from tests.support.trees import make_tree, on_disk
from tests.support.website import wait_until

pytestmark = pytest.mark.long


def crawls_of(catalog, server):
    return catalog.site_crawls.count_documents({"site": server.site})


def is_idle(catalog):
    return not catalog.jobs.find_one() and not catalog.sites.find_one({"lease": {"$ne": None}})


def test_two_managers_do_what_is_due_once(ftpcrawl, catalog, managing, root):
    make_tree(root, {"pub/a": 1, "secret": 2})
    hour = datetime.now().astimezone().hour
    with (
        FtpServer("vsftpd", root) as added,
        FtpServer("vsftpd", root, host="127.0.6.2") as found,
        scripted(Uneven) as by_hand,
        scripted(WithStat) as at_night,
        scripted(WithStat) as paused,
    ):
        ftpcrawl("crawl", by_hand.url)
        long_ago = datetime.now(UTC) - timedelta(days=30)
        catalog.sites.update_one({}, {"$set": {"last_whole_crawl": long_ago}})
        ftpcrawl("sites", "add", f"{added.url}/pub")
        ftpcrawl("sites", "add", at_night.url, f"--hours={(hour + 3) % 24}-{(hour + 5) % 24}")
        ftpcrawl("sites", "add", paused.url, "--paused")
        ftpcrawl("ranges", "add", "127.0.6.1-3", f"--ports={found.port}")
        with managing(), managing():
            wait_until(
                lambda: crawls_of(catalog, added) and crawls_of(catalog, found) and is_idle(catalog)
            )
            make_tree(root, {"pub/b": 3})
            catalog.sites.update_one({"_id": added.site}, {"$set": {"last_whole_crawl": long_ago}})
            wait_until(lambda: crawls_of(catalog, added) > 1 and is_idle(catalog))
            assert catalog.entries(added.site).keys() == {b"/pub", b"/pub/a", b"/pub/b"}

            added.__exit__()
            a_while_ago = datetime.now(UTC) - timedelta(minutes=20)
            by_hand.password = b"new"
            checked = {"_id": {"$in": [added.site, by_hand.site]}}
            catalog.sites.update_many(checked, {"$set": {"checked": a_while_ago}})
            wait_until(lambda: catalog.sites.distinct("state", checked) == ["login", "offline"])
            added.__enter__()
    assert [crawls_of(catalog, each) for each in (added, found, by_hand)] == [2, 1, 1]
    assert at_night.commands == paused.commands == []
    assert catalog.crawls.count_documents({}) == 5  # one of them is the scan
    assert catalog.sites.find_one({"_id": found.site})["interval"] == "auto"


def test_a_crawl_outlives_its_process_and_its_manager_and_can_be_stopped(
    ftpcrawl, catalog, managing
):
    with scripted(Gated, WIDE) as server:
        ftpcrawl("sites", "add", server.url)
        close_gate(server, 300)
        with managing():
            assert server.reached.wait(60)
            os.kill(catalog.sites.find_one()["lease"]["pid"], signal.SIGKILL)
            server.opened.set()
            close_gate(server, 300)
            assert server.reached.wait(60)
            assert "its process died" in ftpcrawl("jobs").stdout
        server.opened.set()
        close_gate(server, 300)
        with managing():
            assert server.reached.wait(60)
            ftpcrawl("sites", "stop", server.site)
            wait_until(
                lambda: is_idle(catalog) and not catalog.crawls.find_one({"status": "running"})
            )
            server.opened.set()
            server.listed.clear()
            job_queue.queue_crawls(catalog, [server.site], is_asked=True)
            wait_until(lambda: is_idle(catalog))
    assert catalog.entries() == server.expected
    assert len(server.listed) < len(server.directories) - 500
    statuses = [crawl["status"] for crawl in catalog.crawls.find().sort("_id")]
    assert statuses == ["failed", "interrupted", "interrupted", "finished"]


def test_a_failing_site_backs_off_and_touches_no_other(ftpcrawl, catalog, managing, root):
    with FtpServer("pyftpdlib", make_tree(root, {"a": 1})) as server:
        ftpcrawl("sites", "add", f"ftp://alice:wrong@{server.site}")
        ftpcrawl("sites", "add", server.url)
        with managing():
            wait_until(
                lambda: (
                    catalog.crawls.count_documents({"finished": {"$ne": None}}) == 2
                    and is_idle(catalog)
                )
            )
    assert catalog.entries(server.site) == on_disk(root)
    (shown,) = ftpcrawl("sites", "show", f"alice@{server.site}", "--format=jsonl").rows
    wait = datetime.fromisoformat(shown["next_crawl"]) - datetime.fromisoformat(shown["last_crawl"])
    assert (wait, shown["result"]) == (timedelta(minutes=15), "failed")


def test_a_cancelled_job_that_hangs_is_killed(monkeypatch):
    hung = subprocess.Popen(["sleep", "60"])
    hung.send_signal(signal.SIGSTOP)
    os.waitpid(hung.pid, os.WUNTRACED)
    monkeypatch.setattr(nodes, "spawn", lambda *_: hung)
    monkeypatch.setattr(nodes, "_SHUTDOWN_SECONDS", 0)
    node = nodes.LocalNode(Options())
    node.start("run", "title", {})
    node.cancel("run")
    node.load()
    assert hung.wait(60) == -signal.SIGKILL


def test_a_crawl_outlives_a_saved_setting_but_not_its_hours(ftpcrawl, catalog, managing, tmp_path):
    def hours(start, end):
        hour = datetime.now().astimezone().hour
        ftpcrawl("sites", "edit", server.site, f"--hours={(hour + start) % 24}-{(hour + end) % 24}")

    with scripted(Gated, MEDIUM) as server:
        ftpcrawl("sites", "add", server.url)
        hours(-2, 2)
        close_gate(server, 300)
        with managing():
            assert server.reached.wait(60)
            write_private(tmp_path / "home/settings.json", b'{"node_jobs": "3"}')
            wait_until(lambda: catalog.database.nodes.find_one({"places": 3, "jobs": 1}))
            assert [crawl["status"] for crawl in catalog.crawls.find()] == ["running"]
            hours(3, 5)
            wait_until(lambda: catalog.jobs.find_one({"state": "queued"}))
            server.opened.set()
            server.listed.clear()
            hours(-2, 2)
            wait_until(lambda: is_idle(catalog))
    assert catalog.entries() == server.expected
    assert len(server.listed) < len(server.directories) - 100
    assert [crawl["status"] for crawl in catalog.crawls.find()] == ["interrupted", "finished"]


def test_a_scanned_site_that_has_long_been_gone_expires(ftpcrawl, catalog, root):
    make_tree(root, {"a": 1})
    with (
        FtpServer("vsftpd", root, host="127.0.6.2") as scanned,
        FtpServer("vsftpd", root, host="127.0.6.3", port=scanned.port) as named,
    ):
        ftpcrawl("crawl", named.url)
        scan = "crawl", "127.0.6.2-3", f"--ports={scanned.port}"
        ftpcrawl(*scan)
    ftpcrawl(*scan)
    assert catalog.sites.count_documents({"state": "offline"}) == 2
    catalog.sites.update_many({}, {"$set": {"last_seen": datetime.now(UTC) - timedelta(days=31)}})
    ftpcrawl(*scan)
    assert catalog.sites.distinct("_id") == catalog.files.distinct("site") == [named.site]
