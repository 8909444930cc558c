"""Which start directories a site has, and what becomes of each."""

import pytest

from ftpcrawl.model.sites import roots
from ftpcrawl.model.sites.roots import Entrance, Fate, Reach
from tests.support.records import paths, site_with


@pytest.mark.parametrize(
    ("old", "new", "starts", "provisional", "kept", "is_wider"),
    [
        ("/", "/pub", "/pub", "", "/pub", False),
        ("/pub/a", "/", "/ /pub/a", "/pub/a", None, True),
        ("/a /b", "/b /c", "/b /c", "", "/b /c", True),
        ("/a", "/a /a/b", "/a /a/b", "", None, False),
    ],
)
def test_replacing_the_starts(old, new, starts, provisional, kept, is_wider):
    site = roots.with_only(site_with(starts=old), paths(new))
    assert (site.starts, site.provisional_starts) == (paths(starts), paths(provisional))
    assert (site.purge and site.purge.kept, site.needs_crawl) == (kept and paths(kept), is_wider)


def test_a_crawl_adds_only_provisional_starts_and_the_operator_makes_them_firm():
    site = roots.with_provisional(site_with(starts="/a"), paths("/a /b /c"))
    assert (site.starts, site.provisional_starts) == (paths("/a /b /c"), paths("/b /c"))
    assert roots.with_chosen(site, paths("/b")).provisional_starts == paths("/c")


def test_a_respelling_reaches_every_list_of_folders():
    site = site_with(starts="/x /y", provisional_starts="/y", published="/y", chosen_folders="/y")
    site = roots.respelled(site, {b"/y": b"/x"})
    assert (site.starts, site.published, site.chosen_folders) == (paths("/x"),) * 3
    assert site.provisional_starts == ()


@pytest.mark.parametrize(
    ("reach", "facts", "fate"),
    [
        (Reach.REACHED, "provisional listed shown", Fate.FORGET),
        (Reach.REACHED, "provisional listed shown refused", Fate.FORGET),
        (Reach.REACHED, "listed shown refused", Fate.KEEP),
        (Reach.OUTERMOST, "provisional listed", Fate.KEEP),
        (Reach.OUTERMOST, "provisional refused", Fate.FORGET),
        (Reach.OUTERMOST, "refused", Fate.KEEP),
        (Reach.OUTERMOST, "provisional listed refused", Fate.KEEP),
        (Reach.ABSENT, "provisional listed", Fate.KEEP_HIDDEN),
        (Reach.ABSENT, "listed refused", Fate.REMOVE),
        (Reach.BLOCKED, "provisional listed shown", Fate.KEEP),
        (Reach.BLOCKED, "provisional listed shown refused", Fate.KEEP),
        (Reach.BLOCKED, "listed refused", Fate.REMOVE),
    ],
)
def test_the_fate_of_a_start(reach, facts, fate):
    flags = (fact in facts for fact in ("refused", "provisional", "listed", "shown"))
    assert roots.fate(Entrance(reach, *flags)) == fate


@pytest.mark.parametrize(
    ("known", "is_new"),
    [([], True), ([(b"/a", b"x")], False), ([(b"/a", b"y")], True), ([(b"/a", b"")], False)],
)
def test_a_link_is_new_unless_it_led_to_the_same_place(known, is_new):
    assert bool(roots.unknown_link([(b"/a", b"x")], known)) == is_new
