"""`make demo`: crawl a sample tree on a local FTP server, or the site in $SITE, and search it."""

import contextlib
import os
import re
import shlex
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

from ftpcrawl.catalog.database import open_catalog
from ftpcrawl.config.options import Options
from ftpcrawl.errors import FtpcrawlError
from ftpcrawl.model.urls import parse_url, without_password
from tests.support.servers import FtpServer
from tests.support.trees import make_tree

SAMPLE = {
    "courses/cs201/数据结构第三章.ppt": 2_400_000,
    "courses/cs201/lecture01_Introduction.mp4": 412_000_000,
    "genomes/SRR000001/reads_1.fastq.gz": 1_900_000_000,
    "office/Annual_Report2020.pdf": 3_100_000,
    "office/drafts/AnnualReport.doc": 96_000,
    "software/linux/debian-12.5.0-amd64-netinst.iso": 659_000_000,
    "software/linux/latest.iso": "-> debian-12.5.0-amd64-netinst.iso",
}
QUERIES = ["annual report", "sjjg", "netins size:>100mb"]
USUAL_PORT = 21210
HOME = Path(__file__).with_name(".demo")


def ftpcrawl(*arguments):
    shown = [without_password(each) if "@" in each else each for each in arguments]
    print(f"\n$ ftpcrawl {shlex.join(shown)}", flush=True)
    return subprocess.run([sys.executable, "-m", "ftpcrawl", *arguments], check=False).returncode


@contextlib.contextmanager
def sample_site():
    # The same port each time, if it is free, so that another demo updates the same site.
    try:
        socket.create_server(("127.0.0.1", port := USUAL_PORT)).close()
    except OSError:
        port = 0
    with tempfile.TemporaryDirectory() as folder:
        os.umask(0o022)  # the server may run as another user
        os.chmod(folder, 0o755)
        with FtpServer("pyftpdlib", make_tree(Path(folder), SAMPLE), port=port) as server:
            yield server.url


def a_stored_word(url):
    file = None
    with contextlib.suppress(FtpcrawlError), open_catalog(Options.load()) as catalog:
        host = re.escape(parse_url(url).address.host)  # the crawl has reported any error
        file = catalog.files.find_one({"site": {"$regex": host}, "words": {"$ne": ""}})
    return [file["words"].split()[0]] if file else []


def main():
    site, query = os.environ.get("SITE"), os.environ.get("QUERY")
    home = os.environ.setdefault("FTPCRAWL_HOME", str(HOME))
    with contextlib.nullcontext(site) if site else sample_site() as url:
        status = ftpcrawl("crawl", url)
    if status != 2:
        for words in [query] if query else a_stored_word(site) if site else QUERIES:
            status |= ftpcrawl("search", "--limit=10", "--", *words.split())
    command = f"FTPCRAWL_HOME={shlex.quote(home)} .venv/bin/ftpcrawl"
    print(f"\nTo search again:       {command} search WORD")
    print(f"To stop the database:  {command} db stop")
    print(f"To open the website:   {command} serve    # then visit http://127.0.0.1:8021/")
    return status


if __name__ == "__main__":
    sys.exit(main())
