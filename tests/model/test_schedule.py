"""When sites are due, and how ranges are cut. Nothing here connects."""

import random
from dataclasses import replace
from datetime import datetime, timedelta

import pytest

from ftpcrawl.errors import UsageError
from ftpcrawl.model.address_ranges import Targets, parse_ranges
from ftpcrawl.model.sites import schedule
from ftpcrawl.model.sites.state import State
from ftpcrawl.model.urls import parse_path, path_text
from tests.support.records import AT, site_with


def hours_after(crawls, interval="auto"):
    site, waits = site_with(interval=interval), []
    for crawl in crawls:
        result = "failed" if crawl == "f" else "done"
        site = schedule.after_whole_crawl(site, result, AT, AT, has_changed=crawl == "c")
        waits.append((schedule.next_crawl(site, AT) - AT) / timedelta(hours=1))
    return waits


def test_a_site_that_changes_is_crawled_sooner_and_a_dead_one_later():
    assert hours_after("ccccccc") == [24, 12, 6, 3, 1.5, 1, 1]
    assert hours_after("uuuuuuu") == [24, 36, 54, 81, 121.5, 168, 168]
    assert hours_after("fffffffffu", 3_600) == [0.25, 0.5, 1, 2, 4, 8, 16, 24, 24, 1]


@pytest.mark.parametrize(
    ("hours", "allowed"),
    [("22-2", [0, 1, 22, 23]), ("1:30 – 04:00", [2, 3]), ("23-24", [23]), ("any", list(range(24)))],
)
def test_allowed_hours(hours, allowed):
    site = site_with(hours=schedule.parse_hours(hours))
    local = [datetime(2026, 1, 15, hour).astimezone() for hour in range(24)]
    assert [at.hour for at in local if schedule.is_allowed(site, at)] == allowed
    assert not any(schedule.is_allowed(replace(site, paused=True), at) for at in local)


def test_intervals_are_shown_as_they_can_be_given():
    for text in ("auto", "off", "90m", "6h", "3d", "2w"):
        assert schedule.interval_text(schedule.parse_interval(text)) == text
    with pytest.raises(UsageError):
        schedule.parse_interval("0h")


HOUR_AGO, NEXT_YEAR = AT - timedelta(hours=1), AT + timedelta(days=365)


@pytest.mark.parametrize(
    ("fields", "is_due"),
    [
        ({}, True),
        ({"added": NEXT_YEAR}, True),
        ({"interval": None}, False),
        ({"interval": "off"}, False),
        ({"starts": ()}, False),
        ({"last_whole_crawl": HOUR_AGO}, False),
        ({"last_whole_crawl": NEXT_YEAR}, True),
        ({"last_whole_crawl": HOUR_AGO, "needs_crawl": True}, True),
        ({"last_whole_crawl": HOUR_AGO, "needs_crawl": True, "failures": 9}, False),
        ({"state": State("login")}, True),
        ({"state": State("login"), "discovered": True}, False),
    ],
)
def test_when_a_crawl_is_due(fields, is_due):
    assert schedule.is_due(site_with(**{"interval": "auto"} | fields), AT) == is_due


@pytest.mark.parametrize(
    ("state", "fields", "is_due"),
    [
        (State("offline", checked=HOUR_AGO), {}, True),
        (State("login", checked=HOUR_AGO), {}, True),
        (State("online", checked=AT), {}, False),
        (State("online", checked=NEXT_YEAR), {}, True),
        (State("refused", checked=HOUR_AGO), {}, False),
        (State("replaced", checked=HOUR_AGO), {}, False),
        (State("online", checked=HOUR_AGO), {"paused": True}, False),
        (State(), {}, False),
        (State(), {"interval": "auto"}, True),
    ],
)
def test_when_a_check_is_due(state, fields, is_due):
    site = site_with(state=state, added=HOUR_AGO, **fields)
    assert schedule.is_check_due(site, AT, timedelta(minutes=15)) == is_due


def test_slices_hold_each_target_once():
    wanted = [(each, [21, 2121]) for each in parse_ranges("10.1.0-9.3-200,10.2.0.0/22,fd00::/120")]
    targets = Targets(wanted, parse_ranges("10.1.4.0/23,10.2.1.7-9"))
    slices = [
        list(Targets([(r, [port]) for r in parse_ranges(text)], []))
        for port, text in targets.slices(500)
    ]
    assert [target for each in slices for target in each] == list(targets)
    assert max(map(len, slices)) == 500


def test_any_path_survives_a_form():
    chance = random.Random(1)
    pieces = [b"%41", b" ", b"\xff", "数".encode(), b"\t", b"a", b"/b", "\u202e".encode(), b"?#"]
    for _ in range(500):
        path = b"/" + b"".join(chance.choices(pieces, k=4)).lstrip(b"/")
        assert parse_path(path_text(path)) == path


@pytest.mark.parametrize(("opens_in", "closes_in", "waits"), [(-1, 1, 0), (2, 3, 2), (-3, -1, 21)])
def test_the_next_crawl_waits_for_its_hours(opens_in, closes_in, waits):
    hours = "-".join(f"{AT.astimezone() + timedelta(hours=n):%H:%M}" for n in (opens_in, closes_in))
    site = site_with(hours=hours, interval="auto")
    assert max(schedule.next_start(site, AT), AT) == AT + timedelta(hours=waits)


@pytest.mark.parametrize(
    ("opens_in", "paused", "hours_late"), [(-1, False, 3), (1, False, 0), (-1, True, 0)]
)
def test_a_site_is_overdue_only_while_it_may_be_crawled(opens_in, paused, hours_late):
    hours = "-".join(f"{AT.astimezone() + timedelta(hours=n):%H:%M}" for n in (opens_in, 2))
    site = site_with(hours=hours, paused=paused, interval="auto", added=AT - timedelta(hours=3))
    assert schedule.overdue_by(site, AT) == timedelta(hours=hours_late)
