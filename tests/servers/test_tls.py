"""A password goes over TLS whenever it can, and only to a server that has proved itself."""

import re

import pytest

from tests.support.scripted import Script, scripted
from tests.support.servers import PASSWORD, USER, FtpServer, write_certificate
from tests.support.trees import make_tree, on_disk


@pytest.fixture
def tree(root):
    return make_tree(root, {f"d{n}/file": n for n in range(8)})


def login(server, host="127.0.0.1"):
    return f"ftp://{USER}:{PASSWORD}@{host}:{server.port}"


@pytest.mark.parametrize("kind", ["proftpd", "pyftpdlib"])
def test_an_unverified_certificate_gets_no_password_until_it_is_pinned(
    kind, tree, certificate, ftpcrawl, catalog
):
    with FtpServer(kind, tree, certificate=certificate) as server:
        refused = ftpcrawl("crawl", login(server), status=1).stderr
        assert "self-signed" in refused
        assert (
            "not the pinned one" in ftpcrawl.list(login(server), "--pin", "0" * 64, status=1).stderr
        )
        ftpcrawl("crawl", login(server), "--pin", re.search(r"--pin (\w{64})", refused)[1])
        ftpcrawl("crawl", login(server))  # the pin is remembered
    assert catalog.entries() == on_disk(tree)
    assert catalog.sites.find_one()["abilities"]["tls"]


def test_a_trusted_certificate_must_be_for_this_host(tree, certificate, ftpcrawl):
    ftpcrawl.environment["SSL_CERT_FILE"] = str(certificate)
    with FtpServer("pyftpdlib", tree, certificate=certificate) as server:
        assert ftpcrawl.list(login(server)).entries == on_disk(tree)
        assert "for another host" in ftpcrawl.list(login(server, "localhost"), status=1).stderr


def test_a_pin_is_remembered_only_where_it_matched(tree, certificate, ftpcrawl, catalog):
    with FtpServer("pyftpdlib", tree, certificate=certificate) as server, scripted(Script) as plain:
        refused = ftpcrawl("crawl", login(server), plain.url, "--pin", "0" * 64, status=1).stderr
        assert catalog.sites.distinct("settings.pin") == []
        ftpcrawl("crawl", login(server), plain.url, "--pin", re.search(r"--pin (\w+)", refused)[1])
    assert catalog.sites.distinct("user", {"settings.pin": {"$exists": True}}) == [USER]


@pytest.mark.parametrize("meeting", ["crawl", "check", "distrustful crawl"])
def test_a_site_that_offered_tls_is_not_downgraded(meeting, tree, certificate, ftpcrawl, catalog):
    if is_trusted := meeting != "distrustful crawl":
        ftpcrawl.environment["SSL_CERT_FILE"] = str(certificate)
    with FtpServer("pyftpdlib", tree, certificate=certificate) as server:
        ftpcrawl("sites", "add", login(server))
        ftpcrawl(*["sites", "check"] if meeting == "check" else ["crawl"], status=1 - is_trusted)
    with scripted(Script, port=server.port) as impostor:
        for _ in range(2):
            assert "no longer offers TLS" in ftpcrawl("crawl", login(server), status=1).stderr
        assert set(impostor.commands) == {b"AUTH TLS"}
        ftpcrawl("crawl", login(server), "--allow-plaintext", status=None)
        assert f"PASS {PASSWORD}".encode() in impostor.commands


def test_tls_that_is_only_claimed_is_not_remembered(ftpcrawl, catalog):
    class AsPureFtpdWithNoCertificate(Script):
        features = ("AUTH TLS",)

    with scripted(AsPureFtpdWithNoCertificate) as server:
        for _ in range(2):
            assert ftpcrawl("crawl", login(server)).stderr == ""


def test_data_is_protected_too(tree, certificate, ftpcrawl, tmp_path):
    ftpcrawl.environment["SSL_CERT_FILE"] = str(certificate)
    with FtpServer("pyftpdlib", tree, ["--without", "PROT"], certificate) as server:
        assert "not encrypt its data" in ftpcrawl.list(f"ftpes://{server.site}", status=1).stderr
        assert ftpcrawl.list(f"ftpes://{server.site}", "--allow-plaintext").entries == on_disk(tree)
    other = [f"--data-certificate={write_certificate(tmp_path / 'other.pem')}"]
    with FtpServer("pyftpdlib", tree, other, certificate) as server:
        assert "certificate" in ftpcrawl.list(login(server), "--retries=0", status=1).stderr
        assert ftpcrawl.list(f"ftpes://{server.site}").entries == on_disk(tree)


def test_ftpes_never_falls_back(ftpcrawl):
    with scripted(Script) as server:
        assert "refused to start TLS" in ftpcrawl.list(f"ftpes://{server.site}", status=1).stderr
    assert server.commands == [b"AUTH TLS"]


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        ("vsftpd", ["force_anon_logins_ssl=YES", "force_anon_data_ssl=YES"]),
        ("vsftpd", ["force_anon_data_ssl=YES"]),
        ("vsftpd", ["allow_anon_ssl=NO"]),
        ("proftpd", ["TLSRequired on", "TLSProtocol TLSv1.2"]),
        ("proftpd", ["TLSRequired on", "TLSProtocol TLSv1.3"]),
        ("pure-ftpd", ["--tls=3"]),
    ],
)
def test_anonymous_does_as_the_server_demands(kind, options, tree, certificate, ftpcrawl):
    with FtpServer(kind, tree, options, certificate) as server:
        assert ftpcrawl.list(server.url, "--method=list").entries == on_disk(tree)


def test_implicit_tls(tree, certificate, ftpcrawl):
    with FtpServer("vsftpd", tree, ["implicit_ssl=YES"], certificate) as server:
        listed = ftpcrawl.list(f"ftps://{server.site}")
    assert listed.entries == on_disk(tree)
    assert listed.rows[0]["url"].startswith("ftps://")


def test_a_password_goes_over_old_tls_only_on_request(tree, certificate, ftpcrawl):
    ftpcrawl.environment["SSL_CERT_FILE"] = str(certificate)
    old = ["TLSProtocol TLSv1", "TLSCipherSuite DEFAULT:@SECLEVEL=0"]
    with FtpServer("proftpd", tree, old, certificate) as server:
        refusal = ftpcrawl.list(login(server), status=1).stderr
        assert ("add --allow-old-tls" in refusal, "SSL routines" in refusal) == (True, False)
        assert ftpcrawl.list(login(server), "--allow-old-tls").entries == on_disk(tree)
        assert ftpcrawl.list(f"ftpes://{server.site}").entries == on_disk(tree)
