"""The operator's forms, where they meet crawls, queued jobs and each other."""

import json
from dataclasses import replace

import lxml.html
import pytest

from ftpcrawl.catalog.jobs import job_queue
from ftpcrawl.catalog.sites import repository
from ftpcrawl.catalog.sites.leases import Leases
from ftpcrawl.model.address_ranges import parse_range
from ftpcrawl.model.clock import now
from ftpcrawl.model.sites import schedule
from ftpcrawl.model.sites.state import Contact, Event
from ftpcrawl.model.urls import parse_url
from ftpcrawl.operations.sites import registry
from ftpcrawl.operations.sites.edits import Edit
from tests.support.receivers import webhook
from tests.support.scripted import Uneven, scripted
from tests.support.servers import PASSWORD, USER, FtpServer, free_port
from tests.support.stored import store_files
from tests.support.trees import make_tree

SITE = "127.0.0.1:2"  # nothing connects to it


def press(client, page, action="save", **typed):
    """Send the page's own form as a browser would."""
    (form,) = lxml.html.fromstring(page.text).xpath("//form[.//button[@value='save']]")
    filled = dict(form.form_values())
    return client.post(page.url, data=filled | typed | {"action": action}, follow_redirects=True)


def test_a_tested_password_is_asked_for_again(catalog, website, tmp_path):
    operator = website.operator()
    with scripted(Uneven) as server:
        server.password = b"hush"
        login = {"address": server.site, "user": "ann", "password": "hush"}
        tested = press(operator, operator.get("/admin/edit"), "test", **login)
    assert ("connection works" in tested.text, "hush" in tested.text) == (True, False)
    refused = press(operator, tested)
    assert refused.status_code == 400
    press(operator, refused, password="hush")
    assert "password" in catalog.sites.find_one()

    node = f"http://ann:%s@{SITE}"
    press(operator, operator.get("/admin/settings"), scrapyd=node % "old")
    tested = press(operator, operator.get("/admin/settings"), "test", scrapyd=node % "hush")
    refused = press(operator, tested)
    assert refused.status_code == 400
    assert "hush" not in tested.text + refused.text
    press(operator, press(operator, refused, scrapyd=node % "hush"))
    assert json.loads((tmp_path / "home/settings.json").read_text()) == {"scrapyd": node % "hush"}
    assert website.visitor.submit("/propose", address=SITE, user="ann").status_code == 400


def test_narrowing_hides_at_once_although_the_site_has_another_writer(catalog, website):
    store_files(catalog, SITE, {"/pub/a": 1, "/pub/private/b": 1, "/other/c": 1})
    operator = website.operator()
    assert len(website.visitor.paths("is:file")) == 3
    Leases(catalog, "a crawl").take(SITE)
    saved = press(operator, operator.get(f"/admin/edit?id={SITE}"), exclude="/pub/private\n/typo")
    assert "The exclude /pub/private removes 2 entries." in saved.text
    assert "The exclude /typo matches nothing." in saved.text
    assert website.visitor.paths("is:file") == ["/other/c", "/pub/a"]
    press(operator, operator.get(f"/admin/edit?id={SITE}"), starts=" /pub \r\n")
    assert website.visitor.paths("is:file") == ["/pub/a"]
    assert catalog.files.count_documents({}) == 3
    press(operator, operator.get(f"/admin/edit?id={SITE}"), user="ann", password="hush")
    assert repository.find(catalog, f"ann@{SITE}").published == ()


@pytest.mark.parametrize("is_unfinished", [True, False])
def test_resume_takes_up_a_paused_crawl(is_unfinished, catalog, website):
    store_files(catalog, SITE, {"/a": 1})
    unfinished = (
        {"unfinished": {"scope": "", "began": now(), "active": now()}} if is_unfinished else {}
    )
    catalog.sites.update_one({}, {"$set": {"interval": 10**6, **unfinished}})
    for action in ("pause", "resume"):
        website.operator().submit("/admin/sites", "/admin", action=action, site=SITE)
    assert [job.has_run for job in job_queue.all_jobs(catalog)] == [True] * is_unfinished


def test_a_queued_scan_follows_its_range(ftpcrawl, catalog, website):
    """No manager runs, so nothing is probed."""
    operator, text = website.operator(), "127.0.9.0/24"
    operator.submit("/admin/ranges", ranges=text, ports="21", is_saved="1")
    operator.submit("/admin/ranges", ranges=text, ports="2121", exclude_ranges="127.0.9.128/25")
    queued = [(job.scan.port, job.scan.addresses) for job in job_queue.all_jobs(catalog)]
    assert queued == [(2121, "127.0.9.0-127.0.9.127")]
    for command in (["add", text], ["remove", text], ["declare", "127.1.0.0/16"]):
        job_queue.queue_scan(catalog, parse_range(text), [21], [], is_saved=True)
        ftpcrawl("ranges", *command)
        assert job_queue.all_jobs(catalog) == []


def test_the_first_page_names_each_trouble_and_a_repair_clears_it(ftpcrawl, catalog, website, root):
    make_tree(root, {"pub/a": 1})
    operator = website.operator()

    def troubles():
        cards = lxml.html.fromstring(operator.get("/admin").text).cssselect(".trouble")
        return {card.cssselect(".title")[0].text: card.text_content() for card in cards}

    def act(action, *names, **more):
        return operator.submit("/admin/sites", "/admin", action=action, site=list(names), **more)

    with FtpServer("proftpd", root) as server:
        site, locked = server.site, f"{USER}@{server.site}"
        ftpcrawl("sites", "add", f"{server.url}/typo")
        ftpcrawl("sites", "add", f"ftp://{USER}:wrong@{site}")
        ftpcrawl("crawl", status=1)
        assert "typo could not be crawled" in troubles()[site]
        assert "refused our login" in troubles()[locked]
        assert "登录被拒绝" in operator.get("/admin?lang=zh").text
        operator.get("/admin?lang=en")
        assert "start folder /typo cannot be entered" in act("test", site).text
        form = operator.get(f"/admin/edit?id={site}")
        assert press(operator, form, "test", starts="/pub\n/nope").status_code == 400

        press(operator, form, starts="/pub")
        press(operator, operator.get(f"/admin/edit?id={locked}"), password=PASSWORD)
        assert troubles() == {}
        for name in (site, locked):
            report = lxml.html.fromstring(act("test", name, is_from_report="1").text)
            assert [each.text for each in report.cssselect("main .notice")] == [
                "The connection works."
            ]
        (root / "pub").rename(root / "away")
        act("test", site)
        assert "/pub cannot be entered" in troubles()[site]
        (root / "away").rename(root / "pub")
        act("test", site)
        assert troubles() == {}
        stopped = [f"user{number}@{site}" for number in range(6)]
    for name in stopped:
        registry.add(catalog, parse_url(name).address, Edit(starts=[b"/"]))
    (notice,) = lxml.html.fromstring(act("test", *stopped).text).cssselect("#notices .bad")
    assert notice.text.startswith(", ".join(stopped))
    assert all("It is offline" in troubles()[name] for name in stopped)


def test_no_page_claims_what_did_not_happen(catalog, website):
    store_files(catalog, SITE, {"/a": 1})
    operator = website.operator()
    for action, outcome in (
        ("resume", "it has no schedule"),
        ("stop", "No crawl was running"),
        ("crawl", "A crawl is queued"),
        ("stop", "queued crawl is cancelled"),
    ):
        assert outcome in operator.submit("/admin/sites", "/admin", action=action, site=SITE).text


def test_a_scanned_server_keeps_the_audience_that_comes_with_its_login(catalog, website):
    def wants_a_login(site):
        return replace(site, starts=(b"/",)).after(Contact(Event.ANONYMOUS_REFUSED), now())

    repository.register(catalog, parse_url(SITE).address, wants_a_login, discovered=True)
    operator = website.operator()
    form = operator.get(f"/admin/edit?id={SITE}")
    assert "Saved." in press(operator, form, user="ann", password="hush", audience="whole").text
    (site,) = repository.all_sites(catalog)
    assert (site.id, site.published, schedule.is_due(site, now())) == (f"ann@{SITE}", (b"/",), True)


def test_an_older_settings_page_undoes_nothing(catalog, website, tmp_path):
    operator = website.operator()
    older = operator.get("/admin/settings")
    press(operator, operator.get("/admin/settings"), scan_rate="7")
    press(operator, older, depth="3")
    assert "scan_rate has been changed since" in press(operator, older, scan_rate="8").text
    assert "and not URLs" in press(operator, older, exclude="ftp://host/private").text
    saved = json.loads((tmp_path / "home/settings.json").read_text())
    assert saved == {"scan_rate": "7", "depth": "3"}


def test_braces_survive_the_forms(ftpcrawl, catalog, website, root):
    operator = website.operator()
    names = (
        "a.nc",
        "b.grib2",
        "c.txt",
        "x/d.nc",
        "y/d.nc",
        "tmp/d.nc",
        "z/tmp/d.nc",
        "{GUID}/d.nc",
    )
    make_tree(root, dict.fromkeys(names, 1))
    press(operator, operator.get("/admin/settings"), exclude="/{x,tmp,y}")
    assert "/{x,tmp,y}" in operator.get("/admin/settings").text
    with FtpServer("vsftpd", root) as server:
        ftpcrawl("crawl", server.url, "--include=*.{nc,grib2}")
    files = sorted(path for path, (kind, _) in catalog.entries().items() if kind == "file")
    assert files == [b"/a.nc", b"/b.grib2", b"/z/tmp/d.nc", b"/{GUID}/d.nc"]
    assert ftpcrawl.search("name:{a.nc,{b,c}.grib2}") == ["a.nc", "b.grib2"]
    form = f"/admin/edit?id={server.site}"
    saved = press(operator, operator.get(form), exclude="{a,b}.*")
    assert "The exclude {a,b}.* removes 2 entries." in saved.text
    assert "{a,b}.*" in operator.get(form).text


def test_a_watch_is_added_tried_and_removed(catalog, website):
    operator, port = website.operator(), free_port()
    url = f"json://ann:hush@127.0.0.1:{port}/"
    assert operator.submit("/admin/watches", name="a b", url=url).status_code == 400
    page = operator.submit("/admin/watches", name="isos", query="ext:iso", url=url)
    assert ("ext:iso" in page.text, "hush" in page.text) == (True, False)

    def act(action):
        return operator.submit("/admin/watches/act", "/admin/watches", name="isos", action=action)

    assert "A restore has paused it" not in page.text
    catalog.database.watches.update_one({}, {"$set": {"paused": True}})
    assert 'value="resume"' in operator.get("/admin/watches").text
    assert 'value="resume"' not in act("resume").text
    assert "was not delivered" in act("test").text
    with webhook(port) as posts:
        assert ("was sent" in act("test").text, len(posts)) == (True, 1)
    assert "ext:iso" not in act("remove").text
