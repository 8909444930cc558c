"""A ledger that a released version wrote still counts. tests/support/released.py made it."""

import contextlib
import os
import sqlite3
import time
import zipfile
from hashlib import blake2b
from pathlib import Path

from tests.support.files import NOON, WithFiles, read_files, sent, serving
from tests.support.released import HALF, LARGE, WHOLE


def unpack(sample, home, to, site):
    """Lay it out under the names which that release would have given it for these folders."""
    ledger = home / "downloads" / blake2b(bytes(to), digest_size=16).hexdigest()
    mark = blake2b(bytes(ledger) + b"large.bin", digest_size=12).hexdigest()
    places = {
        "ledger": ledger,
        "partial": to / f".ftpcrawl-{mark}.part",
        "whole.txt": to / "whole.txt",
    }
    with zipfile.ZipFile(sample) as archive:
        for name, place in places.items():
            place.parent.mkdir(parents=True, exist_ok=True)
            place.write_bytes(archive.read(name))
    os.utime(to / "whole.txt", (NOON, NOON))
    # The server had another port then, and a partial file is kept for only a month.
    with contextlib.closing(sqlite3.connect(ledger, isolation_level=None)) as database:
        for table in ("files", "partials"):
            (old,) = database.execute(f"SELECT source FROM {table}").fetchone()
            new = site.encode() + old[old.index(b"\0") :]
            database.execute(f"UPDATE {table} SET source = ?", (new,))
        database.execute("UPDATE partials SET saved = ?", (time.time(),))


def test_get_fetches_nothing_again_and_resumes_the_partial_file(get, to):
    served = {"whole.txt": WHOLE, "large.bin": LARGE}
    with serving(WithFiles, served) as server:
        unpack(
            Path(__file__).with_name("released") / "ledger-1.zip",
            to.parent / "home",
            to,
            server.site,
        )
        assert get(server.url).results == {"whole.txt": "unchanged", "large.bin": "fetched"}
    assert read_files(to) == served
    # The last byte is asked for first, as a proof that the server keeps to an offset.
    assert sent(server, b"RETR") == [b"/large.bin"]
    assert sent(server, b"REST") == [b"%d" % (HALF - 4096)]
