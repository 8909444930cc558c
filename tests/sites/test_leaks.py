"""What is private stays so, whatever the server's users do and however the operator types."""

import shutil

import pytest

from tests.support.scripted import WIDE, Gated, Uneven, close_gate, scripted
from tests.support.servers import PASSWORD, USER, FtpServer
from tests.support.stored import store_files
from tests.support.trees import make_tree, on_disk
from tests.support.website import wait_until
from tests.web.test_admin import SITE, press

pytestmark = pytest.mark.long


def relink(path, target):
    shutil.rmtree(path) if path.is_dir() and not path.is_symlink() else path.unlink()
    path.symlink_to(target)


# The PWD of pyftpdlib does not resolve links, and its MLSD does not show them.
@pytest.mark.parametrize("kind", ["pyftpdlib", "proftpd"])
def test_no_link_leads_out_of_a_published_folder(kind, ftpcrawl, catalog, website, root):
    inside = ["readme", "plain", "a/b/file", "new/old.txt", "broken/old.txt"]
    outside = ["readme", "plain", "b/file", "secret.txt"]
    make_tree(root, {f"share/{n}": 1 for n in inside} | {f"private/{n}": 1 for n in outside})
    visitor = website.visitor
    with FtpServer(kind, root) as server:
        site, url = f"{USER}@{server.site}", f"ftp://{USER}:{PASSWORD}@{server.site}"
        ftpcrawl("crawl", f"{url}/share", f"{url}/share/new", f"{url}/share/broken")
        ftpcrawl("sites", "publish", f"{site}/share")
        assert len(visitor.paths("is:file")) == len(inside)
        for name, target in (("readme", "private/readme"), ("a", "private"), ("new", "private")):
            relink(root / "share" / name, f"../{target}")
        relink(root / "share/broken", "nowhere")
        statuses = [visitor.get(f"/download/{site}/share/{n}").status_code for n in inside[:3]]
        assert statuses == [404, 200, 404]

        assert "new link" in ftpcrawl("crawl", f"{url}/share/new", status=1).stderr
        ftpcrawl("crawl")
        assert catalog.entries() == {p: e for p, e in on_disk(root).items() if b"/share" in p}
        assert catalog.sites.find_one()["starts"] == ["/share"]

        ftpcrawl("crawl", "--follow-links")
        assert catalog.files.count_documents({"name": "secret.txt"}) == 1
        assert visitor.paths("is:file") == ["/share/plain"]

        relink(root / "share", "private")
        assert visitor.get(f"/download/{site}/share/plain").status_code == 404
        assert "sites confirm" in ftpcrawl("crawl", status=1).stderr
        assert visitor.paths("is:file") == []
        ftpcrawl("sites", "confirm", site)
        ftpcrawl("crawl")
        assert visitor.get(f"/download/{site}/share/secret.txt").status_code == 200


def test_a_chosen_start_that_becomes_a_link_is_not_followed(ftpcrawl, catalog, root):
    make_tree(root, {"share/new/old.txt": 1, "share/x": 1, "private/secret.txt": 1})
    with FtpServer("pyftpdlib", root) as server:
        ftpcrawl("sites", "add", f"{server.url}/share", "--start=/share/new")
        ftpcrawl("crawl")
        relink(root / "share/new", "../private")
        for _ in range(2):
            ftpcrawl("crawl")
            assert sorted(catalog.files.distinct("path")) == ["/share/new", "/share/x"]


def test_every_kind_of_contact_notices_that_anonymous_access_is_off(ftpcrawl, catalog, website):
    with scripted(Uneven, {"pay.xls": 1}) as server:
        ftpcrawl("crawl", server.url)
        contacts = [
            lambda: ftpcrawl("crawl", status=1),
            lambda: ftpcrawl("sites", "check", status=1),
            lambda: ftpcrawl("crawl", "127.0.0.1/32", f"--ports={server.port}"),
            lambda: website.visitor.get(f"/download/{server.site}/pay.xls"),
        ]
        for contact in contacts:
            assert website.visitor.paths("xls") == ["/pay.xls"]
            server.password = b"secret"
            contact()
            assert (catalog.sites.find_one()["state"], website.visitor.paths("xls")) == (
                "login",
                [],
            )
            server.password = None
            ftpcrawl("sites", "check")  # which cannot tell whose server that is
            assert website.visitor.paths("xls") == []
            ftpcrawl("crawl")


def test_a_scan_closes_a_site_that_is_known_by_its_name(ftpcrawl, catalog):
    with scripted(Uneven) as server:
        ftpcrawl("crawl", f"localhost:{server.port}")
        server.password = b"secret"
        ftpcrawl("crawl", "127.0.0.1/32", f"--ports={server.port}")
    assert [(site["state"], site["closed"]) for site in catalog.sites.find()] == [("login", True)]


def test_a_followed_link_in_place_of_a_published_folder_waits(ftpcrawl, website):
    others = {"home/top.iso": 5, "private/secret.txt": 3}
    with scripted(Uneven, others | {"home/ann/a.txt": 1}) as server:
        ftpcrawl("crawl", f"ftp://ann:pw@{server.site}/home")
        ftpcrawl("sites", "publish", f"ann@{server.site}/home/ann")
        server.show(others)
        server.links = {b"/home/ann": b"/private"}
        ftpcrawl("crawl", "--follow-links")
    assert website.visitor.paths("txt") == []
    ftpcrawl("sites", "confirm", f"ann@{server.site}")
    assert website.visitor.paths("txt") == ["/home/ann/secret.txt"]


def test_no_link_gets_round_an_exclude(ftpcrawl, catalog):
    others = {"pub/top.iso": 5, "private/secret.txt": 3}
    with scripted(Uneven, others | {"new/a.txt": 1}) as server:
        ftpcrawl("crawl", f"{server.url}/pub", f"{server.url}/new", "--exclude=/private")
        server.show(others)
        server.links = {b"/new": b"/private"}
        assert "new link" in ftpcrawl("crawl", status=1).stderr
    assert ftpcrawl.search("secret") == []


def test_a_resumed_crawl_passes_no_link_that_was_made_meanwhile(ftpcrawl, catalog):
    class PwdHidesLinks(Gated, Uneven):
        named = b"/"

        def do_CWD(self, argument):
            self.named = argument
            super().do_CWD(argument)

        def do_PWD(self, _):
            self.reply(b'257 "%s"' % self.named)

    tree = {f"share/d{n}/f{n}.pdf": n + 1 for n in range(40)} | {"private/secret.txt": 3}
    with scripted(PwdHidesLinks, tree) as server:
        close_gate(server, 14)
        crawl = ftpcrawl.start("ftpcrawl", "crawl", url := f"ftp://ann:pw@{server.site}/share")
        wait_until(lambda: catalog.directories.find_one({"path": "/share", "status": "complete"}))
        crawl.kill()
        crawl.communicate()
        server.opened.set()
        queued = catalog.directories.find_one({"status": "pending"})["path"]
        server.show({p: size for p, size in tree.items() if not f"/{p}".startswith(f"{queued}/")})
        server.links = {queued.encode(): b"/private"}
        ftpcrawl("crawl", url)
    assert (len(ftpcrawl.search("pdf")), ftpcrawl.search("secret")) == (39, [])


def test_another_server_at_the_address_waits_for_the_operator(ftpcrawl, catalog, website):
    ours, theirs = {"pub/talks/a.pdf": 1, "README": 5}, {"pub/pay/b.xls": 2, "README": 5}
    with scripted(Uneven, ours) as server:
        ftpcrawl("crawl", server.url)
        before = catalog.entries()
        server.show(theirs)
        assert "sites confirm" in ftpcrawl("crawl", f"{server.url}/pub", status=1).stderr
        assert "\treplaced\t" in ftpcrawl("sites", "check", status=1).stdout
        assert (catalog.entries(), catalog.changes.find_one()) == (before, None)
        assert website.visitor.paths("is:file") == ["/README", "/pub/talks/a.pdf"]
        assert website.visitor.get(f"/download/{server.site}/README").status_code == 502
        assert not [line for line in server.commands if line.startswith(b"RETR")]

        server.show(ours)
        ftpcrawl("crawl")
        assert catalog.sites.find_one()["state"] == "online"
        server.show(theirs)
        ftpcrawl("crawl", status=1)
        operator = website.operator()
        operator.submit(f"/admin/site/accept?id={server.site}")
        ftpcrawl("crawl")
        assert catalog.entries() == server.expected
        server.show(ours)
        ftpcrawl("crawl", status=1)


def test_a_server_that_lacks_the_start_is_another_too(ftpcrawl, catalog):
    with scripted(Uneven, {"lab/a.pdf": 1}) as server:
        ftpcrawl("crawl", f"{server.url}/lab")
        server.show({"Payroll/pay.xls": 9})
        ftpcrawl("crawl", server.url, status=1)
        server.show({"pub": None})  # this proves nothing, so it settles nothing
        ftpcrawl("crawl", status=1)
        assert (catalog.sites.find_one()["state"], ftpcrawl.search("is:file")) == (
            "replaced",
            ["a.pdf"],
        )

        ftpcrawl("sites", "confirm", server.site)
        server.show({"ours/b.pdf": 2})
        ftpcrawl("crawl", "--depth=5")
        server.show({"Payroll/pay.xls": 9})
        ftpcrawl("crawl", status=1)
    assert ftpcrawl.search("xls") == []


def test_a_relative_exclude_is_below_the_folder_that_is_crawled(ftpcrawl, catalog):
    with scripted(Uneven, {"share/private/a": 1, "private/b": 2}) as server:
        ftpcrawl("crawl", server.url)
        ftpcrawl("crawl", f"{server.url}/share", "--exclude=./private")
    assert catalog.files.distinct("path") == ["/private/b"]


def test_contents_that_roll_over_need_nobody(ftpcrawl, catalog):
    with scripted(Uneven) as server:
        for day in ("20261231", "20270101"):
            server.show({f"{day}/gfs.{day}.f{hour:03}": hour for hour in range(120)})
            assert ftpcrawl("crawl", server.url).stderr == ""
    assert catalog.entries() == server.expected


def test_each_exclude_says_what_it_removes(ftpcrawl, catalog):
    tree = {
        "s/Smith, John/a": 1,
        "s/Smith, John/b": 1,
        "s/John/c": 1,
        "s/private/d": 1,
        "s/e.tmp": 1,
    }
    with scripted(Uneven, tree) as server:
        ftpcrawl("crawl", f"{server.url}/s")
        typed = ["--exclude=/s/Smith, John", "--exclude=./private,/Nothing"]
        assert ftpcrawl("sites", "edit", server.site, *typed).stdout.splitlines()[1:] == [
            "The exclude /s/Smith, John removes 3 entries.",
            "The exclude /s/private removes 2 entries.",
            "The exclude /Nothing matches nothing.",
        ]
        said = ftpcrawl("crawl", "--exclude=*.tmp,*.bak").stderr.replace(f"{server.site}: ", "")
    assert said == "The exclude *.tmp removes 1 entry.\nThe exclude *.bak matches nothing.\n"
    assert catalog.files.distinct("path") == ["/s/John/c"]


def test_the_site_form_never_publishes_more_than_was_asked(catalog, website):
    store_files(catalog, SITE, {"/share/a": 1, "/private/b": 1})
    operator, visitor, page = website.operator(), website.visitor, f"/admin/edit?id={SITE}"

    def act(action):
        operator.submit("/admin/sites", "/admin", action=action, site=SITE)

    opened_while_public = operator.get(page)
    press(operator, opened_while_public, published="/share")
    assert visitor.paths("is:file") == ["/share/a"]
    opened_while_shared = operator.get(page)
    act("unpublish")
    for stale in (opened_while_public, opened_while_shared):
        assert "Saved." in press(operator, stale, description="Physics").text
        assert visitor.paths("is:file") == []
    assert "Reload it" in press(operator, opened_while_shared, published="/private").text

    assert ">/share" in operator.get(page).text
    act("publish_chosen")
    assert visitor.paths("is:file") == ["/share/a"]
    press(operator, operator.get(page), audience="whole")
    assert len(visitor.paths("is:file")) == 2
    press(operator, operator.get("/admin/settings"), exclude="/private")
    assert visitor.paths("is:file") == ["/share/a"]
    wait_until(lambda: catalog.files.distinct("path") == ["/share/a"])

    press(operator, operator.get("/admin/edit"), address="127.0.0.1:3", published="/share")
    assert catalog.sites.find_one({"_id": "127.0.0.1:3"})["published"] == ["/share"]


def test_hiding_does_not_wait_for_a_crawl(ftpcrawl, catalog, website):
    visitor, tree = website.visitor, dict.fromkeys(list(WIDE)[:60], 1)
    with scripted(Gated, tree) as server:
        close_gate(server, 10**6)
        ftpcrawl("crawl", server.url)
        server.show(tree | {"a1/late": 1})
        close_gate(server, 1)
        crawl = ftpcrawl.start("ftpcrawl", "crawl")
        assert server.reached.wait(60)
        ftpcrawl("sites", "edit", server.site, "--exclude=/a1")
        assert visitor.get(f"/file/{server.site}/a1/b1/c1/file").status_code == 404
        assert len(visitor.paths("file")) == len(ftpcrawl.search("file", "--direct")) == 48
        server.opened.set()
        ftpcrawl.finish(crawl)
        assert catalog.entries() == {p: e for p, e in server.expected.items() if b"/a1" not in p}
        assert catalog.changes.find_one() is None

        close_gate(server, 1)
        crawl = ftpcrawl.start("ftpcrawl", "crawl")
        assert server.reached.wait(60)
        ftpcrawl("sites", "remove", server.site)
        assert (visitor.paths("file"), ftpcrawl("sites").stdout) == ([], "")
        assert "was removed during its crawl" in ftpcrawl.finish(crawl, status=1).stderr
        server.opened.set()
    for collection in (catalog.sites, catalog.files, catalog.directories, catalog.site_crawls):
        assert collection.find_one() is None


def test_a_large_removal_goes_on_behind_and_the_site_can_come_back(ftpcrawl, catalog):
    with scripted(Uneven, {"new": 1}) as server:
        store_files(catalog, server.site, {f"/old{n}": 1 for n in range(2_500)})
        assert "being deleted" in ftpcrawl("sites", "remove", server.site).stdout
        ftpcrawl("crawl", server.url)
    assert (catalog.entries(), catalog.site_crawls.count_documents({})) == (server.expected, 1)
    assert ftpcrawl.search("is:file") == ["new"]

    store_files(catalog, "a", {f"/old{n}": 1 for n in range(2_500)})
    ftpcrawl("sites", "edit", "a", "--exclude=old*")
    wait_until(lambda: catalog.files.count_documents({}) == 1)
    ftpcrawl("db", "purge")
    assert catalog.sites.find_one({"_id": "a"})["totals"]["files"] == 0
