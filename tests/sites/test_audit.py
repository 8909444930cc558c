"""The audit tells what crawls saw of each kind of server, and `is:sensitive` is for operators."""

import json
import re
import zipfile
from dataclasses import replace

import pytest
from cryptography import x509
from cryptography.hazmat.primitives.hashes import SHA256

from ftpcrawl.catalog.sites import repository
from ftpcrawl.errors import UsageError
from ftpcrawl.model.listings import Directory, Listing
from ftpcrawl.model.sites import exposure
from ftpcrawl.model.sites.state import State
from ftpcrawl.model.urls import Address
from ftpcrawl.model.watch import Watch, with_open_servers
from ftpcrawl.operations.audit.certificates import read_certificate
from ftpcrawl.operations.audit.sensitive_names import Finder
from ftpcrawl.operations.changes.open_servers import with_finds
from ftpcrawl.search.engine import Engine
from ftpcrawl.search.query.sensitive import SensitiveNames
from ftpcrawl.sources.ftp.formats.modes import note_modes
from tests.support.openssh import SshServer
from tests.support.receivers import webhook
from tests.support.records import AT, site_with
from tests.support.servers import FtpServer, free_port
from tests.support.stored import store_files
from tests.support.trees import make_tree
from tests.support.web_servers import WebServer

LARGE = 5_000_000
SENSITIVE = {
    "private key": "/a/id_rsa /a/ID_ED25519.bak /vpn/server.key /le/privkey.pem /h/.ssh/aws.pem",
    "credentials": "/www/.env /www/.env.local /h/.aws/credentials /www/wp-config.php.bak",
    "password store": "/Ann.KDBX /old/etc/shadow /www/.htpasswd /服务器密码.xlsx",
    "database dump": "/backup-2024.sql.gz /db.sql /samples_dump.sql /redis/dump.rdb",
}
HARMLESS = """/a/id_rsa.pub /www/.env.example /www/.environment /ca.pem /monkey.pem /img/shadow
    /schema.sql /credentials /src/testdata/server.key /密码学.docx /.env/bin/python"""


def test_the_rules_find_secrets_and_pass_over_their_lookalikes(catalog, tmp_path):
    wanted = {path: kind for kind, paths in SENSITIVE.items() for path in paths.split()}
    files = dict.fromkeys([*wanted, *HARMLESS.split(), "/grades.xls"], 900)
    store_files(catalog, "a", files | {"/talk.key": LARGE, "/students.sql": LARGE})
    catalog.options = replace(catalog.options, home=str(tmp_path))

    def found():
        finder = Finder(catalog, Engine(catalog).view().results)
        kinds = {hit.path: kind for kind, hit in finder.found(repository.all_sites(catalog))}
        assert finder.counts(repository.all_sites(catalog)) == {"a": len(kinds)}
        return kinds

    wanted["/students.sql"] = "database dump"
    assert found() == wanted
    own = 'grades = ["grades*", "id_rsa"]\r\nharmless = ["redis/*"]\r\n'
    (tmp_path / "sensitive.toml").write_text(own, "utf-8-sig")
    del wanted["/redis/dump.rdb"]
    assert found() == wanted | {"/grades.xls": "grades"}


@pytest.mark.parametrize("text", ["a = 'b'", "a = [", "a = ['']", "a = ['b/']", "a = ['b size:x']"])
def test_a_bad_table_is_named(tmp_path, text):
    (tmp_path / "sensitive.toml").write_text(text)
    with pytest.raises(UsageError, match=r"sensitive\.toml"):
        SensitiveNames(tmp_path)


@pytest.mark.parametrize(
    ("block", "writable"),
    [
        (b"drwxrwxrwt 2 a a 40 Jan  5  2020 in box\r\n", {b"in box"}),
        (b"drwxr-xr-x 2 a a 40 Jan  5  2020 drwxrwxrwx\r\n", set()),
        (b"-rw-rw-rw- 1 a a 4 Jan  5  2020 f\r\nlrwxrwxrwx 1 a a 1 Jan  5  2020 l -> f\r\n", set()),
        (b"type=cdir;UNIX.mode=0733; /x\r\ntype=file;UNIX.mode=0666; f\r\n", {b"."}),
        (b"type=dir;unix.mode=0o777; a\r\ntype=dir;unix.mode=0o775; b\r\n", {b"a"}),
        (b"01-05-20  10:00AM       <DIR>          incoming\r\n", None),
    ],
)
def test_only_a_folders_own_mode_makes_it_writable(block, writable):
    note_modes(listing := Listing(Directory(b"/")), block)
    assert listing.writable == writable


@pytest.mark.parametrize(
    ("state", "answer"),
    [("online", "yes"), ("login", "no"), ("new", "unknown"), ("replaced", "unknown")],
)
def test_only_an_anonymous_login_tells_of_anonymous_access(state, answer):
    anonymous, private = site_with(state=State(state)), site_with(address=Address("a", user="u"))
    assert exposure.anonymous_access(anonymous, {}) == answer
    assert exposure.anonymous_access(private, {exposure.server_of(anonymous): anonymous}) == answer
    assert exposure.anonymous_access(private, {}) == "unknown"


def test_a_certificate_that_cannot_be_read_keeps_its_fingerprint():
    certificate = read_certificate(b"junk")
    assert (certificate.faults, len(certificate.fingerprint)) == ("unreadable", 64)


def audited(ftpcrawl, *arguments):
    lines = ftpcrawl("audit", "--format=jsonl", *arguments).stdout.splitlines()
    return list(map(json.loads, lines))


def test_an_ftp_server_is_audited_after_it_has_gone(ftpcrawl, catalog, root, certificate):
    make_tree(root, {"pub/a.pdf": 1, "incoming/x": 1, "drop/x": 1, "home/.ssh/id_rsa": 9})
    with zipfile.ZipFile(root / "pub/site.zip", "w") as archive:
        archive.writestr("www/.env", "A=1")
    for name in ("incoming", "drop"):
        (root / name).chmod(0o777)
    with FtpServer("vsftpd", root, certificate=certificate) as server:
        ftpcrawl("crawl", server.url)
        (root / "drop").chmod(0o755)  # which changes no time
        assert audited(ftpcrawl)[0]["tls"] == "announced"
        ftpcrawl("sites", "check")
        ftpcrawl("crawl", "--inside")
    said = ftpcrawl("sites", "publish", f"{server.site}/pub").stderr
    assert "Names that look sensitive, and that visitors see: 1." in said
    (row,) = audited(ftpcrawl)
    assert row["greeting"].startswith("220 (vsFTPd 3.")
    assert (row["anonymous"], row["tls"], row["published"]) == ("yes", "offered", "folders")
    assert (row["certificate_faults"], row["not_seen"]) == ("self-signed", None)
    assert (row["writable_folders"], row["sensitive"], row["sensitive_published"]) == (1, 2, 1)
    assert [(r["kind"], r["path"], r["published"]) for r in audited(ftpcrawl, "--paths")] == [
        ("private key", "/home/.ssh/id_rsa", False),
        ("credentials", "/pub/site.zip/www/.env", True),
        ("writable folder", "/incoming", False),
    ]
    assert "credentials: /pub/site.zip/www/.env (published)" in ftpcrawl("audit").stdout


@pytest.mark.long
def test_https_and_sftp_sites_are_audited(ftpcrawl, catalog, root, certificate):
    make_tree(root, {"open/id_rsa": 9})
    (root / "open").chmod(0o777)
    parsed = x509.load_pem_x509_certificate(certificate.read_bytes())
    pin = parsed.fingerprint(SHA256()).hex()
    with WebServer("nginx", root, certificate=certificate) as web:
        ftpcrawl("crawl", web.url, f"--pin={pin}")
    (row,) = audited(ftpcrawl)
    assert row["greeting"].startswith("nginx")
    assert (row["anonymous"], row["tls"], row["certificate_fingerprint"]) == ("yes", "used", pin)
    assert (row["writable_folders"], row["sensitive"]) == (None, 1)
    assert "begin with a dot" in row["not_seen"]
    with SshServer(root=root) as ssh:
        said = ftpcrawl("crawl", ssh.url_with_password, status=1).stderr
        key = re.search(r"--pin (\S+)", said)[1]
        ftpcrawl("crawl", ssh.url_with_password, f"--pin={key}")
    (row,) = audited(ftpcrawl, ssh.url)
    assert row["greeting"].startswith("SSH-2.0-OpenSSH")
    assert (row["anonymous"], row["tls"], row["host_key"]) == (
        "unknown",
        "ssh",
        f"ssh-ed25519 {key}",
    )
    assert (row["writable_folders"], row["sensitive"], row["published"]) == (1, 1, "no")


@pytest.mark.long
def test_a_scan_makes_a_watch_tell_of_an_open_server(ftpcrawl, catalog, root):
    make_tree(root, {"www/.env": 9})
    with FtpServer("proftpd", root) as server, webhook(port := free_port()) as posts:
        ftpcrawl("watch", "add", "w", "--states", f"--notify=json://127.0.0.1:{port}")
        ftpcrawl("crawl", "127.0.0.1/32", f"--ports={server.port}")
        ftpcrawl("crawl")
    (post,) = posts
    assert f"A scan has found {server.site}, which is open" in post["message"]
    assert "1 sensitive name, such as /www/.env" in post["message"]


def test_the_website_keeps_sensitive_names_for_operators(catalog, website):
    store_files(catalog, "a", {"/<b>/id_rsa": 9, "/a.pdf": 1})
    operator, visitor = website.operator(), website.visitor
    assert operator.paths("is:sensitive") == ["/<b>/id_rsa"]
    for query in ("is:sensitive", "pdf -is:sensitive", "is:file,sensitive"):
        for page in ("/api/search", "/search", "/export", "/new", "/duplicates"):
            assert "it is for operators" in visitor.get(page, params={"q": query}).text
    assert visitor.get("/admin/audit").status_code == 303
    assert "published: 1" in operator.get("/admin/audit").text
    assert "/&lt;b&gt;/id_rsa" in operator.get("/admin/audit/site?id=a").text

    def act(action, **more):
        return operator.submit("/admin/sites", "/admin", action=action, site="a", **more).text

    act("unpublish")
    assert "would show to visitors: 1." in act("publish")
    assert not repository.get(catalog, "a").published
    act("publish", is_sure="1")
    assert repository.get(catalog, "a").published


def test_a_watch_tells_once_of_an_open_server_and_of_its_first_crawl(catalog, tmp_path):
    catalog.options = replace(catalog.options, home=str(tmp_path))
    store_files(catalog, "new", {"/id_rsa": 9})

    def found(name, state="online", **more):
        return replace(site_with(state=State(state), discovered=True, **more), id=name)

    def told(*sites):
        nonlocal watch
        watch = with_finds(catalog, replace(watch, pending=()), sites, AT)
        return [line.partition("UTC: ")[2] for line in watch.pending]

    old = found("old", last_success=AT)
    watch = with_open_servers(Watch("w", states=True, positions={"old": None}), [old], AT)
    assert told(old, found("new", "login")) == []
    assert told(old, found("new")) == ["A scan has found new, which is open to anybody."]
    assert told(old, found("new", "offline")) == []
    (line,) = told(old, found("new", last_success=AT))
    assert "1 sensitive name, such as /id_rsa;" in line
    assert told(old, found("new", last_success=AT)) == []
