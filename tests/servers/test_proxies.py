"""Listings and downloads through real proxies."""

import pytest

from tests.support.servers import PASSWORD, USER, FtpServer, free_port
from tests.support.trees import make_tree, on_disk

_EXIT = "127.0.0.7"  # from which the proxies connect, and the only address that is let in
_OPTIONS = {
    "socks5": ["-b", _EXIT, "-u", "door", "-P", "knock"],
    "http": [f"Bind {_EXIT}", "BasicAuth door knock"],
}
_ONLY_THE_PROXY = ["<Limit LOGIN>", f"Allow from {_EXIT}", "DenyAll", "</Limit>"]


@pytest.mark.parametrize("kind", _OPTIONS)
def test_a_site_behind_a_proxy(kind, root, certificate, ftpcrawl, catalog, website, tmp_path):
    make_tree(root, {f"d{n}/file": n for n in range(12)})
    ftpcrawl.environment["SSL_CERT_FILE"] = str(certificate)
    with (
        FtpServer(kind, root, _OPTIONS[kind], host="127.0.0.6") as proxy,
        FtpServer("proftpd", root, _ONLY_THE_PROXY, certificate) as server,
    ):
        option = f"--proxy={kind}://{proxy.site}"
        ftpcrawl.list(server.url, "--retries=0", status=1)
        assert "the proxy " in ftpcrawl.list(server.url, option, "--retries=0", status=1).stderr
        (tmp_path / ".netrc").write_text(f"machine {proxy.site} login door password knock")
        over_tls = ftpcrawl.list(f"ftp://{USER}:{PASSWORD}@{server.site}", option, "--method=list")
        ftpcrawl("sites", "add", server.url, option)
        ftpcrawl("crawl")
        download = website.visitor.get(f"/download/{server.site}/d9/file")
    assert over_tls.entries == catalog.entries() == on_disk(root)
    assert (download.status_code, download.content) == (200, bytes(9))


def test_a_proxy_that_is_down_or_has_a_password_in_its_url(ftpcrawl):
    site, proxy = (f"127.0.0.1:{free_port()}" for _ in range(2))
    down = ftpcrawl.list(site, f"--proxy=socks5://{proxy}", "--retries=0", status=1)
    assert f"the proxy socks5://{proxy} gave no connection" in down.stderr
    refusal = ftpcrawl.list(site, f"--proxy=http://door:knock@{proxy}", status=2).stderr
    assert (".netrc" in refusal, "knock" in refusal) == (True, False)
