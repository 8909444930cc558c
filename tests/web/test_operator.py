"""Where an operator could get stuck: a replaced site, a move, a password, a watch and a logout."""

import shutil
from pathlib import Path

import pytest

from ftpcrawl.catalog.logouts import share_logouts
from ftpcrawl.catalog.sites import repository
from ftpcrawl.config.operators import Operators
from ftpcrawl.config.options import Options
from ftpcrawl.errors import FtpcrawlError, UsageError
from ftpcrawl.model.sites import schedule
from ftpcrawl.model.sites.findings import contact_shown
from ftpcrawl.model.sites.state import Contact, Event
from ftpcrawl.model.sites.traits import Findings, Handshake
from ftpcrawl.model.urls import Address, parse_url
from ftpcrawl.model.watch import Watch
from ftpcrawl.operations.changes import watches
from ftpcrawl.operations.sites import registry
from ftpcrawl.operations.sites.edits import Edit
from ftpcrawl.operations.troubles import troubles as all_troubles
from tests.support.records import AT, site_with
from tests.support.servers import PASSWORD, USER, FtpServer
from tests.support.stored import store_files
from tests.support.trees import make_tree
from tests.support.website import Website
from tests.web.test_dead_ends import form_of, texts


def test_a_replaced_site_shows_both_trees_and_asks_before_it_is_given_up(
    ftpcrawl, catalog, website, root
):
    make_tree(root, {"thesis/draft.pdf": 5, "README": 1})
    operator = website.operator()

    def act(action):
        return operator.submit("/admin/sites", "/admin", action=action, site=server.site)

    with FtpServer("vsftpd", root) as server:
        ftpcrawl("crawl", server.url)
        shutil.rmtree(root / "thesis")
        make_tree(root, {"payroll/may.xls": 9})
        choices = texts(act("test"), ".trouble .actions :is(a, button)")
        assert choices == ["Compare", "It has moved", "Wait", "Accept…"]
        report = operator.get(f"/admin/site?id={server.site}")
        assert texts(report, ".sides td.name") == [
            *("/README on both", "/thesis/", "/thesis/draft.pdf"),
            *("/README on both", "/payroll/", "/payroll/may.xls"),
        ]
        assert "Settle that first" in act("confirm").text
        assert not schedule.may_be_checked(registry.find(catalog, server.site))
        assert "You are waiting" in texts(act("wait"), ".trouble")[0]
        assert schedule.may_be_checked(registry.find(catalog, server.site))
        assert texts(act("pause"), ".trouble")

        question = f"/admin/site/accept?id={server.site}"
        assert "Files in the catalogue now: 2 " in operator.get(question).text
        assert registry.find(catalog, server.site).state.name == "replaced"
        operator.submit(question)
        ftpcrawl("crawl", server.url)
    assert b"/payroll/may.xls" in catalog.entries()
    site = registry.find(catalog, server.site)
    assert (site.published, site.stranger, site.awaits_server) == ((), None, False)


@pytest.mark.parametrize(
    ("own", "greeting", "encryption", "event"),
    [
        ({}, "ours", None, Event.PASSWORD_REFUSED),
        ({}, "theirs", None, Event.OTHER_SERVER),
        ({}, "theirs", "TLSv1.3", Event.PASSWORD_REFUSED),
        ({"accepts_server": True}, "theirs", None, Event.PASSWORD_REFUSED),
        ({"handshake": None}, "theirs", None, Event.PASSWORD_REFUSED),  # as after a move
    ],
)
def test_a_refusal_under_another_greeting_is_another_server(own, greeting, encryption, event):
    site = site_with(**{"last_success": AT, "handshake": Handshake(b"220 ours")} | own)
    refused = Contact(Event.PASSWORD_REFUSED)
    server = Findings(refused, handshake=Handshake(f"220 {greeting}".encode(), encryption))
    assert contact_shown(site, server).event == event


def test_a_corrected_password_is_tried_at_once(ftpcrawl, catalog, website, root):
    make_tree(root, {"a.pdf": 1})
    with FtpServer("proftpd", root) as server:
        name, operator = f"{USER}@{server.site}", website.operator()
        ftpcrawl("sites", "add", f"ftp://{USER}:wrong@{server.site}")
        ftpcrawl("crawl", status=1)
        said = ftpcrawl("sites", "edit", f"ftp://{USER}:worse@{server.site}").stderr
        assert "the login was refused" in said
        form = form_of(website, name) | {"password": PASSWORD}
        page = operator.submit(f"/admin/edit?id={name}", **form)
    assert texts(page, "#notices .good") == ["Saved.", "The connection works."]
    site = registry.find(catalog, name)
    assert site.state.name == "online"
    assert schedule.is_due(site, catalog.server_time())


def test_a_site_moves_to_where_a_scan_has_seen_its_files_first(catalog):
    ours = {"/thesis/draft.pdf": 5, "/thesis/data.csv": 7}
    for host, files in {"old": ours, "new": ours, "other": {"/may.xls": 9}}.items():
        repository.register(catalog, Address(host), lambda site: site, discovered=True)
        store_files(catalog, host, files)
    catalog.sites.update_many({"_id": {"$ne": "old"}}, {"$set": {"discovered": True}})
    site = registry.find(catalog, "old")
    with pytest.raises(UsageError, match="other is at that address"):
        registry.move(catalog, site, parse_url("other"))
    assert registry.move(catalog, site, parse_url("new")).site.address.host == "new"
    assert [site.id for site in registry.all_sites(catalog)] == ["old", "other"]


def test_a_new_site_with_a_folder_needs_only_its_crawl(ftpcrawl, catalog):
    assert not ftpcrawl("sites", "add", "ftp://127.0.0.1:1/pub").stderr
    said = ftpcrawl("sites", "publish", "127.0.0.1:1/pub").stderr
    assert said == "Visitors see nothing of /pub yet: the next crawl will list it.\n"


def test_a_watch_that_cannot_deliver_is_a_trouble_at_once(catalog, tmp_path):
    def troubles():
        return {each.subject: each.cause for each in all_troubles(catalog, [])}

    site, folder = registry.add(catalog, Address("a"), Edit(starts=[b"/"])).site, tmp_path / "to"
    watches.add(catalog, Watch("by-site", site="a", folder=str(folder)), None)
    watches.add(catalog, Watch("by-query", "site:a OR pdf", folder=str(folder)), None)
    folder.rmdir()
    folder.touch()
    with pytest.raises(FtpcrawlError):
        watches.test(catalog, watches.find(catalog, "by-site"))
    assert troubles().keys() == {"by-site"}
    assert "Its last test failed: Cannot write" in troubles()["by-site"]
    folder.unlink()
    watches.test(catalog, watches.find(catalog, "by-site"))
    assert troubles() == {}
    registry.remove(catalog, site)
    assert troubles()["by-site"] == "Its site a has been removed."
    assert "no such site" in troubles()["by-query"]


def test_logouts_reach_other_homes_through_the_database(catalog, tmp_path):
    here, there = (Operators(Options(home=str(tmp_path / name))) for name in "ab")
    until = catalog.server_time().timestamp() + 600
    here.end_session(until)
    assert not there.has_ended(until)
    for operators in (here, there):
        share_logouts(catalog, operators)
    assert there.has_ended(until)


@pytest.mark.long
def test_a_logout_holds_on_every_website(ftpcrawl, website, tmp_path):
    operator, home = website.operator(), Path(ftpcrawl.environment["FTPCRAWL_HOME"])
    shutil.copytree(home, tmp_path / "other", ignore=shutil.ignore_patterns("index*"))
    ftpcrawl.environment["FTPCRAWL_HOME"] = str(tmp_path / "other")
    with Website(ftpcrawl, "--no-manager", is_forked=True) as other:
        copy = other.client()
        copy.cookies = operator.cookies
        assert copy.get("/admin").status_code == 200
        operator.submit("/logout", "/admin")
        assert copy.get("/admin").status_code == 303
