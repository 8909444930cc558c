"""Check the years that a listing leaves out.

`ls` omits the year only for the last six months. But some servers omit it for future dates too, and
some always. So one entry of each day is asked for its time, or of each hour until the site has
printed a year. Where that shows a wrong guess, every entry is asked.
"""

from ftpcrawl.ftp.abilities import Abilities
from ftpcrawl.ftp.session import Session
from ftpcrawl.ftp.time_requests import TimeRequests
from ftpcrawl.listing.entries import DAY, FILE, MINUTE, SECOND, Entry

_HOUR, _DAY = 3_600, 86_400
_FURTHEST_RIGHT_GUESS = 2 * _DAY  # from the true time, whatever the server's zone


class Years:
    def __init__(self, abilities: Abilities) -> None:
        self._abilities = abilities
        self._times = TimeRequests()
        self._prints_years = False
        self._right: set[int] = set()  # the beginnings of periods whose sample was guessed rightly
        self._wrong: set[int] = set()

    async def check(self, session: Session, path: bytes, entries: list[Entry]) -> None:
        """Correct `entries` in place. One that is in doubt and cannot be asked loses its time."""
        if self._abilities.times_agree:  # vsftpd prints every year that is not obvious
            return
        self._prints_years = self._prints_years or any(entry[4] == DAY for entry in entries)
        step = _DAY if self._prints_years else _HOUR
        periods = {at: (e[3] or 0) // step * step for at, e in enumerate(entries) if e[4] == MINUTE}
        samples: dict[int, int] = {}
        for at, period in periods.items():
            is_new = period not in self._right and period not in self._wrong
            if is_new and self._times.is_worth_asking(entries[at]):
                samples[period] = at if entries[at].type == FILE else samples.get(period, at)
        told = await self._ask(session, path, entries, list(samples.values()))
        for period, at in samples.items():
            if told[at] is not None:
                (self._wrong if _is_wrong(entries[at], told[at]) else self._right).add(period)
        if not self._wrong:
            return
        doubted = [at for at, p in periods.items() if p in self._wrong or not self._prints_years]
        untold = [
            at for at in doubted if at not in told and self._times.is_worth_asking(entries[at])
        ]
        told |= await self._ask(session, path, entries, untold)
        for at in doubted:
            if _is_wrong(entries[at], time := told.get(at)):
                precision = None if time is None else SECOND
                entries[at] = entries[at]._replace(mtime=time, precision=precision)

    async def _ask(
        self, session: Session, path: bytes, entries: list[Entry], indexes: list[int]
    ) -> dict[int, int | None]:
        asked = [entries[at] for at in indexes]
        times = await self._times.ask(session, path, asked) if asked else []
        for entry, time in zip(asked, times, strict=True):
            self._times.note_outcome(entry, was_useful=time is not None)
        return dict(zip(indexes, times, strict=True))


def _is_wrong(entry: Entry, told: int | None) -> bool:
    return told is None or abs((entry.mtime or 0) - told) > _FURTHEST_RIGHT_GUESS
