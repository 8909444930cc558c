"""The operator's forms, where they meet crawls, queued jobs and each other."""

import json

import lxml.html
import pytest

from ftpcrawl.catalog.jobs import job_queue
from ftpcrawl.catalog.sites import repository
from ftpcrawl.catalog.sites.leases import Leases
from ftpcrawl.model.clock import now
from ftpcrawl.model.ranges import parse_range
from tests.support.scripted import Uneven, scripted
from tests.support.stored import store_files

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
    assert "Entries that /pub/private removes: 2." in saved.text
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
    assert [job["has_run"] for job in job_queue.all_jobs(catalog)] == [True] * is_unfinished


def test_a_queued_scan_follows_its_range(ftpcrawl, catalog, website):
    """No manager runs, so nothing is probed."""
    operator, text = website.operator(), "127.0.9.0/24"
    operator.submit("/admin/ranges", ranges=text, ports="21", is_saved="1")
    operator.submit("/admin/ranges", ranges=text, ports="2121", exclude_ranges="127.0.9.128/25")
    queued = [(job["port"], job["slice"]) for job in job_queue.all_jobs(catalog)]
    assert queued == [(2121, "127.0.9.0-127.0.9.127")]
    for command in (["add", text], ["remove", text], ["declare", "127.1.0.0/16"]):
        job_queue.queue_scan(catalog, parse_range(text), [21], [], is_saved=True)
        ftpcrawl("ranges", *command)
        assert job_queue.all_jobs(catalog) == []
