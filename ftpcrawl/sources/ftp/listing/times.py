"""Correct the times in a listing, which are in the server's zone and may lack their year."""

import bisect

from ftpcrawl.config.options import AUTO, Options
from ftpcrawl.model import durations
from ftpcrawl.model.durations import HOUR
from ftpcrawl.model.entries import (
    DAY,
    DIR,
    FILE,
    FURTHEST_ZONE_SECONDS,
    LINK,
    MINUTE,
    SECOND,
    Entry,
)
from ftpcrawl.model.paths import join
from ftpcrawl.model.times import ZONE_STEP
from ftpcrawl.model.urls import is_sendable
from ftpcrawl.sources.ftp.connection.abilities import Abilities
from ftpcrawl.sources.ftp.connection.pipeline import answers
from ftpcrawl.sources.ftp.connection.session import Session
from ftpcrawl.sources.ftp.formats.dates import zone_offset
from ftpcrawl.sources.ftp.told_values import time_in

_MOST_REFUSALS = 4


class TimeRequests:
    """Asks for exact times (RFC 3659), but not for a type of entry that is always refused."""

    def __init__(self) -> None:
        self._refusals = {FILE: 0, DIR: 0, LINK: _MOST_REFUSALS}  # MDTM follows a link

    def is_worth_asking(self, entry: Entry) -> bool:
        return self._refusals[entry.type] < _MOST_REFUSALS and is_sendable(entry.name)

    def note_outcome(self, entry: Entry, *, was_useful: bool) -> None:
        self._refusals[entry.type] = 0 if was_useful else self._refusals[entry.type] + 1

    async def ask(self, session: Session, path: bytes, entries: list[Entry]) -> list[int | None]:
        """Return the time of each entry of a directory, or None where the server tells none."""
        has_mlst = b"MLST" in session.abilities.features
        await session.learn_escaping(entry.name for entry in entries)
        # The path is absolute, so no name can pass for the time in vsftpd's `MDTM time name`.
        commands = [
            (b"MLST " if has_mlst and (entry.type == DIR or len(entries) == 1) else b"MDTM ")
            + session.argument(join(path, entry.name))
            for entry in entries
        ]
        return list(map(time_in, await answers(session, commands)))


# Summer time lasts longer than this, so two samples this close that agree have no change between.
_STEADY_HOURS = 60 * 24


class Clock:
    """Puts a listing's times into UTC. Listings are in the server's zone, and MDTM is in UTC."""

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
            self._offsets[hour] = zone_offset(self._options.time_zone, hour)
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
            utc is not None and not offset % ZONE_STEP and abs(offset) <= FURTHEST_ZONE_SECONDS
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


_FURTHEST_RIGHT_GUESS = 2 * durations.DAY  # from the true time, whatever the server's zone
_ASKED_BEFORE_SAMPLING = 1_000


class Years:
    """Checks the years that a listing leaves out.

    `ls` omits the year only for the last six months. But some servers omit it for future dates too,
    and some always. So entries are asked for their times: all of them until the site has printed a
    year or many guesses have proved right, and then a sample. A wrong guess puts others in doubt.
    """

    def __init__(self, abilities: Abilities) -> None:
        self._abilities = abilities
        self._times = TimeRequests()
        self._omits_old_years = False
        self._asked = 0
        self._sampled: set[int] = set()  # the beginnings of days, or of hours
        self._wrong: set[int] = set()

    async def check(self, session: Session, path: bytes, entries: list[Entry]) -> None:
        """Correct `entries` in place. One that is in doubt and cannot be asked loses its time."""
        abilities = self._abilities
        if abilities.times_agree:  # vsftpd prints every year that is not obvious
            return
        abilities.prints_years = abilities.prints_years or any(e[4] == DAY for e in entries)
        step = durations.DAY if abilities.prints_years else durations.HOUR
        periods = {at: (e[3] or 0) // step * step for at, e in enumerate(entries) if e[4] == MINUTE}
        told = await self._ask(session, path, entries, self._sample(entries, periods))
        for at, time in told.items():
            if time is not None:
                self._sampled.add(periods[at])
                if _is_wrong(entries[at], time):
                    self._wrong.add(periods[at])
                    self._omits_old_years |= time < (entries[at].mtime or 0)
        if not self._wrong:
            return
        doubts_all = self._omits_old_years and not abilities.prints_years
        doubted = [at for at, period in periods.items() if doubts_all or period in self._wrong]
        told |= await self._ask(session, path, entries, [at for at in doubted if at not in told])
        for at in doubted:
            if _is_wrong(entries[at], time := told.get(at)):
                entries[at] = entries[at]._replace(
                    mtime=time, precision=None if time is None else SECOND
                )

    def _sample(self, entries: list[Entry], periods: dict[int, int]) -> list[int]:
        """Return the indexes to ask about first. A file is likelier to be told of than a folder."""
        left = 0 if self._abilities.prints_years else max(_ASKED_BEFORE_SAMPLING - self._asked, 0)
        of_period: dict[int, int] = {}
        for at, period in periods.items():
            is_better = entries[at].type == FILE or period not in of_period
            if is_better and period not in self._sampled:
                of_period[period] = at
        return sorted({*list(periods)[:left], *of_period.values()})

    async def _ask(
        self, session: Session, path: bytes, entries: list[Entry], indexes: list[int]
    ) -> dict[int, int | None]:
        asked = {at: entries[at] for at in indexes if self._times.is_worth_asking(entries[at])}
        times = await self._times.ask(session, path, list(asked.values())) if asked else []
        self._asked += len(asked)
        for entry, time in zip(asked.values(), times, strict=True):
            self._times.note_outcome(entry, was_useful=time is not None)
        return dict(zip(asked, times, strict=True))


def _is_wrong(entry: Entry, told: int | None) -> bool:
    return told is None or abs((entry.mtime or 0) - told) > _FURTHEST_RIGHT_GUESS
