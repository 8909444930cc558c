"""What visitors may see."""

import pytest

from ftpcrawl.model.sites import visibility
from ftpcrawl.model.sites.state import State
from ftpcrawl.model.sites.visibility import Barriers
from tests.support.records import paths, site_with


@pytest.mark.parametrize(
    ("fields", "denied", "links", "shown", "hidden"),
    [
        ({"published": ""}, "", "", "", "/ /a"),
        ({"published": "/", "state": State("offline", is_closed=True)}, "", "", "", "/ /a"),
        ({"published": "/a"}, "", "", "/a /a/b", "/ /ab /b"),
        ({"published": "/"}, "/a", "", "/ /ab", "/a /a/b"),
        ({"published": "/a/b"}, "/a", "", "", "/a /a/b"),
        ({"published": "/a/b", "starts": "/ /a/b"}, "/a", "", "/a/b /a/b/c", "/a /a/c"),
        ({"published": "/", "starts": "/ /a/b"}, "/a /a/b/c", "", "/a/b", "/a /a/b/c/d"),
        ({"published": "/", "starts": "/ /a/b"}, "/a /a/b", "", "/", "/a/b/c"),
        ({"published": "/"}, "", "/a", "/a/b", ""),
        ({"published": "/a"}, "", "/a/out", "/a/b", "/a/out /a/out/x"),
        ({"published": "/a", "starts": "/a"}, "", "/a", "/a/b", ""),
        ({"published": "/a"}, "", "/a", "", "/a /a/b"),
        ({"published": "/a/b"}, "", "/a", "", "/a/b/c"),
        ({"published": "/a", "published_links": [(b"/a", b"to")]}, "", "/a", "/a/b", ""),
        ({"published": "/a", "published_links": [(b"/a", b"other")]}, "", "/a", "", "/a/b"),
        (
            {"published": "/a /a/o/x", "published_links": [(b"/a/o", b"to")]},
            "",
            "/a/o",
            "/a/o/x/y",
            "/a/o/y",
        ),
        ({"published": "/a", "starts": "/a /a/out/x"}, "/a/out", "/a/out", "/a", "/a/out/x"),
    ],
)
def test_what_is_shown(fields, denied, links, shown, hidden):
    barriers = Barriers(frozenset(paths(denied)), frozenset((path, b"to") for path in paths(links)))
    shows = visibility.visibility(site_with(**fields), barriers).shows
    assert tuple(filter(shows, paths(f"{shown} {hidden}"))) == paths(shown)


@pytest.mark.parametrize(
    ("fields", "published"), [({}, "/"), ({"user": "ann"}, ""), ({"discovered": True}, "")]
)
def test_a_new_site(fields, published):
    assert visibility.at_first(site_with(**fields)).published == paths(published)


def test_the_twin_of_a_moved_site_is_not_published_in_bulk():
    found, moved = site_with(discovered=True), site_with(user="ann", found_at="ann@a")
    assert visibility.publishable_in_bulk([found]) == [found]
    assert visibility.publishable_in_bulk([found, moved]) == []


def test_making_a_site_private_remembers_its_folders():
    site = visibility.published(site_with(discovered=True), paths("/a /b"))
    private = visibility.published(site, [])
    assert (private.published, private.chosen_folders) == ((), paths("/a /b"))
    assert visibility.publishable_in_bulk([private]) == []
    whole = visibility.published(private, paths("/a /"))
    assert (whole.published, whole.chosen_folders) == (paths("/"), ())


@pytest.mark.parametrize(
    "fields",
    [{"user": "ann"}, {"published": "/a"}, {"starts": "/a"}, {"enforced_excludes": ("x", "auto")}],
)
def test_a_download_is_checked_for_links_wherever_anything_is_kept_back(fields):
    assert visibility.shows_all_it_can_read(site_with(published="/"))
    assert not visibility.shows_all_it_can_read(site_with(**{"published": "/"} | fields))
