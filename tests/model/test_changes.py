"""The small rules that change a site's record, and the lint that keeps them in the model."""

import subprocess
import sys
from dataclasses import replace
from functools import partial
from pathlib import Path

import pytest

from ftpcrawl.model.sites import bookkeeping, editing
from ftpcrawl.model.sites.purge import EVERYTHING, Purge
from ftpcrawl.model.sites.site import Lease, Site, Totals, Unfinished
from ftpcrawl.model.sites.state import Contact, Event, State
from ftpcrawl.model.urls import Address, parse_url
from tests.support.records import AT, site_with

REFUSED, FRESH = {"state": State("refused")}, {"state": State("new", since=AT)}
BEGUN, TOTALS, LEFT = Unfinished("all", AT, AT), Totals(1, 2, 3), Totals(1, 1, 1)
LEASE = Lease("owner", "host", 1, AT)
ISO, NARROWED = Purge(("*.iso",)), Purge(kept=(b"/pub",))
ELSEWHERE = Site("b", Address("b", 2121), AT)
UNREACHABLE = {"contact": Contact(Event.UNREACHABLE), "at": AT, "saw_tls": True}
OFFLINE = State("offline", since=AT, checked=AT)
FTPES = parse_url("ftpes://a").address


def purged(**begun):
    return partial(bookkeeping.purged, begun=site_with(purges=1, **begun), left=LEFT)


@pytest.mark.parametrize(
    ("rule", "before", "changes"),
    [
        (partial(editing.named_as, address=FTPES), {}, {"address": FTPES}),
        (partial(editing.named_as, address=parse_url("ftp://a").address), {"address": FTPES}, {}),
        (editing.claimed, {"discovered": True}, {"discovered": False}),
        (partial(editing.added, at=AT), REFUSED, {"interval": "auto", **FRESH}),
        (partial(editing.added, at=AT), {"interval": "off"}, {}),
        (editing.edited, {"discovered": True, "failures": 5}, {"discovered": False, "failures": 1}),
        (editing.edited, {}, {}),
        (partial(editing.with_details, details={"hours": "1-2"}), {}, {"hours": "1-2"}),
        (
            partial(editing.with_settings, settings={"depth": 1}, is_wider=False),
            {},
            {"settings": {"depth": 1}},
        ),
        (partial(editing.with_settings, settings={}, is_wider=True), {}, {"needs_crawl": True}),
        (partial(editing.with_settings, settings={}, is_wider=False), {"needs_crawl": True}, {}),
        (
            partial(editing.with_password, encrypted=b"x", at=AT),
            REFUSED,
            {"password": b"x", "needs_crawl": True, **FRESH},
        ),
        (
            partial(editing.paused, is_paused=True),
            {"discovered": True},
            {"paused": True, "discovered": False},
        ),
        (
            partial(editing.accepting_server, at=AT),
            {"state": State("replaced")},
            {"accepts_server": True, **FRESH},
        ),
        (editing.confirmed, {"failures": 3}, {"failures": 0, "needs_crawl": True}),
        (
            partial(Site.crawled_as, begun=site_with()),
            {"needs_crawl": True},
            {"needs_crawl": False},
        ),
        (partial(Site.crawled_as, begun=site_with(starts="/pub")), {"needs_crawl": True}, {}),
        (partial(bookkeeping.with_free_id, is_taken={"b"}.__contains__), {}, {}),
        (partial(bookkeeping.with_free_id, is_taken={"a", "a~2"}.__contains__), {}, {"id": "a~3"}),
        (partial(bookkeeping.succeeded, new=site_with(description="new")), {}, {}),
        (
            partial(bookkeeping.succeeded, new=site_with(description="new")),
            {"removed": True, "purge": EVERYTHING, "purges": 1, "revision": 9, "lease": LEASE},
            {"removed": False, "description": "new"},
        ),
        (
            partial(bookkeeping.crawl_begun, generation=2, scope="all", at=AT),
            {},
            {"generation": 2, "unfinished": BEGUN},
        ),
        (
            partial(bookkeeping.crawl_ended, totals=TOTALS, is_finished=False),
            {"unfinished": BEGUN},
            {"totals": TOTALS},
        ),
        (
            partial(bookkeeping.crawl_ended, totals=TOTALS, is_finished=True),
            {"unfinished": BEGUN},
            {"totals": TOTALS, "unfinished": None},
        ),
        (bookkeeping.released, {"lease": LEASE, "revision": 4}, {"lease": None, "revision": 5}),
        (partial(bookkeeping.recoded, charset="gbk"), {}, {"charset": "gbk"}),
        (purged(purge=ISO), {"purge": ISO, "purges": 1}, {"purge": None}),
        (purged(purge=ISO), {"purges": 1, "totals": TOTALS}, {"totals": LEFT}),
        (purged(purge=ISO), {"purge": ISO.joined(NARROWED), "purges": 2}, {}),
        (purged(purge=NARROWED), {"purge": NARROWED.joined(ISO), "purges": 2}, {"purge": ISO}),
        (purged(purge=EVERYTHING), {"purge": EVERYTHING, "purges": 2, "removed": True}, {}),
        (partial(bookkeeping.check_begun, at=AT), {}, {"state": State(checked=AT)}),
        (
            partial(bookkeeping.contacted, tried=site_with(), **UNREACHABLE),
            {},
            {"state": OFFLINE, "offered_tls": True},
        ),
        (partial(bookkeeping.contacted, tried=ELSEWHERE, **UNREACHABLE), {}, {}),
        (partial(bookkeeping.found_on, twin=ELSEWHERE), {"user": "li"}, {"found_at": "li@b:2121"}),
    ],
)
def test_a_rule_changes_only_its_own_fields(rule, before, changes):
    site = site_with(**before)
    assert rule(site) == replace(site, **changes)


_CHANGES = """
import dataclasses
from ftpcrawl.model.sites.site import Other, Site

def change(site: Site, either: Site | Other, other: Other) -> None:
    dataclasses.replace(site, id="a")
    dataclasses.replace(either, id="a")
    dataclasses.replace(other, id="a")
"""
_RECORDS = """
from dataclasses import dataclass

@dataclass
class Site:
    id: str

@dataclass
class Other:
    id: str
"""


def test_lint_refuses_to_replace_a_site_outside_the_model(tmp_path):
    """The package here stands in for ours, which would take mypy a minute to read."""
    (tmp_path / "ftpcrawl/model/sites").mkdir(parents=True)
    (tmp_path / "ftpcrawl/model/sites/site.py").write_text(_RECORDS)
    for name in ("model/rule.py", "modelling.py"):
        (tmp_path / "ftpcrawl" / name).write_text(_CHANGES)
    settings = Path(__file__).parents[2] / "pyproject.toml"
    command = ["mypy", f"--config-file={settings}", "--explicit-package-bases", "ftpcrawl"]
    done = subprocess.run(
        [sys.executable, "-m", *command], cwd=tmp_path, env={}, capture_output=True, text=True
    )
    errors = [line.partition(" by a ")[0] for line in done.stdout.splitlines() if "error:" in line]
    assert errors == [f"ftpcrawl/modelling.py:{line}: error: Change a Site" for line in (6, 7)]
