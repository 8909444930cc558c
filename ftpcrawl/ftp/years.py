"""Check the years that a listing leaves out.

`ls` omits the year only for the last six months. But some servers omit it for future dates too, and
some always. So entries are asked for their times: all of them until the site has printed a year or
many guesses have proved right, and then a sample. A wrong guess puts others in doubt.
"""

from ftpcrawl.ftp.abilities import Abilities
from ftpcrawl.ftp.session import Session
from ftpcrawl.ftp.time_requests import TimeRequests
from ftpcrawl.listing.entries import DAY, FILE, MINUTE, SECOND, Entry
from ftpcrawl.model import durations

_FURTHEST_RIGHT_GUESS = 2 * durations.DAY  # from the true time, whatever the server's zone
_ASKED_BEFORE_SAMPLING = 1_000


class Years:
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
                precision = None if time is None else SECOND
                entries[at] = entries[at]._replace(mtime=time, precision=precision)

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
