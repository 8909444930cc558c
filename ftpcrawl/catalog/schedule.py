"""When a site is to be crawled and checked. All of it follows from the site's document."""

import re
from datetime import datetime, timedelta

from ftpcrawl.catalog.db.connection import Document
from ftpcrawl.catalog.entries.write_session import WriteSession
from ftpcrawl.config.options import AUTO
from ftpcrawl.errors import UsageError
from ftpcrawl.model.clock import now

OFF = "off"
_UNITS = {"w": 604_800, "d": 86_400, "h": 3_600, "m": 60, "s": 1}
_SHORTEST, _FIRST, _LONGEST = _UNITS["h"], _UNITS["d"], _UNITS["w"]  # of automatic intervals
_REST_PER_SECOND_CRAWLED = 4
_FIRST_BACK_OFF, _LONGEST_BACK_OFF = 15 * _UNITS["m"], _UNITS["d"]
_HOURS = re.compile(r"(\d\d?)(?::([0-5]\d))? ?[-–] ?(\d\d?)(?::([0-5]\d))?")


def parse_interval(text: str) -> str | int | None:
    text = text.strip().lower()
    if text in (AUTO, OFF):
        return AUTO if text == AUTO else None
    if not (amount := re.fullmatch(r"([1-9][0-9]{0,3}) ?(?:([wdhms])|(m)in)", text)):
        raise UsageError(f"An interval is auto, off, or like 30m, 6h or 7d, not {text!r}.")
    return int(amount[1]) * _UNITS[amount[2] or amount[3]]


def interval_text(interval: str | int | None) -> str:
    if not isinstance(interval, int):
        return interval or OFF
    return next(f"{interval // n}{unit}" for unit, n in _UNITS.items() if interval % n == 0)


def parse_hours(text: str) -> str | None:
    """Nothing, or `any`, allows every hour."""
    if text.strip().lower() in ("", "any"):
        return None
    found = _HOURS.fullmatch(text.strip())
    ends = [f"{int(found[n]):02}:{found[n + 1] or '00'}" for n in (1, 3)] if found else []
    if not ends or max(ends) > "24:00" or ends[0] == ends[1] or ends[0] == "24:00":
        raise UsageError(f"Allowed hours are like 22-6 or 01:30-05:00, or any, not {text!r}.")
    return "-".join(ends)


def is_allowed(site: Document, at: datetime) -> bool:
    """The hours are those of this machine's time zone."""
    if site.get("paused") or not site.get("hours"):
        return not site.get("paused")
    (start, end), time = site["hours"].split("-"), f"{at.astimezone():%H:%M}"
    return bool(start <= time < end if start < end else not end <= time < start)


def is_scheduled(site: Document) -> bool:
    is_closed_to_us = site["state"] == "login"
    return bool(site.get("interval") and site["starts"] and not is_closed_to_us)


def last_whole_crawl(site: Document) -> datetime | None:
    """An import, or a crawl of a part, hands that time on."""
    last = site.get("last_crawl", {})
    ended: datetime | None = last.get("whole_ended", last.get("ended"))
    return ended


def next_crawl(site: Document) -> datetime | None:
    if not is_scheduled(site):
        return None
    if not (since := last_whole_crawl(site)):
        added: datetime = site["added"]
        return added
    wait = site.get("learned_interval", _FIRST) if site["interval"] == AUTO else site["interval"]
    if failures := site.get("failures"):
        doubled = min(wait, _FIRST_BACK_OFF) * 2 ** min(failures - 1, 20)
        wait = min(doubled, max(wait, _LONGEST_BACK_OFF))
    return since + timedelta(seconds=wait)


def is_check_due(site: Document, at: datetime, every: timedelta) -> bool:
    # Trying a refused password again and again could lock the account.
    if not is_scheduled(site) or site.get("paused") or site.get("refused_login"):
        return False
    ended = site.get("last_crawl", {}).get("ended")
    return bool(at - max(t for t in (site["added"], site.get("checked"), ended) if t) >= every)


def learned(site: Document, claim: WriteSession, result: str) -> Document:
    """What a crawl has shown: a site that changed is visited sooner, and one that failed later."""
    if result == "interrupted":
        return {}
    if result == "failed":
        return {"failures": site.get("failures", 0) + 1}
    interval = _FIRST
    if "learned_interval" in site:
        interval = site["learned_interval"] * (0.5 if claim.has_changed else 1.5)
    rest = (now() - claim.began).total_seconds() * _REST_PER_SECOND_CRAWLED
    interval = int(min(max(interval, _SHORTEST, rest), _LONGEST))
    return {"failures": 0, "learned_interval": interval}
