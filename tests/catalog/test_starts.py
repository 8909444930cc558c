"""Start directories that lie inside others, are links, are hidden or refused, or are replaced."""

import pytest

from tests.support.scripted import Uneven, scripted

SECRET = {"secret/a/f.iso": 1, "secret/g.iso": 2}


def found(ftpcrawl, query="iso"):
    return sorted(row["path"] for row in ftpcrawl("search", "--format=jsonl", query).rows)


def changes(catalog):
    return sorted((change["change"], change["path"]) for change in catalog.changes.find())


def test_a_hidden_one_stays_until_it_has_long_been_refused(ftpcrawl, catalog):
    with scripted(Uneven, {"x": 1} | SECRET) as server:
        server.hidden = [b"/secret"]
        ftpcrawl("crawl", server.url)
        assert found(ftpcrawl, "name:secret") == []
        ftpcrawl("crawl", f"{server.url}/secret")
        assert found(ftpcrawl, "name:secret") == ["/secret"]
        assert catalog.changes.delete_many({"change": "added"}).deleted_count == 4
        server.show({"x": 1, "y": 1} | SECRET)
        server.denied = [b"/secret"]
        assert f"denied: {server.site}/secret: " in ftpcrawl("crawl").stderr
        server.denied = []
        ftpcrawl("crawl")
        assert (catalog.entries(), changes(catalog)) == (server.expected, [("added", "/y")])
        ftpcrawl("sites", "confirm", server.site, status=2)

        server.show({"x": 1, "y": 1})
        ftpcrawl("crawl")
        ftpcrawl("sites", "confirm", server.site)
        ftpcrawl("crawl")
    assert (catalog.entries(), catalog.sites.find_one()["starts"]) == (server.expected, ["/"])
    assert found(ftpcrawl, "secret") == []


def test_one_that_its_parent_showed_goes_at_once(ftpcrawl, catalog):
    with scripted(Uneven, {"x": 1, "pub/f": 1}) as server:
        ftpcrawl("crawl", f"{server.url}/pub", server.url)
        server.show({"x": 1})
        ftpcrawl("crawl")
    assert (catalog.entries(), catalog.sites.find_one()["starts"]) == (server.expected, ["/"])


@pytest.mark.parametrize("hidden", [b"/pub", b"/pub/doc"])
def test_one_outlives_the_hiding_of_the_way_to_it(hidden, ftpcrawl, catalog):
    with scripted(Uneven, {"x": 1, "pub/doc/a/f.iso": 1}) as server:
        ftpcrawl("sites", "add", server.url, "--start=/", "--start=/pub/doc")
        ftpcrawl("crawl")
        server.hidden = [hidden]
        ftpcrawl("crawl")
    assert found(ftpcrawl) == ["/pub/doc/a/f.iso"]
    assert changes(catalog) == [("removed", "/pub")] * (hidden == b"/pub")


def test_one_that_is_a_link_outlives_a_change_beside_it(ftpcrawl, catalog):
    with scripted(Uneven, {"pub/x": 1} | SECRET) as server:
        server.links = {b"/pub/link": b"/secret"}
        ftpcrawl("crawl", f"{server.url}/pub/link", f"{server.url}/pub")
        server.show({"pub/x": 2} | SECRET)
        ftpcrawl("crawl")
    assert found(ftpcrawl) == ["/pub/link/a/f.iso", "/pub/link/g.iso"]
    assert changes(catalog) == [("changed", "/pub/x")]


def test_a_directory_that_becomes_a_link_is_kept_only_if_that_is_followed(ftpcrawl, catalog):
    with scripted(Uneven, {"pub/in/a.iso": 1, "pub/out/b.iso": 1}) as server:
        ftpcrawl("crawl", f"{server.url}/pub")
        server.show({"pub/new/a.iso": 1, "far/b.iso": 1})
        server.links = {b"/pub/in": b"/pub/new", b"/pub/out": b"/far"}
        ftpcrawl("crawl", "--follow-links")
        assert found(ftpcrawl) == ["/pub/new/a.iso", "/pub/out/b.iso"]
        ftpcrawl("crawl", server.url, "--follow-links")
    assert found(ftpcrawl) == ["/far/b.iso", "/pub/new/a.iso"]


def test_a_refusal_forgets_only_one_that_was_just_typed(ftpcrawl, catalog):
    with scripted(Uneven) as server:
        ftpcrawl("sites", "add", f"{server.url}/pub", "--start=/pub/empty")
        server.password = b"for now"
        ftpcrawl("crawl", f"{server.url}/pub", f"{server.url}/typo", status=1)
        server.password, server.denied = None, [b"/pub", b"/pub/empty"]
        ftpcrawl("crawl", status=1)
        assert catalog.sites.find_one()["starts"] == ["/pub", "/pub/empty"]
        server.denied = []
        ftpcrawl("crawl")
        ftpcrawl("crawl", f"{server.url}/pub/doc")
        server.denied = [b"/pub/doc"]
        assert "denied: " in ftpcrawl("crawl").stderr
    assert (catalog.sites.find_one()["failures"], found(ftpcrawl, "pdf")) == (0, ["/pub/doc/c.pdf"])


@pytest.mark.parametrize("top", ["pub", "moved"])
def test_a_wider_one_takes_over_what_the_old_one_had(top, ftpcrawl, catalog):
    with scripted(Uneven, {"pub/linux/6/a.iso": 1}) as server:
        ftpcrawl("crawl", f"{server.url}/pub/linux/6")
        server.show({f"{top}/linux/6/a.iso": 1})
        ftpcrawl("sites", "edit", server.site, "--start=/")
        assert found(ftpcrawl) == ["/pub/linux/6/a.iso"]
        ftpcrawl("crawl")
    gone = [("removed", "/pub/linux/6"), ("removed", "/pub/linux/6/a.iso")] * (top == "moved")
    assert (catalog.entries(), changes(catalog)) == (server.expected, gone)
    assert catalog.sites.find_one()["starts"] == ["/"]
    assert found(ftpcrawl, "site:127.0.0.1") == sorted(path.decode() for path in server.expected)


def test_a_slip_in_a_new_one_removes_nothing(ftpcrawl, catalog, tmp_path):
    (tmp_path / "ls-lR").write_text(".:\n-rw-r--r-- 1 a b 1 Jan  1  2020 x\n")
    with scripted(Uneven, {"资料/课件/a.iso".encode("gbk"): 1}) as server:
        ftpcrawl("crawl", f"{server.url}/%D7%CA%C1%CF/%BF%CE%BC%FE", "--charset=gbk")
    for slip in ("/资料/课件/a.iso", "/资料/别的"):
        ftpcrawl("sites", "edit", server.site, f"--start={slip}", status=2)
    assert "/%D7%CA%C1%CF." in ftpcrawl("import", f"{server.url}/资料", "ls-lR", status=2).stderr
    ftpcrawl("sites", "edit", server.site, "--start=/资料")
    assert found(ftpcrawl) == ["/资料/课件/a.iso"]
