"""The rules of a walk hold on a source that has no protocol."""

import pytest

from ftpcrawl.config.options import Options
from ftpcrawl.model.entries import Entry
from ftpcrawl.model.paths import join
from ftpcrawl.model.urls import parse_url
from ftpcrawl.walk.plan import SitePlan
from ftpcrawl.walk.site_walk import SiteWalk
from ftpcrawl.walk.walking import items_of
from tests.support.memory import MemorySource


@pytest.fixture
def walked(run):
    async def walk_all(source, start=b"/", **given):
        """Return the paths of the files, and why each folder that is not complete is not."""
        walk = SiteWalk(SitePlan(parse_url("127.0.0.1").address, (start,), Options(), given))
        walk.source = source
        listings = [listing async for item in items_of(walk) for listing in item.listings]
        files = [
            join(listing.directory.path, entry.name).decode()
            for listing in listings
            for entry in listing.entries
            if entry.type == "file"
        ]
        return sorted(files), {e.directory.path.decode(): e.reason for e in listings if e.reason}

    return lambda *arguments, **given: run(walk_all(*arguments, **given))


def test_what_is_excluded_is_neither_given_nor_listed(walked):
    large = {f"large/{n}.{'bak' if n else 'txt'}": b"" for n in range(1_500)}
    source = MemorySource({"a.txt": b"", "a.bak": b"", "private/b.txt": b"", **large})
    assert walked(source, exclude=["*.bak", "/private"]) == (["/a.txt", "/large/0.txt"], {})
    assert walked(source, b"/private", exclude=["/private"]) == ([], {"/private": "it is excluded"})
    assert b"/private" not in source.listed


def test_a_loop_ends_although_nothing_shows_its_link(walked):
    source = MemorySource({"a/f": b"", "a/b/again": "-> ..", "x/x/x/g": b""})
    source.shows_links = False
    assert walked(source) == (["/a/f", "/x/x/x/g"], {"/a/b/again": "it is a loop back to /a"})


def test_a_link_that_is_shown_as_a_folder_is_followed_only_if_asked(walked):
    class TellsOnlyRealPaths(MemorySource):
        def children(self, folder):
            return [
                each._replace(type="dir") if each.target else each
                for each in super().children(folder)
            ]

    source = TellsOnlyRealPaths({"pub/out": "-> ../private", "private/f": b""})
    assert walked(source, b"/pub") == ([], {"/pub/out": "it is a link to /private"})
    assert walked(source, b"/pub", follow_links=True) == (["/pub/out/f"], {})


def test_a_tree_that_is_made_up_as_it_is_asked_for_is_left(walked):
    class Endless(MemorySource):
        def real(self, path):
            return path

        def is_folder(self, path):
            return path != b"/real/f"

        def children(self, folder):
            if not folder.startswith(b"/maze"):
                return super().children(folder)
            names = (b"%d-%d" % (len(folder), n) for n in range(3))
            return [Entry(name, "dir", None, None, None) for name in names]

    files, gaps = walked(Endless({"real/f": b"", "maze": None}))
    assert (files, set(gaps.values())) == (["/real/f"], {"the tree below /maze has no end"})
