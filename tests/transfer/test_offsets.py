"""Every way out gives the right bytes from a server that accepts an offset and does not heed it."""

import io
import random
import zipfile

import fsspec
import pytest

from tests.support.files import WithFiles, serving

CONTENT = random.Random(1).randbytes(4_000_000)
PART = slice(3_000_000, 3_001_000)


class TakesItLate(WithFiles):
    """It applies an offset to the transfer after the one that it was meant for."""

    pending = 0

    def do_RETR(self, path):
        self.rest, self.pending = self.pending, self.rest
        super().do_RETR(path)


class IgnoresIt(WithFiles):
    def do_REST(self, _):
        self.reply("350 OK")


class KeepsIt(WithFiles):
    """It applies an offset to every later transfer too."""

    def do_RETR(self, path):
        kept = self.rest
        super().do_RETR(path)
        self.rest = kept


@pytest.mark.parametrize("script", [TakesItLate, IgnoresIt, KeepsIt])
def test_a_server_that_mishandles_offsets(script, ftpcrawl, catalog, website):
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        archive.writestr("first.txt", "first")
        archive.writestr("padding", CONTENT[:200_000])
    with serving(script, {"f": CONTENT, "a.zip": packed.getvalue()}) as server:
        ftpcrawl("crawl", server.url, "--inside")
        assert ftpcrawl.search("is:member") == ["first.txt", "padding"]
        assert ftpcrawl("cat", f"{server.url}/a.zip", "--member=first.txt").stdout == "first"

        website.visitor.search("is:file")
        wanted = {"Range": f"bytes={PART.start}-{PART.stop - 1}"}
        response = website.visitor.get(f"/download/{server.site}/f", headers=wanted)
        expected = (206, CONTENT[PART]) if script is KeepsIt else (200, CONTENT)
        assert (response.status_code, response.content) == expected

        options = catalog.options
        files = fsspec.filesystem(
            "ftpcrawl", mongo_uri=options.mongo_uri, mongo_database=options.mongo_database
        )
        with files.open(f"{server.site}/f", block_size=1_000) as file:
            for start in (PART.start, 0, 1_000_000):
                file.seek(start)
                assert file.read(1_000) == CONTENT[start : start + 1_000]
