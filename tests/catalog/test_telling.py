"""What a watch's receivers are sent, and when."""

import json
import re
import shlex
from datetime import timedelta

import pytest
import requests

from ftpcrawl.catalog.sites import proposals, repository
from ftpcrawl.catalog.watches import repository as stored_watches
from ftpcrawl.model.sites.state import Contact, Event
from ftpcrawl.model.urls import parse_url
from ftpcrawl.model.watch import Watch
from ftpcrawl.operations.changes import receivers, watches
from ftpcrawl.operations.changes.messages import Line, Message
from ftpcrawl.operations.sites import registry
from tests.support.files import write_files
from tests.support.receivers import webhook
from tests.support.servers import FtpServer, free_port
from tests.support.stored import store_paths

DISCORD = f"discord://{'1' * 18}/{'a' * 68}"
TELEGRAM = f"tgram://123456789:{'a' * 35}/12345"


@pytest.fixture
def chat(monkeypatch):
    """What is posted to a chat service. No request leaves the process."""
    posts = []

    def send(_adapter, request, **_):
        posts.append(json.loads(request.body))
        response = requests.Response()
        response.status_code, response._content = 200, b'{"ok": true}'
        return response

    monkeypatch.setattr(requests.adapters.HTTPAdapter, "send", send)
    return posts


def hook():
    port = free_port("127.0.0.1")
    return port, f"json://127.0.0.1:{port}"


def due(catalog, seconds=0):
    at = catalog.server_time() + timedelta(seconds=seconds)
    return [watch.name for watch in watches.due(catalog, repository.all_sites(catalog), at)]


@pytest.mark.parametrize("name", ["a & b <c>", "数据结构" * 9, "😀" * 30, "x" * 5_000])
@pytest.mark.parametrize(
    ("url", "field", "most"), [(DISCORD, "content", 2_000), (TELEGRAM, "text", 4_096)]
)
def test_a_chat_gets_one_message_that_it_can_take(url, field, most, name, chat):
    lines = [Line(f"added: site/pub/some/folder/{number}/{name}") for number in range(100)]
    receivers.send(url, Message("ftpcrawl w: 150 added", lines, 50, "ftpcrawl changes"))
    (text,) = (post[field] for post in chat)
    assert most // 2 < len(text.encode("utf-16-le")) // 2 <= most
    rest = re.search(r"and (\d+) more\s+To see all: ftpcrawl changes$", text)
    assert text.count("added: ") + int(rest[1]) == 150


def test_a_name_alerts_nobody(chat):
    names = ["@everyone", "a@here.txt", "<@123>", "<@&4>", "<!channel>", "<users/all>", "_@ann"]
    lines = [Line(f"added: me@site/{name}") for name in names]
    receivers.send(DISCORD, Message("@everyone", lines))
    (text,) = (post["content"] for post in chat)
    assert [name for name in names if name in text] == []
    assert text.replace("\u200b", "").splitlines()[1:] == [line.text for line in lines]


def test_a_webhook_gets_fields_and_the_command_gives_the_rest(catalog, ftpcrawl):
    port, url = hook()
    old = ["/now.nc -> a", "/earlier.nc"]
    store_paths(catalog, "site", old[:1])
    store_paths(catalog, "site", old)
    watches.add(catalog, Watch("w", "-draft ext:nc", only=["added", "changed"]), url)
    new = ["/now.nc -> b", "/earlier.nc", "/@all.nc", "/draft.nc"]
    new += [f"/busy/{number}.nc" for number in range(30)]
    store_paths(catalog, "site", new)
    with webhook(port) as posts:
        assert watches.deliver(catalog, "w") is None
    store_paths(catalog, "site", [*new, "/later.nc"])
    (post,) = posts
    assert (post["watch"], post["counts"]) == ("w", {"added": 31, "changed": 1})
    assert "changed: site/now.nc -> b (was a)\n" in post["message"]
    assert "ftp://site/%40all.nc" in [change["url"] for change in post["changes"]]
    _, _, *words = shlex.split(post["message"].rpartition("To see all: ")[2])
    assert ftpcrawl("changes", "--format=jsonl", *words).rows == post["changes"]


def test_a_receiver_that_is_down_neither_delays_nor_repeats_another(catalog):
    (port, url), (late_port, late_url) = hook(), hook()
    store_paths(catalog, "site", ["/a"])
    watches.add(catalog, Watch("w"), f"{late_url},{url}")
    with webhook(port) as posts:
        store_paths(catalog, "site", ["/a", "/b"])
        for _ in range(2):
            assert watches.deliver(catalog, "w").startswith("URL 1, json://***: ")
        assert (due(catalog), due(catalog, 31)) == ([], ["w"])
        store_paths(catalog, "site", ["/a", "/b", "/c"])
        assert due(catalog) == ["w"]
        watches.deliver(catalog, "w")
        slowest, *_, furthest = sorted(
            each["site"].revision for each in stored_watches.positions_on(catalog, "site")
        )
        assert slowest < furthest  # so the history is kept for it
        with webhook(late_port) as late_posts:
            assert watches.deliver(catalog, "w") is None
    assert [post["message"] for post in posts] == ["added: site/b (1 B)", "added: site/c (1 B)"]
    assert [post["title"] for post in late_posts] == ["ftpcrawl w: 2 added"]
    assert (due(catalog, 10**5), watches.find(catalog, "w").all_failures) == ([], 0)


def test_a_watch_that_an_earlier_release_stored_goes_on(catalog):
    (port, url), (other_port, other_url) = hook(), hook()
    store_paths(catalog, "site", ["/a"])
    watches.add(catalog, Watch("w", states=True), f"{url},{other_url}")
    as_then = {"scheme": "json", "pending": ["2026-01-01 00:00 UTC: site is back."], "failures": 3}
    newer = dict.fromkeys(["backlogs", "known_waits", "get_options"], True)
    catalog.database.watches.update_one({}, {"$set": as_then, "$unset": newer})
    with webhook(port) as posts, webhook(other_port) as others:
        assert watches.deliver(catalog, "w") is None
    assert [post["title"] for post in posts + others] == ["ftpcrawl w: site is back."] * 2


def test_what_waits_for_the_operator_is_told_once(catalog):
    port, url = hook()
    kept, first, second = ([f"/{top}/{n}" for n in range(120)] for top in "kab")
    store_paths(catalog, "site", [*kept, *first, *second])
    site = repository.find(catalog, "site")
    watches.add(catalog, Watch("w", states=True), url)

    def told():
        assert watches.tell_of_states(catalog) == {}
        lines = [line for post in posts for line in post["message"].splitlines()]
        posts.clear()
        return [line.partition("UTC: ")[2].partition(";")[0] for line in lines]

    with webhook(port) as posts:
        for lines in (["site waits for you: a removal is held in /a"], []):
            store_paths(catalog, "site", [*kept, "/a/.keep", *second])
            assert told() == lines
        store_paths(catalog, "site", [*kept, "/a/.keep", "/b/.keep"])
        assert told() == ["site waits for you: a removal is held in /b and 1 other folder"]
        registry.confirm(catalog, site)
        proposals.add(catalog, parse_url("other"), "", "")
        assert told() == ["Proposed sites wait for you at /admin/proposals."]

        repository.record_contact(catalog, site, Contact(Event.UNREACHABLE, "no route"))
        assert told() == ["site is down (offline): no route."]
        repository.record_contact(catalog, site, Contact(Event.OTHER_SERVER))
        (line,) = told()
        assert line.startswith("site waits for you: nothing proves")
        assert due(catalog) == []


@pytest.mark.long
def test_a_new_link_is_told_and_a_watch_that_fails_fails_its_job(catalog, ftpcrawl, root):
    port, url = hook()
    write_files(root, {"pub/a": b"1", "private/b": b"2"} | {f"docs/{n}": b"3" for n in range(9)})
    with FtpServer("vsftpd", root) as server:
        for start in ("pub", "docs"):
            ftpcrawl("sites", "add", f"{server.url}/{start}")
        ftpcrawl("sites", "publish", f"{server.site}/pub")
        ftpcrawl("crawl")
        ftpcrawl("watch", "add", "w", "--states", "--notify", url)
        (root / "pub").rename(root / "was")
        write_files(root, {"pub": "-> private"})
        assert "The watch w failed" in ftpcrawl("crawl", status=1).stderr
        assert "The watch w failed" in ftpcrawl("sites", "check", status=1).stderr
    with webhook(port) as posts:
        ftpcrawl("watch", "run")
    assert "/pub is not crawled: the way to it has a new link" in posts[0]["message"]
