"""Put a listing's times into UTC. Listings are in the server's zone, and MDTM is in UTC."""

import bisect
from datetime import UTC, datetime

from ftpcrawl.config.options import AUTO, Options
from ftpcrawl.ftp.abilities import Abilities
from ftpcrawl.ftp.session import Session
from ftpcrawl.ftp.time_requests import TimeRequests
from ftpcrawl.listing.entries import FILE, FURTHEST_ZONE_SECONDS, MINUTE, SECOND, Entry
from ftpcrawl.model.durations import HOUR
from ftpcrawl.model.urls import is_sendable

_ZONE_STEP = 900  # every zone is a whole number of quarter hours from UTC
# Summer time lasts longer than this, so two samples this close that agree have no change between.
_STEADY_HOURS = 60 * 24


class Clock:
    def __init__(self, options: Options, abilities: Abilities) -> None:
        self._options = options
        self._abilities = abilities
        self._offsets: dict[int, int] = {}  # by hour since 1970, on the server's clock
        self._sampled: list[int] = []  # the hours that were measured, in order
        self._times = TimeRequests()

    async def to_utc(self, session: Session | None, path: bytes, entries: list[Entry]) -> None:
        """Correct `entries` in place. Without a session, only a configured zone applies."""
        if not self._abilities.times_agree or self._options.time_zone != AUTO:
            await self._shift(session, path, entries)
        if session and self._options.exact_times and self._abilities.is_probed:
            await self._make_exact(session, path, entries)

    async def _shift(self, session: Session | None, path: bytes, entries: list[Entry]) -> None:
        local = {
            entry.mtime // HOUR: entry
            for entry in entries
            if entry.precision == MINUTE and entry.mtime is not None
        }
        offsets = {}
        for hour, entry in local.items():
            if hour not in self._offsets and not self._infer(hour) and session:
                if entry.type != FILE:
                    same_hour = (e for e in entries if (e.mtime or 0) // HOUR == hour)
                    entry = next((e for e in same_hour if e.type == FILE), entry)
                await self._measure(session, path, entry, hour)
            offsets[hour] = self._offsets.get(hour)
        if not any(offsets.values()) and not (None in offsets.values() and self._sampled):
            return
        for index, entry in enumerate(entries):
            if entry.precision == MINUTE and entry.mtime is not None:
                offset = offsets[hour := entry.mtime // HOUR]
                offset = self._nearest(hour) if offset is None else offset
                entries[index] = entry._replace(mtime=entry.mtime - offset)

    def _infer(self, hour: int) -> bool:
        if self._options.time_zone != AUTO:
            from zoneinfo import ZoneInfo

            wall_clock = datetime.fromtimestamp(hour * HOUR, UTC)
            offset = wall_clock.replace(tzinfo=ZoneInfo(self._options.time_zone)).utcoffset()
            self._offsets[hour] = int(offset.total_seconds()) if offset else 0
            return True
        index = bisect.bisect(self._sampled, hour)
        if 0 < index < len(self._sampled):
            before, after = self._sampled[index - 1 : index + 1]
            if after - before <= _STEADY_HOURS and self._offsets[before] == self._offsets[after]:
                self._offsets[hour] = self._offsets[before]
        return hour in self._offsets

    def _nearest(self, hour: int) -> int:
        return self._offsets[min(self._sampled, key=lambda sampled: abs(sampled - hour))]

    async def _measure(self, session: Session, path: bytes, entry: Entry, hour: int) -> None:
        if not self._times.is_worth_asking(entry):
            return
        (utc,) = await self._times.ask(session, path, [entry])
        offset = (entry.mtime or 0) - (utc or 0) // 60 * 60
        # It is no zone's if the file has just changed.
        is_zone = (
            utc is not None and not offset % _ZONE_STEP and abs(offset) <= FURTHEST_ZONE_SECONDS
        )
        self._times.note_outcome(entry, was_useful=is_zone)
        if is_zone:
            self._offsets[hour] = offset
            bisect.insort(self._sampled, hour)
            self._abilities.utc_offset = self._offsets[self._sampled[-1]]

    async def _make_exact(self, session: Session, path: bytes, entries: list[Entry]) -> None:
        rough = {
            index: entry
            for index, entry in enumerate(entries)
            if entry.type == FILE and entry.precision != SECOND and is_sendable(entry.name)
        }
        times = await self._times.ask(session, path, list(rough.values()))
        for (index, entry), utc in zip(rough.items(), times, strict=True):
            if utc is not None:
                entries[index] = entry._replace(mtime=utc, precision=SECOND)
