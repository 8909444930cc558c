"""Listings and bytes come only from a server that is proved to be the site, on every contact."""

import fsspec
import pytest

from tests.support.files import NOON, WithFiles, serving
from tests.support.scripted import Uneven, scripted

OURS = {"README": b"ours", "talks/keynote.pdf": b"our keynote"}
THEIRS = {"README": b"them", "pay/salaries.xls": b"their salaries"}


def replace_files(server, files):
    server.show({name: len(content) for name, content in files.items()})
    server.files = {b"/" + name.encode(): (content, NOON) for name, content in files.items()}


def state(catalog):
    return catalog.sites.find_one()["state"]


@pytest.mark.parametrize(
    ("ours", "theirs", "greeting"),
    [
        ({"pub/thesis.pdf": 5}, {"pub/salaries.xls": 6}, "220 Hello"),
        ({"README": 5}, {"README": 9}, "220 Hello"),
        ({f"IMG_000{n}.jpg": n for n in (1, 2, 3)}, {"IMG_7741.jpg": 4}, "220 Hello"),
        ({"pub/notes.txt": 5}, {"pub/notes.txt": 8}, "220 Other software"),
    ],
)
def test_a_crawl_changes_nothing_without_proof(ours, theirs, greeting, ftpcrawl, catalog):
    with scripted(Uneven, ours) as server:
        ftpcrawl("crawl", server.url)
        before = catalog.entries()
        server.show(theirs)
        server.greeting = greeting
        assert "sites confirm" in ftpcrawl("crawl", status=1).stderr
    assert (catalog.entries(), state(catalog)) == (before, "replaced")


def test_our_password_is_proof_only_where_others_are_refused(ftpcrawl, catalog):
    with scripted(Uneven, {"thesis.pdf": 5}) as server:
        server.password = b"secret"
        ftpcrawl("crawl", f"ftp://ann:secret@{server.site}")
        server.show({"holiday.mkv": 7})
        ftpcrawl("crawl")
        assert catalog.entries() == server.expected
        server.password = None
        server.show({"salaries.xls": 9})
        ftpcrawl("crawl", status=1)
    assert ftpcrawl.search("is:file") == ["holiday.mkv"]


def test_each_kind_of_contact_asks_for_proof(ftpcrawl, catalog, website, settings, tmp_path):
    with serving(WithFiles, OURS) as server:
        ftpcrawl("crawl", server.url)
        files, readme = fsspec.filesystem("ftpcrawl", **settings), f"{server.site}/README"
        ftpcrawl("get", server.url, "--to", tmp_path)

        def by_fsspec():
            with pytest.raises(OSError, match="nothing proves"):
                files.cat(readme)

        def by_website():
            assert website.visitor.get(f"/download/{readme}").status_code == 502

        contacts = [
            lambda: ftpcrawl("sites", "check", status=1),
            lambda: ftpcrawl("get", server.url, "--to", tmp_path, "--overwrite", status=1),
            lambda: ftpcrawl("get", "--query=README", "--to", tmp_path, "--flat", status=1),
            lambda: ftpcrawl("cat", f"ftp://{readme}", status=1),
            by_fsspec,
            by_website,
        ]
        for contact in contacts:
            assert files.cat(readme) == b"ours"
            replace_files(server, THEIRS)
            server.commands.clear()
            contact()
            assert state(catalog) == "replaced"
            contact()  # and now that it is known
            assert not [line for line in server.commands if line.startswith(b"RETR")]
            replace_files(server, OURS)
            ftpcrawl("sites", "check")
    assert (tmp_path / "README").read_bytes() == b"ours"


def test_a_move_lifts_nothing_until_the_new_server_is_proved(ftpcrawl, catalog, settings):
    with serving(WithFiles, OURS) as old, serving(WithFiles, THEIRS) as new:
        ftpcrawl("crawl", old.url)
        files, readme = fsspec.filesystem("ftpcrawl", **settings), f"{old.site}/README"
        assert files.cat(readme) == b"ours"
        replace_files(old, THEIRS)
        ftpcrawl("sites", "check", status=1)
        ftpcrawl("sites", "move", old.site, new.site)
        assert state(catalog) == "replaced"
        replace_files(new, OURS | {"README": b"anew"})
        ftpcrawl("sites", "check")
        assert files.cat(readme) == b"anew"
