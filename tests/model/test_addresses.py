"""Schemes, bases, and which site a name or a URL stands for."""

from dataclasses import replace

import pytest

from ftpcrawl.errors import UsageError
from ftpcrawl.model.bases import Base
from ftpcrawl.model.sites import naming, roots
from ftpcrawl.model.sites.state import State
from ftpcrawl.model.urls import parse_url
from tests.support.records import AT, paths, site_with


def at(url, folder="/"):
    """Return the address that has this folder of the site at the URL."""
    address, path = parse_url(url)
    return replace(address, base=Base(folder.encode(), path))


def test_a_scheme_with_no_source_is_refused():
    with pytest.raises(UsageError, match="must begin with ftp://"):
        parse_url("rsync://h")
    with pytest.raises(UsageError, match="'rsync://h' is not a usable URL"):
        naming.possible_ids("rsync://h")


@pytest.mark.parametrize(
    ("url", "path"),
    [
        ("ftp://h", b"/"),
        ("sftp://h", b"/~"),
        ("sftp://h/", b"/"),
        ("sftp://h/~/a?b", b"/~/a?b"),
        ("https://h/pub/?C=M;O=D", b"/pub"),
        ("https://h/a%3Fb#top", b"/a?b"),
    ],
)
def test_the_path_of_a_url(url, path):
    assert parse_url(url).path == path


def test_a_query_is_refused_and_not_repeated():
    with pytest.raises(UsageError, match=r"'https://h/a\?\*\*\*' .* it has a query"):
        parse_url("https://h/a?signature=secret")


@pytest.mark.parametrize(
    ("url", "name", "first_id", "printed"),
    [
        ("h", "h", "h", "ftp://h"),
        ("ftpes://h/a b", "h/a%20b", "h", "ftp://h/a%20b"),
        ("ftps://h", "h:990", "h:990", "ftps://h"),
        ("ftp://h:443", "h:443", "h:443", "ftp://h:443"),
        ("https://h", "h+https", "h+https", "https://h"),
        ("http://h:443", "h:443+http", "h:443+http", "http://h:443"),
        ("https://h:8443/pub", "h:8443+https/pub", "h:8443+https", "https://h:8443/pub"),
        ("sftp://li:pw@[::1]/", "li@[::1]+sftp", "li@[::1]+sftp", "sftp://li@[::1]"),
        ("ftp://a%2Fb@h", "a/b@h", "a%2Fb@h", "ftp://a%2Fb@h"),
    ],
)
def test_the_names_of_an_address(url, name, first_id, printed):
    address = at(url)
    assert (address.name, naming.first_id(address), address.base_url) == (name, first_id, printed)
    assert naming.possible_ids(f"{first_id}/pub")[first_id] == b"/pub"
    assert naming.holder({"id": address}, parse_url(address.url_of(b"/x"))) == ("id", b"/x")


@pytest.mark.parametrize(
    ("old", "typed", "new"),
    [
        ("ftps://ann@a", "b", "ftps://ann@b"),
        ("ftps://a", "b:2121", "ftps://b:2121"),
        ("ftpes://a:2121", "b", "ftpes://b"),
        ("ftp://a", "ftps://b", "ftps://b"),
        ("ftps://a", "ftp://b", "ftp://b"),
        ("ftpes://a", "ftp://b", "ftpes://b"),
        ("https://a", "b", "https://b"),
        ("https://a", "ftp://b", "ftp://b"),
        ("ftpes://a", "https://a", "https://a"),
        ("ftp://a/mirror", "b", "ftp://b/mirror"),
        ("ftp://a/mirror", "b/other", "ftp://b/other"),
        ("ftp://a/mirror", "ftp://b", "ftp://b"),
    ],
)
def test_a_move_keeps_what_is_left_out(old, typed, new):
    assert at(old).moved_to(at(typed)) == at(new)


@pytest.mark.parametrize(
    ("own", "named", "scheme"),
    [("ftp", "ftpes", "ftpes"), ("ftpes", "ftp", "ftpes"), ("ftp", "https", "ftp")],
)
def test_another_name_only_adds_tls(own, named, scheme):
    assert at(f"{own}://h").with_tls_of(at(f"{named}://h")).scheme == scheme


@pytest.mark.parametrize(
    ("base", "path", "url"),
    [
        (("h", "/"), b"/", "ftp://h/"),
        (("h/mirror", "/"), b"/", "ftp://h/mirror"),
        (("h/mirror", "/"), b"/a b/\xff", "ftp://h/mirror/a%20b/%FF"),
        (("h", "/pub"), b"/pub", "ftp://h/"),
        (("h", "/pub"), b"/pub/pub", "ftp://h/pub"),
        (("h/m", "/pub/gnu"), b"/pub", "ftp://h/m"),
        (("h", "/pub"), b"/public", ""),
    ],
)
def test_the_url_of_a_path(base, path, url):
    assert at(*base).url_of(path) == url


SITES = {"whole": at("h"), "inner": at("h/m"), "innermost": at("h/m/n", "/pub"), "li": at("li@h/m")}


@pytest.mark.parametrize(
    ("url", "held"),
    [
        ("ftp://h/x", ("whole", b"/x")),
        ("ftp://h/mx", ("whole", b"/mx")),
        ("ftpes://h/m", ("inner", b"/")),
        ("ftp://h/m/n/x", ("innermost", b"/pub/x")),
        ("ftp://li@h/m/n", ("li", b"/n")),
        ("ftp://li@h/", None),
        ("ftp://h:22/m", None),
    ],
)
def test_the_site_that_holds_a_url(url, held):
    assert naming.holder(SITES, parse_url(url)) == held
    assert not held or SITES[held[0]].name in naming.possible_names(parse_url(url))


@pytest.mark.parametrize(
    ("text", "ids"),
    [
        ("h~2/a%20b", {"h~2": b"/a b"}),
        ("ftpes://li:pw@h:22~2/x", {"li@h:22~2": b"/x"}),
        ("ftps://H/x", {"h:990": b"/x"}),
        ("a/b@h~2/x", {"a/b@h~2": b"/x", "a": b"/b@h~2/x"}),
        ("ftp://a%2Fb@h/x", {"a%2Fb@h": b"/x", "a/b@h": b"/x"}),
    ],
)
def test_the_ids_to_look_up(text, ids):
    assert list(naming.possible_ids(text).items()) == list(ids.items())


@pytest.mark.parametrize(("starts", "outside"), [("/pub /public", "/public"), ("/", "/")])
def test_each_start_is_inside_the_base(starts, outside):
    roots.check_inside(Base(on_server=b"/mirror"), paths(starts))
    with pytest.raises(UsageError, match=f"The start {outside} would be outside /pub,"):
        roots.check_inside(Base(b"/pub"), paths(starts))


def test_another_base_on_the_same_server_is_a_move():
    moved = site_with(state=State("offline")).moved_to(at("a", "/pub"), AT)
    assert (moved.state.name, moved.needs_crawl) == ("new", True)
