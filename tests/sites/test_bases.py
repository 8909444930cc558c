"""A site that has moved under another folder keeps its paths, and its URLs are the server's."""

import contextlib
import html
import io
import json
import re
import shutil
import zipfile

import pytest

from ftpcrawl.catalog import moved_sites
from ftpcrawl.operations.files import browsing
from ftpcrawl.operations.sites import registry
from ftpcrawl.row_types import FoundRow
from tests.support.files import read_files, write_files
from tests.support.servers import FtpServer

FILES = {
    "pub/a b.txt": b"spaced",
    "pub/docs/report.pdf": b"the report",
    "pub/docs/copy/report.pdf": b"the report",
    "pub/docs/latest": "-> report.pdf",
    "pub/secret/key.pem": b"excluded",
}


def changes(ftpcrawl):
    rows = ftpcrawl("changes", "--format=jsonl").rows
    return [(row["change"], row["path"], row["url"]) for row in rows]


def found(ftpcrawl, *arguments):
    rows = ftpcrawl("search", "--format=jsonl", *arguments).rows
    return sorted((row["site"], row["path"], row["url"]) for row in rows)


@contextlib.contextmanager
def old_and_new(root, kind, folder, copy):
    """Yield two servers. The second has this folder of the first as `copy`."""
    old = write_files(root / "old", FILES)
    shutil.copytree(old / folder.lstrip("/"), root / "new" / copy.lstrip("/"), symlinks=True)
    with FtpServer(kind, old) as first, FtpServer(kind, root / "new") as second:
        yield first, second


@pytest.mark.parametrize(
    ("kind", "folder", "copy", "pub"),
    [("vsftpd", "", "/mirror", "/mirror/pub"), ("proftpd", "/pub", "/", "")],
)
def test_a_move_under_another_folder(kind, folder, copy, pub, ftpcrawl, catalog, root, tmp_path):
    def get(*urls):
        rows = ftpcrawl("get", *urls, "--to", tmp_path / "to", "--format=jsonl").rows
        return {row["url"]: row["result"] for row in rows}

    with old_and_new(root, kind, folder, copy) as (old, new):
        site, url = old.site, new.url + pub
        write_files(root / "old", {"pub/docs/latest2": "-> /pub/docs/report.pdf"})
        write_files(root / f"new{pub}", {"docs/latest2": f"-> {pub}/docs/report.pdf"})
        ftpcrawl("crawl", f"{old.url}/pub", "--exclude=/pub/secret")
        get(f"{old.url}/pub/docs")
        before = catalog.entries()
        moved = ftpcrawl("sites", "move", site + folder, new.url + copy)
        assert f"its {folder or '/'} is at {new.url}{copy}\n" in moved.stdout
        ftpcrawl("crawl")
        assert (catalog.entries(), changes(ftpcrawl)) == (before, [])

        write_files(root / f"new{pub}", {"docs/new.txt": b"new"})
        ftpcrawl("crawl", f"{url}/docs")
        assert changes(ftpcrawl) == [("added", "/pub/docs/new.txt", f"{url}/docs/new.txt")]
        assert catalog.sites.distinct("_id") == [site]
        results = get(f"{url}/docs")
        assert results.pop(f"{url}/docs/new.txt") == "fetched"
        assert list(results.values()) == ["unchanged"] * 4
        assert set(get(f"{site}/pub/docs").values()) == {"unchanged"}
        assert ftpcrawl("cat", f"{url}/a%20b.txt").stdout == "spaced"
        ftpcrawl("get", site, "--to", tmp_path / "whole", "--include=a*")
        assert read_files(tmp_path / "whole") == {"pub/a b.txt": b"spaced"}

    spaced = [(site, "/pub/a b.txt", f"{url}/a%20b.txt")]
    (tmp_path / "names").write_text(f"{url}/a%20b.txt\n")
    assert found(ftpcrawl, "--names", tmp_path / "names") == spaced
    assert found(ftpcrawl, f"{url}/a%20b.txt") == spaced
    assert found(ftpcrawl, f"site:{new.url}{copy}", "a b.txt", "is:file", "-new") == spaced
    assert found(ftpcrawl, "--direct", "pub", "is:dir")[0] == (site, "/pub", url + "/" * (not pub))
    for row in ftpcrawl("search", "--format=jsonl", "report OR a?b.txt OR docs").rows:
        name = FoundRow(**row).fsspec_url.removeprefix("ftpcrawl://")
        assert browsing.place_of(catalog, name).item.name == site + row["path"]
    (twins,) = ftpcrawl("dupes", "--format=jsonl").rows
    assert twins["urls"] == f"{url}/docs/copy/report.pdf {url}/docs/report.pdf"
    assert ftpcrawl("du", f"{url}/docs/copy", "--format=jsonl").rows[0]["bytes"] == 10
    ftpcrawl("diff", f"{url}/docs/copy", root / "old/pub/docs/copy")
    assert "/pub/docs" in ftpcrawl("sites", "publish", f"{url}/docs").stdout


def test_sites_share_a_server_and_keep_their_starts_inside(ftpcrawl, catalog, root):
    def shown(name):
        (row,) = ftpcrawl("sites", "show", name, "--format=jsonl").rows
        return row["site"], row["address"], row["starts"]

    with old_and_new(root, "pyftpdlib", "/pub", "/mirror") as (old, new):
        write_files(root / "new", {"own/notes.txt": b"own"})
        ftpcrawl("crawl", old.url)
        move = "sites", "move", f"{old.site}/pub", f"{new.url}/mirror"
        assert "The start / would be outside /pub" in ftpcrawl(*move, status=2).stderr
        ftpcrawl("sites", "edit", old.site, "--start=/pub/docs")
        ftpcrawl(*move)
        ftpcrawl("sites", "add", old.site, "--start=/elsewhere")  # a new site at the old address
        ftpcrawl("sites", "remove", f"{old.site}~2")
        ftpcrawl("crawl", f"{new.url}/mirror/secret", f"{new.url}/own")
    assert shown(f"{new.url}/mirror/x") == (
        old.site,
        f"{new.site}/mirror",
        ["/pub/docs", "/pub/secret"],
    )
    assert shown(new.url) == (new.site, new.site, ["/own"])
    assert found(ftpcrawl, "key OR notes") == sorted(
        [
            (old.site, "/pub/secret/key.pem", f"{new.url}/mirror/secret/key.pem"),
            (new.site, "/own/notes.txt", f"{new.url}/own/notes.txt"),
        ]
    )
    ftpcrawl("sites", "add", f"{new.url}/mirror/more")
    assert shown(old.site)[2][-1] == "/pub/more"
    outside = ftpcrawl("sites", "add", f"{new.url}/mirror", "--start=/etc", status=2)
    assert "The start /etc would be outside /pub" in outside.stderr
    ftpcrawl("sites", "move", old.site, old.site)
    assert shown(old.site)[1] == f"{old.site}/mirror"
    ftpcrawl("sites", "move", old.site, old.url)
    assert shown(old.site)[1] == old.site


def test_a_link_may_lead_to_the_base(ftpcrawl, catalog, root):
    with old_and_new(root, "vsftpd", "", "/disk/2") as (old, new):
        write_files(root / "new", {"mirror": "-> disk/2"})
        ftpcrawl("crawl", old.url)
        before = catalog.entries(), catalog.statuses()
        ftpcrawl("sites", "move", old.site, f"{new.url}/mirror")
        ftpcrawl("crawl")
        assert (catalog.entries(), catalog.statuses()) == before
        assert changes(ftpcrawl) == []


def test_a_scan_finds_a_site_under_its_base(ftpcrawl, catalog, root):
    with old_and_new(root, "pyftpdlib", "", "/mirror") as (old, new):
        ftpcrawl("crawl", old.url)
        ftpcrawl("sites", "move", old.site, f"{old.url}/mirror")
        ftpcrawl("crawl", new.url)
    catalog.sites.update_one({"_id": old.site}, {"$set": {"state": "offline"}})
    catalog.sites.update_one({"_id": new.site}, {"$set": {"discovered": True}})
    (site,) = moved_sites.note_moves(catalog, [new.site])
    registry.move_to_where_found(catalog, site)
    remaining = [(each.id, each.address.name) for each in registry.all_sites(catalog)]
    assert remaining == [(old.site, f"{new.site}/mirror")]


def test_the_form_keeps_or_changes_the_base_and_pages_follow_it(ftpcrawl, catalog, website, root):
    operator = website.operator()

    def submit(server, **changed):
        page = f"/admin/edit?id={old.site}"
        shown = re.search(r'name="shown" value="(.*?)"', operator.get(page).text)[1]
        fields = json.loads(shown := html.unescape(shown)) | {"port": server.port, **changed}
        return operator.submit(page, shown=shown, **fields)

    def address():
        return registry.find(catalog, old.site).address

    with old_and_new(root, "pyftpdlib", "/pub", "/mirror") as (old, new):
        ftpcrawl("crawl", f"{old.url}/pub")
        assert "would be outside /other" in submit(new, base_on_site="/other").text
        base = {"base_on_site": "/pub", "base_on_server": "/mirror"}
        assert "cannot be entered" in submit(new, action="test").text
        assert "The connection works." in submit(new, action="test", **base).text
        submit(old, **base)
        submit(new)
        assert address().base_url == f"{new.url}/mirror"
        assert "is outside the base" in submit(new, address="127.0.0.1/pub").text
        again = operator.submit("/admin/edit", address=f"{new.url}/mirror/docs")
        assert "already registered" in again.text

        (hit,) = website.visitor.search("a?b.txt")["hits"]
        assert (hit["path"], hit["url"]) == ("/pub/a b.txt", f"{new.url}/mirror/a%20b.txt")
        assert hit["url"] in website.visitor.get(f"/file/{old.site}/pub/a%20b.txt").text
        assert website.visitor.get(hit["download_url"]).content == b"spaced"
        zipped = website.visitor.get(f"/zip/{old.site}/pub/docs/copy").content
        assert zipfile.ZipFile(io.BytesIO(zipped)).read("copy/report.pdf") == b"the report"

    website.visitor.submit("/propose", address=f"{new.url}/mirror/docs")
    proposal = catalog.database.proposals.find_one()["_id"]
    assert "known already" in operator.get("/admin/proposals").text
    operator.submit("/admin/proposals", proposal=proposal, action="publish")
    assert [site.starts for site in registry.all_sites(catalog)] == [(b"/pub", b"/pub/docs")]
    submit(old, base_on_site="/", base_on_server="/")
    assert address().base_url == old.url
