"""Ask a server for the exact times of entries, which MDTM and MLST give in UTC (RFC 3659)."""

import re

from ftpcrawl.ftp.errors import OutOfStepError
from ftpcrawl.ftp.pipeline import bursts
from ftpcrawl.ftp.replies import Reply
from ftpcrawl.ftp.session import Session
from ftpcrawl.listing.dates import machine_stamp
from ftpcrawl.listing.entries import DIR, FILE, LINK, Entry
from ftpcrawl.model.paths import join
from ftpcrawl.model.urls import is_sendable

_MOST_REFUSALS = 4
_TIME = re.compile(rb"(?i)(?:^2\d\d +|modify=)(\d{14})")


class TimeRequests:
    """It stops asking about a type of entry that the server keeps refusing."""

    def __init__(self) -> None:
        self._refusals = {FILE: 0, DIR: 0, LINK: _MOST_REFUSALS}  # MDTM follows a link

    def is_worth_asking(self, entry: Entry) -> bool:
        return self._refusals[entry.type] < _MOST_REFUSALS and is_sendable(entry.name)

    def note_outcome(self, entry: Entry, *, was_useful: bool) -> None:
        self._refusals[entry.type] = 0 if was_useful else self._refusals[entry.type] + 1

    async def ask(self, session: Session, path: bytes, entries: list[Entry]) -> list[int | None]:
        """Return the time of each entry of a directory, or None where the server tells none."""
        has_mlst = b"MLST" in session.abilities.features
        # The path is absolute, so no name can pass for the time in vsftpd's `MDTM time name`.
        commands = [
            (b"MLST " if has_mlst and (entry.type == DIR or len(entries) == 1) else b"MDTM ")
            + session.argument(join(path, entry.name))
            for entry in entries
        ]
        times = []
        for command, reply in zip(commands, await bursts(session, commands), strict=True):
            if reply.code < 400 and reply.code != (213 if command[:4] == b"MDTM" else 250):
                raise OutOfStepError(f"{command[:4].decode()} got an unexpected reply ({reply})")
            times.append(time_in(reply))
        return times


def time_in(reply: Reply) -> int | None:
    found = _TIME.search(reply.text) if reply.code < 400 else None
    return machine_stamp(found[1])[0] if found else None
