"""When a site is to be crawled and checked. All of it follows from the site's record."""

import re
from dataclasses import replace
from datetime import UTC, datetime, time, timedelta

from ftpcrawl.errors import UsageError
from ftpcrawl.model.clock import has_passed, is_believable
from ftpcrawl.model.durations import DAY, HOUR, MINUTE, WEEK, as_text, seconds_in
from ftpcrawl.model.paths import overlap
from ftpcrawl.model.sites.site import FAILED, INTERRUPTED, Result, Site
from ftpcrawl.model.sites.state import LOGIN, REFUSED, REPLACED
from ftpcrawl.model.sites.visibility import is_shown

AUTO, OFF = "auto", "off"
_SHORTEST, _FIRST, _LONGEST = HOUR, DAY, WEEK  # of automatic intervals
_REST_PER_SECOND_CRAWLED = 4
_FIRST_BACK_OFF, _LONGEST_BACK_OFF = 15 * MINUTE, DAY
_LONGEST_INTERVAL = 9_999 * WEEK  # so that the next crawl has a date
_HOURS = re.compile(r"(\d\d?)(?::([0-5]\d))? ?[-–] ?(\d\d?)(?::([0-5]\d))?")


def parse_interval(text: str) -> str | int:
    text = text.strip().lower()
    if text in (AUTO, OFF):
        return text
    if not (seconds := seconds_in(text)) or seconds > _LONGEST_INTERVAL:
        raise UsageError(f"An interval is auto, off, or like 30m, 6h or 7d, not {text!r}.")
    return seconds


def interval_text(interval: str | int | None) -> str:
    if not isinstance(interval, int):
        return interval or OFF
    return as_text(interval)


def parse_hours(text: str) -> str | None:
    """Return None for nothing or `any`, which allow every hour."""
    if text.strip().lower() in ("", "any"):
        return None
    found = _HOURS.fullmatch(text.strip())
    ends = [f"{int(found[n]):02}:{found[n + 1] or '00'}" for n in (1, 3)] if found else []
    if not ends or max(ends) > "24:00" or ends[0] == ends[1] or ends[0] == "24:00":
        raise UsageError(f"Allowed hours are like 22-6 or 01:30-05:00, or any, not {text!r}.")
    return "-".join(ends)


def may_crawl(site: Site) -> bool:
    """Return False if it has no start, or is only a scan's note that a server wants a login."""
    return bool(site.starts) and not (site.discovered and site.state.name == LOGIN)


def is_scheduled(site: Site) -> bool:
    return may_crawl(site) and site.interval not in (None, OFF)


def awaits_crawl(site: Site, folder: bytes) -> bool:
    """Return whether a published folder lacks nothing but a crawl that is due in any case."""
    is_wanted = site.needs_crawl or not site.last_whole_crawl
    return is_wanted and is_shown(site) and bool(overlap([folder], site.starts))


def is_allowed(site: Site, at: datetime) -> bool:
    """Return whether a manager may crawl it now. The hours are in this machine's time zone."""
    if site.paused or not site.hours:
        return not site.paused
    (start, end), clock = site.hours.split("-"), f"{at.astimezone():%H:%M}"
    return start <= clock < end if start < end else not end <= clock < start


def next_crawl(site: Site, at: datetime) -> datetime | None:
    """Return when the site is due, which may be in the past, or None if it has no schedule."""
    if not is_scheduled(site):
        return None
    since = site.last_whole_crawl
    if not since:
        return min(site.added, at)
    if not is_believable(since, at) or (site.needs_crawl and not site.failures):
        return at
    wait = site.interval if isinstance(site.interval, int) else site.learned_interval or _FIRST
    if site.failures:
        doubled = min(wait, _FIRST_BACK_OFF) * 2 ** min(site.failures - 1, 20)
        wait = min(doubled, max(wait, _LONGEST_BACK_OFF))
    return since + timedelta(seconds=wait)


def next_start(site: Site, at: datetime) -> datetime | None:
    """Return when it is due or, if its hours do not allow that, when they next begin."""
    due = next_crawl(site, at)
    if not due or not site.hours or site.paused or is_allowed(site, earliest := max(due, at)):
        return due
    local = earliest.astimezone().replace(tzinfo=None)
    opening = datetime.combine(local, time.fromisoformat(site.hours.partition("-")[0]))
    return (opening + timedelta(days=opening < local)).astimezone(UTC)


def overdue_by(site: Site, at: datetime) -> timedelta:
    """Return how long it has been due, unless it is paused or waits only for its hours."""
    due = next_crawl(site, at) if is_allowed(site, at) else None
    return max(at - due, timedelta()) if due else timedelta()


def is_due(site: Site, at: datetime, *, has_dirty_directories: bool = False) -> bool:
    due = next_crawl(site, at)
    return bool(due and due <= at) or (has_dirty_directories and may_crawl(site))


def may_be_checked(site: Site) -> bool:
    """Repeating a refused password could lock the account, and a stranger is to be given none."""
    if site.state.name == REPLACED and (site.address.has_login or not site.awaits_server):
        return False
    return may_crawl(site) and not site.paused and site.state.name != REFUSED


def is_check_due(site: Site, at: datetime, every: timedelta) -> bool:
    """Return whether to try its login. A site that was only imported is never contacted."""
    if not may_be_checked(site):
        return False
    is_wanted = is_scheduled(site) or site.state.checked is not None
    return is_wanted and has_passed(every, site.state.checked or site.added, at)


def after_whole_crawl(
    site: Site, result: Result, began: datetime, ended: datetime, *, has_changed: bool
) -> Site:
    """Bring the next crawl forward if the site had changed, and put it off if this one failed."""
    site = replace(site, last_whole_crawl=ended)
    if result == INTERRUPTED:
        return site
    if result == FAILED:
        return replace(site, failures=site.failures + 1)
    learned = site.learned_interval
    interval = learned * (0.5 if has_changed else 1.5) if learned else _FIRST
    rest = (ended - began).total_seconds() * _REST_PER_SECOND_CRAWLED
    interval = min(max(interval, _SHORTEST, rest), _LONGEST)
    return replace(site, failures=0, learned_interval=int(interval))
