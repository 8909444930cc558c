"""The site as people use it, in Chromium, against real FTP servers."""

import re

import pytest
from playwright.sync_api import expect

from tests.support.servers import PASSWORD, USER, FtpServer
from tests.support.stored import store_files
from tests.support.trees import make_tree
from tests.support.website import OPERATOR, Website, chromium

pytestmark = pytest.mark.long

expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def browser():
    with chromium() as running:
        yield running


@pytest.fixture
def page(browser):
    troubles = []
    with browser.new_context(extra_http_headers={"Cache-Control": "no-cache"}) as context:
        page = context.new_page()
        page.on("pageerror", lambda error: troubles.append(error))
        page.on("console", lambda each: "Security Policy" in each.text and troubles.append(each))
        yield page
    assert troubles == []


def log_in(page, website):
    website.add_operator()
    page.goto(f"{website.url}/admin")
    page.get_by_label("User").fill(OPERATOR[0])
    page.get_by_label("Password").fill(OPERATOR[1])
    page.get_by_role("button", name="Log in").click()


def test_a_visitor_searches_filters_pages_browses_and_downloads(
    page, browser, ftpcrawl, catalog, website, root
):
    make_tree(root, {f"talks/lecture{n:03}.{('pdf', 'mkv')[n % 2]}": n for n in range(300)})
    (root / "talks/讲义.txt").write_text("notes")
    titles = page.locator(".entries .title")
    with FtpServer("vsftpd", root) as server:
        ftpcrawl("crawl", server.url)
        page.goto(website.url)
        page.keyboard.press("Enter")
        box = page.get_by_role("searchbox")
        box.fill("x" * 501)
        page.keyboard.press("Enter")
        assert page.url == f"{website.url}/"
        box.fill("")
        page.keyboard.type("lecture")
        expect(page.get_by_text("300 results")).to_be_visible()
        expect(page).to_have_url(re.compile(r"/search\?q=lecture$"))
        assert catalog.keywords.count_documents({}) == 0

        page.get_by_role("link", name="Video 150").click()
        page.get_by_role("link", name="Size").click()
        expect(titles.first).to_have_text("lecture299.mkv")
        spot = page.locator("a[rel=next]").first.bounding_box()
        for number in range(2, 9):
            with page.expect_navigation():
                page.mouse.click(spot["x"] + 20, spot["y"] + 10)
            expect(page.locator(".pager > :nth-child(7)").first).to_have_text(str(number))
        page.get_by_label("Ending", exact=True).select_option("mkv")
        expect(page).to_have_url(re.compile("ext=mkv"))

        page.locator(".address").first.click()
        expect(page.get_by_role("heading", level=1)).to_contain_text("talks")
        box.fill("jiangyi")
        expect(titles).to_have_text(["讲义.txt"])
        page.keyboard.press("ArrowDown")
        page.keyboard.press("Enter")
        with page.expect_download() as download:
            page.locator("a.button", has_text="Download").click()
        assert download.value.suggested_filename == "讲义.txt"
        assert download.value.path().read_text() == "notes"

    with browser.new_context(java_script_enabled=False, locale="zh-CN") as plain:
        page = plain.new_page()
        page.goto(website.url)
        page.get_by_role("searchbox").fill("lecture00")
        page.keyboard.press("Enter")
        page.get_by_label("扩展名").select_option("pdf")
        page.get_by_role("button", name="应用").click()
        expect(page.get_by_text("5 条结果")).to_be_visible()


def test_a_site_is_proposed_approved_crawled_edited_and_removed(page, ftpcrawl, catalog, root):
    make_tree(root, {"share/thesis.pdf": 5, "share/old/draft.pdf": 1, "diary.pdf": 6})
    with FtpServer("pyftpdlib", root) as server, Website(ftpcrawl) as website:
        page.goto(f"{website.url}/propose")
        fields = {
            "Address": "127.0.0.1/share",
            "Port": server.port,
            "User": USER,
            "Password": PASSWORD,
        }
        for label, value in fields.items():
            page.get_by_label(re.compile(f"^\\s*{label}")).fill(str(value))
        page.get_by_role("button", name="Send").click()
        expect(page.get_by_text("Thank you")).to_be_visible()
        assert catalog.sites.count_documents({}) == 0
        assert PASSWORD not in str(catalog.database.proposals.find_one())

        log_in(page, website)
        page.get_by_role("link", name="Proposals").click()
        page.get_by_role("button", name="Approve and publish").click()
        expect(page.get_by_text("Every folder is complete.")).to_be_visible()
        assert website.visitor.paths("pdf") == ["/share/old/draft.pdf", "/share/thesis.pdf"]
        page.get_by_role("button", name="Test").click()
        expect(page.get_by_text("The connection works.")).to_be_visible()

        page.get_by_role("link", name="Edit").click()
        page.get_by_text("Site options").click()
        page.locator("[name=exclude]").fill("old")
        page.locator("[name=starts]").fill("/")
        page.get_by_role("button", name="Save").click()
        page.get_by_role("button", name="Crawl now").click()
        expect(page.locator("table .chip.done")).to_have_count(2)
        assert website.visitor.paths("pdf") == ["/share/thesis.pdf"]
        assert website.operator().paths("pdf") == ["/diary.pdf", "/share/thesis.pdf"]

        page.get_by_role("button", name="Remove").click()
        page.get_by_role("button", name="Remove").click()
        expect(page.get_by_text("Add a site, or scan a range.")).to_be_visible()
        assert catalog.files.count_documents({}) == 0


def test_an_operator_adds_a_site_and_scans_a_range(page, ftpcrawl, catalog, root):
    make_tree(root, {"a.iso": 5})
    with FtpServer("vsftpd", root, host="127.0.5.2") as server, Website(ftpcrawl) as website:
        log_in(page, website)
        page.get_by_role("link", name="Ranges").click()
        page.locator("[name=ranges]").fill("127.0.0.0/8")
        page.get_by_label("Ports").fill(str(server.port))
        page.get_by_role("button", name="Scan").click()
        expect(page.get_by_role("alert")).to_contain_text("larger than a /16")
        page.locator("[name=ranges]").fill("127.0.5.1-3")
        page.get_by_role("button", name="Scan").click()
        expect(page.get_by_text("Saved ranges")).to_be_visible()
        expect(page.get_by_text("Probes: 3 · servers: 1")).to_be_visible()
        page.get_by_role("link", name="Jobs").click()
        expect(
            page.locator("tr", has=page.locator(".finished"), has_text=server.site)
        ).to_be_visible()
        assert website.visitor.paths("iso") == []
        page.goto(f"{website.url}/admin")
        page.get_by_label("All").check()
        page.get_by_role("button", name="Publish whole").click()
        expect(page.get_by_text("Published.")).to_be_visible()
        assert website.visitor.paths("iso") == ["/a.iso"]

        with FtpServer("pyftpdlib", root) as second:
            page.get_by_role("link", name="Add a site").click()
            page.locator("[name=address]").fill(second.url)
            page.locator("[name=user]").fill(USER)
            page.locator("[name=password]").fill(PASSWORD)
            page.locator("[name=audience]").select_option("whole")
            page.get_by_role("button", name="Test the connection").click()
            expect(page.get_by_text("The connection works.")).to_be_visible()
            page.get_by_role("button", name="Save").click()
            expect(page.get_by_text("Every folder is complete.")).to_be_visible()
        assert website.visitor.paths("iso") == ["/a.iso", "/a.iso"]


def test_the_address_holds_the_whole_search(page, catalog, website):
    store_files(catalog, "a", {f"/d/talk{n:04}.{('pdf', 'mkv')[n % 2]}": n for n in range(3_000)})
    store_files(catalog, "b", {"/notes.txt": 1, "/song.mp3": 1})
    catalog.sites.update_one({"_id": "b"}, {"$set": {"description": "Music school"}})
    box, titles = page.get_by_role("searchbox"), page.locator(".entries .title")
    ending = page.get_by_label("Ending", exact=True)
    page.goto(website.url)
    box.focus()
    for keys, query, first in (
        ("o t e", "ote", "notes.txt"),
        ("Home n", "note", "notes.txt"),
        ("End s .", "notes.", "notes.txt"),
        ("Backspace", "notes", "notes.txt"),
        ("ControlOrMeta+a s o n g", "song", "song.mp3"),
    ):
        for key in keys.split():
            page.keyboard.press(key)
        expect(page).to_have_url(f"{website.url}/search?q={query}")
        expect(titles).to_have_text([first])
    expect(page.get_by_label("Site", exact=True)).to_contain_text("Music school (1)")
    page.go_back()
    expect(titles).to_have_text(["notes.txt"])
    expect(box).to_have_value("notes")
    page.go_back()
    expect(page.get_by_role("heading", name="Find any file")).to_be_visible()
    expect(box).to_have_value("")

    page.goto(f"{website.url}/search?q=talk&sort=size&reverse=1")
    ending.select_option("mkv")
    expect(page).to_have_url(re.compile(r"\?q=talk&ext=mkv&sort=size&reverse=1$"))
    page.go_back()
    expect(ending).to_have_value("")
    page.go_forward()
    box.fill("talk002")
    expect(titles.first).to_have_text("talk0021.mkv")
    with page.expect_navigation():
        page.keyboard.press("Enter")
    page.reload()
    expect(titles).to_have_text([f"talk002{n}.mkv" for n in "13579"])
    box.fill("tal")
    page.get_by_role("navigation", name="Suggestions").get_by_role("link", name="talk").click()
    page.get_by_role("link", name="Remove Ending").click()
    page.get_by_label("Page", exact=True).fill("75")
    page.get_by_role("button", name="Go").click()
    expect(titles.first).to_have_text("talk1480.pdf")
    page.get_by_role("link", name="Last").first.click()
    expect(titles.last).to_have_text("talk2999.mkv")

    box.fill("")
    expect(titles.first).to_be_hidden()
    page.context.set_offline(True)
    box.fill("song")
    expect(page.get_by_text("cannot be reached")).to_be_visible()
    page.context.set_offline(False)
    box.fill("song.")
    expect(titles).to_have_text(["song.mp3"])
    page.get_by_role("link", name="简体中文").click()
    expect(box).to_have_value("song.")


def test_a_phone_shows_results_at_once_and_never_scrolls_sideways(page, catalog, website):
    endings = ("pdf", "exe", "mkv", "mp3", "png", "zip", "csv", "xyz")
    store_files(
        catalog, "a", {f"/{'long' * 30}/talk{n}.{e}": 9 for n in range(30) for e in endings}
    )
    catalog.sites.update_one({}, {"$set": {"description": "Department " * 45}})
    page.set_viewport_size({"width": 360, "height": 640})
    page.goto(f"{website.url}/search?q=tal&type=other")
    assert page.locator(".entries .title").first.bounding_box()["y"] < 300
    expect(page.locator(".tabs [aria-current]")).to_be_in_viewport(ratio=0.99)
    log_in(page, website)
    for path in ("/search?q=talk", "/browse/a/", "/space/a/", "/duplicates", "/new", "/admin"):
        page.goto(website.url + path)
        assert page.evaluate("document.documentElement.scrollWidth") <= 360, path
    page.set_viewport_size({"width": 1_100, "height": 700})
    expect(page.get_by_role("columnheader", name="Next crawl")).to_be_in_viewport(ratio=0.99)
