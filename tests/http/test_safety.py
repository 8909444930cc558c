"""Logins, cookies, redirects and robots.txt. The guard on addresses is tested with no network."""

import base64
import os
from pathlib import Path

import pytest

from ftpcrawl.catalog.sites import repository
from ftpcrawl.model.sites.access import Who
from ftpcrawl.model.sites.state import Event
from ftpcrawl.model.source_errors import RefusedError, SourceError
from ftpcrawl.model.urls import Address
from ftpcrawl.operations.files import access
from ftpcrawl.sources.http.client.credentials import Credentials
from ftpcrawl.sources.http.client.reach import Reach, check_redirect, outermost, reach_of, within
from ftpcrawl.sources.http.locations import Origin, Url
from tests.http.walking import read, walked
from tests.support.scripted_web import Answer, redirect, scripted_web
from tests.support.servers import free_port, write_certificate

FILES = {"/pub/a": b"data", "/private/b": b"more"}
BASIC = "Basic " + base64.b64encode(b"ann:secret").decode()
CHALLENGE = Answer(401, headers={"WWW-Authenticate": "Basic"})
ADDRESSES = {
    Reach.PUBLIC: "8.8.8.8 2001:4860::1 ::ffff:8.8.8.8 64:ff9b::808:808",
    Reach.PRIVATE: "10.0.0.1 172.16.0.1 192.168.1.1 100.64.0.1 fd00::1 fec0::1 224.0.0.1"
    " ::ffff:10.0.0.1 2002:c0a8:101:: 64:ff9b::a00:1",
    Reach.LOOPBACK: "127.0.0.1 127.9.9.9 0.0.0.0 ::1 :: ::ffff:127.0.0.1 ::127.0.0.1",
    Reach.LINK_LOCAL: "169.254.169.254 fe80::1%lo ::ffff:169.254.0.1 100.100.100.200 fd00:ec2::254",
}


@pytest.fixture(scope="module")
def other_certificate(tmp_path_factory):
    return write_certificate(tmp_path_factory.mktemp("tls") / "other.pem", "127.0.0.2")


@pytest.fixture
def trusted(certificate, other_certificate, tmp_path, monkeypatch):
    (store := tmp_path / "store").write_bytes(
        certificate.read_bytes() + other_certificate.read_bytes()
    )
    monkeypatch.setenv("SSL_CERT_FILE", str(store))
    return certificate


def write_netrc(host):
    Path(os.environ["NETRC"]).write_text(f"machine {host} login ann password secret\n")


def logins_seen(server):
    return {each.headers.get("authorization") for each in server.asked}


def wants_login(asked):
    return asked.headers.get("authorization") != BASIC and CHALLENGE


@pytest.mark.parametrize("reach", ADDRESSES)
def test_the_reach_of_an_address(reach):
    assert {reach_of(address) for address in ADDRESSES[reach].split()} == {reach}


@pytest.mark.parametrize("to", Reach)
@pytest.mark.parametrize("start", Reach)
def test_a_redirect_may_not_lead_inward(start, to):
    if to > start:
        with pytest.raises(RefusedError, match=f"from a {start} address to a {to} one"):
            check_redirect([Reach.LINK_LOCAL, start], to)
    else:
        check_redirect([Reach.LINK_LOCAL, start], to)


def test_a_name_with_a_public_address_is_used_only_at_those():
    addresses = ["127.0.0.1", "8.8.8.8", "10.0.0.1"]
    assert within(addresses, outermost(addresses)) == ["8.8.8.8"]
    assert within(["10.0.0.1"], Reach.PUBLIC) == []


@pytest.mark.parametrize("target", ["file:///etc/passwd", "ftp://example.org/", "http://[", ""])
def test_a_redirect_to_no_web_address_is_refused(target):
    with (
        scripted_web(bend=lambda _: redirect(target)) as server,
        pytest.raises(RefusedError, match="no web address"),
    ):
        read(f"{server.url}/a")


@pytest.mark.parametrize(
    ("own", "asked", "is_sent"),
    [
        ("https", ("https", "h", 8443), True),
        ("https", ("http", "h", 8443), False),
        ("https", ("https", "h", 444), False),
        ("https", ("https", "other", 8443), False),
        ("http", ("http", "h", 8443), False),
    ],
)
def test_a_stored_password_goes_only_to_its_own_origin_over_tls(own, asked, is_sent):
    credentials = Credentials(Address("h", 8443, "ann", own, "secret"), Origin(own, "h", 8443))
    assert (BASIC in credentials.headers(Url(Origin(*asked), "/"))) == is_sent


def test_a_login_from_the_url_or_netrc(trusted):
    with scripted_web(FILES, wants_login, trusted) as server:
        with_user = server.url.replace("//", "//ann:{}@")
        events = [
            walked(url).findings.contact.event for url in (server.url, with_user.format("no"))
        ]
        assert events == [Event.ANONYMOUS_REFUSED, Event.PASSWORD_REFUSED]
        assert len(walked(with_user.format("secret")).entries) == 4
        write_netrc("127.0.0.1")
        assert read(f"{server.url}/pub/a") == b"data"
    with scripted_web(FILES, wants_login) as server:
        assert "never sent over http://" in walked(server.url).error
        assert logins_seen(server) == {None}
        assert read(server.url.replace("//", "//ann:secret@") + "/pub/a") == b"data"


def test_one_folder_that_wants_a_login_is_denied():
    with scripted_web(FILES, lambda asked: "private" in asked.path and CHALLENGE) as server:
        found = walked(server.url)
    assert (found.troubles["/private"][0], found.error) == ("denied", None)


def test_a_password_does_not_follow_a_redirect(trusted):
    write_netrc("127.0.0.1")
    for certificate in (trusted, None):
        with (
            scripted_web(FILES, certificate=certificate) as other,
            scripted_web(
                bend=lambda a: redirect(other.url + a.path), certificate=trusted
            ) as server,
        ):
            assert read(f"{server.url}/pub/a") == b"data"
        assert (logins_seen(server), logins_seen(other)) == ({BASIC}, {None})


def test_a_login_at_another_host_that_leaves_a_cookie(trusted, other_certificate):
    def archive(asked):
        if asked.path == "/back":
            return redirect(asked.query, **{"Set-Cookie": "session=1; Path=/; Secure"})
        if asked.headers.get("cookie") != "session=1":
            return redirect(f"{gate.url}/authorize?{asked.path}")
        return None

    def authorize(asked):
        return wants_login(asked) or redirect(f"{server.url}/back?{asked.query}")

    with (
        scripted_web(FILES, archive, trusted) as server,
        scripted_web(bend=authorize, certificate=other_certificate, host="127.0.0.2") as gate,
    ):
        assert "add one for 127.0.0.2 to .netrc" in walked(server.url).error
        write_netrc("127.0.0.2")
        gate.asked.clear()
        assert len(walked(server.url).entries) == 4
        assert (len(gate.asked), "cookie" in gate.asked[0].headers) == (1, False)
        assert read(f"{server.url}/pub/a") == b"data"
    assert logins_seen(server) == {None}


def test_visitors_get_nothing_that_is_behind_a_borrowed_login(
    trusted, other_certificate, ftpcrawl, catalog
):
    gated = {"/pub/a"}

    def archive(asked):
        if asked.path == "/back":
            return redirect(asked.query, **{"Set-Cookie": "session=1; Path=/; Secure"})
        is_stopped = asked.path in gated and asked.headers.get("cookie") != "session=1"
        return is_stopped and redirect(f"{gate.url}/authorize?{asked.path}")

    def authorize(asked):
        return wants_login(asked) or redirect(f"{server.url}/back?{asked.query}")

    def site():
        return repository.all_sites(catalog)[0]

    def visitor_borrows():
        return access.of_site(catalog, site(), Who.READER, {}).may_borrow_login

    write_netrc("127.0.0.2")
    ftpcrawl.environment |= {name: os.environ[name] for name in ("NETRC", "SSL_CERT_FILE")}
    with (
        scripted_web(FILES, archive, trusted) as server,
        scripted_web(bend=authorize, certificate=other_certificate, host="127.0.0.2") as gate,
    ):
        ftpcrawl("crawl", f"{server.url}/private/")
        assert (bool(site().published), visitor_borrows()) == (True, False)
        gated.add("/pub/")
        assert "is now private" in ftpcrawl("crawl", f"{server.url}/pub/").stderr
        assert not site().published
        ftpcrawl("sites", "publish", site().id)
        ftpcrawl("crawl")
    assert (bool(site().published), visitor_borrows()) == (True, True)
    address, own = Address("127.0.0.1", 443, scheme="https"), Origin("https", "127.0.0.1", 443)
    at_gate = Url(Origin("https", "127.0.0.2", 443), "/")
    assert not Credentials(address, own, may_borrow=False).headers(at_gate)


def test_no_message_has_a_signed_url():
    down = f"http://127.0.0.1:{free_port()}"
    targets = {"/a": f"{down}/secret?secret", "/b": "/secret?secret", "/c": "/c?secret"}
    with scripted_web(bend=lambda a: a.path in targets and redirect(targets[a.path])) as server:
        for path in targets:
            with pytest.raises(SourceError) as caught:
                read(server.url + path, retries=0)
            assert "secret" not in str(caught.value)


def test_robots_txt_is_obeyed_when_that_is_asked_for():
    robots = (
        b"\xef\xbb\xbfUser-agent: *\r\nDisallow: /\r\n\r\nUser-agent: ftpcrawl\r\nDisallow: /priv"
    )
    with scripted_web(FILES | {"/robots.txt": robots}) as server:
        found = walked(server.url, robots="yes")
        assert found.troubles == {"/private": ("denied", "it is blocked by robots.txt")}
        assert not [each for each in server.asked if "private" in each.path]
        assert walked(server.url).troubles == {}
    with scripted_web(FILES, lambda asked: asked.path == "/robots.txt" and Answer(500)) as server:
        assert "its robots.txt cannot be read" in walked(server.url, robots="yes", retries=0).error
    with scripted_web(FILES) as server:
        assert walked(server.url, robots="yes").troubles == {}
