"""The folder pages of earlier crawls, and what a visitor may see of them."""

import re

from ftpcrawl.catalog.entries.documents import entry_id
from ftpcrawl.catalog.past import recording
from ftpcrawl.catalog.sites import repository
from ftpcrawl.model.clock import now
from ftpcrawl.operations.sites import deletion, registry
from ftpcrawl.operations.sites.edits import Edit
from tests.sites.in_process import product_with
from tests.support.stored import store_files

SITE = "a.test"
KEPT = {"/open/kept": 1, "/hush/twin.iso": 7}
LOST = {"/open/old/twin.iso": 7, "/open/shut/hushed": 2, "/open/hushed.key": 3, "/hush/hushed": 4}


def test_a_visitor_sees_the_past_of_what_is_published_now(ftpcrawl, catalog):
    store_files(catalog, SITE, KEPT | LOST | {"/open/grown": 1})
    catalog.directories.update_one(
        {"_id": entry_id(SITE, b"/open/shut")}, {"$set": {"status": "denied"}}
    )
    recording.catch_up(catalog, SITE, now())
    store_files(catalog, SITE, KEPT | {"/open/grown": 2, "/open/new/twin.iso": 7})
    registry.edit(catalog, repository.get(catalog, SITE), Edit(options={"exclude": ["*.key"]}))
    deletion.finish_all(catalog)
    registry.publish(catalog, repository.get(catalog, SITE), [b"/open"])

    with product_with(catalog, ftpcrawl.environment) as product:
        product.catch_up()
        times = re.findall(r'<option value="([^"]+Z)"', product.visit(f"/browse/{SITE}/open").text)

        def page(path, as_of=times[-1], status=200):
            response = product.visit(f"/browse/{SITE}{path}?as_of={as_of}")
            assert response.status_code == status
            return response.text

        def rows(path):
            cells = re.findall(r'(?s)<td class="name">(.*?)</td>', page(path))
            return [" ".join(re.sub("<.*?>", "", cell).split()) for cell in cells]

        assert len(times) == 3
        assert rows("/") == ["open/"]
        assert rows("/open") == ["old/ gone", "grown changed since", "kept"]
        assert rows("/open/old") == [f"twin.iso gone Copy: {SITE} /open/new/twin.iso"]
        for path in ("/hush", "/open/shut", "/open/new"):
            name = path.rpartition("/")[2]
            absent = page(path.replace(name, "never"), status=404)
            assert page(path, status=404) == absent.replace("never", name)
        assert "is not known" in page("/open", "2001-01-01", 404)
        assert "A time must be like" in page("/open", "soon", 400)
