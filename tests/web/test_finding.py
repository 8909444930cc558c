"""In Chromium: a result leads to what was found, and its page can be used and read anywhere."""

import pytest
from playwright.sync_api import expect

from tests.support.archives import zip_of
from tests.support.files import write_files
from tests.support.servers import FtpServer
from tests.support.website import chromium, wait_until

CONTRAST = """mark => {
  const brightness = (colour) => {
    const [r, g, b] = colour.match(/[\\d.]+/g).map((each) => ((each / 255 + 0.055) / 1.055) ** 2.4);
    return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
  };
  const style = getComputedStyle(mark);
  const ratio = brightness(style.color) / brightness(style.backgroundColor);
  return Math.max(ratio, 1 / ratio);
}"""


@pytest.mark.long
def test_a_phone_leads_to_a_member_and_shows_each_control(root, ftpcrawl, website):
    members = {f"week/talk{n:03}.txt": b"x" for n in range(650)}
    with FtpServer("vsftpd", write_files(root, {"talks/all.zip": zip_of(members)})) as server:
        ftpcrawl("crawl", server.url, "--inside")
    wait_until(lambda: website.visitor.paths("talk444"))
    with chromium() as browser:
        page = browser.new_page(viewport={"width": 360, "height": 640})
        page.goto(f"{website.url}/search?q=tlak444")
        page.get_by_role("link", name="talk444 (1)").click()
        page.get_by_role("link", name="talk444.txt", exact=True).click()
        expect(page.locator("[aria-current=true] .title")).to_have_text("talk444.txt")
        expect(page.locator("[aria-current=true]")).to_be_in_viewport(ratio=0.99)
        page.get_by_role("link", name="First").click()
        expect(page.locator(".members .title").first).to_have_text("talk000.txt")

        for language, text_size in (("en", "100%"), ("en", "200%"), ("zh", "200%")):
            page.goto(f"{website.url}/search?q=talk&sort=size&lang={language}")
            page.evaluate("size => document.documentElement.style.fontSize = size", text_size)
            for control in page.locator(".search button, .filters :is(select, label)").all():
                box = control.bounding_box()
                assert 0 <= box["x"] < box["x"] + box["width"] <= 360, (language, text_size)
            assert page.evaluate("document.documentElement.scrollWidth") <= 360

        page.goto(f"{website.url}/search?q=talks talk444")
        for scheme in ("dark", "light"):
            page.emulate_media(color_scheme=scheme)
            for mark in (".title mark", ".address mark"):
                assert page.locator(mark).first.evaluate(CONTRAST) >= 4.5, (scheme, mark)
