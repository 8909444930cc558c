"""When sites are due, and how ranges are cut. Nothing here connects."""

import random
from datetime import UTC, datetime, timedelta

import pytest

from ftpcrawl.catalog import schedule
from ftpcrawl.catalog.entries.write_session import WriteSession
from ftpcrawl.errors import UsageError
from ftpcrawl.model.ranges import Targets, parse_ranges
from ftpcrawl.model.urls import parse_path, path_text

ENDED = datetime(2026, 1, 1, tzinfo=UTC)


def hours_after(crawls, interval="auto"):
    site = {"interval": interval, "starts": ["/"], "state": "online", "added": ENDED}
    site["last_crawl"], waits = {"ended": ENDED}, []
    for crawl in crawls:
        claim = WriteSession("a", [], 0, 0, has_changed=crawl == "c")
        site |= schedule.learned(site, claim, "failed" if crawl == "f" else "done")
        waits.append((schedule.next_crawl(site) - ENDED) / timedelta(hours=1))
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
    site = {"hours": schedule.parse_hours(hours)}
    local = [datetime(2026, 1, 15, hour).astimezone() for hour in range(24)]
    assert [at.hour for at in local if schedule.is_allowed(site, at)] == allowed
    assert not any(schedule.is_allowed(site | {"paused": True}, at) for at in local)


def test_intervals_are_shown_as_they_can_be_given():
    for text in ("auto", "off", "90m", "6h", "3d", "2w"):
        assert schedule.interval_text(schedule.parse_interval(text)) == text
    with pytest.raises(UsageError):
        schedule.parse_interval("0h")


def test_a_refused_password_is_not_tried_at_every_check():
    site = {"interval": "auto", "starts": ["/"], "state": "offline", "added": ENDED}
    later, every = ENDED + timedelta(hours=1), timedelta(minutes=15)
    assert schedule.is_check_due(site, later, every)
    assert not schedule.is_check_due(site | {"refused_login": True}, later, every)
    assert not schedule.is_check_due(site | {"interval": None}, later, every)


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
