"""Bad input gives one sentence and the right status, with no traceback and no password."""

import pytest

from ftpcrawl.cli.grammar import PROGRAM
from ftpcrawl.cli.parsing import parse
from ftpcrawl.config.options import Options
from ftpcrawl.errors import UsageError
from ftpcrawl.model.urls import parse_url, split_urls
from tests.support.scripted import Script, scripted
from tests.support.servers import PASSWORD, free_port


@pytest.mark.parametrize(
    ("url", "site", "path", "password"),
    [
        ("FTP://Example.ORG.:21", "example.org", b"/", None),
        ("example.org/pub/../a//b/", "example.org", b"/a/b", None),
        ("ftp://anonymous:me@mail@h:2121/a b#c?d", "h:2121", b"/a b#c?d", "me@mail"),
        ("ftp://ftp:ftp@nas:2121/@eaDir", "nas:2121", b"/@eaDir", "ftp"),
        ("ftp://ftp:secret@nas", "ftp@nas", b"/", "secret"),
        ("ftp@nas", "ftp@nas", b"/", None),
        ("ftp://a%40b:p%2Fw:x@[0::1]/%FF%25", "a@b@[::1]", b"/\xff%", "p/w:x"),
        ("ftps://例子.test//..", "xn--fsqu00a.test:990", b"/", None),
    ],
)
def test_urls(url, site, path, password):
    location = parse_url(url)
    assert (location.address.name, location.path, location.address.password) == (
        site,
        path,
        password,
    )


@pytest.mark.parametrize(
    "url",
    [
        f"rsync://u:{PASSWORD}@h/",
        f"ftp://u:{PASSWORD}@h:port/",
        f"ftp://u:{PASSWORD}/x@h/",
        f"ftp://u:2024/{PASSWORD}@files.test/pub",
        f"ftp://u:/{PASSWORD}@files.test",
        f"ftp://u:{PASSWORD}@/",
        f"ftp://u:{PASSWORD}@[::1/",
        f"ftp://u:{PASSWORD}%0D%0ADELE@h/",
        f"ftp://u:{PASSWORD}",
        f"ftp:/u:{PASSWORD}@h",
        "ftp://h/a%0Ab",
        "ftp://h:0",
        "ftp://1.2.3.400",
        "ftp://a b",
        "",
    ],
)
def test_malformed_urls(url):
    with pytest.raises(UsageError, match="is not a usable URL") as caught:
        parse_url(url)
    assert PASSWORD not in str(caught.value)


def test_lists_of_urls():
    assert split_urls("ftp://u:a,b@h/x,y, ftp://i\nftp://j,") == [
        "ftp://u:a,b@h/x,y",
        "ftp://i",
        "ftp://j",
    ]
    assert split_urls("one, two") == ["one", "two"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["list", f"rsync://u:{PASSWORD}@127.0.0.1"], "must begin with ftp://"),
        (["crawl", f"ftp://u:{PASSWORD}@127.0.0.1:x"], "its port"),
        ([f"ftp://u:{PASSWORD}@127.0.0.1"], "No such command"),
        (["list", "ftp://127.0.0.1:1", f"--password={PASSWORD}"], "No such option '--password'"),
        (["list", "ftp://127.0.0.1:1", "--depth", "deep"], "depth must be a whole number"),
        (["list", "ftp://127.0.0.1:1", "--charset", "utf-16"], "charset must be"),
        (["crawl", "127.0.0.1:1", f"--exclude=ftp://u:{PASSWORD}@h/private"], "not URLs"),
        (["list", "ftp://127.0.0.1:1", "--inside"], "Only `crawl` looks inside"),
        (["get", "ftp://127.0.0.1:1", "--to=-"], "`ftpcrawl cat` prints"),
        (["get", "ftp://127.0.0.1:1", "--column=2"], "goes with --names"),
        (["search"], "Give a query"),
        (["serve", "--prefix=a b"], "--prefix is a path"),
        (["sites", "add", "h", "--interval=often"], "An interval is"),
        (["sites", "add", "h", "--hours=25-3"], "Allowed hours"),
        (["sites", "add", "h", "--mirror=javascript:x"], "A mirror is"),
        (["search", "a" * 501], "longer than 500"),
        (["search", "a", "--limit=0"], "not in the range"),
        (["search", "a", "--stict"], "'--strict'?) See `ftpcrawl search --help`."),
        (["dupes", "--limit=1", "--all"], "not both"),
        (["watch", "add", "w", "x"], "--notify or --get"),
        (["watch", "test", "w", f"jsons://host/{PASSWORD}"], "extra argument (jsons://***)"),
    ],
)
def test_bad_usage(arguments, cause, ftpcrawl, tmp_path):
    message = ftpcrawl(*arguments, status=2).stderr
    assert (message.count("\n"), cause in message, PASSWORD in message) == (1, True, False), message
    assert not (tmp_path / "home").exists()


@pytest.mark.parametrize(
    ("typed", "name", "value"),
    [
        ("search linux --all -arm64 iso -html", "query", ["linux", "-arm64", "iso", "-html"]),
        ("search --all -- --limit", "query", ["--limit"]),
        ("watch add w -beta --get isos iso", "query", ["-beta", "iso"]),
        ("get --query -beta", "query", "-beta"),
        ("watch add w -beta --get -isos", "get", "-isos"),
        ("search x --limit 5 --limit 5", "limit", 5),
        ("list a --depth 1 b", "sites", ["a", "b"]),
        ("db shell --quiet -f a.js --eval=1", "passed_on", ["--quiet", "-f", "a.js", "--eval=1"]),
        ("db", "function", "db.status"),
        ("sites", "format", "table"),
        ("sites --format csv", "format", "csv"),
    ],
)
def test_words_and_options_come_in_any_order(typed, name, value):
    found = getattr(parse(PROGRAM, typed.split()), name)
    assert (list(map(str.strip, found)) if isinstance(found, list) else found) == value


@pytest.mark.parametrize(
    "typed",
    ["crawl --seeds a --seeds b", "changes --path=/a --path /b", "list a --depth 1 --depth 2"],
)
def test_a_second_value_is_not_dropped(typed):
    with pytest.raises(UsageError, match="takes one value"):
        parse(PROGRAM, typed.split())


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["-a", f"sites=ftp://u:{PASSWORD}@127.0.0.1:x"], "its port"),
        (["-a", "site=ftp://127.0.0.1:1"], "Unknown argument 'site'"),
        (["-a", "sites=ftp://127.0.0.1:1", "-a", "depth=-1"], "depth must be"),
        (
            ["-a", "sites=ftp://127.0.0.1:1", "-s", "FTPCRAWL_CONNECTIONS=99"],
            "FTPCRAWL_CONNECTIONS",
        ),
    ],
)
def test_bad_usage_under_scrapy(arguments, cause, ftpcrawl):
    message = ftpcrawl.scrapy(*arguments, status=2).stderr
    assert (message.count("\n"), cause in message, PASSWORD in message) == (1, True, False), message


def test_nothing_to_crawl(ftpcrawl, catalog):
    assert ftpcrawl("crawl", status=2).stderr.startswith("No site is registered")


def test_a_refused_login_is_tried_once_and_never_shown(ftpcrawl, catalog):
    class EchoesThePassword(Script):
        def do_PASS(self, password):
            self.reply(b"530 Wrong password " + password)

    with scripted(EchoesThePassword) as server:
        url = f"ftp://ann:{PASSWORD}@{server.site}"
        message = ftpcrawl("crawl", url, status=1).stderr
        log = ftpcrawl.scrapy("-a", f"sites={url}", "-L", "DEBUG", status=1).stderr
    cause = "the login was refused (530 Wrong password ***)"
    assert message == f"ann@{server.site} could not be crawled: {cause}.\n"
    assert (message in log, PASSWORD in log) == (True, False)
    assert sum(line.startswith(b"PASS") for line in server.commands) == 2
    assert PASSWORD not in str([*catalog.sites.find(), *catalog.crawls.find()])


def test_an_unreachable_site(ftpcrawl):
    site = f"127.0.0.1:{free_port()}"
    message = ftpcrawl.list(f"ftp://{site}", status=1).stderr
    assert message == f"{site} could not be crawled: the connection was refused.\n"


def test_an_unreachable_database(ftpcrawl):
    uri = f"mongodb://ann:{PASSWORD}@127.0.0.1:{free_port()}/?serverSelectionTimeoutMS=100"
    ftpcrawl.environment["FTPCRAWL_MONGO_URI"] = uri
    with scripted(Script) as server:
        messages = [ftpcrawl(*c, status=1).stderr for c in (["crawl", server.url], ["search", "x"])]
        log = ftpcrawl.scrapy("-a", f"sites={server.url}", status=1).stderr
    assert [message.count("\n") for message in messages] == [1, 1]
    assert all("is unreachable" in text and PASSWORD not in text for text in [*messages, log])
    assert server.commands == []


@pytest.mark.parametrize("uri", ["127.0.0.1", f"mongodb://ann:{PASSWORD}@x@127.0.0.1:port"])
def test_a_malformed_database_uri(uri, ftpcrawl):
    ftpcrawl.environment["FTPCRAWL_MONGO_URI"] = uri
    message = ftpcrawl("search", "x", status=2).stderr
    assert ("FTPCRAWL_MONGO_URI" in message, PASSWORD in message) == (True, False)


def test_a_url_that_names_anonymous_outranks_netrc(ftpcrawl, tmp_path):
    (tmp_path / ".netrc").write_text(f"machine 127.0.0.1 login ann password {PASSWORD}\n")
    with scripted(Script) as server:
        ftpcrawl.list(f"ftp://anonymous@{server.site}")
    assert {line for line in server.commands if line.startswith(b"PASS")} == {b"PASS ftpcrawl@"}


@pytest.mark.parametrize("mark", "#?[")
def test_a_node_whose_password_would_pass_for_its_name(mark):
    with pytest.raises(UsageError, match="percent-encoded") as caught:
        Options.load({"FTPCRAWL_SCRAPYD": f"http://ops:{PASSWORD}{mark}x@node:6800"})
    assert PASSWORD not in str(caught.value)


def test_a_broken_netrc_is_not_quoted(ftpcrawl, tmp_path):
    (tmp_path / ".netrc").write_text(f"machine h login ann password two {PASSWORD}\n")
    message = ftpcrawl.list("ftp://127.0.0.1:1", status=2).stderr
    assert (".netrc has a syntax error" in message, PASSWORD in message) == (True, False)
