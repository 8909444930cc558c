"""Real scrapyd nodes, by themselves and under a manager."""

import signal
from pathlib import Path

import pytest
from scrapyd.config import Config
from scrapyd.environ import Environment

from ftpcrawl.config.options import Options
from ftpcrawl.manager.nodes import ScrapydNode
from tests.support.commands import CHECKOUT
from tests.support.scrapyd import NODE_PASSWORD, Scrapyd
from tests.support.scripted import MEDIUM, WIDE, Gated, close_gate, scripted
from tests.support.servers import PASSWORD, USER, FtpServer
from tests.support.trees import make_tree
from tests.support.website import wait_until

pytestmark = pytest.mark.long


def test_a_busy_node_keeps_the_logs_of_its_jobs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    node = Environment(Config(extra_sources=[CHECKOUT / "deploy/scrapyd.conf"]))
    for job in range(64):
        message = {"_project": "ftpcrawl", "_spider": "ftp", "_job": str(job)}
        Path(node.get_settings(message)["LOG_FILE"]).touch()
    assert len(list(tmp_path.rglob("*.log"))) == 64


def test_deploy_schedule_cancel_and_resume(ftpcrawl, catalog, root, tmp_path):
    with FtpServer("pyftpdlib", make_tree(root, {"lab/a": 1, "b": 2})) as private:
        ftpcrawl("sites", "add", f"ftp://{USER}:{PASSWORD}@{private.site}/lab")
        key = {"FTPCRAWL_KEY": (tmp_path / "home/key").read_text()}
        with (
            Scrapyd(tmp_path / "node", ftpcrawl.environment | key) as node,
            scripted(Gated, WIDE) as server,
        ):
            close_gate(server, 800)
            job = node.schedule(sites=server.url)
            assert server.reached.wait(60)
            node.ask("cancel.json", job=job)
            log = node.log_when_finished(job)
            assert f"Writing to database {catalog.database.name}" in log
            assert catalog.crawls.find_one({"job": job})["status"] == "interrupted"
            server.opened.set()
            server.listed.clear()
            assert "resuming" in node.log_when_finished(node.schedule(sites=server.url))
            assert len(server.listed) < len(server.directories) - 500
            assert catalog.entries(server.site) == server.expected

            log = node.log_when_finished(node.schedule(registered=f"{USER}@{private.site}"))
    assert catalog.entries(f"{USER}@{private.site}").keys() == {b"/lab", b"/lab/a"}
    assert PASSWORD not in log + (node.folder / "output").read_text()


def test_a_node_without_the_database_makes_none_of_its_own(ftpcrawl, catalog, managing, tmp_path):
    unset = {name: v for name, v in ftpcrawl.environment.items() if "MONGO" not in name}
    with Scrapyd(tmp_path / "node", unset) as node, scripted(Gated) as server:
        ftpcrawl("sites", "add", server.url)
        with managing(scrapyd=node.url) as manager:
            assert "node's log" in wait_until(lambda: (catalog.jobs.find_one() or {}).get("error"))
        job = node.ask("listjobs.json")["finished"][0]["id"]
        assert "This node has no database" in node.log_when_finished(job)
    assert server.commands == []
    assert not (node.folder / "home/mongodb").exists()
    assert NODE_PASSWORD not in manager.output + str(list(catalog.database.nodes.find()))


def test_a_frozen_node_is_replaced_and_leaves_nothing_stale(ftpcrawl, catalog, managing, tmp_path):
    with (
        Scrapyd(tmp_path / "one", ftpcrawl.environment) as one,
        Scrapyd(tmp_path / "two", ftpcrawl.environment) as two,
        scripted(Gated, MEDIUM) as server,
    ):
        ftpcrawl("sites", "add", server.url)
        close_gate(server, 300)
        with managing(scrapyd=f"{one.url},{two.url}", lease_seconds=4, exclude="/a4"):
            assert server.reached.wait(60)
            job = catalog.jobs.find_one()
            frozen = one if job["node"] == one.name else two
            frozen.signal(signal.SIGSTOP)
            server.opened.set()
            wait_until(lambda: catalog.crawls.find_one({"status": "finished"}))
            assert not [path for path in catalog.entries() if path.startswith(b"/a4")]
            server.show(
                {path: size + 1 for path, size in MEDIUM.items() if path[:2] not in ("a1", "a4")}
            )
            ftpcrawl("crawl", server.url)
            frozen.signal(signal.SIGCONT)
            frozen.log_when_finished(job["run"])
            wait_until(lambda: not (catalog.suspects.find_one() or catalog.jobs.find_one()))
    assert catalog.entries() == server.expected
    assert set(catalog.statuses().values()) == {"complete"}


def test_no_secret_is_sent_for_scrapyd_to_log(monkeypatch):
    secrets = dict.fromkeys(("key", "account", "mongo_uri", "scrapyd"), "hunter2")
    node, sent = ScrapydNode("http://127.0.0.1:1", Options(depth=3, **secrets)), {}
    monkeypatch.setattr(node, "_ask", lambda *_, **form: sent.update(form))
    node.start("run", "title", {})
    assert ("FTPCRAWL_DEPTH=3" in sent["setting"], "hunter2" in str(sent)) == (True, False)
