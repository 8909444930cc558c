"""A real replica set, and a real sharded cluster."""

import contextlib
import subprocess

import pymongo
import pytest

from ftpcrawl.catalog.database import open_catalog
from ftpcrawl.catalog.db.embedded.program import mongod_command
from ftpcrawl.catalog.entries.documents import children, children_prefix
from ftpcrawl.config.options import Options
from tests.conftest import stored_entries
from tests.support.scripted import WIDE, Gated, WithStat, close_gate, scripted
from tests.support.servers import free_port
from tests.support.website import wait_until

pytestmark = pytest.mark.cluster


class Cluster:
    def __init__(self, folder, stack):
        self._folder, self._stack = folder, stack
        self.processes = {}

    def start(self, program, *arguments):
        *runner, mongod = mongod_command(Options.load())
        address = f"127.0.0.1:{(port := free_port())}"
        (folder := self._folder / str(port)).mkdir()
        command = [*runner, mongod.removesuffix("mongod") + program, f"--port={port}", *arguments]
        command += ["--bind_ip=127.0.0.1", "--nounixsocket", f"--logpath={folder}/log"]
        command += [f"--dbpath={folder}"] * (program == "mongod")
        self.processes[address] = process = self._stack.enter_context(subprocess.Popen(command))
        self._stack.callback(process.kill)
        return address

    def admin(self, address):
        client = pymongo.MongoClient(
            address, directConnection=True, serverSelectionTimeoutMS=180_000
        )
        return self._stack.enter_context(client).admin

    def replica_set(self, name, size, *arguments):
        members = [self.start("mongod", f"--replSet={name}", *arguments) for _ in range(size)]
        admins = list(map(self.admin, members))
        for admin in admins:
            admin.command("ping")
        config = {"_id": name, "members": [{"_id": n, "host": m} for n, m in enumerate(members)]}
        admins[0].command("replSetInitiate", config)
        wait_until(lambda: any(a.command("hello")["isWritablePrimary"] for a in admins), 180)
        return ",".join(members)


@pytest.fixture
def cluster(tmp_path):
    with contextlib.ExitStack() as stack:
        yield Cluster(tmp_path, stack)


def test_crawl_update_search_and_backup_through_mongos(cluster, ftpcrawl, tmp_path):
    config = cluster.replica_set("config", 1, "--configsvr")
    mongos = cluster.start("mongos", f"--configdb=config/{config}")
    for name in ("one", "two"):
        cluster.admin(mongos).command(
            "addShard", f"{name}/{cluster.replica_set(name, 1, '--shardsvr')}"
        )
    ftpcrawl.environment["FTPCRAWL_MONGO_URI"] = uri = f"mongodb://{mongos}"
    for _ in range(2):
        assert ftpcrawl("db", "shard").stdout.count("on 2 shards") == 4
    with scripted(WithStat, WIDE) as server, open_catalog(Options(mongo_uri=uri)) as catalog:
        ftpcrawl("crawl", server.url)
        assert len(ftpcrawl.search("fil", "--all")) == len(WIDE)
        server.show({p: size for p, size in WIDE.items() if p < "a4"} | {"a0/Annual_Report.pdf": 1})
        ftpcrawl("crawl")
        assert stored_entries(catalog) == server.expected
        assert (
            ftpcrawl.search("ual_rep")
            == ftpcrawl.search("annual", "--direct")
            == ["Annual_Report.pdf"]
        )
        assert len(ftpcrawl.search("fil", "--all")) == len(WIDE) * 4 / 5
        assert "removed" in ftpcrawl("changes").stdout

        stages = [{"$collStats": {"count": {}}}]
        assert [each["count"] > 400 for each in catalog.files.aggregate(stages)] == [True, True]
        one_directory = catalog.files.find(children(children_prefix(server.site, b"/a0")))
        assert one_directory.explain()["queryPlanner"]["winningPlan"]["stage"] == "SINGLE_SHARD"
    ftpcrawl("db", "backup", tmp_path / "backup.zip")
    ftpcrawl.environment["FTPCRAWL_MONGO_DATABASE"] = "restored"
    ftpcrawl("db", "shard")
    ftpcrawl("db", "restore", tmp_path / "backup.zip")
    assert len(ftpcrawl.search("fil", "--all")) == len(WIDE) * 4 / 5


def test_a_crawl_survives_a_failover(cluster, ftpcrawl):
    uri = f"mongodb://{cluster.replica_set('set', 3)}/?replicaSet=set"
    ftpcrawl.environment["FTPCRAWL_MONGO_URI"] = uri
    with scripted(Gated, WIDE) as server, open_catalog(Options(mongo_uri=uri)) as catalog:
        assert "needs no command" in ftpcrawl("db", "shard", status=2).stderr
        close_gate(server, 700)
        crawl = ftpcrawl.start("ftpcrawl", "crawl", server.url)
        assert server.reached.wait(60)
        server.opened.set()
        cluster.processes["{}:{}".format(*catalog.database.client.primary)].kill()
        assert "Waiting for it" in ftpcrawl.finish(crawl).stderr
        assert stored_entries(catalog) == server.expected
        assert catalog.directories.distinct("status") == ["complete"]
