"""Find a site's fastest way to list by trying each on a real directory. Banners lie."""

import contextlib
import time
from collections.abc import Iterator

from ftpcrawl.config.options import AUTO, Options
from ftpcrawl.model.listings import COMPLETE, Directory, Listing
from ftpcrawl.model.paths import ROOT
from ftpcrawl.model.source_errors import LimitError
from ftpcrawl.sources.ftp.connection import pipeline
from ftpcrawl.sources.ftp.connection.abilities import (
    LIST,
    LIST_ALL,
    MLSD,
    STAT_COMMANDS,
    Abilities,
    is_stat,
)
from ftpcrawl.sources.ftp.connection.errors import FtpError, OutOfStepError
from ftpcrawl.sources.ftp.connection.refusals import NOT_UNDERSTOOD
from ftpcrawl.sources.ftp.connection.session import ListAnswer, Session
from ftpcrawl.sources.ftp.listing.reader import ListingReader, agree

_ROOM = 20_000
_SMALL_ENOUGH_TO_REPEAT = 2_000
_BASE_PATIENCE_SECONDS = 2


class Probe:
    """Its steps run in turn. One that costs the connection leaves the rest for later."""

    def __init__(self, options: Options, abilities: Abilities, reader: ListingReader) -> None:
        self._options = options
        self._abilities = abilities
        self._reader = reader
        self._knows_transfer = False
        self._tried_stat = options.method not in (AUTO, "stat")
        self._tried_pipelining = self._awaits_dot_file = False
        self.is_running = False
        if options.method != AUTO:
            abilities.reasons["method"] = "The option --method chose that."
            abilities.mlsd_is_whole = True
        if not options.pipelining:
            abilities.reasons["queue"] = "The option --no-pipelining sends one command at a time."

    def reopen_for(self, listing: Listing) -> bool:
        """Begin again, if this directory can show whether STAT lists dot files."""
        if not (self._awaits_dot_file and listing.has_dot_file):
            return False
        self._awaits_dot_file = self._tried_stat = False
        self._begin_again()
        return True

    def start_over(self, without: bytes) -> None:
        """Probe again, because the command that was chosen has stopped working."""
        abilities = self._abilities
        abilities.stat = None
        abilities.reasons["stat" if is_stat(without) else "mlsd"] = (
            f"{without[:4].decode()} was dropped after it had failed three times."
        )
        self._begin_again()
        if without == MLSD:
            abilities.features -= {MLSD, b"MLST"}
            abilities.transfer, self._knows_transfer = LIST_ALL, False

    def _begin_again(self) -> None:
        self._tried_pipelining = self._abilities.is_probed = self._abilities.pipelining = False

    async def run(
        self, session: Session, directory: Directory, real: bytes
    ) -> tuple[bytes, Listing]:
        """Probe in the current directory, and return its listing with the command that gave it."""
        self.is_running = True
        try:
            return await self._run(session, directory, real)
        finally:
            self.is_running = False

    async def _run(
        self, session: Session, directory: Directory, real: bytes
    ) -> tuple[bytes, Listing]:
        abilities, began = self._abilities, time.monotonic()
        if self._may_cut_short(directory) and (
            known := await self._try_known_server(session, directory, real)
        ):
            return STAT_COMMANDS[0], known
        command, listing = await self._ordinary(session, directory)
        if listing.status != COMPLETE or not listing.count:
            return command, listing
        patience = _BASE_PATIENCE_SECONDS + 3 * (time.monotonic() - began)
        if not self._tried_stat:
            self._tried_stat = True
            abilities.reasons["stat"] = "STAT does not give the same entries."
            with _trial(session, patience):
                command, listing = await self._try_stat(session, listing) or (command, listing)
            if not session.is_alive:
                return command, listing
        if self._options.pipelining and not self._tried_pipelining:
            self._tried_pipelining = True
            abilities.reasons["queue"] = "Commands go one at a time, since it failed a trial."
            if abilities.tells_directory:
                with _trial(session, patience):
                    await self._try_pipelining(session, command, listing, real)
                    abilities.pipelining = True
                    del abilities.reasons["queue"]
            if not session.is_alive:
                return command, listing
        if self._options.pipelining and not (abilities.pipelining or abilities.stat):
            with _trial(session, patience):
                await self._try_asking_early(session, command, listing)
        if self._options.exact_times and abilities.transfer == MLSD and not abilities.pipelining:
            abilities.stat = None  # MLSD has the times that would each cost a round trip
        abilities.is_probed = True
        return command, listing

    def _may_cut_short(self, directory: Directory) -> bool:
        """A job for files lists little, so the comparison of methods would be much of its time."""
        abilities, options = self._abilities, self._options
        is_first = not (self._tried_stat or self._knows_transfer or directory.failures)
        is_free = options.method == AUTO and options.pipelining and abilities.tells_directory
        is_for_files = not abilities.checks_times
        return abilities.tries_stat_first and is_first and is_free and is_for_files

    async def _try_known_server(
        self, session: Session, directory: Directory, real: bytes
    ) -> Listing | None:
        """End the probe at once, if a queued STAT's reply is that of vsftpd or ProFTPD."""
        abilities, command = self._abilities, STAT_COMMANDS[0]
        if not abilities.keeps_queue:
            await try_queueing(session, directory.path)
        if not abilities.keeps_queue:
            return None
        (answer,) = await _queued_answers(session, command, [(directory.path, real)])
        if not answer:
            return None
        listing = await self._reader.read(session, directory, answer, _ROOM)
        is_whole = listing.status == COMPLETE and listing.count and listing.dots
        if not (abilities.is_recognized and is_whole):
            return None
        abilities.stat, abilities.reasons["stat"] = command, "STAT needs no data connection."
        abilities.transfer = MLSD if {MLSD, b"MLST"} & abilities.features else LIST_ALL
        abilities.pipelining = abilities.is_probed = True
        self._tried_stat = self._tried_pipelining = self._knows_transfer = True
        return listing

    async def _ordinary(self, session: Session, directory: Directory) -> tuple[bytes, Listing]:
        abilities, method = self._abilities, self._options.method
        commands = [LIST_ALL, LIST]
        if method == "stat":
            commands = list(STAT_COMMANDS)
        elif self._knows_transfer:
            commands = [abilities.transfer]
        elif method == "mlsd":
            commands = [MLSD]
        elif method == AUTO and {MLSD, b"MLST"} & abilities.features and directory.failures < 2:
            commands.insert(0, MLSD)

        results: dict[bytes, Listing] = {}
        for command in commands:
            answer = await session.list_here(command)
            listing = await self._reader.read(session, directory, answer, _ROOM)
            if answer.reply.code not in NOT_UNDERSTOOD or command == commands[-1]:
                results[command] = listing
            # Without dots to show for it, `-a` may have been taken for a name.
            if listing.status == COMPLETE and (
                listing.dots or (listing.count and command != LIST_ALL)
            ):
                break
        best = max(results, key=lambda command: results[command].count)
        if results[best].count and method == "stat":
            abilities.stat, self._tried_stat = best, True
        elif results[best].count:
            abilities.transfer, self._knows_transfer = best, True
        elif best == LIST_ALL and results.get(LIST, results[best]).status == COMPLETE:
            best = list(results)[-1]
        return best, results[best]

    async def _try_stat(self, session: Session, ordinary: Listing) -> tuple[bytes, Listing] | None:
        reasons = self._abilities.reasons
        for command in STAT_COMMANDS:
            answer = await session.list_here(command)
            listing = await self._reader.read(session, ordinary.directory, answer, _ROOM)
            if listing.status != COMPLETE or not listing.count or not agree(listing, ordinary):
                continue
            if listing.dots or listing.has_dot_file or b"STAT" in self._abilities.never_cut:
                self._abilities.stat, self._awaits_dot_file = command, False
                reasons["stat"] = "STAT gives the same entries, and needs no data connection."
                return command, listing
            self._awaits_dot_file = True
            reasons["stat"] = "No dot file has shown whether STAT hides them."
        return None

    async def _try_pipelining(
        self, session: Session, command: bytes, listing: Listing, real: bytes
    ) -> None:
        path = listing.directory.path
        if not session.abilities.keeps_queue:
            await _require_queue(session, path)
        if listing.count > _SMALL_ENOUGH_TO_REPEAT:
            return
        for answer in await _queued_answers(session, command, [(path, real)] * 2):
            await self._require_same(session, answer, listing)

    async def _try_asking_early(self, session: Session, command: bytes, listing: Listing) -> None:
        """A server that waits for the data connection to close sends its 226 a round trip late."""
        abilities = self._abilities
        if listing.count > _SMALL_ENOUGH_TO_REPEAT or abilities.habits.omits_final_reply:
            return
        session.asks_early = True
        try:
            await self._require_same(session, await session.list_here(command), listing)
            if session.channel.is_early:
                await self._require_same(session, await session.list_here(command), listing)
                abilities.asks_early = session.asks_early
        finally:
            session.asks_early = False

    async def _require_same(
        self, session: Session, answer: ListAnswer | None, listing: Listing
    ) -> None:
        again = answer and await self._reader.read(session, listing.directory, answer, _ROOM)
        if not again or again.status != COMPLETE or again.signature != listing.signature:
            raise OutOfStepError("a queued listing differs")


async def try_queueing(session: Session, folder: bytes = ROOT) -> None:
    """Find out whether commands may be queued, with no listing. The session ends up in `folder`."""
    session.abilities.keeps_queue, session.contents = False, None
    with _trial(session, _BASE_PATIENCE_SECONDS):
        await _require_queue(session, folder)
        session.abilities.keeps_queue = True


async def _queued_answers(
    session: Session, command: bytes, places: list[tuple[bytes, bytes]]
) -> list[ListAnswer | None]:
    answers: list[ListAnswer | None] = []

    def receive(answer: ListAnswer | None) -> bool:
        answers.append(answer)
        return True

    await pipeline.list_all(session, command, places, receive)
    return answers


async def _require_queue(session: Session, path: bytes) -> None:
    control = session.control
    first, second = control.pipeline_each([b"PWD"], [b"PWD"])
    await control.replies(first)
    # If the second was dropped, this one's reply takes its place, and no timeout is needed.
    marker = control.pipeline([session.cwd_command(path)])
    if (await control.replies(second))[0].code != 257:
        raise OutOfStepError("a queued command was dropped")
    await control.replies(marker)


@contextlib.contextmanager
def _trial(session: Session, patience: float) -> Iterator[None]:
    session.control.patience = patience
    try:
        yield
    except (FtpError, LimitError) as error:
        session.control.fail(error)
        session.control.was_spent_on_trial = True
    finally:
        session.control.patience = None
