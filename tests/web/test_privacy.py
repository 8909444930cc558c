"""Visitors learn nothing of what is private, by any route."""

import re
import subprocess
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest
from fastapi.routing import iter_route_contexts

from ftpcrawl.config.options import Options
from ftpcrawl.web.app import create_app
from ftpcrawl.web.services import Services
from tests.support.scripted import Uneven, scripted
from tests.support.servers import PASSWORD, USER, FtpServer
from tests.support.trees import make_tree
from tests.support.website import OPERATOR, Website


def all_routes(tmp_path):
    app = create_app(Services(Options(home=str(tmp_path / "routes"))), "")
    routes = iter_route_contexts(app.routes)
    return {(method, route.path) for route in routes for method in route.methods or ()}


def test_every_route_is_closed_to_what_is_private(ftpcrawl, catalog, website, root, tmp_path):
    tree = {"open/shared.pdf": 7, "open/link": "-> ../hush/hushed.pdf", "open/shut/hushed.pdf": 9}
    make_tree(root, tree | {"hush/hushed.pdf": 5_000_000, "hush/shared.pdf": 7, "opener/hush": 1})
    with (
        FtpServer("pyftpdlib", root) as server,
        FtpServer("vsftpd", root, host="127.0.0.77") as other,
    ):
        site, login = f"{USER}@{server.site}", f"ftp://{USER}:{PASSWORD}@{server.site}"
        ftpcrawl("crawl", login, "127.0.0.77/32", f"--ports={other.port}")
        assert website.visitor.paths("pdf") == []
        ftpcrawl("sites", "publish", f"{site}/open")
        assert website.visitor.paths("pdf") == ["/open/shared.pdf", "/open/shut/hushed.pdf"]
        make_tree(root, {"hush/hush-new.pdf": 1, "open/new.pdf": 2})
        (root / "open/shut").chmod(0)
        ftpcrawl("crawl")
        operator, visitor = website.operator(), website.visitor
        for number in range(12):
            for query in ("hushed pdf", "shared pdf"):
                website.client(f"10.0.0.{number}").get("/search", params={"q": query})
        operator.get("/search?q=hushed")  # so that it is in a cache

        routes = all_routes(tmp_path)
        assert len(routes) > 35
        places = [f"{s}{p}" for s in (site, other.site) for p in ("", "/", "/open", "/open/link")]
        secret = ["/hush", "/hush/hushed.pdf", "/open/shut", "/open/shut/hushed.pdf", "/opener"]
        secret += ["/open/%2E%2E/hush/hushed.pdf", "//hush/hushed.pdf", "/hush/shared.pdf"]
        hidden = [site + path for path in secret] + [f"{other.site}/open/shared.pdf"]
        for method, path in sorted(routes):
            if "admin" in path:
                response = visitor.request(method, path, params={"id": site})
                assert response.status_code == (401 if path.startswith("/api") else 303), path
                assert "hush" not in response.text
                continue
            if method == "POST":
                # A form has no CSRF token, and the API no body.
                assert visitor.post(path).status_code == (400 if "/api/" in path else 403)
                continue
            for place in [*places, f"{site}/open/shared.pdf"] if "{" in path else [""]:
                for query in ("pdf", "-zz", "size:>0"):
                    url = re.sub("{.*}", place, path)
                    text = visitor.request(method, url, params={"q": query}).text
                    for word in ("hush", "shut", "127.0.0.77", PASSWORD, "MiB<", "other cop"):
                        assert word not in text.replace(" MiB</option", ""), (url, word)
            for place in hidden if "{" in path and not path.startswith("/site") else []:
                assert visitor.request(method, re.sub("{.*}", place, path)).status_code == 404

        assert "shared pdf" in visitor.get("/").text
        assert visitor.get(f"/download/{site}/open/shared.pdf").content == bytes(7)
        assert visitor.get(f"/download/{site}/open/link").status_code == 404
    answer = visitor.search("-zz")
    assert (answer["total"], answer["counts"]["site"]) == (4, {site: 4})
    assert visitor.get("/api/sites").json()[0]["bytes"] == 9
    assert "ftpcrawl_file_bytes 9.0" in visitor.get("/metrics").text
    assert visitor.get("/api/search", params={"q": "a", "site": other.site}).status_code == 400
    assert len(operator.paths("hushed")) == 4
    assert PASSWORD not in visitor.get("/api/admin/sites", auth=OPERATOR).text
    ftpcrawl("sites", "unpublish", site)
    assert visitor.paths("pdf") == []
    assert "shared pdf" not in visitor.get("/").text
    ftpcrawl("sites", "publish", "--discovered")
    assert set(visitor.search("pdf")["counts"]["site"]) == {other.site}
    for narrowing in (["unpublish", other.site], ["publish", f"{other.site}/opener"]):
        ftpcrawl("sites", *narrowing)
        ftpcrawl("sites", "publish", "--discovered")
        assert visitor.paths("pdf") == []


def test_what_its_owner_closes_is_hidden_until_it_opens(ftpcrawl, catalog, website):
    with scripted(Uneven, {"lab/data/pay.xls": 1}) as server:
        scan = ("crawl", "127.0.0.1/32", f"--ports={server.port}")
        ftpcrawl("crawl", server.url)
        server.password = b"secret"
        ftpcrawl(*scan)
        ftpcrawl("sites", "check", status=1)
        assert website.visitor.paths("xls") == []
        server.password = None
        ftpcrawl(*scan)
        assert website.visitor.paths("xls") == ["/lab/data/pay.xls"]
        server.denied = [b"/lab"]
        ftpcrawl("crawl")
    ftpcrawl("sites", "edit", server.site, "--start=/lab/data")
    assert website.visitor.paths("xls") == []


def test_logins(ftpcrawl, website):
    assert "ftpcrawl operators add" in website.visitor.get("/login").text
    assert "8 characters" in ftpcrawl("operators", "add", "olga", status=2).stderr
    operator = website.operator()
    assert operator.get("/admin").status_code == 200
    assert operator.post("/admin/keywords", data={"phrase": "a"}).status_code == 403
    assert website.visitor.get("/admin", auth=OPERATOR).status_code == 303
    leaver, copier = website.operator(), website.client()
    copier.cookies.update(leaver.cookies)
    assert copier.get("/admin").status_code == 200
    leaver.submit("/logout", "/admin")
    statuses = [each.get("/admin").status_code for each in (leaver, copier, operator)]
    assert statuses == [303, 303, 200]
    changing = ftpcrawl.start("ftpcrawl", "operators", "add", "olga", stdin=subprocess.PIPE)
    changing.communicate(OPERATOR[1] + "\r\n")  # a new password ends the old sessions
    assert operator.get("/admin").status_code == 303

    guesser = website.client("10.0.0.1")
    tries = [guesser.submit("/login", name="olga", password=str(n)).status_code for n in range(11)]
    assert tries == [403] * 10 + [429]
    assert guesser.get("/api/admin/sites", auth=OPERATOR).status_code == 429
    with ThreadPoolExecutor(12) as pool:  # right passwords use up nothing, even all at once
        answers = pool.map(partial(website.visitor.get, auth=OPERATOR), ["/api/admin/sites"] * 12)
        assert [answer.json() for answer in answers] == [[]] * 12
    assert "python_info" not in website.visitor.get("/metrics").text
    assert 'route="/admin"' in website.visitor.get("/metrics", auth=OPERATOR).text
    assert website.visitor.get("/api/admin/sites", auth=("olga", "no")).status_code == 401


def test_a_name_that_points_at_loopback_is_answered_only_behind_a_proxy(website, ftpcrawl):
    def ask(site, host):
        headers = {"Host": host, "X-Forwarded-For": "127.0.0.9"}
        return site.visitor.get("/api/sites", headers=headers)

    for host in ("localhost:8021", "LOCALHOST", "ftp.localhost", "[::1]:80", "127.0.0.2"):
        assert ask(website, host).status_code == 200
    for host in ("example.org:8021", "localhost.example.org", "127.0.0.1.example.org", "a_b.org"):
        refusal = ask(website, host)
        assert refusal.status_code == 400
        assert "--prefix /" in refusal.text
    with Website(ftpcrawl, "--prefix=/", "--no-manager") as proxied:
        assert ask(proxied, "example.org").status_code == 200
    with Website(ftpcrawl, "--prefix=/", "--local-names", "--no-manager", is_forked=True) as kept:
        assert ask(kept, "example.org").status_code == 400


@pytest.mark.parametrize("scheme", ["http", "https"])
def test_headers(scheme, website):
    response = website.visitor.get("/propose", headers={"X-Forwarded-Proto": scheme})
    assert "default-src 'none'" in response.headers["content-security-policy"]
    assert "unsafe" not in response.headers["content-security-policy"]
    assert ("secure" in response.headers["set-cookie"].lower()) == (scheme == "https")
