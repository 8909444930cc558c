"""What a login that is never anonymous, and a move to another protocol, do to a site."""

from dataclasses import replace

import pytest

from ftpcrawl.model.bases import Base
from ftpcrawl.model.sites import visibility
from ftpcrawl.model.urls import parse_url
from ftpcrawl.operations.sites.edits import with_folder
from tests.support.records import AT, site_with


def moved(old_url, new_url):
    old = parse_url(old_url).address
    site = replace(site_with(), address=old, starts=(b"/",), published=(b"/",))
    site = replace(site, password=b"stored", settings={"pin": "0" * 64, "depth": 3})
    new, path = parse_url(new_url)
    new = old.moved_to(replace(new, base=Base(on_server=path)))
    assert old.may_move_to(new)
    return visibility.after_move(site.moved_to(new, AT), old)


@pytest.mark.parametrize(
    ("old", "new", "is_published", "has_password", "has_pin"),
    [
        ("ftp://li@h", "ftp://other", True, True, True),
        ("ftp://li@h", "sftp://h", True, True, False),
        ("ftp://li@h", "sftp://h/srv", True, True, False),
        ("ftp://li@h", "sftp://h/", False, True, False),
        ("ftp://li@h", "sftp://root@h", False, False, False),
        ("ftp://h", "sftp://h/srv", False, True, False),
        ("ftp://h", "https://li@h", False, False, False),
        ("ftp://h", "https://h", True, True, False),
    ],
)
def test_a_move_keeps_only_what_still_holds(old, new, is_published, has_password, has_pin):
    site = moved(old, new)
    kept = bool(site.published), bool(site.password), "pin" in site.settings
    assert (kept, site.settings["depth"]) == ((is_published, has_password, has_pin), 3)


@pytest.mark.parametrize("url", ["sftp://h", "sftp://anonymous@h", "sftp://ftp:ftp@h"])
def test_no_sftp_site_is_published_at_first(url):
    site = replace(site_with(), address=parse_url(url).address, published=())
    assert not visibility.at_first(site).published


@pytest.mark.parametrize(
    ("url", "starts", "expected"),
    [
        ("sftp://h", [], [b"/~"]),
        ("sftp://h", [b"/srv"], [b"/srv"]),
        ("sftp://h/~/a", [b"/srv"], [b"/~/a", b"/srv"]),
    ],
)
def test_the_home_is_a_start_only_if_none_is_named(url, starts, expected):
    assert with_folder(parse_url(url), starts) == expected
