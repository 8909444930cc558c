"""Put a listing's times into UTC. Listings are in the server's zone, and MDTM is in UTC."""

import bisect
import re
from datetime import UTC, datetime

from ftpcrawl.config.options import AUTO, Options
from ftpcrawl.ftp.abilities import Abilities
from ftpcrawl.ftp.errors import OutOfStepError
from ftpcrawl.ftp.pipeline import bursts
from ftpcrawl.ftp.replies import Reply
from ftpcrawl.ftp.session import Session
from ftpcrawl.listing.dates import machine_stamp
from ftpcrawl.listing.entries import DIR, FILE, FURTHEST_ZONE_SECONDS, LINK, MINUTE, SECOND, Entry
from ftpcrawl.model.paths import join
from ftpcrawl.model.urls import is_sendable

_HOUR = 3600
_ZONE_STEP = 900  # every zone is a whole number of quarter hours from UTC
# Summer time lasts longer than this, so two samples this close that agree have no change between.
_STEADY_HOURS = 60 * 24
_MOST_REFUSALS = 4
_TIME = re.compile(rb"(?i)(?:^213 |modify=)(\d{14})")


class Clock:
    def __init__(self, options: Options, abilities: Abilities) -> None:
        self._options = options
        self._abilities = abilities
        self._offsets: dict[int, int] = {}  # by hour since 1970, on the server's clock
        self._sampled: list[int] = []  # the hours that were measured, in order
        self._refusals = {FILE: 0, DIR: 0, LINK: _MOST_REFUSALS}  # MDTM follows a link

    async def to_utc(self, session: Session | None, path: bytes, entries: list[Entry]) -> None:
        """Correct `entries` in place. Without a session, only a configured zone applies."""
        if not self._abilities.times_agree or self._options.time_zone != AUTO:
            await self._shift(session, path, entries)
        if session and self._options.exact_times and self._abilities.is_probed:
            await self._make_exact(session, path, entries)

    async def _shift(self, session: Session | None, path: bytes, entries: list[Entry]) -> None:
        local = {
            entry.mtime // _HOUR: entry
            for entry in entries
            if entry.precision == MINUTE and entry.mtime is not None
        }
        offsets = {}
        for hour, entry in local.items():
            if hour not in self._offsets and not self._infer(hour) and session:
                if entry.type != FILE:
                    same_hour = (e for e in entries if (e.mtime or 0) // _HOUR == hour)
                    entry = next((e for e in same_hour if e.type == FILE), entry)
                await self._measure(session, path, entry, hour)
            offsets[hour] = self._offsets.get(hour)
        if not any(offsets.values()) and not (None in offsets.values() and self._sampled):
            return
        for index, entry in enumerate(entries):
            if entry.precision == MINUTE and entry.mtime is not None:
                offset = offsets[hour := entry.mtime // _HOUR]
                offset = self._nearest(hour) if offset is None else offset
                entries[index] = entry._replace(mtime=entry.mtime - offset)

    def _infer(self, hour: int) -> bool:
        if self._options.time_zone != AUTO:
            from zoneinfo import ZoneInfo

            wall_clock = datetime.fromtimestamp(hour * _HOUR, UTC)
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
        target = session.argument(join(path, entry.name))
        if self._refusals[entry.type] >= _MOST_REFUSALS or not is_sendable(target):
            return
        verb = b"MLST " if b"MLST" in self._abilities.features else b"MDTM "
        (reply,) = await session.control.ask(verb + target)
        utc = _time_in(reply)
        if utc is None or entry.mtime is None:
            self._refusals[entry.type] += 1
            return
        offset = entry.mtime - utc // 60 * 60
        if offset % _ZONE_STEP or abs(offset) > FURTHEST_ZONE_SECONDS:  # the file just changed
            self._refusals[entry.type] += 1
            return
        self._refusals[entry.type] = 0
        self._offsets[hour] = offset
        bisect.insort(self._sampled, hour)
        self._abilities.utc_offset = self._offsets[self._sampled[-1]]

    async def _make_exact(self, session: Session, path: bytes, entries: list[Entry]) -> None:
        # The path is absolute, so no name can pass for the time in vsftpd's `MDTM time name`.
        commands = {
            index: b"MDTM " + session.argument(join(path, entry.name))
            for index, entry in enumerate(entries)
            if entry.type == FILE and entry.precision != SECOND and is_sendable(entry.name)
        }
        replies = await bursts(session, list(commands.values()), self._abilities.pipelining)
        for index, reply in zip(commands, replies, strict=True):
            if reply.code < 400 and reply.code != 213:
                raise OutOfStepError(f"MDTM got an unexpected reply ({reply})")
            if (utc := _time_in(reply)) is not None:
                entries[index] = entries[index]._replace(mtime=utc, precision=SECOND)


def _time_in(reply: Reply) -> int | None:
    found = _TIME.search(reply.text) if reply.code < 400 else None
    return machine_stamp(found[1])[0] if found else None
