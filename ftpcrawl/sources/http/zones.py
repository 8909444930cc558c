"""Learn the zone of the times on a site's pages from a few files, whose own times are in UTC.

Each file rules out the zones that would have printed another time. A time is known once all the
zones that are left agree on it, so summer time needs no more than a file or two.
"""

import contextlib
import functools
import zoneinfo
from datetime import UTC, datetime, timedelta, timezone, tzinfo

from ftpcrawl.config.options import AUTO
from ftpcrawl.model.durations import MINUTE
from ftpcrawl.model.entries import FURTHEST_ZONE_SECONDS
from ftpcrawl.model.times import ZONE_STEP

# Loading every zone is slow, and most servers are in UTC. These stand for all that can be at 0.
_AT_ZERO = ("UTC", "Europe/London", "Europe/Lisbon", "Atlantic/Azores", "Africa/Casablanca")
_MOST_REMEMBERED = 50_000  # quarter hours


def offset_between(listed: int, utc: int) -> int | None:
    """Return how far ahead a page's clock is, or None if no zone explains the two times."""
    offset = listed // MINUTE * MINUTE - utc // MINUTE * MINUTE
    return None if offset % ZONE_STEP or abs(offset) > FURTHEST_ZONE_SECONDS else offset


class Zones:
    def __init__(self, option: str) -> None:
        self._is_given = option != AUTO
        self._zones: list[tzinfo] | None = _named(option) if self._is_given else None
        self._known: dict[int, int] = {}  # offsets, by the quarter hour on the page's clock
        self.earlier: str | None = None  # the name of one that fitted the last crawl
        self.last_offset: int | None = None

    @property
    def name(self) -> str | None:
        """That of a zone which fits all that has been seen."""
        names = [str(zone) for zone in self._zones or () if isinstance(zone, zoneinfo.ZoneInfo)]
        if self._zones is None or self.earlier in names:
            return self.earlier
        return names[0] if names else None

    def offset_at(self, listed: int) -> int | None:
        """Return the offset of a time on a page, if it is certain."""
        quarter = listed // ZONE_STEP
        if quarter not in self._known and self._zones:
            offsets = {offset for zone in self._zones for offset in _offsets(zone, quarter)}
            if len(offsets) == 1 or self._is_given:
                self._remember(quarter, max(offsets))
        return self._known.get(quarter)

    def as_before(self, listed: int, utc: int) -> bool:
        """True if the page's time is this one, in the zone that fits."""
        offset, name = offset_between(listed, utc), self.name
        if offset is None or not name:
            return offset is not None and offset == self.offset_at(listed)
        return any(offset in _offsets(zone, listed // ZONE_STEP) for zone in _named(name))

    def learn(self, listed: int, utc: int) -> None:
        offset, quarter = offset_between(listed, utc), listed // ZONE_STEP
        if offset is None or self._is_given or self.offset_at(listed) == offset:
            return
        if self._zones is None:
            self._zones = _first_zones(offset)
        self._zones = [zone for zone in self._zones if offset in _offsets(zone, quarter)]
        if not self._zones and quarter in self._known:  # what the zones agreed on is in doubt too
            self._known.clear()
        self.last_offset = offset
        # When clocks go back, an hour comes twice, and each file in it must be asked.
        if all(len(_offsets(zone, quarter)) == 1 for zone in self._zones):
            self._remember(quarter, offset)

    def _remember(self, quarter: int, offset: int) -> None:
        if len(self._known) >= _MOST_REMEMBERED:
            self._known.clear()
        self._known[quarter] = offset


def _first_zones(offset: int) -> list[tzinfo]:
    """With no database of zones there are none, so a file is asked for each quarter hour."""
    names = sorted(zoneinfo.available_timezones()) if offset else _AT_ZERO
    zones = [zone for name in names for zone in _named(name)]
    return [*zones, timezone(timedelta(seconds=offset))] if zones else []


@functools.cache
def _named(name: str) -> list[tzinfo]:
    with contextlib.suppress(zoneinfo.ZoneInfoNotFoundError, ValueError, OSError):
        return [zoneinfo.ZoneInfo(name)]
    return []


def _offsets(zone: tzinfo, quarter: int) -> set[int]:
    """Return the one or two that a zone can have when its clocks show this quarter hour."""
    found = (zone.utcoffset(reading) for reading in _readings(quarter))
    return {int(offset.total_seconds()) for offset in found if offset is not None}


@functools.lru_cache(16)
def _readings(quarter: int) -> tuple[datetime, datetime]:
    first = datetime.fromtimestamp(quarter * ZONE_STEP, UTC)
    return first, first.replace(fold=1)
