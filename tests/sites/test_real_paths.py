"""What is private stays so by whatever path it is reached, and in every field."""

import pytest

from tests.support.files import WithFiles, serving
from tests.support.servers import KINDS, FtpServer
from tests.support.trees import make_tree

TREE = {"share/own.txt": 1, "staff/open.txt": 2, "staff/private/secret.txt": 3, "other/x": 4}


def linked(root, **links):
    make_tree(root, TREE)
    for path, target in links.items():
        (root / path.replace("_", "/")).symlink_to(target)


def stored_bytes(catalog):
    """Return all but the operator's own globs, which the site and each past moment keep."""
    database = catalog.sites.database
    names = set(database.list_collection_names()) - {"sites"}
    return repr([list(database[name].find({}, {"excludes": False})) for name in names])


@pytest.mark.parametrize("kind", KINDS)
def test_an_exclude_holds_behind_a_chain_of_links(kind, ftpcrawl, root):
    linked(root, share_staff="../other/hop", other_hop="../staff", share_in="../staff/private")
    with FtpServer(kind, root) as server:
        for start in ("share", "share/staff"):
            arguments = f"{server.url}/{start}", "--follow-links", "--exclude=/staff/private"
            rows = ftpcrawl("list", *arguments, "--format=jsonl").rows
            names = {row["name"] for row in rows}
            assert "open.txt" in names
            assert not names & {"private", "secret.txt"}


def test_an_exclude_holds_behind_a_target_that_is_the_machines_own_path(ftpcrawl, catalog, root):
    linked(root, share_staff=root / "staff")
    with FtpServer("pyftpdlib", root) as server:
        ftpcrawl("crawl", f"{server.url}/share", "--follow-links", "--exclude=/staff/private")
    assert sorted(ftpcrawl.search("txt")) == ["open.txt", "own.txt"]


def test_a_later_exclude_leaves_no_trace_behind_a_link(ftpcrawl, catalog, website, root):
    linked(root, share_staff="../staff")
    (root / "staff/private/gone").mkdir()
    with FtpServer("vsftpd", root) as server:
        ftpcrawl("crawl", f"{server.url}/share", "--follow-links")
        (root / "staff/private/gone").rmdir()
        ftpcrawl("crawl", "--follow-links")
    assert len(website.visitor.paths("txt")) == 3
    ftpcrawl("sites", "edit", server.site, "--exclude=/staff/private")
    ftpcrawl("db", "purge")
    assert website.visitor.paths("txt") == ["/share/own.txt", "/share/staff/open.txt"]
    assert "private" not in stored_bytes(catalog)


def test_a_links_target_names_nothing_that_is_excluded(ftpcrawl, website, root):
    linked(root, share_hint="../staff/private/secret.txt")
    with FtpServer("vsftpd", root) as server:
        ftpcrawl("crawl", server.url)
    pages = ("api/search?q=hint", f"browse/{server.site}/share", f"file/{server.site}/share/hint")
    assert website.visitor.paths("hint") == ["/share/hint"]
    assert "secret" in website.visitor.get(f"/{pages[0]}").text
    ftpcrawl("sites", "edit", server.site, "--exclude=private")
    assert website.visitor.paths("hint") == ["/share/hint"]
    assert not [page for page in pages if "secret" in website.visitor.get(f"/{page}").text]


@pytest.mark.parametrize(
    ("kind", "method", "waits"),
    [
        ("aioftp", "auto", True),
        ("twisted", "auto", True),
        ("gridftp", "auto", True),
        ("pyftpdlib", "mlsd", True),
        *((kind, "auto", False) for kind in KINDS),
    ],
)
def test_part_of_a_site_waits_where_links_are_hidden(kind, method, waits, ftpcrawl, website, root):
    linked(root, share_more="../staff/private")
    with FtpServer(kind, root) as server:
        ftpcrawl("crawl", server.url, f"--method={method}")
    said = ftpcrawl("sites", "publish", f"{server.site}/share").stderr
    assert ("sites confirm" in said) == waits
    assert website.visitor.paths("txt") == ([] if waits else ["/share/own.txt"])
    if waits:
        ftpcrawl("sites", "confirm", server.site)
        assert website.visitor.paths("txt") == ["/share/more/secret.txt", "/share/own.txt"]


@pytest.mark.parametrize("logins", [1, 2])
def test_a_file_that_becomes_a_link_as_it_is_opened_is_not_sent(logins, ftpcrawl, website):
    class Swapping(WithFiles):
        def do_RETR(self, path):
            self.server.is_link = self.server.swaps
            super().do_RETR(path)

        def lines(self):
            is_link = self.server.is_link and self.cwd == b"/share"
            link = b"lrwxrwxrwx 1 ftp ftp 9 Mar 05  2020 own.bin -> ../secret"
            return [link] if is_link else super().lines()

    content = bytes(range(256)) * 40_000
    with serving(Swapping, {"share/own.bin": content, "secret": content}) as server:
        server.is_link = server.swaps = False
        ftpcrawl("sites", "add", server.url, f"--connections={logins}")
        ftpcrawl("crawl")
        ftpcrawl("sites", "publish", f"{server.site}/share")
        assert website.visitor.paths("bin") == ["/share/own.bin"]
        url = f"/download/{server.site}/share/own.bin"
        assert website.visitor.get(url).content == content
        server.swaps = True
        assert website.visitor.get(url).status_code == 404
