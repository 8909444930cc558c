"""Write the samples of released formats: what each release stored after the same few crawls.

    git worktree add ../old COMMIT
    python -m tests.support.released ../old tests/catalog/released/format-N.zip
    python -m tests.support.released ../old tests/transfer/released/ledger-N.zip

A format is a backup, as that release made it or, before there were backups, in the same layout.
A ledger comes with the folder that `get` was filling when it was stopped.
"""

import contextlib
import json
import os
import random
import sqlite3
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

from ftpcrawl.catalog.database import open_catalog
from ftpcrawl.catalog.db.embedded.server import EmbeddedServer
from ftpcrawl.config.options import Options
from tests.support.files import WithFiles, read_files, serving
from tests.support.receivers import webhook
from tests.support.scripted import Uneven, scripted
from tests.support.servers import free_port
from tests.support.website import wait_until

PASSWORD = "sample-Pw"
TREE = {
    "share/a.pdf": 1,
    "share/new/old.txt": 2,
    "share/My Docs/diary.txt": 3,
    "share/课件/第一章.ppt".encode("gbk"): 4,
    "private/secret.txt": 5,
    "far/b.iso": 6,
}
LATER_TREE = {path: size for path, size in TREE.items() if path != "share/new/old.txt"}
LATER_TREE |= {"share/news.pdf": 7}
LINKS = {b"/share/out": b"/far"}
LATER_LINKS = LINKS | {b"/share/new": b"/private"}


WHOLE, LARGE = b"fetched in full", random.Random(1).randbytes(20_000)
HALF = len(LARGE) // 2


def start(checkout, home, *arguments):
    own = {"PYTHONPATH": checkout, "FTPCRAWL_HOME": home, "FTPCRAWL_HISTORY_DAYS": "36500"}
    program = "from ftpcrawl.cli.main import main; main()"
    return subprocess.Popen([sys.executable, "-Pc", program, *arguments], env=os.environ | own)


def write_format(checkout, sample):
    with tempfile.TemporaryDirectory() as home, scripted(Uneven, TREE) as server:

        def run(*arguments):
            start(checkout, home, *arguments).wait()

        server.links, login = LINKS, f"ftp://ann:{PASSWORD}@{server.site}"
        run("crawl", f"{server.url}/far")
        run("sites", "remove", server.site)
        run("sites", "add", f"{server.url}/share", "--follow-links", "--charset=gbk")
        run("sites", "add", f"{login}/share", "--charset=gbk", "--exclude=/share/My%20Docs")
        run("crawl", f"{login}/share/new", f"{login}/share", f"{server.url}/share")
        run("sites", "publish", f"ann@{server.site}/share")
        run("sites", "edit", server.site, "--interval=off")
        server.show(LATER_TREE)
        server.links = LATER_LINKS
        with webhook(port := free_port()):
            run("watch", "add", "news", "ext:pdf", f"--notify=json://127.0.0.1:{port}")
            run("crawl")
        run("changes", "--cursor=nightly")
        with open_catalog(options := Options(home=home), is_checked=False) as catalog:
            for runs in (catalog.crawls, catalog.site_crawls):
                runs.update_many({}, {"$set": {"host": "crawler"}})
            catalog.database.create_collection("pdfs", viewOn="files", pipeline=[])
            catalog.database.command("profile", 1, filter={"op": "none"})
            run("db", "backup", sample)
            if not Path(sample).exists():
                dump(catalog, Path(home, "key").read_text(), sample)
        EmbeddedServer(options).stop()


def dump(catalog, key, sample):
    names = catalog.database.list_collection_names(filter={"type": "collection"})
    with zipfile.ZipFile(sample, "w", zipfile.ZIP_DEFLATED) as archive:
        for name in (each for each in names if each != "meta" and "." not in each):
            archive.writestr(f"{name}.bson", b"".join(catalog.database[name].find_raw_batches()))
        version = catalog.format_record()["version"]
        archive.writestr(
            "ftpcrawl.json", json.dumps({"format": version, "key": key, "settings": {}})
        )


class StopsHalfWay(WithFiles):
    def send_file(self, data, content, start):
        if content != LARGE:
            return super().send_file(data, content, start)
        data.sendall(content[:HALF])
        return self.stall()


def write_ledger(checkout, sample):
    served = {"whole.txt": WHOLE, "large.bin": LARGE}
    with tempfile.TemporaryDirectory() as home, serving(StopsHalfWay, served) as server:
        to, ledgers = Path(home, "to"), Path(home, "downloads")
        getting = start(checkout, home, "get", server.url, "--to", to, "--connections=2")
        wait_until(lambda: any(b"[[%d, " % HALF in each for each in read_files(ledgers).values()))
        wait_until((to / "whole.txt").exists)
        getting.terminate()
        getting.wait()
        (ledger,), (partial,) = ledgers.glob("?" * 32), to.glob(".*")
        with contextlib.closing(sqlite3.connect(ledger)) as database:
            database.execute("VACUUM")  # its free pages have the id of this machine's boot
        with zipfile.ZipFile(sample, "w", zipfile.ZIP_DEFLATED) as archive:
            archive.write(ledger, "ledger")
            archive.write(partial, "partial")
            archive.write(to / "whole.txt", "whole.txt")


if __name__ == "__main__":
    old, written = map(os.path.abspath, sys.argv[1:])
    (write_ledger if Path(written).name.startswith("ledger") else write_format)(old, written)
