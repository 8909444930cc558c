"""Each way to use a site, with a real OpenSSH behind it."""

import io
import os
import random
import re
import shutil
import socket
import zipfile
from html import unescape

import fsspec
import pytest

from ftpcrawl.operations.sites import registry
from tests.support.files import read_files, write_files
from tests.support.openssh import HOST_KEYS, KEY, PIN, SshServer, write_key
from tests.support.servers import PASSWORD, USER, FtpServer

GBK = "实验报告与数据.txt".encode("gbk")
FILES = {"share/a.txt": b"alpha", "share/deep/b.bin": random.Random(1).randbytes(700_000)}


@pytest.fixture
def trusted(server, tmp_path):
    write_files(server.root, FILES)
    return server.trusted_in(tmp_path)


def only_site(catalog):
    (site,) = registry.all_sites(catalog)
    return site


def test_a_url_with_no_path_is_the_home(trusted, ftpcrawl):
    home = trusted.root
    links = {"etc": "-> /etc", "inner": f"-> {home}/share"}
    write_files(home, {GBK: b"x", "line\nbreak": b"", "shut/a": b"", **links})
    os.mkfifo(home / "pipe")
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(home / "socket"))
    (home / "shut").chmod(0o444)  # OpenSSH lists it as empty
    listed = ftpcrawl.list(trusted.url)
    assert listed.entries == {
        b"/~/" + GBK: ("file", 1),
        b"/~/line\nbreak": ("file", 0),
        b"/~/etc": ("link", None),
        b"/~/inner": ("link", None),
        b"/~/shut": ("dir", None),
        b"/~/share": ("dir", None),
        b"/~/share/a.txt": ("file", 5),
        b"/~/share/deep": ("dir", None),
        b"/~/share/deep/b.bin": ("file", 700_000),
    }
    assert re.search(r"denied.*/~/shut", listed.stderr)
    assert "实验报告与数据.txt" in [row["name"] for row in listed.rows]


def test_the_systems_folders_are_listed_only_if_named(trusted, ftpcrawl):
    write_files(trusted.root, {"share/p": "-> /proc/sys", "share/d": "-> /dev"})
    assert len(ftpcrawl.list(trusted.url, "--follow-links").rows) == 6
    top = ftpcrawl.list(f"{trusted.url}/", "--include=/proc/*,/sys/*,/dev/*", "--depth=1")
    assert not [path for path in top.entries if path.count(b"/") > 1]
    assert b"/proc/sys/fs/file-max" in ftpcrawl.list(f"{trusted.url}/proc/sys", "--depth=1").entries


def test_get_and_cat(trusted, ftpcrawl, tmp_path):
    os.mkfifo(trusted.root / "pipe")
    odd = {"p": "-> ../pipe", "z": "-> /dev/zero", "broken": "-> none"}
    write_files(trusted.root / "share", odd)
    get = ["get", trusted.url, "--to", tmp_path / "to", "--format=jsonl"]
    ftpcrawl(*get)
    assert read_files(tmp_path / "to") == FILES
    write_files(trusted.root, changed := {"share/deep/b.bin": b"new"})
    ftpcrawl(*get)
    assert read_files(tmp_path / "to") == FILES | changed
    assert ftpcrawl("cat", f"{trusted.url}{trusted.root}/share/a.txt").stdout == "alpha"
    assert "a pipe" in ftpcrawl("cat", f"{trusted.url}/~/pipe", status=1).stderr
    write_files(trusted.root, {"kernel": "-> /proc/version"})
    assert "system's own" in ftpcrawl("cat", f"{trusted.url}/~/kernel", status=1).stderr


@pytest.mark.parametrize("folder", ["/~/share/deep", "{home}/share/deep"])
def test_an_exclude_holds_under_both_names_of_the_home(trusted, ftpcrawl, folder):
    write_files(trusted.root, {"open/way": f"-> {trusted.root}/share/deep"})
    exclude = folder.format(home=trusted.root)
    found = ftpcrawl.list(
        f"{trusted.url}/~/open", f"{trusted.url}/~/share", "--follow-links", "--exclude", exclude
    )
    assert set(found.entries) == {b"/~/open/way", b"/~/share/a.txt"}


@pytest.mark.long
def test_a_crawl_keeps_its_key_and_pin_and_looks_inside(
    server, ftpcrawl, catalog, settings, tmp_path
):
    with zipfile.ZipFile(archive := io.BytesIO(), "w") as writer:
        writer.writestr("member.txt", "within")
    write_files(server.root, FILES | {"a.zip": archive.getvalue()})
    assert f"--pin {PIN}" in ftpcrawl("crawl", server.url, status=1).stderr
    write_key(tmp_path / "key", KEY)
    ftpcrawl("crawl", server.url, "--pin", PIN, "--ssh-key=key", "--inside")
    site = only_site(catalog)
    assert (site.starts, site.published, site.state.name) == ((b"/~",), (), "online")
    assert ftpcrawl.search(f"member site:{server.url}") == ["member.txt"]
    assert len(ftpcrawl("get", site.id, "--dry-run", "--format=jsonl").rows) == 3
    files = fsspec.filesystem("ftpcrawl", skip_instance_cache=True, **settings)
    assert files.cat_file(f"{site.id}/~/share/deep/b.bin", 9, 99) == FILES["share/deep/b.bin"][9:99]


@pytest.mark.long
def test_scrapy_crawls_it_privately_even_with_no_user(trusted, ftpcrawl, catalog, ssh_folder):
    (ssh_folder / "config").write_text(f"User {USER}\n")
    crawl = ftpcrawl.scrapy("-a", f"sites=sftp://{trusted.site}")
    assert b"/~/share/deep/b.bin" in catalog.entries()
    assert (only_site(catalog).published, "asyncssh" in crawl.stderr) == ((), False)


def test_the_key_is_the_proof_of_identity(root, ftpcrawl, catalog):
    write_files(root, {"thesis/draft.tex": b"old"})
    with SshServer(root=root) as server:
        ftpcrawl("crawl", server.url_with_password, "--pin", PIN)
        shutil.rmtree(root / "thesis")
        write_files(root, FILES)
        ftpcrawl("crawl", server.url)
    before = catalog.entries()
    assert b"/~/share/a.txt" in before
    with SshServer(root=root, port=server.port, host_keys=HOST_KEYS[1:]) as other:
        assert "host key has changed" in ftpcrawl("crawl", server.url, status=1).stderr
        assert (only_site(catalog).state.name, catalog.entries()) == ("replaced", before)
        assert USER not in other.log
        ftpcrawl("crawl", server.url, "--pin", HOST_KEYS[1].get_fingerprint())
    assert only_site(catalog).state.name == "online"


@pytest.mark.long
def test_a_site_moves_from_ftp(trusted, ftpcrawl, catalog):
    trusted.root.chmod(0o755)
    with FtpServer("pyftpdlib", trusted.root) as old:
        ftpcrawl("crawl", old.url)
    before = catalog.entries()
    assert "private now" in ftpcrawl("sites", "move", old.site, trusted.url).stderr
    ftpcrawl("crawl", trusted.url)
    site = only_site(catalog)
    assert (site.id, site.published, catalog.entries()) == (old.site, (), before)
    assert ftpcrawl("cat", f"{old.site}/share/a.txt").stdout == "alpha"


@pytest.mark.long
def test_the_website_pins_publishes_and_serves(server, ftpcrawl, catalog, website):
    write_files(server.root, FILES | {"secret/key": b"private", "share/way": "-> ../secret"})
    operator, form = website.operator(), {"address": f"sftp://{server.site}", "user": USER}
    form |= {"password": PASSWORD, "starts": "/~/share", "published": "/~/share"}
    form |= {"audience": "folders", "follow_links": "yes"}
    tested = operator.submit("/admin/edit", action="test", **form)
    assert f'name="trusted" value="{PIN}"' in unescape(tested.text)
    operator.submit("/admin/edit", trusted=PIN, **form)
    site = only_site(catalog)
    assert (site.starts, site.settings["pin"]) == ((b"/~/share",), PIN)
    ftpcrawl("crawl", f"{server.url}/~/share")
    assert catalog.files.find_one({"path": "/~/share/way/key"})
    assert website.visitor.paths("a.txt") == ["/~/share/a.txt"]

    def download(path):
        return website.visitor.get(f"/download/{site.id}/~/{path}")

    assert download("share/deep/b.bin").content == FILES["share/deep/b.bin"]
    assert download("share/way/key").status_code == 404
    shutil.rmtree(server.root / "share/deep")
    write_files(server.root, {"secret/b.bin": bytes(700_000), "share/deep": "-> ../secret"})
    assert download("share/deep/b.bin").status_code >= 400


def test_a_proposal_borrows_no_key(trusted, ftpcrawl, catalog, website, ssh_folder):
    operator, address = website.operator(), f"sftp://{trusted.site}"
    for login in ({}, {"user": USER}, {"user": "anonymous"}):
        assert website.visitor.submit("/propose", address=address, **login).status_code == 400
    website.visitor.submit("/propose", address=address, user=USER, password="guess")

    def approve():
        proposal = catalog.database.proposals.find_one()["_id"]
        return operator.submit("/admin/proposals", action="publish", proposal=proposal)

    (netrc := ssh_folder.with_name(".netrc")).write_text(
        f"machine {trusted.host} login {USER} password {PASSWORD}"
    )
    assert "another password" in approve().text
    netrc.unlink()
    (ssh_folder / "known_hosts").unlink()
    approve()
    ftpcrawl("crawl", trusted.url, status=1)
    site = only_site(catalog)
    page = operator.get("/admin/site", params={"id": site.id})
    assert f'name="pin" value="{PIN}"' in unescape(page.text)
    operator.submit("/admin/pin", "/admin/edit", site=site.id, pin=PIN)
    assert "the login was refused" in ftpcrawl("crawl", trusted.url, status=1).stderr
    assert not catalog.entries()


@pytest.mark.long
def test_the_form_moves_a_site_from_ftp(catalog, website):
    operator = website.operator()
    operator.submit("/admin/edit", address="ftp://127.0.0.1", interval="off")
    edit = {"address": "sftp://127.0.0.1", "user": USER, "audience": "whole", "interval": "off"}
    page = operator.submit("/admin/edit?id=127.0.0.1", starts="/", **edit)
    site = only_site(catalog)
    assert (site.address.url_of(b"/a"), site.published) == (f"sftp://{USER}@127.0.0.1/~/a", ())
    assert "It is private now" in page.text
