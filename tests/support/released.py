"""Write the samples of released formats: what each release stored after the same few crawls.

    git worktree add ../old COMMIT
    python -m tests.support.released ../old tests/catalog/released/format-N.zip

Each is a backup, as that release made it or, before there were backups, in the same layout.
"""

import json
import os
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

from ftpcrawl.catalog.database import open_catalog
from ftpcrawl.catalog.db.embedded.server import EmbeddedServer
from ftpcrawl.config.options import Options
from tests.support.scripted import Uneven, scripted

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


def main(checkout, sample):
    with tempfile.TemporaryDirectory() as home, scripted(Uneven, TREE) as server:
        own = {"PYTHONPATH": checkout, "FTPCRAWL_HOME": home, "FTPCRAWL_HISTORY_DAYS": "36500"}

        def run(*arguments):
            start = "from ftpcrawl.cli.main import main; main()"
            subprocess.run([sys.executable, "-Pc", start, *arguments], env=os.environ | own)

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
        run("crawl")
        with open_catalog(options := Options(home=home), is_checked=False) as catalog:
            catalog.crawls.update_many({}, {"$set": {"host": "crawler"}})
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


if __name__ == "__main__":
    main(*map(os.path.abspath, sys.argv[1:]))
